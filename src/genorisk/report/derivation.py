"""The report of `derive`."""

from collections.abc import Sequence

import polars as pl

from genorisk.report import cohort_parts
from genorisk.report.document import Document, Part, Table, Text
from genorisk.report.gwas_parts import gwas_parts
from genorisk.studies.derivation import Derivation

_LEADING = 15


def derivation_report(study: Derivation, verdict: list[str], gwas: Sequence[str]) -> Document:
    sections: dict[str, list[Part]] = {}
    for number, fit in enumerate(study.fits, 1):
        title = "The GWAS" if len(study.fits) == 1 else f"GWAS {number}"
        sections[f"{title}: {fit.summary.name}"] = gwas_parts(fit, f"gwas{number}")
    sections["The model"] = [_leading_variants(study)]
    sections["Methods"] = [Text(_methods(study)), *map(Text, study.ledger.notes)]
    sections["To reproduce"] = cohort_parts.reproduction("derive", gwas, study.options)
    return Document("A model from GWAS results", verdict, study.ledger.cautions, sections)


def _leading_variants(study: Derivation) -> Table:
    variance = pl.col("weight") ** 2 * pl.col("frequency") * (1 - pl.col("frequency"))
    leading = study.model.variants.top_k(_LEADING, by=variance).sort(variance, "chrom", "pos", descending=True)
    rows = [
        [
            variant["id"],
            f"{variant['chrom']}:{variant['pos']:,}",
            variant["allele"][:12],
            f"{variant['frequency']:.3f}",
            f"{variant['weight']:.3g}",
            f"{variant['inclusion']:.2f}",
        ]
        for variant in leading.iter_rows(named=True)
    ]
    return Table(
        "The variants that add most. A signal's weight and probability are shared among the variants that tag it.",
        ["Variant", "Position", "Allele", "Frequency", "Weight", "Probability of an effect"],
        rows,
    )


def _methods(study: Derivation) -> str:
    first = study.fits[0].summary
    sentences = [
        f"Results were matched to the autosomal variants of an LD panel with a minor allele frequency of at least "
        f"{study.options.maf:g}, and dropped for the reasons counted above.",
        f"LD was measured in {first.ld_people:,} people, within {first.ld_blocks:,} blocks whose edges were placed "
        "where least LD crosses them.",
        "Effects were estimated by Gibbs sampling, under a prior of no effect or one of several normals. Its shares "
        "and its dependence on allele frequency were learnt from the GWAS, so no tuning cohort was used.",
        "Correlations were shrunk, and strong signals discounted, by as much as the panel's size and its mismatch "
        "with the GWAS required. The weights are posterior means.",
    ]
    if study.variance_kept is not None:
        sentences.append(
            f"They were then approximated with at most {study.options.max_variants:,} variants, by forward selection."
        )
    return " ".join(sentences)
