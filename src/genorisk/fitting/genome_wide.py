"""The lasso and the elastic net over every variant.

Each set solves a few λ on the variants that the strong rule leaves. One pass over the genotypes
then checks every other variant's optimality condition, at each of those λ and for all sets at once.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from genorisk import parallel
from genorisk.fitting.candidates import Models, Path, Stretch, Stretches
from genorisk.fitting.genome import Genome
from genorisk.fitting.penalised import TOLERANCE, PathSolver, penalty_settings
from genorisk.fitting.training_sets import Columns
from genorisk.genotypes.levels import PER_ALLELE
from genorisk.regression import expit

_STRIDE = 2
_NOISE_Z = 5.0  # Above this only real loci enter, and the best λ is not there: the grid can be coarse.
_LOWEST_Z = 0.25


@dataclass(frozen=True)
class _Solution:
    """One set's models on its candidates `index`, and the solver's last coefficients."""

    index: np.ndarray
    coefficients: np.ndarray
    models: Models


def genome_wide_path(genome: Genome, mixing: float) -> Path:
    sets = genome.sets
    sizes = np.array([null.members.sum() for null in sets.nulls])

    def stretches() -> Stretches:
        empty = sets.without_variants({"lambda": None})
        yield empty
        pull = np.abs(genome.gradient(np.array([null.residual for null in sets.nulls]))[:, 0]) / sizes
        solutions = [
            _Solution(np.empty(0, int), np.zeros(len(null.basis)), models)
            for null, models in zip(sets.nulls, empty.by_set, strict=True)
        ]
        previous = float(pull[:, -1].max())
        grid = lambda_grid(previous, float(np.sqrt(sets.nulls[-1].variance.sum()) / sizes[-1]))
        for start in range(0, len(grid), _STRIDE):
            lambdas = grid[start : start + _STRIDE]
            candidates = pull > max(2 * lambdas[-1] - previous, 0.75 * lambdas[-1])
            while True:
                solve = partial(_solve, genome, lambdas / mixing, mixing, candidates, solutions)
                solutions = list(parallel.imap(solve, range(len(solutions))))
                pulls = np.abs(genome.gradient(_residuals(genome, solutions))) / sizes.astype(np.float32)
                violations = (pulls > lambdas[:, None] * (1 + TOLERANCE)).any(axis=1)
                for s, solution in enumerate(solutions):
                    violations[solution.index, s] = False
                pull = pulls[:, -1]
                if not violations.any():
                    break
                candidates |= violations | (pull > 0.9 * lambdas[-1])
            previous = lambdas[-1]
            models = [solution.models for solution in solutions]
            yield Stretch([{"lambda": float(value / mixing)} for value in lambdas], models)

    return Path(penalty_settings("all", mixing), stretches(), patience=1)


def lambda_grid(first: float, per_z: float) -> np.ndarray:
    """Lasso penalties below `first`, at which a variant enters. `per_z` is λ for a z-score of 1."""
    grid = [max(first, per_z)]
    while grid[-1] > _LOWEST_Z * per_z:
        grid.append(min(0.9 * grid[-1], max(0.6 * grid[-1], _NOISE_Z * per_z)))
    return np.array(grid[1:])


def _solve(
    genome: Genome, lambdas: np.ndarray, mixing: float, candidates: np.ndarray, solutions: list[_Solution], s: int
) -> _Solution:
    sets, before = genome.sets, solutions[s]
    variants, steps = np.split(before.coefficients, [len(before.index)])
    active = before.index[variants != 0]
    index = np.union1d(np.flatnonzero(candidates[:, s]), active)
    levels = sets.cohort.genotypes.levels(genome.rows[index], sets.people)
    mean, sd = PER_ALLELE * genome.mean[index, s], PER_ALLELE / genome.scale[index, s].astype(float)
    solver = PathSolver(
        Columns(genome.rows[index], levels, np.arange(len(index)), mean, sd), sets.nulls[s], sets.status, mixing
    )
    solver.state.coefficients[np.searchsorted(index, active)] = variants[variants != 0]
    solver.state.coefficients[len(index) :] = steps
    models = solver.advance(lambdas)
    return _Solution(index, solver.state.coefficients, models)


def _residuals(genome: Genome, solutions: list[_Solution]) -> np.ndarray:
    """(λ · sets, people)."""
    sets = genome.sets
    design = sets.design.matrix[sets.people]
    by_set = [
        null.members * (sets.status - expit(solution.models.scores + solution.models.unpenalised @ design.T))
        for null, solution in zip(sets.nulls, solutions, strict=True)
    ]
    return np.stack(by_set, axis=1).reshape(-1, len(sets.people))
