"""Many published scores at once: speed beside PLINK 2 and gnomon, and memory with a thousand."""

import gzip
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import polars as pl

from harness import COHORT, THREADS, WORK, Workload, compare, genorisk, measure, row

GNOMON_PYTHON = os.environ.get("GNOMON_PYTHON", "python")  # One that has gnomon-pgs installed.
DENSE = Workload("dense", 0, "--cases 500 --controls 1500 --variants 1200000 --causal 100 --missing 0.005")
_HEADER = """###PGS CATALOG SCORING FILE
#format_version=2.0
#pgs_id={name}
#trait_reported=Trait {number}
#genome_build=GRCh37
#variants_number={size}
#HmPOS_build=GRCh37
"""


def catalog(workload: Workload, name: str, sizes: np.ndarray) -> Path:
    """A folder of harmonised files as the PGS Catalog writes them: either allele has the effect, and no frequency."""
    folder, prefix = WORK / name, workload.prefix
    if folder.exists():
        return folder
    names = ["chrom", "id", "cm", "pos", "first", "second"]
    variants = pl.read_csv(f"{prefix}.bim", separator="\t", has_header=False, new_columns=names)
    (partial := WORK / f"{name}.partial").mkdir(exist_ok=True)
    random = np.random.default_rng(1)
    for number, size in enumerate(sizes, 1):
        chosen = variants[np.sort(random.choice(len(variants), size, replace=False))]
        turned = pl.Series(random.random(size) < 0.5)
        table = chosen.select(
            rsID="id",
            chr_name="chrom",
            chr_position="pos",
            effect_allele=pl.when(turned).then("second").otherwise("first"),
            other_allele=pl.when(turned).then("first").otherwise("second"),
            effect_weight=random.normal(0, size**-0.5, size).round(8),
            hm_source=pl.lit("ENSEMBL"),
            hm_rsID="id",
            hm_chr="chrom",
            hm_pos="pos",
        )
        score = f"PGS{number:06}"
        text = _HEADER.format(name=score, number=number, size=size) + table.write_csv(separator="\t")
        (partial / f"{score}_hmPOS_GRCh37.txt.gz").write_bytes(gzip.compress(text.encode(), 1))
    return partial.rename(folder)


def _merged_for_peers(folder: Path, prefix: Path) -> None:
    """One table of all the weights, in each peer's own layout. The time that this takes is not charged to them."""
    names = ["chrom", "id", "cm", "pos", "first", "second"]
    variants = pl.read_csv(f"{prefix}.bim", separator="\t", has_header=False, new_columns=names)
    columns = {}
    for path in sorted(folder.iterdir()):
        table = pl.read_csv(path, separator="\t", comment_prefix="#")
        both = variants.join(table, left_on="id", right_on="rsID", how="left", maintain_order="left")
        sign = 2 * (both["effect_allele"] == both["first"]).cast(int) - 1
        columns[path.name[:9]] = (sign * both["effect_weight"]).fill_null(0)
    variants.select("id", "first", **columns).write_csv(WORK / "merged.tsv", separator="\t")
    native = variants.select(
        variant_id=pl.format("{}:{}", "chrom", "pos"), effect_allele="first", other_allele="second", **columns
    )
    native = native.with_columns(pl.col(list(columns)).replace(0, None))
    native.write_csv(WORK / "merged.gnomon.tsv", separator="\t")


def bench_many_scores() -> None:
    prefix = COHORT.prefix
    folder = catalog(COHORT, "hundred", np.geomspace(100, 100_000, 100).round().astype(int))
    _merged_for_peers(folder, prefix)
    ours = genorisk("predict", folder, prefix, "--wide", "--out", "hundred.tsv")
    words = ["--score", "merged.tsv", "header-read", "cols=scoresums", "--score-col-nums", "3-102"]
    plink = measure("plink2", "--bfile", prefix, "--threads", THREADS, *words, "--out", "plink", repeats=3)
    found, wanted = (pl.read_csv(WORK / name, separator="\t") for name in ("hundred.tsv", "plink.sscore"))
    least = min(np.corrcoef(a, b)[0, 1] for a, b in zip(found[:, -100:], wanted[:, -100:], strict=True))
    job = "`predict`, 100 scores, cohort"
    compare(job, "`plink2 --score`", plink, ours, f"Least correlation {least:.4f}; missing calls are filled otherwise")
    timings = []
    for scores in ("gnomon/hundred", "gnomon/merged.tsv"):  # Its better set-up counts.
        _fresh_for_gnomon(folder, prefix)
        timings.append(measure(GNOMON_PYTHON, "-c", f"import gnomon; gnomon.score({scores!r}, 'gnomon/cohort')"))
    compare(job, "`gnomon-pgs`", min(timings, key=lambda timing: timing.seconds), ours)


def _fresh_for_gnomon(folder: Path, prefix: Path) -> None:
    """It keeps its results and its sorted weights beside its inputs, and would use them again."""
    shutil.rmtree(own := WORK / "gnomon", ignore_errors=True)
    shutil.copytree(folder, own / "hundred")
    shutil.copy(WORK / "merged.gnomon.tsv", own / "merged.tsv")
    for suffix in (".bed", ".bim", ".fam"):
        (own / f"cohort{suffix}").hardlink_to(f"{prefix}{suffix}")


def bench_thousand_scores() -> None:
    """GENORISK_SCORES=100 runs a tenth of it. Its files take some minutes to make the first time."""
    count = int(os.environ.get("GENORISK_SCORES", 1000))
    sizes = np.geomspace(100, 100_000, count).round().astype(int)
    sizes[::10] = 1_000_000
    folder = catalog(DENSE, f"catalog{count}", np.random.default_rng(1).permutation(sizes))
    words = ("predict", folder, DENSE.prefix, "--wide", "--out", "thousand.parquet", "--threads", THREADS, "--force")
    ours = measure(sys.executable, "-m", "genorisk", *words)
    last = max(folder.iterdir(), key=lambda path: path.stat().st_size)
    genorisk("predict", last, DENSE.prefix, "--out", "alone.parquet", repeats=0)
    together = pl.read_parquet(WORK / "thousand.parquet", columns=[f"{last.name[:9]}_Trait_{int(last.name[3:9])}"])
    same = together.to_series().equals(pl.read_parquet(WORK / "alone.parquet")["score"])
    job = f"`predict`, {count:,} scores with {sizes.sum():,} weights"
    row(job, "", "", f"{ours.seconds:.3g} s, {ours.gigabytes:.2f} GB", "", f"The largest is as it is alone: {same}")
