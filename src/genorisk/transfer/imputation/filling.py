"""A whole file's genotypes as dosages, with its gaps filled."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from genorisk.genotypes import Genotypes
from genorisk.genotypes.alleles import is_palindromic
from genorisk.genotypes.levels import MISSING, PER_ALLELE
from genorisk.genotypes.window import expected_copies, read_windows
from genorisk.ledger import Ledger
from genorisk.model import VARIANT_KEY
from genorisk.runtime import parallel
from genorisk.transfer.imputation.alignment import Alignment
from genorisk.transfer.imputation.windows import impute_rows
from genorisk.transfer.orientation import oriented_levels

_CALLS_AT_ONCE = 1 << 20


@dataclass(frozen=True)
class Filled:
    """Some variants, each with its estimated `r2` or null, and `imputed` if it was not typed at all.

    dosage: (variants, people), NaN where a call could not be filled. `n_filled` counts those that were.
    """

    variants: pl.DataFrame
    dosage: np.ndarray
    n_filled: int


def fill_from_neighbours(target: Genotypes) -> Iterator[Filled]:
    """Each missing call's expected copies, given the calls either side of it and how they go together in this file."""
    everyone = np.arange(target.n_people)

    def fill(rows: np.ndarray) -> Filled:
        levels, calls = target.levels(rows, everyone), read_windows(target, rows, everyone)
        missing, dosage = levels == MISSING, levels / np.float32(PER_ALLELE)
        known, (variant, person) = ~missing.all(axis=1), np.nonzero(missing)
        expected = expected_copies(calls)[variant, calls[0, variant, person], calls[2, variant, person]]
        dosage[variant, person] = np.where(known[variant], expected, np.nan)
        variants = target.variants[rows].select(*VARIANT_KEY, r2=pl.lit(None, pl.Float64), imputed=False)
        return Filled(variants, dosage, int(known[variant].sum()))

    return parallel.imap(fill, _pieces(0, target.n_variants, target.n_people), "Filling")


def fill_from_panel(alignment: Alignment, seed: int, ledger: Ledger) -> Iterator[Filled]:
    """The panel's variants, and among them, unchanged, those that only the target has."""
    target, rows = alignment.target, np.flatnonzero(alignment.reachable)
    listing, everyone = _listing(alignment, rows, _copied(alignment, ledger)), np.arange(target.n_people)
    wanted, typed, swapped = (listing[name].to_numpy() for name in ("wanted", "row", "swapped"))
    places = np.flatnonzero(wanted >= 0)
    for window in impute_rows(alignment, rows, everyone, seed):
        start, stop = window.span.start, window.span.stop
        ends = places[start] if start else 0, places[stop] if stop < len(rows) else len(listing)
        for piece in _pieces(*ends, target.n_people):
            levels = oriented_levels(target, typed[piece], swapped[piece], everyone)
            missing, in_panel = levels == MISSING, wanted[piece] >= 0
            dosage, r2 = np.where(missing, np.nan, levels / PER_ALLELE), np.full(len(piece), np.nan)
            part, gaps = window.take(wanted[piece][in_panel] - start), missing[in_panel]
            dosage[in_panel] = np.where(gaps, part.dosage, dosage[in_panel])
            r2[in_panel] = part.r2(dosage[in_panel], part.variance * gaps)
            variants = listing[piece].select(*VARIANT_KEY, r2=pl.Series(r2).fill_nan(None), imputed=pl.col("row") < 0)
            yield Filled(variants, dosage, int(missing[in_panel & (typed[piece] >= 0)].sum()))


def _pieces(start: int, stop: int, n_people: int) -> list[np.ndarray]:
    size = max(1, _CALLS_AT_ONCE // n_people)
    return [np.arange(first, min(first + size, stop)) for first in range(start, stop, size)]


def _copied(alignment: Alignment, ledger: Ledger) -> np.ndarray:
    """The target's rows that go into the output as they are."""
    rest = alignment.target.variants.with_row_index("row").filter(~pl.col("row").is_in(alignment.rows))
    if not alignment.same_strand and (unsure := len(rest.filter(is_palindromic()))):
        # Among variants that are all on the panel's strand, a later reader would take these to be so too.
        rest = rest.filter(~is_palindromic())
        ledger.caution(
            f"The genotypes are not all on the panel's strand, so the calls of {unsure:,} A/T and C/G SNPs could not "
            "be put on it, and were left out. Those that the panel has were imputed instead."
        )
    key = pl.concat_str(
        "chrom", "pos", pl.min_horizontal("allele", "other"), pl.max_horizontal("allele", "other"), separator=":"
    )
    imputed = alignment.panel.variants.filter(alignment.reachable).select(key).to_series()
    kept = rest.filter(~key.is_in(imputed.implode()))
    if repeated := len(rest) - len(kept):
        ledger.note(f"{repeated:,} variants that are listed twice or below --min-info gave way to the panel's row.")
    if len(kept):
        ledger.note(f"{len(kept):,} variants that do not match the panel were copied as they are.")
    return kept["row"].to_numpy().astype(int)


def _listing(alignment: Alignment, rows: np.ndarray, rest: np.ndarray) -> pl.DataFrame:
    """The output's variants, each with its place among the `wanted` rows and its `row` in the target, or -1."""
    typed, swapped = np.full(len(alignment.reachable), -1), np.zeros(len(alignment.reachable), bool)
    typed[alignment.markers], swapped[alignment.markers] = alignment.rows, alignment.swapped
    tables = [
        (alignment.panel.variants[rows], np.arange(len(rows)), typed[rows], swapped[rows]),
        (alignment.target.variants[rest], np.full(len(rest), -1), rest, np.zeros(len(rest), bool)),
    ]
    listing = pl.concat(part.select(*VARIANT_KEY, wanted=w, row=row, swapped=swap) for part, w, row, swap in tables)
    return listing.sort(pl.col("chrom").str.zfill(2), "pos", maintain_order=True)
