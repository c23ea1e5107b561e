"""From the files that the options name to a `Cohort`."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from genorisk.cohort import Cohort
from genorisk.errors import InputError, examples, people_text
from genorisk.formats.genotypes.genotype_files import files_of, open_genotypes, read_variant_list
from genorisk.formats.tables.values import Column
from genorisk.genotypes import Genotypes
from genorisk.inputs.outcome import read_outcome, unfollowed
from genorisk.inputs.strays import stray_values
from genorisk.inputs.tables import TableFiles, unwanted_people
from genorisk.inputs.traits import several_traits
from genorisk.ledger import Ledger
from genorisk.model import level_codes, levels_of
from genorisk.options.cohort import CohortOptions
from genorisk.options.values import split_columns
from genorisk.outcomes import Binary, Outcome, Quantitative, Survival

MOST_LEVELS = 200
_MOST_DESIGN_CODES = 30


@dataclass(frozen=True)
class CohortFiles:
    """What has been read, whichever the trait. `base` is a cohort of everyone, without an outcome.

    unwanted: those whom lists leave out, by reason. required: the columns without which a person is left out.
    """

    paths: Sequence[Path]
    base: Cohort
    tables: TableFiles
    unwanted: dict[str, np.ndarray]
    required: list[str]

    def cohort(self, options: CohortOptions, supervised: bool = True) -> Cohort:
        """Of the one trait that `options` name. Unless `supervised`, people need neither that nor covariates."""
        base, pheno, ledger = self.base, self.tables.pheno, deepcopy(self.base.ledger)
        _check_outcome_names(options, base.table.columns)
        trait, outcome = _outcome(self, options, supervised, ledger)
        cohort = replace(base, trait=trait, outcome=outcome, ledger=ledger)
        if options.entry and options.entry not in base.table:  # A horizon starts there.
            entry = self.tables.column(options.entry).numbers().alias(options.entry)
            cohort = replace(cohort, table=pl.DataFrame([*base.table, entry]))
        cohort = self.listed(cohort)
        if not supervised:
            return _with_unfollowed_unknown(cohort, options)
        if pheno:
            cohort = cohort.without(~pheno.present, f"not in {pheno.table.path.name}")
        return self.complete(cohort, options)

    def listed(self, cohort: Cohort) -> Cohort:
        """After `--keep` and `--remove`."""
        for reason, failing in self.unwanted.items():
            cohort = cohort.without(failing, reason)
        return cohort

    def complete(self, cohort: Cohort, options: CohortOptions) -> Cohort:
        """Without the people who lack a usable outcome or a required column."""
        return _with_covariates(_with_outcome(cohort, options), self.required, options.max_loss)


def open_cohort(
    paths: Sequence[Path], options: CohortOptions, needed: Sequence[str] = (), optional: Sequence[str] = ()
) -> CohortFiles:
    """`needed` and `optional` are further columns of categories; people without a needed one are left out."""
    ledger, modelled = Ledger(), (*options.covariates, *options.adjust)
    names = list(dict.fromkeys([*modelled, *needed, *optional, *filter(None, [options.groups])]))
    _check_names(options, names)
    genotypes = open_genotypes(paths, ledger, options)
    requested = list(dict.fromkeys([*names, *_whole_or_parts(options.time), *filter(None, [options.entry])]))
    tables = TableFiles(options, genotypes.people, _whole_or_parts(options.trait), requested, ledger)
    everyone, unwanted = np.ones(genotypes.n_people, bool), unwanted_people(genotypes.people, options, ledger)
    chosen = ~np.any([~everyone, *unwanted.values()], axis=0)
    columns = {name: tables.column(name).within(chosen) for name in names}
    labelled = {*options.categorical, *needed, *optional, options.groups} - (set(modelled) - set(options.categorical))
    named = {*needed, *optional}
    table = pl.DataFrame([_values(columns[name], name in labelled, name in named, options, ledger) for name in names])
    for name in optional:
        if table[name].dtype != pl.String:
            raise InputError(f"{name} is a number in the model, so --by cannot use it. Give --by a column of groups.")
    eligible, set_aside = _eligible_variants(genotypes, options, ledger)
    families = _known_families(table[options.groups]) if options.groups else np.arange(genotypes.n_people)
    base = Cohort(genotypes, "", Binary.unknown(len(everyone)), everyone, table, eligible, set_aside, families, ledger)
    return CohortFiles(paths, base, tables, unwanted, [*modelled, *needed])


def load_cohort(
    paths: Sequence[Path],
    options: CohortOptions,
    needed: Sequence[str] = (),
    optional: Sequence[str] = (),
    supervised: bool = True,
) -> Cohort:
    """For a command that takes one trait."""
    files = open_cohort(paths, options, needed, optional)
    if several_traits(options, files.tables):
        raise InputError(f"No column is named {options.trait!r}, and only train, compare and scan take several traits.")
    return files.cohort(options, supervised)


def _whole_or_parts(text: str | None) -> list[str]:
    """The columns that `text` may name. Only the table can tell a list from a name that holds a comma."""
    if not text:
        return []
    return [*split_columns(text), text] if "," in text else [text]


def _with_outcome(cohort: Cohort, options: CohortOptions) -> Cohort:
    outcome = cohort.outcome
    cohort = cohort.without(~outcome.known, "no status" if outcome.kind == "binary" else "no value for the outcome")
    for reason, failing in unfollowed(outcome, cohort.included, options).items():
        cohort = cohort.without(failing, reason)
    if isinstance(outcome, Quantitative) and (stray := stray_values(outcome.measured, cohort.included)).any():
        cohort.ledger.caution(
            f"{people_text(stray.sum(), 'have')} a value of {cohort.trait} unlike all others, as a code for missing "
            "or another unit would be, and took no part. Correct the table if those values are real."
        )
        cohort = cohort.without(stray, f"a stray value of {cohort.trait}")
    _check_varies(outcome.take(cohort.included), cohort.trait)
    return cohort


def _with_covariates(cohort: Cohort, names: Sequence[str], max_loss: float) -> Cohort:
    before = cohort.included.sum()
    for name in names:
        cohort = cohort.without(cohort.table[name].is_null().to_numpy(), f"no value for {name}")
    _check_varies(cohort.outcome.take(cohort.included), f"{cohort.trait}, among people with all covariates,")
    if (lost := before - cohort.included.sum()) > max_loss * before:
        cohort.ledger.caution(f"Missing covariates cost {lost:,} of {people_text(before)}.")
    return cohort


def _check_outcome_names(options: CohortOptions, names: list[str]) -> None:
    options.check_outcome()
    if options.trait and options.trait.lower() in {
        name.lower() for name in filter(None, (options.time, options.entry))
    }:
        raise InputError(f"{options.trait} marks the event, so it cannot also be --time or --entry.")
    if options.trait and options.trait.lower() in {name.lower() for name in names}:
        raise InputError(f"{options.trait} is the trait, so it cannot also be a covariate or a grouping.")


def _check_names(options: CohortOptions, names: list[str]) -> None:
    if "," not in (options.trait or ""):  # One trait's mistakes can be refused before anything is read.
        _check_outcome_names(options, names)
    if options.trait and not options.pheno:
        raise InputError("--trait names a column of --pheno. Give that table too.")
    if both := set(options.covariates) & set(options.adjust):
        raise InputError(
            f"{examples(sorted(both))} is in both --covariates and --adjust. A predictor goes in the first only."
        )
    if unused := set(options.categorical) - set(names):
        raise InputError(f"--categorical names {examples(sorted(unused))}, which is not in --covariates or --adjust.")


def _outcome(given: CohortFiles, options: CohortOptions, supervised: bool, ledger: Ledger) -> tuple[str, Outcome]:
    genotypes, paths, tables = given.base.genotypes, given.paths, given.tables
    pheno, trait = tables.pheno, options.trait
    if pheno and trait is None:
        names = [*given.base.table.columns, *filter(None, [options.time, options.entry])]
        spare = [name for name in pheno.value_columns if name not in map(pheno.find, names)]
        if spare and len(pheno.value_columns) > 1:
            raise InputError(
                f"Say with --trait which column of {pheno.table.path} is the outcome: {examples(spare, 12)}. "
                "If it holds only covariates, give it as --covar."
            )
        trait = spare[0] if spare else None
    if pheno and trait:
        outcome = read_outcome(pheno.column(trait), False, pheno.unmatched_values(trait), tables, options, ledger)
        return trait if pheno.table.has_header or options.trait else "status", outcome
    files = files_of(paths[:1])
    holder = files[0] if files[0].suffix == ".ped" or not files[-1].exists() else files[-1]
    column = Column(
        genotypes.people["status"], holder.name if len(paths) == 1 else f"the {holder.suffix or 'genotypes'}"
    )
    if supervised and (column.text == "NA").all():
        raise InputError(f"There is no status in {column.file}: all are missing. Give one with --pheno and --trait.")
    try:
        return "status", read_outcome(column, True, set(), tables, options, ledger)
    except InputError:
        if supervised:
            raise
        ledger.note(f"There is no case-control status in {column.file}, so none was used.")
        return "status", Binary.unknown(genotypes.n_people)


def _check_varies(outcome: Outcome, trait: str) -> None:
    if not len(outcome):
        raise InputError(f"Nobody has a value for {trait}: all are missing. Check --pheno, --trait and --covariates.")
    if outcome.fewest == 0 and outcome.kind == "binary":
        group = "cases" if outcome.cases.any() else "controls"
        raise InputError(
            f"{trait} has only one class: all {len(outcome):,} people are {group}. "
            "Both are needed. Check --pheno and --trait, or state the coding with --case and --control."
        )
    if outcome.fewest == 0:
        raise InputError(f"{trait} is the same for all {outcome.describe()}. Check --pheno and --trait.")


def _values(column: Column, as_labels: bool, named: bool, options: CohortOptions, ledger: Ledger) -> pl.Series:
    """Numbers or categories. Two-valued numbers become categories, so that another coding is noticed later."""
    name, values = column.text.name, column.labels()
    if name not in (*options.covariates, *options.adjust):
        # Families may be many, and no result names them.
        if named:
            _count_levels(column, values)
        return values
    if minus_nines := int(column.is_minus_nine().sum()):
        ledger.note(f"-9 in {name} was read as missing, as in PLINK ({people_text(minus_nines)}).")
    if not as_labels and column.is_numeric():
        numbers = column.numbers()
        distinct = numbers.drop_nulls().unique()
        codes = name in options.adjust and len(distinct) <= _MOST_DESIGN_CODES
        if not (distinct == distinct.round()).all() or (len(distinct) != 2 and not codes):
            return numbers
    ledger.note(f"{name} is a category with {_count_levels(column, values)} levels.")
    return values


def _count_levels(column: Column, values: pl.Series) -> int:
    levels = levels_of(values)
    if len(levels) > min(MOST_LEVELS, max(2, values.count() // 3)):
        kind = "" if column.is_numeric() else " that are not numbers"
        raise InputError(
            f"{column.text.name} in {column.file} has {len(levels):,} different values{kind}, such as "
            f"{examples(levels)}. That is too many for a category (the limit is {MOST_LEVELS}, and a third of the "
            "people)."
        )
    return len(levels)


def _known_families(groups: pl.Series) -> np.ndarray:
    """The first member of each person's group. Like a .fam's FID, 0 means none."""
    codes = level_codes(groups, [level for level in levels_of(groups) if level != "0"])
    _, first, group = np.unique(codes, return_index=True, return_inverse=True)
    return np.where(codes < 0, np.arange(len(codes)), first[group])


def unwanted_variants(genotypes: Genotypes, options: CohortOptions) -> dict[str, np.ndarray]:
    """Those that the user left out, by reason."""
    unwanted = {}
    if options.extract:
        unwanted["not in --extract"] = ~read_variant_list(options.extract, genotypes.variants)
    if options.exclude:
        unwanted["listed in --exclude"] = read_variant_list(options.exclude, genotypes.variants)
    if genotypes.poorly_imputed is not None:
        unwanted["imputation quality below --min-info"] = genotypes.poorly_imputed
    return unwanted


def _eligible_variants(
    genotypes: Genotypes, options: CohortOptions, ledger: Ledger
) -> tuple[np.ndarray, dict[str, int]]:
    variants, unusable = genotypes.variants, unwanted_variants(genotypes, options)
    if options.exclude and not unusable["listed in --exclude"].any():
        ledger.caution(f"No variant listed in {options.exclude.name} is in the genotypes.")
    unusable["on Y or MT"] = genotypes.on("Y", "MT")
    # A model could not find such a variant again.
    nameless = ((pl.col("pos") == 0) & (pl.col("id") == ".")) | (pl.col("allele") == pl.col("other"))
    unusable["no position or ID, or no distinct alleles"] = variants.select(nameless).to_series().to_numpy()
    unusable["listed twice"] = _repeated(genotypes.identities)
    eligible, set_aside = np.ones(len(variants), bool), {}
    for reason, failing in unusable.items():
        if count := int((eligible & failing).sum()):
            set_aside[reason] = count
        eligible &= ~failing
    if not eligible.any():
        raise InputError("No variant is left: " + "; ".join(f"{n:,} {reason}" for reason, n in set_aside.items()) + ".")
    return eligible, set_aside


def _repeated(variants: pl.DataFrame) -> np.ndarray:
    """Rows that nothing tells apart from another row. Which allele is REF tells an insertion from a deletion."""
    suspects = np.flatnonzero(variants["pos"].is_duplicated().to_numpy())
    alleles = pl.min_horizontal("allele", "other").alias("first"), pl.max_horizontal("allele", "other").alias("second")
    is_indel = pl.col("allele").str.len_bytes() != pl.col("other").str.len_bytes()
    reference = pl.when(is_indel, pl.col("allele_is_ref").is_not_null()).then("other")
    repeated = np.zeros(len(variants), bool)
    repeated[suspects] = variants[suspects].select("chrom", "pos", "id", *alleles, reference).is_duplicated().to_numpy()
    return repeated


def _with_unfollowed_unknown(cohort: Cohort, options: CohortOptions) -> Cohort:
    """QC keeps people who were never at risk, but no test of the outcome can use them."""
    outcome = cohort.outcome
    if not isinstance(outcome, Survival):
        return cohort
    followed = ~np.any(list(unfollowed(outcome, cohort.included, options).values()), axis=0)
    if count := (~followed).sum():
        cohort.ledger.note(f"{people_text(count, 'have')} no follow-up after entry, and so no outcome here.")
    time = np.where(followed, outcome.time, np.nan)
    outcome = replace(outcome, time=time, event=outcome.event & followed, competing=outcome.competing & followed)
    return replace(cohort, outcome=outcome)
