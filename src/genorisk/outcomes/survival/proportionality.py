"""Whether a hazard ratio stays the same over time, as Cox's model assumes."""

from dataclasses import replace

import numpy as np
import polars as pl

from genorisk.outcomes.figures import two_sided_p
from genorisk.outcomes.newton import Regression, fit_regression
from genorisk.outcomes.predictions import Predictions
from genorisk.outcomes.survival.baseline import round_step
from genorisk.outcomes.survival.outcome import Survival

_FEWEST_EVENTS_IN_PERIOD = 25
_MOST_PERIODS = 4


def proportional_hazards_p(
    predictions: Predictions[Survival], design: np.ndarray, fit: Regression, column: int
) -> float | None:
    """Grambsch and Therneau's score test that one weight drifts with the rank of time, as in R's `cox.zph`."""
    outcome = predictions.outcome
    sets, event = outcome.risk_sets, outcome.event
    if not fit.used[column] or len(sets.times) < 2:
        return None
    relative = np.exp(design @ fit.weights)
    design = design - design.mean(axis=0)
    own, at_risk, counts = design[:, column], sets.totals(relative), sets.counts(event)
    ordered = np.sort(outcome.time)
    rank = (np.searchsorted(ordered, sets.times, "left") + np.searchsorted(ordered, sets.times, "right")) / 2
    rank -= np.average(rank, weights=counts)

    # (columns, times): each column's mean among those at risk, and its covariance there with the one tested.
    means = np.array([sets.totals(relative * values) for values in design.T]) / at_risk
    covariances = np.array([sets.totals(relative * own * values) for values in design.T]) / at_risk
    covariances -= means * means[column]
    when = sets.last[event] - 1
    terms = np.zeros(len(own))
    terms[event] = rank[when] * (own[event] - means[column, when])
    shared = covariances @ (counts * rank)
    variance = covariances[column] @ (counts * rank**2) - shared[1:] @ fit.covariance[1:, 1:] @ shared[1:]
    error = np.sqrt(max(variance, 0) * predictions.inflation) * float(predictions.families.widening(terms))
    return two_sided_p(terms.sum(), error)


def hazard_ratio_by_period(predictions: Predictions[Survival], design: np.ndarray) -> pl.DataFrame:
    """The hazard ratio of the last column in periods with about equally many events; no rows with too few."""
    outcome, rows = predictions.outcome, []
    times = outcome.time[outcome.event]
    count = min(len(times) // _FEWEST_EVENTS_IN_PERIOD, _MOST_PERIODS)
    if count >= 2 and np.ptp(times) > 0:
        step = round_step(np.ptp(times) / 20)  # So that no edge is a person's own time.
        inner = np.round(np.quantile(times, np.arange(1, count) / count) / step)
        steps = np.unique(np.r_[np.floor(outcome.entry.min() / step), inner, np.ceil(times.max() / step)])
        for start, end in zip(steps[:-1] * step, steps[1:] * step, strict=True):
            inside = (outcome.entry < end) & (outcome.time > start)
            # Late entry stands for the time before the period, and censoring for the time after it.
            within = replace(
                outcome,
                entry=np.maximum(outcome.entry, start),
                time=np.minimum(outcome.time, end),
                event=outcome.event & (outcome.time <= end),
            ).take(inside)
            if within.fewest >= 5:
                fit = fit_regression(design[inside], within)
                width = predictions.z * predictions.take(inside).families.errors(fit, design[inside])[-1]
                ratios = np.exp((fit.weights[-1] + np.array([0, -width, width])).clip(max=700))
                rows.append((round(start, 9), round(end, 9), within.fewest, *ratios.tolist()))
    schema = {"from_time": float, "to_time": float, "events": int, "hazard_ratio": float, "low": float, "high": float}
    return pl.DataFrame(rows, schema=schema, orient="row").fill_nan(None).drop_nulls()
