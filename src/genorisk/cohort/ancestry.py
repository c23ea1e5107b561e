"""Principal components of ancestry. Status plays no part in them, nor in how many are kept."""

from dataclasses import dataclass, field, replace

import numpy as np

from genorisk.cohort.cohort import Cohort
from genorisk.cohort.relationships import Standardised
from genorisk.cohort.spectrum import find_spectrum
from genorisk.cohort.thinning import thin_variants
from genorisk.errors import InputError
from genorisk.genotypes import evenly_spaced
from genorisk.genotypes.sums import Placement, project_people
from genorisk.model import VARIANT_KEY, Axes

FEWEST_VARIANTS = 500
FEWEST_FOUNDERS = 10
_MOST_VARIANTS = 30_000
_SPARE = 4
_FEWEST_SAVED = 1000
_ADDED_NOISE = 0.02  # What projecting from fewer variants may add to a component's variance of 1.
_REGION = 25
_MOST_ATTEMPTS = 4


@dataclass(frozen=True)
class Ancestry:
    """The axes of some people, or none if ancestry was not examined.

    axes: as a model saves them, on as few of the `rows` as will do.
    components: (everyone in the file, components). People who did not shape the axes are projected.
    spare: the next few, which may hold structure too faint to tell from noise.
    spare_inflation: their `Spectrum.heritable_inflation`.
    eigenvalues: the leading ones, in units of the largest that noise alone would give.
    reliability: of each component, the share of its variance that is ancestry and not noise.
    capped: there is more structure than "auto" may keep.
    """

    axes: Axes | None
    rows: np.ndarray
    components: np.ndarray
    spare: np.ndarray
    eigenvalues: np.ndarray = field(default_factory=lambda: np.empty(0))
    reliability: np.ndarray = field(default_factory=lambda: np.empty(0))
    in_regions: int = 0
    capped: bool = False
    spare_inflation: float = 1.0


def find_ancestry(
    cohort: Cohort, people: np.ndarray, pcs: int | str, seed: int, most_variants: int = _MOST_VARIANTS
) -> Ancestry:
    """Axes from one of each family among `people`. `pcs` is a number of them, or "auto"."""
    genotypes = cohort.genotypes
    unexamined = Ancestry(None, np.empty(0, int), *np.zeros((2, genotypes.n_people, 0)))
    if pcs == 0:
        return unexamined
    ordered = cohort.in_id_order(people)
    founders = ordered[np.sort(np.unique(cohort.families[ordered], return_index=True)[1])]
    rows, frequency = thin_variants(cohort, founders, most_variants)
    if isinstance(pcs, int) and (len(rows) < max(FEWEST_VARIANTS, 2 * pcs) or len(founders) < 4 * pcs):
        raise InputError(
            f"--pcs {pcs} needs {FEWEST_VARIANTS} independent common autosomal variants and {4 * pcs} unrelated "
            f"people; there are {len(rows):,} and {len(founders):,}. Use --pcs auto or --pcs 0."
        )
    if len(rows) < FEWEST_VARIANTS or len(founders) < FEWEST_FOUNDERS:
        return unexamined
    matrix = Standardised(genotypes, rows, frequency, founders)
    for attempt in range(_MOST_ATTEMPTS):
        spectrum = find_spectrum(matrix, pcs, seed)
        n_wanted, regions = pcs if isinstance(pcs, int) else spectrum.n_real, _driving_regions(spectrum.loadings)
        elsewhere = ~regions[:n_wanted].any(axis=0)
        if elsewhere.all() or elsewhere.sum() < max(FEWEST_VARIANTS, len(rows) / 2) or attempt == _MOST_ATTEMPTS - 1:
            break
        matrix = replace(matrix, rows=matrix.rows[elsewhere], frequency=matrix.frequency[elsewhere])
    # An axis that some region still drives is passed over.
    usable = np.flatnonzero(~regions.any(axis=1))
    n_kept = min(pcs, len(usable)) if isinstance(pcs, int) else int((usable < spectrum.n_real).sum())
    found = usable[: n_kept + _SPARE]
    real = found < spectrum.n_real
    stretch = np.where(real | (np.arange(len(found)) >= n_kept), spectrum.stretch[found], 1)
    loadings = spectrum.loadings[:, found] * stretch / (spectrum.values[found] * len(matrix.rows))
    loadings *= np.sqrt(len(founders))
    coordinates = _project(matrix, loadings, stretch)
    return Ancestry(
        _saved_axes(matrix, loadings[:, :n_kept], stretch[:n_kept], real[:n_kept]),
        matrix.rows,
        coordinates[:, :n_kept],
        coordinates[:, n_kept:-1],
        spectrum.values[usable] / spectrum.edge,
        (spectrum.reliability[found] * real)[:n_kept],
        len(rows) - len(matrix.rows),
        spectrum.capped and pcs == "auto",
        float(spectrum.heritable_inflation[found[n_kept:]].max(initial=1)),
    )


def _project(matrix: Standardised, loadings: np.ndarray, stretch: np.ndarray) -> np.ndarray:
    """Everyone's coordinates, as `Axes.limits` describes them."""
    coordinates, _ = project_people(matrix.genotypes, Placement.at(matrix.rows), loadings, matrix.frequency)
    coordinates[matrix.people, :-1] /= stretch
    return coordinates


def _saved_axes(matrix: Standardised, loadings: np.ndarray, stretch: np.ndarray, real: np.ndarray) -> Axes:
    """On evenly spread variants, as few as project well, since `predict` must read them all."""
    n_variants = len(matrix.rows)
    # One variant in k multiplies the noise in a projected person's coordinate by k.
    noise = (loadings[:, real] ** 2).sum(axis=0).max(initial=0)
    chosen = evenly_spaced(np.arange(n_variants), max(_FEWEST_SAVED, int(n_variants * noise / (noise + _ADDED_NOISE))))
    # Each axis keeps its length along the loadings, however much of it the chosen variants carry.
    loadings = loadings[chosen] * (loadings**2).sum(axis=0) / (loadings[chosen] ** 2).sum(axis=0)
    matrix = replace(matrix, rows=matrix.rows[chosen], frequency=matrix.frequency[chosen])
    variants = matrix.genotypes.variants[matrix.rows].select(VARIANT_KEY).with_columns(frequency=matrix.frequency)
    return Axes(variants, loadings, _usual_range(_project(matrix, loadings, stretch)[matrix.people], np.r_[stretch, 1]))


def _driving_regions(loadings: np.ndarray) -> np.ndarray:
    """Boolean (components, variants): stretches such as the MHC or an inversion that carry much of an axis."""
    regions, window = np.zeros(loadings.T.shape, bool), np.ones(_REGION)
    for region, squared in zip(regions, loadings.T**2, strict=True):
        local = np.convolve(squared, window, "same")
        high = np.convolve(local > 8 * np.quantile(local, 0.1), window, "same") > 0
        run = np.cumsum(~high)
        peak = high & (run == run[local.argmax()])
        region[:] = peak & (squared[peak].sum() > (0.1 + 3 * peak.mean()) * squared.sum())
    return regions


def _usual_range(coordinates: np.ndarray, stretch: np.ndarray) -> np.ndarray:
    low, median, high = np.quantile(coordinates, [0.01, 0.5, 0.99], axis=0)
    margin = 3 * stretch * 1.4826 * np.median(np.abs(coordinates - median), axis=0)
    return np.array([np.r_[(low - margin)[:-1], 0], high + margin])
