"""What one VCF record counts: dosages from `DS`, else `HDS`, else `GP`, else the calls in `GT`."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import comb, nan
from pathlib import Path
from typing import Any

import numpy as np

from genorisk.errors import InputError
from genorisk.formats.genotypes.records import (
    NO_GENOTYPES,
    QUALITY_FIELDS,
    UNKNOWN_PLOIDY,
    Item,
    Record,
    expected_copies,
    without_the_site,
)
from genorisk.formats.variant_names import physical_name
from genorisk.genotypes.alleles import NO_ID, UNKNOWN_ALLELE
from genorisk.runtime.jit import kernel

ANY_OTHER_ALLELE = ("<NON_REF>", "<*>", "<X>")
_NOT_NAMED = frozenset([*ANY_OTHER_ALLELE, UNKNOWN_ALLELE])
_DOSAGE_FIELDS = ("DS", "HDS", "GP")
_PADDING = np.iinfo(np.int32).min + 1  # htslib fills up the alleles of a lower ploidy with this.
_FLOAT_PADDING = 0x7F800002
_LARGEST_PLOIDY = 4


def name_of(variant: Any) -> str:
    return (variant.ID or NO_ID).partition(";")[0]


@dataclass(frozen=True)
class Decoder:
    """For the records of `path`. `provisional` says whether its header has PLINK's flag for a REF that is a guess."""

    path: Path
    provisional: bool
    with_quality: bool

    def records(self, variant: Any) -> Iterator[Item]:
        fields, alternatives = variant.FORMAT, variant.ALT or [UNKNOWN_ALLELE]
        codes = self._codes(variant, fields.index("GT")) if "GT" in fields else None
        copies = None if codes is None else _called(codes, 1 + len(alternatives))
        if codes is not None and copies is None:
            raise self._fault(variant, "a call of an allele not in its ALT")
        ploidy = None
        if "DS" in fields or "HDS" in fields or "GP" in fields:
            # Without GT, only the other two show a person's ploidy.
            stated = next((name for name in _DOSAGE_FIELDS[1 if codes is None else 0 :] if name in fields), "DS")
            if codes is None and stated == "DS" and physical_name(variant.CHROM) in ("X", "Y"):
                yield UNKNOWN_PLOIDY
                return
            with np.errstate(all="ignore"):  # A value that is far out of range is refused when it is stored.
                dosages, ploidy = self._dosages(variant, stated, codes, 1 + len(alternatives))
                dosages = dosages.astype(np.float32, copy=False)
            copies = dosages if copies is None else np.where(np.isnan(dosages), copies, dosages)
        if copies is None:
            yield NO_GENOTYPES
            return

        named = [number for number, allele in enumerate(alternatives) if allele not in _NOT_NAMED]
        if len(named) < len(alternatives):
            _blank_unsupported(variant, copies, named)
        place = variant.CHROM, variant.POS, name_of(variant)
        reference, end = variant.REF, max(variant.end, variant.POS)
        is_reference = not (self.provisional and variant.INFO.get("PR"))
        haploid = 0.0 if ploidy is None else float(np.mean(ploidy == 1))
        if not named:  # A block. Its first base is evidence as a lone base is.
            yield Record(
                *place,
                UNKNOWN_ALLELE,
                reference[:1] if is_reference else reference,
                end,
                is_reference,
                nan,
                0.0,
                copies[0],
            )
        qualities = _qualities(variant, len(alternatives)) if self.with_quality else None
        for number in named:
            quality = qualities[number] if qualities else nan
            record = Record(
                *place, alternatives[number], reference, end, is_reference, quality, haploid, copies[number]
            )
            yield record
        if named and codes is not None and _anyone_without_ploidy(codes):
            yield without_the_site(record, (codes != _PADDING).sum(axis=1))

    def _fault(self, variant: Any, what: str) -> InputError:
        return InputError(f"{self.path} has {what} at {variant.CHROM}:{variant.POS}. Correct it.")

    def _codes(self, variant: Any, place: int) -> np.ndarray:
        """(people, ploidy). A code is 2 · (allele + 1), plus 1 if phased."""
        # A later field may be left off by everyone, and htslib ends the process if asked for such a GT.
        if place and all(
            cell.split(":")[place : place + 1] in ([], [""], ["."])
            for cell in str(variant).rstrip("\n").split("\t")[9:]
        ):
            return np.zeros((len(str(variant).split("\t")) - 9, 2), np.int32)
        codes = variant.format("GT", int)
        if codes is None or not codes.size:
            raise self._fault(variant, "a GT that holds no calls")
        return codes

    def _dosages(
        self, variant: Any, name: str, codes: np.ndarray | None, n_alleles: int
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """(alternative alleles, people), as if diploid, with NaN where the record gives none; and any odd ploidy."""
        values = _field(variant, name)
        if values is None or values.dtype != np.float32:
            raise InputError(f"{self.path} declares {name} as other than Type=Float. Correct that line of its header.")
        nothing = np.full((n_alleles - 1, len(values)), np.nan, np.float32), None
        if name == "GP":
            n_values = (values.view(np.uint32) != _FLOAT_PADDING).sum(axis=1)
            levels = range(1, _LARGEST_PLOIDY + 1)
            ploidy = np.sum([level * (n_values == comb(n_alleles + level - 1, level)) for level in levels], axis=0)
            return expected_copies(_quiet(values), ploidy, n_alleles)[1:], ploidy
        if name == "HDS":
            if n_alleles > 2:
                return nothing
            ploidy = (values.view(np.uint32) != _FLOAT_PADDING if codes is None else codes != _PADDING).sum(axis=1)
            values = _quiet(values)
            stated = (~np.isnan(values)).sum(axis=1) == ploidy
            return np.where(stated, np.nansum(values, axis=1) * 2 / np.maximum(ploidy, 1), np.nan)[None], ploidy
        if values.shape[1] != n_alleles - 1:
            return nothing
        if codes is None or (codes.shape[1] == 2 and codes.min() >= 0):
            return _quiet(values).T, None
        # A lone "." is a haploid call only on a chromosome that has them.
        known = (codes[:, 0] > 1) | (physical_name(variant.CHROM) in ("X", "Y", "MT"))
        ploidy = np.where(known, np.maximum((codes != _PADDING).sum(axis=1), 1), 2)
        return _quiet(values).T * (2 / ploidy), ploidy


def _field(variant: Any, name: str) -> np.ndarray | None:
    try:
        return variant.format(name)
    except KeyError:  # Its header line has no Type.
        return None


def _blank_unsupported(variant: Any, copies: np.ndarray, named: list[int]) -> None:
    """A copy of an allele that the record does not name is no call. Nor is a block that has no reads behind it."""
    if copies.shape[1] == 1:  # A gVCF has millions of records of one person, on which NumPy's calls are the cost.
        unnamed = any(value for number, value in enumerate(copies.ravel().tolist()) if number not in named)
        if unnamed or (not named and any(values.item(0) == 0 for values in _support(variant))):
            copies.fill(np.nan)
        return
    blank = np.delete(copies, named, axis=0).any(axis=0)
    for values in () if named else _support(variant):
        blank |= values[:, 0] == 0
    copies[:, blank] = np.nan


def _support(variant: Any) -> Iterator[np.ndarray]:
    """A block's depths and quality. GATK writes 0/0 even where they are 0."""
    fields = variant.FORMAT
    for name in ("MIN_DP" if "MIN_DP" in fields else "DP", "GQ"):
        if name in fields and (values := _field(variant, name)) is not None and values.size:
            # A field that the header lacks comes as text.
            yield values if values.dtype.kind in "if" else (values != "0").astype(int).reshape(len(values), -1)


def _qualities(variant: Any, n_alternatives: int) -> list[float] | None:
    stated = next((value for name in QUALITY_FIELDS if (value := variant.INFO.get(name)) is not None), None)
    if stated is None:
        return None
    values = stated if isinstance(stated, tuple) and stated else (stated,)
    return [_number(values[min(number, len(values) - 1)]) for number in range(n_alternatives)]


def _number(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        return nan


@kernel
def _anyone_without_ploidy(codes: np.ndarray) -> bool:
    found = False
    for person in range(len(codes)):
        found |= codes[person, 0] == _PADDING
    return found


@kernel
def _count_pairs(codes: np.ndarray, copies: np.ndarray) -> bool:
    """The usual record, in one pass: false unless every call is a pair of REF, the first ALT, or missing."""
    largest = np.uint32(0)
    for person in range(len(copies)):
        first, second = np.uint32(codes[2 * person]), np.uint32(codes[2 * person + 1])
        largest = max(largest, max(first, second))
        copies[person] = np.float32(-9) if min(first, second) < 2 else np.float32((first >> 2) + (second >> 2))
    return bool(largest < 6)


@kernel
def _count_alleles(codes: np.ndarray, copies: np.ndarray) -> bool:
    """Any record: false if a call is of no listed allele."""
    for person in range(len(codes)):
        ploidy, missing = 0, False
        for code in codes[person]:
            ploidy += code != _PADDING
            missing |= code != _PADDING and code < 2
        for allele in range(len(copies)):
            copies[allele, person] = np.nan if missing else 0
        for code in codes[person]:
            allele = (code >> 1) - 2
            if allele >= len(copies):
                return False
            if allele >= 0:
                copies[allele, person] += 2 / ploidy
    return True


def _called(codes: np.ndarray, n_alleles: int) -> np.ndarray | None:
    """(alternative alleles, people), as if diploid; None if a call is of no listed allele. Half a call is missing."""
    copies = np.empty((n_alleles - 1, len(codes)), np.float32)
    if n_alleles == 2 and codes.shape[1] == 2 and _count_pairs(codes.ravel(), copies[0]):
        return copies
    return copies if _count_alleles(codes, copies) else None


def _quiet(values: np.ndarray) -> np.ndarray:
    """htslib marks missing floats with signalling NaNs, which make arithmetic warn."""
    return np.where(np.isnan(values), np.float32("nan"), values)
