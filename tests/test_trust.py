"""Cohorts on which a plausible analysis reports a wrong number."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import genorisk

from support import PLAIN, Plink, independent_calls, read_tsv

QUICK = {"method": "lasso", "top": 300, "folds": 3, "relatives": "ignore"}


def populations(count, fst, people, variants, seed=0):
    """Status depends on population alone: 10% of cases in every other one, and 90% in the rest."""
    random, population = np.random.default_rng(seed), np.arange(people) % count
    shared = random.uniform(0.2, 0.8, (variants, 1))
    own = shared + np.sqrt(fst * shared * (1 - shared)) * random.normal(size=(variants, count))
    calls = (random.random((2, variants, people), np.float32) < own.astype(np.float32)[:, population]).sum(axis=0)
    return Plink.of(calls, random.random(people) < np.where(population % 2, 0.9, 0.1))


def test_many_populations_are_all_adjusted_for(tmp_path):
    result = genorisk.train(populations(30, 0.03, 1200, 5000).write(tmp_path / "s"), **QUICK)
    assert result.metrics["ancestry"]["components"] == 29
    assert "The genotypes add" not in result.summary()


def test_structure_beyond_the_cap_is_a_caution(tmp_path):
    metrics = genorisk.qc(populations(120, 0.25, 720, 3000).write(tmp_path / "s"), relatives="ignore").metrics
    assert metrics["ancestry"]["components"] == 100
    assert any("beyond the 100 components" in caution for caution in metrics["cautions"])


@pytest.mark.parametrize("fst", [0.0004, 0.0006])
def test_faint_structure_is_no_genetic_gain(tmp_path, fst):
    result = genorisk.train(populations(2, fst, 1000, 12_000).write(tmp_path / "s"), **QUICK)
    assert result.metrics["adjusted_baseline"]["auc"] > 0.65
    assert "The genotypes add" not in result.summary()
    assert "score is associated" not in result.summary()


def test_a_strongly_heritable_trait_is_not_taken_for_ancestry(tmp_path):
    options = {"cases": 600, "controls": 600, "variants": 3000, "causal": 200, "heritability": 0.8, "prevalence": 0.01}
    result = genorisk.train(genorisk.simulate(out=tmp_path / "s", **options).prefix, **QUICK)
    assert result.metrics["gain"]["auc"] == result.metrics["versus_baseline"]["auc"]
    assert "The genotypes add" in result.summary()
    assert "given ancestry" not in result.summary()


def test_a_model_keeps_few_ancestry_variants_that_project_well(tmp_path):
    from genorisk.transfer.scoring import apply_score

    assert (
        len(genorisk.train(populations(2, 0, 300, 4000).write(tmp_path / "a"), **QUICK).model.score.axes.variants)
        == 1000
    )
    result = genorisk.train(populations(2, 0.02, 600, 8000).write(tmp_path / "b"), **QUICK)
    assert len(result.model.score.axes.variants) < 3000
    test, study = result.study.tested.people, result.study
    saved = apply_score(result.model.score, study.cohort.genotypes, 0).coordinates[test]
    assert np.std(saved[:, 0] - study.fit.sets.ancestry.components[test, 0]) < 0.17
    assert not result.model.score.axes.unusual(saved).any()


@pytest.mark.parametrize("stated", [True, False])
def test_x_variants_that_betray_sex_are_dropped(tmp_path, stated):
    random, male = np.random.default_rng(1), np.arange(800) % 2 == 0
    calls = independent_calls(random, 500, 800)
    calls[400:, male] = 2 * random.binomial(1, calls[400:].mean(axis=1, keepdims=True) / 2, (100, 400))
    calls[400:403] = independent_calls(random, 3, 800)  # Pseudoautosomal, but labelled X.
    calls[[403, 450]] = male  # Probes that also bind Y, near the end and far from it.
    data = Plink.of(calls, random.random(800) < np.where(male, 0.8, 0.2))
    data.bim[400:, 0], data.bim[404:, 3] = "X", (10**7 + 1000 * np.arange(96)).astype(str)
    data.fam[:, 4] = data.fam[:, 4] if stated else "0"
    metrics = genorisk.train(data.write(tmp_path / "s"), **PLAIN).metrics
    assert metrics["variants"]["dropped"]["on X and heterozygous in males"] == 2
    assert metrics["test"]["auc"] < 0.6


def test_sex_is_adjusted_for_where_x_variants_could_stand_in_for_it(tmp_path):
    random, male = np.random.default_rng(2), np.arange(600) % 2 == 0
    calls = independent_calls(random, 60, 600)
    calls[59] = np.where(male, 2 * random.binomial(1, 0.5, 600), random.binomial(2, 0.5, 600))
    data = Plink.of(calls, random.random(600) < 0.1 + 0.3 * male + 0.2 * calls[59])
    data.bim[59, 0], data.bim[59, 3] = "X", "50000000"
    pl.DataFrame({"IID": data.fam[:, 1].tolist(), "male": 1 * male}).write_csv(tmp_path / "sex.csv")
    prefix = data.write(tmp_path / "s")
    unnamed = genorisk.train(prefix, **PLAIN)
    named = genorisk.train(prefix, covar=tmp_path / "sex.csv", adjust="male", **PLAIN)
    assert (unnamed.metrics["ancestry"]["sex_adjusted"], named.metrics["ancestry"]["sex_adjusted"]) == (True, False)
    assert unnamed.metrics["gain"]["auc"] == pytest.approx(named.metrics["gain"]["auc"], abs=1e-3)
    assert unnamed.model.covariates == ()


def chain_of_families(couples, variants, seed=0):
    """Each couple has four children, and one of those is a parent in the next. Also, who is whose child."""
    random = np.random.default_rng(seed)
    frequency, parents = random.uniform(0.2, 0.8, variants), []
    genomes = [random.random((2, variants)) < frequency]
    for _ in range(couples):
        genomes.append(random.random((2, variants)) < frequency)
        couple = len(genomes) - 2, len(genomes) - 1
        for _ in range(4):
            parents += [(len(genomes), parent) for parent in couple]
            genomes.append(np.array([np.where(random.random(variants) < 0.5, *genomes[parent]) for parent in couple]))
    return Plink.of(np.sum(genomes, axis=1).T, random.random(len(genomes)) < 0.5), np.array(parents)


@pytest.mark.parametrize("variants", [3000, 9000])
def test_one_large_pedigree_is_cut_and_no_relatives_straddle(tmp_path, variants):
    data, parents = chain_of_families(120, variants)
    prefix = data.write(tmp_path / "s")
    result = genorisk.train(prefix, method="lasso", top=5, folds=3)
    assert result.metrics["relatives"]["detectable"] == "second degree"
    lost = sum(loss["people"] for loss in result.metrics["people"]["left_out"] if "pedigree" in loss["reason"])
    assert lost == 601 - len(result.predictions)
    assert 0 < lost < 60
    place = dict(result.predictions.select("IID", pl.col("fold").fill_null("test")).rows())
    assert all(place[a] == place[b] for a, b in data.fam[parents, 1] if a in place and b in place)
    assert genorisk.qc(prefix).metrics["ancestry"]["checked"]
    with pytest.raises(genorisk.InputError, match="601 of 601 people form one pedigree"):
        genorisk.train(prefix, max_loss=0.01)


def test_intervals_cover_when_test_people_are_related():
    from genorisk.outcomes import Binary, Predictions
    from genorisk.outcomes.evaluation import evaluate

    def headline_figures(predictions):
        return evaluate(predictions).as_json()

    random, family = np.random.default_rng(0), np.arange(300) // 5

    def draw(family):
        shared = random.normal(size=(2, family.max() + 1))[:, family]
        score, rest = 0.9 * shared + np.sqrt(1 - 0.9**2) * random.normal(size=shared.shape)
        status, log_odds = (score + 2 * rest > 0).astype(int), np.outer([0.8, 0, 0.8, 0], score)
        return Predictions(np.arange(len(family)), Binary(1.0 * status), score, log_odds, 0 * family, family)

    truth = headline_figures(replace(draw(np.arange(100_000)), family=None))
    samples = [headline_figures(draw(family)) for _ in range(100)]
    for part, name in [
        ("test", "auc"),
        ("test", "brier"),
        ("test", "calibration_slope"),
        ("gain", "auc"),
        ("gain", "odds_ratio_per_sd"),
    ]:
        low, high = np.transpose([sample[part][f"{name}_ci"] for sample in samples])
        assert np.mean((low < truth[part][name]) & (truth[part][name] < high)) >= 0.89, name
    related = draw(family)
    assert Predictions.pooled([related, related]).take(np.arange(7)).family.tolist() == family[:7].tolist()
    assert headline_figures(replace(related, family=np.arange(300))) == headline_figures(replace(related, family=None))


def test_by_names_nobody_and_is_never_ignored(cohort, tmp_path):
    table = read_tsv(cohort.pheno).with_columns(
        barcode="code-" + pl.col("IID"),
        clinic=pl.Series([f"lonely{i}" if i % 15 == 0 else "large" for i in range(900)]),
        plate=pl.col("status"),
    )
    table.write_csv(tmp_path / "table.csv")
    options = {"covar": tmp_path / "table.csv", **PLAIN}
    with pytest.raises(genorisk.InputError, match="too many for a category"):
        genorisk.train(cohort.prefix, by="barcode", **options)
    with pytest.raises(genorisk.InputError, match="--by judges test people"):
        genorisk.train(cohort.prefix, by="clinic", test_fraction=0, **options)
    result = genorisk.train(cohort.prefix, by="clinic", **options)
    assert "lonely" not in result.html() + str(result.metrics)
    assert "clinic: levels of fewer than 5" in result.html()
    assert "effect cannot be estimated" in genorisk.train(cohort.prefix, adjust="plate", **options).verdict()[-1]


def test_hardy_weinberg_in_pieces_gives_the_same_answer(tmp_path, monkeypatch):
    prefix = populations(2, 0.1, 1500, 700).write(tmp_path / "s")
    whole = genorisk.qc(prefix, relatives="ignore").study.variants
    assert (whole["hwe_p"] < 1e-5).sum() > 5
    monkeypatch.setattr("genorisk.cohort.variant_qc._CALLS_AT_ONCE", 2000)
    assert genorisk.qc(prefix, relatives="ignore").study.variants.equals(whole)
