"""KING-robust kinship of given pairs, and the screen of all pairs."""

import numpy as np

from genorisk import parallel
from genorisk.cohort import kinship_kernels as kernels
from genorisk.genotypes import Block, Genotypes

_BAND = 64


def pair_counts(genotypes: Genotypes, rows: np.ndarray, pairs: np.ndarray, segments: int = 1) -> np.ndarray:
    """(segments of `rows`, pairs, 3): squared distance, and each person's heterozygous calls."""
    totals = np.zeros((segments, len(pairs), 3), np.int64)
    if not len(pairs):
        return totals
    people, places = np.unique(pairs, return_inverse=True)

    def compare(block: Block, span: slice) -> tuple[int, np.ndarray]:
        counts = np.empty((len(pairs), 3), np.int64)
        kernels.compare_pairs(_planes(block, people), places.reshape(-1, 2), counts)
        return span.start * segments // len(rows), counts

    for segment, counts in genotypes.map_blocks(compare, rows, block_size=min(1024, -(-len(rows) // segments))):
        totals[segment] += counts
    return totals


def estimate(counts: np.ndarray) -> np.ndarray:
    """Kinship from `pair_counts`, in the between-family form that PLINK 2 uses."""
    fewer_hets = counts[:, 1:].min(axis=1)
    return np.where(fewer_hets > 0, 0.5 - counts[:, 0] / (4 * np.maximum(fewer_hets, 1)), 0)


def _planes(block: Block, people: np.ndarray) -> np.ndarray:
    planes = np.zeros((len(people), 3, -(-len(block) // 1024) * 128), np.uint8)
    kernels.fill_planes(block.levels(people), planes)
    return planes.view(np.uint64)


def screen(genotypes: Genotypes, rows: np.ndarray, people: np.ndarray, threshold: float) -> np.ndarray:
    """Pairs of places in `people` whose kinship on `rows` exceeds the threshold."""
    planes = np.concatenate(list(genotypes.map_blocks(lambda block, _: _planes(block, people), rows, None, 1024)), 2)

    def band(first: int) -> np.ndarray:
        stop = min(first + _BAND, len(people))
        close = np.zeros((stop - first, stop), bool)
        kernels.screen_pairs(planes, first, threshold, close)
        later, earlier = np.divmod(np.flatnonzero(close), stop)
        return np.c_[earlier, later + first]

    return np.concatenate(list(parallel.imap(band, range(0, len(people), _BAND), "Finding relatives")))
