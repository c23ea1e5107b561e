"""The report of `qc`."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.ticker import NullFormatter, StrMethodFormatter

from genorisk.cohort.kinship import THRESHOLDS
from genorisk.cohort.sample_qc import FEMALE_F, HETEROZYGOSITY_SDS, MALE_F
from genorisk.report import cohort_parts, cohort_wording
from genorisk.report.document import BLUE, VERMILION, Document, Figure, Part, paragraph
from genorisk.studies.description import histogram
from genorisk.studies.quality import OUTLIER_SDS, QualityStudy


def quality_report(study: QualityStudy, verdict: list[str], genotypes: Sequence[str]) -> Document:
    cohort, options = study.cleaned.cohort, study.options
    people, variants, kept = study.people, study.variants, np.flatnonzero(study.kept)
    minor = 0.5 - (variants["frequency"] - 0.5).abs()
    hwe = -variants["hwe_p"].clip(1e-20).log10()
    sections: dict[str, list[Part]] = {
        "People and variants": cohort_parts.flow(study.account, {"Passed": cohort.outcome.take(kept)}),
        "People": [
            *_histogram(
                "person_missing_rate",
                people["missing_rate"],
                "Share of calls missing",
                "People",
                [study.cleaned.quality.mind],
            ),
            *_histogram("inbreeding", people["inbreeding"], "Autosomal inbreeding coefficient F", "People", []),
            *_histogram("x_inbreeding", people["x_inbreeding"], "F on the X chromosome", "People", [FEMALE_F, MALE_F]),
            *_histogram("kinship", study.pairs["kinship"], "Kinship of related pairs", "Pairs", THRESHOLDS),
        ],
        "Variants": [
            *_histogram(
                "variant_missing_rate", variants["missing_rate"], "Share of calls missing", "Variants", [options.geno]
            ),
            *_histogram("minor_allele_frequency", minor, "Minor allele frequency", "Variants", [options.maf]),
            *_histogram(
                "hardy_weinberg",
                hwe,
                "Pooled Hardy-Weinberg −log10 p (up to 20)",
                "Variants",
                [-np.log10(max(options.hwe, 1e-20))],
            ),
        ],
        "Ancestry": cohort_parts.ancestry_parts(cohort, kept, study.ancestry, study.confounding, options.adjust),
        "Methods": [paragraph(_methods(study))],
        "To reproduce": cohort_parts.reproduction("qc", genotypes, options),
    }
    return Document("Quality control", verdict, cohort.ledger.cautions, sections)


def _methods(study: QualityStudy) -> list[str]:
    options, found = study.options, study.confounding
    sentences = [
        *cohort_wording.people_methods(study.cleaned, options),
        *cohort_wording.ancestry_methods(options, found),
    ]
    if study.sex_checked:
        sentences.append(
            f"People were removed if the inbreeding coefficient F on X was below {FEMALE_F} in a stated male or above "
            f"{MALE_F} in a stated female."
        )
    if study.heterozygosity_checked:
        expected = "that expected for their ancestry" if found.components else "the median"
        sentences.append(f"People were removed if autosomal F lay over {HETEROZYGOSITY_SDS} robust SD from {expected}.")
    if study.has_majority and found.components:
        sentences.append(f"People over {OUTLIER_SDS} robust SD from the median of a component were flagged, and kept.")
    return [
        *sentences,
        cohort_wording.left_out_sentence(study.account),
        *cohort_wording.variant_methods("Variants were dropped", study.cleaned.cohort, options, found),
    ]


def _histogram(name: str, values: pl.Series, label: str, unit: str, limits: Sequence[float]) -> list[Part]:
    if values.drop_nulls().n_unique() < 2:
        return []
    caption = f"{label}. {unit} are counted on a logarithmic scale."
    if limits:
        caption += " Dashed lines are thresholds."
    return [
        Figure(
            name,
            caption,
            histogram(values.to_numpy(), name),
            partial(_draw, label=label, unit=unit, limits=limits),
            height=2.6,
        )
    ]


def _draw(axes: Axes, data: pl.DataFrame, label: str, unit: str, limits: Sequence[float]) -> None:
    low, high, count = data.to_numpy().T
    axes.stairs(np.maximum(count, 0.5), np.r_[low, high[-1]], baseline=0.5, fill=True, color=BLUE)
    for limit in limits:
        axes.axvline(limit, color=VERMILION, linestyle="--", linewidth=1)
    axes.set(yscale="log", xlabel=label, ylabel=unit, ylim=(0.5, None))
    axes.yaxis.set(major_formatter=StrMethodFormatter("{x:,g}"), minor_formatter=NullFormatter())
