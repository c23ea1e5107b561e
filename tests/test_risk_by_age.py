"""Absolute risk from a population's rates, and the tables that give them."""

import json

import numpy as np
import pytest

from genorisk.errors import InputError
from genorisk.formats.tables.rates import read_rates
from genorisk.ledger import Ledger
from genorisk.outcomes.hazards import Hazard, event_risk
from genorisk.outcomes.risk_by_age import RelativeRisks, RiskByAge

from support import FROZEN

ICARE = json.loads((FROZEN / "icare.json").read_text())
INCIDENCE, MORTALITY = (Hazard(list(range(91)), ICARE[name]) for name in ("incidence", "mortality"))


def test_risks_agree_with_icare():
    population = RelativeRisks(np.array(ICARE["population"]), np.ones(len(ICARE["population"])))
    own, age, horizon = np.array(ICARE["people"]).T
    risks = RiskByAge.of(INCIDENCE, MORTALITY, population).risk(own, age, age + horizon)
    assert risks == pytest.approx(ICARE["weekly"], rel=1e-3)
    # iCARE's usual steps overstate a risk by half a year's hazards: under 1% at 50, and nearly 4% at 80.
    assert risks == pytest.approx(ICARE["yearly"], rel=0.04)


@pytest.mark.parametrize("effect", [0, 0.5, 1.5])
def test_the_populations_mean_risk_is_the_tables(effect):
    population = RelativeRisks.normal(effect)
    by_age = RiskByAge.of(INCIDENCE, MORTALITY, population)
    still_well = population.shares * np.exp(-by_age.baseline.cumulative(60) * np.exp(population.log_values))
    mean = np.average(by_age.risk(population.log_values, 60, 85), weights=still_well)
    assert mean == pytest.approx(event_risk(INCIDENCE, MORTALITY, start=60, end=85, hazard_ratio=1), rel=1e-4)


def test_a_curve_rises_from_zero_stays_below_one_and_stops_with_the_table():
    by_age = RiskByAge.of(INCIDENCE, MORTALITY, RelativeRisks.normal(0.5))
    curves = by_age.risk(np.array([[0], [9], [np.nan]]), 49.5, np.array([49.5, 60, 90, 90.5]))
    assert (curves[:2, 0] == 0).all() and (np.diff(curves[:2, :3]) >= 0).all() and curves[1, 2] < 1
    assert np.isnan(curves[:, 3]).all() and np.isnan(curves[2]).all()


def read(tmp_path, text, kind="incidence"):
    (tmp_path / "rates.txt").write_text(text.replace("|", "\n") + "\n")
    return read_rates(tmp_path / "rates.txt", kind, Ledger())


@pytest.mark.parametrize(
    "text",
    [
        "age,rate|50,0.001|55,0.002|60,0.004",
        "age,rate|60-64,0.004|50-54,0.001|55-59,0.002|All ages,0.003",
        "age,rate|45,|50,0.001|55,0.002|60,0.004|65,NA",
        'Age group,Cases,"Rate per 100,000"|50 to 54 years,7,100|55 to 59 years,9,200|60 to 64 years,8,400',
        "age_from;age_to;incidence/1000;mortality/1000|50;55;1,0;7|55;60;2,0;8|60;65;4,0;9",
        "start_age end_age rate_per_year|50 54 0.001|55 59 0.002|60 64 0.004",
        "age\trate_per_100k\trate_se|[50,55)\t100\t1|[55,60)\t200\t1|[60,65)\t400\t1",
    ],
)
def test_one_table_of_rates_written_many_ways(tmp_path, text):
    rates = read(tmp_path, text)["everyone"]
    assert rates.edges == [50, 55, 60, 65] and rates.rates == pytest.approx([0.001, 0.002, 0.004])


@pytest.mark.parametrize(
    "text",
    [
        "sex,age,rate|M,<85,0.01|F,<85,0.02|M,85+,0.03|F,85+,0.04|Both,85+,0.035",
        "age,sex,rate|0-84,1,0.01|0-84,2,0.02|85 and over,1,0.03|85 and over,2,0.04",
        "Age Female Male Total|0-84 0.02 0.01 0.015|85+ 0.04 0.03 0.035",
        "Age,Male cases,Female cases,Male rate (%),Female rate (%)|0-84,5,6,1,2|85+,7,8,3,4",
    ],
)
def test_rates_by_sex(tmp_path, text):
    edges = [0, 85, 100]
    assert read(tmp_path, text) == {"male": Hazard(edges, [0.01, 0.03]), "female": Hazard(edges, [0.02, 0.04])}


def test_a_life_tables_chances_become_rates(tmp_path):
    rates = read(tmp_path, "age,qx|70,0.1|75,0.2", "mortality")["everyone"]
    assert np.exp(-rates.cumulative(80)) == pytest.approx(0.9 * 0.8)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("age,rate|50,120|51,130", "unit of column rate is unclear"),
        ("age,rate|50,0.3|51,0.4", "unit of column rate is unclear"),
        ("age,annual rate|50,120|51,130", "spare nobody"),
        ("start_age,end_age,rate|50,55,0.01|55,60,0.02", "iCARE's columns"),
        ("age,rate|50,0.001|51,0.001|53,0.001", "gap or overlap"),
        ("age,rate|49,0.001|50,0.001|55,0.001", "mixes single ages"),
        ("age,rate|42,0.001|47,0.001", "gap or overlap"),
        ("age,rate|50-59,0.001|55-64,0.001", "gap or overlap"),
        ("age,year,rate|50,2001,0.001|50,2002,0.001", "two rates"),
        ("age,rate|50,0.001|51,|52,0.001", "line 3: the rate"),
        ("age,rate|50,0.001|51,-0.001", "line 3: the rate"),
        ("age,rate|0-4,0.001|05-Sep,0.001", "into a date"),
        ("age,sex,rate|50,0,0.001|50,1,0.001", "unclear who is male"),
        ("age,crude rate,smoothed rate|50,0.001,0.002", "which column"),
        ("age,mortality|50,0.001", "which column"),
        ("50,0.001|51,0.002", "needs a header"),
        ("age,rate", "no rate above 0"),
    ],
)
def test_unclear_rates_are_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)
