"""The entries of a contest, tested on the same people."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from genorisk.cohort.cleaning import Cleaned
from genorisk.errors import InputError
from genorisk.fitting.fit import Fit, fit
from genorisk.metrics import Predictions
from genorisk.metrics.accuracy import accuracy, difference
from genorisk.metrics.discrimination import auc
from genorisk.metrics.predictions import ADJUSTED_BASELINE, ADJUSTED_MODEL, MODEL
from genorisk.options.comparison import CompareOptions
from genorisk.regression import log_likelihoods
from genorisk.runtime import parallel
from genorisk.studies.entries import NO_SNPS, ON_ALL, ON_TRAINING, Entry, leakage_study, run_contest
from genorisk.studies.holdout import hold_out
from genorisk.studies.training import TrainingStudy


@dataclass(frozen=True)
class Comparison:
    """`best` is the entry that cross-validation recommends, and `study` its whole evaluation.

    tested: each entry's predictions of the test people. final: each entry as it would be saved.
    """

    options: CompareOptions
    entries: list[Entry]
    tested: list[Predictions]
    best: int
    study: TrainingStudy
    leakage: pl.DataFrame | None
    final: list[Fit]

    @cached_property
    def paired(self) -> pl.DataFrame:
        """Paired t-tests on the test people's log-likelihoods, for every two entries."""
        from scipy.special import stdtr

        logliks = np.array([log_likelihoods(part.status, part.log_odds[MODEL]) for part in self.tested])
        first, second = np.triu_indices(len(logliks), 1)
        n, covariance, totals = logliks.shape[1], np.cov(logliks), logliks.sum(axis=1)
        error = np.sqrt(
            n * np.maximum(np.diag(covariance)[first] + np.diag(covariance)[second] - 2 * covariance[first, second], 0)
        )
        if (families := self.tested[0].families).any_related:
            centred = logliks - logliks.mean(axis=1, keepdims=True)
            error *= [families.widening(centred[a] - centred[b]) for a, b in zip(first, second, strict=True)]
        gap, names = totals[first] - totals[second], pl.Series([entry.name for entry in self.entries])
        p = np.where(error > 1e-5, 2 * stdtr(n - 1, -np.abs(gap) / np.maximum(error, 1e-5)), np.nan)
        return pl.DataFrame(
            {"first": names[first], "second": names[second], "difference": gap, "error": error, "p": p}
        ).fill_nan(None)

    @cached_property
    def table(self) -> pl.DataFrame:
        rows = list(parallel.imap(self._row, range(len(self.entries))))
        name = self.entries[self.best].name
        against = self.paired.filter((pl.col("first") == name) | (pl.col("second") == name))
        against = against.select(name=pl.when(first=name).then("second").otherwise("first"), p_versus_recommended="p")
        return pl.DataFrame(rows, infer_schema_length=None).join(against, on="name", how="left", maintain_order="left")

    def _row(self, index: int) -> dict[str, Any]:
        entry, tested = self.entries[index], self.tested[index]
        settings, details = entry.fit.candidate.settings, entry.fit.candidate.final.details
        test, gain = accuracy(tested, MODEL), difference(tested, ADJUSTED_MODEL, ADJUSTED_BASELINE)
        row: dict[str, Any] = {
            "name": entry.name,
            "recommended": index == self.best,
            "snps": entry.snps or None,
            "method": entry.fit.method if index else None,
            "top": str(settings["top"]) if "top" in settings else None,
            **{key: settings[key] for key in ("select", "min_folds") if key in settings},
            **{key: details[key] for key in ("candidates", "selected") if key in details},
            **_fit_figures(entry.fit),
        }
        for name, figures, key in (
            ("test_loglik", test, "loglik"),
            ("test_auc", test, "auc"),
            ("gain_auc", gain, "auc"),
        ):
            row |= {name: figures[key], f"{name}_low": figures[f"{key}_ci"][0], f"{name}_high": figures[f"{key}_ci"][1]}
        return row | {"test_brier": test["brier"], "test_calibration_slope": test["calibration_slope"]}


def _fit_figures(fitted: Fit) -> dict[str, Any]:
    """Its size, and how it does in cross-validation and on the people it was fitted to. Both are optimistic."""
    sets, candidate = fitted.sets, fitted.candidate
    in_sample = fitted.probabilities.log_odds(sets.design, sets.people, fitted.slope * candidate.final.scores[0])[MODEL]
    return {
        "n_variants": len(candidate.final.rows) * (fitted.slope > 0),
        "cv_loglik": fitted.cv_loglik,
        "training_loglik": float(log_likelihoods(sets.status, in_sample).sum()),
        "training_auc": auc(sets.status, in_sample),
    }


def compare_and_test(cleaned: Cleaned, listed: np.ndarray | None, options: CompareOptions) -> Comparison:
    cohort, everyone = cleaned.cohort, np.flatnonzero(cleaned.cohort.included)
    split = hold_out(cohort, listed, options.test_fraction, options)
    entries = run_contest(cohort, split.training, options)
    tested = list(parallel.imap(lambda entry: entry.fit.predict(split.test, options.prevalence), entries, "Testing"))
    # The test people have no say in this.
    best = int(np.argmax([entry.fit.cv_loglik for entry in entries]))
    final = [entry.fit for entry in entries]
    if options.refit and (options.external or not best):
        refitted = {entry.name: entry.fit for entry in run_contest(cohort, everyone, replace(options, leakage=False))}
        final = [refitted.get(entry.name, entry.fit) for entry in entries]
    elif options.refit:
        final[best] = fit(cohort, everyone, entries[best].fit.sets.options)
    study = TrainingStudy(cleaned, options, entries[best].fit, final[best], tested[best], []).concluded()
    leakage = _leakage_table(entries[0].fit, split.test, options) if options.leakage else None
    return Comparison(options, entries, tested, best, study, leakage, final)


def check_comparison(options: CompareOptions) -> None:
    if options.outer_folds or options.test_fraction == 0:
        raise InputError("compare tests every model on one held-out set. Use --test-fraction or --test-ids.")
    if options.scores:
        raise InputError("--scores is for train. Use validate to test a published score on the same people.")
    if not options.external and (options.external_pheno or options.reference or options.map):
        raise InputError("--external-pheno, --reference and --map describe the cohort of --external. Give that too.")


def _leakage_table(null: Fit, test: np.ndarray, options: CompareOptions) -> pl.DataFrame:
    rows = []
    for way, fits in leakage_study(null.sets, test, options).items():
        for size, fitted in fits.items():
            figures = accuracy(fitted.predict(test), MODEL)
            leaky = {"preselection": way, "leaky": way in (ON_TRAINING, ON_ALL), "top": size}
            rows.append(leaky | _fit_figures(fitted) | {"test_loglik": figures["loglik"], "test_auc": figures["auc"]})
    return pl.DataFrame(rows)


def variant_use(comparison: Comparison) -> pl.DataFrame:
    """Which variants each model uses, by their rank in the scan of all training people."""
    ranked = comparison.entries[0].fit.sets.screen.rankings[-1].rows
    ids = comparison.study.cohort.genotypes.variants["id"]
    parts = []
    for entry in comparison.entries:
        if entry.name != NO_SNPS and entry.fit.method not in ("bayes", "auto"):
            used = np.flatnonzero(np.isin(ranked, entry.fit.candidate.final.rows))
            parts.append(
                pl.DataFrame({"rank": used + 1, "id": ids[ranked[used]]}).select(
                    pl.lit(entry.name).alias("model"), pl.all()
                )
            )
    return pl.concat(parts) if parts else pl.DataFrame()
