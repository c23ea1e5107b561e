"""The people behind a model: recording them when it is made, and finding them again."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from genorisk.cohort import Cohort
from genorisk.errors import InputError
from genorisk.formats.genotypes.genotype_files import open_genotypes
from genorisk.formats.model.training_record import RecordedCohort, TrainingRecord, write_record
from genorisk.formats.tables.identities import read_people_list
from genorisk.ledger import Ledger
from genorisk.model import RiskModel
from genorisk.options.cohort import CohortOptions, Reading
from genorisk.options.external import ValidateOptions
from genorisk.options.in_memory import InMemory
from genorisk.studies.description import characteristics
from genorisk.studies.validation.overlap import TrainingPeople

_REMEDY = "name the training genotypes with --training"


def record_people(
    cohort: Cohort,
    paths: Sequence[Path],
    options: CohortOptions,
    folder: Path,
    out: Path,
    earlier: TrainingRecord | None = None,
) -> None:
    """Leave the private record beside the model in `folder`. Genotypes held in memory cannot be pointed to."""
    if any(isinstance(path, InMemory) for path in paths):
        return
    people = np.flatnonzero(cohort.included)
    used = RecordedCohort(paths, options.sample, cohort.genotypes.people[people])
    if earlier:
        record = replace(earlier, cohorts=[*earlier.cohorts, used])
    else:
        record = TrainingRecord([used], characteristics(cohort, {"training": people}, options.covariates))
    write_record(record, folder, out)


def find_training_people(
    model: RiskModel | None, record: TrainingRecord | None, options: ValidateOptions
) -> tuple[list[TrainingPeople] | str, TrainingRecord | None]:
    """The people to look for, or why there are none; and a record of them that a recalibrated model can carry on."""
    if options.training:
        genotypes = open_genotypes(options.training, Ledger(), Reading(scratch=options.scratch))
        used = np.ones(genotypes.n_people, bool)
        if options.training_remove:
            used = ~read_people_list(options.training_remove, genotypes.people, Ledger())
        if not used.any():
            raise InputError("--training-remove leaves nobody of --training.")
        named = RecordedCohort(options.training, None, genotypes.people.filter(used))
        given = TrainingRecord([named], record.characteristics if record else pl.DataFrame())
        return [TrainingPeople(genotypes, np.flatnonzero(used))], given
    if options.training_remove:
        raise InputError("--training-remove lists people of --training. Give that too.")
    if record is None:
        why = "the model is not in its run folder" if model and model.calibration else "the score was made elsewhere"
        return f"{why}; {_REMEDY}", None
    found = []
    for cohort in record.cohorts:
        try:
            genotypes = open_genotypes(
                cohort.genotypes, Ledger(), Reading(sample=cohort.sample, scratch=options.scratch)
            )
        except InputError:
            return f"the training genotypes, {cohort.genotypes[0].name}, can no longer be read; {_REMEDY}", record
        people = genotypes.people.with_row_index().join(cohort.people, on=["fid", "iid"], how="semi")["index"].sort()
        if len(people) < len(cohort.people):
            return f"{cohort.genotypes[0].name} no longer holds all the training people; {_REMEDY}", record
        found.append(TrainingPeople(genotypes, people.to_numpy().astype(int)))
    return found, record
