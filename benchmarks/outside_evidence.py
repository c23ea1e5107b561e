"""What `train --gwas` and `train --scores` gain, and whether overlap with the cohort can flatter them.

    python benchmarks/outside_evidence.py [SEEDS] [individual | ancestries | overlap | alarms | mix ...]

Accuracy is the squared correlation with the true genetic value in new people. $GENORISK_VARIANTS sets the size.
"""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import genorisk
from genorisk.commands.simulate import SimulateResult

from harness import WORK, heading, row

VARIANTS = int(os.environ.get("GENORISK_VARIANTS", 10_000))
RUNNING = {"quiet": True, "threads": 1}
MEASURED = {"outcome": "quantitative", "spacing": 3000}
COMMON = {"prevalence": 0.4}  # Rarer cases take far longer to recruit.
DISEASE = {"cases": 1000, "controls": 1000} | COMMON
STUDIES = {
    "sparse": {"spacing": 3000, "causal": VARIANTS // 300, "gwas": 10_000},
    "polygenic": {"spacing": 3000, "causal": VARIANTS // 2, "gwas": 10_000},
    "messy": {"spacing": 3000, "causal": VARIANTS // 10, "gwas": 20_000, "messy": True},
    "no heritability": {"spacing": 3000, "causal": 0, "heritability": 0, "gwas": 5000},
    "sparse chip": {"spacing": 30_000, "causal": VARIANTS // 3, "untyped": 0.5, "gwas": 20_000},
    "two ancestries": {
        "spacing": 3000,
        "causal": VARIANTS // 10,
        "gwas": 10_000,
        "populations": 2,
        "confounding": 0.05,
    },
}


def simulate(name: str, seed: int, **options: Any) -> SimulateResult:
    WORK.mkdir(parents=True, exist_ok=True)
    return genorisk.simulate(
        out=WORK / f"outside_{name}", variants=VARIANTS, seed=seed, force=True, **options, **RUNNING
    )


def train(cohort: SimulateResult, trait: str = "trait", **options: Any) -> Any:
    return genorisk.train(cohort.prefix, pheno=cohort.pheno, trait=trait, relatives="ignore", **options, **RUNNING)


def scores(model: Any, people: SimulateResult) -> np.ndarray:
    return genorisk.predict(model, people.prefix, no_ancestry=True, **RUNNING).scores["score"].to_numpy()


def accuracy(people: SimulateResult, *columns: np.ndarray) -> float:
    """Of the best linear blend of the columns."""
    truth, design = people.truth["genetic_value"].to_numpy(), np.c_[np.ones(len(people.truth)), *columns]
    return 1 - (truth - design @ np.linalg.lstsq(design, truth)[0]).var() / truth.var()


def means(label: str, seeds: int, measure: Callable[[int], list[float]]) -> None:
    row(label, *(f"{value:.3f}" for value in np.mean([measure(seed) for seed in range(1, seeds + 1)], axis=0)))


def individual(seeds: int) -> None:
    """A GWAS of 10,000 and a cohort of 2,000, against `bayes` on the 10,000 people's own genotypes."""
    heading("Causal variants", "Cohort alone", "`bayes` on the GWAS's people", "`train --gwas`", "With a useless GWAS")
    for causal in (VARIANTS // 300, VARIANTS // 30, VARIANTS // 3):

        def measure(seed: int, causal: int = causal) -> list[float]:
            trait = MEASURED | {"causal": causal}
            studied = simulate("studied", seed, people=10_000, gwas=10_000, gwas_overlap=1, **trait)
            useless = simulate("useless", seed, people=10, draw=4, gwas=10_000, heritability=0, **trait)
            cohort, new = (simulate(f"draw{draw}", seed, people=2000, draw=draw, **trait) for draw in (2, 3))
            runs = [train(cohort), train(studied, method="bayes", test_fraction=0), train(cohort, gwas=studied.gwas)]
            runs.append(train(cohort, gwas=[studied.gwas, useless.gwas]))
            return [accuracy(new, scores(run.model, new)) for run in runs]

        means(f"{causal:,}", seeds, measure)


def ancestries(seeds: int) -> None:
    """A cohort of a second ancestry, with a GWAS of 20,000 of the first and one of 4,000 of its own."""
    heading("Causal variants", "First GWAS", "Second GWAS", "Their best blend", "`train --gwas` with both")
    for causal in (VARIANTS // 300, VARIANTS // 30, VARIANTS // 3):

        def measure(seed: int, causal: int = causal) -> list[float]:
            trait = MEASURED | {"causal": causal, "populations": 2, "fst": 0.1}
            first = simulate("first", seed, people=1000, only_population=1, gwas=20_000, **trait)
            cohort = simulate("second", seed, people=2000, only_population=2, draw=2, gwas=4000, **trait)
            new = simulate("new", seed, people=2000, only_population=2, draw=3, **trait)
            apart = [scores(genorisk.derive(one.gwas, ld=one.prefix, **RUNNING).model, new) for one in (first, cohort)]
            both = train(cohort, gwas=[first.gwas, cohort.gwas], ld=[first.prefix, cohort.prefix])
            blends = [apart[:1], apart[1:], apart, [scores(both.model, new)]]
            return [accuracy(new, *columns) for columns in blends]

        means(f"{causal:,}", seeds, measure)


def _stops(cohort: SimulateResult) -> bool:
    try:
        train(cohort, "status", gwas=cohort.gwas, method="lasso", top=1, folds=2)
    except genorisk.InputError as error:
        if "--remove-overlap" not in str(error):
            raise
        return True
    return False


def overlap(seeds: int) -> None:
    """Beside the same model in 8,000 new people. By chance, one test AUC is about 0.015 from that."""
    heading("GWAS", "Runs stopped", "Estimated share", "Test AUC after `--remove-overlap`", "Its AUC in new people")
    for name, study in STUDIES.items():
        for share in (1 / 3, 1):

            def measure(seed: int, study: dict = study, share: float = share) -> list[float]:
                cohort = simulate("overlapping", seed, gwas_overlap=share, **DISEASE, **study)
                others = study | COMMON | {"gwas": 0, "messy": False}
                new = simulate("new", seed, cases=4000, controls=4000, draw=2, **others)
                run = train(cohort, "status", gwas=cohort.gwas, remove_overlap=True, test_fraction=0.5, method="lasso")
                honest = _auc(scores(run.model, new), pl.read_csv(new.pheno, separator="\t")["status"].to_numpy())
                return [_stops(cohort), run.metrics["gwas"][0]["overlap"]["share"], run.metrics["test"]["auc"], honest]

            means(f"{name}, holding {share:.0%}", seeds, measure)


def _auc(score: np.ndarray, status: np.ndarray) -> float:
    ranks, cases = pl.Series(score).rank().to_numpy(), status == status.max()
    return (ranks[cases].mean() - (cases.sum() + 1) / 2) / (~cases).sum()


def alarms(seeds: int) -> None:
    heading("An independent GWAS", "Runs stopped")
    for name, study in STUDIES.items():
        stopped = sum(_stops(simulate("independent", seed, **DISEASE, **study)) for seed in range(1, 4 * seeds + 1))
        row(name, f"{stopped} of {4 * seeds}")


def _score_files(cohort: SimulateResult, kind: str, seed: int) -> list[Path]:
    """50 scores, each of 50 variants with random weights, added to some part of the true effects."""
    random, causal, files = np.random.default_rng(seed), cohort.causal, []
    bim = pl.read_csv(f"{cohort.prefix}.bim", separator="\t", has_header=False)
    variants = bim.select(rsID=bim.columns[1], effect_allele=bim.columns[4])
    true = causal.select(rsID="id", effect_allele="allele", effect_weight=pl.col("effect") / pl.col("effect").std())
    variants = variants.join(true, on="rsID", how="anti")
    for number in range(50):
        size = {"weak": 10, "related": 100, "five good": 100 * (number < 5), "useless": 0}[kind]
        part = true[random.choice(len(true) // 2 if kind == "related" else len(true), size, replace=False)]
        noise = variants.sample(50, seed=100 * seed + number).with_columns(effect_weight=random.normal(size=50))
        files.append(WORK / f"outside_{kind.replace(' ', '_')}{number}.tsv")
        pl.concat([part, noise]).write_csv(files[-1], separator="\t")
    return files


def mix(seeds: int) -> None:
    """The best single score is the one that is truly best, which nobody could know."""
    heading("50 scores", "Cohort alone", "The best score", "Cohort and best score", "Cohort and all", "Scores kept")
    for kind in ("weak", "related", "five good", "useless"):

        def measure(seed: int, kind: str = kind) -> list[float]:
            cohort, new = (simulate(f"draw{n}", seed, people=3000, draw=n, causal=500, **MEASURED) for n in (1, 2))
            files = _score_files(cohort, kind, seed)
            table = genorisk.predict(files, new.prefix, **RUNNING).scores
            alone = [accuracy(new, part["score"].to_numpy()) for part in table.partition_by("model")]
            runs = [train(cohort, scores=given) for given in (None, files[np.argmax(alone)], files)]
            own, single, mixed = (accuracy(new, scores(run.model, new)) for run in runs)
            return [own, max(alone), single, mixed, np.count_nonzero(list(runs[-1].model.outside.values()))]

        means(kind, seeds, measure)


if __name__ == "__main__":
    checks = {check.__name__: check for check in (individual, ancestries, overlap, alarms, mix)}
    for word in [word for word in sys.argv[1:] if not word.isdigit()] or checks:
        checks[word](next((int(word) for word in sys.argv[1:] if word.isdigit()), 2))
