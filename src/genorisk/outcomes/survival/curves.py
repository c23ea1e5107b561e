"""Tables behind the figures for time to event. Each row summarises several people; none shows one."""

import numpy as np
import polars as pl

from genorisk.outcomes.figures import Estimate
from genorisk.outcomes.groups import FEWEST_IN_GROUP, QuantileGroups, wilson_interval
from genorisk.outcomes.predictions import Predictions
from genorisk.outcomes.survival.baseline import round_step
from genorisk.outcomes.survival.horizon import AtHorizon, durations
from genorisk.outcomes.survival.outcome import Survival

_FEWEST_TIMES = 12
_CURVE = dict.fromkeys(("predicted", "observed", "low", "high"), float)


def observed_risk(predictions: Predictions[Survival], horizon: float) -> Estimate:
    """Cumulative incidence, with Wilson's interval for as many people as, uncensored, would be as informative."""
    fate = AtHorizon.of(predictions.outcome, horizon)
    if not fate.is_reached:
        return Estimate()
    share, influence = fate.mean(fate.case)
    if 1e-9 < share < 1 - 1e-9:
        variance = (influence @ influence) * float(predictions.families.widening(influence)) ** 2
        worth = share * (1 - share) / variance
    else:
        worth = predictions.families.effective_number / fate.weights.max()
    low, high = wilson_interval(np.array(share), np.array(worth), predictions.z)
    return Estimate.of(share, float(low), float(high))


def calibration_curve(predictions: Predictions[Survival], which: int) -> pl.DataFrame:
    """Mean predicted risk and observed incidence at the horizon, in groups by the former."""
    if predictions.risk is None or predictions.horizon is None or which >= len(predictions.risk):
        return pl.DataFrame(schema=_CURVE)
    has_risk = ~np.isnan(predictions.risk[which])
    if not has_risk.any():
        return pl.DataFrame(schema=_CURVE)
    risk, horizon, predictions = predictions.risk[which, has_risk], predictions.horizon, predictions.take(has_risk)
    groups = QuantileGroups.equal(risk, int(AtHorizon.of(predictions.outcome, horizon).case.sum()))
    observed = [observed_risk(predictions.take(members), horizon) for members in groups.members()]
    return groups.table(
        predicted=np.bincount(groups.number, risk) / groups.sizes,
        observed=np.array([estimate.value for estimate in observed]),
        low=np.array([estimate.low for estimate in observed]),
        high=np.array([estimate.high for estimate in observed]),
    ).drop_nulls()


def incidence_by_quantile(predictions: Predictions[Survival]) -> pl.DataFrame:
    """Cumulative incidence at round times since entry, for the score's lowest, middle and highest people.

    A group's curve stops when few of them are left.
    """
    cuts = np.array([0.2, 0.8] if predictions.outcome.fewest >= 50 else [1 / 3, 2 / 3])
    groups, last = QuantileGroups.at(predictions.score, cuts), np.quantile(durations(predictions.outcome), 0.95)
    step, rows = round_step(last / _FEWEST_TIMES), []
    for number, members in enumerate(groups.members()):
        within = predictions.take(members)
        for time in (step * np.arange(last / step + 1)).round(9):
            at_risk = int((durations(within.outcome) >= time).sum())
            risk = observed_risk(within, time) if time else Estimate(0, 0, 0)
            if at_risk < FEWEST_IN_GROUP or not risk.defined:
                break
            rows.append((number, time, at_risk, risk.value, risk.low, risk.high))
    schema = {"group": int, "time": float, "at_risk": int, "incidence": float, "low": float, "high": float}
    bounds = groups.table(group=np.arange(len(groups.sizes)))
    curves = pl.DataFrame(rows, schema=schema, orient="row")
    return bounds.join(curves, on="group", maintain_order="right").drop("group")
