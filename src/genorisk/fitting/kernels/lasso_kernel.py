"""The elastic-net path of any outcome, by proximal Newton steps on a working set.

The objective, over the members, for unpenalised steps γ and standardised variants x:

    −loglik(null + basis·γ + x·β) + ridge(γ) + Σ l1·|β| + l2·β²/2

Each Newton step is a weighted least-squares problem, solved by coordinate descent. What makes that slow on genotypes
is LD, and LD is local, so neighbouring variants form a group that is solved at once on its own small Gram matrix.
A solution is accepted only when every variant meets its optimality condition.
"""

from typing import NamedTuple

import numpy as np

from genorisk.genotypes.levels import centred
from genorisk.outcomes.kernels import Likelihood, set_working
from genorisk.runtime.jit import Scalar, kernel, step

_LARGEST_GROUP = 24
_LINKED_R2 = 0.3
_MOST_STEPS = 500
_QUICK_STEPS = 4
_SWEEPS_PER_LEAP = 4
_MOST_SWEEPS = 100


class Problem(NamedTuple):
    """Variant j is `scales[j] · centred(levels[chosen[j]], centres[j])`. See `NullModel` for the rest.

    `order` lists the variants along the genome.
    """

    levels: np.ndarray
    chosen: np.ndarray
    order: np.ndarray
    centres: np.ndarray
    scales: np.ndarray
    likelihood: Likelihood
    null_linear: np.ndarray
    basis: np.ndarray
    ridge: np.ndarray
    pull: np.ndarray


class State(NamedTuple):
    """Where the path stands. Coefficients and gradient have the variants first, then the basis."""

    coefficients: np.ndarray
    gradient: np.ndarray
    score: np.ndarray
    residual: np.ndarray
    variance: np.ndarray


@step
def _variant_dot(p: Problem, j: int, vector: np.ndarray) -> Scalar:
    row, centre, total = p.levels[p.chosen[j]], p.centres[j], np.float32(0)
    for i in range(len(vector)):
        total += centred(row[i], centre) * vector[i]
    return total * p.scales[j]


@step
def _basis_slope(p: Problem, c: int, residual: np.ndarray, coefficients: np.ndarray) -> Scalar:
    total = np.float32(0)
    for i in range(len(residual)):
        total += p.basis[c, i] * residual[i]
    slope = total + p.pull[c]
    for d in range(len(p.basis)):
        slope += p.ridge[c, d] * coefficients[len(p.chosen) + d]
    return slope


@step
def _evaluate(p: Problem, s: State, working: np.ndarray) -> None:
    """Score, residuals and the working gradient at the current coefficients."""
    (k, n), score, residual, variance = p.basis.shape, s.score, s.residual, s.variance
    score[:] = 0
    for j in working:
        row, centre, weight = p.levels[p.chosen[j]], p.centres[j], np.float32(s.coefficients[j] * p.scales[j])
        if weight != 0:
            for i in range(n):
                score[i] += centred(row[i], centre) * weight
    for i in range(n):
        residual[i] = score[i] + p.null_linear[i]
    for c in range(k):
        weight = np.float32(s.coefficients[len(p.chosen) + c])
        for i in range(n):
            residual[i] += p.basis[c, i] * weight
    set_working(p.likelihood, residual, variance)
    for c in range(k):
        s.gradient[len(p.chosen) + c] = _basis_slope(p, c, residual, s.coefficients)
    for j in working:
        s.gradient[j] = _variant_dot(p, j, residual)


@step
def _violation(coefficient: float, gradient: float, l1: float, l2: float) -> float:
    if coefficient == 0:
        return abs(gradient) - l1
    return abs(gradient + l2 * coefficient + (l1 if coefficient > 0 else -l1))


@step
def _form_groups(p: Problem, s: State, working: np.ndarray, starts: np.ndarray, grams: np.ndarray) -> int:
    """Cut `working` into runs of linked variants. `grams[slot, other slot − its group's start]` is their curvature."""
    weighted, groups, start = np.empty(len(s.variance), np.float32), 0, 0
    for slot in range(len(working)):
        j = working[slot]
        row, centre, scale = p.levels[p.chosen[j]], p.centres[j], p.scales[j]
        for i in range(len(weighted)):
            weighted[i] = centred(row[i], centre) * scale * s.variance[i]
        own, linked = _variant_dot(p, j, weighted), False
        if slot - start < _LARGEST_GROUP:
            for other in range(slot - 1, start - 1, -1):
                if not linked and other < slot - 3:
                    break
                cross = _variant_dot(p, working[other], weighted)
                grams[slot, other - start] = grams[other, slot - start] = cross
                linked = linked or cross * cross > _LINKED_R2 * own * grams[other, other - start]
        if not linked:
            start = starts[groups] = slot
            groups += 1
        grams[slot, slot - start] = own
    starts[groups] = len(working)
    return groups


@step
def _update_group(
    p: Problem,
    s: State,
    group: np.ndarray,
    gram: np.ndarray,
    penalty: np.ndarray,
    residual: np.ndarray,
    space: np.ndarray,
) -> float:
    """Minimise the quadratic model over one group. Returns the largest violation that it started with."""
    l1, l2, tolerance = penalty[0], penalty[1], penalty[2]
    at, slope, worst = space[0], space[1], 0.0
    for a in range(len(group)):
        at[a], slope[a] = s.coefficients[group[a]], _variant_dot(p, group[a], residual)
        worst = max(worst, _violation(at[a], slope[a], l1, l2))
    for _ in range(1000):
        moved = False
        for a in range(len(group)):
            if _violation(at[a], slope[a], l1, l2) > tolerance / 4:
                target = gram[a, a] * at[a] - slope[a]
                shrunk = max(abs(target) - l1, 0.0) / (gram[a, a] + l2)
                change = (shrunk if target > 0 else -shrunk) - at[a]
                at[a], moved = at[a] + change if shrunk > 0 else 0.0, True
                for b in range(len(group)):
                    slope[b] += change * gram[a, b]
        if not moved:
            break
    for a in range(len(group)):
        j = group[a]
        row, centre, change = p.levels[p.chosen[j]], p.centres[j], np.float32((at[a] - s.coefficients[j]) * p.scales[j])
        s.coefficients[j] = at[a]
        if change != 0:
            for i in range(len(residual)):
                residual[i] += centred(row[i], centre) * s.variance[i] * change
    return worst


@step
def _leap(
    p: Problem, s: State, working: np.ndarray, penalty: np.ndarray, residual: np.ndarray, before: np.ndarray
) -> None:
    """Carry on along the line from `before`, to the model's minimum or until a coefficient reaches zero.

    Near-copies in different groups hand a weight over a little in each sweep, and would need thousands.
    """
    (l1, l2), first, now = (penalty[0], penalty[1]), len(p.chosen), s.coefficients
    slope, curvature, length, last = 0.0, 0.0, 1e4, -1
    shift = np.zeros(len(residual), np.float32)
    for j in working:
        change = now[j] - before[j]
        if now[j] != 0 and change != 0:
            row, centre, weight = p.levels[p.chosen[j]], p.centres[j], np.float32(change * p.scales[j])
            for i in range(len(shift)):
                shift[i] += centred(row[i], centre) * weight
            slope, curvature = slope + change * (l2 * now[j] + np.sign(now[j]) * l1), curvature + l2 * change**2
            if 0 < -now[j] / change < length:
                length, last = -now[j] / change, j
    for c in range(len(p.basis)):
        change = now[first + c] - before[first + c]
        for i in range(len(shift)):
            shift[i] += p.basis[c, i] * np.float32(change)
        slope += change * p.pull[c]
        for d in range(len(p.basis)):
            slope += change * p.ridge[c, d] * now[first + d]
            curvature += change * p.ridge[c, d] * (now[first + d] - before[first + d])
    for i in range(len(shift)):
        slope, curvature = slope + shift[i] * residual[i], curvature + shift[i] * shift[i] * s.variance[i]
    if slope >= 0:
        return
    if -slope < length * curvature:
        length, last = -slope / curvature, -1
    for c in range(len(now)):
        now[c] = 0 if c == last or (c < first and now[c] == 0) else now[c] + length * (now[c] - before[c])
    for i in range(len(shift)):
        residual[i] += shift[i] * s.variance[i] * np.float32(length)


@step
def _newton_step(
    p: Problem, s: State, working: np.ndarray, penalty: np.ndarray, residual: np.ndarray, fewest_sweeps: int
) -> None:
    """Sweep until the quadratic model is solved. `residual` follows the model, not the likelihood."""
    k, n = p.basis.shape
    starts, grams = np.empty(len(working) + 1, np.int64), np.empty((len(working), _LARGEST_GROUP))
    groups = _form_groups(p, s, working, starts, grams)
    space, curvature = np.empty((2, _LARGEST_GROUP)), np.empty(k)
    for c in range(k):
        total = np.float32(0)
        for i in range(n):
            total += p.basis[c, i] * p.basis[c, i] * s.variance[i]
        curvature[c] = total + p.ridge[c, c]
    before = s.coefficients.copy()
    for sweep in range(_MOST_SWEEPS):
        worst = 0.0
        if sweep % _SWEEPS_PER_LEAP == _SWEEPS_PER_LEAP // 2:
            before = s.coefficients.copy()
        elif sweep % _SWEEPS_PER_LEAP == 0 and sweep > 0:
            _leap(p, s, working, penalty, residual, before)
        for g in range(groups):
            first, last = starts[g], starts[g + 1]
            worst = max(worst, _update_group(p, s, working[first:last], grams[first:last], penalty, residual, space))
        for c in range(k):
            slope = _basis_slope(p, c, residual, s.coefficients)
            change, worst = np.float32(-slope / curvature[c]), max(worst, abs(slope))
            s.coefficients[len(p.chosen) + c] += change
            for i in range(n):
                residual[i] += p.basis[c, i] * s.variance[i] * change
        # These were the violations before the sweep, which has since cut them.
        if worst <= 2 * penalty[2] and sweep >= fewest_sweeps:
            return


@step
def _solve_working_set(p: Problem, s: State, working: np.ndarray, l1: float, l2: float, tolerance: float) -> bool:
    penalty, n = np.array([l1, l2, tolerance]), len(s.residual)
    for number in range(_MOST_STEPS):
        worst = 0.0
        for j in working:
            worst = max(worst, _violation(s.coefficients[j], s.gradient[j], l1, l2))
        for c in range(len(p.chosen), len(s.gradient)):
            worst = max(worst, abs(s.gradient[c]))
        if worst <= tolerance:
            return True
        before, start, variance, modelled = (
            s.coefficients.copy(),
            s.residual.copy(),
            s.variance.copy(),
            s.residual.copy(),
        )
        penalty[2] = max(tolerance, worst / 30)
        _newton_step(p, s, working, penalty, modelled, _SWEEPS_PER_LEAP * (number >= _QUICK_STEPS))
        for _ in range(30):
            _evaluate(p, s, working)
            excess = 0.0
            for i in range(n):
                moved = (modelled[i] - start[i]) / max(variance[i], np.float32(1e-9))
                excess += moved * (s.residual[i] - start[i] - 1.5 * (modelled[i] - start[i]))
            if excess <= 0:
                break
            for c in range(len(before)):  # The true curvature along the step is far above the model's: it overshot.
                s.coefficients[c] = (s.coefficients[c] + before[c]) / 2
    return False


@kernel
def follow_path(
    p: Problem, s: State, penalties: np.ndarray, tolerance: float, coefficients: np.ndarray, scores: np.ndarray
) -> int:
    """Solve at each (l1, l2) in turn, into a row of `coefficients` and `scores`. Returns how many converged."""
    if s.variance.max() == 0:
        _evaluate(p, s, p.order)
    working, inside = np.empty(len(p.order), np.int64), np.zeros(len(p.order), np.bool_)
    for point in range(len(penalties)):
        l1, l2, worst = penalties[point, 0], penalties[point, 1], np.inf
        inside[:] = False
        while worst > l1 * (1 + tolerance):
            size = 0
            for j in p.order:
                inside[j] |= s.coefficients[j] != 0 or abs(s.gradient[j]) > l1
                working[size], size = j, size + int(inside[j])
            if not _solve_working_set(p, s, working[:size], l1, l2, l1 * tolerance):
                return point
            worst = 0.0
            for j in p.order:
                if not inside[j]:
                    s.gradient[j] = _variant_dot(p, j, s.residual)
                    worst = max(worst, abs(s.gradient[j]))
        for c in range(len(s.coefficients)):
            coefficients[point, c] = s.coefficients[c]
        for i in range(len(s.score)):
            scores[point, i] = s.score[i]
    return len(penalties)
