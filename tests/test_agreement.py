"""Numbers against PLINK, glmnet, pROC and R (frozen by `frozen/make.py`), and against statsmodels."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from scipy.special import expit

import genorisk
from genorisk.cohort import kinship
from genorisk.fitting.methods.penalised import PathSolver
from genorisk.fitting.methods.stepwise import select_stepwise
from genorisk.fitting.training_sets import Columns, prepare_sets
from genorisk.inputs.cohort import load_cohort
from genorisk.options.training import TrainOptions
from genorisk.outcomes import Binary, Predictions, Quantitative, Survival, fit_regression
from genorisk.outcomes.binary.measures import BinaryMeasures
from genorisk.selection.null_model import NullModel
from genorisk.selection.statistics import moments

from support import FROZEN, Plink, filled, log_likelihoods, read_tsv, reference_case
from support_traits import EVERY_OUTCOME, OPTIONS, other_outcomes

NO_QC = {"maf": 0, "geno": 1, "hwe": 0, "test_missing": 0, "mind": 1, "pcs": 0, "relatives": "ignore"}
COVARIATES = ["age", "sex", "marker"]
DATA, TABLE = reference_case()
PLINK = read_tsv(FROZEN / "plink_variants.tsv")
MEASURES = BinaryMeasures()
EVERYONE = np.arange(len(TABLE))


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reference")
    TABLE.write_csv(folder / "case.tsv", separator="\t")
    return DATA.write(folder / "case"), {"pheno": folder / "case.tsv", "trait": "status"}


def statistics(files, **given):
    options = TrainOptions.of(files[1] | NO_QC | given)
    ranking = prepare_sets(load_cohort([files[0]], options), EVERYONE, 300, options).screen.rankings[-1]
    return dict(zip(DATA.bim[ranking.rows, 1], ranking.statistic, strict=True))


def test_counts_and_exact_tests_match_plink(files):
    ours = genorisk.qc(files[0], **NO_QC).variants
    assert (
        ours.select(pl.concat_str("n_2", "n_1", "n_0", separator="/")).to_series().to_list()
        == PLINK["counts"].to_list()
    )
    np.testing.assert_allclose(ours["hwe_p"], PLINK["hwe_p"], rtol=6e-4)  # PLINK prints four digits.
    np.testing.assert_allclose(ours["missing_by_status_p"], PLINK["missing_p"].fill_null(1), rtol=6e-4)


def test_hardy_weinberg_filter_is_the_exact_test(files):
    failed = genorisk.qc(files[0], **NO_QC | {"hwe": 0.01}).variants["failed"].is_not_null()
    assert failed.to_list() == (PLINK["hwe_p"] < 0.01).to_list()
    assert failed.sum() > 5


def test_trend_statistics_match_plink(files):
    ours = statistics(files)
    np.testing.assert_allclose([ours[name] for name in PLINK["id"]], PLINK["trend"], rtol=6e-4)


def test_adjusted_score_test_matches_r(files):
    ours, frozen = statistics(files, covariates=COVARIATES), read_tsv(FROZEN / "r_score_test.tsv")
    np.testing.assert_allclose([ours[name] for name in frozen["id"]], frozen["statistic"], rtol=1e-4, atol=1e-5)


def test_scan_matches_plink2(files):
    ours = genorisk.scan(files[0], **files[1], covariates=COVARIATES, **NO_QC).table
    sign = 2 * (PLINK["tested"] == ours["effect_allele"]).cast(int) - 1
    assert (ours["test"] == "firth").to_list() == (PLINK["firth"] == "Y").to_list()
    assert (ours["test"] == "firth").any()
    assert ((sign * ours["beta"] - PLINK["beta"]) / PLINK["error"]).abs().max() < 0.01
    assert (ours["standard_error"] / PLINK["error"] - 1).abs().max() < 0.01


def test_kinship_matches_plink2(files):
    frozen = read_tsv(FROZEN / "plink_king.tsv")
    pairs = frozen.select(pl.col("IID1", "IID2").str.slice(1).cast(int)).to_numpy()
    genotypes = load_cohort([files[0]], TrainOptions()).genotypes
    ours = kinship.estimate(kinship.pair_counts(genotypes, np.arange(300), pairs, segments=3).sum(axis=0))
    np.testing.assert_allclose(ours, frozen["KINSHIP"], atol=1e-6)


def outcome_and_loss(kind):
    """The outcome as solvers take it, and its mean loss for each row of linear predictors, written out plainly."""
    level, event, time, entry = other_outcomes(TABLE).select("level", "event", "time", "entry").to_numpy().T
    if kind == "binary":
        return Binary(1.0 * DATA.status), lambda linear: -log_likelihoods(DATA.status, linear).mean(axis=1)
    if kind == "quantitative":
        standard = (level - level.mean()) / level.std()
        return Quantitative(standard), lambda linear: ((standard - linear) ** 2).mean(axis=1) / 2
    at_risk = (entry[:, None] < time) & (time[:, None] >= time)
    outcome = Survival(time, entry, event == 1, np.zeros(500, bool))
    return outcome, lambda linear: (event * (np.log(np.exp(linear) @ at_risk) - linear)).mean(axis=1)


@pytest.mark.parametrize("adjusted", [0, 1])
@pytest.mark.parametrize("mixing", [1, 0.5, 0.1])
@EVERY_OUTCOME
def test_penalised_objective_matches_glmnet(outcome, mixing, adjusted):
    frozen = read_tsv(FROZEN / "glmnet_outcomes.tsv").filter(outcome=outcome)
    frozen = read_tsv(FROZEN / "glmnet.tsv") if outcome == "binary" else frozen
    frozen = frozen.filter(mixing=mixing, adjusted=adjusted)
    (modelled, loss), members, rows = outcome_and_loss(outcome), np.ones(500, bool), np.arange(300)
    design = np.c_[np.ones(500), TABLE[COVARIATES].to_numpy()[:, : 3 * adjusted]]
    levels = np.array([0, 127, 254, 255], np.uint8)[DATA.calls]
    columns = Columns(rows, levels, rows, *moments(levels, rows, members))
    lambdas = frozen["lambda"].to_numpy()
    models = PathSolver(columns, NullModel.of(design, modelled, members), mixing).advance(lambdas)
    dense = filled(DATA.calls)
    linear = models.unpenalised @ design.T + models.weights @ (dense - dense.mean(axis=1, keepdims=True))
    standardised = models.weights * dense.std(axis=1)
    penalty = (mixing * np.abs(standardised) + (1 - mixing) * standardised**2 / 2).sum(axis=1)
    objective = lambdas * penalty + loss(linear)
    assert len(objective) >= 7
    # glmnet's Cox fit with delayed entry takes many minutes to converge fully, so ours may be a little lower.
    excess = objective / frozen["objective"].to_numpy() - 1
    assert excess.max() < 1e-6 and -excess.min() < (1e-5 if outcome == "survival" else 1e-6)


R_VARIANTS = [*range(1, 120, 4), *range(3, 120, 4), *range(120, 150)]


@pytest.mark.parametrize(
    ("name", "method", "size"),
    [
        ("glm", "glm", 30),
        ("aic", "stepwise-aic", 90),
        ("bic", "stepwise-bic", 90),
        ("quantitative", "glm", 30),
        ("survival", "glm", 30),
    ],
)
def test_glm_and_stepwise_match_r(files, tmp_path, name, method, size):
    fits = pl.concat(read_tsv(FROZEN / file) for file in ("r_glm.tsv", "r_outcomes.tsv"))
    frozen = dict(fits.filter(fit=name).select("term", "weight").rows())
    prefix = DATA.variants(sorted(R_VARIANTS[:size])).write(tmp_path / "some")
    options = files[1] | NO_QC | {"covariates": COVARIATES, "method": method, "top": size, "test_fraction": 0}
    if name in OPTIONS:
        options |= {"pheno": other_outcomes(TABLE), **OPTIONS[name]}
    model = genorisk.train(prefix, **options).model
    ours = dict(model.variants.select("id", "weight").rows()) | dict(
        zip(COVARIATES, model.covariate_weights, strict=True)
    )
    if name != "survival":
        ours["(Intercept)"] = model.intercept - 2 * (model.variants["weight"] * model.variants["frequency"]).sum()
    assert ours == pytest.approx(frozen, abs=1e-4)


def test_stepwise_in_both_directions_matches_r():
    rows, members = np.array(R_VARIANTS), np.ones(500, bool)
    levels = np.array([0, 127, 254, 255], np.uint8)[DATA.calls]
    null = NullModel.of(np.c_[np.ones(500), TABLE[COVARIATES].to_numpy()], Binary(1.0 * DATA.status), members)
    columns = Columns(rows, levels, rows, *moments(levels, rows, members))
    chosen = {
        direction: set(DATA.bim[rows[select_stepwise(columns, null, 1.0, direction)], 1])
        for direction in ("forward", "both, from none", "both, from all")
    }
    for name, direction in (("both", "both, from none"), ("down", "both, from all")):
        assert chosen[direction] == set(read_tsv(FROZEN / "r_glm.tsv").filter(fit=name)["term"][4:])
        assert chosen[direction] != chosen["forward"]


def predictions(first, second):
    return Predictions(EVERYONE, Binary(1.0 * DATA.status), first, np.array([first, second] * 2), np.zeros(500, int))


def test_auc_and_paired_test_match_proc():
    frozen = read_tsv(FROZEN / "proc.tsv").row(0, named=True)
    both = predictions(TABLE["marker"].to_numpy().round(), TABLE["age"].to_numpy() / 50)
    alone, paired = MEASURES.accuracy(both, 0).as_json(), MEASURES.difference(both, 0, 1).as_json()
    ours = [alone["auc"], *alone["auc_ci"], paired["auc_p"], *paired["auc_ci"]]
    np.testing.assert_allclose(ours, list(frozen.values()), atol=1e-10)


def test_calibration_and_odds_ratio_match_statsmodels():
    score, baseline = TABLE["marker"].to_numpy() - 1, (TABLE["age"].to_numpy() - 55) / 20
    both = predictions(score, baseline)
    ours, status = MEASURES.accuracy(both, 0).as_json(), DATA.status
    slope = sm.Logit(status, sm.add_constant(score)).fit(disp=0)
    level = sm.GLM(status, np.ones(500), sm.families.Binomial(), offset=score).fit()
    effect = sm.Logit(status, np.c_[np.ones(500), baseline, score / score.std()]).fit(disp=0)
    np.testing.assert_allclose(ours["calibration_slope_ci"], slope.conf_int()[1], atol=1e-5)
    np.testing.assert_allclose(ours["calibration_intercept_ci"], level.conf_int()[0], atol=1e-5)
    np.testing.assert_allclose(
        np.log(MEASURES.effect(both).as_json()["odds_ratio_per_sd_ci"]), effect.conf_int()[2], atol=1e-5
    )
    assert ours["brier"] == pytest.approx(np.mean((status - expit(score)) ** 2))
    assert ours["loglik"] == pytest.approx(sm.Logit(status, score).loglike([1.0]))
    fitted = MEASURES.accuracy(predictions(slope.fittedvalues, baseline), 0).as_json()["nagelkerke_r2"]
    assert fitted == pytest.approx(-np.expm1(-slope.llr / 500) / -np.expm1(2 * slope.llnull / 500))


def test_separation_and_redundancy_leave_finite_weights():
    status = DATA.status.astype(float)
    fit = fit_regression(
        np.c_[np.ones(500), TABLE["age"], 2 * TABLE["age"] + 1, status * (EVERYONE < 40)], Binary(1.0 * status)
    )
    assert fit.separated
    assert fit.used.tolist() == [True, True, False, True]
    assert 1 < fit.weights[3] < 8


@pytest.mark.parametrize("covariates", ["", "age,sex,bmi,marker"])
def test_each_folds_leaders_are_those_of_a_scan_of_that_fold_alone(cohort, tmp_path, covariates):
    data, table = Plink.read(cohort.prefix), read_tsv(cohort.pheno)
    # A covariate that nearly equals a causal variant is the hardest case for the cheap ranking.
    causal = np.flatnonzero(data.bim[:, 1] == cohort.causal["id"][0])[0]
    table = table.with_columns(marker=filled(data.calls)[causal] + np.random.default_rng(0).normal(0, 0.2, 900))
    table.write_csv(tmp_path / "table.csv")
    given = {"pheno": tmp_path / "table.csv", "trait": "status", "covariates": covariates, "maf": 0.05, "geno": 0.015}
    options = TrainOptions.of(given | {"pcs": 0, "folds": 4})
    sets = prepare_sets(load_cohort([cohort.prefix], options), np.arange(900), 150, options)
    for null, ranking in zip(sets.nulls, sets.screen.rankings, strict=True):
        calls, status = data.calls[:, null.members], data.status[null.members]
        dense, design = filled(calls), np.c_[np.ones(900), *(table[name] for name in options.covariates)][null.members]
        fitted = sm.Logit(status, design).fit(disp=0).predict()
        weighted = design.T * fitted * (1 - fitted)
        residual = dense - (dense @ weighted.T) @ np.linalg.inv(weighted @ design) @ design.T
        statistic = (dense @ (status - fitted)) ** 2 / np.maximum(residual**2 @ (fitted * (1 - fitted)), 1e-12)
        if not covariates:  # The trend test leaves missing calls out.
            called = np.ma.masked_equal(calls, 3)
            centred = np.ma.array(np.broadcast_to(status, calls.shape), mask=called.mask).anom(axis=1)
            spread = np.maximum(called.var(axis=1) * centred.var(axis=1), 1e-12)
            statistic = (called.count(axis=1) * (called * centred).mean(axis=1) ** 2 / spread).data
        passing = (np.abs(dense.mean(axis=1) - 1) <= 0.9 + 1e-12) & ((calls == 3).mean(axis=1) <= 0.015)
        expected = np.argsort(-np.where(passing, statistic, -1), kind="stable")[:150]
        assert set(ranking.rows) == set(expected)
        np.testing.assert_allclose(ranking.statistic, statistic[expected], rtol=1e-4)
