"""Published scores, made ready to be part of a model that is trained on a cohort.

A score keeps only the variants that the cohort has, named as it names them, with the frequencies of the training
people. It then means the same in any later target, whatever that has in addition or lacks.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from genorisk.cohort import Cohort
from genorisk.fitting.outside import OutsideScore
from genorisk.genotypes import Genotypes
from genorisk.genotypes.columns import Column, sum_columns
from genorisk.genotypes.sums import Placement
from genorisk.model import BY_COPIES, VARIANT_KEY, RiskModel, Score
from genorisk.transfer.finding import Finder
from genorisk.transfer.scoring import as_haploid, frequencies_in, match_score
from genorisk.transfer.sites import mark_pairwise
from genorisk.transfer.training_frequencies import TrainingFrequencies

_VARIANTS_AT_ONCE = 2_000_000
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

    def column(self, frequency: np.ndarray) -> Column:
        """What it adds to a centred score. A missing call adds nothing."""
        table = self.weights(frequency).with_columns(self.genotypes.variants["chrom"].gather(self.rows))
        score = as_haploid(Score("", table), np.empty(0, int))
        values = np.zeros((len(self.rows), 4))
        values[:, :3] = (score.by_copies - score.expected(frequency)[:, None]) * _varies(frequency)[:, None]
        return Column.by_genotype(self.genotypes, Placement.at(self.rows), values)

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
    training: what shows whether it was built on the cohort, if anything does.
    """

    name: str
    parts: list[_Part]
    n_variants: int
    coverage: float
    training: TrainingFrequencies | None

    @property
    def n_found(self) -> int:
        return sum(len(part.rows) for part in self.parts)


def place_score(model: RiskModel, finder: Finder, cohort: Genotypes, min_coverage: float) -> Published:
    """`finder` looks in the `cohort`. Refuses a score that it has too little of."""
    score = model.score
    genotypes, match = match_score(score, finder, min_coverage)
    placement = match.part(0, score.n_variants)
    placement = placement.take(np.unique(placement.source, return_index=True)[1])
    source, rows, swapped = placement.source, placement.rows.astype(np.int32), placement.swapped[:, None]
    if score.is_additive:
        effects = np.where(swapped, -1, 1) * score.variants["weight"].to_numpy()[source, None]
    else:
        effects = np.where(swapped, score.by_copies[source, ::-1], score.by_copies[source])
    own = rows < cohort.n_variants
    parts = [_Part(cohort, rows[own], effects[own])]
    if not own.all():
        names = score.variants[source[~own]].select(*VARIANT_KEY, "^allele_is_ref$")
        parts.append(_Part(genotypes.take_variants(rows[~own]), np.arange(len(names)), effects[~own], names))
    coverage = float(score.share[source].sum())
    return Published(score.name, parts, score.n_variants, coverage, TrainingFrequencies.of(model, cohort, match))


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
    """Centred on the training `people`, with one pass for all their frequencies and one for each batch of sums.

    Stops the run if a score was built on the cohort, or on the people who are held out of it.
    """
    if not scores:
        return []
    genotypes, members = cohort.genotypes, cohort.mask(people)
    needed = np.zeros(genotypes.n_variants, bool)
    for score in scores:
        needed[score.parts[0].rows] = True
        for group in (cohort.included, cohort.included & ~members):
            if score.training:
                score.training.refuse_if_from(genotypes, group, _REMEDY)

    def counted(genotypes: Genotypes, rows: np.ndarray) -> np.ndarray:
        return frequencies_in(genotypes, replace(Placement.at(rows), source=rows), genotypes.n_variants, members)

    shared = counted(genotypes, np.flatnonzero(needed))
    frequencies = [[shared, *(counted(part.genotypes, part.rows) for part in score.parts[1:])] for score in scores]
    values = np.zeros((len(scores), genotypes.n_people))
    batches = np.cumsum([score.n_found for score in scores]) // _VARIANTS_AT_ONCE
    for batch in np.unique(batches):
        columns = [
            (number, part.column(frequency[part.rows]))
            for number in np.flatnonzero(batches == batch).tolist()
            for part, frequency in zip(scores[number].parts, frequencies[number], strict=True)
            if len(part.rows)
        ]
        sums = sum_columns([column for _, column in columns], genotypes.n_people, "Scoring") if columns else []
        for (number, _), part_sums in zip(columns, sums, strict=True):
            values[number] += part_sums
    return [
        PublishedScore(score.name, values[number], score.n_found, score, frequencies[number])
        for number, score in enumerate(scores)
    ]
