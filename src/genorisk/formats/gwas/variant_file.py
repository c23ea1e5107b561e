"""The one reader of other tools' tables of variants: published scores, GWAS results and candidates alike."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from genorisk.errors import InputError, examples
from genorisk.formats.gwas.gwas_vcf import GwasVcf
from genorisk.formats.gwas.layouts import KNOWN_NAMES, Layout, find_layout
from genorisk.formats.tables.chunks import LongTable
from genorisk.formats.tables.reader import simplified
from genorisk.formats.tables.roles import NOTHING, Roles
from genorisk.formats.text import read_start
from genorisk.formats.variant_names import standardise
from genorisk.genotypes.alleles import NO_ID, UNKNOWN_ALLELE
from genorisk.options.columns import named_columns

_IDENTITY = (
    *("id", "spare_id", "harmonised_id", "chrom", "pos", "allele", "other", "inferred_other"),
    *("ref", "alt", "provisional", "which_is_ref", "test"),
)
_PLACE_IN_ID = (
    r"^(?<chrom>(?i:chr)?[0-9XYMT]{1,2})[:_](?<pos>\d{1,10})"
    r"(?:[:_](?<first>[ACGT]+)[:_/](?<second>[ACGT]+))?(?::SNP|:INDEL|_b3[78])?$"
)
# A covariate's row carries the covariate's name instead.
ADDITIVE_TESTS = r"^(ADD(-WGR.*|-CONDTL)?|ALLELIC|(?i:additive|firth|logistic|linear|cox|wald|score))$"
GENETIC_TESTS = ADDITIVE_TESTS + r"|^(DOM|REC|HET|HOM|TREND|GENO|GENO_2DF)$"
_IS_REF = {"ea": True, "oa": False, "true": True, "false": False}  # GWAS-SSF's words, and our own.
_SLICE = 1 << 20  # Rows. An operation on a whole table may copy it.
_SUFFIXES = r"(\.(txt|tsv|csv|xlsx|vcf|score|scorefile|gz|bgz|zst|zip))+$"


def name_of(path: Path) -> str:
    return re.sub(_SUFFIXES, "", path.name)


@dataclass(frozen=True)
class VariantFile:
    """A file whose columns are understood. `counts` grows as it is read: the rows dropped, by reason."""

    table: LongTable
    layout: Layout
    vcf: GwasVcf | None
    counts: Counter[str] = field(default_factory=Counter)

    @classmethod
    def open(cls, path: Path, columns: Sequence[str] | None, given_as: Path) -> Self:
        """`columns` are the user's namings, each `role=NAME` or `FILE:role=NAME`, where FILE is `given_as`."""
        given = named_columns(columns or (), given_as)
        study = next(iter(given.pop("study", [])), None)
        spelt = {simplified(name) for names in given.values() for name in names if not name.isdecimal()}
        table = LongTable.open(path, KNOWN_NAMES | spelt)
        vcf = GwasVcf.of(table, study)
        return cls(table, find_layout(table, vcf.names if vcf else table.names, given), vcf)

    @property
    def path(self) -> Path:
        return self.table.path

    @property
    def allele_column(self) -> str | None:
        """That of the effect allele. Where a file has only REF and ALT, it is ALT."""
        columns = self.layout.columns
        return columns.get("allele", columns.get("alt") if "ref" in columns else None)

    @property
    def names_variants(self) -> bool:
        return self.layout.has("id", "harmonised_id") or (self.layout.has("chrom") and self.layout.has("pos"))

    def stated(self) -> dict[str, str]:
        """The `#name=value` lines above the header, with names in lower case and spaces for underscores."""
        pairs = re.findall(r'(?m)^"?# ?([\w ]+?) ?= ?([^\t\r\n"]*)', self.table.preamble)
        return {name.lower().replace("_", " "): value.strip(" ,;") for name, value in pairs}

    def build(self) -> str | None:
        stated = self.stated()
        harmonised = simplified(self.layout.columns.get("pos", "")) == "hmpos"
        build = stated.get("hmpos build" if harmonised else "genome build", stated.get("original genome build"))
        build = build or self.described("genome_assembly")
        return self.vcf.build if self.vcf else None if build in NOTHING else build

    def described(self, name: str) -> str | None:
        """A field of the GWAS Catalog's -meta.yaml beside the file, if that gives it once."""
        beside = Path(f"{self.path}-meta.yaml")
        values = re.findall(rf"(?m)^[ -]*{name}: *['\"]?(\w+)", read_start(beside))
        return values[0] if len(values) == 1 else None

    def lacks(self, what: str, example: str) -> InputError:
        return InputError(
            f"{self.path} has no column that genorisk recognises as {what}. It has "
            f"{examples(self.table.names, 14)}. If one of them is that, name it with --columns {example}."
        )

    def require_variants(self) -> None:
        if not self.names_variants:
            raise self.lacks("a variant's ID or position", "id=NAME or --columns chrom=NAME,pos=NAME")

    def require_effect_allele(self) -> None:
        if self.allele_column is None:
            raise self.lacks("the effect allele", "allele=NAME")
        if self.layout.doubt:
            raise InputError(f"{self.path} {self.layout.doubt}")

    def chunks(
        self, roles: Collection[str], more: Sequence[str] = (), tests: str = ADDITIVE_TESTS
    ) -> Iterator[tuple[pl.DataFrame, Roles]]:
        """Each run of rows: its variants, and the cells of these roles. The `more` columns are their own roles."""
        found = {role: column for role, column in self.layout.columns.items() if role in roles or role in _IDENTITY}
        found |= {f"column {name}": name for name in more}
        tests_seen: dict[str, None] = {}
        any_kept = False
        for table in self.table.chunks(self.vcf.source_columns if self.vcf else set(found.values())):
            cells = Roles(self.vcf.expanded(table) if self.vcf else table, found)
            cells.refuse_ragged()
            if "test" in found:
                test = cells.text("test")
                names = test.drop_nulls().unique(maintain_order=True)
                tests_seen |= dict.fromkeys(names[:10])
                wanted = test.is_in(names.filter(names.str.contains(tests)).implode()).fill_null(True)
                self.count("a covariate or another test", len(wanted) - int(wanted.sum()))
                cells = cells.only(wanted)
            if len(cells):
                any_kept = True
                yield self._variants(cells), cells
        if tests_seen and not any_kept:
            raise InputError(
                f"{self.path} has no additive effects: its {found['test']} is {examples(tests_seen, 5)}, never ADD. "
                "If that column means something else, leave it unread with --columns test=."
            )

    def count(self, reason: str, rows: int) -> None:
        if rows:
            self.counts[reason] += rows

    def _variants(self, cells: Roles) -> pl.DataFrame:
        """`VARIANT_KEY` and `allele_is_ref`."""
        rows = pl.DataFrame({"chrom": cells.text("chrom"), "pos": _positions(cells), "id": _ids(cells)})
        rows = rows.with_columns(**self._alleles(cells))
        rows = _completed_from_ids(rows, cells)
        if self.layout.tool == "GWAS-SSF":
            rows = rows.with_columns(pl.col("chrom").replace("25", "MT"))
        if self.layout.tool == "LDpred":
            rows = rows.with_columns(pl.col("chrom").str.strip_prefix("chrom_"))
        placed = pl.col("chrom").is_not_null() & (pl.col("pos") > 0)
        return standardise(
            rows.with_columns(
                pl.col("chrom").fill_null("0"),
                pl.when(placed).then("pos").fill_null(0),
                pl.col("id").fill_null(NO_ID),
                pl.col("allele", "other").fill_null(UNKNOWN_ALLELE),
            )
        )

    def _alleles(self, cells: Roles) -> dict[str, pl.Series]:
        allele, other = cells.text("allele"), cells.text("other")
        is_ref = pl.repeat(None, len(cells), dtype=pl.Boolean, eager=True)
        if any(name.startswith("FRQ_U_") for name in self.table.names):  # Ricopili adds an insertion's length: I2.
            allele, other = (alleles.str.replace(r"^I\d+$", "I") for alleles in (allele, other))
        if "inferred_other" in cells.found:
            inferred = cells.text("inferred_other")
            other = other.fill_null(inferred.set(inferred.str.contains("/", literal=True).fill_null(False), None))
        if "which_is_ref" in cells.found:
            is_ref = cells.text("which_is_ref").str.to_lowercase().replace_strict(_IS_REF, default=None)
        if "ref" in cells.found:
            ref, alt = cells.text("ref"), cells.text("alt")
            allele = allele if "allele" in cells.found else alt
            is_ref = allele.str.to_uppercase() == ref.str.to_uppercase()
            other = other.fill_null(alt.zip_with(is_ref.fill_null(False), ref))
            known = is_ref | (other.str.to_uppercase() == ref.str.to_uppercase())
            if "provisional" in cells.found:
                known &= cells.text("provisional") == "N"
            elif cells.found.get("allele", "").upper() == "A1":  # Older PLINK 2 does not say that REF is its guess.
                known &= False
            is_ref = is_ref.set(~known.fill_null(False), None)
            # An allele that was tested against several others has no single other.
            other = other.set(other.str.contains(",", literal=True).fill_null(False), None)
        return {"allele": allele, "other": other, "allele_is_ref": is_ref.cast(pl.Boolean)}


def _positions(cells: Roles) -> pl.Series:
    text = cells.raw("pos")
    whole = text.cast(pl.Int64, strict=False)
    if whole.null_count() == text.null_count():
        return whole
    numbers = cells.numbers("pos")
    cells.refuse(numbers != numbers.round(), "the position is not a whole number. Name it with --columns pos=NAME.")
    return numbers.cast(pl.Int64, strict=False)


def _ids(cells: Roles) -> pl.Series:
    ids, *spares = [cells.text(role) for role in ("harmonised_id", "id", "spare_id") if role in cells.found] or [
        cells.text("id")
    ]
    for spare in spares:
        ids = ids.fill_null(spare)
    if "rsids" in (cells.found.get("id", "").lower(), cells.found.get("spare_id", "").lower()):
        return ids.str.split_exact(",", 1).struct[0]  # FinnGen lists every name of a variant.
    return ids


def _completed_from_ids(rows: pl.DataFrame, cells: Roles) -> pl.DataFrame:
    """An ID such as `22:17080378:G:A` gives a position and the other allele, where no column does."""
    placed = "pos" in cells.found
    if placed and not rows["other"].null_count():
        return rows
    for role in ("id", "spare_id"):
        if role not in cells.found or not cells.raw(role).str.contains_any([":", "_"]).any():
            continue
        parts = cells.raw(role).str.extract_groups(_PLACE_IN_ID).struct.unnest()
        allele, first, second = pl.col("allele").str.to_uppercase(), parts["first"], parts["second"]
        other = pl.when(allele == first).then(second).when(allele == second).then(first)
        rows = rows.with_columns(pl.col("other").fill_null(other))
        if _is_ref_then_alt(rows["allele"].str.to_uppercase(), first, second):
            is_ref = pl.when(pl.col("other").str.to_uppercase() == other).then(allele == first)
            rows = rows.with_columns(pl.col("allele_is_ref").fill_null(is_ref))
        if not placed:
            position = parts["pos"].cast(pl.Int64)
            rows = rows.with_columns(pl.col("chrom").fill_null(parts["chrom"]), pl.col("pos").fill_null(position))
    return rows


def _is_ref_then_alt(allele: pl.Series, first: pl.Series, second: pl.Series) -> bool:
    """IDs list REF first, unless they list their alleles in the alphabet's order or by which has the effect."""
    return all(order.any() for order in (first < second, first > second, allele == first, allele == second))


def effect_allele_frequency(variants: pl.DataFrame, cells: Roles) -> pl.Series:
    """From whichever of the frequency roles were read."""
    if "frequency" in cells.found:
        return cells.numbers("frequency")
    if "mean_copies" in cells.found:
        return cells.numbers("mean_copies") / 2
    if "alt_frequency" in cells.found and "alt" in cells.found:
        of_alt, alt = cells.numbers("alt_frequency"), cells.text("alt").str.to_uppercase()
        frequency = pl.when(pl.col("allele") == alt).then(of_alt).when(pl.col("other") == alt).then(1 - of_alt)
        return variants.select(frequency).to_series()
    return cells.numbers("likely_frequency")


def names_one_allele(variants: pl.DataFrame) -> pl.Series:
    """False for a missing effect allele, and for one such as HLA-DQB1*02:01 or A,T."""
    alleles = variants["allele"]
    odd = [name for name in alleles.unique() if not re.fullmatch(r"[ACGT]+|[^0]|<.+>", name)]
    return ~alleles.is_in(odd) if odd else pl.repeat(True, len(alleles), eager=True)


def repeated_rows(variants: pl.DataFrame, more: Sequence[str] = ()) -> pl.DataFrame:
    """The rows whose variant, spelt the same, is also on another row: with their `row`, and a `variant` key.

    An ID tells variants apart only where position and alleles do not. The `more` columns must agree too.
    """
    by_id = pl.when((pl.col("pos") == 0) | (pl.col("other") == UNKNOWN_ALLELE)).then("id").alias("id")
    key = pl.struct("chrom", "pos", by_id, "allele", "other", *more).alias("variant")
    # Sorting one number for each row is far cheaper than grouping them all, and leaves few to compare.
    rough = pl.when(pl.col("pos") > 0).then(pl.col("pos").cast(pl.UInt64)).otherwise(pl.col("id").hash())
    parts = {start: variants.slice(start, _SLICE) for start in range(0, max(len(variants), 1), _SLICE)}
    rough_keys = {start: part.select(rough ^ pl.col("chrom").hash()).to_series() for start, part in parts.items()}
    ordered = np.concatenate([keys.to_numpy() for keys in rough_keys.values()])
    ordered.sort()
    shared = pl.Series(ordered[1:][ordered[1:] == ordered[:-1]]).implode()
    suspects = pl.concat(
        part.with_row_index("row", start).filter(rough_keys[start].is_in(shared)) for start, part in parts.items()
    )
    return suspects.with_columns(key).filter(pl.col("variant").is_duplicated())
