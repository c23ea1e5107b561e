"""The unpenalised columns: intercept, covariates, design variables and components."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from genorisk.cohort import Cohort
from genorisk.cohort.ancestry import Ancestry
from genorisk.model import Covariate, design_matrix


@dataclass(frozen=True)
class Design:
    """The unpenalised columns, for everyone in the file, coded from the training people.

    The first `n_predictors` are the intercept and covariates. Design variables and components follow.
    """

    matrix: np.ndarray
    terms: list[str]
    covariates: tuple[Covariate, ...]
    n_predictors: int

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
        return cls(matrix, terms, predictors, 1 + sum(len(column.terms) for column in predictors))
