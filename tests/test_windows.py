"""A model trained with `--fill window` fills a new person's missing calls as it did the test people's."""

from dataclasses import replace

import numpy as np
import pytest

import genorisk

from support import PLAIN, Plink, with_score

POPULATION = {"variants": 600, "causal": 8, "heritability": 0.5, "founders": 8, "missing": 0.05}


@pytest.fixture(scope="module")
def gappy(tmp_path_factory):
    out = tmp_path_factory.mktemp("gappy") / "cohort"
    return genorisk.simulate(out=out, cases=300, controls=300, panel=50, **POPULATION)


@pytest.fixture(scope="module")
def run(gappy):
    return genorisk.train(gappy.prefix, out=gappy.prefix.with_name("run"), fill="window", no_report=True, **PLAIN)


def scores(model, target, **options):
    return genorisk.predict(model, target, min_coverage=0.1, **options).scores.sort("IID")["score"].to_numpy()


def test_predict_and_validate_give_the_test_peoples_scores(gappy, run):
    tested = run.predictions.filter(split="test").sort("IID")
    keep = tested.select("FID", "IID")
    np.testing.assert_allclose(scores(run.out, gappy.prefix, keep=keep), tested["score"], atol=1e-12)
    assert np.abs(scores(with_score(run.model, windows=None), gappy.prefix, keep=keep) - tested["score"]).max() > 0.05
    lenient = {"geno": 1, "hwe": 0, "pcs": 0, "relatives": "ignore"}
    validated = genorisk.validate(run.model, gappy.prefix, keep=keep, **lenient).predictions.sort("IID")
    np.testing.assert_allclose(validated["score"], tested["score"], atol=1e-12)


def test_a_missing_call_takes_the_mean_of_training_people_with_its_neighbours(gappy, run):
    data, model = Plink.read(gappy.prefix), run.model
    training = np.isin(data.fam[:, 1], run.predictions.filter(split="train")["IID"].to_list())
    row = list(data.bim[:, 1]).index(model.variants["id"][1])
    before, own, after = data.calls[row - 1 : row + 2, training]
    left, right = divmod(np.bincount(4 * before + after).argmax(), 4)
    alike = own[(before == left) & (after == right) & (own < 3)]
    assert model.score.windows.expected[1, left, right] == pytest.approx(alike.mean(), abs=0.02)


def test_order_strand_allele_order_and_repeats_change_no_score(gappy, run, tmp_path):
    data, random, expected = Plink.read(gappy.prefix), np.random.default_rng(0), scores(run.out, gappy.prefix)
    other = data.swapped(random.uniform(size=600) < 0.5).flipped(np.arange(600))
    other = other.variants(random.permutation(600)).people(random.permutation(600))
    np.testing.assert_array_equal(scores(run.out, other.write(tmp_path / "other")), expected)
    twice = data.variants(np.tile(np.arange(600), 2))
    np.testing.assert_allclose(scores(run.out, twice.write(tmp_path / "twice")), expected, atol=1e-12)


def test_an_absent_variant_or_neighbour_is_a_missing_one(gappy, run, tmp_path):
    data, absent = Plink.read(gappy.prefix), np.arange(600) % 4 == 0
    blanked = replace(data, calls=np.where(absent[:, None], 3, data.calls)).write(tmp_path / "blanked")
    np.testing.assert_array_equal(
        scores(run.out, data.variants(~absent).write(tmp_path / "fewer")), scores(run.out, blanked)
    )


def test_a_call_that_a_panel_fills_is_not_filled_twice(gappy, run):
    panel = {"reference": gappy.panel, "map": gappy.map, "keep": run.predictions.select("FID", "IID")[:40]}
    plain = with_score(run.model, windows=None)
    np.testing.assert_array_equal(scores(run.model, gappy.prefix, **panel), scores(plain, gappy.prefix, **panel))


def test_export_says_that_it_drops_the_windows(run):
    assert "windows are not in the file" in genorisk.export(run.out, format="tsv").summary()
