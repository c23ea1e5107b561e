"""The figures of Kooperberg et al.: accuracy by the number of SNPs considered, leakage, and another cohort."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from genorisk.outcomes.predictions import MODEL
from genorisk.report.document import BLUE, Figure, Part, Table, Text, log_axis
from genorisk.report.outcomes import parts_for
from genorisk.report.plots import series
from genorisk.report.vocabulary import VOCABULARY
from genorisk.report.wording import listed
from genorisk.studies.comparison import Comparison, variant_use
from genorisk.studies.entries import OWN, WITH_OUTSIDE

_PAPERS_SIZES = ("1", "10", "100", "2000")
_VISIBLE_SHIFT = 0.05  # In log-odds.
_WHERE_DIFFERENT = "enet, if different"


def _names(comparison: Comparison) -> tuple[str, str]:
    """The headline measure, as in the columns of the table and as in prose."""
    outcome = comparison.study.cohort.outcome
    return outcome.measures.name, VOCABULARY[outcome.kind].headline


def papers_lassos(comparison: Comparison) -> dict[str, int]:
    """The entries whose curves the paper draws."""
    chosen = comparison.table.with_row_index().filter(pl.col("top").is_in(_PAPERS_SIZES), method="lasso")
    return dict(chosen.select("name", "index").rows())


def _sized(comparison: Comparison) -> pl.DataFrame:
    table = comparison.table.with_row_index()
    return table.filter(~pl.col("top").is_in(["all", "0"]), snps=OWN).filter(
        ~pl.col("name").str.ends_with(WITH_OUTSIDE)
    )


def by_size(comparison: Comparison) -> list[Part]:
    """The paper's Figures 2 and 3. An elastic net that is the lasso of its size would only hide it."""
    sized, (measure, label) = _sized(comparison), _names(comparison)
    if not len(sized):
        return []
    lassos = dict(sized.filter(method="lasso").select("top", "index").rows())
    nets = dict(sized.filter(method="enet").select("top", "index").rows())
    same = [top for top in nets if top in lassos and comparison.same_as[nets[top]] == comparison.same_as[lassos[top]]]
    sized = sized.filter(~pl.col("index").is_in([nets[top] for top in same]))
    note = "Test people are solid, and training people (in sample) dotted or open."
    if same:
        where = "every size" if len(same) == len(nets) else f"{listed([f'{int(top):,}' for top in same])} SNPs"
        note += f" At {where} the elastic net is the same model as the lasso, and only the lasso is shown."
    if len(same) < len(nets):
        sized = sized.with_columns(pl.col("method").replace("enet", _WHERE_DIFFERENT))
    sized = sized.sort(pl.col("method") != "lasso", maintain_order=True)
    parts: list[Part] = [
        Figure(
            f"size_{name}",
            f"{caption} {note}",
            _long(comparison, sized, "method", name, ("test", "training")),
            partial(_draw_sizes, label=axis),
        )
        for name, axis, caption in (
            ("loglik", "Log-likelihood", "Log-likelihood, at the test set's size."),
            (measure, label, f"{label}."),
        )
    ]
    if len(use := variant_use(comparison)):
        use = use.filter(~pl.col("model").is_in([comparison.entries[nets[top]].name for top in same]))
        caption = "The SNPs that each model uses, by their rank in the scan of the training people."
        height = 0.7 + 0.15 * use["model"].n_unique()
        parts.append(Figure("snps_used", caption, use, _draw_use, wide=True, height=height))
    return parts


def in_external_cohort(comparison: Comparison) -> list[Part]:
    """The paper's Figures 6 and 7."""
    lassos, (measure, label) = _sized(comparison).filter(method="lasso"), _names(comparison)
    external = comparison.external
    if external is None or not len(lassos := lassos.drop_nulls(f"external_{measure}")):
        return []
    data = pl.concat(
        lassos.select(
            pl.lit(name).alias("people"),
            pl.col("top").cast(pl.Int64),
            **{end: f"{side}_{measure}{suffix}" for end, suffix in (("value", ""), ("low", "_low"), ("high", "_high"))},
        )
        for side, name in (("test", "test set"), ("external", "external cohort"))
    )
    caption = f"{label} of the lasso in the test set and in the external cohort, with 95% bands."
    if comparison.options.refit:
        caption += " For the external cohort, each model was refitted on the training and test people together."
    best = lassos.sort("cv_loglik", descending=True, maintain_order=True).row(0, named=True)
    tested, outcome = external.tested[best["index"]], comparison.study.cohort.outcome
    assert tested is not None
    subject = f"Calibration in the external cohort of the lasso that cross-validation prefers ({best['name']})"
    curves = {"external cohort": outcome.measures.calibration_curve(tested, MODEL)}
    shift = tested.outcome.sampling_shift(comparison.final[best["index"]].calibrations[MODEL]) or 0
    if abs(shift) > _VISIBLE_SHIFT:
        shifted = replace(tested, linear=tested.linear + shift)
        curves["allowing for its share of cases"] = outcome.measures.calibration_curve(shifted, MODEL)
    return [
        Figure(f"size_{measure}_external", caption, data, partial(_draw_bands, label=label)),
        *parts_for(outcome).calibration("calibration_external", subject, curves, "people"),
    ]


def leakage(comparison: Comparison) -> list[Part]:
    """The paper's Figure 1."""
    data, (measure, label) = comparison.leakage, _names(comparison)
    if data is None:
        return []
    ways = data["preselection"].unique(maintain_order=True).to_list()
    rows = [
        [
            f"{part['top'][0]:,}",
            *(
                f"{loglik:,.1f} ({value:z.3f})"
                for loglik, value in part.select("test_loglik", f"test_{measure}").rows()
            ),
        ]
        for part in data.partition_by("top", maintain_order=True)
    ]
    captions = {
        "test": "Test log-likelihood.",
        "training": "Training log-likelihood (in sample), at the test set's size.",
    }
    draw = partial(_draw_sizes, label="Log-likelihood")
    return [
        Text(
            "The lasso, with SNPs pre-selected in three ways. Only pre-selection inside each fold is valid. On all "
            "data, the test people help to choose the SNPs, so the test figures are false. On the whole training set, "
            "cross-validation is misled and picks too large a model. The leaky models are not saved or recommended."
        ),
        *(
            Figure(f"leakage_{side}", caption, _long(comparison, data, "preselection", "loglik", [side]), draw)
            for side, caption in captions.items()
        ),
        Table(f"Test log-likelihood ({label}) by where the SNPs were pre-selected.", ["SNPs considered", *ways], rows),
    ]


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
                joined = len(points) > 1 and line["line"][0] != _WHERE_DIFFERENT
                axes.plot(
                    points["top"],
                    points["value"],
                    linestyle=dashes if joined else "",
                    color=style["color"],
                    label=name if side == line["side"][0] else None,
                    marker="x" if line["line"][0] == _WHERE_DIFFERENT else "o",
                    markersize=3 if joined else 5,
                    markerfacecolor=style["color"] if side == "test" else "white",
                )
    log_axis(axes)
    axes.set(xlabel="SNPs considered", ylabel=label)
    axes.legend(fontsize=7, loc="lower center", bbox_to_anchor=(0.45, 1), ncols=2, columnspacing=0.8)


def _draw_bands(axes: Axes, data: pl.DataFrame, label: str) -> None:
    for name, line, style in series(data, "people"):
        axes.fill_between(line["top"], line["low"], line["high"], color=style["color"], alpha=0.15, linewidth=0)
        axes.plot(line["top"], line["value"], marker="o", markersize=3, label=name, **style)
    log_axis(axes)
    axes.set(xlabel="SNPs considered", ylabel=label)
    axes.legend(loc="lower right")


def _draw_use(axes: Axes, data: pl.DataFrame) -> None:
    models = data.partition_by("model", maintain_order=True)
    for place, model in enumerate(models):
        places = np.full(len(model), place)
        axes.plot(model["rank"], places, "|", color=BLUE, markersize=7, markeredgewidth=0.8, rasterized=True)
    axes.set_yticks(range(len(models)), [model["model"][0] for model in models], fontsize=7)
    log_axis(axes)
    axes.set(xlabel="Rank", ylim=(len(models) - 0.4, -0.6))
