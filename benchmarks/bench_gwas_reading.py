"""Reading the results of a GWAS of twenty million variants, whole and for an LD panel's variants alone."""

import os
import sys

import numpy as np
import polars as pl
from isal import igzip

from harness import WORK, measure, row

ROWS = int(os.environ.get("GENORISK_BENCHMARK_ROWS", 20_000_000))
_READ = """
import sys
from pathlib import Path
import polars as pl
from genorisk.formats.gwas.results import read_gwas
from genorisk.ledger import Ledger
keep = pl.read_parquet(sys.argv[2]) if sys.argv[2:] else None
print(len(read_gwas(Path(sys.argv[1]), Ledger(), keep=keep).variants))
"""


def _chromosome(number: int, size: int) -> pl.DataFrame:
    """In regenie's layout."""
    from scipy.special import log_ndtr

    random, bases = np.random.default_rng(number), pl.Series(list("ACGT"))
    first, z = random.integers(0, 4, size), random.normal(size=size)
    error = random.uniform(0.002, 0.05, size)
    columns = {
        "CHROM": number,
        "GENPOS": np.cumsum(random.integers(1, 300, size)),
        "ID": "rs" + pl.Series(number * size + np.arange(size)).cast(pl.String),
        "ALLELE0": bases.gather(first),
        "ALLELE1": bases.gather((first + 1) % 4),
        "A1FREQ": random.random(size),
        "INFO": random.uniform(0.3, 1, size),
        "N": 400_000,
        "TEST": "ADD",
        "BETA": z * error,
        "SE": error,
        "CHISQ": z**2,
        "LOG10P": -(np.log(2) + log_ndtr(-np.abs(z))) / np.log(10),
    }
    return pl.DataFrame(columns)


def bench_gwas_reading() -> None:
    results, panel = WORK / f"gwas{ROWS}.regenie.gz", WORK / f"gwas{ROWS}.panel.parquet"
    if not panel.exists():
        kept = []
        with igzip.open(results, "wb", compresslevel=1) as file:
            for number in range(1, 23):
                table = _chromosome(number, ROWS // 22)
                file.write(table.write_csv(separator=" ", include_header=number == 1, float_precision=6).encode())
                kept.append(table.gather_every(18).select(chrom=pl.lit(str(number)), pos="GENPOS", id="ID"))
        pl.concat(kept).write_parquet(panel)
    for job, more in (("a panel's variants", [panel]), ("all", [])):
        ours = measure(sys.executable, "-c", _READ, results, *more)
        figures = f"{ours.seconds:.3g} s, {ours.gigabytes:.2f} GB"
        row(f"Read a GWAS of {ROWS:,} rows: {job}", "", "", figures, "", f"{int(ours.output):,} variants")
