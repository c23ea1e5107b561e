"""Where a population's labelled groups lie on its axes, and which of them a person resembles."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

FEWEST_IN_GROUP = 10
UNLABELLED = "population"
_RAREST = 1e-6  # Someone whom every group would yield more rarely than this resembles none.
_PEOPLE_PER_CLUSTER = 60
_MOST_CLUSTERS = 30


@dataclass(frozen=True)
class Group:
    """A normal distribution on the axes.

    farthest: the most that a member's mean squared standardised genotype should be. It exposes an ancestry that no
        axis points to.
    """

    label: str
    size: int
    centre: list[float]
    covariance: list[list[float]]
    farthest: float

    @classmethod
    def of(cls, label: str, coordinates: np.ndarray) -> Self:
        """From its members' coordinates, as `Axes.limits` describes them."""
        on_axes, (size, width) = coordinates[:, :-1], coordinates[:, :-1].shape
        deviations = on_axes - on_axes.mean(axis=0)
        covariance = deviations.T @ deviations / (size - 1)
        # Few people understate the spread in some directions, so the correlations are trusted only so far.
        doubt = width / (width + size)
        covariance = ((1 - doubt) * covariance + doubt * np.diag(np.diag(covariance))) * (1 + (width + 1) / size)
        distance = coordinates[:, -1]
        farthest = distance.mean() + 5 * distance.std(ddof=1)
        return cls(label, size, on_axes.mean(axis=0).tolist(), covariance.tolist(), float(farthest))

    def misfit(self, on_axes: np.ndarray, noise: np.ndarray, sparseness: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each person's squared Mahalanobis distance, and the log determinant of the covariance behind it.

        Projection adds each axis's `noise` times the person's `sparseness` to the group's own covariance.
        """
        unit = np.sqrt(noise)
        values, vectors = np.linalg.eigh(np.reshape(self.covariance, (len(unit), len(unit))) / np.outer(unit, unit))
        rotated = np.einsum("pk,kj->pj", (on_axes - self.centre) / unit, vectors)
        variance = values.clip(min=0) + sparseness[:, None]
        return (rotated**2 / variance).sum(axis=1), np.log(variance).sum(axis=1)


def find_groups(coordinates: np.ndarray, labels: pl.Series | None) -> list[Group]:
    """Without labels, clusters under one name stand in, so that someone far from everyone can still be told."""
    if labels is None:
        return [Group.of(UNLABELLED, coordinates[members]) for members in _clusters(coordinates[:, :-1])]
    members = {label: labels.eq_missing(label).to_numpy() for label in labels.drop_nulls().unique().sort()}
    return [Group.of(name, coordinates[own]) for name, own in members.items() if own.sum() >= FEWEST_IN_GROUP]


def _clusters(on_axes: np.ndarray) -> list[np.ndarray]:
    from scipy.cluster.hierarchy import fcluster, ward

    count = min(len(on_axes) // _PEOPLE_PER_CLUSTER, _MOST_CLUSTERS, 2 * on_axes.shape[1] + 1)
    everyone = [np.arange(len(on_axes))]
    if count < 2:
        return everyone
    sample = everyone[0][:: -(-len(on_axes) // 5000)]  # Ward's method holds every pair.
    cluster = fcluster(ward(on_axes[sample]), count, "maxclust")
    found = [sample[cluster == number] for number in np.unique(cluster)]
    return [members for members in found if len(members) >= FEWEST_IN_GROUP] or everyone


def most_similar(groups: list[Group], coordinates: np.ndarray, noise: np.ndarray, called: np.ndarray) -> pl.Series:
    """The label of the likeliest group among those that each person could belong to; null if there is none."""
    from scipy.special import chdtri

    on_axes, distance = coordinates[:, :-1], coordinates[:, -1]
    limit = chdtri(len(noise), _RAREST) if len(noise) else np.inf
    # Members helped to find the axes, and so lie a little closer together than newcomers would.
    sparseness = 1 / called - 0.5
    unlikeliness = np.full((len(groups) + 1, len(called)), np.finfo(float).max)
    for row, group in enumerate(groups, 1):
        squared, log_determinant = group.misfit(on_axes, noise, sparseness)
        within = (squared <= limit) & (distance <= group.farthest * (1 + 0.02 / np.sqrt(called)))
        unlikeliness[row] = np.where(within, squared + log_determinant, np.inf)
    names = pl.Series("similar_to", [None, *(group.label for group in groups)], pl.String)
    return names.gather(unlikeliness.argmin(axis=0))
