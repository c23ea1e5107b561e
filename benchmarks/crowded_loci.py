"""Pre-selection on dense data with two MHC-like loci: `python benchmarks/crowded_loci.py [SEEDS]`.

Each locus has 3,000 variants that tag 12 long haplotypes. Together they give half of the genetic variance.
"""

import sys

import numpy as np

import genorisk
from genorisk.formats.genotypes.genotype_files import open_genotypes
from genorisk.genotypes import Dosages
from genorisk.ledger import Ledger

from harness import THREADS, WORK, heading, row

N_PEOPLE, N_VARIANTS, LOCUS = 6000, 24_000, 3000
RECIPES = {
    "`--method lasso`": {"method": "lasso"},
    "`--top all`": {"method": "lasso", "top": "all"},
    "`--max-variants 50`": {"max_variants": 50},
}


def one_run(seed: int) -> list[float]:
    shape = {"people": N_PEOPLE, "variants": N_VARIANTS, "chromosomes": 4, "spacing": 1000, "causal": 100}
    simulated = genorisk.simulate(out=WORK / "crowded", seed=seed, force=True, **shape)
    random, genotypes = np.random.default_rng(seed), open_genotypes([simulated.prefix], Ledger())
    copies = Dosages.of(genotypes.read(np.arange(N_VARIANTS))).copies().astype(np.int8)
    value = simulated.truth["genetic_value"].to_numpy()
    value = value / value.std() * 0.25**0.5
    for start in (2000, 14_000):
        carried = random.choice(12, (2, N_PEOPLE), p=random.dirichlet(np.full(12, 3)))
        alleles = random.random((LOCUS, 12)) < random.uniform(0.1, 0.6, (LOCUS, 1))
        copies[start : start + LOCUS] = (alleles[:, carried] ^ (random.random((LOCUS, 2, N_PEOPLE)) < 0.03)).sum(axis=1)
        effect = random.normal(size=12)[carried].sum(axis=0)
        value += (effect - effect.mean()) / effect.std() * 0.125**0.5
    status = 1 * (value + random.normal(0, 0.5**0.5, N_PEOPLE) > 0.3)
    cohort = genorisk.from_arrays(copies.T, variants=genotypes.variants, status=status)
    found = []
    for recipe in RECIPES.values():
        people = genorisk.train(cohort, folds=5, pcs=0, relatives="ignore", threads=THREADS, **recipe).predictions
        test = (people["split"] == "test").to_numpy()
        found.append(np.corrcoef(people["score"].filter(test), value[test])[0, 1] ** 2)
    return found


if __name__ == "__main__":
    WORK.mkdir(parents=True, exist_ok=True)
    runs = [one_run(seed) for seed in range(1, 1 + (int(sys.argv[1]) if len(sys.argv) > 1 else 3))]
    heading("Recipe", "r² with the genetic value")
    for name, r2 in zip(RECIPES, np.mean(runs, axis=0), strict=True):
        row(name, f"{r2:.3f}")
