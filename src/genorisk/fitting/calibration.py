"""From a score to a model, and to the simpler models that it is judged against."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from genorisk.fitting.design import Design
from genorisk.outcomes import Outcome, fit_regression
from genorisk.regression import linear_predictor

_SLOPE_PRIOR_SD = 0.3
_UNAIDED_Z = 2.5


def calibration_slopes(design: np.ndarray, outcome: Outcome, scores: np.ndarray) -> np.ndarray:
    """The factors that put out-of-fold `scores` (people, k) on the outcome's scale, given all that is adjusted for.

    A prior centred on 1 keeps a faint score from being blown up by a slope that is all noise.
    """
    ridge = np.r_[np.zeros(design.shape[1]), np.full(scores.shape[1], _SLOPE_PRIOR_SD**-2)]
    fit = fit_regression(np.c_[design, scores], outcome, offset=scores.sum(axis=1), ridge=ridge)
    return np.maximum(1 + fit.weights[design.shape[1] :], 0)


def predicts_unaided(design: Design, people: np.ndarray, outcome: Outcome, score: np.ndarray) -> bool:
    """Whether an out-of-fold score follows the outcome without any measures of genotyping quality beside it.

    Such a measure is part error and part true genotype. A score that learns the true part sharpens the measure, and so
    seems to add to it, while it says nothing of the outcome by itself.
    """
    if not design.typing.adjusted:
        return True
    others = [term not in design.typing.terms for term in design.terms]
    fit = fit_regression(np.c_[design.matrix[people][:, others], score], outcome)
    return bool(fit.weights[-1] > _UNAIDED_Z * fit.errors[-1])


def unshrunk(outcome: Outcome, scores: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Linear predictors (settings, people) after one Newton step towards each one's slope, if that is above 1."""
    linear = scores + offsets
    residual, variance = outcome.working(linear)
    variance += 1e-12
    centred = scores - (np.vecdot(variance, scores) / variance.sum(axis=1))[:, None]
    step = np.vecdot(centred, residual) / (np.vecdot(variance * centred, centred) + _SLOPE_PRIOR_SD**-2)
    return linear + np.maximum(step, 0)[:, None] * centred


@dataclass(frozen=True)
class GeneticPart:
    """Some people's `whole` score and, if the model has outside scores, the part that comes from those."""

    whole: np.ndarray
    outside: np.ndarray | None = None

    def take(self, people: np.ndarray) -> Self:
        return type(self)(self.whole[people], None if self.outside is None else self.outside[people])

    def by_row(self) -> list[np.ndarray | None]:
        """What each row of `Predictions.linear` adds to its unpenalised columns."""
        rows: list[np.ndarray | None] = [self.whole, None, self.whole, None]
        return rows if self.outside is None else [*rows, self.outside, self.outside]


@dataclass(frozen=True)
class NestedModels:
    """Weights on the design's columns, a row for each of `Predictions.linear`."""

    weights: np.ndarray

    @classmethod
    def of(cls, design: Design, people: np.ndarray, outcome: Outcome, genetic: GeneticPart) -> Self:
        matrix, scores = design.matrix[people], genetic.by_row()
        plain, adjusted = design.n_predictors, matrix.shape[1]
        widths = [plain, plain, adjusted, adjusted, plain, adjusted]
        weights, fits = np.zeros((len(scores), adjusted)), {}
        for row, (width, score) in enumerate(zip(widths, scores, strict=False)):
            if (key := (width, id(score))) not in fits:
                offset = 0.0 if score is None else score
                fits[key] = fit_regression(matrix[:, :width], outcome, offset).weights
            weights[row, :width] = fits[key]
        return cls(weights)

    def linear(self, design: Design, people: np.ndarray, genetic: GeneticPart) -> np.ndarray:
        """(rows, people)."""
        matrix = design.matrix[people]
        linear = np.array([linear_predictor(matrix, weights) for weights in self.weights])
        for row, score in enumerate(genetic.by_row()):
            if score is not None:
                linear[row] += score
        return linear
