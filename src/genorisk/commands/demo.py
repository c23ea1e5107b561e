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
    """The result of `train`, with the `validation` of its model on another chip, and a second model `with_gwas`."""

    validation: ValidateResult
    with_gwas: TrainResult

    def summary(self) -> str:
        lines = ["On another chip, with imputation:", *self.validation.verdict()]
        lines += [f"Results are in {self.validation.out}", "", "With a published GWAS:", *self.with_gwas.verdict()]
        return "\n".join([super().summary(), "", *lines, f"Results are in {self.with_gwas.out}"])


def demo(*, out: PathLike = "genorisk-demo", **options: Any) -> DemoResult:
    """Simulate a cohort with relatives and two ancestries, train, predict, validate, and add a published GWAS."""
    chosen, final = Running.of(options), as_out(out) or Path()
    shared: dict[str, Any] = vars(chosen) | {"force": False}
    with folder_job(final, [], chosen) as folder:
        assert folder is not None
        data, run, simulation = folder / "data", folder / "run", _POPULATION | shared
        kin: dict[str, Any] = {"relatives": 0.03, "duplicates": 0.004}
        cohort = simulate(out=data / "cohort", chip="a", cases=2000, controls=3000, gwas=10_000, **kin, **simulation)
        newcomers = simulate(out=data / "newcomers", chip="a", people=200, draw=2, **simulation)
        other = simulate(out=data / "other_chip", chip="b", cases=160, controls=140, draw=3, panel=150, **simulation)
        study: dict[str, Any] = {"trait": "status", "covariates": "age,sex", "prevalence": 0.1, "by": "sex"}
        # The paper's recipe. Its sparse model needs imputation in a few windows only, which keeps the demo short.
        recipe = study | {"pheno": cohort.pheno, "method": "lasso", "top": "10,25,50,100"}
        trained = train(cohort.prefix, out=run, **recipe, **shared)
        assert isinstance(trained, TrainResult)
        predict(run, newcomers.prefix, out=folder / "newcomers.tsv", covar=newcomers.pheno, prevalence=0.1, **shared)
        panel: dict[str, Any] = {"reference": other.panel, "map": other.map}
        validation = validate(run, other.prefix, out=folder / "validation", covar=other.pheno, **panel, **shared)
        informed = train(cohort.prefix, out=folder / "with_gwas", gwas=cohort.gwas, **recipe, **shared)
        assert isinstance(informed, TrainResult)
        for part in (run, folder / "validation", folder / "with_gwas"):
            (part / MANIFEST).unlink()
        for path in list(run.iterdir()):
            path.rename(folder / path.name)
        run.rmdir()
        for model, place in ((trained, ""), (informed, "with_gwas")):
            people, chosen_options = model.study.cohort, model.study.options
            record_people(people, [final / "data/cohort.bed"], chosen_options, folder / place, final / place)
    result = DemoResult(trained.study, [cohort.prefix], final)
    assert isinstance(validation, ValidateResult)
    result.validation, validation.out = validation, final / "validation"
    result.with_gwas, informed.out = informed, final / "with_gwas"
    return result
