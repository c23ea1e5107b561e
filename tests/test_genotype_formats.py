"""One cohort in every format gives one result, and a damaged file gives none."""

import gc
import gzip
import os
import pickle
import shutil
import subprocess
import zipfile

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

import genorisk
from genorisk import InputError
from genorisk.formats.genotypes import conversion, vcf_text
from genorisk.inputs.targets import open_target
from genorisk.ledger import Ledger
from genorisk.options.cohort import Reading

from support import (
    FROZEN,
    PLAIN,
    Plink,
    filled,
    fixed_weights,
    read_copies,
    reference_case,
    vcf_records,
    with_score,
    write_bgen,
    write_score,
    write_vcf,
)

DATA, TABLE = reference_case()
PEOPLE = DATA.fam[:, 1].tolist()
NAN = np.nan
FILES = ["case.pgen", "case.vcf.gz", "case.bcf", "plain.vcf", "case.bgen", "zstd.bgen", "old.bgen", "indexed.bgen"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("formats")
    for path in sorted((FROZEN / "formats").glob("*.*")):  # Each index after its file.
        shutil.copy(path, folder)
    for name in ("zstd", "old"):
        shutil.copy(folder / "case.sample", folder / f"{name}.sample")
    DATA.write(folder / "plain")
    write_vcf(folder / "plain.vcf", PEOPLE, vcf_records(DATA))
    write_bgen(folder / "indexed.bgen", DATA)
    TABLE.write_csv(folder / "people.csv")
    return folder


def train(folder, *files, **options):
    return genorisk.train(*files, pheno=folder / "people.csv", trait="status", covariates="age", **PLAIN | options)


@pytest.fixture(scope="module")
def model(folder):
    return train(folder, folder / "plain.bed").model


def scores(model, *files, **options):
    return genorisk.predict(model, *files, **options).scores["score"].to_numpy()


@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_model_and_scores(folder, model, name):
    theirs = train(folder, folder / name).model
    assert model.n_variants > 5 and theirs.variants.equals(model.variants) and theirs.intercept == model.intercept
    assert np.array_equal(scores(model, folder / name), scores(model, folder / "plain.bed"))


@pytest.mark.parametrize("name", ["case.pgen", "case.pvar.zst", "case.bgen"])
def test_status_and_sex_come_from_psam_and_sample(folder, name):
    people = read_copies(folder / name)[0].people
    assert people.select(pl.all().cast(str)).rows() == list(map(tuple, DATA.fam[:, [0, 1, 4, 5]]))


def test_a_format_without_status_asks_for_a_table(folder):
    with pytest.raises(InputError, match=r"no status in case\.bcf.*--pheno"):
        genorisk.train(folder / "case.bcf")


@pytest.mark.parametrize("between", [" ", ""])
def test_ped_and_map(folder, model, tmp_path, between):
    calls = np.array([f"G{between}G", f"G{between}A", f"A{between}A", f"0{between}0"])[DATA.calls.T]
    (tmp_path / "text.ped").write_text("".join(" ".join(row) + "\n" for row in np.c_[DATA.fam, calls]))
    (tmp_path / "text.map").write_text("".join(" ".join(row[:4]) + "\n" for row in DATA.bim))
    np.testing.assert_allclose(scores(model, tmp_path / "text"), scores(model, folder / "plain.bed"), atol=1e-12)
    (tmp_path / "text.ped").write_bytes((tmp_path / "text.ped").read_bytes()[:-9])
    with pytest.raises(InputError, match="line 500"):
        scores(model, tmp_path / "text")


def test_files_per_chromosome_may_differ_in_format_and_in_the_order_of_people(folder, model, tmp_path):
    back = DATA.people(np.arange(500)[::-1])
    files = [
        write_bgen(tmp_path / "c.bgen", back.variants(slice(200, None))),
        write_vcf(tmp_path / "a.vcf", PEOPLE, vcf_records(DATA.variants(slice(100)))),
        write_vcf(tmp_path / "b.vcf", PEOPLE[::-1], vcf_records(back.variants(slice(100, 200)))),
    ]
    assert train(folder, files).model.variants.equals(model.variants)
    assert np.array_equal(scores(model, files), scores(model, folder / "plain.bed"))


def test_worker_processes_change_nothing_and_scratch_is_left_empty(folder, model, tmp_path, monkeypatch):
    monkeypatch.setattr(conversion, "_WORTH_PROCESSES", 0)
    result = train(folder, folder / "case.vcf.gz", threads=2, scratch=tmp_path)
    assert result.model.variants.equals(model.variants) and any(tmp_path.iterdir())
    assert len(pickle.dumps(result.study.cohort.genotypes.sources[0])) < 1000
    del result
    gc.collect()
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["case.vcf.gz", "case.bcf", "case.bgen", "case.pgen"])
def test_a_file_read_in_many_pieces_is_read_once(folder, name, monkeypatch):
    monkeypatch.setattr(conversion, "_WORTH_PROCESSES", np.inf)
    monkeypatch.setattr(conversion.parallel, "thread_count", lambda: 8)
    assert np.array_equal(np.nan_to_num(read_copies(folder / name)[1], nan=3), DATA.calls)


@pytest.mark.parametrize("name", ["case.vcf.gz", "case.bcf", "indexed.bgen", "case.pgen"])
def test_only_needed_variants_are_read_and_ids_still_bridge_builds(folder, model, name):
    small = with_score(model, variants=fixed_weights(DATA)[::10], anchors=model.score.anchors[:0], axes=None)
    target = open_target([folder / name], [small.score], Reading(), Ledger())
    assert (target.n_variants, target.unread.count) == (10, 290)
    moved = with_score(small, variants=small.variants.with_columns(pl.col("pos") + 77))
    assert np.array_equal(scores(moved, folder / name), scores(small, folder / "plain.bed"))
    with pytest.raises(InputError, match="another genome build"):
        scores(with_score(moved, variants=moved.variants.with_columns(id=pl.lit("."))), folder / name)


@pytest.mark.parametrize("ending", [b"\n", b"\r\n"])
def test_excerpts_of_an_unindexed_vcf_score_alike_and_hide_no_damage(folder, model, ending, tmp_path, monkeypatch):
    monkeypatch.setattr(vcf_text, "_BYTES_AT_ONCE", 50_000)
    monkeypatch.setattr(vcf_text, "_EXCERPT_BYTES", 0)
    small = with_score(model, variants=fixed_weights(DATA)[::10], anchors=model.score.anchors[:0], axes=None)
    lines, path = gzip.decompress((folder / "case.vcf.gz").read_bytes()).splitlines(), tmp_path / "a.vcf.gz"
    path.write_bytes(whole := gzip.compress(ending.join([*lines, b""])))
    assert np.array_equal(scores(small, path), scores(small, folder / "plain.bed"))
    short_line = gzip.compress(ending.join([*lines[:-5], lines[-5][:-40], *lines[-4:], b""]))
    for damaged in (whole[:-500], whole[:-8] + bytes(8), short_line):
        path.write_bytes(damaged)
        with pytest.raises(InputError, match="cut off"):
            scores(small, path)


def test_one_indexed_chromosome_is_split_among_workers(tmp_path, monkeypatch):
    if not shutil.which("bcftools"):
        pytest.skip("needs bcftools")
    positions = np.sort(np.random.default_rng(0).integers(1, 200_000, 400)) // 500 * 500 + 1
    records = [f"7 {p} v{i:03} {'A' * 900} A . GT {i % 2}/1" for i, p in enumerate(positions)]  # Over every edge.
    plain = write_vcf(
        tmp_path / "plain.vcf", "a", records, "##contig=<ID=7> ##FORMAT=<ID=GT,Number=1,Type=String,Description=GT>"
    )
    monkeypatch.setattr(conversion.parallel, "thread_count", lambda: 4)
    subprocess.run(["bcftools", "view", "-Oz", "-o", tmp_path / "a.vcf.gz", plain], check=True, capture_output=True)
    subprocess.run(["bcftools", "index", tmp_path / "a.vcf.gz"], check=True)
    genotypes, copies = read_copies(tmp_path / "a.vcf.gz")
    assert len(genotypes.sources) > 20 and genotypes.variants["pos"].to_list() == positions.tolist()
    assert copies[:, 0].tolist() == [1, 2] * 200


def test_an_index_older_than_its_file_is_not_trusted(folder, model, tmp_path):
    shutil.copy(folder / "case.vcf.gz", tmp_path)
    os.utime(shutil.copy(folder / "case.bcf.csi", tmp_path / "case.vcf.gz.csi"), (0, 0))
    result = genorisk.predict(model, tmp_path / "case.vcf.gz")
    assert "older than its file" in result.summary()
    assert np.array_equal(result.scores["score"], scores(model, folder / "plain.bed"))


@settings(max_examples=12)
@given(seed=st.integers(0, 10**6), size=st.sampled_from([1, 3, 40]), kind=st.sampled_from(["vcf", "bgen"]))
def test_no_score_changes_with_order_alleles_strand_or_format(folder, model, tmp_path_factory, seed, size, kind):
    random, path = np.random.default_rng(seed), tmp_path_factory.mktemp("shuffled") / f"target.{kind}"
    people = random.permutation(500)[:size]
    target = DATA.people(people).variants(random.permutation(300))
    target = target.swapped(random.random(300) < 0.5).flipped(random.random(300) < random.choice([0, 0.5, 1]))
    write_bgen(path, target) if kind == "bgen" else write_vcf(path, target.fam[:, 1], vcf_records(target))
    assert np.array_equal(scores(model, path), scores(model, folder / "plain.bed")[people])


def cut(data):
    return data[:-30]


def scrambled(data):
    middle = len(data) // 2
    return data[:middle] + bytes(60) + data[middle + 60 :]


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        *((name, cut) for name in [*FILES, "case.pvar.zst"]),
        *((name, scrambled) for name in ["case.vcf.gz", "case.bcf", "case.bgen", "indexed.bgen", "plain.vcf"]),
        *((name, lambda data: b"") for name in ["case.pgen", "case.bcf", "case.bgen", "plain.vcf"]),
        ("case.vcf.gz", lambda data: data[:-28]),  # At the end of a block.
        ("case.vcf.gz", lambda data: gzip.compress(gzip.decompress(data))[:-200]),
        ("plain.vcf", lambda data: data[:-3]),  # The last call would pass for a haploid one.
        ("plain.vcf", lambda data: data[:-41] + b"\n"),
        ("case.psam", lambda data: data[: data.rindex(b"\n", 0, -1) + 1]),
        ("case.sample", lambda data: data[: data.rindex(b"\n", 0, -1) + 1]),
    ],
)
def test_damaged_files_are_refused(folder, model, tmp_path, name, damage):
    for path in folder.glob(name.partition(".")[0] + ".*"):
        shutil.copy(path, tmp_path)
    (tmp_path / name).write_bytes(damage((folder / name).read_bytes()))
    for index in tmp_path.glob("*.*.??i"):
        index.touch()
    everything = with_score(model, variants=pl.concat(fixed_weights(DATA.variants(slice(k, None))) for k in range(3)))
    for work in (lambda: read_copies(tmp_path / name), lambda: scores(everything, tmp_path / name)):
        with pytest.raises(InputError, match=name.partition(".")[0] + r"\."):
            work()


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        ("1 5 . A G . GT 0|1 ./1 1/1", [[1, NAN, 2]]),
        ("1 5 . A G . GT 1|. 0 .", [[NAN, 0, NAN]]),
        ("X 5 . A G . GT 1 0/1 0", [[2, 1, 0]]),
        ("1 5 . A G,T . GT 1/2 2|2 0/1", [[1, 0, 1], [1, 2, 0]]),
        ("1 5 . A G,<NON_REF> . GT 1/1 0/0 ./.", [[2, 0, NAN]]),
        ("1 5 . A G . GT:DS 0/1:0.75 1/1 ./.:1.5", [[0.75, 2, 1.5]]),
        ("1 5 . A G . GT:DS .:0.75 0/0:. ./.:.", [[0.75, 0, NAN]]),
        ("X 5 . A G . GT:DS 1:0.75 0/1:0.75 0:0", [[1.5, 0.75, 0]]),
        ("1 5 . A G,T . DS 0.5,1 0,0 .", [[0.5, 0, NAN], [1, 0, NAN]]),
        ("X 5 . A G . GP 0.25,0.5,0.25 0.25,0.75 0,0,0", [[1, 1.5, NAN]]),
        ("1 5 . A G . GT:GP 0/1:30,0,40 0/0:0.5,0.5,0 1/1:.", [[1, 0.5, 2]]),
        ("1 5 . A G . GT:HDS 0|0:0.25,0.5 1|1:. 0|1:0,1", [[0.75, 2, 1]]),
        ("1 5 . A G . DP:GT 3 4 5", [[NAN, NAN, NAN]]),
        ("X 5 . A G . HDS 0.25 0.25,0.5 .", [[0.5, 0.75, NAN]]),
        ("1 5 . A G,<NON_REF> . GT 0/2 0/1 1/2", [[NAN, 1, NAN]]),
        ("1 5 . A <*> END=9 GT 0/0 0/1 ./.", [[0, NAN, NAN]]),
    ],
)
def test_what_a_vcf_record_counts(tmp_path, record, expected):
    np.testing.assert_array_equal(read_copies(write_vcf(tmp_path / "a.vcf", "abc", [record]))[1], expected)


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ("1 5 . A G . DS 0 2.5", "dosage of 2.5 at 1:5"),
        ("1 5 . A G . GT 0/0 0/2", "allele not in its ALT"),
        ("X 5 . A G . DS 0 1", "holds no genotypes"),
    ],
)
def test_impossible_or_ambiguous_records(tmp_path, record, message):
    with pytest.raises(InputError, match=message):
        read_copies(write_vcf(tmp_path / "a.vcf", "ab", [record]))


@pytest.fixture(scope="module")
def imputed(folder):
    """Dosages shrunk towards their mean and blurred, as imputation leaves them."""
    exact, random = filled(DATA.calls), np.random.default_rng(1)
    blurred = 0.8 * exact + 0.2 * exact.mean(axis=1, keepdims=True) + random.normal(0, 0.05, exact.shape)
    dosages = np.clip(blurred, 0, 2).round(4)
    return write_vcf(folder / "imputed.vcf", PEOPLE, vcf_records(DATA, dosages)), dosages


def test_dosages_stay_dosages_in_scan_fit_and_scoring(folder, imputed, tmp_path):
    path, dosages = imputed
    options = {"pheno": folder / "people.csv", "trait": "status", "pcs": 0, "relatives": "ignore"}
    table = genorisk.scan(path, **options).table
    assert len(table) > 280
    for name, beta, frequency in table[:200:20].select("id", "beta", "effect_allele_frequency").rows():
        dose = dosages[int(name[1:])]
        expected = sm.Logit(DATA.status, sm.add_constant(dose)).fit(disp=0)
        assert abs(beta - expected.params[1]) < 0.02 * expected.bse[1]
        assert frequency == pytest.approx(dose.mean() / 2, abs=6e-4)
    result = train(folder, path, pcs="auto", relatives="group")
    assert result.metrics["test"]["auc"] > result.metrics["baseline"]["auc"] + 0.03
    variants = result.model.variants
    rows = [int(name[1:]) for name in variants["id"]]
    expected = variants["weight"].to_numpy() @ dosages[rows] - result.model.score.mean_sum
    for file in (path, write_bgen(tmp_path / "imputed.bgen", DATA, dosages)):
        np.testing.assert_allclose(scores(result.model, file), expected, atol=2e-4)


@pytest.mark.parametrize(
    "options",
    [
        {"top": "all"},
        {"method": "bayes", "top": None},
        {"method": "filtered-glm", "top": 25, "calibration": "never"},
        {"fill": "window"},
    ],
)
def test_other_methods_fit_dosages(folder, imputed, options):
    ours, exact = (train(folder, path, **options).predictions["score"] for path in (imputed[0], folder / "plain.bed"))
    assert np.corrcoef(ours, exact)[0, 1] > 0.8


def test_the_filter_on_imputation_quality(folder, imputed, tmp_path):
    records = ["1 1 a A G R2=0.9 DS 0.5 1", "1 2 b A G DR2=0.29 DS 2 1", "1 3 c A G INFO=0.3 DS 0.25 0"]
    path = write_vcf(tmp_path / "a.vcf", "xy", [*records, "1 4 d A G . DS 0.9 1.1"])
    weights = write_score(tmp_path / "w", "a G 1", "b G 0.25", "c G 1", "d G 0.25")
    result = genorisk.predict(weights, path, min_info=0.3)
    assert result.scores["score"].to_list() == [0.75, 1]
    assert result.variants["outcome"].str.contains("--min-info").to_list() == [False, True, False, True]
    with pytest.raises(InputError, match="below --min-info"):
        genorisk.predict(weights, path, min_info=0.95)
    mean = imputed[1].mean(axis=1)
    poor = imputed[1].var(axis=1) / (mean * (1 - mean / 2)) < 0.6
    dropped = train(folder, imputed[0], min_info=0.6).metrics["variants"]["dropped"]
    assert dropped["imputation quality below --min-info"] == poor.sum() > 0


DOWNLOADS = {
    "23andMe": ("# rsid\tchromosome\tposition\tgenotype\r\n", "{}\t{}\t{}\t{}{}\r\n", "-"),
    "AncestryDNA": ("#AncestryDNA\nrsid\tchromosome\tposition\tallele1\tallele2\n", "{}\t{}\t{}\t{}\t{}\n", "0"),
    "MyHeritage": ("# MyHeritage\nRSID,CHROMOSOME,POSITION,RESULT\n", '"{}","{}","{}","{}{}"\n', "-"),
    "FamilyTreeDNA": ("RSID,CHROMOSOME,POSITION,RESULT\n", "{},{},{},{}{}\n", "-"),
}


@pytest.mark.parametrize("vendor", DOWNLOADS)
def test_a_download_scores_as_its_owner_does_in_the_cohort(folder, model, tmp_path, vendor):
    header, line, none = DOWNLOADS[vendor]
    calls = [["GG", "GA", "AA", none * 2][call] for call in DATA.calls[:, 7]]
    text = header + "".join(line.format(v[1], v[0], v[3], *call) for v, call in zip(DATA.bim, calls, strict=True))
    (tmp_path / "me.txt").write_text(text)
    (tmp_path / "me.csv.gz").write_bytes(gzip.compress(text.encode()))
    with zipfile.ZipFile(tmp_path / "me.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("genome.txt", text)
    expected = scores(model, folder / "plain.bed")[7]
    for name in ("me.txt", "me.csv.gz", "me.zip"):
        assert genorisk.predict(model, tmp_path / name).scores.select("IID", "score").rows() == [("me", expected)]
    for name, size in (("me.txt", 4), ("me.csv.gz", 30), ("me.zip", 30)):
        (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-size])
        with pytest.raises(InputError, match="cut off"):
            scores(model, tmp_path / name)


def test_y_and_mt_are_left_out_of_training_and_the_x_coding_is_stored(tmp_path):
    bim = DATA.bim.copy()
    bim[:3, 0], bim[3:5, 0], bim[5:20, 0] = "chrY", "chrM", "23"
    result = genorisk.train(
        Plink(DATA.calls, bim, DATA.fam).write(tmp_path / "sex"), out=tmp_path / "run", **PLAIN, no_report=True
    )
    assert result.metrics["variants"]["dropped"]["on Y or MT"] == 5
    assert b"males carry 0 or 2" in zipfile.ZipFile(tmp_path / "run/model.genorisk").read("model.json")


def test_validate_takes_a_published_score_and_any_format(folder, model, tmp_path):
    genorisk.export(model, out=tmp_path / "score.txt")
    options = {"pheno": folder / "people.csv", "trait": "status", "pcs": 0, "relatives": "ignore", "hwe": 0, "maf": 0}
    expected = roc_auc_score(DATA.status, scores(model, folder / "plain.bed"))
    for name in ("plain.bed", "case.bcf"):
        result = genorisk.validate(tmp_path / "score.txt", folder / name, **options, mind=1, min_coverage=0)
        assert result.metrics["test"]["auc"] == pytest.approx(expected, abs=1e-4)
