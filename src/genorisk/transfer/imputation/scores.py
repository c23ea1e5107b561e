"""What imputation adds to a score: the variants that a target lacks, and each person's missing calls."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from genorisk.genotypes import Genotypes, Unread
from genorisk.genotypes.levels import MISSING
from genorisk.genotypes.matrix import NOT_AUTOSOMES
from genorisk.genotypes.sums import Placement
from genorisk.ledger import Ledger
from genorisk.model import VARIANT_KEY
from genorisk.transfer.imputation.alignment import Alignment
from genorisk.transfer.imputation.sampler import PATHS
from genorisk.transfer.imputation.windows import Imputed, impute_rows
from genorisk.transfer.matching import Match, match_variants

_VARIANTS_AT_ONCE = 64


@dataclass(frozen=True)
class Supplement:
    """score, coverage: (people,), to add to those from the calls.
    departures: (PATHS, people), how far the score of each joint imputation lies from the expected one.
    r2: for each of the score's variants that was imputed for everyone, and NaN for the others.
    frequency: of those variants' counted alleles, among the imputed people.
    """

    score: np.ndarray
    coverage: np.ndarray
    departures: np.ndarray
    r2: np.ndarray
    frequency: np.ndarray


@dataclass(frozen=True)
class Imputer:
    """Imputes the listed `people` of a target; the others get nothing."""

    alignment: Alignment
    people: np.ndarray
    seed: int
    ledger: Ledger

    def match(self, wanted: pl.DataFrame) -> Match:
        """Where in the panel the wanted variants are, as far as they can be imputed."""
        panel = self.alignment.panel
        whole = Unread(int(panel.extent["sites"].sum()), frozenset(panel.extent["chrom"]))
        match = match_variants(wanted, panel.variants.select(*VARIANT_KEY, allele_is_ref=False), whole)
        return replace(match, placement=match.placement.take(self.alignment.reachable[match.placement.rows]))

    def gap(self, chromosomes: pl.Series) -> str:
        """A sentence on those of the chromosomes that cannot be imputed, if there are any."""
        panel = self.alignment.panel
        lacking = panel.lacks(chromosomes)
        autosomes = [name for name in lacking if name not in NOT_AUTOSOMES]
        if autosomes:
            return (
                f"The panel {panel.name} lacks chromosome {', '.join(autosomes)}. Give --reference the files of all "
                "chromosomes, as a quoted pattern such as 'panel.chr*.bcf'."
            )
        return f"Only autosomes are imputed, and not {', '.join(lacking)}." if lacking else ""


def supplement(
    imputer: Imputer, target: Genotypes, typed: Placement, in_panel: Placement, values: np.ndarray, share: np.ndarray
) -> Supplement:
    """typed, in_panel: where the score's variants lie in the target and in the panel.
    values: (variants, 3), what 0, 1 and 2 copies of each add to the score, beyond what a missing call does.
    """
    alignment, people = imputer.alignment, imputer.people
    usable = np.unique(in_panel.source, return_index=True)[1]
    usable = usable[np.argsort(in_panel.rows[usable], kind="stable")]
    variants, swapped = in_panel.source[usable], in_panel.swapped[usable]
    gains = values[variants]
    gains[swapped] = gains[swapped, ::-1]
    untyped = ~np.isin(variants, typed.source)
    sums, (r2, frequency) = np.zeros((2 + PATHS, len(people))), np.full((2, len(values)), np.nan)
    windows = impute_rows(alignment, in_panel.rows[usable], people, imputer.seed) if len(usable) else ()
    for span, window in (piece for whole in windows for piece in _pieces(whole)):
        absent = _absence(target, typed, variants[span], people)
        sums += _sums(window, gains[span], share[variants[span]], absent)
        whole, alt = variants[span][untyped[span]], window.dosage.mean(axis=1) / 2
        r2[whole] = window.r2(window.dosage, window.variance)[untyped[span]]
        frequency[whole] = np.where(swapped[span], 1 - alt, alt)[untyped[span]]
    totals = np.zeros((2 + PATHS, target.n_people))
    totals[:, people] = sums
    return Supplement(totals[0], totals[1], totals[2:] - totals[0], r2, frequency)


def _pieces(window: Imputed) -> Iterator[tuple[np.ndarray, Imputed]]:
    """A few variants at a time, with their places among all the wanted ones, so that little is held as floats."""
    for start in range(window.span.start, window.span.stop, _VARIANTS_AT_ONCE):
        span = np.arange(start, min(start + _VARIANTS_AT_ONCE, window.span.stop))
        yield span, window.take(span - window.span.start)


def _absence(target: Genotypes, typed: Placement, variants: np.ndarray, people: np.ndarray) -> np.ndarray:
    """(variants, people): 1 where there is no call, and a fraction where only some repeated rows have one."""
    pairs = pl.DataFrame({"source": variants}).with_row_index("place")
    pairs = pairs.join(pl.DataFrame({"source": typed.source, "row": typed.rows}), on="source").sort("row")
    places, called = pairs["place"].to_numpy(), np.zeros((len(variants), len(people)))
    np.add.at(called, places, target.levels(pairs["row"].to_numpy(), people) != MISSING)
    return 1 - called / np.maximum(np.bincount(places, minlength=len(variants)), 1)[:, None]


def _sums(window: Imputed, gains: np.ndarray, share: np.ndarray, absent: np.ndarray) -> np.ndarray:
    """(2 + PATHS, people): the expected gain in score, the gain in coverage, and each draw's gain in score."""
    spread = 2 * window.panel_frequency * (1 - window.panel_frequency)
    # A variant that does not vary in the panel is imputed with certainty, and yet tells nothing.
    known = np.where(spread[:, None] > 0, 1 - window.variance / np.maximum(spread, 1e-12)[:, None], 0)
    slope, bend = gains[:, 1:2] - gains[:, :1], gains[:, :1] - 2 * gains[:, 1:2] + gains[:, 2:]
    terms = [gains[:, :1] + slope * window.dosage + bend * window.homozygous, share[:, None] * known]
    # Row by row, since NumPy adds up one person's column in another order than it does several.
    return np.array(
        [sum(absent * term) for term in terms]
        + [sum(absent * np.take_along_axis(gains, draw, axis=1)) for draw in window.draws()]
    )
