"""`risk` from a case-control model: what it takes from the study, and what from the population."""

import json

import numpy as np
import polars as pl
import pytest

import genorisk
from genorisk.errors import InputError
from genorisk.model import Covariate
from genorisk.outcomes.binary.recruitment import set_by_recruitment

from support import FROZEN

QUICK = {"method": "lasso", "top": "20", "folds": 3, "pcs": 0, "relatives": "ignore", "threads": 1}
PREVALENCE = 0.1


@pytest.fixture(scope="module")
def people(cohort):
    """The cohort's table, as if its cases had been recruited ten years younger than its controls."""
    table = pl.read_csv(cohort.pheno, separator="\t", schema_overrides={"FID": pl.String, "IID": pl.String})
    table = table.with_columns(case=pl.col("status") == pl.col("status").max())
    age = np.random.default_rng(1).normal(60, 7, len(table)) - 10 * table["case"].to_numpy()
    return table.with_columns(age=age.round(1), sex=pl.Series(["male", "female"] * (len(table) // 2)))


@pytest.fixture(scope="module")
def model(cohort, people):
    options = {"trait": "status", "covariates": "age,sex", "prevalence": PREVALENCE}
    result = genorisk.train(cohort.prefix, pheno=people, **options, **QUICK)
    assert any("leaves out the effects of age, sex" in note for note in result.metrics["notes"])
    return result.model


@pytest.fixture
def rates(tmp_path):
    """Men fall ill at 1% a year from 60, women at half that, and the young at a tenth of that."""
    (tmp_path / "incidence.csv").write_text("age,male,female\n0-59,0.001,0.0005\n60-99,0.01,0.005\n")
    (tmp_path / "mortality.csv").write_text("age,rate per 1000\n0-59,0\n60-99,20\n")
    return {"incidence": tmp_path / "incidence.csv", "mortality": tmp_path / "mortality.csv"}


def population_mean(values, people, prevalence=PREVALENCE):
    return prevalence * values.filter(people["case"]).mean() + (1 - prevalence) * values.filter(~people["case"]).mean()


def test_risk_does_not_follow_the_ages_of_recruitment_unless_the_user_vouches(model, cohort, people):
    def predicted(age, **options):
        return genorisk.predict(model, cohort.prefix, covar=people.with_columns(age=age), **options)

    young, old = predicted(45.0), predicted(68.0)
    assert young.scores["risk"].equals(old.scores["risk"]) and "leaves out the effects of age" in old.summary()
    assert (young.scores["study_probability"] > old.scores["study_probability"]).all()
    assert population_mean(old.scores["risk"], people) == pytest.approx(PREVALENCE, rel=0.15)
    assert predicted(45.0, prevalence=0.02).scores["risk"].mean() < young.scores["risk"].mean() / 2
    young, old = (predicted(age, trust_age_sex=True).scores["risk"] for age in (45.0, 68.0))
    assert (young > old).all()


def test_a_sample_of_the_population_keeps_its_effect_of_age(cohort, people):
    options = {"trait": "status", "covariates": "age", "prevalence": 0.45}
    rows = genorisk.train(cohort.prefix, pheno=people, **options, **QUICK).predictions
    assert np.corrcoef(rows["risk"], rows["study_probability"])[0, 1] > 0.99


def test_a_released_model_leaves_out_age_and_takes_sex_from_its_strata():
    folder = FROZEN / "model"
    table = pl.read_csv(folder / "people.tsv", separator="\t", infer_schema=False)

    def risk(**columns):
        options = {"covar": table.with_columns(**columns), "prevalence": "1=0.02,2=0.01"}
        return genorisk.predict(folder / "version1.genorisk", folder / "people", **options).scores["risk"].drop_nulls()

    assert risk(age=45).equals(risk(age=65))
    assert (risk(sex=1) / risk(sex=2)).median() == pytest.approx(2, rel=0.1)


@pytest.mark.parametrize(
    ("names", "is_age_or_sex"),
    [
        ("age AGE2 age_sq AgeAtRecruitment baseline.age agegroup birth_year YOB p21022 Sex gender is_male", True),
        ("stage dosage agent bmi birth_weight age_at_menarche maternal_age treatment pc31", False),
    ],
)
def test_age_and_sex_are_known_by_their_names(names, is_age_or_sex):
    found = set_by_recruitment([Covariate(name) for name in names.split()], [])
    assert found == (names.split() if is_age_or_sex else [])


@pytest.mark.parametrize(("sex", "rate"), [("male", 0.01), ("female", 0.005)])
def test_the_populations_mean_risk_is_that_of_the_rates(model, cohort, people, rates, sex, rate):
    table = people.with_columns(age=60, sex=pl.lit(sex))
    result = genorisk.predict(model, cohort.prefix, covar=table, horizon=5, **rates)
    expected = rate / (rate + 0.02) * -np.expm1(-5 * (rate + 0.02))
    at_65 = result.by_age.filter(age=65)
    assert at_65["population_risk"].to_numpy() == pytest.approx(expected) and at_65["risk"].equals(
        result.scores["risk"].drop_nulls()
    )
    # Those at the highest risk are the likeliest to have fallen ill before 60, and are not of this population.
    newborn = {"covar": table.with_columns(start=0), "age": "start", "horizon": 60}
    from_birth = genorisk.predict(model, cohort.prefix, **newborn, **rates)
    still_well = 1 - from_birth.scores["risk"]
    mean = population_mean(result.scores["risk"] * still_well, people) / population_mean(still_well, people)
    assert mean == pytest.approx(expected, rel=0.15)


def test_curves_are_written_and_nobody_gets_a_risk_beyond_the_rates(model, cohort, people, rates, tmp_path):
    table = people.with_columns(years=pl.Series([95.0, None, *[52.5] * (len(people) - 2)]))
    out, options = tmp_path / "scores.tsv", {"covar": table, "age": "years"}
    result = genorisk.predict(model, cohort.prefix, out=out, **options, **rates)
    assert result.scores["risk"][:3].is_null().to_list() == [True, True, False]
    assert "1 person has no years" in result.summary() and "1 person has no risk: the rates" in result.summary()
    curve = result.by_age.filter(IID=result.scores["IID"][2])
    assert curve["age"].to_list() == list(range(55, 101, 5)) and (curve["risk"].diff().drop_nulls() > 0).all()
    assert (tmp_path / "scores.by_age.tsv").exists()
    genorisk.predict(model, cohort.prefix, out=out, covar=table, force=True)
    assert not (tmp_path / "scores.by_age.tsv").exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"incidence": None, "mortality": None, "horizon": 10}, "needs population rates"),
        ({"incidence": None}, "Give --incidence too"),
        ({"prevalence": 0.1}, "Leave out --prevalence"),
        ({"age": "days"}, "no age in years"),
        ({"horizon": 80}, "nobody's next 80 years"),
        ({"odds_ratio_per_sd": 1.5}, "one published score"),
    ],
)
def test_impossible_requests_are_refused(model, cohort, people, rates, change, message):
    table = people.with_columns(days=pl.col("age") * 365)
    with pytest.raises(InputError, match=message):
        genorisk.predict(model, cohort.prefix, covar=table, **rates | change)


def test_penncaths_young_cases_do_not_make_youth_a_risk(public):
    folder = public / "cohorts" / "penncath"
    table = {"pheno": folder / "penncath_clinical.csv", "id_column": "FamID"}
    options = {"trait": "CAD", "covariates": "age,sex", "prevalence": 0.06}
    rows = genorisk.train(folder / "penncath_lite", **table, **options, **QUICK).predictions
    ages = pl.read_csv(table["pheno"], null_values="NA", schema_overrides={"FamID": pl.String})
    rows = rows.join(ages, left_on=pl.col("FID").str.strip_chars('"'), right_on="FamID")
    young, old = rows.filter(pl.col("age") < 45), rows.filter(pl.col("age") > 68)
    assert young["study_probability"].mean() > 2 * old["study_probability"].mean()
    assert young["risk"].mean() == pytest.approx(old["risk"].mean(), rel=0.2)


def test_a_published_score_gives_the_risks_of_icares_own_example(public):
    folder = public / "rates"
    snps, profiles = (
        pl.read_csv(folder / name) for name in ("breast_cancer_72_snps_info.csv", "query_snp_profile.csv")
    )
    sites = pl.DataFrame({"chrom": "1", "pos": 10**7 + 2 * 10**6 * np.arange(len(snps)), "id": snps["snp_name"]})
    sites = sites.with_columns(allele=pl.lit("A"), other=pl.lit("G"))
    weights, frequency = snps["snp_odds_ratio"].log(), snps["snp_freq"]
    calls = profiles[snps["snp_name"].to_list()].cast(float).to_numpy()
    genotypes = genorisk.from_arrays(calls, variants=sites, people=profiles["id"].to_list())
    options = {
        "covar": pl.DataFrame({"IID": profiles["id"], "age": 50}),
        "incidence": folder / "age_specific_breast_cancer_incidence_rates.csv",
        "mortality": folder / "age_specific_all_cause_mortality_rates.csv",
        "horizon": 30,
    }
    score, sd = (
        sites.with_columns(weight=weights, frequency=frequency),
        (2 * frequency * (1 - frequency) * weights**2).sum() ** 0.5,
    )
    expected = json.loads((folder / "bpc3_snp_only_with_profile.json").read_text())["risks"]
    for effect in ("weights", np.exp(sd)):
        risks = genorisk.predict(score, genotypes, odds_ratio_per_sd=effect, **options).scores["risk"]
        assert risks.to_numpy() == pytest.approx(expected, rel=0.03)
