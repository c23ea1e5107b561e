"""Opening one or several genotype files, of any format, as one matrix."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from genorisk.cohort.male_coding import with_males_doubled
from genorisk.errors import InputError, examples
from genorisk.formats.genotypes import plink
from genorisk.formats.genotypes.arrays import from_arrays
from genorisk.formats.genotypes.bgen_file import BgenFile
from genorisk.formats.genotypes.consumer import open_download
from genorisk.formats.genotypes.conversion import convert
from genorisk.formats.genotypes.joining import joined
from genorisk.formats.genotypes.ped import open_ped
from genorisk.formats.genotypes.pgen import PgenFile, read_pvar
from genorisk.formats.genotypes.records import Encoded
from genorisk.formats.genotypes.vcf import VcfFile, is_vcf
from genorisk.formats.genotypes.wanted import Wanted
from genorisk.formats.tables.reader import WORKBOOKS, read_table
from genorisk.formats.text import read_text
from genorisk.formats.variant_names import standardise
from genorisk.genotypes import Genotypes
from genorisk.genotypes.packed_kernels import MAX_PEOPLE
from genorisk.ledger import Ledger
from genorisk.options.cohort import Reading
from genorisk.options.in_memory import InMemory
from genorisk.runtime import parallel
from genorisk.transfer.matching import needs_ids

_SETS = (plink.SUFFIXES, (".pgen", ".pvar", ".psam"), (".ped", ".map"))
_INDEXES = (".tbi", ".csi", ".bgi")


def files_of(paths: Sequence[Path]) -> list[Path]:
    """Every file that opening these paths reads. Each one's genotypes come first."""
    return [file for path in paths for file in _files(path)]


def _files(path: Path) -> list[Path]:
    """From a prefix, or from any one file of a set."""
    if isinstance(path, InMemory):
        return [path]
    if path.suffix in _INDEXES or path.name.endswith(".pvar.zst"):
        path = path.with_suffix("")
    named = [(path.with_suffix(""), suffixes) for suffixes in _SETS if path.suffix in suffixes]
    found = [(path, suffixes) for suffixes in _SETS if Path(f"{path}{suffixes[0]}").is_file()]
    if named or found:
        prefix, suffixes = (named or found)[0]
        files = [Path(f"{prefix}{suffix}") for suffix in suffixes]
        packed = Path(f"{prefix}.pvar.zst")
        return [packed if file.suffix == ".pvar" and not file.exists() and packed.exists() else file for file in files]
    if path.suffix in (".bgen", ".sample"):
        return [path.with_suffix(".bgen"), path.with_suffix(".sample")]
    return [path]


def open_genotypes(
    paths: Sequence[Path],
    ledger: Ledger,
    options: Reading | None = None,
    wanted: Sequence[pl.DataFrame] | None = None,
) -> Genotypes:
    """Files of different variants, such as one per chromosome, with their people aligned on ID.

    With `wanted`, lists of variants that will each be given to `match_variants`, the rest may be left unread, and
    the files may hold different people. Variants come in the genome's order.
    """
    if not paths:
        raise InputError("No genotypes were given. Name a genotype file or a PLINK prefix.")
    options = options or Reading()
    # A shell pattern such as chr1.* names each set three times.
    distinct = {id(path) if isinstance(path, InMemory) else _files(path)[0].resolve(): path for path in paths}
    opened = [(path, _open_one(path, options, ledger)) for path in distinct.values()]
    for path, file in opened:
        _check_people(file.people, path)
    selection = None if wanted is None else Wanted(wanted)
    parts = _decoded(opened, selection, True, options, ledger)
    genotypes = joined(parts, ledger, several_groups=wanted is not None)
    # An index finds variants by position. If it found too little, the files are searched for IDs.
    if selection and any(not isinstance(file, Genotypes) and file.indexed for _, file in opened):
        found = [batch.identities for batch in genotypes.batches or [genotypes]]
        if any(needs_ids(variants, theirs) for variants in selection.lists for theirs in found):
            genotypes = joined(_decoded(opened, selection, False, options, ledger), ledger, several_groups=True)
    parallel.plan(genotypes.n_people, genotypes.n_variants, 2 if genotypes.has_dosages else 0.25)
    if options.min_info is not None and genotypes.poorly_imputed is None:
        ledger.caution("--min-info has no effect: these genotypes carry no imputation quality.")
    return with_males_doubled(genotypes, ledger)


def _decoded(
    opened: list[tuple[Path, Genotypes | Encoded]],
    wanted: Wanted | None,
    by_index: bool,
    options: Reading,
    ledger: Ledger,
) -> list[tuple[Path, Genotypes]]:
    encoded = [file for _, file in opened if not isinstance(file, Genotypes)]
    converted = iter(convert(encoded, wanted, by_index, options, ledger) if encoded else [])
    parts = []
    for path, file in opened:
        part = file if isinstance(file, Genotypes) else next(converted)
        if isinstance(file, VcfFile):
            listing = file.listing(part)
            # A whole file is read for a study, where a panel or the cohort's frequencies stand in for what it lacks.
            part = replace(part, listing=listing if wanted else replace(listing, only_carried=False))
        parts.append((path, part))
    return parts


def lists_variants(path: Path) -> bool:
    return path.name.endswith((".bim", ".pvar", ".pvar.zst", ".vcf", ".vcf.gz"))


def read_variants(path: Path) -> pl.DataFrame | None:
    """The variants of a .bim, a .pvar or a text VCF; None for any other file."""
    if path.suffix == ".bim":
        return plink.read_bim(path)
    if lists_variants(path):
        return standardise(read_pvar(path).select("chrom", "pos", "id", "allele", "other"))
    return None


def read_reference_alleles(path: Path) -> pl.DataFrame:
    """The variants of a .pvar or a text VCF whose REF is not provisional. It is their `other` allele."""
    if path.suffix == ".bim" or not lists_variants(path):
        raise InputError("--ref-alleles must be a FASTA, a .pvar or a VCF, which say which allele is the reference.")
    pgen = _files(path)[0]
    sites = read_pvar(path, pgen if pgen.suffix == ".pgen" and pgen.is_file() else None).filter("names_reference")
    if not len(sites):
        raise InputError(f"Every REF in {path} is provisional: only PLINK's guess. Give --ref-alleles a FASTA.")
    return standardise(sites.select("chrom", "pos", "id", "allele", "other"))


def read_variant_list(path: Path, variants: pl.DataFrame) -> np.ndarray:
    """Which variants a file lists: by ID, or for a file of variants by ID or position."""
    if (listed := read_variants(path)) is not None:
        place = pl.concat_str("chrom", "pos", separator=":")
        places = listed.filter(pl.col("pos") > 0).select(place).to_series()
        ids = listed["id"].filter(listed["id"] != ".")
        return variants.select(pl.col("id").is_in(ids.implode()) | place.is_in(places.implode())).to_series().to_numpy()
    text = (
        read_table(path).cells.write_csv(include_header=False) if path.suffix.lower() in WORKBOOKS else read_text(path)
    )
    # A semicolon may separate cells, or be part of an ID.
    words = [part.strip('"') for word in text.replace(",", " ").split() for part in {word, *word.split(";")}]
    return variants["id"].is_in(words).to_numpy()


def _open_one(path: Path, options: Reading, ledger: Ledger) -> Genotypes | Encoded:
    if isinstance(path, InMemory):
        return path.content if isinstance(path.content, Genotypes) else from_arrays(path.content)
    files = _files(path.absolute() if parallel.on_cluster() else path)  # Workers have other working folders.
    main, needed = files[0], [file for file in files if file.suffix != ".sample"]
    if absent := [file for file in needed if not file.is_file()]:
        kinds = ", a ".join(file.suffix for file in needed)
        remedy = f"A PLINK set needs a {kinds}." if len(needed) > 1 else "Name a genotype file or a PLINK prefix."
        raise InputError(f"Cannot find {' or '.join(map(str, absent))}. {remedy}")
    if sum(Path(f"{path}{suffixes[0]}").is_file() for suffixes in _SETS) > 1:
        ledger.note(f"Several sets of files have the prefix {path.name}; {main.name} was read.")
    if main.suffix == ".bed":
        return plink.open_plink(*files)
    if main.suffix == ".pgen":
        return PgenFile(*files)
    if main.suffix == ".ped":
        return open_ped(*files)
    if main.suffix == ".bgen":
        return BgenFile(main, options.sample, ledger)
    return VcfFile(main, ledger, options) if is_vcf(main) else open_download(main, ledger)


def _check_people(people: pl.DataFrame, path: Path) -> None:
    if len(people) > MAX_PEOPLE:
        raise InputError(
            f"{path} has {len(people):,} people; the limit is {MAX_PEOPLE:,}. Split it with plink2 --keep."
        )
    repeated = people.filter(pl.struct("fid", "iid").is_duplicated())
    if len(repeated):
        ids = (repeated["fid"] + " " + repeated["iid"]).unique(maintain_order=True)
        raise InputError(
            f"{path} lists the same FID and IID more than once: {examples(ids)}. Give each sample its own."
        )
