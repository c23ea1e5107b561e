"""The default on quantitative traits: `python benchmarks/accuracy_quantitative.py simulated [SEEDS]`, or
`python benchmarks/accuracy_quantitative.py expression FOLDER [GENES]`.

Simulated traits are set beside bigstatsr's lasso, and ridge regression with its penalty chosen by leave-one-out.
FOLDER holds the GEUVADIS files of QTLtools' example, whose genes are set beside glmnet's elastic net.
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl
from cyvcf2 import VCF

import genorisk
from genorisk.formats.genotypes.genotype_files import open_genotypes
from genorisk.genotypes import Dosages
from genorisk.ledger import Ledger

from bench_outcomes import bigstatsr_linear
from harness import PEERS, THREADS, WORK, Workload, heading, measure, row

N_TRAINING, N_TEST, N_VARIANTS = 3000, 2000, 15_000
CAUSAL = {"sparse": 20, "medium": 300, "polygenic": 3000, "every variant": N_VARIANTS}
CIS_WINDOW = 1_000_000


def ridge(workload: Workload, trait: np.ndarray) -> np.ndarray:
    copies = Dosages.of(open_genotypes([workload.prefix], Ledger()).read(np.arange(N_VARIANTS))).copies()
    training = copies[:, :N_TRAINING]
    copies = (copies - training.mean(axis=1, keepdims=True)) / np.maximum(training.std(axis=1, keepdims=True), 1e-3)
    kinship = copies.T @ copies[:, :N_TRAINING] / N_VARIANTS
    values, vectors = np.linalg.eigh(kinship[:N_TRAINING].astype(float))
    rotated, penalties = vectors.T @ (trait - trait.mean()), np.geomspace(0.1, 100, 40)
    # The mean was taken from everyone, so its direction must not count in anyone's own leverage.
    inverses = (values > 1e-4)[:, None] / (values[:, None] + penalties)
    duals = vectors @ (rotated[:, None] * inverses)
    errors = ((duals / (vectors**2 @ inverses)) ** 2).mean(axis=0)
    return kinship[N_TRAINING:] @ duals[:, errors.argmin()]


def simulated(seeds: int) -> None:
    heading("Trait", "r² with the genetic value: default", "bigstatsr", "ridge")
    for name, causal in CAUSAL.items():
        runs = []
        for seed in range(1, seeds + 1):
            shape = f"--people {N_TRAINING + N_TEST} --variants {N_VARIANTS} --causal {causal} --heritability 0.5"
            workload = Workload(
                f"quantitative-{causal}-{seed}", N_TRAINING, f"--outcome quantitative {shape} --seed {seed}"
            )
            options = {"pheno": workload.pheno, "trait": "trait", "test_ids": workload.test_ids, "threads": THREADS}
            ours = genorisk.train(workload.prefix, **options).predictions.filter(split="test")["score"]
            bigstatsr_linear(workload)
            trait = pl.read_csv(workload.pheno, separator="\t")["trait"].to_numpy()
            truth = pl.read_csv(f"{workload.prefix}.truth.tsv", separator="\t")["genetic_value"][N_TRAINING:]
            scores = ours, pl.read_csv(WORK / "bigstatsr.csv")["prediction"], ridge(workload, trait[:N_TRAINING])
            runs.append([np.corrcoef(score, truth)[0, 1] ** 2 for score in scores])
        row(name, *(f"{mean:.3f}" for mean in np.mean(runs, axis=0)))


def expression(folder: Path, n_genes: int) -> None:
    """Evenly spaced genes, whether heritable or not, each on a test set of its own. Twenty factors go first."""
    genes = pl.read_csv(folder / "genes.50percent.chr22.bed.gz", separator="\t")
    vcf = VCF(folder / "genotypes.chr22.vcf.gz")
    factors = pl.read_csv(folder / "genes.covariates.pc50.txt.gz", separator=" ", infer_schema=False)
    design = np.c_[np.ones(len(vcf.samples)), factors.select(vcf.samples).head(20).cast(float).to_numpy().T]
    tables, ours, observed = [], [], []
    for number, gene in enumerate(genes.gather_every(len(genes) // n_genes).head(n_genes).iter_rows(named=True)):
        records = vcf(f"chr22:{max(gene['end'] - CIS_WINDOW, 1)}-{gene['end'] + CIS_WINDOW}")
        places, calls = zip(*((one.POS, (one.genotype.array()[:, :2] > 0).sum(axis=1)) for one in records), strict=True)
        calls, trait = np.array(calls).T, np.array([gene[person] for person in vcf.samples], float)
        trait -= design @ np.linalg.lstsq(design, trait)[0]
        test = np.random.default_rng(number).permutation(len(trait)) < len(trait) // 4
        people = pl.DataFrame({"IID": vcf.samples, "trait": trait})
        people.select("IID").filter(test).write_csv(WORK / "gene.test", include_header=False)
        variants = pl.DataFrame({"chrom": "22", "pos": places, "id": [f"v{j}" for j in range(len(places))]})
        genotypes = genorisk.from_arrays(calls, variants=variants, people=vcf.samples)
        result = genorisk.train(genotypes, pheno=people, test_ids=WORK / "gene.test", threads=THREADS)
        predicted = people.filter(test).join(result.predictions, on="IID", how="left", maintain_order="left")
        ours.append(predicted["prediction"].fill_null(0).to_numpy())
        observed.append(trait[test])
        tables.append(WORK / f"gene{number}.csv")
        pl.DataFrame({"trait": trait, "test": test}).hstack(pl.DataFrame(calls)).write_csv(tables[-1])
    measure("Rscript", PEERS / "elastic_net.R", *tables)
    theirs = [pl.read_csv(f"{table}.glmnet")["prediction"].to_numpy() for table in tables]
    r2 = np.array(
        [[1 - ((y - p) ** 2).mean() / y.var() for y, p in zip(observed, side, strict=True)] for side in (ours, theirs)]
    )
    heading("Genes", "Mean test R²: default", "glmnet", "Difference (SE)")
    gap = r2[0] - r2[1]
    row(n_genes, *(f"{mean:.4f}" for mean in r2.mean(axis=1)), f"{gap.mean():+.4f} ({gap.std() / n_genes**0.5:.4f})")
    np.save(WORK / "expression_r2.npy", r2)


if __name__ == "__main__":
    WORK.mkdir(parents=True, exist_ok=True)
    if sys.argv[1] == "expression":
        expression(Path(sys.argv[2]), int(sys.argv[3]) if len(sys.argv) > 3 else 100)
    else:
        simulated(int(sys.argv[2]) if len(sys.argv) > 2 else 3)
