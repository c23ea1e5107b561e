"""Matching a very long score, and scoring one genome's gVCF. GENORISK_BENCHMARK_SCALE shrinks both."""

import os
import subprocess
import sys

import numpy as np
import polars as pl

from harness import WORK, genorisk, measure, row

SCALE = float(os.environ.get("GENORISK_BENCHMARK_SCALE", 1))
BASES = pl.Series(list("ACGT"))
# It uses only what every version has, so PYTHONPATH can point it at another.
_MATCH = """
import time
import polars as pl
from genorisk.transfer.matching import match_variants
wanted, target = pl.read_parquet("matching.score.parquet"), pl.read_parquet("matching.target.parquet")
start = time.perf_counter()
found = len(match_variants(wanted, target).placement.source)
print(f"{found:,} matched in {time.perf_counter() - start:.1f} s")
"""
_HEADER = [
    "##fileformat=VCFv4.2",
    *(f"##contig=<ID=chr{number}>" for number in range(1, 23)),
    '##INFO=<ID=END,Number=1,Type=Integer,Description="End">',
    '##FORMAT=<ID=GT,Number=1,Type=String,Description="Call">',
    *(f'##FORMAT=<ID={name},Number=1,Type=Integer,Description="{name}">' for name in ("DP", "GQ", "MIN_DP")),
    '##FORMAT=<ID=PL,Number=G,Type=Integer,Description="Likelihoods">',
    "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\tperson\n",
]


def _alleles(random: np.random.Generator, size: int) -> dict[str, pl.Series]:
    first = random.integers(4, size=size)
    return {"other": BASES.gather(first), "allele": BASES.gather((first + random.integers(1, 4, size)) % 4)}


def bench_matching() -> None:
    """Six million rows: 8% indels, 1% of the sites multiallelic, and half with their alleles swapped."""
    random, size = np.random.default_rng(0), int(6e6 * SCALE)
    steps = random.geometric(1 / 450, size) * (random.random(size) > 0.01)
    target = pl.DataFrame({"chrom": np.arange(size) * 22 // size + 1, "pos": steps, **_alleles(random, size)}).select(
        pl.col("chrom").cast(pl.String),
        pl.col("pos").cum_sum().over("chrom") + 1,
        id=pl.format("rs{}", pl.int_range(size)),
        allele=pl.when(random.random(size) < 0.08).then(pl.concat_str("other", "allele")).otherwise("allele"),
        other="other",
    )
    swapped = pl.when(random.random(size) < 0.5)
    score = target.with_columns(
        allele=swapped.then("other").otherwise("allele"), other=swapped.then("allele").otherwise("other")
    )
    target.write_parquet(WORK / "matching.target.parquet")
    score.write_parquet(WORK / "matching.score.parquet")
    timing = measure(sys.executable, "-c", _MATCH)
    row(
        f"Match {size:,} variants",
        "",
        "",
        f"{timing.seconds:.3g} s",
        "",
        timing.output.strip(),
    )


def _write_genome(name: str) -> None:
    """As a caller writes a 30x genome: 30 million records, of which 4.5 million are variants. Also, a score."""
    random, size, sites = np.random.default_rng(0), int(30e6 * SCALE / 22), []
    with (WORK / f"{name}.g.vcf.gz").open("wb") as file:
        packer = subprocess.Popen(["bgzip", "--compress-level", "1"], stdin=subprocess.PIPE, stdout=file)
        packer.stdin.write("\n".join(_HEADER).encode())
        for number in range(1, 23):
            carried = random.random(size) < 0.15
            length = np.where(carried, 1, random.geometric(1 / 110, size))
            table = pl.DataFrame(
                {"end": length.cumsum(), "carried": carried, "copies": carried * random.integers(1, 3, size)}
                | {
                    "depth": random.poisson(30, size),
                    "quality": random.integers(20, 100, size),
                    **_alleles(random, size),
                }
            ).with_columns(chrom=pl.lit(f"chr{number}"), pos=pl.col("end") - length + 1)
            call = pl.when(pl.col("copies") == 1).then(pl.lit("0/1")).otherwise(pl.lit("1/1"))
            variant = pl.format(
                "{},<NON_REF>\t{}.6\t.\tDP={};ExcessHet=0\tGT:DP:GQ:PL\t{}:{}:{}:470,0,{}3,515,550,1065",
                *("allele", "quality", "depth", call, "depth", "quality", "quality"),
            )
            block = pl.format(
                "<NON_REF>\t.\t.\tEND={}\tGT:DP:GQ:MIN_DP:PL\t0/0:{}:{}:{}:0,{},900",
                *("end", "depth", "quality", "depth", "quality"),
            )
            line = pl.format(
                "{}\t{}\t.\t{}\t{}", "chrom", "pos", "other", pl.when("carried").then(variant).otherwise(block)
            )
            packer.stdin.write(table.select(line).write_csv(include_header=False, quote_style="never").encode())
            chosen = table.filter(random.random(size) < np.where(carried, 0.1, 0.026))
            sites.append(chosen.with_columns(pos=(pl.col("pos") + pl.col("end")) // 2))
        packer.stdin.close()
        packer.wait()
    subprocess.run(["tabix", "-p", "vcf", WORK / f"{name}.g.vcf.gz"], check=True)
    pl.concat(sites).write_parquet(WORK / f"{name}.sites.parquet")


def bench_gvcf() -> None:
    name = f"genome{SCALE:g}"
    if not (WORK / f"{name}.sites.parquet").exists():
        _write_genome(name)
    sites = pl.read_parquet(WORK / f"{name}.sites.parquet")
    for size in (313, int(10_000 * SCALE), int(1_000_000 * SCALE)):
        score = sites.sample(size, seed=1).with_columns(weight=np.random.default_rng(1).normal(size=size))
        columns = {"chrom": "chr_name", "pos": "chr_position", "allele": "effect_allele", "other": "other_allele"}
        score.rename(columns).select(*columns.values(), effect_weight="weight").write_csv(
            WORK / "gvcf.txt", separator="\t"
        )
        timing = genorisk("predict", "gvcf.txt", f"{name}.g.vcf.gz", "--out", "gvcf.tsv", repeats=1)
        error = pl.read_csv(WORK / "gvcf.tsv", separator="\t")["score"][0] - (score["weight"] * score["copies"]).sum()
        cells = f"{timing.seconds:.3g} s", "", f"Off by {abs(error):.1g}"
        row(f"Score {size:,} variants in an indexed gVCF", "", "", *cells)
