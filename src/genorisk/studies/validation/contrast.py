"""How an external cohort differs from the training one, as far as the model remembers that."""

from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from genorisk.errors import people_text
from genorisk.genotypes.sums import Placement
from genorisk.model import RiskModel
from genorisk.studies.validation.cohort import ExternalCohort
from genorisk.transfer.scoring import IMPUTED, Scored, frequencies_in

SOURCES = ("typed", "imputed", "lost")
_FAR_APART = 0.2  # A difference in frequency that suggests a mislabelled allele, or another population.
_FEWEST_FOR_FST = 50
_OTHER_ANCESTRY_FST = 0.02
_OUTLIERS_TOLERATED = 0.05


def _frequencies(placement: Placement, n_variants: int, external: ExternalCohort) -> np.ndarray:
    """Of each listed variant's counted allele in the cohort; NaN if it is not typed there."""
    genotypes = external.cohort.genotypes
    placement = placement.take(placement.rows < genotypes.n_variants)  # Others were made up for scoring.
    return frequencies_in(genotypes, placement, n_variants, external.cohort.mask(external.people))


def with_frequencies(scored: Scored, external: ExternalCohort) -> pl.DataFrame:
    """The account of the score's variants, each with its `source` and its `external_frequency`."""
    account, outcome = scored.account, pl.col("outcome")
    typed = pl.Series(_frequencies(scored.placement, len(account), external)).fill_nan(None)
    source = pl.when(outcome.str.starts_with("matched")).then(0).when(outcome == IMPUTED).then(1).otherwise(2)
    account = account.with_columns(
        source=source.replace_strict(dict(enumerate(SOURCES)), return_dtype=pl.String),
        external_frequency=typed.fill_null(account["imputed_frequency"]) if "imputed_frequency" in account else typed,
    ).drop("imputed_frequency", strict=False)
    if far := ((account["external_frequency"] - account["frequency"]).abs() > _FAR_APART).sum():
        external.cohort.ledger.caution(
            f"The frequencies of {far:,} of the score's variants differ by more than {_FAR_APART} from those it was "
            "made with. That suggests another ancestry, or mislabelled alleles: see variants.tsv."
        )
    return account


@dataclass(frozen=True)
class Source:
    """Some of a score's variants, and the share of the score that they are."""

    variants: int
    share: float


@dataclass(frozen=True)
class ScoreSources:
    """`imputed_r2` is the imputed variants' estimated r², weighted by their shares."""

    typed: Source
    imputed: Source
    lost: Source
    imputed_r2: float | None
    mean_coverage: float

    @classmethod
    def of(cls, variants: pl.DataFrame, coverage: np.ndarray) -> Self:
        groups = {name: variants.filter(pl.col("source") == name) for name in SOURCES}
        sources = {name: Source(len(group), float(group["share"].sum())) for name, group in groups.items()}
        imputed = groups["imputed"]
        r2 = float(np.average(imputed["r2"], weights=imputed["share"])) if sources["imputed"].share > 0 else None
        return cls(**sources, imputed_r2=r2, mean_coverage=float(coverage.mean()))

    def as_json(self) -> dict[str, Any]:
        figures = asdict(self)
        figures["imputed"]["r2"] = figures.pop("imputed_r2")
        return figures


@dataclass(frozen=True)
class Contrast:
    """Fst from the training cohort. `outliers` lie outside its range; None if too few `variants` can place people."""

    fst: float
    variants: int
    outliers: int | None


def ancestry_contrast(model: RiskModel, scored: Scored, external: ExternalCohort) -> Contrast | None:
    """Hudson's Fst from the model's ancestry variants and, if enough are typed, who lies outside its axes' range."""
    axes = model.score.axes
    if not (axes and scored.axes_placement):
        return None
    ledger, theirs = external.cohort.ledger, axes.variants["frequency"].to_numpy()
    ours = _frequencies(scored.axes_placement, len(theirs), external)
    theirs, ours = theirs[~np.isnan(ours)], ours[~np.isnan(ours)]
    if len(ours) < _FEWEST_FOR_FST:
        return None
    sizes = model.provenance.get("n_training", np.inf), len(external.people)
    sampling = sum(p * (1 - p) / (2 * n - 1) for p, n in zip((theirs, ours), sizes, strict=True))
    fst = max(0.0, float(((theirs - ours) ** 2 - sampling).sum() / (theirs * (1 - ours) + ours * (1 - theirs)).sum()))
    outliers = None if scored.coordinates is None else int(axes.unusual(scored.coordinates[external.people]).sum())
    if fst > _OTHER_ANCESTRY_FST or (outliers or 0) > _OUTLIERS_TOLERATED * len(external.people):
        beyond = f", and {people_text(outliers, 'lie')} outside its range" if outliers else ""
        ledger.caution(f"This cohort differs in ancestry from the training one: Fst is {fst:.3f}{beyond}.")
    return Contrast(fst=fst, variants=len(ours), outliers=outliers)
