"""Genotypes at one byte per call: the working form for the few variants that are used densely.

A level is 127 times the number of counted alleles, which is exact for hard calls and within 0.004
for dosages. 255 is missing.
"""

import numpy as np

from genorisk.runtime.jit import Scalar, kernel, step

PER_ALLELE = 127
MISSING = 255


@step
def centred(level: int, centre: float) -> Scalar:
    """A level less its centre. A missing call takes the centre, and so is 0."""
    return np.float32(0) if level == MISSING else np.float32(level) - centre


@kernel
def _expand(levels: np.ndarray, centres: np.ndarray, scales: np.ndarray, out: np.ndarray) -> None:
    for variant in range(len(levels)):
        centre, scale = centres[variant], scales[variant]
        for person in range(levels.shape[1]):
            out[variant, person] = centred(levels[variant, person], centre) * scale


def deviations(levels: np.ndarray, frequency: np.ndarray, scale: np.ndarray | float = 1.0) -> np.ndarray:
    """`scale · (g − 2·frequency)` as float32 (variants, people), with 0 where a call is missing."""
    out = np.empty(levels.shape, np.float32)
    scales = (np.broadcast_to(scale, len(levels)) / PER_ALLELE).astype(np.float32)
    _expand(np.ascontiguousarray(levels), (2 * PER_ALLELE * frequency).astype(np.float32), scales, out)
    return out


def hard_calls(levels: np.ndarray) -> np.ndarray:
    """The nearest whole number of counted alleles, with 3 for missing."""
    calls = (levels > PER_ALLELE // 2).view(np.uint8)
    return calls + (levels > PER_ALLELE + PER_ALLELE // 2) + (levels == MISSING)
