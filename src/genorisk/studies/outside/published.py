"""Published scores, made ready to be part of a model that is trained on a cohort.

A score keeps only the variants that the cohort has, named as it names them, with the frequencies of the training
people. It then means the same in any later target, whatever that has in addition or lacks.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from genorisk.cohort import Cohort
from genorisk.errors import InputError
from genorisk.fitting.outside import OutsideScore
from genorisk.genotypes import Genotypes
from genorisk.genotypes.sums import Placement
from genorisk.model import BY_COPIES, VARIANT_KEY, RiskModel, Score
from genorisk.runtime import parallel
from genorisk.transfer.locating import AbsentSites, locate
from genorisk.transfer.scoring import apply_score, frequencies_in, wanted_variants
from genorisk.transfer.sites import mark_pairwise
from genorisk.transfer.training_frequencies import refuse_if_too_close, training_size

_AS_MISSING = AbsentSites("missing")
_REMEDY = "Leave it out of --scores, or take the people that it was built on out of this run with --remove."


@dataclass(frozen=True, eq=False)
class _Part:
    """Some of a score's variants, as `rows` of `genotypes`.

    effects: (variants, 1), the weight of the allele that the row counts; or (variants, 3), the value of its copies.
    names: the score's own, for rows that were made up for an allele of a split site.
    """

    genotypes: Genotypes
    rows: np.ndarray
    effects: np.ndarray
    names: pl.DataFrame | None = None

    def weights(self, frequency: np.ndarray) -> pl.DataFrame:
        """The columns of a `Score` but for the variants' names."""
        if self.effects.shape[1] == 1:
            return pl.DataFrame({"weight": self.effects[:, 0], "frequency": frequency})
        columns = {"weight": (self.effects[:, 2] - self.effects[:, 0]) / 2, "frequency": frequency}
        return pl.DataFrame(columns | dict(zip(BY_COPIES, self.effects.T, strict=True)))

    def sums(self, frequency: np.ndarray) -> np.ndarray:
        """Everyone's centred score. A missing call adds nothing."""
        varies = _varies(frequency)
        if not varies.any():
            return np.zeros(self.genotypes.n_people)
        score, values = Score("", self.weights(frequency).filter(varies)), np.zeros((varies.sum(), 4, 1))
        values[:, :3, 0] = score.by_copies - score.expected(score.frequency)[:, None]
        return Placement.at(self.rows[varies]).sums(self.genotypes, values)[:, 0]

    def variants(self, frequency: np.ndarray) -> pl.DataFrame:
        names = self.genotypes.variants.select(VARIANT_KEY)[self.rows] if self.names is None else self.names
        table = names.hstack(self.weights(frequency)).filter(_varies(frequency))
        return mark_pairwise(table, self.genotypes) if self.names is None else table


def _varies(frequency: np.ndarray) -> np.ndarray:
    """A variant that nobody in training differs at has no weight that the model could have learnt."""
    return (frequency > 0) & (frequency < 1)


@dataclass(frozen=True, eq=False)
class Published:
    """A score that was matched to the cohort, in 12 bytes a variant, so that hundreds can be held.

    parts: first the cohort's own rows, and then any that were made up.
    coverage: the share of the score that the cohort has, in `n_found` of its `n_variants`.
    checked: whether its training people were known well enough to be looked for.
    """

    name: str
    parts: list[_Part]
    n_variants: int
    coverage: float
    checked: bool

    @property
    def n_found(self) -> int:
        return sum(len(part.rows) for part in self.parts)


@dataclass(frozen=True)
class Unusable:
    name: str
    cause: str


def place_score(model: RiskModel, cohort: Cohort, min_coverage: float) -> Published | Unusable:
    """Stops the run if the score was built on this cohort."""
    score = replace(model.score, windows=None)
    try:
        genotypes, match = locate(wanted_variants(score), cohort.genotypes, _AS_MISSING)
        placement = match.part(0, score.n_variants)
        placement = placement.take(np.unique(placement.source, return_index=True)[1])
        coverage = float(score.share[placement.source].sum())
        if score.n_variants and not coverage >= max(min_coverage, 1e-9):
            apply_score(score, cohort.genotypes, min_coverage, _AS_MISSING)  # Refuses, with the likely cause.
    except InputError as error:
        return Unusable(score.name, str(error))
    if (size := training_size(model)) is not None:
        refuse_if_too_close(score, size, genotypes, match.placement, cohort.included, _REMEDY)
    source, rows, swapped = placement.source, placement.rows.astype(np.int32), placement.swapped[:, None]
    if score.is_additive:
        effects = np.where(swapped, -1, 1) * score.variants["weight"].to_numpy()[source, None]
    else:
        effects = np.where(swapped, score.by_copies[source, ::-1], score.by_copies[source])
    own = rows < cohort.genotypes.n_variants
    parts = [_Part(cohort.genotypes, rows[own], effects[own])]
    if not own.all():
        names = score.variants[source[~own]].select(*VARIANT_KEY, "^allele_is_ref$")
        parts.append(_Part(genotypes.take_variants(rows[~own]), np.arange(len(names)), effects[~own], names))
    return Published(score.name, parts, score.n_variants, coverage, checked=size not in (None, np.inf))


@dataclass(frozen=True, eq=False)
class PublishedScore(OutsideScore):
    """`frequencies` are the training people's, at every row of each part's genotypes."""

    published: Published
    frequencies: list[np.ndarray]

    @property
    def score(self) -> Score:
        pairs = zip(self.published.parts, self.frequencies, strict=True)
        variants = pl.concat([part.variants(frequency[part.rows]) for part, frequency in pairs], how="diagonal_relaxed")
        return Score(self.name, variants.with_columns(pl.col("^pairwise$").fill_null(0)), centred=True)


def published_scores(scores: Sequence[Published], cohort: Cohort, people: np.ndarray) -> list[PublishedScore]:
    """Frequencies are counted once for all, among the training `people`. Each score then reads only its own rows."""
    if not scores:
        return []
    members, needed = cohort.mask(people), np.zeros(cohort.genotypes.n_variants, bool)
    for score in scores:
        needed[score.parts[0].rows] = True

    def counted(genotypes: Genotypes, rows: np.ndarray) -> np.ndarray:
        return frequencies_in(genotypes, replace(Placement.at(rows), source=rows), genotypes.n_variants, members)

    def scored(score: Published) -> PublishedScore:
        frequencies = [shared, *(counted(part.genotypes, part.rows) for part in score.parts[1:])]
        sums = [part.sums(frequency[part.rows]) for part, frequency in zip(score.parts, frequencies, strict=True)]
        return PublishedScore(score.name, np.sum(sums, axis=0), score.n_found, score, frequencies)

    shared = counted(cohort.genotypes, np.flatnonzero(needed))
    return [scored(score) for score in parallel.track(scores, "Scoring")]
