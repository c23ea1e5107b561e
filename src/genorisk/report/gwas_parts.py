"""The QC and the fit of one GWAS, for any report."""

from functools import partial

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from genorisk.report.document import BLUE, GREY, VERMILION, Figure, Part, Table
from genorisk.studies.gwas_fit import GwasFit, GwasSummary

_CELLS = 70  # Along each axis. Of the points in one cell, only one is drawn.
_BINS = 30


def gwas_parts(fit: GwasFit, name: str) -> list[Part]:
    """`name` begins the names of the figures' files."""
    summary = fit.summary
    flow = [["Read", summary.rows_read], *([f"Dropped: {why}", n] for why, n in summary.dropped.items())]
    flow.append(["Used", summary.variants_used])
    return [
        Table("What became of each result.", ["", "Variants"], [[str(text), f"{n:,}"] for text, n in flow]),
        *_quality_figures(fit, name),
        Table("The fit.", ["", ""], _fit_rows(summary)),
    ]


def _fit_rows(summary: GwasSummary) -> list[list[str]]:
    return [
        [f"Median N, {summary.n_source}", f"{summary.n:,.0f}"],
        ["Mean χ²", f"{summary.mean_chi_square:.3f}"],
        ["Heritability of these variants, observed scale", f"{summary.heritability:.3g}"],
        ["Share of variants with an effect", f"{summary.polygenicity:.2g}"],
        ["Dependence on frequency: 0 if all variants explain as much", f"{summary.frequency_power:.2f}"],
        ["People in the LD panel", f"{summary.ld_people:,}"],
        ["LD blocks", f"{summary.ld_blocks:,}"],
        ["Fst between the GWAS and the panel", "–" if summary.fst is None else f"{summary.fst:.4f}"],
        ["Variance of z-scores that does not follow the panel's LD", f"{summary.ld_mismatch:.1%}"],
        ["Shrinkage of correlations", f"{summary.shrinkage:.1%}"],
        ["Blocks that needed more", f"{summary.blocks_mended:,}"],
    ]


def _quality_figures(fit: GwasFit, name: str) -> list[Figure]:
    panel = fit.ld.variants.select(panel_frequency="frequency", panel_sd=pl.col("variance").sqrt())
    table = fit.statistics.table.hstack(panel).with_columns(implied_sd=pl.col("sd_ratio") * pl.col("variance").sqrt())
    dropped = " Variants that QC dropped, for any reason, are red."
    scatters = [
        ("frequency", "Allele frequencies.", ("panel_frequency", "In the panel"), ("frequency", "In the GWAS")),
        (
            "sd",
            "The SD of genotypes that standard errors and the stated N imply. Below the line, N is overstated.",
            ("panel_sd", "SD in the panel"),
            ("implied_sd", "Implied SD"),
        ),
        ("z", "Each z-score against its neighbours' prediction.", ("expected_z", "Expected z"), ("z", "Observed z")),
    ]
    figures = [
        Figure(f"{name}_{suffix}", caption + dropped, points, partial(_draw_scatter, x_label, y_label))
        for suffix, caption, (x, x_label), (y, y_label) in scatters
        if len(points := _visible(table, x, y))
    ]
    sizes = table["n"].drop_nulls().to_numpy()
    counts, edges = np.histogram(sizes, _BINS, (0, 1.05 * np.quantile(sizes, 0.999)))
    histogram = pl.DataFrame({"low": edges[:-1], "high": edges[1:], "variants": counts})
    return [*figures, Figure(f"{name}_n", "The number of people behind each result.", histogram, _draw_sizes)]


def _visible(table: pl.DataFrame, x: str, y: str) -> pl.DataFrame:
    """Only one of any points that would cover each other."""
    points = table.select(x, y, "usable").drop_nulls()
    span = [(pl.col(name).max() - pl.col(name).min()).clip(1e-9) for name in (x, y)]
    column, row = (
        ((pl.col(n) - pl.col(n).min()) / s * _CELLS).cast(pl.Int32) for n, s in zip((x, y), span, strict=True)
    )
    return points.filter(((column * (_CELLS + 1) + row) * 2 + pl.col("usable")).is_first_distinct())


def _draw_scatter(x_label: str, y_label: str, axes: Axes, data: pl.DataFrame) -> None:
    axes.axline((0, 0), slope=1, color=GREY, linewidth=0.7)
    for usable, colour in ((True, BLUE), (False, VERMILION)):
        x, y, _ = data.filter(usable=usable).get_columns()
        axes.plot(x, y, "o", markersize=2.5, markeredgewidth=0, color=colour)
    axes.set(xlabel=x_label, ylabel=y_label)


def _draw_sizes(axes: Axes, data: pl.DataFrame) -> None:
    axes.stairs(data["variants"], [0, *data["high"]], fill=True, color=BLUE)
    axes.locator_params("x", nbins=4)
    axes.set(xlabel="N", ylabel="Variants")
