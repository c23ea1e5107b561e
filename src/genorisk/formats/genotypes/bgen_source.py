"""A BGEN's usual variants, decoded whenever they are read: two alleles, two copies in everyone, and layout 2."""

import os
import struct
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO, Self

import numpy as np
from isal import isal_zlib

from genorisk.errors import InputError
from genorisk.formats.text import zstd
from genorisk.genotypes import Dosages
from genorisk.genotypes.dosage_kernels import NO_DOSAGE, UNITS_PER_ALLELE
from genorisk.runtime.jit import strict_kernel

_NONE, _ZLIB, _ZSTD = range(3)
_LAYOUT = 2
_START = struct.Struct("<IHBB")  # People, alleles, and the least and the greatest ploidy.
_PEEK = {_NONE: _START.size, _ZLIB: 1024, _ZSTD: 1 << 18}  # Zstandard gives nothing before the end of a block.
_MISSING = 128
_FAULTS = (isal_zlib.error, zstd.ZstdError, struct.error, ValueError, IndexError, EOFError)


@dataclass(frozen=True, eq=False)
class BgenSource:
    """`places` has the offset and the size of each variant's probabilities."""

    path: Path
    n_people: int
    compression: int
    places: np.ndarray
    order: np.ndarray | None = None
    on_disk = True

    @classmethod
    def of(cls, path: Path, n_people: int) -> Self | None:
        """With no variants yet; None for an older layout."""
        with path.open("rb") as file:
            file.seek(struct.unpack("<II", file.read(8))[1])
            (flags,) = struct.unpack("<I", file.read(4))
        is_known = flags >> 2 & 15 == _LAYOUT and flags & 3 <= _ZSTD
        return cls(path.absolute(), n_people, flags & 3, np.empty((0, 2), np.int64)) if is_known else None

    def at(self, places: np.ndarray) -> Self:
        return replace(self, places=places)

    def place_of(self, file: BinaryIO, offset: int) -> tuple[int, int] | None:
        """For the variant of two alleles that starts there; None if it is not usual."""
        try:
            file.seek(offset)
            for length_bytes, skipped in ((2, 0), (2, 0), (2, 6), (4, 0), (4, 0)):  # Two IDs, the place, the alleles.
                file.seek(int.from_bytes(file.read(length_bytes), "little") + skipped, os.SEEK_CUR)
            size = int.from_bytes(file.read(4), "little")
            if self.compression != _NONE:  # The size when unpacked comes first.
                size -= len(file.read(4))
            start, head = file.tell(), file.read(max(min(size, _PEEK[self.compression]), 0))
            is_usual = _START.unpack(self._unpacked(head, _START.size)) == (self.n_people, 2, 2, 2)
        except _FAULTS:
            return None
        return (start, size) if is_usual else None

    def __len__(self) -> int:
        return len(self.places)

    def read(self, rows: np.ndarray) -> Dosages:
        units, n_people = np.empty((len(rows), self.n_people), np.uint16), self.n_people
        largest = _START.size + 2 + 9 * n_people
        with self.path.open("rb", buffering=0) as file:
            for row, (offset, size) in zip(units, self.places[rows].tolist(), strict=True):
                file.seek(offset)
                try:
                    data = np.frombuffer(self._unpacked(file.read(size), largest + 1, whole=True), np.uint8)
                    people, (phased, bits) = data[8 : 8 + n_people], data[8 + n_people : 10 + n_people].tolist()
                    _first_allele(people, _numbers(data[10 + n_people :], bits, 2 * n_people), phased == 1, bits, row)
                except _FAULTS as error:
                    raise InputError(f"{self.path} is cut off or damaged ({error}). Copy it again.") from None
        return Dosages(units if self.order is None else units[:, self.order])

    def reordered(self, order: np.ndarray) -> Self:
        return replace(self, order=order)

    def _unpacked(self, data: bytes, most: int, whole: bool = False) -> bytes:
        if self.compression == _NONE:
            return data[:most]
        unpacker = isal_zlib.decompressobj() if self.compression == _ZLIB else zstd.ZstdDecompressor()
        unpacked = unpacker.decompress(data, most)
        if whole and not unpacker.eof:
            raise ValueError("a variant's probabilities do not end where they should")
        return unpacked


def _numbers(data: np.ndarray, bits: int, count: int) -> np.ndarray:
    if not 1 <= bits <= 32 or len(data) != -(-bits * count // 8):
        raise ValueError("a variant has the wrong number of probabilities")
    if bits == 8:
        return data
    if bits in (16, 32):
        return data.view(f"<u{bits // 8}").astype(np.uint32)
    digits = np.unpackbits(data, count=bits * count, bitorder="little").reshape(count, bits)
    return digits @ (1 << np.arange(bits, dtype=np.uint32))


@strict_kernel
def _first_allele(people: np.ndarray, numbers: np.ndarray, phased: bool, bits: int, units: np.ndarray) -> None:
    """Each person has two numbers: the chances of two copies and of one, or if `phased` that of each haplotype."""
    scale, copies = UNITS_PER_ALLELE / (2.0**bits - 1), 1.0 if phased else 2.0
    for person in range(len(units)):
        total = copies * np.float64(numbers[2 * person]) + np.float64(numbers[2 * person + 1])
        dose = np.int32(min(total * scale + 0.5, 2.0 * UNITS_PER_ALLELE))
        units[person] = NO_DOSAGE if people[person] >= _MISSING else dose
