"""When a normal approximation cannot be trusted with a small p-value, and the p-value that replaces it.

A score is a sum over people. With few cases, few events or a skewed trait, a rare variant's sum rests on a handful of
them, and is far from normal. A saddlepoint approximation uses the sum's whole cumulant generating function, and
keeps a small relative error however far out it is (Dey et al. 2017; conditional on a total, Skovgaard 1987).
"""

import numpy as np

from genorisk.selection.scans.scan import Scan, Shape

_TAIL_Z = 2.0
_FARTHEST_Z = 6.0  # Where the normal approximation still holds here, significance is in no doubt further out.
_VARIANTS_AT_ONCE = 32


def doubtful(z: np.ndarray, counts: np.ndarray, residual: Shape, tolerance: float = 0.05) -> np.ndarray:
    """Which variants' p-values a normal approximation may get wrong, from their genotype `counts` (variants, 4).

    The error is judged by Cramér's series, with the skewness and kurtosis that the score has when the residuals are
    shuffled. Skewness moves the two tails in opposite ways, so in a two-sided test only its square is left.
    The `tolerance` is for the error in the natural logarithm of a p-value.
    """
    n = np.maximum(counts[:, :3].sum(axis=1), 1)
    variant = Shape.of(np.arange(3.0), counts[:, :3] / n[:, None])
    reach = np.minimum(np.abs(z), _FARTHEST_Z)
    skewness_term = variant.skewness * residual.skewness / np.sqrt(n) * reach**3 / 6
    kurtosis_term = variant.kurtosis * residual.kurtosis / n * reach**4 / 24
    return (reach > _TAIL_Z) & (skewness_term**2 / 2 + np.abs(kurtosis_term) > tolerance)


def tail_log_p(scan: Scan, levels: np.ndarray, frequency: np.ndarray) -> np.ndarray:
    """`scan.saddlepoint_log_p`, a few variants at a time, since it holds them as floats."""
    spans = [slice(start, start + _VARIANTS_AT_ONCE) for start in range(0, len(levels), _VARIANTS_AT_ONCE)]
    return np.concatenate([np.empty(0), *(scan.saddlepoint_log_p(levels[span], frequency[span]) for span in spans)])
