"""What `predict` says of each person, and what may be said of them all."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import polars as pl

from genorisk.errors import people_text
from genorisk.genotypes.alleles import is_palindromic
from genorisk.ledger import Ledger
from genorisk.model import Binned, Modelled, RiskModel, RiskRequest, Score
from genorisk.studies.population.summaries import UNLIKE_ANY, Summary, summarise
from genorisk.transfer.completeness import percentiles
from genorisk.transfer.scoring import Scored
from genorisk.transfer.uncertainty import margin, ten_draws

if TYPE_CHECKING:
    from genorisk.studies.population.population import Standing


@dataclass(frozen=True)
class Fate:
    """How many of a score's variants had one outcome of matching, and their share of the score."""

    outcome: str
    count: int
    share: float


@dataclass(frozen=True)
class Overview:
    """One score in a group of people, without any one person's values.

    outcome: the kind that a trained model predicts. prevalence: the one that `risk` averages, if there is one.
    n_palindromic: the A/T and C/G SNPs that were scored.
    n_sparse: the people below `least_coverage`.
    summaries, in_population: the scores by ancestry group, here and in the population, if there is one.
    """

    name: str
    trait: str | None
    outcome: str | None
    prevalence: float | None
    fates: list[Fate]
    n_palindromic: int
    n_people: int
    median_coverage: float
    least_coverage: float
    n_sparse: int
    mean: float
    sd: float
    summaries: tuple[Summary, ...] = ()
    in_population: tuple[Summary, ...] = ()

    @classmethod
    def of(
        cls, name: str, model: RiskModel, scored: Scored, wanted: np.ndarray, min_coverage: float, prevalence: object
    ) -> Self:
        by_outcome = scored.account.group_by("outcome").agg(pl.len(), pl.col("share").sum().round(9))
        is_read = pl.col("outcome").cast(pl.String).str.starts_with("matched")
        scores, coverage = scored.score[wanted], scored.coverage[wanted]
        return cls(
            name=name,
            trait=model.score.trait or model.provenance.get("trait"),
            outcome=model.calibration.outcome if model.calibration else None,
            prevalence=prevalence if isinstance(prevalence, float) else None,
            fates=[Fate(*row) for row in by_outcome.sort("len", "outcome", descending=True).iter_rows()],
            n_palindromic=scored.account.select((is_read & is_palindromic()).sum()).item(),
            n_people=len(scores),
            median_coverage=float(np.median(coverage)),
            least_coverage=min_coverage,
            n_sparse=int((coverage < min_coverage).sum()),
            mean=float(scores.mean()),
            sd=float(scores.std()),
        )

    def beside(self, standing: "Standing", wanted: np.ndarray) -> Self:
        """With the distributions by ancestry."""
        ranks, labels = standing.ranks, standing.similar_to.fill_null(UNLIKE_ANY).filter(wanted)
        summaries = summarise(ranks.unadjusted[wanted], ranks.z_score[wanted], labels)
        return replace(self, summaries=summaries, in_population=standing.norm.summaries)

    @property
    def n_variants(self) -> int:
        return sum(fate.count for fate in self.fates)


def modelled_people(model: RiskModel, scored: Scored, table: pl.DataFrame, min_coverage: float) -> Modelled:
    """Whoever has too little of the score has no linear predictor."""
    trusted = np.where(scored.coverage < min_coverage, np.nan, scored.score)
    return model.applied_to(trusted, table, ten_draws(scored.departures), margin(scored.departures))


def in_population(model: RiskModel, people: Modelled, standing: "Standing") -> tuple[RiskModel, Modelled]:
    """An uncalibrated score about its mean at each person's ancestry, with one SD for all ancestries.

    A published effect per SD is that of the whole score. Part of it foretells the whole only so far, so a z-score
    counts by the root of its completeness.
    """
    ranks, sd = standing.ranks, standing.whole_sd
    expected = np.where(np.isnan(people.score), np.nan, sd * ranks.z_score * np.sqrt(ranks.completeness))
    centred = replace(model.score, distribution=Binned(means=[-sd, sd], counts=[1, 1]))
    return replace(model, score=centred), replace(people, score=expected, departures=None)


def person_columns(
    model: RiskModel,
    scored: Scored,
    people: Modelled,
    *,
    request: RiskRequest,
    standing: "Standing | None",
    wanted: np.ndarray,
    min_coverage: float,
    ledger: Ledger,
) -> dict[str, Any]:
    """For everyone in the genotypes. Only the `wanted` people count in cautions."""
    score, sparse, half_width = model.score, scored.coverage < min_coverage, people.margin
    if count := (sparse & wanted).sum():
        result = ", and so no probability" if model.calibration else f" of {score.name}"
        ledger.caution(f"{people_text(count, 'have')} less than {min_coverage:.0%} coverage{result}.")
    percentile = standing.ranks.percentile if standing else percentiles(score, scored)
    calibrated: dict[str, Any] = {"study_probability": np.nan}
    if model.calibration:
        calibrated = model.calibration.columns(people, request)
        for note in model.calibration.notes(people.take(wanted), request):
            ledger.note(note)
    main = dict(list(calibrated.items())[:1])
    columns = {"score": scored.score, "percentile": percentile, **main, "coverage": scored.coverage, **calibrated}
    if half_width is not None:
        columns |= {"score_low": scored.score - half_width, "score_high": scored.score + half_width}
    if standing:
        columns |= {"z_score": standing.ranks.z_score, "similar_to": standing.similar_to}
    return columns | _ancestry_columns(score, scored, wanted, ledger)


def _ancestry_columns(score: Score, scored: Scored, wanted: np.ndarray, ledger: Ledger) -> dict[str, Any]:
    if score.axes is None:
        return {}
    if scored.coordinates is None:
        ledger.note("The genotypes hold too few of the model's ancestry variants, so ancestry was not checked.")
        return {}
    unknown, unusual = np.isnan(scored.coordinates[:, 0]), score.axes.unusual(scored.coordinates)
    if (unusual & wanted).any():
        ledger.caution(
            f"{people_text((unusual & wanted).sum(), 'are')} far in ancestry from the training set "
            "(ancestry_outlier). The model's accuracy was not measured in people like them."
        )
    adjusted = score.less_ancestry(scored.score, scored.coordinates) if score.by_ancestry else np.nan
    return {
        "score_adjusted": np.where(unknown, np.nan, adjusted),
        "ancestry_outlier": pl.Series(unusual.astype(np.int8)).set(pl.Series(unknown), None),
    }
