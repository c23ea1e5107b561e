"""The unpenalised columns: what is predicted from, and what is only adjusted for."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from genorisk.cohort import Cohort
from genorisk.cohort.ancestry import Ancestry
from genorisk.cohort.typing_quality import TypingConfounders, find_confounders
from genorisk.cohort.x_chromosome import sex_of
from genorisk.model import Covariate, design_matrix
from genorisk.outcomes import Outcome, fit_regression
from genorisk.outcomes.newton import likelihood_ratio_p

_FAINT_P = 0.01
_SEX_IS_MODELLED = 0.05  # The share of the variance of sex that a covariate may leave, and still be sex.


@dataclass(frozen=True)
class Design:
    """The unpenalised columns, for everyone in the file, coded from the training people.

    The first `n_predictors` are the intercept and covariates. Then come the `--adjust` variables up to `n_named`,
    the components, sex if `has_sex`, any measures of genotyping quality, and last `n_faint` spare components.
    faint_p: the test of whether the outcome follows those.
    """

    matrix: np.ndarray
    terms: list[str]
    covariates: tuple[Covariate, ...]
    n_predictors: int
    n_named: int
    has_sex: bool
    typing: TypingConfounders
    n_faint: int
    faint_p: float | None

    @property
    def adjusts(self) -> bool:
        """Whether there is more than the predictors."""
        return self.matrix.shape[1] > self.n_predictors

    @classmethod
    def of(
        cls,
        cohort: Cohort,
        people: np.ndarray,
        ancestry: Ancestry,
        covariates: tuple[str, ...],
        adjust: tuple[str, ...],
    ) -> Self:
        columns = [Covariate.learn(cohort.table[name][people]) for name in (*covariates, *adjust)]
        predictors = tuple(columns[: len(covariates)])
        named = design_matrix(columns, cohort.table, cohort.genotypes.n_people)
        sex = _sex(cohort, people, named)
        matrix = np.c_[named, ancestry.components, sex]
        known = people[cohort.outcome.known[people]]
        outcome = cohort.outcome.scaled_on(known, matrix[known]).take(known)
        if outcome.fewest:
            outcome, _ = outcome.for_learning(matrix[known])
        typing = find_confounders(cohort.typing, known, matrix, outcome)
        matrix = np.c_[matrix, typing.columns]
        terms = ["intercept", *(term for column in columns for term in column.terms)]
        terms += [f"PC{number + 1}" for number in range(ancestry.components.shape[1])]
        terms += ["sex"] * sex.shape[1] + list(typing.terms)
        p = _spare_p(matrix[known], ancestry.spare[known], outcome, ancestry.spare_inflation)
        # Components that the outcome does not follow cannot explain a gain, and would only add noise to it.
        faint = ancestry.spare if p is not None and p < _FAINT_P else ancestry.spare[:, :0]
        return cls(
            matrix=np.c_[matrix, faint],
            terms=terms + ["a faint component"] * faint.shape[1],
            covariates=predictors,
            n_predictors=1 + sum(len(column.terms) for column in predictors),
            n_named=named.shape[1],
            has_sex=bool(sex.size),
            typing=typing,
            n_faint=faint.shape[1],
            faint_p=p,
        )


def _sex(cohort: Cohort, people: np.ndarray, named: np.ndarray) -> np.ndarray:
    """A column for sex, if X variants could stand in for it and no named column is sex already."""
    sex = sex_of(cohort.genotypes)
    male = np.select([sex == 1, sex == 2], [1.0, 0.0], 0.5)
    if not (cohort.eligible & cohort.genotypes.on("X", "XY")).any() or np.ptp(male[people]) == 0:
        return np.empty((len(sex), 0))
    rest = male[people] - named[people] @ np.linalg.lstsq(named[people], male[people])[0]
    return male[:, None] if rest.var() > _SEX_IS_MODELLED * male[people].var() else np.empty((len(sex), 0))


def _spare_p(matrix: np.ndarray, spare: np.ndarray, outcome: Outcome, inflation: float) -> float | None:
    """The likelihood-ratio test of the outcome on the spare components, given the other columns."""
    if not (spare.size and outcome.fewest):
        return None
    return likelihood_ratio_p(fit_regression(np.c_[matrix, spare], outcome), fit_regression(matrix, outcome), inflation)
