"""`simulate`: a cohort whose truth is known."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from genorisk.errors import InputError
from genorisk.formats.genotypes import plink, vcf_out
from genorisk.formats.outputs import starts_with
from genorisk.formats.text import write_table
from genorisk.inputs.paths import PathLike, as_out
from genorisk.jobs.job import file_job
from genorisk.options.simulation import SimulateOptions
from genorisk.runtime import parallel
from genorisk.simulation.disease import Disease
from genorisk.simulation.genome import CHUNK, make_map, make_variants, on_chip
from genorisk.simulation.recruitment import genotype, panel_haplotypes, recruit

_SUFFIXES = (*plink.SUFFIXES, ".pheno.tsv", ".causal.tsv", ".truth.tsv")
_PANEL_SUFFIXES = (".panel.vcf.gz", ".panel.map")


@dataclass(frozen=True, repr=False)
class SimulateResult:
    """`truth` and `causal` are what the files of those names hold. `panel` and `map` come with `--panel`."""

    prefix: Path
    pheno: Path
    truth: pl.DataFrame
    causal: pl.DataFrame
    panel: Path | None = None
    map: Path | None = None

    def summary(self) -> str:
        files = f"{self.prefix}{{{','.join(_SUFFIXES + _PANEL_SUFFIXES * bool(self.panel))}}}"
        return f"Simulated {len(self.truth):,} people and {len(self.causal):,} causal variants: {files}"

    __repr__ = summary


def simulate(*, out: PathLike, **options: Any) -> SimulateResult:
    """Write PLINK files at the prefix `out`, with a phenotype table and the true genetic values.

    Options are those of `genorisk simulate --help`, with underscores.
    """
    chosen, prefix = SimulateOptions.of(options), Path(str(as_out(out)).removesuffix(".bed"))
    paths = [Path(f"{prefix}{suffix}") for suffix in _SUFFIXES + _PANEL_SUFFIXES * bool(chosen.panel)]

    def simulated(path: Path) -> bool:
        if path in paths[6:]:
            return paths[6].is_file() and vcf_out.holds_haplotypes(paths[6])
        return starts_with(paths[5], "FID\tIID\tgenetic_value\t")

    with file_job(paths, [], chosen, simulated) as files:
        parallel.plan(chosen.people or chosen.cases + chosen.controls, chosen.variants, 1)
        disease = Disease.of(chosen)
        people, variants = recruit(disease).with_columns(pl.col("status") + 1), make_variants(chosen)
        typed = on_chip(chosen)
        if not typed.any():
            raise InputError(f"Chip {chosen.chip} has none of the variants. Raise --variants or --chip-density.")
        plink.write_plink(files[:3], variants.filter(typed), people, genotype(chosen, people, typed))
        people = people.rename({"fid": "FID", "iid": "IID"})
        pheno = people.select("FID", "IID", "status", *disease.covariates)
        causal = variants[disease.causal].with_columns(effect=disease.effects)
        truth = people.select("FID", "IID", "genetic_value", "risk", pl.col("population") + 1, "family", "relation")
        for table, path in zip((pheno, causal, truth), files[3:6], strict=True):
            write_table(table, path)
        if chosen.panel:
            _write_panel(chosen, variants, *files[6:])
    return SimulateResult(prefix, paths[3], truth, causal, *paths[6:])


def _write_panel(options: SimulateOptions, variants: pl.DataFrame, panel: Path, genetic_map: Path) -> None:
    body = map(vcf_out.phased_records, variants.iter_slices(CHUNK), panel_haplotypes(options))
    names = [f"panel{number + 1:06}" for number in range(options.panel)]
    vcf_out.write_vcf(panel, True, (), variants["chrom"].unique(maintain_order=True).to_list(), names, body)
    write_table(make_map(options, variants).select("chrom", "id", "centimorgans", "pos"), genetic_map, header=False)
