"""Figures for a disease status."""

from collections.abc import Mapping
from functools import partial

import polars as pl
from matplotlib.axes import Axes

from genorisk.model import RiskModel, RiskRequest
from genorisk.outcomes import Predictions
from genorisk.outcomes.binary.calibration import BinaryCalibration
from genorisk.outcomes.binary.curves import roc_table
from genorisk.report.document import GREY, Details, Figure, Part, Table
from genorisk.report.findings import Findings
from genorisk.report.outcomes.parts import OutcomeParts
from genorisk.report.plots import draw_quantiles, series, stacked
from genorisk.report.wording import listed


class BinaryParts(OutcomeParts):
    calibration_curves = "the share of cases as a spline of the prediction, with its 95% band"
    leading = ("calibration_intercept",)

    def draw_calibration(self, axes: Axes, data: pl.DataFrame) -> None:
        values = data.select("predicted", "observed").to_numpy()
        limits = max(0, values.min() - 0.05), min(1, values.max() + 0.05)
        axes.plot(limits, limits, color=GREY, linewidth=0.7)
        for label, curve, style in series(data, data.columns[0]):
            axes.fill_between(
                curve["predicted"], curve["low"], curve["high"], color=style["color"], alpha=0.15, linewidth=0
            )
            axes.plot(curve["predicted"], curve["observed"], label=label, **style)
        axes.set(xlabel="Predicted study probability", ylabel="Observed share of cases", xlim=limits, ylim=limits)
        axes.legend(loc="upper left")

    def figures(self, findings: Findings, predictions: Predictions) -> list[Part]:
        tables = findings.evaluation.tables
        caption = "ROC curves of the model and of its baseline, the covariates alone."
        if not (findings.has_score and findings.has_covariates):
            caption = "The ROC curve of the model. The diagonal is chance."
        parts: list[Part] = [Figure("roc", caption, _distinct(tables["roc"], findings), _draw_roc)]
        if len(tables["quantiles"].drop_nulls()) > 1:
            caption = f"Odds ratios against the score's middle group{findings.given}, with 95% intervals."
            draw = partial(draw_quantiles, column="odds_ratio", label="Odds ratio", ratio=True)
            parts.append(Figure("quantiles", caption, tables["quantiles"], draw))
        return parts

    def further(self, findings: Findings, predictions: Predictions, request: RiskRequest) -> list[Part]:
        scale = "study probability" if predictions.risk is None else "absolute risk"
        where = f"at this study's {predictions.outcome.cases.mean():.1%} of cases, which is not a population's"
        if predictions.weights is not None:
            where = f"at {_prevalence(request)}"
        decision, thresholds = (_distinct(findings.evaluation.tables[n], findings) for n in ("decision", "thresholds"))
        parts: list[Part] = [
            Figure("decision", f"Decision curves, {where}.", decision, partial(_draw_decision, scale=scale)),
            _threshold_table(f"Calling people positive at or above a threshold of {scale}, {where}.", thresholds),
        ]
        return [Details("Thresholds and decision curves", parts)]

    def ranking(self, name: str, subject: str, predictions: Mapping[str, Predictions], column: str) -> list[Part]:
        curves = {label: roc_table(part).filter(model="model").drop("model") for label, part in predictions.items()}
        return [Figure(f"{name}_roc", f"ROC curves {subject}.", stacked(curves, column), _draw_roc)]

    def formula(self, model: RiskModel) -> str:
        assert isinstance(model.calibration, BinaryCalibration)
        return (
            f"That is the log-odds of being a case in this study. Cases were {model.calibration.case_fraction:.1%} "
            "of the training people, so that probability is not a population's risk."
        )

    def methods(self, findings: Findings, predictions: Predictions, request: RiskRequest) -> list[str]:
        sentences = ["AUCs and their paired differences have DeLong intervals."]
        if len(findings.evaluation.tables["calibration"]):
            sentences.append("Calibration curves are natural cubic splines of the predicted log-odds.")
        if predictions.weights is not None:
            sentences.append(
                f"Absolute risks shift the log-odds so that they average {_prevalence(request)} in the population. "
                "Predictive values, net benefit and liability-scale R² (Lee et al., 2012) refer to that population."
            )
        return sentences


def _prevalence(request: RiskRequest) -> str:
    if isinstance(request.prevalence, dict):
        shares = [f"{100 * share:.3g}% for {level}" for level, share in request.prevalence.items()]
        return f"a prevalence, by {request.strata}, of {listed(shares)}"
    return f"a prevalence of {100 * (request.prevalence or 0):.3g}%"


def _distinct(table: pl.DataFrame, findings: Findings) -> pl.DataFrame:
    """Without the baseline where it is the model itself, or a constant."""
    return table if findings.has_score and findings.has_covariates else table.filter(model="model")


def _draw_roc(axes: Axes, data: pl.DataFrame) -> None:
    axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.7)
    for label, curve, style in series(data, data.columns[0]):
        axes.plot(curve["false_positive_rate"], curve["sensitivity"], label=label, **style)
    axes.set(xlabel="1 − specificity", ylabel="Sensitivity", xlim=(0, 1), ylim=(0, 1))
    axes.legend(loc="lower right")


def _draw_decision(axes: Axes, data: pl.DataFrame, scale: str) -> None:
    axes.axhline(0, color=GREY, linewidth=0.7)
    for label, curve, style in series(data, "model"):
        axes.plot(curve["threshold"], curve["net_benefit"], label=label, **style)
    axes.plot(curve["threshold"], curve["treat_all"], color=GREY, linestyle=":", label="treat everyone")
    top = data.select(pl.max_horizontal("net_benefit", "treat_all").max()).item()
    axes.set(xlabel=f"Threshold of {scale}", ylabel="Net benefit", ylim=(-0.15 * top, 1.05 * top))
    axes.legend()


def _threshold_table(caption: str, data: pl.DataFrame) -> Table:
    def cell(row: dict[str, float], measure: str) -> str:
        values = [row[measure + suffix] for suffix in ("", "_low", "_high")]
        return "–" if None in values else "{:.2f} ({:.2f} to {:.2f})".format(*values)

    rows = [
        [
            f"{row['threshold']:g}, {row['model']}",
            *(cell(row, measure) for measure in ("sensitivity", "specificity", "ppv", "npv")),
        ]
        for row in data.sort("threshold", maintain_order=True).iter_rows(named=True)
    ]
    return Table(caption, ["Threshold", "Sensitivity", "Specificity", "PPV", "NPV"], rows, "thresholds", data)
