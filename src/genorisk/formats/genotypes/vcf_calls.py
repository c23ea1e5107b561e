"""The usual lines of a VCF of many people, decoded straight from their text. Any other line is left to htslib.

A usual line has one ALT, and a pair of alleles in everyone's GT. Its dosages, if any, are plain decimals in DS.
"""

import re
from dataclasses import dataclass
from math import nan
from typing import Any, Self

import numpy as np
from numpy import uint32

from genorisk.formats.genotypes.records import QUALITY_FIELDS, HardRecords, Record
from genorisk.genotypes import packed_kernels
from genorisk.runtime.jit import Scalar, kernel, step, strict_kernel

FEWEST_PEOPLE = 100  # With fewer, a line's other fields are most of the work, and htslib reads those faster.
_SITE = re.compile(
    rb"([^\t]+)\t([1-9]\d{0,8})\t([!-:<-~]+)[^\t]*\t([ACGT]+)\t([ACGT]+)\t[\d.]+\t[^\t]+\t([^\t]+)\t(GT(?::\w+)*)\t"
)
_OTHER_DOSAGE_TYPE = re.compile(rb"(?m)^##FORMAT=<ID=DS[,>](?!.*Type=Float)")
_TAB, _NEW_LINE, _COLON, _DOT, _ZERO = b"\t\n:.0"
_MOST_DIGITS = 15


@dataclass(frozen=True)
class UsualLines:
    """`provisional` and `with_quality` are as in `Decoder`."""

    n_people: int
    provisional: bool
    with_quality: bool

    @classmethod
    def of(cls, meta: bytes, n_people: int, provisional: bool, with_quality: bool) -> Self | None:
        """None for a file, with these lines above its column names, that htslib had better read throughout."""
        suits = n_people >= FEWEST_PEOPLE and not _OTHER_DOSAGE_TYPE.search(meta)
        return cls(n_people, provisional, with_quality) if suits else None

    def decode(self, text: bytes, starts: list[int], ends: list[int]) -> tuple[list[Record | HardRecords], np.ndarray]:
        """What the usual ones among these lines hold, and which lines they are."""
        codes, taken = np.frombuffer(text, np.uint8), np.zeros(len(starts), bool)
        calls = np.full(-(-self.n_people // 4) * 4, 2, np.uint8)  # PLINK's padding.
        packed = np.empty((len(starts), len(calls) // 4), np.uint8)
        items: list[Record | HardRecords] = []
        sites: list[tuple[Any, ...]] = []
        for line, (start, end) in enumerate(zip(starts, ends, strict=True)):
            site = _SITE.match(text, start, end)
            if site is None or b"END" in site[6]:
                continue
            cells, fields = codes[site.end() : end], site[7].split(b":")
            if fields == [b"GT"] and len(cells) == 4 * self.n_people:
                if _plain_calls(cells, calls):
                    packed_kernels.pack(calls[None], packed[len(sites) :])
                    sites.append(self._site(site))
                    taken[line] = True
            elif b"DS" in fields or not (b"HDS" in fields or b"GP" in fields):
                copies = np.empty(self.n_people, np.float32)
                if _calls_or_dosages(cells, len(fields), fields.index(b"DS") if b"DS" in fields else 0, copies):
                    items.append(Record._make((*self._site(site), copies)))
                    taken[line] = True
        if sites:
            items.append(HardRecords(sites, packed[: len(sites)]))
        return items, taken

    def _site(self, site: re.Match[bytes]) -> tuple[Any, ...]:
        """A `Record` but for its copies."""
        chromosome, position, name, reference, alternative = (part.decode() for part in site.groups()[:5])
        info, quality = {}, nan
        if self.provisional or self.with_quality:
            info = dict(entry.partition("=")[::2] for entry in site[6].decode(errors="replace").split(";"))
        if self.with_quality:
            stated = next((info[key] for key in QUALITY_FIELDS if info.get(key, ".") != "."), "")
            quality = _quality(stated.partition(",")[0])
        end, is_reference = int(position) + len(reference) - 1, not (self.provisional and "PR" in info)
        return chromosome, int(position), name, alternative, reference, end, is_reference, quality, 0.0


def _quality(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return nan


@step
def _copies(first: Scalar, mark: Scalar, second: Scalar) -> Scalar:
    """From the three characters of a call: 0 to 2, or 3 if any of it is missing, or 4 for anything else."""
    missing = (first == _DOT) | (second == _DOT)
    known = ((first | 1 == _ZERO + 1) | (first == _DOT)) & ((second | 1 == _ZERO + 1) | (second == _DOT))
    usual = known & ((mark == ord("/")) | (mark == ord("|")))
    return uint32(4) if not usual else uint32(3) if missing else uint32((first & 1) + (second & 1))


@kernel
def _plain_calls(cells: np.ndarray, calls: np.ndarray) -> bool:
    """From cells of four bytes, such as `0|1` and a tab. False if any is unusual."""
    words, unusual, tabs = cells.view(np.uint32), uint32(0), uint32(0)
    for person in range(len(words)):
        word = words[person]
        copies = _copies(np.uint8(word), np.uint8(word >> uint32(8)), np.uint8(word >> uint32(16)))
        calls[person] = copies
        unusual = uint32(unusual | copies)
        tabs = uint32(tabs + (np.uint8(word >> uint32(24)) == _TAB))
    return bool(unusual < 4 and tabs == len(words) - 1)


@strict_kernel
def _calls_or_dosages(cells: np.ndarray, n_fields: int, dosage_field: int, copies: np.ndarray) -> bool:
    """From cells of any length, up to a line end. A `dosage_field` of 0 is none. False if any is unusual."""
    at = 0
    for person in range(len(copies)):
        if at + 3 >= len(cells):
            return False
        call = _copies(cells[at], cells[at + 1], cells[at + 2])
        value, field = np.nan if call == 3 else float(call), 0
        at += 3
        while cells[at] == _COLON:
            at, field = at + 1, field + 1
            if field == dosage_field:
                start, digits, scale = at, 0, 1.0
                while 0 <= cells[at] - _ZERO <= 9:
                    digits, at = 10 * digits + cells[at] - _ZERO, at + 1
                if cells[at] == _DOT:
                    at += 1
                    while 0 <= cells[at] - _ZERO <= 9:
                        digits, scale, at = 10 * digits + cells[at] - _ZERO, 10 * scale, at + 1
                if not 0 < at - start <= _MOST_DIGITS:
                    return False
                if at - start > 1 or cells[start] != _DOT:
                    value = digits / scale
            else:
                while cells[at] != _COLON and cells[at] > _NEW_LINE:
                    at += 1
        if call == 4 or field >= n_fields or cells[at] != (_TAB if person < len(copies) - 1 else _NEW_LINE):
            return False
        copies[person], at = value, at + 1
    return True
