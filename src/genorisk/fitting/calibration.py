"""From a score to probabilities, and to the comparison models that it is judged against."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from genorisk.fitting.design import Design
from genorisk.regression import expit, fit_logistic, linear_predictor

_SLOPE_PRIOR_SD = 0.3


def calibration_slope(design: np.ndarray, status: np.ndarray, score: np.ndarray) -> float:
    """The factor that makes out-of-fold scores log-odds, given covariates, design variables and ancestry.

    A prior centred on 1 keeps a faint score from being blown up by a slope that is all noise.
    """
    ridge = np.r_[np.zeros(design.shape[1]), _SLOPE_PRIOR_SD**-2]
    return max(0.0, 1 + float(fit_logistic(np.c_[design, score], status, offset=score, ridge=ridge).weights[-1]))


def unshrunk(status: np.ndarray, scores: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Log-odds (settings, people) after one Newton step towards each row's `calibration_slope`, if that is above 1."""
    fitted = expit(log_odds := scores + offsets)
    variance = fitted * (1 - fitted) + 1e-12
    centred = scores - (np.vecdot(variance, scores) / variance.sum(axis=1))[:, None]
    step = np.vecdot(centred, status - fitted) / (np.vecdot(variance * centred, centred) + _SLOPE_PRIOR_SD**-2)
    return log_odds + np.maximum(step, 0)[:, None] * centred


@dataclass(frozen=True)
class Probabilities:
    """Weights on the design's `judging` columns of four models: rows as in `metrics.Predictions.log_odds`."""

    weights: np.ndarray

    @classmethod
    def of(cls, design: Design, people: np.ndarray, status: np.ndarray, score: np.ndarray) -> Self:
        matrix = design.judging(people)
        weights = np.zeros((4, matrix.shape[1]))
        fits = {}
        for row, width in enumerate(np.repeat([design.n_predictors, matrix.shape[1]], 2)):
            with_score = row % 2 == 0
            if (width, with_score) not in fits:
                fits[width, with_score] = fit_logistic(matrix[:, :width], status, offset=score * with_score).weights
            weights[row, :width] = fits[width, with_score]
        return cls(weights)

    def log_odds(self, design: Design, people: np.ndarray, score: np.ndarray) -> np.ndarray:
        """(4, people)."""
        matrix = design.judging(people)
        return np.outer([1, 0, 1, 0], score) + [linear_predictor(matrix, weights) for weights in self.weights]
