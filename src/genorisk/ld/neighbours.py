"""Each z-score against those of its neighbours, which LD says that it must resemble.

Scaled to the N of its block, a z-score is that of a complete study plus noise of variance D = block's N / own N − 1.
So the scores have covariance σ²·R + D, and its inverse gives each one's distribution given the others.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from genorisk.genotypes import evenly_spaced
from genorisk.ld.matrix import Blocks

AGREES, WRONG_SIGN, CONTRADICTED = 0, 1, 2
_WINDOW = 160
_WRONG_SIGN_EVIDENCE = 7.0  # Log-likelihood ratio: a little over the prior odds against 1 in 500.
_CONTRADICTION = 30.0  # χ², for p = 5e-8.
_OWN_EFFECT = 0.25
MISMATCHES = np.r_[0, np.geomspace(1e-3, 0.5, 40)]


@dataclass(frozen=True)
class Checked:
    """For each variant: the `z` that its neighbours `expected`, a `verdict`, and `z` with its extra noise filtered."""

    z: np.ndarray
    expected: np.ndarray
    verdict: np.ndarray


def check_neighbours(blocks: Blocks, task: tuple[np.ndarray, np.ndarray, float]) -> Checked:
    """The task is the scaled z-scores (NaN for none), their extra noise, and the ridge."""
    z, noise, ridge = task
    result = Checked(z.copy(), np.full_like(z, np.nan), np.zeros(len(z), np.uint8))
    for block, members in _windows(blocks, z, _WINDOW):
        own = blocks.edges[block] + members
        checked = _check_window(blocks.correlations(block, members), z[own], noise[own], ridge)
        result.z[own], result.expected[own], result.verdict[own] = checked.z, checked.expected, checked.verdict
    return result


def _windows(blocks: Blocks, z: np.ndarray, size: int) -> list[tuple[int, np.ndarray]]:
    """Each as a block and some neighbours in it that have a z-score."""
    windows = []
    for block in range(len(blocks)):
        if len(present := np.flatnonzero(np.isfinite(z[blocks.span(block)]))):
            windows += [(block, members) for members in np.array_split(present, -(-len(present) // size))]
    return windows


def _check_window(correlation: np.ndarray, z: np.ndarray, noise: np.ndarray, ridge: float) -> Checked:
    """The worst offender goes first and the rest are judged again, since it makes its neighbours look wrong too."""
    signal = max(1.0, float(np.mean(z**2 - noise)))
    correlation *= 1 - ridge
    np.fill_diagonal(correlation, 1 + noise / signal)
    lower = lapack.spotri(lapack.spotrf(correlation.T, lower=True, overwrite_a=True)[0], lower=True)[0]
    precision = lower + np.tril(lower, -1).T
    verdict, expected = np.zeros(len(z), np.uint8), np.zeros_like(z)
    while True:
        kept = verdict == AGREES
        variance = 1 / np.where(kept, precision.diagonal(), 1)
        pull = precision @ z
        expected = np.where(kept, z - pull * variance, expected)
        # A variant's own effect may be of the size of its z-score, and its neighbours tag only part of it.
        untagged = np.clip(variance - noise / signal, 0, 1)
        allowed = variance * np.sqrt(signal) + _OWN_EFFECT * untagged**2 * np.maximum(z**2, expected**2)
        wrong_sign = -2 * z * expected / allowed / _WRONG_SIGN_EVIDENCE
        offence = kept * np.maximum(wrong_sign, (z - expected) ** 2 / allowed / _CONTRADICTION)
        if offence.max() < 1:
            return Checked(z - pull * noise / signal, expected, verdict)
        worst = np.argmax(np.where(offence >= 1, pull**2 * variance, -1))
        verdict[worst] = WRONG_SIGN if wrong_sign[worst] >= 1 else CONTRADICTED
        precision -= np.outer(precision[worst], precision[worst] * variance[worst])


def mismatch_likelihood(
    n_people: int, count: int, blocks: Blocks, task: tuple[np.ndarray, np.ndarray, float]
) -> np.ndarray:
    """The log-likelihood of each of `MISMATCHES`, from `count` windows of the task of `check_neighbours`.

    The mismatch is the share of the z-scores' variance that does not follow the panel's LD. Along an eigenvector of R
    their variance is λ from sampling, a multiple of λ² from true effects, and the mismatch. Single wrong results
    are left out first.
    """
    z, noise, ridge = task
    windows, likelihood = _windows(blocks, z, min(_WINDOW, n_people // 2)), np.zeros(len(MISMATCHES))
    for block, members in (windows[i] for i in evenly_spaced(np.arange(len(windows)), count)):
        own = blocks.edges[block] + members
        kept = _check_window(blocks.correlations(block, members), z[own], noise[own], ridge).verdict == AGREES
        share = (1 + noise[own[kept]]) ** -0.5
        correlation, scores = blocks.correlations(block, members[kept]) * np.outer(share, share), z[own[kept]] * share
        np.fill_diagonal(correlation, 1)
        values, vectors = np.linalg.eigh(correlation)
        values, size = _out_of_sample(np.maximum(values, 1e-3), n_people), max(1.0, float(np.mean(scores**2)))
        variance = values + (size - 1) * values**2 / np.mean(values**2) + size * MISMATCHES[:, None]
        likelihood -= (np.log(variance) + (scores @ vectors) ** 2 / variance).sum(axis=1) / 2
    return likelihood


def _out_of_sample(values: np.ndarray, n_people: int) -> np.ndarray:
    """The variance that new people would show along a panel's eigenvectors (Ledoit and Péché, 2011).

    Chance spreads a small panel's eigenvalues, which would otherwise pass for a mismatch.
    """
    points = values * (1 - 1j * len(values) ** (-1 / 3))
    transform = (points[:, None] / (points[:, None] - values)).sum(axis=1)
    return values / np.abs(1 - (len(values) - transform) / n_people) ** 2
