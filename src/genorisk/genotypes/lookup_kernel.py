"""One sum over hard calls, on processors that can look eight people up in a table of 16 values at once (AVX-512).

Two variants' codes make a person's four-bit index. A step takes 64 bytes, or 256 people, from each of eight rows.
"""

from functools import cache
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from genorisk.runtime.jit import strict_kernel

PEOPLE_PER_STEP = 256
_ROWS_PER_STEP, _BYTES_PER_STEP = 8, 64
_LOW_CALLS = 0x3333333333333333  # The first call of each four bits.


@cache
def is_available() -> bool:
    """Whether the processor that kernels are compiled for has the instruction."""
    *_, features = cpu_target.target_context.codegen().magic_tuple()
    return "+avx512f" in features.split(",")


def in_peoples_order(totals: np.ndarray) -> np.ndarray:
    """From totals as `add_hard_calls` leaves them: by place in a 64-bit word, and then by word."""
    return totals.reshape(-1, 32, 8).transpose(0, 2, 1).ravel()


@intrinsic
def _add_step(_: Any, totals: Any, person: Any, calls: Any, starts: Any, byte: Any, tables: Any) -> Any:
    """Add to the totals from `person` on. Row i's bytes start at `starts[i] + byte`, and each two share a table."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        integer = ir.IntType(64)
        floats, words = ir.VectorType(ir.DoubleType(), 8), ir.VectorType(integer, 8)
        look_up = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(floats, [floats, words, floats]), "llvm.x86.avx512.vpermi2var.pd.512"
        )

        def address(argument: int, kind: Any, *offsets: Any) -> Any:
            pointer = context.make_array(signature.args[argument])(context, builder, arguments[argument]).data
            for offset in offsets:
                pointer = builder.gep(pointer, [offset])
            return builder.bitcast(pointer, kind.as_pointer())

        def load(argument: int, kind: Any, *offsets: Any) -> Any:
            return builder.load(address(argument, kind, *offsets), align=1, typ=kind)

        def each(number: int) -> Any:
            return ir.Constant(words, [number] * 8)

        rows = [load(2, words, load(3, integer, integer(row)), arguments[4]) for row in range(_ROWS_PER_STEP)]
        halves = [load(5, floats, integer(8 * half)) for half in range(_ROWS_PER_STEP)]
        for odd in (0, 1):
            own = [builder.and_(builder.lshr(row, each(2 * odd)), each(_LOW_CALLS)) for row in rows]
            pairs = [builder.or_(a, builder.shl(b, each(2))) for a, b in zip(own[::2], own[1::2], strict=True)]
            for nibble in range(16):
                place = arguments[1], integer(8 * (2 * nibble + odd))
                total = load(0, floats, *place)
                for pair, low, high in zip(pairs, halves[::2], halves[1::2], strict=True):
                    found = builder.call(look_up, [low, builder.lshr(pair, each(4 * nibble)), high])
                    total = builder.fadd(total, found)
                builder.store(total, address(0, floats, *place), align=8)

    return numba.types.void(totals, person, calls, starts, byte, tables), generate


@strict_kernel  # With its additions reordered, a step no longer fits the registers.
def add_hard_calls(
    packed: np.ndarray, variants: np.ndarray, values: np.ndarray, genotypes: np.ndarray, totals: np.ndarray
) -> None:
    """`totals[person] += values[entry, genotype]`, where `genotypes` has that of each code. See `in_peoples_order`."""
    width = packed.shape[1]
    whole = width - width % _BYTES_PER_STEP
    by_code, tables = np.empty((_ROWS_PER_STEP, 4)), np.empty((_ROWS_PER_STEP // 2, 4, 4))
    starts, ends = np.zeros(_ROWS_PER_STEP, np.intp), np.zeros((_ROWS_PER_STEP, _BYTES_PER_STEP), np.uint8)
    end_starts = _BYTES_PER_STEP * np.arange(_ROWS_PER_STEP)
    for first in range(0, len(variants), _ROWS_PER_STEP):
        for row in range(_ROWS_PER_STEP):
            entry = min(first + row, len(variants) - 1)
            starts[row] = variants[entry] * width
            for code in range(4):
                by_code[row, code] = values[entry, genotypes[code]] if first + row == entry else 0.0
            for byte in range(whole, width):  # Copied, since a whole step would read past the last row's end.
                ends[row, byte - whole] = packed[variants[entry], byte]
        for pair in range(len(tables)):
            for second in range(4):
                for code in range(4):
                    tables[pair, second, code] = by_code[2 * pair, code] + by_code[2 * pair + 1, second]
        for byte in range(0, whole, _BYTES_PER_STEP):
            _add_step(totals, 4 * byte, packed, starts, byte, tables)
        if whole < width:
            _add_step(totals, 4 * whole, ends, end_starts, 0, tables)
