"""`demo`: the whole product on a simulated cohort, with no download."""

from typing import Any

from genorisk.formats.outputs import MANIFEST
from genorisk.options.base import Running
from genorisk.workflows.job import PathLike, as_out, folder_job
from genorisk.workflows.predict import predict
from genorisk.workflows.simulate import simulate
from genorisk.workflows.train import TrainResult, train

_POPULATION = {
    "variants": 30_000,
    "causal": 60,
    "heritability": 0.35,
    "covariates": 2,
    "missing": 0.005,
    "populations": 2,
}


def demo(*, out: PathLike = "genorisk-demo", **options: Any) -> TrainResult:
    """Simulate a cohort with relatives and two ancestries, train on it, and score newcomers."""
    chosen, out = Running.of(options), as_out(out) or "."
    shared: dict[str, Any] = {"threads": chosen.threads, "memory": chosen.memory, "quiet": chosen.quiet}
    with folder_job(as_out(out), [], chosen) as folder:
        assert folder is not None
        simulation = _POPULATION | shared | {"confounding": 0.03}
        cohort = simulate(
            out=folder / "data/cohort", cases=2000, controls=3000, relatives=0.03, duplicates=0.004, **simulation
        )
        newcomers = simulate(out=folder / "data/newcomers", people=200, draw=2, **simulation)
        study = {"trait": "status", "covariates": "age,sex", "prevalence": 0.1, "by": "sex"}
        result = train(cohort.prefix, out=folder / "run", pheno=cohort.pheno, **study, **shared)
        predict(
            result.model,
            newcomers.prefix,
            out=folder / "newcomers.tsv",
            covar=newcomers.pheno,
            prevalence=0.1,
            **shared,
        )
        (folder / "run" / MANIFEST).unlink()
        for path in list((folder / "run").iterdir()):
            path.rename(folder / path.name)
        (folder / "run").rmdir()
    result.out = as_out(out)
    return result
