"""Applying a model or a published score to a target's genotypes."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from genorisk.errors import InputError
from genorisk.genotypes import Genotypes
from genorisk.genotypes.alleles import NO_ID, physical_chromosome
from genorisk.genotypes.sums import Placement, deviation_table, importance, project_people, score_people
from genorisk.genotypes.window import filled_in_score
from genorisk.model import VARIANT_KEY, RiskModel, Score
from genorisk.transfer.locating import POORLY_IMPUTED, AbsentSites, locate
from genorisk.transfer.matching import ABSENT, AMBIGUOUS, OTHER_ALLELES, Match

if TYPE_CHECKING:
    from genorisk.transfer.imputation.scores import Imputer

UNUSABLE = "unusable: not a single variant"
IMPUTED, FAILED_QC = "imputed", "failed QC in this cohort"
_LEAST_AXES_SHARE = 0.5


@dataclass(frozen=True)
class Scored:
    """Arrays follow the target's people.

    account: the model's variants, each with its `outcome` and its `share` of the score.
    placement, axes_placement: where the target has them, and the model's ancestry variants.
    departures: (draws, people), each joint imputation's score less the expected one, if there was a panel.
    coordinates: on the model's axes, NaN for people with too few of their variants; None if that is everyone.
    published: the published scores that the model takes as covariates, by name.
    """

    score: np.ndarray
    coverage: np.ndarray
    account: pl.DataFrame
    placement: Placement
    departures: np.ndarray | None = None
    axes_placement: Placement | None = None
    coordinates: np.ndarray | None = None
    published: dict[str, "Scored"] = field(default_factory=dict)


def wanted_variants(model: RiskModel | Score) -> pl.DataFrame:
    """All that is looked for in a target: the model's own variants first."""
    if isinstance(model, Score):
        usable = pl.col("usable")
        return model.variants.with_columns(
            pl.when(usable).then("pos").otherwise(0), pl.when(usable).then("id").otherwise(pl.lit(NO_ID))
        ).select(VARIANT_KEY)
    lists = [model.variants, *([model.windows.neighbours] if model.windows else [])]
    lists += [*(score.variants for score in model.published), model.anchors]
    lists += [model.axes.variants] if model.axes else []
    return pl.concat((part.select(*VARIANT_KEY, "^pairwise$") for part in lists), how="diagonal")


def apply_model(
    model: RiskModel | Score,
    target: Genotypes,
    min_coverage: float,
    absent: AbsentSites | None = None,
    imputer: "Imputer | None" = None,
    failed: np.ndarray | None = None,
) -> Scored:
    """Refuses a target that holds too little of the model. Its `failed` variants count as untyped."""
    wanted = wanted_variants(model)
    target, match = locate(wanted, target if failed is None else replace(target, poorly_imputed=failed), absent)
    if failed is not None:
        match = replace(match, outcome=match.outcome.replace(POORLY_IMPUTED, FAILED_QC))
    in_panel = imputer.match(wanted) if imputer else None
    check = _Check(target, match, min_coverage, bool(absent and absent.meaning), imputer, in_panel)
    if isinstance(model, Score):
        return _apply_published(model, check, 0)
    weight, frequency = (model.variants[name].to_numpy() for name in ("weight", "frequency"))
    placement, account = check.part(model.variants, importance(weight, frequency), 0, "the model")
    scored = Scored(*score_people(target, placement, weight, frequency), account, placement)
    scored = check.completed(scored, weight[:, None] * deviation_table(frequency)[:, :3], 0, "the model")
    start, published = model.n_variants, {}
    if model.windows:
        scored = replace(scored, score=scored.score + check.filled_in(model.windows.gains(weight, frequency)))
        start += len(model.windows.neighbours)
    for predictor in model.published:
        published[predictor.name] = _apply_published(predictor, check, start)
        start += predictor.n_variants
    coordinates = on_axes = None
    if model.axes:
        on_axes = match.part(start + len(model.anchors), len(match.outcome))
        if len(on_axes.source) >= _LEAST_AXES_SHARE * len(model.axes.variants):
            frequency = model.axes.variants["frequency"].to_numpy()
            coordinates, called = project_people(target, on_axes, model.axes.loadings, frequency)
            coordinates[called < _LEAST_AXES_SHARE] = np.nan
    return replace(scored, axes_placement=on_axes, coordinates=coordinates, published=published)


def _apply_published(score: Score, check: "_Check", start: int) -> Scored:
    share, expected = score.share, score.expected
    placement, account = check.part(score.variants, share, start, score.name, score.build)
    values = np.zeros((score.n_variants, 4, 2))
    values[:, :3, 0], values[:, :3, 1] = score.by_copies - expected[:, None], share[:, None]
    deviation, coverage = placement.sums(check.target, values, "Scoring").T
    account = account.with_columns(pl.when("usable").then("outcome").otherwise(pl.lit(UNUSABLE))).drop("usable")
    scored = Scored(deviation + expected.sum(), coverage.round(9), account, placement)
    return check.completed(scored, values[:, :3, 0], start, score.name)


@dataclass(frozen=True)
class _Check:
    """Whether a target holds enough of a score. `absence_explained` if the user said what an unlisted site means."""

    target: Genotypes
    match: Match
    min_coverage: float
    absence_explained: bool
    imputer: "Imputer | None"
    in_panel: Match | None

    def part(
        self, variants: pl.DataFrame, share: np.ndarray, start: int, name: str, build: str | None = None
    ) -> tuple[Placement, pl.DataFrame]:
        """The placement and the account of `variants`, which are the wanted ones from `start` on."""
        stop = start + len(variants)
        placement, outcome = self.match.part(start, stop), self.match.outcome[start:stop]
        found = np.bincount(placement.source, minlength=len(share)) > 0
        unlisted = ((outcome == ABSENT).to_numpy() & (share > 0)).sum()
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
        if self.in_panel:
            imputable = np.setdiff1d(self.in_panel.part(start, stop).source, placement.source)
            outcome, found[imputable] = outcome.clone().scatter(imputable, IMPUTED), True
        account = variants.drop("pairwise", strict=False).with_columns(outcome, share=share)
        present = share[found].sum() if len(share) else 1.0
        if present < self.min_coverage - 1e-9 or present == 0:
            raise InputError(
                f"The genotypes{' and the panel' * bool(self.imputer)} hold {found.sum():,} of {name}'s "
                f"{len(variants):,} variants, which is {present:.0%} of its score; --min-coverage asks for "
                f"{self.min_coverage:.0%}. {self._likely_cause(account, found)}"
                + f" The score's positions are on {build}."
                * bool(build)
            )
        if self.imputer and (gap := self.imputer.gap(account["chrom"].filter(~found & (share > 0)))):
            self.imputer.ledger.caution(gap)
        return placement, account

    def filled_in(self, gains: np.ndarray) -> np.ndarray:
        """What a model's windows add to the score. A variant that the panel supplies is left to the panel."""
        count = len(gains)
        if self.in_panel:
            gains = gains.copy()
            gains[self.in_panel.part(0, count).source] = 0
        placement = self.match.part(0, 3 * count)
        # The wanted list has the variants, those before and those after; a window has the variant in the middle.
        part, variant = np.divmod(placement.source, count)
        source = np.array([1, 0, 2])[part] * count + variant
        return filled_in_score(self.target, replace(placement, source=source), gains)

    def completed(self, scored: Scored, values: np.ndarray, start: int, name: str) -> Scored:
        """With what the panel adds, if there is one. `values` are as `supplement` takes them."""
        if not (self.imputer and self.in_panel):
            return scored
        from genorisk.transfer.imputation.scores import supplement

        share, in_panel = scored.account["share"].to_numpy(), self.in_panel.part(start, start + len(values))
        added = supplement(self.imputer, self.target, scored.placement, in_panel, values, share)
        coverage = (scored.coverage + added.coverage).clip(0, 1).round(9)
        if (supplied := coverage[self.imputer.people].mean()) < self.min_coverage - 1e-9:
            raise InputError(
                f"Even with imputation the genotypes supply only {supplied:.0%} of {name}'s score; --min-coverage asks "
                f"for {self.min_coverage:.0%}. Use a larger panel of the same ancestry, train again with --extract "
                "and the genotypes' variants, or lower --min-coverage."
            )
        account = scored.account.with_columns(r2=added.r2, imputed_frequency=added.frequency).fill_nan(None)
        return Scored(scored.score + added.score, coverage, account, scored.placement, added.departures)

    def _likely_cause(self, account: pl.DataFrame, found: np.ndarray) -> str:
        lost, target = account.filter(~found), self.target

        def explains(reason: pl.Expr) -> bool:
            return float(lost.filter(reason)["share"].sum()) > float(lost["share"].sum()) / 2

        if explains(pl.col("outcome") == FAILED_QC):
            return "Most of the rest fails QC here. Relax --geno, --hwe, --test-missing or --min-info."
        if explains(pl.col("outcome") == POORLY_IMPUTED):
            return "Most of the rest is below --min-info. Lower it."
        placed = (target.variants["pos"] > 0).any() or (target.unread and target.chromosomes != ["0"])
        if not (placed and (account["pos"] > 0).any()):
            return "One side has no positions, so variants are matched on ID, and the IDs differ. Give both rsIDs."
        if explains(~physical_chromosome(pl.col("chrom")).is_in(target.chromosomes)):
            covered = ", ".join(target.chromosomes[:25])
            return f"They cover only chromosome {covered}. Give the files of all chromosomes together."
        if self.imputer and explains(pl.col("chrom").is_in(self.imputer.alignment.panel.lacks(lost["chrom"]))):
            return self.imputer.gap(lost["chrom"])
        if explains(pl.col("outcome") == AMBIGUOUS):
            return "Their strand is mixed or unknown, so A/T and C/G SNPs cannot be read. Put the file on one strand."
        if (self.in_panel or self.match).other_build:
            return (
                "The positions disagree and the IDs do not make up for it: this is probably another genome build. "
                "Give the file rsIDs, or give --chain a chain file from the model's build to the genotypes'."
            )
        if explains(pl.col("outcome") == OTHER_ALLELES):
            return "The alleles differ at most shared sites. Recode alleles such as 1/2 or A/B as bases."
        if self.imputer:
            return f"The rest are not in the panel. {self.imputer.gap(lost['chrom']) or 'Use a denser one.'}"
        return (
            "They are probably from another chip. Impute from a panel with --reference, or train again with "
            "--extract and their .bim."
        )
