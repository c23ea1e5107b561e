"""Cohorts on which a plausible analysis reports a wrong number."""

import numpy as np
import pytest

import genorisk

from support import Plink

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
    from genorisk.transfer.scoring import apply_model

    assert len(genorisk.train(populations(2, 0, 300, 4000).write(tmp_path / "a"), **QUICK).model.axes.variants) == 1000
    result = genorisk.train(populations(2, 0.02, 600, 8000).write(tmp_path / "b"), **QUICK)
    assert len(result.model.axes.variants) < 3000
    test, study = result.study.tested.people, result.study
    saved = apply_model(result.model, study.cohort.genotypes, 0).coordinates[test]
    assert np.std(saved[:, 0] - study.fit.sets.ancestry.components[test, 0]) < 0.17
    assert not result.model.axes.unusual(saved).any()
