"""The posterior of all effects, from a GWAS's statistics and a panel's LD.

Two things keep it sound when the panel is small or differs from the GWAS's people. Correlations are shrunk. And
since an error in a correlation is multiplied by the effects b, it adds about b'Rb / people to the variance of every
z-score in the block: where the signal is strong, the evidence is trusted that much less.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from genorisk.ld.matrix import Blocks, Ld
from genorisk.ld.prior import VARIANCES, MixturePrior
from genorisk.ld.sampler import Evidence, Sample, log_variance, sample
from genorisk.ld.statistics import Statistics
from genorisk.runtime import parallel

_LEARNING, _SETTLING = 7, 4  # Passes, after each of which the prior is updated; by ever less once it has settled.
_AVERAGING = 3  # Runs of the sampler, with that prior, over which the posterior is averaged.
_BURN_IN, _LEARNING_SWEEPS, _AVERAGING_SWEEPS = 3, 8, 30
_FEW_VARIANTS = 100_000  # Below this, more passes cost nothing that anyone would notice.
_PANEL_ERROR, _MISMATCH_ERROR = 1.25, 0.12  # Chosen on simulated panels, of the same and of another ancestry.
# A fit has diverged where large effects cancel through LD: their squares far exceed the variance that they explain.
_MOST_CANCELLING, _HARMLESS = 4.0, 50.0


@dataclass(frozen=True, eq=False)
class Posterior:
    """`weights` and `inclusion` probabilities are of the LD's variants.

    weights: per copy of the panel's allele, in trait SDs; `Statistics.trait_sd` gives the GWAS's own units.
    heritability: the share of the trait's variance that these variants explain, on the observed scale.
    explained: the share that the weights are expected to.
    mended: the number of blocks whose correlations had to be shrunk further.
    """

    weights: np.ndarray
    inclusion: np.ndarray
    heritability: float
    explained: float
    prior: MixturePrior
    mended: int


@dataclass(frozen=True)
class _Region:
    """One region's evidence and the state of its chain.

    doubt: what each block's ridge and the variance of its z-scores are multiplied by.
    signal: each block's b'Rb.
    """

    number: int
    evidence: Evidence
    draws: np.ndarray
    doubt: np.ndarray
    signal: np.ndarray


@dataclass(frozen=True)
class _Pass:
    """What all regions share. `panel_error` is what a unit of b'Rb adds to the variance of a z-score."""

    prior: MixturePrior
    ridge: float
    panel_error: float
    seed: int
    turn: int = 0


def fit_gwas(statistics: Statistics, ld: Ld, seed: int = 1, odds: np.ndarray | None = None) -> Posterior:
    """`odds` multiply each variant's prior odds of having an effect."""
    usable, z, people = statistics.usable, statistics.values("scaled_z"), statistics.values("scaled_n")
    typical, n_usable = float(np.median(people[usable])), int(usable.sum())
    odds = usable * (1.0 if odds is None else odds / odds[usable].mean())
    variance = statistics.table["variance"].to_numpy()
    columns = z, np.zeros_like(z), people / np.float32(typical), log_variance(variance), odds.astype(np.float32)
    regions = {
        number: _Region(
            number,
            Evidence(*(column[None, span] for column in columns)),
            draws=np.zeros((1, span.stop - span.start), np.float32),
            doubt=np.ones(len(edges) - 1),
            signal=np.maximum.reduceat(z[span] ** 2, edges[:-1] - span.start).astype(float),
        )
        for number, (span, edges) in enumerate(zip(ld.spans, ld.regions, strict=True))
        if usable[span].any()
    }
    repeats = 3 if n_usable < _FEW_VARIANTS / 3 else 2 if n_usable < _FEW_VARIANTS else 1
    shared = _Pass(
        _first_prior(z[usable], ld.mean_score * usable.mean()),
        statistics.ridge,
        _PANEL_ERROR / ld.n_people + _MISMATCH_ERROR * statistics.mismatch,
        seed,
    )

    # Where LD is too large to hold, part of the genome is enough to learn the prior.
    learnt_from = ld.some_of(list(regions))
    n_learnt = np.array([sum(np.count_nonzero(regions[number].evidence.odds) for number in learnt_from)])
    for turn in parallel.track(range(1, _LEARNING * repeats + 1), "Learning the prior"):
        scores = []
        for region, score in ld.map(partial(_learn, shared), {n: regions[n] for n in learnt_from}, again=True):
            regions[region.number] = region
            scores.append(score)
        prior = shared.prior.updated(np.concatenate(scores), n_learnt, gain=min(1, _SETTLING * repeats / turn))
        shared = replace(shared, prior=prior, turn=turn)

    means, inclusion, spans = np.zeros(len(z)), np.zeros(len(z)), ld.spans
    heritability, explained, mended = 0.0, 0.0, 0
    for region, result in ld.map(partial(_average, shared, _AVERAGING * repeats), regions, "Fitting"):
        span, edges = spans[region.number], ld.regions[region.number]
        block_n = np.maximum(np.maximum.reduceat(people[span], edges[:-1] - span.start), 1)
        means[span], inclusion[span] = result.means[0], result.inclusion[0]
        heritability += float(np.sum(result.spread[:, 0] / block_n))
        explained += float(np.sum(result.shift[:, 0] / block_n))
        mended += int((region.doubt > 1).sum())
    weights = means / np.sqrt(np.maximum(people, 1) * variance)
    return Posterior(weights, inclusion.clip(0, 1), heritability, explained, shared.prior, mended)


def _first_prior(z: np.ndarray, ld_score: float) -> MixturePrior:
    """Normals wide enough for the largest effect, sharing the signal that the mean χ² suggests."""
    variances = list(VARIANCES)
    while 3 * variances[-1] < (z**2).max():
        variances.append(6 * variances[-1])
    signal = len(z) * (np.mean(z**2, dtype=float) - 1) / max(ld_score, 1)
    return MixturePrior.first(np.array([max(signal, np.sqrt(len(z)))]), len(z), np.array(variances))


def _learn(shared: _Pass, blocks: Blocks, region: _Region) -> tuple[_Region, np.ndarray]:
    region, result = _visit(shared, blocks, region, _LEARNING_SWEEPS)
    return region, result.score


def _average(shared: _Pass, runs: int, blocks: Blocks, region: _Region) -> tuple[_Region, Sample]:
    """A first, short run lets the chain and its signal settle under the final prior."""
    region, results = _visit(shared, blocks, region, _LEARNING_SWEEPS)[0], []
    for run in range(1, runs + 1):
        region, result = _visit(replace(shared, turn=shared.turn + run), blocks, region, _AVERAGING_SWEEPS)
        results.append(result)
    return region, Sample(**{name: np.mean([vars(each)[name] for each in results], axis=0) for name in vars(result)})


def _visit(shared: _Pass, blocks: Blocks, region: _Region, sweeps: int) -> tuple[_Region, Sample]:
    """Sample a region; again, with twice the doubt, where a block diverges.

    That ends: effects b explain at least ridge · b'b, so no block with a ridge of 1 / _MOST_CANCELLING can fail.
    """
    sizes = np.diff(blocks.edges)
    random = parallel.random_stream(shared.seed, "gwas", shared.turn, region.number)
    draws, doubt = region.draws, region.doubt
    while True:
        noise, ridge = doubt * (1 + shared.panel_error * region.signal), np.minimum(doubt * shared.ridge, 1)
        trust = np.repeat(noise**-0.5, sizes).astype(np.float32)
        evidence = replace(region.evidence, z=region.evidence.z * trust, power=region.evidence.power * trust**2)
        result = sample(
            blocks, evidence, shared.prior, draws * trust, random, burn_in=_BURN_IN, sweeps=sweeps, ridge=ridge
        )
        squares = np.add.reduceat(result.means[0] ** 2, blocks.edges[:-1], dtype=float)
        diverged = ~(squares <= _MOST_CANCELLING * result.shift[:, 0] + _HARMLESS)
        if not diverged.any():
            break
        if ridge[diverged].max() == 1:
            raise FloatingPointError("The effects of independent variants diverged.")
        draws, doubt = draws * np.repeat(~diverged, sizes), np.where(diverged, 2 * doubt, doubt)
    spread, shift = result.spread * noise[:, None], result.shift * noise[:, None]
    region = replace(region, draws=result.draws / trust, doubt=doubt, signal=np.maximum(spread[:, 0], 0))
    return region, replace(result, means=result.means / trust, spread=spread, shift=shift)
