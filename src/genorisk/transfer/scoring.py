"""Applying a model or a published score to a target's genotypes."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from genorisk.errors import InputError
from genorisk.genotypes import Genotypes
from genorisk.genotypes.alleles import NO_ID, physical_chromosome
from genorisk.genotypes.sums import Placement, importance, project_people, score_people
from genorisk.model import VARIANT_KEY, PublishedScore, RiskModel
from genorisk.transfer.locating import POORLY_IMPUTED, AbsentSites, locate
from genorisk.transfer.matching import ABSENT, AMBIGUOUS, OTHER_ALLELES, Match

UNUSABLE = "unusable: not a single variant"
_LEAST_AXES_SHARE = 0.5


@dataclass(frozen=True)
class Scored:
    """Arrays follow the target's people.

    coordinates: on the model's axes, NaN for people with too few of their variants; None if that is everyone.
    account: the model's variants, each with its `outcome` and its `share` of the score.
    published: the published scores that the model takes as covariates, by name.
    """

    score: np.ndarray
    coverage: np.ndarray
    coordinates: np.ndarray | None
    account: pl.DataFrame
    published: dict[str, "Scored"] = field(default_factory=dict)


def wanted_variants(model: RiskModel | PublishedScore) -> pl.DataFrame:
    """All that is looked for in a target: the model's own variants first."""
    if isinstance(model, PublishedScore):
        usable = pl.col("usable")
        return model.variants.with_columns(
            pl.when(usable).then("pos").otherwise(0), pl.when(usable).then("id").otherwise(pl.lit(NO_ID))
        ).select(VARIANT_KEY)
    lists = [model.variants, *(score.variants for score in model.published), model.anchors]
    lists += [model.axes.variants] if model.axes else []
    return pl.concat((part.select(*VARIANT_KEY, "^pairwise$") for part in lists), how="diagonal")


def apply_model(
    model: RiskModel | PublishedScore, target: Genotypes, min_coverage: float, absent: AbsentSites | None = None
) -> Scored:
    """Refuses a target that holds too little of the model."""
    target, match = locate(wanted_variants(model), target, absent)
    check = _Check(target, match, min_coverage, bool(absent and absent.meaning))
    if isinstance(model, PublishedScore):
        return _apply_published(model, check, 0)
    weight, frequency = (model.variants[name].to_numpy() for name in ("weight", "frequency"))
    placement, account = check.part(model.variants, importance(weight, frequency), 0, "the model")
    score, coverage = score_people(target, placement, weight, frequency)
    start, published = model.n_variants, {}
    for predictor in model.published:
        published[predictor.name] = _apply_published(predictor, check, start)
        start += predictor.n_variants
    coordinates = None
    if model.axes:
        placement = match.part(start + len(model.anchors), len(match.outcome))
        if len(placement.source) >= _LEAST_AXES_SHARE * len(model.axes.variants):
            frequency = model.axes.variants["frequency"].to_numpy()
            coordinates, called = project_people(target, placement, model.axes.loadings, frequency)
            coordinates[called < _LEAST_AXES_SHARE] = np.nan
    return Scored(score, coverage, coordinates, account, published)


def _apply_published(score: PublishedScore, check: "_Check", start: int) -> Scored:
    share, expected = score.share, score.expected
    placement, account = check.part(score.variants, share, start, score.name, score.build)
    values = np.zeros((score.n_variants, 4, 2))
    values[:, :3, 0], values[:, :3, 1] = score.by_copies - expected[:, None], share[:, None]
    deviation, coverage = placement.sums(check.target, values, "Scoring").T
    outcome = pl.when("usable").then("outcome").otherwise(pl.lit(UNUSABLE))
    return Scored(deviation + expected.sum(), coverage.round(9), None, account.with_columns(outcome).drop("usable"))


@dataclass(frozen=True)
class _Check:
    """Whether a target holds enough of a score. `absence_explained` if the user said what an unlisted site means."""

    target: Genotypes
    match: Match
    min_coverage: float
    absence_explained: bool

    def part(
        self, variants: pl.DataFrame, share: np.ndarray, start: int, name: str, build: str | None = None
    ) -> tuple[Placement, pl.DataFrame]:
        """The placement and the account of `variants`, which are the wanted ones from `start` on."""
        stop = start + len(variants)
        placement = self.match.part(start, stop)
        account = variants.drop("pairwise", strict=False).with_columns(self.match.outcome[start:stop], share=share)
        found = np.bincount(placement.source, minlength=len(share)) > 0
        unlisted = ((account["outcome"] == ABSENT) & (account["share"] > 0)).sum()
        if (
            unlisted
            and found.any()
            and self.target.only_carried
            and not (self.absence_explained or self.match.other_build)
        ):
            raise InputError(
                f"The VCF seems to list only sites where someone differs from the reference, and it lacks {unlisted:,} "
                f"of {name}'s {len(variants):,} variants. Say what those are: --absent reference, or --absent missing."
            )
        present = share[found].sum() if len(share) else 1.0
        if present < self.min_coverage - 1e-9 or present == 0:
            raise InputError(
                f"The genotypes hold {found.sum():,} of {name}'s {len(variants):,} variants, which is {present:.0%} of "
                f"its score; --min-coverage asks for {self.min_coverage:.0%}. {self._likely_cause(account)}"
                + f" The score's positions are on {build}."
                * bool(build)
            )
        return placement, account

    def _likely_cause(self, account: pl.DataFrame) -> str:
        lost, target = account.filter(~pl.col("outcome").str.starts_with("matched")), self.target

        def explains(reason: pl.Expr) -> bool:
            return float(lost.filter(reason)["share"].sum()) > float(lost["share"].sum()) / 2

        if explains(pl.col("outcome") == POORLY_IMPUTED):
            return "Most of the rest is below --min-info. Lower it."
        placed = (target.variants["pos"] > 0).any() or (target.unread and target.chromosomes != ["0"])
        if not (placed and (account["pos"] > 0).any()):
            return "One side has no positions, so variants are matched on ID, and the IDs differ. Give both rsIDs."
        if explains(~physical_chromosome(pl.col("chrom")).is_in(target.chromosomes)):
            covered = ", ".join(target.chromosomes[:25])
            return f"They cover only chromosome {covered}. Give the files of all chromosomes together."
        if explains(pl.col("outcome") == AMBIGUOUS):
            return "Their strand is mixed or unknown, so A/T and C/G SNPs cannot be read. Put the file on one strand."
        if self.match.other_build:
            return (
                "The positions disagree and the IDs do not make up for it: this is probably another genome build. "
                "Give the file rsIDs, or give --chain a chain file from the model's build to the genotypes'."
            )
        if explains(pl.col("outcome") == OTHER_ALLELES):
            return "The alleles differ at most shared sites. Recode alleles such as 1/2 or A/B as bases."
        return "They are probably from another chip. Impute them, or train again with --extract and their .bim."
