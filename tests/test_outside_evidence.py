"""GWAS results and published scores in `train` and `compare`."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from sklearn.linear_model import ElasticNet

import genorisk
from genorisk import InputError
from genorisk.fitting.kernels.mix_kernel import elastic_net
from genorisk.fitting.outside import mix_scores
from genorisk.formats.model.model_file import save_model
from genorisk.outcomes import Binary, Quantitative
from genorisk.runtime.checkpoints import stages
from genorisk.studies import gwas_fit, training

from support import PLAIN, Plink, independent_calls, write_score
from support_gwas import HERITABILITY, N_GWAS, TRAIT_SD, World, as_plink, linked_calls

SIZE = 1500
QUICK = PLAIN | {"top": "5", "threads": 1}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("outside")


@pytest.fixture(scope="module")
def world():
    return World.make()


def written(results, path):
    results.write_csv(path, separator="\t")
    return path


def table_of(data, **columns):
    return pl.DataFrame({"IID": data.fam[:, 1].tolist(), **columns})


@pytest.fixture(scope="module")
def gwas(world, folder):
    return written(world.results(), folder / "big.tsv")


@pytest.fixture(scope="module")
def people(world):
    """Others than those of the GWAS, with one liability as each kind of outcome."""
    random, data = np.random.default_rng(9), as_plink(linked_calls(3, SIZE))
    trait = world.effects @ data.calls + random.normal(0, TRAIT_SD * np.sqrt(1 - HERITABILITY), SIZE)
    onset = random.exponential(np.exp((trait.mean() - trait) / TRAIT_SD))
    columns = {"trait": trait, "status": (trait > np.median(trait)) * 1, "event": (onset < 1) * 1}
    return data, table_of(data, **columns, time=np.minimum(onset, 1))


@pytest.fixture(scope="module")
def train(people, folder):
    data, table = people
    prefix, held_out = data.write(folder / "cohort"), data.list_people(slice(500), folder / "test")
    usual = QUICK | {"pheno": table, "trait": "trait", "test_ids": held_out}
    return lambda genotypes=prefix, command=genorisk.train, **options: command(genotypes, **usual | options)


@pytest.fixture(scope="module")
def with_gwas(train, gwas, folder):
    return train(gwas=gwas, out=folder / "run")


def test_a_gwas_gives_most_of_the_genetic_value_and_is_accounted_for(world, train, with_gwas, folder):
    assert world.accuracy(with_gwas.model) > 0.85 > 0.6 > world.accuracy(train().model)
    [entry] = with_gwas.metrics["gwas"]
    assert entry["heritability"] == pytest.approx(HERITABILITY, abs=0.05) and entry["ld_people"] == SIZE - 500
    assert entry["variants_used"] + sum(entry["dropped"].values()) == entry["rows_read"]
    low, high = entry["overlap"]["share_ci"]
    assert low < 0 < high < 0.4 and not entry["overlap"]["found"]
    assert "no overlap was found" in (folder / "run/report.html").read_text()
    again = genorisk.predict(folder / "run", folder / "cohort").scores["score"]
    np.testing.assert_allclose(again[:500], with_gwas.predictions["score"][:500], atol=1e-9)


@pytest.mark.parametrize("outcome", [{"trait": "status"}, {"trait": "event", "time": "time"}])
def test_other_outcomes_and_a_useless_gwas(world, train, gwas, folder, outcome):
    useless = written(world.results(seed=4, signal=0), folder / "useless.tsv")
    result = train(gwas=[useless, gwas], **outcome)
    assert world.accuracy(result.model) > world.accuracy(train(gwas=gwas, **outcome).model) - 0.01 > 0.85


def test_test_people_change_no_weight_even_if_named_as_the_panel(people, train, gwas, with_gwas, folder):
    data, table = people
    order = np.r_[np.random.default_rng(0).permutation(500), 500:SIZE]
    changed = Plink(np.c_[2 - data.calls[:, :500], data.calls[:, 500:]], data.bim, data.fam).write(folder / "changed")
    other = train(changed, gwas=gwas, ld=changed, pheno=table.with_columns(table["trait"][order]))
    assert other.model.variants.equals(with_gwas.model.variants)


def test_a_panel_may_list_its_alleles_and_variants_in_another_way(world, train, gwas, folder):
    panel = world.panel.swapped(slice(0, None, 3)).variants(np.arange(len(world.effects)) % 10 > 0)
    result = train(gwas=gwas, ld=panel.write(folder / "panel"))
    [entry] = result.metrics["gwas"]
    assert world.accuracy(result.model) > 0.8 and entry["ld_people"] == len(panel.fam)
    assert entry["dropped"]["in the cohort, but not in the LD panel"] > 200 and not entry["overlap"]["found"]


def test_a_gwas_that_holds_the_cohort_stops_the_run_or_loses_its_share(world, train, folder):
    """Nothing is heritable, so all accuracy is overlap."""
    data = as_plink(world.calls[:, :SIZE])
    noise = np.random.default_rng(6).normal(0, 1, N_GWAS)[:SIZE]
    holding = written(world.results(seed=6, signal=0, sizes=2 * SIZE), folder / "holding.tsv")
    options = {"genotypes": data.write(folder / "held"), "pheno": table_of(data, trait=noise), "gwas": holding}
    with pytest.raises(InputError, match=r"seems to include about .* --remove-overlap"):
        train(**options)
    result = train(**options, remove_overlap=True)
    overlap = result.metrics["gwas"][0]["overlap"]
    assert (
        overlap["removed"] and overlap["share"] == pytest.approx(1, abs=0.15) and result.metrics["test"]["r2"] < 0.005
    )
    itself = written(world.results(seed=6, signal=0, sizes=SIZE), folder / "itself.tsv")
    with pytest.raises(InputError, match="hardly anyone else"):
        train(**options | {"gwas": itself}, remove_overlap=True)


def test_compare_shows_each_source_alone_and_together(world, train, gwas, folder):
    strongest = np.argsort(-np.abs(world.effects))[:3]
    score = write_score(folder / "three.txt", *(f"rs{row} A {world.effects[row]}" for row in strongest))
    result = train(command=genorisk.compare, gwas=gwas, scores=score)
    r2 = dict(result.table.select("name", "test_r2").rows())
    assert list(r2) == [
        "no SNPs",
        "lasso",
        "big alone",
        "three alone",
        "all outside sources",
        "lasso, with outside sources",
    ]
    assert r2["all outside sources"] > r2["three alone"] > r2["no SNPs"] and r2["big alone"] > r2["lasso"]
    assert result.model.outside["big"] > 0 and len(result.metrics["gwas"]) == 1


def test_a_stopped_run_resumes_without_fitting_again(people, train, gwas, with_gwas, folder, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    options = {"gwas": gwas, "pheno": written(people[1], folder / "people.tsv"), "out": folder / "resumed"}
    monkeypatch.setattr(stages, "WORTH_SAVING", 0)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(training, "predict_people", interrupt)
        train(**options, no_report=True)
    monkeypatch.setattr(gwas_fit, "fit_gwas", interrupt)
    monkeypatch.setattr(stages._Store, "write", interrupt)
    assert train(**options, no_report=True).model.variants.equals(with_gwas.model.variants)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"remove_overlap": True}, "Give its results with --gwas"), ({"gwas": "absent.tsv"}, "Cannot find")],
)
def test_options_that_make_no_sense_are_refused(train, options, message):
    with pytest.raises(InputError, match=message):
        train(**options)


# The mix.


def test_the_elastic_net_agrees_with_scikit_learn():
    random = np.random.default_rng(0)
    x = random.normal(size=(200, 12)) + random.normal(size=(200, 1))
    y, weights = x[:, :3].sum(axis=1) + random.normal(size=200), np.zeros(12)
    elastic_net(x.T @ x / 200, x.T @ y / 200, 0.2, 0.3, weights)
    theirs = ElasticNet(0.5, l1_ratio=0.4, fit_intercept=False, tol=1e-10).fit(x, y).coef_
    np.testing.assert_allclose(weights, theirs, atol=1e-3)
    assert 3 <= np.count_nonzero(weights) < 12


def mixed(values, outcome, *adjusted):
    design = np.column_stack([np.ones(len(values)), *adjusted])
    return mix_scores(values, design, 1, outcome, [np.ones(len(values), bool)])[0]


def test_one_clear_score_has_nearly_its_weight_in_a_logistic_regression():
    random = np.random.default_rng(1)
    batch = random.normal(size=4000)
    score = batch + random.normal(size=4000)
    status = (score + batch + random.logistic(size=4000) > 0).astype(np.int8)
    theirs = sm.Logit(status, np.c_[np.ones(4000), batch, score]).fit(disp=False).params[-1]
    assert mixed(score[:, None], Binary(status), batch)[0] == pytest.approx(theirs, rel=0.01)


@pytest.mark.parametrize(("useful", "noise", "most"), [(50, 6.0, 50), (5, 1.5, 15)])
def test_a_mix_beats_the_best_single_score(useful, noise, most):
    random = np.random.default_rng(2)
    genetic = random.normal(size=12_000)
    values = genetic[:, None] * (np.arange(50) < useful) + noise * random.normal(size=(12_000, 50))
    weights = mixed(values[:2000], Quantitative(0.5 * genetic[:2000] + random.normal(size=2000)))
    accuracy = np.corrcoef(genetic[2000:], np.c_[values @ weights, values][2000:].T)[0, 1:] ** 2
    assert accuracy[0] > 1.7 * accuracy[1:].max() and np.count_nonzero(weights) <= most


def test_scores_without_effect_get_no_weight_where_cases_differ_in_ancestry():
    random, given = np.random.default_rng(3), 0
    for count in [1, 50] * 20:
        ancestry = random.integers(2, size=600).astype(float)
        values = np.outer(ancestry, random.normal(0, 2, count)) + random.normal(size=(600, count))
        given += mixed(values, Binary((random.random(600) < 0.3 + 0.4 * ancestry).astype(np.int8)), ancestry).any()
    assert given <= 1


# Published scores.


def null_cohort(seed, people=600):
    """Of one population, whatever the seed."""
    frequency, random = np.random.default_rng(0).uniform(0.1, 0.9, (400, 1)), np.random.default_rng(seed)
    return Plink.of(random.binomial(2, frequency, (400, people)), random.integers(2, size=people))


@pytest.fixture(scope="module")
def overfitted(folder):
    """A model of 100 variants on a trait without signal, and its cohort."""
    prefix = null_cohort(1).write(folder / "null")
    return genorisk.train(prefix, **QUICK | {"method": "glm", "top": "100"}).model, prefix


@pytest.mark.parametrize("form", ["model", "pgs", "tsv"])
def test_a_score_that_was_built_on_these_people_is_refused(overfitted, tmp_path, form):
    (model, prefix), path = overfitted, tmp_path / "earlier"
    save_model(model, path) if form == "model" else genorisk.export(model, out=path, format=form)
    with pytest.raises(InputError, match="built on these same people"):
        genorisk.train(prefix, scores=path, seed=2, **QUICK)
    with pytest.raises(InputError, match="built on these same people"):
        genorisk.validate(path, prefix, pcs=0, relatives="ignore")
    others = genorisk.train(null_cohort(2).write(tmp_path / "others"), scores=path, **QUICK)
    assert any("helped to build it" in text for text in others.metrics["cautions"])


def test_a_models_training_people_are_found_as_a_third_of_a_cohort(overfitted, tmp_path):
    first, second = null_cohort(1), null_cohort(2, 900)
    both = Plink.of(np.c_[first.calls, second.calls], np.r_[first.status, second.status])
    with pytest.raises(InputError, match="built on these same people"):
        genorisk.validate(overfitted[0], both.write(tmp_path / "both"), pcs=0, relatives="ignore")


def test_a_model_scores_y_and_dominant_effects_as_training_did(tmp_path):
    random = np.random.default_rng(5)
    calls = independent_calls(random, 60, 400)
    calls[-1] = 2 * (calls[-1] > 1)
    data = Plink.of(calls, (calls[0] > 0) + calls[-1] / 2 + random.normal(size=400) > 1)
    data.bim[-1, 0], data.fam[:, 4] = "Y", "1"
    prefix = data.write(tmp_path / "men")
    lines = "rsID effect_allele effect_weight is_dominant", "v0 A 1 TRUE", "v59 A 1 FALSE", "v1 G 0.1 FALSE"
    result = genorisk.train(prefix, scores=write_score(tmp_path / "mixed.txt", *lines), **QUICK)
    again, tested = genorisk.predict(result.model, prefix).scores["score"], result.predictions["split"] == "test"
    assert result.model.outside["mixed"] > 0
    np.testing.assert_allclose(again.filter(tested), result.predictions["score"].filter(tested), atol=1e-9)


def test_an_unusable_score_is_listed_and_the_rest_go_on(tmp_path):
    random = np.random.default_rng(4)
    calls = independent_calls(random, 60, 500)
    prefix = Plink.of(calls, calls[0] + random.normal(size=500) > calls[0].mean()).write(tmp_path / "cohort")
    good, elsewhere = write_score(tmp_path / "good.txt", "v0 A 1"), write_score(tmp_path / "far.txt", "rs9 A 1")
    files = [good, elsewhere, write_score(tmp_path / "broken.txt", "nothing of use")]
    (tmp_path / "few").write_text("v0\nv1\nv2\nv3\nv4\nv5\n")
    result = genorisk.train(prefix, scores=tmp_path / "*.txt", extract=tmp_path / "few", **QUICK)
    assert list(result.model.outside) == ["good"] and result.metrics["test"]["auc"] > 0.6
    cautions = " ".join(result.metrics["cautions"])
    assert "far was left out. The genotypes hold 0" in cautions and "broken.txt was left out" in cautions
    assert "--extract keeps only 6" in cautions and str(tmp_path) not in cautions
    with pytest.raises(InputError, match="None of the 2 scores"):
        genorisk.train(prefix, scores=files[1:], **QUICK)
