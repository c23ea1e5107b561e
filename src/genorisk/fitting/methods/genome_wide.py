"""The lasso and the elastic net over every variant.

Each set solves a few λ on the variants that the strong rule leaves. One pass over the genotypes
then checks every other variant's optimality condition, at each of those λ and for all sets at once.
"""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from genorisk.fitting.candidates import Batch, Batches, Models, Path
from genorisk.fitting.genome import Genome, Residuals
from genorisk.fitting.methods.penalised import TOLERANCE, PathSolver, penalised_paths, penalty_settings
from genorisk.fitting.settings import Settings
from genorisk.fitting.training_sets import Columns, TrainingSets
from genorisk.genotypes.levels import PER_ALLELE
from genorisk.genotypes.sources import spans
from genorisk.runtime import parallel

_STRIDE = 2
_NOISE_Z = 5.0  # Above this only real loci enter, and the best λ is not there: the grid can be coarse.
_LOWEST_Z = 0.25
_AT_LAMBDA, _VIOLATION = 200, 255  # A byte for each variant and set is all that a pass sends back.
_BYTES_PER_VARIANT = 400  # That the solver holds besides its genotypes.


@dataclass(frozen=True)
class _Start:
    """Set `s`'s candidate variants, and the coefficients of those and then of its basis."""

    s: int
    index: np.ndarray
    coefficients: np.ndarray

    def on(self, candidates: np.ndarray) -> Self:
        """The same model, with other candidates beside the variants that it uses."""
        variants, steps = np.split(self.coefficients, [len(self.index)])
        active = self.index[variants != 0]
        index = np.union1d(candidates, active)
        coefficients = np.r_[np.zeros(len(index)), steps]
        coefficients[np.searchsorted(index, active)] = variants[variants != 0]
        return type(self)(self.s, index, coefficients)


@dataclass(frozen=True)
class _Solution:
    reached: _Start
    models: Models


def elastic_net_paths(sets: TrainingSets, settings: Settings) -> list[Path]:
    """On each size of pre-selection, then on every variant if that is asked for."""
    paths = penalised_paths(sets, sets.available(settings.sizes), settings.mixings)
    if settings.genome_wide:
        paths += [genome_wide_path(sets, mixing) for mixing in settings.mixings]
    return paths


def genome_wide_path(sets: TrainingSets, mixing: float) -> Path:
    def batches() -> Batches:
        yield sets.without_variants({"lambda": None})
        genome, last = sets.genome, sets.nulls[-1]
        blocks = spans(len(genome.rows), sets.cohort.genotypes.product_size)
        local = not genome.calls.on_disk

        def check(residuals: np.ndarray, lambdas: np.ndarray) -> np.ndarray:
            function = partial(_pulls, genome.residuals(residuals), lambdas)
            return np.concatenate(list(parallel.spread(function, genome, blocks, local=local)))

        def solve(starts: list[_Start], lambdas: np.ndarray) -> list[_Solution]:
            size = max(len(start.index) for start in starts) * (len(sets.people) + _BYTES_PER_VARIANT)
            room = 1 if parallel.on_cluster() and not local else parallel.require(size, "The genome-wide lasso")
            return list(parallel.spread(partial(_solve, lambdas, mixing), genome, starts, None, local, room))

        per_z = float(np.sqrt(last.variance.sum()) / last.members.sum())
        previous = per_z * float(np.sqrt(sets.screen.rankings[-1].statistic.max(initial=1)))
        grid = lambda_grid(previous, per_z)
        pulls = check(np.array([null.residual for null in sets.nulls]), np.array([previous]))
        starts = [_Start(s, np.empty(0, int), np.zeros(len(null.basis))) for s, null in enumerate(sets.nulls)]
        for lambdas in np.split(grid, range(_STRIDE, len(grid), _STRIDE)):
            candidates = pulls > _AT_LAMBDA * max(2 * lambdas[-1] - previous, 0.75 * lambdas[-1]) / previous
            while True:
                starts = [start.on(np.flatnonzero(candidates[:, start.s])) for start in starts]
                solutions = solve(starts, lambdas / mixing)
                starts = [solution.reached for solution in solutions]
                pulls = check(_residuals(sets, solutions), lambdas)
                if not any(np.setdiff1d(np.flatnonzero(pulls[:, s.s] == _VIOLATION), s.index).size for s in starts):
                    break
                candidates |= pulls > 0.9 * _AT_LAMBDA
            previous = lambdas[-1]
            models = [solution.models for solution in solutions]
            yield Batch([{"lambda": float(value / mixing)} for value in lambdas], models)

    return Path(penalty_settings("all", mixing), batches(), patience=1, shrunk=True)


def lambda_grid(first: float, per_z: float) -> np.ndarray:
    """Lasso penalties below `first`, at which a variant enters. `per_z` is λ for a z-score of 1."""
    grid = [max(first, per_z)]
    while grid[-1] > _LOWEST_Z * per_z:
        grid.append(min(0.9 * grid[-1], max(0.6 * grid[-1], _NOISE_Z * per_z)))
    return np.array(grid[1:])


def _pulls(residuals: Residuals, lambdas: np.ndarray, genome: Genome, span: slice) -> np.ndarray:
    """uint8 (variants, sets): `_VIOLATION` if the gradient exceeds any λ, or else its size beside the last."""
    sizes = np.array([np.count_nonzero(null.members) for null in genome.nulls])
    ratios = np.abs(genome.correlate(genome.calls.read(genome.rows[span]), span, residuals))
    ratios /= np.outer(lambdas, sizes).astype(np.float32)
    return np.where((ratios > 1 + TOLERANCE).any(axis=1), _VIOLATION, _AT_LAMBDA * ratios[:, -1]).astype(np.uint8)


def _solve(lambdas: np.ndarray, mixing: float, genome: Genome, start: _Start) -> _Solution:
    rows, (index, s) = genome.rows[start.index], (start.index, start.s)
    mean, sd = PER_ALLELE * genome.mean[index, s].astype(float), PER_ALLELE / genome.scale[index, s].astype(float)
    columns = Columns(rows, genome.calls.levels(rows, genome.people), np.arange(len(rows)), mean, sd)
    solver = PathSolver(columns, genome.nulls[s], mixing)
    solver.start_from(start.coefficients)
    models = solver.advance(lambdas)
    return _Solution(_Start(s, index, solver.state.coefficients), models)


def _residuals(sets: TrainingSets, solutions: list[_Solution]) -> np.ndarray:
    """(λ · sets, people)."""
    design = sets.design.matrix[sets.people]
    by_set = []
    for null, solution in zip(sets.nulls, solutions, strict=True):
        linear = solution.models.scores + solution.models.unpenalised @ design.T + null.offset
        by_set.append(null.outcome.working(linear, null.members)[0])
    return np.stack(by_set, axis=1).reshape(-1, len(sets.people))
