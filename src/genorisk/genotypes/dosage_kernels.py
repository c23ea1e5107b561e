"""Kernels on dosages: a row per variant, and 16 bits per call, at the precision that PLINK 2 keeps."""

import numpy as np

from genorisk.genotypes.levels import MISSING, PER_ALLELE
from genorisk.runtime.jit import kernel

_FRACTION_BITS = 14
UNITS_PER_ALLELE = 1 << _FRACTION_BITS
NO_DOSAGE = 65535
WHOLE, FRACTIONAL, OUT_OF_RANGE = 0, 1, 2
_NEARLY_WHOLE = UNITS_PER_ALLELE // 10
_MOSTLY = 0.9
_ROUNDING = 0.02  # Probabilities written with two decimals can add up to this much too much.


@kernel
def quantise(copies: np.ndarray, units: np.ndarray, calls: np.ndarray, kinds: np.ndarray) -> None:
    """From float32 copies, with NaN or −9 for missing. `calls` (3 for missing) hold for rows whose kind is `WHOLE`."""
    for variant in range(len(copies)):
        fraction, stray = np.int32(0), np.int32(0)
        for i in range(copies.shape[1]):
            value = copies[variant, i]
            missing = (value != value) | (value == np.float32(-9))
            value = np.float32(0) if missing else value
            stray = np.int32(stray | (abs(value - np.float32(1)) > np.float32(1 + _ROUNDING)))
            value = min(max(value, np.float32(0)), np.float32(2))
            unit = np.int32(value * np.float32(UNITS_PER_ALLELE) + np.float32(0.5))
            fraction = np.int32(fraction | unit)
            units[variant, i] = NO_DOSAGE if missing else unit
            calls[variant, i] = 3 if missing else unit >> _FRACTION_BITS
        kinds[variant] = OUT_OF_RANGE if stray else FRACTIONAL if fraction % UNITS_PER_ALLELE else WHOLE


@kernel
def nearest_calls(units: np.ndarray, calls: np.ndarray) -> None:
    """Whole copies, with 3 for missing. A variant is missing throughout unless its dosages are mostly nearly whole."""
    for variant in range(len(units)):
        near = np.int32(0)
        for i in range(units.shape[1]):
            unit = np.int32(units[variant, i])
            near = np.int32(near + ((unit + _NEARLY_WHOLE) & (UNITS_PER_ALLELE - 1) <= 2 * _NEARLY_WHOLE))
            calls[variant, i] = 3 if unit == NO_DOSAGE else (unit + UNITS_PER_ALLELE // 2) >> _FRACTION_BITS
        if near < _MOSTLY * units.shape[1]:
            calls[variant] = 3


@kernel
def levels(units: np.ndarray, people: np.ndarray, out: np.ndarray) -> None:
    """One byte per call, for the listed people."""
    row = np.empty(units.shape[1], np.uint8)
    for variant in range(len(units)):
        for i in range(len(row)):
            unit = np.int32(units[variant, i])
            row[i] = MISSING if unit == NO_DOSAGE else (unit * PER_ALLELE + UNITS_PER_ALLELE // 2) >> _FRACTION_BITS
        for i in range(len(people)):
            out[variant, i] = row[people[i]]


@kernel
def powers(units: np.ndarray, out: np.ndarray) -> None:
    """`out[0]`, `out[1]`, `out[2]`: is-missing, g and g², the last two 0 for a missing call."""
    for variant in range(len(units)):
        for i in range(units.shape[1]):
            missing = units[variant, i] == NO_DOSAGE
            dose = np.float32(0) if missing else np.float32(units[variant, i]) * np.float32(1 / UNITS_PER_ALLELE)
            out[0, variant, i] = np.float32(missing)
            out[1, variant, i] = dose
            out[2, variant, i] = dose * dose


@kernel
def sum_over_variants(units: np.ndarray, values: np.ndarray, totals: np.ndarray) -> None:
    """`totals[k, person] += values[variant, genotype, k]`, on the straight line between the nearest whole genotypes."""
    for variant in range(len(units)):
        for k in range(len(totals)):
            none, one, two, missing = values[variant, :, k]
            first, second = one - none, two - one
            for i in range(units.shape[1]):
                dose = units[variant, i] * (1 / UNITS_PER_ALLELE)
                value = none + first * dose if dose <= 1 else one + second * (dose - 1)
                totals[k, i] += missing if units[variant, i] == NO_DOSAGE else value
