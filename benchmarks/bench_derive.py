"""`derive` against LDpred2-auto and VIPRS: speed, accuracy, and memory at scale.

VIPRS must be on the PATH, from an environment of its own. The peers' weights are kept, so accuracy can be measured
again without them. `python benchmarks/bench_derive.py [SEEDS] [POPULATION ...]` prints the table of accuracy.
"""

import os
import shutil
import sys
from pathlib import Path

import numpy as np
import polars as pl
from gwas_workloads import Genome, Study

import genorisk as library

from harness import PEERS, THREADS, WORK, Timing, compare, genorisk, heading, measure, row

PANEL = 500
_SHRINKS = (0.95, 0.7, 0.4)  # LDpred2's default, and then its author's advice for when every chain diverges.
_BLOCK = 1_600_000  # For VIPRS, which must be given blocks: the mean length of Berisa and Pickrell's.


def _ldpred2(study: Study) -> tuple[Timing, Path, float]:
    """The timing is that of the one run that converged."""
    for shrink in _SHRINKS:
        out = study.path.with_suffix(f".ldpred2-{shrink}")
        command = "env", f"SHRINK={shrink}", "Rscript", PEERS / "ldpred2.R", study.path, study.genome.panel(PANEL), out
        try:
            return measure(*command), out, shrink
        except SystemExit as failure:
            if "diverged" not in str(failure):
                raise
    raise SystemExit(f"LDpred2 diverged on {study.path.name} at every shrinkage.")


def _viprs(study: Study) -> tuple[Timing, Path]:
    ends = study.genome.variants.group_by("chrom", maintain_order=True).agg(pl.max("pos"))
    blocks = [f"chr{name}\t{start}\t{start + _BLOCK}\n" for name, end in ends.rows() for start in range(0, end, _BLOCK)]
    (WORK / "blocks.bed").write_text("chr\tstart\tstop\n" + "".join(blocks))
    out = study.path.with_suffix(".viprs")
    return measure("bash", PEERS / "viprs.sh", study.path, study.genome.panel(PANEL), WORK / "blocks.bed", out), out


def _accuracy(study: Study, weights: Path) -> float:
    return study.accuracy(pl.read_csv(weights, separator="\t", infer_schema_length=None))


def _derive(study: Study, *words: object, repeats: int = 3) -> tuple[Timing, float]:
    timing = genorisk(
        "derive", study.path, "--ld", study.genome.panel(PANEL), *words, "--out", "derived", repeats=repeats
    )
    return timing, study.accuracy(library.load_model(WORK / "derived").variants.select("id", "allele", "weight"))


def bench_derive() -> None:
    """160,000 variants, or 13,000 for each of $GENORISK_CHROMOSOMES."""
    study = Genome("segments", int(os.environ.get("GENORISK_CHROMOSOMES", 12))).study("medium", 1)
    ours, accuracy = _derive(study)
    job = f"`derive`, {len(study.genome.variants):,} variants"
    theirs, weights, shrink = _ldpred2(study)
    compare(
        job,
        "`ldpred2.R`",
        theirs,
        ours,
        f"r² {_accuracy(study, weights):.3f} at shrinkage {shrink}; ours {accuracy:.3f}",
    )
    if shutil.which("viprs_fit"):
        theirs, weights = _viprs(study)
        compare(job, "`viprs.sh`", theirs, ours, f"r² {_accuracy(study, weights):.3f}; ours {accuracy:.3f}")


def _at_scale(genome: Genome, signal: float, *words: object) -> None:
    ours, accuracy = _derive(genome.study("medium", 1, signal=signal), *words, repeats=0)
    cells = f"{ours.seconds:.3g} s, {ours.gigabytes:.2f} GB", "", f"r² {accuracy:.3f}"
    row(f"`derive`, {len(genome.variants):,} variants", "", "", *cells)


def bench_derive_million() -> None:
    _at_scale(Genome("coalescent", 55), 0.125)


def bench_derive_imputed() -> None:
    """Seven million variants at six times the density."""
    _at_scale(Genome("dense", 234), 0.02, "--memory", "8GB")


def _in_process(study: Study) -> tuple[float, float]:
    result = library.derive(study.path, ld=study.genome.panel(PANEL), threads=THREADS)
    heritability = result.metrics["gwas"][0]["heritability"]
    return study.accuracy(result.model.variants.select("id", "allele", "weight")), heritability / study.heritability


def _kept_ldpred2(study: Study) -> tuple[float, float]:
    """Its accuracy, and the shrinkage that it needed."""
    kept = sorted(WORK.glob(f"{study.path.stem}.ldpred2-*")) or [_ldpred2(study)[1]]
    return _accuracy(study, kept[-1]), float(kept[-1].name.rpartition("-")[2])


def main(seeds: int, populations: list[str]) -> None:
    heading("LD", "Trait", "r²: LDpred2", "its shrinkage", "derive", "messy, of clean", "h², of true")
    for population in populations:
        genome = Genome(population, 2)
        for trait in ("sparse", "medium", "polygenic"):
            runs = []
            for seed in range(1, seeds + 1):
                clean, messy = genome.study(trait, seed), genome.study(trait, seed, messy=True)
                accuracy, heritability = _in_process(clean)
                runs.append([*_kept_ldpred2(clean), accuracy, _in_process(messy)[0] / accuracy, heritability])
            row(population, trait, *(f"{figure:.3f}" for figure in np.mean(runs, axis=0)))


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1, sys.argv[2:] or ["segments"])
