"""Runs that are killed, interrupted, out of space, or whose inputs change."""

import errno
import io
import json
import os
import shutil
import signal
import subprocess
import sys
import zipfile
from collections import Counter
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import genorisk
from genorisk import InputError
from genorisk.formats import outputs
from genorisk.formats.genotypes.scratch import ScratchFolder
from genorisk.jobs.result import Result
from genorisk.jobs.traits import TraitResults
from genorisk.ledger import Ledger, Loss
from genorisk.runtime.checkpoints import codec, stages

from support import PLAIN, Plink, read_tsv
from support_traits import other_outcomes

QUICK = PLAIN | {"no_report": True}
WORK = {
    "studies.holdout": ["clean_people", "find_ancestry"],
    "cohort.sharing": ["find_ancestry"],
    "fitting.training_sets": ["preselect"],
    "fitting.tuner": ["tune"],
}
# The command, with every stage saved. After the given call of a function it signals itself, and seems stuck.
STOPPED_COMMAND = """
import os, pkgutil, sys, threading, time
from genorisk.runtime.checkpoints import stages
from genorisk.cli import main

stages.WORTH_SAVING = 0
where, name, call, number = (sys.argv.pop(1) for _ in range(4))
owner, calls = pkgutil.resolve_name(where), []
original = getattr(owner, name)

def stopping(*arguments):
    calls.append(original(*arguments))
    if len(calls) == int(call):
        threading.Thread(target=time.sleep, args=[3600]).start()
        os.kill(os.getpid(), int(number))
        time.sleep(3600)
    return calls[-1]

setattr(owner, name, stopping)
main()
"""


@pytest.fixture(autouse=True)
def every_stage_is_saved(monkeypatch):
    monkeypatch.setattr(stages, "WORTH_SAVING", 0)


@pytest.fixture
def computed(monkeypatch):
    """How often each piece of heavy work is done."""
    counts = Counter()
    for name, functions in WORK.items():
        module = import_module(f"genorisk.{name}")
        for function in functions:

            def counted(*arguments, name=function, original=getattr(module, function)):  # noqa: B008
                counts[name] += 1
                return original(*arguments)

            monkeypatch.setattr(module, function, counted)
    return counts


@pytest.fixture(scope="module")
def family_cohort(tmp_path_factory):
    """With relatives, duplicates and two ancestries, so that the stages have something to say."""
    options = {"cases": 150, "controls": 170, "variants": 2500, "causal": 6, "heritability": 0.6, "missing": 0.005}
    kin = {"relatives": 0.05, "duplicates": 0.02, "populations": 2}
    return genorisk.simulate(out=tmp_path_factory.mktemp("families") / "cohort", covariates=2, **options, **kin)


@pytest.fixture
def data(family_cohort, tmp_path):
    """The prefix of a copy that a test may change."""
    return shutil.copytree(family_cohort.prefix.parent, tmp_path / "data") / "cohort"


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def checkpoints(out):
    return sorted(Path(f"{out}.partial").glob("*/*.zip"))


def stopped(number, where, name, call, *words):
    command = [sys.executable, "-c", STOPPED_COMMAND, *map(str, (where, name, call, int(number), *words))]
    return subprocess.run(command, capture_output=True, text=True, timeout=600)


def full_disk(*_, **__):
    raise OSError(errno.ENOSPC, "No space left on device")


@contextmanager
def failing(owner, name, error):
    def fail(*_):
        raise error

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(owner, name, fail)
        yield


def interrupt(command, *inputs, **options):
    """Run until the last files are due."""
    last = TraitResults if "," in options.get("trait", "") else Result
    with failing(last, "write_summaries", KeyboardInterrupt), pytest.raises(KeyboardInterrupt):
        command(*inputs, **options)


def test_a_run_killed_again_and_again_ends_as_an_unbroken_one(data, command, computed, tmp_path):
    out, words = tmp_path / "run", ["train", data, "--folds", 3, "--method", "lasso", "--top", "5,25", "--no-report"]
    assert command(*words, "--out", tmp_path / "whole")[0] == 0
    kills = [
        ("genorisk.runtime.checkpoints.codec", "dump", 2, 1),  # Half way through writing a checkpoint.
        ("genorisk.fitting.tuner", "tune", 1, 4),
        ("genorisk.formats.outputs", "_write_manifest", 1, 5),  # With every result written.
    ]
    for *point, finished in kills:
        assert stopped(signal.SIGKILL, *point, *words, "--out", out).returncode == -signal.SIGKILL
        assert not out.exists()
        assert len(checkpoints(out)) == finished
    assert checkpoints(out)[0].parent.stat().st_mode & 0o777 == 0o700
    computed.clear()
    status, printed = command(*words, "--out", out, "--threads", 1, "--memory", "3GB")
    assert (status, printed.count("resuming"), computed) == (0, 1, {})
    assert contents(out) == contents(tmp_path / "whole")
    assert not Path(f"{out}.partial").exists()


def test_a_scheduler_stops_a_busy_command_and_its_stages_are_kept(data, tmp_path):
    out = tmp_path / "run"
    done = stopped(signal.SIGTERM, "genorisk.fitting.training_sets", "preselect", 1, "train", data, "--out", out)
    assert done.returncode == 143
    assert done.stderr.count("interrupted") == 1 and "run the same command" in done.stderr
    assert len(checkpoints(out)) == 3 and not out.exists()


def test_the_rerun_clears_what_a_killed_predict_left(data, command, tmp_path):
    model, out = genorisk.train(data, out=tmp_path / "run", **QUICK).out, tmp_path / "scores/all.tsv"
    stopped(signal.SIGKILL, "genorisk.jobs.prediction_files:", "write_table", 1, "predict", model, data, "--out", out)
    assert [path.name for path in out.parent.iterdir()] == ["all.tsv.partial"]
    assert command("predict", model, data, "--out", out)[0] == 0
    assert sorted(contents(out.parent)) == ["all.report.html", "all.tsv", "all.variants.tsv"]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("train", {"covariates": "age,sex", "no_report": False}),
        ("train", {"method": "lasso", "top": "5,25", "outer_folds": 2}),
        ("train", {"select": "lasso", "top": 10, "refit": True}),
        ("train", {"trait": "status,level,event", "time": "-,-,time", "entry": "entry"}),
        ("compare", {"method": "lasso,glm,clump-threshold", "top": "5,10", "leakage": True, "refit": True}),
    ],
)
def test_every_stage_comes_back_exactly(data, computed, capsys, tmp_path, name, options):
    run, out = getattr(genorisk, name), tmp_path / "run"
    other_outcomes(read_tsv(f"{data}.pheno.tsv")).write_csv(pheno := tmp_path / "outcomes.csv")
    options = {"pheno": pheno, "trait": "status", "folds": 3, "no_report": True} | options
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(stages, "WORTH_SAVING", np.inf)
        whole = run(data, out=tmp_path / "whole", **options)
    for result in whole.values() if "time" in options else [whole]:
        assert result.metrics["people"]["left_out"] and result.metrics["notes"]
    interrupt(run, data, out=out, **options)
    assert "could not save" not in capsys.readouterr().err
    computed.clear()
    run(data, out=out, quiet=True, **options)
    assert (computed, capsys.readouterr().err) == ({}, "")
    assert contents(out) == contents(whole.out)


def rewrite_in_disguise(path):
    """Other bytes, of the same size, inode and modification time."""
    before, content = path.stat(), path.read_bytes()
    path.write_bytes(content[:3] + content[:2:-1])
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize("change", ["option", "bed", "fam", "table", "software"])
def test_stale_stages_are_never_used(data, computed, capsys, monkeypatch, tmp_path, change):
    out, options = tmp_path / "run", QUICK | {"pheno": f"{data}.pheno.tsv", "trait": "status"}
    interrupt(genorisk.train, data, out=out, **options)
    first = computed.copy()
    {
        "option": lambda: options.update(maf=0.2),
        "bed": lambda: rewrite_in_disguise(data.with_suffix(".bed")),
        "fam": data.with_suffix(".fam").touch,
        "table": Path(options["pheno"]).touch,
        "software": lambda: monkeypatch.setattr(stages, "software", lambda: ["a later commit"]),
    }[change]()
    genorisk.train(data, out=out, **options)
    assert computed == first + first
    assert "starting afresh" in capsys.readouterr().err


def test_data_in_memory_never_resumes(data, tmp_path):
    plink, pheno = Plink.read(data), read_tsv(f"{data}.pheno.tsv")
    interrupt(genorisk.train, data, out=tmp_path / "run", pheno=pheno, trait="status", **QUICK)
    held = genorisk.from_arrays(np.where(plink.calls == 3, np.nan, plink.calls).T, people=plink.fam[:, 1].tolist())
    interrupt(genorisk.train, held, out=tmp_path / "run", pheno=f"{data}.pheno.tsv", trait="status", **QUICK)
    assert [path.name for path in tmp_path.iterdir()] == ["data"]


def test_damaged_checkpoints_are_recomputed(data, capsys, tmp_path):
    out = tmp_path / "run"
    interrupt(genorisk.train, data, out=out, **QUICK)
    for number, path in enumerate(checkpoints(out)):
        content = path.read_bytes()
        flipped = content.replace(b"plain", b"plaim", 1).replace(b"NUMPY", b"NUMPZ", 1)
        path.write_bytes([flipped, content[:-30], b""][number % 3])
    genorisk.train(data, out=out, **QUICK)
    assert capsys.readouterr().err.count("is damaged") == 5
    assert contents(out) == contents(genorisk.train(data, out=tmp_path / "whole", **QUICK).out)


def test_a_mistake_leaves_nothing_and_takes_nothing(data, tmp_path):
    out = tmp_path / "run"
    with pytest.raises(InputError, match="at least 2 of each"):
        genorisk.train(data, out=out, test_fraction=0.001, **QUICK)
    assert [path.name for path in tmp_path.iterdir()] == ["data"]
    interrupt(genorisk.train, data, out=out, **QUICK)
    before = contents(tmp_path)
    with pytest.raises(InputError, match="at least 2 of each"):
        genorisk.train(data, out=out, test_fraction=0.001, **QUICK)
    assert contents(tmp_path) == before


def test_running_out_of_memory_keeps_the_stages(data, command, tmp_path):
    with failing(import_module("genorisk.fitting.tuner"), "tune", MemoryError):
        status, printed = command("train", data, "--out", tmp_path / "run")
    assert status == 1 and "Out of memory" in printed and "run the same command" in printed
    assert len(checkpoints(tmp_path / "run")) == 4


@pytest.mark.parametrize("where", [(Result, "write_summaries"), (outputs, "_write_manifest"), (shutil, "move")])
def test_a_full_disk_keeps_earlier_results_and_the_stages(data, computed, tmp_path, where):
    out = genorisk.train(data, out=tmp_path / "run", **QUICK).out
    before, options = contents(out), QUICK | {"seed": 2, "force": True}
    with pytest.MonkeyPatch.context() as patch, pytest.raises(InputError, match=r"No space left.*same command"):
        patch.setattr(*where, full_disk)
        genorisk.train(data, out=out, **options)
    assert contents(out) == before
    computed.clear()
    genorisk.train(data, out=out, **options)
    assert not computed and contents(out) != before


def test_no_room_for_a_checkpoint_does_not_end_the_run(data, monkeypatch, capsys, tmp_path):
    monkeypatch.setattr(codec, "dump", full_disk)
    assert (genorisk.train(data, out=tmp_path / "run", **QUICK).out / "metrics.json").exists()
    assert "could not save" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["train", "predict"])
def test_a_second_run_on_one_output_is_refused_and_harmless(data, monkeypatch, tmp_path, name):
    inputs, options = ([data], QUICK) if name == "train" else ([genorisk.train(data, **QUICK).model, data], {})
    module = import_module("genorisk.commands.train" if name == "train" else "genorisk.jobs.prediction_files")
    out = tmp_path / "out"
    write_table = module.write_table

    def write_and_intrude(table, path):
        write_table(table, path)
        before = contents(tmp_path)
        with pytest.raises(InputError, match="Another genorisk run"):
            getattr(genorisk, name)(*inputs, out=out, force=True, **options)
        assert contents(tmp_path) == before

    monkeypatch.setattr(module, "write_table", write_and_intrude)
    getattr(genorisk, name)(*inputs, out=out, **options)
    assert out.exists()


@pytest.mark.parametrize(
    ("name", "step", "changed"),
    [
        ("train", "open_training_cohort", "data/cohort.bed"),
        ("compare", "open_training_cohort", "data/cohort.fam"),
        ("qc", "load_cohort", "data/cohort.bim"),
        ("scan", "open_cohort", "data/cohort.bed"),
        ("impute", "open_genotypes", "data/cohort.bed"),
        ("predict", "open_target", "data/cohort.bed"),
        ("predict", "open_target", "run/model.genorisk"),
        ("export", "_laid_out", "run/model.genorisk"),
        ("validate", "load_external", "data/cohort.bed"),  # The training genotypes, which only the record names.
    ],
)
def test_an_input_that_changes_mid_run_yields_no_result(data, monkeypatch, tmp_path, name, step, changed):
    inputs, options = [data], {"train": QUICK, "compare": {"method": "lasso", "top": 5}}.get(name, {})
    if name in ("predict", "export", "validate"):
        everyone = Plink.read(data)
        keep = everyone.list_people(slice(None, None, 2), tmp_path / "data/half.txt")
        model = genorisk.train(data, out=tmp_path / "run", keep=keep, **QUICK).out
        others = everyone.people(slice(1, None, 2)).write(tmp_path / "data/others")
        inputs = {"predict": [model, data], "export": [model], "validate": [model, others]}[name]
    module = import_module("genorisk.jobs.prediction_run" if name == "predict" else f"genorisk.commands.{name}")
    original = getattr(module, step)

    def then_change(*arguments, **keywords):
        result = original(*arguments, **keywords)
        with (tmp_path / changed).open("r+b") as file:
            file.write((tmp_path / changed).read_bytes())
        return result

    monkeypatch.setattr(module, step, then_change)
    before = set(tmp_path.rglob("*"))
    with pytest.raises(InputError, match=f"{Path(changed).name} changed during the run"):
        getattr(genorisk, name)(*inputs, out=tmp_path / "out.vcf", **options)
    assert set(tmp_path.rglob("*")) == before


def test_the_codec_keeps_types_layout_and_identity():
    loss, outside, grid = Loss("why", 3, 2, 1), object(), np.arange(24.0).reshape(4, 6)
    plain = [loss, loss, (1, 1.0, True, None, np.inf), {2: np.float32(0.1), "a": np.int64(2)}, Counter("aab"), {1}]
    arrays, table = [grid, grid.T, grid[::-1, 1::2], grid[:0], grid > 3], pl.DataFrame({"id": ["007", None]})
    codec.dump([plain, arrays, table, outside], file := io.BytesIO(), [outside])
    plain_back, arrays_back, table_back, counterpart = codec.load(file, ["counterpart"])
    assert repr(plain_back) == repr(plain) and plain_back[0] is plain_back[1]
    assert all(np.array_equal(a, b) and a.dtype == b.dtype for a, b in zip(arrays, arrays_back, strict=True))
    assert [array.strides for array in arrays_back[:3]] == [array.strides for array in arrays[:3]]
    assert table_back.equals(table) and counterpart == "counterpart"


@pytest.mark.parametrize("name", [["subprocess", "Popen"], ["genorisk.formats.outputs", "Path"]])
def test_the_codec_builds_only_our_own_classes(name):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("nodes.json", json.dumps([0, [["class", *name, {}]]]))
    with pytest.raises(TypeError, match="not one of genorisk's"):
        codec.load(file)
    with pytest.raises(ValueError, match="allow_pickle"):
        codec.dump(np.array([Ledger()]), io.BytesIO())


def test_scratch_folders_of_dead_runs_are_cleared_and_no_others(tmp_path):
    living = ScratchFolder(tmp_path)
    shutil.copytree(living.name, f"{living.name}-dead")  # The same files, but nobody holds the lock.
    elsewhere = shutil.copytree(living.name, tmp_path / "genorisk-another-node")
    newest = ScratchFolder(tmp_path)
    assert set(tmp_path.iterdir()) == {Path(living.name), Path(newest.name), elsewhere}
    living.cleanup()
    newest.cleanup()
    assert list(tmp_path.iterdir()) == [elsewhere]
