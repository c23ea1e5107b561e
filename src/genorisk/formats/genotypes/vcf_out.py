"""Writing VCF, plain or as BGZF, which is gzip that tabix can index."""

import struct
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
from isal import isal_zlib
from isal.igzip_lib import IsalError

from genorisk.genotypes.alleles import UNKNOWN_ALLELE
from genorisk.version import __version__

_START = "##fileformat=VCFv4.2\n##source=genorisk"
_BGZF_HEADER = b"\x1f\x8b\x08\x04\0\0\0\0\0\xff\x06\0BC\x02\0"
_BGZF_BLOCK = 0xFF00
BGZF_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")
_DOSE_STEPS = 1000
_GT = '##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">'
DOSAGE_FIELDS = (
    '##INFO=<ID=AF,Number=A,Type=Float,Description="ALT frequency in these people">',
    '##INFO=<ID=R2,Number=1,Type=Float,Description="Estimated squared correlation of DS with the true genotype">',
    '##INFO=<ID=IMP,Number=0,Type=Flag,Description="Not typed: imputed from the panel">',
    '##FORMAT=<ID=DS,Number=A,Type=Float,Description="Expected copies of ALT">',
)


def write_vcf(
    path: Path,
    compress: bool,
    fields: Sequence[str],
    contigs: Sequence[str],
    names: Sequence[str],
    body: Iterable[bytes],
) -> None:
    """`fields` declares what the records in `body` hold besides GT."""
    columns = ["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT", *names]
    header = [f"{_START} {__version__}", *(f"##contig=<ID={name}>" for name in contigs), _GT, *fields]

    def encode(text: bytes) -> Iterable[bytes]:
        starts = range(0, len(text), _BGZF_BLOCK)
        return (_bgzf_block(text[at : at + _BGZF_BLOCK]) for at in starts) if compress else [text]

    with path.open("wb") as file:
        file.writelines(encode("\n".join([*header, "\t".join(columns), ""]).encode()))
        for text in body:
            file.writelines(encode(text))
        if compress:
            file.write(BGZF_END)


def holds_dosages(path: Path) -> bool:
    """Whether `impute` wrote this file."""
    return DOSAGE_FIELDS[-1].encode() in _our_header(path)


def holds_haplotypes(path: Path) -> bool:
    """Whether `simulate` wrote this file."""
    return f"{_GT}\n#CHROM".encode() in _our_header(path)


def _our_header(path: Path) -> bytes:
    """The start of a VCF that genorisk wrote, and nothing for any other file."""
    with path.open("rb") as file:
        start = file.read(_BGZF_BLOCK)
    try:
        text = isal_zlib.decompressobj(31).decompress(start) if start.startswith(_BGZF_HEADER) else start
    except IsalError:
        return b""
    return text if text.startswith(_START.encode()) else b""


def phased_records(variants: pl.DataFrame, alleles: np.ndarray) -> bytes:
    """`alleles` (variants, people, 2) is 1 for the counted allele, which becomes ALT."""
    cells = np.array([b"\t0|0", b"\t1|0", b"\t0|1", b"\t1|1"])
    return _records(variants, pl.lit("."), "GT", cells[alleles[:, :, 0] + 2 * alleles[:, :, 1]])


def dosage_records(variants: pl.DataFrame, dosage: np.ndarray) -> bytes:
    """`dosage` (variants, people) is NaN where missing. `variants` also has `r2`, which may be null, and `imputed`."""
    called = ~np.isnan(dosage)
    frequency = np.nansum(dosage, axis=1, dtype=float) / np.maximum(2 * called.sum(axis=1), 1)
    info = pl.concat_str(
        pl.format("AF={}", pl.lit(pl.Series(frequency).round(4))),
        pl.format("R2={}", pl.col("r2").round(3)),
        pl.when("imputed").then(pl.lit("IMP")),
        separator=";",
        ignore_nulls=True,
    )
    steps = np.where(called, dosage * _DOSE_STEPS + 0.5, 2 * _DOSE_STEPS + 1).astype(np.uint16)
    text = _records(variants, info, "GT:DS", _dosage_cells().take(steps))
    return text if called.all() else text.replace(b"\0", b"")


@cache
def _dosage_cells() -> np.ndarray:
    doses = np.arange(2 * _DOSE_STEPS + 1) / _DOSE_STEPS
    return np.array([*(f"\t{('0/0', '0/1', '1/1')[round(dose)]}:{dose:.3f}" for dose in doses), "\t./.:."], bytes)


def _records(variants: pl.DataFrame, info: pl.Expr, layout: str, cells: np.ndarray) -> bytes:
    alleles = pl.col("other").replace(UNKNOWN_ALLELE, "N"), pl.col("allele").replace(UNKNOWN_ALLELE, ".")
    fixed = pl.concat_str("chrom", "pos", "id", *alleles, pl.lit(".\tPASS"), info, pl.lit(layout), separator="\t")
    starts = variants.select(fixed).to_series()
    return b"".join(part for start, row in zip(starts, cells, strict=True) for part in (start.encode(), row, b"\n"))


def _bgzf_block(text: bytes) -> bytes:
    body = isal_zlib.compress(text, 1, -15)
    check = struct.pack("<II", isal_zlib.crc32(text), len(text))
    return _BGZF_HEADER + struct.pack("<H", len(body) + 25) + body + check
