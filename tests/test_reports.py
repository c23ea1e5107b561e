"""What verdicts and reports say: the right words for each outcome, and only what is true of the run."""

import html
import re
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import genorisk
from genorisk.outcomes.figures import Estimate
from genorisk.report.document import Document, Table
from genorisk.report.findings import Signal
from genorisk.report.verdicts import training_findings

from support import PLAIN, Plink, independent_calls, read_tsv

NO_SIGNAL = "No detectable genetic signal"
OUTCOMES = {
    "quantitative": ({"trait": "trait"}, "R²", {"observed_predicted", "quantiles", "calibration"}),
    "survival": (
        {"trait": "status", "time": "time", "entry": "entry", "competing": "2"},
        "Harrell's C",
        {"incidence", "quantiles", "calibration"},
    ),
}


def words(result):
    """All that a reader sees, without drawing the figures."""
    document = result.document()
    for figure in document.figures:
        vars(figure)["svg"] = ""
    return result.summary() + html.unescape(re.sub(r"<style>.*</style>|<[^>]*>", " ", document.html(), flags=re.S))


def figures(result):
    return {figure.name: figure for figure in result.document().figures}


def write_score(variants, path, effect="allele", other="other"):
    columns = {"rsID": "id", "effect_allele": effect, "other_allele": other, "effect_weight": "weight"}
    variants.select(**columns).write_csv(path, separator="\t")
    return path


@pytest.fixture(scope="module")
def second(tmp_path_factory):
    """Other people with the disease of `cohort`."""
    options = {"cases": 300, "controls": 300, "variants": 3000, "causal": 12, "heritability": 0.5, "covariates": 4}
    return genorisk.simulate(out=tmp_path_factory.mktemp("second") / "second", draw=2, **options)


@pytest.mark.parametrize("kind", OUTCOMES)
def test_each_outcome_has_its_own_words_and_figures(kind, tmp_path):
    named, headline, drawn = OUTCOMES[kind]
    world = {"people": 1000, "variants": 300, "causal": 5, "heritability": 0.5, "covariates": 3, "prevalence": 0.25}
    first, other = (genorisk.simulate(out=tmp_path / f"s{draw}", outcome=kind, draw=draw, **world) for draw in (1, 2))
    here, there = ({"pheno": part.pheno, "pcs": 0, "relatives": "ignore"} | named for part in (first, other))
    trained = genorisk.train(first.prefix, covariates="sex,bmi", by="sex", test_fraction=0.4, **PLAIN | here)
    score = write_score(trained.model.variants, tmp_path / "score.txt")
    judged = [
        trained,
        genorisk.validate(trained.model, other.prefix, recalibrate=True, **there),
        genorisk.validate(score, other.prefix, **there),
        genorisk.compare(first.prefix, **PLAIN | here | {"method": "lasso,glm"}),
    ]
    for result in judged:
        assert f"{result.metrics['test']['r2' if kind == 'quantitative' else 'c_index']:.3f}" in repr(result)
        assert headline in repr(result)
    assert "The genotypes add" in repr(judged[1])
    assert "calibration slope" not in words(judged[2]).lower()
    for result in (*judged, genorisk.qc(first.prefix, adjust="sex", **here)):
        text = re.sub(r"(time-dependent AUC|AUC at the horizon)", "", words(result))
        assert not re.findall(r"\b(?:cases?|controls|AUC|odds|logistic|DeLong|nan|None\b(?! of))\b", text)
    assert all("<svg" in figures(trained)[name].svg for name in drawn)
    assert genorisk.qc(first.prefix, **here).people["status" if kind == "survival" else "value"].null_count() == sum(
        loss["people"] for loss in trained.metrics["people"]["left_out"]
    )
    assert ("Proportional hazards" in words(trained)) == (kind == "survival")


def test_a_score_with_its_alleles_exchanged_runs_backwards(trained, second, tmp_path):
    score = write_score(trained.model.variants, tmp_path / "score.txt", effect="other", other="allele")
    result = genorisk.validate(score, second.prefix, pcs=0, relatives="ignore")
    assert result.metrics["test"]["auc"] < 0.35
    assert "runs backwards" in repr(result)
    assert "effect allele and other allele" in repr(result)
    assert NO_SIGNAL not in repr(result)


@pytest.mark.parametrize(
    ("ratio", "p", "gain", "signal", "phrase"),
    [
        ((1.50, 1.08, 2.10), 0.017, (0.02, -0.01, 0.05), Signal.INCONCLUSIVE, "inconclusive"),
        ((1.30, 0.98, 1.72), 0.07, (0.03, 0.001, 0.06), Signal.INCONCLUSIVE, "inconclusive"),
        ((1.50, 1.20, 1.88), 4e-4, (0.02, -0.01, 0.05), Signal.ASSOCIATED, "is associated"),
        ((1.50, 1.20, 1.88), 4e-4, (0.03, 0.01, 0.05), Signal.GAIN, "The genotypes add"),
        ((1.05, 0.85, 1.30), 0.65, (0.0, -0.01, 0.01), Signal.NONE, NO_SIGNAL),
        ((0.50, 0.40, 0.62), 1e-9, (-0.2, -0.3, -0.1), Signal.BACKWARDS, "runs backwards"),
    ],
)
def test_the_verdict_follows_the_intervals(trained, ratio, p, gain, signal, phrase):
    findings = training_findings(trained.study)
    evaluation = replace(
        findings.evaluation,
        effect=replace(findings.evaluation.effect, per_sd=Estimate(*ratio), p=p),
        gain=replace(findings.evaluation.gain, headline=Estimate(*gain)),
    )
    findings = replace(findings, evaluation=evaluation)
    assert findings.signal == signal
    assert phrase in findings.sentences()[-1]
    assert (NO_SIGNAL in findings.sentences()[-1]) == (signal == Signal.NONE)


def test_after_a_refit_each_size_goes_with_its_own_model(cohort):
    result = genorisk.train(cohort.prefix, refit=True, test_fraction=0.5, **PLAIN)
    saved, tested, accuracy = result.verdict()[:3]
    assert result.metrics["n_variants"] != result.metrics["tested_n_variants"]
    assert re.match(rf"The saved model .* no test of its own. It uses {result.metrics['n_variants']} var", saved)
    assert re.match(rf"The tested model.* uses {result.metrics['tested_n_variants']} var", tested)
    assert f"the tested model's AUC is {result.metrics['test']['auc']:.3f}" in accuracy


def test_outside_scores_are_shown_in_three_steps(trained, second, tmp_path):
    score = write_score(trained.model.variants, tmp_path / "score.txt")
    result = genorisk.train(second.prefix, scores=score, pheno=second.pheno, trait="status", covariates="age", **PLAIN)
    areas = [part["auc"] for part in (result.metrics["baseline"], result.metrics["steps"]["with_outside"])]
    assert f"{areas[0]:.3f} from the covariates, {areas[1]:.3f} with the published scores" in repr(result)
    assert NO_SIGNAL not in repr(result)
    assert re.search(r"Covariates\s.*Plus published scores.*Plus own variants", words(result), re.S)


def test_genotyping_quality_and_sex_are_named_where_they_were_adjusted_for(tmp_path):
    random = np.random.default_rng(1)
    status, calls = random.random(800) < 0.5, random.binomial(2, random.uniform(0.03, 0.3, (2000, 1)), (2000, 800))
    wrong = (random.random(calls.shape) < 0.02) & status
    data = Plink.of(np.where(wrong, np.where(calls == 1, 2, 1), calls), status)
    data.bim[-60:, 0], data.calls[-60:, ::2] = "X", 2 * (data.calls[-60:, ::2] > 0)
    result = genorisk.train(data.write(tmp_path / "s"), **PLAIN)
    found, methods = result.study.confounding, " ".join(part.text for part in result.document().sections["Methods"])
    assert found.quality_adjusted
    for text in (" ".join(result.verdict()), methods):
        assert re.search(rf"{found.quality_adjusted[-1]} (was|were) adjusted for and not predicted from", text)
        assert "Sex was adjusted for and not predicted from" in text
    hopeless = replace(training_findings(result.study), confounding=replace(found, quality_determines_status=True))
    assert "cannot be estimated, because genotyping quality" in hopeless.sentences()[-1]


def test_qc_describes_only_the_checks_that_ran(tmp_path):
    random = np.random.default_rng(2)
    data = Plink.of(independent_calls(random, 1200, 200), random.random(200) < 0.5)
    checks = ("F on X", "Fisher's exact", "in controls", "status disagreed", "males", "autosomal F lay")
    data.bim[-100:, 0], data.calls[-100:, ::2] = "X", 2 * (data.calls[-100:, ::2] > 0)
    everything = words(genorisk.qc(data.write(tmp_path / "all")))
    data = data.variants(slice(900))
    data.fam[:, 5] = "-9"
    few = words(genorisk.qc(data.write(tmp_path / "few"), hwe=0))
    assert [check for check in checks if check not in everything] == []
    assert [check for check in (*checks, "for sex", "departure from Hardy") if check in few] == []


@pytest.mark.parametrize(("sizes", "flagged"), [((150, 150, 150, 25), 0), ((280, 30), 30), ((200, 200), 0)])
def test_only_a_majority_has_outliers(tmp_path, sizes, flagged):
    random, population = np.random.default_rng(3), np.repeat(np.arange(len(sizes)), sizes)
    frequency = 0.5 + 0.15 * random.normal(size=(1500, len(sizes))).clip(-3, 3)
    data = Plink.of(random.binomial(2, frequency[:, population]), random.random(len(population)) < 0.5)
    result = genorisk.qc(data.write(tmp_path / "s"), relatives="ignore")
    assert result.people["ancestry_outlier"].sum() == flagged
    assert ("another ancestry than the majority" in result.summary()) == bool(flagged)


def test_1000_genomes_has_no_majority(public):
    result = genorisk.qc(public / "cohorts/reference_populations/1kg_grch37", relatives="ignore")
    assert not result.people["ancestry_outlier"].any()
    assert "No one ancestry has a clear majority" in repr(result)


def test_a_model_without_variants_shows_nothing_twice_and_no_empty_interval(cohort, tmp_path):
    data = Plink.read(cohort.prefix)
    prefix = replace(data, calls=independent_calls(np.random.default_rng(0), 3000, 900)).write(tmp_path / "s")
    options = PLAIN | {"method": "auto", "top": None, "pheno": cohort.pheno, "trait": "status"}
    result = genorisk.train(prefix, covariates="age,sex", **options)
    assert result.model.n_variants == 0
    assert not re.search(r"\(([-+.\d]+) to \1\)|Baseline|per SD", words(result))
    assert figures(result)["roc"].data["model"].unique().to_list() == ["model"]


def test_covariates_have_the_odds_ratios_of_a_logistic_regression(trained, cohort):
    import statsmodels.api as sm

    people = trained.predictions.filter(split="train").join(read_tsv(cohort.pheno).drop("status"), on="IID")
    design = sm.add_constant(people.select("age", pl.col("sex") == 2).to_numpy().astype(float))
    fit = sm.Logit(people["status"].to_numpy(), design, offset=people["score"].to_numpy()).fit(disp=0)
    ours = read_tsv(trained.out / "figures/covariates.tsv").select("value", "low", "high").to_numpy()
    assert ours == pytest.approx(np.exp(np.c_[fit.params, fit.conf_int()][1:]), rel=1e-4)
    for phrase in ("sex: female against male", "sex: male", "at a prevalence of 10%"):
        assert phrase in words(trained)


def test_methods_count_everyone_who_was_left_out(cohort, tmp_path):
    table = read_tsv(cohort.pheno).with_columns(age=pl.when(pl.int_range(pl.len()) >= 7).then("age"))
    table[:-3].write_csv(tmp_path / "people.csv")
    result = genorisk.train(cohort.prefix, pheno=tmp_path / "people.csv", trait="status", covariates="age", **PLAIN)
    methods = result.document().sections["Methods"][0].text
    assert "3 people (not in people.csv) and 7 people (no value for age)" in methods


def test_forests_show_the_best_first_and_the_papers_figures_are_drawn_for_another_cohort(trained, cohort, second):
    assert figures(trained)["subgroup_forest"].data["value"].is_sorted(descending=True)
    options = PLAIN | {"method": "lasso,enet", "top": "1,10,50", "mixing": 1, "leakage": False}
    result = genorisk.compare(cohort.prefix, preset="kooperberg", external=second.prefix, **options)
    drawn = figures(result)
    assert drawn["compared_auc"].data["test_auc"].is_sorted(descending=True)
    assert len(drawn["compared_auc"].data) == 4
    assert set(drawn["size_auc"].data["line"]) == {"lasso"}
    assert "the same model as the lasso" in drawn["size_auc"].caption
    external = drawn["size_auc_external"].data.filter(people="external cohort")["value"]
    assert external.to_list() == result.table.filter(method="lasso")["external_auc"].to_list()
    assert "<svg" in drawn["size_auc_external"].svg
    assert "<svg" in drawn["calibration_external"].svg


def test_only_tables_too_wide_for_a_phone_become_cards():
    narrow = Table("", ["Set", "1+", "2+", "3+", "4+", "5+"], [["own top, lasso", *["0.712"] * 5]])
    wide = Table("", ["Group", "AUC", "Gain", "Slope"], [["north", *["0.712 (0.690 to 0.734)"] * 3]])
    pages = [Document("", [], [], {"Tables": [table]}).html() for table in (narrow, wide)]
    assert ['class="table stacks"' in page for page in pages] == [False, True]
