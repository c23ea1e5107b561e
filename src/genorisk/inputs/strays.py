"""Numbers in a column that are no measurements: codes for missing, and values in another unit."""

import re

import numpy as np

_CODE = re.compile(r"-?(9{2,}|9{2,}[678]|8{3,}|7{3,})(\.9+)?")  # As surveys have them: 99, 999.9, 9998, -888.
_FEWEST_LEVELS = 10  # Among fewer different values, any may stand alone.
_MOST_NEGATIVE_CODES = 5
_SPIKE = 3  # How many times as often as its neighbours a code must occur.
_GAP = 3  # In widths of the range of all other values.
_MOST_BEYOND_GAP = 0.1


def stray_values(measured: np.ndarray, included: np.ndarray) -> np.ndarray:
    """Which of the `included` people have such a number."""
    values = np.where(included, measured, np.nan)
    if len(np.unique(values[included])) <= 2:
        return np.zeros(len(values), bool)
    for find in (repeated_codes, _negative_codes, _beyond_gap, lambda rest: _beyond_gap(-rest)):
        values[find(values)] = np.nan
    return included & np.isnan(values)


def minus_nine_is_real(others: np.ndarray, count: int) -> bool:
    """Whether -9, which `count` people have, lies among other values, and is about as common as they are."""
    near = np.unique(others[np.abs(others + 9) <= 2], return_counts=True)[1]
    return bool(near.sum() >= 2 and count <= _SPIKE * near.max() + 2)


def repeated_codes(values: np.ndarray) -> np.ndarray:
    """Such as 999 or -99, where it is far commoner than all values within a tenth of it together."""
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    coded = np.zeros(len(values), bool)
    if len(distinct) > _FEWEST_LEVELS:
        for value, count in zip(distinct[counts >= _SPIKE], counts[counts >= _SPIKE], strict=True):
            if _is_code(value) and count > _SPIKE * (counts[np.abs(distinct / value - 1) <= 0.1].sum() - count):
                coded |= values == value
    return coded


def _is_code(value: float) -> bool:
    return bool(_CODE.fullmatch(f"{value:.15g}"))


def _negative_codes(values: np.ndarray) -> np.ndarray:
    """Such as UK Biobank's -1 and -3, in a trait that is otherwise never negative."""
    negative, rest = values < 0, values[values >= 0]
    codes = np.unique(values[negative])
    few_and_whole = 0 < len(codes) <= _MOST_NEGATIVE_CODES and (codes == codes.round()).all()
    if not few_and_whole or len(np.unique(rest)) <= _FEWEST_LEVELS or negative.sum() > len(rest):
        return np.zeros(len(values), bool)
    # A scale of whole numbers that really passes 0 has every step below it, and thins out there.
    runs_on = (
        (rest == rest.round()).all() and codes[0] == -len(codes) and (values == -1).sum() <= _SPIKE * (rest <= 1).sum()
    )
    return np.zeros(len(values), bool) if runs_on else negative


def _beyond_gap(values: np.ndarray) -> np.ndarray:
    """A few people, above a gap far wider than the range of all the rest."""
    ordered = np.sort(values[~np.isnan(values)])
    low = np.quantile(ordered, _MOST_BEYOND_GAP, method="higher")
    widths, n_beyond = ordered[:-1] - low, np.arange(len(ordered) - 1, 0, -1)
    gaps = (np.diff(ordered) > _GAP * widths) & (widths > 0) & (n_beyond <= _MOST_BEYOND_GAP * len(ordered))
    for at in np.flatnonzero(gaps):
        if _is_code(ordered[at + 1]) or not _is_long_tail(ordered[: at + 1], ordered[at + 1]):
            return values > ordered[at]
    return np.zeros(len(values), bool)


def _is_long_tail(below: np.ndarray, following: float) -> bool:
    """Whether the gap is unremarkable on a log scale, as those among the highest CRP values or costs are."""
    positive = below[below > 0]
    if below[0] < 0 or len(positive) < 2:
        return False
    width = np.log(positive[-1] / np.quantile(positive, _MOST_BEYOND_GAP))
    return bool(np.log(following / positive[-1]) < width / 2)
