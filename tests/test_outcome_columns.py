"""Measurements and times as users' tables hold them."""

import numpy as np
import polars as pl
import pytest

import genorisk
from genorisk import InputError
from genorisk.inputs.cohort import load_cohort
from genorisk.options.training import TrainOptions

from support import PLAIN, Plink, read_tsv, reference_case
from support_traits import EVERY_OUTCOME, MEASURE, OPTIONS, other_outcomes

DATA, TABLE = reference_case()
N, RANDOM = 500, np.random.default_rng(0)
TRAITS = {
    "ldl": RANDOM.normal(140, 30, N).round(1),
    "triglycerides": np.exp(RANDOM.normal(5, 0.8, N)).round(1),
    "cigarettes": RANDOM.geometric(0.15, N) - 1.0,
    "z": RANDOM.normal(size=N).round(3),
}
EVENT, THREE = RANDOM.integers(0, 2, N), RANDOM.integers(0, 3, N)
YEARS, AGE = RANDOM.exponential(5, N).round(2) + 0.01, RANDOM.uniform(40, 70, N).round(1)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    return DATA.write(tmp_path_factory.mktemp("case") / "case")


@pytest.fixture
def read(prefix, tmp_path):
    """The cohort of a table's column `y`, with `t` as its time and `a` as its entry if it has those."""

    def cohort(columns, separator="\t", **options):
        table = pl.DataFrame({name: list(map(str, values)) for name, values in columns.items()})
        table.with_columns(TABLE["IID"]).write_csv(tmp_path / "table.txt", separator=separator)
        named = {option: name for option, name in (("time", "t"), ("entry", "a")) if name in columns}
        return load_cohort([prefix], TrainOptions.of({"pheno": tmp_path / "table.txt", "trait": "y"} | named | options))

    return cohort


def starting(values, *first):
    return [*first, *values[len(first) :]]


def losses(cohort):
    return {loss.reason: loss.people for loss in cohort.ledger.losses}


@pytest.mark.parametrize(
    ("trait", "codes"),
    [
        ("ldl", [9999]),
        ("ldl", [9999] * 90),
        ("ldl", [999] * 15 + [-99] * 15),
        ("ldl", [-1] * 10 + [-3]),
        ("ldl", [130_000, 95_000]),
        ("triglycerides", [99999]),
        ("triglycerides", [999] * 20),
        ("triglycerides", [-99]),
        ("cigarettes", [-10, -3, -1, -1]),
        ("z", [-99, 999.9]),
        ("z", [-9] * 5),
    ],
)
def test_codes_for_missing_and_other_units_are_left_out_and_counted(read, trait, codes):
    cohort = read({"y": starting(TRAITS[trait], *codes)})
    assert np.flatnonzero(~cohort.included).tolist() == list(range(len(codes)))
    assert sum(losses(cohort).values()) == len(codes)


REAL = {
    "a long tail": lambda random: np.exp(random.normal(0, 2, N)).round(3),
    "mostly zero": lambda random: np.where(random.random(N) < 0.9, 0, np.exp(random.normal(4, 1.5, N))).round(1),
    "whole and negative": lambda random: random.normal(-8, 3, N).round(),
    "just passing zero": lambda random: np.maximum(random.normal(5, 4, N).round(), -3),
    "around 99": lambda random: random.normal(99, 2.5, N).round(),
    "a ceiling at 99": lambda random: np.minimum(random.normal(90, 10, N).round(), 99),
}


@pytest.mark.parametrize("shape", REAL)
def test_real_values_are_kept_however_they_are_spread(read, shape):
    for seed in range(4):
        values = REAL[shape](np.random.default_rng(seed))
        cohort = read({"y": values})
        assert cohort.included.all() and np.array_equal(cohort.outcome.measured, values)


def test_minus_nine_is_a_value_only_while_it_is_as_common_as_its_neighbours(read):
    values = np.random.default_rng(1).normal(-5, 3, N).round(2)
    assert read({"y": starting(values, "-9.00")}).included.all()
    assert losses(read({"y": starting(values, *[-9] * 40)})) == {"no value for the outcome": 40}


def test_decimal_commas_a_few_numbers_and_a_fam(read, tmp_path):
    commas = [str(value).replace(".", ",") for value in TRAITS["ldl"]]
    assert np.array_equal(read({"y": commas}, ";").outcome.measured, TRAITS["ldl"])
    with pytest.raises(InputError, match="--outcome quantitative"):
        read({"y": THREE})
    assert np.array_equal(read({"y": THREE}, outcome="quantitative").outcome.measured, THREE)
    fam = np.c_[DATA.fam[:, :5], list(map(str, starting(TRAITS["z"], -9, 0, 1, 2)))]
    cohort = load_cohort([Plink(DATA.calls, DATA.bim, fam).write(tmp_path / "measured")], TrainOptions())
    np.testing.assert_array_equal(cohort.outcome.measured, starting(TRAITS["z"], np.nan, 0, 1, 2))


@pytest.mark.parametrize(
    ("labels", "options"),
    [
        ((0, 1, 2), {"competing": 2}),
        ((0, 2, 1), {"competing": 1, "case": 2}),
        (("Censored", "MI", "death"), {"competing": "death"}),
        (("alive", "dead", "alive"), {}),
        ((1, 2, 1), {}),
    ],
)
def test_events_as_codes_or_words(read, labels, options):
    cohort = read({"y": np.array(labels)[THREE], "t": YEARS}, **options)
    assert np.array_equal(cohort.outcome.event, THREE == 1)
    assert cohort.outcome.competing.sum() == ((THREE == 2).sum() if options else 0)
    assert any(f"marked {labels[1]}" in note for note in cohort.ledger.notes)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"y": THREE}, "--competing"),
        ({"t": [f"2015-0{1 + i % 9}-12" for i in range(N)]}, "holds dates"),
        ({"t": [f"12/0{1 + i % 9}/2015" for i in range(N)]}, "holds dates"),
        ({"t": 20150101 + 100 * THREE}, "holds dates"),
        ({"t": 2005 + YEARS.round()}, "holds dates"),
        ({"t": -YEARS}, "0 or less"),
        ({"t": np.where(EVENT, YEARS.astype(str), "NA")}, "without the event have no t"),
        ({"a": AGE}, "on one scale"),
    ],
)
def test_times_that_cannot_be_follow_up_are_refused(read, columns, message):
    with pytest.raises(InputError, match=message):
        read({"y": EVENT, "t": YEARS} | columns)


def test_people_who_were_ill_before_entry_or_never_followed_are_counted(read):
    event = starting(EVENT, 1, 1, 1, 0)
    expected = {"had the event before entry": 3, "no follow-up after entry": 1}
    assert losses(read({"y": event, "t": starting(YEARS, -2.5, -0.1, 0, 0)})) == expected
    assert losses(read({"y": event, "t": starting(AGE + YEARS, 30, 35, AGE[2], 39), "a": AGE})) == expected
    assert losses(read({"y": event, "t": starting(YEARS, *[9999] * 6, -9)})) == {"no value for the outcome": 7}


def test_ranks_make_the_weights_blind_to_a_traits_scale(prefix):
    table = other_outcomes(TABLE).with_columns(skewed=(pl.col("level") / 4).exp())
    results = genorisk.train(prefix, pheno=table, trait="level,skewed", rank_normalise=True, **PLAIN)
    assert np.corrcoef([result.study.fit.outcome.values for result in results.values()])[0, 1] > 0.995
    assert np.corrcoef([result.predictions["score"] for result in results.values()])[0, 1] > 0.95
    assert results["skewed"].predictions["prediction_low"].min() >= 0


@EVERY_OUTCOME
def test_keep_qc_subgroups_export_and_an_external_cohort(cohort, tmp_path, outcome):
    data, measure = Plink.read(cohort.prefix), MEASURE[outcome]
    other_outcomes(read_tsv(cohort.pheno)).write_csv(pheno := tmp_path / "table.csv")
    kept = np.arange(900) % 3 > 0
    options = {"pheno": pheno, "keep": data.list_people(kept, tmp_path / "keep"), "pcs": 0, **OPTIONS[outcome]}
    assert genorisk.qc(cohort.prefix, **options).metrics["people"]["left_out"][0]["people"] == 300
    others = data.people(~kept).write(tmp_path / "others")
    options |= {"method": "lasso", "top": 25, "folds": 3, "by": "sex", "covariates": "age"}
    result = genorisk.compare(cohort.prefix, external=others, external_pheno=pheno, **options)
    assert (
        sum(group["test"]["n"] for group in result.metrics["subgroups"].values()) == result.metrics["test"]["n"] == 120
    )
    validated = genorisk.validate(result.model, others, pheno=pheno, pcs=0, **OPTIONS[outcome]).metrics["test"]
    assert validated[measure] == pytest.approx(result.table[f"external_{measure}"].max())
    genorisk.export(result.model, out=tmp_path / "weights.txt")
    scores = [
        genorisk.predict(model, others, min_coverage=0).scores["score"]
        for model in (result.model, tmp_path / "weights.txt")
    ]
    assert np.corrcoef(scores)[0, 1] > 0.999
