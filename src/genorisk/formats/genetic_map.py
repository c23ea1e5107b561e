"""Genetic maps, as PLINK, SHAPEIT, IMPUTE, HapMap and Eagle write them."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from genorisk.errors import InputError
from genorisk.formats.text import read_text
from genorisk.formats.variant_names import standardise
from genorisk.ledger import Ledger

_PER_BASE = 1e-6  # Centimorgans, where there is no map.
_HEADINGS = {
    "chrom": r"chr(om(osome)?)?",
    "pos": r"p?pos(ition)?(\(bp\))?|bp",
    "centimorgans": r"cm|gpos|.*map.*\(cm\)",
}
_PLINK_COLUMNS = {"chrom": 0, "centimorgans": 2, "pos": 3}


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
    lines = pl.Series(read_text(path).splitlines()).str.extract_all(r"[^\s,]+")
    lines = lines.filter(lines.list.len() > 0)
    first = [word.lower().strip('#"') for word in lines[0]] if len(lines) else []
    columns = {
        name: at for name, form in _HEADINGS.items() for at, word in enumerate(first) if re.fullmatch(form, word)
    }
    if {"pos", "centimorgans"} <= set(columns):
        lines = lines[1:]
    elif len(first) == 4:
        columns = _PLINK_COLUMNS
    else:
        raise InputError(
            f"{path} is not a genetic map. It needs PLINK's four columns (chromosome, ID, cM, position), or a header "
            "that names chr, pos and cM."
        )
    if "chrom" not in columns and only_chromosome is None:
        raise InputError(f"The genetic map {path} names no chromosome, and the panel has several. Add a chr column.")
    fields = {name: lines.list.get(at, null_on_oob=True) for name, at in columns.items()}
    points = pl.DataFrame({name: fields[name].cast(pl.Float64, strict=False) for name in ("pos", "centimorgans")})
    bad = np.flatnonzero(~np.isfinite(points.to_numpy()).all(axis=1))
    if len(bad):
        raise InputError(
            f"The genetic map {path} has no position or no cM in the line {' '.join(lines[int(bad[0])])!r}."
        )
    points = points.with_columns(
        chrom=fields.get("chrom", pl.lit(only_chromosome)), allele=pl.lit(""), other=pl.lit("")
    )
    return standardise(points.drop_nulls()).select("chrom", "pos", "centimorgans")
