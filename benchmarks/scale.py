"""A biobank beside a tenth of it, and a cluster on loopback: `python benchmarks/scale.py [stages] [cluster]`.

Needs Linux, and 12 GB of disk.
"""

import json
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack
from pathlib import Path

import psutil

from harness import THREADS, WORK, Timing, Workload, heading, measure, row

_SHARED = (
    "--variants 400000 --causal 1000 --heritability 0.3 --missing 0.005 --covariates 2 --relatives 0.05 "
    "--populations 2 --fst 0.005"
)
TENTH = Workload("tenth", 0, f"--cases 2000 --controls 8000 {_SHARED}")
BIOBANK = Workload("biobank", 0, f"--cases 20000 --controls 80000 {_SHARED}")
RUNNING = ["--memory", "4GB", "--threads", THREADS, "--force"]


def _staged(*words: object) -> tuple[Timing, dict[str, dict[str, float]]]:
    timing = measure(sys.executable, Path(__file__).absolute().with_name("stages.py"), *words, *RUNNING)
    return timing, json.loads(timing.output.splitlines()[-1])


def _training(workload: Workload, out: str) -> list[object]:
    return ["train", workload.prefix, "--covar", workload.pheno, "--covariates", "age,sex", "--out", out]


def _figures(workload: Workload) -> dict[str, dict[str, float]]:
    run = f"{workload.name}-run"
    measure("cksum", workload.prefix.with_suffix(".bed"))  # Into the file cache.
    training, stages = _staged(*_training(workload, run))
    scoring, parts = _staged("predict", run, workload.prefix, "--covar", workload.pheno, "--out", f"{run}.tsv")
    print(training.output.rpartition("\n{")[0], end="\n\n")
    return stages | {
        name: {
            "seconds": timing.seconds,
            "passes": sum(part["passes"] for part in each.values()),
            "gigabytes": max(part["gigabytes"] for part in each.values()),
        }
        for name, timing, each in (("Whole `train`", training, stages), ("`predict`", scoring, parts))
    }


def stages() -> None:
    _staged(*_training(TENTH, "tenth-run"))  # Compiles the kernels.
    both = _figures(TENTH), _figures(BIOBANK)
    heading("Stage", "10,000 people: s", "passes", "GB", "100,000 people: s", "passes", "GB", "Growth in time")
    for name in both[1]:
        small, large = (figures[name] for figures in both)
        cells = [f"{figures[key]:.1f}" for figures in (small, large) for key in ("seconds", "passes", "gigabytes")]
        row(name, *cells, f"{large['seconds'] / small['seconds']:.1f}x")


def _start(stack: ExitStack, *words: str) -> subprocess.Popen:
    command = [sys.executable, "-m", "dask", *words, "--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0"]
    process = stack.enter_context(subprocess.Popen([*command, "--no-dashboard"], stderr=subprocess.DEVNULL))
    stack.callback(process.kill)
    return process


def cluster() -> None:
    """Bytes are all that crosses the loopback interface, so nothing else should use it."""
    command, size = (sys.executable, "-m", "genorisk"), TENTH.prefix.with_suffix(".bed").stat().st_size
    heading("Default `train`, 10,000 × 400,000", "Time", "Bytes sent", "Of the .bed", "Model file")
    local = measure(*command, *_training(TENTH, "on-threads"), *RUNNING)
    row("Two threads", f"{local.seconds:.1f} s", "", "", "")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with ExitStack() as stack:
        _start(stack, "scheduler", "--port", str(port))
        address = f"tcp://127.0.0.1:{port}"
        workers = [_start(stack, "worker", address, "--nthreads", "1", "--no-nanny") for _ in range(2)]
        for name, killed_after in (("Two workers", None), ("Two workers, one killed mid-run", local.seconds / 3)):
            if killed_after:
                threading.Timer(killed_after, workers[0].kill).start()
            before = psutil.net_io_counters(pernic=True)["lo"].bytes_sent
            timing = measure(*command, *_training(TENTH, "on-cluster"), "--cluster", address, *RUNNING)
            sent = psutil.net_io_counters(pernic=True)["lo"].bytes_sent - before
            models = {(WORK / out / "model.genorisk").read_bytes() for out in ("on-threads", "on-cluster")}
            same = "The same bytes" if len(models) == 1 else "Differs"
            row(name, f"{timing.seconds:.1f} s", f"{sent / 1e6:.0f} MB", f"{sent / size:.0%}", same)


if __name__ == "__main__":
    parts = {"stages": stages, "cluster": cluster}
    for name in sys.argv[1:] or parts:
        parts[name]()
