"""Opening a phased panel, of one file or one for each chromosome."""

import glob
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import polars as pl

from genorisk.errors import InputError
from genorisk.formats.genotypes.genetic_map import centimorgans
from genorisk.formats.genotypes.panel_files import PanelFile, panel_file
from genorisk.formats.variant_names import standardise
from genorisk.genotypes.alleles import UNKNOWN_ALLELE
from genorisk.genotypes.matrix import NOT_AUTOSOMES
from genorisk.ledger import Ledger
from genorisk.model import VARIANT_KEY
from genorisk.runtime import parallel
from genorisk.transfer.imputation.panel import Panel
from genorisk.transfer.imputation.states import MOST_HAPLOTYPES

_FEWEST_PEOPLE = 10
_SITES_AT_ONCE = 500_000
_PROBED_SITES = 64
_SITE = {"contig": pl.String, "pos": pl.Int64, "id": pl.String, "other": pl.String, "allele": pl.String}


def matching_files(pattern: Path | None) -> list[Path]:
    """The file of that name, or else those that it matches as a shell pattern, less their indexes."""
    if pattern is None:
        return []
    found = [] if pattern.exists() else sorted(glob.glob(str(pattern)))  # noqa: PTH207  Patterns may be absolute.
    return [Path(name) for name in found if not name.endswith((".csi", ".tbi", ".log"))] or [pattern]


def files_of(reference: Path | None, genetic_map: Path | None) -> list[Path]:
    """Every file that opening this panel reads."""
    return [*(path for file in _panel_files(reference) for path in file.files), *matching_files(genetic_map)]


def open_panel(reference: Path, genetic_map: Path | None, needed: Sequence[pl.DataFrame], ledger: Ledger) -> Panel:
    """Lists the sites that share a position or an ID with any `needed` table of variants; with none, all of them."""
    files = _panel_files(reference)
    n_haplotypes = 2 * _count_people(files)
    keep = pl.lit(True)
    if needed:
        known = pl.concat(table.select("pos", "id") for table in needed)
        keep = pl.col("pos").is_in(known["pos"].implode())
        keep |= pl.col("id").is_in(known["id"].implode()) & (pl.col("id") != ".")
    listed = [_list_sites(file, keep) for file in parallel.track(files, "Reading the panel")]
    sites = pl.concat(part.with_columns(file=pl.lit(number)) for number, (part, _) in enumerate(listed))
    extent = pl.concat(part for _, part in listed)
    if not extent["chrom"].is_unique().all():
        twice = extent["chrom"].filter(extent["chrom"].is_duplicated())[0]
        raise InputError(f"Chromosome {twice} is in several files of the panel {reference}. Give one for each.")
    if not len(extent):
        raise InputError(f"The panel {reference} has no autosomal variants. Only autosomes are imputed.")
    sites = sites.sort(pl.col("chrom").str.zfill(2), maintain_order=True)

    def read(rows: np.ndarray) -> np.ndarray:
        bits = np.empty((len(rows), -(-n_haplotypes // 8)), np.uint8)
        for part in sites[rows].with_row_index("place").partition_by("file"):
            _read_alleles(files[part["file"][0]], part.sort("record"), bits)
        return bits

    read(np.arange(min(_PROBED_SITES, len(sites))))  # An unphased panel is refused before any work.
    places = centimorgans(matching_files(genetic_map), sites, ledger)
    return Panel(reference.name, sites.select(*VARIANT_KEY, centimorgans=places), extent, n_haplotypes, read)


def _panel_files(reference: Path | None) -> list[PanelFile]:
    return list(dict.fromkeys(map(panel_file, matching_files(reference))))


def _count_people(files: list[PanelFile]) -> int:
    for path in (path for file in files for path in file.files):
        if not path.is_file():
            raise InputError(f"Cannot find the panel file {path}. Give --reference a phased VCF, BCF or .pgen file.")
    first, *others = (file.n_people() for file in files)
    for file, people in zip(files[1:], others, strict=True):
        if people != first:
            raise InputError(
                f"{file.path} has {people:,} people and {files[0].path} has {first:,}. A panel's files must hold the "
                "same people. Leave out the X chromosome's, which is not used."
            )
    if not _FEWEST_PEOPLE <= first <= MOST_HAPLOTYPES // 2:
        raise InputError(
            f"The panel {files[0].path} has {first:,} people. It needs the phased genotypes of {_FEWEST_PEOPLE} to "
            f"{MOST_HAPLOTYPES // 2:,}."
        )
    return first


def _list_sites(file: PanelFile, keep: pl.Expr) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A row for each ALT of the kept autosomal records, and the file's `Panel.extent`. Few are held at a time."""
    records = enumerate(file.sites())
    kept: list[pl.DataFrame] = []
    extents: list[pl.DataFrame] = []
    previous, rank, seen = ("", 0), 0, set()
    while not kept or len(extents[-1]):
        rows = []
        for number, (contig, pos, name, ref, alts) in islice(records, _SITES_AT_ONCE):
            if pos < previous[1] if contig == previous[0] else contig in seen:
                raise InputError(f"The panel {file.path} is not sorted at {contig}:{pos}. Sort it with bcftools sort.")
            seen.add(contig)
            previous, rank = (contig, pos), rank + 1 if (contig, pos) == previous else 0
            for code, alt in enumerate(alts or [UNKNOWN_ALLELE], 1):
                rows.append((contig, pos, name, ref, alt, number, rank, code))
        table = pl.DataFrame(rows, _SITE | dict.fromkeys(["record", "rank", "code"], pl.Int64), orient="row")
        table = standardise(table.with_columns(chrom="contig"))
        extents.append(table.group_by("chrom").agg(first=pl.min("pos"), last=pl.max("pos"), sites=pl.len()))
        kept.append(table.filter(keep, pl.col("allele") != UNKNOWN_ALLELE))
    extent = pl.concat(extents).group_by("chrom").agg(pl.min("first"), pl.max("last"), pl.sum("sites"))
    autosomal = ~pl.col("chrom").is_in([*NOT_AUTOSOMES, "0"])
    return pl.concat(kept).filter(autosomal), extent.filter(autosomal).sort(pl.col("chrom").str.zfill(2))


def _read_alleles(file: PanelFile, sites: pl.DataFrame, bits: np.ndarray) -> None:
    """Fill each site's `place` in `bits`. Sites are in the file's order."""
    numbers, codes, places = (sites[name].to_list() for name in ("record", "code", "place"))
    site = 0
    for number, alleles, phased in file.records(sites.unique("record", maintain_order=True)):
        problem = None
        if alleles.shape[1] != 2 or alleles.min() < 0:
            problem = "has missing or haploid calls"
        elif not phased.all() and (alleles[:, 0] != alleles[:, 1])[~phased].any():
            problem = "is not phased: it has calls such as 0/1 rather than 0|1"
        if problem:
            raise InputError(
                f"The panel {file.path} {problem}, at {sites['contig'][site]}:{sites['pos'][site]}. Use a release of "
                "phased haplotypes, or phase it with SHAPEIT, Eagle or Beagle."
            )
        while site < len(numbers) and numbers[site] == number:
            bits[places[site]] = np.packbits(alleles.ravel() == codes[site])
            site += 1
