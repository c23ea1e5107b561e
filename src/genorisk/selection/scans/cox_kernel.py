"""Cox's partial likelihood for each variant, in a few passes over the people.

With Efron's ties, the `l`th of `d` events at one time has the denominator `at risk − (l/d) · tied`: the sums of
relative hazards over the people then at risk, and over those `d`. Below, an array of `sums` or `rates` is
(times + 1, 2), with a column for each of the two, and event times count from 1.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy import float32

from genorisk.genotypes.levels import MISSING, PER_ALLELE, centred
from genorisk.outcomes import Survival
from genorisk.runtime.jit import Scalar, exp32, kernel, step
from genorisk.selection.algebra import dot, events_at_one_end, solve
from genorisk.selection.scans import saddlepoint

_MOST_STEPS = 30
_CLOSE = 0.03  # In standard errors. The error left after a step this small is about its square.
_RUNNING_OFF = 8.0  # A log hazard ratio.


class FollowUp(NamedTuple):
    """A person is at risk after event time number `first`, up to and including number `last`.

    slot: 2 · last, plus 1 if follow-up ended in the event. first: empty without delayed entry.
    """

    slot: np.ndarray
    first: np.ndarray
    event: np.ndarray
    n_times: int

    @classmethod
    def of(cls, outcome: Survival) -> Self:
        sets = outcome.risk_sets
        first = sets.first if sets.first.any() else sets.first[:0]
        slot = 2 * sets.last + outcome.event
        return cls(slot.astype(np.uint32), first.astype(np.uint32), outcome.event.astype(float32), len(sets.times))


class _State(NamedTuple):
    """The model at some weights, among one variant's called people.

    risk, expected: each person's relative hazard and expected events. ties: the number of events at each time.
    hazard: Σ 1/denominator at each time, and the same weighted by l/d. curvature: Σ 1/denominator², times 1, l/d
    and (l/d)². sums, rates: room to work in.
    """

    called: np.ndarray
    risk: np.ndarray
    expected: np.ndarray
    ties: np.ndarray
    hazard: np.ndarray
    curvature: np.ndarray
    sums: np.ndarray
    rates: np.ndarray


@kernel
def _empty_state(follow_up: FollowUp) -> _State:
    n, times = len(follow_up.slot), follow_up.n_times + 1
    return _State(
        called=np.ones(n, float32),
        risk=np.empty(n, float32),
        expected=np.empty(n, float32),
        ties=np.zeros(times, np.int64),
        hazard=np.zeros((times, 2)),
        curvature=np.zeros((times, 3)),
        sums=np.zeros((times, 2)),
        rates=np.zeros((times, 2)),
    )


@kernel
def _sum_over_risk_sets(follow_up: FollowUp, weights: np.ndarray, values: np.ndarray, sums: np.ndarray) -> None:
    """Of `weights · values`."""
    slots, slot, first = sums.reshape(-1), follow_up.slot, follow_up.first
    slots[:] = 0
    for i in range(len(slot)):
        slots[slot[i]] += weights[i] * values[i]
    for i in range(len(first)):
        sums[first[i], 0] -= weights[i] * values[i]
    at_risk = 0.0
    for time in range(len(sums) - 1, 0, -1):
        at_risk += sums[time, 0] + sums[time, 1]
        sums[time, 0] = at_risk


@kernel
def _accumulate(follow_up: FollowUp, rates: np.ndarray, risk: np.ndarray, out: np.ndarray) -> None:
    """`out`: each person's risk times their sum of the rates while at risk, less the second at their own event.

    The transpose of `_sum_over_risk_sets`. Overwrites `rates`.
    """
    slots, slot, first = rates.reshape(-1), follow_up.slot, follow_up.first
    total, rates[0, 0], rates[0, 1] = 0.0, 0.0, 0.0
    for time in range(1, len(rates)):
        total += rates[time, 0]
        rates[time, 0], rates[time, 1] = total, total - rates[time, 1]
    if len(first):
        for i in range(len(slot)):
            out[i] = risk[i] * float32(slots[slot[i]] - rates[first[i], 0])
    else:
        for i in range(len(slot)):
            out[i] = risk[i] * float32(slots[slot[i]])


@kernel
def _set_called(follow_up: FollowUp, levels: np.ndarray, state: _State) -> None:
    called, ties, slot = state.called, state.ties, follow_up.slot
    ties[:] = 0
    for i in range(len(levels)):
        called[i] = levels[i] != MISSING
        if slot[i] & 1:
            ties[slot[i] >> 1] += levels[i] != MISSING


@kernel
def _evaluate(follow_up: FollowUp, linear: np.ndarray, state: _State) -> None:
    called, risk, sums, hazard, curvature = state.called, state.risk, state.sums, state.hazard, state.curvature
    for i in range(len(linear)):
        risk[i] = called[i] * exp32(linear[i])
    _sum_over_risk_sets(follow_up, risk, called, sums)
    for time in range(1, len(sums)):
        plain = shared = square = shared_square = twice_shared_square = 0.0
        for tie in range(state.ties[time]):
            share = tie / state.ties[time] if tie else 0.0
            inverse = 1 / (max(sums[time, 0], sums[time, 1]) - share * sums[time, 1])
            plain += inverse
            shared += share * inverse
            square += inverse**2
            shared_square += share * inverse**2
            twice_shared_square += (share * inverse) ** 2
        hazard[time, 0], hazard[time, 1] = plain, shared
        curvature[time, 0], curvature[time, 1], curvature[time, 2] = square, shared_square, twice_shared_square
    _accumulate(follow_up, hazard, risk, state.expected)


@kernel
def _information_times(follow_up: FollowUp, state: _State, column: np.ndarray, out: np.ndarray) -> None:
    """`out @ other` is then the information between `column` and any other column."""
    sums, rates, curvature, expected = state.sums, state.rates, state.curvature, state.expected
    _sum_over_risk_sets(follow_up, state.risk, column, sums)
    for time in range(1, len(sums)):
        rates[time, 0] = curvature[time, 0] * sums[time, 0] - curvature[time, 1] * sums[time, 1]
        rates[time, 1] = curvature[time, 1] * sums[time, 0] - curvature[time, 2] * sums[time, 1]
    _accumulate(follow_up, rates, state.risk, out)
    for i in range(len(out)):
        out[i] = expected[i] * column[i] - out[i]


def derivatives(follow_up: FollowUp, linear: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Everyone's martingale residuals, and the information matrix of float32 `columns` (k, people)."""
    state, products = _empty_state(follow_up), np.empty_like(columns)
    _set_called(follow_up, np.zeros(len(linear), np.uint8), state)
    _evaluate(follow_up, linear, state)
    for column, product in zip(columns, products, strict=True):
        _information_times(follow_up, state, column, product)
    return follow_up.event - state.expected.astype(float), products.astype(float) @ columns.T


@step
def _firth_pull(expected: np.ndarray, x: np.ndarray) -> Scalar:
    """The slope of Firth's penalty on the variant alone: half the third cumulant of its score over the second."""
    total = second = third = 0.0
    for i in range(len(x)):
        total += expected[i]
    mean = dot(expected, x) / total
    for i in range(len(x)):
        second += expected[i] * (x[i] - mean) ** 2
        third += expected[i] * (x[i] - mean) ** 3
    return third / second / 2


@kernel
def fit_each(
    levels: np.ndarray,
    centres: np.ndarray,
    follow_up: FollowUp,
    null_linear: np.ndarray,
    basis: np.ndarray,
    ridge: np.ndarray,
    pull: np.ndarray,
    out: np.ndarray,
) -> None:
    """`out[variant]`: log hazard ratio, standard error, and whether Firth's penalty was needed; or NaN.

    As in the logistic kernel, the covariates' own information is taken for the identity unless that could show.
    """
    k, n = basis.shape
    state, event = _empty_state(follow_up), follow_up.event
    x, linear = np.empty(n, float32), np.empty(n, float32)
    residual, product = np.empty(n, float32), np.empty(n, float32)
    weights, change, information = np.empty(k + 1), np.empty(k + 1), np.empty((k + 1, k + 1))
    for v in range(len(levels)):
        _set_called(follow_up, levels[v], state)
        for i in range(n):
            x[i] = centred(levels[v, i], centres[v]) * float32(1 / PER_ALLELE)
        share_called = dot(state.called, event) / dot(event, event)
        firth, thorough = events_at_one_end(levels[v], event), share_called < 0.9
        weights[:], out[v, :] = 0, np.nan
        for iteration in range(2 * _MOST_STEPS):
            for i in range(n):
                linear[i] = null_linear[i] + float32(weights[k]) * x[i]
            for c in range(k):
                weight = float32(weights[c])
                for i in range(n):
                    linear[i] += weight * basis[c, i]
            _evaluate(follow_up, linear, state)
            for i in range(n):
                residual[i] = state.called[i] * event[i] - state.expected[i]
            for c in range(k):
                change[c] = dot(basis[c], residual) - pull[c]
                if thorough:
                    _information_times(follow_up, state, basis[c], product)
                for d in range(k):
                    change[c] -= ridge[c, d] * weights[d]
                    information[c, d] = dot(product, basis[d]) + ridge[c, d] if thorough else share_called * (c == d)
                information[c, c] += 1e-6
            _information_times(follow_up, state, x, product)
            for c in range(k):
                information[k, c] = dot(product, basis[c])
            change[k] = dot(x, residual) + (_firth_pull(state.expected, x) if firth else 0.0)
            information[k, k] = curvature = dot(product, x)
            solve(information, change)
            pivot = information[k, k]
            if not pivot > 1e-4 * curvature > 1e-9 or abs(weights[k]) > _RUNNING_OFF * (1 + firth):
                if firth or not iteration:  # The covariates or the risk sets determine the variant.
                    break
                firth, weights[:] = True, 0
                continue
            length = abs(change[k]) * np.sqrt(pivot)
            for c in range(k):
                length = max(length, abs(change[c]) / 3)
            share = saddlepoint.damping(abs(change[k])) if abs(change[k]) > 0.5 else 1.0
            for c in range(k + 1):
                weights[c] += change[c] * share
            doubt = (1 - pivot / curvature) * (1 - share_called + abs(weights[k]))
            if iteration and length < _CLOSE and abs(change[k]) < 0.002 and (thorough or doubt < 1e-3):
                out[v, 0], out[v, 1], out[v, 2] = weights[k], 1 / np.sqrt(pivot), firth
                break
            thorough = thorough or doubt >= 1e-3 or iteration >= 4


@step
def _log_denominators(state: _State) -> Scalar:
    """Straight after `_evaluate`."""
    total, sums = 0.0, state.sums
    for time in range(1, len(sums)):
        for tie in range(state.ties[time]):
            total += np.log(max(sums[time, 0], sums[time, 1]) - tie / state.ties[time] * sums[time, 1])
    return total


@kernel
def score_tails(
    levels: np.ndarray, values: np.ndarray, follow_up: FollowUp, null_linear: np.ndarray, tails: np.ndarray
) -> None:
    """For the sum of `values` over the events, given the risk sets. See `saddlepoint`."""
    n, state = len(null_linear), _empty_state(follow_up)
    linear, product = np.empty(n, float32), np.empty(n, float32)
    for v in range(len(levels)):
        x, widest = values[v], float32(0)
        _set_called(follow_up, levels[v], state)
        _evaluate(follow_up, null_linear, state)
        at_null, centre = _log_denominators(state), float(dot(state.expected, x))
        _information_times(follow_up, state, x, product)
        distance, null_variance = dot(follow_up.event, x) - centre, float(dot(product, x))
        if not distance**2 > saddlepoint.LEAST_Z**2 * null_variance > 0:
            continue
        for i in range(n):
            widest = max(widest, abs(x[i]))
        for side in range(2):
            target = centre + (-distance if side else distance)
            tilt, gap, variance, divergence, found = 0.0, target - centre, null_variance, 0.0, False
            for _ in range(saddlepoint.MOST_STEPS):
                tilt += gap / variance * saddlepoint.damping(abs(gap / variance) * widest)
                for i in range(n):
                    linear[i] = null_linear[i] + float32(tilt) * x[i]
                _evaluate(follow_up, linear, state)
                gap = target - dot(state.expected, x)
                divergence = tilt * (target - gap) - (_log_denominators(state) - at_null)
                _information_times(follow_up, state, x, product)
                variance = float(dot(product, x))
                found = gap**2 <= saddlepoint.CLOSE**2 * variance
                negligible = side and divergence + tilt * gap > tails[v, 0, 0] ** 2 / 2 + saddlepoint.NEGLIGIBLE
                if found or negligible or not variance > 1e-5 or abs(tilt) * widest > 40:
                    break
            if found or not side:
                tails[v, side, 0] = np.sqrt(2 * max(divergence, 0.0))
                tails[v, side, 1] = abs(tilt) * np.sqrt(max(variance, 0.0))
