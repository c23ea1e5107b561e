"""From the joint imputations of a score to one probability and an interval.

Sums run draw by draw, so that no bit of a person's result depends on how many others there are.
"""

from collections.abc import Sequence

import numpy as np

from genorisk.model import RiskModel
from genorisk.regression import expit
from genorisk.transfer.scoring import Scored

DRAWS = 10
_T_95 = 2.262  # Student's t for ten rounds, since the paths of one round are not independent.


def drawn_log_odds(model: RiskModel, scored: Scored, log_odds: np.ndarray) -> np.ndarray:
    """(paths, people) around the expected `log_odds`; one row if nothing was imputed."""
    paths = log_odds[None]
    for weight, part in [(1.0, scored), *((model.terms[name], part) for name, part in scored.published.items())]:
        if part.departures is not None:
            paths = paths + weight * part.departures
    return paths


def ten_draws(paths: np.ndarray) -> np.ndarray:
    """The joint imputations that probabilities are averaged over, one from each round.

    Their own mean is noisier than that of all the paths, so they are moved onto that.
    """
    if len(paths) == 1:
        return paths
    return mean_of(paths) + (paths[:DRAWS] - mean_of(paths[:DRAWS])) * np.sqrt(DRAWS / (DRAWS - 1))


def mean_of(draws: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
    return sum(draws[1:], draws[0]) / len(draws)


def mean_log_odds(draws: np.ndarray) -> np.ndarray:
    """The log-odds of the average probability."""
    return draws[0] if len(draws) == 1 else np.log(mean_of(expit(draws))) - np.log(mean_of(expit(-draws)))


def interval(paths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where the value would probably lie had every variant been typed. Ten draws would miss the rarer outcomes."""
    centre = mean_of(paths)
    half_width = _T_95 * np.sqrt(mean_of((paths - centre) ** 2))
    return centre - half_width, centre + half_width
