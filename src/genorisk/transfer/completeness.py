"""Ranking a score among scores of the same completeness.

A score that lacks variants, or has them imputed, varies less than the whole one, so that its rank among whole scores
shrinks towards the middle. With m marking a person's calls, and s each variant's signed SD, the variance is

    Σ m·s²  +  Σ over pairs 2·m·m'·s·s'·r  +  what the whole genome shares, such as ancestry.

Only the person's own m and the model enter, never the other people of the file.
"""

from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Self

import numpy as np
import polars as pl

from genorisk.genotypes import Genotypes, evenly_spaced
from genorisk.genotypes.levels import MISSING, deviations
from genorisk.genotypes.sums import Placement
from genorisk.model import VARIANT_KEY, Binned, Linkage, Score
from genorisk.model.calibration import mean_of
from genorisk.runtime import parallel
from genorisk.transfer.scoring import Scored

_MOST_VARIANTS = 8192  # The weightiest stand for the rest.
_MOST_PAIRS = 32_768
_LD_PEOPLE = 1000
_WINDOW = 128
_LEAST_Z = 4  # Of a correlation that is not chance.
_NEIGHBOURS = 4
_LD_DECAY = 100_000  # Bases, where LD was not measured.
_NEARLY_WHOLE = 0.95  # Above this coverage it hardly matters which calls are missing.
_PEOPLE_AT_ONCE = 256
_LEAST_IMPUTED = 0.3  # The draws are too few to tell a smaller share from none.
_TILT_STEPS, _MOST_TILT = 6, 4
_LEAST_KEPT = 1e-6


def signed_sds(score: Score, frequency: np.ndarray) -> np.ndarray:
    """What each variant adds per SD of its counted allele."""
    frequency, values = np.nan_to_num(frequency), np.nan_to_num(score.by_copies)
    sign = np.where(values[:, 2] < values[:, 0], -1, 1)
    return sign * np.nan_to_num(score.spread) * np.sqrt(frequency * (1 - frequency) / 2)


def weightiest(score: Score) -> np.ndarray:
    """The variants among which pairs are looked for, in the genome's order."""
    sites = score.variants.select(
        "chrom", "pos", "id", "allele", size=np.abs(signed_sds(score, score.frequency))
    ).with_row_index("row")
    chosen = sites.filter(pl.col("size") > 0).top_k(_MOST_VARIANTS, by=["size", "chrom", "pos", "id", "allele"])
    return chosen.sort("chrom", "pos", "id", "allele", "row")["row"].to_numpy().astype(int)


def with_linkage(score: Score, genotypes: Genotypes, people: np.ndarray) -> Score:
    """A score that was made from these genotypes, and so names its variants as they do."""
    key = VARIANT_KEY
    chosen = score.variants.select(key).with_row_index("source")[weightiest(score)]
    theirs = genotypes.variants.select(key).with_row_index("row").filter(pl.col("pos").is_in(chosen["pos"].implode()))
    found = chosen.join(theirs, on=key).sort("source", "row").unique("source", keep="first", maintain_order=True)
    placement = Placement(found["source"].to_numpy(), found["row"].to_numpy().astype(int), np.zeros(len(found), bool))
    return replace(score, linkage=measure_linkage(score, genotypes, placement, people))


def measure_linkage(
    score: Score, genotypes: Genotypes, placement: Placement, people: np.ndarray, ancestry: np.ndarray | None = None
) -> Linkage:
    """Among the listed `people`, and beyond what their `ancestry` (people, components) explains."""
    entry = np.full(score.n_variants, -1)
    entry[placement.source] = np.arange(len(placement.source))
    variants = weightiest(score)
    variants = variants[entry[variants] >= 0]
    places, sample = placement.take(entry[variants]), evenly_spaced(np.arange(len(people)), _LD_PEOPLE)
    rows, place = np.unique(places.rows, return_inverse=True)
    frequency = np.where(places.swapped, 1 - score.frequency[variants], score.frequency[variants])
    calls = deviations(genotypes.levels(rows, people[sample])[place], frequency, np.where(places.swapped, -1.0, 1.0))
    known = np.ones((len(sample), 1)) if ancestry is None else np.c_[np.ones(len(sample)), ancestry[sample]]
    basis = np.linalg.qr(known)[0].astype(np.float32)
    calls -= calls @ basis @ basis.T
    calls /= np.maximum(np.linalg.norm(calls, axis=1, keepdims=True), 1e-3)
    found = [np.empty((3, 0))]
    for start in range(0, len(variants), _WINDOW):
        correlation = np.triu(calls[start : start + _WINDOW] @ calls[start : start + 2 * _WINDOW].T, 1)
        first, second = np.nonzero(np.abs(correlation) > _LEAST_Z / np.sqrt(len(sample)))
        found.append(np.array([variants[start + first], variants[start + second], correlation[first, second]]))
    pairs, sds = np.hstack(found), signed_sds(score, score.frequency)
    first, second, correlation = pairs[0].astype(int), pairs[1].astype(int), pairs[2].round(3).clip(-1, 1)
    kept = np.sort(np.argsort(-np.abs(sds[first] * sds[second] * correlation), kind="stable")[:_MOST_PAIRS])
    return Linkage(first[kept], second[kept], correlation[kept])


@dataclass(frozen=True)
class Moments:
    """A score's mean and variance in a group of people, in parts that go with its variants.

    means, own: each variant's part of the mean, and of the variance if taken singly.
    paired: the variance that each pair `first`, `second` adds. diffuse: the rest of the `total`.
    """

    means: np.ndarray
    own: np.ndarray
    first: np.ndarray
    second: np.ndarray
    paired: np.ndarray
    diffuse: float
    total: float

    @classmethod
    def of(cls, score: Score, mean: float, variance: float) -> Self:
        """What the score's `linkage` leaves unexplained goes to neighbours, as far as LD could account for it."""
        linkage = score.linkage or Linkage(np.empty(0, int), np.empty(0, int), np.empty(0))
        frequency = _tilted(score, linkage, mean)
        sds, first, second = signed_sds(score, frequency), linkage.first, linkage.second
        own, paired = sds**2, 2 * sds[first] * sds[second] * linkage.correlation
        # Less than expected is a matter of scale: the known variance is that of models which left some people out.
        unexplained = max(variance - own.sum() - paired.sum(), 0)
        local = 0.0
        if score.linkage is None or score.n_variants > _MOST_VARIANTS or len(first) == _MOST_PAIRS:
            before, after, closeness = _neighbours(score)
            likely = np.abs(sds[before] * sds[after]) * closeness
            local = min(unexplained, _most_from_ld(score, sds)) if likely.any() else 0.0
            first, second = np.r_[first, before], np.r_[second, after]
            paired = np.r_[paired, local * likely / max(likely.sum(), 1e-300)]
        means = score.expected(frequency) - score.expected(score.frequency)
        means += (mean - means.sum()) * score.share
        total = max(own.sum() + paired.sum() + unexplained - local, 1e-300)
        return cls(means, own, first, second, paired, unexplained - local, total)

    def on(self, held: np.ndarray, coverage: float) -> tuple[float, float]:
        """The mean on the marked variants, and the share of the variance."""
        paired = self.paired[held[self.first] & held[self.second]].sum()
        return self.means[held].sum(), (self.own[held].sum() + paired + self.diffuse * coverage**2) / self.total

    def on_calls(self, score: Score, scored: Scored, people: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The same on each listed person's own calls. The lesser variants count by the coverage that they supply."""
        placement, coverage, chosen = scored.placement, scored.coverage[people], weightiest(score)
        singly = np.c_[self.means, self.own, score.share]
        lesser = singly.sum(axis=0) - singly[chosen].sum(axis=0)
        sources, entry = np.unique(placement.source, return_index=True)
        typed = np.isin(sources, chosen)
        variants, (rows, place) = sources[typed], np.unique(placement.rows[entry[typed]], return_inverse=True)
        both = np.isin(self.first, variants) & np.isin(self.second, variants)
        first, second = (np.searchsorted(variants, ends[both]) for ends in (self.first, self.second))
        # Whole numbers add exactly, so that no bit of a person's result depends on who else is there.
        units = np.maximum(np.abs(singly).sum(axis=0), 1e-250) / 2**50
        unit = max(np.abs(self.paired).sum(), 1e-250) / 2**23
        amounts, in_pairs = np.rint(singly[variants] / units), np.rint(self.paired[both] / unit).astype(np.float32)

        def sums(some: np.ndarray) -> np.ndarray:
            called = (
                (scored.located.levels(rows, some) != MISSING)[place] if len(rows) else np.empty((0, len(some)), bool)
            )
            paired = (in_pairs @ (called[first] & called[second]).astype(np.float32)).astype(float)
            return np.c_[(called.T @ amounts) * units, paired * unit]

        parts = np.array_split(people, -(-len(people) // _PEOPLE_AT_ONCE))
        mean, own, share, paired = np.vstack(list(parallel.imap(sums, parts))).T
        rest = ((coverage - share) / lesser[2]).clip(0, 1) if lesser[2] > 1e-6 else coverage
        return mean + rest * lesser[0], (own + rest * lesser[1] + paired + self.diffuse * coverage**2) / self.total


def _tilted(score: Score, linkage: Linkage, mean: float) -> np.ndarray:
    """The frequencies in people whose score has that mean, such as controls, from those of the whole study.

    Under a logistic model, an allele's log-odds differ between them in proportion to its marginal effect.
    """
    frequency, sds = np.nan_to_num(score.frequency), signed_sds(score, score.frequency)
    marginal = sds.copy()
    for one, other in ((linkage.first, linkage.second), (linkage.second, linkage.first)):
        marginal += np.bincount(one, linkage.correlation * sds[other], len(sds))
    per_allele = np.sqrt(np.maximum(2 * frequency * (1 - frequency), 1e-12))
    effect, weight, tilt, tilted = marginal / per_allele, sds / per_allele, 0.0, frequency
    for _ in range(_TILT_STEPS):
        if not (slope := (2 * tilted * (1 - tilted) * effect) @ weight) > 0:
            break
        tilt += (mean - 2 * (tilted - frequency) @ weight) / slope
        odds = np.exp(np.clip(tilt * effect, -_MOST_TILT, _MOST_TILT))
        tilted = frequency * odds / (1 - frequency + frequency * odds)
    return tilted


def _neighbours(score: Score) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Pairs of nearby variants, and how much of their LD their distance usually leaves."""
    variants = weightiest(score)
    chromosome, position = (score.variants[name].gather(variants).to_numpy() for name in ("chrom", "pos"))
    before = np.repeat(np.arange(len(variants)), _NEIGHBOURS)
    after = before + np.tile(np.arange(1, _NEIGHBOURS + 1), len(variants))
    before, after = before[after < len(variants)], after[after < len(variants)]
    near = (chromosome[before] == chromosome[after]) & (position[before] > 0)
    before, after = before[near], after[near]
    return variants[before], variants[after], np.exp((position[before] - position[after]) / _LD_DECAY)


def _most_from_ld(score: Score, sds: np.ndarray) -> float:
    """What variants within the usual reach of LD would add to the variance, were they wholly correlated."""
    sites, most = score.variants.select("chrom", "pos", sd=np.abs(sds)).sort("pos"), 0.0
    for part in sites.partition_by("chrom"):
        position, sd = part["pos"].to_numpy(), part["sd"].to_numpy()
        before = np.r_[0, np.cumsum(sd)]
        most += 2 * sd @ (before[:-1] - before[np.searchsorted(position, position - _LD_DECAY)])
    return most


def partial_moments(score: Score, mean: float, variance: float, scored: Scored) -> tuple[np.ndarray, np.ndarray]:
    """Of scores as complete as each person's: their mean, and their share of the whole score's `variance`."""
    coverage = scored.coverage
    if (coverage == 1).all() or not variance > 0:
        return np.full(len(coverage), mean), np.ones(len(coverage))
    # As if calls went missing at random.
    own = min(np.sum(signed_sds(score, score.frequency) ** 2) / variance, 1)
    means, kept = mean * coverage, own * coverage + (1 - own) * coverage**2
    if scored.departures is not None:
        # An expected score lacks just the variance that the joint imputations have about it, LD and all.
        moments, held = Moments.of(score, mean, variance), reached(scored)
        means[:], within_reach = moments.on(held, score.share[held].sum())
        drawn = within_reach - mean_of(scored.departures**2) / moments.total
        kept = np.maximum(drawn, np.maximum(kept, _LEAST_IMPUTED * within_reach))
    elif len(sparse := np.flatnonzero(coverage < _NEARLY_WHOLE)):
        means[sparse], kept[sparse] = Moments.of(score, mean, variance).on_calls(score, scored, sparse)
    return np.where(coverage == 1, mean, means), np.where(coverage == 1, 1, np.maximum(kept, _LEAST_KEPT))


def reached(scored: Scored) -> np.ndarray:
    """The variants that the genotypes or the panel hold."""
    held = np.zeros(len(scored.account), bool)
    held[scored.placement.source] = True
    return held | scored.account["r2"].is_not_null().to_numpy() if "r2" in scored.account else held


def normal_percentile(z_scores: np.ndarray) -> np.ndarray:
    return 100 * np.vectorize(NormalDist().cdf, otypes=[float])(np.nan_to_num(z_scores)) + 0 * z_scores


def as_if_whole(score: Score, distribution: Binned, scored: Scored) -> np.ndarray:
    """Each person's score, moved to where it would lie among whole scores; NaN for someone without a call."""
    means, kept = partial_moments(score, distribution.mean, distribution.sd**2, scored)
    moved = distribution.mean + (scored.score - means) / np.sqrt(kept)
    uncalled = (scored.coverage == 0) & (scored.departures is None)
    return np.where(scored.coverage == 1, scored.score, np.where(uncalled, np.nan, moved))


def ranked(distribution: Binned, values: np.ndarray, coverage: np.ndarray) -> np.ndarray:
    """Percentiles. The less there is of a score, the less of its shape holds, such as the humps of a major gene."""
    percentile, partial = distribution.percentile(values), coverage < 1
    if partial.any() and distribution.sd > 0:
        normal = normal_percentile((values[partial] - distribution.mean) / distribution.sd)
        percentile[partial] += (1 - coverage[partial]) * (normal - percentile[partial])
    return percentile


def percentiles(score: Score, scored: Scored) -> np.ndarray:
    """Among the people of the score's `distribution`, had they the same calls; NaN if it has none."""
    if score.distribution is None:
        return np.full(len(scored.score), np.nan)
    return ranked(score.distribution, as_if_whole(score, score.distribution, scored), scored.coverage)
