"""What is predicted: a disease status, a measurement, or time to an event."""

from genorisk.outcomes.binary.outcome import Binary
from genorisk.outcomes.newton import Regression, fit_regression
from genorisk.outcomes.outcome import Outcome
from genorisk.outcomes.predictions import Predictions
from genorisk.outcomes.quantitative.outcome import Quantitative
from genorisk.outcomes.survival.outcome import Survival

__all__ = ["Binary", "Outcome", "Predictions", "Quantitative", "Regression", "Survival", "fit_regression"]
