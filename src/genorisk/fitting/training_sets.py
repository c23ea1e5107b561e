"""Everything that methods share: the folds, the unpenalised columns, and each fold's own scan."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self, TypeVar

import numpy as np

from genorisk.cohort import Cohort
from genorisk.cohort.ancestry import Ancestry
from genorisk.cohort.sharing import ancestry_of
from genorisk.cohort.splits import split_people
from genorisk.errors import InputError
from genorisk.fitting.candidates import Batch, Models
from genorisk.fitting.design import Design
from genorisk.fitting.genome import Genome
from genorisk.fitting.outside import OutsideScore, mix_scores
from genorisk.genotypes.levels import PER_ALLELE, deviations
from genorisk.genotypes.window import fill_levels, read_windows
from genorisk.options.cohort import Quality
from genorisk.options.fitting import ModelOptions
from genorisk.outcomes import Outcome
from genorisk.runtime import parallel
from genorisk.runtime.checkpoints import stage
from genorisk.selection.null_model import NullModel
from genorisk.selection.preselect import Ranking, Screen, preselect, score_test
from genorisk.selection.statistics import moments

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
class Shortlist:
    """A set's candidates: the `listed` rows that pass its QC, if any are listed, and its own strongest up to `size`."""

    listed: np.ndarray | None = None
    size: int = 0

    @property
    def scan_size(self) -> int:
        """How many variants each set's scan must rank."""
        return max(self.size, 1)


@dataclass(frozen=True)
class Ground:
    """What every fold of some training people stands on. Per-person arrays follow `people`.

    outcome: theirs, as `for_learning` gives it; `unit` brings weights back to the scale that is modelled.
    sources: the scores from outside the cohort.
    """

    cohort: Cohort
    people: np.ndarray
    outcome: Outcome
    unit: float
    ancestry: Ancestry
    design: Design
    sources: Sequence[OutsideScore]
    quality: Quality
    fills_windows: bool
    ranks_plainly: bool

    @cached_property
    def outside(self) -> np.ndarray:
        """(people, scores): their values on each of the `sources`."""
        return np.column_stack([np.empty((len(self.people), 0)), *(part.values[self.people] for part in self.sources)])


Sourcing = Callable[[Ground], Sequence[OutsideScore]]


@dataclass(frozen=True)
class TrainingSets(Ground):
    """One set for each fold, which leaves that fold out, and last the set of all who have a fold.

    A method may use the outcome of a set's members only.
    mix: (sets, outside scores), each set's weights on those. Its null model has their sum as its offset.
    """

    fold: np.ndarray
    mix: np.ndarray
    nulls: list[NullModel]
    screen: Screen

    @cached_property
    def judged_outcome(self) -> Outcome:
        """That of the people who have a fold."""
        return self.outcome.take(self.fold >= 0)

    @cached_property
    def outside_out_of_fold(self) -> np.ndarray:
        """Each person's outside scores, mixed as by the set that left them out."""
        return np.vecdot(self.outside, self.mix[self.fold])

    @cached_property
    def unpenalised(self) -> np.ndarray:
        """The columns that a candidate's out-of-fold score must add to."""
        matrix = self.design.matrix[self.people]
        return np.c_[matrix, self.outside_out_of_fold] if self.mix.any() else matrix

    @cached_property
    def genome(self) -> Genome:
        """Costs a pass over the genotypes, which only genome-wide methods need."""
        return Genome.of(self.cohort.genotypes, self.people, self.nulls, self.screen.passed)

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
        windows = read_windows(genotypes, rows, self.people) if self.fills_windows else None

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

    def without_variants(self, settings: dict[str, float | None]) -> Batch:
        """The null model, as the first batch of a path."""
        nothing, scores = np.empty(0, int), np.zeros((1, len(self.people)), np.float32)
        models = [Models(nothing, np.empty(0), np.empty((1, 0)), null.fit.weights[None], scores) for null in self.nulls]
        return Batch([settings], models)

    def ranked(self, rankings: list[Ranking]) -> Self:
        return replace(self, screen=replace(self.screen, rankings=rankings))

    def available(self, sizes: Sequence[int]) -> list[int]:
        """Pre-selection sizes, cut to the candidates that there are."""
        most = max(len(ranking.rows) for ranking in self.screen.rankings)
        return sorted({min(size, most) for size in sizes})

    def narrowed(self, shortlist: Shortlist) -> Self:
        """With just these candidates."""
        top_up, rankings = shortlist.size, self.screen.rankings
        if shortlist.listed is None:
            return self.ranked([replace(r, rows=r.rows[:top_up], statistic=r.statistic[:top_up]) for r in rankings])
        listed = np.unique(shortlist.listed)
        levels = self.cohort.genotypes.levels(listed, self.people)

        def rank(s: int) -> Ranking:
            passing, own = self.screen.passed[s, listed], self.screen.rankings[s]
            others = np.flatnonzero(~np.isin(own.rows, listed))[: max(top_up - passing.sum(), 0)]
            statistic = np.r_[score_test(levels[passing], self.nulls[s]), own.statistic[others]]
            order = np.argsort(-statistic, kind="stable")
            return Ranking(np.r_[listed[passing], own.rows[others]][order], statistic[order])

        return self.ranked([rank(s) for s in range(len(self.nulls))])

    def with_sources(self, sources: Sequence[OutsideScore], size: int = 0) -> Self:
        """The same folds with other outside scores. Unless a `size` is given to scan for, the rankings are stale."""
        changed = replace(self, sources=sources)
        mix, nulls = _mixed_nulls(changed, [null.members for null in self.nulls])
        return replace(changed, mix=mix, nulls=nulls, screen=_scan(self, nulls, size) if size else self.screen)

    def within(self, s: int, folds: int, size: int, seed: int) -> "TrainingSets":
        """Folds of one set's members, with scans of their own. Everyone else has fold -1."""
        return _fold_and_scan(self, self.nulls[s].members, folds, size, parallel.random_stream(seed, "inner folds", s))


def prepare_sets(
    cohort: Cohort, people: np.ndarray, size: int, options: ModelOptions, sourcing: Sourcing | None = None
) -> TrainingSets:
    """Fold `people` and scan each set for its top `size`. Nobody else's outcome or genotypes have any say.

    sourcing: makes the outside scores, once ancestry and the design are known.
    """
    _check_size(cohort.outcome.take(people), options.folds)
    ancestry = ancestry_of(cohort, people, options.pcs, options.seed)
    design = Design.of(cohort, people, ancestry, options.covariates, options.adjust)
    cohort = replace(cohort, outcome=cohort.outcome.scaled_on(people, design.matrix[people]))
    outcome, unit = cohort.outcome.take(people).for_learning(design.matrix[people])
    ground = Ground(
        cohort=cohort,
        people=people,
        outcome=outcome,
        unit=unit,
        ancestry=ancestry,
        design=design,
        sources=(),
        quality=options.only(Quality),
        fills_windows=options.fill == "window",
        ranks_plainly=options.ranks_plainly,
    )
    if sourcing:
        ground = replace(ground, sources=sourcing(ground))
    everyone, random = np.ones(len(people), bool), parallel.random_stream(options.seed, "folds")
    return _fold_and_scan(ground, everyone, options.folds, size, random)


def _check_size(outcome: Outcome, folds: int) -> None:
    if outcome.fewest < max(folds, 5):
        raise InputError(
            f"{outcome.describe()} are too few to train on with {folds} folds. Each fold needs some to compare, and "
            "the whole at least 5 of each kind: lower --folds or hold out fewer."
        )


def _fold_and_scan(
    ground: Ground, inside: np.ndarray, folds: int, size: int, random: np.random.Generator
) -> TrainingSets:
    cohort, people, outcome = ground.cohort, ground.people, ground.outcome
    components, fold = ground.ancestry.components[people], np.full(len(people), -1)
    fold[inside] = split_people(cohort, people[inside], components[inside], np.full(folds, 1 / folds), random)
    members = [inside & (fold != k) for k in range(folds)] + [inside]
    if len(np.unique(fold[inside])) < folds or any(outcome.take(some).fewest == 0 for some in members):
        raise InputError(f"There are too few separate families or groups for {folds} folds. Lower --folds.")
    mix, nulls = _mixed_nulls(ground, members)
    shared = {item.name: getattr(ground, item.name) for item in fields(Ground)}
    return TrainingSets(**shared, fold=fold, mix=mix, nulls=nulls, screen=_scan(ground, nulls, size))


def _mixed_nulls(ground: Ground, members: list[np.ndarray]) -> tuple[np.ndarray, list[NullModel]]:
    matrix, outcome = ground.design.matrix[ground.people], ground.outcome
    mix = mix_scores(ground.outside, matrix, ground.design.n_predictors, outcome, members)
    offsets = mix @ ground.outside.T
    nulls = parallel.imap(lambda s: NullModel.of(matrix, outcome, members[s], offsets[s]), range(len(members)))
    return mix, list(nulls)


def _scan(ground: Ground, nulls: list[NullModel], size: int) -> Screen:
    cohort, people, components = ground.cohort, ground.people, ground.ancestry.components[ground.people]
    screen = stage("the scan", preselect, cohort, people, nulls, components, size, ground.quality, ground.ranks_plainly)
    if not screen.passed[-1].any():
        reasons = "; ".join(f"{count:,} {reason}" for reason, count in screen.dropped.items() if count)
        raise InputError(f"No variant passes QC ({reasons}). Relax --geno, --maf or --hwe.")
    return screen
