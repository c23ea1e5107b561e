"""A population's incidence or mortality, by single age or age band and perhaps by sex."""

import re
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl

from genorisk.errors import InputError, examples
from genorisk.formats.tables.reader import Table, read_table
from genorisk.formats.tables.values import Column
from genorisk.ledger import Ledger
from genorisk.outcomes.hazards import Hazard
from genorisk.outcomes.risk_by_age import EVERYONE, FEMALE, MALE, RatesBySex

_AGE_NAMES = (
    *("startage", "agestart", "agefrom", "fromage", "agelow", "agelower", "agemin", "minage"),
    *("age", "ages", "ageyears", "agegroup", "agegroupyears", "ageband", "agerange", "ageatdiagnosis", "x"),
)
_END_NAMES = ("endage", "ageend", "ageto", "toage", "agehigh", "ageupper", "agemax", "maxage")
SEX_NAMES = ("sex", "gender")
_SEXES = {
    **dict.fromkeys(("m", "male", "males", "man", "men"), MALE),
    **dict.fromkeys(("f", "female", "females", "woman", "women"), FEMALE),
}
_SEX_CODES = {"1": MALE, "2": FEMALE}  # As in PLINK and ISO 5218.
_TOTALS = ("all", "all ages", "total", "both", "both sexes", "persons")
_KIND_WORDS = {"incidence": {"incidence"}, "mortality": {"mortality", "mx", "qx"}}
_NOT_A_RATE = {"se", "ci", "lower", "upper", "low", "high", "error", "cumulative", "count", "number"}
_PERSON_YEARS = {"hundred": 1e2, "thousand": 1e3, "million": 1e6}
_OPEN_BAND_ENDS_AT = 100
# Hardly any disease, nor death itself, strikes so often before `_OLD`. Such numbers are in some other unit.
_HIGHEST_PLAUSIBLE = {"incidence": 0.1, "mortality": 0.3}
_OLD = 85
_HIGHEST_CUMULATIVE = 15  # Beyond this, fewer than one in a million would stay well.


@dataclass(frozen=True)
class _Band:
    """Ages as they were written: `last` is None for a lone age, and infinite for "85+"."""

    first: float
    last: float | None
    line: int


def read_rates(path: Path, kind: str, ledger: Ledger) -> RatesBySex:
    """Rates per person-year. `kind` is "incidence" or "mortality", and picks the column in a table of both."""
    table = read_table(path, [*_AGE_NAMES, *_END_NAMES, *SEX_NAMES, "rate", kind])
    if not table.has_header or not (age := table.find_kind(_AGE_NAMES)):
        raise InputError(f"{path} needs a header with the columns age and rate, and sex if the rates differ by sex.")
    if table.ragged.any():
        line = table.lines.filter(table.ragged)[0]
        raise InputError(f"{path}, line {line}: the number of cells differs from the header's. Correct that line.")
    ages = _column(table, age).labels().str.to_lowercase()
    rates = {}
    for sex, (name, rows) in _series(table, kind).items():
        rows = rows & ~ages.is_in(_TOTALS).fill_null(False).to_numpy()
        values = _column(table, name).within(rows).numbers()
        # A row with neither age nor rate, or a footnote, is no band.
        rows &= (values.is_not_null() | ages.str.contains(r"^\W?\d").fill_null(False)).to_numpy()
        rates[sex] = _hazard(table, name, kind, _bands(table, age, rows), values.filter(rows).to_numpy())
        ledger.note(
            f"{kind.capitalize()} for {sex}{'' if sex == EVERYONE else 's'} from age {rates[sex].start:g} to "
            f"{rates[sex].end:g}: column {name} of {path.name}, read {_unit_text(name)}."
        )
    return rates


def sex_labels(column: Column) -> pl.Series:
    """`MALE`, `FEMALE` or null, from words or from 1 and 2. With 0 and 1 nobody could tell which is which."""
    labels = column.labels().str.to_lowercase()
    seen = set(labels.drop_nulls())
    if "0" in seen and "2" not in seen:
        raise InputError(
            f"Column {column.text.name} of {column.file} holds {examples(sorted(seen))}, so it is unclear who is male. "
            "Write male and female, or 1 for male and 2 for female."
        )
    return labels.replace_strict(_SEXES | _SEX_CODES, default=None, return_dtype=pl.String)


def _column(table: Table, name: str) -> Column:
    return Column(table.cells[name], str(table.path), table.lines, table.delimiter, may_be_category=False)


def _words(name: str) -> set[str]:
    return set(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def _series(table: Table, kind: str) -> dict[str, tuple[str, np.ndarray]]:
    """The column and the rows of each sex's rates. The sexes may be in a column, or have a column each."""
    everyone = np.ones(len(table.cells), bool)
    if sex_name := table.find_kind(SEX_NAMES):
        name, column = _rate_column(table, table.cells.columns, kind), _column(table, sex_name)
        sexes = sex_labels(column)
        totals = column.labels().str.to_lowercase().is_in(_TOTALS).fill_null(False)
        unclear = sexes.is_null() & ~totals & _column(table, name).labels().is_not_null()
        if unclear.any():
            raise InputError(
                f"{table.path}, line {table.lines.filter(unclear)[0]}: {column.text.filter(unclear)[0]!r} in column "
                f"{sex_name} is neither male nor female. Correct it, or remove the line."
            )
        present = sexes.drop_nulls().unique().sort()
        return {sex: (name, sexes.eq_missing(sex).to_numpy()) for sex in present} or {EVERYONE: (name, everyone)}
    by_sex = {}
    for sex in (FEMALE, MALE):
        words = {word for word, meaning in _SEXES.items() if meaning == sex and len(word) > 1}
        if names := [name for name in table.cells.columns if _words(name) & words]:
            bare = [name for name in names if _words(name) <= words]
            by_sex[sex] = (bare[0] if names == bare[:1] else _rate_column(table, names, kind), everyone)
    return by_sex or {EVERYONE: (_rate_column(table, table.cells.columns, kind), everyone)}


def _rate_column(table: Table, names: list[str], kind: str) -> str:
    other_kind = set().union(*(words for name, words in _KIND_WORDS.items() if name != kind))
    names = [name for name in names if not _words(name) & (_NOT_A_RATE | other_kind)]
    of_kind = [name for name in names if _words(name) & _KIND_WORDS[kind]]
    found = of_kind or [name for name in names if _words(name) & {"rate", "rates", "hazard"} or _person_years(name)]
    if {name.lower() for name in found} == {"mx", "qx"}:  # A life table gives both.
        found = [name for name in found if name.lower() == "mx"]
    if len(found) != 1:
        raise InputError(
            f"It is unclear which column of {table.path} holds the {kind}: it has {examples(table.cells.columns, 8)}. "
            "Keep one, named rate if it is per person-year, or rate_per_100000."
        )
    return found[0]


def _person_years(name: str) -> float | None:
    """How many person-years a column's name says that its rates are for, if it says."""
    text = re.sub(r"(?<=\d)[,._'\s](?=000)", "", name.lower())
    if found := re.search(r"(?<![\d.])(10+|1e\d|10\^\d)[\s_]*(k(?![a-z]))?(?!\d)", text):
        return float(found[1].replace("10^", "1e")) * (1000 if found[2] else 1)
    if "%" in text or "percent" in text:
        return 100
    if named := [size for word, size in _PERSON_YEARS.items() if word in text]:
        return float(np.prod(named))
    return 1 if re.search(r"(per|/)[\s_-]*(person[\s_-]*)?(year|py)|annual|^mx$", text) else None


def _unit_text(name: str) -> str:
    if name.lower() == "qx":
        return "as the chance of dying within each band"
    size = _person_years(name) or 1
    return "per person-year" if size == 1 else f"per {size:,.0f} person-years"


def _bands(table: Table, age: str, rows: np.ndarray) -> list[_Band]:
    texts = _column(table, age).labels().fill_null("")
    if end := table.find_kind(_END_NAMES):
        ends = _column(table, end).labels().str.replace(r"(?i)^(inf|\+)$", "").fill_null("")
        texts = pl.Series([f"{first}-{last}" if last else f"{first}+" for first, last in zip(texts, ends, strict=True)])
    bands = []
    for text, line in zip(texts.filter(rows), table.lines.filter(rows), strict=True):
        plain = re.sub(r"aged?|years?|yrs?|[\s\[\]()]", "", text.lower())
        if found := re.fullmatch(r"(\d{1,3})(?:(?:[-–—_]|to|to<|-<)(\d{1,3}))?", plain):
            bands.append(_Band(float(found[1]), float(found[2]) if found[2] else None, line))
        elif found := re.fullmatch(r"\[(\d{1,3}), ?(\d{1,3})[)\]]", text):  # As R's `cut` writes them.
            bands.append(_Band(float(found[1]), float(found[2]), line))
        elif found := re.fullmatch(r"(?:>=|≥)(\d{1,3})|(\d{1,3})(?:\++|plus|(?:and|or|&)(?:over|older|above))", plain):
            bands.append(_Band(float(found[1] or found[2]), np.inf, line))
        elif found := re.fullmatch(r"(?:<|under)(\d{1,3})", plain):
            bands.append(_Band(0, float(found[1]) - 1, line))
        else:
            raise InputError(
                f"{table.path}, line {line}: {text!r} is not an age or a band of ages. Write whole years, as in 50, "
                "50-54 or 85+. (A spreadsheet may have turned a band such as 5-9 into a date.)"
            )
    return bands


def _edges(path: Path, bands: list[_Band]) -> list[float]:
    """Each band ends where the next begins, so "50-54" and "50-55" both do before a band that starts at 55."""
    for band, following in pairwise(bands):
        where = f"{path}, lines {band.line} and {following.line}"
        if following.first == band.first:
            raise InputError(f"{where}: age {band.first:g} has two rates. Keep one population and one period.")
        if band.last is None:  # Lone ages further apart are the starts of bands only if they are 0, 1, 5, 10, ...
            starts_band = following.first % 5 == 0 and (band.first % 5 == 0 or band.first == 1)
            joined = following.first == band.first + 1 or starts_band
        else:
            joined = following.first - band.last in (0, 1)
        if not joined:
            raise InputError(
                f"{where}: the ages leave a gap or overlap between {band.first:g} and {following.first:g}. "
                "Give every age once, or write out the bands, as in 50-54."
            )
    steps = {after.first - band.first for band, after in pairwise(bands) if band.last is None and band.first >= 5}
    if 1 in steps and len(steps) > 1:
        raise InputError(f"{path} mixes single ages with gaps. Give every age once, or write out the bands.")
    final, before = bands[-1], bands[max(len(bands) - 2, 0)]
    if final.last is None:
        end = final.first + (max(final.first - before.first, 1) if before.last is None else 1)
    elif final.last == np.inf:
        end = max(_OPEN_BAND_ENDS_AT, final.first + 1)
    else:
        end = final.last if before is not final and before.last == final.first else final.last + 1
    if not final.first < end <= 150:
        raise InputError(f"{path}, line {final.line}: this band of ages is impossible. Ages must be in years.")
    return [*(band.first for band in bands), end]


def _hazard(table: Table, name: str, kind: str, bands: list[_Band], values: np.ndarray) -> Hazard:
    path = table.path
    if not (values > 0).any():
        raise InputError(f"Column {name} of {path} holds no rate above 0. Check that it is the table of {kind}.")
    order = np.argsort([band.first for band in bands], kind="stable")
    bands, values = [bands[place] for place in order], values[order]
    edges = np.array(_edges(path, bands))
    # Ages without a rate may begin or end the table, which then says nothing of them.
    first, last = np.flatnonzero(~np.isnan(values))[[0, -1]]
    bands, values, edges = bands[first : last + 1], values[first : last + 1], edges[first : last + 2]
    if not (values >= 0).all():
        line = bands[np.argmin(values >= 0)].line
        raise InputError(f"{path}, line {line}: the rate in column {name} is missing or negative. Write a rate, or 0.")
    widths, person_years = np.diff(edges), _person_years(name)
    if [column.lower() for column in table.cells.columns] == ["start_age", "end_age", "rate"] and widths.max() > 1:
        raise InputError(
            f"{path} has iCARE's columns, in which a band's rate is the sum over its years; elsewhere a rate is for "
            "one year. Name the column rate_per_year, after dividing by the band's width if they are sums."
        )
    if name.lower() == "qx" and values.max() <= 1:
        values = -np.log1p(-values.clip(max=1 - 1e-6)) / widths
    rates = values / (person_years or 1)
    highest = np.where(edges[:-1] < _OLD, _HIGHEST_PLAUSIBLE[kind], 1 if kind == "incidence" else np.inf)
    if person_years is None and (rates > highest).any():
        place = np.argmax(rates > highest)
        raise InputError(
            f"{path}, line {bands[place].line}: {values[place]:g} is too high for {kind} per person-year, so the unit "
            f"of column {name} is unclear. Put it in the column's name, as in rate_per_100000 or rate_per_year."
        )
    if rates @ (widths * (edges[:-1] < _OLD if kind == "mortality" else 1)) > _HIGHEST_CUMULATIVE:
        raise InputError(
            f"Read {_unit_text(name)}, column {name} of {path} would spare nobody. Put the right unit in its name, "
            "as in rate_per_100000."
        )
    return Hazard(edges.tolist(), rates.tolist())
