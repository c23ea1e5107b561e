"""PLINK 2 files: .pgen, .pvar (or .pvar.zst) and .psam."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from genorisk.errors import InputError
from genorisk.formats.genotypes.plink import FAM_COLUMNS, people_table, read_fields, read_positions
from genorisk.formats.genotypes.records import QUALITY_FIELDS, Deferred, Piece, Plan, Record, shares
from genorisk.formats.genotypes.wanted import Wanted
from genorisk.formats.text import read_bytes, read_text
from genorisk.formats.variant_names import physical_name, standard_name
from genorisk.genotypes import Dosages, HardCalls, Unread
from genorisk.genotypes.alleles import is_rsid
from genorisk.genotypes.dosage_kernels import quantise
from genorisk.genotypes.dosages import Calls

_LARGEST_PVAR = 16 << 30
_HEADER = re.compile(rb"(?:##.*\n)*(#.*\n)?")
_CALLS_AT_ONCE, _ROWS_AT_ONCE = 1 << 19, 50_000
_NONE, _SOME, _ALL = range(3)
_NOT_PHENOTYPES = ("fid", "iid", "sid", "pat", "mat", "sex")


class PgenFile:
    """See `Encoded`."""

    indexed = False

    def __init__(self, path: Path, pvar: Path, psam: Path) -> None:
        self.path, self.people, self._alleles = path, _read_psam(psam), read_pvar(pvar, path)
        per_site = np.bincount(self._alleles["site"].to_numpy()) + 1
        offsets = np.r_[0, np.cumsum(per_site)].astype(np.uintp) if per_site.max() > 2 else None
        self._only_calls = offsets is None and _holds_only_calls(path)
        self._open = partial(_opened, path, len(self.people), len(per_site), offsets)
        with self._open() as reader:  # The last variant, since the file may be cut off after those that are wanted.
            reader.read_dosages(len(per_site) - 1, np.empty(len(self.people), np.float32))

    def plan(self, wanted: Wanted | None, by_index: bool, parts: int, defer: bool = False) -> Plan:
        alleles = self._alleles
        has_rsids = 2 * alleles.select(is_rsid(pl.col("id")).sum()).item() > len(alleles)
        whole = Unread(len(alleles), frozenset(map(physical_name, alleles["chrom"].unique())), has_rsids)
        if wanted:
            is_indel = pl.col("allele").str.len_bytes() != pl.col("other").str.len_bytes()
            passing = wanted.sieve.passing(alleles.with_columns(is_indel=is_indel))
            alleles = alleles.filter(pl.col("pos").is_in(alleles["pos"].filter(passing).implode()))
        haploid = {"X": float((self.people["sex"] == 1).mean()), "Y": 1.0, "MT": 1.0}  # type: ignore[arg-type]
        shares_haploid = {name: haploid.get(standard_name(name), 0.0) for name in alleles["chrom"].unique()}
        alleles = alleles.with_columns(haploid=pl.col("chrom").replace_strict(shares_haploid, return_dtype=pl.Float64))
        if defer:
            source = partial(PgenSource, self._open, len(self.people), self._only_calls)
            return Plan([partial(_listed, alleles)], 0, whole, source)
        pieces: list[Piece] = [
            partial(_read, self._open, alleles[share], len(self.people)) for share in shares(len(alleles), parts)
        ]
        return Plan(pieces, len(alleles) * len(self.people) / 5, whole)


@dataclass(frozen=True, eq=False)
class PgenSource:
    """Variants that are decoded whenever they are read. `places` has each one's site and the number of its allele."""

    open_file: Callable[[], Any]
    n_people: int
    only_calls: bool
    places: np.ndarray
    order: np.ndarray | None = None
    on_disk = True

    def __len__(self) -> int:
        return len(self.places)

    def read(self, rows: np.ndarray) -> Calls:
        with self.open_file() as reader:
            block = (self._hard_calls if self.only_calls else self._dosages)(reader, self.places[rows])
        return block if self.order is None else block.take_people(self.order)

    def reordered(self, order: np.ndarray) -> Self:
        return replace(self, order=order)

    def _hard_calls(self, reader: Any, places: np.ndarray) -> Calls:
        step, parts = max(_CALLS_AT_ONCE // self.n_people, 1), []
        calls = np.empty((step, self.n_people), np.int8)
        for start in range(0, len(places), step):
            sites = places[start : start + step, 0].astype(np.uint32)
            reader.read_list(sites, calls[: len(sites)])
            parts.append(HardCalls.from_calls(calls[: len(sites)].view(np.uint8)))  # Its −9 has the low bits of a 3.
        return HardCalls.stack(parts)

    def _dosages(self, reader: Any, places: np.ndarray) -> Calls:
        units, copies = np.empty((len(places), self.n_people), np.uint16), np.empty((1, self.n_people), np.float32)
        calls, kind = np.empty(copies.shape, np.uint8), np.empty(1, np.uint8)
        for row, (site, number) in enumerate(places.tolist()):
            reader.read_dosages(site, copies[0], number)
            quantise(copies, units[row : row + 1], calls, kind)
        return Dosages(units)


def _holds_only_calls(pgen: Path) -> bool:
    """The third byte names the mode. In the usual one, the twelfth says whether a record's type has room for more."""
    with pgen.open("rb") as file:
        header = file.read(12)
    return len(header) == 12 and (header[2] in (1, 2) or (header[2] == 0x10 and header[11] & 15 < 4))


def _listed(alleles: pl.DataFrame) -> Iterator[Deferred]:
    for part in alleles.iter_slices(_ROWS_AT_ONCE):
        yield Deferred(part.select(Record._fields[:-1]).rows(), part.select("site", "number").rows())


def read_pvar(path: Path, pgen: Path | None = None) -> pl.DataFrame:
    """A row for each ALT allele: the first fields of a `Record`, then its `site` and its `number` there.

    PLINK marks a REF that is only its guess as provisional: with `PR` in INFO, or in the header of the `pgen`.
    """
    data = read_bytes(path, _LARGEST_PVAR)
    header, body = _split_header(data)
    names = header or ["chrom", "id", "cm", "pos", "alt", "ref"]
    if not {"chrom", "pos", "id", "ref", "alt"} <= set(names):
        raise InputError(f"{path} is not a .pvar file: it needs the columns #CHROM, POS, ID, REF and ALT.")
    if not data.endswith(b"\n"):
        raise InputError(f"{path} seems cut off: its last line has no line end. Copy it again, or add one.")
    fields = read_fields(body, path, names[:8])
    quality, provisional = pl.lit(None), _provisional_references(pgen) if pgen else _NONE
    names_reference = pl.lit(provisional == _NONE or (provisional == _SOME and "info" in fields))
    if "info" in fields:
        quality = pl.coalesce(pl.col("info").str.extract(f"(?:^|;){name}=([^;,]*)") for name in QUALITY_FIELDS)
        names_reference &= ~pl.col("info").str.contains("(^|;)PR(;|$)")
    positions = read_positions(fields["pos"], path)
    sites = fields.select(
        "chrom",
        positions,
        pl.col("id").str.split_exact(";", 0).struct[0].alias("id"),
        allele=pl.col("alt").str.split(","),
        other="ref",
        end=positions + pl.col("ref").str.len_bytes() - 1,
        names_reference=names_reference,
        quality=quality.cast(pl.Float64, strict=False).fill_null(np.nan),
        site=pl.int_range(pl.len()),
    )
    return sites.with_columns(number=pl.int_ranges(1, pl.col("allele").list.len() + 1)).explode("allele", "number")


def _provisional_references(pgen: Path) -> int:
    """`_NONE`, `_SOME` or `_ALL`, from the top bits of the twelfth byte. A renamed .bed has no such byte."""
    with pgen.open("rb") as file:
        header = file.read(12)
    return _ALL if len(header) < 12 or header[2] == 1 else {2: _ALL, 3: _SOME}.get(header[11] >> 6, _NONE)


def _split_header(data: bytes) -> tuple[list[str], bytes]:
    """The column names, in lower case, and the lines below them. Without names, the layout is PLINK 1's."""
    data = data.removeprefix(b"\xef\xbb\xbf")
    header = _HEADER.match(data)
    assert header
    return (header[1] or b"").decode(errors="replace").lstrip("#").lower().split(), data[header.end() :]


def _read_psam(path: Path) -> pl.DataFrame:
    header, body = _split_header(read_text(path).encode())
    names = header or FAM_COLUMNS
    if "iid" not in names or len(set(names)) < len(names):
        raise InputError(f"{path} is not a .psam file: it needs the column IID, and no column twice.")
    phenotypes = [name for name in header if name not in _NOT_PHENOTYPES]
    status = ["pheno1"] if "pheno1" in phenotypes else phenotypes if len(phenotypes) == 1 else []
    fields = read_fields(body, path, names, ["fid", "iid", "sex", *(status if header else ["status"])])
    if status:
        fields = fields.with_columns(status=status[0])
    elif header:
        fields = fields.drop("status", strict=False)
    return people_table(fields)


@contextmanager
def _opened(path: Path, n_people: int, n_sites: int, offsets: np.ndarray | None) -> Iterator[Any]:
    from pgenlib import PgenReader

    try:
        # Without the offsets, every ALT allele of a site would be counted as the first.
        with PgenReader(bytes(path), n_people, n_sites, allele_idx_offsets=offsets) as reader:
            yield reader
    except RuntimeError as error:
        detail = " ".join(str(error).removeprefix("b'").replace("\\n", " ").rstrip("'").split())
        raise InputError(
            f"{path} is cut off, damaged, or at odds with the {n_sites:,} variants of its .pvar or the {n_people:,} "
            f"people of its .psam ({detail}). Copy all three again."
        ) from None


def _read(open_file: Any, alleles: pl.DataFrame, n_people: int) -> Iterator[Record]:
    copies = np.empty(n_people, np.float32)
    with open_file() as reader:
        for *fields, site, number in alleles.select(*Record._fields[:-1], "site", "number").iter_rows():
            reader.read_dosages(site, copies, number)
            yield Record._make((*fields, copies))
