"""Genetic maps, as PLINK, SHAPEIT, IMPUTE, HapMap and Eagle write them."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from genorisk.errors import InputError
from genorisk.formats.tables.chunks import LongTable
from genorisk.formats.tables.reader import Table
from genorisk.formats.tables.roles import VARIANT_NAMES, Roles
from genorisk.formats.variant_names import standardise
from genorisk.ledger import Ledger

_PER_BASE = 1e-6  # Centimorgans, where there is no map.
_NAMES = {
    "chrom": VARIANT_NAMES["chrom"],
    "pos": (*VARIANT_NAMES["pos"], "ppos", "pposition", "positionbp", "posbp"),
    "centimorgans": ("cm", "gpos", "gposition", "mapcm", "geneticmapcm", "combinedmapcm", "sexaveragedmapcm"),
}
_PLINK_COLUMNS = {"chrom": "1", "centimorgans": "3", "pos": "4"}


def centimorgans(paths: Sequence[Path], sites: pl.DataFrame, ledger: Ledger) -> np.ndarray:
    """Each site's place, between the map's points or, beyond them, at the average human rate."""
    positions = sites["pos"].to_numpy()
    places = positions * _PER_BASE
    if not paths:
        ledger.note("No genetic map was given (--map), so a megabase was taken as a centimorgan.")
        return places
    chromosomes = sites["chrom"].unique(maintain_order=True)
    points = pl.concat(_read_map(path, chromosomes[0] if len(chromosomes) == 1 else None) for path in paths)
    for chromosome in chromosomes:
        inside = (sites["chrom"] == chromosome).to_numpy()
        bases, distances = points.filter(chrom=chromosome).sort("pos", "centimorgans").drop("chrom").to_numpy().T
        if len(bases) < 2:
            raise InputError(
                f"The genetic map {paths[0]} lacks chromosome {chromosome}. Give --map the files of all the panel's "
                "chromosomes, as a quoted pattern such as 'chr*.map', or leave it out."
            )
        if (np.diff(distances) < 0).any() or distances[0] == distances[-1]:
            raise InputError(
                f"The centimorgans of the genetic map {paths[0]} do not rise along chromosome {chromosome}. "
                "Give a map for this genome build, or leave --map out."
            )
        beyond = positions[inside] - positions[inside].clip(bases[0], bases[-1])
        places[inside] = np.interp(positions[inside], bases, distances) + beyond * _PER_BASE
    return places


def _read_map(path: Path, only_chromosome: str | None) -> pl.DataFrame:
    table = LongTable.open(path, [name for names in _NAMES.values() for name in names])
    parts = [_points(chunk, only_chromosome) for chunk in table.chunks(table.names)]
    if not parts:
        raise InputError(f"The genetic map {path} has no rows. Give --map another, or leave it out.")
    return pl.concat(parts)


def _points(table: Table, only_chromosome: str | None) -> pl.DataFrame:
    path = table.path
    plink = not table.has_header and table.cells.width == 4
    cells = Roles(table, _PLINK_COLUMNS) if plink else Roles.named(table, _NAMES)
    if not {"pos", "centimorgans"} <= set(cells.found):
        raise InputError(
            f"{path} is not a genetic map. It needs PLINK's four columns (chromosome, ID, cM, position), or a header "
            "that names chr, pos and cM."
        )
    if "chrom" not in cells.found and only_chromosome is None:
        raise InputError(f"The genetic map {path} names no chromosome, and the panel has several. Add a chr column.")
    cells.refuse_ragged()
    points = pl.DataFrame({role: cells.numbers(role) for role in ("pos", "centimorgans")})
    cells.refuse(points["pos"].is_null() | points["centimorgans"].is_null(), "there is no position or no cM.")
    chrom = cells.text("chrom") if "chrom" in cells.found else pl.lit(only_chromosome)
    points = points.with_columns(chrom=chrom, allele=pl.lit(""), other=pl.lit(""))
    return standardise(points.drop_nulls()).select("chrom", "pos", "centimorgans")
