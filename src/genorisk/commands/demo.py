"""`demo`: the whole product on simulated cohorts, with no download."""

from pathlib import Path
from typing import Any

from genorisk.commands.predict import predict
from genorisk.commands.simulate import simulate
from genorisk.commands.train import TrainResult, train
from genorisk.commands.validate import ValidateResult, validate
from genorisk.formats.outputs import MANIFEST
from genorisk.inputs.paths import PathLike, as_out
from genorisk.inputs.training_people import record_people
from genorisk.jobs.job import folder_job
from genorisk.options.base import Running

_POPULATION = {
    "variants": 40_000,
    "founders": 10,
    "causal": 30,
    "heritability": 0.35,
    "covariates": 2,
    "missing": 0.005,
    "populations": 2,
    "confounding": 0.03,
}


class DemoResult(TrainResult):
    """The result of `train`, with the `validation` of its model on another chip."""

    validation: ValidateResult

    def summary(self) -> str:
        lines = ["On another chip, with imputation:", *self.validation.verdict()]
        return "\n".join([super().summary(), "", *lines, f"Results are in {self.validation.out}"])


def demo(*, out: PathLike = "genorisk-demo", **options: Any) -> DemoResult:
    """Simulate a cohort with relatives and two ancestries, train, score newcomers, and validate on another chip."""
    chosen, final = Running.of(options), as_out(out) or Path()
    shared: dict[str, Any] = vars(chosen) | {"force": False}
    with folder_job(final, [], chosen) as folder:
        assert folder is not None
        data, run, simulation = folder / "data", folder / "run", _POPULATION | shared
        kin: dict[str, Any] = {"relatives": 0.03, "duplicates": 0.004}
        cohort = simulate(out=data / "cohort", chip="a", cases=2000, controls=3000, **kin, **simulation)
        newcomers = simulate(out=data / "newcomers", chip="a", people=200, draw=2, **simulation)
        other = simulate(out=data / "other_chip", chip="b", cases=160, controls=140, draw=3, panel=150, **simulation)
        study: dict[str, Any] = {"trait": "status", "covariates": "age,sex", "prevalence": 0.1, "by": "sex"}
        # The paper's recipe. Its sparse model needs imputation in a few windows only, which keeps the demo short.
        trained = train(
            cohort.prefix, out=run, pheno=cohort.pheno, method="lasso", top="10,25,50,100", **study, **shared
        )
        assert isinstance(trained, TrainResult)
        predict(run, newcomers.prefix, out=folder / "newcomers.tsv", covar=newcomers.pheno, prevalence=0.1, **shared)
        panel: dict[str, Any] = {"reference": other.panel, "map": other.map}
        validation = validate(run, other.prefix, out=folder / "validation", covar=other.pheno, **panel, **shared)
        for part in (run, folder / "validation"):
            (part / MANIFEST).unlink()
        for path in list(run.iterdir()):
            path.rename(folder / path.name)
        run.rmdir()
        record_people(trained.study.cohort, [final / "data/cohort.bed"], trained.study.options, folder, final)
    result = DemoResult(trained.study, [cohort.prefix], final)
    result.validation, validation.out = validation, final / "validation"
    return result
