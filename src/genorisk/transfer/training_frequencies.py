"""Whether the allele frequencies that a score carries were counted in these very people.

Two separate samples, of n and m people, differ in frequency by a variance of at least (1/n + 1/m) · heterozygosity / 4,
and by more if their ancestry differs. Only people who are in both can bring them closer: each takes 2 / (n · m) off
that sum. Where m is unknown it is taken as infinite, and only an overlap of over half the training people shows.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from genorisk.errors import InputError
from genorisk.genotypes import Genotypes, allele_frequency, evenly_spaced
from genorisk.genotypes.levels import deviations
from genorisk.model import RiskModel
from genorisk.transfer.locating import AbsentSites, locate
from genorisk.transfer.matching import Match
from genorisk.transfer.scoring import wanted_variants

_MOST_VARIANTS, _PEOPLE_FOR_LD = 1500, 500
_LEAST_FREQUENCY, _LEAST_CARRIERS = 0.01, 10
_TELLING = 300
_CHANCE = 1e-4
_CLOSE = 0.9  # Of the least variance. Balanced recruitment and rounding can take a few percent off it.


@dataclass(frozen=True, eq=False)
class TrainingFrequencies:
    """A sample of a score's frequencies, for the alleles that some `rows` of a cohort's genotypes count.

    size: how many people they come from; infinite if that is unknown.
    """

    name: str
    rows: np.ndarray
    frequency: np.ndarray
    size: float

    @classmethod
    def of(cls, model: RiskModel, genotypes: Genotypes, match: Match) -> Self | None:
        """`match` is of the score's `wanted_variants`. None if it has no frequencies of people who set its weights."""
        score, wanted = model.score, match.placement
        if model.provenance.get("method") == "derive":
            return None
        theirs = np.full(len(match.outcome), np.nan)
        theirs[: score.n_variants] = score.frequency
        if score.axes:
            theirs[len(theirs) - len(score.axes.variants) :] = score.axes.variants["frequency"].to_numpy()
        common = np.abs(theirs[wanted.source] - 0.5) < 0.5 - _LEAST_FREQUENCY
        found = wanted.take(common & (wanted.rows < genotypes.n_variants))
        found = found.take(genotypes.autosomal[found.rows])
        if not len(found.rows):
            return None
        found = found.take(evenly_spaced(np.unique(found.rows, return_index=True)[1], _MOST_VARIANTS))
        frequency = np.where(found.swapped, 1 - theirs[found.source], theirs[found.source])
        return cls(score.name, found.rows, frequency, model.provenance.get("n_training", np.inf))

    @property
    def are_telling(self) -> bool:
        """Whether passing the check rules out all but a small overlap."""
        return bool(np.isfinite(self.size)) and len(self.rows) >= _TELLING

    def refuse_if_from(self, genotypes: Genotypes, people: np.ndarray, remedy: str) -> None:
        """Stop if many of the marked people were among those that they come from."""
        if chance := _chance_of_agreement(self.frequency, self.size, genotypes, self.rows, people):
            p, ratio, count = chance
            if p < _CHANCE and ratio < _CLOSE:
                raise InputError(
                    f"{self.name} seems to have been built on these same people. At {count:,} variants its allele "
                    f"frequencies differ from theirs by only {ratio:.0%} of the least variance that separate samples "
                    f"would show, so it would look far more accurate here than it is. {remedy} If only its "
                    "frequencies come from these people, and not its weights, delete that column."
                )


def refuse_own_people(model: RiskModel, genotypes: Genotypes, people: np.ndarray, remedy: str) -> None:
    """Stop if the model was trained on many of the marked people."""
    if not np.isnan(model.score.frequency).all():
        match = locate(wanted_variants(model.score), genotypes, AbsentSites("missing"))[1]
        if frequencies := TrainingFrequencies.of(model, genotypes, match):
            frequencies.refuse_if_from(genotypes, people, remedy)


def _chance_of_agreement(
    theirs: np.ndarray, size: float, genotypes: Genotypes, rows: np.ndarray, people: np.ndarray
) -> tuple[float, float, int] | None:
    """The p-value of so small a difference, its ratio to the least that is expected, and the variants that tell."""
    from scipy.special import chdtr

    counts = genotypes.counts(rows, people)
    telling = counts[:, 1] >= _LEAST_CARRIERS
    if not telling.any():
        return None
    counts, rows, theirs = counts[telling], rows[telling], theirs[telling]
    ours, called = allele_frequency(counts), counts[:, :3].sum(axis=1)
    # Heterozygosity is the variance within populations, which is all that differs if each had a fixed quota.
    variance = np.minimum(counts[:, 1] / called, (counts[:, 1] + 4.0 * counts[:, 2]) / called - 4 * ours**2)
    ratio = float(np.mean((theirs - ours) ** 2 / (np.maximum(variance, 1e-9) / 4 * (1 / called + 1 / size))))
    if ratio >= _CLOSE:
        return 1.0, ratio, len(rows)
    independent = _independent_variants(genotypes, rows, ours, evenly_spaced(np.flatnonzero(people), _PEOPLE_FOR_LD))
    return float(chdtr(independent, independent * ratio)), ratio, len(rows)


def _independent_variants(genotypes: Genotypes, rows: np.ndarray, frequency: np.ndarray, people: np.ndarray) -> float:
    """Variants in LD agree or disagree together, and so count for less."""
    values = deviations(genotypes.levels(rows, people), frequency)
    values /= np.maximum(np.linalg.norm(values, axis=1, keepdims=True), 1e-9)
    squares = np.square(values.T @ values, dtype=float).sum() - len(rows) * (len(rows) - 1) / len(people)
    return len(rows) ** 2 / max(squares, len(rows))
