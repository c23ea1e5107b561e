"""Relatives, ancestry and batch must not pass for genetic risk."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import genorisk

from support import PLAIN, Plink, independent_calls, read_tsv
from support_traits import EVERY_OUTCOME, MEASURE, as_outcome

NO_SIGNAL = "No detectable genetic signal"
# By the outcome's own measure: a useless model, and one that has plainly learnt something.
CHANCE = {"binary": 0.5, "quantitative": 0, "survival": 0.5}
LEARNT = {"binary": 0.65, "quantitative": 0.08, "survival": 0.6}


@pytest.fixture(scope="module")
def families(tmp_path_factory):
    options = {"cases": 300, "controls": 500, "variants": 30_000, "relatives": 0.2, "duplicates": 0.02, "missing": 0.01}
    return genorisk.simulate(out=tmp_path_factory.mktemp("kin") / "kin", populations=2, fst=0.05, **options)


@EVERY_OUTCOME
def test_duplicates_inflate_accuracy_only_when_ignored(tmp_path, outcome):
    areas = {"group": [], "ignore": []}
    for seed in range(5 if outcome == "binary" else 2):
        options = {"cases": 300, "controls": 300, "variants": 3000, "causal": 0, "duplicates": 0.3, "seed": seed}
        simulated = genorisk.simulate(out=tmp_path / f"s{seed}", **options)
        options = {"folds": 5} if outcome == "binary" else {"folds": 3, "method": "bayes"}
        options |= {"test_fraction": 0.3, **as_outcome(outcome, Plink.read(simulated.prefix))}
        for mode, found in areas.items():
            found.append(genorisk.train(simulated.prefix, relatives=mode, **options).metrics["test"][MEASURE[outcome]])
    assert abs(np.mean(areas["group"]) - CHANCE[outcome]) < 0.04
    assert np.mean(areas["ignore"]) > LEARNT[outcome] - 0.03


def test_families_stay_together_in_balanced_splits(families):
    result = genorisk.train(families.prefix, method="lasso", top=10, folds=5)
    people = result.predictions.join(families.truth, on="IID")
    assert len(people) == 800 - 16
    # A half-sibling now and then shares too little to count as one.
    places = people.group_by("family").agg(
        pl.struct("split", "fold").n_unique(), half=(pl.col("relation") == "half-sibling").any()
    )
    assert places.filter(half=False)["split"].max() == 1
    assert (places["split"] > 1).sum() <= 2
    shares = people.group_by("status", "population").agg((pl.col("split") == "test").mean())["split"]
    assert (shares - 0.2).abs().max() < 0.03
    assert np.ptp(people.filter(split="train").group_by("fold").agg(pl.sum("status"))["status"].to_numpy()) <= 2


@EVERY_OUTCOME
def test_relatives_of_listed_test_people_leave_training(families, tmp_path, outcome):
    test = np.arange(800) < 200
    data = Plink.read(families.prefix)
    options = {"test_ids": data.list_people(test, tmp_path / "test"), "method": "lasso", "top": 10, "folds": 3}
    result = genorisk.train(families.prefix, **options, **as_outcome(outcome, data))
    people = result.predictions.join(families.truth, on="IID")
    assert not set(people.filter(split="train")["family"]) & set(families.truth.filter(test)["family"])
    assert sum(loss["people"] for loss in result.metrics["people"]["left_out"]) == 800 - len(people)


@EVERY_OUTCOME
def test_known_groups_stay_together(cohort, tmp_path, outcome):
    read_tsv(cohort.pheno).with_columns(home=pl.int_range(900) // 3 + 1).write_csv(tmp_path / "table.csv")
    options = PLAIN | as_outcome(outcome, Plink.read(cohort.prefix))
    result = genorisk.train(cohort.prefix, covar=tmp_path / "table.csv", groups="home", **options)
    assert (
        result.predictions["fold"].fill_null("test").to_numpy()[::3]
        == result.predictions["fold"].fill_null("test").to_numpy().reshape(-1, 3).T
    ).all()


def test_qc_finds_the_simulated_relatives_and_scan_drops_them(families):
    pairs, truth = genorisk.qc(families.prefix).kinship, families.truth.select("IID", "family")
    pairs = pairs.join(truth, left_on="IID1", right_on="IID").join(truth, left_on="IID2", right_on="IID")
    assert (pairs["family"] == pairs["family_right"]).all()
    assert (pairs["relationship"] == "duplicate").sum() == 16
    assert genorisk.scan(families.prefix).metrics["n"] < 800 - 16 - 120


@EVERY_OUTCOME
def test_population_alone_is_no_genetic_gain_and_hardy_weinberg_allows_for_it(tmp_path, outcome):
    options = {"cases": 600, "controls": 600, "variants": 4000, "causal": 0, "populations": 2, "fst": 0.2}
    simulated = genorisk.simulate(out=tmp_path / "s", confounding=0.3, prevalence=0.4, **options)
    options = as_outcome(outcome, Plink.read(simulated.prefix))
    naive = genorisk.train(simulated.prefix, **options, **PLAIN)
    careful = genorisk.train(simulated.prefix, folds=5 if outcome == "binary" else 2, **options)
    assert naive.metrics["test"][MEASURE[outcome]] > LEARNT[outcome]
    assert NO_SIGNAL in careful.summary()
    assert ("imbalanced in ancestry" if outcome == "binary" else "with ancestry") in careful.summary()
    dropped = [run.metrics["variants"]["dropped"]["out of Hardy-Weinberg equilibrium"] for run in (naive, careful)]
    assert dropped[0] > 50
    assert dropped[1] < 3


def test_long_range_ld_is_not_adjusted_away(tmp_path):
    random = np.random.default_rng(3)
    calls, inverted = independent_calls(random, 4000, 1500), random.random((2, 1500)) < 0.4
    # Each variant tags the inversion too weakly to be thinned, but together they would lead the components.
    calls[1000:1300] = (random.random((2, 300, 1500)) < np.where(inverted, 0.75, 0.25)[:, None]).sum(axis=0)
    status = random.random(1500) < 1 / (1 + np.exp(1.2 - 1.5 * inverted.sum(axis=0)))
    prefix = Plink.of(calls, status).write(tmp_path / "mhc")
    for pcs in ("auto", 2):
        metrics = genorisk.train(prefix, pcs=pcs, folds=3).metrics
        assert metrics["ancestry"]["variants_in_long_range_ld"] >= 300
        assert metrics["test"]["auc"] > 0.68
        assert metrics["gain"]["auc"] > 0.13


@EVERY_OUTCOME
def test_a_batch_is_adjusted_for_and_never_predicted_from(tmp_path, outcome):
    random = np.random.default_rng(4)
    batch, calls = random.integers(0, 3, 1200), independent_calls(random, 300, 1200)
    status = random.random(1200) < np.array([0.2, 0.8, 0.3])[batch]
    calls[:20] = random.binomial(2, np.array([0.3, 0.5, 0.3])[batch], (20, 1200))
    data = Plink.of(calls, status)
    pl.DataFrame({"IID": data.fam[:, 1].tolist(), "batch": batch}).write_csv(tmp_path / "batch.csv")
    prefix = data.write(tmp_path / "s")
    options, measure = PLAIN | as_outcome(outcome, data), MEASURE[outcome]
    adjusted = genorisk.train(prefix, covar=tmp_path / "batch.csv", adjust="batch", **options)
    assert genorisk.train(prefix, **options).metrics["gain"][f"{measure}_ci"][0] > (
        0.1 if outcome == "binary" else 0.03
    )
    assert NO_SIGNAL in adjusted.summary()
    assert adjusted.metrics["adjusted_baseline"][measure] > LEARNT[outcome] + 0.05
    assert adjusted.model.covariates == ()


@EVERY_OUTCOME
def test_variants_lost_mostly_in_cases_are_dropped(cohort, tmp_path, outcome):
    data = Plink.read(cohort.prefix)
    calls = data.calls.copy()
    calls[np.ix_(np.arange(30), np.flatnonzero(data.status == 1)[:55])] = 3
    prefix = replace(data, calls=calls).write(tmp_path / "s")
    dropped = genorisk.train(prefix, **PLAIN, **as_outcome(outcome, data)).metrics["variants"]["dropped"]
    assert sum(count for reason, count in dropped.items() if reason.startswith("missingness")) >= 29


def test_projected_people_land_with_their_population_and_strangers_are_flagged(tmp_path):
    options = {"variants": 12_000, "populations": 3, "fst": 0.01, "causal": 20, "heritability": 0.6}
    simulated = genorisk.simulate(out=tmp_path / "s", cases=300, controls=300, **options)
    result = genorisk.train(simulated.prefix, test_fraction=0.5, method="lasso", top=25, folds=3)
    components, test = result.study.fit.sets.ancestry.components, (result.predictions["split"] == "test").to_numpy()
    assert components.shape[1] == 2
    centres = [
        [components[side & (simulated.truth["population"] == p).to_numpy()].mean(axis=0) for p in (1, 2, 3)]
        for side in (test, ~test)
    ]
    assert np.linalg.norm(centres[0]) / np.linalg.norm(centres[1]) == pytest.approx(1, abs=0.08)
    data, random = Plink.read(simulated.prefix).people(test), np.random.default_rng(0)
    frequency = np.clip(data.calls.mean(axis=1, keepdims=True) / 2, 0.01, 0.99)
    data.calls[:, :10] = random.binomial(2, random.beta(2 * frequency, 2 * (1 - frequency)), (12_000, 10))
    flags = genorisk.predict(result.model, data.write(tmp_path / "new")).scores["ancestry_outlier"]
    assert flags[:10].sum() == 10
    assert flags[10:].sum() <= 2


@EVERY_OUTCOME
def test_sites_are_left_out_one_at_a_time(cohort, tmp_path, outcome):
    table = read_tsv(cohort.pheno).with_columns(site=pl.Series(["north", "south", "west"] * 300))
    table.write_csv(tmp_path / "table.csv")
    options = PLAIN | as_outcome(outcome, Plink.read(cohort.prefix)) | {"covar": tmp_path / "table.csv"}
    options["rank_normalise"] = outcome == "quantitative"  # Each fold then has a scale of its own.
    result = genorisk.train(cohort.prefix, outer_folds="site", adjust="site", **options)
    assert result.predictions["fold"].to_list() == table["site"].to_list()
    assert list(result.metrics["outer_folds"]) == ["north", "south", "west"]
    listed = Plink.read(cohort.prefix).list_people((table["site"] == "west").to_numpy(), tmp_path / "west")
    alone = genorisk.train(cohort.prefix, test_ids=listed, adjust="site", **options)
    for name, figure in alone.metrics["test"].items():
        # Pooled folds of a measurement share one residual SD, which only the log-likelihood uses.
        shared = outcome == "quantitative" and name.startswith("loglik")
        assert result.metrics["outer_folds"]["west"][name] == pytest.approx(figure, rel=1e-3 if shared else 1e-12)
    assert outcome != "binary" or "each level of site in turn" in result.html()
