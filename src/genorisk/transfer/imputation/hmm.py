"""The diploid Li-Stephens model on a few states: a forward pass, and paths drawn back through it.

Each of a person's two haplotypes copies one of `STATES` slots. Between markers it keeps its slot
with probability 1 − r, and otherwise jumps to any slot. A call that the two copied alleles do not
add up to is an error. The table over pairs of slots is symmetric, so one margin serves both sides.
"""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic
from numpy import float32, uint64

from genorisk.hashing import mix, uniform
from genorisk.jit import strict_kernel, strict_step

STATES = 32
ERROR = 1e-3
NO_CALL = 3


def _advance_code(_: Any, before: Any, stay: Any, arrival: Any, emission: Any, own: Any, after: Any, sums: Any) -> Any:
    """`after[i, j] = (stay·before[i, j] + arrival[i] + arrival[j]) · emission[own[i], j]`, and its `margins`.

    Written out as whole rows, since the compiler's own loop is four times slower.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        index, vector = ir.IntType(32), ir.VectorType(ir.FloatType(), STATES)
        arrays = (0, 2, 3, 4, 5, 6)
        data = {at: context.make_array(signature.args[at])(context, builder, arguments[at]).data for at in arrays}

        def row(array: int, number: Any) -> Any:
            return builder.gep(builder.bitcast(data[array], vector.as_pointer()), [number])

        def load(array: int, number: Any) -> Any:
            return builder.load(row(array, number), align=4, typ=vector)

        def item(array: int, number: int, kind: Any) -> Any:
            return builder.load(builder.gep(data[array], [index(number)]), typ=kind)

        def spread(value: Any) -> Any:
            first = builder.insert_element(vector(ir.Undefined), value, index(0))
            return builder.shuffle_vector(first, first, ir.VectorType(index, STATES)(None))

        stays, arrivals, total = spread(arguments[1]), load(2, index(0)), vector(None)
        for i in range(STATES):
            jumped = builder.fadd(arrivals, spread(item(2, i, ir.FloatType())))
            prior = builder.fadd(builder.fmul(stays, load(0, index(i))), jumped)
            value = builder.fmul(prior, load(3, item(4, i, ir.IntType(8))))
            builder.store(value, row(5, index(i)), align=4)
            total = builder.fadd(total, value)
        builder.store(total, row(6, index(0)), align=4)
        for bit in range(STATES.bit_length() - 1):  # Each step adds lanes that differ in one bit.
            partners = ir.VectorType(index, STATES)([index(lane ^ 1 << bit) for lane in range(STATES)])
            total = builder.fadd(total, builder.shuffle_vector(total, total, partners))
        builder.store(builder.extract_element(total, index(0)), builder.gep(data[6], [index(STATES)]))

    return numba.types.void(before, stay, arrival, emission, own, after, sums), generate


_advance: Callable[..., Any] = intrinsic(_advance_code)


@strict_kernel
def forward(calls: np.ndarray, carried: np.ndarray, jump: np.ndarray, table: np.ndarray, margins: np.ndarray) -> None:
    """`table[m, i, j]` ∝ P(slots i and j at marker m | calls up to m), in float32.

    calls: (markers,). carried: uint8 (markers, STATES), each slot's allele.
    jump: (markers,), r on the way to each marker; 1 for the first.
    margins: (markers, STATES + 1), the table's row sums and, last, its total.
    Both outputs must start out positive and finite.
    """
    emission, arrival = np.empty((2, STATES), float32), np.empty((1, STATES), float32)
    for m in range(len(calls)):
        before = m - (m > 0)
        r, total, call = jump[m], margins[before, STATES], calls[m]
        one, both = float32((1 - r) * r / (STATES * total)), float32(r * r / (2 * STATES * STATES))
        misfit = float32(1 if call == NO_CALL else ERROR)
        for j in range(STATES):
            arrival[0, j] = one * margins[before, j] + both
        for allele in range(2):
            for j in range(STATES):
                emission[allele, j] = float32(1) if carried[m, j] == np.uint8(call - allele) else misfit
        _advance(table[before], float32((1 - r) * (1 - r) / total), arrival, emission, carried[m], table[m], margins[m])


@strict_step
def _pick(weights: np.ndarray, mass: float) -> int:
    for slot in range(STATES - 1):
        mass -= weights[slot]
        if mass < 0:
            return slot
    return STATES - 1


@strict_kernel
def trace(table: np.ndarray, margins: np.ndarray, jump: np.ndarray, key: int, slots: np.ndarray) -> int:
    """Draw `slots` (markers, 2) from the posterior, and return the number of jumps."""
    last = len(jump) - 1
    i = j = jumps = 0
    unbroken, threshold = 1.0, 2.0
    for m in range(last, -1, -1):
        r = jump[m + 1] if m < last else 1.0
        keep, leave = 1 - r, r / STATES
        neither = keep * keep * table[m, i, j]
        first, second = keep * leave * margins[m, j], keep * leave * margins[m, i]
        moved = first + second + leave * leave * margins[m, STATES]
        # One random number decides how long both slots last.
        unbroken *= neither / (neither + moved)
        if unbroken <= threshold:
            seed = mix(key, uint64(m))
            which = uniform(seed, uint64(0)) * moved
            if which >= first + second:
                j = _pick(margins[m], uniform(seed, uint64(1)) * margins[m, STATES])
                jumps += 1
            if which < second:
                j = _pick(table[m, i], uniform(seed, uint64(2)) * margins[m, i])
            else:
                i = _pick(table[m, j], uniform(seed, uint64(2)) * margins[m, j])
            unbroken, threshold, jumps = 1.0, uniform(seed, uint64(3)), jumps + 1
        slots[m, 0], slots[m, 1] = i, j
    return jumps - 2
