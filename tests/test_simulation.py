"""The simulator delivers what it was asked for, and absolute risks hold in a fresh population sample."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, logit

import genorisk
from genorisk.model import RiskRequest
from genorisk.outcomes import Binary, Predictions, fit_regression
from genorisk.outcomes.binary.curves import threshold_table

from support import PLAIN, Plink, read_tsv

DISEASE = {"variants": 400, "causal": 15, "heritability": 0.4, "prevalence": 0.05, "covariates": 2}


@pytest.fixture(scope="module")
def population(tmp_path_factory):
    return genorisk.simulate(out=tmp_path_factory.mktemp("all") / "all", people=40_000, draw=2, **DISEASE)


def test_the_truth_is_in_the_files(population):
    data = Plink.read(population.prefix)
    values = (
        population.causal["effect"].to_numpy() @ data.calls[np.isin(data.bim[:, 1], population.causal["id"].to_list())]
    )
    assert np.ptp(values - population.truth["genetic_value"].to_numpy()) < 1e-9
    assert values.var() == pytest.approx(0.4, abs=0.02)
    assert data.status.mean() == pytest.approx(0.05, abs=0.004)
    linkage = np.corrcoef(data.calls) ** 2
    assert np.diagonal(linkage, 1).mean() > 0.3 > np.diagonal(linkage, 8).mean() > 10 * np.diagonal(linkage, 70).mean()
    assert {"AT", "CG", "GA"} <= set(data.bim[:, 4] + data.bim[:, 5])


def test_absolute_risk_is_calibrated_in_the_population(population, tmp_path):
    study = genorisk.simulate(out=tmp_path / "study", cases=3000, controls=3000, **DISEASE)
    result = genorisk.train(study.prefix, covar=study.pheno, covariates="age,sex", prevalence=0.05, **PLAIN)
    risk = (
        genorisk.predict(result.model, population.prefix, covar=population.pheno, prevalence=0.05, trust_age_sex=True)
        .scores["risk"]
        .to_numpy()
    )
    assert risk.mean() == pytest.approx(0.05, abs=0.003)
    status, group = Plink.read(population.prefix).status, np.searchsorted(np.quantile(risk, [0.6, 0.9, 0.97]), risk)
    np.testing.assert_allclose(np.bincount(group, status), np.bincount(group, risk), rtol=0.15)
    assert fit_regression(np.c_[np.ones(len(risk)), logit(risk)], Binary(1.0 * status)).weights[1] == pytest.approx(
        1, abs=0.08
    )
    assert result.metrics["gain"]["liability_r2"] == pytest.approx(0.38, abs=0.08)


def test_risk_without_age_and_sex_is_that_of_people_of_all_ages(population, tmp_path):
    """An odds ratio among people of one age would overstate the score's effect there."""
    study = genorisk.simulate(out=tmp_path / "study", cases=3000, controls=3000, **DISEASE)
    model = genorisk.train(study.prefix, covar=study.pheno, covariates="age,sex", prevalence=0.05, **PLAIN).model
    status, slopes = Binary(1.0 * Plink.read(population.prefix).status), []
    for trusted in (True, False):
        risk = genorisk.predict(model, population.prefix, covar=population.pheno, trust_age_sex=trusted).scores["risk"]
        assert risk.mean() == pytest.approx(0.05, abs=0.003)
        slopes.append(fit_regression(np.c_[np.ones(len(risk)), logit(risk.to_numpy())], status).weights[1])
    assert slopes[1] == pytest.approx(slopes[0], abs=0.07)


def test_prevalence_by_stratum_restores_what_matching_removed(population, tmp_path):
    table = read_tsv(population.pheno)
    rates = dict(table.group_by(pl.col("sex").cast(str)).agg((pl.col("status") - 1).mean()).rows())
    matched = table.filter(pl.int_range(pl.len()).over("sex", "status") < 700)
    matched.select("FID", "IID").write_csv(tmp_path / "matched.csv")
    options = {"covar": population.pheno, "prevalence": rates}
    model = genorisk.train(
        population.prefix, keep=tmp_path / "matched.csv", adjust="sex", strata="sex", **options, **PLAIN
    ).model
    risk = genorisk.predict(model, population.prefix, **options).scores["risk"]
    assert rates["1"] > 1.5 * rates["2"]
    for sex, rate in rates.items():
        assert risk.filter(table["sex"] == int(sex)).mean() == pytest.approx(rate, rel=0.12)


def test_intervals_cover_for_an_untouched_test_set():
    random = np.random.default_rng(0)

    def figures(n):
        status = np.arange(n) % 3 == 0
        score = random.normal(0.8 * status, 1) * 0.8 - 0.32
        log_odds = np.array([score + logit(1 / 3), np.full(n, logit(1 / 3))] * 2)
        risk = expit(log_odds - logit(1 / 3) + logit(0.1))
        drawn = Predictions(np.arange(n), Binary(1.0 * status), score, log_odds, np.zeros(n, int), risk=risk)
        drawn, measures = drawn.in_population(RiskRequest(0.1), pl.DataFrame()), drawn.outcome.measures
        row = threshold_table(drawn, drawn.weights, np.array([0.15])).row(0, named=True)
        gain = measures.difference(drawn, 2, 3).as_json() | measures.effect(drawn).as_json()
        found = measures.accuracy(drawn, 0).as_json() | {f"gain_{name}": value for name, value in gain.items()}
        names = [
            "auc",
            "brier",
            "calibration_slope",
            "nagelkerke_r2",
            "gain_auc",
            "gain_odds_ratio_per_sd",
            "gain_liability_r2",
        ]
        rates = ["sensitivity", "specificity", "ppv", "npv", "net_benefit"]
        return [[found[name], *found[f"{name}_ci"]] for name in names] + [
            [row[name + end] for end in ("", "_low", "_high")] for name in rates
        ]

    truth, draws = np.array(figures(300_000))[:, 0], np.array([figures(450) for _ in range(400)])
    coverage = ((draws[:, :, 1] <= truth) & (truth <= draws[:, :, 2])).mean(axis=0)
    assert ((coverage > 0.915) & (coverage < 0.985)).all(), coverage


def test_two_chips_type_the_same_people_at_mostly_different_variants(tmp_path):
    options = {"people": 30, "variants": 4000, "chip_density": 0.4, "chip_overlap": 0.1}
    whole, first, second = (
        Plink.read(genorisk.simulate(out=tmp_path / chip, chip=chip, **options).prefix) for chip in ("all", "a", "b")
    )
    for part in (first, second):
        assert len(part.bim) == pytest.approx(1600, rel=0.06)
        np.testing.assert_array_equal(part.calls, whole.calls[np.isin(whole.bim[:, 1], part.bim[:, 1])])
    assert np.isin(first.bim[:, 1], second.bim[:, 1]).mean() == pytest.approx(0.1, abs=0.025)
