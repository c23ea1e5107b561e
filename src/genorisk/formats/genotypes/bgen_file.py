"""BGEN 1.1 to 1.3, with its .sample file and its .bgi index."""

import json
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cached_property, partial
from itertools import islice
from math import nan
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from genorisk.errors import InputError
from genorisk.formats.genotypes.bgen_source import BgenSource
from genorisk.formats.genotypes.plink import people_table
from genorisk.formats.genotypes.records import (
    Deferred,
    Item,
    Piece,
    Plan,
    Record,
    Skipped,
    expected_copies,
    shares,
    without_the_site,
)
from genorisk.formats.genotypes.wanted import Sieve, Wanted
from genorisk.formats.text import read_text
from genorisk.formats.variant_names import physical_name
from genorisk.genotypes import Unread
from genorisk.genotypes.alleles import NO_ID
from genorisk.genotypes.normal_form import LONGEST_REPEAT
from genorisk.ledger import Ledger

Reader = Callable[[Any], Iterable[Item]]  # From one of the library's variants.
_FASTER_UNDECODED = 50
_BY_CHROMOSOME = (
    "SELECT chromosome, COUNT(*), MAX(file_start_position + size_in_bytes) FROM Variant GROUP BY 1 ORDER BY 3"
)
# The first two alleles stand for all. A record is found from its start, so each stretch is widened to the left.
_IN_STRETCHES = f"""
    SELECT DISTINCT file_start_position, position, LENGTH(allele1), LENGTH(allele2), number_of_alleles
    FROM json_each(?) AS stretch CROSS JOIN Variant
    WHERE chromosome = ? AND position BETWEEN json_extract(stretch.value, '$[0]') - {LONGEST_REPEAT}
        AND json_extract(stretch.value, '$[1]')
        AND position + MAX(LENGTH(allele1), LENGTH(allele2)) > json_extract(stretch.value, '$[0]')
"""


class BgenFile:
    """See `Encoded`."""

    def __init__(self, path: Path, sample: Path | None, ledger: Ledger) -> None:
        self.path, self._ledger = path, ledger
        with _opened(path) as reader:
            self._count, n_people = reader.header.nvariants, reader.header.nsamples
            inside = reader.samples if reader.header.has_sample_ids else None
        if sample is None and path.with_suffix(".sample").is_file():
            sample = path.with_suffix(".sample")
        if sample:
            self.people = _read_sample(sample)
            _check_samples(self.people, inside, n_people, sample, path, ledger)
        else:
            if inside is None:
                ledger.caution(f"{path.name} names nobody, so people are numbered. Give its .sample with --sample.")
            names = inside or [f"anonymous_{number + 1}" for number in range(n_people)]
            self.people = people_table(pl.DataFrame({"iid": names}))

    @property
    def indexed(self) -> bool:
        return self._chromosomes is not None

    def plan(self, wanted: Wanted | None, by_index: bool, parts: int, defer: bool = False) -> Plan:
        plan = self._decoding(wanted, by_index, parts)
        if not defer or (source := BgenSource.of(self.path, len(self.people))) is None:
            return plan
        pieces: list[Piece] = [partial(_deferring, piece, source) for piece in plan.pieces]
        return Plan(pieces, plan.calls / _FASTER_UNDECODED, plan.whole, source.at)

    def _decoding(self, wanted: Wanted | None, by_index: bool, parts: int) -> Plan:
        pieces: list[Piece]
        calls = len(self.people) * (min(len(wanted.places), self._count) if wanted else self._count)
        if wanted and by_index and self._chromosomes:
            found = [place for name in self._chromosomes for place in self._look_up(name, wanted.sieve)]
            found.sort()
            pieces = [partial(_read_at, self.path, found[share]) for share in shares(len(found), parts)]
            return Plan(pieces, calls, Unread(self._count, frozenset(map(physical_name, self._chromosomes))))
        # Each piece must step over the variants before it, which is worth while only if it then decodes many.
        split = shares(self._count, parts if calls > len(self.people) * self._count / 10 else 1)
        sieve = wanted.sieve if wanted else None
        return Plan([partial(_read_through, self.path, share, sieve) for share in split], calls)

    def _look_up(self, chromosome: str, sieve: Sieve) -> list[tuple[int, int]]:
        """The file offsets and positions of the variants that the sieve wants."""
        if (stretches := sieve.surroundings.get(physical_name(chromosome))) is None:
            return []
        ends = json.dumps(np.c_[stretches.firsts, stretches.lasts].tolist())
        return [
            (offset, position)
            for offset, position, first, second, n_alleles in self._query(_IN_STRETCHES, ends, chromosome)
            if sieve.passes(
                chromosome, position, position + max(first, second) - 1, first != second or n_alleles > 2, ""
            )
        ]

    @cached_property
    def _chromosomes(self) -> list[str] | None:
        """As the index lists them, if there is one that describes this very file."""
        index = Path(f"{self.path}.bgi")
        if not index.is_file():
            return None
        try:
            rows = self._query(_BY_CHROMOSOME)
        except InputError:
            rows = []
        if rows and sum(row[1] for row in rows) == self._count and rows[-1][2] == self.path.stat().st_size:
            return [row[0] for row in rows]
        self._ledger.note(f"{index.name} does not fit its file, so it was not used. Index the file again.")
        return None

    def _query(self, query: str, *values: str) -> list[Any]:
        import sqlite3

        index = Path(f"{self.path}.bgi")
        try:
            with closing(sqlite3.connect(f"{index.absolute().as_uri()}?mode=ro", uri=True)) as database:
                return database.execute(query, values).fetchall()
        except sqlite3.Error as error:
            raise InputError(f"{index} is damaged ({error}). Index the file again.") from None


def _read_sample(path: Path) -> pl.DataFrame:
    """A line of names, a line of column types, and a line for each person."""
    rows = [line.split() for line in read_text(path).splitlines() if line.strip()]
    if len(rows) < 3 or rows[1][0] != "0" or len(set(map(len, rows))) > 1:
        raise InputError(f"{path} is not a .sample file: it needs two header lines, and lines of equal length.")
    columns = {name.lower(): values[1:] for name, *values in zip(*rows, strict=True)}
    first, *_ = columns.values()
    fields = {"fid": first, "iid": columns["id_2"]} if "id_2" in columns else {"iid": first}
    if "sex" in columns:
        fields["sex"] = columns["sex"]
    binary = [name.lower() for name, kind in zip(*rows[:2], strict=True) if kind == "B" and name.lower() != "sex"]
    if len(binary) == 1:
        fields["status"] = [{"0": "1", "1": "2"}.get(value, "NA") for value in columns[binary[0]]]
    return people_table(pl.DataFrame(fields))


def _check_samples(
    people: pl.DataFrame, inside: list[str] | None, n_people: int, sample: Path, path: Path, ledger: Ledger
) -> None:
    if len(people) != n_people:
        raise InputError(f"{sample} lists {len(people):,} people, but {path} holds {n_people:,}. Give its own .sample.")
    readings = [people["iid"].to_list(), (people["fid"] + "_" + people["iid"]).to_list()]
    if inside is None or inside in readings:
        return
    if any(set(inside) == set(reading) for reading in readings):
        raise InputError(f"{sample} lists the people of {path} in another order. Give its own .sample, or remove it.")
    ledger.caution(f"The IDs in {sample.name} differ from those inside {path.name}. The former were used.")


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    from bgen import BgenReader

    try:
        with BgenReader(str(path.absolute()), delay_parsing=True) as reader:
            yield reader
    except InputError:
        raise
    except (ValueError, IndexError, RuntimeError, OverflowError, MemoryError) as error:
        raise InputError(f"{path} is cut off, damaged or not a BGEN file ({error}). Copy it again.") from None


def _name(variant: Any) -> str:
    return next((name for name in (variant.rsid, variant.varid) if name not in ("", NO_ID)), NO_ID)


def _deferring(piece: Callable[..., Iterator[Item]], source: BgenSource) -> Iterator[Item]:
    """The piece, with its usual variants left in the file."""
    sites: list[tuple[Any, ...]] = []
    places: list[tuple[int, int]] = []
    with source.path.open("rb") as file:

        def records(variant: Any) -> Iterable[Item]:
            alleles = variant.alleles
            if len(alleles) != 2 or (place := source.place_of(file, variant.fileoffset)) is None:
                return _records(variant)
            end = variant.pos + max(map(len, alleles)) - 1
            sites.append((variant.chrom, variant.pos, _name(variant), *alleles, end, False, nan, 0.0))
            places.append(place)
            return ()

        yield from piece(records)
    if sites:
        yield Deferred(sites, places)


def _read_through(path: Path, share: slice, sieve: Sieve | None, records: Reader | None = None) -> Iterator[Item]:
    with _opened(path) as reader:
        for variant in islice(reader, share.start, share.stop):
            name, lengths = _name(variant), set(map(len, variant.alleles))
            end = variant.pos + max(lengths, default=1) - 1
            if sieve is None or sieve.passes(variant.chrom, variant.pos, end, len(lengths) > 1, name):
                yield from (records or _records)(variant)
            else:
                yield Skipped(variant.chrom, 1, name.startswith("rs"))
        needed, found = variant.next_variant_offset, path.stat().st_size
        if needed > found:
            raise InputError(f"{path} is cut off: it has {found:,} bytes, and needs {needed:,}. Copy it again.")


def _read_at(path: Path, places: Sequence[tuple[int, int]], records: Reader | None = None) -> Iterator[Item]:
    """The variants at these file offsets, which should have these positions."""
    with _opened(path) as reader:
        # The library's own look-ups first load every offset in the index. So make variants as its copies are made.
        with warnings.catch_warnings(action="ignore"):
            make, (stream, _, *layout) = next(reader).__reduce__()
        for offset, position in places:
            variant = make(stream, offset, *layout)
            if variant.pos != position:
                raise InputError(f"{path}.bgi is not the index of {path}. Index the file again.")
            yield from (records or _records)(variant)


def _records(variant: Any) -> Iterator[Record]:
    """BGEN does not say which allele is the reference. Of two, the first is counted: ALT, as PLINK writes it."""
    alleles, ploidy = variant.alleles, variant.ploidy
    place, end = (variant.chrom, variant.pos, _name(variant)), variant.pos + max(map(len, alleles)) - 1
    if len(alleles) == 2 and variant.layout == 2 and ploidy.min() == ploidy.max() == 2:
        yield Record(*place, alleles[0], alleles[1], end, False, nan, 0.0, 2 - variant.alt_dosage)
        return
    if variant.is_phased:
        haplotypes = variant.probabilities.reshape(len(ploidy), -1, len(alleles))
        copies = np.nansum(haplotypes, axis=1).T * 2 / np.maximum(ploidy, 1)
        copies[:, np.isnan(haplotypes[:, 0, 0])] = np.nan
    else:
        copies = expected_copies(variant.probabilities, ploidy, len(alleles))
    copies[:, ploidy == 0] = 0
    haploid = float((ploidy == 1).mean())
    for counted, other in [(0, 1)] if len(alleles) == 2 else [(a, 0) for a in range(1, len(alleles))]:
        record = Record(*place, alleles[counted], alleles[other], end, False, nan, haploid, copies[counted])
        yield record
    if not ploidy.all():
        yield without_the_site(record, ploidy)
