"""Published scores in: PGS Catalog 1.0 and 2.0, PLINK score files, and other tables of weights."""

import re
from pathlib import Path

import polars as pl

from genorisk.errors import InputError, examples
from genorisk.formats.tables.reader import Table, read_long_table
from genorisk.formats.tables.roles import NOTHING, VARIANT_NAMES, Roles
from genorisk.formats.text import read_start
from genorisk.formats.variant_names import standardise
from genorisk.genotypes.alleles import NO_ID, UNKNOWN_ALLELE
from genorisk.ledger import Ledger
from genorisk.model import BY_COPIES, Score

_NAMES = {
    **VARIANT_NAMES,
    "weight": ("effectweight", "weight", "beta", "effect"),
    "ratio": ("or", "hr", "oddsratio", "hazardratio"),
    "frequency": ("allelefrequencyeffect", "frequency", "effectallelefrequency", "eaf"),
    **{name: (f"dosage{copies}weight",) for copies, name in enumerate(BY_COPIES)},
    **{name: (f"is{name}",) for name in ("dominant", "recessive", "haplotype", "diplotype", "interaction")},
    **{f"hm_{name}": (f"hm{name}",) for name in ("rsid", "chr", "pos", "inferotherallele")},
}
_WITHOUT_HEADER = {3: ["id", "allele", "weight"], 6: ["chrom", "id", "pos", "allele", "other", "weight"]}  # PRS-CS.
_PLACE_IN_ID = r"^(?<chrom>(?i:chr)?[0-9XYMT]{1,2})[:_](?<pos>\d{1,10})(?:[:_](?<a>[ACGT]+)[:_](?<b>[ACGT]+))?$"


def read_scores(path: Path, ledger: Ledger) -> list[Score]:
    """One score, or one for each column of weights in a PLINK score file."""
    table = read_long_table(path, [name for names in _NAMES.values() for name in names])
    Roles(table, {}).refuse_ragged()
    found, stated = _columns(table), _metadata(path)
    cells = Roles(table, found)
    variants = _variants(cells)
    name = stated.get("pgs id") or re.sub(r"(\.(txt|tsv|csv|xlsx|score|scorefile|gz|zst|zip))+$", "", path.name)
    build = stated.get("hmpos build" if "hm_pos" in found else "genome build", stated.get("original genome build"))
    count = stated.get("variants number", stated.get("number of variants", ""))
    if count.isdigit() and int(count) != len(variants):
        ledger.caution(f"{path.name} announces {int(count):,} variants and holds {len(variants):,}. Is it cut off?")
    if {"weight", "ratio", *BY_COPIES} & set(found):
        weighted = {name: _weighted(variants, cells, ledger)}
        if stated.get("weight type", "").upper() in ("OR", "HR") and (weighted[name]["weight"] > 0).all():
            ledger.caution(f"{name} calls its weights ratios. They were summed as they are, not as logarithms.")
    else:
        weighted = _side_by_side(variants, table, found)
    scores = [Score(key, rows, None if build in NOTHING else build) for key, rows in weighted.items()]
    for score in scores:
        _note_unusable(score, path, ledger)
    return scores


def _metadata(path: Path) -> dict[str, str]:
    """The `#name=value` lines."""
    pairs = re.findall(r'(?m)^"?# ?([\w ]+?) ?= ?([^\t\r\n,;"]*)', read_start(path))
    return {name.lower().replace("_", " "): value.strip() for name, value in pairs}


def _columns(table: Table) -> dict[str, str]:
    columns = table.cells.columns
    found = Roles.named(table, _NAMES).found
    if not table.has_header:
        found = dict(zip(_WITHOUT_HEADER.get(len(columns), []), columns, strict=False))
    placed = "id" in found or {"chrom", "pos"} <= set(found) or "hm_pos" in found
    if "allele" not in found or not placed or not len(table.cells):
        raise InputError(
            f"{table.path} is neither a genorisk model nor a score. A score needs rows with an effect_allele, an "
            f"effect_weight, and an rsID or a chr_name and chr_position. This has {examples(columns, 8)}."
        )
    return found


def _variants(cells: Roles) -> pl.DataFrame:
    """Harmonised positions replace the author's, which may be on another build: the two are never mixed."""
    chrom, pos = ("hm_chr", "hm_pos") if "hm_pos" in cells.found else ("chrom", "pos")
    inferred = cells.text("hm_inferotherallele")
    rows = pl.DataFrame(
        {
            "chrom": cells.text(chrom),
            "pos": cells.numbers(pos).cast(pl.Int64, strict=False),
            "id": cells.text("hm_rsid").fill_null(cells.text("id")),
            "allele": cells.text("allele"),
            "other": cells.text("other").fill_null(inferred.set(inferred.str.contains("/").fill_null(False), None)),
        }
    )
    cells.refuse(rows["allele"].is_null(), "there is no effect allele. The file may be cut off.")
    if pos not in cells.found:
        rows = _placed_by_id(rows)
    rows = standardise(
        rows.with_columns(
            pl.col("chrom").fill_null("0"),
            pl.when(pl.col("chrom").is_not_null()).then("pos").fill_null(0),
            pl.col("id").fill_null(NO_ID),
            pl.col("other").fill_null(UNKNOWN_ALLELE),
        )
    )
    composite = cells.flag("haplotype") | cells.flag("diplotype") | cells.flag("interaction")
    allele = pl.col("allele")
    single = allele.is_in([name for name in rows["allele"].unique() if re.fullmatch(r"[ACGT]+|[^0]|<.+>", name)])
    named = (pl.col("pos") > 0) | (pl.col("id") != NO_ID)
    frequency = cells.numbers("frequency")
    cells.refuse(~frequency.is_between(0, 1), "the frequency is not between 0 and 1. Correct it, or leave it empty.")
    return rows.with_columns(frequency=frequency, usable=single & named & ~pl.lit(composite))


def _placed_by_id(rows: pl.DataFrame) -> pl.DataFrame:
    """An ID such as `22:17080378:G:A` gives a position and the other allele."""
    parts = rows["id"].str.extract_groups(_PLACE_IN_ID).struct.unnest()
    allele = pl.col("allele").str.to_uppercase()
    other = pl.when(allele == parts["a"]).then(parts["b"]).when(allele == parts["b"]).then(parts["a"])
    return rows.with_columns(
        pl.col("chrom").fill_null(parts["chrom"]), parts["pos"].cast(pl.Int64), pl.col("other").fill_null(other)
    )


def _weighted(variants: pl.DataFrame, cells: Roles, ledger: Ledger) -> pl.DataFrame:
    weight = cells.numbers("weight")
    given = [cells.numbers(name) for name in BY_COPIES]
    per_dosage = given[0].is_not_null() & given[1].is_not_null() & given[2].is_not_null()
    if "ratio" in cells.found and weight.is_null().all():
        ratio = cells.numbers("ratio")
        cells.refuse(ratio <= 0, f"{cells.found['ratio']} is not a positive ratio. If it is a logarithm, name it beta.")
        ledger.note(f"The weights of {cells.table.path.name} are the logarithms of its {cells.found['ratio']}.")
        weight = ratio.log()
    weight = ((given[2] - given[0]) / 2).zip_with(per_dosage, weight)
    cells.refuse(weight.is_null() & variants["usable"], "there is no weight. The file may be cut off.")
    dominant, recessive, weight = cells.flag("dominant"), cells.flag("recessive"), weight.fill_null(0)
    cells.refuse(dominant & recessive, "an effect cannot be both dominant and recessive.")
    variants = variants.insert_column(5, weight.alias("weight"))
    if not (per_dosage | dominant | recessive).any():
        return variants
    plain = [weight * 0, weight * ~recessive, weight * (2 - (dominant | recessive).cast(pl.Int8))]
    return variants.with_columns(
        values.zip_with(per_dosage, otherwise).alias(name)
        for name, values, otherwise in zip(BY_COPIES, given, plain, strict=True)
    )


def _side_by_side(variants: pl.DataFrame, table: Table, found: dict[str, str]) -> dict[str, pl.DataFrame]:
    """PLINK's layout for several scores: after the variant's columns, one for each, with 0 for a variant it lacks."""
    last = max(table.cells.columns.index(column) for column in found.values())
    names = table.cells.columns[last + 1 :]
    if not names or table.omitted:
        raise InputError(f"{table.path} has no column of weights that genorisk recognises. Name it effect_weight.")
    cells, scores = Roles(table, {name: name for name in names}), {}
    for name in names:
        weight = cells.numbers(name).alias("weight")
        cells.refuse(weight.is_null(), f"{name} has no weight. Write 0 for a variant that a score lacks.")
        scores[name] = variants.clone().insert_column(5, weight).filter(weight != 0)
    return scores


def _note_unusable(score: Score, path: Path, ledger: Ledger) -> None:
    unusable, squares = ~score.variants["usable"].to_numpy(), score.variants["weight"].to_numpy() ** 2
    if unusable.all() or not score.share.any():
        raise InputError(f"{score.name} in {path} gives no weight to any single variant with a position or an ID.")
    if unusable.any():
        ledger.caution(
            f"{unusable.sum():,} rows of {score.name} are unusable (HLA, haplotypes, interactions, or no position or "
            f"ID) and were left out. They hold {squares[unusable].sum() / squares.sum():.0%} of its squared "
            "weights."
        )
