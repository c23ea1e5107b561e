"""A score's distribution in each group, coarse enough to hold no person's value."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

FEWEST_SHOWN = 20
EVERYONE, UNLIKE_ANY = "everyone", "none"
LEVELS = (0.1, 0.25, 0.5, 0.75, 0.9)


@dataclass(frozen=True)
class Box:
    """`quantiles` are at `LEVELS`, each the mean of the five people nearest to it."""

    mean: float
    sd: float
    quantiles: list[float]

    @classmethod
    def of(cls, values: np.ndarray) -> Self:
        smoothed = np.convolve(np.sort(values), np.full(5, 0.2), "valid")
        places = (np.array(LEVELS) * len(values) - 2.5).round().clip(0, len(smoothed) - 1).astype(int)
        return cls(float(values.mean()), float(values.std(ddof=1)), smoothed[places].tolist())


@dataclass(frozen=True)
class Summary:
    """A group's scores, before and after adjustment for ancestry."""

    group: str
    size: int
    before: Box
    after: Box


def summarise(unadjusted: np.ndarray, z_score: np.ndarray, labels: pl.Series | None) -> tuple[Summary, ...]:
    """For everyone, and for each label that enough people have."""
    members = {EVERYONE: ~np.isnan(z_score)}
    if labels is not None and labels.n_unique() > 1:
        names = labels.drop_nulls().unique().sort()
        members |= {name: members[EVERYONE] & labels.eq_missing(name).to_numpy() for name in names}
    return tuple(
        Summary(name, int(own.sum()), Box.of(unadjusted[own]), Box.of(z_score[own]))
        for name, own in members.items()
        if own.sum() >= FEWEST_SHOWN
    )
