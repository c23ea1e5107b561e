"""Naming the columns of scores and GWAS results that genorisk does not recognise."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from genorisk.options.base import Options, option
from genorisk.options.values import names

ROLES = (
    *("id", "chrom", "pos", "allele", "other", "ref", "alt"),
    *("weight", "beta", "ratio", "error", "z", "chi_square", "p", "log_p", "direction"),
    *("n", "n_effective", "cases", "controls", "frequency", "info", "test", "study"),
)
_NAMING = re.compile(rf"(?:(?P<file>[^=]+):)?(?P<role>{'|'.join(ROLES)}) *= *(?P<column>.*)")


def namings(value: Any) -> tuple[str, ...]:
    """Each as `role=NAME`, or `FILE:role=NAME` with the file by name alone."""
    if isinstance(value, Mapping):
        value = [f"{role}={name}" for role, given in value.items() for name in names(given) or [""]]
    return tuple(map(_naming, names(value)))


def _naming(text: str) -> str:
    naming = _NAMING.fullmatch(text)
    if naming is None:
        raise ValueError(f"ROLE=NAME or FILE:ROLE=NAME, with roles among {', '.join(ROLES)}")
    if naming["file"] is None:
        return text
    if not Path(naming["file"]).expanduser().is_file():  # A mistyped name would silently apply to nothing.
        raise ValueError("FILE:ROLE=NAME with the path of a file that exists")
    return f"{Path(naming['file']).name}:{naming['role']}={naming['column']}"


def named_columns(columns: Sequence[str], path: Path) -> dict[str, list[str]]:
    """The names that each role is given in this file. A role with none is to be left unread."""
    found: dict[str, list[str]] = {}
    for naming in filter(None, map(_NAMING.fullmatch, columns)):
        if naming["file"] in (None, path.name):
            found.setdefault(naming["role"], []).extend(filter(None, [naming["column"]]))
    return found


@dataclass(frozen=True, kw_only=True)
class Columns(Options):
    """Other tools' files"""

    columns: tuple[str, ...] = option(
        (), namings, "ROLE=NAME,...", "Columns of scores or GWAS results, such as allele=A2,beta=Effect."
    )
