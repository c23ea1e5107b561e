"""Run benchmarks beside their peers: `python benchmarks/run.py [NAME ...]`. See docs/performance.md.

A benchmark is a function `bench_NAME` in a module `bench_*.py` of this folder.
"""

import sys
from importlib import import_module
from pathlib import Path

from harness import WORK, heading, require_openblas


def main(names: list[str]) -> None:
    modules = [import_module(path.stem) for path in sorted(Path(__file__).parent.glob("bench_*.py"))]
    benchmarks = {
        name.removeprefix("bench_"): function
        for module in modules
        for name, function in vars(module).items()
        if name.startswith("bench_")
    }
    if set(names) - set(benchmarks):
        raise SystemExit(f"Choose among: {' '.join(benchmarks)}")
    require_openblas()
    WORK.mkdir(parents=True, exist_ok=True)
    heading("Job", "Peer", "Peer's time, memory", "genorisk's", "Ratio", "Result")
    for name in names or benchmarks:
        benchmarks[name]()


if __name__ == "__main__":
    main(sys.argv[1:])
