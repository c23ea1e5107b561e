"""A real scheduler and two worker processes on loopback give the bytes that threads give."""

import os
import signal
import socket

import pytest
from distributed import Client, LocalCluster

import genorisk
from genorisk import InputError
from genorisk.runtime.parallel import cluster as dask_layer

from support import FROZEN, PLAIN, Plink
from support_gwas import World
from support_traits import as_outcome

RESULTS = ("model.genorisk", "metrics.json", "predictions.tsv")
LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}


@pytest.fixture(scope="module")
def client():
    with LocalCluster(n_workers=2, threads_per_worker=1, **LOOPBACK) as local, Client(local) as connected:
        yield connected


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    options = {"cases": 3000, "controls": 5000, "variants": 30_000, "causal": 20, "relatives": 0.02, "missing": 0.005}
    return genorisk.simulate(out=tmp_path_factory.mktemp("large") / "large", covariates=2, **options)


@pytest.fixture
def batches(monkeypatch):
    """The bytes of every task's arguments and of every result."""
    sizes, submit = [], dask_layer.Cluster._submit

    def counted(self, function, *arguments):
        sizes.append(sum(len(argument) for argument in arguments if isinstance(argument, bytes)))
        future = submit(self, function, *arguments)
        if function is dask_layer._run_batch:
            sizes.append(len(future.result().content))
        return future

    monkeypatch.setattr(dask_layer.Cluster, "_submit", counted)
    return sizes


def files(folder):
    return [(folder / name).read_bytes() for name in RESULTS]


def test_default_train_is_the_same_and_sends_little(client, large, batches, tmp_path, monkeypatch):
    options = {"covar": large.pheno, "covariates": "age,sex", "folds": 2, "no_report": True}
    genorisk.train(large.prefix, out=tmp_path / "threads", **options)
    assert not batches
    monkeypatch.chdir(large.prefix.parent)  # Which is not the workers' folder.
    genorisk.train("large", out=tmp_path / "cluster", cluster=client.scheduler.address, **options)
    assert files(tmp_path / "threads") == files(tmp_path / "cluster")
    assert len(batches) > 30 and sum(batches) < 0.15 * large.prefix.with_suffix(".bed").stat().st_size


def test_a_measurement_and_a_time_to_event_are_the_same(client, cohort, batches, tmp_path):
    options = PLAIN | as_outcome("survival", Plink.read(cohort.prefix))
    options |= {"trait": "level,event", "time": "-,time", "top": "10,all", "no_report": True}
    for out, cluster in (("threads", None), ("cluster", client)):
        genorisk.train(cohort.prefix, out=tmp_path / out, cluster=cluster, **options)
    for trait in ("level", "event"):
        assert batches and files(tmp_path / "threads" / trait) == files(tmp_path / "cluster" / trait)


def test_a_killed_worker_changes_nothing(client, cohort, tmp_path, monkeypatch):
    options = PLAIN | {"top": "all", "no_report": True}
    genorisk.train(cohort.prefix, out=tmp_path / "threads", **options)
    submit, futures, victims = dask_layer.Cluster._submit, [], list(client.run(os.getpid).values())

    def killing(self, *arguments):
        futures.append(submit(self, *arguments))
        if len(futures) in (20, 45):  # Each in turn, so that the constants that they held are lost too.
            os.kill(victims.pop(), signal.SIGKILL)
        return futures[-1]

    monkeypatch.setattr(dask_layer.Cluster, "_submit", killing)
    genorisk.train(cohort.prefix, out=tmp_path / "cluster", cluster=client, **options)
    assert not victims and client.status == "running"
    assert files(tmp_path / "threads") == files(tmp_path / "cluster")


def test_workers_convert_scan_and_impute(client, batches, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("case.vcf.gz", "case.pgen", "case.bgen"):
        source = os.path.relpath(FROZEN / "formats" / name)
        options = {"pheno": FROZEN / "formats/case.psam", "trait": "PHENO1", "pcs": 0, "no_report": True}
        for out, cluster in (("threads", None), ("cluster", client)):
            genorisk.scan(source, out=out, force=True, cluster=cluster, **options)
        assert (tmp_path / "threads/scan.tsv").read_bytes() == (tmp_path / "cluster/scan.tsv").read_bytes()
    chip = genorisk.simulate(out="chip", people=70, variants=600, chromosomes=1, founders=10, chip="a", panel=50)
    batches.clear()
    for out, cluster in (("threads.vcf", None), ("cluster.vcf", client)):
        genorisk.impute(chip.prefix, out=out, reference=chip.panel, cluster=cluster)
    assert batches and (tmp_path / "threads.vcf").read_bytes() == (tmp_path / "cluster.vcf").read_bytes()


def test_genotypes_in_memory_are_never_sent(client, cohort, batches):
    data = Plink.read(cohort.prefix)
    genotypes = genorisk.from_arrays(data.calls.T % 3, status=data.status)
    assert genorisk.train(genotypes, cluster=client, **PLAIN | {"relatives": "group"}).model.n_variants
    assert not batches


def test_an_absent_scheduler_is_named(cohort, tmp_path, monkeypatch):
    monkeypatch.setattr(dask_layer, "_CONNECTING_SECONDS", 0.3)
    with socket.socket() as ours:  # Bound and never listening.
        ours.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="No Dask scheduler answers"):
            genorisk.train(cohort.prefix, out=tmp_path / "run", cluster=f"tcp://127.0.0.1:{ours.getsockname()[1]}")
    with pytest.raises(InputError, match="such as tcp://"):
        genorisk.train(cohort.prefix, cluster="slurm")
    assert not list(tmp_path.iterdir())


def test_derive_is_the_same_from_genotypes_and_from_saved_ld(client, batches, tmp_path):
    world = World.make()
    world.results().write_csv(gwas := tmp_path / "gwas.tsv", separator="\t")
    options = {"ld": world.panel.write(tmp_path / "panel"), "no_report": True, "max_variants": 100}
    threads = genorisk.derive(gwas, out=tmp_path / "threads", save_ld=True, **options)
    for panel in (options["ld"], threads.out):
        batches.clear()
        spread = genorisk.derive(gwas, cluster=client, **options | {"ld": panel})
        assert len(batches) > 20 and spread.model.variants.equals(threads.model.variants)
