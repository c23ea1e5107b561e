"""`derive`, on clean, messy, mismatched and empty GWAS, and on real ones."""

import json
import zipfile
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import genorisk
from genorisk import InputError
from genorisk.ld import alignment, matrix, posterior, statistics
from genorisk.runtime.checkpoints import stages
from genorisk.studies import derivation

from support_gwas import HERITABILITY, N_GWAS, N_PANEL, N_VARIANTS, TRAIT_SD, World, as_plink, linked_calls

ROWS = np.arange(N_VARIANTS)
FREQUENCY = "effect_allele_frequency"


@pytest.fixture(scope="module")
def world():
    return World.make()


@pytest.fixture(scope="module")
def files(world, tmp_path_factory):
    folder = tmp_path_factory.mktemp("gwas")
    world.results().write_csv(folder / "clean.tsv", separator="\t")
    return folder / "clean.tsv", world.panel.write(folder / "panel")


@pytest.fixture(scope="module")
def table(world):
    return world.results()


@pytest.fixture(scope="module")
def clean(files):
    return genorisk.derive(files[0], ld=files[1], out=files[0].parent / "run", save_ld=True)


@pytest.fixture
def derive(files, tmp_path):
    def run(*tables, **options):
        paths = [tmp_path / f"gwas{number}.tsv" for number in range(len(tables))]
        for table, path in zip(tables, paths, strict=True):
            table.write_csv(path, separator="\t")
        return genorisk.derive(paths, **{"ld": files[1]} | options)

    return run


def summary(result):
    return result.metrics["gwas"][0]


def dropped_for(result, *reasons):
    fit = result.study.fits[0]
    return set(fit.ld.variants.filter(fit.statistics.table["reason"].is_in(reasons))["row"])


def test_a_clean_gwas_gives_its_heritability_and_weights_in_its_own_units(world, clean):
    assert world.accuracy(clean.model) > 0.9
    assert np.polyfit(world.scores(clean.model), world.values, 1)[0] == pytest.approx(1, abs=0.12)
    assert summary(clean)["heritability"] == pytest.approx(HERITABILITY, rel=0.15)
    assert summary(clean)["variants_used"] > 0.995 * N_VARIANTS and not clean.metrics["cautions"]
    assert json.loads((clean.out / "metrics.json").read_text()) == clean.metrics
    assert "Fst between" in (clean.out / "report.html").read_text() and len(list(clean.out.glob("figures/*.svg"))) == 4


def test_the_model_is_an_ordinary_one(world, files, clean, tmp_path):
    scores = genorisk.predict(clean.out, files[1]).scores
    assert abs(scores["score"].mean()) < 1e-3
    assert np.abs(scores["percentile"] - 100 * scores["score"].rank() / N_PANEL).max() < 2
    assert len(genorisk.export(clean.out, out=tmp_path / "weights.txt").table) == clean.model.n_variants
    values = world.effects @ world.panel.calls
    cohort = world.panel.with_status(values + np.random.default_rng(0).normal(size=N_PANEL) > np.median(values))
    tested = genorisk.validate(clean.out, cohort.write(tmp_path / "cohort"), pcs=0, relatives="ignore")
    assert tested.metrics["test"]["auc"] > 0.8


def test_spelling_order_threads_and_memory_change_nothing(world, table, clean, derive, tmp_path, monkeypatch):
    random, turned = np.random.default_rng(0), pl.Series(ROWS % 3 == 0)
    respelt = table.with_columns(
        effect_allele=pl.when(turned).then(pl.lit("G")).otherwise(pl.lit("A")),
        other_allele=pl.when(turned).then(pl.lit("A")).otherwise(pl.lit("G")),
        beta=pl.when(turned).then(-pl.col("beta")).otherwise("beta"),
        effect_allele_frequency=pl.when(turned).then(1 - pl.col(FREQUENCY)).otherwise(FREQUENCY),
        base_pair_location=pl.col("base_pair_location") + 77,
    )
    assert np.corrcoef(world.scores(derive(respelt).model), world.scores(clean.model))[0, 1] > 0.998
    panel = world.panel.variants(random.permutation(N_VARIANTS)).people(random.permutation(N_PANEL))
    monkeypatch.setattr(matrix, "_MOST_HELD", 0)
    monkeypatch.setattr(alignment, "_VARIANTS_AT_ONCE", 1000)
    again = derive(table[random.permutation(N_VARIANTS)], ld=panel.write(tmp_path / "shuffled"), threads=3)
    assert again.model.variants.equals(clean.model.variants)


def test_files_of_one_chromosome_are_one_study_and_two_studies_are_blended(world, table, clean, derive):
    assert derive(*table.partition_by("chromosome")).model.variants.equals(clean.model.variants)
    weak = [world.results(seed, signal=0.3) for seed in (1, 2)]
    assert world.accuracy(derive(*weak).model) > max(world.accuracy(derive(one).model) for one in weak)
    with pytest.raises(InputError, match="opposite directions"):
        derive(table, table.with_columns(-pl.col("beta")))


def test_saved_ld_gives_the_same_weights_and_damage_is_named(files, clean, tmp_path):
    again = genorisk.derive(files[0], ld=clean.out)
    assert again.model.variants.equals(clean.model.variants)
    assert again.metrics["score_sd"] == pytest.approx(clean.metrics["score_sd"], rel=0.1)
    with zipfile.ZipFile(clean.out / "panel.genorisk-ld") as whole:
        for cut in whole.namelist():
            with zipfile.ZipFile(tmp_path / "cut.genorisk-ld", "w") as archive:
                for name in whole.namelist():
                    archive.writestr(name, whole.read(name)[: -2 if name == cut else None])
            with pytest.raises(InputError, match="is damaged"):
                genorisk.derive(files[0], ld=tmp_path / "cut.genorisk-ld")


@pytest.mark.parametrize("stated", ["true", "constant", "absent"])
def test_a_messy_meta_analysis_keeps_its_accuracy(world, clean, derive, stated):
    random = np.random.default_rng(5)
    sizes = random.choice([N_GWAS // 10, N_GWAS // 2, N_GWAS], N_VARIANTS, p=[0.05, 0.35, 0.6])
    table, wrong = world.results(sizes=sizes), random.random(N_VARIANTS) < 0.01
    glaring = wrong & (np.abs(table["beta"] / table["standard_error"]) > 5).to_numpy()
    table = table.with_columns(beta=pl.col("beta") * np.where(wrong, -1, 1))
    result = derive({"true": table, "constant": table.with_columns(n=N_GWAS), "absent": table.drop("n")}[stated])
    assert world.accuracy(result.model) > 0.9 * world.accuracy(clean.model)
    assert dropped_for(result, statistics.FEW_PEOPLE) == set(ROWS[sizes == N_GWAS // 10])
    caught = dropped_for(result, statistics.WRONG_SIGN, statistics.CONTRADICTED)
    assert glaring.any() and caught >= set(ROWS[glaring]) and len(caught - set(ROWS[wrong])) <= 5
    assert summary(result)["n"] == pytest.approx(N_GWAS / (TRAIT_SD**2 if stated == "absent" else 1), rel=0.1)
    assert summary(result)["rows_read"] == summary(result)["variants_used"] + sum(summary(result)["dropped"].values())
    assert np.polyfit(world.scores(result.model), world.values, 1)[0] == pytest.approx(1, abs=0.15)
    assert any("--gwas-n" in text for text in result.metrics["cautions"]) == (stated == "absent")


def test_z_scores_alone_need_a_sample_size(world, table, derive):
    bare = table.select("rsid", "effect_allele", "other_allele", z=pl.col("beta") / pl.col("standard_error"))
    with pytest.raises(InputError, match="--gwas-n"):
        derive(bare)
    result = derive(bare, gwas_n=N_GWAS)
    assert world.accuracy(result.model) > 0.9 and summary(result)["heritability"] == pytest.approx(
        HERITABILITY, rel=0.15
    )


def test_minor_allele_frequencies_and_odds_ratios_give_the_size(world, table, derive):
    """With an effective N, the error of a log odds ratio is that of a trait whose SD is 2."""
    minor = pl.min_horizontal(FREQUENCY, 1 - pl.col(FREQUENCY))
    table = table.with_columns(pl.col("beta", "standard_error") * 2 / TRAIT_SD, effect_allele_frequency=minor)
    result = derive(table.with_columns(odds_ratio=pl.col("beta").exp()).drop("beta", "n"))
    assert summary(result)["n"] == pytest.approx(N_GWAS, rel=0.05) and summary(result)["fst"] < 0.002
    assert summary(result)["variants_used"] > 0.995 * N_VARIANTS


def test_each_kind_of_bad_result_is_dropped_for_its_reason(table, derive):
    extreme = ROWS[np.abs(table[FREQUENCY].to_numpy() - 0.5) > 0.3]
    mirrored, poor, precise = extreme[:50:10], extreme[100:150:10], extreme[200:250:10]
    result = derive(
        table.with_columns(
            effect_allele_frequency=np.where(np.isin(ROWS, mirrored), 1 - table[FREQUENCY], table[FREQUENCY]),
            info=np.where(np.isin(ROWS, poor), 0.4, 0.99),
            standard_error=pl.col("standard_error") / np.where(np.isin(ROWS, precise), 3, 1),
        )
    )
    assert dropped_for(result, statistics.OTHER_FREQUENCY) == set(mirrored)
    assert dropped_for(result, statistics.POORLY_IMPUTED) == set(poor)
    assert dropped_for(result, statistics.IMPOSSIBLE_ERROR) == set(precise)
    with pytest.raises(InputError, match="those of the other allele"):
        derive(table.with_columns(effect_allele_frequency=1 - pl.col(FREQUENCY)))


@pytest.mark.parametrize("with_frequency", [True, False])
def test_palindromic_snps_on_mixed_strands_are_all_dropped(world, table, derive, tmp_path, with_frequency):
    palindromic, turned, panel = ROWS % 6 == 0, pl.Series(ROWS % 12 == 0), world.panel.variants(ROWS)
    panel.bim[palindromic, 5] = "T"
    mixed = table.with_columns(
        effect_allele=pl.when(turned).then(pl.lit("T")).otherwise(pl.lit("A")),
        other_allele=pl.when(turned).then(pl.lit("A")).otherwise(pl.Series(panel.bim[:, 5].tolist())),
    )
    result = derive(mixed if with_frequency else mixed.drop(FREQUENCY), ld=panel.write(tmp_path / "palindromic"))
    assert dropped_for(result, statistics.STRAND_UNKNOWN) == set(ROWS[palindromic])
    assert world.accuracy(result.model) > 0.98 * world.accuracy(derive(table.filter(~palindromic)).model)


def test_another_ancestry_is_recognised_and_a_mixed_panel_is_sorted_out(
    world, table, clean, derive, tmp_path, monkeypatch
):
    foreign = linked_calls(4, N_PANEL, drift=0.4)
    for results in (table, table.drop(FREQUENCY)):
        result = derive(results, ld=as_plink(foreign).write(tmp_path / "foreign"))
        assert summary(result)["other_ancestry"] and "another ancestry" in result.summary()
        assert summary(result)["shrinkage"] > 1.5 * summary(clean)["shrinkage"]
    with monkeypatch.context() as patch:
        patch.setattr(statistics, "_RIDGE_FOR_MISMATCH", 0)
        patch.setattr(posterior, "_MISMATCH_ERROR", 0)
        assert world.accuracy(derive(results, ld=tmp_path / "foreign").model) < world.accuracy(result.model)
    result = derive(table, ld=as_plink(np.hstack([foreign, world.panel.calls])).write(tmp_path / "mixed"))
    assert not summary(result)["other_ancestry"] and summary(result)["ld_people"] == pytest.approx(N_PANEL, rel=0.25)


def test_a_block_that_diverges_is_mended(world, clean, monkeypatch):
    fit = clean.study.fits[0]
    z = fit.statistics.table["scaled_z"].to_numpy().copy()
    z[300:450] = 4 * (-1) ** np.arange(150)
    unchecked = replace(fit.statistics, table=fit.statistics.table.with_columns(scaled_z=z), ridge=0.01)
    mended, block = posterior.fit_gwas(unchecked, fit.ld), (ROWS >= 300) & (ROWS < 450)
    monkeypatch.setattr(posterior, "_HARMLESS", np.inf)
    unmended = posterior.fit_gwas(unchecked, fit.ld)
    assert 1 <= mended.mended <= 3 and np.sum((mended.weights * block) ** 2) < 0.1 * np.sum(
        (unmended.weights * block) ** 2
    )
    scores = [(weights * ~block) @ world.calls[:, :500] for weights in (mended.weights, fit.posterior.weights)]
    assert np.corrcoef(scores)[0, 1] > 0.97


def test_no_signal_is_reported_as_none(world, derive):
    for seed in range(3):
        result = derive(world.results(seed, signal=0))
        assert not summary(result)["signal"] and summary(result)["heritability"] < 0.01
        assert "shows no signal" in result.summary() and not summary(result)["other_ancestry"]


def test_max_variants_and_extract(world, table, clean, derive, tmp_path):
    short = derive(table, max_variants=60)
    assert short.model.n_variants == 60 and world.accuracy(short.model) > 0.95 * world.accuracy(clean.model)
    (tmp_path / "chip.txt").write_text("\n".join(table["rsid"][::3]))
    chip = derive(table, extract=tmp_path / "chip.txt")
    assert set(chip.model.variants["id"]) <= set(table["rsid"][::3]) and world.accuracy(chip.model) > 0.75
    assert summary(chip)["dropped"]["not in --extract"] == N_VARIANTS * 2 // 3


def test_another_build_without_rsids_is_refused_or_lifted(world, table, clean, derive, tmp_path):
    """Every position is then another variant's, and a third of those have the same alleles."""
    others = np.random.default_rng(0).choice(["G", "C", "T"], N_VARIANTS)
    panel = world.panel.variants(ROWS)
    panel.bim[:, 5] = others
    moved = table.drop("rsid").with_columns(pl.col("base_pair_location") + 1000, other_allele=others)
    with pytest.raises(InputError, match="different builds"):
        derive(moved, ld=panel.write(tmp_path / "panel"))
    size = 1000 * (N_VARIANTS + 5)
    chains = (
        f"chain 1 chr{n} {size} + 1000 {size} chr{n} {size} + 0 {size - 1000} {n}\n{size - 1000}\n\n" for n in "12"
    )
    (tmp_path / "back.chain").write_text("".join(chains))
    lifted = derive(moved, ld=tmp_path / "panel", chain=tmp_path / "back.chain")
    assert lifted.model.variants["weight"].equals(clean.model.variants["weight"])


def test_a_stopped_run_resumes(files, clean, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(stages, "WORTH_SAVING", 0)
    options = {"ld": files[1], "out": tmp_path / "run", "save_ld": True}
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(derivation, "_blend", lambda _: 1 / 0)
        genorisk.derive(files[0], **options)
    for module, name in ((posterior, "sample"), (statistics, "_check_ld")):
        monkeypatch.setattr(module, name, None)
    genorisk.derive(files[0], **options)
    assert "resuming" in capsys.readouterr().err
    assert (tmp_path / "run/model.genorisk").read_bytes() == (clean.out / "model.genorisk").read_bytes()


def test_mistakes_are_named(world, table, files, derive, command, tmp_path):
    status, printed = command("derive", files[0], "--out", tmp_path / "run")
    assert status == 2 and "needs --ld" in printed
    with pytest.raises(InputError, match="different builds"):
        derive(table.drop("rsid").with_columns(pl.col("base_pair_location") + 7))
    with pytest.raises(InputError, match="fewer than 50"):
        derive(table, ld=world.panel.people(np.arange(30)).write(tmp_path / "few"))
    with pytest.raises(InputError, match="one size for each"):
        derive(table, gwas_n="1000,1000")
    assert derive(table[:1]).model.n_variants == 1
    assert "only the strongest" in derive(table.filter(pl.col("beta").abs() > 5 * pl.col("standard_error"))).summary()


def test_real_gwas_need_no_options(public):
    height, ancestries = public / "gwas/height_chr22", public / "gwas/ancestries_chr22"
    result = genorisk.derive(height / "ukb_height_chr22.fastGWA.gz", ld=height / "1000G_eur_chr22")
    assert 0.005 < summary(result)["heritability"] < 0.016 and result.model.variants["weight"].is_finite().all()
    assert summary(result)["variants_used"] > 15_000 and not result.metrics["cautions"]
    both = genorisk.derive(sorted(ancestries.glob("yengo*")), ld=ancestries / "ref.chr22")
    assert all(gwas["fst"] < 0.01 and 600 < gwas["ld_people"] < 1600 for gwas in both.metrics["gwas"])
