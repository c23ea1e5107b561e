"""What the text in a column means: status, numbers or categories."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from genorisk.errors import InputError, examples
from genorisk.ledger import Ledger

_MISSING = ["", ".", "-", "?", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "null", "missing", "-9"]
_CODINGS = [
    ("0", "1"),
    ("1", "2"),
    ("control", "case"),
    ("controls", "cases"),
    ("ctrl", "case"),
    ("no", "yes"),
    ("n", "y"),
    ("false", "true"),
    ("unaffected", "affected"),
]
_INVISIBLE = "[\u200b\ufeff\u00ad]"  # Zero-width spaces and soft hyphens, which come with pasted text.
_GROUPED = r"^[-+]?[1-9]\d{0,2},\d{3}$"


@dataclass(frozen=True)
class Column:
    """Text for each genotyped person, null where the table lacks them, and where it came from."""

    text: pl.Series
    file: str
    lines: pl.Series | None = None
    delimiter: str = " "
    may_be_category: bool = True

    def within(self, people: np.ndarray) -> Self:
        """Null for everyone else, whose values then cannot cause an error."""
        return replace(self, text=self.text.set(pl.Series(~people), None))

    def labels(self) -> pl.Series:
        """Null where missing, `1.0` as `1`, and one spelling for a level typed with other spaces, case or accents."""
        labels = _tidy(self.text)
        label, lower = pl.first(), pl.first().str.to_lowercase()
        spelling = pl.when(lower.is_in(_MISSING).not_()).then(label.min().over(lower))
        return labels.to_frame("label").select(spelling).to_series().alias(labels.name)

    def equals(self, value: str) -> np.ndarray:
        wanted = _tidy(pl.Series([value])).str.to_lowercase()[0]
        return (self.labels().str.to_lowercase() == wanted).fill_null(False).to_numpy()

    def is_minus_nine(self) -> np.ndarray:
        """PLINK's code for a missing value."""
        return (_tidy(self.text) == "-9").fill_null(False).to_numpy()

    def is_numeric(self) -> bool:
        """Whether most values are numbers. A stray word among them must be an error, not a category."""
        return 2 * self.labels().str.contains(r"^[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?$").sum() > self.labels().count()

    def numbers(self) -> pl.Series:
        labels = self.labels()
        commas, points = labels.filter(labels.str.contains(",", literal=True)), labels.str.contains(".", literal=True)
        # "1,234" alone could be either; so could a decimal comma among decimal points.
        if len(commas) and not points.any() and (self.delimiter == ";" or not commas.str.contains(_GROUPED).all()):
            labels = labels.str.replace(",", ".", literal=True)
        numbers = labels.cast(pl.Float64, strict=False)
        bad = (labels.is_not_null() & ~(numbers.abs() < 1e30).fill_null(False)).arg_true()
        if len(bad):
            line = "" if self.lines is None else f", line {self.lines[bad[0]]}"
            remedy = f" If the column holds categories, train with --categorical {self.text.name}."
            raise InputError(
                f"{self.file}{line}: {self.text[bad[0]]!r} in column {self.text.name} is not a plain number. "
                f"Correct it or write NA.{remedy * self.may_be_category}"
            )
        return numbers


def _tidy(text: pl.Series) -> pl.Series:
    text = text.str.normalize("NFC").str.replace_all(_INVISIBLE, "").str.replace_all(r"\s+", " ")
    return text.str.strip_chars().str.replace("−", "-", literal=True).str.replace(r"^(-?\d+)[.,]0+$", "$1")


def read_status(
    column: Column, in_fam: bool, case: str | None, control: str | None, ledger: Ledger, elsewhere: set[str]
) -> np.ndarray:
    """1, 0 or NaN for each person. `elsewhere` are the column's values in rows of people not genotyped."""
    labels = column.labels().str.to_lowercase()
    seen = set(labels.drop_nulls().unique())
    where = f"The status in {column.file}" if in_fam else f"Column {column.text.name} of {column.file}"
    if case is not None or control is not None:
        coding = _given_coding(seen, case, control, where)
    elif in_fam and seen <= {"0", "1", "2"}:
        coding = ("1", "2")
    else:
        coding = _usual_coding(seen | (elsewhere & {"0", "1", "2"} if seen <= {"0", "1", "2"} else set()), where)
    status = labels.replace_strict(
        dict(zip(coding, (0, 1), strict=True)), default=None, return_dtype=pl.Float64
    ).to_numpy()
    cases, controls = (status == 1).sum(), (status == 0).sum()
    if cases + controls:
        ledger.note(f"{where}: {coding[1]} is a case ({cases:,}) and {coding[0]} a control ({controls:,}).")
    if in_fam and 0 < cases + controls < len(status) / 2:
        ledger.caution(
            f"Most of the status in {column.file} is missing ({len(status) - cases - controls:,} of {len(status):,}). "
            "It is probably the wrong column: see --pheno and --trait."
        )
    return status


def _given_coding(seen: set[str], case: str | None, control: str | None, where: str) -> tuple[str, str]:
    given = _tidy(pl.Series([control, case], dtype=pl.String)).str.to_lowercase().to_list()
    rest = sorted(seen - set(given))
    if None in given:
        if len(rest) != 1:
            raise InputError(f"{where} holds {examples(sorted(seen), 6)}. Give both --case and --control.")
        given[given.index(None)] = rest[0]
    if given[0] == given[1] or not set(given) <= seen:
        raise InputError(f"--case and --control must be two of its values. {where} holds {examples(sorted(seen), 6)}.")
    return given[0], given[1]


def _usual_coding(seen: set[str], where: str) -> tuple[str, str]:
    for coding in _CODINGS:
        if seen <= set(coding):
            return coding
    numeric = pl.Series(list(seen)).str.replace(",", ".").cast(pl.Float64, strict=False).count() == len(seen)
    measurement = " If it is a measurement, give --outcome quantitative." if numeric and len(seen) > 2 else ""
    raise InputError(
        f"{where} holds {examples(sorted(seen), 6)}, so it is unclear who is a case. "
        f"Say so with --case and --control; any other value then counts as missing.{measurement}"
    )
