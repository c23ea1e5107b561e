"""Flawed data, as real studies have it, must give the right result by default or stop with the cause."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import genorisk
from genorisk import InputError
from genorisk.fitting.kernels import lasso_kernel

from support import PLAIN, Plink, independent_calls, read_tsv, write_score

QUICK = {"folds": 3, "relatives": "ignore", "test_fraction": 0.4}


@pytest.fixture(scope="module")
def linked(tmp_path_factory):
    """2,000 people with LD and a real signal. `null` gives them a status that has none."""
    options = {"cases": 1000, "controls": 1000, "variants": 8000, "causal": 40, "heritability": 0.4}
    simulated = genorisk.simulate(out=tmp_path_factory.mktemp("linked") / "linked", **options)
    return simulated, Plink.read(simulated.prefix)


def null(data):
    return data.with_status(np.random.default_rng(0).permutation(data.status))


def with_missing(data, in_cases, in_controls):
    rate = np.where(data.status == 1, in_cases, in_controls)
    return replace(data, calls=np.where(np.random.default_rng(1).random(data.calls.shape) < rate, 3, data.calls))


def with_wrong_calls(data, rate):
    """In cases alone, calls are off by one allele."""
    random = np.random.default_rng(2)
    wrong = (random.random(data.calls.shape) < rate) & (data.status == 1)
    moved = np.where(data.calls == 1, 2 * random.integers(0, 2, data.calls.shape), 1)
    return replace(data, calls=np.where(wrong, moved, data.calls).astype(np.uint8))


def weights_file(path, data, weights):
    rows = (f"{row[1]} {row[4]} {row[5]} {weight}" for row, weight in zip(data.bim, weights, strict=True))
    return write_score(path, "rsID effect_allele other_allele effect_weight", *rows)


def test_call_rate_does_not_pass_for_a_score(linked, tmp_path):
    clean = null(linked[1])
    data = with_missing(clean, 0.004, 0.012)
    score, prefix = weights_file(tmp_path / "w.txt", data, np.ones(8000)), data.write(tmp_path / "s")
    honest = genorisk.validate(score, clean.write(tmp_path / "clean"), relatives="ignore").metrics["test"]["auc"]
    found = genorisk.validate(score, prefix, relatives="ignore").metrics["test"]["auc"]
    assert found == pytest.approx(honest, abs=0.01)
    scores = genorisk.predict(score, prefix).scores["score"].to_numpy()
    error = scores - clean.calls.sum(axis=0)
    assert abs(error[data.status == 0].mean()) < 0.03 * scores.std()
    alone = genorisk.predict(score, data.people([7]).write(tmp_path / "one")).scores["score"]
    assert alone[0] == scores[7]
    calls = [["--", a + a, a + b, b + b][3 - g] for (a, b), g in zip(data.bim[:, 4:], data.calls[:, 7], strict=True)]
    rows = (f"{row[1]}\t{row[0]}\t{row[3]}\t{call}\n" for row, call in zip(data.bim, calls, strict=True))
    (tmp_path / "download.txt").write_text("".join(rows))
    assert genorisk.predict(score, tmp_path / "download.txt").scores["score"][0] == pytest.approx(scores[7])


def test_genotyping_error_is_adjusted_for_and_real_signal_survives(linked, tmp_path):
    flawed = genorisk.train(with_wrong_calls(null(linked[1]), 0.015).write(tmp_path / "null"), **QUICK).metrics
    assert flawed["adjusted_baseline"]["auc"] > 0.7
    assert "the load of minor alleles" in flawed["ancestry"]["quality_adjusted"]
    assert abs(flawed["test"]["auc"] - 0.5) < 0.04
    assert flawed["gain"]["auc_ci"][0] <= 0
    clean = genorisk.train(linked[0].prefix, **QUICK).metrics
    assert clean["ancestry"]["quality_followed"] == []
    for name, data in {
        "wrong": with_wrong_calls(linked[1], 0.01),
        "missing": with_missing(linked[1], 0.002, 0.02),  # Call rate alone tells every case from every control.
    }.items():
        found = genorisk.train(data.write(tmp_path / name), **QUICK).metrics
        assert found["ancestry"]["quality_followed"]
        assert found["test"]["auc"] == pytest.approx(clean["test"]["auc"], abs=0.025)


def test_a_useless_score_does_not_learn_ancestry(tmp_path):
    options = {"cases": 500, "controls": 500, "variants": 4000, "causal": 0, "populations": 2, "fst": 0.1}
    simulated = genorisk.simulate(out=tmp_path / "s", confounding=0.3, prevalence=0.4, **options)
    data, first = Plink.read(simulated.prefix), (simulated.truth["population"] == 1).to_numpy()
    gap = data.calls[:, first].mean(axis=1) - data.calls[:, ~first].mean(axis=1)
    weights = np.random.default_rng(0).normal(0.3 * np.sign(gap)) * (np.arange(4000) % 10 == 0)
    result = genorisk.train(simulated.prefix, scores=weights_file(tmp_path / "w.txt", data, weights), **QUICK)
    assert result.metrics["adjusted_baseline"]["auc"] > 0.68
    assert abs(result.metrics["test"]["auc"] - 0.5) < 0.05


def test_score_and_percentile_are_of_the_whole_genetic_part(linked, tmp_path):
    simulated, data = linked
    score = tmp_path / "truth.tsv"
    simulated.causal.select(rsID="id", effect_allele="allele", effect_weight="effect").write_csv(score, separator="\t")
    result = genorisk.train(simulated.prefix, scores=score, out=tmp_path / "run", no_report=True, **PLAIN)
    people = genorisk.predict(tmp_path / "run", simulated.prefix).scores
    assert np.corrcoef(people["score"], simulated.truth["genetic_value"])[0, 1] > 0.98
    assert people.sort("study_probability")["percentile"].is_sorted()
    assert np.mean(people["percentile"].filter(data.status == 0).to_numpy() > 90) == pytest.approx(0.1, abs=0.03)
    assert result.metrics["gain"]["auc_ci"][0] > 0.2
    assert abs(result.metrics["steps"]["own_gain"]["auc"]) < 0.01


def with_x(coding, stated):
    """A trait that follows sex and one X variant, with the males' 400 X variants in some coding."""
    random, male = np.random.default_rng(3), np.arange(1000) % 2 == 0
    calls, frequency = independent_calls(random, 1000, 1000), random.uniform(0.15, 0.85, (400, 1))
    alleles = random.random((2, 400, 1000)) < frequency
    full = np.where(male, 2 * alleles[0], alleles.sum(axis=0))
    shift = {"0/2": None, "0/1": 0, "1/2": 1, "mixed": np.arange(400)[:, None] % 2}[coding]
    calls[600:] = full if shift is None else np.where(male, alleles[0] + shift, full)
    data = Plink.of(calls, random.logistic(2.4 * male - 1.2 + 1.0 * (full[0] - 2 * frequency[0])) > 0)
    data.bim[600:, 0], data.bim[600:, 3] = "X", (10**7 + 1000 * np.arange(400)).astype(str)
    data.fam[:, 4] = data.fam[:, 4] if stated else "0"
    return data, male


@pytest.mark.parametrize("stated", [True, False])
def test_males_have_one_coding_on_x(tmp_path, stated):
    options = PLAIN | {"top": "5,300"}
    expected = genorisk.train(with_x("0/2", True)[0].write(tmp_path / "two"), **options)
    assert "v600" in expected.model.variants["id"]
    scores = genorisk.predict(expected.model, tmp_path / "two").scores
    for coding in ("0/1", "1/2"):
        prefix = with_x(coding, stated)[0].write(tmp_path / "one")
        assert genorisk.train(prefix, **options).model.variants.equals(expected.model.variants)
        assert genorisk.predict(expected.model, prefix).scores.equals(scores)
    data, male = with_x("mixed", stated)
    people = genorisk.train(data.write(tmp_path / "mixed"), **options).predictions
    assert people["score"].std() == 0 or abs(np.corrcoef(people["score"], male)[0, 1]) < 0.1


@pytest.mark.parametrize("kind", ["download", "download of X", "bed", "vcf"])
def test_a_womans_heterozygotes_on_x_stay_as_they_are(tmp_path, kind):
    """Each of these files can show only one kind of homozygote."""
    data = with_x("0/2", False)[0].people([1])
    calls, weights = data.calls[:, 0], np.random.default_rng(0).normal(size=1000) * (np.arange(1000) >= 600)
    data.bim[:, 4], data.bim[:, 5] = "A", "G"
    on_x = replace(data, bim=data.bim[600:])
    score, options = weights_file(tmp_path / "w.txt", on_x, weights[600:]), {}
    sites = [(*row[[1, 0, 3]], copies) for row, copies in zip(data.bim, calls, strict=True)]
    if kind == "bed":
        data.bim[calls != 1, 4], data.bim[calls == 2, 5] = "0", "A"
        path = replace(data, calls=data.calls % 2).write(tmp_path / "one")
    elif kind == "vcf":
        head = "##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\ther\n"
        rows = (f"{c}\t{p}\t{name}\tG\tA\t.\t.\t.\tGT\t{g - 1}/1\n" for name, c, p, g in sites if g)
        (path := tmp_path / "one.vcf").write_text(head + "".join(rows))
        rows = (f"{name} {c} {p} A G G {w}" for (name, c, p, _), w in zip(sites[600:], weights[600:], strict=True))
        score = write_score(score, "rsID chr_name chr_position effect_allele other_allele REF effect_weight", *rows)
        options = {"absent": "reference"}
    else:
        rows = (f"{name}\t{c}\t{p}\t{['GG', 'AG', 'AA'][g]}\n" for name, c, p, g in sites[600 * ("X" in kind) :])
        (path := tmp_path / "one.txt").write_text("".join(rows))
    assert genorisk.predict(score, path, **options).scores["score"][0] == pytest.approx(weights @ calls)


def test_excluded_variants_stay_out_of_a_published_score_too(linked, tmp_path):
    simulated, score = linked[0], tmp_path / "truth.tsv"
    simulated.causal.select(rsID="id", effect_allele="allele", effect_weight="effect").write_csv(score, separator="\t")
    (tmp_path / "out.txt").write_text("\n".join(left_out := simulated.causal["id"][:2]))
    used = genorisk.train(simulated.prefix, scores=score, exclude=tmp_path / "out.txt", **PLAIN).model.variants["id"]
    assert set(simulated.causal["id"]) - set(used) == set(left_out)


def test_a_score_built_on_these_people_is_not_ranked_beside_a_model(linked, tmp_path):
    data = linked[1]
    data.people(np.arange(0, 2000, 4)).write(tmp_path / "first")
    data.people(np.flatnonzero(np.arange(2000) % 4)).write(tmp_path / "second")
    genorisk.train(tmp_path / "first", out=tmp_path / "run", no_report=True, **PLAIN)
    model = genorisk.train(tmp_path / "second", method="bayes", folds=3, test_fraction=0, relatives="ignore").model
    genorisk.export(model, out=(own := tmp_path / "own.txt"))
    found = genorisk.validate(tmp_path / "run", tmp_path / "second", scores=own, relatives="ignore")
    assert any("built on these same people" in cause for cause in found.study.unusable.values())


def test_one_lambda_that_does_not_converge_ends_only_its_path(cohort, monkeypatch):
    follow_path = lasso_kernel.follow_path

    def failing(problem, state, penalties, *rest):
        solved = follow_path(problem, state, penalties, *rest)
        if len(problem.chosen) == 25 and not problem.likelihood.members[0]:
            state.coefficients[:] = np.nan
            return min(solved, 9)
        return solved

    monkeypatch.setattr(lasso_kernel, "follow_path", failing)
    result = genorisk.train(cohort.prefix, **PLAIN | {"test_fraction": 0})
    assert "did not converge" in result.summary()
    assert result.metrics["cv"]["auc"] > 0.65


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (pl.col("age") * 365.25, r"age runs from .* here, and ran from about"),
        ((pl.col("age") - pl.mean("age")) / pl.std("age"), r"age runs from -"),
        (pl.col("sex") - 1, r"sex holds '0', '1' here, and held '1', '2'"),
        (pl.col("sex").replace_strict({1: "M", 2: "F"}), r"sex holds 'F', 'M' here"),
    ],
)
def test_covariates_in_another_unit_or_coding_are_refused(cohort, trained, change, message):
    table = read_tsv(cohort.pheno).with_columns(change)
    with pytest.raises(InputError, match=message):
        genorisk.predict(trained.model, cohort.prefix, covar=table)
    with pytest.raises(InputError, match=message):
        genorisk.validate(trained.model, cohort.prefix, covar=table)


def test_one_far_covariate_costs_one_probability_and_an_older_cohort_none(cohort, trained):
    table = read_tsv(cohort.pheno).with_columns(pl.col("age") + 15)
    table[3, "age"] = 999
    scores = genorisk.predict(trained.model, cohort.prefix, covar=table, min_coverage=0.1).scores
    assert scores["study_probability"].is_null().arg_true().to_list() == [3]
    assert not scores["score"].has_nulls()


@pytest.fixture(scope="module")
def genome_wide(linked):
    return genorisk.train(linked[0].prefix, method="bayes", **QUICK).model


@pytest.mark.parametrize("people", [slice(None), [5]])
def test_exchanged_allele_columns_are_refused(linked, genome_wide, tmp_path, people):
    data = linked[1].people(people)
    data.bim[:, 4:] = data.bim[:, [5, 4]]
    with pytest.raises(InputError, match="allele columns"):
        genorisk.predict(genome_wide, data.write(tmp_path / "s"))


@pytest.mark.parametrize(("share", "people"), [(1, slice(None)), (0.3, slice(None)), (0.02, slice(None)), (1, [5])])
def test_flipped_a_t_snps_are_dropped(linked, genome_wide, tmp_path, share, people):
    data = linked[1].people(people)
    palindromic = np.isin(data.bim[:, 4] + data.bim[:, 5], ["AT", "TA", "CG", "GC"])
    flipped = palindromic & (np.random.default_rng(0).random(8000) < share)
    account = genorisk.predict(genome_wide, data.flipped(flipped).write(tmp_path / "s"), min_coverage=0.5).variants
    kept = account.filter(pl.col("outcome").str.starts_with("matched"))
    wrong = kept.filter(pl.col("id").is_in(data.bim[flipped, 1].tolist()))
    assert ((wrong["frequency"] - 0.5).abs() < (0.08 if share < 0.1 else 0)).all()
    assert len(kept) >= len(account) - (palindromic.sum() if share > 0.1 else 4 * flipped.sum())


def test_another_ancestry_is_not_taken_for_mislabelling(tmp_path):
    options = {"people": 600, "variants": 4000, "causal": 20, "heritability": 0.8, "populations": 2, "fst": 0.25}
    ours, theirs = (genorisk.simulate(out=tmp_path / f"p{k}", only_population=k, **options) for k in (1, 2))
    model = genorisk.train(ours.prefix, method="bayes", **QUICK).model
    data = Plink.read(theirs.prefix)
    for people in (slice(None), [0], [1, 2]):
        account = genorisk.predict(model, data.people(people).write(tmp_path / "t")).variants
        assert account["outcome"].str.starts_with("matched").all()
