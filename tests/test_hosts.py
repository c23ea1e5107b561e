"""Results are safe from other commands, and runs work on what clusters offer: forks, quotas and no locks."""

import errno
import multiprocessing
import os
import platform
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import genorisk
from genorisk import InputError
from genorisk.formats import outputs, text
from genorisk.runtime import locks
from genorisk.runtime.checkpoints import stages

from support import PLAIN, Plink, independent_calls, read_tsv

QUICK = PLAIN | {"no_report": True}
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs fork, flock and /dev/full")
# What the manifest of each command listed in version 0.1, which did not name the command.
RELEASED = {
    "train": ["metrics.json", "model.genorisk", "predictions.tsv"],
    "compare": ["metrics.json", "model.genorisk", "models.tsv", "predictions.tsv", "variants.tsv"],
    "validate": ["metrics.json", "model.genorisk", "predictions.tsv", "variants.tsv"],
    "qc": ["keep.txt", "metrics.json", "people.tsv", "variants.tsv"],
    "scan": ["metrics.json", "scan.tsv"],
    "demo": ["data/cohort.bed", "metrics.json", "model.genorisk", "predictions.tsv"],
}


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def publish(out, command, names=("metrics.json",), force=True):
    with outputs.new_folder(out, command, force, []) as folder:
        for name in names:
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(command)


def test_force_spares_another_commands_results(cohort, trained, command, tmp_path):
    run = shutil.copytree(trained.out, tmp_path / "run")
    before = contents(tmp_path)
    for words in (["scan"], ["qc"], ["compare"], ["validate", trained.out]):
        status, printed = command(*words, cohort.prefix, "--out", run, "--force")
        assert status == 2 and "holds the results of genorisk train" in printed
    assert contents(tmp_path) == before


@pytest.mark.parametrize("released", [True, False])
@pytest.mark.parametrize("author", RELEASED)
def test_only_its_author_replaces_a_folder(tmp_path, author, released):
    publish(out := tmp_path / "run", author, RELEASED[author])
    if released:
        (out / outputs.MANIFEST).write_text("".join(f"{name}\n" for name in RELEASED[author]))
    for other in RELEASED.keys() - {author}:
        with pytest.raises(InputError, match=f"results of genorisk {author}"):
            publish(out, other)
    with (
        pytest.raises(InputError, match=f"result of genorisk {author}"),
        outputs.new_files([out / RELEASED[author][0]], True, [], is_ours=lambda _: True),
    ):
        pass
    publish(out, author)
    assert {path.name for path in out.iterdir()} == {"metrics.json", outputs.MANIFEST}


def test_another_command_leaves_an_unfinished_runs_stages(tmp_path):
    (saved := tmp_path / "run.partial/genorisk-checkpoints/stage.zip").parent.mkdir(parents=True)
    saved.touch()
    publish(tmp_path / "run", "scan")
    assert saved.exists()


@on_linux
@pytest.mark.parametrize(
    "write",
    [
        lambda path: path.write_text("x"),
        lambda path: text.write_table(pl.DataFrame({"number": range(10_000)}), path),
    ],
)
def test_a_full_disk_is_named(trained, monkeypatch, tmp_path, write):
    monkeypatch.setattr("genorisk.formats.scores.score_export.write_export", lambda *_, **__: write(Path("/dev/full")))
    with pytest.raises(InputError, match=f"No space left on device: {tmp_path / 'weights.txt'}.*--out"):
        genorisk.export(trained.model, out=tmp_path / "weights.txt")


@pytest.fixture(params=[errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP], ids=errno.errorcode.get)
def no_flock(request, monkeypatch):
    def refuse(*_):
        raise OSError(request.param, os.strerror(request.param))

    monkeypatch.setattr("fcntl.flock", refuse)
    monkeypatch.setattr(locks, "_LEASE_SECONDS", 0.6)


@on_linux
def test_without_flock_a_living_run_excludes_others_and_a_dead_one_on_another_node_does_not(no_flock, tmp_path):
    out, work = tmp_path / "run", tmp_path / "run.partial"
    with outputs.new_folder(out, "train", False, []):
        with pytest.raises(InputError, match="Another genorisk run"):
            publish(out, "train")
        left = contents(work)
    assert not work.exists()
    work.mkdir()
    for path, content in left.items():
        path.write_bytes(content.replace(platform.node().encode(), b"another-node"))
    assert b"another-node" in b"".join(contents(work).values())
    publish(out, "train")
    assert (out / "metrics.json").exists() and not work.exists()


@on_linux
def test_a_run_that_lost_its_lease_publishes_nothing(no_flock, tmp_path):
    with pytest.raises(InputError, match="Another genorisk run"), outputs.new_folder(tmp_path / "run", "qc", False, []):
        (tmp_path / "run.partial" / locks._LEASE).unlink()
    assert not (tmp_path / "run").exists()


def test_kinship_is_saved_when_sex_is_inferred_from_x(monkeypatch, capsys, tmp_path):
    random = np.random.default_rng(0)
    data = Plink.of(independent_calls(random, 900, 200), random.integers(2, size=200))
    data.bim[600:, 0], data.bim[600:, 3] = "23", [str(10**7 + 1000 * v) for v in range(300)]
    data.calls[600:, ::2] = 2 * (data.calls[600:, ::2] + random.integers(2, size=(300, 100)) > 1)
    prefix = replace(data, fam=np.c_[data.fam[:, :4], ["0"] * 200, data.fam[:, 5]]).write(tmp_path / "data")
    monkeypatch.setattr(stages, "WORTH_SAVING", 0)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(outputs, "_write_manifest", lambda *_: 1 / 0)
        genorisk.train(prefix, out=tmp_path / "run", **QUICK)
    monkeypatch.setattr(stages._Store, "write", None)  # Nothing is left to compute.
    resumed = genorisk.train(prefix, out=tmp_path / "run", **QUICK)
    assert "was inferred" in resumed.summary() and "could not save" not in capsys.readouterr().err
    assert resumed.metrics["test"] == genorisk.train(prefix, **QUICK).metrics["test"]


def train_in_worker(prefix, table):
    return genorisk.train(prefix, pheno=table, trait="status", **QUICK)


@on_linux
@pytest.mark.filterwarnings("ignore:.*fork")
def test_train_works_in_a_forked_worker(cohort):
    table = read_tsv(cohort.pheno)
    expected = train_in_worker(cohort.prefix, table)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        result = pool.apply_async(train_in_worker, [cohort.prefix, table]).get(timeout=600)
    assert result.summary() == expected.summary() and result.model.variants.equals(expected.model.variants)
