"""Haplotypes from the sequentially Markov coalescent (SMC', Marjoram and Wall 2006).

A tree has its leaves first. `parent` is -1 at the root, and `time` is in units of 2N generations.
"""

import numpy as np

from genorisk.runtime.jit import Scalar, strict_kernel, strict_step

_COMMON = 0.05  # Rarer variants are thinned in proportion, as chips and imputation filters thin them.
_RAREST = 0.01


@strict_step
def _branch_lengths(parent: np.ndarray, time: np.ndarray, ends: np.ndarray) -> None:
    """Their running total."""
    total = 0.0
    for node in range(len(parent)):
        if parent[node] >= 0:
            total += time[parent[node]] - time[node]
        ends[node] = total


@strict_step
def _random_branch(ends: np.ndarray, random: np.random.Generator) -> Scalar:
    """In proportion to its length."""
    point, low, high = random.random() * ends[-1], 0, len(ends) - 1
    while low < high:
        middle = (low + high) // 2
        if ends[middle] > point:
            high = middle
        else:
            low = middle + 1
    return low


@strict_step
def _hang(parent: np.ndarray, children: np.ndarray, old: int, new: int) -> None:
    """Put `new` in the place of `old` under that one's parent."""
    above = parent[old]
    parent[new] = above
    if above >= 0:
        children[above, 0 if children[above, 0] == old else 1] = new


@strict_step
def _recombine(
    parent: np.ndarray, children: np.ndarray, time: np.ndarray, cut: int, random: np.random.Generator
) -> None:
    """Cut the branch above a node, and let it join any branch that lasts beyond the cut, at rate 1 for each."""
    joint = parent[cut]
    since = time[cut] + random.random() * (time[joint] - time[cut])
    when, target = np.inf, cut
    for node in range(len(parent)):
        start = max(time[node], since)
        end = when if parent[node] < 0 else min(time[parent[node]], when)
        if start < end:
            meeting = start + random.standard_exponential()
            if meeting < end:
                when, target = meeting, node
    if target == cut:
        return
    sibling = children[joint, 0] + children[joint, 1] - cut
    if target != joint and target != sibling:
        _hang(parent, children, joint, sibling)
        _hang(parent, children, target, joint)
        children[joint, 0], children[joint, 1], parent[target] = cut, target, joint
    time[joint] = when


@strict_step
def _leaves(children: np.ndarray, node: int, n_leaves: int, stack: np.ndarray, leaves: np.ndarray) -> Scalar:
    """Lists those below a node, and returns their count."""
    stack[0], depth, count = node, 1, 0
    while depth:
        depth -= 1
        node = stack[depth]
        if node < n_leaves:
            leaves[count] = node
            count += 1
        else:
            stack[depth], stack[depth + 1] = children[node, 0], children[node, 1]
            depth += 2
    return count


@strict_kernel
def draw_haplotypes(rho: np.ndarray, n_leaves: int, random: np.random.Generator, out: np.ndarray) -> None:
    """Set a bit of `out` (variants, bytes) for each haplotype that carries each variant's derived allele.

    rho: 4Nr between each variant and the one before it.
    """
    n_nodes = 2 * n_leaves - 1
    parent, children = np.full(n_nodes, -1), np.zeros((n_nodes, 2), np.int64)
    time, ends = np.zeros(n_nodes), np.empty(n_nodes)
    stack, leaves = np.empty(n_nodes, np.int64), np.arange(n_leaves)
    for node in range(n_leaves, n_nodes):  # Kingman's coalescent. The first `left` of `leaves` have no parent yet.
        left = n_nodes + 1 - node
        time[node] = time[node - 1] + random.standard_exponential() / (left * (left - 1) / 2)
        for side in range(2):
            chosen = int(random.random() * (left - side))
            children[node, side], parent[leaves[chosen]] = leaves[chosen], node
            leaves[chosen] = leaves[left - side - 1]
        leaves[left - 2] = node
    _branch_lengths(parent, time, ends)
    for variant in range(len(rho)):
        remaining = rho[variant] / 2 - random.standard_exponential() / ends[-1]
        while remaining > 0:
            _recombine(parent, children, time, _random_branch(ends, random), random)
            _branch_lengths(parent, time, ends)
            remaining -= random.standard_exponential() / ends[-1]
        while True:
            count = _leaves(children, _random_branch(ends, random), n_leaves, stack, leaves)
            minor = min(count, n_leaves - count) / n_leaves
            if minor >= _RAREST and random.random() * _COMMON < minor:
                break
        for leaf in leaves[:count]:
            out[variant, leaf >> 3] |= 1 << (leaf & 7)
