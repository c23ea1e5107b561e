"""What results record about how they were made."""

import platform
from dataclasses import asdict
from math import isfinite
from typing import Any

import numba
import numpy as np

from genorisk.cohort import Cohort
from genorisk.cohort.kinship import DEGREE_NAMES, Kinship
from genorisk.version import __version__


def versions() -> dict[str, str]:
    return {
        "genorisk": __version__,
        "python": platform.python_version(),
        "numpy": np.__version__,
        "numba": numba.__version__,
    }


def cohort_account(cohort: Cohort, kinship: Kinship | None, dropped: dict[str, int]) -> dict[str, Any]:
    """Where every person and variant went, for a results file."""
    dropped = cohort.set_aside | dropped
    relatives = None
    if kinship is not None:
        counts = np.bincount(kinship.degrees, minlength=3)[: 0 if kinship.degree is None else kinship.degree + 1]
        relatives = {
            "detectable": None if kinship.degree is None else DEGREE_NAMES[kinship.degree],
            "pairs": dict(zip(DEGREE_NAMES, counts.tolist(), strict=False)),
            "variants": kinship.n_variants,
            "noise": kinship.noise if isfinite(kinship.noise) else None,
        }
    return {
        "people": {"read": cohort.genotypes.n_people, "left_out": [asdict(loss) for loss in cohort.ledger.losses]},
        "variants": {
            "read": cohort.genotypes.n_variants,
            "dropped": dropped,
            "passed": cohort.genotypes.n_variants - sum(dropped.values()),
        },
        "relatives": relatives,
        "notes": cohort.ledger.notes,
        "cautions": cohort.ledger.cautions,
    }
