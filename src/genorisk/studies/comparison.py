"""Many models, tested on the same people."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from genorisk.cohort.cleaning import Cleaned
from genorisk.errors import InputError
from genorisk.fitting.fit import Fit, fit
from genorisk.fitting.predicting import predict_people
from genorisk.model import RiskRequest
from genorisk.options.comparison import CompareOptions
from genorisk.outcomes.figures import Accuracy, Estimate
from genorisk.outcomes.predictions import ADJUSTED_BASELINE, ADJUSTED_MODEL, MODEL, Predictions
from genorisk.runtime import parallel
from genorisk.selection.association import Association, associate
from genorisk.studies.entries import ON_ALL, ON_TRAINING, Entry, fit_entries, leakage_study
from genorisk.studies.holdout import hold_out
from genorisk.studies.outside.evidence import Evidence
from genorisk.studies.provenance import Account
from genorisk.studies.training import TrainingStudy, Trial, conclude
from genorisk.studies.validation.overlap import Overlap

_SAME = 1e-4  # In log-odds or residual SDs: closer than the solvers are asked to come.


@dataclass(frozen=True)
class ExternalTest:
    """Each entry's predictions and accuracy in a second cohort; None where too few of its variants are there."""

    n: int
    tested: list[Predictions | None]
    accuracies: list[Accuracy | None]
    overlap: Overlap
    account: Account

    @property
    def headlines(self) -> list[Estimate]:
        return [accuracy.headline if accuracy else Estimate() for accuracy in self.accuracies]

    def columns(self, name: str) -> pl.DataFrame:
        """What it adds to the table of models, whose headline measure is `name`."""
        rows = [
            headline.as_columns(f"external_{name}") | {"external_loglik": accuracy and accuracy.loglik.value}
            for headline, accuracy in zip(self.headlines, self.accuracies, strict=True)
        ]
        return pl.DataFrame(rows, infer_schema_length=None).cast(pl.Float64).fill_nan(None)

    def as_json(self) -> dict[str, Any]:
        return {"n": self.n, "overlap": asdict(self.overlap), **self.account.as_json()}


@dataclass(frozen=True)
class Comparison:
    """`best` is the entry that cross-validation recommends, and `study` its whole evaluation.

    tested: each entry's predictions of the test people. final: each entry as it would be saved.
    table, paired, leakage: what the files of those names hold.
    scan: of the training people, for the preset whose paper shows one.
    """

    options: CompareOptions
    entries: list[Entry]
    tested: list[Predictions]
    final: list[Fit]
    best: int
    study: TrainingStudy
    table: pl.DataFrame
    paired: pl.DataFrame
    leakage: pl.DataFrame | None
    scan: Association | None
    external: ExternalTest | None = None

    @property
    def recommended(self) -> Entry:
        return self.entries[self.best]

    @cached_property
    def same_as(self) -> list[int]:
        """For each entry, the first that is the same model: as many variants, and the same predictions."""
        sizes, linear = self.table["n_variants"].to_list(), [part.linear[MODEL] for part in self.tested]
        tolerance = _SAME * self.tested[0].outcome.unit
        firsts: list[int] = []
        found: list[int] = []

        def alike(a: int, b: int) -> bool:
            return sizes[a] == sizes[b] and np.abs(linear[a] - linear[b]).max() < tolerance

        for index in range(len(linear)):
            found.append(next((first for first in firsts if alike(first, index)), index))
            if found[-1] == index:
                firsts.append(index)
        return found

    def with_external(self, external: ExternalTest) -> Self:
        table = self.table.hstack(external.columns(self.study.evaluation.test.name))
        return replace(self, table=table, external=external)

    def as_json(self) -> dict[str, Any]:
        """What `metrics.json` holds."""
        return self.study.as_json() | {
            "recommended": self.recommended.name,
            "models": self.table.to_dicts(),
            "leakage": None if self.leakage is None else self.leakage.to_dicts(),
            "external": self.external and self.external.as_json(),
        }


def compare_and_test(
    cleaned: Cleaned, listed: np.ndarray | None, options: CompareOptions, request: RiskRequest, evidence: Evidence
) -> Comparison:
    cohort, everyone = cleaned.cohort, np.flatnonzero(cleaned.cohort.included)
    split = hold_out(cohort, listed, options.test_fraction, options)
    entries = fit_entries(cohort, split.training, options, request, evidence)
    tested = list(parallel.imap(lambda entry: predict_people(entry.fit, split.test), entries, "Testing"))
    # The test people have no say in this.
    best = int(np.argmax([entry.fit.cv_loglik for entry in entries]))
    final = [entry.fit for entry in entries]
    if options.refit and (options.external or not entries[best].snps):
        again = fit_entries(cohort, everyone, replace(options, leakage=False), request, evidence)
        refitted = {entry.name: entry.fit for entry in again}
        final = [refitted.get(entry.name, entry.fit) for entry in entries]
    elif options.refit:
        sourcing = evidence.scores_for if entries[best].fit.outside else None
        final[best] = fit(cohort, everyone, entries[best].options, request, sourcing)
    paired = paired_tests([entry.name for entry in entries], tested)
    trial = Trial(entries[best].fit, final[best], tested[best], sources=entries[-1].fit.sets.sources)
    return Comparison(
        options=options,
        entries=entries,
        tested=tested,
        final=final,
        best=best,
        study=conclude(cleaned, trial, options),
        table=_table(entries, tested, best, paired),
        paired=paired,
        leakage=_leakage_table(entries[0].fit, split.test, options) if options.leakage else None,
        scan=_scan(entries[0].fit, options) if options.preset == "choi" else None,
    )


def _scan(fitted: Fit, options: CompareOptions) -> Association:
    sets, people = fitted.sets, fitted.sets.people
    return associate(sets.cohort, people, sets.design.matrix[people], sets.ancestry.components[people], options)


def paired_tests(names: list[str], tested: list[Predictions]) -> pl.DataFrame:
    """Paired t-tests on the same people's log-likelihoods, for every two models."""
    from scipy.special import stdtr

    logliks = np.array([part.outcome.log_likelihoods(part.linear[MODEL]) for part in tested])
    first, second = np.triu_indices(len(logliks), 1)
    n, covariance, totals = logliks.shape[1], np.cov(logliks), logliks.sum(axis=1)
    variance = np.diag(covariance)[first] + np.diag(covariance)[second] - 2 * covariance[first, second]
    error = np.sqrt(n * np.maximum(variance, 0))
    if (families := tested[0].families).any_related:
        centred = logliks - logliks.mean(axis=1, keepdims=True)
        error *= [families.widening(centred[a] - centred[b]) for a, b in zip(first, second, strict=True)]
    gap, labels = totals[first] - totals[second], pl.Series(names)
    p = np.where(error > 1e-5, 2 * stdtr(n - 1, -np.abs(gap) / np.maximum(error, 1e-5)), np.nan)
    columns = {"first": labels[first], "second": labels[second], "difference": gap, "error": error, "p": p}
    return pl.DataFrame(columns).fill_nan(None)


def _table(entries: list[Entry], tested: list[Predictions], best: int, paired: pl.DataFrame) -> pl.DataFrame:
    rows = list(parallel.imap(lambda i: _row(entries[i], tested[i], i == best), range(len(entries))))
    name = entries[best].name
    against = paired.filter((pl.col("first") == name) | (pl.col("second") == name))
    against = against.select(name=pl.when(first=name).then("second").otherwise("first"), p_versus_recommended="p")
    table = pl.DataFrame(rows, infer_schema_length=None).fill_nan(None)
    return table.join(against, on="name", how="left", maintain_order="left")


def _row(entry: Entry, tested: Predictions, recommended: bool) -> dict[str, Any]:
    settings, details = entry.fit.tuning.best.settings, entry.fit.tuning.best.final.details
    measures = tested.outcome.measures
    test, gain = measures.accuracy(tested, MODEL), measures.difference(tested, ADJUSTED_MODEL, ADJUSTED_BASELINE)
    return {
        "name": entry.name,
        "recommended": recommended,
        "snps": entry.snps or None,
        "method": entry.fit.recipe.name if entry.snps else None,
        "top": str(settings["top"]) if "top" in settings else None,
        **{key: settings[key] for key in ("select", "min_folds") if key in settings},
        **{key: details[key] for key in ("candidates", "selected") if key in details},
        **_fit_figures(entry.fit),
        **test.loglik.as_columns("test_loglik"),
        **test.headline.as_columns(f"test_{test.name}"),
        **gain.headline.as_columns(f"gain_{gain.name}"),
        **{f"test_{name}": test.others[name].value for name in ("brier", "rmse") if name in test.others},
        "test_calibration_slope": test.calibration_slope.value,
    }


def _fit_figures(fitted: Fit) -> dict[str, Any]:
    """Its size, and how it does in cross-validation and on the people it was fitted to. Both are optimistic."""
    people = fitted.sets.people
    outcome, in_sample = fitted.outcome.take(people), fitted.modelled(MODEL, people, fitted.everyone.whole[people])
    return {
        "n_variants": fitted.whole_score().n_variants,
        "cv_loglik": fitted.cv_loglik,
        "training_loglik": float(outcome.log_likelihoods(in_sample.linear).sum()),
        f"training_{outcome.measures.name}": outcome.measures.headline(outcome, in_sample.linear),
    }


def check_comparison(options: CompareOptions) -> None:
    if options.outer_folds or options.test_fraction == 0:
        raise InputError("compare tests every model on one held-out set. Use --test-fraction or --test-ids.")
    if options.preset and (options.scores or options.gwas):
        raise InputError("A preset repeats a paper, which used no --scores or --gwas. Leave out one or the other.")
    if not options.external and (options.external_pheno or options.reference or options.map):
        raise InputError("--external-pheno, --reference and --map describe the cohort of --external. Give that too.")


def _leakage_table(null: Fit, test: np.ndarray, options: CompareOptions) -> pl.DataFrame:
    rows = []
    for way, fits in leakage_study(null, test, options).items():
        for size, fitted in fits.items():
            accuracy = null.outcome.measures.accuracy(predict_people(fitted, test), MODEL)
            leaky = {"preselection": way, "leaky": way in (ON_TRAINING, ON_ALL), "top": size}
            tested = {"test_loglik": accuracy.loglik.value, f"test_{accuracy.name}": accuracy.headline.value}
            rows.append(leaky | _fit_figures(fitted) | tested)
    return pl.DataFrame(rows)


def variant_use(comparison: Comparison) -> pl.DataFrame:
    """Which variants each model uses, by their rank in the scan of all training people."""
    ranked = comparison.entries[0].fit.sets.screen.rankings[-1].rows
    ids = comparison.study.cohort.genotypes.variants["id"]
    parts = []
    for entry in comparison.entries:
        if entry.snps and entry.fit.recipe.name not in ("bayes", "auto"):
            used = np.flatnonzero(np.isin(ranked, entry.fit.tuning.best.final.rows))
            parts.append(
                pl.DataFrame({"rank": used + 1, "id": ids[ranked[used]]}).select(
                    pl.lit(entry.name).alias("model"), pl.all()
                )
            )
    return pl.concat(parts) if parts else pl.DataFrame()
