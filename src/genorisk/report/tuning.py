"""The part of a report that shows what cross-validation tried and chose."""

import numpy as np
import polars as pl
from matplotlib import colormaps
from matplotlib.axes import Axes

from genorisk.fitting.fit import Fit
from genorisk.fitting.tuner import without_variants
from genorisk.report.document import BLUE, GREY, VERMILION, Figure, Part, Table, Text, log_axis
from genorisk.report.wording import Figures


def tuning_parts(fit: Fit, cv: Figures) -> list[Part]:
    details, most = fit.details, fit.recipe.settings.max_variants
    chosen = (
        ""
        if "choice" in details
        else f"Cross-validation chose {_settings(fit.tuning.best.settings) or 'no variants'}. "
    )
    text = (
        f"{chosen}The model's cross-validated AUC is {cv['auc']:.3f} and its log-likelihood {cv['loglik']:,.1f}. "
        "Both are optimistic, because tuning has seen these people."
    )
    parts: list[Part] = [Text(text), *_choice(details.get("choice")), *_bayes(details.get("bayes"))]
    if len(fit.tuning.curve) < 2:
        return parts
    curve = pl.DataFrame([row | {"top": str(row.get("top", ""))} for row in fit.tuning.curve], infer_schema_length=None)
    curve = curve.with_columns(
        gain=pl.col("cv_loglik") - without_variants(fit.sets).loglik,
        chosen=pl.col("cv_loglik") == fit.tuning.best.loglik,
    )
    caption = "Cross-validated log-likelihood over the model without variants, as tuning saw it."
    parts.append(
        Figure("cross_validation", caption + " The ring marks the choice." * curve["chosen"].any(), curve, _draw_paths)
    )
    sizes = (
        curve.group_by(size=pl.col("top").cast(pl.Int64, strict=False)).agg(pl.max("gain")).filter(pl.col("size") > 0)
    )
    if most:
        frontier = curve.sort("n_variants", "gain", descending=[False, True]).filter(
            pl.col("gain") == pl.col("gain").cum_max()
        )
        frontier = frontier.unique("n_variants", keep="first", maintain_order=True).select(
            "n_variants", "cv_auc", "gain", limit=most
        )
        caption = (
            "Cross-validated AUC (optimistic) of the best model up to each size. The dashed line is --max-variants."
        )
        parts.append(Figure("accuracy_by_size", caption, frontier, _draw_frontier))
    elif len(sizes) > 1:
        parts.append(
            Figure("preselection", "The best gain at each pre-selection size.", sizes.sort("size"), _draw_sizes)
        )
    return parts


def _settings(settings: Figures) -> str:
    shown = {
        name: f"{value:.3g}" if isinstance(value, float) else value
        for name, value in settings.items()
        if value is not None
    }
    return ", ".join(
        f"{name.replace('_', ' ')} {value}" for name, value in shown.items() if name not in ("method", "candidates")
    )


def _choice(choice: Figures | None) -> list[Part]:
    if not choice:
        return []
    rows = [
        [
            name,
            _settings(item["settings"]),
            f"{item['n_variants']:,}",
            f"{item['cv_gain']:.1f}",
            f"{choice['shares'].get(name, 0):.0%}",
        ]
        for name, item in choice["candidates"].items()
    ]
    lead = choice["cv_gain"] - max(
        [item["cv_gain"] for name, item in choice["candidates"].items() if [name] != list(choice["shares"])]
    )
    outcome = (
        f"The choice beat the next best by {lead:.1f}." if choice["shares"] else "None gained the 2 that a model must."
    )
    caption = (
        f"The candidates of the automatic method, and their gain in calibrated out-of-fold log-likelihood. {outcome}"
    )
    total = ["The choice", "", "", f"{choice['cv_gain']:.1f}", ""]
    return [Table(caption, ["Candidate", "Settings", "Variants", "Gain", "Share"], [*rows, total])]


def _bayes(bayes: Figures | None) -> list[Part]:
    if not bayes:
        return []
    state = f"{'settled' if bayes['converged'] else 'had not settled'} after {bayes['passes']} passes over the genome"
    text = f"The Bayesian regression {state}. It gives {sum(bayes['shares']):.2%} of variants an effect."
    if "heritability" in bayes:
        text += (
            f" Its estimate of the heritability that these variants tag is {bayes['heritability']:.2f} on the "
            "liability scale. This has no interval, and is rough below a few thousand cases."
        )
    return [Text(text)]


def _draw_paths(axes: Axes, data: pl.DataFrame) -> None:
    paths = data.partition_by("path", maintain_order=True)
    named = {*np.linspace(0, len(paths) - 1, 4).round(), len(paths) - 2}
    for i, path in enumerate(paths):
        style: Figures = {
            "color": colormaps["viridis"](0.85 * i / max(len(paths) - 1, 1)),
            "label": path["path"][0] if i in named else None,
        }
        points = path.filter(pl.col("n_variants") > 0) if path["method"][0] == "bayes" else path
        axes.plot(
            points["n_variants"], points["gain"], "o-" if len(points) < 3 else "-", linewidth=1, markersize=4, **style
        )
    chosen, gains = data.filter("chosen")[:1], data["gain"].to_numpy()
    axes.plot(chosen["n_variants"], chosen["gain"], "o", color=VERMILION, markerfacecolor="none", markersize=9)
    axes.axhline(0, color=GREY, linewidth=0.7)
    log_axis(axes, with_zero=True)
    reach = max(gains.max(), 5)
    axes.set(xlabel="Variants in the model", ylabel="Gain in log-likelihood")
    axes.set_ylim(max(gains.min(), -reach) - 0.05 * reach, 1.1 * reach)
    axes.legend(fontsize=7)


def _draw_sizes(axes: Axes, data: pl.DataFrame) -> None:
    axes.plot(data["size"], data["gain"], "o-", color=BLUE, markersize=4)
    log_axis(axes)
    axes.set(xlabel="Variants pre-selected", ylabel="Gain in log-likelihood")


def _draw_frontier(axes: Axes, data: pl.DataFrame) -> None:
    axes.step(data["n_variants"], data["cv_auc"], where="post", color=BLUE, marker="o", markersize=2)
    axes.axvline(data["limit"][0], color=VERMILION, linestyle="--", linewidth=1)
    log_axis(axes, with_zero=True)
    axes.set(xlabel="Variants in the model", ylabel="Cross-validated AUC")
