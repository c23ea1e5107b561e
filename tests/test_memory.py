"""A job states what it needs, keeps within what it may use, and refuses at once what cannot fit."""

import shutil
import threading

import pytest

import genorisk
from genorisk import InputError
from genorisk.formats.genotypes import conversion
from genorisk.runtime import parallel
from genorisk.runtime.parallel import memory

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

    with parallel.running(threads=8, memory=1000, appetite=lambda *_: parallel.Need(300, 200)):
        parallel.plan(1, 1, 1)
        assert parallel.thread_count() == threads_used() == 3
        assert parallel.require(350, "It") == 2 <= threads_used(at_once=2)
        with pytest.raises(InputError, match="It needs about"):
            parallel.require(701, "It")


@pytest.mark.parametrize(
    ("own", "limits"),
    [
        ("0::/job/step\n", {"job/step/memory.max": "max", "job/memory.max": "123456789"}),
        ("0::/\n", {"memory.max": "123456789\n"}),
        ("5:cpu:/a\n4:memory:/job\n0::/\n", {"memory/job/memory.limit_in_bytes": "123456789"}),
        ("4:memory:/docker/abc\n", {"memory/memory.limit_in_bytes": "123456789"}),
    ],
)
def test_the_default_limit_is_the_cgroups(own, limits, tmp_path, monkeypatch):
    for name, text in (limits | {"own": own}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(memory, "_OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    assert memory.available_memory() == 123456789
