"""Whether intervals cover and risks are right, for measurements and time to event.

    PYTHONPATH=tests python benchmarks/calibration.py [REPEATS]

The score is given, so this tries the measures and calibrations alone, and can afford many repeats. The truth of a
test figure is its value in 400,000 people, and that of a risk is known from the simulation.
"""

import sys
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np

from genorisk.model.calibration import RiskRequest
from genorisk.outcomes import Predictions, fit_regression
from genorisk.outcomes.predictions import BASELINE, MODEL

from harness import heading, row
from support_outcomes import HORIZON, followed, measured

TRAITS = {
    "normal, 300": (measured, 300),
    "normal, 60": (measured, 60),
    "no signal, 300": (partial(measured, effect=0), 300),
    "skewed, 300": (partial(measured, skewed=True), 300),
    "families of 4, 400": (partial(measured, family_size=4), 400),
}
COHORTS = {
    "time on study, 1,000": (followed, 1000),
    "time on study, 200": (followed, 200),
    "no signal, 1,000": (partial(followed, effect=0), 1000),
    "age scale, 1,000": (partial(followed, on_age_scale=True), 1000),
    "yearly visits, 1,000": (partial(followed, visits=1), 1000),
    "families of 4, 1,000": (partial(followed, family_size=4), 1000),
}


def estimates(predictions):
    measures = predictions.outcome.measures
    accuracy, effect = measures.accuracy(predictions, MODEL), measures.effect(predictions)
    figures = {name: value for name, value in accuracy.estimates.items() if name != "loglik"}
    figures |= {"gain": measures.difference(predictions, MODEL, BASELINE).headline, "per SD": effect.per_sd}
    return figures, effect.tests.get("proportional_hazards_p")


def coverage(scenarios, request, repeats, rng):
    for number, (name, (draw, size)) in enumerate(scenarios.items()):
        training = draw(rng, 3000)
        truth, _ = estimates(replace(draw(rng, 400_000).judging(training, request), family=None))
        if not number:
            heading("People", *truth, "proportional hazards kept")
        covered, kept = [], []
        for _ in range(repeats):
            figures, p = estimates(draw(rng, size).judging(training, request))
            covered.append([figures[key].low <= true.value <= figures[key].high for key, true in truth.items()])
            kept += [] if p is None else [p > 0.05]
        row(name, *(f"{share:.1%}" for share in np.mean(covered, axis=0)), f"{np.mean(kept):.1%}" if kept else "")
    print()


def outer_folds(repeats, rng):
    """Five folds of 600 people. Each fold's model is learnt from ten noisy copies of the score."""
    heading("Outer folds", "Headline measure", "Its gain")
    scenarios = {"measurement": measured, "time to event": followed}
    scenarios |= {f"{name}, no signal": partial(draw, effect=0) for name, draw in scenarios.items()}

    def design(people):
        return np.c_[people.modelled([0, 0]).design, people.score[:, None] + rng.normal(size=(len(people.score), 10))]

    for name, draw in scenarios.items():
        large, fold, covered = draw(rng, 20_000), np.arange(600) % 5, []
        large_design, measures = design(large), large.outcome.measures
        for _ in range(repeats):
            people, linear, truths = draw(rng, 600), np.empty((2, 600)), np.zeros(2)
            columns = design(people)
            for k, (which, width) in product(range(5), enumerate((12, 2))):
                weights = fit_regression(columns[fold != k, :width], people.outcome.take(fold != k)).weights
                linear[which, fold == k] = columns[fold == k, :width] @ weights
                truths[which] += measures.headline(large.outcome, large_design[:, :width] @ weights) / 5
            predictions = Predictions(np.arange(600), people.outcome, people.score, linear, fold)
            own, gain = measures.accuracy(predictions, MODEL), measures.difference(predictions, MODEL, BASELINE)
            pairs = zip((own.headline, gain.headline), (truths[0], truths[0] - truths[1]), strict=True)
            covered.append([figure.low <= truth <= figure.high for figure, truth in pairs])
        row(name, *(f"{share:.1%}" for share in np.mean(covered, axis=0)))
    print()


def persons_intervals(repeats, rng):
    heading("Trait, 1,000 training people", "Inside", "Below", "Above", "Inside, lowest tenth", "Inside, top tenth")
    for name, skewed, ranked in (("normal", False, False), ("skewed", True, False), ("skewed, ranks", True, True)):
        shares = []
        for _ in range(repeats):
            training, new = (measured(rng, size, skewed=skewed) for size in (1000, 2000))
            if ranked:
                training, new = (replace(people, score=people.score / 72) for people in (training, new))
                outcome = replace(training.outcome, rank_normalise=True).scaled_on(np.arange(1000), np.ones((1000, 1)))
                training = replace(training, outcome=outcome)
            fitted = training.fitted()
            columns = training.outcome.calibrate(fitted, RiskRequest()).columns(
                new.modelled(fitted.weights), RiskRequest()
            )
            below, above = (
                new.outcome.measured < columns["prediction_low"],
                new.outcome.measured > columns["prediction_high"],
            )
            inside = (~below & ~above)[np.argsort(columns["prediction"])]
            shares.append([inside.mean(), below.mean(), above.mean(), inside[:200].mean(), inside[-200:].mean()])
        row(name, *(f"{share:.1%}" for share in np.mean(shares, axis=0)))
    print()


def ten_year_risks(repeats, rng):
    heading(
        "Predicted over true risk, 4,000 training people", "Overall", "Top tenth", "Over 70", "Over 70, death ignored"
    )
    request = RiskRequest(horizon=HORIZON)
    for name in ("time on study, 1,000", "age scale, 1,000", "yearly visits, 1,000"):
        ratios = []
        for _ in range(repeats):
            training, new = (COHORTS[name][0](rng, 4000) for _ in range(2))
            fitted = training.fitted()
            calibration, own = training.outcome.calibrate(fitted, request), new.modelled(fitted.weights)
            risk, immortal = calibration.risk(own, request), replace(calibration, competing=None).risk(own, request)
            known, old = ~np.isnan(risk), new.age > 70
            groups = [(risk, known), (risk, risk > np.nanquantile(risk, 0.9)), (risk, old), (immortal, old)]
            ratios.append(
                [values[group & known].sum() / new.true_risk[group & known].sum() for values, group in groups]
            )
        cells = zip(np.mean(ratios, axis=0), np.std(ratios, axis=0), strict=True)
        row(name.split(",")[0], *(f"{mean:.3f} (SD {sd:.2f})" for mean, sd in cells))


if __name__ == "__main__":
    repeats, rng = int(sys.argv[1]) if len(sys.argv) > 1 else 400, np.random.default_rng(1)
    coverage(TRAITS, RiskRequest(), repeats, rng)
    coverage(COHORTS, RiskRequest(horizon=HORIZON), repeats, rng)
    outer_folds(repeats // 4, rng)
    persons_intervals(repeats // 2, rng)
    ten_year_risks(repeats // 5, rng)
