"""Options that say how a model is fitted."""

from dataclasses import dataclass
from pathlib import Path

from genorisk.options.base import Options, option
from genorisk.options.cohort import CohortOptions
from genorisk.options.values import (
    list_of,
    number,
    one_of,
    path,
    whole,
)

METHODS = ("auto", "lasso", "enet")
MOST_PRESELECTED = 20_000


@dataclass(frozen=True, kw_only=True)
class Fitting(Options):
    """Fitting"""

    method: str = option("auto", one_of(*METHODS), "NAME", f"One of {', '.join(METHODS)}.")
    top: tuple[int, ...] = option(
        (), list_of(whole(1, MOST_PRESELECTED)), "N,N", "Pre-selection sizes to tune over. Default: 1 to 2,000."
    )
    mixing: tuple[float, ...] = option(
        (1.0, 0.5, 0.2), list_of(number(0.01, 1)), "X,X", "Elastic-net mixings to tune over; 1 is the lasso."
    )
    folds: int = option(10, whole(2, 50), "K", "Cross-validation folds.")


@dataclass(frozen=True, kw_only=True)
class ModelOptions(CohortOptions, Fitting):
    """Matched designs"""

    strata: str | None = option(None, str, "COLUMN", "The column that controls were matched on; see --prevalence.")


@dataclass(frozen=True, kw_only=True)
class Splitting(Options):
    """Held-out people"""

    test_fraction: float | None = option(
        None, number(0, 0.9), "X", "Share held out. Default: 0.2. 0 trains on everyone."
    )
    test_ids: Path | None = option(None, path, "FILE", "The people to hold out (IID, or FID and IID, a line).")
