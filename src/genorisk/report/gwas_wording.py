"""What is said of a GWAS and of a model derived from it, on the terminal and in reports."""

from genorisk.ld.sample_sizes import INFERRED
from genorisk.studies.derivation import Derivation
from genorisk.studies.gwas_fit import GwasSummary


def gwas_account(gwas: GwasSummary) -> list[str]:
    return [
        f"{gwas.name}: {gwas.rows_read:,} results read, {gwas.variants_used:,} pass QC",
        *(f"  {count:,} dropped: {reason}" for reason, count in gwas.dropped.items()),
    ]


def gwas_finding(gwas: GwasSummary) -> str:
    studied = f"{gwas.name} (N = {gwas.n:,.0f}, with LD from {gwas.ld_people:,} people)"
    if not gwas.signal:
        return f"{studied} shows no more signal than chance would."
    finding = f"In {studied}, these variants have a heritability of {gwas.heritability:.3g} on the observed scale"
    if gwas.other_ancestry or gwas.n_source == INFERRED:
        return f"{finding}, but that figure should not be quoted: see the cautions."
    return f"{finding}."


def derivation_verdict(study: Derivation) -> list[str]:
    lines = [gwas_finding(fit.summary) for fit in study.fits]
    if len(study.fits) > 1:
        factors = ", ".join(f"{factor:.2f}" for factor in study.factors)
        lines.append(
            f"They were taken as independent studies of one trait, and blended with factors of {factors}. "
            "With a cohort, train --gwas learns the blend."
        )
    size = f"The model has {study.model.n_variants:,} variants"
    if study.variance_kept is not None:
        size += f", which keep {min(study.variance_kept, 1):.0%} of the variance of the whole score"
    return [*lines, f"{size}.", "Its accuracy has not been tested: run validate on people who were not in the GWAS."]
