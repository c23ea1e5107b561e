"""`validate`: the figures against plain formulas, overlap with the training cohort, and recalibration."""

import json
import shutil

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from scipy.special import logit
from scipy.stats import mannwhitneyu

import genorisk
from genorisk import InputError

from support import PLAIN, Plink, read_tsv

DISEASE = {"variants": 8000, "causal": 12, "heritability": 0.5, "covariates": 2}
QUICK = {"pcs": 0, "relatives": "ignore", "no_report": True}


def area(status, values):
    status, values = np.asarray(status), np.asarray(values)
    return mannwhitneyu(values[status == 1], values[status == 0]).statistic / (status.sum() * (1 - status).sum())


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    return genorisk.simulate(out=tmp_path_factory.mktemp("first") / "first", cases=500, controls=500, **DISEASE)


@pytest.fixture(scope="module")
def second(tmp_path_factory):
    out = tmp_path_factory.mktemp("second") / "second"
    return genorisk.simulate(out=out, cases=200, controls=800, draw=2, missing=0.005, **DISEASE)


@pytest.fixture(scope="module")
def run(first):
    options = PLAIN | {"pcs": "auto", "no_report": True}
    return genorisk.train(
        first.prefix, out=first.prefix.with_name("run"), covar=first.pheno, covariates="age,sex", **options
    )


@pytest.fixture(scope="module")
def validated(run, second):
    options = {"covar": second.pheno, "recalibrate": True, "prevalence": 0.1, "by": "sex"}
    return genorisk.validate(run.out, second.prefix, out=second.prefix.with_name("validation"), **options)


def test_the_figures_are_those_of_what_predict_gives(run, second, validated):
    predicted = genorisk.predict(run.out, second.prefix, covar=second.pheno, prevalence=0.1, min_coverage=0).scores
    table, metrics = (
        read_tsv(validated.out / "predictions.tsv"),
        json.loads((validated.out / "metrics.json").read_text()),
    )
    for name in ("score", "study_probability", "risk"):
        np.testing.assert_allclose(table[name], predicted[name], rtol=1e-9)
    status, probability = table["status"].to_numpy(), table["study_probability"].to_numpy()
    assert metrics["test"]["auc"] == pytest.approx(area(status, probability))
    assert metrics["baseline"]["auc"] == pytest.approx(area(status, table["baseline_probability"]))
    assert metrics["test"]["brier"] == pytest.approx(((status - probability) ** 2).mean())
    assert metrics["gain"]["auc_ci"][0] > 0.05
    assert metrics["internal"]["test"] == run.metrics["test"]
    assert metrics["score"]["typed"] == {"variants": run.model.n_variants, "share": pytest.approx(1)}
    assert metrics["ancestry_versus_training"]["fst"] < 0.001
    assert "cv" not in metrics


def test_calibration_is_shown_before_and_after_the_case_fraction(validated):
    as_it_is, allowed = (validated.metrics[name] for name in ("test", "at_this_case_fraction"))
    assert as_it_is["calibration_intercept"] == pytest.approx(logit(0.2), abs=0.25)
    assert allowed["calibration_intercept"] == pytest.approx(as_it_is["calibration_intercept"] - logit(0.2))


def test_a_recalibrated_model_has_the_fitted_line_and_is_judged_out_of_fold(validated, second):
    table, fold = validated.predictions, validated.study.external.fold
    status, design = table["status"].to_numpy(), sm.add_constant(logit(table["study_probability"].to_numpy()))
    saved = genorisk.predict(validated.out, second.prefix, covar=second.pheno, min_coverage=0).scores[
        "study_probability"
    ]
    np.testing.assert_allclose(saved, sm.Logit(status, design).fit(disp=0).predict(design), atol=1e-6)
    without = sm.Logit(status[fold != 3], design[fold != 3]).fit(disp=0).predict(design[fold == 3])
    np.testing.assert_allclose(table["recalibrated_probability"].filter(fold == 3), without, atol=1e-6)
    assert validated.metrics["recalibrated"]["brier"] < validated.metrics["test"]["brier"]
    with pytest.raises(InputError, match="1,000 of its 1,000 people are also in"):
        genorisk.validate(validated.out, second.prefix, covar=second.pheno, **QUICK)


def test_only_the_private_record_names_people_and_folders(run, validated, first):
    shared = (validated.out / "report.html").read_text() + (validated.out / "metrics.json").read_text()
    assert "Training cases" in shared
    for secret in (str(first.prefix.parents[1]), "p000001"):
        assert secret in (run.out / "training.private.json").read_text()
        assert secret not in shared


@pytest.fixture(scope="module")
def mixed(first, second, tmp_path_factory):
    """300 strangers, 10 training people, and a child each of 5 more; renamed, on the other strand, partly swapped."""
    random, old, new = np.random.default_rng(1), Plink.read(first.prefix), Plink.read(second.prefix).people(slice(315))
    calls = new.calls.copy()
    calls[:, 300:310] = old.calls[:, :10]
    calls[:, 310:] = random.binomial(1, old.calls[:, 10:15] / 2) + random.binomial(
        1, old.calls.mean(axis=1)[:, None] / 2, (8000, 5)
    )
    data = Plink(calls, new.bim, new.fam).swapped(np.arange(8000) % 2 == 0).flipped(slice(None))
    return data.write(tmp_path_factory.mktemp("mixed") / "mixed")


def test_training_people_and_their_relatives_are_found_by_genotype(run, second, mixed):
    result = genorisk.validate(run.out, mixed, covar=second.pheno, **QUICK)
    assert (result.metrics["overlap"]["same_people"], result.metrics["overlap"]["relatives"]) == (10, 5)
    assert result.predictions["IID"].to_list() == Plink.read(mixed).fam[:300, 1].tolist()


def test_a_moved_model_says_that_overlap_is_unchecked_until_told_where_to_look(run, first, second, mixed, tmp_path):
    moved, options = shutil.copy(run.out / "model.genorisk", tmp_path), {"covar": second.pheno, **QUICK}
    blind = genorisk.validate(moved, mixed, **options)
    assert "Overlap with the training cohort could not be checked" in blind.summary()
    assert len(blind.predictions) == 315
    assert len(genorisk.validate(moved, mixed, training=first.prefix, **options).predictions) == 300
    unused = Plink.read(first.prefix).list_people(slice(4), tmp_path / "unused.txt")
    assert (
        len(genorisk.validate(moved, mixed, training=first.prefix, training_remove=unused, **options).predictions)
        == 304
    )


def test_the_record_follows_a_moved_project_and_admits_lost_files(first, mixed, tmp_path):
    (tmp_path / "old").mkdir()
    data = Plink.read(first.prefix).people(slice(300)).write(tmp_path / "old/data")
    genorisk.train(data, out=tmp_path / "old/run", no_report=True, **PLAIN)
    project = (tmp_path / "old").rename(tmp_path / "new")
    assert genorisk.validate(project / "run", mixed, **QUICK).metrics["overlap"]["same_people"] == 10
    (project / "data.bed").unlink()
    assert "can no longer be read" in genorisk.validate(project / "run", mixed, **QUICK).summary()


def test_with_few_shared_variants_one_id_with_one_genotype_is_left_out(first, tmp_path):
    data = Plink.read(first.prefix).variants(slice(None, None, 200))
    genorisk.train(data.people(slice(600)).write(tmp_path / "a"), out=tmp_path / "run", no_report=True, **PLAIN)
    result = genorisk.validate(tmp_path / "run", data.people(slice(580, None)).write(tmp_path / "b"), **QUICK)
    assert (result.metrics["overlap"]["checked"], result.metrics["overlap"]["same_people"]) == (False, 20)


def test_a_variant_missing_mostly_in_cases_is_not_used(run, second, tmp_path):
    data, weakest = Plink.read(second.prefix), run.model.variants.sort(pl.col("weight").abs())["id"][0]
    data.calls[np.flatnonzero(data.bim[:, 1] == weakest)[0], np.flatnonzero(data.status)[:50]] = 3
    result = genorisk.validate(run.model, data.write(tmp_path / "data"), covar=second.pheno, **QUICK)
    assert result.variants.filter(source="lost").select("id", "outcome").rows() == [
        (weakest, "failed QC in this cohort")
    ]


@pytest.mark.parametrize("sign", [1, -1])
def test_a_published_score_keeps_its_direction_and_gets_no_probability(run, second, tmp_path, sign):
    weights = run.model.variants.select(rsID="id", effect_allele="allele", effect_weight=sign * pl.col("weight"))
    weights.write_csv(tmp_path / "score.txt", separator="\t")
    result = genorisk.validate(tmp_path / "score.txt", second.prefix, out=tmp_path / "out", pcs=0, prevalence=0.1)
    table, test = result.predictions, result.metrics["test"]
    assert test["auc"] == pytest.approx(area(table["status"], table["score"]), abs=1e-4)
    assert sign * (test["auc"] - 0.5) > 0.15
    assert test["calibration_slope"] is None
    assert table["study_probability"].null_count() == len(table)
    assert "could not be checked" in (result.out / "report.html").read_text()


def test_a_gain_given_columns_fitted_here_has_the_interval_of_a_cross_validation(run, second, tmp_path):
    table = read_tsv(second.pheno).with_columns(batch=np.random.default_rng(0).normal(size=1000))
    table.write_csv(tmp_path / "table.csv")
    plain, adjusted = (
        genorisk.validate(run.model, second.prefix, covar=tmp_path / "table.csv", adjust=adjust, **QUICK).metrics
        for adjust in (None, "batch")
    )
    assert plain["gain"]["auc_ci"] == plain["versus_baseline"]["auc_ci"]
    assert adjusted["test"] == plain["test"]
    assert adjusted["gain"]["auc"] == pytest.approx(plain["gain"]["auc"], abs=0.02)
    assert np.ptp(adjusted["gain"]["auc_ci"]) > 1.3 * np.ptp(plain["gain"]["auc_ci"])


def test_mistakes(run, second, tmp_path, command):
    table = read_tsv(second.pheno)
    table.with_columns(sex=pl.col("sex").replace_strict({1: "M", 2: "F"})).write_csv(tmp_path / "sex.csv")
    table.with_columns(age=pl.when(pl.col("age") > 50).then(pl.lit("old")).otherwise(pl.lit("young"))).write_csv(
        tmp_path / "age.csv"
    )
    for words, message in [
        ([], "The model also needs age, sex"),
        (["--covar", tmp_path / "sex.csv"], "held '1', '2' in training"),
        (["--covar", tmp_path / "age.csv"], "takes age as a number"),
        (["--covar", second.pheno, "--covariates", "status"], "name it in --adjust"),
    ]:
        status, printed = command("validate", run.out, second.prefix, "--out", tmp_path / "out", *words)
        assert (status, message in printed, (tmp_path / "out").exists()) == (2, True, False), printed


def test_ge03d2c_is_external_only_once_it_is_removed_from_training(public, tmp_path):
    whole, part = public / "cohorts/ge03d2/ge03d2", public / "cohorts/ge03d2/ge03d2c"
    training = {"pheno": f"{whole}.pheno.tsv", "trait": "dm2", "method": "lasso", "folds": 5, "no_report": True}
    external = {"pheno": f"{part}.pheno.tsv", "trait": "dm2", "no_report": True}
    genorisk.train(whole, out=tmp_path / "everyone", **training)
    with pytest.raises(InputError, match="not an external cohort"):
        genorisk.validate(tmp_path / "everyone", part, **external)
    genorisk.train(whole, out=tmp_path / "others", remove=f"{part}.fam", **training)
    metrics = genorisk.validate(tmp_path / "others", part, **external).metrics
    assert metrics["overlap"]["checked"]
    assert metrics["test"]["n"] > 170
    assert metrics["test"]["auc"] < 0.68
