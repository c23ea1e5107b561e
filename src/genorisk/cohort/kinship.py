"""Duplicates and relatives by KING-robust kinship: screen all pairs on few variants, confirm on many."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from genorisk.cohort.cohort import Cohort
from genorisk.cohort.kinship_pairs import estimate, pair_counts, screen
from genorisk.genotypes import Genotypes, allele_frequency, evenly_spaced, missing_rate
from genorisk.options.cohort import Quality

DUPLICATE = 0
THRESHOLDS = (2**-1.5, 2**-2.5, 2**-3.5)  # By degree: duplicate, first, second.
DEGREE_NAMES = ("duplicate", "first degree", "second degree")
_CONFIRM_VARIANTS = 50_000
_SCREEN_VARIANTS = 4096
_BACKGROUND_PEOPLE = 128
_SEGMENTS = 20
_FEWEST_CHROMOSOMES = 4


@dataclass(frozen=True)
class Kinship:
    """`pairs` (n, 2) of people related to `degree` or closer: the most distant one that these
    variants can tell from the background, or None. `noise` is the estimate's SD in unrelated pairs.
    """

    degree: int | None
    pairs: np.ndarray
    kinship: np.ndarray
    n_variants: int
    noise: float

    @property
    def degrees(self) -> np.ndarray:
        return (self.kinship[:, None] <= np.array(THRESHOLDS)).sum(axis=1)


def find_relatives(cohort: Cohort, reference: np.ndarray, options: Quality) -> Kinship:
    """Among the included people. Only `reference` people decide which variants and degrees are used."""
    genotypes, people = cohort.genotypes, np.flatnonzero(cohort.included)
    rows, screen_rows = _informative_variants(cohort, reference, options)
    nothing = Kinship(None, np.empty((0, 2), int), np.empty(0), len(rows), np.nan)
    if len(rows) < _SEGMENTS or reference.sum() < 3:
        return nothing
    sample = evenly_spaced(cohort.in_id_order(np.flatnonzero(reference)), _BACKGROUND_PEOPLE)
    centre, noise, screen_error = _background(genotypes, rows, screen_rows, sample)
    degrees = [degree for degree in (2, 1, 0) if _stands_out(degree, centre, noise, len(people))]
    if degrees:
        candidates = people[screen(genotypes, screen_rows, people, THRESHOLDS[degrees[0]] - 4 * screen_error)]
        kinship = estimate(pair_counts(genotypes, rows, candidates).sum(axis=0))
        narrow = genotypes.variants["chrom"].gather(rows).n_unique() < _FEWEST_CHROMOSOMES
        for degree in degrees:
            related = kinship > THRESHOLDS[degree]
            clear = THRESHOLDS[degree] > 10 * noise
            if clear or not _is_background(candidates[related], kinship, degree, len(people), narrow):
                return Kinship(degree, candidates[related], kinship[related], len(rows), noise)
    return Kinship(None, nothing.pairs, nothing.kinship, len(rows), noise)


def connected(n_people: int, pairs: np.ndarray) -> np.ndarray:
    """A label for each person: the lowest index among those linked to them by `pairs`."""
    if not len(pairs):
        return np.arange(n_people)
    from scipy.sparse import coo_array, csgraph  # Slow to import, and most cohorts have no pairs.

    links = coo_array((np.ones(len(pairs)), (pairs[:, 0], pairs[:, 1])), shape=(n_people, n_people))
    component = csgraph.connected_components(links.tocsr(), directed=False)[1]
    return np.unique(component, return_index=True)[1][component]


def _informative_variants(cohort: Cohort, reference: np.ndarray, options: Quality) -> tuple[np.ndarray, np.ndarray]:
    """The variants to confirm on, and among them the commonest of each stretch, to screen on."""
    rows = evenly_spaced(np.flatnonzero(cohort.eligible & cohort.genotypes.autosomal), 4 * _CONFIRM_VARIANTS)
    counts = cohort.genotypes.counts(rows, reference)
    minor = 0.5 - np.abs(allele_frequency(counts) - 0.5)
    usable = (missing_rate(counts) <= options.geno) & (minor > 0)
    if usable.sum() > _CONFIRM_VARIANTS:
        usable &= minor >= min(0.05, np.sort(minor[usable])[-_CONFIRM_VARIANTS])
    chosen = evenly_spaced(np.flatnonzero(usable), _CONFIRM_VARIANTS)
    stretch = np.arange(len(chosen)) * _SCREEN_VARIANTS // max(len(chosen), 1)
    commonest = np.lexsort((-minor[chosen], stretch))[np.unique(stretch, return_index=True)[1]]
    return rows[chosen], rows[chosen[commonest]]


def _background(
    genotypes: Genotypes, rows: np.ndarray, screen_rows: np.ndarray, sample: np.ndarray
) -> tuple[float, float, float]:
    """Typical kinship in a sample of pairs, its SD, and the SD of the screen's departure from it.

    The SD comes from how a pair varies along the genome. Unlike the spread among pairs, that
    reflects LD but is not inflated by true relatives or by pairs of different ancestry.
    """
    pairs = sample[np.transpose(np.triu_indices(len(sample), 1))]
    segments = pair_counts(genotypes, rows, pairs, _SEGMENTS)
    totals = segments.sum(axis=0)
    kinship = estimate(totals)
    hets = np.where(totals[:, 1] < totals[:, 2], segments[:, :, 1], segments[:, :, 2])
    residual = (segments[:, :, 0] - (2 - 4 * kinship) * hets) / (4 * np.maximum(hets.sum(axis=0), 1))
    closer = kinship >= np.median(kinship)
    noise = np.sqrt((residual[:, closer] ** 2).sum(axis=0).mean() * _SEGMENTS / (_SEGMENTS - 1))
    departure = (estimate(pair_counts(genotypes, screen_rows, pairs)[0]) - kinship)[closer]
    centre = np.clip(np.median(kinship), 0, noise)  # More than that is a cohort of real relatives.
    return float(centre), float(noise), float(departure.std() + max(0, -departure.mean()) / 4)


def _stands_out(degree: int, centre: float, noise: float, n_people: int) -> bool:
    # A false link only constrains the split, whereas a false duplicate loses a person.
    tolerated = 0.001 if degree == DUPLICATE else 0.01 * n_people
    chance = NormalDist(centre, max(noise, 1e-9)).cdf(2 * centre - THRESHOLDS[degree])
    return chance * n_people * (n_people - 1) / 2 <= tolerated


def _is_background(pairs: np.ndarray, kinship: np.ndarray, degree: int, n_people: int, narrow: bool) -> bool:
    """Whether a degree's pairs crowd its threshold, as the tail of the background does, and not its true value.

    Chance pairs also chain into one large group. So does a pedigree, so that only lowers the bar, unless
    the variants are `narrow`: on a few chromosomes, one shared haplotype makes strangers look like siblings.
    """
    ratios = kinship[(kinship > THRESHOLDS[degree]) & (kinship < 2 * THRESHOLDS[degree])] / THRESHOLDS[degree]
    chained = np.bincount(connected(pairs.max(initial=0) + 1, pairs)).max() > max(20, 0.02 * n_people)
    if chained and (narrow or degree == DUPLICATE or (ratios < 1.2).sum() > 0.4 * len(ratios)):
        return True
    return degree != DUPLICATE and bool((ratios < 1.1).sum() > max(10, 0.01 * n_people, 0.4 * len(ratios)))
