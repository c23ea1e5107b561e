"""The elastic-net logistic path, by proximal quasi-Newton steps on a growing working set.

The objective, over the members, for unpenalised steps γ and standardised variants x:

    −loglik(null + basis·γ + x·β) + ridge(γ) + Σ l1·|β| + l2·β²/2

The curvature is a Gram matrix that is extended as variants enter and rebuilt only when it has gone
stale, so a step costs two passes over the working set, and coordinate descent never touches the
people. A solution is accepted only when every variant meets its optimality condition.

Coefficients are ordered: the k unpenalised ones, then the working set as it entered.
"""

from typing import NamedTuple

import numpy as np

from genorisk.genotypes.levels import centred
from genorisk.jit import expit32, kernel, step

_TILE = 32
_MOST_STEPS = 200
_STEPS_BEFORE_REBUILD = 6


class Problem(NamedTuple):
    """Variant j is `scales[j] · centred(levels[chosen[j]], centres[j])`. See `NullModel` for the rest."""

    levels: np.ndarray
    chosen: np.ndarray
    centres: np.ndarray
    scales: np.ndarray
    status: np.ndarray
    members: np.ndarray
    null_log_odds: np.ndarray
    basis: np.ndarray
    ridge: np.ndarray
    pull: np.ndarray


class State(NamedTuple):
    """Where the path stands. `size[0]` variants are working; `slots[j]` is -1 for the others."""

    size: np.ndarray
    working: np.ndarray
    slots: np.ndarray
    coefficients: np.ndarray
    gradient: np.ndarray
    outside_gradient: np.ndarray
    score: np.ndarray
    residual: np.ndarray
    variance: np.ndarray
    gram_variance: np.ndarray


@step
def _variant_dot(p: Problem, j: int, vector: np.ndarray) -> float:
    row, centre, total = p.levels[p.chosen[j]], p.centres[j], np.float32(0)
    for i in range(len(vector)):
        total += centred(row[i], centre) * vector[i]
    return total * p.scales[j]


@step
def _evaluate(p: Problem, s: State) -> None:
    """Score, residuals and the working gradient at the current coefficients."""
    k, n = p.basis.shape
    score, residual, variance = s.score, s.residual, s.variance
    score[:] = 0
    for slot in range(s.size[0]):
        j = s.working[slot]
        row, centre, weight = p.levels[p.chosen[j]], p.centres[j], np.float32(s.coefficients[k + slot] * p.scales[j])
        if weight != 0:
            for i in range(n):
                score[i] += centred(row[i], centre) * weight
    for i in range(n):
        residual[i] = score[i] + p.null_log_odds[i]
    for c in range(k):
        weight = np.float32(s.coefficients[c])
        for i in range(n):
            residual[i] += p.basis[c, i] * weight
    for i in range(n):
        fitted = expit32(residual[i])
        residual[i] = p.members[i] * (fitted - p.status[i])
        variance[i] = p.members[i] * max(fitted * (np.float32(1) - fitted), np.float32(1e-6))
    for c in range(k):
        total = np.float32(0)
        for i in range(n):
            total += p.basis[c, i] * residual[i]
        s.gradient[c] = total + p.pull[c]
        for d in range(k):
            s.gradient[c] += p.ridge[c, d] * s.coefficients[d]
    for slot in range(s.size[0]):
        s.gradient[k + slot] = _variant_dot(p, s.working[slot], residual)


@step
def _columns(p: Problem, s: State, first: int, factor: np.ndarray, out: np.ndarray) -> None:
    """The columns of consecutive coefficients, times a factor for each person."""
    k = len(p.basis)
    for c in range(first, first + len(out)):
        target = out[c - first]
        if c < k:
            for i in range(len(target)):
                target[i] = p.basis[c, i] * factor[i]
        else:
            j = s.working[c - k]
            row, centre, scale = p.levels[p.chosen[j]], p.centres[j], p.scales[j]
            for i in range(len(target)):
                target[i] = centred(row[i], centre) * scale * factor[i]


@step
def _extend_gram(p: Problem, s: State, gram: np.ndarray, first: int) -> np.ndarray:
    """Fill the rows and columns from `first` on, in a larger array if need be."""
    k, n = p.basis.shape
    size = k + s.size[0]
    if size > len(gram):
        room = min(size + size // 2 + 32, k + len(p.chosen))
        larger = np.empty((room, room), np.float32)
        for a in range(first):
            for b in range(first):
                larger[a, b] = gram[a, b]
        gram = larger
    new, old = np.empty((min(8 * _TILE, size - first), n), np.float32), np.empty((_TILE, n), np.float32)
    for start in range(first, size, len(new)):
        stop = min(start + len(new), size)
        _columns(p, s, start, s.gram_variance, new[: stop - start])
        for other in range(0, stop, _TILE):
            width = min(_TILE, stop - other)
            _columns(p, s, other, p.members, old[:width])
            product = np.dot(new[: stop - start], old[:width].T)
            for a in range(start, stop):
                for b in range(other, min(other + width, a + 1)):
                    gram[a, b] = gram[b, a] = product[a - start, b - other] + (p.ridge[a, b] if a < k else 0.0)
    return gram


@step
def _violation(coefficient: float, gradient: float, l1: float, l2: float) -> float:
    if coefficient == 0:
        return abs(gradient) - l1
    return abs(gradient + l2 * coefficient + (l1 if coefficient > 0 else -l1))


@step
def _descend(
    gram: np.ndarray,
    stiffness: float,
    k: int,
    l1: float,
    l2: float,
    tolerance: float,
    at: np.ndarray,
    slope: np.ndarray,
) -> None:
    """Coordinate descent on the quadratic model. `at` and its gradient `slope` are updated in place."""
    for _ in range(2000):
        moved = False
        for c in range(len(at)):
            lasso, ridge = (l1, l2) if c >= k else (0.0, 0.0)
            if _violation(at[c], slope[c], lasso, ridge) <= tolerance:
                continue
            curvature = stiffness * gram[c, c]
            target = curvature * at[c] - slope[c]
            shrunk = max(abs(target) - lasso, 0.0) / (curvature + ridge)
            updated = shrunk if target > 0 else -shrunk
            change, row = stiffness * (updated - at[c]), gram[c]
            at[c], moved = updated, True
            for d in range(len(at)):
                slope[d] += change * row[d]
        if not moved:
            return


@step
def _admit(p: Problem, s: State, gram: np.ndarray, threshold: float) -> np.ndarray:
    """Move the variants whose gradient exceeds the threshold into the working set."""
    k, before = len(p.basis), s.size[0]
    for j in range(len(p.chosen)):
        if s.slots[j] < 0 and abs(s.outside_gradient[j]) > threshold:
            s.slots[j], s.working[s.size[0]] = s.size[0], j
            s.gradient[k + s.size[0]] = s.outside_gradient[j]
            s.size[0] += 1
    return _extend_gram(p, s, gram, k + before) if s.size[0] > before else gram


@step
def _solve_working_set(p: Problem, s: State, gram: np.ndarray, l1: float, l2: float, tolerance: float) -> bool:
    k, size = len(p.basis), len(p.basis) + s.size[0]
    at, slope, before = np.empty(size), np.empty(size), np.empty((2, size))
    stiffness = s.variance.sum() / s.gram_variance.sum()
    for iteration in range(1, _MOST_STEPS):
        worst = 0.0
        for c in range(size):
            at[c] = before[0, c] = s.coefficients[c]
            slope[c] = before[1, c] = s.gradient[c]
            worst = max(worst, _violation(at[c], slope[c], l1 if c >= k else 0.0, l2 if c >= k else 0.0))
        if worst <= tolerance:
            return True
        if iteration % _STEPS_BEFORE_REBUILD == 0:
            for i in range(len(s.variance)):
                s.gram_variance[i] = s.variance[i]
            _extend_gram(p, s, gram, 0)
            stiffness = 1.0
        _descend(gram, stiffness, k, l1, l2, max(tolerance / 2, worst / 50), at, slope)
        length = 1.0
        for _ in range(30):
            for c in range(size):
                s.coefficients[c] = at[c] if length == 1 else before[0, c] + length * (at[c] - before[0, c])
            _evaluate(p, s)
            modelled = actual = 0.0
            for c in range(size):
                modelled += (at[c] - before[0, c]) * (slope[c] - before[1, c])
                actual += (at[c] - before[0, c]) * (s.gradient[c] - before[1, c])
            if actual <= 1.5 * modelled or modelled <= 0:
                break
            length /= 2  # The true curvature along the step is far above the model's: it overshot.
    return False


@kernel
def follow_path(
    p: Problem,
    s: State,
    gram: np.ndarray,
    penalties: np.ndarray,
    tolerance: float,
    coefficients: np.ndarray,
    scores: np.ndarray,
) -> tuple[np.ndarray, bool]:
    """Solve at each (l1, l2) in turn. Returns the Gram matrix to pass next time, and whether all converged.

    Fills `coefficients` (penalties, k + variants), in the variants' own order, and `scores`.
    """
    k, n = p.basis.shape
    if len(gram) == 0:
        _evaluate(p, s)
        for i in range(n):
            s.gram_variance[i] = s.variance[i]
        gram = _extend_gram(p, s, gram, np.int64(len(gram)))
        for j in range(len(p.chosen)):
            s.outside_gradient[j] = _variant_dot(p, j, s.residual)
    for point in range(len(penalties)):
        l1, l2 = penalties[point, 0], penalties[point, 1]
        worst = np.inf
        while worst > l1 * (1 + tolerance):
            gram = _admit(p, s, gram, l1)
            if not _solve_working_set(p, s, gram, l1, l2, l1 * tolerance):
                return gram, False
            worst = 0.0
            for j in range(len(p.chosen)):
                if s.slots[j] < 0:
                    s.outside_gradient[j] = _variant_dot(p, j, s.residual)
                    worst = max(worst, abs(s.outside_gradient[j]))
        for c in range(k + s.size[0]):
            coefficients[point, c if c < k else k + s.working[c - k]] = s.coefficients[c]
        for i in range(n):
            scores[point, i] = s.score[i]
    return gram, True
