"""Each genotype format beside PLINK 2: scoring, conversion for training, and loading a very long score."""

import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import polars as pl

from bench_core import SAME_WORK
from harness import CROHN, THREADS, WORK, Timing, compare, genorisk, measure, row, with_variants

# Every other variant of crohn: 4,686 people and 200,000 variants, on all chromosomes.
FORMATS = {
    "pgen": ("formats.pgen", ["--pfile", "formats"]),
    "vcf": ("formats.vcf.gz", ["--vcf", "formats.vcf.gz"]),
    "bcf": ("formats.bcf", ["--bcf", "formats.bcf"]),
    "bgen": ("formats.bgen", ["--bgen", "formats.bgen", "ref-last"]),
}
TRAINING = ["--pheno", "crohn.pheno.tsv", "--trait", "status", "--method", "lasso", "--top", 100, *SAME_WORK]
_EXPORTS = (["vcf", "bgz"], ["bcf"], ["bgen-1.2", "bits=8"])
_CONVERT = """
import sys
from pathlib import Path
from genorisk.runtime import parallel
from genorisk.formats.genotypes.genotype_files import open_genotypes
from genorisk.ledger import Ledger
from genorisk.options.cohort import QcOptions
with parallel.running(int(sys.argv[2])):
    open_genotypes([Path(sys.argv[1])], Ledger(), QcOptions())
"""
_LOAD = """
import sys
from pathlib import Path
from genorisk.formats.scores.score_files import read_scores
from genorisk.ledger import Ledger
print(read_scores(Path(sys.argv[1]), Ledger())[0].n_variants)
"""
_LOAD_CATALOG = """
import sys
from pathlib import Path
from genorisk.formats.gwas.catalog import Catalog
print(len(Catalog.read(Path(sys.argv[1])).rows))
"""


def _prepare() -> None:
    from genorisk import export
    from genorisk.formats.genotypes.plink import read_bim

    if (WORK / "formats.weights").exists():
        return
    read_bim(Path(f"{CROHN.prefix}.bim"))[::2].select("id").write_csv(WORK / "formats.ids", include_header=False)
    source = ["plink2", "--bfile", CROHN.prefix, "--extract", "formats.ids", "--threads", THREADS, "--out", "formats"]
    for made in (
        ["--make-bed", "--freq"],
        ["--make-pgen"],
        *(["--export", *kind, "id-paste=iid"] for kind in _EXPORTS),
    ):
        measure(*source, *made)
    measure("tabix", "-f", "formats.vcf.gz")
    measure("bcftools", "index", "-f", "formats.bcf")
    _index_bgen(WORK / "formats.bgen")
    genorisk("train", "formats.bed", *TRAINING, "--out", "formats-run", repeats=0)
    frequency = pl.read_csv(WORK / "formats.afreq", separator="\t")["ALT_FREQS"]
    variants = read_bim(WORK / "formats.bim").with_columns(
        weight=np.random.default_rng(1).normal(0, 0.03, len(frequency)), frequency=frequency
    )
    model = with_variants("formats-run", variants[::200], "formats.genorisk")
    export(model, out=WORK / "formats.weights", format="plink")


def _index_bgen(path: Path) -> None:
    """The table that bgenix writes."""
    from bgen import BgenReader

    index = Path(f"{path}.bgi")
    index.unlink(missing_ok=True)
    with BgenReader(path) as reader:
        rows = [
            (v.chrom, v.pos, v.rsid, 2, *v.alleles, v.fileoffset, v.next_variant_offset - v.fileoffset) for v in reader
        ]
    with closing(sqlite3.connect(index)) as database, database:
        database.execute(
            "CREATE TABLE Variant (chromosome TEXT, position INT, rsid TEXT, number_of_alleles INT, allele1 TEXT, "
            "allele2 TEXT, file_start_position INT, size_in_bytes INT, "
            "PRIMARY KEY (chromosome, position, rsid, allele1, allele2, file_start_position)) WITHOUT ROWID"
        )
        database.executemany("INSERT INTO Variant VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows)


def _peer(reading: list[str], *words: str) -> Timing:
    return measure("plink2", *reading, "--threads", THREADS, *words, "--out", "formats-peer")


def _alone(job: str, ours: Timing, remark: str) -> None:
    row(job, "", "", f"{ours.seconds:.1f} s, {ours.gigabytes:.2f} GB", "", remark)


def bench_predict_formats() -> None:
    _prepare()
    for name, (file, reading) in FORMATS.items():
        ours = genorisk("predict", "formats.genorisk", file, "--out", "formats-scores.tsv")
        theirs = _peer(reading, "--score", "formats.weights", "header", "cols=+scoresums")
        gap = pl.read_csv(WORK / "formats-scores.tsv", separator="\t", null_values="NA")["score"]
        gap -= pl.read_csv(WORK / "formats-peer.sscore", separator="\t")["SCORE1_SUM"]
        remark = f"Scores within {np.ptp(gap.to_numpy()):.0e}, up to a constant"
        compare(f"`predict`, 1,000 weights, {name}", "`plink2 --score`", theirs, ours, remark)


def bench_predict_ancestry() -> None:
    """A model with ancestry axes needs their variants too, unless --no-ancestry."""
    from genorisk import load_model

    _prepare()
    genorisk("train", "formats.bed", *TRAINING, "--pcs", 2, "--out", "formats-axes", repeats=0)
    variants = load_model(WORK / "formats.genorisk").variants
    model = load_model(with_variants("formats-axes", variants, "formats-axes.genorisk"))
    for name in ("vcf", "bgen"):
        ours = genorisk("predict", "formats-axes.genorisk", FORMATS[name][0], "--out", "formats-scores.tsv", repeats=1)
        _alone(
            f"The same with the ancestry check, {name}", ours, f"Reads {len(model.score.axes.variants):,} more variants"
        )


def _convert(name: str) -> None:
    from genorisk import load_model

    _prepare()
    file, reading = FORMATS[name]
    whole = genorisk("train", file, *TRAINING, "--out", "formats-train", repeats=0)
    ours = measure(sys.executable, "-c", _CONVERT, file, THREADS)
    theirs = _peer(reading, "--make-pgen")
    same = load_model(WORK / "formats-train").variants.equals(load_model(WORK / "formats-run").variants)
    remark = f"Takes {ours.seconds / theirs.seconds:.1f} times as long"
    compare(f"Conversion, {name}", "`plink2 --make-pgen`", theirs, ours, remark)
    _alone(f"Whole `train`, {name}", whole, f"{'The same' if same else 'Not the same'} weights as from the .bed")


def bench_train_vcf() -> None:
    _convert("vcf")


def bench_train_bcf() -> None:
    _convert("bcf")


def bench_train_bgen() -> None:
    _convert("bgen")


def bench_train_pgen() -> None:
    _convert("pgen")
    _alone("Whole `train`, bed", genorisk("train", "formats.bed", *TRAINING, "--out", "formats-train"), "")


def bench_long_score() -> None:
    import gzip

    path, rows = WORK / "long-score.txt.gz", pl.int_range(6_000_000)
    if not path.exists():
        table = pl.select(
            rsID=pl.format("rs{}", rows),
            chr_name=1 + rows % 22,
            chr_position=1 + rows,
            effect_allele=pl.lit("A"),
            other_allele=pl.lit("G"),
            effect_weight=np.random.default_rng(1).normal(0, 1e-4, 6_000_000).astype(np.float32),
        )
        path.write_bytes(gzip.compress(b"#format_version=2.0\n" + table.write_csv(separator="\t").encode(), 1))
    ours = measure(sys.executable, "-c", _LOAD, path, repeats=3)
    _alone("Loading a gzipped PGS Catalog file", ours, f"{int(ours.output):,} rows")


def bench_long_catalog() -> None:
    """A made-up file with the columns and the size of the GWAS Catalog's full download."""
    path, rows = WORK / "long-catalog.tsv", pl.int_range(1_000_000)
    if not path.exists():
        known = {
            "DISEASE/TRAIT": pl.format("Measured trait number {}", rows % 5000),
            "INITIAL SAMPLE SIZE": pl.lit("12,345 European ancestry cases, 67,890 European ancestry controls"),
            "CHR_ID": 1 + rows % 22,
            "CHR_POS": 1 + rows,
            "SNPS": pl.format("rs{}", rows),
        }
        pl.select(**known, **{f"OTHER {k}": pl.format("some text {}", rows) for k in range(33)}).write_csv(
            path, separator="\t"
        )
    ours = measure(sys.executable, "-c", _LOAD_CATALOG, path, repeats=3)
    _alone("Loading a GWAS Catalog file", ours, f"{int(ours.output):,} rows, {path.stat().st_size / 1e9:.1f} GB")
