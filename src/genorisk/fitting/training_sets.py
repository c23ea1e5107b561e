"""Everything that methods share: the folds, the unpenalised columns, and each fold's own scan."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from genorisk import parallel
from genorisk.cohort import Cohort
from genorisk.cohort.ancestry import Ancestry, find_ancestry
from genorisk.cohort.splits import split_people
from genorisk.errors import InputError
from genorisk.fitting.candidates import Models, Stretch
from genorisk.genotypes.levels import PER_ALLELE
from genorisk.model import Covariate, design_matrix
from genorisk.options.fitting import ModelOptions
from genorisk.selection.null_model import NullModel
from genorisk.selection.preselect import Screen, moments, preselect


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


@dataclass(frozen=True)
class Columns:
    """One set's candidate variants, strongest first: rows `chosen` of `levels`, with that set's own moments."""

    rows: np.ndarray
    levels: np.ndarray
    chosen: np.ndarray
    mean: np.ndarray
    sd: np.ndarray

    @property
    def frequency(self) -> np.ndarray:
        return self.mean / (2 * PER_ALLELE)

    def take(self, index: slice | np.ndarray) -> Self:
        return type(self)(self.rows[index], self.levels, self.chosen[index], self.mean[index], self.sd[index])


@dataclass(frozen=True)
class TrainingSets:
    """One set for each fold, which leaves that fold out, and last the set of all training people.

    Per-person arrays follow `people`. A method may use the status of a set's members only.
    """

    cohort: Cohort
    people: np.ndarray
    fold: np.ndarray
    ancestry: Ancestry
    design: Design
    nulls: list[NullModel]
    screen: Screen

    @cached_property
    def status(self) -> np.ndarray:
        return self.cohort.status[self.people].astype(float)

    @cached_property
    def columns(self) -> list[Columns]:
        """Each set's pre-selected variants. Their genotypes are read once for all sets."""
        rankings = self.screen.rankings
        rows = np.unique(np.concatenate([ranking.rows for ranking in rankings]))
        levels = self.cohort.genotypes.levels(rows, self.people)

        def describe(s: int) -> Columns:
            chosen = np.searchsorted(rows, rankings[s].rows)
            return Columns(rankings[s].rows, levels, chosen, *moments(levels, chosen, self.nulls[s].members))

        return list(parallel.imap(describe, range(len(rankings))))

    def without_variants(self, settings: dict[str, float | None]) -> Stretch:
        """The null model, as the first stretch of a path."""
        nothing, scores = np.empty(0, int), np.zeros((1, len(self.people)), np.float32)
        models = [Models(nothing, np.empty(0), np.empty((1, 0)), null.fit.weights[None], scores) for null in self.nulls]
        return Stretch([settings], models)


def prepare_sets(cohort: Cohort, people: np.ndarray, size: int, options: ModelOptions) -> TrainingSets:
    """Fold `people` and scan each set for its top `size`. Nobody else's status or genotypes have any say."""
    status = cohort.status[people].astype(float)
    if min(status.sum(), (1 - status).sum()) < max(options.folds, 5):
        raise InputError(
            f"{status.sum():.0f} cases and {(1 - status).sum():.0f} controls are too few to train on with "
            f"{options.folds} folds. Each fold needs one of each, and the whole at least 5: lower --folds or hold out "
            "fewer."
        )
    ancestry = find_ancestry(cohort, people, options.pcs, options.seed)
    components, random = ancestry.components[people], parallel.random_stream(options.seed, "folds")
    fold = split_people(cohort, people, components, np.full(options.folds, 1 / options.folds), random)
    members = [fold != k for k in range(options.folds)] + [np.ones(len(people), bool)]
    if any(np.ptp(status[inside]) == 0 for inside in members if inside.any()) or len(np.unique(fold)) < options.folds:
        raise InputError(f"There are too few separate families or groups for {options.folds} folds. Lower --folds.")
    design = Design.of(cohort, people, ancestry, options.covariates, options.adjust)
    matrix = design.matrix[people]
    nulls = list(parallel.imap(lambda inside: NullModel.of(matrix, status, inside), members))
    screen = preselect(cohort, people, nulls, components, size, options)
    if not screen.passed[-1].any():
        reasons = "; ".join(f"{count:,} {reason}" for reason, count in screen.dropped.items() if count)
        raise InputError(f"No variant passes QC ({reasons}). Relax --geno, --maf or --hwe.")
    return TrainingSets(cohort, people, fold, ancestry, design, nulls, screen)
