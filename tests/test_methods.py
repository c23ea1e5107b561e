"""What each method promises beyond the shared leakage tests."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import genorisk
from genorisk import InputError
from genorisk.fitting.methods import genome_wide
from genorisk.fitting.methods.stepwise import select_stepwise
from genorisk.fitting.training_sets import Columns, prepare_sets
from genorisk.genotypes.window import expected_copies
from genorisk.inputs.cohort import load_cohort
from genorisk.options.training import TrainOptions
from genorisk.outcomes import Binary, fit_regression
from genorisk.selection.null_model import NullModel
from genorisk.selection.statistics import moments

from support import FROZEN, Plink, filled, independent_calls, log_likelihoods, read_tsv, reference_case

BARE = {"pcs": 0, "relatives": "ignore", "folds": 3}


def accuracy(result, simulated):
    test = result.predictions.join(simulated.truth, on="IID").filter(split="test")
    return np.corrcoef(test["score"], test["genetic_value"])[0, 1] ** 2


@pytest.mark.parametrize("mixing", [1, 0.5])
def test_genome_wide_path_meets_every_kkt_condition_in_every_fold(cohort, mixing):
    options, data = TrainOptions.of(BARE | {"covar": cohort.pheno, "covariates": "age,sex"}), Plink.read(cohort.prefix)
    sets = prepare_sets(load_cohort([cohort.prefix], options), np.arange(900), 1, options)
    batches = genome_wide.genome_wide_path(sets, mixing).batches
    for batch in [next(batches) for _ in range(8)][1:]:
        for null, passed, models in zip(sets.nulls, sets.screen.passed, batch.by_set, strict=True):
            dense = filled(data.calls, null.members)[:, null.members]
            dense -= dense.mean(axis=1, keepdims=True)
            for settings, weights, unpenalised in zip(batch.settings, models.weights, models.unpenalised, strict=True):
                everywhere = np.zeros(3000)
                everywhere[models.rows] = weights
                residual = data.status[null.members] - expit(
                    everywhere @ dense + sets.design.matrix[null.members] @ unpenalised
                )
                spread, weight = dense[passed].std(axis=1), everywhere[passed]
                pull = (
                    dense[passed] @ residual / len(residual) / spread / settings["lambda"]
                    - (1 - mixing) * weight * spread
                )
                assert not everywhere[~passed].any()
                assert np.abs(pull).max() <= mixing * 1.001
                np.testing.assert_allclose(pull[weight != 0], mixing * np.sign(weight[weight != 0]), atol=1e-3)
    assert np.count_nonzero(weights) > 50


def test_genome_wide_objective_matches_glmnet(tmp_path, monkeypatch):
    (data, _), frozen = reference_case(), read_tsv(FROZEN / "glmnet.tsv").filter(mixing=1, adjusted=0)
    monkeypatch.setattr(genome_wide, "lambda_grid", lambda *_: frozen["lambda"].to_numpy())
    options = TrainOptions.of(BARE | {"maf": 0, "geno": 1, "hwe": 0, "test_missing": 0})
    sets = prepare_sets(load_cohort([data.write(tmp_path / "case")], options), np.arange(500), 1, options)
    objectives = []
    for batch in list(genome_wide.genome_wide_path(sets, 1).batches)[1:]:
        models = batch.by_set[-1]
        dense = filled(data.calls[models.rows])
        log_odds = models.unpenalised + models.weights @ (dense - dense.mean(axis=1, keepdims=True))
        penalty = np.abs(models.weights * dense.std(axis=1)).sum(axis=1) * [point["lambda"] for point in batch.settings]
        objectives += list(penalty - log_likelihoods(data.status, log_odds).mean(axis=1))
    np.testing.assert_allclose(objectives, frozen["objective"], rtol=1e-6)


def test_the_lasso_converges_on_a_long_batch_of_near_copies():
    random = np.random.default_rng(2)
    founders, carried = random.random((6, 600)) < random.uniform(0.1, 0.5, 600), random.integers(0, 6, (2, 3000))
    copies = (founders[carried] ^ (random.random((2, 3000, 600)) < 0.001)).sum(axis=0)
    log_odds = random.normal(size=6)[carried].sum(axis=0)
    status = random.random(3000) < expit(log_odds - log_odds.mean())
    result = genorisk.train(genorisk.from_arrays(copies, status=status), method="lasso", top=600, hwe=0, **BARE)
    test = result.predictions.with_columns(truth=log_odds).filter(split="test")
    assert np.corrcoef(test["score"], test["truth"])[0, 1] > 0.98


def test_bayes_finds_loci_and_heritability_and_auto_keeps_up_on_any_trait(tmp_path):
    results = {}
    for causal in (10, 2000):
        simulated = genorisk.simulate(
            out=tmp_path / f"s{causal}",
            cases=2000,
            controls=2000,
            variants=4000,
            causal=causal,
            prevalence=0.2,
            heritability=0.4,
        )
        runs = {
            method: genorisk.train(simulated.prefix, method=method, prevalence=0.2, **BARE)
            for method in ("lasso", "bayes", "auto")
        }
        results[causal] = found = {method: accuracy(run, simulated) for method, run in runs.items()}
        assert found["auto"] > max(found["lasso"], found["bayes"]) - 0.02
        assert runs["bayes"].metrics["bayes"]["converged"]
        assert runs["bayes"].metrics["bayes"]["heritability"] == pytest.approx(0.4, abs=0.1)
        assert runs["auto"].metrics["test"]["calibration_slope"] == pytest.approx(1, abs=0.2)
        if causal == 10:
            sure = runs["bayes"].model.variants.filter(pl.col("inclusion") > 0.9)["id"]
            assert len(sure) >= 3
            assert set(sure) <= set(simulated.causal["id"])
    assert results[10]["auto"] > 0.93
    assert results[2000]["auto"] > 1.2 * results[2000]["lasso"]


def test_auto_without_signal_says_so(tmp_path):
    simulated = genorisk.simulate(out=tmp_path / "s", cases=400, controls=400, variants=3000, causal=0)
    result = genorisk.train(simulated.prefix, out=tmp_path / "run", **BARE)
    assert result.model.n_variants == 0
    assert "No detectable genetic signal" in result.summary()
    assert genorisk.predict(tmp_path / "run", simulated.prefix).scores["score"].abs().max() == 0


def test_an_unsettled_sampler_is_reported(cohort, monkeypatch):
    monkeypatch.setattr("genorisk.fitting.methods.bayes._SETTLED", 0)
    monkeypatch.setattr("genorisk.fitting.methods.bayes._MOST_PASSES", 5)
    result = genorisk.train(cohort.prefix, method="bayes", **BARE)
    assert not result.metrics["bayes"]["converged"]
    assert "had not settled" in result.summary()


@pytest.mark.parametrize("method", ["auto", "bayes", "glm", "stepwise-aic", "clump-threshold"])
def test_max_variants(cohort, method):
    result = genorisk.train(cohort.prefix, method=method, max_variants=4, **BARE)
    assert 2 <= result.model.n_variants <= 4
    assert result.metrics["test"]["auc"] > 0.65
    if method == "auto":
        curve = result.document().data["accuracy_by_size"]
        assert curve["n_variants"].max() > 4
        assert curve["cv_auc"][-1] > curve["cv_auc"][1] + 0.05


@pytest.mark.parametrize("method", ["glm", "filtered-glm", "stepwise-aic"])
def test_near_copies_and_separation_give_moderate_weights(tmp_path, method):
    random = np.random.default_rng(0)
    calls = independent_calls(random, 12, 1000)
    status = random.random(1000) < expit(0.8 * (calls[0] - calls[0].mean()))
    calls[1] = calls[0]
    calls[1, np.flatnonzero(status & (calls[0] == 1))[:3]] = 2  # Left to R, this pair gets +14 and -14.
    calls[2] = status & (np.arange(1000) < 70)
    result = genorisk.train(
        Plink.of(calls, status).write(tmp_path / "s"), method=method, top=12, test_fraction=0, **BARE
    )
    weights = dict(result.model.variants.select("id", "weight").rows())
    assert len({"v0", "v1"} & set(weights)) == 1
    assert 2 < weights["v2"] < 9
    assert "separate cases from controls" in result.summary()


def test_backward_selection_from_a_separating_set_still_finds_the_signal():
    random, rows = np.random.default_rng(0), np.arange(70)
    calls, members = independent_calls(random, 70, 160), np.ones(160, bool)
    status = (random.random(160) < expit(2.5 * (calls[:3].sum(axis=0) - calls[:3].sum(axis=0).mean()))).astype(float)
    assert fit_regression(np.c_[np.ones(160), calls.T], Binary(1.0 * status)).separated
    levels, null = (
        np.array([0, 127, 254], np.uint8)[calls],
        NullModel.of(np.ones((160, 1)), Binary(1.0 * status), members),
    )
    columns = Columns(rows, levels, rows, *moments(levels, rows, members))
    chosen = select_stepwise(columns, null, 2.0, "both, from all")
    assert {0, 1, 2} <= set(chosen) and len(chosen) < 25


def test_the_gene_score_is_clumped_marginal_odds_ratios(cohort):
    data = Plink.read(cohort.prefix)
    data.bim[:, 0], data.bim[:, 3] = "1", (1 + 1000 * np.arange(3000)).astype(str)
    prefix = replace(data, calls=np.where(data.calls == 3, 0, data.calls)).write(cohort.prefix.with_name("dense"))
    model = genorisk.train(prefix, method="clump-threshold", top=60, test_fraction=0, **BARE).model
    joined = model.variants.join(genorisk.scan(prefix, pcs=0, relatives="ignore").table, on="id")
    assert 5 < len(joined) < 50
    assert np.ptp((joined["weight"] / joined["beta"]).to_numpy()) < 1e-3
    linkage = np.corrcoef(Plink.read(prefix).calls[np.isin(data.bim[:, 1], joined["id"].to_list())]) ** 2
    assert np.triu(linkage, 1).max() <= 0.1


def test_the_window_expects_what_people_with_the_same_neighbours_have():
    calls = np.random.default_rng(0).integers(0, 4, (3, 2, 4000)).astype(np.uint8)
    calls[1, 0] = np.where(calls[1, 0] == 3, 3, calls[0, 0] % 3)
    expected = expected_copies(calls)
    np.testing.assert_allclose(expected[0, :3], np.repeat([[0], [1], [2]], 4, axis=1), atol=0.02)
    before, middle, after = calls[:, 1]
    assert expected[1, 2, 0] == pytest.approx(middle[(before == 2) & (after == 0) & (middle < 3)].mean(), abs=0.005)
    assert expected[1, 3, 1] == pytest.approx(middle[(after == 1) & (middle < 3)].mean(), abs=0.005)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "glm", "top": "all"}, "cannot use --top all"),
        ({"method": "stepwise-bic", "top": 2000}, "at most 500"),
        ({"method": "bayes", "top": 100}, "Leave out --top"),
        ({"method": "bayes", "fill": "window"}, "cannot be combined"),
        ({"select": "lasso", "method": "glm"}, "After --select"),
        ({"top_up": 100}, "needs candidates"),
    ],
)
def test_contradictory_recipes_are_refused(cohort, options, message):
    with pytest.raises(InputError, match=message):
        genorisk.train(cohort.prefix, **options, **BARE)


def test_the_lasso_converges_among_near_copies(tmp_path):
    population = {"variants": 6000, "causal": 25, "heritability": 0.4, "covariates": 2, "populations": 2}
    people = {"chip": "a", "cases": 600, "controls": 900, "relatives": 0.03}
    cohort = genorisk.simulate(out=tmp_path / "c", founders=12, missing=0.005, **population, **people)
    result = genorisk.train(cohort.prefix, covar=cohort.pheno, covariates="age,sex", method="lasso", top="10,30,100")
    assert result.metrics["test"]["auc"] > 0.7


def test_one_locus_does_not_crowd_the_others_out_of_the_leading_variants():
    random, n_people, n_proxies = np.random.default_rng(3), 1500, 600
    calls = random.binomial(2, 0.3, (n_people, 1500))
    tagged = random.binomial(2, 0.3, (n_people, 1))
    calls[:, :n_proxies] = np.where(random.random((n_people, n_proxies)) < 0.9, tagged, calls[:, :n_proxies])
    elsewhere = [800, 1000, 1200, 1400]
    liability = 1.2 * tagged[:, 0] + 0.5 * calls[:, elsewhere].sum(axis=1) + random.normal(size=n_people)
    names = [f"rs{k + 1}" for k in range(1500)]
    variants = pl.DataFrame({"chrom": "1", "id": names, "pos": 1000 * np.arange(1, 1501), "allele": "A", "other": "G"})
    cohort = genorisk.from_arrays(calls, variants=variants, status=1 * (liability > np.median(liability)))
    model = genorisk.train(cohort, method="lasso", top=200, **BARE).model
    assert {names[k] for k in elsewhere} <= set(model.variants["id"])


def test_ridge_joins_the_stack_where_every_variant_has_an_effect(tmp_path):
    shape = {"people": 2000, "variants": 7000, "causal": 7000, "heritability": 0.5}
    simulated = genorisk.simulate(out=tmp_path / "s", outcome="quantitative", **shape)
    options = BARE | {"pheno": simulated.pheno, "trait": "trait"}
    default, bayes = (genorisk.train(simulated.prefix, method=method, **options) for method in ("auto", "bayes"))
    assert default.metrics["choice"]["shares"]["ridge"] > 0.2
    assert accuracy(default, simulated) > accuracy(bayes, simulated)
