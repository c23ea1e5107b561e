"""Published scores in: the PGS Catalog's, and the weights that other programs write."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from genorisk.errors import InputError, examples
from genorisk.formats.gwas.layouts import EFFECTS
from genorisk.formats.gwas.statistics import effects, refuse_ratios_named_as_effects
from genorisk.formats.gwas.variant_file import (
    VariantFile,
    effect_allele_frequency,
    name_of,
    names_one_allele,
    repeated_rows,
)
from genorisk.formats.tables.archives import tables_in
from genorisk.formats.tables.roles import NOTHING, Roles
from genorisk.genotypes.alleles import NO_ID
from genorisk.ledger import Ledger
from genorisk.model import BY_COPIES, VARIANT_KEY, Score

_MODES = ["dominant", "recessive"]
_COMPOSITE = ("haplotype", "diplotype", "interaction")
_ROLES = (*EFFECTS, *BY_COPIES, *_MODES, *_COMPOSITE, "raw_weight", "frequency", "alt_frequency", "mean_copies")
_STATISTICS = ("error", "lower", "z", "chi_square", "p", "log_p")
_NO_WEIGHT = re.compile(
    r"(?i)(?<![a-z])(p|pval|pvalue|se|sd|stderr|z|zscore|n|[em]?af|fre?q|frequency|info|r2|pos|bp|cm|chr)"
    r"(?![a-z]|[_.-]?\d)"  # P_0.05 is a score at that threshold.
)
_LDAK_DRAWS = re.compile(r"Sampling\d+|Jackknife.*")
_TO_DERIVE = "`genorisk derive` or `genorisk train --gwas`"


def read_scores(path: Path, ledger: Ledger, columns: Sequence[str] | None = None) -> list[Score]:
    """A score for each column of weights, in each table of a ZIP. `columns` are the user's namings."""
    return [score for table in tables_in(path) for score in _scores_of(VariantFile.open(table, columns, path), ledger)]


def _scores_of(file: VariantFile, ledger: Ledger) -> list[Score]:
    several = _weight_columns(file)
    stated = file.stated()
    name = stated.get("pgs id") or re.sub(r"^(PGS\d+)_hmPOS_GRCh3[78]$", r"\1", name_of(file.path))
    parts = [_rows(variants, cells, several, file) for variants, cells in file.chunks(_ROLES, several)]
    if not parts:
        raise _no_score(file)
    rows = pl.concat(parts, how="diagonal", rechunk=True)
    _check_length(len(rows), stated, file, ledger)
    rows = _each_once(rows, file, ledger)
    if rows["allele_is_ref"].null_count() == len(rows):
        rows = rows.drop("allele_is_ref")
    if several:
        tables = {column: _score_table(rows, f"column {column}").filter(pl.col("weight") != 0) for column in several}
    else:
        rows = _checked_weights(rows, stated, file, ledger)
        tables = {name: _score_table(rows, "weight")}
    build, trait = file.build(), stated.get("trait reported", stated.get("reported trait"))
    trait = None if trait in NOTHING else trait
    scores = [Score(name=key, variants=table, build=build, trait=trait) for key, table in tables.items()]
    for score in scores:
        _note_unusable(score, file.path, ledger)
    _describe(file, ledger)
    return scores


def _no_score(file: VariantFile) -> InputError:
    return InputError(
        f"{file.path} is neither a genorisk model nor a score. A score needs rows with an effect_allele, an "
        f"effect_weight, and an rsID or a chr_name and chr_position. This has {examples(file.table.names, 8)}. "
        "Name columns that go by other names with --columns id=NAME,allele=NAME,weight=NAME."
    )


def _holds_results(file: VariantFile) -> bool:
    return file.layout.has(*_STATISTICS) and not file.layout.has("weight")


def _weight_columns(file: VariantFile) -> list[str]:
    """The columns of a file of several scores; none for a file of one."""
    layout = file.layout
    if not file.names_variants or file.allele_column is None:
        raise _no_score(file)
    file.require_effect_allele()
    if len(layout.named.get("weight", ())) > 1:
        return list(layout.named["weight"])
    if layout.has(*EFFECTS, *BY_COPIES):
        return []
    # PLINK's and LDAK's layouts define that every column after the variant's own is a score.
    leading = ["id", "allele", "other", "mean_copies"] if layout.tool == "LDAK" else ["id", "allele"]
    names = [name for name in file.table.names[len(leading) :] if not _LDAK_DRAWS.fullmatch(name)]
    if (
        file.table.has_header
        and names
        and set(layout.columns) == set(leading)
        and {layout.columns[role] for role in leading} == set(file.table.names[: len(leading)])
        and not any(map(_NO_WEIGHT.search, names))
        and not (file.table.whole and file.table.whole.omitted)
    ):
        return names
    problem = file.lacks("weights", "weight=NAME")
    if _holds_results(file):
        raise InputError(f"{problem} To make a score from the results of a GWAS, use {_TO_DERIVE}.")
    raise problem


def _rows(variants: pl.DataFrame, cells: Roles, several: list[str], file: VariantFile) -> pl.DataFrame:
    """The variants with their `line`, `frequency`, whether they are `usable`, and their weights."""
    no_allele = cells.text("allele" if "allele" in cells.found else "alt").is_null()
    if not _holds_results(file):
        cells.refuse(no_allele, "there is no effect allele. The file may be cut off.")
    usable = names_one_allele(variants) & ((variants["pos"] > 0) | (variants["id"] != NO_ID))
    for kind in set(_COMPOSITE) & set(cells.found):
        usable &= ~cells.flag(kind)
    frequency = effect_allele_frequency(variants, cells)
    cells.refuse(~frequency.is_between(0, 1), "the frequency is not between 0 and 1. Correct it, or leave it empty.")
    rows = variants.with_columns(frequency=frequency, usable=usable, line=cells.table.lines)
    for name in several:
        weight = cells.numbers(f"column {name}").alias(f"column {name}")
        cells.refuse(weight.is_null(), f"{name} has no weight. Write 0 for a variant that a score lacks.")
        rows = rows.with_columns(weight)
    if several:
        return rows
    if _holds_results(file):
        rows = rows.with_columns(weight=effects(cells), from_ratio=cells.numbers("beta", infinite=True).is_null())
        file.count("no estimate", rows["weight"].null_count())
        return rows.drop_nulls("weight")
    return rows.with_columns(**_weights(cells, usable))


def _weights(cells: Roles, usable: pl.Series) -> dict[str, pl.Series]:
    weight = cells.numbers("weight" if "weight" in cells.found else "beta")
    columns = {}
    if "ratio" in cells.found and weight.is_null().all():
        ratio, name = cells.numbers("ratio"), cells.found["ratio"]
        cells.refuse(ratio <= 0, f"{name} is not a positive ratio. If it is a logarithm, give --columns weight={name}.")
        weight = ratio.log()
        columns["from_ratio"] = weight.is_not_null()
    if "raw_weight" in cells.found:
        columns["raw_weight"] = cells.numbers("raw_weight")
    if set(BY_COPIES) <= set(cells.found):
        given = [cells.numbers(name) for name in BY_COPIES]
        per_dosage = given[0].is_not_null() & given[1].is_not_null() & given[2].is_not_null()
        weight = ((given[2] - given[0]) / 2).zip_with(per_dosage, weight)
        columns |= {name: values.set(~per_dosage, None) for name, values in zip(BY_COPIES, given, strict=True)}
    if weight.null_count():
        cells.refuse(weight.is_null() & usable, "there is no weight. The file may be cut off.")
    if set(_MODES) & set(cells.found):
        columns |= {mode: cells.flag(mode) for mode in _MODES}
        cells.refuse(columns["dominant"] & columns["recessive"], "an effect cannot be both dominant and recessive.")
    return columns | {"weight": weight.fill_null(0)}


def _check_length(n_rows: int, stated: dict[str, str], file: VariantFile, ledger: Ledger) -> None:
    count = stated.get("variants number", stated.get("number of variants", ""))
    if count.isdecimal() and int(count) != n_rows:
        ledger.caution(f"{file.path.name} announces {int(count):,} variants and holds {n_rows:,}. Is it cut off?")


def _each_once(rows: pl.DataFrame, file: VariantFile, ledger: Ledger) -> pl.DataFrame:
    """A repeated row counts once. Different weights for one variant add up only where the PGS Catalog says so."""
    repeated = repeated_rows(rows, ["allele_is_ref", *(mode for mode in _MODES if mode in rows)]).filter("usable")
    if not len(repeated):
        return rows
    weights = pl.col(name for name in rows.columns if name.startswith(("weight", "column ")))
    is_copy = ~pl.struct("variant", weights).is_first_distinct()
    copies = repeated.filter(is_copy)["row"]
    file.count("a repeat of an earlier row", len(copies))
    conflicts = repeated.filter(~is_copy).filter(pl.col("variant").is_duplicated())
    if len(conflicts) and "pgs id" in file.stated():
        ledger.note(f"{file.path.name} weights some variants on several rows ({len(conflicts):,}), which were summed.")
    elif len(conflicts):
        lines = conflicts.filter(pl.col("variant") == pl.col("variant").first())["line"]
        raise InputError(
            f"{file.path}, lines {lines[0]} and {lines[1]}: one variant has two different weights. Keep one row, or "
            "give their sum. If these are different scores, give each a file of its own."
        )
    return rows.filter(~pl.int_range(pl.len()).is_in(copies.cast(pl.Int64).implode()))


def _checked_weights(rows: pl.DataFrame, stated: dict[str, str], file: VariantFile, ledger: Ledger) -> pl.DataFrame:
    name = file.path.name
    if "from_ratio" in rows and rows["from_ratio"].any():
        ledger.note(f"The weights of {name} are the logarithms of its {file.layout.columns['ratio']}.")
    elif stated.get("weight type", "").upper() in ("OR", "HR") and (rows["weight"] > 0).all():
        ledger.caution(f"{name} calls its weights ratios. They were summed as they are, not as logarithms.")
    elif _holds_results(file) and file.layout.has("beta"):
        refuse_ratios_named_as_effects(rows["weight"], file, "beta")
    # Early versions of LDpred wrote the weights of nt2, beside the GWAS's effects of nt1.
    if "raw_weight" in rows and "allele" not in file.layout.named and (rows["weight"] * rows["raw_weight"]).sum() < 0:
        raise InputError(
            f"In {file.path} the weights oppose raw_beta, as in versions of LDpred that weighted the second allele. "
            "Say which allele is weighted, with --columns allele=nt2 or --columns allele=nt1."
        )
    return rows


def _score_table(rows: pl.DataFrame, weight: str) -> pl.DataFrame:
    """With `BY_COPIES` if any effect is not additive."""
    table = rows.select(*VARIANT_KEY, pl.col(weight).alias("weight"), "frequency", "usable")
    per_dosage = BY_COPIES[0] in rows and rows[BY_COPIES[0]].count() > 0
    dominant, recessive = (rows[mode] if mode in rows else pl.Series([False]) for mode in _MODES)
    if per_dosage or dominant.any() or recessive.any():
        copies = [0, (~recessive).cast(pl.Int8), 2 - (dominant | recessive).cast(pl.Int8)]
        for name, count in zip(BY_COPIES, copies, strict=True):
            plain = table["weight"] * count
            table = table.with_columns((rows[name].fill_null(plain) if per_dosage else plain).alias(name))
    return table.with_columns(rows["allele_is_ref"]) if "allele_is_ref" in rows else table


def _note_unusable(score: Score, path: Path, ledger: Ledger) -> None:
    usable, squares = score.variants["usable"].to_numpy(), score.variants["weight"].to_numpy() ** 2
    if not squares[usable].any() and not (usable.any() and np.ptp(score.by_copies[usable], axis=1).any()):
        raise InputError(f"{score.name} in {path} gives no weight to any single variant with a position or an ID.")
    if not usable.all():
        ledger.caution(
            f"{(~usable).sum():,} rows of {score.name} are unusable (HLA, haplotypes, interactions, or no position or "
            f"ID) and were left out. They hold {squares[~usable].sum() / squares.sum():.0%} of its squared weights."
        )


def _describe(file: VariantFile, ledger: Ledger) -> None:
    name = file.path.name
    for reason, count in file.counts.items():
        ledger.note(f"Rows of {name} that were left out, for {reason}: {count:,}.")
    if file.layout.tool not in (None, "the PGS Catalog") or _holds_results(file):
        ledger.note(f"The weights of {name} were read as those of its column {file.allele_column}.")
    if _holds_results(file):
        ledger.caution(
            f"{name} holds the results of a GWAS, whose effects were summed as they are. Unless they were clumped, "
            f"that counts each signal many times and adds noise. For a far better score, use {_TO_DERIVE}."
        )
