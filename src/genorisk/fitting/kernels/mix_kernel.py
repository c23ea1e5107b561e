"""The elastic net on a few hundred columns, from their cross-products alone."""

import numpy as np

from genorisk.runtime.jit import kernel

_MOST_SWEEPS, _TOLERANCE = 500, 1e-4


@kernel
def elastic_net(gram: np.ndarray, slopes: np.ndarray, threshold: float, ridge: float, weights: np.ndarray) -> None:
    """Maximise  slopes·w − w'(gram + ridge·I)w / 2 − threshold·Σ|w|,  going on from `weights`."""
    left = slopes.copy()
    for j in range(len(weights)):
        for k in range(len(weights)):
            left[k] -= gram[j, k] * weights[j]
    for _ in range(_MOST_SWEEPS):
        largest = 0.0
        for j in range(len(weights)):
            alone = left[j] + gram[j, j] * weights[j]
            new = np.sign(alone) * max(abs(alone) - threshold, 0.0) / (gram[j, j] + ridge)
            change = new - weights[j]
            if change != 0:
                weights[j], largest = new, max(largest, abs(change))
                for k in range(len(weights)):
                    left[k] -= gram[j, k] * change
        if largest < _TOLERANCE:
            break
