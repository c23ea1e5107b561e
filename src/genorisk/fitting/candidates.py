"""What a method hands to the tuner."""

from collections.abc import Generator
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Models:
    """Some linear models, all fitted to one set of people on one list of variants.

    weights: (models, variants), per copy of the counted allele, centred on 2·`frequency`.
    unpenalised: (models, columns of the design).
    scores: (models, people), the genetic part of the log-odds, for members and non-members alike.
    """

    rows: np.ndarray
    frequency: np.ndarray
    weights: np.ndarray
    unpenalised: np.ndarray
    scores: np.ndarray


@dataclass(frozen=True)
class Stretch:
    """The next few settings along a path, with their models in each training set."""

    settings: list[dict[str, Any]]
    by_set: list[Models]


@dataclass(frozen=True)
class Path:
    """Candidates of growing complexity, computed only as far as the tuner reads them."""

    settings: dict[str, Any]
    stretches: Generator[Stretch, None, None]
    may_stop_early: bool = True
