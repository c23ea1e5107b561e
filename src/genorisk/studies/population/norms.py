"""A score's mean and variance at any ancestry, as a population shows them.

The mean is a regression on the axes, as in Khera et al. (2019). It is kept variant by variant, so that each person is
compared with the population on just the variants at which they have a call. That is the same as giving a missing call
the frequency of the person's own ancestry. The log variance is a regression too, as in Khan et al. (2022), but about
what those frequencies imply: admixed people vary more than a line between their sources would say.
"""

import hashlib
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Self

import numpy as np
import polars as pl

from genorisk.genotypes import ABSENT, DOSE, Genotypes, PersonWeights
from genorisk.genotypes.block import SQUARE
from genorisk.genotypes.sums import Placement
from genorisk.model import Binned, Linkage, Score
from genorisk.studies.population.placing import Members, Placed
from genorisk.studies.population.summaries import Summary, summarise
from genorisk.transfer.completeness import measure_linkage, normal_percentile, partial_moments, ranked
from genorisk.transfer.scoring import Scored, wanted_variants

if TYPE_CHECKING:
    from genorisk.transfer.imputation.scores import Imputer

VARIANCE_AXES = 4  # Later axes rest on few people, and a variance is not to be extrapolated along them.
_LEAST_CALLED = 0.5
_LEAST_IMPLIED = 0.02  # Of the variance at the population's centre: a straight line can take a frequency below 0.
_VARIANTS_AT_ONCE = 100_000
_NOT_NORMAL = 1.2  # √n times the Kolmogorov distance, which a fitted normal exceeds about once in a thousand.


@dataclass(frozen=True)
class Spread:
    """The log of the variance over the implied one: `weights` for an intercept and the first axes, within `limits`."""

    weights: list[float]
    limits: list[tuple[float, float]]

    @classmethod
    def of(cls, squares: np.ndarray, components: np.ndarray) -> Self:
        """A gamma regression. A slope is shrunk by its own noise, so that chance alone tilts nothing much."""
        design = np.c_[np.ones(len(squares)), components[:, :VARIANCE_AXES]]
        inverse, weights = np.linalg.pinv(design), np.r_[np.log(squares.mean()), np.zeros(design.shape[1] - 1)]
        for _ in range(100):
            excess = squares / np.exp(design @ weights) - 1
            weights += (step := inverse @ excess) / max(1, 2 * np.abs(design @ step).max())
            if np.abs(step).max() < 1e-10:
                break
        noise = inverse**2 @ excess**2
        weights[1:] *= np.maximum(1 - noise / np.maximum(weights**2, 1e-300), 0)[1:]
        weights[0] += np.log(np.mean(squares / np.exp(design @ weights)))
        low, high = np.quantile(design, [0.01, 0.99], axis=0)[:, 1:].tolist()
        return cls(weights.tolist(), list(zip(low, high, strict=True)))

    def factor(self, components: np.ndarray) -> np.ndarray:
        low, high = np.reshape(self.limits, (-1, 2)).T
        return np.exp(self.weights[0] + (components[:, : len(low)].clip(low, high) * self.weights[1:]).sum(axis=1))


@dataclass(frozen=True)
class Ranks:
    """Where people's scores lie in the population at their own ancestry; NaN for anyone who was not placed.

    unadjusted: the sum on the shared variants, with missing calls filled for that ancestry.
    completeness: the share of the whole score that the rank rests on.
    """

    z_score: np.ndarray
    percentile: np.ndarray
    unadjusted: np.ndarray
    completeness: np.ndarray

    @classmethod
    def unknown(cls, n_people: int) -> Self:
        return cls(*np.full((4, n_people), np.nan))

    @classmethod
    def joined(cls, parts: list["Ranks"]) -> Self:
        return cls(**{item.name: np.concatenate([getattr(part, item.name) for part in parts]) for item in fields(cls)})


@dataclass(frozen=True)
class Norm:
    """Of one score, on those of its `rows` that the population and the genotypes share. It holds no person's data.

    frequency: of their counted alleles in the population.
    expected: (rows, 1 + axes), each one's mean value at the centre, and its slope on each axis.
    variance: of the score given ancestry, over the whole population.
    shape: the population's z-scores, if they are plainly not normal.
    summaries: the population's scores by group.
    """

    rows: np.ndarray
    frequency: np.ndarray
    expected: np.ndarray
    variance: float
    spread: Spread
    linkage: Linkage | None = None
    shape: Binned | None = None
    summaries: tuple[Summary, ...] = ()

    def is_sound(self) -> bool:
        """Whether a population could have given these values. A prepared file may come from anyone."""
        n_sloped = min(self.expected.shape[1] - 1, VARIANCE_AXES)
        return (
            bool(self.rows[0] >= 0 and (np.diff(self.rows) > 0).all() and (np.abs(self.frequency - 0.5) <= 0.5).all())
            and self.variance > 0
            and len(self.spread.weights) - 1 == len(self.spread.limits) == n_sloped
            and (self.linkage is None or self.linkage.is_sound(len(self.rows)))
            and (self.shape is None or self.shape.is_sound())
        )

    def part_of(self, score: Score) -> Score:
        variants = score.variants[self.rows].with_columns(frequency=self.frequency)
        return Score(score.name, variants, linkage=self.linkage)

    def ranks(
        self, score: Score, target: Genotypes, placement: Placement, placed: Placed, imputer: "Imputer | None"
    ) -> Ranks:
        """For the people of a target, in which `placement` finds the score's variants."""
        part, components = self.part_of(score), placed.components
        placement = _among(placement, self.rows, score.n_variants)
        departed, slopes = _departures(part, self.expected, target, placement, imputer)
        residual = departed.score - (slopes * components).sum(axis=1)
        variance = _implied_variance(part, self.expected, components) * self.spread.factor(components)
        if departed.departures is not None:  # As if they had the variance that `partial_moments` is told of.
            scale = np.sqrt(self.variance / np.where(placed.known, variance, self.variance))
            departed = replace(departed, departures=departed.departures * scale)
        variance *= partial_moments(part, 0.0, self.variance, departed)[1]
        variance += (slopes**2 * placed.uncertainty).sum(axis=1)
        ranked_people = placed.known & ((departed.coverage > 0) | (imputer is not None))
        z_score = np.where(ranked_people, residual / np.sqrt(variance), np.nan).round(9)
        percentile = ranked(self.shape, z_score, departed.coverage) if self.shape else normal_percentile(z_score)
        centre, *whole_slopes = self.expected.sum(axis=0)
        unadjusted = residual + centre + (components * whole_slopes).sum(axis=1)
        return Ranks(z_score, percentile, unadjusted, departed.coverage * min(score.share[self.rows].sum(), 1))


def fingerprint(score: Score) -> str:
    """Tells scores apart, whatever their files are named and whichever build they are on."""
    names = score.variants.select("id", "allele").write_csv().encode()
    return hashlib.sha256(names + np.nan_to_num(score.by_copies).astype("<f8").tobytes()).hexdigest()[:24]


def well_called(genotypes: Genotypes, placement: Placement) -> Placement:
    """One row for each variant that most people have a call at, in the score's order."""
    placement = placement.take(np.unique(placement.source, return_index=True)[1])
    rows, place = np.unique(placement.rows, return_inverse=True)
    counts = genotypes.counts(rows, np.ones(genotypes.n_people, bool))[place]
    called = counts[:, :3].sum(axis=1) >= _LEAST_CALLED * genotypes.n_people
    return placement.take(called)


def fit_norm(score: Score, genotypes: Genotypes, placement: Placement, members: Members) -> Norm | None:
    """`placement` is that of `well_called`. None if the members' scores do not vary."""
    rows, people, components = placement.source, members.people, members.components
    placement = replace(placement, source=np.arange(len(rows)))
    frequency, expected = _regressions(score.by_copies[rows], genotypes, placement, members)
    part = Score(score.name, score.variants[rows].with_columns(frequency=frequency))
    departed, slopes = _departures(part, expected, genotypes, placement, None)
    residual = departed.score[people] - (slopes[people] * components).sum(axis=1)
    if not residual.std() > 1e-4 * part.spread.max(initial=0):
        return None
    # The regression came closer to its own people than it will come to others.
    optimism = (len(people) + expected.shape[1]) / (len(people) - expected.shape[1])
    squares = optimism * residual**2 / np.maximum(departed.coverage[people], _LEAST_CALLED)
    implied = _implied_variance(part, expected, components)
    spread = Spread.of(squares / implied, components)
    z_score = np.sign(residual) * np.sqrt(squares / optimism / (implied * spread.factor(components)))
    unadjusted = residual + np.c_[np.ones(len(people)), components] @ expected.sum(axis=0)
    return Norm(
        rows=rows,
        frequency=frequency,
        expected=expected,
        variance=float(squares.mean()),
        spread=spread,
        linkage=measure_linkage(part, genotypes, placement, people, components),
        shape=None if _looks_normal(z_score) else Binned.of(z_score),
        summaries=summarise(unadjusted, z_score, members.labels),
    )


def _among(placement: Placement, rows: np.ndarray, n_variants: int) -> Placement:
    """The placement of the listed rows of a score, numbered as in that list."""
    number = np.full(n_variants, -1)
    number[rows] = np.arange(len(rows))
    return replace(placement, source=number[placement.source]).take(number[placement.source] >= 0)


def _regressions(
    values: np.ndarray, genotypes: Genotypes, placement: Placement, members: Members
) -> tuple[np.ndarray, np.ndarray]:
    """Each variant's frequency, and the regression of its `values` (variants, copies) on the members' components."""
    design = np.c_[np.ones(len(members.people)), members.components]
    weights = np.zeros((genotypes.n_people, design.shape[1]))
    weights[members.people] = np.linalg.pinv(design).T
    # On the scale of the file's own counted allele, a value is none + linear·g + bend·g².
    none, one, two = np.where(placement.swapped[:, None], values[:, ::-1], values).T
    bend = (none - 2 * one + two) / 2
    tables = [DOSE, ABSENT, SQUARE] if bend.any() else [DOSE, ABSENT]
    rows, place = np.unique(placement.rows, return_inverse=True)
    sums = genotypes.sum_over_people(rows, PersonWeights.of(*((table, weights) for table in tables)))
    dose, absent, *square = np.hsplit(sums[place].astype(float), len(tables))
    called = 1 - absent[:, :1]

    def among_called(totals: np.ndarray) -> np.ndarray:
        mean = totals[:, :1] / called
        return np.c_[mean, (totals + mean * absent)[:, 1:] / called]

    copies = among_called(dose)
    expected = (one - none - bend)[:, None] * copies + (bend[:, None] * among_called(square[0]) if square else 0)
    expected[:, 0] += none
    frequency = (copies[:, 0] / 2).clip(0, 1).round(6)
    return np.where(placement.swapped, 1 - frequency, frequency), expected


def _departures(
    score: Score, expected: np.ndarray, genotypes: Genotypes, placement: Placement, imputer: "Imputer | None"
) -> tuple[Scored, np.ndarray]:
    """Each person's score less the mean at the centre, and that mean's slopes (people, axes), on their own calls.

    A variant that the imputer supplies counts as called.
    """
    deviations, share, slopes = score.by_copies - expected[:, :1], score.share, expected[:, 1:]
    in_panel = imputer.match(wanted_variants(score)).placement if imputer else placement.take(np.empty(0, int))
    imputed = np.isin(np.arange(score.n_variants), in_panel.source)
    held = imputed | np.isin(np.arange(score.n_variants), placement.source)
    values = np.zeros((score.n_variants, 4, 3))
    values[:, :3, 0], values[:, :3, 1], values[~imputed, 3, 2] = deviations, share[:, None], 1
    sums, coverage, n_missing = placement.sums(genotypes, values, "Ranking").T
    own_slopes = np.tile(slopes[held].sum(axis=0), (genotypes.n_people, 1))
    for start in range(0, score.n_variants if n_missing.any() and slopes.size else 0, _VARIANTS_AT_ONCE):
        rows = np.arange(start, min(start + _VARIANTS_AT_ONCE, score.n_variants))
        lost = np.zeros((len(rows), 4, slopes.shape[1]))
        lost[:, 3] = np.where(imputed[rows, None], 0, slopes[rows])
        own_slopes -= _among(placement, rows, score.n_variants).sums(genotypes, lost)
    account = pl.DataFrame({"share": share, "r2": np.where(imputed, 1, np.nan)}).fill_nan(None)
    scored = Scored(sums, coverage.round(9), account, placement, genotypes)
    if imputer:
        from genorisk.transfer.imputation.scores import supplement

        added = supplement(imputer, genotypes, placement, in_panel, deviations, share)
        coverage = (coverage + added.coverage).clip(0, 1).round(9)
        scored = replace(scored, score=sums + added.score, coverage=coverage, departures=added.departures)
    return scored, own_slopes


def _implied_variance(score: Score, expected: np.ndarray, components: np.ndarray) -> np.ndarray:
    """Σ 2·f·(1 − f)·weight² at each person's own frequencies f, which is a quadratic form in their components."""
    values = score.by_copies
    above, below = expected.copy(), -expected
    above[:, 0] -= values.min(axis=1)
    below[:, 0] += values.max(axis=1)
    form, design = above.T @ below / 2, np.c_[np.ones(len(components)), components]
    return np.maximum((np.einsum("pk,kj->pj", design, form) * design).sum(axis=1), _LEAST_IMPLIED * form[0, 0])


def _looks_normal(z_scores: np.ndarray) -> bool:
    ranks = (np.arange(len(z_scores)) + 0.5) / len(z_scores)
    distance = np.abs(normal_percentile(np.sort(z_scores)) / 100 - ranks).max()
    return bool(distance * np.sqrt(len(z_scores)) < _NOT_NORMAL)
