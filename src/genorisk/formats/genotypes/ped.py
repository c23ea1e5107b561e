"""PLINK text files: .ped and .map."""

from pathlib import Path

import numpy as np
import polars as pl

from genorisk.errors import InputError
from genorisk.formats.genotypes.plink import FAM_COLUMNS, people_table, read_fields, read_positions
from genorisk.formats.text import read_bytes
from genorisk.formats.variant_names import standardise
from genorisk.genotypes import Genotypes
from genorisk.genotypes.stored import Stored

_NONE = b"0"


def open_ped(ped: Path, map_file: Path) -> Genotypes:
    """The rarer allele is counted, as PLINK does."""
    variants = _read_map(map_file)
    lines = [(number, line) for number, line in enumerate(read_bytes(ped).splitlines(), 1) if line.strip()]
    if not lines:
        raise InputError(f"{ped} is empty.")
    people, calls = [], np.empty((len(lines), len(variants)), np.int8)
    first = second = np.full(len(variants), _NONE)  # Each variant's alleles, in the order in which they turn up.
    for person, (number, line) in enumerate(lines):
        words = line.removeprefix(b"\xef\xbb\xbf").split(maxsplit=len(FAM_COLUMNS))
        pair = _alleles(words[-1].upper().split(), len(variants)) if len(words) > len(FAM_COLUMNS) else None
        if pair is None:
            raise InputError(
                f"{ped}, line {number}: it does not hold six fields and a call for each of the {len(variants):,} "
                f"variants of {map_file.name}. The file may be cut off."
            )
        people.append([word.decode(errors="replace") for word in words[:-1]])
        for allele in pair:
            first = np.where(first == _NONE, allele, first)
            second = np.where((second == _NONE) & (allele != first), allele, second)
        third = np.flatnonzero(((pair != first) & (pair != second) & (pair != _NONE)).any(axis=0))
        if len(third):
            raise InputError(
                f"{ped}, line {number}: {variants['id'][int(third[0])]} has a third allele. Write 0 for a missing one."
            )
        calls[person] = np.where((pair == _NONE).any(axis=0), -9, (pair == second).sum(axis=0))
    called = calls >= 0
    common = np.where(called, calls, 0).sum(axis=0) > called.sum(axis=0)
    calls = np.where(common & called, 2 - calls, calls)
    allele, other = (
        np.char.decode(np.where(common, a, b), errors="replace") for a, b in [(first, second), (second, first)]
    )
    variants = standardise(variants.with_columns(allele=allele, other=other))
    return Genotypes(variants, people_table(pl.DataFrame(people, FAM_COLUMNS, orient="row")), Stored.pieces(calls.T))


def _read_map(path: Path) -> pl.DataFrame:
    data = read_bytes(path)
    short = len(data.lstrip().partition(b"\n")[0].split()) == 3
    fields = read_fields(data, path, ["chrom", "id", "pos"] if short else ["chrom", "id", "centimorgans", "pos"])
    return fields.select("chrom", read_positions(fields["pos"], path), "id")


def _alleles(words: list[bytes], n_variants: int) -> np.ndarray | None:
    """(2, variants), from calls written as `A G` or as `AG`."""
    if len(words) == n_variants and set(map(len, words)) == {2}:
        alleles = np.frombuffer(b"".join(words), "S1")
    elif len(words) == 2 * n_variants:
        alleles = np.array(words)
    else:
        return None
    return np.where(np.isin(alleles, [b"N", b"."]), _NONE, alleles).reshape(-1, 2).T
