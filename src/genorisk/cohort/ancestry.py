"""Principal components of ancestry. Status plays no part in them, nor in how many are kept."""

from dataclasses import dataclass, replace

import numpy as np

from genorisk import parallel
from genorisk.cohort.cohort import Cohort
from genorisk.cohort.thinning import thin_variants
from genorisk.errors import InputError
from genorisk.genotypes import ABSENT, DOSE, Block, Genotypes, PersonWeights, evenly_spaced
from genorisk.genotypes.levels import deviations
from genorisk.genotypes.sums import Placement, deviation_table, project_people
from genorisk.model import VARIANT_KEY, Axes

FEWEST_VARIANTS = 500
_MOST_VARIANTS = 30_000
_MOST_AUTO = 20
_KRYLOV_WIDTH, _KRYLOV_DEPTH = 8, 10
_NOISE_PEOPLE = 256
_EDGE_MARGIN = 1.15
_GAP = 1.08
_REGION = 25
_MOST_ATTEMPTS = 4


@dataclass(frozen=True)
class Ancestry:
    """The axes of some people, or none if ancestry was not examined.

    coordinates: (everyone in the file, components + 1), as `Axes.limits` describes. People who did
        not shape the axes are projected.
    eigenvalues: the leading ones, in units of the largest that noise alone would give.
    """

    axes: Axes | None
    rows: np.ndarray
    coordinates: np.ndarray
    eigenvalues: np.ndarray
    in_regions: int = 0

    @property
    def components(self) -> np.ndarray:
        return self.coordinates[:, :-1]


def find_ancestry(
    cohort: Cohort, people: np.ndarray, pcs: int | str, seed: int, most_variants: int = _MOST_VARIANTS
) -> Ancestry:
    """Axes from one of each family among `people`. `pcs` is a number of them, or "auto"."""
    genotypes = cohort.genotypes
    unexamined = Ancestry(None, np.empty(0, int), np.zeros((genotypes.n_people, 1)), np.empty(0))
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
    if len(rows) < FEWEST_VARIANTS or len(founders) < 10:
        return unexamined
    matrix = _Standardised(genotypes, rows, frequency, founders)
    for attempt in range(_MOST_ATTEMPTS):
        values, vectors, loadings = matrix.leading(pcs if isinstance(pcs, int) else _MOST_AUTO, seed)
        n_real, mean, sd = _structure(matrix, values, vectors)
        n_wanted, regions = pcs if isinstance(pcs, int) else n_real, _driving_regions(loadings)
        elsewhere = ~regions[:n_wanted].any(axis=0)
        if elsewhere.all() or elsewhere.sum() < max(FEWEST_VARIANTS, len(rows) / 2) or attempt == _MOST_ATTEMPTS - 1:
            break
        matrix = replace(matrix, rows=matrix.rows[elsewhere], frequency=matrix.frequency[elsewhere])
    # An axis that some region still drives is passed over.
    kept = np.flatnonzero(~regions.any(axis=1))
    kept = kept[:pcs] if isinstance(pcs, int) else kept[kept < n_real]
    stretch = np.where(kept < n_real, _shrinkage(values[kept], mean, sd), 1)
    loadings = loadings[:, kept] * stretch / (values[kept] * len(matrix.rows)) * np.sqrt(len(founders))
    coordinates, _ = project_people(genotypes, Placement.at(matrix.rows), loadings, matrix.frequency)
    coordinates[founders, :-1] /= stretch
    variants = genotypes.variants[matrix.rows].select(VARIANT_KEY).with_columns(frequency=matrix.frequency)
    axes = Axes(variants, loadings, _usual_range(coordinates[founders], np.r_[stretch, 1]))
    eigenvalues = values[~regions.any(axis=1)] / _noise_edge(mean, sd)
    return Ancestry(axes, matrix.rows, coordinates, eigenvalues, len(rows) - len(matrix.rows))


def _shrinkage(values: np.ndarray, mean: float, sd: float) -> np.ndarray:
    """How much further out along each axis its own people lie than projected people would.

    Someone who helped to find an axis is pulled along it by their own noise. In the spiked model
    the ratio is that of the sample eigenvalue to the true one.
    """
    excess = values - mean
    return values / np.maximum((excess + np.sqrt(np.maximum(excess**2 - 4 * sd**2, 0))) / 2, sd)


@dataclass(frozen=True)
class _Standardised:
    """Z (people, variants), never formed, and the relationship matrix K = Z·Zᵀ / variants."""

    genotypes: Genotypes
    rows: np.ndarray
    frequency: np.ndarray
    people: np.ndarray

    @property
    def scale(self) -> np.ndarray:
        return 1 / np.sqrt(2 * self.frequency * (1 - self.frequency))

    def transposed_times(self, columns: np.ndarray) -> np.ndarray:
        spread = np.zeros((self.genotypes.n_people, columns.shape[1]))
        spread[self.people] = columns
        sums = self.genotypes.sum_over_people(self.rows, PersonWeights.of((DOSE, spread), (ABSENT, spread)))
        dose, absent = np.hsplit(sums, 2)
        return (dose - 2 * self.frequency[:, None] * (columns.sum(axis=0) - absent)) * self.scale[:, None]

    def times(self, columns: np.ndarray) -> np.ndarray:
        values = deviation_table(self.frequency)[:, :, None] * (columns * self.scale[:, None])[:, None, :]
        return self.genotypes.sum_over_variants(self.rows, values)[self.people]

    def leading(self, wanted: int, seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Eigenvalues of K, its eigenvectors U, and Zᵀ·U, by block Lanczos."""
        width = _KRYLOV_WIDTH * (1 + wanted // 21)
        block = parallel.random_stream(seed, "ancestry").normal(size=(len(self.people), width))
        basis, images = np.empty((len(self.people), 0)), np.empty((len(self.rows), 0))
        depth = min(_KRYLOV_DEPTH, -(-len(self.people) // width))
        for step in parallel.track(range(depth), "Finding ancestry"):
            for _ in range(2):  # Once leaves rounding error that later steps would amplify.
                block = np.linalg.qr(block - basis @ (basis.T @ block))[0]
            block = block[:, : len(self.people) - basis.shape[1]]
            image = self.transposed_times(block)
            basis, images = np.hstack([basis, block]), np.hstack([images, image])
            if step < depth - 1:
                block = self.times(image)
        values, rotation = np.linalg.eigh(images.T @ images / len(self.rows))
        kept = min(max(wanted, _MOST_AUTO) + 1, len(self.people) // 2)
        values, rotation = values[::-1][:kept], rotation[:, ::-1][:, :kept]
        rotation = rotation * np.where(((basis @ rotation) ** 3).sum(axis=0) < 0, -1, 1)
        return values, basis @ rotation, images @ rotation

    def relationships(self, places: np.ndarray) -> np.ndarray:
        """K among a few of the people."""
        scale = self.scale

        def product(block: Block, span: slice) -> np.ndarray:
            columns = deviations(block.levels(self.people[places]), self.frequency[span], scale[span])
            return (columns.T @ columns).astype(float)

        return np.sum(list(self.genotypes.map_blocks(product, self.rows, block_size=2048)), axis=0) / len(self.rows)


def _noise_edge(mean: float, sd: float) -> float:
    """The Marchenko-Pastur limit for eigenvalues of this mean and SD, with a margin for leftover LD."""
    return mean + _EDGE_MARGIN * (2 * sd + sd**2 / mean)


def _structure(matrix: _Standardised, values: np.ndarray, vectors: np.ndarray) -> tuple[int, float, float]:
    """How many eigenvalues stand above the noise, and the mean and SD of the rest.

    Both moments are read from the entries of K, so they allow for LD without assuming a number of
    independent variants.
    """
    n_people = len(matrix.people)
    places = evenly_spaced(np.arange(n_people), _NOISE_PEOPLE)
    remainder, pairs = matrix.relationships(places), np.triu_indices(len(places), 1)
    for count, value in enumerate(values):
        mean = np.diag(remainder).mean() * n_people / (n_people - 1 - count)
        sd = np.sqrt(n_people * remainder[pairs].var() + np.diag(remainder).var())
        if value <= _noise_edge(mean, sd) or count == min(_MOST_AUTO, len(values) - 1):
            break
        remainder = remainder - value * np.outer(vectors[places, count], vectors[places, count])
    # Leftover LD can lift a smooth run of eigenvalues over the edge. Structure ends at a gap, or lies far above.
    distinct = (values[:count] > _GAP * values[1 : count + 1]) | (values[:count] > 2 * _noise_edge(mean, sd))
    return int(np.flatnonzero(distinct).max(initial=-1)) + 1, float(mean), float(sd)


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
