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
_LEAST_KEPT = 1e-6


def signed_sds(score: Score) -> np.ndarray:
    """What each variant adds per SD of its counted allele."""
    frequency, values = np.nan_to_num(score.frequency), np.nan_to_num(score.by_copies)
    sign = np.where(values[:, 2] < values[:, 0], -1, 1)
    return sign * np.nan_to_num(score.spread) * np.sqrt(frequency * (1 - frequency) / 2)


def weightiest(score: Score) -> np.ndarray:
    """The variants among which pairs are looked for, in the genome's order."""
    sites = score.variants.select("chrom", "pos", "id", "allele", size=np.abs(signed_sds(score))).with_row_index("row")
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
    pairs, sds = np.hstack(found), signed_sds(score)
    first, second, correlation = pairs[0].astype(int), pairs[1].astype(int), pairs[2].round(3).clip(-1, 1)
    kept = np.sort(np.argsort(-np.abs(sds[first] * sds[second] * correlation), kind="stable")[:_MOST_PAIRS])
    return Linkage(first[kept], second[kept], correlation[kept])


@dataclass(frozen=True)
class VarianceParts:
    """A score's variance, in shares that add up to 1.

    own: that of the variants taken singly. paired: that of each pair `first`, `second`. diffuse: the rest.
    total: the variance that they are shares of.
    """

    own: float
    first: np.ndarray
    second: np.ndarray
    paired: np.ndarray
    diffuse: float
    total: float

    @classmethod
    def of(cls, score: Score, variance: float) -> Self:
        """What the score's `linkage` leaves unexplained goes to neighbours, as far as LD could account for it."""
        sds, linkage = signed_sds(score), score.linkage
        linkage = linkage or Linkage(np.empty(0, int), np.empty(0, int), np.empty(0))
        first, second = linkage.first, linkage.second
        own, paired = float(sds @ sds), 2 * sds[first] * sds[second] * linkage.correlation
        # Less than expected is a matter of scale: the known variance is that of models which left some people out.
        unexplained = max(variance - own - paired.sum(), 0)
        local = 0.0
        if score.linkage is None or score.n_variants > _MOST_VARIANTS or len(first) == _MOST_PAIRS:
            before, after, closeness = _neighbours(score)
            likely = np.abs(sds[before] * sds[after]) * closeness
            local = min(unexplained, _most_from_ld(score, sds)) if likely.any() else 0.0
            first, second = np.r_[first, before], np.r_[second, after]
            paired = np.r_[paired, local * likely / max(likely.sum(), 1e-300)]
        total = max(own + paired.sum() + unexplained - local, 1e-300)
        return cls(own / total, first, second, paired / total, (unexplained - local) / total, total)

    def scattered(self, coverage: np.ndarray) -> np.ndarray:
        """The variance that is left if calls go missing at random."""
        return self.own * coverage + (1 - self.own) * coverage**2

    def left_by(self, coverage: np.ndarray, target: Genotypes, placement: Placement, people: np.ndarray) -> np.ndarray:
        """The variance that the listed people's own calls leave."""
        held = np.isin(self.first, placement.source) & np.isin(self.second, placement.source)
        variants, places = np.unique(np.r_[self.first[held], self.second[held]], return_inverse=True)
        first, second = places.reshape(2, -1)
        sources, entry = np.unique(placement.source, return_index=True)
        rows, place = np.unique(placement.rows[entry[np.searchsorted(sources, variants)]], return_inverse=True)
        # Whole numbers add exactly, so that no bit of a person's result depends on who else is there.
        unit = max(np.abs(self.paired).sum(), 1e-300) / 2**23
        amounts = np.rint(self.paired[held] / unit).astype(np.float32)

        def in_pairs(some: np.ndarray) -> np.ndarray:
            called = (target.levels(rows, some) != MISSING)[place]
            return amounts @ (called[first] & called[second]).astype(np.float32)

        paired = np.zeros(len(people))
        if held.any():
            parts = np.array_split(people, -(-len(people) // _PEOPLE_AT_ONCE))
            paired = np.concatenate(list(parallel.imap(in_pairs, parts))).astype(float) * unit
        return self.own * coverage + paired + self.diffuse * coverage**2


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


def variance_kept(score: Score, variance: float, scored: Scored) -> np.ndarray:
    """For each person, the variance of scores as complete as theirs, as a share of the whole score's `variance`."""
    coverage = scored.coverage
    if (coverage == 1).all() or not variance > 0:
        return np.ones(len(coverage))
    parts = VarianceParts.of(score, variance)
    kept = parts.scattered(coverage)
    if scored.departures is not None:
        # An expected score lacks just the variance that the joint imputations have about it, LD and all.
        within_reach = _within_reach(parts, scored)
        drawn = within_reach - mean_of(scored.departures**2) / parts.total
        kept = np.maximum(drawn, np.maximum(np.minimum(coverage, kept), _LEAST_IMPUTED * within_reach))
    elif len(sparse := np.flatnonzero(coverage < _NEARLY_WHOLE)):
        kept[sparse] = parts.left_by(coverage[sparse], scored.located, scored.placement, sparse)
    return np.where(coverage == 1, 1, np.maximum(kept, _LEAST_KEPT))


def reached(scored: Scored) -> np.ndarray:
    """The variants that the genotypes or the panel hold."""
    held = np.zeros(len(scored.account), bool)
    held[scored.placement.source] = True
    return held | scored.account["r2"].is_not_null().to_numpy() if "r2" in scored.account else held


def _within_reach(parts: VarianceParts, scored: Scored) -> float:
    """The variance that goes with the variants that the genotypes or the panel hold."""
    held = reached(scored)
    coverage = scored.account["share"].to_numpy()[held].sum()
    paired = parts.paired[held[parts.first] & held[parts.second]].sum()
    return float(parts.own * coverage + paired + parts.diffuse * coverage**2)


def normal_percentile(z_scores: np.ndarray) -> np.ndarray:
    return 100 * np.vectorize(NormalDist().cdf, otypes=[float])(np.nan_to_num(z_scores)) + 0 * z_scores


def as_if_whole(score: Score, distribution: Binned, scored: Scored) -> np.ndarray:
    """Each person's score, moved to where it would lie among whole scores; NaN for someone without a call."""
    kept, mean = variance_kept(score, distribution.sd**2, scored), distribution.mean
    # A missing call takes the mean of cases and controls together, and an imputed one that of a population.
    held = scored.coverage if scored.departures is None else score.share[reached(scored)].sum()
    moved = mean + (scored.score - held * mean) / np.sqrt(kept)
    return np.where(scored.coverage == 1, scored.score, np.where(held > 0, moved, np.nan))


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
