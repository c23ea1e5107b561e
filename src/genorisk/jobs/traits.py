"""Running a command for one trait, or for each of several."""

import logging
import re
import shutil
import unicodedata
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Generic, TypeVar

import numpy as np
import polars as pl

from genorisk.cohort import Cohort
from genorisk.errors import InputError
from genorisk.formats.text import write_table
from genorisk.inputs.cohort import CohortFiles
from genorisk.inputs.traits import several_traits
from genorisk.jobs.result import Result
from genorisk.options.cohort import QcOptions
from genorisk.options.training import TrainOptions
from genorisk.report.traits import TraitSummary, traits_report
from genorisk.runtime.forks import fork_safe
from genorisk.studies.traits import measure_shared

if TYPE_CHECKING:
    from genorisk.report.document import Document

Chosen = TypeVar("Chosen", bound=QcOptions | TrainOptions)
Found = TypeVar("Found", bound="OneTraitResult")

_LONGEST_FOLDER = 60
_RESERVED = re.compile(r"figures|con|prn|aux|nul|com\d|lpt\d")  # Our own, and those of Windows' shared drives.
_log = logging.getLogger("genorisk")


@dataclass(frozen=True)
class Trait(Generic[Chosen]):
    """One trait's work. `listed` marks `--test-ids`. Its results are written in `folder`, which becomes `out`."""

    cohort: Cohort
    options: Chosen
    listed: np.ndarray | None
    folder: Path | None
    out: Path | None


class OneTraitResult(Result):
    @abstractmethod
    def beside_others(self) -> TraitSummary:
        """What a table of several traits says of this one."""


class TraitResults(Result, Mapping[str, Found]):
    """Each trait's result by its name. `table` is what `traits.tsv` holds, and `failed` says why others have none."""

    def __init__(
        self, found: dict[str, Found], failed: dict[str, str], folders: dict[str, str], out: Path | None
    ) -> None:
        self._found, self.failed, self.out = found, failed, out
        self._summaries = summaries = {name: result.beside_others() for name, result in found.items()}
        rows = [
            {"trait": name, "folder": folder, **summaries[name].columns} if name in found else {"trait": name}
            for name, folder in folders.items()
        ]
        problems = pl.Series([failed.get(name) for name in folders], dtype=pl.String)
        self.table = pl.DataFrame(rows, infer_schema_length=None).fill_nan(None).with_columns(problem=problems)
        self.metrics = {"traits": self.table.to_dicts(), "cautions": [*_absences(failed), *_gathered_cautions(found)]}

    def __getitem__(self, name: str) -> Found:
        if name in self.failed:
            raise KeyError(f"{name} has no result. {self.failed[name]}")
        return self._found[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._found)

    def __len__(self) -> int:
        return len(self._found)

    def verdict(self) -> list[str]:
        lines = [f"{name}: {summary.sentence}" for name, summary in self._summaries.items()]
        return [f"Traits with a result: {len(self):,} of {len(self.table):,}.", *lines]

    def document(self) -> "Document":
        return traits_report(self._summaries, self.table, self.verdict()[0], self.metrics["cautions"])

    @fork_safe
    def summary(self) -> str:
        where = [f"Results are in {self.out}, with a folder for each trait"] if self.out else []
        return "\n".join([*self.verdict(), *self._cautions(), *where])


def for_each_trait(
    run: Callable[[Trait[Chosen]], Found],
    files: CohortFiles,
    options: Chosen,
    folder: Path | None,
    out: Path | None,
    listed: np.ndarray | None = None,
) -> Found | TraitResults[Found]:
    """`run` the trait; or, if there are several, each in a folder of its own, on the work that they share."""
    chosen = several_traits(options, files.tables)
    if chosen is None:
        return run(Trait(files.cohort(options), options, listed, folder, out))
    cohorts, found, failed = {}, {}, dict[str, str]()
    for name, own in chosen.items():
        with _going_on(name, failed):
            cohorts[name] = files.cohort(own)
    shared = measure_shared(list(cohorts.values()), listed, options) if cohorts else None
    folders = folder_names(chosen)
    for name, cohort in cohorts.items():
        own_folder, own_out = (place and place / folders[name] for place in (folder, out))
        cohort.ledger.note(
            f"This trait was one of several: to repeat the run, give --trait {options.trait}. Sample QC, kinship and "
            "any random split were found once, among the people who have any of them."
        )
        with _going_on(name, failed, own_folder):
            found[name] = run(Trait(replace(cohort, shared=shared), chosen[name], listed, own_folder, own_out))
    if not found:
        raise InputError(_why_none(failed))
    results = TraitResults(found, failed, folders, out)
    if options.quiet:  # It prints errors, and these are.
        for absence in _absences(failed):
            _log.warning("genorisk: %s", absence)
    if folder:
        write_table(results.table, folder / "traits.tsv")
        results.write_summaries(folder, not options.no_report)
    return results


@contextmanager
def _going_on(name: str, failed: dict[str, str], folder: Path | None = None) -> Iterator[None]:
    """A mistake in one trait's input is recorded, and leaves nothing of that trait behind."""
    if folder:
        folder.mkdir()
    try:
        yield
    except InputError as error:
        failed[name] = str(error)
        if folder:
            shutil.rmtree(folder)


def _absences(failed: dict[str, str]) -> list[str]:
    return [f"{name} has no result. {reason}" for name, reason in failed.items()]


def _gathered_cautions(found: Mapping[str, Result]) -> list[str]:
    """Each once, after the traits that it concerns unless those are all."""
    concerned: dict[str, list[str]] = {}
    for name, result in found.items():
        for caution in result.metrics["cautions"]:
            concerned.setdefault(caution, []).append(name)
    return [
        text if len(names) == len(found) > 1 else f"{', '.join(names)}: {text}" for text, names in concerned.items()
    ]


def _why_none(failed: dict[str, str]) -> str:
    if len(reasons := set(failed.values())) == 1:
        return reasons.pop()
    return "\n".join(["No trait has a result.", *(f"{name}: {reason}" for name, reason in failed.items())])


def folder_names(traits: Iterable[str]) -> dict[str, str]:
    """ASCII letters, digits, - and _, and distinct even where a file system ignores case."""
    folders: dict[str, str] = {}
    for trait in traits:
        plain = unicodedata.normalize("NFKD", trait).encode("ascii", "ignore").decode()
        stem = re.sub(r"[^\w-]+", "_", plain)[:_LONGEST_FOLDER].strip("_-") or "trait"
        taken, name, number = {folder.lower() for folder in folders.values()}, stem, 1
        while name.lower() in taken or _RESERVED.fullmatch(name.lower()):
            number += 1
            name = f"{stem}_{number}"
        folders[trait] = name
    return folders
