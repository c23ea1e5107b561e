"""The parts of a report that show how well a model predicts."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from genorisk.outcomes.evaluation import FEWEST_PER_CLASS, Evaluation
from genorisk.report.document import BLUE, GREEN, GREY, ORANGE, PURPLE, SKY, VERMILION, Figure, Part, Table, Text
from genorisk.report.wording import Figures, p_value, with_interval

COLOURS = (BLUE, ORANGE, GREEN, VERMILION, SKY, PURPLE, "black")
DASHES = ("-", "--", "-.", ":")
_MEASURES = {
    "auc": ("AUC", ".3f"),
    "loglik": ("Log-likelihood", ",.1f"),
    "brier": ("Brier score", ".4f"),
    "calibration_intercept": ("Calibration intercept (ideal 0)", ".2f"),
    "calibration_slope": ("Calibration slope (ideal 1)", ".2f"),
    "nagelkerke_r2": ("Nagelkerke R²", ".3f"),
}
_MOST_GROUPS_DRAWN = 7


def stacked(tables: Mapping[str, pl.DataFrame], column: str) -> pl.DataFrame:
    """Tables one under another, told apart by a first column."""
    return pl.concat(table.select(pl.lit(name).alias(column), pl.all()) for name, table in tables.items())


def series(data: pl.DataFrame, column: str) -> list[tuple[str, pl.DataFrame, dict[str, str]]]:
    """Each group of rows, with its label and its line style."""
    groups = data.partition_by(column, maintain_order=True)
    # Matplotlib hides a label that starts with an underscore.
    return [
        (f"\u200b{group[column][0]}", group, {"color": COLOURS[i % len(COLOURS)], "linestyle": DASHES[i % len(DASHES)]})
        for i, group in enumerate(groups)
    ]


def accuracy_tables(figures: Figures, people: str, adjusted: bool) -> list[Part]:
    def comparison(caption: str, model: str, baseline: str, gain: str) -> Table:
        rows = [
            [
                label,
                with_interval(figures[model], name, form),
                with_interval(figures[baseline], name, form),
                with_interval(figures[gain], name, f"+{form}"),
                p_value(figures[gain].get(f"{name}_p")),
            ]
            for name, (label, form) in _MEASURES.items()
        ]
        return Table(caption, ["Measure", "With the score", "Baseline", "Difference", "p"], rows)

    gain = figures["gain"]
    effects = [["Odds ratio per SD of the score", with_interval(gain, "odds_ratio_per_sd", ".2f")]]
    if "liability_r2" in gain:
        effects.append(["Variance explained on the liability scale", with_interval(gain, "liability_r2")])
    parts: list[Part] = [
        comparison(
            f"The model and its baseline (covariates only) in {people}, with 95% intervals and paired tests.",
            "test", "baseline", "versus_baseline",
        )
    ]  # fmt: skip
    if adjusted:
        caption = "The same, with any components and design variables added to both. The difference is the gain."
        parts.append(comparison(caption, "adjusted", "adjusted_baseline", "gain"))
    return [
        *parts,
        Table("The score's effect, given all the baseline's variables.", ["Measure", "Estimate"], effects),
    ]


def draw_roc(axes: Axes, data: pl.DataFrame) -> None:
    axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.7)
    for label, curve, style in series(data, data.columns[0]):
        axes.plot(curve["false_positive_rate"], curve["sensitivity"], label=label, **style)  # type: ignore[arg-type]
    axes.set(xlabel="1 − specificity", ylabel="Sensitivity", xlim=(0, 1), ylim=(0, 1))
    axes.legend(loc="lower right")


def draw_calibration(axes: Axes, data: pl.DataFrame) -> None:
    values = data.select("predicted", "observed").to_numpy()
    limits = max(0, values.min() - 0.05), min(1, values.max() + 0.05)
    axes.plot(limits, limits, color=GREY, linewidth=0.7)
    for label, curve, style in series(data, data.columns[0]):
        axes.fill_between(
            curve["predicted"], curve["low"], curve["high"], color=style["color"], alpha=0.15, linewidth=0
        )
        axes.plot(curve["predicted"], curve["observed"], label=label, **style)  # type: ignore[arg-type]
    axes.set(xlabel="Predicted study probability", ylabel="Observed share of cases", xlim=limits, ylim=limits)
    axes.legend(loc="upper left")


def _draw_quantiles(axes: Axes, data: pl.DataFrame) -> None:
    data = data.drop_nulls()
    ratio, places = data["odds_ratio"].to_numpy(), np.arange(len(data))
    axes.axhline(1, color=GREY, linewidth=0.7)
    axes.errorbar(
        places, ratio, np.abs(data.select("low", "high").to_numpy().T - ratio), fmt="o", color=BLUE, capsize=2
    )
    axes.set_yscale("log")
    axes.yaxis.set(
        major_locator=LogLocator(subs=(1, 2, 5)),
        major_formatter=StrMethodFormatter("{x:g}"),
        minor_formatter=NullFormatter(),
    )
    axes.set_xticks(places, [f"{a:.0f}–\n{b:.0f}" for a, b in data.select("from_percentile", "to_percentile").rows()])
    axes.set(xlabel="Percentile of the score", ylabel="Odds ratio")


def _draw_decision(axes: Axes, data: pl.DataFrame, scale: str) -> None:
    axes.axhline(0, color=GREY, linewidth=0.7)
    for label, curve, style in series(data, "model"):
        axes.plot(curve["threshold"], curve["net_benefit"], label=label, **style)  # type: ignore[arg-type]
    axes.plot(curve["threshold"], curve["treat_all"], color=GREY, linestyle=":", label="treat everyone")
    top = data.select(pl.max_horizontal("net_benefit", "treat_all").max()).item()
    axes.set(xlabel=f"Threshold of {scale}", ylabel="Net benefit", ylim=(-0.15 * top, 1.05 * top))
    axes.legend()


def curve_figures(
    evaluation: Evaluation, calibrations: Mapping[str, Mapping[str, pl.DataFrame]], scale: str
) -> list[Part]:
    """`calibrations` has the curves of each set of people: as saved, and perhaps given ancestry."""
    tables = evaluation.tables
    parts: list[Part] = [Figure("roc", "ROC curves of the model and of the covariates alone.", tables["roc"], draw_roc)]
    captions = {
        "calibration": "Calibration of the model as saved: a spline with its 95% band. The diagonal is perfect.",
        "calibration_adjusted": "Calibration when any components and design variables are added to the prediction.",
    }
    for name, curves in calibrations.items():
        if len(data := stacked(curves, "people")):
            parts.append(Figure(name, captions[name], data, draw_calibration))
    if len(tables["quantiles"]):
        caption = "Odds ratios against the middle group, given all the baseline's variables, with 95% intervals."
        parts.append(Figure("quantiles", caption, tables["quantiles"], _draw_quantiles))
    where = (
        "at the stated prevalence" if scale == "absolute risk" else "at this study's share of cases, not a population's"
    )
    parts.append(
        Figure("decision", f"Decision curves, {where}.", tables["decision"], partial(_draw_decision, scale=scale))
    )
    caption = f"Calling people positive at or above a threshold of {scale}, {where}."
    return [*parts, _threshold_table(caption, tables["thresholds"], "thresholds")]


def _threshold_table(caption: str, data: pl.DataFrame, name: str) -> Table:
    def cell(row: dict[str, float], measure: str) -> str:
        values = [row[measure + suffix] for suffix in ("", "_low", "_high")]
        return "–" if None in values else "{:.2f} ({:.2f}–{:.2f})".format(*values)

    rows = [
        [
            f"{row['threshold']:g}, {row['model']}",
            *(cell(row, measure) for measure in ("sensitivity", "specificity", "ppv", "npv")),
        ]
        for row in data.sort("threshold", maintain_order=True).iter_rows(named=True)
    ]
    return Table(caption, ["Threshold", "Sensitivity", "Specificity", "PPV", "NPV"], rows, name, data)


def subgroup_parts(column: str, groups: Mapping[str, Evaluation | None]) -> list[Part]:
    judged = {name: result for name, result in groups.items() if result}
    parts: list[Part] = []
    if len(judged) < len(groups):
        parts.append(Text(f"Levels of {column} with fewer than {FEWEST_PER_CLASS} cases or controls are not shown."))
    if not judged:
        return parts
    shown = [
        ("test", "auc", ".3f"),
        ("baseline", "auc", ".3f"),
        ("gain", "auc", "+.3f"),
        ("test", "calibration_slope", ".2f"),
        ("gain", "odds_ratio_per_sd", ".2f"),
    ]
    rows = [
        [
            f"{name} ({result.as_json()['test']['cases']:,} / {result.as_json()['test']['controls']:,})",
            *(with_interval(result.as_json()[part], measure, form) for part, measure, form in shown),
        ]
        for name, result in judged.items()
    ]
    header = [
        f"{column} (cases / controls)",
        "AUC",
        "Baseline AUC",
        "Genetic gain",
        "Calibration slope",
        "Odds ratio per SD",
    ]
    parts.append(
        Table(
            f"Accuracy by {column}. metrics.json has every measure, and figures/subgroup_*.tsv every curve.",
            header,
            rows,
        )
    )
    tables = {
        kind: stacked({name: result.tables[kind] for name, result in judged.items()}, "group")
        for kind in next(iter(judged.values())).tables
    }
    if len(judged) <= _MOST_GROUPS_DRAWN:
        parts.append(
            Figure("subgroup_roc", f"ROC curves by {column}.", tables.pop("roc").filter(model="model"), draw_roc)
        )
        if len(tables["calibration"]):
            parts.append(
                Figure("subgroup_calibration", f"Calibration by {column}.", tables.pop("calibration"), draw_calibration)
            )
    return [*parts, *(Table("", [], [], f"subgroup_{kind}", table) for kind, table in tables.items())]
