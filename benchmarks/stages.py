"""Run a genorisk command, and print each stage's time, passes over the genome and peak memory as JSON.

`python benchmarks/stages.py train cohort --out run`. Memory is what the process holds apart from mapped
files, so this needs Linux.
"""

import json
import re
import sys
import threading
import time
from collections import defaultdict
from functools import wraps
from importlib import import_module
from pathlib import Path

from genorisk.cli import run
from genorisk.genotypes import Sources

STAGES = {
    "cohort.cleaning:measure_people": "Sample QC",
    "cohort.cleaning:find_relatives": "Kinship",
    "studies.holdout:find_ancestry": "Ancestry",
    "cohort.sharing:find_ancestry": "Ancestry",
    "fitting.training_sets:preselect": "Variant QC and scans",
    "fitting.tuner:tune": "Lasso",
    "fitting.genome:Genome.of": "Standardising",
    "fitting.methods.bayes:_Regression.__init__": "Bayes",
    "fitting.methods.bayes:_Regression.run_pass": "Bayes",
    "fitting.fit:score_people": "Scoring",
    "jobs.prediction_run:apply_scores": "Scoring",
}
OTHER = "Reading, testing and report"
figures = defaultdict(lambda: {"seconds": 0.0, "passes": 0.0, "gigabytes": 0.0})
current, since = OTHER, time.perf_counter()


def enter(stage: str) -> str:
    global current, since
    left, now = current, time.perf_counter()
    figures[left]["seconds"] += now - since
    current, since = stage, now
    return left


def as_stage(target: str, stage: str) -> None:
    module, _, path = target.partition(":")
    *owners, name = path.split(".")
    owner = import_module(f"genorisk.{module}")
    owner = getattr(owner, owners[0]) if owners else owner
    function = getattr(owner, name)

    @wraps(function)
    def timed(*arguments, **keywords):
        outer = enter(stage)
        try:
            return function(*arguments, **keywords)
        finally:
            enter(outer)

    setattr(owner, name, timed)


def count_passes() -> None:
    read, lock = Sources.read, threading.Lock()

    def counted(calls, rows):
        with lock:
            figures[current]["passes"] += len(rows) / sum(map(len, calls.parts))
        return read(calls, rows)

    Sources.read = counted


def watch_memory() -> None:
    while True:
        held = int(re.search(r"RssAnon:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e9
        figures[current]["gigabytes"] = max(figures[current]["gigabytes"], held)
        time.sleep(0.01)


if __name__ == "__main__":
    for target, stage in STAGES.items():
        as_stage(target, stage)
    count_passes()
    threading.Thread(target=watch_memory, daemon=True).start()
    status = run(sys.argv[1:])
    enter(OTHER)
    print(json.dumps(figures))
    sys.exit(status)
