"""From a log hazard ratio to the chance of the event within a horizon.

Someone who dies first cannot fall ill, and the old die sooner. So the competing event has a Cox model of its own,
and `risk` integrates the two hazards together.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from genorisk.errors import InputError, people_text
from genorisk.model import Covariate
from genorisk.model.calibration import Calibration, Modelled, RiskRequest, mean_of
from genorisk.outcomes.hazards import Hazard, event_risk
from genorisk.outcomes.newton import fit_regression
from genorisk.outcomes.survival.baseline import FEWEST_AT_RISK, binned_hazard, followed_times, round_step
from genorisk.outcomes.survival.horizon import AtHorizon, durations
from genorisk.outcomes.survival.outcome import Survival
from genorisk.regression import linear_predictor

# Prior SDs of the competing event's log hazard ratios, per SD. The score was not made to predict that event.
_COVARIATE_PRIOR_SD, _SCORE_PRIOR_SD = 1.0, 0.2
LONGEST_LIFE = 125
USUAL_HORIZON = 10.0
_WIDEST = 50  # In log hazard ratios.


@dataclass(frozen=True)
class CompetingModel:
    """log hazard ratio = `weights` · (intercept, covariates' terms, score)."""

    baseline: Hazard
    weights: list[float]

    @classmethod
    def of(cls, outcome: Survival, people: Modelled, grid: np.ndarray) -> Self:
        outcome = replace(outcome, event=outcome.competing, competing=outcome.event)
        columns = np.c_[people.design, people.score]
        prior_sd = np.r_[np.full(people.design.shape[1], _COVARIATE_PRIOR_SD), _SCORE_PRIOR_SD]
        weights = fit_regression(columns, outcome, ridge=columns.var(axis=0) / prior_sd**2).weights
        return cls(binned_hazard(outcome, _ratio(columns @ weights), grid), weights.tolist())

    def hazard_ratio(self, people: Modelled) -> np.ndarray:
        return _ratio(linear_predictor(np.c_[people.design, people.score], self.weights))


@dataclass(frozen=True)
class SurvivalCalibration(Calibration):
    """baseline: over the times when enough training people were at risk; None if they never were.
    entry_column: where a person's horizon starts, such as their age. Without it, everyone's starts at 0.
    horizon: the one that the model was trained with, or else a round one that its follow-up supports.
    """

    outcome = "survival"

    baseline: Hazard | None
    competing: CompetingModel | None
    entry_column: str | None
    horizon: float | None

    @classmethod
    def of(cls, outcome: Survival, people: Modelled, request: RiskRequest) -> Self:
        cls.check(request)
        if request.horizon is not None:
            check_horizon(outcome, request.horizon)
        grid, baseline, competing = followed_times(outcome), None, None
        if len(grid):
            baseline = binned_hazard(outcome, _ratio(people.linear), grid)
            if outcome.competing.any():
                competing = CompetingModel.of(outcome, people, grid)
        horizon = request.horizon or (_default_horizon(outcome, baseline) if baseline else None)
        return cls(baseline, competing, outcome.entry_column, horizon)

    @classmethod
    def check(cls, request: RiskRequest) -> None:
        if request.prevalence is not None:
            raise InputError("With time to event, risk comes from the follow-up. Give --horizon, and no --prevalence.")

    def columns(self, people: Modelled, request: RiskRequest) -> dict[str, np.ndarray]:
        self.check(request)
        horizon = request.horizon or self.horizon
        if horizon is None:
            return {}
        if self.baseline is None:
            raise InputError(
                f"The model never had {FEWEST_AT_RISK} people at risk, so it gives no risk at a --horizon."
            )
        if horizon != self.horizon:
            _check_years(self.baseline.end, horizon)
        longest = self.baseline.end - (self.baseline.start if self.entry_column else 0)
        if horizon > longest:
            raise InputError(
                f"--horizon {horizon:g} is beyond the model's follow-up, which gives risks for up to {longest:g}. "
                "Give a shorter horizon."
            )
        start = self._start(people)
        return {"risk": self._risk(people, start, start + horizon), "horizon": np.full(len(start), horizon)}

    def _start(self, people: Modelled) -> np.ndarray:
        return people.table[self.entry_column].to_numpy() if self.entry_column else np.zeros(len(people.score))

    def _risk(self, people: Modelled, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        """NaN for anyone whose span goes beyond the follow-up."""
        assert self.baseline is not None
        competing = self.competing.baseline if self.competing else None
        competing_ratio = self.competing.hazard_ratio(people) if self.competing else 1.0
        return mean_of(
            [
                event_risk(
                    self.baseline,
                    competing,
                    start=start,
                    end=end,
                    hazard_ratio=_ratio(draw),
                    competing_ratio=competing_ratio,
                )
                for draw in people.draws
            ]
        )

    def notes(self, people: Modelled, request: RiskRequest) -> list[str]:
        horizon, start = request.horizon or self.horizon, self.entry_column or "the start of follow-up"
        if horizon is None or self.baseline is None:
            return []
        before = ", and before the competing event" if self.competing else ", if nothing else happens first"
        notes = [f"risk is the chance of the event within a time of {horizon:g} from {start}{before}."]
        if beyond := (~self.baseline.covers(self._start(people), self._start(people) + horizon)).sum():
            notes.append(
                f"{people_text(beyond, 'have')} no risk: their {start} is missing, or their horizon leaves the times "
                f"that were followed, {self.baseline.start:g} to {self.baseline.end:g}."
            )
        return notes

    def further_columns(self, request: RiskRequest) -> list[Covariate]:
        return [Covariate(self.entry_column)] if self.entry_column and (request.horizon or self.horizon) else []

    def is_sound(self) -> bool:
        hazards = [self.baseline, self.competing.baseline if self.competing else None]
        return all(hazard.is_sound() for hazard in hazards if hazard) and (self.horizon is None or self.horizon > 0)


def _default_horizon(outcome: Survival, baseline: Hazard) -> float | None:
    """A round time that a quarter of the people were followed for, and at most ten years."""
    horizon = round_step(np.quantile(durations(outcome), 0.75))
    horizon = min(horizon, USUAL_HORIZON) if np.quantile(outcome.time, 0.9) <= LONGEST_LIFE else horizon
    try:
        check_horizon(outcome, horizon)
    except InputError:
        return None
    return horizon if horizon <= baseline.end - baseline.start else None


def check_horizon(outcome: Survival, horizon: float) -> None:
    """Refuse a horizon at which these people cannot say what the risk is."""
    _check_years(np.quantile(outcome.time, 0.9), horizon)
    followed = durations(outcome)
    if (followed >= horizon).sum() < FEWEST_AT_RISK or not AtHorizon.of(outcome, horizon).is_reached:
        raise InputError(
            f"--horizon {horizon:g} is beyond the follow-up: nine people in ten were followed for at most "
            f"{np.quantile(followed, 0.9):.3g}. Give a shorter horizon."
        )
    if not (outcome.event & (followed <= horizon)).any():
        raise InputError(
            f"Nobody had the event within --horizon {horizon:g}. Give a longer one, in the unit of --time."
        )


def _check_years(late_time: float, horizon: float) -> None:
    """A horizon meant in years must not be taken for days or months."""
    if late_time > LONGEST_LIFE and horizon < 28:
        raise InputError(
            f"Times reach {late_time:,.0f}, so they are not in years, as --horizon {horizon:g} seems to be. "
            "Train with times in years."
        )


def _ratio(log_ratio: np.ndarray) -> np.ndarray:
    return np.exp(log_ratio.clip(-_WIDEST, _WIDEST))
