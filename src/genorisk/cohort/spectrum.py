"""Which of the leading eigenvalues are population structure, and how well their axes are measured."""

from dataclasses import dataclass

import numpy as np

from genorisk.cohort.relationships import FIRST_SEARCH, KRYLOV_WIDTH, Standardised
from genorisk.genotypes import evenly_spaced

MOST_COMPONENTS = 100
_SEARCHES = (FIRST_SEARCH, 50, MOST_COMPONENTS)
_NOISE_PEOPLE = 256
_EDGE_MARGIN = 1.15
_GAP = 1.08
_FAINT_GAP = 12  # In Tracy-Widom units, of which noise leaves about two between its largest eigenvalues.
_REPLICATION_Z = 4
_FEWEST_CHROMOSOMES = 4  # With fewer, long haplotypes link the two halves of the variants.


@dataclass(frozen=True)
class Spectrum:
    """The first `n_real` eigenvalues are structure, and `mean` and `sd` describe those of the noise.

    loadings: Zᵀ·U. capped: structure goes on beyond the last eigenvalue.
    """

    values: np.ndarray
    loadings: np.ndarray
    n_real: int
    mean: float
    sd: float
    capped: bool

    @property
    def edge(self) -> float:
        return _noise_edge(self.mean, self.sd)

    @property
    def spikes(self) -> np.ndarray:
        return _spikes(self.values, self.mean, self.sd)

    @property
    def stretch(self) -> np.ndarray:
        """How much further out along each axis its own people lie than projected people would.

        Someone who helped to find an axis is pulled along it by their own noise.
        """
        return self.values / (self.spikes + self.sd**2 / self.mean)

    @property
    def reliability(self) -> np.ndarray:
        """The squared correlation of each component with the ancestry that it estimates (Paul, 2007)."""
        spikes = self.spikes
        return (1 - (self.sd / spikes) ** 2) / (1 + self.sd**2 / (self.mean * spikes))

    @property
    def heritable_inflation(self) -> np.ndarray:
        """About the most that a heritable trait inflates a test of status on a component that is noise.

        It follows any axis a little, in proportion to the eigenvalue. With as many people as variants,
        the contrast of cases and controls also draws the leading axes towards itself.
        """
        return 1 + np.maximum(self.values / self.mean - 1, 0) / max(1 - self.sd / (2 * self.mean), 0.3) ** 2


def find_spectrum(matrix: Standardised, pcs: int | str, seed: int) -> Spectrum:
    """With "auto", the search widens for as long as structure fills it."""
    places = evenly_spaced(np.arange(len(matrix.people)), _NOISE_PEOPLE)
    halves = matrix.relationships(places)
    unlinked = matrix.genotypes.variants["chrom"].gather(matrix.rows).n_unique() >= _FEWEST_CHROMOSOMES
    found: list[Spectrum] = []
    for wanted in (pcs,) if isinstance(pcs, int) else _SEARCHES:
        values, vectors, loadings = matrix.leading(wanted, seed)
        n_real, mean, sd = _structure(halves, values, vectors[places], len(vectors), unlinked)
        found.append(Spectrum(values, loadings, n_real, mean, sd, n_real == len(values) - 1))
        # Where the halves cannot tell a smooth run from LD, only a gap at its end can.
        reach = n_real if unlinked or wanted > FIRST_SEARCH else (values > _noise_edge(mean, sd)).sum()
        # Lanczos underestimates close eigenvalues beyond its block's width, which can look like their end.
        if reach < (KRYLOV_WIDTH if wanted == FIRST_SEARCH else wanted) or len(values) <= wanted:
            break
    return max(found, key=lambda spectrum: (spectrum.n_real, not spectrum.capped))


def _noise_edge(mean: float, sd: float) -> float:
    """The Marchenko-Pastur limit for eigenvalues of this mean and SD, with a margin for leftover LD."""
    return mean + _EDGE_MARGIN * (2 * sd + sd**2 / mean)


def _spikes(values: np.ndarray, mean: float, sd: float) -> np.ndarray:
    """What structure would have to add to the true eigenvalues to give these, in the spiked model."""
    excess = values - mean - sd**2 / mean
    return np.maximum((excess + np.sqrt(np.maximum(excess**2 - 4 * sd**2, 0))) / 2, sd)


def _structure(
    halves: np.ndarray, values: np.ndarray, vectors: np.ndarray, n_people: int, unlinked: bool
) -> tuple[int, float, float]:
    """How many eigenvalues stand above the noise, and the mean and SD of the rest.

    Both moments are read from the entries of K among a few people, so they allow for LD without
    assuming a number of independent variants.
    """
    remainder, pairs = halves.mean(axis=0), np.triu_indices(len(vectors), 1)
    for count, value in enumerate(values):
        mean = np.diag(remainder).mean() * n_people / (n_people - 1 - count)
        sd = np.sqrt(n_people * remainder[pairs].var() + np.diag(remainder).var())
        if count <= FIRST_SEARCH:
            far_above = 2 * _noise_edge(mean, sd)
        if value <= _noise_edge(mean, sd) or count == len(values) - 1:
            break
        remainder = remainder - value * np.outer(vectors[:, count], vectors[:, count])
    # Leftover LD can lift a smooth run of eigenvalues over the edge. Structure ends at a gap, or lies far above.
    distinct = (values[:count] > _GAP * values[1 : count + 1]) | (values[:count] > far_above)
    n_real = int(np.flatnonzero(distinct).max(initial=-1)) + 1
    # Many small populations give a smooth run too, and inflate the SD. But unlike LD they are the same in
    # both halves of the genome, whose difference is therefore noise alone.
    noise = min(sd, np.sqrt(n_people * (halves[0] - halves[1])[pairs].var() / 4))
    run = values[n_real:][values[n_real:] > _noise_edge(mean, noise)]
    if (
        unlinked
        and len(run) >= KRYLOV_WIDTH // 2
        and _shared_by(halves, vectors[:, :n_real]) * n_people**2
        > (_spikes(run[:FIRST_SEARCH], mean, noise) ** 2).sum() / 2
    ):
        sd = noise
        for _ in range(5):  # Each spike that is taken out of the trace lowers the edge.
            n_real = min((values > mean + 2 * sd + sd**2 / mean).sum(), len(values) - 1)
            mean = min(mean, np.diag(halves.mean(axis=0)).mean() - _spikes(values[:n_real], mean, sd).sum() / n_people)
    elif not n_real and sd < mean / 2:
        # With far more variants than people, noise is so tightly packed that a small gap is plain.
        unit = sd * (1 + sd / mean) ** (4 / 3) / n_people ** (2 / 3)
        gaps = -np.diff(values[: KRYLOV_WIDTH // 2 + 1])
        n_real = np.flatnonzero(gaps > _FAINT_GAP * unit).max(initial=-1) + 1
    return int(n_real), float(mean), float(sd)


def _shared_by(halves: np.ndarray, known: np.ndarray) -> float:
    """A lower bound on the covariance of the halves' relationships, beyond the `known` axes.

    Times people², that covariance is the sum of the squares of the remaining spikes.
    """
    basis = np.linalg.qr(np.c_[np.ones(len(known)), known])[0]
    rest, pairs = np.eye(len(known)) - basis @ basis.T, np.triu_indices(len(known), 1)
    # The diagonal goes first, or the projection would spread the same pattern over both halves.
    first, second = ((rest @ (half - np.diag(np.diag(half))) @ rest)[pairs] for half in halves)
    products = first * second
    return float(products.mean() - _REPLICATION_Z * products.std() / np.sqrt(len(products)))
