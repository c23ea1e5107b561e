"""VCF, gVCF and BCF files, through htslib."""

import itertools
import re
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from genorisk.errors import InputError
from genorisk.formats.genotypes import text_spans, vcf_calls
from genorisk.formats.genotypes.plink import people_table
from genorisk.formats.genotypes.records import Item, Piece, Plan, Skipped, shares
from genorisk.formats.genotypes.scratch import scratch_home
from genorisk.formats.genotypes.text_spans import Span
from genorisk.formats.genotypes.vcf_out import BGZF_END
from genorisk.formats.genotypes.vcf_records import ANY_OTHER_ALLELE, Decoder, name_of
from genorisk.formats.genotypes.vcf_text import Excerpt, excerpts, malformed, may_mark_first_phase
from genorisk.formats.genotypes.wanted import Query, Sieve, Wanted
from genorisk.formats.text import read_lines, read_pieces
from genorisk.formats.variant_names import physical_name
from genorisk.genotypes import Genotypes, Listing, Unread, evenly_spaced
from genorisk.genotypes.alleles import UNKNOWN_ALLELE
from genorisk.ledger import Ledger
from genorisk.options.cohort import Reading
from genorisk.runtime import parallel

_NAME = re.compile(r"(?i).*\.(g?vcf(\.b?gz)?|g?bcf)")
_LAST_POSITION = 2**31 - 2
_CALLS_PER_BYTE = 10  # Roughly, in a compressed file.
_BYTES_PER_LOOK_UP = 10_000  # Reading through this much of a compressed file of a few people costs as much.
_FEW_PEOPLE = 10
_WORTH_LOOKING_UP = 0.02  # For a larger share of the records, it is faster to read them all as text.
_FASTER_FROM_TEXT = 2
_BYTES_PER_SPAN = 1 << 25
_FEWEST_BLANKS = 3
_STRAY_REFERENCE_CALLS = 0.05
_MOSTLY_VARIANTS = 0.9  # A file with more rows that lack an ALT lists all sites.
_VARIANTS_JUDGED = 2000

Region = tuple[str, int, int]


def is_vcf(path: Path) -> bool:
    """By its name, or else by how it starts."""
    return bool(_NAME.fullmatch(path.name)) or _start(path).startswith((b"##fileformat=VCF", b"BCF\2"))


def is_binary(path: Path) -> bool:
    return _start(path).startswith(b"BCF")


def _start(path: Path) -> bytes:
    return next(read_pieces(path, 32), b"")


class VcfFile:
    """See `Encoded`."""

    def __init__(self, path: Path, ledger: Ledger, options: Reading | None = None) -> None:
        options = options or Reading()
        self.path, self._ledger, self._scratch = path, ledger, options.scratch
        _check_ending(path)
        with _opened(path) as reader:
            if not reader.samples:
                raise InputError(f"{path} has no samples, and so holds no genotypes. Give a file that has.")
            self.people = people_table(pl.DataFrame({"iid": reader.samples}))
            header = reader.raw_header
        self._text = not is_binary(path)
        self._has_reads = any(f"##FORMAT=<ID={name}," in header for name in ("AD", "DP", "PL"))
        with_quality = options.min_info is not None
        self._decoder = Decoder(path, provisional="##INFO=<ID=PR,Number=0" in header, with_quality=with_quality)

    @property
    def indexed(self) -> bool:
        return self._contents is not None

    def plan(self, wanted: Wanted | None, by_index: bool, parts: int, defer: bool = False) -> Plan:
        size, decoder = self.path.stat().st_size, self._decoder
        calls, sieve = size * _CALLS_PER_BYTE, wanted.sieve if wanted else None
        through: Piece = partial(_read_binary, decoder, sieve)
        if self._text:
            through = partial(_read_text, decoder, sieve, scratch_home(self._scratch))
        if self._text and len(self.people) >= vcf_calls.FEWEST_PEOPLE:
            listed = self._contents[0] if by_index and self._contents else 0
            is_sparse = wanted and by_index and self._contents and len(wanted.places) < _WORTH_LOOKING_UP * listed
            # However few records are wanted, all the text must be unpacked, which is worth sharing out.
            n_spans = max(parts, min(size // _BYTES_PER_SPAN, 4 * parallel.thread_count()))
            if not is_sparse and (spans := text_spans.split(self.path, n_spans)):
                read = partial(_read_text, decoder, sieve, scratch_home(self._scratch))
                stated = Unread(listed, frozenset()) if listed and not wanted else None
                return Plan([partial(read, span) for span in spans], calls / _FASTER_FROM_TEXT, stated)
        if not (by_index and self._contents):
            return Plan([through], calls)
        count, chromosomes = self._contents
        whole = Unread(count, frozenset(map(physical_name, chromosomes)))
        if not (wanted and sieve):
            tiles = self._tiles(chromosomes, parts)
            pieces: list[Piece] = [partial(_read_tiles, decoder, tiles[share]) for share in shares(len(tiles), parts)]
            return Plan(pieces, calls, whole)
        regions = sieve.queries(chromosomes)
        if self._text and len(self.people) <= _FEW_PEOPLE and len(regions) * _BYTES_PER_LOOK_UP > max(size, 1 << 24):
            return Plan([through], calls)
        pieces = [
            partial(_look_up, decoder, regions[share], sieve.by_position(), chromosomes[0])
            for share in shares(len(regions), parts)
        ]
        if not count:  # The index does not say, so the size must do.
            whole = Unread(max(calls // (100 * len(self.people)), 1), whole.chromosomes)
        return Plan(pieces, calls * min(1, 2 * len(wanted.places) / whole.count), whole)

    def listing(self, read: Genotypes) -> Listing:
        """What kind of file this is, from its header and the records that were `read`."""
        if read.has_dosages:
            return Listing()
        blocks = read.identities.filter(pl.col("allele") == UNKNOWN_ALLELE, pl.col("end") > pl.col("pos"))
        rows = np.flatnonzero(read.variants["allele"] != UNKNOWN_ALLELE)
        counts = read.counts(evenly_spaced(rows, _VARIANTS_JUDGED), np.ones(read.n_people, bool))
        # The other rows of a multiallelic site have no copies in its carriers.
        alone = read.variants["pos"].is_unique().to_numpy()[evenly_spaced(rows, _VARIANTS_JUDGED)]
        reference, blank = counts[alone, 0].sum(), counts[alone, 3].sum()
        merged = read.n_people > 1 and blank >= _FEWEST_BLANKS and reference <= _STRAY_REFERENCE_CALLS * blank
        # A carrier at more sites in a row than chance allows.
        all_carried = len(rows) == read.n_variants >= 5 * read.n_people**2 and (counts[:, 0] < read.n_people).all()
        if len(blocks) or (self._has_reads and len(rows) < _MOSTLY_VARIANTS * read.n_variants):
            return Listing(sequenced=True)
        sequenced = bool(self._has_reads or all_carried or merged)
        return Listing(sequenced, only_carried=sequenced, blank_for_reference=bool(merged))

    @cached_property
    def _contents(self) -> tuple[int, list[str]] | None:
        """The number of records and the chromosomes that have any, if there is an index to trust."""
        indexes = [path for suffix in (".csi", ".tbi") if (path := Path(f"{self.path}{suffix}")).is_file()]
        if not indexes or may_mark_first_phase(_start(self.path)):
            return None
        if indexes[0].stat().st_mtime < self.path.stat().st_mtime - 1:
            self._ledger.note(f"{indexes[0].name} is older than its file, so it was not used. Index the file again.")
            return None
        with _opened(self.path) as reader:
            try:
                chromosomes = [name for name in reader.seqnames if _first(reader, name, 1)]
            except Exception:  # cyvcf2 raises nothing more specific.
                chromosomes = []
            try:
                count = reader.num_records
            except Exception:  # Older tools wrote no counts.
                count = 0
        if chromosomes and self._first_chromosome() in chromosomes:
            return max(count, 0), chromosomes
        self._ledger.note(f"{indexes[0].name} does not fit its file, so it was not used. Index the file again.")
        return None

    def _first_chromosome(self) -> str | None:
        """That of the first record, unless it has no position, as an index would then miss it."""
        if self._text:
            lines = (line for line in read_lines(self.path) if not line.startswith(b"#"))
            fields = next(lines, b"").decode(errors="replace").split("\t", 2)
            return fields[0] if len(fields) > 2 and fields[1].isdigit() and fields[1].strip("0") else None
        with _opened(self.path) as reader:
            first = next(reader, None)
            return first.CHROM if first and first.POS > 0 else None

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
def _opened(path: Path, excerpt: int | None = None) -> Iterator[Any]:
    """A reader of the file, or of an `excerpt` of it in an open file."""
    try:
        from cyvcf2 import cyvcf2
    except ImportError:
        raise InputError(f"Reading {path} needs cyvcf2, which does not run on Windows. Use WSL.") from None
    cyvcf2.set_htslib_log_level(0)
    try:
        # Absolute, so that htslib never takes it for a URL.
        reader = cyvcf2.VCF(str(path.absolute()) if excerpt is None else excerpt)
    except Exception:
        raise InputError(
            f"{path} is not a VCF or BCF file, or its header is damaged or repeats a sample. "
            f"To see the fault, run: bcftools head {path}"
        ) from None
    try:
        for name, number in (("DS", "A"), ("HDS", "."), ("GP", "G")):  # Undeclared, they would be read as text.
            reader.add_format_to_header({"ID": name, "Number": number, "Type": "Float", "Description": name})
        yield reader
    except Exception as error:
        if type(error) not in (Exception, UnicodeDecodeError):
            raise
        raise malformed(path) from None
    finally:
        reader.close()


def _first(reader: Any, chromosome: str, start: int) -> Any:
    with warnings.catch_warnings(action="ignore"):  # That the chromosome has no records.
        return next(reader(f"{chromosome}:{start}-{_LAST_POSITION}"), None)


def _passes(sieve: Sieve, variant: Any) -> bool:
    length = len(variant.REF)
    is_indel = any(len(allele) != length and allele not in ANY_OTHER_ALLELE for allele in variant.ALT)
    return sieve.passes(variant.CHROM, variant.POS, max(variant.end, variant.POS), is_indel, name_of(variant))


def _read_binary(decoder: Decoder, sieve: Sieve | None) -> Iterator[Item]:
    with _opened(decoder.path) as reader:
        for variant in reader:
            if sieve is None or _passes(sieve, variant):
                yield from decoder.records(variant)
            else:
                yield Skipped(variant.CHROM, 1, name_of(variant).startswith("rs"))


def _read_text(decoder: Decoder, sieve: Sieve | None, scratch: Path, span: Span | None = None) -> Iterator[Item]:
    for excerpt in excerpts(decoder.path, sieve, span, decoder):
        if not isinstance(excerpt, Excerpt):
            yield excerpt
            continue
        with tempfile.TemporaryFile(dir=scratch) as file:
            file.writelines([excerpt.header, *excerpt.lines])
            file.seek(0)
            with _opened(decoder.path, file.fileno()) as reader:
                for number in range(excerpt.n_lines):
                    try:
                        variant = next(reader)
                    except Exception:  # cyvcf2 raises nothing more specific.
                        raise malformed(decoder.path, excerpt.line(number)) from None
                    yield from decoder.records(variant)


def _read_tiles(decoder: Decoder, tiles: Sequence[Region]) -> Iterator[Item]:
    """The index finds each start. Reading on from there is a fifth faster than a look-up, and reports corruption."""
    with _opened(decoder.path) as reader:
        for chromosome, start, stop in tiles:
            variant = _first(reader, chromosome, start)
            if variant is None and not _first(reader, chromosome, 1):
                raise malformed(decoder.path)
            while variant is not None and chromosome == variant.CHROM and stop >= variant.POS:
                if start <= variant.POS:
                    yield from decoder.records(variant)
                variant = next(reader, None)


def _look_up(decoder: Decoder, regions: Sequence[Query], sieve: Sieve, filled_chromosome: str) -> Iterator[Item]:
    """An index also gives the records that reach into a region, which an earlier query may have given already."""
    with _opened(decoder.path) as reader, warnings.catch_warnings(action="ignore"):
        for chromosome, start, stop, done in regions:
            for variant in reader(f"{chromosome}:{start}-{stop}"):
                if done < variant.POS and _passes(sieve, variant):
                    yield from decoder.records(variant)
        # A look-up that meets a corrupt block just ends early, but every later one then finds nothing.
        if not _first(reader, filled_chromosome, 1):
            raise malformed(decoder.path)
