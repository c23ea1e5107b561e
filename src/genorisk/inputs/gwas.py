"""From the files that the options name to an LD reference, and GWAS results aligned to it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from genorisk.errors import InputError, people_text
from genorisk.formats.chain import Chain
from genorisk.formats.genotypes.genotype_files import open_genotypes, read_variant_list
from genorisk.formats.gwas.ld_file import load_ld, saved_ld_path
from genorisk.formats.gwas.results import read_gwas
from genorisk.genotypes.matrix import NOT_AUTOSOMES
from genorisk.inputs.tables import chosen_people
from genorisk.ld.alignment import Aligned
from genorisk.ld.gwas import Gwas
from genorisk.ld.reference import Reference
from genorisk.ledger import Ledger
from genorisk.options.cohort import Tables
from genorisk.options.derivation import DeriveOptions, GwasReading
from genorisk.runtime import parallel

_FEWEST_PEOPLE = 50


def open_reference(paths: Sequence[Path], options: DeriveOptions, ledger: Ledger) -> Reference:
    """`paths` are saved LD, or the files of one panel."""
    name = ",".join(path.name for path in paths)
    if saved := [file for file in map(saved_ld_path, paths) if file]:
        if len(paths) > 1 or options.keep or options.remove or options.save_ld:
            raise InputError(
                f"{saved[0]} is saved LD, which holds no people. Give it to --ld alone, without --keep, --remove or "
                "--save-ld; or give the genotypes."
            )
        ld = load_ld(saved[0])
        parallel.plan(0, len(ld.variants), 0)
        reference = Reference(name, saved=ld)
    else:
        genotypes = open_genotypes(paths, ledger, options)
        chosen = chosen_people(genotypes, Tables(keep=options.keep, remove=options.remove), None, ledger)
        # In the order of their IDs, so that the order of the file changes nothing.
        people = genotypes.people.with_row_index().filter(chosen).sort("iid", "fid")["index"].to_numpy().astype(int)
        if len(people) < _FEWEST_PEOPLE:
            raise InputError(
                f"The LD panel {name} has {people_text(len(people))}, and LD cannot be measured in fewer than "
                f"{_FEWEST_PEOPLE}. Give --ld several hundred, such as those of 1000 Genomes."
            )
        reference = Reference(name, genotypes, people)
    return replace(reference, unwanted=_unwanted(reference, options))


def _unwanted(reference: Reference, options: DeriveOptions) -> dict[str, np.ndarray]:
    variants = reference.variants
    # Studies code X in different ways, and few say which.
    unwanted = {"not on an autosome": variants["chrom"].is_in(NOT_AUTOSOMES).to_numpy()}
    if options.extract:
        unwanted["not in --extract"] = ~read_variant_list(options.extract, variants)
    if options.exclude:
        unwanted["listed in --exclude"] = read_variant_list(options.exclude, variants)
    if reference.genotypes and reference.genotypes.poorly_imputed is not None:
        unwanted["below --min-info in the LD panel"] = reference.genotypes.poorly_imputed
    if reference.saved:
        rare = pl.min_horizontal("frequency", 1 - pl.col("frequency")) < options.maf
        unwanted["below --maf in the LD panel"] = variants.select(rare).to_series().to_numpy()
    return unwanted


def read_studies(
    paths: Sequence[Path], reference: Reference, options: GwasReading, ledger: Ledger, chain: Path | None = None
) -> list[Aligned]:
    """Files that share no chromosome are one study."""
    studies = [reference.align(_read(path, reference, options, chain, ledger)) for path in paths]
    chromosomes = [name for study in studies for name in reference.variants["chrom"].gather(study.rows).unique()]
    if len(studies) > 1 and len(chromosomes) == len(set(chromosomes)):
        ledger.note(f"The {len(studies)} GWAS files share no chromosome, and so were taken as parts of one study.")
        studies = [Aligned.joined(studies)]
    if options.gwas_n and len(options.gwas_n) != len(studies):
        raise InputError(f"--gwas-n needs one size for each study, here {len(studies)}, not {len(options.gwas_n)}.")
    for study in studies:
        study.require_results()
    return studies


def _read(path: Path, reference: Reference, options: GwasReading, chain: Path | None, ledger: Ledger) -> Gwas:
    """Only the panel's variants are held, unless they cannot be told until they are lifted."""
    if chain is None:
        return read_gwas(path, ledger, options.columns, reference.variants)
    gwas = read_gwas(path, ledger, options.columns)
    lifted = Chain(chain).lift(gwas.variants)
    ledger.note(f"{chain.name} lifted {(lifted['pos'] > 0).sum():,} of the {len(lifted):,} results of {gwas.name}.")
    return replace(gwas, variants=lifted, build=None)
