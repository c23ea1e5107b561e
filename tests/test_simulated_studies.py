"""The simulator's long-range LD, GWAS and outcomes, against theory and against direct fits to its own files."""

import numpy as np
import polars as pl
import pytest
from scipy.integrate import quad

import genorisk
from genorisk import InputError
from genorisk.formats.gwas.results import read_gwas
from genorisk.ledger import Ledger
from genorisk.simulation import outcomes
from genorisk.simulation.coalescent_kernel import draw_haplotypes

from support import Plink, read_tsv


def test_the_coalescent_has_the_neutral_spectrum_and_ohta_and_kimuras_ld():
    n, rho = 64, 0.25
    packed = np.zeros((60_000, n // 8), np.uint8)
    draw_haplotypes(np.full(len(packed), rho), n, np.random.default_rng(1), packed)
    carries = np.unpackbits(packed, axis=1, bitorder="little").astype(float)
    counts = np.bincount(carries.sum(axis=1).astype(int), minlength=n)
    assert counts[4:8].sum() / counts[16:32].sum() == pytest.approx(
        (1 / np.arange(4, 8)).sum() / (1 / np.arange(16, 32)).sum(), rel=0.12
    )
    centred = carries - carries.mean(axis=1, keepdims=True)
    variance = centred.var(axis=1)
    for lag in (4, 40, 200):
        squares, distance = (centred[lag:] * centred[:-lag]).mean(axis=1) ** 2, lag * rho
        expected = (10 + distance) / (22 + 13 * distance + distance**2) + 1 / n
        assert squares.sum() / (variance[lag:] * variance[:-lag]).sum() == pytest.approx(expected, rel=0.2)


def test_ld_follows_distance_far_beyond_a_block_and_causal_variants_may_be_untyped(tmp_path):
    options = {"people": 1000, "variants": 3000, "chromosomes": 2, "spacing": 500, "causal": 40}
    whole = genorisk.simulate(out=tmp_path / "whole", **options)
    data = Plink.read(whole.prefix)
    assert np.diff(data.bim[:1000, 3].astype(int)).mean() == pytest.approx(500, rel=0.01)
    linkage = np.corrcoef(data.calls) ** 2
    first = data.bim[:, 0] == "1"
    apart = linkage[first][:, ~first].mean()
    assert np.diagonal(linkage, 1).mean() > np.diagonal(linkage, 100).mean() > 20 * apart
    assert apart == pytest.approx(1 / 1000, rel=0.3)
    values = whole.causal["effect"].to_numpy() @ data.calls[np.isin(data.bim[:, 1], whole.causal["id"].to_list())]
    assert np.ptp(values - whole.truth["genetic_value"].to_numpy()) < 1e-9

    part = genorisk.simulate(out=tmp_path / "part", untyped=0.25, gwas=500, threads=1, **options)
    hidden = set(part.causal.filter(typed=0)["id"])
    assert len(hidden) == 10 and part.truth["genetic_value"].equals(whole.truth["genetic_value"])
    assert set(data.bim[:, 1]) - set(Plink.read(part.prefix).bim[:, 1]) == hidden
    assert not hidden & set(read_tsv(part.gwas)["variant_id"])


@pytest.mark.parametrize(("outcome", "spacing"), [("binary", None), ("quantitative", 2000)])
def test_a_gwas_of_the_cohort_itself_is_a_regression_on_its_genotypes(tmp_path, outcome, spacing):
    options = {"variants": 1500, "causal": 30, "covariates": 2, "populations": 2, "confounding": 0.1}
    made = genorisk.simulate(out=tmp_path / "a", outcome=outcome, spacing=spacing, gwas=2000, gwas_overlap=1, **options)
    data, table, gwas = Plink.read(made.prefix), read_tsv(made.pheno), read_gwas(made.gwas, Ledger()).variants
    covariates = np.c_[np.ones(2000), table["age"], table["sex"], made.truth["population"]]
    values = np.c_[table[:, 2].to_numpy(), data.calls[np.isin(data.bim[:, 1], gwas["id"].to_list())].T]
    residuals = values - covariates @ np.linalg.lstsq(covariates, values, rcond=None)[0]
    r = np.corrcoef(residuals.T)[0, 1:]
    z = r * np.sqrt(2000 if outcome == "binary" else 2000 / (1 - r**2))  # The score test, or Student's t.
    assert len(gwas) > 1400 and np.abs(z).max() > 4 and made.truth["in_gwas"].sum() == 2000
    assert np.corrcoef(z, gwas["z"])[0, 1] > 0.995 and gwas["z"].std() == pytest.approx(z.std(), rel=0.02)
    np.testing.assert_allclose(gwas["frequency"], values[:, 1:].mean(axis=0) / 2, atol=1e-6)


def test_overlap_shows_as_correlated_noise(tmp_path):
    options = {"people": 1000, "outcome": "quantitative", "variants": 12_000, "causal": 0, "gwas": 2000}
    for overlap in (0, 0.5):
        made = genorisk.simulate(out=tmp_path / f"o{overlap}", gwas_overlap=overlap, **options)
        calls, trait = Plink.read(made.prefix).calls, read_tsv(made.pheno)["trait"].to_numpy()
        gwas = read_gwas(made.gwas, Ledger()).variants
        own = (calls @ (trait - trait.mean()) / np.maximum(calls.std(axis=1), 1e-9))[
            gwas["id"].str.slice(3).cast(int) - 1
        ]
        assert gwas["z"].std() == pytest.approx(1, abs=0.04)
        assert np.corrcoef(own, gwas["z"])[0, 1] == pytest.approx(overlap * 1000 / np.sqrt(1000 * 2000), abs=0.05)


def test_a_messy_gwas_is_calibrated_and_lists_its_errors(tmp_path):
    options = {"people": 50, "outcome": "quantitative", "variants": 20_000, "gwas": 3000, "messy": True}
    made = genorisk.simulate(out=tmp_path / "null", causal=0, **options)
    gwas = read_gwas(made.gwas, Ledger())
    rows = gwas.variants
    assert rows["z"].std() == pytest.approx(1, abs=0.04) and 5 < gwas.dropped["a repeated row"] < 45
    assert (rows["n"] == 3000).mean() == pytest.approx(0.85**4, abs=0.02) and rows["info"].min() < 0.6
    implied = 1 / (2 * rows["frequency"] * (1 - rows["frequency"]) * rows["info"] * rows["error"] ** 2)
    assert (implied / rows["n"]).median() == pytest.approx(1, abs=0.08)
    assert 20 < len(read_tsv(tmp_path / "null.gwas_errors.tsv")) < 65


def test_quantitative_traits_share_genotypes_and_nothing_else(tmp_path):
    options = {"people": 20_000, "variants": 300, "causal": 30, "covariates": 2, "duplicates": 0.01}
    made = genorisk.simulate(out=tmp_path / "q", outcome="quantitative", traits=3, heritability=0.4, **options)
    table, truth, data = read_tsv(made.pheno), made.truth, Plink.read(made.prefix)
    assert table.columns == ["FID", "IID", "trait", "trait2", "trait3", "age", "sex"]
    for number, ending in enumerate(["", "2", "3"], 1):
        trait, causal = table[f"trait{ending}"].to_numpy(), made.causal.filter(trait=number)
        values = causal["effect"].to_numpy() @ data.calls[np.isin(data.bim[:, 1], causal["id"].to_list())]
        assert np.ptp(values - truth[f"genetic_value{ending}"].to_numpy()) < 1e-9
        assert trait.var() == pytest.approx(1, abs=0.04)
        assert np.corrcoef(values, trait)[0, 1] ** 2 == pytest.approx(0.4, abs=0.02)
        assert (trait - truth[f"expected{ending}"].to_numpy()).var() == pytest.approx(1 - 0.4 - 0.08, abs=0.02)
    assert table.drop("FID", "IID").is_duplicated().sum() == 400


def test_follow_up_agrees_with_the_true_ten_year_risks(tmp_path):
    options = {"people": 60_000, "variants": 100, "causal": 20, "covariates": 3, "prevalence": 0.08}
    made = genorisk.simulate(out=tmp_path / "s", outcome="survival", **options)
    everyone = read_tsv(made.pheno).hstack(made.truth.select("risk", "genetic_value"))
    ill = everyone.filter(pl.col("time") <= pl.col("entry"))
    assert set(ill["status"]) == {1} and len(ill) == everyone["risk"].null_count() > 1000
    people = everyone.drop_nulls().with_columns(years=pl.col("time") - pl.col("entry"))
    assert people["risk"].mean() == pytest.approx(0.08, rel=0.04) and people["time"].n_unique() < 1000

    def aalen_johansen(group):
        years, status = (group["years"] * 10).round().cast(int).to_numpy(), group["status"].to_numpy()
        at_risk = np.bincount(years)[::-1].cumsum()[::-1][:101]
        event, death = (np.bincount(years, status == cause)[:101] / at_risk for cause in (1, 2))
        return np.r_[1, np.cumprod(1 - event - death)[:-1]] @ event

    high = pl.col("risk") > pl.col("risk").quantile(0.9)
    for group in (people, people.filter(high), people.filter(pl.col("entry") > 65), people.filter(sex=2)):
        risk = group["risk"].mean()
        assert aalen_johansen(group) == pytest.approx(risk, abs=3 * np.sqrt(risk * (1 - risk) / len(group)))
    deaths = dict(people.group_by("sex").agg((pl.col("status") == 2).sum() / pl.col("years").sum()).rows())
    assert deaths[1] / deaths[2] == pytest.approx(np.exp(2 * outcomes.DEATH_EFFECTS["sex"]), rel=0.12)


def test_the_ten_year_risk_is_the_integral_that_defines_it():
    survival = outcomes.Survival(genorisk.options.simulation.SimulateOptions(outcome="survival"), np.pi / np.sqrt(6))
    ages, levels = np.array([30.0, 60, 85, 85]), np.array([-6.0, -3, -5, 0])
    for age, level, risk in zip(ages, levels, survival.expected(pl.DataFrame({"age": ages}), levels), strict=True):

        def event(t, level=level):
            return np.exp(level + outcomes.EVENT_SLOPE * (t - 60))

        def density(t, age=age):
            either = quad(lambda s: event(s) + np.exp(outcomes.DEATH_LEVEL + outcomes.DEATH_SLOPE * (s - 60)), age, t)
            return event(t) * np.exp(-either[0])

        assert risk == pytest.approx(quad(density, age, age + 10)[0], rel=1e-4)


def test_each_population_can_be_drawn_alone(tmp_path):
    options = {"people": 500, "variants": 4000, "spacing": 20_000, "populations": 2, "fst": 0.1}
    made = [genorisk.simulate(out=tmp_path / f"p{k}", only_population=k, **options) for k in (1, 2)]
    first, second = (Plink.read(part.prefix).calls.mean(axis=1) / 2 for part in made)
    hudson = ((first - second) ** 2).sum() / (first * (1 - second) + second * (1 - first)).sum()
    assert hudson == pytest.approx(0.1, rel=0.25) and made[0].causal.equals(made[1].causal)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"messy": True}, "--gwas N"),
        ({"gwas": 500, "gwas_overlap": 1}, "Raise --gwas"),
        ({"spacing": 1_000_000}, "Lower --spacing"),
        ({"only_population": 2}, "--populations"),
    ],
)
def test_impossible_requests_are_refused(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        genorisk.simulate(out=tmp_path / "x", **options)
