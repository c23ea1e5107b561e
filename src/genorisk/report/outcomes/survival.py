"""Figures for time to an event."""

from functools import partial

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from genorisk.model import RiskModel, RiskRequest
from genorisk.outcomes import Predictions
from genorisk.report.document import BLUE, Details, Figure, Part, Text
from genorisk.report.findings import Findings
from genorisk.report.outcomes.parts import OutcomeParts
from genorisk.report.plots import draw_grouped_calibration, draw_points, draw_quantiles, ratio_axis, series
from genorisk.report.wording import p_clause

_DRIFT_P = 0.01


class SurvivalParts(OutcomeParts):
    calibration_curves = (
        "observed cumulative incidence against mean predicted risk at the horizon, in groups by that risk, with 95% "
        "intervals"
    )
    leading = ("horizon_auc", "calibration_ratio")

    def draw_calibration(self, axes: Axes, data: pl.DataFrame) -> None:
        draw_grouped_calibration(axes, data, "Predicted risk", "Observed risk")
        axes.set_xlim(left=0)
        axes.set_ylim(bottom=0)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(_percent)

    def figures(self, findings: Findings, predictions: Predictions) -> list[Part]:
        tables = findings.evaluation.tables
        parts: list[Part] = []
        if findings.has_score and len(tables["incidence"]):
            competing = ", allowing for the competing event" if _has_competing(predictions) else ""
            caption = f"Cumulative incidence by percentile of the score{competing}, with 95% bands. It is unadjusted."
            parts.append(Figure("incidence", caption, tables["incidence"], _draw_incidence))
        if len(tables["quantiles"].drop_nulls()) > 1:
            caption = f"Hazard ratios against the score's middle group{findings.given}, with 95% intervals."
            draw = partial(draw_quantiles, column="hazard_ratio", label="Hazard ratio", ratio=True)
            parts.append(Figure("quantiles", caption, tables["quantiles"], draw))
        return parts

    def further(self, findings: Findings, predictions: Predictions, request: RiskRequest) -> list[Part]:
        effect, periods = findings.evaluation.effect, findings.evaluation.tables["periods"]
        tests = {
            "the score": effect.tests["proportional_hazards_p"],
            "the baseline's variables": effect.tests["baseline_proportional_hazards_p"],
        }
        tested = {name: p for name, p in tests.items() if p is not None}
        if not tested:
            return []
        sentences = ["Cox's model takes each hazard ratio to be constant over time."]
        for name, p in tested.items():
            finding = "changes with time, so it is an average" if p < _DRIFT_P else "shows no clear change"
            sentences.append(f"That of {name} {finding} ({p_clause(p)}).")
        parts: list[Part] = [Text(" ".join(sentences))]
        if len(periods) > 1:
            caption = (
                "The score's hazard ratio per SD in periods with about equally many events, with 95% intervals. The "
                "dashed line is the overall one."
            )
            parts.append(Figure("periods", caption, periods, partial(_draw_periods, overall=effect.per_sd.value)))
        summary = "in doubt" if min(tested.values()) < _DRIFT_P else "no clear departure"
        return [Details(f"Proportional hazards: {summary}", parts)]

    def formula(self, model: RiskModel) -> str:
        return (
            "That is the log of a person's hazard relative to a typical training person's. The model file also "
            "holds the baseline hazard, from which predict gives risk within a horizon."
        )

    def methods(self, findings: Findings, predictions: Predictions, request: RiskRequest) -> list[str]:
        sentences = [
            "Tied times were handled by Breslow's method. Harrell's C compares each event with the people still at "
            "risk at that time, and its interval comes from its influence function."
        ]
        if findings.evaluation.test.others:
            sentences.append(
                f"Measures at the horizon of {predictions.horizon:g} from entry, in the units of the times, weight "
                "people by the inverse of their chance of staying uncensored."
            )
        if predictions.risk is not None and _has_competing(predictions):
            sentences.append("Risks allow for the competing event, which has a Cox model of its own.")
        if any(p is not None for p in findings.evaluation.effect.tests.values()):
            sentences.append("Proportional hazards were checked by Grambsch and Therneau's test on the rank of time.")
        return sentences


def _percent(share: float, _: float) -> str:
    return f"{round(100 * share, 6):g}%"


def _has_competing(predictions: Predictions) -> bool:
    return predictions.outcome.counts["competing_events"] > 0


def _draw_incidence(axes: Axes, data: pl.DataFrame) -> None:
    bounds = [pl.col(name).round().cast(int) for name in ("from_percentile", "to_percentile")]
    data = data.with_columns(group=pl.format("{}–{}", *bounds)).sort(-pl.col("from_percentile"), "time")
    for label, curve, style in series(data, "group"):
        axes.fill_between(curve["time"], curve["low"], curve["high"], color=style["color"], alpha=0.15, linewidth=0)
        axes.plot(curve["time"], curve["incidence"], label=label, **style)
    axes.yaxis.set_major_formatter(_percent)
    axes.set(xlabel="Time since entry", ylabel="Cumulative incidence", xlim=(0, None), ylim=(0, None))
    axes.legend(title="Percentile", loc="upper left")


def _draw_periods(axes: Axes, data: pl.DataFrame, overall: float) -> None:
    places = np.arange(len(data))
    ratio_axis(axes, data.select("low", "high").to_numpy())
    axes.axhline(overall, color="black", linestyle="--", linewidth=0.8)
    draw_points(axes, places, data, "hazard_ratio", color=BLUE)
    axes.set_xticks(places, [f"{start:g}–{end:g}" for start, end in data.select("from_time", "to_time").rows()])
    axes.set(xlabel="Time", ylabel="Hazard ratio per SD", xlim=(-0.5, len(data) - 0.5))
