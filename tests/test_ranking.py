"""`validate` with several scores."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.stats import mannwhitneyu

import genorisk
from genorisk.formats.genotypes.plink import read_bim

_PLAIN = {"pcs": 0, "relatives": "ignore", "threads": 1}


def _cohort_and_scores(place: Path, outcome: str) -> dict:
    """A folder of the true weights, the same with noise, two scores of noise alone, and one that matches nothing."""
    size = {"cases": 300, "controls": 300} if outcome == "binary" else {"people": 600}
    genorisk.simulate(out=place / "c", outcome=outcome, variants=300, causal=20, heritability=0.6, threads=1, **size)
    causal, random = pl.read_csv(place / "c.causal.tsv", separator="\t"), np.random.default_rng(1)
    true = read_bim(place / "c.bim").join(causal.select("id", weight=causal.columns[-1]), on="id")
    others = read_bim(place / "c.bim").join(true, on="id", how="anti")
    scores = {
        "true": true,
        "blurred": true.with_columns(pl.col("weight") + random.normal(0, 2 * true["weight"].std(), len(true))),
        "noise1": others.with_columns(weight=random.normal(size=len(others))),
        "noise2": others.with_columns(weight=random.normal(size=len(others))),
        "elsewhere": true.with_columns(pl.col("pos") + 3, id=pl.lit(".")),
    }
    (place / "scores").mkdir()
    for name, table in scores.items():
        table.rename({"allele": "A1", "other": "A2"}).write_csv(place / "scores" / f"{name}.tsv", separator="\t")
    people = pl.read_csv(place / "c.pheno.tsv", separator="\t")
    people.with_columns(site=np.tile(["north", "south"], 300)).write_csv(place / "c.pheno.tsv", separator="\t")
    trait = {"trait": "trait" if outcome == "quantitative" else "status"}
    return {
        "pheno": place / "c.pheno.tsv",
        **trait,
        **({"time": "time", "competing": "2"} if outcome == "survival" else {}),
        **_PLAIN,
    }


@pytest.mark.parametrize("outcome", ["binary", "quantitative", "survival"])
def test_the_true_score_leads_with_the_figures_it_has_alone(tmp_path: Path, outcome: str) -> None:
    options = _cohort_and_scores(tmp_path, outcome) | {"by": "site", "covariates": "site"}
    out, with_report = tmp_path / "out", outcome == "binary"
    result = genorisk.validate(tmp_path / "scores", tmp_path / "c", out=out, no_report=not with_report, **options)
    metrics = json.loads((out / "metrics.json").read_text())
    best, *rest = metrics["ranking"]
    assert best["name"] == "true" and all(entry["versus_best"]["p_corrected"] < 0.05 for entry in rest[1:])
    assert list(metrics["unusable"]) == ["elsewhere"] and set(metrics["subgroups"]["site"]) == {"north", "south"}
    assert len(result.table) == 12 and len(result.pairs) == 6 and "true leads" in result.summary()
    alone = genorisk.validate(tmp_path / "scores" / "true.tsv", tmp_path / "c", **options).metrics
    name = next(iter(best["adjusted"]))
    assert best["gain"][name] == pytest.approx(alone["gain"][name])
    assert best["gain"][f"{name}_ci"] == pytest.approx(alone["gain"][f"{name}_ci"])
    if with_report:
        assert str(tmp_path) not in (out / "report.html").read_text() + json.dumps(metrics)


def test_useless_scores_have_no_leader_and_their_own_auc(tmp_path: Path) -> None:
    options = _cohort_and_scores(tmp_path, "binary")
    people = pl.read_csv(options["pheno"], separator="\t")
    people.with_columns(pl.col("status").shuffle(1)).write_csv(options["pheno"], separator="\t")
    result = genorisk.validate(tmp_path / "scores" / "*.tsv", tmp_path / "c", **options)
    assert "No score clearly predicts" in result.summary()
    for name, area in result.table.select("model", "auc").iter_rows():
        controls, cases = result.predictions.filter(model=name).sort("status").partition_by("status")
        assert area == pytest.approx(mannwhitneyu(cases["score"], controls["score"])[0] / len(cases) / len(controls))
