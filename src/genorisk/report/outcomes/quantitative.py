"""Figures for a measurement."""

from functools import partial

import polars as pl
from matplotlib.axes import Axes

from genorisk.model import RiskModel, RiskRequest
from genorisk.outcomes import Predictions
from genorisk.report.document import BLUE, GREY, Figure, Part
from genorisk.report.findings import Findings
from genorisk.report.outcomes.parts import OutcomeParts
from genorisk.report.plots import draw_grouped_calibration, draw_quantiles


class QuantitativeParts(OutcomeParts):
    calibration_curves = "mean observed against mean predicted values, in groups by the prediction, with 95% intervals"
    leading = ("calibration_intercept", "rmse")

    def draw_calibration(self, axes: Axes, data: pl.DataFrame) -> None:
        draw_grouped_calibration(axes, data, "Predicted value", "Mean observed value")

    def figures(self, findings: Findings, predictions: Predictions) -> list[Part]:
        tables = findings.evaluation.tables
        parts: list[Part] = []
        if len(tables["calibration"]):
            caption = (
                "Observed against predicted values, in groups by the prediction. Points are means, and half of each "
                "group's people lie in the band."
            )
            parts.append(Figure("observed_predicted", caption, tables["calibration"], _draw_spread))
        if len(tables["quantiles"].drop_nulls()) > 1:
            caption = f"The trait's difference from the score's middle group{findings.given}, with 95% intervals."
            draw = partial(draw_quantiles, column="difference", label="Difference in the trait", ratio=False)
            parts.append(Figure("quantiles", caption, tables["quantiles"], draw))
        return parts

    def formula(self, model: RiskModel) -> str:
        if getattr(model.calibration, "ranks", None):
            return "That is the predicted normal score, which predict turns back to the trait's scale."
        return "That is the predicted value of the trait."

    def methods(self, findings: Findings, predictions: Predictions, request: RiskRequest) -> list[str]:
        return [
            "R² is one less the mean squared error over the trait's variance, so it counts miscalibration against a "
            "model. Intervals come from influence functions, and assume neither normal nor equally spread residuals."
        ]


def _draw_spread(axes: Axes, data: pl.DataFrame) -> None:
    predicted = data["predicted"]
    axes.fill_between(predicted, data["lower_quartile"], data["upper_quartile"], color=BLUE, alpha=0.15, linewidth=0)
    axes.plot(predicted, predicted, color=GREY, linewidth=0.7)
    axes.plot(predicted, data["observed"], "o", color=BLUE, markersize=4)
    axes.set(xlabel="Predicted value", ylabel="Observed value")
