"""Whole-genome regression with a learnt mixture prior.

Within a block of neighbouring variants, where LD matters, effects are Gibbs-sampled on the
block's correlation matrix, many sweeps for each reading of the genotypes. Blocks see one another
through their posterior means, by way of the exact residuals. All training sets share each pass.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from genorisk.fitting.candidates import Batch, Batches, Models, Path
from genorisk.fitting.genome import Residuals
from genorisk.fitting.settings import Settings
from genorisk.fitting.training_sets import TrainingSets
from genorisk.genotypes import evenly_spaced
from genorisk.genotypes.sums import Placement, score_people
from genorisk.ld.edges import Prices, chromosome_starts, find_edges
from genorisk.ld.matrix import MOST_PEOPLE, Blocks
from genorisk.ld.panel import Panel
from genorisk.ld.prior import MixturePrior
from genorisk.ld.sampler import Evidence, Sample, log_variance, sample
from genorisk.outcomes import fit_regression
from genorisk.runtime import parallel

_ROUNDS = 8  # Neighbouring blocks go in different rounds, so that they never claim one signal at once.
_VARIANTS_PER_TASK = 2048
# The residuals carry LD between blocks, so small ones will do: about 64 variants, and more where LD is strong.
_PRICES = Prices(pair=0.004, cut=8.0, largest=128, people=128)
_BURN_IN, _SWEEPS = 2, 10
_FEWEST_PASSES, _MOST_PASSES, _RIDGE_PASSES = 4, 30, 6
_SETTLED = 0.055  # The variance of what a pass would change, as a share of that of the scores.


@dataclass(frozen=True)
class _Task:
    """Some blocks of one round, and their place in the genome. Effects are (sets, variants), per SD of a variant."""

    index: np.ndarray
    blocks: Blocks
    means: np.ndarray
    draws: np.ndarray


class _Regression:
    def __init__(self, sets: TrainingSets, seed: int) -> None:
        self.genome = genome = sets.genome.given_covariates(sets.cohort.genotypes)
        self.sets, self.seed = sets, seed
        nulls = self.sets.nulls
        self.members = np.array([null.members for null in nulls])
        self.other, self.scores = np.array([null.linear for null in nulls]), np.zeros(self.members.shape)
        self.inflation = np.array([1 / (1 - len(null.basis) / null.members.sum()) for null in nulls])
        self.null_information = np.array([null.variance.sum() for null in nulls])
        self.inclusion = np.zeros(len(genome.rows))
        self.n_variants = (genome.scale > 0).sum(axis=0)
        self.prior = MixturePrior.first(sets.outcome.typical_genetic_variance * self.null_information, len(genome.rows))
        self.uncertainty = np.zeros(len(nulls))  # Posterior variance of a person's score.
        self.freedom = np.ones(len(nulls))  # The share of the degrees of freedom that the effects have not used.
        self.rounds = self._rounds()

    def _rounds(self) -> list[list[_Task]]:
        """LD is that of all training people. Like ancestry axes, it uses no outcome and serves every set."""
        genome, genotypes = self.genome, self.sets.cohort.genotypes
        people = evenly_spaced(self.sets.cohort.in_id_order(self.sets.people), MOST_PEOPLE)
        panel = Panel(genotypes.calls, people, genome.rows, genome.mean[:, -1] / 2)
        edges = find_edges(panel, chromosome_starts(genotypes.variants["chrom"].gather(genome.rows)), _PRICES)
        sizes, task_size = np.diff(edges), min(_VARIANTS_PER_TASK, genotypes.product_size)

        def task(blocks: np.ndarray) -> _Task:
            own_edges = np.r_[0, np.cumsum(sizes[blocks])]
            index = np.repeat(edges[blocks] - own_edges[:-1], sizes[blocks]) + np.arange(own_edges[-1])
            own = replace(panel, rows=panel.rows[index], frequency=panel.frequency[index])
            means, draws = np.zeros((2, len(self.members), len(index)), np.float32)
            return _Task(index, Blocks(own.triangles(own_edges), own_edges), means, draws)

        rounds = []
        for turn in parallel.track(range(min(_ROUNDS, len(sizes))), "Measuring LD"):
            blocks = np.arange(turn, len(sizes), _ROUNDS)
            groups = np.split(blocks, 1 + np.flatnonzero(np.diff(np.cumsum(sizes[blocks]) // task_size)))
            rounds.append(list(parallel.imap(task, groups)))
        return rounds

    def run_pass(self, number: int, gain: float, learn: bool = True) -> float:
        """Update every block once, by `gain` of what it proposes. Returns how far the scores were from settled."""
        proposed, uncertainty, prior_scores = np.zeros_like(self.scores), np.zeros(len(self.scores)), []
        used = np.zeros(len(self.scores))
        for tasks in self.rounds:
            residuals, variances = self._refit_others()
            # The variance of a null variant's score. It must be the residuals' own: among so many null
            # variants, an error of 1% would pass for the whole polygenic signal.
            information = (residuals**2).sum(axis=1) * self.inflation
            # The z-score that a unit of effect makes. Other effects absorb part of it, as they do of any change.
            unit = variances.sum(axis=1) * self.freedom / np.sqrt(information)
            propose = partial(self._propose, number, self.genome.residuals(residuals), information, unit)
            changes, expected = [], np.zeros(len(self.scores))
            moved = np.zeros((self.genome.calls.n_people, len(self.scores)))
            for result, change, shift in parallel.imap(propose, tasks):
                changes.append(change)
                prior_scores.append(result.score)
                moved += shift
                expected += result.shift.sum(axis=0) / unit**2 * variances.sum(axis=1)
                used += (result.spread - result.shift).sum(axis=0)
                uncertainty += (result.spread - result.shift).sum(axis=0) / unit**2
            moved = moved[self.sets.people].T
            # Blocks that share a signal, through LD that reaches far, would overshoot together.
            length = gain * np.minimum(1, 1.3 * expected / np.maximum((variances * moved**2).sum(axis=1), 1e-12))
            for task, change in zip(tasks, changes, strict=True):
                task.means[:] += length[:, None].astype(np.float32) * change
            self.scores += length[:, None] * moved
            proposed += moved
        if learn:
            self.prior = self.prior.updated(np.concatenate(prior_scores), self.n_variants, gain)
        self.uncertainty = np.maximum(uncertainty, 0)
        self.freedom = 1 / (1 + np.maximum(used, 0) / self.members.sum(axis=1))
        # A score too faint to matter needs no more passes, however it jitters.
        return float(np.mean(proposed.var(axis=1) / np.maximum(self.scores.var(axis=1), 0.02)))

    def _refit_others(self) -> tuple[np.ndarray, np.ndarray]:
        """One step on the unpenalised columns. Returns the residuals and their variances."""
        residuals, variances = self.sets.outcome.working(self.scores + self.other, self.members)
        for s, null in enumerate(self.sets.nulls):
            if not null.fit.separated:
                stiffness = max(1, variances[s].sum() / self.null_information[s])
                self.other[s] += (null.basis @ residuals[s]) @ null.basis / stiffness
        return self.sets.outcome.working(self.scores + self.other, self.members)

    def _propose(
        self, number: int, residuals: Residuals, information: np.ndarray, unit: np.ndarray, task: _Task
    ) -> tuple[Sample, np.ndarray, np.ndarray]:
        """Sample a task's blocks. Also returns the change to its means, and to the scores (everyone, sets)."""
        genome, unit = self.genome, unit[:, None].astype(np.float32)
        block, scale = genome.calls.read(genome.rows[task.index]), np.ascontiguousarray(genome.scale[task.index].T)
        evidence = Evidence(
            z=genome.correlate(block, task.index, residuals)[:, 0].T / np.sqrt(information[:, None], dtype=np.float32),
            origin=task.means * unit,
            power=np.ones_like(scale),
            log_variance=log_variance(np.maximum(scale, 0.1) ** -2),
            odds=(scale > 0).astype(np.float32),
        )
        random = parallel.random_stream(self.seed, "gibbs", number, int(task.index[0]))
        result = sample(task.blocks, evidence, self.prior, task.draws * unit, random, burn_in=_BURN_IN, sweeps=_SWEEPS)
        task.draws[:] = result.draws / unit
        self.inclusion[task.index] += (result.inclusion[-1] - self.inclusion[task.index]) / max(1, number - 1)
        change = result.means / unit - task.means
        return result, change, genome.score(block, task.index, change.T)

    def models(self, s: int, details: dict[str, object]) -> Models:
        genome, sets, null = self.genome, self.sets, self.sets.nulls[s]
        weights = genome.scale[:, s].astype(float)
        for task in (task for tasks in self.rounds for task in tasks):
            weights[task.index] *= task.means[s]
        design, offset = sets.design.matrix[sets.people[null.members]], (self.scores[s] + null.offset)[null.members]
        fit = fit_regression(design, sets.outcome.take(null.members), offset, null.fit.ridge, null.fit.weights)
        inclusion = {"inclusion": self.inclusion.clip(0, 1)}
        return Models(
            genome.rows,
            genome.mean[:, s].astype(float) / 2,
            weights[None],
            fit.weights[None],
            self.scores[s][None].copy(),
            inclusion,
            details,
        )

    def explained(self) -> list[float | None]:
        """The share of the outcome's variance explained without and with the true genetic values."""
        outcome, null = self.sets.outcome, self.sets.nulls[-1]
        with_genes = outcome.explained(self.other[-1] + self.scores[-1], self.uncertainty[-1])
        return [outcome.explained(null.linear - null.offset, 0), with_genes]


def bayes_paths(sets: TrainingSets, settings: Settings) -> list[Path]:
    """The posterior mean and, under `--max-variants`, its leading variants alone."""
    return [_mixture_path(_Regression(sets, settings.seed), settings)]


def bayes_and_ridge_paths(sets: TrainingSets, settings: Settings) -> list[Path]:
    """Also ridge regression, where the effects are so many and so small that a learnt mixture mostly adds noise."""
    regression = _Regression(sets, settings.seed)
    mixture = _mixture_path(regression, settings)
    if settings.max_variants or not regression.prior.is_nearly_infinitesimal:
        return [mixture]
    regression.prior = regression.prior.infinitesimal()
    for number in parallel.track(range(_RIDGE_PASSES), "Ridge regression"):
        regression.run_pass(_MOST_PASSES + number, _gain(number), learn=False)
    whole = [replace(regression.models(s, {}), per_variant={}) for s in range(len(sets.nulls))]

    def batches() -> Batches:
        yield Batch([{}], whole)

    return [mixture, Path({"method": "ridge"}, batches(), patience=None)]


def _gain(number: int) -> float:
    """Later passes average their proposals, which takes the sampler's noise out of the means."""
    return 1 / max(1, (number - 1) / 2)


def _mixture_path(regression: _Regression, settings: Settings) -> Path:
    sets, unsettled = regression.sets, np.inf
    for number in parallel.track(range(_MOST_PASSES), "Bayesian regression"):
        unsettled = regression.run_pass(number, _gain(number))
        if number + 1 >= _FEWEST_PASSES and unsettled < _SETTLED:
            break
    prior = regression.prior
    details: dict[str, object] = {
        "bayes": {
            "passes": number + 1,
            "converged": unsettled < _SETTLED,
            "variances": prior.variances.tolist(),
            "shares": prior.shares[-1].tolist(),
            "frequency_power": float(prior.power[-1]),
            "observed_r2": regression.explained(),
        }
    }
    whole = [regression.models(s, details) for s in range(len(sets.nulls))]

    def batches(sizes: list[int | None]) -> Batches:
        empty = sets.without_variants({})
        yield Batch(empty.settings, [replace(models, details=details) for models in empty.by_set])
        for size in sizes:
            yield Batch([{}], whole if size is None else list(parallel.imap(partial(_leading, sets, size), whole)))

    most = settings.max_variants
    sizes: list[int | None] = (
        [None] if most is None else [*sorted({-(-most // 4), -(-most // 2), most, 4 * most}), None]
    )
    return Path({"method": "bayes"}, batches(sizes), patience=None, scale_free=most is not None)


def _leading(sets: TrainingSets, size: int, models: Models) -> Models:
    weights = models.weights[0]
    kept = np.sort(np.argsort(-(weights**2) * models.frequency * (1 - models.frequency), kind="stable")[:size])
    scores = score_people(
        sets.cohort.genotypes, Placement.at(models.rows[kept]), weights[kept], models.frequency[kept]
    )[0]
    truncated = np.zeros_like(models.weights)
    truncated[0, kept] = weights[kept]
    return replace(models, weights=truncated, scores=scores[sets.people][None])
