"""From the joint imputations of a score to one probability and an interval.

Sums run draw by draw, so that no bit of a person's result depends on how many others there are.
"""

import numpy as np

from genorisk.model.calibration import mean_of

DRAWS = 10
_T_95 = 2.262  # Student's t for ten rounds, since the paths of one round are not independent.


def ten_draws(paths: np.ndarray | None) -> np.ndarray | None:
    """Of a score's departures (paths, people), those that probabilities are averaged over: one from each round.

    Their own mean is noisier than that of all the paths, so they are moved onto that.
    """
    if paths is None:
        return None
    return mean_of(paths) + (paths[:DRAWS] - mean_of(paths[:DRAWS])) * np.sqrt(DRAWS / (DRAWS - 1))


def margin(paths: np.ndarray | None) -> np.ndarray | None:
    """How far a score would probably move had every variant been typed. Ten draws would miss the rarer outcomes."""
    if paths is None:
        return None
    return _T_95 * np.sqrt(mean_of((paths - mean_of(paths)) ** 2))
