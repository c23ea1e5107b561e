"""PLINK 2 files: .pgen, .pvar (or .pvar.zst) and .psam."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from genorisk.errors import InputError
from genorisk.formats.genotypes.plink import FAM_COLUMNS, people_table, read_fields, read_positions
from genorisk.formats.genotypes.records import QUALITY_FIELDS, Piece, Plan, Record, Wanted, shares
from genorisk.formats.text import read_bytes, read_text
from genorisk.formats.variant_names import physical_name
from genorisk.genotypes import Unread

_LARGEST_PVAR = 16 << 30
_HEADER = re.compile(rb"(?:##.*\n)*(#.*\n)?")
_NOT_PHENOTYPES = ("fid", "iid", "sid", "pat", "mat", "sex")


class PgenFile:
    """See `Encoded`."""

    indexed = False

    def __init__(self, path: Path, pvar: Path, psam: Path) -> None:
        self.path, self.people, self._alleles = path, _read_psam(psam), read_pvar(pvar)
        per_site = np.bincount(self._alleles["site"].to_numpy()) + 1
        offsets = np.r_[0, np.cumsum(per_site)].astype(np.uintp) if per_site.max() > 2 else None
        self._open = partial(_opened, path, len(self.people), len(per_site), offsets)
        with self._open() as reader:  # The last variant, since the file may be cut off after those that are wanted.
            reader.read_dosages(len(per_site) - 1, np.empty(len(self.people), np.float32))

    def plan(self, wanted: Wanted | None, by_index: bool, parts: int) -> Plan:
        alleles = self._alleles
        whole = Unread(len(alleles), frozenset(map(physical_name, alleles["chrom"].unique())))
        if wanted:
            named = alleles["pos"].filter(alleles["id"].is_in(wanted.ids.implode()))
            positions = pl.concat([wanted.places["pos"], named])
            alleles = alleles.filter(pl.col("pos").is_in(positions.implode()))
        pieces: list[Piece] = [
            partial(_read, self._open, alleles[share], len(self.people)) for share in shares(len(alleles), parts)
        ]
        return Plan(pieces, len(alleles) * len(self.people) / 5, whole)


def read_pvar(path: Path) -> pl.DataFrame:
    """A row for each ALT allele: the first fields of a `Record`, then its `site` and its `number` there."""
    data = read_bytes(path, _LARGEST_PVAR)
    header, body = _split_header(data)
    names = header or ["chrom", "id", "cm", "pos", "alt", "ref"]
    if not {"chrom", "pos", "id", "ref", "alt"} <= set(names):
        raise InputError(f"{path} is not a .pvar file: it needs the columns #CHROM, POS, ID, REF and ALT.")
    if not data.endswith(b"\n"):
        raise InputError(f"{path} seems cut off: its last line has no line end. Copy it again, or add one.")
    fields = read_fields(body, path, names[:8])
    quality = pl.lit(None)
    if "info" in fields:
        quality = pl.coalesce(pl.col("info").str.extract(f"(?:^|;){name}=([^;,]*)") for name in QUALITY_FIELDS)
    sites = fields.select(
        "chrom",
        read_positions(fields["pos"], path),
        pl.col("id").str.split_exact(";", 0).struct[0].alias("id"),
        allele=pl.col("alt").str.split(","),
        other="ref",
        quality=quality.cast(pl.Float64, strict=False).fill_null(np.nan),
        site=pl.int_range(pl.len()),
    )
    return sites.with_columns(number=pl.int_ranges(1, pl.col("allele").list.len() + 1)).explode("allele", "number")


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
    fields = read_fields(body, path, names)
    phenotypes = [name for name in header if name not in _NOT_PHENOTYPES]
    if len(phenotypes) == 1 or "pheno1" in phenotypes:
        fields = fields.with_columns(status=pl.col("pheno1" if "pheno1" in phenotypes else phenotypes[0]))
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
        for chrom, position, name, allele, other, quality, site, number in alleles.iter_rows():
            reader.read_dosages(site, copies, number)
            yield Record(chrom, position, name, allele, other, quality, copies)
