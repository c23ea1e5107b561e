"""Scores in and out, and the matching of their variants. Expected values are worked out by hand or by other tools."""

import gzip
import math

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import genorisk
from genorisk import InputError
from genorisk.formats.tables import chunks

from support import FROZEN, PLAIN, Plink, fixed_weights, read_tsv, reference_case, with_score, write_score, write_vcf

HEAD = "rsID chr_name chr_position effect_allele other_allele effect_weight"
RECORDS = ["chr1 100 rs1 A G . GT 0/0 0/1 1/1", "chr1 200 rs2 C T . GT 0/1 1/1 0/0", "chrX 300 rs3 A T . GT 1 0/1 0"]
ROWS = ["rs1 1 100 G A 1", "rs2 1 200 C T 10", "rs3 X 300 T A 100"]
EXPECTED = [210, 101, 22]
DATA, TABLE = reference_case()


@pytest.fixture
def predict(tmp_path):
    def call(lines, records=RECORDS, header="", **options):
        people = "abcd"[: len(records[0].split()) - 7]
        target = write_vcf(tmp_path / "target.vcf", people, records, header)
        return genorisk.predict(write_score(tmp_path / "score.txt", *lines), target, **options)

    return call


def sums(result):
    return pytest.approx(result.scores["score"].to_list(), abs=1e-9)


FORMS = {
    "2.0": ["#format_version=2.0", HEAD, *ROWS],
    "1.0": ["# PGS ID = PGS1", HEAD.replace("other_", "reference_"), *ROWS],
    "spellings": [HEAD, "rs1 01 100 g a 1", "rs2 chr1 200 c t 10", "rs3 23 300 t a 1e2"],
    "PLINK's XY": [HEAD, *ROWS[:2], "_ XY 300 T A 100"],
    "rsID only": ["rsID effect_allele other_allele effect_weight", "rs1 G A 1", "rs2 C T 10", "rs3 T A 100"],
    "position only": [HEAD[5:], *(row[4:] for row in ROWS)],
    "no other allele": [HEAD.replace("other_allele", ""), "rs1 1 100 G 1", "rs2 1 200 C 10", "rs3 X 300 T 100"],
    "other strand": [HEAD, "rs1 1 100 C T 1", "rs2 1 200 G A 10", "rs3 X 300 A T 100"],
    "other strand, no other allele": ["rs1 C 1", "rs2 G 10", "rs3 A 100"],
    "another build": [HEAD, "rs1 1 200 G A 1", "rs2 1 900 C T 10", "rs3 X 950 T A 100"],
    "harmonised": [f"{HEAD} hm_chr hm_pos", "_ 1 200 G A 1 1 100", "_ 1 100 C T 10 1 200", "_ X 9 T A 100 X 300"],
    "odds ratios": ["rsID effect_allele OR", f"rs1 G {math.e}", f"rs2 C {math.e**10}", f"rs3 T {math.e**100}"],
    "hazard ratios": ["rsID effect_allele HR", f"rs1 G {math.e}", f"rs2 C {math.e**10}", f"rs3 T {math.e**100}"],
    "PLINK": ["rs1 G 1", "rs2 C 10", "rs3 T 100"],
    "PLINK, named": ["ID A1 height", "1:100:A:G G 1", "chr1:200:C:T C 10", "X:300:A:T T 100"],
    "PRS-CS": ["1 rs1 100 G A 1", "1 rs2 200 C T 10", "23 rs3 300 T A 100"],
}


@pytest.mark.parametrize("long", [False, True])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_score(predict, form, long, monkeypatch):
    monkeypatch.setattr(chunks, "_CHUNK_BYTES", 10 if long else 10**6)
    result = predict(FORMS[form])
    assert sums(result) == EXPECTED
    assert result.scores.columns == ["FID", "IID", "score", "percentile", "study_probability", "coverage"]
    assert result.scores["study_probability"].is_null().all() and result.scores["coverage"].to_list() == [1, 1, 1]


@pytest.mark.parametrize("long", [False, True])
@pytest.mark.parametrize("between", [" ", "   ", ",", ";"])
def test_other_delimiters(tmp_path, monkeypatch, between, long):
    monkeypatch.setattr(chunks, "_CHUNK_BYTES", 10 if long else 10**6)
    text = "".join(line.replace(" ", between) + "\r\n" for line in ["#a=b", HEAD, *ROWS, ""])
    (tmp_path / "s.gz").write_bytes(gzip.compress(text.encode()))
    assert sums(genorisk.predict(tmp_path / "s.gz", write_vcf(tmp_path / "t.vcf", "abc", RECORDS))) == EXPECTED


def test_dominant_recessive_and_per_dosage_weights(predict):
    flags = [f"{HEAD} is_dominant is_recessive", f"{ROWS[0]} TRUE FALSE", f"{ROWS[1]} False True", f"{ROWS[2]} _ _"]
    assert sums(predict(flags)) == [200, 101, 11]
    assert sums(predict(flags[:3], ["1 100 . A G . DS 0.5 1.5", "1 200 . T C . DS 0.5 1.5"])) == [0.5, 6]
    head = "rsID effect_allele dosage_0_weight dosage_1_weight dosage_2_weight"
    assert sums(predict([head, "rs1 G -1 5 2", "rs2 C 10 20 70"])) == [19, 15, 72]


def test_hla_haplotype_and_interaction_rows_are_counted_and_the_rest_is_scored(predict):
    odd = ["_ 6 _ HLA-DQB1*02:01 _ 900 TRUE _", "rs1 1 100 G A 5 TRUE _", "rs1_x_rs2 1 _ G _ 5 _ TRUE"]
    result = predict([f"{HEAD} is_haplotype is_interaction", *ROWS, *odd])
    assert sums(result) == EXPECTED
    assert result.variants["outcome"].str.starts_with("unusable").sum() == 3 and "3 rows of score" in result.summary()


def test_a_missing_call_takes_the_published_frequency_or_the_persons_own_mean(predict):
    records = ["1 100 . A G . GT ./. 1/1", "1 200 . C T . GT 0/1 0/0"]
    assert sums(predict([f"{HEAD} allelefrequency_effect", f"{ROWS[0]} 0.25", f"{ROWS[1]} 0.5"], records)) == [10.5, 22]
    result = predict([HEAD, *ROWS[:2]], records)
    assert sums(result) == [11, 22]
    assert result.scores["coverage"].to_list() == pytest.approx([100 / 101, 1])


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([HEAD, ROWS[0], "rs2 1 200 C T"], "line 3: there is no weight"),
        ([HEAD, ROWS[0], "rs2 1 200 C T high"], "line 3: 'high'"),
        ([HEAD, "rs1 1 100 G A inf"], "line 2"),
        (["rsID effect_allele OR", "rs1 G -0.2"], "not a positive ratio"),
        (["FID IID age", "a a 3"], "neither a genorisk model nor a score"),
        ([HEAD], "neither a genorisk model nor a score"),
        ([HEAD, "_ 1 100 G A 1", "_ 2 200 C T 10"], "cover only chromosome 1, X"),
        (["#genome_build=GRCh38", HEAD, "_ 1 100 G C 1", "_ 1 200 C T 1", "_ 1 9 C T 9"], "build.*on GRCh38"),
        ([HEAD, "rs7 _ _ G A 1"], "IDs differ"),
    ],
)
def test_scores_that_cannot_be_used_say_why(predict, lines, message):
    with pytest.raises(InputError, match=message):
        predict(lines)


def test_a_published_score_gives_no_risk(predict):
    with pytest.raises(InputError, match="no intercept"):
        predict([HEAD, *ROWS], prevalence=0.1)


def test_on_mixed_strands_only_palindromic_snps_are_dropped(predict):
    lines = [HEAD, "rs1 1 100 C T 1", *ROWS[1:]]
    result = predict(lines, min_coverage=0)
    assert sums(result) == [10, 1, 22] and "1 A/T or C/G, strand unknown" in result.summary()
    with pytest.raises(InputError, match="strand is mixed"):
        predict(lines)


JOINED = ["1 100 . A G,T . GT 0/1 1/2 2/2 0/0"]
SPLIT = ["1 100 . A G . GT 0/1 1/0 0/0 0/0", "1 100 . A T . GT 0/0 0/1 1/1 0/0"]


@pytest.mark.parametrize("site", [JOINED, SPLIT, [SPLIT[0], "1 100 . T A . GT 1/1 0/1 0/0 1/1"]])
@pytest.mark.parametrize(
    ("alleles", "expected"),
    [("G A", [1, 1, 0, 0]), ("A G", [1, 0, 0, 2]), ("A _", [1, 0, 0, 2]), ("G T", [1, 1, 0, 0])],
)
def test_the_named_allele_of_a_multiallelic_site_is_counted(predict, site, alleles, expected):
    records = ["1 100 . A AT . GT 1/1 0/1 0/0 0/1", *site]
    assert sums(predict([HEAD, f"_ 1 100 {alleles} 1"], records)) == expected
    assert sums(predict([HEAD, "_ 1 100 A AT 1"], records)) == [0, 1, 2, 1]


def test_a_model_reads_a_split_site_as_it_was_trained(tmp_path):
    bim = DATA.bim.copy()
    bim[1::2, [0, 3]], bim[1::2, 5] = bim[::2, [0, 3]], "C"
    prefix = Plink(DATA.calls, bim, DATA.fam).write(tmp_path / "split")
    result = genorisk.train(prefix, out=tmp_path / "run", no_report=True, **PLAIN)
    test = result.predictions["split"] == "test"
    again = genorisk.predict(tmp_path / "run", prefix).scores["score"].filter(test)
    assert again.std() > 0.2 and again.to_list() == pytest.approx(result.predictions["score"].filter(test).to_list())


def test_one_rsid_on_several_rows_and_lone_alleles_that_disagree(tmp_path):
    fam = DATA.fam[:1]
    rows = [["1", "rs1", "0", "100", "A", "G"], ["1", "rs1", "0", "100", "A", "AT"], ["1", ".", "0", "200", "0", "C"]]
    data = Plink(np.array([[1], [2], [0], [0]]), np.array([*rows, ["1", ".", "0", "200", "0", "T"]], object), fam)
    weights = write_score(tmp_path / "w", HEAD, ROWS[0], "rs1 1 100 A AT 5", "_ 1 200 C T 1")
    result = genorisk.predict(weights, data.write(tmp_path / "one"))
    assert sums(result) == [11] and result.variants["outcome"][2] == "several different variants fit"


def test_sites_that_a_sequencing_vcf_omits(predict, tmp_path):
    records, header = ["1 100 . A G . GT:DP 0/1:30"], "##FORMAT=<ID=DP,Number=1,Type=Integer,Description=Depth>"
    head = f"{HEAD} allelefrequency_effect"
    lines = [head, f"{ROWS[0]} 0.5", "_ 1 200 T C 0.125 0.5"]
    with pytest.raises(InputError, match="--absent reference, or --absent missing"):
        predict(lines, records, header)
    assert sums(predict(lines, records, header, absent="missing")) == [1.125]
    with pytest.raises(InputError, match="--ref-alleles"):  # One listed site says little about the others.
        predict(lines, records, header, absent="reference")
    lines = [head, "_ 1 100 A G 1 0.5", "_ 1 200 C T 10 0.5", "_ 1 300 C T 100 0.5"]
    with pytest.raises(InputError, match="--ref-alleles"):
        predict(lines, records, header, absent="reference")
    sites = write_score(tmp_path / "s.pvar", "#CHROM POS ID REF ALT", "1 200 . C T", "1 300 . T C")
    assert sums(predict(lines, records, header, absent="reference", ref_alleles=sites)) == [21]
    lines = [head, *(f"_ 1 {position} G A 1 0.5" for position in range(1, 40))]
    records = [f"1 {position} . A G . GT 0/1" for position in range(1, 21)]
    with pytest.raises(InputError, match="--absent"):  # No header gives it away, but every site has a carrier.
        predict(lines, records)
    assert sums(predict(lines, records, absent="reference")) == [20]


def test_a_chain_file_carries_positions_and_strands(predict, tmp_path):
    chain = tmp_path / "a.chain"
    text = (
        "chain 9 chr1 5000 + 1000 2000 chr1 9000 + 0 1000 1\n1000\n\nchain 9 chr2 50 + 0 50 chrX 310 - 0 50 2\n50\n\n"
    )
    chain.write_text(text)
    lines = [HEAD, "_ 1 1100 G A 1", "_ 1 1200 C T 10", "_ 2 11 A T 100", "_ 1 100 G A 0.5"]
    result = predict(lines, chain=chain)
    assert sums(result) == EXPECTED and "lifted 3 of the 4" in result.summary()
    chain.write_text(text[:-5])
    with pytest.raises(InputError, match="cut off"):
        predict(lines, chain=chain)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    return DATA.write(tmp_path_factory.mktemp("case") / "case")


@pytest.fixture(scope="module")
def model(prefix):
    return with_score(genorisk.train(prefix, **PLAIN).model, variants=fixed_weights(DATA))


@given(seed=st.integers(0, 999))
def test_scoring_together_equals_scoring_apart(prefix, tmp_path_factory, seed):
    random, folder = np.random.default_rng(seed), tmp_path_factory.mktemp("scores")
    files = [
        write_score(folder / name, *(f"v{v} {random.choice(['A', 'G'])} {random.normal()}" for v in range(20)))
        for name in ("first", "second")
    ]
    together = genorisk.predict(files, prefix).scores
    for file in files:
        assert together.filter(model=file.name).drop("model").equals(genorisk.predict(file, prefix).scores)


def test_a_model_and_scores_in_one_command(cohort, trained, command, tmp_path):
    name, allele = trained.model.variants.select("id", "allele").row(0)
    weights = write_score(tmp_path / "w.txt", "ID A1 up down", *[f"{name} {allele} 1 -1"] * 2)
    words = [
        "predict",
        trained.out,
        cohort.prefix,
        "--scores",
        weights,
        "--min-coverage",
        0,
        "--out",
        tmp_path / "s.tsv",
    ]
    assert command(*words)[0] == 0 and command(*words, "--force")[0] == 0
    parts = read_tsv(tmp_path / "s.tsv").partition_by("model", as_dict=True)
    assert list(parts) == [("run",), ("up",), ("down",)] and parts["up",]["score"].equals(-parts["down",]["score"])


def test_plink_scores_an_export_as_we_score_the_model(model, prefix, tmp_path):
    result = genorisk.export(model, out=tmp_path / "w.tsv", format="plink")
    assert read_tsv(tmp_path / "w.tsv").equals(read_tsv(FROZEN / "formats/exported.tsv"))
    theirs = read_tsv(FROZEN / "formats/exported.sscore")["SCORE1_SUM"]
    np.testing.assert_allclose(genorisk.predict(model, prefix).scores["score"], theirs - result.constant, atol=1e-5)


@pytest.mark.parametrize(("kind", "name"), [("pgs", "w.txt.gz"), ("tsv", "w.tsv")])
def test_an_export_read_back_gives_the_models_scores(model, prefix, tmp_path, kind, name):
    constant = genorisk.export(model, out=tmp_path / name, format=kind).constant
    genorisk.export(model, out=tmp_path / name, format=kind, force=True)
    ours, theirs = (genorisk.predict(item, prefix).scores for item in (model, tmp_path / name))
    np.testing.assert_allclose(ours["score"], theirs["score"] - constant, atol=1e-12)
    np.testing.assert_allclose(ours["coverage"], theirs["coverage"], atol=1e-8)
    with pytest.raises(InputError, match="not an earlier result"):
        genorisk.export(model, out=f"{prefix}.bim", format=kind, force=True)


def test_the_catalogs_own_parser_reads_an_export(trained, command, tmp_path):
    from pgscatalog.core import GenomeBuild, ScoringFile

    status, printed = command(
        "export", trained.out, "--format", "pgs", "--build", "GRCh37", "--out", tmp_path / "w.txt"
    )
    assert status == 0 and "fitted beside age, sex" in printed
    parsed = ScoringFile(tmp_path / "w.txt")
    rows = [(v.chr_name, v.chr_position, str(v.effect_allele), float(v.effect_weight)) for v in parsed.variants]
    assert rows == trained.model.variants.select("chrom", "pos", "allele", "weight").rows()
    assert parsed.genome_build == GenomeBuild.GRCh37


def test_a_published_score_as_a_predictor(prefix, tmp_path):
    effects = [np.corrcoef(DATA.calls[v] % 3, DATA.status)[0, 1] for v in range(120)]
    weights = write_score(tmp_path / "PGS1.txt", *(f"v{v} G {-w}" for v, w in enumerate(effects)), "elsewhere A 0.01")
    options = {"covar": TABLE, "covariates": "age", "test_ids": DATA.list_people(slice(100), tmp_path / "t"), **PLAIN}
    result = genorisk.train(prefix, scores=weights, out=tmp_path / "run", **options)
    without = genorisk.train(prefix, **options)
    assert result.metrics["baseline"] == without.metrics["baseline"]
    assert result.metrics["steps"]["with_outside"]["auc"] > without.metrics["baseline"]["auc"] + 0.05
    assert result.model.terms["PGS1"] > 0 and str(tmp_path) not in (tmp_path / "run/report.html").read_text()
    weights.rename(tmp_path / "moved")
    flipped = DATA.swapped(slice(0, None, 2)).flipped(slice(None)).write(tmp_path / "flipped")
    again = genorisk.predict(tmp_path / "run", flipped, covar=TABLE).scores["study_probability"]
    np.testing.assert_allclose(again[:100], result.predictions["study_probability"][:100], atol=1e-9)
    calls = DATA.calls.copy()
    calls[:, :100] = calls[:, 99::-1] % 3
    changed = Plink(calls, DATA.bim, DATA.fam).write(tmp_path / "changed")
    other = genorisk.train(changed, scores=(tmp_path / "moved").rename(weights), **options).model
    assert other.terms == result.model.terms and other.variants.equals(result.model.variants)


def test_a_table_of_weights_in_memory(prefix):
    weights = pl.DataFrame({"rsID": ["v0", "v3"], "effect_allele": ["A", "A"], "effect_weight": [1.0, 2.0]})
    called = (DATA.calls[[0, 3]] < 3).all(axis=0)
    scores = genorisk.predict(weights, prefix).scores["score"].filter(called)
    assert scores.to_list() == list([1, 2] @ DATA.calls[[0, 3]][:, called])
