"""`simulate`: a cohort whose truth is known."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from genorisk.errors import InputError
from genorisk.formats.genotypes import plink, vcf_out
from genorisk.formats.gwas.gwas_ssf import standard_columns, write_gwas_ssf
from genorisk.formats.outputs import starts_with
from genorisk.formats.text import write_table
from genorisk.inputs.paths import PathLike, as_out
from genorisk.jobs.job import file_job
from genorisk.jobs.tables import WithTables
from genorisk.options.simulation import SimulateOptions
from genorisk.runtime import parallel
from genorisk.simulation.blocks import BlockGenome
from genorisk.simulation.coalescent import CoalescentGenome
from genorisk.simulation.genome import CHUNK, Genome, on_chip
from genorisk.simulation.gwas import as_published, gwas_people, run_gwas
from genorisk.simulation.people import covariate_names
from genorisk.simulation.recruitment import genotype, observe_further, panel_haplotypes, recruit
from genorisk.simulation.trait import Trait

_PHENO, _CAUSAL, _TRUTH = ".pheno.tsv", ".causal.tsv", ".truth.tsv"
_PANEL, _MAP = ".panel.vcf.gz", ".panel.map"
_GWAS, _GWAS_ERRORS = ".gwas.tsv", ".gwas_errors.tsv"


@dataclass(frozen=True, repr=False)
class SimulateResult(WithTables):
    """`truth` and `causal` are what the files of those names hold. Other files come with their options."""

    prefix: Path
    pheno: Path
    truth: pl.DataFrame
    causal: pl.DataFrame
    panel: Path | None = None
    map: Path | None = None
    gwas: Path | None = None
    suffixes: Sequence[str] = ()

    def summary(self) -> str:
        files = f"{self.prefix}{{{','.join(self.suffixes)}}}"
        return f"Simulated {len(self.truth):,} people and {len(self.causal):,} causal variants: {files}"

    __repr__ = summary


def simulate(*, out: PathLike, **options: Any) -> SimulateResult:
    """Write PLINK files at the prefix `out`, with a phenotype table and the true genetic values.

    Options are those of `genorisk simulate --help`, with underscores.
    """
    chosen, prefix = SimulateOptions.of(options), Path(str(as_out(out)).removesuffix(".bed"))
    paths = {suffix: Path(f"{prefix}{suffix}") for suffix in _suffixes(chosen)}

    def simulated(path: Path) -> bool:
        if path in (paths.get(_PANEL), paths.get(_MAP)):
            return paths[_PANEL].is_file() and vcf_out.holds_haplotypes(paths[_PANEL])
        if path in (paths.get(_GWAS), paths.get(_GWAS_ERRORS)):
            return starts_with(paths[_GWAS_ERRORS], "id\terror\n")
        return starts_with(paths[_TRUTH], "FID\tIID\tgenetic_value\t")

    with file_job(list(paths.values()), [], chosen, simulated) as temporary:
        files = dict(zip(paths, temporary, strict=True))
        parallel.plan(chosen.size, chosen.variants, 1)
        genome = CoalescentGenome.of(chosen) if chosen.spacing else BlockGenome(chosen)
        variants = genome.variants()
        traits = [Trait.of(genome, number + 1) for number in range(chosen.traits)]
        people = recruit(traits[0])
        known = np.ones(len(variants), bool)
        known[np.concatenate([trait.untyped for trait in traits])] = False
        pheno, truth = _people_tables(traits, people)
        if chosen.gwas:
            studied = gwas_people(traits[0], people)
            truth = truth.with_columns(in_gwas=people["own"].is_in(studied["own"].implode()).cast(pl.Int8))
            results = as_published(run_gwas(genome, studied, variants).filter(known), genome)
            _write_gwas(results, files[_GWAS], files[_GWAS_ERRORS])
        _write_genotypes(genome, variants, people, known, [files[suffix] for suffix in plink.SUFFIXES])
        causal = _causal_table(traits, variants, known)
        for table, suffix in ((pheno, _PHENO), (causal, _CAUSAL), (truth, _TRUTH)):
            write_table(table, files[suffix])
        if chosen.panel:
            _write_panel(genome, variants, files[_PANEL], files[_MAP])
    optional = {"panel": paths.get(_PANEL), "map": paths.get(_MAP), "gwas": paths.get(_GWAS)}
    return SimulateResult(prefix, paths[_PHENO], truth, causal, suffixes=list(paths), **optional)


def _suffixes(options: SimulateOptions) -> list[str]:
    suffixes = [*plink.SUFFIXES, _PHENO, _CAUSAL, _TRUTH]
    if options.panel:
        suffixes += [_PANEL, _MAP]
    if options.gwas:
        suffixes += [_GWAS, _GWAS_ERRORS]
    return suffixes


def _people_tables(traits: Sequence[Trait], people: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Phenotypes and truth. The columns of further traits end in their number: status, status2, status3."""
    options, outcome = traits[0].options, traits[0].outcome
    pheno = truth = people.select(FID="fid", IID="iid")
    for number, observed in enumerate([people, *observe_further(people, traits[1:])], 1):
        if options.outcome == "binary":
            observed = observed.with_columns(pl.col("status") + 1)
        ending = str(number) if number > 1 else ""
        pheno = pheno.hstack(observed.select(pl.col(outcome.observed).name.suffix(ending)))
        truth = truth.hstack(observed.select(pl.col("genetic_value", outcome.truth).name.suffix(ending)))
    if options.outcome == "survival":
        pheno = pheno.with_columns(entry=people["age"])
    return (
        pheno.with_columns(*people.select(covariate_names(options))),
        truth.fill_nan(None).hstack(people.select(pl.col("population") + 1, "family", "relation")),
    )


def _causal_table(traits: Sequence[Trait], variants: pl.DataFrame, known: np.ndarray) -> pl.DataFrame:
    options = traits[0].options
    table = pl.concat(
        variants[trait.causal].with_columns(effect=trait.effects, trait=number, typed=known[trait.causal].astype(int))
        for number, trait in enumerate(traits, 1)
    )
    needless = {"trait": options.traits == 1, "typed": not options.untyped}
    return table.drop(name for name in needless if needless[name])


def _write_genotypes(
    genome: Genome, variants: pl.DataFrame, people: pl.DataFrame, known: np.ndarray, files: list[Path]
) -> None:
    options, typed = genome.options, on_chip(genome.options) & known
    if not typed.any():
        raise InputError(f"Chip {options.chip} has none of the variants. Raise --variants or --chip-density.")
    # A .fam has one column, which cannot hold follow-up.
    status = {"binary": pl.col("status") + 1, "quantitative": pl.col("trait"), "survival": pl.lit(-9)}[options.outcome]
    plink.write_plink(
        files, variants.filter(typed), people.with_columns(status=status), genotype(genome, people, typed)
    )


def _write_gwas(results: pl.DataFrame, path: Path, errors: Path) -> None:
    extra = [name for name in ("n", "n_cases", "n_controls", "info") if name in results]
    write_gwas_ssf(results.select(*standard_columns(), pl.col("id").alias("variant_id"), *extra), path)
    wrong = results.filter("wrong_allele").select(pl.col("id").unique(maintain_order=True))
    write_table(wrong.with_columns(error=pl.lit("wrong allele")), errors)


def _write_panel(genome: Genome, variants: pl.DataFrame, panel: Path, genetic_map: Path) -> None:
    body = map(vcf_out.phased_records, variants.iter_slices(CHUNK), panel_haplotypes(genome))
    names = [f"panel{number + 1:06}" for number in range(genome.options.panel)]
    vcf_out.write_vcf(panel, True, (), variants["chrom"].unique(maintain_order=True).to_list(), names, body)
    places = variants.select("chrom", "id", genome.centimorgans(variants).round(6).alias("centimorgans"), "pos")
    write_table(places, genetic_map, header=False)
