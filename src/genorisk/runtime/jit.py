"""How kernels are compiled, and the few machine operations that Numba does not expose.

Kernels are serial and release the GIL; `parallel` supplies the threads. Numba's own
`parallel=True` does not survive a fork or concurrent callers.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

Scalar = Any  # A number inside a kernel, whose exact type Numba infers.
LANES = {32: 16, 64: 4}  # The floats in a row of `add_rows`, by their bits.

# Reassociation lets sums use vector lanes. NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz"},
    "no_cfunc_wrapper": True,
}


def kernel(function: Callable[..., Any], **changes: Any) -> Callable[..., Any]:
    """Compile a function that Python calls, with a disk cache where one can be written."""
    try:
        compiled: Any = numba.njit(cache=True, **_OPTIONS | changes)(function)
    except RuntimeError:  # Read-only install and home folder.
        return numba.njit(**_OPTIONS | changes)(function)
    if cache := getattr(compiled, "_cache", None):
        cache.save_overload = partial(_save_if_room, cache.save_overload)
    return compiled


def _save_if_room(save: Callable[..., None], *code: Any) -> None:
    """Numba would end the run, without naming the disk, where a home folder is over its quota."""
    with suppress(OSError):
        save(*code)


def step(function: Callable[..., Any], **changes: Any) -> Callable[..., Any]:
    """Compile a function that only kernels call.

    Unless it is inlined, a kernel just compiled and one read from the cache call different copies of it, which round
    differently.
    """
    return numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS | changes)(function)


# For samplers, in which a last bit decides a draw: arithmetic exactly as written, however it is inlined.
strict_kernel = partial(kernel, fastmath=False)
strict_step = partial(step, fastmath=False)


def _popcount(_: Any, word: Any) -> Any:
    return word(word), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


def _add_rows(_: Any, totals: Any, target: Any, table: Any, rows: Any) -> Any:
    """`totals[target] += sum(table[row] for row in rows)`, on C-ordered rows of `LANES` floats."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector = ir.VectorType(context.get_value_type(table.dtype), LANES[table.dtype.bitwidth])

        def address(position: int, row: Any) -> Any:
            array = context.make_array(signature.args[position])(context, builder, arguments[position])
            return builder.gep(builder.bitcast(array.data, vector.as_pointer()), [row])

        destination = address(0, arguments[1])
        terms = [address(2, row) for row in cgutils.unpack_tuple(builder, arguments[3])]
        values = [builder.load(term, align=4, typ=vector) for term in [*terms, destination]]
        while len(values) > 1:  # Pairwise, so that the additions do not wait for one another.
            values = [*values[2:], builder.fadd(values[0], values[1])]
        builder.store(values[0], destination, align=4)

    return numba.types.void(totals, target, table, rows), generate


popcount: Callable[..., Any] = intrinsic(_popcount)
add_rows: Callable[..., Any] = intrinsic(_add_rows)


@step
def exp32(x: float) -> Scalar:
    """exp(x) to float32 precision, for x clipped to ±60, in a form that the compiler can vectorise."""
    f = np.float32
    power = min(max(f(x), f(-60)), f(60)) * f(1.4426950408889634)
    whole = np.floor(power + f(0.5))
    t = (power - whole) * f(0.6931471805599453)
    series = f(1) + t * (f(1) + t * (f(1 / 2) + t * (f(1 / 6) + t * (f(1 / 24) + t * (f(1 / 120) + t * f(1 / 720))))))
    return series * np.int32((np.int32(whole) + 127) << 23).view(np.float32)
