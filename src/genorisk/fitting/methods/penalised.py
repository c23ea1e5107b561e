"""The lasso and the elastic net on pre-selected variants."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from genorisk.fitting.candidates import Batch, Batches, Models, Path
from genorisk.fitting.kernels import lasso_kernel
from genorisk.fitting.training_sets import Columns, TrainingSets
from genorisk.genotypes.levels import PER_ALLELE
from genorisk.runtime import parallel
from genorisk.selection.null_model import NullModel

_RATIO = 0.05 ** (1 / 49)  # Between neighbouring λ: fifty values span a factor of twenty.
_LOWEST_Z = 0.25
_COARSE_TOLERANCE = 0.02
_CALLS_PER_STRIDE = 1_000_000
_PEOPLE_PER_SKIP = 20_000
TOLERANCE = 3e-4  # On each optimality condition, relative to λ.


class PathSolver:
    """One set's elastic-net path, continued a few λ at a time.

    λ is on glmnet's scale: the loss is the mean over members, and variants are standardised.
    """

    def __init__(self, columns: Columns, null: NullModel, mixing: float, tolerance: float = TOLERANCE) -> None:
        self.columns, self._null, self._mixing, self._tolerance = columns, null, mixing, tolerance
        self._scales = np.divide(1, columns.sd, out=np.zeros(len(columns.sd)), where=columns.sd > 0)
        # The basis is scaled like a standardised variant, so that one tolerance suits both.
        self._unit = unit = np.sqrt(null.variance.sum())
        self._problem = lasso_kernel.Problem(
            levels=columns.levels,
            chosen=np.ascontiguousarray(columns.chosen),
            order=np.argsort(columns.rows),
            centres=np.ascontiguousarray(columns.mean, np.float32),
            scales=self._scales.astype(np.float32),
            likelihood=null.outcome.for_kernels(null.members),
            null_linear=null.linear.astype(np.float32),
            basis=np.ascontiguousarray(null.basis * unit, np.float32),
            ridge=null.ridge * unit**2,
            pull=null.pull * unit,
        )
        size, n_people = len(columns.rows) + len(null.basis), len(null.members)
        self.state = lasso_kernel.State(np.zeros(size), np.zeros(size), *np.zeros((3, n_people), np.float32))
        self._stalled = False

    @property
    def n_active(self) -> int:
        return int(np.count_nonzero(self.state.coefficients[: len(self.columns.rows)]))

    def start_from(self, coefficients: np.ndarray) -> None:
        self.state.coefficients[:] = coefficients
        # No λ at all: the kernel only evaluates the model.
        rows = np.empty((0, len(coefficients))), np.empty((0, len(self.state.score)), np.float32)
        lasso_kernel.follow_path(self._problem, self.state, np.empty((0, 2)), self._tolerance, *rows)

    def advance(self, lambdas: np.ndarray) -> Models:
        penalties = np.outer(lambdas, (self._mixing, 1 - self._mixing)) * self._null.members.sum()
        coefficients = np.tile(self.state.coefficients, (len(lambdas) + 1, 1))
        scores = np.tile(self.state.score, (len(lambdas) + 1, 1))
        solved = 0
        if not self._stalled:
            solved = lasso_kernel.follow_path(
                self._problem, self.state, penalties, self._tolerance, coefficients[1:], scores[1:]
            )
        if solved < len(lambdas):  # The last model that converged is still a model, and is judged as it is.
            self._stalled = True
            coefficients[solved:] = self.state.coefficients[:] = coefficients[solved]
            scores[solved:] = self.state.score[:] = scores[solved]
        coefficients, scores = coefficients[1:], scores[1:]
        standardised, steps = np.hsplit(coefficients, [len(self.columns.rows)])
        unpenalised = self._null.fit.weights + self._unit * steps @ self._null.rotation.T
        weights = standardised * (self._scales * PER_ALLELE)
        return Models(self.columns.rows, self.columns.frequency, weights, unpenalised, scores, stalled=self._stalled)


def lambda_grid(null: NullModel, largest_statistic: float) -> np.ndarray:
    """Lasso penalties from about where the first variant enters to where they hardly matter.

    A variant enters near λ = z·√(Σ variance)/n, where z² is its statistic.
    """
    first = 1.1 * np.sqrt(max(largest_statistic, 1))
    steps = np.ceil(np.log(min(0.05, _LOWEST_Z / first)) / np.log(_RATIO))
    return first * _RATIO ** np.arange(steps + 1) * np.sqrt(null.variance.sum()) / null.members.sum()


def penalised_paths(
    sets: TrainingSets, sizes: Sequence[int], mixings: Sequence[float], coarse: bool = False
) -> list[Path]:
    """A path over λ for each pre-selection size and mixing. `coarse` solves every third λ, roughly."""
    # A large cohort's paths are long and its models large, so it takes fewer steps. Each is still solved exactly.
    every = 3 if coarse else int(np.clip(len(sets.people) // _PEOPLE_PER_SKIP, 1, 4))
    grid = lambda_grid(sets.nulls[-1], sets.screen.rankings[-1].statistic.max(initial=0))[::every]

    def batches(size: int, mixing: float) -> Batches:
        yield sets.without_variants({"lambda": None})
        solvers = [
            PathSolver(columns.take(slice(size)), null, mixing, _COARSE_TOLERANCE if coarse else TOLERANCE)
            for columns, null in zip(sets.columns, sets.nulls, strict=True)
        ]
        start = 0
        while start < len(grid):
            # Long strides while steps are too cheap for threads; short ones once an unread step would be dear.
            calls = min(size, 60 + solvers[-1].n_active) * len(sets.people)
            stride = int(np.clip(_CALLS_PER_STRIDE // max(calls, 1), 1, 32))
            lambdas, start = grid[start : start + stride] / mixing, start + stride
            models = parallel.imap(partial(PathSolver.advance, lambdas=lambdas), solvers)
            yield Batch([{"lambda": float(value)} for value in lambdas], list(models))

    patience = 2 if coarse else max(1, 4 - every)
    return [
        Path(penalty_settings(size, mixing), batches(size, mixing), patience, shrunk=True)
        for mixing in mixings
        for size in sizes
    ]


def penalty_settings(top: int | str, mixing: float) -> dict[str, Any]:
    return {"method": "lasso", "top": top} if mixing == 1 else {"method": "enet", "top": top, "mixing": mixing}
