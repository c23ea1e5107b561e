"""People with a known score and a simulated outcome, for checking measures and calibrations without genotypes."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from genorisk.model import Covariate
from genorisk.model.calibration import Modelled, RiskRequest
from genorisk.outcomes import Outcome, Predictions, Quantitative, Survival, fit_regression

SCORE_EFFECT = 0.5
HORIZON = 10.0


@dataclass(frozen=True)
class People:
    """`true_risk` is that of the event within `HORIZON`. `family` is None if nobody is related."""

    outcome: Outcome
    score: np.ndarray
    age: np.ndarray
    family: np.ndarray | None
    true_risk: np.ndarray | None = None

    def modelled(self, weights, with_score=True) -> Modelled:
        """`weights` are the intercept's, then age's unless age is the time scale."""
        covariates = [Covariate("age")] if len(weights) > 1 else []
        return Modelled(covariates, weights, self.score * with_score, pl.DataFrame({"age": self.age}))

    def fitted(self, with_score=True) -> Modelled:
        on_age_scale = getattr(self.outcome, "entry_column", None)
        design = self.modelled([0.0] if on_age_scale else [0.0, 0.0]).design
        weights = fit_regression(design, self.outcome, offset=self.score * with_score).weights
        return self.modelled(weights.tolist(), with_score)

    def judging(self, training: "People", request: RiskRequest) -> Predictions:
        """The model and the baseline of the `training` people, applied to these."""
        linear, risks, horizon = [], [], None
        for with_score in (True, False):
            fitted = training.fitted(with_score)
            calibration = training.outcome.calibrate(fitted, request)
            own = self.modelled(fitted.weights, with_score)
            linear.append(own.linear)
            risks.append(calibration.risk(own, request))
            horizon = getattr(calibration, "horizon", None)
        n, risk = len(self.score), None if risks[0] is None else np.array(risks)
        return Predictions(
            np.arange(n), self.outcome, self.score, np.array(linear * 2), np.zeros(n, int), self.family, risk, horizon
        )


def _shared(rng, n, family_size):
    """A standard normal of which relatives share four fifths, and the families."""
    family = np.arange(n) // family_size
    values = 0.8**0.5 * rng.normal(size=n)[family] + 0.2**0.5 * rng.normal(size=n)
    return values, family if family_size > 1 else None


def measured(rng, n, *, skewed=False, effect=SCORE_EFFECT, family_size=1) -> People:
    """A normal trait, or a log-normal one like triglycerides."""
    (genes, family), (noise, _) = _shared(rng, n, family_size), _shared(rng, n, family_size)
    age = rng.uniform(40, 75, n)
    values = effect * genes + 0.03 * (age - 55) + noise
    if skewed:
        return People(Quantitative(100 * np.exp(values / 2)), 30 * genes, age, family)
    return People(Quantitative(values), SCORE_EFFECT * genes, age, family)


def followed(rng, n, *, on_age_scale=False, effect=SCORE_EFFECT, family_size=1, visits=None) -> People:
    """Recruited at 40 to 75 and followed for up to 16 years. Disease rises with age, and death rises faster.

    With `visits`, events are seen only at multiples of that time.
    """
    from scipy.special import ndtr

    (genes, family), (luck, _) = _shared(rng, n, family_size), _shared(rng, n, family_size)
    age = rng.uniform(40, 75, n)
    disease, death = 0.012 * np.exp(0.04 * (age - 55) + effect * genes), 0.008 * np.exp(0.1 * (age - 55))
    ill = np.log1p(0.04 * -np.log(ndtr(luck)) / disease) / 0.04
    dead = np.log1p(0.1 * rng.exponential(size=n) / death) / 0.1
    lost = np.minimum(rng.uniform(8, 16, n), rng.exponential(50, n))
    if visits:
        lost = np.maximum(np.floor(lost / visits), 1) * visits
    time = np.minimum(np.minimum(ill, dead), lost)
    event, competing = time == ill, time == dead
    if visits:
        time = np.ceil(time / visits) * visits
    entry = age if on_age_scale else np.zeros(n)
    years = np.linspace(0, HORIZON, 41)[:, None]
    free = np.exp(-disease * np.expm1(0.04 * years) / 0.04 - death * np.expm1(0.1 * years) / 0.1)
    true_risk = np.trapezoid(disease * np.exp(0.04 * years) * free, years, axis=0)
    outcome = Survival(entry + time, entry, event, competing, "age" if on_age_scale else None)
    return People(outcome, SCORE_EFFECT * genes, age, family, true_risk)


def frozen_cohort() -> Predictions:
    """Delayed entry, a competing event, and many ties in entries, times and scores."""
    rng = np.random.default_rng(7)
    people = followed(rng, 600, visits=1)
    entry, outcome = people.age.round(), people.outcome
    outcome = Survival(entry + outcome.time, entry, outcome.event, outcome.competing, "age")
    score, baseline = people.score.round(1), rng.normal(size=600) / 10
    return Predictions(
        np.arange(600), outcome, score, np.array([score, baseline] * 2), np.zeros(600, int), horizon=HORIZON
    )
