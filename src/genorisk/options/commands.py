"""The options of each command. A group's docstring is its heading in `--help`."""

from dataclasses import dataclass
from pathlib import Path

from genorisk.options.base import Options, Running, option, switch
from genorisk.options.values import (
    count_or_column,
    list_of,
    number,
    one_of,
    path,
    prevalence,
    whole,
    word_or,
)

METHODS = ("auto", "lasso", "enet")
MOST_PRESELECTED = 20_000
_share = number(0, 1)
_names = list_of(str)


@dataclass(frozen=True, kw_only=True)
class Tables(Options):
    """People and their tables"""

    pheno: Path | None = option(None, path, "FILE", "Table of people, with status and perhaps covariates.")
    covar: Path | None = option(None, path, "FILE", "Table of covariates, if they are not in --pheno.")
    id_column: str | None = option(None, str, "NAME", "The tables' ID column, if it cannot be recognised.")
    keep: Path | None = option(None, path, "FILE", "Use only these people (IID, or FID and IID, a line).")
    remove: Path | None = option(None, path, "FILE", "Leave these people out.")


@dataclass(frozen=True, kw_only=True)
class Phenotype(Tables):
    """Status and covariates"""

    trait: str | None = option(None, str, "NAME", "The status column of --pheno. Without both, the .fam's status.")
    case: str | None = option(None, str, "VALUE", "The value that marks a case, if the coding is ambiguous.")
    control: str | None = option(None, str, "VALUE", "The value that marks a control.")
    covariates: tuple[str, ...] = option((), _names, "A,B", "Unpenalised predictors, such as age,sex.")
    adjust: tuple[str, ...] = option((), _names, "A,B", "Batch, site or matching variables: never predicted from.")
    categorical: tuple[str, ...] = option((), _names, "A,B", "Columns whose numbers are category codes.")


@dataclass(frozen=True, kw_only=True)
class Quality(Options):
    """Quality control, relatives and ancestry"""

    maf: float = option(0.01, number(0, 0.5), "X", "Drop variants with a lower minor allele frequency.")
    geno: float = option(0.1, _share, "X", "Drop variants with a larger share of missing calls.")
    mind: float | None = option(None, _share, "X", "Drop people missing more. Default: 0.05; 0.2 below 1,000 variants.")
    hwe: float = option(1e-5, _share, "P", "Drop variants with a smaller Hardy-Weinberg p-value in controls.")
    test_missing: float = option(1e-5, _share, "P", "Drop variants whose missingness differs by status at this p.")
    max_loss: float = option(0.2, _share, "X", "Stop if --mind would remove more than this share of people.")
    extract: Path | None = option(None, path, "FILE", "Use only these variants (an ID a line, or a .bim).")
    exclude: Path | None = option(None, path, "FILE", "Leave these variants out.")
    pcs: int | str = option("auto", word_or("auto", whole(0, 40)), "auto|N", "Principal components to adjust for.")
    relatives: str = option("group", one_of("group", "ignore"), "group|ignore", "Find duplicates and relatives.")
    groups: str | None = option(None, str, "COLUMN", "A column of known families, each kept on one side of a split.")
    seed: int = option(1, whole(0, 2**63 - 1), "N", "Seed of every random choice.")


@dataclass(frozen=True, kw_only=True)
class Fitting(Options):
    """Fitting"""

    method: str = option("auto", one_of(*METHODS), "NAME", f"One of {', '.join(METHODS)}.")
    top: tuple[int, ...] = option(
        (), list_of(whole(1, MOST_PRESELECTED)), "N,N", "Pre-selection sizes to tune over. Default: 1 to 2,000."
    )
    mixing: tuple[float, ...] = option(
        (1.0, 0.5, 0.2), list_of(number(0.01, 1)), "X,X", "Elastic-net mixings to tune over; 1 is the lasso."
    )
    folds: int = option(10, whole(2, 50), "K", "Cross-validation folds.")


@dataclass(frozen=True, kw_only=True)
class Splitting(Options):
    """Held-out people"""

    test_fraction: float | None = option(
        None, number(0, 0.9), "X", "Share held out. Default: 0.2. 0 trains on everyone."
    )
    test_ids: Path | None = option(None, path, "FILE", "The people to hold out (IID, or FID and IID, a line).")


@dataclass(frozen=True, kw_only=True)
class Population(Options):
    """Absolute risk"""

    prevalence: float | dict[str, float] | None = option(
        None, prevalence, "P", "Population prevalence, or level=P,level=P for each level of --strata."
    )


@dataclass(frozen=True, kw_only=True)
class Reporting(Running):
    """Report"""

    no_report: bool = switch("Write neither report.html nor figures.")


@dataclass(frozen=True, kw_only=True)
class CohortOptions(Phenotype, Quality):
    """All that defines a cohort"""


@dataclass(frozen=True, kw_only=True)
class QcOptions(CohortOptions, Reporting):
    """Options of qc and scan"""


@dataclass(frozen=True, kw_only=True)
class ModelOptions(CohortOptions, Fitting):
    """Matched designs"""

    strata: str | None = option(None, str, "COLUMN", "The column that controls were matched on; see --prevalence.")


@dataclass(frozen=True, kw_only=True)
class TrainOptions(ModelOptions, Splitting, Population, Reporting):
    """Testing"""

    outer_folds: int | str | None = option(
        None, count_or_column, "K|COLUMN", "Nested cross-validation, or leave out one level of a column at a time."
    )
    refit: bool = switch("After testing, save the model refitted on everyone.")
    by: str | None = option(None, str, "COLUMN", "Also evaluate within each level of this column.")


@dataclass(frozen=True, kw_only=True)
class PredictOptions(Tables, Population, Running):
    """Scoring"""

    min_coverage: float = option(0.75, _share, "X", "The least share of the score that the genotypes must supply.")


@dataclass(frozen=True, kw_only=True)
class SimulateOptions(Running):
    """The cohort"""

    cases: int = option(1000, whole(0, 1_000_000), "N", "Cases.")
    controls: int = option(1000, whole(0, 1_000_000), "N", "Controls.")
    people: int | None = option(None, whole(1, 2_000_000), "N", "A population sample, in place of cases and controls.")
    variants: int = option(20_000, whole(1, 100_000_000), "N", "Variants, on 22 chromosomes.")
    causal: int = option(100, whole(0, 1_000_000), "N", "Variants that affect liability.")
    heritability: float = option(0.3, number(0, 0.99), "X", "Their share of the variance of liability.")
    prevalence: float = option(0.1, number(0.001, 0.999), "P", "Population prevalence.")
    covariates: int = option(0, whole(0, 4), "N", "How many of age, sex, bmi and area affect liability.")
    missing: float = option(0.0, number(0, 0.9), "X", "Share of missing calls.")
    relatives: float = option(0.0, number(0, 0.5), "X", "Share of people who are a sibling or half-sibling of another.")
    duplicates: float = option(0.0, number(0, 0.3), "X", "Share of people who are a copy of another.")
    populations: int = option(1, whole(1, 20), "N", "Populations of equal size.")
    fst: float = option(0.02, number(0.0001, 0.5), "X", "Their genetic distance from a common ancestor.")
    confounding: float = option(0.0, number(0, 0.9), "X", "Share of the variance of liability due to population.")
    seed: int = option(1, whole(0, 2**63 - 1), "N", "Seed of the variants, their effects and the people.")
    draw: int = option(1, whole(1, 1000), "N", "Another draw gives other people of the same population and disease.")


def heading_order(group: type[Options]) -> int:
    """Groups appear in `--help` in this file's order, and the running options last."""
    declared = list(globals().values())
    return len(declared) if group is Running else declared.index(group)
