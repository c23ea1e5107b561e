"""Opening one or several genotype files as one matrix."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from genorisk.errors import InputError, examples
from genorisk.formats import plink
from genorisk.formats.text import read_text
from genorisk.genotypes import Genotypes
from genorisk.genotypes.packed_kernels import MAX_PEOPLE
from genorisk.ledger import Ledger


def files_of(paths: Sequence[Path]) -> list[Path]:
    """Every file that opening these paths reads."""
    return [file for path in paths for file in plink.files_of(path)]


def open_genotypes(paths: Sequence[Path], ledger: Ledger) -> Genotypes:
    """Files of different variants, such as one per chromosome, with their people aligned on ID."""
    if not paths:
        raise InputError("No genotypes were given. Name a PLINK .bed file or its prefix.")
    # A shell pattern such as chr1.* names each set three times.
    parts = {path: _open_one(path) for path in {files_of([path])[0].resolve(): path for path in paths}.values()}
    # In genome order, so that chr10 before chr2, as a shell lists them, changes nothing.
    ordered = sorted(parts.items(), key=lambda item: _start(item[1]))
    first = ordered[0][1]
    if len(parts) == 1:
        return first
    ids = {path: part.people["fid"] + "\t" + part.people["iid"] for path, part in ordered}
    everywhere = ids[ordered[0][0]]
    for path, theirs in ids.items():
        everywhere = everywhere.filter(everywhere.is_in(theirs.implode()))
        if not len(everywhere):
            raise InputError(f"{path} shares no people with {ordered[0][0]}. Several files must hold the same people.")
    lacking = pl.concat(ids.values()).n_unique() - len(everywhere)
    if lacking:
        ledger.caution(f"{lacking:,} people are missing from some of the genotype files, and were left out.")
    sources = []
    for path, part in ordered:
        order = everywhere.replace_strict(ids[path], pl.int_range(part.n_people, eager=True)).to_numpy()
        same = np.array_equal(order, np.arange(part.n_people))
        sources += [source if same else source.reordered(order) for source in part.sources]
    people = first.people.filter(ids[ordered[0][0]].is_in(everywhere.implode()))
    return Genotypes(pl.concat([part.variants for _, part in ordered], rechunk=True), people, sources)


def read_variant_list(path: Path, variants: pl.DataFrame) -> np.ndarray:
    """Which variants a file lists: by ID, or for a .bim by ID or position."""
    if path.suffix == ".bim":
        listed = plink.read_bim(path)
        place = pl.concat_str("chrom", "pos", separator=":")
        places = listed.filter(pl.col("pos") > 0).select(place).to_series()
        ids = listed["id"].filter(listed["id"] != ".")
        return variants.select(pl.col("id").is_in(ids.implode()) | place.is_in(places.implode())).to_series().to_numpy()
    words = [word.strip('"') for word in read_text(path).replace(",", " ").split()]
    return variants["id"].is_in(words).to_numpy()


def _start(part: Genotypes) -> tuple[str, int]:
    chromosome, position = part.variants.select("chrom", "pos").row(0)
    return chromosome.zfill(2) if chromosome.isdigit() else chromosome, position


def _open_one(path: Path) -> Genotypes:
    absent = [file for file in plink.files_of(path) if not file.is_file()]
    if len(absent) == len(plink.SUFFIXES) and path.is_file():
        raise InputError(f"{path} is not a PLINK .bed, .bim or .fam file. Convert it with plink2 --make-bed.")
    if absent:
        raise InputError(f"Cannot find {' or '.join(map(str, absent))}. A PLINK set needs a .bed, a .bim and a .fam.")
    part = plink.open_plink(path)
    if part.n_people > MAX_PEOPLE:
        raise InputError(
            f"{path} has {part.n_people:,} people; the limit is {MAX_PEOPLE:,}. Split it with plink2 --keep."
        )
    repeated = part.people.filter(pl.struct("fid", "iid").is_duplicated())
    if len(repeated):
        ids = (repeated["fid"] + " " + repeated["iid"]).unique(maintain_order=True)
        raise InputError(
            f"{path} lists the same FID and IID more than once: {examples(ids)}. Give each sample its own."
        )
    return part
