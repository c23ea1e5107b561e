"""Harrell's C: of the pairs in which one person had the event while the other was at risk, the share ranked rightly."""

import numpy as np

from genorisk.outcomes.survival.outcome import Survival
from genorisk.runtime.jit import kernel


def c_index(outcome: Survival, values: np.ndarray, fold: np.ndarray) -> tuple[float, np.ndarray]:
    """C, NaN without a pair, and each person's influence on it. Only people of one fold are compared."""
    concordant, comparable = np.zeros((2, len(values)))
    for members in (fold == number for number in np.unique(fold)):
        concordant[members], comparable[members] = _pairs(outcome.take(members), values[members])
    if not comparable.any():
        return np.nan, comparable
    share = float(concordant.sum() / comparable.sum())
    return share, (concordant - share * comparable) / (comparable.sum() / 2)


def _pairs(outcome: Survival, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How many concordant pairs, and how many comparable ones, each person is in.

    As in R's `concordance`, equal values count half, two events at one time are no pair, and someone censored at
    the time of an event outlived it. It takes O(n log n).
    """
    entry, time, event = outcome.entry, outcome.time, outcome.event
    # Events take even places in time, and the ends of each person's span of comparisons the odd places between.
    entered, left = 2 * np.unique(np.r_[entry, time], return_inverse=True)[1].reshape(2, -1)
    opens, closes = entered + 1, np.where(event, left - 1, left + 1)
    ranks = np.unique(values, return_inverse=True)[1]
    cases = (left[event], ranks[event])

    # As the one who outlives: the events within the person's span, and those of them with a lower value.
    comparable, lower = _earlier(*cases, closes, ranks) - _earlier(*cases, opens, ranks)
    concordant = comparable - lower
    # As the case: the spans that have opened and not closed.
    at_risk, lower = _earlier(opens, ranks, *cases) - _earlier(closes, ranks, *cases)
    comparable[event] += at_risk
    concordant[event] += lower
    return concordant, comparable


def _earlier(places: np.ndarray, ranks: np.ndarray, asked_places: np.ndarray, asked_ranks: np.ndarray) -> np.ndarray:
    """(2, asked): how many points lie before each asked place, and how many of them rank lower, with ties as half."""
    order, asked_order = np.argsort(places), np.argsort(asked_places)
    counts = np.zeros((2, len(asked_places)))
    before = np.searchsorted(places[order], asked_places[asked_order])
    n_ranks = max(ranks.max(initial=0), asked_ranks.max(initial=0)) + 1
    counts[:, asked_order] = before, _lower_among_first(ranks[order], before, asked_ranks[asked_order], n_ranks)
    return counts


@kernel
def _lower_among_first(ranks: np.ndarray, lengths: np.ndarray, asked: np.ndarray, n_ranks: int) -> np.ndarray:
    """How many of `ranks[: lengths[i]]` are below `asked[i]`, by a Fenwick tree. `lengths` must not fall."""
    tree, equal, lower = np.zeros(n_ranks + 1), np.zeros(n_ranks), np.zeros(len(asked))
    added = 0
    for i in range(len(asked)):
        while added < lengths[i]:
            equal[ranks[added]] += 1
            node = ranks[added] + 1
            while node <= n_ranks:
                tree[node] += 1
                node += node & -node
            added += 1
        lower[i] = equal[asked[i]] / 2
        node = asked[i]
        while node > 0:
            lower[i] += tree[node]
            node -= node & -node
    return lower
