"""What results record about how they were made."""

import platform
from dataclasses import asdict, dataclass
from math import isfinite
from typing import Any, Self

import numba
import numpy as np

from genorisk.cohort import Cohort
from genorisk.cohort.kinship import DEGREE_NAMES, Kinship
from genorisk.ledger import Ledger
from genorisk.version import __version__


def versions() -> dict[str, str]:
    return {
        "genorisk": __version__,
        "python": platform.python_version(),
        "numpy": np.__version__,
        "numba": numba.__version__,
    }


@dataclass(frozen=True)
class Relatives:
    """`detectable` is the furthest degree that the `variants` can tell, and `pairs` counts each degree up to it."""

    detectable: str | None
    pairs: dict[str, int]
    variants: int
    noise: float | None

    @classmethod
    def of(cls, kinship: Kinship) -> Self:
        counts = np.bincount(kinship.degrees, minlength=3)[: 0 if kinship.degree is None else kinship.degree + 1]
        return cls(
            detectable=None if kinship.degree is None else DEGREE_NAMES[kinship.degree],
            pairs=dict(zip(DEGREE_NAMES, counts.tolist(), strict=False)),
            variants=kinship.n_variants,
            noise=kinship.noise if isfinite(kinship.noise) else None,
        )


@dataclass(frozen=True)
class Account:
    """Where every person and variant went. `outcome` is the kind, and `dropped` counts variants by reason."""

    outcome: str
    people_read: int
    variants_read: int
    dropped: dict[str, int]
    relatives: Relatives | None
    ledger: Ledger

    @classmethod
    def of(cls, cohort: Cohort, kinship: Kinship | None, dropped: dict[str, int]) -> Self:
        return cls(
            outcome=cohort.outcome.kind,
            people_read=cohort.genotypes.n_people,
            variants_read=cohort.genotypes.n_variants,
            dropped=cohort.set_aside | dropped,
            relatives=None if kinship is None else Relatives.of(kinship),
            ledger=cohort.ledger,
        )

    @property
    def variants_passed(self) -> int:
        return self.variants_read - sum(self.dropped.values())

    def as_json(self) -> dict[str, Any]:
        return {
            "people": {"read": self.people_read, "left_out": [asdict(loss) for loss in self.ledger.losses]},
            "variants": {"read": self.variants_read, "dropped": self.dropped, "passed": self.variants_passed},
            "relatives": self.relatives and asdict(self.relatives),
            "notes": self.ledger.notes,
            "cautions": self.ledger.cautions,
        }
