"""Arrays and tables in memory give what files give, and the scikit-learn estimator keeps the promises."""

import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import check_estimator

import genorisk
from genorisk import InputError

from support import PLAIN, independent_calls, reference_case
from support_traits import other_outcomes

DATA, TABLE = reference_case()
COPIES = np.where(DATA.calls == 3, np.nan, DATA.calls).T
NAMES, PEOPLE = DATA.bim[:, 1].tolist(), DATA.fam[:, 1].tolist()
VARIANTS = pd.DataFrame(DATA.bim, columns=["chrom", "id", "cm", "pos", "allele", "other"])
FRAME = pd.DataFrame(TABLE.to_dict(as_series=False)).drop(columns="FID").set_index("IID")
OPTIONS = {"trait": "status", "covariates": "age,sex", **PLAIN}


@pytest.fixture(scope="module")
def from_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    TABLE.write_csv(folder / "people.csv")
    return genorisk.train(DATA.write(folder / "case"), pheno=folder / "people.csv", **OPTIONS)


GENOTYPES = {
    "described": lambda: genorisk.from_arrays(COPIES, variants=VARIANTS, people=PEOPLE),
    "integers": lambda: genorisk.from_arrays(np.nan_to_num(COPIES, nan=-9).astype("i1"), variants=NAMES, people=TABLE),
    "pandas": lambda: pd.DataFrame(COPIES, PEOPLE, NAMES).astype("Int8"),
    "Polars": lambda: pl.DataFrame(COPIES, NAMES).fill_nan(None).with_columns(IID=pl.Series(PEOPLE)),
}


@pytest.mark.parametrize(("kind", "pheno"), list(zip(GENOTYPES, [TABLE, FRAME[::-1], FRAME, TABLE[::-1]], strict=True)))
def test_data_in_memory_give_the_model_that_files_give(from_files, kind, pheno, tmp_path):
    genotypes = GENOTYPES[kind]()
    result = genorisk.train(genotypes, pheno=pheno, out=tmp_path / "run", no_report=kind != "pandas", **OPTIONS)
    assert result.model.variants["id", "weight"].equals(from_files.model.variants["id", "weight"])
    assert result.model.terms == from_files.model.terms
    test = from_files.predictions["split"] == "test"
    ours = genorisk.predict(tmp_path / "run", genotypes, covar=pheno, min_coverage=0).scores["study_probability"]
    np.testing.assert_allclose(ours.filter(test), from_files.predictions["study_probability"].filter(test), atol=1e-12)


def test_a_bare_array_and_a_status(tmp_path):
    result = genorisk.train(genorisk.from_arrays(COPIES, people=PEOPLE, status=DATA.status == 1), **PLAIN)
    assert result.metrics["test"] == genorisk.train(DATA.write(tmp_path / "case"), **PLAIN).metrics["test"]
    assert genorisk.predict(result.model, COPIES[:3]).scores["IID"].to_list() == ["person1", "person2", "person3"]
    with pytest.raises(InputError, match="No ID in"):  # Tables are never joined on position.
        genorisk.train(COPIES, pheno=FRAME.reset_index(drop=True), trait="status")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"copies": DATA.calls.T}, "holds 3"),
        ({"copies": COPIES.T, "variants": NAMES}, "300 variants are described"),
        ({"copies": COPIES[0]}, "a row for each person"),
        ({"copies": np.array([["AA"]])}, "must be numbers"),
        ({"copies": COPIES, "status": DATA.status + 1}, "status must be 0, 1"),
        ({"copies": COPIES, "variants": VARIANTS.rename(columns={"allele": "A1"})}, "Name its columns"),
    ],
)
def test_arrays_that_cannot_be_genotypes(arguments, message):
    with pytest.raises(InputError, match=message):
        genorisk.from_arrays(**arguments)


class SurvivalOfNumbers(genorisk.RiskSurvival):
    """scikit-learn's checks give one number for each person. It becomes the time of an event."""

    def _outcome(self, y):
        return super()._outcome(
            y if y is None else np.c_[np.ones(len(y := np.asarray(y))), np.exp(-np.real(y).astype(float))]
        )


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("kind", [genorisk.RiskClassifier, genorisk.RiskRegressor, SurvivalOfNumbers])
def test_the_estimators_pass_scikit_learns_checks(kind):
    results = check_estimator(kind(method="lasso", top=10, folds=2, threads=1))
    assert sum(result["status"] == "passed" for result in results) > (45 if kind is genorisk.RiskClassifier else 35)


def test_the_estimator_selects_inside_fit():
    random = np.random.default_rng(2)
    noise, status = independent_calls(random, 4000, 240).T, np.arange(240) % 2
    estimator = genorisk.RiskClassifier("glm", top=20, folds=3, options={"pcs": 0, "relatives": "ignore"})
    assert abs(cross_val_score(estimator, noise, status, cv=3, scoring="roc_auc").mean() - 0.5) < 0.1
    assert estimator.fit(noise, status).score(noise, status) > 0.7


def test_the_estimator_is_train_on_everyone():
    table = pd.DataFrame(COPIES, columns=NAMES).assign(marker=TABLE["marker"].to_numpy())
    estimator = genorisk.RiskClassifier("lasso", "5,25", 3, ["marker"]).fit(table, DATA.status, groups=np.arange(500))
    genotypes = genorisk.from_arrays(COPIES, variants=NAMES, status=DATA.status)
    covar = TABLE.select("marker", IID=genotypes.people["iid"])
    options = {"method": "lasso", "top": "5,25", "folds": 3, "covariates": "marker", "test_fraction": 0}
    model = genorisk.train(genotypes, covar=covar, **options).model
    weights = dict(model.variants.select("id", "weight").rows())
    assert estimator.coef_[0].tolist() == [weights.get(name, 0) for name in table] and len(weights) > 5
    expected = genorisk.predict(model, genotypes, covar=covar, min_coverage=0).scores["study_probability"]
    np.testing.assert_allclose(estimator.predict_proba(table)[:, 1], expected, atol=1e-12)


def test_the_regressor_is_train_on_everyone_and_takes_minus_nine_for_a_value():
    y, covariate = TABLE["marker"].to_numpy(), TABLE["sex"].to_numpy()
    X, options = np.c_[COPIES, covariate], {"method": "lasso", "top": 25, "folds": 3}
    estimator = genorisk.RiskRegressor(covariates=[-1], **options).fit(X, y)
    genotypes = genorisk.from_arrays(COPIES)
    table = TABLE.select("marker", "sex", IID=genotypes.people["iid"])
    model = genorisk.train(genotypes, pheno=table, trait="marker", covariates="sex", test_fraction=0, **options).model
    expected = genorisk.predict(model, genotypes, covar=table, min_coverage=0).scores["prediction"]
    np.testing.assert_allclose(estimator.predict(X), expected, atol=1e-12)
    assert estimator.coef_.argmax() == 150 and estimator.score(X, y) > 0.12
    two_values = np.where(y > 1, -9.0, 5.0)
    assert estimator.fit(X, two_values).predict(X).mean() == pytest.approx(two_values.mean(), abs=0.1)


def test_the_survival_estimator_is_train_on_everyone_and_scores_harrells_c():
    table, options = other_outcomes(TABLE), {"method": "lasso", "top": 25, "folds": 3}
    X, columns = np.c_[COPIES, TABLE["sex"]], table.select("event", "time", "entry")
    estimator = genorisk.RiskSurvival(covariates=[-1], **options).fit(X, columns.to_numpy(structured=True))
    genotypes = genorisk.from_arrays(COPIES)
    table = table.drop("FID").with_columns(IID=genotypes.people["iid"])
    named = {"trait": "event", "time": "time", "entry": "entry", "covariates": "sex", "test_fraction": 0}
    model = genorisk.train(genotypes, pheno=table, **named, **options).model
    scores = genorisk.predict(model, genotypes, covar=table, min_coverage=0, horizon=2).scores
    np.testing.assert_allclose(estimator.predict_risk(X, 2, table["entry"]), scores["risk"], atol=1e-12)
    linear = (scores["score"] + model.covariate_weights[0] * TABLE["sex"]).to_numpy()
    assert np.ptp(estimator.predict(X) - linear) < 1e-12
    event, time, entry = columns.to_numpy().T
    outlived = (time > time[:, None]) | ((time == time[:, None]) & (event == 0))
    pairs = (event[:, None] == 1) & (entry < time[:, None]) & outlived
    concordance = (np.sign(linear[:, None] - linear)[pairs].mean() + 1) / 2
    assert estimator.score(X, columns) == pytest.approx(concordance, abs=1e-3) and concordance > 0.6
    assert cross_val_score(estimator, X, columns[:, :2].to_numpy(structured=True), cv=2).min() > 0.53
    with pytest.raises(InputError, match="time comes second"):
        estimator.fit(X, columns.select("time", "event"))


def test_plink_files_load_no_optional_library(cohort, trained):
    code = "import sys, genorisk; genorisk.predict(*sys.argv[1:]); print(*{name.split('.')[0] for name in sys.modules})"
    loaded = subprocess.check_output([sys.executable, "-c", code, trained.out, cohort.prefix], text=True).split()
    assert "polars" in loaded and not {"sklearn", "pandas", "cyvcf2", "bgen", "pgenlib", "loky", "liftover"} & {*loaded}
