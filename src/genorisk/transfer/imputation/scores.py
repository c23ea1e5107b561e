"""What imputation adds to a score: the variants that a target lacks, and each person's missing calls."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from genorisk.genotypes.levels import MISSING
from genorisk.genotypes.sums import Placement
from genorisk.transfer.imputation.alignment import Alignment
from genorisk.transfer.imputation.sampler import DRAWS
from genorisk.transfer.imputation.windows import Imputed, impute_rows


@dataclass(frozen=True)
class Supplement:
    """score, coverage: (people,), to add to those from the calls.
    departures: (DRAWS, people), how far the score of each joint imputation lies from the expected one.
    r2: for each of the score's variants that was imputed for everyone, and NaN for the others.
    frequency: of those variants' counted alleles, among the imputed people.
    """

    score: np.ndarray
    coverage: np.ndarray
    departures: np.ndarray
    r2: np.ndarray
    frequency: np.ndarray


def supplement(
    alignment: Alignment,
    typed: Placement,
    in_panel: Placement,
    values: np.ndarray,
    share: np.ndarray,
    people: np.ndarray,
    seed: int,
) -> Supplement:
    """For the listed `people`; the others get nothing.

    typed, in_panel: where the score's variants lie in the target and in the panel.
    values: (variants, 4), what each adds to the score for 0, 1 and 2 copies and when it is missing.
    """
    usable = np.flatnonzero(alignment.reachable[in_panel.rows])
    usable = usable[np.unique(in_panel.source[usable], return_index=True)[1]]
    usable = usable[np.argsort(in_panel.rows[usable], kind="stable")]
    variants, swapped = in_panel.source[usable], in_panel.swapped[usable]
    gains = values[variants, :3] - values[variants, 3:]
    gains[swapped] = gains[swapped, ::-1]
    untyped = ~np.isin(variants, typed.source)
    sums, (r2, frequency) = np.zeros((2 + DRAWS, len(people))), np.full((2, len(values)), np.nan)
    for window in impute_rows(alignment, in_panel.rows[usable], people, seed) if len(usable) else ():
        span = window.span
        absent = _absence(alignment, typed, variants[span], people)
        sums += _sums(window, gains[span], share[variants[span]], absent)
        whole, alt = variants[span][untyped[span]], window.dosage.mean(axis=1) / 2
        r2[whole] = window.r2(window.dosage, window.variance)[untyped[span]]
        frequency[whole] = np.where(swapped[span], 1 - alt, alt)[untyped[span]]
    totals = np.zeros((2 + DRAWS, alignment.target.n_people))
    totals[:, people] = sums
    # Ten draws show the spread. Their own mean is noisier than that of all the paths, so they are moved onto it.
    departures = (totals[2:] - sum(totals[2:]) / DRAWS) * np.sqrt(DRAWS / (DRAWS - 1))
    return Supplement(totals[0], totals[1], departures, r2, frequency)


def _absence(alignment: Alignment, typed: Placement, variants: np.ndarray, people: np.ndarray) -> np.ndarray:
    """(variants, people): 1 where there is no call, and a fraction where only some repeated rows have one."""
    pairs = pl.DataFrame({"source": variants}).with_row_index("place")
    pairs = pairs.join(pl.DataFrame({"source": typed.source, "row": typed.rows}), on="source").sort("row")
    places, called = pairs["place"].to_numpy(), np.zeros((len(variants), len(people)))
    np.add.at(called, places, alignment.target.levels(pairs["row"].to_numpy(), people) != MISSING)
    return 1 - called / np.maximum(np.bincount(places, minlength=len(variants)), 1)[:, None]


def _sums(window: Imputed, gains: np.ndarray, share: np.ndarray, absent: np.ndarray) -> np.ndarray:
    """(2 + DRAWS, people): the expected gain in score, the gain in coverage, and each draw's gain in score."""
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
