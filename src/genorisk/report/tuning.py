"""The part of a report that shows what cross-validation tried and chose."""

from functools import partial
from typing import Any

import numpy as np
import polars as pl
from matplotlib import colormaps
from matplotlib.axes import Axes

from genorisk.fitting.fit import Fit
from genorisk.fitting.stacking import Choice
from genorisk.fitting.tuner import without_variants
from genorisk.report.document import BLUE, GREY, VERMILION, Details, Figure, Part, Table, Text, log_axis, paragraph
from genorisk.report.findings import Findings
from genorisk.studies.training import TrainingStudy

_MOST_PATHS = 4


def tuning_parts(study: TrainingStudy, findings: Findings) -> list[Part]:
    fit, sentences = study.fit, []
    if not fit.choice:
        settings = _settings(fit.tuning.best.settings)
        if not fit.own.n_variants:
            sentences.append("Cross-validation chose no variants of the cohort's own.")
        elif settings:
            sentences.append(f"Cross-validation chose these settings: {settings}.")
    if findings.predicts:
        sentences.append(
            f"The model's cross-validated {findings.words.headline} is {study.cv_headline:z.3f}, which is optimistic "
            "because tuning has seen these people."
        )
    tried = [*_choice(fit.choice), *_bayes(fit), *_curves(fit, findings.words.headline)]
    return [paragraph(sentences), Details("What cross-validation tried", tried)]


def _curves(fit: Fit, headline: str) -> list[Part]:
    if len(fit.tuning.curve) < 2:
        return []
    curve = pl.DataFrame([row | {"top": str(row.get("top", ""))} for row in fit.tuning.curve], infer_schema_length=None)
    curve = curve.with_columns(
        gain=pl.col("cv_loglik") - without_variants(fit.sets).loglik,
        chosen=pl.col("cv_loglik") == fit.tuning.best.loglik,
    )
    caption = "Cross-validated log-likelihood over the model without variants, as tuning saw it."
    if curve["path"].n_unique() > _MOST_PATHS:
        caption += f" These are {_MOST_PATHS} of the {curve['path'].n_unique()} paths, the best among them."
    if curve["chosen"].any():
        caption += " The ring marks the choice."
    parts: list[Part] = [Figure("cross_validation", caption, curve, _draw_paths)]
    sizes = curve.group_by(size=pl.col("top").cast(pl.Int64, strict=False)).agg(pl.max("gain"))
    sizes = sizes.filter(pl.col("size") > 0).sort("size")
    if (most := fit.recipe.settings.max_variants) and fit.own.n_variants:
        frontier = curve.sort("n_variants", "gain", descending=[False, True])
        frontier = frontier.filter(pl.col("gain") == pl.col("gain").cum_max())
        frontier = frontier.unique("n_variants", keep="first", maintain_order=True)
        frontier = frontier.select("n_variants", f"cv_{fit.outcome.measures.name}", "gain", limit=most)
        label = f"Cross-validated {headline}"
        caption = f"{label} (optimistic) of the best model up to each size. The dashed line is --max-variants."
        parts.append(Figure("accuracy_by_size", caption, frontier, partial(_draw_frontier, label=label)))
    elif len(sizes) > 1 and fit.own.n_variants:
        parts.append(Figure("preselection", "The best gain at each pre-selection size.", sizes, _draw_sizes))
    return parts


def _settings(settings: dict[str, Any]) -> str:
    return ", ".join(
        f"{name.replace('_', ' ')} {format(value, '.3g' if isinstance(value, float) else '')}"
        for name, value in settings.items()
        if value is not None and name not in ("method", "candidates")
    )


def _choice(choice: Choice | None) -> list[Part]:
    if not choice:
        return []
    rows = [
        [name, _settings(item.settings), f"{item.n_variants:,}", f"{item.cv_gain:z.1f}", f"{share:.0%}"]
        for name, item in choice.candidates.items()
        for share in [choice.shares.get(name, 0)]
    ]
    outcome = "None gained the 2 that a model must."
    if choice.shares:
        rival = max(item.cv_gain for name, item in choice.candidates.items() if [name] != list(choice.shares))
        outcome = f"The choice beat the next best by {choice.cv_gain - rival:z.1f}."
    if len(choice.shares) > 1:
        rows.append(["Their blend", "", "", f"{choice.cv_gain:.1f}", ""])
    caption = "The candidates of the automatic method, and their gain in calibrated out-of-fold log-likelihood."
    return [Table(f"{caption} {outcome}", ["Candidate", "Settings", "Variants", "Gain", "Share"], rows)]


def _bayes(fit: Fit) -> list[Part]:
    bayes = fit.details.get("bayes")
    if not bayes or not fit.own.n_variants:
        return []
    state = f"{'settled' if bayes['converged'] else 'had not settled'} after {bayes['passes']} passes over the genome"
    text = f"The Bayesian regression {state}. It gives {sum(bayes['shares']):.2%} of variants an effect."
    if "heritability" in bayes:
        scale, people = (" on the liability scale", "cases") if fit.sets.outcome.cases.any() else ("", "people")
        text += (
            f" Its estimate of the heritability that these variants tag is {bayes['heritability']:.2f}{scale}. This "
            f"has no interval, and is rough below a few thousand {people}."
        )
    return [Text(text)]


def _shown_paths(data: pl.DataFrame) -> list[pl.DataFrame]:
    """The best, the last and a spread of the others. More would hide each other."""
    paths = data.partition_by("path", maintain_order=True)
    best = int(np.argmax([path["gain"].to_numpy().max() for path in paths]))
    spread = np.linspace(len(paths) - 1, 0, _MOST_PATHS + 1).round().astype(int).tolist()
    return [paths[index] for index in sorted(list(dict.fromkeys([best, *spread, *range(len(paths))]))[:_MOST_PATHS])]


def _draw_paths(axes: Axes, data: pl.DataFrame) -> None:
    paths = _shown_paths(data)
    for i, path in enumerate(paths):
        # Along a path the size can stall or step back, so each size shows its best model.
        points = path.filter(pl.col("n_variants") > 0).group_by("n_variants").agg(pl.max("gain")).sort("n_variants")
        colour = colormaps["viridis"](0.8 * i / max(len(paths) - 1, 1))
        line = "o" if len(points) < 3 else "-"
        axes.plot(points["n_variants"], points["gain"], line, color=colour, markersize=4, label=path["path"][0])
    chosen, gains = data.filter("chosen")[:1], data["gain"].to_numpy()
    axes.axhline(0, color=GREY, linewidth=0.7)
    axes.plot(chosen["n_variants"], chosen["gain"], "o", color=VERMILION, markerfacecolor="none", markersize=9)
    log_axis(axes, with_zero=True)
    reach = max(gains.max(), 5)
    axes.set(xlabel="Variants in the model", ylabel="Gain in log-likelihood")
    axes.set_ylim(max(gains.min(), -reach) - 0.05 * reach, 1.1 * reach)
    axes.legend(fontsize=7)


def _draw_sizes(axes: Axes, data: pl.DataFrame) -> None:
    axes.plot(data["size"], data["gain"], "o-", color=BLUE, markersize=4)
    log_axis(axes)
    axes.set(xlabel="Variants pre-selected", ylabel="Gain in log-likelihood")


def _draw_frontier(axes: Axes, data: pl.DataFrame, label: str) -> None:
    axes.step(data["n_variants"], data[:, 1], where="post", color=BLUE, marker="o", markersize=2)
    axes.axvline(data["limit"][0], color=VERMILION, linestyle="--", linewidth=1)
    log_axis(axes, with_zero=True)
    axes.set(xlabel="Variants in the model", ylabel=label)
