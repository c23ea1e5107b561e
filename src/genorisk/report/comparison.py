"""The report of `compare`: the comparison, then the recommended model as `train` would show it."""

import shlex
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from genorisk.options.training import TrainOptions
from genorisk.outcomes.binary.curves import calibration_curve, roc_table
from genorisk.outcomes.predictions import MODEL
from genorisk.report import cohort_parts
from genorisk.report.choi import stability_tables
from genorisk.report.document import BLUE, GREY, VERMILION, Document, Figure, Part, Table, Text, log_axis
from genorisk.report.evaluation_parts import draw_calibration, draw_roc, series, stacked
from genorisk.report.training import training_report
from genorisk.report.wording import p_value
from genorisk.studies.comparison import Comparison, variant_use

_MOST_LISTED = 40
_PAPERS = {"kooperberg": "Kooperberg, LeBlanc and Obenchain (2010)", "choi": "Choi, Bae and Park (2016)"}


def comparison_report(
    comparison: Comparison, table: pl.DataFrame, variants: pl.DataFrame, verdict: list[str], genotypes: Sequence[str]
) -> Document:
    """`table` may add external figures to the comparison's, and `variants` genes to the saved model's."""
    options, alone = comparison.options, training_report(comparison.study, verdict, genotypes, variants)
    sections = dict(alone.sections)
    opening: dict[str, list[Part]] = {
        "The models compared": [
            *_overview(comparison, table),
            *(stability_tables(table) if options.preset == "choi" else []),
        ],
        "By the number of SNPs considered": _by_size(comparison, table) if options.preset == "kooperberg" else [],
        "Leakage": _leakage(comparison),
    }
    sections["Methods"] = [Text(_methods(comparison)), *sections["Methods"]]
    sections["To reproduce"] = cohort_parts.reproduction("compare", genotypes, options)
    if comparison.best:
        chosen = comparison.entries[comparison.best].options
        chosen = chosen if chosen.catalog_trait else replace(chosen, catalog=None, catalog_ancestries=None)
        own = TrainOptions(**{name: getattr(chosen, name) for name in vars(TrainOptions())})
        command = shlex.join(["genorisk", "train", *genotypes, *own.arguments(), "--out", "model"])
        sections["To reproduce"] += [Text("The recommended model alone:"), Text(command, code=True)]
    renamed = {"Accuracy": "Accuracy of the recommended model", "Tuning": "Its tuning", "The model": "Its weights"}
    sections = {renamed.get(title, title): parts for title, parts in sections.items()}
    return replace(alone, title=f"Models of {comparison.study.cohort.trait} compared", sections=opening | sections)


def _interval(row: dict[str, Any], name: str, form: str) -> str:
    return (
        "–"
        if row[name] is None
        else f"{row[name]:{form}} ({row[f'{name}_low']:{form}} to {row[f'{name}_high']:{form}})"
    )


def _overview(comparison: Comparison, table: pl.DataFrame) -> list[Part]:
    listed, which = table, "Every model"
    if len(table) > _MOST_LISTED:
        listed, which = (
            pl.concat([table[:1], table[1:].top_k(12, by="cv_loglik").sort("cv_loglik", descending=True)]),
            "The 12 best by cross-validation",
        )
    external = ["external_auc"] * ("external_auc" in table.columns)
    rows = [
        [
            row["name"] + " ★" * row["recommended"],
            f"{row['n_variants']:,}",
            f"{row['cv_loglik']:,.1f}",
            f"{row['test_loglik']:,.1f}",
            p_value(row["p_versus_recommended"]),
            *(_interval(row, name, ".3f") for name in ["test_auc", *external]),
        ]
        for row in listed.iter_rows(named=True)
    ]
    header = [
        "Model",
        "SNPs used",
        "CV log-likelihood",
        "Test log-likelihood",
        "p against ★",
        "Test AUC",
        *["External AUC"] * len(external),
    ]
    caption = (
        f"{which}. ★ is recommended: it has the best cross-validated (CV) log-likelihood, which is optimistic. "
        "p is the paired t-test on each test person's log-likelihood; paired.tsv has every pair."
    )
    shown = _highlights(comparison, table)
    curves = {name: roc_table(comparison.tested[i]).filter(model="model").drop("model") for name, i in shown.items()}
    calibrations = stacked({name: calibration_curve(comparison.tested[i], MODEL) for name, i in shown.items()}, "model")
    forest = listed.select("name", "recommended", "test_auc", "test_auc_low", "test_auc_high")
    return [
        Table(caption, header, rows),
        Figure(
            "compared_auc",
            "Test AUC, with 95% intervals.",
            forest,
            _draw_forest,
            wide=True,
            height=0.7 + 0.17 * len(listed),
        ),
        Figure("compared_roc", "Test ROC curves of some of the models.", stacked(curves, "model"), draw_roc),
        *(
            [Figure("compared_calibration", "Their calibration in the test set.", calibrations, draw_calibration)]
            if len(calibrations)
            else []
        ),
    ]


def _highlights(comparison: Comparison, table: pl.DataFrame) -> dict[str, int]:
    """A few models that differ: the best of each method by cross-validation, or the first paper's sizes."""
    indexed = table.with_row_index()[1:]
    if (
        comparison.options.preset == "kooperberg"
        and len(chosen := indexed.filter(pl.col("top").is_in(["1", "10", "100", "2000"]), method="lasso")) > 1
    ):
        return dict(chosen.select("name", "index").rows())
    label = "snps" if comparison.options.preset == "choi" else "name"
    best = indexed.sort("cv_loglik", descending=True).unique(label, keep="first", maintain_order=True)
    return dict(best.head(4).select(label, "index").rows())


def _draw_forest(axes: Axes, data: pl.DataFrame) -> None:
    places, colours = np.arange(len(data)), [VERMILION if chosen else BLUE for chosen in data["recommended"]]
    axes.hlines(places, data["test_auc_low"], data["test_auc_high"], colors=colours, linewidth=1)
    axes.scatter(data["test_auc"], places, 14, colours, zorder=3)
    axes.axvline(data["test_auc"][0], color=GREY, linewidth=0.7)
    axes.set_yticks(places, data["name"], fontsize=7)
    axes.set(xlabel="Test AUC", ylim=(len(data) - 0.4, -0.6))


def _long(comparison: Comparison, table: pl.DataFrame, line: str, measure: str, sides: Sequence[str]) -> pl.DataFrame:
    """A row for each point. Training log-likelihoods are rescaled to the test set's size, as in the paper."""
    scale = len(comparison.tested[0].people) / len(comparison.study.fit.sets.people) if measure == "loglik" else 1
    return pl.concat(
        table.select(
            line=line,
            side=pl.lit(side),
            top=pl.col("top").cast(pl.Int64),
            value=pl.col(f"{side}_{measure}") * (1 if side == "test" else scale),
        )
        for side in sides
    )


def _draw_sizes(axes: Axes, data: pl.DataFrame, label: str) -> None:
    for name, line, style in series(data, "line"):
        for side, dashes in (("test", "-"), ("training", ":")):
            if len(points := line.filter(side=side)):
                marker: dict[str, Any] = {
                    "marker": "o",
                    "markersize": 3 if len(points) > 1 else 6,
                    "markerfacecolor": style["color"] if side == "test" else "white",
                }
                axes.plot(
                    points["top"],
                    points["value"],
                    dashes,
                    color=style["color"],
                    label=name if side == line["side"][0] else None,
                    **marker,
                )
    log_axis(axes)
    axes.set(xlabel="SNPs considered", ylabel=label)
    axes.legend(fontsize=7)


def _by_size(comparison: Comparison, table: pl.DataFrame) -> list[Part]:
    sized = table.filter(~pl.col("top").is_in(["all", "0"]), snps=comparison.entries[-1].snps)
    sides, note = ("test", "training"), "Test people are solid, and training people (in sample) dotted or open."
    parts: list[Part] = [
        Figure(
            f"size_{measure}",
            f"{caption} {note}",
            _long(comparison, sized, "method", measure, sides),
            partial(_draw_sizes, label=label),
        )
        for measure, label, caption in (
            ("loglik", "Log-likelihood", "Log-likelihood, at the test set's size."),
            ("auc", "AUC", "AUC."),
        )
    ]
    use = variant_use(comparison)
    if len(use):
        caption = "The SNPs that each model uses, by their rank in the scan of the training people."
        parts.append(
            Figure("snps_used", caption, use, _draw_use, wide=True, height=0.7 + 0.15 * use["model"].n_unique())
        )
    return parts if len(sized) else []


def _draw_use(axes: Axes, data: pl.DataFrame) -> None:
    models = data.partition_by("model", maintain_order=True)
    for place, model in enumerate(models):
        axes.plot(
            model["rank"],
            np.full(len(model), place),
            "|",
            color=BLUE,
            markersize=7,
            markeredgewidth=0.8,
            rasterized=True,
        )
    axes.set_yticks(range(len(models)), [model["model"][0] for model in models], fontsize=7)
    log_axis(axes)
    axes.set(xlabel="Rank", ylim=(len(models) - 0.4, -0.6))


def _leakage(comparison: Comparison) -> list[Part]:
    data = comparison.leakage
    if data is None:
        return []
    ways = data["preselection"].unique(maintain_order=True).to_list()
    rows = [
        [
            f"{part['top'][0]:,}",
            *(f"{row['test_loglik']:,.1f} (AUC {row['test_auc']:.3f})" for row in part.iter_rows(named=True)),
        ]
        for part in data.partition_by("top", maintain_order=True)
    ]
    draw = partial(_draw_sizes, label="Log-likelihood")
    return [
        Text(
            "The lasso, with SNPs pre-selected in three ways. Only pre-selection inside each fold is valid. On all "
            "data, the test people help to choose the SNPs, so the test figures are false. On the whole training set, "
            "cross-validation is misled and picks too large a model. The leaky models are not saved or recommended."
        ),
        Figure(
            "leakage_test", "Test log-likelihood.", _long(comparison, data, "preselection", "loglik", ["test"]), draw
        ),
        Figure(
            "leakage_training",
            "Training log-likelihood (in sample), at the test set's size.",
            _long(comparison, data, "preselection", "loglik", ["training"]),
            draw,
        ),
        Table("Test log-likelihood and AUC by where the SNPs were pre-selected.", ["SNPs considered", *ways], rows),
    ]


def _methods(comparison: Comparison) -> str:
    options = comparison.options
    following = f", following {_PAPERS[options.preset]}" if options.preset else ""
    return (
        f"{len(comparison.entries) - 1:,} models and the one without SNPs were compared on the same split, folds and "
        f"scans{following}. The recommended model ({comparison.entries[comparison.best].name}) had the highest "
        "log-likelihood in cross-validation that repeated its whole selection; neither test nor external results "
        "played a part. The rest describes that model."
    )
