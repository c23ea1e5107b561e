"""scikit-learn estimators, one for each outcome. Nothing else imports this module, so scikit-learn stays optional."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import polars as pl

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_consistent_length, check_is_fitted, check_non_negative, validate_data
except ImportError as error:
    raise ImportError("genorisk's estimators need scikit-learn: pip install 'genorisk[sklearn]'") from error

from genorisk.cohort.cleaning import clean_people
from genorisk.commands.predict import predict
from genorisk.errors import InputError, people_text
from genorisk.fitting.fit import fit
from genorisk.fitting.predicting import build_model
from genorisk.formats.genotypes.arrays import from_arrays
from genorisk.formats.tables.values import Column
from genorisk.genotypes import Genotypes
from genorisk.inputs.cohort import open_cohort
from genorisk.inputs.paths import as_paths
from genorisk.inputs.risk import risk_request
from genorisk.jobs.job import running
from genorisk.model import RiskModel
from genorisk.options.training import TrainOptions
from genorisk.outcomes import Binary, Outcome, Quantitative, Survival
from genorisk.runtime.forks import fork_safe

_FEWEST = 5
_FAMILY, _ENTRY = "family", "entry"
_GENOTYPES: dict[str, Any] = {"dtype": [np.float32, np.float64, np.int8], "ensure_all_finite": "allow-nan"}


class _RiskEstimator(BaseEstimator, ABC):
    """What `train` does to its training people. QC, pre-selection and tuning all happen in `fit`, so nothing leaks.

    X has a row for each person and a column for each variant: copies of an allele from 0 to 2, NaN if missing.
    `covariates` lists the columns, by number or name, that are instead numeric, unpenalised predictors.
    The other parameters are options of `genorisk train`, and `options` holds any more of them.

    After `fit`: `model_` is the `RiskModel`, `coef_` the weight per copy of each variant, and `notes_` says what was
    dropped.
    """

    def __init__(
        self,
        method: str = "auto",
        top: Any = None,
        folds: int = 10,
        covariates: Sequence[int | str] = (),
        seed: int = 1,
        threads: int | None = None,
        options: dict[str, Any] | None = None,
    ) -> None:
        self.method, self.top, self.folds, self.covariates = method, top, folds, covariates
        self.seed, self.threads, self.options = seed, threads, options

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.positive_only = tags.target_tags.required = True
        return tags

    @abstractmethod
    def _validated(self, X: Any, y: Any) -> tuple[np.ndarray, Outcome]:
        """X as an array, and y as an outcome."""

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """People of one of the `groups` stay in one fold."""
        self.__dict__.update(vars(self._fitted(X, y, groups)))  # In a forked process, that is a copy.
        return self

    @fork_safe
    def _fitted(self, X: Any, y: Any, groups: Any) -> Self:
        X, outcome = self._validated(X, y)
        names = list(getattr(self, "feature_names_in_", []))
        self._covariates = [names.index(c) if isinstance(c, str) else c % X.shape[1] for c in self.covariates]
        self._variants = np.setdiff1d(np.arange(X.shape[1]), self._covariates)
        self._scale = np.fmax(np.fmax.reduce(X, axis=0)[self._variants] / np.float32(2), 1)
        genotypes, table = self._inputs(X)
        weights = np.zeros(X.shape[1])
        self.coef_ = weights[None] if isinstance(outcome, Binary) else weights  # As in scikit-learn's linear models.
        self.model_: RiskModel | None = None
        self.notes_: list[str] = []
        if outcome.fewest < _FEWEST:
            warnings.warn(f"{outcome.describe()} give too little to compare, so no weight is learnt.", stacklevel=4)
            return self
        given = {"method": self.method, "top": self.top, "folds": min(self.folds, outcome.fewest), "seed": self.seed}
        given |= {"covariates": table.columns[1:], "threads": self.threads, "quiet": True}
        if groups is not None:
            table = table.with_columns(pl.Series(_FAMILY, np.unique(groups, return_inverse=True)[1] + 1))
            given["groups"] = _FAMILY
        self._learn(genotypes, outcome, TrainOptions.of(given | {"covar": table} | (self.options or {})))
        assert self.model_
        rows = self.model_.variants["id"].cast(pl.Int64).to_numpy()
        weights[self._variants[rows]] = self.model_.variants["weight"].to_numpy() / self._scale[rows]
        return self

    def _learn(self, genotypes: Genotypes, outcome: Outcome, options: TrainOptions) -> None:
        """The outcome never passes through text, where -9 would stand for a missing value."""
        with running(options):
            files = open_cohort(as_paths([genotypes]), options)
            cohort = replace(files.base, trait="status" if isinstance(outcome, Binary) else "y", outcome=outcome)
            if isinstance(outcome, Survival) and outcome.entry_column:
                cohort = replace(cohort, table=pl.DataFrame([*cohort.table, pl.Series(_ENTRY, outcome.entry)]))
            cohort = clean_people(files.complete(files.listed(cohort), options), options).cohort
            fitted = fit(cohort, np.flatnonzero(cohort.included), options, risk_request(options))
            self.model_ = build_model(fitted)
        ledger = cohort.ledger
        losses = [f"{people_text(loss.people)} left out: {loss.reason}" for loss in ledger.losses]
        self.notes_ = [*ledger.notes, *losses, *ledger.cautions, *fitted.outcome.take(fitted.sets.people).cautions()]

    def _inputs(self, X: np.ndarray) -> tuple[Genotypes, pl.DataFrame]:
        copies = X[:, self._variants] if self._covariates else X
        check_non_negative(np.fmin(np.fmin.reduce(copies, axis=0), 0), type(self).__name__)
        if (self._scale > 1).any() or (copies > 2).any():
            warnings.warn(
                "X has values above 2, which are not copies of an allele, so those columns were scaled down to fit. "
                "Write NaN for a missing call, and list other predictors in covariates.",
                stacklevel=4,
            )
            copies = np.minimum(copies / self._scale, 2)
        genotypes = from_arrays(copies, variants=range(copies.shape[1]))
        columns = {f"x{column}": X[:, column].astype(float) for column in self._covariates}
        return genotypes, genotypes.people.select(IID="iid").with_columns(**columns)

    def _new_people(self, X: Any) -> tuple[Genotypes, pl.DataFrame]:
        check_is_fitted(self)
        return self._inputs(validate_data(self, X, reset=False, **_GENOTYPES))

    def _column(self, name: str, genotypes: Genotypes, table: pl.DataFrame, **options: Any) -> np.ndarray:
        """One column of what `predict` gives. A missing call takes the training mean."""
        assert self.model_
        options |= {"covar": table, "min_coverage": 0, "no_ancestry": True, "threads": self.threads, "quiet": True}
        result = predict(self.model_, genotypes, out=None, **options)
        if result.scores[name].has_nulls():
            raise InputError(" ".join(result.ledger.cautions or result.ledger.notes))
        return result.scores[name].to_numpy(writable=True)


class RiskClassifier(ClassifierMixin, _RiskEstimator):
    """For a disease. The second of `classes_` is the cases, and probabilities are those of the study."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _validated(self, X: Any, y: Any) -> tuple[np.ndarray, Outcome]:
        X, y = validate_data(self, X, y, **_GENOTYPES)
        check_classification_targets(y)
        self.classes_, status = np.unique(y, return_inverse=True)
        if len(self.classes_) != 2:
            raise InputError(f"Only binary classification is supported, and y has {len(self.classes_)} class(es).")
        self._case_fraction = status.mean()
        return X, Binary(status.astype(float))

    @fork_safe
    def predict_proba(self, X: Any) -> np.ndarray:
        """(people, 2)."""
        genotypes, table = self._new_people(X)
        case = np.full(len(table), self._case_fraction)
        if self.model_:
            case = self._column("study_probability", genotypes, table)
        return np.c_[1 - case, case]

    def predict(self, X: Any) -> np.ndarray:
        """The likelier class."""
        likelier = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likelier]


class RiskRegressor(RegressorMixin, _RiskEstimator):
    """For a quantitative trait. `score` is R²."""

    def _validated(self, X: Any, y: Any) -> tuple[np.ndarray, Outcome]:
        X, y = validate_data(self, X, y, y_numeric=True, **_GENOTYPES)
        self._mean = float(y.mean())
        return X, Quantitative(y.astype(float), rank_normalise=bool((self.options or {}).get("rank_normalise")))

    @fork_safe
    def predict(self, X: Any) -> np.ndarray:
        """On the trait's own scale."""
        genotypes, table = self._new_people(X)
        return self._column("prediction", genotypes, table) if self.model_ else np.full(len(table), self._mean)


class RiskSurvival(_RiskEstimator):
    """For time to event, by Cox regression. `score` is Harrell's C.

    y holds the event (1 or True, and 0 if censored), the time, and perhaps the time of entry, in that order: as the
    fields of a structured array, like scikit-survival's, or as columns. `options={"competing": 2}` names a code for a
    competing event.
    """

    def _validated(self, X: Any, y: Any) -> tuple[np.ndarray, Outcome]:
        outcome = self._outcome(y)
        X = validate_data(self, X, **_GENOTYPES)
        check_consistent_length(X, outcome.time)
        return X, outcome

    def _outcome(self, y: Any) -> Survival:
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        y = np.asarray(y)
        columns = np.array([y[name] for name in y.dtype.names] if y.dtype.names else y.T, float)
        if columns.ndim != 2 or len(columns) not in (2, 3) or not np.isfinite(columns).all():
            raise InputError("y needs the event, the time and perhaps the entry of each person, with none missing.")
        code, time, *entry = columns
        competing = code == float((self.options or {}).get("competing", np.nan))
        if not np.isin(code[~competing], (0, 1)).all():
            raise InputError(
                "The first column of y marks the event, with 1, or censoring, with 0; the time comes second. "
                "Name the code of a competing event as options={'competing': 2}."
            )
        start, column = (entry[0], _ENTRY) if entry else (np.zeros(len(time)), None)
        return Survival(time, start, (code == 1) & ~competing, competing, column)

    @fork_safe
    def predict(self, X: Any) -> np.ndarray:
        """The log hazard ratio, up to a constant: higher for an earlier event."""
        genotypes, table = self._new_people(X)
        if not self.model_:
            return np.zeros(len(table))
        score = self._column("score", genotypes, table.with_columns(pl.lit(None).alias(_ENTRY)))
        categories = [covariate.name for covariate in self.model_.covariates if covariate.levels]
        coded = table.with_columns(Column(table[name].cast(pl.String), "X").labels() for name in categories)
        linear = self.model_.applied_to(score, coded).linear
        if unknown := int(np.isnan(linear).sum()):
            raise InputError(f"{people_text(unknown, 'have')} a covariate that is missing, or unlike any in training.")
        return linear

    @fork_safe
    def predict_risk(self, X: Any, horizon: float, entry: Any = None) -> np.ndarray:
        """The chance of the event within `horizon` years: from each person's `entry`, if y had such times."""
        genotypes, table = self._new_people(X)
        if not self.model_:
            raise InputError("There were too few events to learn risks from.")
        if (entry is not None) != bool(getattr(self.model_.calibration, "entry_column", None)):
            raise InputError("Give entry if y had times of entry, and only then.")
        if entry is not None:
            table = table.with_columns(pl.Series(_ENTRY, np.broadcast_to(np.asarray(entry, float), len(table))))
        return self._column("risk", genotypes, table, horizon=horizon)

    def score(self, X: Any, y: Any) -> float:
        """Harrell's C, among the people who were followed after their entry."""
        outcome, linear = self._outcome(y), self.predict(X)
        check_consistent_length(linear, outcome.time)
        followed = outcome.time > outcome.entry
        return outcome.measures.headline(outcome.take(followed), linear[followed])
