"""Drawing that several figures share."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator, StrMethodFormatter

from genorisk.report.document import BLUE, GREEN, GREY, ORANGE, PURPLE, SKY, VERMILION, Figure

COLOURS = (BLUE, ORANGE, GREEN, VERMILION, SKY, PURPLE, "black")
_DASHES = ("-", "--", "-.", ":")
_LONGEST_LABEL = 64


def stacked(tables: Mapping[str, pl.DataFrame], column: str) -> pl.DataFrame:
    """Tables one under another, told apart by a first column. Empty ones are left out."""
    parts = [table.select(pl.lit(name).alias(column), pl.all()) for name, table in tables.items() if len(table)]
    return pl.concat(parts) if parts else pl.DataFrame()


def series(data: pl.DataFrame, column: str) -> list[tuple[str, pl.DataFrame, dict[str, Any]]]:
    """Each group of rows, with its label and its line style."""
    groups = data.partition_by(column, maintain_order=True)
    # Matplotlib hides a label that starts with an underscore.
    return [
        (f"\u200b{rows[column][0]}", rows, {"color": COLOURS[i % len(COLOURS)], "linestyle": _DASHES[i % len(_DASHES)]})
        for i, rows in enumerate(groups)
    ]


def draw_points(axes: Axes, places: np.ndarray | pl.Series, data: pl.DataFrame, column: str, **style: Any) -> None:
    """`column`, with bars from `low` to `high`."""
    values = data[column].to_numpy()
    reach = np.abs(data.select("low", "high").to_numpy().T - values)
    axes.errorbar(places, values, reach, fmt="o", markersize=4, elinewidth=1, **style)


def ratio_axis(axes: Axes, values: np.ndarray) -> None:
    """A logarithmic y axis around 1. An interval that runs off towards 0 or infinity is cut short."""
    axes.axhline(1, color=GREY, linewidth=0.7)
    axes.set_yscale("log")
    low, high = max(min(values.min(), 1), 0.01) / 1.1, min(max(values.max(), 1), 100) * 1.1
    axes.set_ylim(low, high)
    ticks = LogLocator(subs=(1, 2, 5) if high / low > 20 else (1, 1.5, 2, 3, 5, 7))
    axes.yaxis.set(
        major_locator=ticks if high / low > 4 else MaxNLocator(6, steps=[1, 2, 5, 10]),
        minor_locator=NullLocator(),
        major_formatter=StrMethodFormatter("{x:g}"),
    )


def draw_quantiles(axes: Axes, data: pl.DataFrame, column: str, label: str, ratio: bool) -> None:
    data = data.drop_nulls()
    places = np.arange(len(data))
    if ratio:
        ratio_axis(axes, data.select("low", "high").to_numpy())
    else:
        axes.axhline(0, color=GREY, linewidth=0.7)
    draw_points(axes, places, data, column, color=BLUE)
    axes.set_xticks(places, [f"{a:.0f}–\n{b:.0f}" for a, b in data.select("from_percentile", "to_percentile").rows()])
    axes.set(xlabel="Percentile of the score", ylabel=label)


def draw_grouped_calibration(axes: Axes, data: pl.DataFrame, predicted: str, observed: str) -> None:
    """Means in groups by the prediction, for each set of people that the first column names."""
    (label, rows, style), *others = series(data, data.columns[0])
    draw_points(axes, rows["predicted"], rows, "observed", label=label, linewidth=0.8, zorder=3, **style)
    for label, rows, style in others:
        axes.fill_between(rows["predicted"], rows["low"], rows["high"], color=style["color"], alpha=0.12, linewidth=0)
        axes.plot(rows["predicted"], rows["observed"], ".", label=label, linewidth=0.8, **style)
    limits = {"xlim": axes.get_xlim(), "ylim": axes.get_ylim()}
    axes.axline((0, 0), slope=1, color=GREY, linewidth=0.7, zorder=0)
    axes.set(xlabel=predicted, ylabel=observed, **limits)
    axes.legend(loc="upper left")


def forest(name: str, caption: str, data: pl.DataFrame, label: str, reference: float) -> Figure:
    """Highest first. `data` has a label, then a value and its two ends, and may end with a column that marks rows."""
    data = data.drop_nulls(data.columns[1]).sort(data.columns[1], descending=True, maintain_order=True)

    def draw(axes: Axes, data: pl.DataFrame) -> None:
        labels, values, low, high, *marks = data.get_columns()
        places = np.arange(len(data))
        colours = [VERMILION if marked else BLUE for marked in marks[0]] if marks else [BLUE] * len(data)
        axes.axvline(reference, color=GREY, linewidth=0.7)
        axes.hlines(places, low, high, colors=colours, linewidth=1)
        axes.scatter(values, places, 16, colours, zorder=3)
        axes.set_yticks(places, [text[:_LONGEST_LABEL] for text in labels], fontsize=8)
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axes.set(xlabel=label, ylim=(len(data) - 0.4, -0.6))

    wide = max(map(len, data[:, 0]), default=0) > 24
    return Figure(name, caption, data, draw, wide=wide, height=max(0.7 + 0.2 * len(data), 1.6))
