"""What a report needs from each kind of outcome."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import ClassVar

import polars as pl
from matplotlib.axes import Axes

from genorisk.model import RiskModel, RiskRequest
from genorisk.outcomes import Predictions
from genorisk.report.document import Figure, Part
from genorisk.report.findings import Findings
from genorisk.report.plots import stacked


class OutcomeParts(ABC):
    """calibration_curves: what `draw_calibration` shows. leading: the `Accuracy.others` that the summary has."""

    calibration_curves: ClassVar[str]
    leading: ClassVar[tuple[str, ...]] = ()

    @abstractmethod
    def draw_calibration(self, axes: Axes, data: pl.DataFrame) -> None:
        """The first column of `data` tells the curves apart."""

    def calibration(self, name: str, subject: str, curves: Mapping[str, pl.DataFrame], column: str) -> list[Part]:
        """`subject` opens the caption. There is no figure if every curve is empty."""
        data = stacked(curves, column)
        caption = f"{subject}: {self.calibration_curves}. The diagonal is perfect."
        return [Figure(name, caption, data, self.draw_calibration)] if len(data) else []

    @abstractmethod
    def figures(self, findings: Findings, predictions: Predictions) -> list[Part]:
        """Those that lead, beside calibration."""

    def further(self, findings: Findings, predictions: Predictions, request: RiskRequest) -> list[Part]:
        """Those that follow, each folded."""
        return []

    def ranking(self, name: str, subject: str, predictions: Mapping[str, Predictions], column: str) -> list[Part]:
        """How well each of several models or groups ranks people, where a curve can show that."""
        return []

    @abstractmethod
    def formula(self, model: RiskModel) -> str:
        """What the linear predictor means."""

    @abstractmethod
    def methods(self, findings: Findings, predictions: Predictions, request: RiskRequest) -> list[str]:
        """How the measures and their intervals were computed."""
