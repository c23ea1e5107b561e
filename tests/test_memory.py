"""A job states what it needs, keeps within what it may use, and refuses at once what cannot fit."""

import os
import shutil
import subprocess
import sys
import threading

import pytest

import genorisk
from genorisk import InputError
from genorisk.formats.genotypes import conversion
from genorisk.runtime import parallel, resources

from support import FROZEN, PLAIN


def test_every_command_states_its_need_and_refuses_what_cannot_fit(cohort, trained, command, tmp_path):
    applying = [[name, trained.out, "--covar", cohort.pheno] for name in ("predict", "validate")]
    for number, words in enumerate([["train"], ["compare"], ["qc"], ["scan"], ["impute"], *applying]):
        status, printed = command(*words, cohort.prefix, "--memory", "50MB", "--out", tmp_path / f"{number}.vcf")
        assert status == 2 and "900 people and 3,000 variants" in printed and "50 MB is allowed" in printed
    assert not list(tmp_path.iterdir())
    status, printed = command("predict", trained.out, cohort.prefix, "--out", tmp_path / "scores.tsv")
    assert status == 0 and "MB of memory" in printed.splitlines()[0] and "no scratch disk" in printed


def test_a_file_is_refused_before_it_is_decoded(monkeypatch, tmp_path):
    monkeypatch.setattr(conversion, "_decode", None)
    with pytest.raises(InputError, match="Raise --memory"):
        genorisk.train(FROZEN / "formats/case.pgen", memory="50MB", **PLAIN)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: shutil._ntuple_diskusage(0, 0, 1000))
    with pytest.raises(InputError, match="Give --scratch a folder with more room"):
        genorisk.train(FROZEN / "formats/case.pgen", scratch=tmp_path, **PLAIN)


def test_only_as_many_threads_and_large_tasks_run_as_fit():
    def threads_used(**limit):
        together = threading.Barrier(limit.get("at_once", 3), timeout=20)
        return len(set(parallel.imap(lambda _: (together.wait(), threading.get_ident())[1], range(12), **limit)))

    with parallel.running(threads=8, memory=1000, estimate=lambda *_: parallel.Need(300, 200)):
        parallel.plan(1, 1, 1)
        assert parallel.thread_count() == threads_used() == 3
        assert parallel.require(350, "It") == 2 <= threads_used(at_once=2)
        with pytest.raises(InputError, match="It needs about"):
            parallel.require(701, "It")


@pytest.fixture
def cgroups(tmp_path, monkeypatch):
    def mount(own, limits):
        for name, text in (limits | {"own": own}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        monkeypatch.setattr(resources, "_OWN_CGROUPS", tmp_path / "own")
        monkeypatch.setattr(resources, "_CGROUPS", tmp_path)

    return mount


@pytest.mark.parametrize(
    ("own", "limits"),
    [
        ("0::/job/step\n", {"job/step/memory.max": "max", "job/memory.max": "123456789"}),
        ("0::/\n", {"memory.max": "123456789\n"}),
        ("5:cpu:/a\n4:memory:/job\n0::/\n", {"memory/job/memory.limit_in_bytes": "123456789"}),
        ("4:memory:/docker/abc\n", {"memory/memory.limit_in_bytes": "123456789"}),
    ],
)
def test_the_default_limit_is_the_cgroups(own, limits, cgroups):
    cgroups(own, limits)
    assert resources.available_memory() == 123456789


@pytest.mark.parametrize(
    ("own", "limits", "slurm", "threads"),
    [
        ("0::/job/step\n", {"job/step/cpu.max": "max 100000", "job/cpu.max": "250000 100000\n"}, "", 3),
        ("3:cpu,cpuacct:/a\n", {"cpu/cpu.cfs_quota_us": "50000", "cpu/cpu.cfs_period_us": "100000"}, "8", 1),
        ("3:cpu:/\n", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, "0", 64),
        ("0::/\n", {"cpu.max": "800000 100000"}, "5", 5),
        ("0::/\n", {}, "128", 64),
    ],
)
def test_the_default_threads_are_those_that_the_job_was_given(own, limits, slurm, threads, cgroups, monkeypatch):
    cgroups(own, limits)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", slurm)
    with parallel.running():
        assert parallel.thread_count() == threads


def test_polars_follows_the_scheduler_too(monkeypatch):
    monkeypatch.delenv("POLARS_MAX_THREADS", raising=False)
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "1")
    script = "from genorisk import from_arrays; import polars; print(polars.thread_pool_size())"
    assert subprocess.check_output([sys.executable, "-c", script]).split() == [b"1"]
