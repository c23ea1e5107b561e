"""Whether the outcome follows ancestry, batch or genotyping quality, and what a reader must then be told."""

from dataclasses import asdict, dataclass
from statistics import NormalDist
from typing import Any

import numpy as np

from genorisk.cohort import Cohort
from genorisk.cohort.ancestry import FEWEST_FOUNDERS, FEWEST_VARIANTS, Ancestry
from genorisk.fitting.design import Design
from genorisk.outcomes import Outcome, fit_regression
from genorisk.outcomes.evaluation import Evaluation
from genorisk.outcomes.newton import likelihood_ratio_p

_IMBALANCE_P = 0.05


@dataclass(frozen=True)
class Imbalance:
    """The test of the outcome on some columns, and how far the share of cases runs by those alone."""

    case_shares: list[float] | None
    p: float
    imbalanced: bool


@dataclass(frozen=True)
class Confounding:
    """unmeasured_r2: of the outcome's variance that the components leave, the share that may be ancestry all the same.

    sex_adjusted: sex was adjusted for, because X variants could stand in for it.
    quality_followed, quality_adjusted: the measures of genotyping quality that the outcome follows, and those of them
        that every fit was given.
    """

    checked: bool
    components: int
    variants: int
    variants_in_long_range_ld: int
    capped: bool
    faint_components: int
    faint_p: float | None
    unmeasured_r2: float
    by_ancestry: Imbalance | None
    by_design: Imbalance | None
    design_determines_status: bool
    sex_adjusted: bool
    quality_followed: list[str]
    quality_adjusted: list[str]
    quality_determines_status: bool

    def could_explain(self, evaluation: Evaluation) -> bool:
        """Whether the score's effect is within what unmeasured ancestry could give."""
        if evaluation.effect.p is None:
            return False
        z = NormalDist().inv_cdf(max(evaluation.effect.p, 1e-300) / 2)
        return min(z**2 / evaluation.test.n, 1) <= self.unmeasured_r2

    def as_json(self) -> dict[str, Any]:
        return asdict(self)

    def figures_of(self, evaluation: Evaluation) -> dict[str, Any]:
        """The evaluation as `metrics.json` has it, with that doubt."""
        figures = evaluation.as_json()
        return figures | {"gain": figures["gain"] | {"may_be_ancestry": self.could_explain(evaluation)}}


def find_confounding(
    cohort: Cohort, people: np.ndarray, ancestry: Ancestry, design: Design, pcs: int | str
) -> Confounding:
    """Among the listed people. What is amiss also goes in the ledger."""
    known = people[cohort.outcome.known[people]]
    outcome = cohort.outcome.scaled_on(known, design.matrix[known, :1]).take(known)
    named, components = design.matrix[known, : design.n_named], ancestry.components[known]
    found = Confounding(
        checked=ancestry.axes is not None,
        components=components.shape[1],
        variants=len(ancestry.rows),
        variants_in_long_range_ld=ancestry.in_regions,
        capped=ancestry.capped,
        faint_components=design.n_faint,
        faint_p=design.faint_p,
        unmeasured_r2=1.0 if design.n_faint else _unmeasured_r2(components, ancestry.reliability, named, outcome),
        by_ancestry=_imbalance(components, outcome),
        by_design=_imbalance(named[:, design.n_predictors :], outcome),
        design_determines_status=_determines(named[:, design.n_predictors :], outcome),
        sex_adjusted=design.has_sex,
        quality_followed=list(design.typing.followed),
        quality_adjusted=list(design.typing.adjusted),
        quality_determines_status=_determines(design.typing.columns[known], outcome),
    )
    if not found.checked:
        cohort.ledger.caution(f"Confounding by ancestry is unchecked ({_why_unchecked(cohort, people, pcs)}).")
    for caution in _cautions(found, outcome.follows):
        cohort.ledger.caution(caution)
    return found


def _why_unchecked(cohort: Cohort, people: np.ndarray, pcs: int | str) -> str:
    if pcs == 0:
        return "--pcs 0"
    if len(np.unique(cohort.families[people])) < FEWEST_FOUNDERS:
        return f"fewer than {FEWEST_FOUNDERS} unrelated people"
    return f"fewer than {FEWEST_VARIANTS} independent common autosomal variants"


def _cautions(found: Confounding, follows: str) -> list[str]:
    cautions = []
    if found.capped:
        cautions.append(
            f"Population structure goes on beyond the {found.components} components that were kept, so some "
            "confounding may remain. Name the populations in --adjust, or analyse them apart."
        )
    for what, result in (("ancestry", found.by_ancestry), ("the --adjust variables", found.by_design)):
        if result and result.imbalanced:
            extent = ""
            if result.case_shares:
                extent = ": by that alone the share of cases runs from {:.0%} to {:.0%}".format(*result.case_shares)
            cautions.append(
                f"{follows} {what}{extent} (p {_p_text(result.p)}). "
                "Models and scans adjust for it, and do not count it as genetic risk."
            )
    if found.design_determines_status:
        cautions.append(
            "The --adjust variables determine status, so the genetic effect cannot be estimated: nothing tells it "
            "apart from them. That takes cases and controls who share a batch or site."
        )
    if found.quality_followed:
        cautions.append(
            f"{follows} genotyping quality ({', '.join(found.quality_followed)}), as when people are typed in "
            "separate batches. It is not predicted from. If the batches are known, name them in --adjust."
        )
    if found.faint_components:
        cautions.append(
            f"{follows} principal components that are too faint to tell from noise (p "
            f"{_p_text(found.faint_p or 0)}). That suggests ancestry or batch which these variants measure poorly. "
            "They are adjusted for, but what they miss can pass for genetic risk. "
            "Name the populations or batches in --adjust."
        )
    return cautions


def _unmeasured_r2(components: np.ndarray, reliability: np.ndarray, named: np.ndarray, outcome: Outcome) -> float:
    """A component is ancestry measured with error, so adjusting for it removes only its reliable part."""
    real, n = reliability > 0, len(outcome)
    if not (real.any() and outcome.fewest):
        return 0.0
    columns = np.c_[fit_regression(named[:, :1], outcome).residual * outcome.unit, components[:, real]]
    rest = columns - named @ np.linalg.lstsq(named, columns)[0]
    covariance = rest[:, 0] @ rest[:, 1:]
    # In units of all of a component's variance: what the covariates measure of it is not left over.
    explained = covariance**2 / max(rest[:, 0] @ rest[:, 0], 1e-9) / (n * columns[:, 1:].var(axis=0)) - 1 / n
    return float(np.clip(explained @ (1 / reliability[real] - 1) / max(1 - explained.sum(), 1e-9), 0, 1))


def _p_text(p: float) -> str:
    return "< 1e-300" if p < 1e-300 else f"= {p:.2g}"


def _imbalance(columns: np.ndarray, outcome: Outcome) -> Imbalance | None:
    if not (columns.size and outcome.fewest):
        return None
    design = np.c_[np.ones(len(outcome)), columns]
    full = fit_regression(design, outcome)
    p = likelihood_ratio_p(full, fit_regression(design[:, :1], outcome))
    shares = outcome.case_shares(design @ full.weights)
    return Imbalance(None if shares is None else np.quantile(shares, [0.01, 0.99]).tolist(), p, p < _IMBALANCE_P)


def _determines(columns: np.ndarray, outcome: Outcome) -> bool:
    """Whether the columns separate cases from controls, so that no case has a control like it."""
    if not (columns.size and outcome.cases.any() and outcome.controls.any()):
        return False
    design = np.c_[np.ones(len(outcome)), columns]
    linear = design @ fit_regression(design, outcome).weights
    return bool(linear[outcome.cases].min() > linear[outcome.controls].max() + 1e-6)
