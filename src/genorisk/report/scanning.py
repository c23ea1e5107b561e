"""The report of `scan`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from genorisk.report import cohort_parts, cohort_wording
from genorisk.report.document import BLUE, GREY, SKY, VERMILION, Document, Figure, Part, Table, paragraph
from genorisk.report.wording import listed, p_value, plural
from genorisk.selection.association import Association
from genorisk.studies.scanning import GENOME_WIDE, ScanStudy, leading_loci, quantile_plot


def scan_report(study: ScanStudy, verdict: list[str], genotypes: Sequence[str]) -> Document:
    cohort, options = study.cleaned.cohort, study.options
    sections: dict[str, list[Part]] = {
        "Association": association_parts(study.association),
        "People and variants": [
            *cohort_parts.described(cohort, {"": study.people}, [*options.covariates, *options.adjust]),
            *cohort_parts.flow(study.account, {"Analysed": study.outcome}),
        ],
        "Ancestry": cohort_parts.ancestry_parts(
            cohort, study.people, study.ancestry, study.confounding, options.adjust
        ),
        "Methods": [paragraph(_methods(study))],
        "To reproduce": cohort_parts.reproduction("scan", genotypes, options),
    }
    return Document(f"Association scan of {cohort.trait}", verdict, cohort.ledger.cautions, sections)


def _methods(study: ScanStudy) -> list[str]:
    cohort, options, found, table = study.cleaned.cohort, study.options, study.confounding, study.association.table
    model = study.outcome.regression
    if adjusted := cohort_wording.adjusted_for(options, found):
        model += f", adjusted for {listed(adjusted)},"
    sentences = [
        *cohort_wording.people_methods(study.cleaned, options),
        cohort_wording.left_out_sentence(study.account),
        *cohort_wording.ancestry_methods(options, found),
        *cohort_wording.variant_methods("Variants were dropped", cohort, options, found),
        f"Each remaining variant was tested by additive {model} among the people with a call, with a Wald test.",
        *cohort_wording.outcome_methods(options, cohort),
    ]
    if options.time:
        sentences.append("Tied times were handled by Efron's method.")
    if firth := int(table["firth"].sum()):
        variants = plural(firth, "variant")
        sentences.append(f"Firth's penalty was used for {variants} whose ordinary fit did not converge.")
    if saddlepoint := int(table["saddlepoint"].sum()):
        sentences.append(
            f"For {plural(saddlepoint, 'variant')} in the tail, where the normal approximation was in "
            "doubt, the p-value is that of a score test with a saddlepoint approximation."
        )
    return sentences


def _effect(locus: dict[str, Any], ratio: str | None) -> str:
    style = ".2f" if ratio else ".3g"  # A measurement may be in any unit.
    return f"{locus[ratio or 'beta']:{style}} ({locus['low']:{style}} to {locus['high']:{style}})"


def association_parts(association: Association) -> list[Part]:
    """The Manhattan and QQ plots, and the leading loci."""
    table, ratio = association.table.drop_nulls("log_p"), association.ratio
    if not len(table):
        return []
    loci = leading_loci(table, ratio)
    effect = ratio.replace("_", " ").capitalize() if ratio else "Effect per allele"
    rows = [
        [
            v["id"],
            f"{v['chrom']}:{v['pos']:,}" if v["pos"] else "–",
            v["allele"][:12],
            f"{v['frequency']:.3f}",
            _effect(v, ratio),
            p_value(10 ** -v["log_p"]),
        ]
        for v in loci.iter_rows(named=True)
    ]
    order = "" if (table["pos"] > 0).any() else " There are no positions, so variants are in the file's order."
    return [
        Figure(
            "manhattan",
            f"Association by position. The dashed line is p = 5e-8.{order}",
            _visible(table),
            _draw_manhattan,
            wide=True,
            height=2.8,
        ),
        Figure(
            "qq",
            "Observed against expected p-values, with the pointwise 95% band for independent null variants.",
            quantile_plot(table["log_p"].to_numpy()),
            _draw_qq,
        ),
        Table(
            "The strongest variant of each leading locus.",
            ["Variant", "Position", "Allele", "Frequency", effect, "p"],
            rows,
            "loci",
            loci,
        ),
    ]


def _visible(table: pl.DataFrame) -> pl.DataFrame:
    """With `x` along the genome, and only one of any points that would cover each other."""
    within = (
        pl.col("pos") - pl.col("pos").min().over("chrom")
        if (table["pos"] > 0).any()
        else pl.int_range(pl.len()).over("chrom")
    )
    table = table.with_columns(x=within)
    lengths = table.group_by("chrom", maintain_order=True).agg(length=pl.max("x") + 1)
    spans = pl.col("length") + pl.col("length").sum() / 200
    table = table.join(lengths.select("chrom", start=spans.cum_sum() - spans), on="chrom", maintain_order="left")
    table = table.with_columns(x=pl.col("x") + pl.col("start"))
    cell = [(pl.col(name) / pl.col(name).max() * steps).round() for name, steps in (("x", 900), ("log_p", 200))]
    return table.filter(pl.struct(*cell).is_first_distinct()).select("chrom", "pos", "id", "log_p", "x")


def _draw_manhattan(axes: Axes, data: pl.DataFrame) -> None:
    chromosomes, extent = data.partition_by("chrom", maintain_order=True), np.ptp(data["x"].to_numpy())
    ticks: dict[float, str] = {}
    for i, points in enumerate(chromosomes):
        axes.plot(
            points["x"],
            points["log_p"],
            "o",
            markersize=2.5,
            markeredgewidth=0,
            color=(BLUE, SKY)[i % 2],
            rasterized=True,
        )
        middle = float(np.median(points["x"].to_numpy()))
        if not ticks or middle - max(ticks) > 0.028 * extent:
            ticks[middle] = points["chrom"][0][:6]
    axes.axhline(-np.log10(GENOME_WIDE), color=VERMILION, linestyle="--", linewidth=1)
    axes.set_xticks(list(ticks), list(ticks.values()), fontsize=7)
    axes.margins(x=0.01)
    axes.set(xlabel="Chromosome", ylabel="−log10 p", ylim=(0, None))


def _draw_qq(axes: Axes, data: pl.DataFrame) -> None:
    axes.fill_between(data["expected"], data["low"], data["high"], color=GREY, alpha=0.2, linewidth=0)
    axes.plot(data["expected"], data["expected"], color=GREY, linewidth=0.7)
    axes.plot(data["expected"], data["observed"], "o", markersize=2.5, markeredgewidth=0, color=BLUE)
    axes.set(xlabel="Expected −log10 p", ylabel="Observed −log10 p")
