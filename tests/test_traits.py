"""Several traits in one run: each is as it would be alone, and the work that they share is done once."""

import json

import numpy as np
import polars as pl
import pytest

import genorisk
from genorisk import InputError
from genorisk.cohort import cleaning, sharing
from genorisk.jobs.traits import folder_names

from support import PLAIN, Plink, read_tsv

QUICK = {"method": "lasso", "top": 20, "folds": 3}
MIXED = {"trait": "status,level,event", "time": "-,-,time", "covariates": "age"}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Two populations with relatives, and a table of three kinds of outcome."""
    options = {"cases": 250, "controls": 350, "variants": 6000, "causal": 8, "heritability": 0.7, "covariates": 1}
    out = tmp_path_factory.mktemp("traits") / "study"
    made = genorisk.simulate(out=out, populations=2, fst=0.05, relatives=0.15, duplicates=0.01, **options)
    random, table = np.random.default_rng(0), read_tsv(made.pheno)
    ill = (table["status"] == table["status"].max()).to_numpy()
    onset = random.exponential(np.where(ill, 5, 20))
    return made, table.with_columns(level=ill + random.normal(0, 0.5, 600), event=onset < 10, time=onset.clip(0.01, 10))


def with_gaps(table, share=0.07):
    gaps = np.random.default_rng(1).random((3, len(table))) < share
    names = ("status", "level", "event")
    return table.with_columns(table[name].set(pl.Series(gap), None) for name, gap in zip(names, gaps, strict=True))


def test_given_the_same_people_each_trait_has_the_model_that_it_has_alone(study, tmp_path):
    made, table = study
    listed = Plink.read(made.prefix).list_people(np.arange(600) % 5 == 0, tmp_path / "test")
    table = table.filter(made.truth["relation"].fill_null("") != "duplicate")
    options = QUICK | {"pheno": table, "test_ids": listed, "covariates": "age"}
    together = genorisk.train(made.prefix, **options | MIXED, prevalence=0.1, horizon=5, rank_normalise=True)
    own = {"status": {"prevalence": 0.1}, "level": {"rank_normalise": True}, "event": {"time": "time", "horizon": 5}}
    assert together.table["outcome"].to_list() == ["binary", "quantitative", "survival"]
    for row in together.table.iter_rows(named=True):
        name = row["trait"]
        alone = genorisk.train(made.prefix, trait=name, **options, **own[name])
        assert together[name].model.variants.equals(alone.model.variants)
        assert together[name].predictions.equals(alone.predictions)
        assert [row["gain_low"], row["gain_high"]] == alone.metrics["gain"][f"{row['measure']}_ci"]


@pytest.mark.parametrize(("testing", "n_axes"), [({}, 1), ({"outer_folds": 2}, 3)])
def test_one_split_serves_all_and_shared_work_is_done_once(study, monkeypatch, testing, n_axes):
    made, table = study
    calls = []
    for module, name in ((cleaning, "measure_people"), (cleaning, "find_relatives"), (sharing, "find_ancestry")):
        real = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *given, name=name, real=real: calls.append(name) or real(*given))
    results = genorisk.train(made.prefix, pheno=with_gaps(table), **QUICK, **MIXED, **testing)
    assert calls == ["measure_people", "find_relatives", *["find_ancestry"] * n_axes]
    side = "fold" if testing else "split"
    sides = pl.concat(result.predictions.select("IID", side) for result in results.values()).unique()
    assert sides["IID"].is_unique().all()
    side_of, ids = dict(sides.rows()), made.truth["IID"].to_numpy()
    pairs = ids[results["level"].study.cohort.shared.kinship.pairs]
    together = [side_of[a] == side_of[b] for a, b in pairs if a in side_of and b in side_of]
    assert len(together) > 60 and all(together)
    assert results["level"].predictions["value"].null_count() == 0
    assert len({frozenset(result.predictions["IID"]) for result in results.values()}) == 3


def test_test_people_of_any_trait_change_no_weight_of_any(study, tmp_path):
    made, table = study
    data, table = Plink.read(made.prefix), with_gaps(table)
    alone = made.truth["family"].is_unique().to_numpy()
    test = alone & (np.arange(600) % 4 == 0)
    options = QUICK | MIXED | {"test_ids": data.list_people(test, tmp_path / "test")}
    before = genorisk.train(made.prefix, pheno=table, **options)
    data.calls[:, test] = np.random.default_rng(0).permuted(data.calls[:, test], axis=1)
    order = np.arange(600)
    order[test] = order[test][::-1]
    table = table.with_columns(pl.col("status", "level", "event", "time").gather(order))
    after = genorisk.train(data.write(tmp_path / "altered"), pheno=table, **options)
    for name, result in before.items():
        assert result.model.n_variants > 0
        assert result.model.variants.equals(after[name].model.variants)
        assert result.metrics["test"] != after[name].metrics["test"]


def test_a_rare_disease_is_split_evenly_and_one_population_gets_its_own_axes(study):
    made, table = study
    minority = (made.truth["population"] == 2).to_numpy() & (np.arange(600) % 6 == 0)
    majority = (made.truth["population"] == 1).to_numpy()
    table = table.with_columns(rare=np.arange(600) % 20 == 0, local=table["level"].set(pl.Series(minority), None))
    results = genorisk.train(made.prefix, pheno=table.filter(minority | majority), trait="level,local", **QUICK)
    assert [result.model.score.axes.n_components for result in results.values()] == [1, 0]
    for seed in range(3):
        rare = genorisk.train(made.prefix, pheno=table, trait="level,rare", seed=seed, **PLAIN)["rare"]
        assert rare.metrics["test"]["cases"] == 6


def test_failures_are_listed_and_the_rest_are_written_in_safe_folders(study, tmp_path, command):
    made, table = study
    table = table.with_columns(
        pl.col("level").alias("../<b>LDL</b>, mg"), same=1, few=np.arange(600) < 4, codes=np.arange(600) % 4
    )
    table.write_csv(pheno := tmp_path / "table.csv")
    names = ["status", "same", "../<b>LDL</b>, mg", "few", "codes", "absent"]
    results = genorisk.train(made.prefix, out=(out := tmp_path / "run"), pheno=pheno, trait=names, **PLAIN)
    assert list(results) == ["status", "../<b>LDL</b>, mg"]
    written = read_tsv(out / "traits.tsv")
    assert written["trait"].to_list() == names
    for problem, cause in zip(
        written["problem"].drop_nulls(), ("one class", "test set", "unclear", "no column"), strict=True
    ):
        assert cause in problem
    assert {path.name for path in out.iterdir() if path.is_dir()} - {"figures"} == {"status", "b_LDL_b_mg"}
    assert json.loads((out / "b_LDL_b_mg/metrics.json").read_text())["test"]["r2"] == written["test"][2]
    assert "<b>LDL" not in (out / "report.html").read_text()
    assert "prediction" in genorisk.predict(out / "b_LDL_b_mg", made.prefix).scores.columns
    with pytest.raises(InputError, match="not an external cohort"):
        genorisk.validate(out / "status", made.prefix)
    words = [
        "train",
        made.prefix,
        "--pheno",
        pheno,
        "--out",
        out,
        "--force",
        "--no-report",
        "--method",
        "glm",
        "--top",
        3,
    ]
    status, printed = command(*words, "--trait", "level,same")
    assert (status, "same has no result" in printed) == (0, True)
    assert {path.name for path in out.iterdir() if path.is_dir()} == {"level"}
    assert command(*words, "--trait", "same,absent")[0] == 2
    assert command(*words, "--trait", "../<b>LDL</b>, mg")[0] == 0
    assert (out / "model.genorisk").exists()


def test_folders_are_distinct_whatever_the_names():
    names = [
        "LDL",
        "ldl",
        "ldl_2",
        "..",
        "体重",
        "身高",
        "figures",
        "metrics.json",
        "a/b",
        "a b",
        "-x",
        "é" * 300,
        "NUL",
    ]
    folders = list(folder_names(names).values())
    assert len({folder.lower() for folder in folders} - {"figures", "nul"}) == len(names)
    assert all(folder.replace("_", "").isalnum() and len(folder) < 70 for folder in folders)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"trait": "status,event", "time": "time"}, "a --time for each trait"),
        ({"trait": "status,event", "prevalence": 0.1}, "status=P,event=P"),
        ({"trait": "status,event", "prevalence": "stats=0.1"}, "not in --trait"),
        ({"trait": "level,age", "horizon": 5}, "Leave out --horizon"),
    ],
)
def test_an_option_is_never_taken_for_a_trait_that_it_may_not_describe(study, options, message):
    with pytest.raises(InputError, match=message):
        genorisk.train(study[0].prefix, pheno=study[1], **PLAIN, **options)


def test_compare_and_scan_take_several_traits(study):
    made, table = study
    options = {"pheno": table, "trait": "status,event", "prevalence": "status=0.1,event=0.3", "folds": 3, "top": 5}
    results = genorisk.compare(made.prefix, method="lasso,glm", pcs=0, **options)
    assert [result.model.calibration.prevalence for result in results.values()] == [0.1, 0.3]
    scans = genorisk.scan(made.prefix, pheno=table, **MIXED)
    alone = genorisk.scan(made.prefix, pheno=table, trait="level", covariates="age")
    assert scans["level"].table["id"].equals(alone.table["id"])
    # The shared axes come from one of each family, who may not be the one that this trait keeps.
    assert np.corrcoef(scans["level"].table["beta"], alone.table["beta"])[0, 1] > 0.999
    assert scans.table["outcome"].to_list() == ["binary", "quantitative", "survival"]
    with pytest.raises(InputError, match="only train, compare and scan"):
        genorisk.qc(made.prefix, pheno=table, trait="status,event")
