"""Real files, as published, with the traps that their notes list."""

import numpy as np
import polars as pl
import pytest

import genorisk

from support import Plink, read_tsv

NO_SIGNAL = "No detectable genetic signal"


@pytest.mark.parametrize(
    ("prefix", "table", "options", "n"),
    [
        (
            "penncath/penncath_lite",
            "penncath/penncath_clinical.csv",
            ["--trait", "CAD", "--covariates", "age,sex"],
            1401,
        ),
        ("asthma/asthma", "asthma/asthma.pheno.tsv", ["--trait", "casecontrol"], 1578),
        (
            "asthma/asthma",
            "asthma/asthma.pheno.tsv",
            ["--trait", "casecontrol", "--covariates", "country,gender,age"],
            1578,
        ),
    ],
)
def test_cohorts_without_signal_say_so(public, command, tmp_path, prefix, table, options, n):
    prefix, table = public / "cohorts" / prefix, public / "cohorts" / table
    status, printed = command("train", prefix, "--pheno", table, *options, "--out", tmp_path / "run", "--no-report")
    assert status == 0
    assert NO_SIGNAL in printed
    assert "duplicate samples" not in printed
    assert "second sample" not in printed
    assert command("predict", tmp_path / "run", prefix, "--covar", table, "--out", tmp_path / "scores.tsv")[0] == 0
    scores = read_tsv(tmp_path / "scores.tsv", schema_overrides={"FID": pl.String})
    assert scores["FID"].to_list() == list(Plink.read(prefix).fam[:, 0])
    assert scores["study_probability"].count() > 0.95 * n


def test_qc_finds_what_was_planted_in_ge03d2(public):
    folder = public / "cohorts/ge03d2"
    result = genorisk.qc(folder / "ge03d2")
    assert (result.kinship["relationship"] == "duplicate").sum() == 8
    losses = {loss["reason"]: loss["people"] for loss in result.metrics["people"]["left_out"]}
    assert losses["duplicate samples whose status disagrees"] == 10
    data = Plink.read(folder / "ge03d2")
    heterozygous = (data.calls[data.bim[:, 0] == "X"] == 1).mean(axis=0)
    male, flagged = data.fam[:, 4] == "1", result.people["sex_mismatch"].to_numpy()
    wrong = np.where(male, heterozygous > 0.15, heterozygous < 0.01)
    assert wrong.sum() > 10
    assert flagged[wrong].all()
    assert not flagged[np.where(male, heterozygous < 0.05, heterozygous > 0.1)].any()
    second = set((folder / "ge03d2.pop2.ids").read_text().split())
    outliers = result.people.filter("ancestry_outlier")
    assert second <= set(outliers["IID"])
    assert len(outliers) <= 28


def test_people_of_another_continent_are_flagged(public, tmp_path):
    folder = public / "cohorts/reference_populations"
    people = read_tsv(folder / "1kg_populations.tsv").select("Population", IID="Sample")
    europeans = people.filter(pl.col("Population").is_in(["CEU", "GBR", "TSI"]))
    europeans.select("IID", status=pl.int_range(pl.len()) % 2).write_csv(tmp_path / "status.csv")
    model = genorisk.train(folder / "1kg_grch37", pheno=tmp_path / "status.csv", test_fraction=0.4).model
    scores = genorisk.predict(model, folder / "1kg_grch37").scores.join(people, on="IID")
    flagged = dict(scores.group_by("Population").agg(pl.mean("ancestry_outlier")).rows())
    assert min(flagged[name] for name in ("YRI", "LWK", "CHB", "JPT")) > 0.95
    assert max(flagged[name] for name in ("CEU", "GBR", "TSI")) < 0.03


@pytest.mark.parametrize("name", ["ge03d2", "ge03d2c"])
def test_default_train_runs_on_ge03d2(public, name):
    metrics = genorisk.train(public / "cohorts/ge03d2" / name).metrics
    assert metrics["test"]["n"] == pytest.approx(0.2 * metrics["people"]["read"], abs=6)
    assert metrics["ancestry"]["checked"]


def test_for_exercise_is_adjusted_and_its_locus_found(public):
    prefix = public / "cohorts/for_exercise/for_exercise"
    assert genorisk.scan(prefix, pcs=0).metrics["inflation"] > 1.4
    assert genorisk.scan(prefix).metrics["inflation"] == pytest.approx(1, abs=0.05)
    variants = genorisk.train(prefix).model.variants
    assert abs(variants.sort(pl.col("weight").abs())["pos"][-1] - 2_075_671) < 50_000


@pytest.mark.parametrize(
    ("prefix", "table", "person", "column", "at_risk"),
    [
        ("for_exercise/for_exercise", "for_exercise/for_exercise.pheno.tsv", "IID", "stratum", ["CEU"]),
        (
            "reference_populations/1kg_grch37",
            "reference_populations/1kg_populations.tsv",
            "Sample",
            "Population",
            ["YRI", "LWK", "FIN", "JPT"],
        ),
        (
            "reference_populations/hapmap3_build36",
            "reference_populations/hapmap3_populations.tsv",
            "IID",
            "population",
            ["GIH", "MKK", "CEU"],
        ),
    ],
)
def test_status_that_follows_population_is_no_genetic_gain(public, tmp_path, prefix, table, person, column, at_risk):
    people = read_tsv(public / "cohorts" / table)
    chance = np.where(people[column].is_in(at_risk), 0.8, 0.2)
    status = np.random.default_rng(0).random(len(people)) < chance
    pl.DataFrame({"IID": people[person], "status": status}).write_csv(tmp_path / "status.csv")
    summary = genorisk.train(public / "cohorts" / prefix, pheno=tmp_path / "status.csv").summary()
    assert NO_SIGNAL in summary
    assert "imbalanced in ancestry" in summary
