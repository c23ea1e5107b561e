"""`impute`: fill missing calls and, from a panel, untyped variants."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from genorisk.errors import InputError
from genorisk.formats.genotypes import panel, vcf_out
from genorisk.formats.genotypes.genotype_files import files_of, open_genotypes
from genorisk.genotypes import Genotypes
from genorisk.inputs.paths import PathLike, Paths, as_out, as_paths
from genorisk.jobs.job import file_job
from genorisk.jobs.tables import WithTables
from genorisk.ledger import Ledger
from genorisk.options.external import ImputeOptions
from genorisk.runtime.forks import fork_safe
from genorisk.transfer.imputation.alignment import align
from genorisk.transfer.imputation.filling import Filled, fill_from_neighbours, fill_from_panel

_WELL_IMPUTED = 0.8


@dataclass(frozen=True, repr=False)
class ImputeResult(WithTables):
    """`variants` lists the VCF's, each with its estimated `r2`, and `imputed` if it was not typed."""

    variants: pl.DataFrame
    n_filled: int
    n_missing: int
    ledger: Ledger
    out: Path

    @fork_safe
    def summary(self) -> str:
        r2 = self.variants.filter("imputed")["r2"].to_numpy()
        lines = [*self.ledger.notes, f"Filled {self.n_filled:,} missing calls; {self.n_missing:,} stay missing."]
        if len(r2):
            good = (r2 >= _WELL_IMPUTED).sum()
            lines.append(f"Imputed {len(r2):,} variants, {good:,} with an estimated r² of {_WELL_IMPUTED} or more.")
        return "\n".join([*lines, *(f"Caution: {text}" for text in self.ledger.cautions), f"Results are in {self.out}"])

    __repr__ = summary


def impute(*genotypes: Paths, out: PathLike, **options: Any) -> ImputeResult:
    """Write a VCF of dosages, compressed if `out` ends in .gz. No status is used.

    Options are those of `genorisk impute --help`, with underscores.
    """
    paths, path, chosen, ledger = as_paths(genotypes), as_out(out), ImputeOptions.of(options), Ledger()
    if path is None or not path.name.endswith((".vcf", ".vcf.gz")):
        raise InputError(f"impute writes a VCF, so --out must end in .vcf or .vcf.gz, unlike {out}.")
    inputs = [*files_of(paths), *chosen.files(), *panel.files_of(chosen.reference, chosen.map)]
    with file_job([path], inputs, chosen, vcf_out.holds_dosages) as (file,):
        target = open_genotypes(paths, ledger, chosen)
        contigs, blocks = _fill(target, chosen, ledger)
        written, counts = [], np.zeros(2, int)

        def records(block: Filled) -> bytes:
            written.append(block.variants)
            counts[:] += block.n_filled, np.isnan(block.dosage).sum()
            return vcf_out.dosage_records(block.variants, block.dosage)

        names = _sample_names(target.people, ledger)
        vcf_out.write_vcf(file, path.suffix == ".gz", vcf_out.DOSAGE_FIELDS, contigs, names, map(records, blocks))
    return ImputeResult(pl.concat(written), int(counts[0]), int(counts[1]), ledger, path)


def _fill(target: Genotypes, options: ImputeOptions, ledger: Ledger) -> tuple[list[str], Iterator[Filled]]:
    """The output's chromosomes, and its variants."""
    chromosomes = target.variants["chrom"].unique(maintain_order=True)
    if options.reference is None:
        ledger.note("Without --reference, a call is filled from the two beside it, as they go together in this file.")
        return chromosomes.to_list(), fill_from_neighbours(target)
    alignment = align(panel.open_panel(options.reference, options.map, [], ledger), target, ledger)
    if lacking := alignment.panel.lacks(target.variants["chrom"].filter(target.autosomal)):
        ledger.caution(f"The panel lacks chromosome {', '.join(lacking)}, whose variants were copied as they are.")
    if others := int((~target.autosomal).sum()):
        ledger.note(f"Only autosomes are imputed: {others:,} variants on X, Y or MT keep their missing calls.")
    reached = alignment.panel.variants["chrom"].filter(alignment.reachable)
    contigs = pl.concat([chromosomes, reached]).unique(maintain_order=True).to_list()
    return contigs, fill_from_panel(alignment, options.seed, ledger)


def _sample_names(people: pl.DataFrame, ledger: Ledger) -> list[str]:
    if people["iid"].is_unique().all():
        return people["iid"].to_list()
    ledger.note("A VCF has one name for a person and the IIDs repeat, so people are named FID_IID.")
    names = people["fid"] + "_" + people["iid"]
    if not names.is_unique().all():
        raise InputError(f"Two people would both be named {names.filter(names.is_duplicated())[0]}. Rename one.")
    return names.to_list()
