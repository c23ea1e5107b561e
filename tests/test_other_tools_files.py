"""Weights and results as other programs write them. Each file below says that G has an effect of +0.2 over A."""

import gzip
import math
import zipfile
from contextlib import suppress

import numpy as np
import polars as pl
import pytest
from scipy.special import ndtr

import genorisk
from genorisk import InputError
from genorisk.formats.gwas.catalog import Catalog
from genorisk.formats.gwas.results import NOT_IN_PANEL, read_gwas, read_leading
from genorisk.formats.scores.score_files import read_scores
from genorisk.formats.tables import chunks
from genorisk.ledger import Ledger
from genorisk.options.columns import namings
from genorisk.options.in_memory import InMemory

from support import PLAIN, read_tsv

OR, P = math.exp(0.2), 2 * ndtr(-4)
LOG_P = -math.log10(P)
VCF = "".join(f"##FORMAT=<ID={key},Number=A>\n" for key in ("ES", "SE", "LP", "AF", "SS")) + (
    "##contig=<ID=1,length=248956422>\n##SAMPLE=<ID=s,TotalControls=750.0,TotalCases=250.0>\n"
    "#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT s"
)
PLINK2 = "#CHROM POS ID REF ALT A1 TEST OBS_CT"
# Header, row, and what is read besides the effect.
RESULTS = {
    "PLINK 1": ("CHR SNP BP A1 TEST NMISS OR STAT P", f"1 rs1 100 G ADD 900 {OR} 4 {P}", {"other": "0", "n": 900}),
    "PLINK 1 --assoc": ("CHR SNP BP A1 F_A F_U A2 CHISQ P OR", f"1 rs1 100 G .3 .2 A 16 {P} {OR}", {}),
    "PLINK 2, A1 is REF": (f"{PLINK2} OR LOG(OR)_SE Z_STAT P", f"1 100 rs1 G A G ADD 900 {OR} .05 4 {P}", {"n": 900}),
    "PLINK 2, NEG_LOG10_P": (f"{PLINK2} BETA NEG_LOG10_P", f"1 100 rs1 A T,G G ADD 900 .2 {LOG_P}", {"n": 900}),
    "PLINK 2, a true REF": (
        "#CHROM POS ID REF ALT PROVISIONAL_REF? A1 OMITTED A1_FREQ TEST BETA SE T_STAT P",
        f"1 100 rs1 G A N G A .3 ADD .2 .05 4 {P}",
        {"allele_is_ref": True, "frequency": 0.3},
    ),
    "regenie": (
        "CHROM GENPOS ID ALLELE0 ALLELE1 A1FREQ INFO N N_CASES N_CONTROLS TEST BETA SE CHISQ LOG10P EXTRA",
        f"1 100 rs1 A G .3 .9 1000 250 750 ADD .2 .05 16 {LOG_P} NA",
        {"frequency": 0.3, "info": 0.9, "n": 750},
    ),
    "SAIGE": (
        "CHR POS MarkerID Allele1 Allele2 AC_Allele2 AF_Allele2 BETA SE Tstat var p.value N_case N_ctrl",
        f"1 100 rs1 A G 600 .3 .2 .05 80 400 {P} 250 750",
        {"frequency": 0.3, "n": 750},
    ),
    "BOLT-LMM": (
        "SNP CHR BP GENPOS ALLELE1 ALLELE0 A1FREQ F_MISS BETA SE P_BOLT_LMM_INF",
        f"rs1 1 100 0.02 G A .3 0 .2 .05 {P:.1e}",
        {"frequency": 0.3},
    ),
    "METAL": (
        "MarkerName Allele1 Allele2 Freq1 Effect StdErr log(P) Direction",
        f"1:100:SNP g a .3 .2 .05 {-LOG_P} -+?",
        {"frequency": 0.3},
    ),
    "METAL, by sample size": (
        "MarkerName Allele1 Allele2 Weight Zscore P-value Direction",
        f"1:100 g a 900.00 4 {P} -+",
        {"n": 900},
    ),
    "fastGWA": (
        "CHR SNP POS A1 A2 N AF1 T SE_T P_noSPA BETA SE P",
        f"1 rs1 100 G A 900 .3 80 20 .5 .2 .05 {P}",
        {"frequency": 0.3, "n": 900},
    ),
    "GEMMA": (
        "chr rs ps n_miss allele1 allele0 af beta se p_wald",
        f"1 rs1 100 7 G A .3 .2 .05 {P}",
        {"frequency": 0.3},
    ),
    "LDAK": (
        "Chromosome Predictor Basepair A1 A2 Wald_Stat Wald_P Effect SD A1_mean MAF",
        f"1 rs1 100 G A 4 {P} .2 .05 1.4 .3",
        {"frequency": 0.7},
    ),
    "LDAK's summaries": ("Predictor A1 A2 Direction Stat n", "1:100 G A 1 16 900", {"n": 900}),
    "FinnGen": (
        "#chrom pos ref alt rsids pval mlogp beta sebeta af_alt",
        f"1 100 A G rs1,rs9 {P} {LOG_P} .2 .05 .3",
        {"frequency": 0.3, "allele_is_ref": False},
    ),
    "GWAS-SSF": (
        "chromosome base_pair_location effect_allele other_allele odds_ratio standard_error p_value ref_allele",
        f"1 100 G A {OR} #NA {P} EA",
        {"allele_is_ref": True},
    ),
    "harmonised": (
        "hm_chrom hm_pos hm_other_allele hm_effect_allele hm_beta effect_allele other_allele beta z standard_error",
        "1 100 A G .2 A G -.2 -4 .05",
        {},
    ),
    "GWAS-VCF": (
        VCF,
        f"1 100 rs1 A G . PASS . LP:SE:AF:ES {LOG_P}:.05:.3:.2",
        {"frequency": 0.3, "n": 750, "allele_is_ref": False},
    ),
    "daner": (
        "CHR SNP BP A1 A2 FRQ_A_250 FRQ_U_750 INFO OR SE P",
        f"1 rs1 100 G A .35 .3 .9 {OR} .05 {P}",
        {"frequency": 0.3, "n": 750, "info": 0.9},
    ),
    "MungeSumstats": ("SNP CHR BP A1 A2 BETA SE LP", f"rs1 1 100 A G .2 .05 {LOG_P}", {}),
    "of the second allele": (
        "MarkerName CHR POS A1 A2 Freq_A2 Effect_A2 StdErr",
        "rs1 1 100 A G .3 .2 .05",
        {"frequency": 0.3},
    ),
    "GWAMA": ("rs_number reference_allele other_allele beta se", "1:100 G A .2 .05", {}),
    "p and a sign": ("SNP CHR BP EA NEA direction P Neff", f"rs1 1 100 G A + {P} 800", {"n": 800}),
    "an interval": ("SNP CHR BP EA NEA OR L95 U95", f"rs1 1 100 G A {OR} {math.exp(0.102)} {math.exp(0.298)}", {}),
}
NO_EFFECT_SIZE = ("METAL, by sample size", "LDAK's summaries", "p and a sign")
WEIGHTS = {
    "LDAK": "Predictor A1 A2 Centre Model7\n1:100 G A 0.6 0.2",
    "LDpred": "chrom  pos  sid  nt1  nt2  raw_beta  ldpred_beta\nchrom_1  100  rs1  G  A  .5  .2",
    "LDpred2": "chr pos a0 a1 beta\n1 100 A G 0.2",
    "PRS-CS": "1 rs1 100 G A 2e-01",
    "GCTB": "Id Name Chrom Position A1 A2 A1Frq A1Effect SE PIP\n7 rs1 1 100 G A .3 .2 .1 .9",
}
TABLE = "SNP CHR BP A1 A2 BETA SE P\n" + "".join(
    f"rs{i} 1 {100 * i} G A {i / 100 - 0.2:.4f} 0.0512 {2 * ndtr(-abs(i / 100 - 0.2) / 0.0512):.4g}\n"
    for i in range(1, 41)
)


def about(values):
    return [pytest.approx(value, rel=1e-3) if type(value) in (int, float) else value for value in values]


@pytest.fixture
def saved(tmp_path):
    def save(text, name="file.txt", between="\t"):
        (tmp_path / name).write_text(text.replace(" ", between).rstrip("\n") + "\n")
        return tmp_path / name

    return save


@pytest.mark.parametrize("tool", RESULTS)
def test_each_tools_results(saved, tool):
    header, row, extra = RESULTS[tool]
    path = saved(f"{header}\n{row}", between="   " if tool.startswith("PLINK 1") else "\t")
    expected = {"chrom": "1", "pos": 100, "allele": "G", "other": "A", "z": 4}
    expected |= dict.fromkeys(["n", "frequency", "info", "allele_is_ref"]) | extra
    read = read_gwas(path, Ledger()).variants.select(*expected).row(0, named=True)
    assert list(read.values()) == about(expected.values())
    assert read_leading(path, 1)["pos"].to_list() == [100]
    if tool in NO_EFFECT_SIZE:
        with pytest.raises(InputError, match=r"recognises as weights.*genorisk derive"):
            read_scores(path, Ledger())
    else:
        ledger = Ledger()
        assert read_scores(path, ledger)[0].variants.select("allele", "weight").row(0) == ("G", pytest.approx(0.2))
        assert "genorisk derive" in ledger.cautions[0]


@pytest.mark.parametrize("tool", WEIGHTS)
def test_each_tools_weights(saved, tool):
    ledger = Ledger()
    (score,) = read_scores(saved(WEIGHTS[tool], between=" "), ledger)
    assert score.variants.select("chrom", "pos", "allele", "other", "weight").row(0) == ("1", 100, "G", "A", 0.2)
    assert not ledger.cautions


@pytest.mark.parametrize(
    ("text", "message", "columns"),
    [
        ("SNP A1 A2 x y\nrs1 G A 9 .2", "--columns weight=NAME", "weight=y"),
        ("SNP A1 shrunk P_adj\nrs1 G .2 .01", "--columns weight=NAME", {"weight": "SHRUNK"}),
        ("SNP Allele1 Allele2 BETA\nrs1 A G .2", "--columns allele=Allele1 or allele=Allele2", "allele=Allele2"),
        ("SNP A1 A2 Freq_A2 BETA\nrs1 A G .3 .2", "--columns allele=A1 or", "other=A1"),
        ("SNP REF ALT risk_allele BETA\nrs1 G A G .2", "risk_allele that may be", "allele=risk_allele"),
        ("sid nt1 nt2 raw_beta ldpred_beta\nrs1 A G -.5 .2", "--columns allele=nt2", "allele=nt2"),
        ("name risk w\nrs1 G .2", "--columns id=NAME", "id=name,allele=risk,weight=w"),
        ("rs1 9 G .2", "neither a genorisk model nor a score", "id=1,allele=3,weight=4"),
        ("SNP A1 TEST BETA\nrs1 G DOM .2", "no additive effects", "test="),
    ],
)
def test_what_cannot_be_told_is_refused_with_the_option_that_tells_it(saved, text, message, columns):
    with pytest.raises(InputError, match=message):
        read_scores(saved(text), Ledger())
    (score,) = read_scores(saved(text), Ledger(), namings(columns))
    assert score.variants.select("id", "allele", "weight").rows() == [("rs1", "G", 0.2)]


def test_naming_columns(saved):
    path = saved("SNP A1 A2 A1FREQ x y\nrs1 A G .3 .2 .4")
    first, second = read_scores(path, Ledger(), namings("allele=A2,weight=x,weight=y"))
    assert (first.name, second.name) == ("x", "y")
    assert second.variants.select("allele", "other", "weight", "frequency").row(0) == ("G", "A", 0.4, None)
    with pytest.raises(InputError, match="no such column"):
        read_scores(path, Ledger(), namings("allele=A22,weight=x"))
    for_each = namings(f"{path}:weight=y,{saved(TABLE, 'other.txt')}:allele=none")
    assert for_each[0] == "file.txt:weight=y" and read_scores(path, Ledger(), for_each)[0].variants["weight"][0] == 0.4
    assert [score.name for score in read_scores(saved("ID A1 a b P_0.05\nrs1 A 1 2 3", "s"), Ledger())] == [
        "a",
        "b",
        "P_0.05",
    ]
    with pytest.raises(InputError, match="a file that exists"):
        genorisk.predict(path, "none", columns="flie.txt:allele=A2")
    with pytest.raises(InputError, match="roles among"):
        genorisk.predict(path, "none", columns="effect=x")


def scaled(text, column, change):
    rows = [line.split() for line in text.splitlines()]
    for row in rows[1:]:
        row[column] = str(change(float(row[column])))
    return "\n".join(map(" ".join, rows))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("SNP A1 A2 P N\nrs1 A G .1 900", "direction of an effect"),
        ("SNP A1 A2 BETA N\nrs1 A G .1 900", "a standard error or a p-value"),
        ("SNP BETA SE\nrs1 .1 .1", "the effect allele"),
        ("rsID effect_allele effect_weight\nrs1 A .1", "is no GWAS"),
        ("SNP A1 BETA SE\nrs1 A NA NA", "1 with no usable statistic"),
        ("SNP A1 BETA SE\nrs1 A .1 .1\nrs2 A high .1", "line 3"),
        ("SNP A1 BETA SE\nrs1 A .1 .1\nrs2 A .1 .1 7", "line 3: the number of cells"),
        ("SNP A1 BETA SE\nrs1 A .1 .1\nrs1 A .3 .1", "several traits"),
        (scaled(TABLE, 5, math.exp), "as ratios are"),
        (TABLE.replace("BETA", "OR"), "--columns beta=OR"),
        (scaled(TABLE, 6, lambda error: error**2), "times the z-scores"),
        (f"{VCF} t\n1 100 . A G . . . ES:SE 1:1 2:1", "--columns study=NAME"),
    ],
)
def test_results_are_refused_for_what_they_lack(saved, text, message):
    with pytest.raises(InputError, match=message):
        read_gwas(saved(text), Ledger())


def test_rounded_errors_give_way_to_p_values_even_beyond_a_floats_range(saved):
    rows = read_gwas(saved("SNP A1 Beta SE P\nrs1 A -0.03 0.003 2.693e-24\nrs2 A 0.2 0.003 1.000E-1000"), Ledger())
    assert rows.variants["z"].to_list() == pytest.approx([-10.1702, 67.796], abs=1e-3)


@pytest.mark.parametrize("between", ["\t", "  ", ","])
def test_chunks_do_not_show_and_every_row_is_accounted_for(saved, monkeypatch, between):
    header, *rows = TABLE.splitlines()
    odd = [header, "", rows[0], rows[1].replace("-0.18", "-0.17"), "rs50 2 7 G A NA NA NA", "rs51 2 8 G A Inf 0 NA"]
    path = saved("\n".join([TABLE, *odd, ". NA NA G A 0.1 0.0512 0.05"]), between=between)
    path.write_bytes(gzip.compress(path.read_bytes().replace(b"\n", b"\r\n")))
    panel = pl.DataFrame({"chrom": ["1", "1", "1", "2", "3"], "pos": [100, 200, 300, 7, 400]})
    panel = panel.with_columns(id=pl.Series([".", ".", ".", ".", "rs30"]))
    whole = read_gwas(path, Ledger())
    monkeypatch.setattr(chunks, "_CHUNK_BYTES", 300)
    pieces, kept = read_gwas(path, Ledger()), read_gwas(path, Ledger(), keep=panel)
    assert pieces.variants.equals(whole.variants) and (len(whole.variants), whole.rows_read) == (39, 45)
    reasons = {"a repeated row": 1, "different results for one variant": 2, "no position or ID": 1}
    assert pieces.dropped == whole.dropped == reasons | {"no usable statistic": 2}
    assert kept.variants["id"].to_list() == ["rs1", "rs3", "rs30"]
    assert kept.dropped == reasons | {"no usable statistic": 1, NOT_IN_PANEL: 37}
    assert read_leading(path, 3)["id"].to_list() == ["rs40", "rs1", "rs39"]


def test_no_damage_to_a_file_ends_in_a_traceback(tmp_path):
    random, path = np.random.default_rng(1), tmp_path / "damaged"
    texts = [f"{header}\n{row}\n{row}\n" for header, row, _ in RESULTS.values()] + list(WEIGHTS.values())
    pieces = [b"", b"\n", b"\r", b" ", b"\t", b",", b'"', b"#", b"\0", b"\xff", b"-", b"e999", b"NA", b"9" * 30, b"^x$"]
    for text in texts * 3:
        data = bytearray(text.replace(" ", random.choice(list("\t ,"))).encode())
        for place in random.integers(0, len(data), random.integers(1, 4)):
            data[place : place + random.integers(0, 6)] = pieces[random.integers(len(pieces))]
        path.write_bytes(data)
        for read in (read_gwas, read_scores):
            with suppress(InputError):
                assert len(read(path, Ledger()).variants if read is read_gwas else read(path, Ledger()))


def test_a_file_that_is_cut_off_is_refused(tmp_path):
    (tmp_path / "cut").write_text(TABLE.replace(" ", "\t")[:-12])
    with pytest.raises(InputError, match="line 41"):
        read_gwas(tmp_path / "cut", Ledger())


def test_covariates_rows_are_neither_weights_nor_results_nor_candidates(saved):
    rows = ["1 100 rs1 A G G ADD 9 .2 .1 .04", "1 100 rs1 A G G age 9 5 .1 1e-90", "1 200 rs2 A G G ADD 9 .3 .1 .003"]
    path = saved("\n".join([f"{PLINK2} BETA SE P", *rows, "1 300 rs3 A G G ADD 9 NA NA NA"]))
    assert read_scores(path, Ledger())[0].variants["weight"].to_list() == [0.2, 0.3]
    assert read_gwas(path, Ledger()).dropped == {"a covariate or another test": 1, "no usable statistic": 1}
    assert read_leading(path, 5)["id"].to_list() == ["rs2", "rs1"]


def test_a_variant_on_two_rows_of_a_score(saved):
    head = "rsID chr_name chr_position effect_allele other_allele effect_weight is_dominant\n"

    def weights(text):
        return read_scores(saved(text), Ledger())[0].variants["weight"].to_list()

    assert weights(f"{head}rs1 1 9 G A 1 F\nrs7 1 9 G A 1 F\nrs1 1 9 T A 1 F\nrs1 1 9 G A 2 T") == [1, 1, 2]
    different = f"{head}rs1 1 9 G A 1 F\nrs2 1 8 G A 1 F\nrs1 1 9 G A 2 F"
    with pytest.raises(InputError, match="lines 2 and 4"):
        weights(different)
    assert weights(f"#pgs_id=PGS1\n{different}") == [1, 1, 2]


def test_ids_say_which_allele_is_ref_only_if_nothing_else_explains_their_order(saved):
    def is_ref(*rows):
        variants = read_scores(saved("\n".join(f"1:{i + 1}:{row} 1" for i, row in enumerate(rows))), Ledger())[
            0
        ].variants
        return variants["allele_is_ref"].to_list() if "allele_is_ref" in variants else None

    assert is_ref("C:CT CT", "G:A G") == [False, True]
    assert is_ref("C:CT CT", "A:G A") is None and is_ref("C:CT C", "G:A G") is None


def test_a_scores_own_table_reads_back_as_it_is(saved):
    (score,) = read_scores(saved("chr pos ref alt EA weight\n1 9 C CT C 1\n1 20 A G G 2"), Ledger())
    assert score.variants["allele_is_ref"].to_list() == [True, False]
    assert read_scores(InMemory.of(score.variants), Ledger())[0].variants.equals(score.variants)


@pytest.mark.parametrize(
    "header",
    ["#pgs_id=PGS7\n#trait_reported=Stroke, <b>any</b>", "# PGS ID = PGS7\n# Reported Trait = Stroke, <b>any</b>"],
)
def test_a_catalog_score_keeps_its_id_and_trait(saved, header):
    (score,) = read_scores(saved(f"{header}\nrsID,effect_allele,effect_weight\nrs1,A,1", between=" "), Ledger())
    assert (score.name, score.trait) == ("PGS7", "Stroke, <b>any</b>")


def test_columns_are_named_in_every_command_and_a_model_keeps_a_score_that_knows_ref(cohort, saved, command, tmp_path):
    rows = cohort.causal.select(pl.format("{} {} {} {} 0.001", "id", "other", "allele", "effect")).to_series()
    path = saved("\n".join(["name ref alt w prob", *rows]))
    words = ["predict", path, cohort.prefix, "--min-coverage", 0, "--out", tmp_path / "s.tsv"]
    assert command(*words)[0] == 2 and command(*words, "--columns", "id=name,weight=w")[0] == 0
    assert (
        np.corrcoef(read_tsv(tmp_path / "s.tsv")["score"], cohort.truth["genetic_value"])[0, 1] > 0.95
    )  # Some calls are missing.
    columns = {"id": "name", "weight": "w", "p": "prob"}
    options = {"scores": path, "candidates": path, "columns": columns, "no_report": True}
    result = genorisk.train(cohort.prefix, out=tmp_path / "run", **PLAIN | options)
    assert "The 12 strongest variants" in result.summary()
    assert len(genorisk.predict(tmp_path / "run", cohort.prefix, min_coverage=0).scores) == len(cohort.truth)


def test_every_table_of_a_zip_is_read(tmp_path):
    def zipped(*texts):
        with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
            archive.writestr("README.txt", "Cite us.")
            for number, text in enumerate(texts):
                archive.writestr(f"data/part{number}.tsv.gz", gzip.compress(text.replace(" ", "\t").encode()))
        return tmp_path / "all.zip"

    path = zipped(TABLE, "SNP A1 BETA SE P\nrs99 A 1 .1 1e-23\n")
    assert len(read_gwas(path, Ledger()).variants) == 41 and read_leading(path, 2)["id"].to_list() == ["rs99", "rs40"]
    assert [(score.name, score.n_variants) for score in read_scores(path, Ledger())] == [("part0", 40), ("part1", 1)]
    path = zipped("DISEASE/TRAIT SNPS\nGout rs1\nGout rs2\n", "STUDY\nx\n", "SNPS CHR_ID DISEASE/TRAIT\nrs3 1 Gout\n")
    assert Catalog.read(path).for_trait("gout").variants()["id"].to_list() == ["rs1", "rs2", "rs3"]


def test_a_studys_size_and_build_come_from_its_metadata(saved):
    beside = saved(TABLE, "g.tsv").with_name("g.tsv-meta.yaml")
    beside.write_text("genome_assembly: GRCh38\nsamples:\n- case_count: 250\n  control_count: 750\n")
    gwas = read_gwas(beside.with_name("g.tsv"), Ledger())
    assert (gwas.name, gwas.build, gwas.case_fraction, gwas.variants["n"][0]) == ("g", "GRCh38", 0.25, 750)


# The first row's effect allele, z and N, worked out from each source's documentation.
PUBLISHED = {
    "layouts/binary.regenie": ("D", -1.4404, 450),
    "layouts/bolt.stats": ("D", 0.9495, None),
    "layouts/daner.txt.gz": ("A", -0.0811, 15905),
    "layouts/finngen_R9.gz": ("A", -0.2128, None),
    "layouts/finngen_ukb_meta.tsv.gz": ("G", 0.0782, None),
    "layouts/gwasvcf_ALS.vcf": ("A", 0.7939, 61743),
    "layouts/ieu-a-298.tsv.gz": ("A", 2.2229, 74046),
    "layouts/igap_style.txt.gz": ("A", -2.0419, None),
    "layouts/metal.txt.gz": ("A", 0.5076, None),
    "layouts/old_harmonised_GCST006090.h.tsv.gz": ("A", -1.3366, None),
    "layouts/plink1_logistic.txt.gz": ("T", 0.5018, 4558),
    "layouts/plink2.glm.logistic": ("D", 1.4319, 182),
    "layouts/polyfun_z_only.txt.gz": ("T", 0.8523, 383290),
    "layouts/ssf_GCST90293086.h.tsv.gz": ("G", 3.4112, 16378),
    "layouts/ssgac_eduAttainOkbay.txt": ("A", 10.1702, None),
    "height_chr22/ukb_height_chr22.fastGWA.gz": ("A", -0.8064, 450331),
    "ancestries_chr22/yengo_2022_height_eas.txt.gz": ("A", -1.1446, 78707),
    "ancestries_chr22/yengo_2022_height_eur.txt.gz": ("A", 0.3774, 411076),
}


def test_every_published_layout(public):
    for name, first in PUBLISHED.items():
        gwas = read_gwas(public / "gwas" / name, Ledger())
        assert gwas.variants.select("allele", "z", "n").row(0) == tuple(about(first)), name
        assert gwas.rows_read - len(gwas.variants) - gwas.dropped.get("a repeated row", 0) <= 1, name
    with pytest.raises(InputError, match="direction of an effect"):
        read_gwas(public / "gwas/layouts/saige_0.41.txt", Ledger())
    assert len(read_leading(public / "gwas/layouts/saige_0.41.txt", 10)) == 10


@pytest.mark.parametrize("case", ["covariate_rows", "repeated_rows", "effect_of_second_allele"])
def test_scores_that_were_once_misread(public, case):
    result = genorisk.predict(public / "misread" / case / "score.txt", public / "misread" / case / "target.vcf")
    np.testing.assert_allclose(result.scores["score"], [0.68, -0.23, -0.69, -1.82], atol=1e-5)
