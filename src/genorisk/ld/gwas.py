"""The published results of one GWAS, as read."""

from dataclasses import dataclass, field

import polars as pl

OPTIONAL_COLUMNS = {
    "beta": pl.Float32,
    "error": pl.Float32,
    "n": pl.Float32,
    "frequency": pl.Float32,
    "info": pl.Float32,
    "allele_is_ref": pl.Boolean,
}


@dataclass(frozen=True)
class Gwas:
    """One row for each variant that has a usable result.

    variants: `chrom`, `pos`, `id`, `allele` (the effect allele), `other` and `z`, which is finite. The rest are
    always there, and null where the file does not say: `beta` (the log of a ratio) and its standard `error`,
    `n` (the effective size, 4 / (1/cases + 1/controls) for a disease), `frequency` of `allele`, imputation
    `info` and `allele_is_ref`.
    dropped: how many of the `rows_read` are not in `variants`, by reason.
    case_fraction: the share of cases, where the file gives it.
    from_ratios: whether the file gives odds or hazard ratios.
    """

    name: str
    variants: pl.DataFrame
    build: str | None = None
    rows_read: int = 0
    dropped: dict[str, int] = field(default_factory=dict)
    case_fraction: float | None = None
    from_ratios: bool = False
