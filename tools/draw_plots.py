"""Remake the manual's pictures in `docs/plots`, from genorisk's own reports on simulated people.

Run `python tools/draw_plots.py`. It takes about a minute, and needs Chromium for the two screenshots.
"""

import base64
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import polars as pl
from PIL import Image

import genorisk

PLOTS = Path(__file__).parents[1] / "docs/plots"
STUDY = {"covariates": "age,sex", "test_fraction": 0.4}


def keep(run: Path, prefix: str, *names: str) -> None:
    for name in names:
        shutil.copy(run / "figures" / f"{name}.svg", PLOTS / f"{prefix}_{name}.svg")


def photograph(page: Path, name: str, width: int, height: int) -> None:
    picture = page.with_suffix(".png")
    browser = ["chromium", "--headless", "--no-sandbox", "--hide-scrollbars", f"--window-size={width},{height}"]
    subprocess.run([*browser, f"--screenshot={picture}", page.as_uri()], check=True, capture_output=True)
    Image.open(picture).convert("RGB").quantize(256).save(PLOTS / f"{name}.png", optimize=True)


def disease(folder: Path) -> None:
    genome = {"variants": 10_000, "spacing": 3000, "causal": 150, "covariates": 2}
    cohort = genorisk.simulate(out=folder / "cohort", cases=2000, controls=3000, gwas=20_000, messy=True, **genome)
    table = {"pheno": cohort.pheno, "trait": "status"}
    trained = genorisk.train(cohort.prefix, out=folder / "run", gwas=cohort.gwas, prevalence=0.1, **table, **STUDY)
    keep(trained.out, "disease", "roc", "calibration", "quantiles")
    photograph(trained.out / "report.html", "report", 960, 900)
    keep(genorisk.scan(cohort.prefix, out=folder / "scan", **table).out, "scan", "manhattan")
    keep(
        genorisk.derive(cohort.gwas, ld=cohort.prefix, out=folder / "derived").out,
        "derive",
        "gwas1_frequency",
        "gwas1_z",
    )


def other_outcomes(folder: Path) -> None:
    genome = {"variants": 2000, "causal": 25, "covariates": 2}
    cohort = genorisk.simulate(out=folder / "lipids", outcome="quantitative", people=4000, **genome)
    trained = genorisk.train(cohort.prefix, out=folder / "ldl", pheno=cohort.pheno, trait="trait", **STUDY)
    keep(trained.out, "measurement", "observed_predicted", "quantiles")
    cohort = genorisk.simulate(out=folder / "followed", outcome="survival", people=15_000, **genome)
    outcome = {"trait": "status", "time": "time", "entry": "entry", "competing": "2", "covariates": "sex"}
    trained = genorisk.train(cohort.prefix, out=folder / "cox", pheno=cohort.pheno, test_fraction=0.4, **outcome)
    keep(trained.out, "survival", "incidence", "calibration")


def ancestries(folder: Path) -> None:
    genome = {"variants": 10_000, "populations": 3, "fst": 0.08}
    cohort = genorisk.simulate(out=folder / "mixed", people=1500, relatives=0.05, duplicates=0.004, **genome)
    keep(genorisk.qc(cohort.prefix, out=folder / "qc").out, "qc", "kinship", "ancestry")
    labels, score = folder / "labels.tsv", folder / "Example.tsv"
    cohort.truth.select("FID", "IID", group="Population " + pl.col("population").cast(pl.String)).write_csv(labels)
    cohort.causal.select("id", "allele", weight="effect").write_csv(score)
    others = genorisk.simulate(out=folder / "others", people=1200, draw=2, **genome)
    placed = genorisk.predict(
        score,
        others.prefix,
        population=cohort.prefix,
        population_labels=labels,
        pages=folder / "pages",
        odds_ratio_per_sd=1.6,
        prevalence=0.08,
    )
    pictures = re.findall(r"data:image/svg\+xml;base64,([^\"]+)", placed.html())
    for name, picture in zip(("before", "after"), pictures, strict=True):
        (PLOTS / f"population_{name}.svg").write_bytes(base64.b64decode(picture))
    photograph(min((folder / "pages").glob("*.html")), "person", 760, 900)


if __name__ == "__main__":
    PLOTS.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        for draw in (disease, other_outcomes, ancestries):
            draw(Path(scratch))
