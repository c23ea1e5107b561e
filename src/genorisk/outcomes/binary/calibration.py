"""From the odds in a case-control study to risk in a population."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import polars as pl

from genorisk.errors import InputError, examples
from genorisk.model import Binned, Covariate, level_codes, levels_of
from genorisk.model.calibration import Calibration, Modelled, Prevalence, RiskRequest, mean_of
from genorisk.outcomes.binary.link import expit
from genorisk.outcomes.binary.outcome import Binary
from genorisk.outcomes.binary.recruitment import dilution_of, oversampled, set_by_recruitment
from genorisk.outcomes.newton import fit_regression
from genorisk.outcomes.risk_by_age import RelativeRisks
from genorisk.regression import linear_predictor, natural_spline

_FEWEST_IN_STRATUM = 5


@dataclass(frozen=True)
class Bend:
    """A spline from a model's log-odds to the observed ones; with no knots, the identity.

    A disease that follows a liability threshold is not linear in log-odds. With a strong predictor,
    a straight line would overstate both the lowest and the highest risks in a population.
    """

    knots: list[float]
    weights: list[float]

    @classmethod
    def of(cls, log_odds: np.ndarray, outcome: Binary, offset: np.ndarray | float = 0.0) -> Self:
        """Straight, unless the out-of-fold log-odds clearly say otherwise, given what `offset` explains."""
        knots = np.unique(np.quantile(log_odds, [0.05, 0.5, 0.95]))
        if len(knots) == 3:
            fit = fit_regression(natural_spline(log_odds, knots), outcome, offset)
            rising = np.diff(natural_spline(np.r_[knots[0] - 1, knots, knots[-1] + 1], knots) @ fit.weights) > 0
            if abs(fit.weights[-1]) > 3 * fit.errors[-1] and rising.all() and not fit.separated:
                return cls(knots.tolist(), fit.weights.tolist())
        return cls([], [])

    def __call__(self, log_odds: np.ndarray) -> np.ndarray:
        if not self.knots:
            return log_odds
        return linear_predictor(natural_spline(log_odds, np.array(self.knots)), self.weights)

    def scaled(self, factor: float) -> Self:
        knots, weights = (self.knots, self.weights) if self.knots else ([-1.0, 0.0, 1.0], [0.0, 1.0, 0.0])
        return type(self)(knots, [factor * weight for weight in weights])

    def is_sound(self) -> bool:
        if not (self.knots or self.weights):
            return True
        return len(self.knots) == len(self.weights) == 3 and self.knots[0] < self.knots[1] < self.knots[2]


@dataclass(frozen=True)
class LogOddsByStatus:
    """Out-of-fold log-odds of training cases and controls: what turns study odds into absolute risk."""

    cases: Binned
    controls: Binned

    @classmethod
    def of(cls, log_odds: np.ndarray, outcome: Binary) -> Self:
        return cls(Binned.of(log_odds[outcome.cases]), Binned.of(log_odds[outcome.controls]))

    @property
    def case_fraction(self) -> float:
        return sum(self.cases.counts) / (sum(self.cases.counts) + sum(self.controls.counts))

    def scaled(self, factor: float) -> Self:
        return type(self)(self.cases.scaled(factor), self.controls.scaled(factor))

    def population(self, prevalence: float) -> RelativeRisks:
        """Cases and controls in a population's proportions."""
        cases, controls = (np.array(group.counts) / sum(group.counts) for group in (self.cases, self.controls))
        return RelativeRisks(
            np.r_[self.cases.means, self.controls.means], np.r_[prevalence * cases, (1 - prevalence) * controls]
        )

    def shift(self, prevalence: float) -> float:
        """What to add to the log-odds so that risks average `prevalence` in a population with it."""
        from scipy.optimize import brentq

        def excess(shift: float) -> float:
            cases, controls = (
                np.average(expit(np.array(group.means) + shift), weights=group.counts)
                for group in (self.cases, self.controls)
            )
            return float(prevalence * cases + (1 - prevalence) * controls - prevalence)

        reach = 750 + np.abs([*self.cases.means, *self.controls.means]).max()
        return float(brentq(excess, -reach, reach, xtol=1e-13, maxiter=2000)) if excess(-reach) < 0 else -reach


@dataclass(frozen=True)
class RiskScale:
    """Training log-odds, after `bend`: overall and, where controls were matched, in each level of `column`."""

    bend: Bend
    overall: LogOddsByStatus
    column: str | None = None
    strata: dict[str, LogOddsByStatus] = field(default_factory=dict)

    @classmethod
    def of(
        cls, log_odds: np.ndarray, outcome: Binary, strata: pl.Series | None, offset: np.ndarray | float = 0.0
    ) -> Self:
        bend = Bend.of(log_odds, outcome, offset)
        log_odds = bend(log_odds)
        overall = LogOddsByStatus.of(log_odds, outcome)
        if strata is None:
            return cls(bend, overall)
        levels = levels_of(strata)
        codes = level_codes(strata, levels)
        by_level = {}
        for code, level in enumerate(levels):
            within = outcome.take(codes == code)
            if within.fewest < _FEWEST_IN_STRATUM:
                raise InputError(
                    f"Level {level!r} of --strata {strata.name} has fewer than {_FEWEST_IN_STRATUM} training cases or "
                    "controls. Merge it with another level."
                )
            by_level[level] = LogOddsByStatus.of(log_odds[codes == code], within)
        return cls(bend, overall, strata.name, by_level)

    def scaled(self, factor: float) -> Self:
        strata = {level: stratum.scaled(factor) for level, stratum in self.strata.items()}
        return type(self)(self.bend.scaled(factor), self.overall.scaled(factor), self.column, strata)

    def shifts(self, prevalence: Prevalence, table: pl.DataFrame) -> np.ndarray | float:
        """What to add to each person's bent log-odds. Someone whose stratum is unknown gets NaN."""
        if not isinstance(prevalence, dict):
            return self.overall.shift(prevalence)
        if self.column is None:
            raise InputError("A prevalence for each stratum needs a model trained with --strata COLUMN.")
        given = {level.lower(): value for level, value in prevalence.items()}
        if set(given) != {level.lower() for level in self.strata}:
            raise InputError(
                f"--prevalence must give one value for each level of {self.column}: {examples(self.strata, 20)}."
            )
        shifts = [stratum.shift(given[level.lower()]) for level, stratum in self.strata.items()]
        return np.array([*shifts, np.nan])[level_codes(table[self.column], list(self.strata))]

    def is_sound(self) -> bool:
        groups = [group for part in (self.overall, *self.strata.values()) for group in (part.cases, part.controls)]
        named = (self.column is not None) == bool(self.strata)
        return self.bend.is_sound() and all(group.is_sound() for group in groups) and named


@dataclass(frozen=True)
class Recruited:
    """The covariates whose effects recruitment may have made, and the `scale` of the log-odds without them.

    `scale` is None where a model file of version 1 held too little to make one.
    dilution: how much weaker the other effects are among people of all ages and sexes than among those of one.
    """

    left_out: list[str]
    scale: RiskScale | None
    dilution: float = 1.0

    @classmethod
    def of(cls, outcome: Binary, people: Modelled, request: RiskRequest) -> Self | None:
        left_out = set_by_recruitment(people.covariates, (request.age, request.strata))
        if not left_out:
            return None
        strata, rest = people.table[request.strata] if request.strata else None, _without(people, left_out).linear
        scale = RiskScale.of(rest, outcome, strata, offset=people.linear - rest)
        return cls(left_out, scale, dilution_of(people, rest, outcome, strata))


def _without(people: Modelled, names: list[str]) -> Modelled:
    """The other covariates keep their weights, so they stay adjusted for these."""
    kept = [True, *(covariate.name not in names for covariate in people.covariates for _ in covariate.terms)]
    return replace(people, weights=np.where(kept, people.weights, 0).tolist())


@dataclass(frozen=True)
class BinaryCalibration(Calibration):
    """case_fraction: the share of cases in the study, which `study_probability` refers to.
    recruited: None if no covariate is age, sex or matched on.
    prevalence, trust_age_sex: as they were given in training.
    """

    outcome = "binary"

    case_fraction: float
    risk_scale: RiskScale
    recruited: Recruited | None = None
    prevalence: Prevalence | None = None
    trust_age_sex: bool = False

    @classmethod
    def of(cls, outcome: Binary, people: Modelled, request: RiskRequest) -> Self:
        strata = people.table[request.strata] if request.strata else None
        return cls(
            case_fraction=float(outcome.status.mean()),
            risk_scale=RiskScale.of(people.linear, outcome, strata),
            recruited=Recruited.of(outcome, people, request),
            prevalence=request.prevalence,
            trust_age_sex=request.trust_age_sex,
        )

    @classmethod
    def check(cls, request: RiskRequest) -> None:
        if request.horizon is not None:
            raise InputError(
                "Cases and controls have no follow-up, so --horizon needs population rates: give --incidence to "
                "predict. For time to event, give --time."
            )

    def columns(self, people: Modelled, request: RiskRequest) -> dict[str, np.ndarray]:
        self.check(request)
        columns = {"study_probability": mean_of(expit(people.draws))}
        if request.prevalence is not None:
            scale, seen = self.risk_scale, people
            if self._distorted(request):
                scale, seen = self._without_recruitment(people, request.age)
                scale = scale.scaled(self.recruited.dilution) if self.recruited else scale
            shifts = scale.shifts(request.prevalence, people.table)
            columns["risk"] = mean_of([expit(scale.bend(draw) + shifts) for draw in seen.draws])
        if people.margin is not None:
            columns["study_probability_low"] = expit(people.linear - people.margin)
            columns["study_probability_high"] = expit(people.linear + people.margin)
        return columns

    def as_in_risk(self, people: Modelled, request: RiskRequest) -> Modelled:
        return self._without_recruitment(people, request.age)[1] if self._distorted(request) else people

    def relative_risks(self, people: Modelled, age: str | None, share_ill: float) -> tuple[np.ndarray, RelativeRisks]:
        """(draws, people) log odds ratios but for age and sex, and their distribution in the population.

        `share_ill` stands in for the prevalence, if the model has no single one.
        """
        scale, seen = self._without_recruitment(people, age)
        prevalence = self.prevalence if isinstance(self.prevalence, float) else min(share_ill, self.case_fraction)
        return np.array([scale.bend(draw) for draw in seen.draws]), scale.overall.population(prevalence)

    def _distorted(self, request: RiskRequest) -> bool:
        """Whether the study oversampled cases, and nobody vouches for its effects of age and sex."""
        prevalence = self.prevalence or request.prevalence
        if prevalence is None or self.trust_age_sex or request.trust_age_sex:
            return False
        if not isinstance(prevalence, dict):
            return oversampled(self.case_fraction, prevalence)
        fractions = {level.lower(): stratum.case_fraction for level, stratum in self.risk_scale.strata.items()}
        return any(oversampled(fractions.get(level.lower(), 1), share) for level, share in prevalence.items())

    def _without_recruitment(self, people: Modelled, age: str | None) -> tuple[RiskScale, Modelled]:
        left_out = self.recruited.left_out if self.recruited else []
        for name in (covariate.name for covariate in people.covariates):
            if name not in left_out and name.lower() == (age or "").lower():
                raise InputError(f"The model does not know that its covariate {name} is age. Train with --age {name}.")
        if self.recruited is None:
            return self.risk_scale, people
        if self.recruited.scale is None:
            raise InputError(
                "This model is from genorisk 0.1, and holds too little to take the effects of age and sex out of risk. "
                "Train it again, or give --prevalence with --trust-age-sex if recruitment did not distort them."
            )
        return self.recruited.scale, _without(people, left_out)

    def notes(self, people: Modelled, request: RiskRequest) -> list[str]:
        if request.prevalence is None or not self.recruited or not self._distorted(request):
            return []
        from_strata = self.risk_scale.column if isinstance(request.prevalence, dict) else None
        left_out = ", ".join(name for name in self.recruited.left_out if name != from_strata)
        notes = [f"risk takes the effect of {from_strata} from its levels' prevalences."] if from_strata else []
        if left_out:
            notes.append(
                f"risk leaves out the effects of {left_out}. The study oversampled cases, so these may show who was "
                "recruited. For risk by age, give --incidence to predict; to vouch for them, --trust-age-sex."
            )
        return notes

    def further_columns(self, request: RiskRequest) -> list[Covariate]:
        if self.risk_scale.column and isinstance(request.prevalence, dict):
            return [Covariate(self.risk_scale.column, tuple(self.risk_scale.strata))]
        return []

    def is_sound(self) -> bool:
        scales = [self.risk_scale, self.recruited.scale if self.recruited else None]
        shares = self.prevalence.values() if isinstance(self.prevalence, dict) else [self.prevalence]
        possible = all(0 < share < 1 for share in (self.case_fraction, *shares) if share is not None)
        alike = all(scale.column == self.risk_scale.column and scale.is_sound() for scale in scales if scale)
        return possible and alike and (self.recruited is None or 0 < self.recruited.dilution <= 1)
