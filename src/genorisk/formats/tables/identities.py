"""Joining a table's rows to the genotyped people, by ID and never by position."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from genorisk.errors import InputError, examples
from genorisk.formats.tables.reader import FAMILY_NAMES, PERSON_NAMES, Table, read_table
from genorisk.ledger import Ledger

_READ_AS_MISSING = ["NA", "N/A", "n/a", "#N/A", "#NA", "<NA>", "NaN", "nan", "NULL", "null", "None"]


def unquoted(ids: pl.Expr) -> pl.Expr:
    """R quotes the IDs that it writes into a .fam, and PLINK keeps the quotes."""
    return ids.str.strip_chars('"')


def locate_rows(
    table: Table, people: pl.DataFrame, ledger: Ledger, id_column: str | None = None, not_ids: tuple[str, ...] = ()
) -> tuple[np.ndarray, list[str]]:
    """The person that each row describes, or -1, and the columns that hold the IDs."""
    known = people.select(unquoted(pl.col("fid", "iid")))
    table = _with_lost_id(table, known, ledger)
    family, person = table.find_kind(FAMILY_NAMES), table.find_kind(PERSON_NAMES)
    if id_column is not None:
        family, person = None, table.find(id_column)
        if person is None:
            raise InputError(f"{table.path} has no column {id_column!r}. It has {examples(table.cells.columns, 12)}.")
    if not table.has_header and id_column is None and table.cells.width > 1:
        found = _by_pair(table.cells["1"], table.cells["2"], known)
        alone = _by_one(table.cells["1"], known)
        if (found >= 0).sum() > 0.5 * (alone >= 0).sum():
            return found, ["1", "2"]
    if family and person:
        found, columns = _by_pair(table.cells[family], table.cells[person], known), [family, person]
    else:
        named = person if person and (id_column or person.lower() == "iid") else None
        options = [named] if named else [name for name in table.cells.columns if name not in not_ids]
        found, columns = _best_column(table, known, options if table.has_header or named else ["1"], person or family)
        if (found >= 0).any() and not named and table.has_header:
            ledger.note(f"People in {table.path.name} were identified by its column {columns[0]}.")
    if not (found >= 0).any():
        listed = table.cells.select(pl.concat_str(columns, separator=" ")).to_series()
        genotyped = known.select(pl.concat_str("fid", "iid", separator=" ")).to_series()
        hint = "" if known["iid"].is_unique().all() or len(columns) > 1 else " Their IIDs repeat, so give the FID too."
        raise InputError(
            f"No ID in {table.path} matches the genotypes. It has {examples(listed)}; the genotypes have "
            f"{examples(genotyped)} (FID and IID).{hint} IDs are compared as text: correct them, or name --id-column."
        )
    return found, columns


def read_people_list(path: Path, people: pl.DataFrame, ledger: Ledger, may_miss: bool = False) -> np.ndarray:
    """Who is listed, as a mask. With `may_miss`, a file that lists none of these people is no error."""
    listed = np.zeros(len(people), bool)
    try:
        found, _ = locate_rows(read_table(path), people, ledger)
    except InputError as error:
        if not (may_miss and str(error).startswith(("No ID in", f"{path} is empty"))):
            raise
        ledger.caution(f"Nobody listed in {path.name} is in the genotypes.")
        return listed
    listed[found[found >= 0]] = True
    if (found < 0).any():
        ledger.note(f"{(found < 0).sum():,} lines of {path.name} name nobody in the genotypes.")
    return listed


def _with_lost_id(table: Table, known: pl.DataFrame, ledger: Ledger) -> Table:
    """pandas reads the ID `NA` as missing, and writes it back blank. Where one row has no ID, it is that person's."""
    lost = known["iid"].filter(known["iid"].is_in(_READ_AS_MISSING))
    if len(lost) != 1:
        return table
    for ids in table.cells:
        names_people = 2 * ids.unique().is_in(known["iid"].implode()).sum() >= len(ids)
        if names_people and (ids == "").sum() == 1 and lost[0] not in ids:
            ledger.note(
                f"The one row of {table.path.name} without an ID was taken for the person whose ID reads as NA."
            )
            table = replace(table, cells=table.cells.with_columns(ids.replace("", lost[0])))
    return table


def _lookup(keys: pl.Series, known: pl.Series) -> np.ndarray:
    """Each key's place among the known values that occur once, or -1."""
    keys, known = keys.str.normalize("NFC"), known.str.normalize("NFC")  # A Mac writes ë as e and two dots.
    once = known.to_frame("key").with_row_index().filter(pl.col("key").is_unique())
    joined = keys.to_frame("key").join(once, on="key", how="left", maintain_order="left")
    return joined["index"].cast(pl.Int64).fill_null(-1).to_numpy()


def _by_pair(family: pl.Series, person: pl.Series, known: pl.DataFrame) -> np.ndarray:
    found = _lookup(family + "\t" + person, known["fid"] + "\t" + known["iid"])
    # PLINK exports a VCF or BGEN with the two joined.
    found = np.where(found < 0, _lookup(family + "_" + person, known["iid"]), found)
    # An FID that is 0, blank or a copy of the IID says nothing, so it cannot contradict the other side's.
    by_person = _lookup(person, known["iid"])
    silent = (family.is_in(["0", "", "NA", "."]) | (family == person)).to_numpy()
    silent = silent | ((known["fid"] == "0") | (known["fid"] == known["iid"])).to_numpy()[by_person]
    return np.where((found < 0) & silent & ~np.isin(by_person, found), by_person, found)


def _by_one(ids: pl.Series, known: pl.DataFrame) -> np.ndarray:
    """One column is the IID; or the FID, where that is what tells people apart; or both joined by "_"."""
    readings = [known["iid"], known["fid"] + "_" + known["iid"]]
    if known["fid"].is_unique().all():
        readings.append(known["fid"])
    halves = known["iid"].str.slice(0, known["iid"].str.len_chars() // 2)
    if (halves + "_" + halves == known["iid"]).all():  # As PLINK exports an FID that repeats the IID.
        readings.append(halves)
    return max((_lookup(ids, reading) for reading in readings), key=lambda found: len(np.unique(found[found >= 0])))


def _best_column(
    table: Table, known: pl.DataFrame, options: list[str], named: str | None
) -> tuple[np.ndarray, list[str]]:
    # A column of few values, such as sex, is no ID even if someone is called 1.
    distinct = [name for name in options if len(options) == 1 or 2 * table.cells[name].n_unique() > len(table.cells)]
    found = {name: _by_one(table.cells[name], known) for name in distinct}
    matched = {name: int((rows >= 0).sum()) for name, rows in found.items()}
    if named in found:
        return found[named], [named]
    if not found:
        return np.full(len(table.cells), -1), table.cells.columns[:1]
    best = max(found, key=lambda name: matched[name])
    for name in found:
        if 2 * matched[name] > matched[best] and (found[name] != found[best]).any():
            raise InputError(f"In {table.path}, both {best!r} and {name!r} look like IDs. Choose one with --id-column.")
    return found[best], [best]
