"""Several scores side by side in one external cohort: ranked, with paired tests, overall and in subgroups.

Each is judged as a bare score is on its own: by what it adds to all that is adjusted for, at a scale that is fitted out
of fold. A trained model takes part with its genetic score, so that covariates and calibration favour none.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np
import polars as pl

from genorisk.errors import InputError
from genorisk.model import RiskModel, level_codes, levels_of
from genorisk.outcomes import Predictions
from genorisk.outcomes.evaluation import FEWEST_IN_LEVEL, FEWEST_PER_CLASS
from genorisk.outcomes.figures import Accuracy, Difference, Effect, Estimate
from genorisk.outcomes.predictions import ADJUSTED_BASELINE, ADJUSTED_MODEL
from genorisk.runtime import parallel
from genorisk.studies.population.summaries import UNLIKE_ANY
from genorisk.studies.validation.cohort import ExternalCohort
from genorisk.studies.validation.in_population import SIMILAR_TO, as_judged
from genorisk.studies.validation.predicting import out_of_fold
from genorisk.transfer.scoring import Scored, apply_scores

LEVEL = 0.05
MOST_PAIRED = 10  # The leading scores, of which every two are compared.


@dataclass(frozen=True)
class Entrant:
    """One score in the judged people. `linear` is the prediction from it and all that is adjusted for."""

    name: str
    trait: str | None
    n_variants: int
    coverage: float
    score: np.ndarray
    linear: np.ndarray


@dataclass(frozen=True)
class Placed:
    """An entrant's figures in one group of people. `versus_best` is None for the best.

    The two corrected p-values allow for the number of scores (Bonferroni), and so for picking the best among them.
    """

    entrant: Entrant
    accuracy: Accuracy
    gain: Difference
    effect: Effect
    corrected_effect_p: float | None
    versus_best: Difference | None
    corrected_versus_best_p: float | None

    @property
    def predicts(self) -> bool:
        in_direction = self.effect.per_sd.value > self.effect.neutral
        return in_direction and self.corrected_effect_p is not None and self.corrected_effect_p < LEVEL

    @property
    def is_worse(self) -> bool:
        return self.corrected_versus_best_p is not None and self.corrected_versus_best_p < LEVEL

    def as_json(self) -> dict[str, Any]:
        entrant = self.entrant
        return {
            "name": entrant.name,
            "trait": entrant.trait,
            "n_variants": entrant.n_variants,
            "coverage": entrant.coverage,
            "adjusted": self.accuracy.headline.as_json(self.accuracy.name),
            "gain": self.gain.as_json() | self.effect.as_json() | {"p_corrected": self.corrected_effect_p},
            "versus_best": self.versus_best
            and self.versus_best.as_json() | {"p_corrected": self.corrected_versus_best_p},
        }


@dataclass(frozen=True)
class Standings:
    """The scores in one group of people, best first. `grouping` and `level` are None for everyone."""

    grouping: str | None
    level: str | None
    people: str
    baseline: Accuracy
    placed: list[Placed]

    def as_json(self) -> dict[str, Any]:
        baseline = self.baseline.without_calibration().as_json()
        return {"adjusted_baseline": baseline, "ranking": [placed.as_json() for placed in self.placed]}

    def rows(self) -> list[dict[str, Any]]:
        name = self.baseline.name
        return [
            {
                "by": self.grouping,
                "level": self.level,
                "n": self.baseline.n,
                "rank": rank,
                "model": placed.entrant.name,
                "trait": placed.entrant.trait,
                "variants": placed.entrant.n_variants,
                "coverage": placed.entrant.coverage,
                **placed.accuracy.headline.as_columns(name),
                **placed.gain.headline.as_columns("gain"),
                **placed.effect.per_sd.as_columns(f"{placed.effect.name}_per_sd"),
                "p": placed.effect.p,
                "p_corrected": placed.corrected_effect_p,
                **(placed.versus_best.headline if placed.versus_best else Estimate()).as_columns("versus_best"),
                "versus_best_p": placed.versus_best and placed.versus_best.headline_p,
                "versus_best_p_corrected": placed.corrected_versus_best_p,
            }
            for rank, placed in enumerate(self.placed, 1)
        ]


@dataclass(frozen=True)
class Ranking:
    """`unusable` has the cause for each score that took no part. `pairs` compares every two of the leading scores."""

    external: ExternalCohort
    overall: Standings
    subgroups: list[Standings]
    pairs: pl.DataFrame
    unusable: dict[str, str]

    def as_json(self) -> dict[str, Any]:
        """What `metrics.json` holds."""
        external = self.external
        subgroups: dict[str | None, dict[str | None, Any]] = {}
        for standings in self.subgroups:
            subgroups.setdefault(standings.grouping, {})[standings.level] = standings.as_json()
        return {
            "trait": external.cohort.trait,
            "outcome": external.outcome.kind,
            **self.overall.as_json(),
            "subgroups": subgroups,
            "unusable": self.unusable,
            "overlap": asdict(external.overlap),
            "ancestry": external.confounding.as_json(),
            **external.account.as_json(),
        }

    def table(self) -> pl.DataFrame:
        """What `ranking.tsv` holds: everyone first, then each subgroup."""
        rows = [row for standings in (self.overall, *self.subgroups) for row in standings.rows()]
        texts = dict.fromkeys(("by", "level", "trait"), pl.String)
        return pl.DataFrame(rows, schema_overrides=texts, infer_schema_length=None).fill_nan(None)

    def people_table(self) -> pl.DataFrame:
        """What `predictions.tsv` holds: each score as it was judged, best first."""
        people = self.external.cohort.genotypes.people[self.external.people].select(FID="fid", IID="iid")
        people = people.with_columns(**self.external.outcome.columns())
        parts = (people.with_columns(score=p.entrant.score, model=pl.lit(p.entrant.name)) for p in self.overall.placed)
        return pl.concat(parts, rechunk=False).fill_nan(None)


def enter(models: dict[str, RiskModel], external: ExternalCohort) -> dict[str, Entrant | InputError]:
    """Score the cohort with each, or say why that cannot be done."""
    cohort, people = external.cohort, external.people
    results: dict[str, Scored | InputError] = {}
    for centred in (True, False):  # As alone, a published score's missing calls take this cohort's frequencies.
        names = [name for name, model in models.items() if model.score.centred == centred]
        if not names:
            continue
        scored = apply_scores(
            [models[name].score for name in names],
            cohort.genotypes,
            external.options.min_coverage,
            external.absent,
            external.imputer,
            external.failed,
            fill_from=None if centred else cohort.mask(people),
        )
        results |= dict(zip(names, scored, strict=True))
    judged: dict[str, np.ndarray] = {}
    coverage: dict[str, float] = {}
    entered: dict[str, Entrant | InputError] = {}
    for name, model in models.items():
        try:
            if isinstance(result := results[name], InputError):
                raise result
            judged[name] = as_judged(replace(model, calibration=None), result, external)[0]
            coverage[name] = float(result.coverage[people].mean())
            if not np.ptp(judged[name]):
                raise InputError(f"{name} is the same in everyone here, and so cannot be judged.")
        except InputError as error:
            entered[name] = error
    matrix = external.design.matrix[people]

    def entrant(name: str) -> Entrant:
        score, model = judged[name], models[name]
        linear = out_of_fold(matrix, external.outcome, external.fold, (score - score.mean()) / score.std(), scaled=True)
        return Entrant(name, model.score.trait, model.n_variants, coverage[name], score, linear)

    usable = [name for name in models if name not in entered]
    return entered | dict(zip(usable, parallel.imap(entrant, usable, "Fitting"), strict=True))


def rank(entrants: Sequence[Entrant], external: ExternalCohort, unusable: dict[str, str]) -> Ranking:
    people, outcome, design = external.people, external.outcome, external.design
    baseline = out_of_fold(design.matrix[people], outcome, external.fold, None, scaled=True)
    # Whatever was fitted here, out of fold, gets the intervals of a cross-validation: others are too narrow.
    fold = external.fold if design.adjusts or design.covariates else np.zeros(len(people), int)
    frame = Predictions(people, outcome, baseline, baseline[None], fold, external.cohort.families[people])
    overall = _standings(entrants, frame, np.ones(len(people), bool), None, None)
    subgroups = [
        standings
        for name, labels in _groupings(external).items()
        for standings in _in_levels(entrants, frame, name, labels, external)
    ]
    leaders = [placed.entrant for placed in overall.placed[:MOST_PAIRED]]
    return Ranking(external, overall, subgroups, _pairs(leaders, frame), unusable)


def _groupings(external: ExternalCohort) -> dict[str, pl.Series]:
    by, population = external.options.by, external.population
    groupings = {by: external.cohort.rows_of(external.people)[by]} if by else {}
    if population and population.has_groups:
        groupings[SIMILAR_TO] = population.similar_to.fill_null(UNLIKE_ANY).gather(external.people)
    return groupings


def _in_levels(
    entrants: Sequence[Entrant], frame: Predictions, name: str, labels: pl.Series, external: ExternalCohort
) -> list[Standings]:
    """The smallest levels go unnamed, since one could point to a person."""
    levels = levels_of(labels)
    codes, found, too_small = level_codes(labels, levels), [], []
    for code, level in enumerate(levels):
        inside = codes == code
        if inside.sum() >= FEWEST_IN_LEVEL and frame.outcome.take(inside).fewest >= FEWEST_PER_CLASS:
            found.append(_standings(entrants, frame, inside, name, level))
        else:
            too_small.append(int(inside.sum()))
    if too_small:
        external.cohort.ledger.note(
            f"Levels of {name} that are too small to rank in: {len(too_small):,}, with {sum(too_small):,} people."
        )
    return found


def _side_by_side(frame: Predictions, inside: np.ndarray, first: Entrant, second: np.ndarray) -> Predictions:
    """With the entrant as the adjusted model, and `second` as its baseline."""
    linear = np.array([first.linear, second, first.linear, second])
    return replace(frame, score=first.score, linear=linear).take(inside)


def _standings(
    entrants: Sequence[Entrant], frame: Predictions, inside: np.ndarray, grouping: str | None, level: str | None
) -> Standings:
    measures, count = frame.outcome.measures, len(entrants)

    def figures(entrant: Entrant) -> Placed:
        tested = _side_by_side(frame, inside, entrant, frame.linear[0])
        gain, effect = measures.difference(tested, ADJUSTED_MODEL, ADJUSTED_BASELINE), measures.effect(tested)
        accuracy = measures.accuracy(tested, ADJUSTED_MODEL)
        return Placed(entrant, accuracy, gain, effect, _corrected(effect.p, count), None, None)

    def against_best(placed: Placed) -> Placed:
        tested = _side_by_side(frame, inside, placed.entrant, best.entrant.linear)
        gap = measures.difference(tested, ADJUSTED_MODEL, ADJUSTED_BASELINE)
        return replace(placed, versus_best=gap, corrected_versus_best_p=_corrected(gap.headline_p, count - 1))

    each = parallel.imap(figures, entrants, "Ranking")
    best, *rest = sorted(each, key=lambda p: (-np.nan_to_num(p.gain.headline.value, nan=-np.inf), p.entrant.name))
    baseline = measures.accuracy(_side_by_side(frame, inside, best.entrant, frame.linear[0]), ADJUSTED_BASELINE)
    people = frame.outcome.take(inside).describe()
    return Standings(grouping, level, people, baseline, [best, *parallel.imap(against_best, rest)])


def _corrected(p: float | None, tests: int) -> float | None:
    return None if p is None else min(1.0, p * tests)


def _pairs(leaders: Sequence[Entrant], frame: Predictions) -> pl.DataFrame:
    everyone = np.ones(len(frame.people), bool)

    def row(pair: tuple[Entrant, Entrant]) -> tuple[Any, ...]:
        first, second = pair
        tested = _side_by_side(frame, everyone, first, second.linear)
        gap = frame.outcome.measures.difference(tested, ADJUSTED_MODEL, ADJUSTED_BASELINE)
        ends = gap.headline.value, gap.headline.low, gap.headline.high
        correlation = np.corrcoef(first.score, second.score)[0, 1]
        return first.name, second.name, correlation, *ends, gap.headline_p, gap.loglik.value, gap.loglik_p

    numbers = ("correlation", "difference", "difference_low", "difference_high", "p", "loglik", "loglik_p")
    schema = {"first": pl.String, "second": pl.String} | dict.fromkeys(numbers, pl.Float64)
    return pl.DataFrame(list(parallel.imap(row, list(combinations(leaders, 2)))), schema, orient="row").fill_nan(None)
