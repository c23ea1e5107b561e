"""The paper's experiment: a model from one chip, applied to a cohort typed on another."""

import subprocess
import sys
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from imputing import POPULATION, vcf_lines, write_vcf
from scipy.special import expit

import genorisk
from genorisk import InputError
from genorisk.model import RiskModel, Score

from support import PLAIN, Plink, with_score

PEOPLE = {"cases": 300, "controls": 300, "draw": 2, **POPULATION}


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    return genorisk.simulate(out=tmp_path_factory.mktemp("a") / "a", chip="a", cases=1500, controls=1500, **POPULATION)


@pytest.fixture(scope="module")
def model(first):
    return genorisk.train(first.prefix, **PLAIN | {"top": 60}).model


@pytest.fixture(scope="module")
def second(tmp_path_factory):
    return genorisk.simulate(out=tmp_path_factory.mktemp("b") / "b", chip="b", panel=200, missing=0.01, **PEOPLE)


@pytest.fixture(scope="module")
def panel(second):
    return {"reference": second.panel, "map": second.map, "min_coverage": 0.3}


@pytest.fixture(scope="module")
def imputed(model, second, panel):
    return genorisk.predict(model, second.prefix, prevalence=0.1, **panel)


@pytest.fixture(scope="module")
def typed(model, tmp_path_factory):
    """The same people's results, had every variant been typed."""
    return genorisk.predict(
        model, genorisk.simulate(out=tmp_path_factory.mktemp("all") / "all", **PEOPLE).prefix
    ).scores


def test_imputed_scores_are_near_the_typed_ones_and_their_intervals_cover(imputed, typed):
    scores = imputed.scores
    assert (imputed.variants["outcome"] == "imputed").mean() > 0.8
    r2 = np.corrcoef(scores["score"], typed["score"])[0, 1] ** 2
    assert r2 > 0.8
    assert scores["coverage"].mean() == pytest.approx(r2, abs=0.1)
    assert np.polyfit(scores["score"], typed["score"], 1)[0] == pytest.approx(1, abs=0.05)
    for name in ("score", "study_probability"):
        assert 0.9 < typed[name].is_between(scores[f"{name}_low"], scores[f"{name}_high"]).mean() < 0.99


def test_probabilities_are_averaged_over_the_draws(imputed, model):
    scores = imputed.scores.drop_nulls("study_probability")
    plugged_in = expit(model.intercept + scores["score"].to_numpy())
    extreme = np.abs(plugged_in - 0.5) > 0.25
    assert (np.abs(scores["study_probability"].to_numpy() - 0.5) <= np.abs(plugged_in - 0.5) + 1e-12)[extreme].all()
    assert np.abs(scores["study_probability"] - plugged_in).max() > 0.005


def test_neighbours_share_their_uncertainty(model, second, panel):
    """Two untyped variants that the panel shows to be proxies: their difference is certain where neither is."""
    records, on_chip = vcf_lines(second.panel)[1], set(Plink.read(second.prefix).bim[:, 1])
    pairs = [(a, b) for a, b in pairwise(records) if a[9:] == b[9:] and not {a[2], b[2]} & on_chip]
    rows = [(row[0], int(row[1]), row[2], row[4], row[3], 0.3) for pair in pairs[::3] for row in pair]
    variants = pl.DataFrame(rows, ["chrom", "pos", "id", "allele", "other", "frequency"], orient="row")
    few = Plink.read(second.prefix).people(slice(40)).write(second.prefix.with_name("few"))

    def width(sign):
        weighted = variants.with_columns(weight=np.resize([1.0, sign], len(variants))).select(model.variants.columns)
        scores = genorisk.predict(with_score(model, variants=weighted), few, **panel).scores
        return (scores["score_high"] - scores["score_low"]).mean()

    assert width(-1) < 0.2 * width(1)


def test_a_person_scores_the_same_alone(model, second, panel, imputed, tmp_path):
    data = Plink.read(second.prefix)
    alone = data.people([123]).swapped(np.arange(len(data.bim)) % 2 == 0).flipped(slice(None))
    found = genorisk.predict(model, alone.write(tmp_path / "one"), prevalence=0.1, threads=1, **panel).scores
    assert found.equals(imputed.scores[123])


def test_a_dominant_published_score_is_imputed_by_genotype(model, second, panel, imputed):
    variants = model.variants.with_columns(usable=True, weight_0=0.0, weight_1="weight", weight_2="weight")
    recessive = variants.with_columns(weight_1=0.0)
    scores = [RiskModel.published(Score("dominant", variants)), RiskModel.published(Score("recessive", recessive))]
    few = Plink.read(second.prefix).people(slice(30)).write(second.prefix.with_name("thirty"))
    both = genorisk.predict(scores, few, **panel).scores["score"].to_numpy().reshape(2, -1)
    np.testing.assert_allclose(both.sum(axis=0) - model.score.mean_sum, imputed.scores["score"][:30], atol=1e-9)


def test_validation_accounts_for_every_variant(model, first, second, panel, imputed, typed):
    result = genorisk.validate(model, second.prefix, pcs=0, relatives="ignore", **panel)
    score, test = result.metrics["score"], result.metrics["test"]
    assert sum(score[name]["share"] for name in ("typed", "imputed", "lost")) == pytest.approx(1)
    assert score["imputed"]["variants"] == (imputed.variants["outcome"] == "imputed").sum()
    known = imputed.scores["study_probability"].is_not_null()
    np.testing.assert_allclose(
        result.predictions["study_probability"].filter(known), imputed.scores["study_probability"].drop_nulls()
    )
    assert test["auc"] > 0.7
    assert test["calibration_slope_ci"][0] < 1 < test["calibration_slope_ci"][1]
    assert (result.variants["external_frequency"] - result.variants["frequency"]).abs().max() < 0.08


def test_without_a_panel_the_model_is_refused_or_trained_on_shared_variants(model, first, second):
    with pytest.raises(InputError, match=r"another chip.*--reference"):
        genorisk.predict(model, second.prefix)
    shared = genorisk.train(first.prefix, extract=f"{second.prefix}.bim", **PLAIN).model
    assert shared.n_variants
    assert genorisk.predict(shared, second.prefix).variants["outcome"].str.starts_with("matched").all()


def test_a_panel_that_lacks_a_chromosome_or_imputes_poorly_says_so(model, second, panel, tmp_path):
    header, records = vcf_lines(second.panel)
    half = write_vcf(tmp_path / "half.vcf", header, [record for record in records if record[0] == "1"])
    few = Plink.read(second.prefix).people(slice(30)).write(tmp_path / "few")
    with pytest.raises(InputError, match=r"panel half.vcf lacks chromosome 2"):
        genorisk.predict(model, few, reference=half, min_coverage=0.95)
    assert "lacks chromosome 2" in genorisk.predict(model, few, reference=half, min_coverage=0.01).summary()
    with pytest.raises(InputError, match="Even with imputation"):
        genorisk.predict(model, few, **panel | {"min_coverage": 0.99})


def test_a_model_with_no_variants_can_be_validated(model, second, panel, tmp_path):
    empty = with_score(model, variants=model.variants.clear())
    result = genorisk.validate(empty, second.prefix, out=tmp_path / "out", recalibrate=True, pcs=0, **panel)
    assert (result.metrics["test"]["auc"], result.model) == (0.5, None)
    assert "No recalibrated model was saved" in result.summary()


def test_predict_without_a_panel_loads_no_imputation_code():
    code = "import sys, genorisk.commands.predict; print([name for name in sys.modules if 'imputation' in name])"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "[]\n"
