"""Everything that methods share: the folds, the unpenalised columns, and each fold's own scan."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self, TypeVar

import numpy as np

from genorisk.cohort import Cohort
from genorisk.cohort.ancestry import Ancestry, find_ancestry
from genorisk.cohort.splits import split_people
from genorisk.errors import InputError
from genorisk.fitting.candidates import Models, Stretch
from genorisk.fitting.design import Design
from genorisk.genotypes.levels import PER_ALLELE, deviations
from genorisk.genotypes.window import fill_levels, read_windows
from genorisk.options.fitting import ModelOptions
from genorisk.runtime import parallel
from genorisk.runtime.checkpoints import stage
from genorisk.selection.null_model import NullModel
from genorisk.selection.preselect import Ranking, Screen, moments, preselect, score_test

Value = TypeVar("Value")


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

    def dense(self) -> np.ndarray:
        """(variants, people): copies less their mean, with 0 for a missing call."""
        return deviations(self.levels[self.chosen], self.frequency).astype(float)


@dataclass(frozen=True)
class TrainingSets:
    """One set for each fold, which leaves that fold out, and last the set of all who have a fold.

    Per-person arrays follow `people`. A method may use the status of a set's members only.
    """

    cohort: Cohort
    options: ModelOptions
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
    def left_out(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each fold's places in `people`, and their rows of the design."""
        places = [np.flatnonzero(self.fold == fold) for fold in range(len(self.nulls) - 1)]
        return [(fold, self.design.matrix[self.people[fold]]) for fold in places]

    @cached_property
    def columns(self) -> list[Columns]:
        """Each set's pre-selected variants. Their genotypes are read once for all sets."""
        rankings, genotypes = self.screen.rankings, self.cohort.genotypes
        rows = np.unique(np.concatenate([ranking.rows for ranking in rankings]))
        levels = genotypes.levels(rows, self.people)
        windows = read_windows(genotypes, rows, self.people) if self.options.fill == "window" else None

        def describe(s: int) -> Columns:
            chosen, members = np.searchsorted(rows, rankings[s].rows), self.nulls[s].members
            mean, sd = moments(levels, chosen, members)
            if windows is None:
                return Columns(rankings[s].rows, levels, chosen, mean, sd)
            filled, own = fill_levels(levels[chosen], windows[:, chosen], members), np.arange(len(chosen))
            return Columns(rankings[s].rows, filled, own, mean, moments(filled, own, members)[1])

        return list(parallel.imap(describe, range(len(rankings))))

    def map_sets(self, function: Callable[[Columns, NullModel], Value]) -> list[Value]:
        return list(parallel.imap(lambda pair: function(*pair), list(zip(self.columns, self.nulls, strict=True))))

    def without_variants(self, settings: dict[str, float | None]) -> Stretch:
        """The null model, as the first stretch of a path."""
        nothing, scores = np.empty(0, int), np.zeros((1, len(self.people)), np.float32)
        models = [Models(nothing, np.empty(0), np.empty((1, 0)), null.fit.weights[None], scores) for null in self.nulls]
        return Stretch([settings], models)

    def ranked(self, rankings: list[Ranking]) -> Self:
        return replace(self, screen=replace(self.screen, rankings=rankings))

    def shortlisted(self, listed: np.ndarray, top_up: int = 0) -> Self:
        """With the listed variants that pass each set's QC as its candidates, and its own strongest up to `top_up`."""
        listed = np.unique(listed)
        levels = self.cohort.genotypes.levels(listed, self.people)

        def rank(s: int) -> Ranking:
            passing, own = self.screen.passed[s, listed], self.screen.rankings[s]
            others = np.flatnonzero(~np.isin(own.rows, listed))[: max(top_up - passing.sum(), 0)]
            statistic = np.r_[score_test(levels[passing], self.nulls[s]), own.statistic[others]]
            order = np.argsort(-statistic, kind="stable")
            return Ranking(np.r_[listed[passing], own.rows[others]][order], statistic[order])

        return self.ranked([rank(s) for s in range(len(self.nulls))])

    def within(self, s: int, folds: int, size: int) -> "TrainingSets":
        """Folds of one set's members, with scans of their own. Everyone else has fold -1."""
        random = parallel.random_stream(self.options.seed, "inner folds", s)
        inside = self.nulls[s].members
        return _fold_and_scan(
            self.cohort, self.options, self.people, inside, self.ancestry, self.design, folds, size, random
        )


def prepare_sets(cohort: Cohort, people: np.ndarray, size: int, options: ModelOptions) -> TrainingSets:
    """Fold `people` and scan each set for its top `size`. Nobody else's status or genotypes have any say."""
    _check_size(cohort.status[people], options.folds)
    find = partial(find_ancestry, cohort, people, options.pcs, options.seed)
    ancestry = stage("ancestry", find, cohort.ledger, [people, cohort.families, options])
    design = Design.of(cohort, people, ancestry, options.covariates, options.adjust)
    everyone, random = np.ones(len(people), bool), parallel.random_stream(options.seed, "folds")
    return _fold_and_scan(cohort, options, people, everyone, ancestry, design, options.folds, size, random)


def _check_size(status: np.ndarray, folds: int) -> None:
    controls, cases = np.bincount(status, minlength=2)
    if min(cases, controls) < max(folds, 5):
        raise InputError(
            f"{cases} cases and {controls} controls are too few to train on with {folds} folds. Each fold needs one "
            "of each, and the whole at least 5: lower --folds or hold out fewer."
        )


def _fold_and_scan(
    cohort: Cohort,
    options: ModelOptions,
    people: np.ndarray,
    inside: np.ndarray,
    ancestry: Ancestry,
    design: Design,
    folds: int,
    size: int,
    random: np.random.Generator,
) -> TrainingSets:
    status, components, matrix = cohort.status[people].astype(float), ancestry.components[people], design.matrix[people]
    fold = np.full(len(people), -1)
    fold[inside] = split_people(cohort, people[inside], components[inside], np.full(folds, 1 / folds), random)
    members = [inside & (fold != k) for k in range(folds)] + [inside]
    if len(np.unique(fold[inside])) < folds or any(np.ptp(status[some]) == 0 for some in members):
        raise InputError(f"There are too few separate families or groups for {folds} folds. Lower --folds.")
    nulls = list(parallel.imap(lambda some: NullModel.of(matrix, status, some), members))
    scan = partial(preselect, cohort, people, nulls, components, size, options)
    screen = stage("the scan", scan, cohort.ledger, [people, fold, matrix, size, options])
    if not screen.passed[-1].any():
        reasons = "; ".join(f"{count:,} {reason}" for reason, count in screen.dropped.items() if count)
        raise InputError(f"No variant passes QC ({reasons}). Relax --geno, --maf or --hwe.")
    return TrainingSets(cohort, options, people, fold, ancestry, design, nulls, screen)
