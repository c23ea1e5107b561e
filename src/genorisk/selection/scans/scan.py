"""What the scan of every kind of outcome supplies."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from genorisk.genotypes.levels import MISSING, PER_ALLELE

_MOST_PROJECTIONS = 30


class Shape(NamedTuple):
    """Skewness and excess kurtosis: of one distribution, or of one for each variant."""

    skewness: Any
    kurtosis: Any

    @classmethod
    def of(cls, values: np.ndarray, shares: np.ndarray | None = None) -> Self:
        """Along the last axis. By default the values are equally likely."""
        weights = 1 / values.shape[-1] if shares is None else shares
        centred = values - (weights * values).sum(axis=-1, keepdims=True)
        squares = weights * centred * centred
        variance = np.maximum(squares.sum(axis=-1), 1e-30)
        third, fourth = (squares * centred).sum(axis=-1), (squares * centred * centred).sum(axis=-1)
        return cls(third / variance**1.5, fourth / variance**2 - 3)


@dataclass(frozen=True)
class Estimates:
    """For each variant; NaN where the covariates determine it. `firth` marks those whose ordinary fit ran off."""

    beta: np.ndarray
    error: np.ndarray
    firth: np.ndarray


@dataclass(frozen=True, eq=False)
class Scan(ABC):
    """A model without variants, ready to take each in turn. People with a missing call are left out, as in PLINK.

    `levels` are always (variants, people), and a `log_p` is −log10 of a two-sided p-value.

    name: of the regression, as the `test` column of results has it.
    ratio: the name of exp(beta), where that means something.
    basis: float32 (k, people), the covariates, rotated so that their information matrix is the identity.
    residual: each person's, from that model.
    separated: whether a ridge keeps the covariates' weights finite.
    """

    name: ClassVar[str]
    ratio: ClassVar[str | None] = None

    basis: np.ndarray
    residual: np.ndarray
    separated: bool

    @cached_property
    def shape(self) -> Shape:
        """Of a person's term in a score."""
        return Shape.of(self.residual)

    @abstractmethod
    def estimate(self, levels: np.ndarray, frequency: np.ndarray) -> Estimates: ...

    def wald_log_p(self, z: np.ndarray, n_called: np.ndarray) -> np.ndarray:
        return normal_log_p(z)

    @abstractmethod
    def saddlepoint_log_p(self, levels: np.ndarray, frequency: np.ndarray) -> np.ndarray:
        """The score test, referred to the score's own distribution and not to a normal one. NaN in the bulk."""


def normal_log_p(z: np.ndarray) -> np.ndarray:
    from scipy.special import log_ndtr

    return np.abs(log_ndtr(-np.abs(z)) + np.log(2)) / np.log(10)


def centres_of(frequency: np.ndarray) -> np.ndarray:
    """Each variant's mean level."""
    return (2 * PER_ALLELE * frequency).astype(np.float32)


def adjusted(values: np.ndarray, levels: np.ndarray, basis: np.ndarray, weights: np.ndarray | float) -> np.ndarray:
    """float32 (variants, people): `values` less their regression on the covariates among the called, and 0 elsewhere.

    `basis` is orthonormal under `weights` among everyone. So each projection leaves only about the missing share of
    what the one before left, and no system need be solved for each variant.
    """
    called, weighted = levels != MISSING, (basis * weights).astype(np.float32)
    values = values * called
    size = np.sqrt((values * values) @ np.broadcast_to(weights, levels.shape[1]).astype(np.float32))
    for _ in range(_MOST_PROJECTIONS):
        along = values @ weighted.T
        if (np.abs(along).max(axis=1, initial=0) <= 1e-4 * size).all():
            break
        values -= (along @ basis) * called
    return values
