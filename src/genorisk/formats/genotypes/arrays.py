"""Genotypes and tables that a Python caller holds in memory."""

from typing import Any

import numpy as np
import polars as pl

from genorisk.errors import InputError, examples
from genorisk.formats.genotypes.plink import people_table
from genorisk.formats.variant_names import standardise
from genorisk.genotypes import Genotypes
from genorisk.genotypes.alleles import NO_ID
from genorisk.genotypes.stored import OutOfRange, Stored
from genorisk.options.in_memory import is_table

_ID_COLUMNS = ("fid", "iid")
_UNSTATED = {"chrom": "0", "pos": "0", "id": NO_ID, "allele": "COUNTED", "other": "OTHER"}


def from_arrays(copies: Any, *, variants: Any = None, people: Any = None, status: Any = None) -> Genotypes:
    """Genotypes that any function takes in place of a file.

    copies: (people, variants), calls or dosages from 0 to 2, with NaN or −9 for missing. If it is a pandas or Polars
        table, its column names are the variants' IDs, and its index or its IID column the people's.
    variants: their IDs, or a table with any of `chrom`, `pos`, `id`, `allele` (the counted one) and `other`.
    people: their IDs, or a table with `IID` and any of `FID` and `sex`.
    status: 1 or True for a case, 0 or False for a control, NaN or None if unknown.
    """
    if is_table(copies):
        ids = [name for name in copies.columns if str(name).lower() in _ID_COLUMNS]
        names = [name for name in copies.columns if name not in ids]
        if people is None and ids:
            people = copies[ids]
        elif people is None and _has_labels(copies):
            people = list(copies.index)
        variants, copies = names if variants is None else variants, copies[names]
    matrix = _numbers(copies, "genotypes")
    if matrix.ndim != 2 or not matrix.size:
        raise InputError(f"Genotypes need a row for each person and a column for each variant, not {matrix.shape}.")
    fields = _described(people, "iid", "person", len(matrix), "people")
    if "iid" not in fields:
        raise InputError("The table of people needs a column IID.")
    if status is not None:
        coded = _numbers(status, "status").astype(float)
        if coded.shape != (len(matrix),) or not np.isin(coded[~np.isnan(coded)], (0, 1)).all():
            raise InputError(f"status must be 0, 1 or NaN for each of the {len(matrix):,} people.")
        fields = fields.with_columns(status=np.select([coded == 1, coded == 0], ["2", "1"], "NA"))
    described = _described(variants, "id", "variant", matrix.shape[1], "variants")
    if unknown := set(described.columns) - set(_UNSTATED) if "allele" not in described else ():
        raise InputError(
            f"The table of variants has {examples(sorted(unknown))}. Name its columns {', '.join(_UNSTATED)}."
        )
    described = described.select(
        (pl.col(name).replace("", text) if name in described else pl.repeat(text, pl.len())).alias(name)
        for name, text in _UNSTATED.items()
    )
    try:
        sources = Stored.pieces(matrix.T)
        described = described.with_columns(pl.col("pos").cast(pl.Float64).cast(pl.Int64))
    except OutOfRange as error:
        raise InputError(
            f"Column {error.row + 1} of the genotypes holds {error.value:g}. Give copies of an allele, from 0 to 2, "
            "with NaN for a missing call."
        ) from None
    except pl.exceptions.InvalidOperationError:
        raise InputError("The variants' pos must be whole numbers.") from None
    has_dosages = any(source.fractional.any() for source in sources)
    return Genotypes(standardise(described), people_table(fields), sources, has_dosages)


def as_text(table: Any, with_index: bool = True) -> pl.DataFrame:
    """Every cell of a pandas or Polars table as text, empty where missing. A pandas index of labels comes first."""
    if not isinstance(table, pl.DataFrame):
        if with_index and _has_labels(table):
            names = [name or "IID" for name in table.index.names]
            if not {name.lower() for name in names} & {str(name).lower() for name in table.columns}:
                table = table.reset_index(names=names)
        if not table.columns.is_unique:
            raise InputError(f"The table has two columns named {table.columns[table.columns.duplicated()][0]!r}.")
        cells = {str(name): column.astype(str).where(column.notna(), "").tolist() for name, column in table.items()}
        table = pl.DataFrame(cells, dict.fromkeys(cells, pl.String))
    return table.select(pl.all().cast(pl.String).fill_null("").str.strip_chars())


def _has_labels(table: Any) -> bool:
    """Whether a table's index names its rows. Unnamed numbers are only what is left of their order."""
    index = getattr(table, "index", None)
    return index is not None and (any(index.names) or (index.nlevels == 1 and index.dtype.kind not in "iu"))


def _numbers(values: Any, what: str) -> np.ndarray:
    try:
        if hasattr(values, "isna"):
            values = values.to_numpy(np.float32, na_value=np.nan)
        elif np.ma.isMaskedArray(values):
            values = np.ma.filled(values.astype(np.float32), np.nan)
        array = np.asarray(values)
        return array if array.dtype.kind in "iuf" else array.astype(np.float32)
    except (TypeError, ValueError) as error:
        raise InputError(f"The {what} must be numbers ({error}).") from None


def _described(given: Any, key: str, stem: str, size: int, what: str) -> pl.DataFrame:
    """A table of text with lower-case names, from a table, a list of IDs, or nothing."""
    if is_table(given):
        table = as_text(given, with_index=key == "iid").rename(str.lower)
    else:
        ids = [f"{stem}{number + 1}" for number in range(size)] if given is None else list(map(str, given))
        table = pl.DataFrame({key: ids})
    if len(table) != size:
        raise InputError(f"{len(table):,} {what} are described, but the genotypes (people by variants) hold {size:,}.")
    return table
