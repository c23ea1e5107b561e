"""Measures and calibrations of traits and of time to event. `benchmarks/calibration.py` counts coverage."""

import json
from dataclasses import asdict, replace

import numpy as np
import pytest

from genorisk.errors import InputError
from genorisk.model.calibration import RiskRequest
from genorisk.outcomes import Predictions
from genorisk.outcomes.evaluation import evaluate
from genorisk.outcomes.predictions import Z95
from genorisk.outcomes.survival.concordance import c_index
from genorisk.outcomes.survival.horizon import AtHorizon

from support import FROZEN
from support_outcomes import HORIZON, followed, frozen_cohort, measured

NOTHING, TEN_YEARS = RiskRequest(), RiskRequest(horizon=HORIZON)
BOTH = pytest.mark.parametrize("draw", [measured, followed])


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def test_survival_measures_agree_with_r_and_lifelines():
    frozen, predictions = json.loads((FROZEN / "survival.json").read_text()), frozen_cohort()
    outcome, measures = predictions.outcome, predictions.outcome.measures
    share, of_share = c_index(outcome, predictions.score, predictions.fold)
    effect, fate = measures.effect(predictions), AtHorizon.of(outcome, HORIZON)
    incidence, of_incidence = fate.mean(fate.case)
    since_entry = replace(outcome, time=outcome.time - outcome.entry, entry=0 * outcome.entry)
    assert frozen == pytest.approx(
        {
            "c_index": share,
            "c_error": np.linalg.norm(of_share),
            "hazard_ratio": effect.per_sd.value,
            "baseline_drift_p": effect.tests["baseline_proportional_hazards_p"],
            "drift_p": effect.tests["proportional_hazards_p"],
            "incidence": incidence,
            "incidence_error": np.linalg.norm(of_incidence),
            "lifelines_c_index": measures.headline(since_entry, predictions.score),
        },
        rel=1e-5,
    )


def test_auc_at_the_horizon_is_what_it_would_be_without_censoring(rng):
    people = followed(rng, 40_000)
    risk, fate = people.true_risk, AtHorizon.of(people.outcome, HORIZON)
    risk_sorted = np.sort(risk)
    controls_below = (np.cumsum(1 - risk_sorted) - (1 - risk_sorted) / 2) / (1 - risk).sum()
    area, influence = fate.auc(risk)
    assert area == pytest.approx(np.average(controls_below, weights=risk_sorted), abs=3 * np.linalg.norm(influence))


def test_an_effect_that_fades_is_seen(rng):
    people = followed(rng, 4000)
    late = people.outcome.time > 5
    score = people.score.copy()
    score[late] = rng.permutation(score[late])
    people = replace(people, score=score)
    evaluation = evaluate(people.judging(people, TEN_YEARS))
    periods = evaluation.tables["periods"]
    assert evaluation.effect.tests["proportional_hazards_p"] < 1e-4 and periods["low"][0] > periods["high"][-1]


def test_quantitative_measures_agree_with_leaving_each_person_out(rng):
    predictions = measured(rng, 400, skewed=True).judging(measured(rng, 500, skewed=True), NOTHING)

    def figures(kept):
        values, (linear, baseline) = predictions.outcome.values[kept], predictions.linear[:2, kept]
        r2, baseline_r2 = (1 - np.mean((values - own) ** 2) / values.var() for own in (linear, baseline))
        return r2, r2 - baseline_r2, np.cov(values, linear)[0, 1] / linear.var(ddof=1)

    evaluation, everyone = evaluate(predictions), np.arange(400)
    own = [evaluation.test.headline, evaluation.gain.headline, evaluation.test.calibration_slope]
    jackknife_errors = np.sqrt(399) * np.std([figures(everyone != person) for person in everyone], axis=0)
    assert [figure.value for figure in own] == pytest.approx(figures(everyone))
    widening = np.array([figure.high - figure.low for figure in own]) / (2 * Z95 * jackknife_errors)
    assert ((widening > 0.9) & (widening < 1.2)).all()  # A long tail leaves few degrees of freedom.


@BOTH
def test_copies_of_a_person_add_no_precision_once_they_are_a_family(draw, rng):
    alone = draw(rng, 600).judging(draw(rng, 1000), NOTHING)
    copies = np.repeat(np.arange(600), 4)
    widths = []
    for evaluation in (evaluate(alone), evaluate(replace(alone.take(copies), family=copies))):
        figures = [*evaluation.test.estimates.values(), evaluation.gain.headline, evaluation.effect.per_sd]
        widths.append([figure.high - figure.low for figure in figures if figure is not evaluation.test.loglik])
    assert widths[1] == pytest.approx(widths[0], rel=0.1)


@BOTH
def test_folds_with_a_useless_constant_model_show_no_skill(draw, rng):
    parts = [draw(rng, 150).judging(draw(rng, 300), NOTHING) for _ in range(4)]
    parts = [
        replace(part, score=0 * part.score, linear=0 * part.linear + rng.normal() / 50, risk=None) for part in parts
    ]
    evaluation = evaluate(Predictions.pooled(parts))
    assert evaluation.test.headline.low <= parts[0].outcome.measures.chance <= evaluation.test.headline.high
    assert evaluation.gain.headline.value == 0 and evaluation.gain.headline_p is None
    assert not evaluation.effect.per_sd.defined and not evaluation.test.calibration_slope.defined
    assert evaluation.tables["calibration"].is_empty() and evaluation.tables["quantiles"].is_empty()
    json.dumps(evaluation.as_json(), allow_nan=False)


@BOTH
@pytest.mark.parametrize("n", [30, 2000])
def test_tables_show_no_single_person(draw, n, rng):
    tables = evaluate(draw(rng, n).judging(draw(rng, 1000), NOTHING)).tables
    assert all(table["n"].min() >= 5 for table in tables.values() if "n" in table and len(table))
    assert len(tables["quantiles"]) == (3 if n == 30 else 7)


def test_a_skewed_traits_interval_holds_on_both_sides_and_at_both_ends(rng):
    training, new = (measured(rng, n, skewed=True) for n in (5000, 20_000))
    fitted = training.fitted()
    columns = training.outcome.calibrate(fitted, NOTHING).columns(new.modelled(fitted.weights), NOTHING)
    below, above = new.outcome.values < columns["prediction_low"], new.outcome.values > columns["prediction_high"]
    assert [below.mean(), above.mean()] == pytest.approx([0.025, 0.025], abs=0.007)
    outside = (below | above)[np.argsort(columns["prediction"])]
    assert [outside[:2000].mean(), outside[-2000:].mean()] == pytest.approx([0.05, 0.05], abs=0.025)


def test_a_model_of_ranks_predicts_the_mean_on_the_traits_own_scale(rng):
    training, new = (replace(people := measured(rng, n, skewed=True), score=people.score / 72) for n in (5000, 2000))
    outcome = replace(training.outcome, rank_normalise=True).scaled_on(np.arange(5000), np.ones((5000, 1)))
    fitted = replace(training, outcome=outcome).fitted()
    columns = outcome.calibrate(fitted, NOTHING).columns(new.modelled(fitted.weights), NOTHING)
    true_mean = 100 * np.exp((0.5 * new.score * 72 / 30 + 0.03 * (new.age - 55)) / 2 + 1 / 8)
    assert np.abs(columns["prediction"] / true_mean - 1).mean() < 0.03


@pytest.mark.parametrize("design", [{}, {"on_age_scale": True}, {"visits": 2}], ids=str)
def test_ten_year_risks_are_right_overall_in_the_top_tenth_and_among_the_old(design, rng):
    training, new = followed(rng, 30_000, **design), followed(rng, 3000, **design)
    fitted = training.fitted()
    risk = training.outcome.calibrate(fitted, TEN_YEARS).risk(new.modelled(fitted.weights), TEN_YEARS)
    for group in (risk > 0, risk > np.quantile(risk, 0.9), new.age > 70):
        assert risk[group].mean() == pytest.approx(new.true_risk[group].mean(), rel=0.06)


def test_no_risk_beyond_the_follow_up(rng):
    people = followed(rng, 2000, on_age_scale=True)
    fitted = people.fitted()
    calibration = people.outcome.calibrate(fitted, NOTHING)
    others = replace(people, age=np.r_[20, 55, 88, np.nan], score=np.zeros(4)).modelled(fitted.weights)
    assert calibration.horizon == 10 and np.isnan(calibration.risk(others, NOTHING)).tolist() == [
        True,
        False,
        True,
        True,
    ]
    with pytest.raises(InputError, match="beyond the model's follow-up"):
        calibration.risk(others, RiskRequest(horizon=60))
    with pytest.raises(InputError, match="beyond the follow-up"):
        people.outcome.calibrate(fitted, RiskRequest(horizon=20))


def test_a_horizon_in_years_is_not_taken_for_days(rng):
    people = followed(rng, 2000)
    in_days = replace(people.outcome, time=people.outcome.time * 365)
    with pytest.raises(InputError, match="not in years"):
        in_days.calibrate(people.fitted(), TEN_YEARS)


def test_a_baseline_hazard_holds_nobodys_time(rng):
    people = followed(rng, 500)
    calibration = people.outcome.calibrate(people.fitted(), TEN_YEARS)
    for hazard, events in (
        (calibration.baseline, people.outcome.event),
        (calibration.competing.baseline, people.outcome.competing),
    ):
        assert np.histogram(people.outcome.time[events], hazard.edges)[0].min() >= 10
        assert np.array_equal(np.round(hazard.edges, 1), hazard.edges)
    assert calibration.is_sound() and json.dumps(asdict(calibration), allow_nan=False)
