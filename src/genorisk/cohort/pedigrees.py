"""Cut a pedigree that is too large for one side of a split into families, by leaving out people who link them."""

import heapq
from collections import defaultdict

import numpy as np

from genorisk.cohort.kinship import connected

_SMALL = 20
_WORTH_CUTTING = 0.1
_PIECE_SHARES = (0.02, 0.05, 0.1)
_FEW_LOST = 0.05
MOST_IN_ONE_FAMILY = 0.3


def largest_family(n_people: int, pairs: np.ndarray) -> int:
    return int(np.bincount(connected(n_people, pairs)).max())


def bridging_people(pairs: np.ndarray, included: np.ndarray, rank: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """Whom to leave out. Those `kept` never are, and `rank` breaks ties. Status plays no part.

    Small families give more even folds and better intervals, but larger ones cost fewer people.
    """
    labels, n_included = connected(len(included), pairs), included.sum()
    oversized = np.bincount(labels)[labels] > max(_SMALL, _WORTH_CUTTING * n_included)
    relatives: dict[int, set[int]] = defaultdict(set)
    for a, b in pairs[oversized[pairs[:, 0]]].tolist():
        relatives[a].add(b)
        relatives[b].add(a)
    cuts = []
    for share in _PIECE_SHARES:
        cuts.append(_cut(relatives, max(_SMALL, int(share * n_included)), rank) & ~kept)
        if cuts[-1].sum() <= _FEW_LOST * n_included:
            break
    return min(cuts, key=np.count_nonzero)


def _cut(relatives: dict[int, set[int]], size: int, rank: np.ndarray) -> np.ndarray:
    """Grow a family from the least connected person, leave out its border, and start again."""
    free, bridging = set(relatives), np.zeros(len(rank), bool)
    for seed in sorted(relatives, key=lambda person: (len(relatives[person]), rank[person])):
        if seed in free:
            family = _grow(seed, relatives, free, size, rank)
            border = (set().union(*(relatives[person] for person in family)) & free) - family
            free -= family | border
            bridging[list(border)] = True
    return bridging


def _grow(seed: int, relatives: dict[int, set[int]], free: set[int], size: int, rank: np.ndarray) -> set[int]:
    """Up to `size` free people, stopping where the border is smallest for their number."""
    order: list[int] = []
    reached, unseen = {seed}, {seed: len(relatives[seed] & free)}  # Each border person's relatives beyond the border.
    queue, best = [(unseen[seed], rank[seed], seed)], (np.inf, 0)
    while unseen and len(order) < size:
        count, _, person = heapq.heappop(queue)
        if unseen.get(person) != count:
            continue
        del unseen[person]
        order.append(person)
        for new in (relatives[person] & free) - reached:
            reached.add(new)
            unseen[new] = len((relatives[new] & free) - reached)
            heapq.heappush(queue, (unseen[new], rank[new], new))
            for other in relatives[new] & unseen.keys():
                unseen[other] -= 1
                heapq.heappush(queue, (unseen[other], rank[other], other))
        best = min(best, (len(unseen) / len(order), -len(order)))
    return set(order[: -best[1]])
