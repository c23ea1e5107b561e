"""Where a population's labelled groups lie on its axes, and which of them a person resembles."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

FEWEST_IN_GROUP = 10
UNLABELLED = "population"
_RAREST = 1e-3  # Someone whom every group would yield more rarely than this resembles none.
_MOST_SURPRISE = 12  # Of chi-square that the distance may add: related parents raise it too.
_INBREEDING = 0.07  # The distance that first cousins' child has in excess.
_AS_MEMBER = 6  # The chi-square that it costs to suppose that a person is in the population.
_PEOPLE_PER_CLUSTER = 60
_MOST_CLUSTERS = 30


@dataclass(frozen=True)
class Group:
    """A normal distribution on the axes.

    distance, distance_sd: a regression on the axes of the members' mean squared standardised genotype, and its error.
        An ancestry that no axis points to shows as an excess.
    """

    label: str
    size: int
    centre: list[float]
    covariance: list[list[float]]
    distance: list[float]
    distance_sd: float

    @classmethod
    def of(cls, label: str, coordinates: np.ndarray) -> Self:
        """From its members' coordinates, as `Axes.limits` describes them."""
        on_axes, (size, width) = coordinates[:, :-1], coordinates[:, :-1].shape
        deviations = on_axes - on_axes.mean(axis=0)
        covariance = deviations.T @ deviations / (size - 1)
        # Few people understate the spread in some directions, so the correlations are trusted only so far.
        doubt = width / (width + size)
        covariance = ((1 - doubt) * covariance + doubt * np.diag(np.diag(covariance))) * (1 + (width + 1) / size)
        distance = coordinates[:, -1] - coordinates[:, -1].mean()
        slopes = np.linalg.lstsq(covariance, deviations.T @ distance / (size - 1))[0]
        return cls(
            label=label,
            size=size,
            centre=on_axes.mean(axis=0).tolist(),
            covariance=covariance.tolist(),
            distance=[float(coordinates[:, -1].mean()), *slopes.tolist()],
            distance_sd=float(np.std(distance - deviations @ slopes) * np.sqrt((size + width) / size)),
        )

    def excess(self, coordinates: np.ndarray) -> np.ndarray:
        """How much greater each person's distance is than a member's would be at the same place."""
        expected = self.distance[0] + ((coordinates[:, :-1] - self.centre) * self.distance[1:]).sum(axis=1)
        return np.maximum(coordinates[:, -1] - expected, 0)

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


def most_similar(
    groups: list[Group], coordinates: np.ndarray, *, noise: np.ndarray, stretch: np.ndarray, called: np.ndarray
) -> pl.Series:
    """The label of the likeliest group among those that each person could belong to; null if there is none.

    Someone who is in the population as well helped to find its axes, and lands too far out by their `stretch`.
    """
    from scipy.special import chdtri

    on_axes, limit = coordinates[:, :-1], chdtri(len(noise) + 1, _RAREST)
    # Members lie a little closer together than newcomers would.
    sparseness = 1 / called - 0.5
    unlikeliness = np.full((len(groups) + 1, len(called)), np.finfo(float).max)
    for row, group in enumerate(groups, 1):
        squared, log_determinant = group.misfit(on_axes, noise, sparseness)
        squared = np.minimum(squared, group.misfit(on_axes / stretch, noise, sparseness)[0] + _AS_MEMBER)
        excess, error = group.excess(coordinates), max(group.distance_sd, 1e-6) / np.sqrt(called)
        squared += np.minimum((excess / error) ** 2, _MOST_SURPRISE)
        within = (squared <= limit) & (excess <= _INBREEDING + 3 * error)
        unlikeliness[row] = np.where(within, squared + log_determinant, np.inf)
    names = pl.Series("similar_to", [None, *(group.label for group in groups)], pl.String)
    return names.gather(unlikeliness.argmin(axis=0))
