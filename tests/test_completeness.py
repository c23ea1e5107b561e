"""A percentile ranks a score among scores of the same completeness."""

from dataclasses import replace

import numpy as np
import pytest

import genorisk

from support import Plink, with_score

POPULATION = {"variants": 1200, "chromosomes": 4, "spacing": 4000, "causal": 60, "heritability": 0.6}
FEW = {"min_coverage": 0.05}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """A dense model under strong LD, and other people of its population."""
    folder = tmp_path_factory.mktemp("completeness")
    cohort = genorisk.simulate(out=folder / "study", cases=700, controls=700, panel=100, **POPULATION)
    genorisk.train(cohort.prefix, out=folder / "run", method="bayes", pcs=0, no_report=True)
    others = genorisk.simulate(out=folder / "others", cases=0, controls=1500, draw=2, **POPULATION)
    return folder, genorisk.load_model(folder / "run"), Plink.read(others.prefix)


def tails(scores):
    return ((scores["percentile"] > 90) | (scores["percentile"] < 10)).mean()


@pytest.mark.parametrize("released", [False, True])
@pytest.mark.parametrize("pattern", ["scattered", "regions"])
def test_the_tails_keep_their_share_at_low_coverage(study, tmp_path, pattern, released):
    folder, model, others = study
    assert len(model.score.linkage.first) > 100
    model = with_score(model, linkage=None) if released else model
    numbers = np.arange(len(others.calls))
    typed = np.random.default_rng(1).random(len(numbers)) < 0.4 if pattern == "scattered" else numbers // 100 % 5 < 2
    whole = genorisk.predict(model, folder / "others").scores
    partial = genorisk.predict(model, others.variants(typed).write(tmp_path / "chip"), **FEW).scores
    assert partial["score"].std() < 0.8 * whole["score"].std()
    # A fifth in theory, and for whole scores a little more, since the training controls are few.
    assert 0.17 < tails(partial) < tails(whole) + 0.04
    assert partial["percentile"].mean() == pytest.approx(whole["percentile"].mean(), abs=4)


def test_a_rank_depends_on_the_persons_own_calls_alone(study, tmp_path):
    _, model, others = study
    others = others.people(np.arange(20))
    lost = np.random.default_rng(2).random(others.calls.shape) < np.linspace(0, 0.7, 20)
    gappy = replace(others, calls=np.where(lost, 3, others.calls).astype(np.uint8))
    together = genorisk.predict(model, gappy.write(tmp_path / "all"), **FEW).scores["percentile"]
    for person in (1, 15):
        alone = others.people([person]).variants(~lost[:, person]).write(tmp_path / "one")
        assert genorisk.predict(model, alone, **FEW).scores["percentile"][0] == pytest.approx(together[person])


def test_the_tails_keep_their_share_after_imputation(study, tmp_path):
    folder, model, others = study
    others = others.people(np.arange(400))
    chip = others.variants(np.random.default_rng(3).random(len(others.calls)) < 0.15).write(tmp_path / "chip")
    whole = genorisk.predict(model, others.write(tmp_path / "whole")).scores
    imputed = genorisk.predict(model, chip, reference=folder / "study.panel.vcf.gz", **FEW).scores
    assert imputed["score"].std() < 0.85 * whole["score"].std()
    assert tails(imputed) == pytest.approx(tails(whole), abs=0.05)
