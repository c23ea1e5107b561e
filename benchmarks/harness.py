"""Timing whole processes side by side, on workloads that are simulated once and kept."""

import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl
import psutil

PEERS = Path(__file__).parent / "peers"
WORK = Path(os.environ.get("GENORISK_BENCHMARK_DIR", Path(__file__).parent / "work"))
THREADS = 2
# Without one BLAS thread, plink2 --glm can run several times slower, and a ratio would flatter us.
_ENVIRONMENT = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"} | {"OPENBLAS_NUM_THREADS": "1"}


@dataclass(frozen=True)
class Timing:
    seconds: float
    gigabytes: float
    output: str


def require_openblas() -> None:
    """Debian's PLINK uses the system's libblas.so.3. The reference one slows it, which would flatter us."""
    loading = "import ctypes; ctypes.CDLL('libblas.so.3').openblas_get_config"
    if subprocess.run([sys.executable, "-c", loading], capture_output=True, check=False).returncode:
        raise SystemExit("The peers need OpenBLAS as the system's BLAS: apt-get install libopenblas0-pthread")


def _watch(pid: int, held: list[int]) -> None:
    process = psutil.Process(pid)
    while process.is_running():
        with suppress(psutil.NoSuchProcess):
            sizes = [member.memory_info() for member in (process, *process.children(recursive=True))]
            held.append(sum(size.rss - size.shared for size in sizes))
        time.sleep(0.03)


def measure(*words: object, repeats: int = 1, unmapped: bool = False) -> Timing:
    """The median wall time of a command, and the peak memory of its largest process.

    With `unmapped`, memory is what all its processes hold apart from mapped files.
    """
    seconds, held = [], [0]
    for _ in range(repeats):
        with tempfile.TemporaryFile("w+") as log:
            start = time.perf_counter()
            process = subprocess.Popen([str(w) for w in words], stdout=log, stderr=log, env=_ENVIRONMENT, cwd=WORK)
            if unmapped:
                threading.Thread(target=_watch, args=(process.pid, held), daemon=True).start()
            _, status, usage = os.wait4(process.pid, 0)
            seconds.append(time.perf_counter() - start)
            process.returncode = status
            log.seek(0)
            output = log.read()
        if status:
            raise SystemExit(f"{shlex.join(map(str, words))} failed:\n{output}")
    return Timing(statistics.median(seconds), max(held) / 1e9 if unmapped else usage.ru_maxrss * 1024 / 1e9, output)


def genorisk(*words: object, repeats: int = 3) -> Timing:
    """Time a genorisk command, after one run that compiles its kernels and warms the file cache."""
    command = (sys.executable, "-m", "genorisk", *words, "--threads", THREADS, "--force")
    first = measure(*command)
    return measure(*command, repeats=repeats) if repeats else first


def with_variants(run: str, variants: pl.DataFrame, out: str) -> Path:
    """Save the model of a run with other variants and weights."""
    from genorisk import load_model
    from genorisk.formats.model.model_file import save_model

    model = load_model(WORK / run)
    save_model(replace(model, score=replace(model.score, variants=variants)), WORK / out)
    return WORK / out


def compare(job: str, peer: str, theirs: Timing, ours: Timing, remark: str = "") -> None:
    """Print a row of the table in docs/performance.md."""
    cells = [job, peer, *(f"{t.seconds:.3g} s" + f", {t.gigabytes:.2f} GB" * (t.gigabytes > 0) for t in (theirs, ours))]
    row(*cells, f"{theirs.seconds / ours.seconds:.1f}x", remark)


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(*cells: str) -> None:
    row(*cells)
    print("|---" * len(cells) + "|")


@dataclass(frozen=True)
class Workload:
    """The first `n_training` people train, and the rest test."""

    name: str
    n_training: int
    simulation: str

    @property
    def prefix(self) -> Path:
        WORK.mkdir(parents=True, exist_ok=True)
        if not (WORK / f"{self.name}.bed").exists():
            genorisk("simulate", *self.simulation.split(), "--out", self.name, repeats=0)
        return WORK / self.name

    @property
    def pheno(self) -> Path:
        return Path(f"{self.prefix}.pheno.tsv")

    @property
    def test_ids(self) -> Path:
        people = Path(f"{self.prefix}.fam").read_text().splitlines(keepends=True)
        (path := Path(f"{self.prefix}.test")).write_text("".join(people[self.n_training :]))
        return path


_SHARED = "--heritability 0.3 --missing 0.005"
CROHN = Workload(
    "crohn", 2808, f"--cases 1748 --controls 2938 --variants 400000 --causal 300 --prevalence 0.01 {_SHARED}"
)
DIABETES = Workload(
    "diabetes", 3180, f"--cases 1042 --controls 2943 --variants 345000 --causal 300 --covariates 4 {_SHARED}"
)
COHORT = Workload("cohort", 20000, f"--cases 8000 --controls 22000 --variants 100000 --causal 1000 {_SHARED}")
COVARIATES = "age,sex,bmi,area"
