"""`simulate`: a cohort whose truth is known."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from genorisk.formats import plink
from genorisk.formats.outputs import new_files, starts_with
from genorisk.formats.text import write_table
from genorisk.options.simulation import SimulateOptions
from genorisk.simulation.disease import Disease
from genorisk.simulation.genome import make_variants
from genorisk.simulation.recruitment import genotype, recruit
from genorisk.workflows.job import PathLike, as_out, running

_SUFFIXES = (*plink.SUFFIXES, ".pheno.tsv", ".causal.tsv", ".truth.tsv")


@dataclass(frozen=True, repr=False)
class SimulateResult:
    """`truth` and `causal` are what the files of those names hold."""

    prefix: Path
    pheno: Path
    truth: pl.DataFrame
    causal: pl.DataFrame

    def summary(self) -> str:
        files = f"{self.prefix}{{{','.join(_SUFFIXES)}}}"
        return f"Simulated {len(self.truth):,} people and {len(self.causal):,} causal variants: {files}"

    __repr__ = summary


def simulate(*, out: PathLike, **options: Any) -> SimulateResult:
    """Write PLINK files at the prefix `out`, with a phenotype table and the true genetic values.

    Options are those of `genorisk simulate --help`, with underscores.
    """
    chosen, prefix = SimulateOptions.of(options), Path(str(as_out(out)).removesuffix(".bed"))
    paths = [Path(f"{prefix}{suffix}") for suffix in _SUFFIXES]

    def simulated(_: Path) -> bool:
        return starts_with(paths[-1], "FID\tIID\tgenetic_value\t")

    with running(chosen), new_files(paths, chosen.force, [], simulated) as files:
        disease = Disease.of(chosen)
        people, variants = recruit(disease).with_columns(pl.col("status") + 1), make_variants(chosen)
        plink.write_plink(files[:3], variants, people, genotype(chosen, people))
        people = people.rename({"fid": "FID", "iid": "IID"})
        pheno = people.select("FID", "IID", "status", *disease.covariates)
        causal = variants[disease.causal].with_columns(effect=disease.effects)
        truth = people.select("FID", "IID", "genetic_value", "risk", pl.col("population") + 1, "family", "relation")
        for table, path in zip((pheno, causal, truth), files[3:], strict=True):
            write_table(table, path)
    return SimulateResult(prefix, paths[3], truth, causal)
