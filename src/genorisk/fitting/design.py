"""The unpenalised columns: intercept, covariates, design variables and components."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from genorisk.cohort import Cohort
from genorisk.cohort.ancestry import Ancestry
from genorisk.model import Covariate, design_matrix
from genorisk.regression import fit_logistic

_FAINT_P = 0.01


@dataclass(frozen=True)
class Design:
    """The unpenalised columns, for everyone in the file, coded from the training people.

    The first `n_predictors` are the intercept and covariates. Design variables and components follow.
    faint: the spare components, if cases and controls differ along them. Only `judging` has these.
    faint_p: the test of that.
    """

    matrix: np.ndarray
    terms: list[str]
    covariates: tuple[Covariate, ...]
    n_predictors: int
    faint: np.ndarray
    faint_p: float | None

    def judging(self, people: np.ndarray) -> np.ndarray:
        """All that a score must add to, to count as genetic gain."""
        return np.c_[self.matrix[people], self.faint[people]]

    @property
    def adjusts(self) -> bool:
        """Whether `judging` holds more than the predictors."""
        return self.matrix.shape[1] + self.faint.shape[1] > self.n_predictors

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
        matrix = np.c_[design_matrix(columns, cohort.table, cohort.genotypes.n_people), ancestry.components]
        terms = ["intercept", *(term for column in columns for term in column.terms)]
        terms += [f"PC{number + 1}" for number in range(ancestry.components.shape[1])]
        predictors = tuple(columns[: len(covariates)])
        p = _spare_p(matrix, ancestry, cohort.status, people)
        # Components that status does not follow cannot explain a gain, and would only add noise to its baseline.
        faint = ancestry.spare if p is not None and p < _FAINT_P else ancestry.spare[:, :0]
        return cls(matrix, terms, predictors, 1 + sum(len(column.terms) for column in predictors), faint, p)


def _spare_p(matrix: np.ndarray, ancestry: Ancestry, status: np.ndarray, people: np.ndarray) -> float | None:
    """The likelihood-ratio test of status on the spare components, given the other columns."""
    people = people[status[people] >= 0]
    if not ancestry.spare[people].size or np.ptp(status[people]) == 0:
        return None
    from scipy.special import chdtrc

    null = fit_logistic(matrix[people], status[people])
    full = fit_logistic(np.c_[matrix[people], ancestry.spare[people]], status[people])
    statistic = max(2 * (full.loglik - null.loglik), 0) / ancestry.spare_inflation
    return float(chdtrc(ancestry.spare.shape[1], statistic))
