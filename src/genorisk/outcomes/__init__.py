"""What is predicted: a disease status, a measurement, or time to an event."""

from importlib import import_module

from genorisk.model import Calibration
from genorisk.outcomes.binary.outcome import Binary
from genorisk.outcomes.newton import Regression, fit_regression
from genorisk.outcomes.outcome import Outcome
from genorisk.outcomes.predictions import Predictions
from genorisk.outcomes.quantitative.outcome import Quantitative
from genorisk.outcomes.survival.outcome import Survival

__all__ = [
    "Binary",
    "Outcome",
    "Predictions",
    "Quantitative",
    "Regression",
    "Survival",
    "calibration_type",
    "fit_regression",
]


def calibration_type(kind: str) -> type[Calibration]:
    """For the outcome that a model file names. Raises `KeyError` for an unknown one."""
    names = {outcome.kind: f"{outcome.__name__}Calibration" for outcome in (Binary, Quantitative, Survival)}
    name = names[kind]
    return getattr(import_module(f"genorisk.outcomes.{kind}.calibration"), name)
