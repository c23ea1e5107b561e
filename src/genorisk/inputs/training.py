"""What `train` and `compare` read before they fit."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from genorisk.cohort import Cohort
from genorisk.formats.gwas.catalog import Catalog
from genorisk.formats.tables.identities import read_people_list
from genorisk.inputs.cohort import CohortFiles, open_cohort
from genorisk.inputs.shortlists import read_catalog, with_shortlists
from genorisk.options.training import TrainOptions


def open_training_cohort(paths: Sequence[Path], options: TrainOptions, catalog: Catalog | None = None) -> CohortFiles:
    """With the columns that splits and subgroups need, and any candidate variants from outside."""
    catalog = catalog or read_catalog(options)
    needed = [name for name in (options.outer_folds, options.strata) if isinstance(name, str)]
    files = open_cohort(paths, options, needed, [options.by] if options.by else [])
    return replace(files, base=with_shortlists(files.base, options, catalog))


def listed_test_people(cohort: Cohort, options: TrainOptions) -> np.ndarray | None:
    """Those whom `--test-ids` holds out."""
    return read_people_list(options.test_ids, cohort.genotypes.people, cohort.ledger) if options.test_ids else None
