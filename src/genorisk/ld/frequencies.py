"""A GWAS's allele frequencies against a panel's: whether they are of one ancestry, and which variants disagree."""

import numpy as np

from genorisk.genotypes import ABSENT, DOSE, Genotypes, allele_frequency, evenly_spaced
from genorisk.ld.alignment import Aligned

OTHER_ANCESTRY = 0.02  # Fst. It is about 0.005 across Europe, 0.03 to South Asia and 0.1 to East Asia.
FEWEST_VARIANTS = 50
_MOST_VARIANTS = 10_000
_FEWEST_PEOPLE, _SIZES = 100, 30
_SPREADS, _SMALLEST_DIFFERENCE = 5, 0.1
_AS_CLOSE = 0.001  # A larger group is worth this much more Fst.
_MEDIAN_CHI_SQUARE = 0.455


def _angle(frequency: np.ndarray) -> np.ndarray:
    """The scale on which sampling adds a variance of 1 / (2·people) at any frequency, and drift one of 2·Fst."""
    return 2 * np.arcsin(np.sqrt(np.clip(frequency, 0, 1)))


def fst(theirs: np.ndarray, ours: np.ndarray, n_people: int) -> float:
    """From the median difference, so that errors in some variants do not count. `ours` is among `n_people`."""
    variance = np.median((_angle(theirs) - _angle(ours)) ** 2) / _MEDIAN_CHI_SQUARE
    return max(float(variance) - 1 / (2 * n_people), 0) / 2


def disagree(theirs: np.ndarray, ours: np.ndarray, n_people: int, distance: float) -> np.ndarray:
    """Further apart than sampling and an Fst of `distance` can explain. NaN never is."""
    spread = np.sqrt(1 / (2 * n_people) + 2 * distance)
    return (np.abs(_angle(theirs) - _angle(ours)) > _SPREADS * spread) & (np.abs(theirs - ours) > _SMALLEST_DIFFERENCE)


def closest_people(aligned: Aligned, genotypes: Genotypes, people: np.ndarray) -> np.ndarray:
    """Those of a mixed panel who have the GWAS's ancestry; or all `people`, if no such group stands out.

    People are ranked along the line from the panel's frequencies to the GWAS's, on half of the variants. The other
    half says how many of the first to take.
    """
    known = aligned.results.filter(~aligned.results["palindromic"]).drop_nulls("frequency")
    if len(known) < 4 * FEWEST_VARIANTS or len(people) < 2 * _FEWEST_PEOPLE:
        return people
    known = known[evenly_spaced(np.arange(len(known)), _MOST_VARIANTS)]
    rows, theirs = known["row"].to_numpy(), known["frequency"].to_numpy().astype(float)

    def frequency_among(group: np.ndarray, variants: slice) -> np.ndarray:
        members = np.zeros(genotypes.n_people, bool)
        members[group] = True
        return allele_frequency(genotypes.counts(rows[variants], members))

    ranking, judging = slice(0, None, 2), slice(1, None, 2)
    ours = frequency_among(people, slice(None))
    theirs = aligned.oriented(theirs, ours)
    whole = fst(theirs[judging], ours[judging], len(people))
    if whole < OTHER_ANCESTRY / 4:
        return people
    ours = ours[ranking]
    towards = (theirs[ranking] - ours) / (ours * (1 - ours) + 0.02)
    values = towards[:, None] * (np.array(DOSE) + 2 * ours[:, None] * np.array(ABSENT))
    nearest = np.argsort(-genotypes.sum_over_variants(rows[ranking], values[:, :, None])[people, 0], kind="stable")
    sizes = np.geomspace(_FEWEST_PEOPLE, len(people), _SIZES).round().astype(int)
    distances = np.array([fst(theirs[judging], frequency_among(people[nearest[:n]], judging), n) for n in sizes])
    if distances.min() > whole / 2:
        return people
    return people[np.sort(nearest[: sizes[distances <= distances.min() + _AS_CLOSE].max()])]
