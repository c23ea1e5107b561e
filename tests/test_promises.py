"""No leak from test people, scores that depend on the person alone, and one model per input and seed."""

import zipfile
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import genorisk
from genorisk.fitting.methods.registry import METHODS
from genorisk.fitting.recipe import Recipe
from genorisk.fitting.training_sets import prepare_sets
from genorisk.inputs.cohort import load_cohort
from genorisk.options import fitting
from genorisk.options.training import TrainOptions

from support import PLAIN, Plink, filled, independent_calls, read_tsv
from support_traits import EVERY_OUTCOME, MEASURE, OPTIONS, OUTCOMES, as_outcome, other_outcomes

RECIPES = {name: {"method": name} for name in fitting.METHODS} | {
    "genome-wide": {"method": "lasso", "top": "all"},
    "window": {"method": "lasso", "fill": "window"},
    "stability": {"select": "stepwise-aic", "method": "enet", "top": 20},
}


def recipe(method, outcome):
    """A status tries every size of pre-selection. Two will do for the other outcomes."""
    narrowed = outcome != "binary" and method not in ("auto", "bayes")
    return {"top": "5,25"} | RECIPES[method] if narrowed else RECIPES[method]


def paired(methods, turn, with_status):
    """Each method with a measurement or a time to event, and at the next `turn` with the other; some with a status."""
    pairs = [(method, OUTCOMES[1 + (number + turn) % 2]) for number, method in enumerate(methods)]
    return pytest.mark.parametrize(("method", "outcome"), [*((method, "binary") for method in with_status), *pairs])


@pytest.fixture(scope="module")
def structured(tmp_path_factory):
    options = {"cases": 300, "controls": 300, "variants": 2500, "causal": 8, "heritability": 0.6, "missing": 0.01}
    return genorisk.simulate(
        out=tmp_path_factory.mktemp("two") / "two", populations=2, fst=0.05, covariates=2, **options
    )


def same_model(a, b):
    return (
        a.variants.equals(b.variants)
        and (a.intercept, a.covariate_weights, a.score.distribution, a.calibration)
        == (b.intercept, b.covariate_weights, b.score.distribution, b.calibration)
        and np.array_equal(a.score.axes.loadings, b.score.axes.loadings)
    )


@paired(RECIPES, 0, RECIPES)
def test_test_people_change_no_weight(structured, tmp_path, method, outcome):
    data, random = Plink.read(structured.prefix), np.random.default_rng(0)
    test = random.random(600) < 0.25
    options = {
        "test_ids": data.list_people(test, tmp_path / "test"),
        "covar": structured.pheno,
        "covariates": "age,sex",
    }
    options |= recipe(method, outcome) | {
        "folds": 3,
        "mind": 0.15,
        "rank_normalise": (method, outcome) == ("enet", "quantitative"),
    }
    calls = data.calls.copy()
    calls[:, test] = independent_calls(random, 2500, test.sum())
    calls[np.ix_(np.arange(0, 2500, 10), test)] = 3  # Enough to fail these variants, were the test people counted.
    altered = replace(data, calls=calls).with_status(np.where(test, 1 - data.status, data.status))
    before, after = (
        genorisk.train(structured.prefix, **options, **as_outcome(outcome, data)),
        genorisk.train(altered.write(tmp_path / "b"), **options, **as_outcome(outcome, altered)),
    )
    assert before.model.n_variants > 0
    assert before.model.score.axes.n_components == 1
    assert same_model(before.model, after.model)
    useful = {"binary": 0.65, "quantitative": 0.05, "survival": 0.6}[outcome]
    assert before.metrics["test"][MEASURE[outcome]] > useful > after.metrics["test"][MEASURE[outcome]]


WITH_PATHS = [*fitting.METHODS[1:], "genome-wide", "window"]


@paired(WITH_PATHS, 0, WITH_PATHS)
def test_a_folds_own_people_do_not_shape_its_models(structured, tmp_path, method, outcome, monkeypatch):
    given = {"pcs": 0, "folds": 3, "top": None if method == "bayes" else 20, "maf": 0} | RECIPES[method]
    given |= {} if method == "bayes" else {"covar": structured.pheno, "covariates": "age"}
    data, fold = Plink.read(structured.prefix), np.arange(600) % 3
    monkeypatch.setattr("genorisk.fitting.training_sets.split_people", lambda *_: fold)
    for module in ("penalised", "genome_wide"):
        monkeypatch.setattr(f"genorisk.fitting.methods.{module}.lambda_grid", lambda *_: np.array([0.05, 0.02]))
    monkeypatch.setattr(
        "genorisk.fitting.methods.bayes._SETTLED", 9
    )  # The number of passes is shared, like the grid of λ.
    # So is the unit that a measurement is learnt in, which only rescales that grid.
    monkeypatch.setattr("genorisk.outcomes.quantitative.outcome._residual_sd", lambda *_: 5.0)
    # The Bayesian model reads LD, but no status, from all training people.
    calls = np.where((fold == 0) & (method != "bayes"), data.calls[:, ::-1], data.calls)
    altered = replace(data, calls=calls).with_status(np.where(fold == 0, 1 - data.status, data.status))
    models = []
    for plink, prefix in ((data, structured.prefix), (altered, altered.write(tmp_path / "altered"))):
        options = TrainOptions.of(given | as_outcome(outcome, plink))
        sets = prepare_sets(load_cohort([prefix], options), np.arange(600), 20, options)
        models.append(
            list(METHODS[options.method].tune.paths(sets, Recipe.of(options).settings)[-1].batches)[-1]
            .by_set[0]
            .one(-1)
        )
    assert np.array_equal(models[0].rows, models[1].rows)
    assert models[0].weights.any()
    # Sets solve the genome-wide lasso in step, so another's extra round may move this one's within its tolerance.
    in_step = (method, outcome) == ("genome-wide", "quantitative")
    np.testing.assert_allclose(models[0].weights, models[1].weights, atol=5e-4 if in_step else 1e-7)


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    return genorisk.simulate(out=tmp_path_factory.mktemp("wide") / "wide", cases=300, controls=300, variants=100_000)


@EVERY_OUTCOME
def test_a_permuted_outcome_gives_chance_accuracy_despite_preselection(wide, outcome):
    table, tests, tuned = read_tsv(wide.pheno), [], []
    for seed in range(8 if outcome == "binary" else 2):
        permuted = other_outcomes(table.with_columns(pl.col("status").shuffle(seed)))
        options = PLAIN | OPTIONS[outcome] | {"top": 2000, "test_fraction": 0.5, "seed": seed, "pheno": permuted}
        result = genorisk.train(wide.prefix, **options)
        tests.append(result.metrics["test"][MEASURE[outcome]])
        tuned.append(result.metrics["cv"][MEASURE[outcome]])
    chance = 0 if outcome == "quantitative" else 0.5
    assert abs(np.mean(tests) - chance) < 0.03
    assert np.mean(tuned) < chance + 0.06  # Selecting outside the folds would give nearly 1.


@paired(RECIPES, 1, ["auto", "stepwise-aic", "genome-wide"])
def test_threads_and_memory_change_no_byte(structured, tmp_path, method, outcome):
    files, options = [], recipe(method, outcome) | as_outcome(outcome, Plink.read(structured.prefix))
    hosts = {"one": {"threads": 1}, "five": {"threads": 5}, "small": {"memory": "300MB"}}
    if outcome != "binary":
        del hosts["small" if outcome == "survival" else "five"]
    for name, running in hosts.items():
        genorisk.train(structured.prefix, out=tmp_path / name, folds=3, no_report=True, **options, **running)
        files.append(
            [(tmp_path / name / file).read_bytes() for file in ("model.genorisk", "metrics.json", "predictions.tsv")]
        )
    assert all(other == files[0] for other in files[1:])


@EVERY_OUTCOME
def test_files_per_chromosome_in_any_order_give_the_same_model(structured, tmp_path, outcome):
    data, random = Plink.read(structured.prefix), np.random.default_rng(1)
    chromosome = data.bim[:, 0].astype(int)
    parts = [
        data.variants((chromosome > low) & (chromosome <= high))
        .people(random.permutation(600))
        .write(tmp_path / f"c{low}")
        for low, high in ((9, 22), (0, 2), (2, 9))
    ]
    options = {"method": "lasso"} | ({} if outcome == "binary" else {"top": 50, **as_outcome(outcome, data)})
    whole, split = genorisk.train(structured.prefix, **options), genorisk.train(parts, **options)
    assert whole.model.variants["id"].to_list() == split.model.variants["id"].to_list()
    np.testing.assert_allclose(whole.model.variants["weight"], split.model.variants["weight"], atol=2e-3)
    assert whole.predictions.sort("IID")["split"].to_list() == split.predictions.sort("IID")["split"].to_list()


def test_scores_are_the_documented_sum_and_agree_with_the_test_run(cohort, trained):
    data, model = Plink.read(cohort.prefix), genorisk.load_model(trained.out)
    options = {"covar": cohort.pheno, "prevalence": 0.1, "min_coverage": 0}
    scores = genorisk.predict(trained.out / "model.genorisk", cohort.prefix, **options).scores
    calls = data.calls[np.isin(data.bim[:, 1], model.variants["id"].to_list())]
    centred = np.where(calls == 3, 0, calls - 2 * model.variants["frequency"].to_numpy()[:, None])
    np.testing.assert_allclose(scores["score"], model.variants["weight"].to_numpy() @ centred, atol=1e-12)
    training = (trained.predictions["split"] == "train").to_numpy()
    np.testing.assert_allclose(model.variants["frequency"], filled(calls, training)[:, training].mean(axis=1) / 2)
    for column in ("score", "study_probability", "risk"):
        np.testing.assert_allclose(
            scores[column].filter(~training), trained.predictions[column].filter(~training), atol=1e-12
        )
    controls = scores["percentile"].filter(~training & (data.status == 0))
    assert abs(controls.mean() - 50) < 8
    no_prevalence = replace(model, calibration=replace(model.calibration, prevalence=None))
    assert "risk" not in genorisk.predict(no_prevalence, cohort.prefix).scores.columns


@given(seed=st.integers(0, 10**6), size=st.sampled_from([1, 2, 7, 200]), flip=st.booleans(), ids=st.booleans())
def test_a_score_depends_on_the_person_and_the_model_alone(cohort, trained, tmp_path_factory, seed, size, flip, ids):
    data, random = Plink.read(cohort.prefix), np.random.default_rng(seed)
    options = {"covar": cohort.pheno, "min_coverage": 0.01}
    expected = genorisk.predict(trained.model, cohort.prefix, **options).scores
    people = random.permutation(900)[:size]
    target = data.people(people).variants(random.permutation(3000)).swapped(random.random(3000) < 0.5)
    target = target.flipped(slice(None)) if flip else target
    for column, copies in ((4, (1, 2)), (5, (0, 1))):  # PLINK writes 0 for an allele that nobody carries.
        target.bim[~np.isin(target.calls, copies).any(axis=1), column] = "0"
    if not ids:
        target.bim[:, 1] = "."
    prefix = target.write(tmp_path_factory.mktemp("target") / "target")
    assert genorisk.predict(trained.model, prefix, **options).scores.equals(expected[people])
    assert expected["score"].std() > 0.3


def test_model_report_and_figures_name_no_person_and_no_folder(cohort, trained, tmp_path):
    ids = Plink.read(cohort.prefix).fam[:, 1]
    others = [
        function(cohort.prefix, out=tmp_path / function.__name__).out for function in (genorisk.qc, genorisk.scan)
    ]
    with zipfile.ZipFile(trained.out / "model.genorisk") as archive:
        texts = [archive.read(name).decode() for name in archive.namelist()]
    for folder in (trained.out, *others):
        texts += [
            path.read_text()
            for path in (folder / "report.html", folder / "metrics.json", *(folder / "figures").iterdir())
        ]
    everything = "\n".join(texts)
    assert not [person for person in ids if person in everything]
    assert str(cohort.prefix.parent) not in everything
    assert min(trained.model.score.distribution.counts) >= 5
    page = (trained.out / "report.html").read_text()
    assert "http" not in page.replace("http-equiv", "")
    for picture in (trained.out / "figures").glob("*.svg"):
        assert picture.with_suffix(".tsv").is_file()


@EVERY_OUTCOME
def test_refit_saves_a_model_of_everyone_and_keeps_the_honest_test(cohort, outcome):
    options = PLAIN | as_outcome(outcome, Plink.read(cohort.prefix))
    plain, refitted = genorisk.train(cohort.prefix, **options), genorisk.train(cohort.prefix, refit=True, **options)
    everyone = genorisk.train(cohort.prefix, test_fraction=0, **options)
    assert refitted.metrics["test"] == plain.metrics["test"]
    assert refitted.model.variants.equals(everyone.model.variants)
    assert outcome != "binary" or "refitted on everyone" in refitted.html()
    assert everyone.metrics["test"] is None
    assert "optimistic" in everyone.summary()
