"""PLINK 1 binary files: .bed, .bim and .fam."""

import mmap
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from genorisk.errors import InputError
from genorisk.formats.text import read_bytes, read_text, write_table
from genorisk.formats.variant_names import standardise
from genorisk.genotypes import Genotypes, HardCalls

SUFFIXES = (".bed", ".bim", ".fam")
FAM_COLUMNS = ["fid", "iid", "father", "mother", "sex", "status"]
_MAGIC = b"\x6c\x1b\x01"


@dataclass(frozen=True)
class BedSource:
    """A .bed. `order` lists the file's people in the matrix's order, if that differs."""

    path: Path
    n_variants: int
    n_people: int
    order: np.ndarray | None = None
    on_disk = True

    def __len__(self) -> int:
        return self.n_variants

    def read(self, rows: np.ndarray) -> HardCalls:
        # Mapped anew for each block: Dask and job schedulers count the pages of a mapping for as long as it lasts.
        with self.path.open("rb") as file:
            if os.fstat(file.fileno()).st_size != _bed_size(self.n_variants, self.n_people):
                raise InputError(f"{self.path} changed while it was being read. Run again once it is complete.")
            mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        packed = np.frombuffer(mapped, np.uint8, offset=len(_MAGIC)).reshape(self.n_variants, -1)
        block = HardCalls(packed, self.n_people).take_variants(rows)
        return block if self.order is None else block.take_people(self.order)

    def reordered(self, order: np.ndarray) -> Self:
        return replace(self, order=order)


def _bed_size(n_variants: int, n_people: int) -> int:
    return len(_MAGIC) + n_variants * -(-n_people // 4)


def open_plink(bed: Path, bim: Path, fam: Path) -> Genotypes:
    people, variants = _read_fam(fam), read_bim(bim)
    with bed.open("rb") as file:
        magic = file.read(3)
    if magic == _MAGIC[:2] + b"\x00":
        raise InputError(
            f"{bed} is sample-major. Convert it with: plink --bfile {bed.with_suffix('')} --make-bed --out NEW"
        )
    expected, found = _bed_size(len(variants), len(people)), bed.stat().st_size
    if not _MAGIC.startswith(magic):
        raise InputError(f"{bed} is not a PLINK .bed file: it starts with the wrong bytes.")
    if found != expected:
        raise InputError(
            f"{bed} has {found:,} bytes, but {len(variants):,} variants and {len(people):,} people need {expected:,}. "
            f"It is {'truncated, or ' if found < expected else ''}at odds with its .bim or .fam. Copy all three again."
        )
    return Genotypes(variants, people, [BedSource(bed.absolute(), len(variants), len(people))])


def read_fields(data: bytes, path: Path, names: list[str], only: Sequence[str] = ()) -> pl.DataFrame:
    """The first fields of each line, split on any white space. Of very many, `only` some may be kept."""
    data = data.removeprefix(b"\xef\xbb\xbf")
    if b" " in data or b"\t\t" in data:
        data = re.sub(rb"(?m)^\t", b"", re.sub(rb"[ \t]+", b"\t", data))
    if not data or data.isspace():
        raise InputError(f"{path} is empty.")
    kept = [place for place, name in enumerate(names) if not only or name in (*only, names[0], names[-1])]
    data = data.lstrip()
    if (width := data.count(b"\t", 0, data.find(b"\n") % (len(data) + 1)) + 1) < len(names):
        raise InputError(f"{path} has {width} columns where a {path.suffix} file has {len(names)}.")
    try:
        fields = pl.read_csv(
            data, has_header=False, separator="\t", quote_char=None, infer_schema=False, columns=kept,
            truncate_ragged_lines=True, encoding="utf8-lossy",
        )  # fmt: skip
    except pl.exceptions.PolarsError:
        raise InputError(f"{path} is not a PLINK {path.suffix} file.") from None
    fields.columns = [names[place] for place in kept]
    if fields[names[-1]].has_nulls():
        short = (fields[names[0]].is_not_null() & fields[names[-1]].is_null()).arg_true()
        if len(short):
            raise InputError(f"{path}, line {short[0] + 1}: fewer than {len(names)} columns. The file may be cut off.")
        fields = fields.drop_nulls()
    return fields


def read_bim(path: Path) -> pl.DataFrame:
    fields = read_fields(read_bytes(path), path, ["chrom", "id", "centimorgans", "pos", "allele", "other"])
    return standardise(fields.select("chrom", read_positions(fields["pos"], path), "id", "allele", "other"))


def read_positions(text: pl.Series, path: Path) -> pl.Series:
    position = text.cast(pl.Float64, strict=False)  # R writes 100000 as 1e+05.
    bad = (~(position.abs() < 2**40).fill_null(False)).arg_true()
    if len(bad):
        raise InputError(f"{path}, variant {bad[0] + 1}: the position {text[bad[0]]!r} is not a number.")
    return position.cast(pl.Int64)


def _read_fam(path: Path) -> pl.DataFrame:
    return people_table(read_fields(read_text(path).encode(), path, FAM_COLUMNS))


def people_table(fields: pl.DataFrame) -> pl.DataFrame:
    """The people of a `Genotypes`, from text: `iid`, and any of `fid`, `sex` and `status`."""
    unstated = {"fid": "0", "sex": "0", "status": "NA"}
    fields = fields.with_columns(pl.lit(text).alias(name) for name, text in unstated.items() if name not in fields)
    sex = (
        pl.col("sex")
        .str.to_uppercase()
        .replace_strict({"1": 1, "M": 1, "MALE": 1, "2": 2, "F": 2, "FEMALE": 2}, default=0, return_dtype=pl.Int8)
    )
    return fields.select("fid", "iid", sex, pl.col("status").str.strip_chars('"'))


def write_plink(paths: list[Path], variants: pl.DataFrame, people: pl.DataFrame, blocks: Iterable[HardCalls]) -> None:
    """Write the .bed, .bim and .fam at `paths`, a block at a time."""
    bed, bim, fam = paths
    write_table(variants.select("chrom", "id", pl.lit(0), "pos", "allele", "other"), bim, header=False)
    write_table(people.select("fid", "iid", father=0, mother=0, sex="sex", status="status"), fam, header=False)
    with bed.open("wb") as file:
        file.write(_MAGIC)
        for block in blocks:
            file.write(block.packed.data)
