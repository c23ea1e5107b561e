"""Ten traits in one run, beside one."""

import numpy as np
import polars as pl

from harness import WORK, Workload, genorisk, row

_SIMULATION = "--outcome quantitative --traits 10 --people 5000 --variants 100000 --causal 300 --covariates 2"
PANEL = Workload("panel", 0, f"{_SIMULATION} --populations 2 --relatives 0.02 --missing 0.005")
TRAITS = ["trait", *(f"trait{number}" for number in range(2, 11))]
RECIPES = {"default": [], "lasso on the top 100": ["--method", "lasso", "--top", 100]}


def bench_traits() -> None:
    """As in a biobank, each trait lacks a few people of its own."""
    prefix, random = PANEL.prefix, np.random.default_rng(1)
    table = pl.read_csv(PANEL.pheno, separator="\t")
    gaps = [table[name].set(pl.Series(random.random(len(table)) < 0.03), None) for name in TRAITS]
    table.with_columns(gaps).write_csv(pheno := WORK / "panel.gaps.csv")
    for name, recipe in RECIPES.items():
        words = ["train", prefix, "--pheno", pheno, "--covariates", "age,sex", *recipe]
        one = genorisk(*words, "--trait", TRAITS[0], "--out", "one_trait", repeats=1)
        ten = genorisk(*words, "--trait", ",".join(TRAITS), "--out", "ten_traits", repeats=0)
        cells = [f"{timing.seconds:.3g} s, {timing.gigabytes:.2f} GB" for timing in (one, ten)]
        row(f"`train`, ten traits, {name}", "One trait", *cells, f"{ten.seconds / one.seconds:.1f} times as long", "")
