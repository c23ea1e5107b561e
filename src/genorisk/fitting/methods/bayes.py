"""Whole-genome regression with a learnt mixture prior.

Within a block of 64 neighbouring variants, where LD matters, effects are Gibbs-sampled on the
block's correlation matrix, many sweeps for each reading of the genotypes. Blocks see one another
through their posterior means, by way of the exact residuals. All training sets share each pass.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from genorisk.fitting.candidates import Batch, Batches, Models, Path
from genorisk.fitting.genome import Residuals
from genorisk.fitting.kernels.gibbs_kernel import BLOCK, sample_chains
from genorisk.fitting.methods.mixture_prior import N_PARAMETERS, VARIANCES, MixturePrior
from genorisk.fitting.settings import Settings
from genorisk.fitting.training_sets import TrainingSets
from genorisk.genotypes import Block, evenly_spaced
from genorisk.genotypes.levels import deviations
from genorisk.genotypes.sums import Placement, score_people
from genorisk.outcomes import fit_regression
from genorisk.runtime import parallel

_ROUNDS = 8  # Neighbouring blocks go in different rounds, so that they never claim one signal at once.
_BLOCKS_PER_TASK = 32
_BLOCKS_PER_CALL = 8
_LD_PEOPLE = 20_000
_BURN_IN, _SWEEPS = 2, 10
_FEWEST_PASSES, _MOST_PASSES = 4, 30
_SETTLED = 0.04  # The variance of what a pass would change, as a share of that of the scores.


@dataclass(frozen=True)
class _Proposal:
    """What some blocks would change. Arrays end in a set's column, except the prior's `score` and `products`."""

    change: np.ndarray
    curvature: np.ndarray
    uncertainty: np.ndarray
    score: np.ndarray
    products: np.ndarray


class _Regression:
    """Effects are (blocks, BLOCK, sets), on standardised variants; the last block is padded with zeros."""

    def __init__(self, sets: TrainingSets, seed: int) -> None:
        self.genome = genome = sets.genome.given_covariates(sets.cohort.genotypes)
        self.sets, self.seed = sets, seed
        nulls = self.sets.nulls
        self.members = np.array([null.members for null in nulls])
        self.other, self.scores = np.array([null.linear for null in nulls]), np.zeros(self.members.shape)
        self.inflation = np.array([1 / (1 - len(null.basis) / null.members.sum()) for null in nulls])
        self.null_information = np.array([null.variance.sum() for null in nulls])
        self.means, self.draws = np.zeros((2, -(-len(genome.rows) // BLOCK), BLOCK, len(nulls)), np.float32)
        self.inclusion = np.zeros(self.means.shape[:2])
        self.n_variants = (genome.scale > 0).sum(axis=0)
        self.prior = MixturePrior.first(sets.outcome.typical_genetic_variance * self.null_information, len(genome.rows))
        self.uncertainty = np.zeros(len(nulls))  # Posterior variance of a person's score.
        self.correlation = self._correlations()

    def _correlations(self) -> np.ndarray:
        """Among all training people. Like ancestry axes, LD uses no status and serves every set."""
        genome, people = self.genome, evenly_spaced(self.sets.cohort.in_id_order(self.sets.people), _LD_PEOPLE)

        correlation = np.empty((len(self.means), BLOCK, BLOCK), np.float32)

        def correlate(block: Block, span: slice) -> None:
            columns = _blocked(deviations(block.levels(people), genome.mean[span, -1] / 2))
            products = columns @ columns.transpose(0, 2, 1)
            norms = np.sqrt(np.maximum(np.diagonal(products, axis1=1, axis2=2), 1e-9))
            products /= norms[:, :, None] * norms[:, None, :]
            products[:, np.arange(BLOCK), np.arange(BLOCK)] = 1
            correlation[span.start // BLOCK :][: len(products)] = products

        list(self.sets.cohort.genotypes.map_blocks(correlate, genome.rows, "Measuring LD", 4 * BLOCK))
        return correlation

    def run_pass(self, number: int, gain: float) -> float:
        """Update every block once, by `gain` of what it proposes. Returns how far the scores were from settled."""
        proposed, uncertainty = np.zeros_like(self.scores), np.zeros(len(self.scores))
        score, products = (
            np.zeros((len(self.scores), N_PARAMETERS)),
            np.zeros((len(self.scores), N_PARAMETERS, N_PARAMETERS)),
        )
        genotypes = self.sets.cohort.genotypes
        task_size = min(_BLOCKS_PER_TASK * BLOCK, genotypes.product_size)
        for turn in range(min(_ROUNDS, len(self.means))):
            blocks = np.arange(turn, len(self.means), _ROUNDS)
            index = (blocks[:, None] * BLOCK + np.arange(BLOCK)).ravel()
            index = index[index < len(self.genome.rows)]
            residuals, variances = self._refit_others()
            # The variance of a null variant's score. It must be the residuals' own: among so many null
            # variants, an error of 1% would pass for the whole polygenic signal.
            information = (residuals**2).sum(axis=1) * self.inflation
            propose = partial(self._propose, number, index, self.genome.residuals(residuals), information)
            parts, moved = [], np.zeros((genotypes.n_people, len(self.scores)))
            for part, shift in genotypes.map_blocks(propose, self.genome.rows[index], None, task_size):
                parts.append(part)
                moved += shift
            moved = moved[self.sets.people].T
            # Blocks that share a signal, through LD that reaches far, would overshoot together.
            expected = np.sum([part.curvature for part in parts], axis=0)
            length = gain * np.minimum(1, 1.3 * expected / np.maximum((variances * moved**2).sum(axis=1), 1e-12))
            self.means[blocks] += (length * np.concatenate([part.change for part in parts])).astype(np.float32)
            self.scores += length[:, None] * moved
            proposed += moved
            for part in parts:
                uncertainty, score, products = (
                    uncertainty + part.uncertainty,
                    score + part.score,
                    products + part.products,
                )
        self.prior = self.prior.updated(gain * score, products, self.n_variants)
        self.uncertainty = uncertainty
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
        self,
        number: int,
        index: np.ndarray,
        residuals: Residuals,
        information: np.ndarray,
        block: Block,
        span: slice,
    ) -> tuple[_Proposal, np.ndarray]:
        """Returns the proposal, and its change to everyone's scores (people in the file, sets)."""
        index, unit = index[span], np.sqrt(information).astype(np.float32)
        blocks, n_sets = index[::BLOCK] // BLOCK, len(unit)
        correlation, means, draws = self.correlation[blocks], self.means[blocks] * unit, self.draws[blocks] * unit
        evidence = _blocked(self.genome.correlate(block, index, residuals)[:, 0]) / unit
        scale = _blocked(self.genome.scale[index])
        log_variance = -np.log(0.3 * np.maximum(scale, 1e-3) ** 2) * (scale > 0)
        field = evidence + correlation @ (means - draws)
        random = parallel.random_stream(self.seed, "gibbs", number, int(blocks[0]))
        results = [
            self._sample(correlation[part], field[part], draws[part], log_variance[part], scale[part] > 0, random)
            for part in (slice(start, start + _BLOCKS_PER_CALL) for start in range(0, len(blocks), _BLOCKS_PER_CALL))
        ]
        draws, updated, slope, chances, inclusion = (np.concatenate(arrays) for arrays in zip(*results, strict=True))
        self.draws[blocks] = draws / unit
        self.inclusion[blocks] += (inclusion - self.inclusion[blocks]) / max(1, number - 1)
        score = np.concatenate(
            [
                chances - (scale > 0).sum(axis=1)[:, :, None] * self.prior.shares,
                (slope * log_variance).sum(axis=1)[:, :, None],
            ],
            axis=2,
        )
        change, spread = updated - means, draws - updated
        moved = self.genome.score(block, index, (change / unit).reshape(-1, n_sets)[: len(index)])
        return _Proposal(
            change / unit,
            (change * (correlation @ change)).sum(axis=(0, 1)),
            (spread * (correlation @ spread)).sum(axis=(0, 1)) / information,
            score.sum(axis=0),
            np.einsum("bsk,bsl->skl", score, score),
        ), moved

    def _sample(
        self,
        correlation: np.ndarray,
        field: np.ndarray,
        draws: np.ndarray,
        log_variance: np.ndarray,
        passed: np.ndarray,
        random: np.random.Generator,
    ) -> tuple[np.ndarray, ...]:
        """Lay the blocks out as chains, and sample.

        Returns draws, means and slopes (blocks, BLOCK, sets), each normal's expected count (blocks,
        sets, normals), and the last set's inclusion probabilities (blocks, BLOCK).
        """
        n_blocks, _, n_sets = field.shape

        def by_chain(values: np.ndarray) -> np.ndarray:
            return np.ascontiguousarray(values.transpose(1, 0, 2), np.float32).reshape(BLOCK, 1, -1)

        def by_block(values: np.ndarray) -> np.ndarray:
            return values.reshape(BLOCK, n_blocks, n_sets).transpose(1, 0, 2)

        variances = by_chain(np.exp(self.prior.power.astype(np.float32) * log_variance)) * VARIANCES[:, None].astype(
            np.float32
        )
        odds = by_chain(passed) * np.tile(self.prior.odds.T, n_blocks).astype(np.float32)
        effects, chances, moments = (
            by_chain(draws)[:, 0].copy(),
            np.zeros_like(odds),
            np.zeros((2, BLOCK, n_blocks * n_sets), np.float32),
        )
        chains, seeds = (
            np.ascontiguousarray(field.transpose(0, 2, 1)).reshape(-1, BLOCK),
            random.integers(1, 2**32, n_blocks * n_sets, np.uint32),
        )
        sample_chains(correlation, chains, effects, variances, odds, seeds, _BURN_IN, _SWEEPS, chances, moments)
        counts = chances.sum(axis=0, dtype=float).T.reshape(n_blocks, n_sets, -1)
        return (
            by_block(effects),
            by_block(moments[0]),
            by_block(moments[1]),
            counts,
            by_block(chances.sum(axis=1))[:, :, -1],
        )

    def models(self, s: int, details: dict[str, object]) -> Models:
        genome, sets, null = self.genome, self.sets, self.sets.nulls[s]
        weights = self.means[:, :, s].ravel()[: len(genome.rows)].astype(float) * genome.scale[:, s]
        design, offset = sets.design.matrix[sets.people[null.members]], (self.scores[s] + null.offset)[null.members]
        fit = fit_regression(design, sets.outcome.take(null.members), offset, null.fit.ridge, null.fit.weights)
        inclusion = {"inclusion": self.inclusion.ravel()[: len(genome.rows)].clip(0, 1)}
        return Models(
            genome.rows,
            genome.mean[:, s].astype(float) / 2,
            weights[None],
            fit.weights[None],
            self.scores[s][None],
            inclusion,
            details,
        )

    def explained(self) -> list[float | None]:
        """The share of the outcome's variance explained without and with the true genetic values."""
        outcome, null = self.sets.outcome, self.sets.nulls[-1]
        with_genes = outcome.explained(self.other[-1] + self.scores[-1], self.uncertainty[-1])
        return [outcome.explained(null.linear - null.offset, 0), with_genes]


def _blocked(values: np.ndarray) -> np.ndarray:
    """(variants, k) as (blocks, BLOCK, k)."""
    padded = np.pad(values, ((0, -len(values) % BLOCK), (0, 0))) if len(values) % BLOCK else values
    return padded.reshape(-1, BLOCK, values.shape[1])


def bayes_paths(sets: TrainingSets, settings: Settings) -> list[Path]:
    """The posterior mean and, under `--max-variants`, its leading variants alone."""
    regression, unsettled = _Regression(sets, settings.seed), np.inf
    for number in parallel.track(range(_MOST_PASSES), "Bayesian regression"):
        # Later passes average their proposals, which takes the sampler's noise out of the means.
        unsettled = regression.run_pass(number, gain=1 / max(1, (number - 1) / 2))
        if number + 1 >= _FEWEST_PASSES and unsettled < _SETTLED:
            break
    prior = regression.prior
    details: dict[str, object] = {
        "bayes": {
            "passes": number + 1,
            "converged": unsettled < _SETTLED,
            "variances": VARIANCES.tolist(),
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
    return [Path({"method": "bayes"}, batches(sizes), patience=None, scale_free=most is not None)]


def _leading(sets: TrainingSets, size: int, models: Models) -> Models:
    weights = models.weights[0]
    kept = np.sort(np.argsort(-(weights**2) * models.frequency * (1 - models.frequency), kind="stable")[:size])
    scores = score_people(
        sets.cohort.genotypes, Placement.at(models.rows[kept]), weights[kept], models.frequency[kept]
    )[0]
    truncated = np.zeros_like(models.weights)
    truncated[0, kept] = weights[kept]
    return replace(models, weights=truncated, scores=scores[sets.people][None])
