"""Numbers and lists as the terminal and the reports write them."""

from collections.abc import Iterable, Sequence
from math import ceil, log10

from genorisk.outcomes.figures import Estimate

_MOST_DECIMALS = 8


def number(value: float | None, form: str = ".3f") -> str:
    """Without a negative zero."""
    if value is None or value != value:
        return "–"
    return format(value, form.replace("+", "+z") if "+" in form else f"z{form}")


def interval(estimate: Estimate, form: str = ".3f", label: str = "") -> str:
    """Such as "0.712 (0.690 to 0.734)". A value that cannot be otherwise has no interval."""
    if not estimate.defined or estimate.low == estimate.high:
        return number(estimate.value, form)
    return f"{number(estimate.value, form)} ({label}{number(estimate.low, form)} to {number(estimate.high, form)})"


def decimals_for(spreads: Iterable[float], fewest: int = 0) -> int:
    """Enough to show two digits of the smallest spread, for numbers in units that only the user knows."""
    smallest = min((spread for spread in spreads if 0 < spread < float("inf")), default=1.0)
    return min(max(ceil(1 - log10(smallest)), fewest), _MOST_DECIMALS)


def form_for(estimates: Iterable[Estimate], fewest: int = 0) -> str:
    """One format for all of them."""
    return f",.{decimals_for((estimate.high - estimate.low for estimate in estimates), fewest)}f"


def p_value(p: float | None) -> str:
    return "–" if p is None else "<1e-300" if p < 1e-300 else f"{p:.2g}"


def p_clause(p: float) -> str:
    return "p < 1e-300" if p < 1e-300 else f"p = {p:.2g}"


def plural(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def listed(items: Sequence[str], last: str = "and") -> str:
    """Such as "age, sex and ancestry"."""
    return f"{', '.join(items[:-1])} {last} {items[-1]}" if len(items) > 1 else "".join(items)


def opening(text: str) -> str:
    """With a capital, and the rest as it was."""
    return text[:1].upper() + text[1:]


def level_label(column: str, level: str) -> str:
    """A level that is a bare number means nothing without its column."""
    return level if any(map(str.isalpha, level)) else f"{column} {level}"
