"""Accuracy and calibration."""

from genorisk.metrics.predictions import Predictions

__all__ = ["Predictions"]
