"""The scan of each kind of outcome: estimates as other tools give them, and small p-values that mean what they say."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

import genorisk
from genorisk.fitting.training_sets import prepare_sets
from genorisk.inputs.cohort import load_cohort
from genorisk.options.comparison import CompareOptions
from genorisk.outcomes import Binary, Quantitative, Survival, fit_regression
from genorisk.selection.association import regress_each
from genorisk.selection.scans import scan_of

from support import FROZEN, Plink, read_tsv, reference_case

DATA, TABLE = reference_case()
OUTCOMES = read_tsv(FROZEN / "scan_outcomes.tsv")
DESIGN = np.c_[np.ones(len(TABLE)), TABLE.select("age", "sex", "marker")]
NO_QC = {"maf": 0, "geno": 1, "hwe": 0, "test_missing": 0, "mind": 1, "pcs": 0, "relatives": "ignore"}
LEVELS = np.array([0, 127, 254, 255], np.uint8)


def counts_of(calls):
    return np.stack([(calls == call).sum(axis=1) for call in range(4)], axis=1)


def scanned(outcome, design, calls):
    return regress_each(scan_of(outcome, design), LEVELS[calls], counts_of(calls))


def survival(time, event, entry=0):
    return Survival(1.0 * time, entry + np.zeros(len(time)), event > 0, np.zeros(len(time), bool))


def test_linear_scan_matches_plink2():
    plink, ours = (
        read_tsv(FROZEN / "plink_linear.tsv"),
        scanned(Quantitative(OUTCOMES["trait"].to_numpy()), DESIGN, DATA.calls),
    )
    beta, error, p = plink.select("beta", "error", "p").to_numpy().T
    assert np.abs((ours["beta"] * np.where(plink["tested"] == "A", 1, -1) - beta) / error).max() < 1e-3
    np.testing.assert_allclose(ours["error"], error, rtol=1e-4)
    np.testing.assert_allclose(10 ** -ours["log_p"], p, rtol=2e-3)
    assert p.min() < 1e-8


@pytest.mark.parametrize("model", ["delayed", "plain"])
def test_cox_scan_matches_r(model):
    entry, design = (OUTCOMES["entry"].to_numpy(), DESIGN) if model == "delayed" else (0, DESIGN[:, :1])
    ours = scanned(survival(OUTCOMES["time"].to_numpy(), OUTCOMES["event"].to_numpy(), entry), design, DATA.calls)
    beta, error = read_tsv(FROZEN / "r_cox.tsv").select(f"{model}_beta", f"{model}_error").to_numpy().T
    finite = np.abs(beta) < 10  # Where no carrier has the event, R's estimate runs off.
    assert (ours["firth"] == ~finite).all() and np.abs(ours["beta"][~finite]).max() < 3
    assert np.abs((ours["beta"] - beta) / error)[finite].max() < 2e-3
    np.testing.assert_allclose(ours["error"][finite], error[finite], rtol=3e-3)


def test_firths_kernel_matches_the_plain_fitter():
    random = np.random.default_rng(0)
    outcome = Binary(1.0 * (random.random(len(DESIGN)) < 0.05))
    ours = scanned(outcome, DESIGN, DATA.calls)
    assert ours["firth"].sum() > 5
    for variant in np.flatnonzero(ours["firth"]):
        called = DATA.calls[variant] < 3
        fit = fit_regression(np.c_[DESIGN, DATA.calls[variant]][called], outcome.take(called), firth=True)
        assert ours["beta"][variant] == pytest.approx(fit.weights[-1], abs=0.01)
        assert ours["error"][variant] == pytest.approx(fit.errors[-1], rel=0.01)


@pytest.mark.parametrize("kind", ["status", "events", "two values"])
def test_the_tail_is_that_of_the_exact_test(kind):
    """60 of 3,060 people, and 90 carriers, of whom more and more are among the 60."""
    people, shared = np.arange(3060), np.arange(6, 16)
    marked = 1.0 * (people < 60)
    calls = ((people < shared[:, None]) | (people >= 3060 - 90 + shared[:, None])).astype(np.uint8)
    outcome = {"status": Binary(marked), "events": survival(1 + people, marked), "two values": Quantitative(marked)}
    ours = 10 ** -scanned(outcome[kind], np.ones((3060, 1)), np.vstack([calls, 2 - calls]))["log_p"]
    # Alleles are dealt to a quantitative trait, which lets a person hold two.
    exact = stats.hypergeom(6120, 90, 120) if kind == "two values" else stats.hypergeom(3060, 90, 60)
    np.testing.assert_allclose(ours[:10], ours[10:], rtol=0.01)
    # A continuous approximation lies between the exact tail with and without the observed count.
    assert (ours[:10] > exact.sf(shared)).all()
    assert (ours[:10] < exact.sf(shared - 1)).all()


@pytest.mark.parametrize("kind", ["status", "skewed trait", "events"])
def test_null_variants_hold_the_level(kind):
    random, n, rounds = np.random.default_rng(0), 1530, 100
    calls = random.binomial(2, random.uniform(0.01, 0.03, (1000, 1)), (1000, n)).astype(np.uint8)
    standardised, found, by_wald = stats.zscore(calls.astype(np.float32), axis=1) / np.float32(np.sqrt(n)), 0, 0
    for _ in range(rounds):
        design = np.c_[np.ones(n), random.normal(size=(n, 2))]
        waiting = random.exponential(np.exp(-0.7 * design[:, 1]))
        early = waiting <= np.sort(waiting)[29]
        outcome = {
            "status": Binary(1.0 * early),
            "skewed trait": Quantitative(design[:, 1] + random.lognormal(size=n)),
            "events": survival(np.minimum(waiting, waiting[early].max()), early),
        }
        scan = scan_of(outcome[kind], design)
        leading = calls[np.abs(standardised @ scan.residual.astype(np.float32)) > 2.7 * scan.residual.std()]
        results = regress_each(scan, LEVELS[leading], counts_of(leading))
        found += (results["log_p"] > 4).sum()
        by_wald += (np.abs(results["beta"] / results["error"]) > stats.norm.isf(0.5e-4)).sum()
    assert 3 <= found <= 19 < by_wald  # 10 are expected.


@pytest.mark.parametrize("kind", ["status", "trait", "events"])
def test_odd_variants_get_no_false_result(kind):
    """Constant, uncalled, a copy of a covariate, called in nobody affected, a singleton, and the outcome itself."""
    affected, n = TABLE["status"].to_numpy() - 1, len(TABLE)
    calls = np.array(
        [[1] * n, [3] * n, TABLE["sex"], np.where(affected, 3, DATA.calls[0]), np.arange(n) == 7, affected]
    )
    outcome = {
        "status": Binary(1.0 * affected),
        "trait": Quantitative(affected + np.random.default_rng(0).lognormal(size=n) / 100),
        "events": survival(np.where(affected, 1 + np.arange(n) % 5, 6), affected),
    }
    calls = calls.astype(np.uint8)
    log_p = scanned(outcome[kind], DESIGN, calls)["log_p"]
    assert np.isnan(log_p[:3]).all() and not (log_p[3:5] > 3).any() and log_p[5] > 8


@pytest.mark.parametrize(
    ("given", "frozen", "test", "words"),
    [
        ({"trait": "trait"}, ("plink_linear.tsv", "error"), "linear", ["500 people,", "Effect per allele"]),
        (
            {"trait": "event", "time": "time", "entry": "entry"},
            ("r_cox.tsv", "delayed_error"),
            "cox",
            [f"500 people with {OUTCOMES['event'].sum()} events", "Hazard ratio", "Efron", "Cox regression"],
        ),
    ],
)
def test_the_command_scans_and_words_each_outcome(tmp_path, given, frozen, test, words):
    options = NO_QC | given | {"pheno": TABLE.hstack(OUTCOMES), "covariates": "age,sex,marker"}
    genorisk.scan(DATA.write(tmp_path / "case"), out=tmp_path / "scan", **options)
    table, report = read_tsv(tmp_path / "scan/scan.tsv"), (tmp_path / "scan/report.html").read_text("utf-8")
    ordinary = table["test"] == test
    assert ordinary.mean() > 0.99 and "odds_ratio" not in table and ("hazard_ratio" in table) == (test == "cox")
    expected = read_tsv(FROZEN / frozen[0])[frozen[1]]
    np.testing.assert_allclose(table["standard_error"].filter(ordinary), expected.filter(ordinary), rtol=3e-3)
    assert all(word in report for word in words) and "Odds ratio" not in report and "logistic" not in report


@pytest.mark.parametrize("covariates", ["", "age"])
def test_preselection_is_not_led_by_a_few_rare_carriers(tmp_path, covariates):
    """The rare variant has the larger chi-square, and the common one the smaller exact p-value."""
    random, people = np.random.default_rng(0), np.arange(1530)
    calls = random.binomial(2, 0.3, (20, 1530))
    calls[0] = (people < 4) | (people >= 1505)
    calls[1] = np.where(people < 30, 1 + (people < 16), np.array([0, 1, 2, 1])[people % 4])
    prefix = Plink.of(calls, people < 30).write(tmp_path / "data")
    table = pl.DataFrame({"IID": [f"s{person:05}" for person in people], "age": random.normal(size=1530)})
    rankings = {}
    for preset in (None, "kooperberg"):
        options = CompareOptions.of(NO_QC | {"covar": table, "covariates": covariates, "folds": 2, "preset": preset})
        rankings[preset] = prepare_sets(load_cohort([prefix], options), people, 2, options).screen.rankings[-1]
    assert rankings[None].rows.tolist() == [1, 0] and rankings["kooperberg"].rows.tolist() == [0, 1]
