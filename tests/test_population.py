"""`--population`: z-scores and percentiles in any ancestry, risk from a published score, the report and the pages."""

import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import special, stats

import genorisk
from genorisk import InputError
from genorisk.inputs.population import open_population
from genorisk.ledger import Ledger
from genorisk.options.scoring import PredictOptions
from genorisk.report.person import file_names

from support import Plink, read_tsv, vcf_records, write_score, write_vcf
from support_population import GROUPS, N_SCORED, N_VARIANTS, World, hapmap_score

FROZEN = Path(__file__).with_name("frozen")
WORLD = World.draw()
REPRESENTED, ADMIXED, STRANGERS = np.arange(600), np.arange(600, 800), np.arange(800, 1000)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("population")
    population, labels = WORLD.population()
    population.write(folder / "population")
    pl.DataFrame({"IID": list(population.fam[:, 1]), "group": labels}).write_csv(folder / "labels.csv")
    WORLD.targets().write(folder / "targets")
    WORLD.write_score(folder / "score.txt")
    return folder


@pytest.fixture(scope="module")
def targets(folder):
    return Plink.read(folder / "targets")


def among(folder, **more):
    return {"population": folder / "population", "population_labels": folder / "labels.csv", **more}


@pytest.fixture(scope="module")
def whole(folder):
    options = among(folder, save_population=folder / "prepared", out=folder / "scores.tsv")
    return genorisk.predict(folder / "score.txt", folder / "targets", **options)


def prepared(folder, data, path, **options):
    return genorisk.predict(folder / "score.txt", data.write(path / "t"), population=folder / "prepared", **options)


def assert_standard(z_scores, within=0.2):
    assert abs(np.mean(z_scores)) < within
    assert abs(np.std(z_scores) - 1) < within * 0.65


def test_each_ancestry_and_their_mixture_has_mean_0_and_sd_1(whole):
    raw, z_scores = (whole.scores[name].to_numpy().reshape(5, 200) for name in ("score", "z_score"))
    assert raw[1].mean() - raw[0].mean() > 2 * raw[0].std()
    for group in z_scores[:4]:
        assert_standard(group)
    np.testing.assert_allclose(whole.scores["percentile"], 100 * stats.norm.cdf(whole.scores["z_score"]))


def test_people_get_their_group_and_strangers_none(whole):
    similar_to = whole.scores["similar_to"]
    assert (similar_to[:600].to_numpy() == np.repeat(GROUPS, 200)).mean() > 0.99
    assert similar_to[STRANGERS].is_null().all()
    assert "are unlike every group of population" in whole.summary()


def test_strangers_are_told_without_labels_and_without_axes(folder, targets, tmp_path):
    north = Plink.read(folder / "population").people(np.arange(300)).write(tmp_path / "north")
    similar_to = genorisk.predict(folder / "score.txt", folder / "targets", population=north).scores["similar_to"]
    assert similar_to[:200].is_not_null().mean() > 0.98
    assert similar_to[200:600].is_null().all()


def test_z_scores_agree_with_pgscatalog_calc(whole):
    theirs, ours = read_tsv(FROZEN / "pgscatalog_calc.tsv")["Z_norm2"][:800], whole.scores["z_score"][:800]
    assert np.corrcoef(theirs, ours)[0, 1] > 0.998
    assert np.abs(theirs - ours).mean() < 0.04


def test_a_person_alone_gets_what_a_batch_gives(folder, targets, whole, tmp_path):
    alone = genorisk.predict(folder / "score.txt", targets.people([650]).write(tmp_path / "one"), **among(folder))
    assert alone.scores.equals(whole.scores[650])
    assert f"d2n0650: score {whole.scores['score'][650]:.4g}, percentile " in alone.summary()
    assert f"{whole.scores['score'][650]:.4g}" not in alone.html()


def test_files_of_different_chips_give_together_what_they_give_apart(folder, targets, tmp_path):
    random, files = np.random.default_rng(2), []
    for person, density in ((3, 0.9), (303, 0.3)):
        data = targets.people([person]).variants(random.random(N_VARIANTS) < density)
        files.append(write_vcf(tmp_path / f"{person}.vcf", list(data.fam[:, 1]), vcf_records(data)))
    options = among(folder, min_coverage=0.1, absent="missing")
    runs = [genorisk.predict(folder / "score.txt", given, **options).scores for given in (files, *files)]
    assert runs[0]["z_score"].to_list() == pytest.approx([alone["z_score"][0] for alone in runs[1:]], abs=1e-7)
    assert runs[0]["similar_to"].to_list() == ["north", "south"]


def test_missing_calls_take_the_frequencies_of_the_persons_ancestry(folder, targets, whole, tmp_path):
    lost = np.random.default_rng(1).random(targets.calls.shape) < 0.5
    data = replace(targets, calls=np.where(lost, 3, targets.calls).astype(np.uint8))
    scores = prepared(folder, data, tmp_path, min_coverage=0.3).scores
    for group in scores["z_score"].to_numpy().reshape(5, 200)[:4]:
        assert_standard(group)
    assert scores["similar_to"][:600].null_count() < 6
    # A variant that a person's own file does not list is the same as a missing call.
    alone = prepared(folder, targets.people([7]).variants(~lost[:, 7]), tmp_path, min_coverage=0.3).scores
    assert alone["z_score"][0] == pytest.approx(scores["z_score"][7], abs=1e-6)


def test_population_and_target_are_scored_on_the_variants_that_both_have(folder, targets, tmp_path):
    in_target, in_population = (~np.isin(np.arange(N_VARIANTS), WORLD.rows[k::10]) for k in (0, 1))
    files = [
        targets.variants(in_target).write(tmp_path / "target"),
        Plink.read(folder / "population").variants(in_population).write(tmp_path / "population"),
    ]
    shared = WORLD.write_score(tmp_path / "shared.txt", np.arange(N_SCORED) % 10 > 1)
    result = genorisk.predict([folder / "score.txt", shared], files[0], population=files[1], min_coverage=0.7)
    np.testing.assert_allclose(*result.scores["z_score"].to_numpy().reshape(2, -1), atol=1e-6)
    assert "population lacks 40 of the matched variants" in result.summary()
    with pytest.raises(InputError, match="The population population has 320 of the 360 variants"):
        genorisk.predict(folder / "score.txt", files[0], population=files[1], min_coverage=0.85)


def test_the_population_may_be_on_another_build_and_strand(folder, whole, tmp_path):
    other = Plink.read(folder / "population").swapped(slice(0, None, 3)).flipped(slice(None))
    other.bim[:, 3] = [str(int(position) + 123) for position in other.bim[:, 3]]
    unnamed = read_tsv(folder / "score.txt").drop("rsID")
    scores = genorisk.predict(unnamed, folder / "targets", population=other.write(tmp_path / "moved")).scores
    np.testing.assert_allclose(scores["z_score"], whole.scores["z_score"], atol=1e-3)
    other.bim[:, 1] = "."
    with pytest.raises(InputError, match="give --chain a chain file from the population's build"):
        genorisk.predict(folder / "score.txt", folder / "targets", population=other.write(tmp_path / "moved"))


def test_a_prepared_population_gives_the_same_and_holds_nobody(folder, targets, whole, tmp_path):
    assert prepared(folder, targets, tmp_path).scores.equals(whole.scores)
    with zipfile.ZipFile(folder / "prepared") as archive:
        assert not any(b"d1n0" in archive.read(name) for name in archive.namelist())
    other = WORLD.write_score(tmp_path / "other.txt", slice(1, None))
    with pytest.raises(InputError, match="was not prepared for other"):
        genorisk.predict(other, folder / "targets", population=folder / "prepared")
    (tmp_path / "cut").write_bytes((folder / "prepared").read_bytes()[:5000])
    with pytest.raises(InputError, match="is damaged"):
        genorisk.predict(folder / "score.txt", folder / "targets", population=tmp_path / "cut")


@pytest.mark.parametrize("effect", ["odds_ratio_per_sd", "hazard_ratio_per_sd"])
def test_risk_from_a_published_effect_averages_the_prevalence(folder, targets, whole, tmp_path, effect):
    scores = prepared(folder, targets.people(REPRESENTED), tmp_path, prevalence=0.1, **{effect: 1.8}).scores
    risk = scores["risk"].to_numpy()
    linear = special.logit(risk) if effect == "odds_ratio_per_sd" else np.log(-np.log1p(-risk))
    slope, intercept = np.polyfit(scores["z_score"], linear, 1)
    assert np.exp(slope) == pytest.approx(1.8, rel=1e-6)
    grid = intercept + slope * stats.norm.ppf((np.arange(100_000) + 0.5) / 100_000)
    mean = (special.expit(grid) if effect == "odds_ratio_per_sd" else -np.expm1(-np.exp(grid))).mean()
    assert mean == pytest.approx(0.1, rel=1e-3)


def test_validate_judges_the_adjusted_score_and_each_group(folder, targets, whole, tmp_path):
    """Cases are commoner in the south, where the score is higher, and it has no effect of its own."""
    status = np.random.default_rng(4).random(400) < np.repeat([0.2, 0.8], 200)
    cohort = targets.people(np.arange(400)).with_status(status).write(tmp_path / "cohort")
    result = genorisk.validate(folder / "score.txt", cohort, population=folder / "prepared")
    raw = whole.scores["score"][:400].to_numpy()
    assert stats.mannwhitneyu(raw[status], raw[~status]).statistic / status.sum() / (~status).sum() > 0.7
    assert result.metrics["test"]["auc"] == pytest.approx(0.5, abs=0.07)
    assert set(result.metrics["subgroups"]) == {"north", "south"}
    both = result.predictions.join(whole.scores, "IID")
    np.testing.assert_allclose(both.select("score", "z_score"), both.select("score_right", "z_score_right"), atol=1e-5)


def test_the_report_shows_groups_and_nobody(folder, whole):
    report = (folder / "scores.report.html").read_text(encoding="utf-8")
    assert report.count("<img") == 2
    assert all(text in report for text in ("north", "Before adjustment", "matched"))
    assert "d2n0" not in report
    assert "figures</code>" not in report
    assert str(folder) not in report


def test_each_person_has_a_page(folder, targets, whole, tmp_path):
    data = targets.people([0, 1, 2, 900])
    data.fam[:2, 1] = ["../<b>x</b>", "CON"]
    data.calls[WORLD.rows[:300], 2] = 3
    ages = pl.DataFrame({"IID": list(data.fam[:, 1]), "age": [40, 50, 60, 45]})
    (tmp_path / "rates.csv").write_text("age,rate\n" + "".join(f"{age},{age / 10_000}\n" for age in range(30, 80)))
    options = {"covar": ages, "incidence": tmp_path / "rates.csv", "hazard_ratio_per_sd": 1.6}
    result = prepared(folder, data, tmp_path, pages=tmp_path / "pages", **options)
    pages = {path.stem.split("~")[0]: path.read_text(encoding="utf-8") for path in tmp_path.glob("pages/*.html")}
    assert set(pages) == {"____b_x__b_", "CON", "d2n0002", "d2n0900"}
    assert "../&lt;b&gt;x&lt;/b&gt;" in pages["____b_x__b_"]
    person = result.scores.row(1, named=True)
    assert f"about {person['percentile']:.0f} would have a lower score" in pages["CON"]
    assert "would develop the condition in the next 10 years" in pages["CON"]
    assert f"{100 * result.by_age.filter(IID='CON')['risk'][-1]:.0f} in 100<" in pages["CON"]
    assert "Too much of your genetic data was missing" in pages["d2n0002"]
    assert "percentile" not in pages["d2n0002"]
    assert "lack people of your ancestry" in pages["d2n0900"]


def test_page_names_never_collide():
    labels = ["ab", "AB", "a/b", "a_b", "a:b", ".", "..", "x" * 300, "x" * 301, "é", "-r"]
    names = file_names(labels, [("family", label) for label in labels])
    assert len({name.lower() for name in names}) == len(labels)
    assert all(name.isascii() and len(name) < 100 and name[0] not in ".-" and "/" not in name for name in names)


def test_1000_genomes_places_the_other_people_of_hapmap3(public, tmp_path):
    data = public / "cohorts" / "reference_populations"
    score = write_score(tmp_path / "score.txt", *hapmap_score(data)[0])
    options = {"population": data / "1kg_grch37", "population_labels": data / "1kg_populations.tsv"}
    scores = genorisk.predict(score, data / "hapmap3_build36", **options).scores
    scores = scores.with_columns(theirs=read_tsv(FROZEN / "pgscatalog_calc_hapmap3.tsv")["Z_norm2"])
    labels = read_tsv(data / "hapmap3_populations.tsv").select("IID", "population")
    others = scores.filter(~pl.col("IID").is_in(list(Plink.read(data / "1kg_grch37").fam[:, 1]))).join(labels, "IID")
    groups = {name: others.filter(population=name) for name in ("CEU", "CHD", "YRI", "GIH", "MKK")}
    assert groups["CHD"]["score"].mean() - groups["CEU"]["score"].mean() > 2 * groups["CHD"]["score"].std()
    for name in ("CEU", "CHD", "YRI"):
        assert_standard(groups[name]["z_score"].to_numpy(), within=3 / np.sqrt(len(groups[name])))
        assert groups[name]["similar_to"].null_count() <= 1
    assert groups["GIH"]["similar_to"].is_null().mean() > 0.9
    assert groups["MKK"]["similar_to"].is_null().mean() > 0.9
    assert np.corrcoef(others["z_score"], others["theirs"])[0, 1] > 0.998
    assert (others["z_score"] - others["theirs"]).abs().mean() < 0.05


def test_labels_may_have_headings_of_several_words(folder, tmp_path):
    labels = pl.read_csv(folder / "labels.csv")
    described = {"Sample name": "IID", "Population name": pl.lit("Some long name"), "Population code": pl.lit("X")}
    described |= {"Superpopulation code": "group", "Population elastic ID": pl.lit("X")}
    labels.select(**described).write_csv(tmp_path / "samples.tsv", separator="\t")
    options = PredictOptions.of(among(folder) | {"population_labels": tmp_path / "samples.tsv"})
    assert open_population(options, None, Ledger()).labels.to_list() == labels["group"].to_list()
