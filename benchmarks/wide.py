"""Every command, method and format, through the command and through Python: `python benchmarks/wide.py [TEXT]`.

`TEXT` picks the jobs whose names contain it, once a whole run has made their inputs. Python's times are those of a
call in a process that has already imported what it needs. Needs Linux and plink2.
"""

import os
import re
import sys
import time
from typing import Any

import genorisk

from harness import THREADS, WORK, Workload, heading, measure, row

_SHARED = {"causal": 150, "heritability": 0.35, "missing": 0.01, "covariates": 2, "relatives": 0.03}
COHORTS = {
    "small": {"cases": 500, "controls": 800, "variants": 12_000, "seed": 77, **_SHARED},
    "large": {"cases": 3100, "controls": 5900, "variants": 110_000, "populations": 3, "seed": 78, **_SHARED},
}
METHODS = ["lasso", "enet", "bayes", "glm", "filtered-glm", "stepwise-aic", "stepwise-bic", "clump-threshold"]
FORMATS = {
    "pgen": ["--make-pgen"],
    "vcf.gz": ["--export", "vcf", "bgz", "id-paste=iid"],
    "bcf": ["--export", "bcf", "id-paste=iid"],
    "bgen": ["--export", "bgen-1.2", "bits=8", "id-paste=iid"],
}
Job = tuple[str, list[str], dict[str, Any]]


def _words(options: dict[str, Any]) -> list[str]:
    return [str(word) for name, value in options.items() for word in (f"--{name.replace('_', '-')}", value)]


def jobs(name: str) -> dict[str, Job]:
    prefix = str(Workload(name, 0, " ".join(_words(COHORTS[name]))).prefix)
    for suffix, made in FORMATS.items():
        if not (WORK / f"{name}.{suffix}").exists():
            measure("plink2", "--bfile", prefix, *made, "--out", prefix)
    bed, table = f"{prefix}.bed", f"{prefix}.pheno.tsv"
    other = Workload(f"{name}-other", 0, " ".join(_words(COHORTS[name] | {"draw": 2})))
    status, covariates = {"pheno": table, "trait": "status"}, {"covar": table}
    training, auto, lasso = status | {"covariates": "age,sex"}, f"{name}-auto", f"{name}-lasso"
    listed: dict[str, Job] = {
        "`simulate`": ("simulate", [], COHORTS[name] | {"out": "wide-simulated"}),
        "`train`": ("train", [bed], training | {"out": auto}),
    }
    for method in METHODS:
        listed[f"`train`, {method}"] = ("train", [bed], training | {"method": method, "out": f"{name}-{method}"})
    listed |= {
        "`train`, lasso, `--top all`": ("train", [bed], training | {"method": "lasso", "top": "all"}),
        "`train --max-variants 50`": ("train", [bed], training | {"max_variants": 50}),
        "`train --fill window`": ("train", [bed], training | {"fill": "window"}),
        "`train --outer-folds 5`": ("train", [bed], training | {"outer_folds": 5}),
        "`compare`": ("compare", [bed], training),
        "`compare`, kooperberg": ("compare", [bed], training | {"preset": "kooperberg"}),
        "`compare`, choi": ("compare", [bed], training | {"preset": "choi"}),
        "`qc`": ("qc", [bed], status),
        "`scan`": ("scan", [bed], training),
        "`predict`": ("predict", [auto, bed], covariates | {"out": "wide.tsv"}),
        "`validate`": ("validate", [auto, str(other.prefix)], status | {"pheno": other.pheno}),
        "`impute`, no panel": ("impute", [bed], {"out": "wide.vcf.gz"}),
        "`export`": ("export", [auto], {"format": "plink", "out": "wide.txt"}),
    }
    for suffix in FORMATS:
        file = f"{prefix}.{suffix}"
        listed[f"`train`, lasso, {suffix}"] = ("train", [file], training | {"method": "lasso"})
        listed[f"`predict`, lasso, {suffix}"] = ("predict", [lasso, file], covariates | {"out": "wide.tsv"})
    return listed


def timed(command: str, inputs: list[str], options: dict[str, Any], warm_up: bool) -> list[str]:
    options = {"out": f"wide-{command}", "threads": THREADS} | options

    def in_python() -> float:
        start = time.perf_counter()
        getattr(genorisk, command)(*inputs, force=True, quiet=True, **options)
        return time.perf_counter() - start

    if warm_up:
        in_python()
    seconds = in_python()
    whole = measure(sys.executable, "-m", "genorisk", command, *inputs, *_words(options), "--force", unmapped=True)
    stated = re.findall(r"about ([\d.]+) ([MG])B", whole.output)[-1:]
    estimate = "".join(f" ({float(size) * 2 ** {'M': 20, 'G': 30}[unit] / 1e9:.2f})" for size, unit in stated)
    return [f"{whole.seconds:.1f}", f"{seconds:.1f}", f"{whole.gigabytes:.2f}{estimate}"]


def main(wanted: str) -> None:
    small, large = map(jobs, COHORTS)
    os.chdir(WORK)
    heading("Job", "Small: command, s", "Python, s", "GB (stated)", "Large: command, s", "Python, s", "GB (stated)")
    for name in small:
        if wanted in name:
            row(name, *timed(*small[name], warm_up=True), *timed(*large[name], warm_up=False))


if __name__ == "__main__":
    main(" ".join(sys.argv[1:]))
