"""The command as a user meets it: results whole or not at all, and mistakes in one message."""

import json
import subprocess
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from filelock import FileLock

import genorisk
from genorisk.cli.usage import COMMANDS

from support import Plink, read_tsv

QUICK = ["--method", "lasso", "--top", "10", "--folds", "3", "--no-report"]


def refused(command, tmp_path, *words):
    before = set(tmp_path.rglob("*"))
    status, printed = command(*words)
    assert status == 2
    assert sum(not line.startswith("This needs up to about ") for line in printed.splitlines()) == 1
    assert set(tmp_path.rglob("*")) == before
    return printed


def test_the_installed_command_runs_the_demo(tmp_path):
    done = subprocess.run(
        [Path(sys.executable).with_name("genorisk"), "demo"], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert "The genotypes add" in done.stdout
    assert (tmp_path / "genorisk-demo/report.html").stat().st_size < 5e6


@pytest.mark.parametrize("name", COMMANDS)
def test_help_needs_no_numerical_library(name):
    code = (
        f"import sys, genorisk.cli\ntry: genorisk.cli.run(['{name}', '--help'])\nfinally: print('numpy' in sys.modules)"
    )
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "--out" in printed
    assert printed.endswith("False\n")


def test_train_writes_the_contracted_files(trained):
    metrics = json.loads((trained.out / "metrics.json").read_text())
    assert metrics == json.loads(json.dumps(trained.metrics))
    assert {"n", "auc", "auc_ci", "loglik", "brier", "calibration_slope"} <= set(metrics["test"]) & set(
        metrics["baseline"]
    )
    assert metrics["gain"]["auc_ci"][0] > 0.05
    assert set(metrics["subgroups"]) == {"0", "1"}
    predictions = read_tsv(trained.out / "predictions.tsv")
    assert predictions.columns[:7] == ["FID", "IID", "split", "status", "score", "study_probability", "risk"]
    assert predictions.filter(split="test")["status"].to_list().count(1) == 80
    assert "<iframe" in trained._repr_html_()


def test_the_reported_command_reproduces_the_model(trained, cohort, command, monkeypatch, tmp_path):
    words = trained.html().split("<pre>")[1].split("</pre>")[0].split()
    monkeypatch.chdir(cohort.prefix.parent)
    assert command(*words[1:-1], tmp_path / "again", "--no-report", "--quiet") == (0, "")
    assert (tmp_path / "again/model.genorisk").read_bytes() == (trained.out / "model.genorisk").read_bytes()


@pytest.mark.parametrize(
    ("suffix", "damage", "message"),
    [
        ("bed", lambda data: data[:-100], "has 674,903 bytes, but 3,000 variants and 900 people need 675,003"),
        ("bed", lambda data: b"", "has 0 bytes"),
        ("bed", lambda data: data[:2] + b"\0" + data[3:], "sample-major"),
        ("bed", lambda data: b"chr1" + data[4:], "not a PLINK .bed"),
        ("bim", lambda data: data[: data.rindex(b"\n", 0, -1) + 1], "at odds"),
        ("bim", lambda data: data[:-4], "line 3000"),
        ("fam", lambda data: data.replace(b"p000002", b"p000001"), "'p000001 p000001'"),
        ("fam", lambda data: data.replace(b"\t2\n", b"\t1\n"), "only one class"),
    ],
)
def test_damaged_genotypes_are_refused(cohort, command, tmp_path, suffix, damage, message):
    prefix = Plink.read(cohort.prefix).write(tmp_path / "data")
    path = prefix.with_suffix(f".{suffix}")
    path.write_bytes(damage(path.read_bytes()))
    assert message in refused(command, tmp_path, "train", prefix, "--out", tmp_path / "new/run")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--maf", "5%"], "--maf must be a number between 0 and 0.5"),
        (["--top", "0"], "--top must be"),
        (["--metod", "lasso"], "Unrecognized"),
        (["--covariates", "age"], "--pheno or --covar"),
        (["--pheno", "absent.tsv", "--trait", "x"], "Cannot read absent.tsv"),
        (["--test-fraction", "0.3", "--outer-folds", "3"], "only one of"),
        (["--test-fraction", "0.001"], "at least 2 of each"),
        (["--mind", "0.005"], "--max-loss"),
        (["--maf", "0.5", "--geno", "0.001", "--mind", "1"], "missing"),
    ],
)
def test_wrong_options_are_refused(cohort, command, tmp_path, words, message):
    assert message in refused(command, tmp_path, "train", cohort.prefix, *words, "--out", tmp_path / "run")


def test_force_replaces_only_our_own_files(cohort, command, tmp_path):
    out = tmp_path / "run"
    assert command("train", cohort.prefix, *QUICK[:-1], "--out", out)[0] == 0
    (out / "notes.txt").write_text("mine")
    (out / "figures/mine.svg").write_text("mine")
    assert "--force" in refused(command, tmp_path, "train", cohort.prefix, "--out", out)
    before = (out / "model.genorisk").read_bytes()
    refused(command, tmp_path, "train", cohort.prefix, "--mind", "0", "--out", out, "--force")
    assert "is an input" in refused(
        command, tmp_path, "qc", cohort.prefix, "--keep", out / "predictions.tsv", "--out", out, "--force"
    )
    assert (out / "model.genorisk").read_bytes() == before
    assert command("train", cohort.prefix, *QUICK, "--seed", 2, "--out", out, "--force")[0] == 0
    assert (out / "model.genorisk").read_bytes() != before
    assert not (out / "report.html").exists()
    assert [path.name for path in (out / "figures").iterdir()] == ["mine.svg"]
    (out / "report.html").write_text("mine")
    assert "not genorisk's" in refused(command, tmp_path, "train", cohort.prefix, *QUICK[:-1], "--out", out, "--force")
    assert (out / "notes.txt").read_text() == (out / "report.html").read_text() == "mine"


def test_one_run_at_a_time_and_a_killed_one_does_not_block(cohort, command, tmp_path):
    (tmp_path / "run.partial").mkdir()
    lock = tmp_path / "run.partial/.genorisk-lock"
    with FileLock(lock):
        assert "Another genorisk run" in refused(command, tmp_path, "train", cohort.prefix, "--out", tmp_path / "run")
    lock.touch()
    assert command("train", cohort.prefix, *QUICK, "--out", tmp_path / "run")[0] == 0
    assert [path.name for path in tmp_path.iterdir()] == ["run"]


def test_predict_never_overwrites_what_is_not_its_own(cohort, trained, command, tmp_path):
    words = ["predict", trained.out, cohort.prefix, "--out", tmp_path / "scores.tsv"]
    assert command(*words)[0] == 0
    assert "--force" in refused(command, tmp_path, *words)
    assert command(*words, "--force")[0] == 0
    (tmp_path / "scores.tsv").write_text("mine")
    assert "not an earlier result" in refused(command, tmp_path, *words, "--force")
    assert "is an input" in refused(command, tmp_path, *words[:-1], f"{cohort.prefix}.fam", "--force")


def test_damaged_or_newer_models_are_refused(cohort, trained, command, tmp_path):
    (tmp_path / "cut").write_bytes((trained.out / "model.genorisk").read_bytes()[:-200])
    with zipfile.ZipFile(tmp_path / "newer", "w") as archive:
        archive.writestr("model.json", '{"format_version": 99}')
    for name, message in (("cut", "damaged"), ("newer", "Upgrade"), ("absent", "Cannot read")):
        assert message in refused(
            command, tmp_path, "predict", tmp_path / name, cohort.prefix, "--out", tmp_path / "s.tsv"
        )


def test_qc_lists_and_unusable_variants(cohort, tmp_path):
    data = Plink.read(cohort.prefix)
    calls = data.calls.copy()
    calls[:600, 5] = 3
    data.bim[-3:, 0], data.bim[1] = ["chrY", "26", "chrM"], data.bim[0]
    result = genorisk.qc(replace(data, calls=calls).write(tmp_path / "data"), out=tmp_path / "qc", no_report=True)
    assert {"on Y or MT": 3, "listed twice": 2}.items() <= result.metrics["variants"]["dropped"].items()
    assert "p000006\tp000006\n" in (tmp_path / "qc/remove.txt").read_text()
    lists = {"keep": tmp_path / "qc/keep.txt", "exclude": tmp_path / "qc/exclude.txt"}
    again = genorisk.scan(tmp_path / "data", **lists).metrics
    assert (again["n"], again["variants"]["passed"]) == (result.metrics["n"], result.metrics["variants"]["passed"])
    assert np.isin(
        result.variants["failed"].drop_nulls().unique(), ["too rare", "out of Hardy-Weinberg equilibrium"]
    ).all()
