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

_LEARNING, _AVERAGING = 5, 3  # Passes over the genome. The prior is updated after each.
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
class _Visit:
    """`panel_error` is what a unit of b'Rb adds to the variance of a z-score."""

    region: _Region
    prior: MixturePrior
    sweeps: int
    ridge: float
    panel_error: float
    seed: int
    turn: int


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
    prior = _first_prior(z[usable], ld.scores[usable] * usable.mean())
    panel_error = _PANEL_ERROR / ld.n_people + _MISMATCH_ERROR * statistics.mismatch
    repeats = 3 if n_usable < _FEW_VARIANTS / 3 else 2 if n_usable < _FEW_VARIANTS else 1
    learning, averaging = _LEARNING * repeats, _AVERAGING * repeats
    means, inclusion = np.zeros(len(z)), np.zeros(len(z))
    heritability = explained = 0.0
    for turn in parallel.track(range(learning + averaging), "Fitting"):
        sweeps = _LEARNING_SWEEPS if turn < learning else _AVERAGING_SWEEPS
        visit = partial(_Visit, prior=prior, sweeps=sweeps, ridge=statistics.ridge, panel_error=panel_error, seed=seed)
        visits = {number: visit(region, turn=turn) for number, region in regions.items()}
        scores = []
        for region, result in ld.map(_visit, visits):
            regions[region.number], edges = region, ld.regions[region.number]
            scores.append(result.score)
            if turn >= learning:
                span = slice(edges[0], edges[-1])
                block_n = np.maximum(np.maximum.reduceat(people[span], edges[:-1] - edges[0]), 1)
                means[span] += result.means[0] / averaging
                inclusion[span] += result.inclusion[0] / averaging
                heritability += float(result.spread[:, 0] @ (1 / block_n)) / averaging
                explained += float(result.shift[:, 0] @ (1 / block_n)) / averaging
        prior = prior.updated(np.concatenate(scores), np.array([n_usable]), gain=min(1, _LEARNING / (turn + 1)))
    weights = means / np.sqrt(np.maximum(people, 1) * variance)
    mended = sum(int((region.doubt > 1).sum()) for region in regions.values())
    return Posterior(weights, inclusion.clip(0, 1), heritability, explained, prior, mended)


def _first_prior(z: np.ndarray, ld_scores: np.ndarray) -> MixturePrior:
    """Normals wide enough for the largest effect, sharing the signal that the mean χ² suggests."""
    variances = list(VARIANCES)
    while 3 * variances[-1] < (z**2).max():
        variances.append(6 * variances[-1])
    signal = len(z) * (np.mean(z**2, dtype=float) - 1) / max(ld_scores.mean(), 1)
    return MixturePrior.first(np.array([max(signal, np.sqrt(len(z)))]), len(z), np.array(variances))


def _visit(blocks: Blocks, visit: _Visit) -> tuple[_Region, Sample]:
    """Sample a region; again, with twice the doubt, where a block diverges.

    That ends: effects b explain at least ridge · b'b, so no block with a ridge of 1 / _MOST_CANCELLING can fail.
    """
    region, sizes = visit.region, np.diff(blocks.edges)
    random = parallel.random_stream(visit.seed, "gwas", visit.turn, region.number)
    draws, doubt = region.draws, region.doubt
    while True:
        noise, ridge = doubt * (1 + visit.panel_error * region.signal), np.minimum(doubt * visit.ridge, 1)
        trust = np.repeat(noise**-0.5, sizes).astype(np.float32)
        evidence = replace(region.evidence, z=region.evidence.z * trust, power=region.evidence.power * trust**2)
        result = sample(
            blocks, evidence, visit.prior, draws * trust, random, burn_in=_BURN_IN, sweeps=visit.sweeps, ridge=ridge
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
