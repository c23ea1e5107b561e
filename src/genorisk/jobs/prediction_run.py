"""Scoring batch after batch of models in one set of genotypes, within the memory that is allowed."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from genorisk.errors import InputError
from genorisk.formats.genotypes.genotype_files import open_genotypes
from genorisk.genotypes import Genotypes
from genorisk.inputs.population import as_wanted, compare_with, open_population
from genorisk.inputs.rates import PopulationRates
from genorisk.inputs.reference import open_imputer
from genorisk.inputs.risk import check_risk_is_possible
from genorisk.inputs.tables import chosen_people
from genorisk.inputs.targets import absent_sites, open_target
from genorisk.jobs.prediction import Prediction, Predictor
from genorisk.ledger import Ledger
from genorisk.model import RiskModel, Score
from genorisk.options.scoring import PredictOptions
from genorisk.runtime import parallel
from genorisk.runtime.resources import available_memory
from genorisk.transfer.scoring import apply_scores

if TYPE_CHECKING:
    from genorisk.studies.population.population import Comparison

_USUAL_MEMORY = 4 << 30  # Larger batches are hardly faster, so more is used only if --memory offers it.
_BYTES_PER_VARIANT, _SHARE_FOR_VARIANTS = 250, 0.3  # A score's row, its match and its terms.
_BYTES_PER_SUM, _SHARE_FOR_SUMS = 72, 0.15  # For each person, score and thread.
_MOST_LISTED_VARIANTS = 1_000_000
_MOST_ON_PAGES = 20


class PredictionRun:
    """`predictions` grows with each batch. With `all_variants` each keeps its table of variants, however many."""

    def __init__(self, paths: Sequence[Path], options: PredictOptions, ledger: Ledger, all_variants: bool) -> None:
        self.options, self.ledger, self.keeps_variants = options, ledger, True
        self.predictions: dict[str, Prediction] = {}
        self._paths, self._all_variants, self._absent = paths, all_variants, absent_sites(options)
        self._memory = options.memory or min(available_memory(), _USUAL_MEMORY)
        self._source = open_population(options, options.scratch, ledger)
        self._target: Genotypes | None = None
        self._predictor: Predictor | None = None
        self._seen: list[RiskModel] = []
        self._n_variants = 0
        self._shared: dict[tuple[str, str], pl.Series] = {}

    @property
    def variants_at_once(self) -> float:
        return _SHARE_FOR_VARIANTS * self._memory / _BYTES_PER_VARIANT

    @property
    def population(self) -> "Comparison | None":
        return self._predictor.population if self._predictor else None

    @property
    def population_name(self) -> str | None:
        return self._source.name if self._source else None

    def add(self, models: dict[str, RiskModel]) -> list[tuple[str, InputError]]:
        """Score a batch, which is emptied so that its memory is free for the next. Returns those that failed."""
        self._check(models)
        target = self._opened([model.score for model in models.values()])
        predictor = self._predictor_for(target, [model.score for model in models.values()])
        per_score = _BYTES_PER_SUM * target.n_people * (1 + parallel.thread_count())
        names, size = list(models), max(int(_SHARE_FOR_SUMS * self._memory / per_score), 1)
        parts = ({name: models.pop(name) for name in names[i : i + size]} for i in range(0, len(names), size))
        return [failure for part in parts for failure in self._one_pass(part, target, predictor)]

    def _check(self, models: dict[str, RiskModel]) -> None:
        """The options must suit all the models so far, of which only the kinds need be remembered."""
        self._seen += [replace(model, score=Score(model.score.name, pl.DataFrame())) for model in models.values()]
        check_risk_is_possible(self._seen, self.options)
        if self.options.pages and len(self._seen) > _MOST_ON_PAGES:
            raise InputError(f"A person's page holds up to {_MOST_ON_PAGES} scores. Give fewer, or leave out --pages.")

    def _opened(self, scores: list[Score]) -> Genotypes:
        """Files that were read only in part are read again for each batch."""
        if self._target is None or self._target.unread:
            self._target = None
            if self.options.reference:  # Any typed variant may guide the imputation, so all are read.
                self._target = open_genotypes(self._paths, self.ledger, self.options)
            else:
                ancestry = [] if self._predictor else as_wanted(self._source, self.options.chain)
                self._target = open_target(self._paths, [*scores, *ancestry], self.options, self.ledger)
        return self._target

    def _predictor_for(self, target: Genotypes, scores: list[Score]) -> Predictor:
        options, ledger = self.options, self.ledger
        if self._predictor is None:
            wanted = chosen_people(target, options, None, ledger)
            rates = PopulationRates.read(options, target.people, wanted, ledger)
            saving = bool(options.save_population)
            population = compare_with(self._source, target, wanted, self._absent, options.chain, ledger, saving)
            self._predictor = Predictor(target.people, wanted, options, ledger, rates, None, population)
        people = np.flatnonzero(self._predictor.wanted)
        return replace(self._predictor, imputer=open_imputer(target, scores, people, options, options.seed, ledger))

    def _one_pass(
        self, models: dict[str, RiskModel], target: Genotypes, predictor: Predictor
    ) -> Iterator[tuple[str, InputError]]:
        scores = [model.score for model in models.values()]
        results = apply_scores(scores, target, self.options.min_coverage, self._absent, predictor.imputer)
        for (name, model), scored in zip(models.items(), results, strict=True):
            if isinstance(scored, InputError):
                yield name, scored
                continue
            try:
                self._keep(name, predictor.predict(name, model, scored))
            except InputError as error:
                if model.calibration:  # Its covariates are at fault, which is for the user to mend.
                    raise
                yield name, error.with_traceback(None)

    def _keep(self, name: str, prediction: Prediction) -> None:
        self._n_variants += len(prediction.variants)
        is_many = not self._all_variants and self.predictions and self._n_variants > _MOST_LISTED_VARIANTS
        if self.keeps_variants and is_many:
            self.keeps_variants = False
            self.predictions = {key: replace(item, variants=pl.DataFrame()) for key, item in self.predictions.items()}
            self.ledger.note(
                f"The scores have over {_MOST_LISTED_VARIANTS:,} variants, so what became of them is counted but not "
                "listed. For the list, score one alone: its result is the same."
            )
        variants = prediction.variants if self.keeps_variants else pl.DataFrame()
        people = pl.DataFrame([self._held_once(column) for column in prediction.people.fill_nan(None)])
        self.predictions[name] = replace(prediction, people=people, variants=variants)

    def _held_once(self, column: pl.Series) -> pl.Series:
        """IDs and empty columns are the same for every score."""
        if column.name in ("FID", "IID", "similar_to") or column.null_count() == len(column):
            first = self._shared.setdefault((column.name, str(column.dtype)), column)
            return first if first.equals(column) else column
        return column
