"""KING-robust kinship of given pairs, and the screen of all pairs."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from genorisk.cohort import kinship_kernels as kernels
from genorisk.genotypes import Block, Genotypes, Sources
from genorisk.genotypes.sources import spans
from genorisk.runtime import parallel

_BAND = 64
_VARIANTS_AT_ONCE = 1024
_UNPACKED_AT_ONCE = 256
_PAIRS_AT_ONCE = 1 << 21


def pair_counts(genotypes: Genotypes, rows: np.ndarray, pairs: np.ndarray, segments: int = 1) -> np.ndarray:
    """(segments of `rows`, pairs, 3): squared distance, and each person's heterozygous calls."""
    totals = np.zeros((segments, len(pairs), 3), np.int32)
    for some in spans(len(pairs), _PAIRS_AT_ONCE):
        people, places = np.unique(pairs[some], return_inverse=True)
        compare = partial(_compare, people, places.reshape(-1, 2))
        if segments == 1:
            totals[0, some] = genotypes.sum_blocks(compare, rows, totals[0, some], block_size=_VARIANTS_AT_ONCE)
            continue
        blocks = spans(len(rows), min(_VARIANTS_AT_ONCE, -(-len(rows) // segments)))
        parts = parallel.imap(lambda span, compare=compare: compare(genotypes.read(rows[span])), blocks)  # type: ignore[misc]
        for span, counts in zip(blocks, parts, strict=True):
            totals[span.start * segments // len(rows), some] += counts
    return totals


def estimate(counts: np.ndarray) -> np.ndarray:
    """Kinship from `pair_counts`, in the between-family form that PLINK 2 uses."""
    fewer_hets = counts[:, 1:].min(axis=1)
    return np.where(fewer_hets > 0, 0.5 - counts[:, 0] / (4 * np.maximum(fewer_hets, 1)), 0)


def screen(genotypes: Genotypes, rows: np.ndarray, people: np.ndarray, threshold: float) -> np.ndarray:
    """Pairs of places in `people` whose kinship on `rows` exceeds the threshold."""
    everyone = _Screen(genotypes.calls, rows, people, threshold)
    if local := not (parallel.on_cluster() and genotypes.calls.on_disk):
        _ = everyone.planes  # Now, with all threads.
    longest_first = range(0, len(people), _BAND)[::-1]
    return np.concatenate(
        list(parallel.spread(_Screen.band, everyone, longest_first, "Finding relatives", local))[::-1]
    )


@dataclass(frozen=True, eq=False)
class _Screen:
    calls: Sources
    rows: np.ndarray
    people: np.ndarray
    threshold: float

    @cached_property
    def planes(self) -> np.ndarray:
        def read(span: slice) -> np.ndarray:
            return _planes(self.calls.read(self.rows[span]), self.people)

        return np.concatenate(list(parallel.imap(read, spans(len(self.rows), _VARIANTS_AT_ONCE))), 2)

    def band(self, first: int) -> np.ndarray:
        stop = min(first + _BAND, len(self.people))
        close = np.zeros((stop - first, stop), bool)
        kernels.screen_pairs(self.planes, first, self.threshold, close)
        later, earlier = np.divmod(np.flatnonzero(close), stop)
        return np.c_[earlier, later + first]


def _compare(people: np.ndarray, places: np.ndarray, block: Block) -> np.ndarray:
    counts = np.empty((len(places), 3), np.int32)
    kernels.compare_pairs(_planes(block, people), places, counts)
    return counts


def _planes(block: Block, people: np.ndarray) -> np.ndarray:
    planes = np.zeros((len(people), 3, _VARIANTS_AT_ONCE // 8), np.uint8)
    for span in spans(len(block), _UNPACKED_AT_ONCE):
        kernels.fill_planes(block.take_variants(np.arange(span.start, span.stop)).levels(people), span.start, planes)
    return planes.view(np.uint64)
