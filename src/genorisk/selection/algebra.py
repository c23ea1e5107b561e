"""Steps that the scans' kernels share."""

import numpy as np

from genorisk.genotypes.levels import MISSING, PER_ALLELE
from genorisk.runtime.jit import Scalar, step


@step
def dot(a: np.ndarray, b: np.ndarray) -> Scalar:
    total = np.float32(0)
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@step
def solve(matrix: np.ndarray, vector: np.ndarray) -> None:
    """Overwrite `vector` with the solution, from the lower triangle. The last pivot stays in `matrix`."""
    size = len(vector)
    for j in range(size):
        for i in range(size - 1, j, -1):
            factor = matrix[i, j] / matrix[j, j]
            vector[i] -= factor * vector[j]
            for c in range(j + 1, i + 1):
                matrix[i, c] -= factor * matrix[c, j]
    for j in range(size - 1, -1, -1):
        for i in range(j + 1, size):
            vector[j] -= matrix[i, j] * vector[i]
        vector[j] /= matrix[j, j]


@step
def events_at_one_end(levels: np.ndarray, event: np.ndarray) -> Scalar:
    """Whether no called case, or nobody with an event, has one of the alleles. No likelihood then has a maximum."""
    with_counted = with_other = np.float32(0)
    for i in range(len(levels)):
        with_counted += event[i] * np.float32((levels[i] > 0) & (levels[i] != MISSING))
        with_other += event[i] * np.float32(levels[i] < 2 * PER_ALLELE)
    return with_counted == 0 or with_other == 0
