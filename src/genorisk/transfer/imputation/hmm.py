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
from numba.core import cgutils
from numba.extending import intrinsic
from numpy import float32, uint64

from genorisk.runtime.hashing import mix, uniform
from genorisk.runtime.jit import strict_kernel, strict_step

STATES = 32
ERROR = 1e-3
NO_CALL = 3
_LINE = 16  # Floats in a cache line.


def _advance_code(
    _: Any, before: Any, margin: Any, weights: Any, carried: Any, call: Any, scratch: Any, after: Any, sums: Any
) -> Any:
    """One marker of `forward`, written out as whole rows, since the compiler's own loops are far slower.

    With `weights` = (stay, one, both, misfit) and arrival = one·margin + both:
    after[i, j] = (stay·before[i, j] + arrival[i] + arrival[j]) · (1 if carried[i] + carried[j] = call else misfit).
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        index, byte, real = ir.IntType(32), ir.IntType(8), ir.FloatType()
        before, margin, carried, scratch, after, sums = (
            context.make_array(signature.args[at])(context, builder, arguments[at]).data for at in (0, 1, 3, 5, 6, 7)
        )

        def row(array: Any, number: Any, kind: Any = real) -> Any:
            return builder.gep(builder.bitcast(array, ir.VectorType(kind, STATES).as_pointer()), [number])

        def load(array: Any, number: Any, kind: Any = real) -> Any:
            return builder.load(row(array, number, kind), align=1, typ=ir.VectorType(kind, STATES))

        def item(array: Any, number: int, kind: Any = real) -> Any:
            return builder.load(builder.gep(array, [index(number)]), typ=kind)

        def spread(value: Any) -> Any:
            first = builder.insert_element(ir.VectorType(value.type, STATES)(ir.Undefined), value, index(0))
            return builder.shuffle_vector(first, first, ir.VectorType(index, STATES)(None))

        stay, one, both, misfit = map(spread, cgutils.unpack_tuple(builder, arguments[2]))
        arrival = builder.fadd(builder.fmul(one, load(margin, index(0))), both)
        builder.store(arrival, row(scratch, index(2)), align=4)
        for own in range(2):  # A row's emissions depend only on its own allele.
            fits = builder.icmp_unsigned(
                "==", load(carried, index(0), byte), spread(builder.sub(arguments[4], byte(own)))
            )
            builder.store(builder.select(fits, spread(real(1)), misfit), row(scratch, index(own)), align=4)
        totals = [spread(real(0))] * 2  # Two, so that the additions do not wait for one another.
        for i in range(STATES):
            jumped = builder.fadd(arrival, spread(item(scratch, 2 * STATES + i)))
            prior = builder.fadd(builder.fmul(stay, load(before, index(i))), jumped)
            value = builder.fmul(prior, load(scratch, item(carried, i, byte)))
            builder.store(value, row(after, index(i)), align=4)
            totals[i % 2] = builder.fadd(totals[i % 2], value)
        total = builder.fadd(*totals)
        builder.store(total, row(sums, index(0)), align=4)
        for bit in range(STATES.bit_length() - 1):  # Each step adds lanes that differ in one bit.
            partners = ir.VectorType(index, STATES)([index(lane ^ 1 << bit) for lane in range(STATES)])
            total = builder.fadd(total, builder.shuffle_vector(total, total, partners))
        builder.store(builder.extract_element(total, index(0)), builder.gep(sums, [index(STATES)]))

    return numba.types.void(before, margin, weights, carried, call, scratch, after, sums), generate


_advance: Callable[..., Any] = intrinsic(_advance_code)


def workspace(markers: int) -> tuple[np.ndarray, np.ndarray]:
    """The `table` and `margins` of `forward`, whose rows start on cache lines. The table has one spare marker."""

    def aligned(*shape: int) -> np.ndarray:
        size = int(np.prod(shape))
        room = np.ones(size + _LINE, float32)
        return room[-room.ctypes.data // 4 % _LINE :][:size].reshape(shape)

    return aligned(markers + 1, STATES, STATES), aligned(markers, STATES + _LINE)


@strict_kernel
def forward(calls: np.ndarray, carried: np.ndarray, jump: np.ndarray, table: np.ndarray, margins: np.ndarray) -> None:
    """`table[m, i, j]` ∝ P(slots i and j at marker m | calls up to m), in a `workspace`.

    calls: uint8 (markers,). carried: uint8 (markers, STATES), each slot's allele.
    jump: (markers,), r on the way to each marker; 1 for the first.
    margins[m]: the table's row sums and then, at `STATES`, its total.
    """
    spare = table[len(calls)]
    for m in range(len(calls)):
        before = m - (m > 0)
        r, scale = jump[m], 1 / margins[before, STATES]
        stay, one = float32((1 - r) * (1 - r) * scale), float32((1 - r) * r / STATES * scale)
        both, misfit = float32(r * r / (2 * STATES * STATES)), float32(1 if calls[m] == NO_CALL else ERROR)
        _advance(
            table[before], margins[before], (stay, one, both, misfit), carried[m], calls[m], spare, table[m], margins[m]
        )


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
