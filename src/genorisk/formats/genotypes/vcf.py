"""VCF and BCF, through htslib: dosages from `DS`, else from `GP`, else the calls in `GT`."""

import itertools
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from math import comb, nan
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from genorisk.errors import InputError
from genorisk.formats.genotypes.plink import people_table
from genorisk.formats.genotypes.records import (
    NO_GENOTYPES,
    QUALITY_FIELDS,
    UNKNOWN_PLOIDY,
    Piece,
    Plan,
    Record,
    Region,
    Sieve,
    Wanted,
    expected_copies,
    shares,
)
from genorisk.formats.genotypes.scratch import scratch_home
from genorisk.formats.genotypes.vcf_out import BGZF_END
from genorisk.formats.text import read_lines
from genorisk.formats.variant_names import physical_name
from genorisk.genotypes import Genotypes, Unread
from genorisk.genotypes.alleles import NO_ID, UNKNOWN_ALLELE
from genorisk.ledger import Ledger
from genorisk.runtime.jit import kernel

_ANY_OTHER_ALLELE = ("<NON_REF>", "<*>")
_LAST_POSITION = 2**31 - 2
_CALLS_PER_BYTE = 10  # Roughly, in a compressed file.
_WORTH_EXCERPTS = 1e7  # Calls.
_EXCERPT_BYTES = 1 << 25
_PADDING = np.iinfo(np.int32).min + 1  # htslib fills up the alleles of a lower ploidy with this.
_FLOAT_PADDING = 0x7F800002


class VcfFile:
    """See `Encoded`."""

    def __init__(self, path: Path, ledger: Ledger, scratch: Path | None = None) -> None:
        self.path, self._ledger, self._scratch = path, ledger, scratch
        _check_ending(path)
        with _opened(path) as reader:
            if not reader.samples:
                raise InputError(f"{path} has no samples, and so holds no genotypes. Give a file that has.")
            self.people = people_table(pl.DataFrame({"iid": reader.samples}))
            self._sequenced = any(f"##FORMAT=<ID={name}," in reader.raw_header for name in ("AD", "DP", "PL"))

    @property
    def indexed(self) -> bool:
        return self._contents is not None

    def plan(self, wanted: Wanted | None, by_index: bool, parts: int) -> Plan:
        calls = self.path.stat().st_size * _CALLS_PER_BYTE
        if not (by_index and self._contents):
            if wanted and self._worth_excerpts(wanted, calls):
                return Plan([partial(_read_excerpts, self.path, wanted.sieve, scratch_home(self._scratch))], calls)
            return Plan([partial(_read_through, self.path, wanted.sieve if wanted else None)], calls)
        count, chromosomes = self._contents
        whole = Unread(count, frozenset(map(physical_name, chromosomes)))
        if wanted is None:
            tiles = self._tiles(chromosomes, parts)
            return Plan(
                [partial(_read_tiles, self.path, tiles[share]) for share in shares(len(tiles), parts)], calls, whole
            )
        regions = wanted.regions(chromosomes)
        pieces: list[Piece] = [
            partial(_look_up, self.path, regions[share], wanted.positions, chromosomes[0])
            for share in shares(len(regions), parts)
        ]
        return Plan(pieces, calls * min(1, 2 * len(wanted.places) / count), whole)

    def _worth_excerpts(self, wanted: Wanted, calls: float) -> bool:
        needed = len(self.people) * sum(map(len, wanted.lists))
        return calls > max(2 * needed, _WORTH_EXCERPTS) and next(read_lines(self.path)).startswith(b"##")

    def omits_reference_sites(self, read: Genotypes) -> bool:
        """Whether the file comes from sequencing, or has a carrier at more sites in a row than chance allows."""
        if read.has_dosages:
            return False
        if self._sequenced or read.n_variants < 5 * read.n_people**2:
            return self._sequenced
        counts = read.counts(np.arange(read.n_variants), np.ones(read.n_people, bool))
        return bool((counts[:, 0] < read.n_people).all())

    @cached_property
    def _contents(self) -> tuple[int, list[str]] | None:
        """The number of records and the chromosomes that have any, if there is an index to trust."""
        indexes = [path for suffix in (".csi", ".tbi") if (path := Path(f"{self.path}{suffix}")).is_file()]
        if not indexes:
            return None
        if indexes[0].stat().st_mtime < self.path.stat().st_mtime - 1:
            self._ledger.note(f"{indexes[0].name} is older than its file, so it was not used. Index the file again.")
            return None
        with _opened(self.path) as reader:
            first = next(reader, None)
            try:
                count = reader.num_records
                chromosomes = [name for name in reader.seqnames if _first(reader, name, 1)]
            except Exception:  # cyvcf2 raises nothing more specific.
                count = 0
        if count and first and first.POS > 0 and first.CHROM in chromosomes:
            return count, chromosomes
        self._ledger.note(f"{indexes[0].name} does not fit its file, so it was not used. Index the file again.")
        return None

    def _tiles(self, chromosomes: list[str], parts: int) -> list[Region]:
        """At least `parts` regions that cover the file."""
        if len(chromosomes) >= parts:
            return [(name, 1, _LAST_POSITION) for name in chromosomes]
        tiles = []
        with _opened(self.path) as reader:
            for name in chromosomes:
                low, high = _first(reader, name, 1).POS, 1 << 29
                start = low
                while high - low > 1000:
                    middle = (low + high) // 2
                    low, high = (middle, high) if _first(reader, name, middle) else (low, middle)
                edges = [
                    1,
                    *np.unique(np.linspace(start, high, parts // len(chromosomes) + 2).astype(int))[1:-1],
                    _LAST_POSITION + 1,
                ]
                tiles += [(name, int(left), int(right) - 1) for left, right in itertools.pairwise(edges)]
        return tiles


def _check_ending(path: Path) -> None:
    """A file cut at the end of a block, or within its last call, would otherwise pass for a whole one."""
    with path.open("rb") as file:
        start = file.read(14)
        file.seek(max(path.stat().st_size - len(BGZF_END), 0))
        end = file.read()
    if start[:4] + start[12:] == b"\x1f\x8b\x08\x04BC" and end != BGZF_END:
        raise InputError(f"{path} is cut off: it lacks the block that ends a bgzip file. Copy it again.")
    if start.startswith(b"##") and not end.endswith(b"\n"):
        raise InputError(f"{path} seems cut off: its last line has no line end. Copy it again, or add one.")


@contextmanager
def _opened(path: Path, excerpt: int | None = None, samples: list[str] | None = None) -> Iterator[Any]:
    """A reader of the file, or of an `excerpt` of it in an open file."""
    try:
        from cyvcf2 import cyvcf2
    except ImportError:
        raise InputError(f"Reading {path} needs cyvcf2, which does not run on Windows. Use WSL.") from None
    cyvcf2.set_htslib_log_level(0)
    try:
        # Absolute, so that htslib never takes it for a URL.
        reader = cyvcf2.VCF(str(path.absolute()) if excerpt is None else excerpt, samples=samples)
    except Exception:
        raise InputError(
            f"{path} is not a VCF or BCF file, or its header is damaged or repeats a sample. "
            f"To see the fault, run: bcftools head {path}"
        ) from None
    try:
        for name, number in (("DS", "A"), ("GP", "G")):  # Undeclared, they would be read as text.
            reader.add_format_to_header({"ID": name, "Number": number, "Type": "Float", "Description": name})
        yield reader
    except Exception as error:
        if type(error) not in (Exception, UnicodeDecodeError):
            raise
        raise _damaged(path) from None
    finally:
        reader.close()


def _damaged(path: Path) -> InputError:
    return InputError(
        f"{path} is cut off or has a malformed record, or its index is not its own. "
        f"To see where, run: bcftools view {path} > /dev/null"
    )


def _first(reader: Any, chromosome: str, start: int) -> Any:
    with warnings.catch_warnings(action="ignore"):  # That the chromosome has no records.
        return next(reader(f"{chromosome}:{start}-{_LAST_POSITION}"), None)


def _name(variant: Any) -> str:
    return (variant.ID or NO_ID).partition(";")[0]


def _read_through(path: Path, sieve: Sieve | None) -> Iterator[Record | str]:
    with _opened(path) as reader:
        for variant in reader:
            if sieve is None or sieve.passes(variant.POS, _name(variant)):
                yield from _records(variant, path)
            else:
                yield variant.CHROM


def _read_excerpts(path: Path, sieve: Sieve, scratch: Path) -> Iterator[Record | str]:
    """Calls are slow to parse as text. So htslib reads just the sites, and then the wanted lines once more, whole."""
    lines = (line for line in read_lines(path) if not line.isspace())
    header, kept, size = [next(lines)], list[bytes](), 0
    while not header[-1].startswith(b"#CHROM"):
        header.append(next(lines))

    def records() -> Iterator[Record | str]:
        with tempfile.TemporaryFile(dir=scratch) as excerpt:
            excerpt.writelines([*header, *kept])
            excerpt.seek(0)
            with _opened(path, excerpt.fileno()) as whole:
                for variant in whole:
                    yield from _records(variant, path)

    tabs = header[-1].rstrip().count(b"\t")
    with _opened(path, samples=[]) as sites:
        for site, line in itertools.zip_longest(sites, lines):
            if site is None or line is None or np.count_nonzero(np.frombuffer(line, np.uint8) == ord("\t")) < tabs:
                raise _damaged(path)
            if not sieve.passes(site.POS, _name(site)):
                yield site.CHROM
                continue
            kept.append(line)
            if (size := size + len(line)) > _EXCERPT_BYTES:
                yield from records()
                kept, size = [], 0
    yield from records()


def _read_tiles(path: Path, tiles: Sequence[Region]) -> Iterator[Record | str]:
    """The index finds each start. Reading on from there is a fifth faster than a look-up, and reports corruption."""
    with _opened(path) as reader:
        for chromosome, start, stop in tiles:
            variant = _first(reader, chromosome, start)
            if variant is None and not _first(reader, chromosome, 1):
                raise _damaged(path)
            while variant is not None and chromosome == variant.CHROM and stop >= variant.POS:
                if start <= variant.POS:
                    yield from _records(variant, path)
                variant = next(reader, None)


def _look_up(
    path: Path, regions: Sequence[Region], positions: frozenset[int], filled_chromosome: str
) -> Iterator[Record | str]:
    with _opened(path) as reader:
        for chromosome, start, stop in regions:
            for variant in reader(f"{chromosome}:{start}-{stop}"):
                if start <= variant.POS <= stop and variant.POS in positions:
                    yield from _records(variant, path)
        # A look-up that meets a corrupt block just ends early, but every later one then finds nothing.
        if not _first(reader, filled_chromosome, 1):
            raise _damaged(path)


def _records(variant: Any, path: Path) -> Iterator[Record | str]:
    fields, alternatives = variant.FORMAT, variant.ALT or [UNKNOWN_ALLELE]
    n_alleles = 1 + len(alternatives)
    codes = variant.format("GT", int) if "GT" in fields else None
    copies = None if codes is None else _called(codes, n_alleles)
    if codes is not None and copies is None:
        raise InputError(f"{path} has a call at {variant.CHROM}:{variant.POS} of an allele not in its ALT. Correct it.")
    quality = nan
    if "DS" in fields or "GP" in fields:
        if codes is None and "GP" not in fields and physical_name(variant.CHROM) in ("X", "Y"):
            yield UNKNOWN_PLOIDY
            return
        dosages = _dosages(variant, codes, n_alleles, path)
        copies = dosages if copies is None else np.where(np.isnan(dosages), copies, dosages)
    if copies is None:
        yield NO_GENOTYPES
        return
    stated = next((value for name in QUALITY_FIELDS if (value := variant.INFO.get(name)) is not None), None)
    for a, allele in enumerate(alternatives):
        if allele in _ANY_OTHER_ALLELE and a:
            continue
        if stated is not None:
            quality = _number(stated[min(a, len(stated) - 1)] if isinstance(stated, tuple) else stated)
        allele = UNKNOWN_ALLELE if allele in _ANY_OTHER_ALLELE else allele
        yield Record(variant.CHROM, variant.POS, _name(variant), allele, variant.REF, quality, copies[a])


def _number(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        return nan


@kernel
def _count_pairs(codes: np.ndarray, copies: np.ndarray) -> bool:
    """The usual record, in one pass: false unless every call is a pair of REF, the first ALT, or missing."""
    largest = np.uint32(0)
    for person in range(len(copies)):
        first, second = np.uint32(codes[2 * person]), np.uint32(codes[2 * person + 1])
        largest = max(largest, max(first, second))
        copies[person] = np.float32(-9) if min(first, second) < 2 else np.float32((first >> 2) + (second >> 2))
    return bool(largest < 6)


def _called(codes: np.ndarray, n_alleles: int) -> np.ndarray | None:
    """(alternative alleles, people), as if diploid; None if a call is of no listed allele.

    A code is 2 · (allele + 1), plus 1 if phased. A half-missing call is missing.
    """
    copies = np.empty((1, len(codes)), np.float32)
    if n_alleles == 2 and codes.shape[1] == 2 and _count_pairs(codes.ravel(), copies[0]):
        return copies
    if codes.max() >> 1 > n_alleles:
        return None
    present, alleles = (codes != _PADDING).T, (codes.T >> 1) - 1
    scale = np.where((present & (alleles < 0)).any(axis=0), np.nan, 2 / np.maximum(present.sum(axis=0), 1))
    return np.array([(alleles == allele).sum(axis=0) * scale for allele in range(1, n_alleles)], np.float32)


def _dosages(variant: Any, codes: np.ndarray | None, n_alleles: int, path: Path) -> np.ndarray:
    """(alternative alleles, people), as if diploid, with NaN where the record gives none."""
    name = "DS" if "DS" in variant.FORMAT and (codes is not None or "GP" not in variant.FORMAT) else "GP"
    values = variant.format(name)
    if values is None or values.dtype != np.float32:
        raise InputError(f"{path} declares {name} as other than Type=Float. Correct that line of its header.")
    if name == "GP":
        n_values = (values.view(np.uint32) != _FLOAT_PADDING).sum(axis=1)
        ploidy = sum(level * (n_values == comb(n_alleles + level - 1, level)) for level in range(1, 5))
        return expected_copies(_quiet(values), np.asarray(ploidy), n_alleles)[1:]
    values = _quiet(values).T
    if len(values) != n_alleles - 1:
        return np.full((n_alleles - 1, values.shape[1]), np.nan, np.float32)
    if codes is None or (codes.shape[1] == 2 and codes.min() >= 0):
        return values
    # A lone "." is a haploid call only on a chromosome that has them.
    known = (codes[:, 0] > 1) | (physical_name(variant.CHROM) in ("X", "Y", "MT"))
    return values * np.where(known, 2 / np.maximum((codes != _PADDING).sum(axis=1), 1), 1)


def _quiet(values: np.ndarray) -> np.ndarray:
    """htslib marks missing floats with signalling NaNs, which make arithmetic warn."""
    return np.where(np.isnan(values), np.float32("nan"), values)
