"""Working residuals and weights for compiled solvers: the twin of each outcome's `working`."""

from typing import NamedTuple

import numpy as np
from numpy import float32

from genorisk.runtime.jit import Scalar, exp32, step

LOGISTIC, LINEAR, COX = range(3)
_LEAST_WEIGHT = 1e-5
_NO_TIMES = np.empty(0, np.uint32)


class Likelihood(NamedTuple):
    """`response` and `members` are float32, and the response is 0 for non-members.

    For Cox, a person is at risk at the distinct event times from number `first` up to but not including `last`, and
    `events` counts the members' events at each.
    """

    family: int
    response: np.ndarray
    members: np.ndarray
    first: np.ndarray = _NO_TIMES
    last: np.ndarray = _NO_TIMES
    events: np.ndarray = np.empty(0)


@step
def expit32(x: float) -> Scalar:
    return float32(1) / (float32(1) + exp32(-max(float32(x), float32(-30))))


@step
def set_working(likelihood: Likelihood, values: np.ndarray, weights: np.ndarray) -> None:
    """Turn the linear predictor in `values` into fitted less observed, the slope of the loss; and fill `weights`."""
    response, members = likelihood.response, likelihood.members
    if likelihood.family == LOGISTIC:
        for i in range(len(values)):
            fitted = expit32(values[i])
            values[i] = members[i] * (fitted - response[i])
            weights[i] = members[i] * max(fitted * (float32(1) - fitted), float32(_LEAST_WEIGHT))
    elif likelihood.family == LINEAR:
        for i in range(len(values)):
            values[i] = members[i] * (values[i] - response[i])
            weights[i] = members[i]
    else:
        _expect_events(likelihood, values)
        for i in range(len(values)):
            weights[i] = members[i] * max(values[i], float32(_LEAST_WEIGHT))
            values[i] -= response[i]


@step
def _expect_events(likelihood: Likelihood, values: np.ndarray) -> None:
    """Turn log hazard ratios into each person's expected number of events, under Breslow's hazard."""
    first, last, events = likelihood.first, likelihood.last, likelihood.events
    for i in range(len(values)):
        values[i] = likelihood.members[i] * exp32(values[i])
    leaving = np.zeros(len(events) + 1)
    for i in range(len(values)):
        leaving[last[i]] += values[i]
        if first[i]:
            leaving[first[i]] -= values[i]
    at_risk, hazard = 0.0, leaving
    for time in range(len(events), 0, -1):
        at_risk += leaving[time]
        hazard[time] = events[time - 1] / at_risk if events[time - 1] else 0.0
    hazard[0] = 0
    for time in range(len(events)):
        hazard[time + 1] += hazard[time]
    for i in range(len(values)):
        values[i] *= float32(hazard[last[i]] - hazard[first[i]])
