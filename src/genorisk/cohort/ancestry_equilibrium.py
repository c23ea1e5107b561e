"""Hardy-Weinberg equilibrium when each person's allele frequency follows their ancestry.

The score 2p², −2pq, 2q² for 0, 1, 2 copies has mean 0 and variance 4p²q² in equilibrium. With one
frequency for all, this is the usual chi-square test.
"""

import numpy as np
from numpy import float32

from genorisk.runtime.jit import kernel


class AncestryEquilibrium:
    """The test within each of the `sets`: boolean (sets, people)."""

    def __init__(self, sets: np.ndarray, components: np.ndarray) -> None:
        design = np.c_[np.ones(len(components)), components]
        self._sets, self._design = np.ascontiguousarray(sets), np.ascontiguousarray(design.T, float32)
        self._inverses = np.array([np.linalg.pinv(design[members].T @ design[members]) for members in sets])

    def chi_squares(self, calls: np.ndarray) -> np.ndarray:
        """(variants, sets), on 1 df, from copies (variants, people) with 3 for people to leave out."""
        out = np.empty((len(calls), len(self._sets)))
        _chi_squares(calls, self._sets, self._design, self._inverses, out)
        return out


@kernel
def _chi_squares(
    calls: np.ndarray, sets: np.ndarray, design: np.ndarray, inverses: np.ndarray, out: np.ndarray
) -> None:
    k, n = design.shape
    tested, work, moments = np.empty(n, float32), np.empty(n, float32), np.empty(k)
    for v in range(len(calls)):
        for s in range(len(sets)):
            copies, size, total = calls[v], float32(0), float32(0)
            for i in range(n):
                tested[i] = float32(sets[s, i] & (copies[i] < 3))
                size, total = size + tested[i], total + tested[i] * float32(copies[i])
            mean = total / max(size, float32(1))
            for i in range(n):
                work[i] = tested[i] * (float32(copies[i]) - mean)
            for c in range(k):
                total = float32(0)
                for i in range(n):
                    total += design[c, i] * work[i]
                moments[c] = total
            work[:] = mean
            for c in range(k):
                weight = 0.0
                for d in range(k):
                    weight += inverses[s, c, d] * moments[d]
                for i in range(n):
                    work[i] += design[c, i] * float32(weight)
            score, variance = float32(0), float32(0)
            for i in range(n):
                g, p = float32(copies[i]), min(max(work[i] * float32(0.5), float32(1e-3)), float32(1 - 1e-3))
                score += tested[i] * (g * (g - float32(1)) + float32(2) * p * (p - g))
                variance += tested[i] * (float32(2) * p * (float32(1) - p)) ** 2
            out[v, s] = score**2 / (variance + 1e-30)
