"""The private record in a run folder: who a model was made from, and where their genotypes are.

It holds IDs and paths, so it is never part of the model or the report.
"""

import hashlib
import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from genorisk.errors import InputError
from genorisk.formats.genotypes.genotype_files import files_of
from genorisk.formats.model.model_file import FILE_NAME as MODEL_NAME

FILE_NAME = "training.private.json"
_WARNING = "Holds sample IDs and paths. Share the model and the report, but not this file."


@dataclass(frozen=True)
class RecordedCohort:
    """`people` has `fid` and `iid`. `sample` is the .sample file of a BGEN, if one was named."""

    genotypes: Sequence[Path]
    sample: Path | None
    people: pl.DataFrame


@dataclass(frozen=True)
class TrainingRecord:
    """`cohorts` are the training one and any that the model was recalibrated on; `characteristics` are the first's."""

    cohorts: Sequence[RecordedCohort]
    characteristics: pl.DataFrame


def write_record(record: TrainingRecord, folder: Path, out: Path) -> None:
    """Beside the model in `folder`, which will be called `out`."""

    def both_ways(path: Path) -> list[str]:
        return [str(path.resolve()), os.path.relpath(path.resolve(), out.resolve())]

    cohorts = [
        {
            "genotypes": [both_ways(files_of([path])[0]) for path in cohort.genotypes],
            "sample": cohort.sample and both_ways(cohort.sample),
            "people": cohort.people.select("fid", "iid").to_dict(as_series=False),
        }
        for cohort in record.cohorts
    ]
    document = {
        "warning": _WARNING,
        "model_sha256": _digest(folder / MODEL_NAME),
        "characteristics": record.characteristics.to_dict(as_series=False),
        "cohorts": cohorts,
    }
    (folder / FILE_NAME).write_text(json.dumps(document) + "\n", encoding="utf-8")


def read_record(model: Path) -> TrainingRecord | None:
    """The record beside a model file; None if there is none, or it is another model's."""
    path = model.resolve().with_name(FILE_NAME)
    if not path.is_file():
        return None

    def found(ways: list[str]) -> Path:
        """Where the file was or, if it has moved along with the run folder, where it is now."""
        return next((place for place in (path.parent / way for way in ways) if place.exists()), Path(ways[0]))

    try:
        document: dict[str, Any] = json.loads(path.read_bytes())
        if document["model_sha256"] != _digest(model):
            return None
        cohorts = [
            RecordedCohort(
                [found(ways) for ways in cohort["genotypes"]],
                cohort["sample"] and found(cohort["sample"]),
                pl.DataFrame(cohort["people"], {"fid": pl.String, "iid": pl.String}),
            )
            for cohort in document["cohorts"]
        ]
        return TrainingRecord(cohorts, pl.DataFrame(document["characteristics"]))
    except (LookupError, TypeError, ValueError, pl.exceptions.PolarsError):
        raise InputError(f"{path} is damaged. Remove it, and name the training genotypes with --training.") from None


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
