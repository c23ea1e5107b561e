"""Checks on option values. Each accepts the text of a command line or the natural Python value."""

import csv
import os
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

Parser = Callable[[Any], Any]


def number(low: float, high: float, *, open_ends: bool = False) -> Parser:
    def parse(value: Any) -> float:
        try:
            parsed = float(value)
        except (TypeError, ValueError):
            parsed = float("nan")
        if not (low < parsed < high if open_ends else low <= parsed <= high):
            raise ValueError(f"a number {'strictly ' * open_ends}between {low:g} and {high:g}")
        return parsed

    return parse


def whole(low: int, high: int) -> Parser:
    def parse(value: Any) -> int:
        if not re.fullmatch(r"\d{1,18}", str(value).strip()) or not low <= int(value) <= high:
            raise ValueError(f"a whole number from {low:,} to {high:,}")
        return int(value)

    return parse


def one_of(*choices: str) -> Parser:
    def parse(value: Any) -> str:
        if value not in choices:
            raise ValueError(f"one of {', '.join(choices)}")
        return value

    return parse


def word_or(word: str, parser: Parser) -> Parser:
    def parse(value: Any) -> Any:
        try:
            return word if isinstance(value, str) and value == word else parser(value)
        except ValueError as error:
            raise ValueError(f"'{word}' or {error}") from None

    return parse


def list_of(parser: Parser) -> Parser:
    def parse(value: Any) -> tuple[Any, ...]:
        if isinstance(value, str):
            value = [item.strip() for item in value.split(",") if item.strip()]
        return tuple(dict.fromkeys(map(parser, value if isinstance(value, Iterable) else [value])))

    return parse


def columns(value: Any) -> str:
    """One name, or several as a line of CSV. It stays text until a table shows whether a comma is part of a name."""
    if isinstance(value, str) or not isinstance(value, Iterable):
        return str(value)
    quoted = ['"' + str(name).replace('"', '""') + '"' for name in value]
    return ",".join(quoted) if len(quoted) > 1 else f"{''.join(quoted)},"


def split_columns(text: str) -> list[str]:
    names = next(csv.reader([" ".join(text.splitlines())], skipinitialspace=True))
    return [name.strip() for name in names if name.strip()]


def path(value: Any) -> Path:
    if not isinstance(value, str | os.PathLike) or not str(value):
        raise ValueError("a path")
    return Path(value).expanduser()


def switch(value: Any) -> bool:
    if value not in (True, False):
        raise ValueError("True or False")
    return bool(value)


def byte_size(value: Any) -> int:
    if isinstance(value, int) and value > 0:
        return value
    match = re.fullmatch(r"(\d+\.?\d*)\s*([KMGT])(?:I?B)?", str(value).strip().upper())
    if not match or not float(match[1]):
        raise ValueError("a size such as 4GB or 500MB")
    return int(float(match[1]) * 1024 ** (1 + "KMGT".index(match[2])))


def cluster(value: Any) -> Any:
    """An address, or anything that has one, such as a `Client` or a `SLURMCluster`."""
    value = getattr(value, "scheduler_address", value)
    if not (hasattr(value, "submit") or (isinstance(value, str) and re.search(r"\S:\d+$", value))):
        raise ValueError("a Dask scheduler's address, such as tcp://node7:8786")
    return value


def count_or_column(value: Any) -> int | str:
    return whole(2, 100)(value) if re.fullmatch(r"[-\d.]+", str(value)) else str(value)


def prevalence(value: Any) -> float | dict[str, float]:
    """One prevalence, or one for each stratum as `level=P,level=P`."""
    parse = number(0, 1, open_ends=True)
    if isinstance(value, str) and "=" in value:
        value = {level.strip(): text for level, _, text in (item.rpartition("=") for item in value.split(","))}
    return {str(level): parse(p) for level, p in value.items()} if isinstance(value, Mapping) else parse(value)


share = number(0, 1)
names = list_of(str)
