"""Applying a model to a target's genotypes."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from genorisk.errors import InputError
from genorisk.genotypes import Genotypes
from genorisk.genotypes.sums import importance, project_people, score_people
from genorisk.model import VARIANT_KEY, RiskModel
from genorisk.transfer.matching import AMBIGUOUS, OTHER_ALLELES, Match, match_variants

_LEAST_AXES_SHARE = 0.5


@dataclass(frozen=True)
class Scored:
    """Arrays follow the target's people.

    coordinates: on the model's axes, NaN for people with too few of their variants; None if that is everyone.
    account: the model's variants, each with its `outcome` and its `share` of the score.
    """

    score: np.ndarray
    coverage: np.ndarray
    coordinates: np.ndarray | None
    account: pl.DataFrame


def apply_model(model: RiskModel, target: Genotypes, min_coverage: float) -> Scored:
    """Refuses a target that holds too little of the model."""
    lists = [model.variants, model.anchors, *([model.axes.variants] if model.axes else [])]
    match = match_variants(pl.concat(part.select(VARIANT_KEY) for part in lists), target.variants)
    weight, frequency = (model.variants[name].to_numpy() for name in ("weight", "frequency"))
    placement, share = match.part(0, model.n_variants), importance(weight, frequency)
    account = model.variants.with_columns(match.outcome[: model.n_variants], share=share)
    present = share[np.bincount(placement.source, minlength=len(share)) > 0].sum() if len(share) else 1.0
    if present < min_coverage - 1e-9 or present == 0:
        raise InputError(
            f"The genotypes hold {len(np.unique(placement.source)):,} of the model's {model.n_variants:,} variants, "
            f"which is {present:.0%} of its score; --min-coverage asks for {min_coverage:.0%}. "
            + _likely_cause(account, target.variants, match)
        )
    score, coverage = score_people(target, placement, weight, frequency)
    coordinates = None
    if model.axes:
        placement = match.part(model.n_variants + len(model.anchors), len(match.outcome))
        if len(placement.source) >= _LEAST_AXES_SHARE * len(model.axes.variants):
            frequency = model.axes.variants["frequency"].to_numpy()
            coordinates, called = project_people(target, placement, model.axes.loadings, frequency)
            coordinates[called < _LEAST_AXES_SHARE] = np.nan
    return Scored(score, coverage, coordinates, account)


def _likely_cause(account: pl.DataFrame, target: pl.DataFrame, match: Match) -> str:
    lost = account.filter(~pl.col("outcome").str.starts_with("matched"))

    def explains(reason: pl.Expr) -> bool:
        return float(lost.filter(reason)["share"].sum()) > float(lost["share"].sum()) / 2

    chromosomes = target["chrom"].unique(maintain_order=True)
    if not ((target["pos"] > 0).any() and (account["pos"] > 0).any()):
        return "One side has no positions, so variants are matched on ID, and the IDs differ. Give both the same rsIDs."
    if explains(~pl.col("chrom").is_in(chromosomes.implode())):
        return f"They cover only chromosome {', '.join(chromosomes[:25])}. Give the files of all chromosomes together."
    if explains(pl.col("outcome") == AMBIGUOUS):
        return "Their strand is mixed or unknown, so A/T and C/G SNPs cannot be read. Put the file on one strand."
    if match.other_build:
        return (
            "The positions disagree and the IDs do not make up for it: this is probably another genome build. "
            "Give the file rsIDs, or lift it to the build that the model was trained on."
        )
    if explains(pl.col("outcome") == OTHER_ALLELES):
        return "The alleles differ at most shared sites. Recode alleles such as 1/2 or A/B as bases."
    return "They are probably from another chip. Impute them, or train again with --extract and their .bim."
