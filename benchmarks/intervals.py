"""How often the 95% intervals hold the truth: `python benchmarks/intervals.py [REPEATS]`.

Each repeat draws 600 people from one population and trains twice: with a held-out set, and with
five outer folds. The truth is the fitted models' AUC in 20,000 other people (for outer folds, the
mean of the five models').
"""

import sys

import numpy as np

import genorisk
from genorisk.fitting.fit import fit
from genorisk.fitting.predicting import build_model
from genorisk.model import RiskRequest
from genorisk.outcomes.binary.discrimination import auc, delong
from genorisk.outcomes.predictions import Z95
from genorisk.studies.holdout import outer_splits

from harness import WORK

SCENARIOS = {
    "no signal": {"causal": 0},
    "weak": {"causal": 40, "heritability": 0.3},
    "strong": {"causal": 8, "heritability": 0.4},
}
RECIPE = {
    "method": "lasso",
    "top": "10,100",
    "folds": 3,
    "pcs": 0,
    "relatives": "ignore",
    "covariates": "age",
    "threads": 1,
}


def main(repeats: int) -> None:
    print(
        "| Signal | Held-out AUC | Held-out gain | Outer-fold AUC | Outer-fold gain | Outer folds, uncorrected |\n"
        + "|---" * 6
        + "|"
    )
    for name, disease in SCENARIOS.items():
        disease |= {"variants": 500, "covariates": 1, "force": True, "threads": 1}
        large = genorisk.simulate(out=WORK / "coverage-large", cases=10_000, controls=10_000, draw=1000, **disease)
        status, age = np.loadtxt(large.pheno, skiprows=1, usecols=(2, 3)).T

        def truth(model: genorisk.RiskModel, large=large, status=status - 1, age=age) -> np.ndarray:
            score = genorisk.predict(model, large.prefix, min_coverage=0, threads=1).scores["score"].to_numpy()
            area = auc(status, score + model.covariate_weights[0] * age)
            return np.array([area, area - auc(status, age)])

        covered = []
        for draw in range(1, repeats + 1):
            small = genorisk.simulate(out=WORK / "coverage", cases=300, controls=300, draw=draw, **disease)
            single = genorisk.train(small.prefix, covar=small.pheno, test_fraction=0.3, **RECIPE)
            nested = genorisk.train(small.prefix, covar=small.pheno, outer_folds=5, **RECIPE)
            cohort, options, tested = nested.study.cohort, nested.study.options, nested.study.tested
            of_folds = np.mean(
                [
                    truth(build_model(fit(cohort, split.training, options, RiskRequest())))
                    for split in outer_splits(cohort, 5, options)
                ],
                axis=0,
            )
            intervals = [run.metrics[part]["auc_ci"] for run in (single, nested) for part in ("test", "gain")]
            (area,), ((variance,),) = delong(tested.outcome.status, tested.linear[0], tested.fold)
            intervals.append(area + Z95 * np.sqrt(variance) * np.array([-1, 1]))
            truths = [*truth(single.model), *of_folds, of_folds[0]]
            covered.append(
                [low - 1e-9 <= value <= high + 1e-9 for value, (low, high) in zip(truths, intervals, strict=True)]
            )
        print("|", " | ".join([name, *(f"{share:.0%}" for share in np.mean(covered, axis=0))]), "|", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 200)
