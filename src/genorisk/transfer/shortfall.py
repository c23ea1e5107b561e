"""Why a target holds too little of a score, and what to do about it."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from genorisk.genotypes import Genotypes
from genorisk.genotypes.alleles import physical_chromosome
from genorisk.transfer.locating import OVERLAPPED, POORLY_IMPUTED
from genorisk.transfer.matching import AMBIGUOUS, OTHER_ALLELES, SEVERAL, Match
from genorisk.transfer.mislabelling import MISLABELLED
from genorisk.transfer.unlisted import NO_REFERENCE

if TYPE_CHECKING:
    from genorisk.transfer.imputation.scores import Imputer

FAILED_QC = "failed QC in this cohort"
_OTHER_CHIP = (
    "They are probably from another chip. Impute from a panel with --reference, or lower --min-coverage to score the "
    "part that they have. A model of your own can be trained again with --extract and their .bim."
)


def likely_cause(
    account: pl.DataFrame, found: np.ndarray, target: Genotypes, match: Match, imputer: "Imputer | None"
) -> str:
    """`match` is with the panel, if there is one."""
    lost = account.filter(~found)

    def explains(reason: pl.Expr) -> bool:
        return float(lost.filter(reason)["share"].sum()) > float(lost["share"].sum()) / 2

    if explains(pl.col("outcome") == FAILED_QC):
        return (
            "Most of the rest fails QC here, or was left out. Relax --geno, --hwe, --test-missing, --min-info, "
            "--extract or --exclude."
        )
    if explains(pl.col("outcome") == MISLABELLED):
        return "The frequencies of the rest show their alleles mislabelled. Check the file's strand and alleles."
    if explains(pl.col("outcome") == POORLY_IMPUTED):
        return "Most of the rest is below --min-info. Lower it."
    placed = (target.variants["pos"] > 0).any() or (target.unread and target.chromosomes != ["0"])
    by_rsid = match.by_rsid  # Then what was not found is absent, on any build.
    if not (placed and (account["pos"] > 0).any()):
        cause = "One side has no positions, so variants are matched on ID, and the IDs differ."
        return f"{cause} {_OTHER_CHIP if by_rsid else 'Give both rsIDs.'}"
    if explains(~physical_chromosome(pl.col("chrom")).is_in(target.chromosomes)):
        covered = ", ".join(target.chromosomes[:25])
        return f"They cover only chromosome {covered}. Give the files of all chromosomes together."
    if imputer and explains(pl.col("chrom").is_in(imputer.alignment.panel.lacks(lost["chrom"]))):
        return imputer.gap(lost["chrom"])
    if explains(pl.col("outcome") == AMBIGUOUS):
        return "Their strand is mixed or unknown, so A/T and C/G SNPs cannot be read. Put the file on one strand."
    if match.other_build and not by_rsid:
        return (
            "The positions disagree and the IDs do not make up for it: this is probably another genome build. "
            "Give both rsIDs, or give --chain a chain file from the model's build to the genotypes'. If the "
            "builds are the same, the genotypes lack these variants: impute them with --reference."
        )
    if explains(pl.col("outcome").is_in([NO_REFERENCE, OVERLAPPED, SEVERAL])):
        return (
            "Most of the rest could be either of several variants, such as an insertion or a deletion. Give "
            "--ref-alleles a .pvar or a VCF of the score's sites, or give the score columns REF and ALT."
        )
    if explains(pl.col("outcome") == OTHER_ALLELES):
        return "The alleles differ at most shared sites. Recode alleles such as 1/2 or A/B as bases."
    if imputer:
        return f"The rest are not in the panel. {imputer.gap(lost['chrom']) or 'Use a denser one.'}"
    return _OTHER_CHIP
