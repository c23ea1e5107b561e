"""Stepwise regression by an information criterion, choosing as R's `step` does.

Refitting every possible move is what makes `step` slow. Score and Wald statistics, which cost one
matrix product for all moves, rule out most of them; the rest are refitted exactly, side by side.
"""

from typing import Literal

import numpy as np

from genorisk.fitting.candidates import Models, Path, single
from genorisk.fitting.methods.glm import distinct, distinct_in_order, fit_subsets
from genorisk.fitting.settings import Settings
from genorisk.fitting.training_sets import Columns, TrainingSets
from genorisk.outcomes.newton import SEPARATION_PRIOR_SD, running_off
from genorisk.selection.null_model import NullModel

Direction = Literal["forward", "both, from none", "both, from all"]

_MOST_ITERATIONS = 30
_CONVERGED = 1e-4
_ROUNDING = 1e-3
_FEW_ROWS = 5


def _product(rows: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """`rows @ matrix`. BLAS copies the matrix before a matrix product, which few rows do not repay."""
    return (rows[:, None] @ matrix)[:, 0] if len(rows) <= _FEW_ROWS else rows @ matrix


class _Search:
    """The current model. Coefficients are steps from the null model: its basis first, then the variants.

    `inverse` is that of the model's information, and `spill` regresses each column on the model's.
    """

    def __init__(self, columns: Columns, null: NullModel) -> None:
        self.k, self.outcome = len(null.basis), null.outcome.take(null.members)
        self.x = np.ascontiguousarray(np.vstack([null.basis, columns.dense()])[:, null.members], np.float32)
        self.offset, size = null.linear[null.members].astype(np.float32), len(self.x)
        self.ridge, self.pull = np.zeros((size, size)), np.r_[null.pull, np.zeros(size - self.k)]
        self.ridge[: self.k, : self.k] = null.ridge
        self.inside = np.arange(size) < self.k
        self._restart()
        self.total = self.remainder()

    def _restart(self) -> None:
        self.coefficients = np.zeros(len(self.x))
        (self.objective,), (self.gradient,) = self._evaluate(self.coefficients[None])
        self.refresh()

    def refresh(self) -> None:
        _, weights = self.outcome.working((self.coefficients.astype(np.float32) @ self.x + self.offset).astype(float))
        scaled = self.x * np.sqrt(weights).astype(np.float32)
        self.information = (scaled @ scaled.T) + self.ridge + 1e-6 * np.eye(len(self.x))
        self.inverse, block = np.zeros_like(self.information), np.ix_(self.inside, self.inside)
        self.inverse[block] = np.linalg.inv(self.information[block])
        self.spill = self.information @ self.inverse

    def remainder(self) -> np.ndarray:
        """Each column's information that the model does not explain."""
        return np.diag(self.information) - (self.spill * self.information).sum(axis=1)

    def _evaluate(self, coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        linear, shrinkage = _product(coefficients.astype(np.float32), self.x) + self.offset, coefficients @ self.ridge
        loglik, residual = self.outcome.total_and_residual(linear)
        penalty = ((shrinkage / 2 + self.pull) * coefficients).sum(axis=1)
        gradient = _product(residual.astype(np.float32, copy=False), self.x.T) - shrinkage - self.pull
        return loglik - penalty, gradient

    def include(self, variants: np.ndarray) -> None:
        """Start from the fit of these. If they separate the classes, the search goes on under the usual prior."""
        self.inside[self.k :] = variants
        if not self._converge(bounded=False):
            precision = (2 / SEPARATION_PRIOR_SD) ** 2 * (self.x[self.k :] ** 2).mean(axis=1)
            self.ridge[self.k :, self.k :] = np.diag(precision)
            self._converge(bounded=True)

    def _converge(self, bounded: bool) -> bool:
        self._restart()
        for _ in range(_MOST_ITERATIONS):
            step = self.inverse @ self.gradient
            if step @ self.gradient < _CONVERGED:
                return True
            trials = self.coefficients + np.outer([1, 0.5, 0.1], step)
            objective, gradient = self._evaluate(trials)
            linear, change = np.array([self.coefficients, step], np.float32) @ self.x
            if objective[best := objective.argmax()] < self.objective - _ROUNDING:
                break
            if not (bounded or self.outcome.is_quadratic) and running_off(linear, np.abs(change).max()):
                break
            self.objective, self.coefficients, self.gradient = objective[best], trials[best], gradient[best]
            self.refresh()
        return False

    def make_best(self, moves: np.ndarray, own: np.ndarray, price: float) -> bool:
        """Refit with each listed column added or dropped, and make the best move. False if none is a gain.

        A move changes the inverse information by one rank, along its `direction`.
        """
        dropping, places = self.inside[moves], np.arange(len(moves))
        direction = np.where(dropping[:, None], self.inverse[moves], np.eye(len(self.x))[moves] - self.spill[moves])
        factor = 1 / np.where(dropping, -np.diag(self.inverse)[moves], own[moves])
        first = np.where(dropping, self.coefficients[moves], direction @ self.gradient) * factor
        coefficients = self.coefficients + first[:, None] * direction
        coefficients[places[dropping], moves[dropping]] = 0
        objective, gradient = self._evaluate(coefficients)
        length, hurdle = np.ones(len(moves)), self.objective + np.where(dropping, -price, price) / 2
        for _ in range(_MOST_ITERATIONS):
            step = gradient @ self.inverse + (factor * (gradient * direction).sum(axis=1))[:, None] * direction
            step[places[dropping], moves[dropping]] = 0
            slope = (step * gradient).sum(axis=1)
            # Half the slope is what is left to gain on a quadratic; twenty times that allows for separation.
            in_reach = objective - hurdle + 10 * slope >= max((objective - hurdle).max(), 0)
            if not len(going := np.flatnonzero((slope > _CONVERGED) & in_reach)):
                break
            trial = coefficients[going] + length[going, None] * step[going]
            value, trial_gradient = self._evaluate(trial)
            better = value >= objective[going] - _ROUNDING
            # The secant along this step says how far the next should go.
            secant = slope[going] / np.maximum(slope[going] - (step[going] * trial_gradient).sum(axis=1), 1e-12)
            length[going] = np.where(better, np.clip(length[going] * secant, 0.2, 5), length[going] / 3)
            kept = going[better]
            coefficients[kept], objective[kept], gradient[kept] = trial[better], value[better], trial_gradient[better]
        gains = objective - hurdle
        best = int(np.argmax(gains >= gains.max() - _CONVERGED))  # Of identical variants, the first.
        if gains[best] <= _CONVERGED:
            return False
        self.inside[moves[best]] = not dropping[best]
        self.objective, self.coefficients, self.gradient = objective[best], coefficients[best], gradient[best]
        self.inverse += np.outer(factor[best] * direction[best], direction[best])
        self.spill += np.outer(factor[best] * (self.information @ direction[best]), direction[best])
        if dropping[best]:
            self.inverse[moves[best]] = self.inverse[:, moves[best]] = self.spill[:, moves[best]] = 0
        return True


def select_stepwise(
    columns: Columns, null: NullModel, price: float, direction: Direction, most: int | None = None
) -> np.ndarray:
    """The columns chosen when each costs `price` in deviance."""
    search, may_drop = _Search(columns, null), direction != "forward"
    if direction == "both, from all":
        search.include(distinct_in_order(columns.dense(), null, np.ones(len(columns.rows), bool)))
    variants = np.arange(len(search.x)) >= search.k
    for step in range(1, 4 * len(search.x)):
        own, inside = search.remainder(), search.inside
        statistic = np.where(
            inside,
            search.coefficients**2 / np.maximum(np.diag(search.inverse), 1e-300),
            search.gradient**2 / np.maximum(own, 1e-12),
        )
        room = most is None or inside.sum() - search.k < most
        possible = variants & np.where(inside, may_drop, room & distinct(own, search.total, null))
        estimate = np.where(inside, price - statistic, statistic - price)
        # A rough statistic errs by a share that grows with the effect behind it.
        effect = np.where(inside, np.abs(search.coefficients), np.abs(search.gradient) / np.maximum(own, 1e-12))
        margin = statistic * np.minimum(0.03 + 0.35 * effect, 2) + 0.01
        moves = np.flatnonzero(possible & (estimate + margin > np.max(estimate - margin, where=possible, initial=0)))
        if not len(moves) or not search.make_best(moves, own, price):
            break
        if step % 3 == 0 or statistic[moves].max() > 0.05 * null.variance.sum():
            search.refresh()
    return np.flatnonzero(search.inside[search.k :])


def fit_stepwise(
    sets: TrainingSets,
    columns: Columns,
    null: NullModel,
    price: float = 2.0,
    direction: Direction = "forward",
    most: int | None = None,
) -> Models:
    chosen = select_stepwise(columns, null, price, direction, most)
    return fit_subsets(sets, columns.take(chosen), null, [np.arange(len(chosen))])


def stepwise_paths(sets: TrainingSets, settings: Settings, criterion: str) -> list[Path]:
    """Forward selection among the top variants, by "aic" or "bic"."""

    def path(size: int) -> Path:
        def fit_set(columns: Columns, null: NullModel) -> Models:
            price = 2.0 if criterion == "aic" else float(np.log(null.members.sum()))
            return fit_stepwise(sets, columns.take(slice(size)), null, price, most=settings.max_variants)

        return single({"method": f"stepwise-{criterion}", "top": size}, sets.map_sets(fit_set))

    return [path(size) for size in sets.available(settings.sizes)]
