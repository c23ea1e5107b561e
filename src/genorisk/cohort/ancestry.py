"""Principal components of ancestry. Status plays no part in them, nor in how many are kept."""

from dataclasses import dataclass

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
_REGION = 25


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
            f"--pcs {pcs} needs {FEWEST_VARIANTS} independent common autosomal variants and {4 * pcs} unrelated people; "
            f"there are {len(rows):,} and {len(founders):,}. Use --pcs auto or --pcs 0."
        )
    n_thinned = len(rows)
    for attempt in range(5):
        if len(rows) < FEWEST_VARIANTS or len(founders) < 10:
            return unexamined
        matrix = _Standardised(genotypes, rows, frequency, founders)
        values, vectors, loadings = matrix.leading(pcs if isinstance(pcs, int) else _MOST_AUTO, seed)
        n_real, mean, sd = _structure(matrix, values, vectors)
        n_kept = pcs if isinstance(pcs, int) else n_real
        regional = _regional_variants(loadings[:, :n_kept])
        if not regional.any() or attempt == 4:
            break
        rows, frequency = rows[~regional], frequency[~regional]
    # A person who helped to find an axis is pulled out along it by their own noise, and others are not.
    # In the spiked model the ratio is that of the sample eigenvalue to the true one.
    excess = values[:n_kept] - mean
    spike = (excess + np.sqrt(np.maximum(excess**2 - 4 * sd**2, 0))) / 2
    stretch = np.where(np.arange(n_kept) < n_real, values[:n_kept] / np.maximum(spike, sd), 1)
    loadings = loadings[:, :n_kept] * stretch / (values[:n_kept] * len(rows)) * np.sqrt(len(founders))
    coordinates, _ = project_people(genotypes, Placement.at(rows), loadings, frequency)
    coordinates[founders, :-1] /= stretch
    variants = genotypes.variants[rows].select(VARIANT_KEY).with_columns(frequency=frequency)
    axes = Axes(variants, loadings, _usual_range(coordinates[founders], np.r_[stretch, 1]))
    return Ancestry(axes, rows, coordinates, values / _noise_edge(mean, sd), n_thinned - len(rows))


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
        between = remainder[pairs] - np.median(remainder[pairs])
        cap = 4 * 1.4826 * np.median(np.abs(between))  # Structure not yet removed must not pass for noise.
        mean = np.diag(remainder).mean() * n_people / (n_people - 1 - count)
        sd = np.sqrt(n_people * np.mean(np.minimum(between**2, cap**2)) + np.diag(remainder).var())
        if value <= _noise_edge(mean, sd) or count == min(_MOST_AUTO, len(values) - 1):
            break
        remainder = remainder - value * np.outer(vectors[places, count], vectors[places, count])
    return count, float(mean), float(sd)


def _regional_variants(loadings: np.ndarray) -> np.ndarray:
    """Stretches of the genome, such as the MHC or an inversion, that carry much of some axis."""
    regional, window = np.zeros(len(loadings), bool), np.ones(_REGION)
    for squared in loadings.T**2:
        local = np.convolve(squared, window, "same")
        peak = np.convolve(local > 8 * np.quantile(local, 0.1), window, "same") > 0
        if squared[peak].sum() > (0.1 + peak.mean()) * squared.sum():
            regional |= peak
    return regional


def _usual_range(coordinates: np.ndarray, stretch: np.ndarray) -> np.ndarray:
    low, median, high = np.quantile(coordinates, [0.01, 0.5, 0.99], axis=0)
    margin = 3 * stretch * 1.4826 * np.median(np.abs(coordinates - median), axis=0)
    return np.array([np.r_[(low - margin)[:-1], 0], high + margin])
