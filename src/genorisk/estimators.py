"""A scikit-learn classifier. Nothing else imports this module, so scikit-learn stays optional."""

import warnings
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import polars as pl

try:
    from sklearn.base import BaseEstimator, ClassifierMixin
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, check_non_negative, validate_data
except ImportError as error:
    raise ImportError("RiskClassifier needs scikit-learn: pip install 'genorisk[sklearn]'") from error

from genorisk.cohort.cleaning import clean_people
from genorisk.commands.predict import predict
from genorisk.errors import InputError, people_text
from genorisk.fitting.fit import fit
from genorisk.fitting.predicting import build_model
from genorisk.formats.genotypes.arrays import from_arrays
from genorisk.genotypes import Genotypes
from genorisk.inputs.cohort import load_cohort
from genorisk.inputs.paths import as_paths
from genorisk.inputs.risk import risk_request
from genorisk.jobs.job import running
from genorisk.options.training import TrainOptions
from genorisk.runtime.forks import fork_safe

_FEWEST_IN_CLASS = 5
_FAMILY = "family"


class RiskClassifier(ClassifierMixin, BaseEstimator):
    """What `train` does to its training people. QC, pre-selection and tuning all happen in `fit`, so nothing leaks.

    X has a row for each person and a column for each variant: copies of an allele from 0 to 2, NaN if missing.
    `covariates` lists the columns, by number or name, that are instead numeric, unpenalised predictors.
    The other parameters are options of `genorisk train`, and `options` holds any more of them.

    After `fit`: `model_` is the `RiskModel`, `coef_` (1, columns) the weight per copy of each variant, and `notes_`
    says what was dropped. Probabilities are those of the study, at its share of cases.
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
        tags.input_tags.allow_nan = tags.input_tags.positive_only = True
        tags.classifier_tags.multi_class = False
        return tags

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """The second of `classes_` is the cases. People of one of the `groups` stay in one fold."""
        self.__dict__.update(vars(self._fitted(X, y, groups)))  # In a forked process, that is a copy.
        return self

    @fork_safe
    def _fitted(self, X: Any, y: Any, groups: Any) -> Self:
        X, y = validate_data(self, X, y, dtype=[np.float32, np.float64, np.int8], ensure_all_finite="allow-nan")
        check_classification_targets(y)
        self.classes_, status = np.unique(y, return_inverse=True)
        if len(self.classes_) != 2:
            raise InputError(f"Only binary classification is supported, and y has {len(self.classes_)} class(es).")
        names = list(getattr(self, "feature_names_in_", []))
        self._covariates = [names.index(c) if isinstance(c, str) else c % X.shape[1] for c in self.covariates]
        self._variants = np.setdiff1d(np.arange(X.shape[1]), self._covariates)
        self._scale = np.fmax(np.fmax.reduce(X, axis=0)[self._variants] / np.float32(2), 1)
        genotypes, table = self._inputs(X, status)
        self.coef_, self._case_fraction = np.zeros((1, X.shape[1])), status.mean()
        self.model_, self.notes_ = None, []
        if (fewest := int(np.bincount(status).min())) < _FEWEST_IN_CLASS:
            warnings.warn(f"One class has only {fewest} people, so only the share of cases is learnt.", stacklevel=4)
            return self
        given = {"method": self.method, "top": self.top, "folds": min(self.folds, fewest), "seed": self.seed}
        given |= {"covariates": table.columns[1:], "threads": self.threads, "quiet": True}
        if groups is not None:
            table = table.with_columns(pl.Series(_FAMILY, np.unique(groups, return_inverse=True)[1] + 1))
            given["groups"] = _FAMILY
        options = TrainOptions.of(given | {"covar": table} | (self.options or {}))
        with running(options):
            cohort = clean_people(load_cohort(as_paths([genotypes]), options), options).cohort
            self.model_ = build_model(fit(cohort, np.flatnonzero(cohort.included), options, risk_request(options)))
        ledger, rows = cohort.ledger, self.model_.variants["id"].cast(pl.Int64).to_numpy()
        self.coef_[0, self._variants[rows]] = self.model_.variants["weight"].to_numpy() / self._scale[rows]
        losses = [f"{people_text(loss.people)} left out: {loss.reason}" for loss in ledger.losses]
        self.notes_ = [*ledger.notes, *losses, *ledger.cautions]
        return self

    @fork_safe
    def predict_proba(self, X: Any) -> np.ndarray:
        """(people, 2). A missing call takes the training mean."""
        check_is_fitted(self)
        X = validate_data(self, X, reset=False, dtype=[np.float32, np.float64, np.int8], ensure_all_finite="allow-nan")
        genotypes, table = self._inputs(X)
        case = np.full(len(X), self._case_fraction)
        if self.model_:
            options = {"covar": table, "min_coverage": 0, "no_ancestry": True, "threads": self.threads, "quiet": True}
            result = predict(self.model_, genotypes, out=None, **options)
            if result.scores["study_probability"].has_nulls():
                raise InputError(" ".join(result.ledger.cautions))
            case = result.scores["study_probability"].to_numpy()
        return np.c_[1 - case, case]

    def predict(self, X: Any) -> np.ndarray:
        """The likelier class."""
        likelier = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likelier]

    def _inputs(self, X: np.ndarray, status: np.ndarray | None = None) -> tuple[Genotypes, pl.DataFrame]:
        copies = X[:, self._variants] if self._covariates else X
        check_non_negative(np.fmin(np.fmin.reduce(copies, axis=0), 0), type(self).__name__)
        if (self._scale > 1).any() or (copies > 2).any():
            warnings.warn(
                "X has values above 2, which are not copies of an allele, so those columns were scaled down to fit. "
                "Write NaN for a missing call, and list other predictors in covariates.",
                stacklevel=4,
            )
            copies = np.minimum(copies / self._scale, 2)
        genotypes = from_arrays(copies, variants=range(copies.shape[1]), status=status)
        columns = {f"x{column}": X[:, column].astype(float) for column in self._covariates}
        return genotypes, genotypes.people.select(IID="iid").with_columns(**columns)
