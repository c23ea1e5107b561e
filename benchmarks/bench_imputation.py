"""Imputation beside Beagle: on real haplotypes, and in the paper's cross-chip experiment."""

import subprocess
from dataclasses import replace
from pathlib import Path

import cyvcf2
import numpy as np
import polars as pl

from harness import THREADS, WORK, Timing, Workload, compare, genorisk, measure, with_variants

EXAMPLE = Path("/usr/share/doc/shapeit4/examples/test")
MAF_BANDS = {"≥ 5%": (0.05, 1), "1–5%": (0.01, 0.05), "< 1%": (1e-9, 0.01)}
_POPULATION = "--variants 8000 --chromosomes 1 --founders 12 --chip-density 0.3 --causal 150 --heritability 0.4"
FIRST_CHIP = Workload("chip_a", 0, f"{_POPULATION} --chip a --cases 4000 --controls 4000")
SECOND_CHIP = Workload("chip_b", 0, f"{_POPULATION} --chip b --draw 2 --panel 2500")
MODEL_SIZE = 200


def beagle(target: object, panel: Path, genetic_map: object) -> Timing:
    """With the panel in Beagle's own fast format, whose making is not timed."""
    packed = WORK / f"{panel.name}.bref3"
    if not packed.exists():
        packed.write_bytes(subprocess.run(["bref3", panel], check=True, capture_output=True).stdout)
    return measure("beagle", f"gt={target}", f"ref={packed}", f"map={genetic_map}", f"nthreads={THREADS}", "out=beagle")


def _dosages(path: Path) -> np.ndarray:
    return np.array([record.format("DS")[:, 0].copy() for record in cyvcf2.VCF(path)])


def _squared_correlations(dosage: np.ndarray, truth: np.ndarray) -> np.ndarray:
    a, b = (values - values.mean(axis=1, keepdims=True) for values in (dosage, truth))
    return (a * b).sum(axis=1) ** 2 / np.maximum((a * a).sum(axis=1) * (b * b).sum(axis=1), 1e-12)


def bench_impute() -> None:
    """The 203 targets, unphased and masked to every fourth array SNP and to all of them."""
    cyvcf2.cyvcf2.set_htslib_log_level(0)
    array = {record.POS for record in cyvcf2.VCF(EXAMPLE / "scaffold.vcf.gz")}
    source = cyvcf2.VCF(EXAMPLE / "unphased.vcf.gz")
    records = [(r.POS, r.ID or ".", r.REF, r.ALT[0], r.genotype.array()[:, :2].sum(axis=1)) for r in source]
    truth = np.array([record[-1] for record in records])
    minor = 0.5 - np.abs(truth.mean(axis=1) / 2 - 0.5)
    on_array = [v for v, (pos, _, ref, alt, _) in enumerate(records) if pos in array and len(ref + alt) == 2]
    points = pl.read_csv(EXAMPLE / "chr20.b37.gmap.gz", separator="\t").select("chr", pl.lit("."), "cM", "pos")
    points.write_csv(WORK / "chr20.map", separator="\t", include_header=False)
    header = "##fileformat=VCFv4.2\n##contig=<ID=20>\n"
    header += '##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">\n'
    header += "\t".join(["#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT", *source.samples])
    for typed in (on_array[::4], on_array):
        calls = np.array(["0/0", "0/1", "1/1"])[truth]
        lines = ["\t".join(["20", *map(str, records[v][:4]), ".\t.\t.\tGT", *calls[v]]) for v in typed]
        (WORK / "masked.vcf").write_text("\n".join([header, *lines, ""]))
        panel = EXAMPLE / "reference.vcf.gz"
        ours = genorisk("impute", "masked.vcf", "--reference", panel, "--map", "chr20.map", "--out", "imputed.vcf.gz")
        theirs = beagle("masked.vcf", panel, "chr20.map")
        untyped = ~np.isin(np.arange(len(truth)), typed)
        r2 = [_squared_correlations(_dosages(WORK / f"{name}.vcf.gz"), truth) for name in ("beagle", "imputed")]
        r2.append(np.array([record.INFO["R2"] for record in cyvcf2.VCF(WORK / "imputed.vcf.gz")]))
        remark = "Mean r², Beagle's / ours / our estimate: " + "; ".join(
            f"MAF {band} " + " / ".join(f"{part[untyped & (minor >= low) & (minor < high)].mean():.3f}" for part in r2)
            for band, (low, high) in MAF_BANDS.items()
        )
        compare(f"`impute`, shapeit4-example, {len(typed):,} typed", "Beagle", theirs, ours, remark)


def bench_cross_chip() -> None:
    """A model from one chip scores 2,000 people typed on another, with 5,000 panel haplotypes."""
    from scipy.special import expit, logit

    from genorisk import load_model
    from genorisk.outcomes import Binary, fit_regression
    from genorisk.outcomes.binary.discrimination import auc

    recipe = ["--method", "lasso", "--top", 1000, "--test-fraction", 0, "--pcs", 0, "--relatives", "ignore"]
    genorisk("train", FIRST_CHIP.prefix, *recipe, "--no-report", "--out", "chip_a_run", repeats=0)
    model = load_model(WORK / "chip_a_run")
    variants = model.variants.top_k(MODEL_SIZE, by=pl.col("weight").abs()).sort("pos")
    with_variants("chip_a_run", variants, "chip_a.genorisk")
    variants.select("id", "allele", "weight").write_csv(WORK / "chip_a.tsv", separator="\t")
    target, plink2 = SECOND_CHIP.prefix, ("plink2", "--threads", THREADS)
    panel, genetic_map = Path(f"{target}.panel.vcf.gz"), f"{target}.panel.map"
    measure(*plink2, "--bfile", target, "--export", "vcf", "bgz", "id-paste=iid", "--out", target)
    reference = ["--reference", panel, "--map", genetic_map, "--min-coverage", 0]
    ours = genorisk("predict", "chip_a.genorisk", target, *reference, "--out", "chip_b.tsv", repeats=1)
    imputing = beagle(f"{target}.vcf.gz", panel, genetic_map)
    scoring = ["--score", "chip_a.tsv", "header", "cols=+scoresums", "--out", "beagle"]
    summing = measure(*plink2, "--vcf", "beagle.vcf.gz", "dosage=DS", *scoring)
    status = pl.read_csv(SECOND_CHIP.pheno, separator="\t")["status"].to_numpy() - 1
    centre = model.intercept - 2 * (variants["weight"] * variants["frequency"]).sum()
    log_odds = {
        "Beagle's": pl.read_csv(WORK / "beagle.sscore", separator="\t")["SCORE1_SUM"].to_numpy() + centre,
        "ours": logit(pl.read_csv(WORK / "chip_b.tsv", separator="\t")["study_probability"].to_numpy()),
    }
    outcomes = pl.read_csv(WORK / "chip_b.variants.tsv", separator="\t")["outcome"]
    remark = f"{(outcomes == 'imputed').sum()} of {len(variants)} variants untyped. " + "; ".join(
        f"{name}: AUC {auc(status, values):.4f}, Brier {((status - expit(values)) ** 2).mean():.4f}, "
        f"slope {fit_regression(np.c_[np.ones(len(status)), values], Binary(1.0 * status)).weights[1]:.3f}"
        for name, values in log_odds.items()
    )
    theirs = replace(imputing, seconds=imputing.seconds + summing.seconds)
    compare("`predict --reference`, cross-chip", "Beagle, `plink2 --score`", theirs, ours, remark)
