"""Gibbs sampling of effects within blocks of LD, and the packing of those blocks.

Effects are in z-units: with R the block's correlations, the evidence is N(R·effects, R). A block is stored as its
lower triangle, row by row and without the diagonal, in 16 bits. Eight would round it far from positive definite.
"""

from statistics import NormalDist

import numpy as np
from numpy import float32, uint32

from genorisk.runtime.jit import Scalar, exp32, kernel, step

ONE = 32767  # A correlation of 1.
_QUIET = 4.0  # The squared z-score at which each variant's chance of an effect is kept as a bound.
_REACH = 64  # How many neighbours a large effect may move among.
_TILE = 32
_LANES = 32  # Rows are padded to a multiple of this, since the ragged end of a loop does not use vector lanes.
_NORMALS = np.array([NormalDist().inv_cdf((rank + 0.5) / 4096) for rank in range(4096)], float32)


@kernel
def pack(square: np.ndarray, triangle: np.ndarray) -> None:
    """From float32 correlations."""
    for j in range(len(square)):
        row, out = square[j], triangle[j * (j - 1) // 2 :]
        for k in range(j):
            out[k] = np.int16(np.rint(min(max(row[k], float32(-1)), float32(1)) * float32(ONE)))


@step
def _unpack(triangle: np.ndarray, ridge: float, square: np.ndarray) -> None:
    """(1 − ridge)·R + ridge·I, in rows padded with zeros."""
    size, kept = len(square), np.int32((1 - ridge) * 2**15)
    for j in range(size):
        row, out = triangle[j * (j - 1) // 2 :], square[j]
        for k in range(j):
            out[k] = np.int32(np.int32(row[k] * kept) + 2**14) >> 15
        out[j], out[size:] = ONE, 0
    for first in range(0, size, _TILE):
        last = min(first + _TILE, size)
        for k in range(last):
            start = max(first, k + 1)
            column, out = square[start:last, k], square[k, start:last]
            for j in range(len(out)):
                out[j] = column[j]


@kernel
def window(triangle: np.ndarray, members: np.ndarray, out: np.ndarray) -> None:
    """The float32 correlations among a block's ascending `members`."""
    for j in range(len(members)):
        row = triangle[members[j] * (members[j] - 1) // 2 :]
        for k in range(j):
            out[j, k] = out[k, j] = float32(row[members[k]]) * float32(1 / ONE)
        out[j, j] = 1


@kernel
def sum_squares(triangle: np.ndarray, totals: np.ndarray) -> None:
    """Add to each variant's total its squared correlations with the others."""
    for j in range(len(totals)):
        row, total = triangle[j * (j - 1) // 2 :], float32(0)
        for k in range(j):
            square = float32(row[k]) * float32(row[k]) * float32(1 / ONE**2)
            totals[k] += square
            total += square
        totals[j] += total


@step
def _uniform(counter: Scalar) -> Scalar:
    """A hash of the counter, in (0, 1)."""
    x = uint32(uint32(counter) * uint32(0x9E3779B9))
    x = uint32(uint32(x ^ (x >> 16)) * uint32(0x21F0AAAD))
    x = uint32(uint32(x ^ (x >> 15)) * uint32(0x735A2D97))
    return (float32(np.int32(x >> 9)) + float32(0.5)) * float32(2.0**-23)


@step
def _draw_effect(counter: int, z: float, shrinkage: float) -> Scalar:
    normal = _NORMALS[np.int32(_uniform(counter) * float32(len(_NORMALS)))]
    return float32(shrinkage * z + np.sqrt(shrinkage) * normal)


@step
def _below_log(x: float) -> Scalar:
    """At most 0.06 below log(x), from the bits of a float."""
    return (float32(float32(x).view(np.int32)) * float32(2.0**-23) - float32(127)) * float32(0.693147)


@step
def _explain(square: np.ndarray, field: np.ndarray, j: int, change: float) -> None:
    """Take from the field what a change in effect j explains."""
    factor = float32(change) * float32(1 / ONE)
    for k in range(len(field)):
        field[k] -= float32(square[j, k]) * factor


@step
def _weigh(squares: np.ndarray, shrinkage: np.ndarray, base: np.ndarray, weight: np.ndarray, total: np.ndarray) -> None:
    """Each normal's posterior weight at these squared z-scores, and their `total` with that of no effect.

    Exponents are taken relative to the widest normal's, so that they cannot overflow.
    """
    widest = shrinkage[len(shrinkage) - 1]
    for j in range(len(squares)):
        total[j] = exp32(float32(-0.5) * squares[j] * widest[j])
    for k in range(len(shrinkage)):
        own, prior, out = shrinkage[k], base[k], weight[k]
        for j in range(len(squares)):
            out[j] = prior[j] * exp32(float32(0.5) * squares[j] * (own[j] - widest[j]))
            total[j] += out[j]


@step
def _choose(j: int, z: float, uniform: float, shrinkage: np.ndarray, base: np.ndarray, running: np.ndarray) -> int:
    """The normal that variant j's effect comes from, or -1 for none."""
    half, widest, total = float32(0.5) * z * z, shrinkage[len(shrinkage) - 1, j], float32(0)
    for k in range(len(shrinkage)):
        total += base[k, j] * exp32(half * (shrinkage[k, j] - widest))
        running[k] = total
    pick = uniform * (total + exp32(-half * widest))
    for k in range(len(shrinkage)):
        if pick < running[k]:
            return k
    return -1


@step
def _new_place(
    j: int,
    first: int,
    last: int,
    row: np.ndarray,
    field: np.ndarray,
    effects: np.ndarray,
    shrinkage: np.ndarray,
    base: np.ndarray,
    uniform: float,
    chances: np.ndarray,
) -> int:
    """Where effect j lands if it is lifted out, among the free variants from `first` to `last`."""
    lifted, peak, size = effects[j], float32(0), last - first
    row, field, effects, shrinkage, base = (
        row[first:last],
        field[first:last],
        effects[first:last],
        shrinkage[first:last],
        base[first:last],
    )
    for i in range(size):
        z = field[i] + float32(row[i]) * float32(1 / ONE) * lifted
        chances[i] = float32(0.5) * z * z * shrinkage[i] if effects[i] == 0 and base[i] > 0 else float32(-1)
    chances[j - first] = float32(0.5) * (field[j - first] + lifted) ** 2 * shrinkage[j - first]
    for i in range(size):
        peak = max(peak, chances[i])
    total = float32(0)
    for i in range(size):
        chances[i] = base[i] * exp32(chances[i] - peak) if chances[i] >= 0 else float32(0)
        total += chances[i]
    left = uniform * total
    for i in range(size):
        left -= chances[i]
        if left < 0:
            return first + i
    return j


@kernel
def sample_blocks(
    triangles: np.ndarray,
    edges: np.ndarray,
    ridge: np.ndarray,
    evidence: np.ndarray,
    origin: np.ndarray,
    stretch: np.ndarray,
    favour: np.ndarray,
    variances: np.ndarray,
    odds: np.ndarray,
    seeds: np.ndarray,
    burn_in: int,
    sweeps: int,
    draws: np.ndarray,
    moments: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Advance the `draws` of each chain in each block, and average the conditional expectations over the sweeps.

    triangles, edges: the blocks, end to end. Each is used as (1 − ridge)·R + ridge·I.
    evidence: (chains, variants), what effects of `origin` leave unexplained.
    stretch, favour: (chains, variants), which multiply the prior's `variances` (normals) and `odds` (chains, normals).
    seeds: (blocks, chains).
    moments: (3, chains, variants), zero: each effect's mean, the chance that there is one, and the slope of the
        log-likelihood in its log variance.
    sums: (blocks, chains, normals + 2), zero: each normal's count; then with d = effects − origin, the mean of d'Rd,
        and d'Rd at the mean.
    """
    normals, widest = len(variances), 0
    for block in range(len(edges) - 1):
        widest = max(widest, edges[block + 1] - edges[block])
    widest = -(-widest // _LANES) * _LANES
    space, offset = np.empty(widest * widest, np.int16), 0
    vectors, tables = np.zeros((9, widest), float32), np.zeros((3, normals, widest), float32)
    shrinkage, base, weight = tables[0], tables[1], tables[2]
    large, running, chances = np.empty((widest, 2), np.int64), np.empty(normals, float32), np.empty(_REACH, float32)
    for block in range(len(edges) - 1):
        start, stop = edges[block], edges[block + 1]
        size = stop - start
        width = -(-size // _LANES) * _LANES
        square = space[: size * width].reshape(size, width)
        _unpack(triangles[offset:], ridge[block], square)
        offset += size * (size - 1) // 2
        field, squares, total = vectors[0, :width], vectors[1, :width], vectors[2, :width]
        bound, uniforms, whole = vectors[3, :width], vectors[4, :width], vectors[5, :width]
        seen, any_odds, quiet = vectors[6, :width], vectors[7, :width], vectors[8, :width]
        for chain in range(len(evidence)):
            effects, given, before = draws[chain, start:stop], evidence[chain, start:stop], origin[chain, start:stop]
            mean, chance = moments[0, chain, start:stop], moments[1, chain, start:stop]
            slope, own_sums = moments[2, chain, start:stop], sums[block, chain]
            stretched, favoured = stretch[chain, start:stop], favour[chain, start:stop]
            counter = np.int64(seeds[block, chain])
            for k in range(normals):
                own, prior, variance, own_odds = shrinkage[k], base[k], variances[k], odds[chain, k]
                for j in range(size):
                    noise = float32(1) / (float32(1) + variance * stretched[j])
                    own[j], prior[j] = variance * stretched[j] * noise, own_odds * favoured[j] * np.sqrt(noise)
            for j in range(size):
                squares[j], whole[j], bound[j], any_odds[j] = _QUIET, given[j], 0, 1e-30
            _weigh(squares, shrinkage, base, weight, total)
            for k in range(normals):
                out, prior = weight[k], base[k]
                for j in range(size):
                    bound[j] += out[j] / total[j]
                    any_odds[j] += prior[j]
            for j in range(size):
                if before[j] != 0:
                    _explain(square, whole, j, -before[j])
            for j in range(size):
                field[j] = whole[j]
            for j in range(size):
                if effects[j] != 0:
                    _explain(square, field, j, effects[j])

            for sweep in range(burn_in + sweeps):
                # Most variants stay at zero. Given its random number, each is sure to below some squared z-score,
                # by the `bound` or because the chance of an effect is less than any_odds · exp(z² / 2).
                for j in range(width):
                    uniforms[j] = _uniform(counter + j)
                    sure = float32(_QUIET) if uniforms[j] >= bound[j] else float32(0)
                    quiet[j] = max(sure, float32(2) * _below_log(uniforms[j] / any_odds[j]))
                counter, n_large = counter + size, 0
                for j in range(size):
                    old = effects[j]
                    z = seen[j] = field[j] + old
                    if (old == 0) & (z * z < quiet[j]):
                        continue
                    k, new = _choose(j, z, uniforms[j], shrinkage, base, running), float32(0)
                    if k >= 0:
                        new, counter = _draw_effect(counter, z, shrinkage[k, j]), counter + 1
                    if k > 0:
                        large[n_large, 0], large[n_large, 1], n_large = j, k, n_large + 1
                    if new != old:
                        effects[j] = new
                        _explain(square, field, j, new - old)
                # One variant at a time, a strong signal would stay with the first proxy that took it. So each is
                # lifted out and put back on any free neighbour, in proportion to that one's evidence.
                shift = int(_uniform(counter) * _REACH) if size > _REACH else 0
                for i in range(n_large):
                    j, k = large[i, 0], large[i, 1]
                    first = (j + shift) // _REACH * _REACH - shift
                    first, last, uniform = max(first, 0), min(first + _REACH, size), _uniform(counter + 1)
                    place = _new_place(
                        j, first, last, square[j], field, effects, shrinkage[k], base[k], uniform, chances
                    )
                    if place != j:
                        _explain(square, field, j, -effects[j])
                        effects[j], effects[place] = 0, _draw_effect(counter + 2, field[place], shrinkage[k, place])
                        _explain(square, field, place, effects[place])
                    counter += 2
                counter += 1
                if sweep < burn_in:
                    continue

                share, explained = float32(1 / sweeps), float32(0)
                for j in range(size):
                    squares[j] = seen[j] * seen[j]
                    explained += (effects[j] - before[j]) * (given[j] - field[j])
                own_sums[normals] += share * explained
                _weigh(squares, shrinkage, base, weight, total)
                for j in range(size):
                    total[j] = share / total[j]
                for k in range(normals):
                    own, out, count = shrinkage[k], weight[k], float32(0)
                    for j in range(size):
                        part = out[j] * total[j]
                        count += part
                        chance[j] += part
                        mean[j] += part * own[j] * seen[j]
                        slope[j] += float32(0.5) * part * own[j] * (squares[j] * (float32(1) - own[j]) - float32(1))
                    own_sums[k] += count

            for j in range(size):
                _explain(square, whole, j, mean[j])
            for j in range(size):
                own_sums[normals + 1] += (mean[j] - before[j]) * (given[j] - whole[j])
