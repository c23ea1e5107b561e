"""Random splits that keep families whole and are balanced on the outcome and ancestry."""

import numpy as np

from genorisk.cohort.cohort import Cohort

_MOST_CELLS = 16
_PEOPLE_PER_CELL = 100


def split_people(
    cohort: Cohort,
    people: np.ndarray,
    components: np.ndarray,
    shares: np.ndarray,
    random: np.random.Generator,
    strata: np.ndarray | None = None,
) -> np.ndarray:
    """The part that each listed person falls in. `components` has a row for each of them.

    `strata`, for everyone in the file, take the place of the outcome's.
    """
    by_id = np.argsort(cohort.id_rank[people])
    shuffled = by_id[random.permutation(len(people))]
    strata = cohort.outcome.take(people).strata if strata is None else strata[people]
    strata = (strata * _MOST_CELLS + _ancestry_cells(components))[shuffled]
    _, first, family, sizes = np.unique(
        cohort.families[people[shuffled]], return_index=True, return_inverse=True, return_counts=True
    )
    parts = np.full(len(people), -1)
    # Room is what each part still lacks of each stratum. Families go first, the largest leading.
    wanted = np.outer(np.bincount(strata), shares)
    room = wanted.copy()
    members = np.split(np.argsort(family, kind="stable"), np.cumsum(sizes)[:-1]) if sizes.max() > 1 else []
    for index in np.lexsort((first, -sizes))[: (sizes > 1).sum()]:
        within = strata[members[index]]
        parts[members[index]] = part = np.argmax((room[within] / wanted[within]).sum(axis=0))
        np.subtract.at(room[:, part], within, 1)
    owed = np.zeros(len(shares))
    for stratum in np.unique(strata):
        singles = np.flatnonzero((strata == stratum) & (parts < 0))
        counts = _apportion(len(singles), room[stratum] + owed)
        parts[singles] = np.repeat(np.arange(len(shares)), counts)
        owed += room[stratum] - counts
    return parts[np.argsort(shuffled)]


def _apportion(total: int, claims: np.ndarray) -> np.ndarray:
    """Whole numbers that sum to `total`, by largest remainder."""
    claims = np.maximum(claims, 1e-9)
    exact = total * claims / claims.sum()
    counts = np.floor(exact).astype(int)
    counts[np.argsort(counts - exact, kind="stable")[: total - counts.sum()]] += 1
    return counts


def _ancestry_cells(components: np.ndarray) -> np.ndarray:
    """Groups of similar ancestry: the most spread-out cell is cut at its mean, again and again."""
    cells = np.zeros(len(components), int)
    if components.shape[1]:
        for new in range(1, min(_MOST_CELLS, max(2, len(components) // _PEOPLE_PER_CELL))):
            spread = np.array([components[cells == c].var(axis=0) * (cells == c).sum() for c in range(new)])
            if spread.max() < 1e-9:
                break
            cell, axis = np.unravel_index(spread.argmax(), spread.shape)
            cells[(cells == cell) & (components[:, axis] > components[cells == cell, axis].mean())] = new
    return cells
