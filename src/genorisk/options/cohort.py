"""Options that define a cohort: its people, its tables and its QC."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from genorisk.errors import InputError
from genorisk.options.base import Options, Reporting, option, switch
from genorisk.options.in_memory import InMemory, is_table
from genorisk.options.values import (
    columns,
    names,
    number,
    one_of,
    path,
    share,
    whole,
    word_or,
)


def _table(value: Any) -> Path:
    return InMemory.of(value) if is_table(value) else path(value)


@dataclass(frozen=True, kw_only=True)
class Reading(Options):
    """Genotype files"""

    min_info: float | None = option(None, share, "R2", "Leave out variants of lower imputation quality.")
    sample: Path | None = option(None, path, "FILE", "The .sample file of a BGEN, if it has another name.")
    scratch: Path | None = option(
        None, path, "DIR", "Where decoded genotypes go. Default: $TMPDIR, or with --cluster the working folder."
    )

    def recorded(self) -> dict[str, Any]:
        return {name: value for name, value in super().recorded().items() if name != "scratch"}


@dataclass(frozen=True, kw_only=True)
class Tables(Reading):
    """People and their tables"""

    pheno: Path | None = option(None, _table, "FILE", "Table of people, with the outcome and perhaps covariates.")
    covar: Path | None = option(None, _table, "FILE", "Table of covariates, if they are not in --pheno.")
    id_column: str | None = option(None, str, "NAME", "The tables' ID column, if it cannot be recognised.")
    keep: Path | None = option(None, _table, "FILE", "Use only these people (IID, or FID and IID, a line).")
    remove: Path | None = option(None, _table, "FILE", "Leave these people out.")


@dataclass(frozen=True, kw_only=True)
class Phenotype(Tables):
    """Outcome and covariates"""

    trait: str | None = option(
        None, columns, "NAME", "The outcome's column of --pheno, or several as A,B. Default: the .fam's."
    )
    outcome: str | None = option(
        None, one_of("binary", "quantitative"), "binary|quantitative", "Its kind, if it holds only a few numbers."
    )
    case: str | None = option(None, str, "VALUE", "The value that marks a case, if the coding is ambiguous.")
    control: str | None = option(None, str, "VALUE", "The value that marks a control.")
    rank_normalise: bool = switch("Model the normal scores of a quantitative trait.")
    time: str | None = option(None, columns, "COLUMN", "Time to event, in years. --trait then marks the event.")
    entry: str | None = option(None, str, "COLUMN", "When follow-up began on that scale, such as age at recruitment.")
    competing: str | None = option(None, str, "VALUE", "The value of --trait that marks a competing event.")
    covariates: tuple[str, ...] = option((), names, "A,B", "Unpenalised predictors, such as age,sex.")
    adjust: tuple[str, ...] = option((), names, "A,B", "Batch, site or matching variables: never predicted from.")
    categorical: tuple[str, ...] = option((), names, "A,B", "Columns whose numbers are category codes.")

    def check_outcome(self) -> None:
        if (self.entry or self.competing) and not self.time:
            raise InputError("--entry and --competing describe time to event. Give its column with --time.")
        if self.time and (self.outcome or self.rank_normalise):
            raise InputError("With --time the outcome is time to event. Leave out --outcome and --rank-normalise.")
        if self.rank_normalise and (self.outcome == "binary" or self.case or self.control):
            raise InputError("--rank-normalise is for a quantitative trait, and not for cases and controls.")
        if self.time and self.time.lower() in {name.lower() for name in (*self.covariates, *self.adjust)}:
            raise InputError(f"{self.time} is part of the outcome, so it cannot also be a covariate.")


@dataclass(frozen=True, kw_only=True)
class Quality(Options):
    """Quality control, relatives and ancestry"""

    maf: float = option(0.01, number(0, 0.5), "X", "Drop variants with a lower minor allele frequency.")
    geno: float = option(0.1, share, "X", "Drop variants with a larger share of missing calls.")
    mind: float | None = option(None, share, "X", "Drop people missing more. Default: 0.05; 0.2 below 1,000 variants.")
    hwe: float = option(1e-5, share, "P", "Drop variants with a smaller Hardy-Weinberg p-value in controls.")
    test_missing: float = option(1e-5, share, "P", "Drop variants whose missingness differs by status at this p.")
    max_loss: float = option(0.2, share, "X", "Stop if --mind would remove more than this share of people.")
    extract: Path | None = option(None, path, "FILE", "Use only these variants (an ID a line, or a .bim).")
    exclude: Path | None = option(None, path, "FILE", "Leave these variants out.")
    pcs: int | str = option("auto", word_or("auto", whole(0, 40)), "auto|N", "Principal components to adjust for.")
    relatives: str = option("group", one_of("group", "ignore"), "group|ignore", "Find duplicates and relatives.")
    groups: str | None = option(None, str, "COLUMN", "A column of known families, each kept on one side of a split.")
    seed: int = option(1, whole(0, 2**63 - 1), "N", "Seed of every random choice.")


@dataclass(frozen=True, kw_only=True)
class CohortOptions(Phenotype, Quality):
    """All that defines a cohort"""


@dataclass(frozen=True, kw_only=True)
class QcOptions(CohortOptions, Reporting):
    """Options of qc and scan"""
