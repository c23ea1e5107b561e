"""What a method hands to the tuner, and what the tuner hands back."""

from collections.abc import Generator
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np


@dataclass(frozen=True)
class Models:
    """Some linear models, all fitted to one set of people on one list of variants.

    weights: (models, variants), per copy of the counted allele, centred on 2·`frequency`.
    unpenalised: (models, columns of the design).
    scores: (models, people), the variants' part of the linear predictor, for members and non-members alike.
    per_variant, details: what else the method found, for the model's table and for `metrics.json`.
    stalled: a solver did not converge, so the last model that it reached stands for the later ones.
    """

    rows: np.ndarray
    frequency: np.ndarray
    weights: np.ndarray
    unpenalised: np.ndarray
    scores: np.ndarray
    per_variant: dict[str, np.ndarray] = field(default_factory=dict)
    details: dict[str, Any] = field(default_factory=dict)
    stalled: bool = False

    def one(self, index: int) -> Self:
        """One of the models, on just the variants that it uses."""
        used, only = np.flatnonzero(self.weights[index]), [index]
        per_variant = {name: values[used] for name, values in self.per_variant.items()}
        weights, scores = self.weights[index, used][None], self.scores[only].astype(float)
        return type(self)(
            self.rows[used], self.frequency[used], weights, self.unpenalised[only], scores, per_variant, self.details
        )


@dataclass(frozen=True)
class Batch:
    """The next few settings along a path, with their models in each training set."""

    settings: list[dict[str, Any]]
    by_set: list[Models]


Batches = Generator[Batch, None, None]


@dataclass(frozen=True)
class Path:
    """Candidates of growing complexity, computed only as far as the tuner reads them.

    patience: how many steps past the best the tuner must look before it may stop; None for all.
    scale_free: the weights are only relative, so the tuner fits their scale out of fold.
    shrunk: a penalty shrinks the weights, so the tuner allows for the calibration that will undo that.
    """

    settings: dict[str, Any]
    batches: Batches
    patience: int | None = 3
    scale_free: bool = False
    shrunk: bool = False


def single(settings: dict[str, Any], by_set: list[Models]) -> Path:
    """The path of a method with nothing to tune."""
    return Path(settings, (batch for batch in [Batch([{}], by_set)]))


@dataclass(frozen=True)
class Candidate:
    """One setting: its `final` model on all training people, and what its fold models said.

    score, offset: each person's linear predictor from variants and from the rest, by the fold model that left them out.
    fold_rows: the variants that each fold's model uses.
    """

    settings: dict[str, Any]
    final: Models
    score: np.ndarray
    offset: np.ndarray
    loglik: float
    fold_rows: list[np.ndarray]


@dataclass(frozen=True)
class Tuning:
    """The choice, the best candidate of each path, and a row of `curve` for every candidate tried.

    stalled: how many paths ended early because a solver did not converge.
    """

    best: Candidate
    leaders: list[Candidate]
    curve: list[dict[str, Any]]
    stalled: int = 0
