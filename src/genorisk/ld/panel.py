"""Correlations from the genotypes of some people."""

from dataclasses import dataclass

import numpy as np

from genorisk.genotypes import Sources
from genorisk.genotypes.levels import deviations
from genorisk.ld import kernels

_CALLS_AT_ONCE = 1 << 23


@dataclass(frozen=True, eq=False)
class Panel:
    """The ascending `rows` of `calls`, with their allele `frequency` among `people`."""

    calls: Sources
    people: np.ndarray
    rows: np.ndarray
    frequency: np.ndarray

    @property
    def on_disk(self) -> bool:
        return self.calls.on_disk

    def levels(self, variants: slice) -> np.ndarray:
        return self.calls.read(self.rows[variants]).levels(self.people)

    def standardised(self, variants: slice) -> np.ndarray:
        """float32 (variants, people), in rows of length 1."""
        values = deviations(self.levels(variants), self.frequency[variants])
        values /= np.sqrt(np.maximum(np.einsum("vp,vp->v", values, values), 1e-9))[:, None]
        return values

    def triangles(self, edges: np.ndarray) -> np.ndarray:
        """The blocks between these edges, packed end to end."""
        sizes = np.diff(edges)
        ends = np.cumsum(sizes * (sizes - 1) // 2)
        packed = np.empty(ends[-1], np.int16)
        levels, frequency = self.levels(slice(edges[0], edges[-1])), self.frequency[edges[0] : edges[-1]]
        for start, size, end in zip(edges - edges[0], sizes, ends, strict=False):
            block = slice(start, start + size)
            kernels.pack(_correlate(levels[block], frequency[block]), packed[end - size * (size - 1) // 2 : end])
        return packed


def _correlate(levels: np.ndarray, frequency: np.ndarray) -> np.ndarray:
    """A missing call takes the mean, which keeps the matrix positive semi-definite."""
    step = _CALLS_AT_ONCE // len(levels)
    parts = (deviations(levels[:, start : start + step], frequency) for start in range(0, levels.shape[1], step))
    first = next(parts)
    products = first @ first.T
    for part in parts:
        products += part @ part.T
    scale = 1 / np.sqrt(np.maximum(products.diagonal(), 1e-9))
    products *= scale
    products *= scale[:, None]
    return products
