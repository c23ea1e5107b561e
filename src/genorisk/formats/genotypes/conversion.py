"""Decoding files once, on worker processes, into scratch files that are then read as fast as a .bed."""

import multiprocessing
import shutil
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from genorisk.errors import InputError, naming_full_disk
from genorisk.formats.genotypes.records import Deferred, Encoded, HardRecords, Piece, Plan, Record, Skipped
from genorisk.formats.genotypes.scratch import ScratchFolder, scratch_home
from genorisk.formats.genotypes.wanted import Wanted
from genorisk.formats.variant_names import VARIANT_SCHEMA, physical_name, standardise
from genorisk.genotypes import Genotypes, Unread
from genorisk.genotypes.dosages import Calls, Dosages
from genorisk.genotypes.stored import OutOfRange, Stored
from genorisk.ledger import Ledger
from genorisk.options.cohort import Reading
from genorisk.runtime import parallel

_CALLS_PER_BATCH = 1 << 18
_ROWS_AS_TUPLES = 100_000
_WORTH_PROCESSES = 1e8  # Calls. Starting the workers takes about as long as decoding this many.
_PIECES_PER_WORKER = 10
_FEWEST_IN_PIECE = 2000
_BYTES_PER_WORKER = 256 << 20
_RECORD_SCHEMA = VARIANT_SCHEMA | {
    "end": pl.Int64(),
    "names_reference": pl.Boolean(),
    "quality": pl.Float64(),
    "haploid": pl.Float64(),
}


@dataclass(frozen=True)
class ScratchSource:
    """`Stored` genotypes in two files. `folder` removes them once no source refers to it."""

    stem: Path
    n_people: int
    fractional: np.ndarray
    folder: ScratchFolder | None = None
    order: np.ndarray | None = None
    on_disk = True

    def __len__(self) -> int:
        return len(self.fractional)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"folder": None}

    def read(self, rows: np.ndarray) -> Calls:
        def mapped(suffix: str, dtype: type, shape: tuple[int, int]) -> np.ndarray:
            return (
                np.memmap(self.stem.with_suffix(suffix), dtype, "r", shape=shape)
                if shape[0]
                else np.empty(shape, dtype)
            )

        n_fractional = np.count_nonzero(self.fractional)
        packed = mapped(".calls", np.uint8, (len(self) - int(n_fractional), -(-self.n_people // 4)))
        units = mapped(".dosages", np.uint16, (int(n_fractional), self.n_people))
        return Stored(packed, units, self.fractional, self.order).read(rows)

    def reordered(self, order: np.ndarray) -> Self:
        return replace(self, order=order)


@dataclass
class _Decoded:
    """What a piece held, a batch at a time, and what it yielded in place of records."""

    tables: list[pl.DataFrame] = field(default_factory=list)
    fractional: list[np.ndarray] = field(default_factory=list)
    estimated: list[np.ndarray] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)
    skipped_rsids: int = 0
    unusable: Counter[str] = field(default_factory=Counter)
    deferred: list[pl.DataFrame] = field(default_factory=list)
    places: list[np.ndarray] = field(default_factory=list)


def convert(
    files: Sequence[Encoded], wanted: Wanted | None, by_index: bool, options: Reading, ledger: Ledger
) -> list[Genotypes]:
    """Each file's wanted variants, or all of them."""
    workers = parallel.thread_count()
    parts = -(-_PIECES_PER_WORKER * workers // len(files)) if workers > 1 else 1
    if wanted:  # Each piece opens its file again, which must not become most of the work.
        parts = min(parts, 1 + sum(map(len, wanted.lists)) // _FEWEST_IN_PIECE)
    defer = wanted is not None and options.min_info is None  # Quality may have to be estimated from the calls.
    plans = [file.plan(wanted, by_index, parts, defer) for file in files]
    home = scratch_home(options.scratch)
    _plan_room(files, plans, wanted, home)
    folder = ScratchFolder(home)
    jobs = [
        [
            (piece, file.path, len(file.people), Path(folder.name, f"{f}-{p}"), options.min_info is not None)
            for p, piece in enumerate(plan.pieces)
        ]
        for f, (file, plan) in enumerate(zip(files, plans, strict=True))
    ]
    if sum(plan.calls for plan in plans) <= _WORTH_PROCESSES or multiprocessing.current_process().daemon:
        workers = 1  # A pool's worker may not start processes of its own.
    workers = min(workers, max(1, parallel.room_for(_BYTES_PER_WORKER)))
    try:
        with naming_full_disk(home, "--scratch"):
            done = iter(list(_run([job for part in jobs for job in part], workers)))
        return [
            _assemble(file, plan, {job[3]: next(done) for job in part}, folder, wanted, options, ledger)
            for file, plan, part in zip(files, plans, jobs, strict=True)
        ]
    except BaseException:
        folder.cleanup()
        raise


def _plan_room(files: Sequence[Encoded], plans: Sequence[Plan], wanted: Wanted | None, home: Path) -> None:
    """Before the work, as far as the files state their size. Whether they hold dosages is not yet known."""
    n_people = max(len(file.people) for file in files)
    stated = 0 if wanted else sum(plan.whole.count for plan in plans if plan.whole)
    calls = max(stated * n_people, len(wanted.places) * n_people if wanted else sum(plan.calls for plan in plans))
    disk = f"roughly {parallel.size_text(calls / 4)} of scratch disk ({parallel.size_text(2 * calls)} for dosages)"
    parallel.plan(n_people, stated, 0.25, "" if all(plan.source_at for plan in plans) else disk)
    if (least := stated * n_people / 4) > (free := shutil.disk_usage(home).free):
        raise InputError(
            f"The decoded genotypes need at least {parallel.size_text(least)}, and {home} has "
            f"{parallel.size_text(free)} free. Give --scratch a folder with more room."
        )


def _call(function: Callable[..., _Decoded], job: tuple[Any, ...]) -> _Decoded:
    return function(*job)


def _run(jobs: list[tuple[Any, ...]], workers: int) -> Iterator[_Decoded]:
    if parallel.on_cluster():
        yield from parallel.spread(_call, _decode, jobs, "Reading genotypes")
        return
    if min(workers, len(jobs)) <= 1:
        yield from (_decode(*job) for job in parallel.track(jobs, "Reading genotypes"))
        return
    # The libraries hold the GIL. Unlike multiprocessing's, these workers neither fork nor rerun the user's script.
    from loky import BrokenProcessPool, ProcessPoolExecutor

    single = {"OPENBLAS_NUM_THREADS": "1", "POLARS_MAX_THREADS": "1"}
    pool = ProcessPoolExecutor(min(workers, len(jobs)), env=single)
    try:
        for future in parallel.track([pool.submit(_decode, *job) for job in jobs], "Reading genotypes"):
            yield future.result()
    except BrokenProcessPool:
        raise InputError(
            f"A process died while reading {jobs[0][1]}. The file may be corrupt, or memory short: try --threads 1."
        ) from None
    finally:
        pool.shutdown(kill_workers=True)


def _decode(piece: Piece, path: Path, n_people: int, stem: Path, estimate_quality: bool) -> _Decoded:
    decoded, batch = _Decoded(), np.empty((max(1, _CALLS_PER_BATCH // n_people), n_people), np.float32)
    with stem.with_suffix(".calls").open("wb") as calls, stem.with_suffix(".dosages").open("wb") as dosages:

        def store(rows: list[tuple[Any, ...]]) -> None:
            try:
                stored = Stored.of(batch[: len(rows)])
            except OutOfRange as error:
                chrom, position = rows[error.row][:2]
                raise InputError(
                    f"{path} has a dosage of {error.value:g} at {chrom}:{position}. A dosage must be from 0 to 2, and "
                    "that of a haploid call from 0 to 1. Correct the file, or remove that variant."
                ) from None
            calls.write(stored.packed.ravel().data)
            dosages.write(stored.units.ravel().data)
            decoded.fractional.append(stored.fractional)
            if estimate_quality:
                decoded.estimated.append(_estimated_quality(stored, np.array([row[-1] for row in rows])))

        def tabulate(rows: list[tuple[Any, ...]]) -> None:
            decoded.tables.append(pl.DataFrame(rows, _RECORD_SCHEMA, orient="row"))

        rows: list[tuple[Any, ...]] = []
        size = 0
        for item in piece():
            if isinstance(item, Record):
                rows.append(item[:-1])
                batch[size] = item.copies
                if (size := size + 1) == len(batch):
                    store(rows[-size:])
                    size = 0
            elif isinstance(item, HardRecords):
                if size:
                    store(rows[-size:])
                    size = 0
                rows += item.sites
                calls.write(item.packed.ravel().data)
                decoded.fractional.append(np.zeros(len(item.sites), bool))
                decoded.estimated.append(np.ones(len(item.sites)))
            elif isinstance(item, Deferred):
                decoded.deferred.append(pl.DataFrame(item.sites, _RECORD_SCHEMA, orient="row"))
                decoded.places.append(np.array(item.places, np.int64).reshape(-1, 2))
            elif isinstance(item, Skipped):
                decoded.skipped[item.chrom] += item.records
                decoded.skipped_rsids += item.with_rsid
            else:
                decoded.unusable[item] += 1
            if not size and len(rows) > _ROWS_AS_TUPLES:
                tabulate(rows)
                rows = []
        store(rows[len(rows) - size :])
        tabulate(rows)
    return decoded


def _estimated_quality(stored: Stored, haploid: np.ndarray) -> np.ndarray:
    """MaCH's r²: the dosages' variance over that of known genotypes, which a doubled haploid call has twice.

    Whole calls have 1.
    """
    quality, copies = np.ones(len(stored)), Dosages(stored.units).copies()
    if len(copies):
        mean = np.nanmean(copies, axis=1)
        known = mean * (1 - mean / 2) * (1 + haploid[stored.fractional])
        quality[stored.fractional] = np.nanvar(copies, axis=1) / known
    return quality


def _assemble(
    file: Encoded,
    plan: Plan,
    pieces: dict[Path, _Decoded],
    folder: ScratchFolder,
    wanted: Wanted | None,
    options: Reading,
    ledger: Ledger,
) -> Genotypes:
    stored = [table for piece in pieces.values() for table in piece.tables]
    deferred = [table for piece in pieces.values() for table in piece.deferred]
    table = pl.concat([pl.DataFrame(schema=_RECORD_SCHEMA), *stored, *deferred]).rechunk()
    unusable = sum((piece.unusable for piece in pieces.values()), Counter[str]())
    for reason, count in unusable.items():
        ledger.caution(f"{count:,} records of {file.path.name} were left out: {reason}.")
    unread = None
    if wanted:
        skipped = sum((piece.skipped for piece in pieces.values()), Counter[str]())
        has_rsids = 2 * sum(piece.skipped_rsids for piece in pieces.values()) > skipped.total()
        unread = Unread(skipped.total(), frozenset(map(physical_name, skipped)), has_rsids)
        if plan.whole:
            unread = replace(plan.whole, count=max(plan.whole.count - len(table), 0))
    elif plan.whole and len(table) + unusable.total() < plan.whole.count:
        raise InputError(f"{file.path} holds fewer records than its index lists. Index it again, or copy it again.")
    elif not len(table):
        raise InputError(f"{file.path} holds no genotypes. Give a file with at least one called variant.")
    sources = [
        ScratchSource(stem, len(file.people), np.concatenate(piece.fractional), folder)
        for stem, piece in pieces.items()
    ]
    poor = None
    if options.min_info is not None:
        estimated = np.concatenate([[], *(part for piece in pieces.values() for part in piece.estimated)])
        stated = table["quality"].to_numpy()
        poor = np.where(np.isnan(stated), estimated, stated) < options.min_info - 1e-6  # Files keep float32.
        if guessed := (np.isnan(stated) & (estimated != 1)).sum():
            ledger.note(f"{file.path.name} states no imputation quality for {guessed:,} variants, so it was estimated.")
    has_dosages = any(source.fractional.any() for source in sources)
    in_file = (
        [plan.source_at(np.concatenate([part for p in pieces.values() for part in p.places]))]
        if deferred and plan.source_at
        else []
    )
    return Genotypes(
        standardise(table.select(*VARIANT_SCHEMA)),
        file.people,
        [*sources, *in_file],
        has_dosages or bool(in_file),  # Calls that are still in the file may be dosages.
        poor,
        unread,
        names_reference=table["names_reference"].to_numpy(),
        ends=table["end"].to_numpy(),
    )
