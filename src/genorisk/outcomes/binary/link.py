"""The logistic link."""

import numpy as np


def expit(log_odds: np.ndarray) -> np.ndarray:
    floor = -80 if np.asarray(log_odds).dtype == np.float32 else -700  # Below this the exponential overflows.
    return 1 / (1 + np.exp(-np.maximum(log_odds, floor)))


def logit(probability: np.ndarray | float) -> np.ndarray:
    return np.log(probability) - np.log1p(-probability)
