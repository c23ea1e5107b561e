"""The public files of each format, against the results that their sources give."""

import io

import numpy as np
import polars as pl
import pytest

import genorisk
from genorisk import InputError
from genorisk.formats.chain import Chain
from genorisk.formats.scores.score_files import read_scores
from genorisk.formats.text import read_bytes
from genorisk.ledger import Ledger

from support import PLAIN, Plink, read_copies, read_tsv

CINECA = [
    f"{kind}/cineca_synthetic_subset{suffix}" for kind, suffix in [("plink1", ""), ("plink2", ""), ("vcf", ".vcf.gz")]
]


@pytest.fixture(scope="module")
def files(public):
    return public / "formats"


def unpacked(path):
    return read_tsv(io.BytesIO(read_bytes(path)))


def test_every_valid_genotype_file_is_read(files):
    paths = [path for suffix in ("bed", "pgen", "ped", "bgen", "vcf", "vcf.gz") for path in files.rglob(f"*.{suffix}")]
    refused = {}
    for path in [*paths, *files.glob("consumer/*.*")]:
        try:
            assert np.isfinite(read_copies(path)[1]).any(), path
        except InputError as error:
            refused[path.name] = str(error)
    assert "malformed record" in refused.pop("single.vcf") and "malformed record" in refused.pop("two.vcf")
    assert "no line end" in refused.pop("zero_length_LAA.vcf")  # It has no genotypes either.
    assert all("holds no genotypes" in message for message in refused.values()), refused
    assert all(name.startswith(("passed_meta", "passed_fileformat")) for name in refused) and len(paths) > 50


def test_every_score_is_read(files):
    scores = {path.name: read_scores(path, Ledger())[0] for path in files.glob("pgs/*")}
    counts = {name: (score.n_variants, score.variants["usable"].sum()) for name, score in scores.items()}
    assert counts.pop("complex_variants_PGS000021.txt") == (33, 25)
    assert counts.pop("complex_variants_PGS004239.txt") == (14, 5)
    assert counts.pop("PGS000957.txt.gz") == (11276, 11275)  # One is an HLA allele.
    assert len(counts) == 14 and all(rows == usable for rows, usable in counts.values())
    assert scores["PGS000001.format1.txt.gz"].variants.equals(scores["PGS000001.txt.gz"].variants)
    harmonised = scores["PGS000802_hmPOS_GRCh37.txt"]
    assert (harmonised.build, harmonised.variants["pos"][0]) == ("GRCh37", 169492101)
    assert harmonised.by_copies[:2].tolist() == [[0, 0.123, 0.123], [0, 0, 0.491]]


@pytest.mark.parametrize("target", CINECA)
def test_pgs001229_scores(files, target):
    expected = unpacked(files / "expected/cineca_22_additive_0.sscore.zst")
    result = genorisk.predict(files / "expected/cineca_22_additive_0.scorefile.gz", files / target)
    complete = (expected["ALLELE_CT"] == 2 * 782).to_numpy()
    assert complete.sum() > 2450
    for name in ("PGS001229", "duplicatetest"):
        ours = result.scores.filter(model=name)["score"]
        np.testing.assert_allclose(ours.filter(complete), expected[f"{name}_SUM"].filter(complete), atol=1e-5)
    # The source fills a missing call with the cohort's mean, so state that. It also drops A/T and C/G SNPs.
    whole = genorisk.predict(files / "pgs/PGS001229_22.txt", files / target).variants
    whole = whole.filter(pl.col("outcome").str.starts_with("matched")).drop("frequency")
    extra = whole.join(result.variants, on="pos", how="anti")
    assert len(whole) - len(extra) == 782 and set(extra["allele"] + extra["other"]) <= {"AT", "TA", "CG", "GC"}
    genotypes, copies = read_copies(files / target)
    means = genotypes.variants.select("pos", counted="allele", mean=np.nanmean(copies.astype(float), axis=1) / 2)
    frequency = pl.when(pl.col("allele") == pl.col("counted")).then("mean").otherwise(1 - pl.col("mean"))
    weights = whole.join(extra, on="pos", how="anti").join(means, on="pos").with_columns(frequency=frequency)
    ours = genorisk.predict(weights, files / target).scores["score"]
    np.testing.assert_allclose(ours, expected["PGS001229_SUM"], atol=1e-5)


def test_sex_chromosome_counts(files):
    genotypes, copies = read_copies(files / "plink2/all_ploidy")
    expected = unpacked(files / "plink2/plink2_test.raw.want.zst")[:, 6:].cast(pl.Float32)
    sites = genotypes.variants.with_row_index().group_by("id", maintain_order=True).agg("index", pl.first("chrom"))
    assert set(sites["chrom"]) == {"XY", "X", "Y", "MT"} and len(sites) == 601 < genotypes.n_variants
    reference = np.array([2 - copies[rows].sum(axis=0) for rows in sites["index"].to_list()])
    in_order = [column for name in sites["id"] for column in expected.columns if column.rpartition("_")[0] == name]
    np.testing.assert_array_equal(reference, expected.select(in_order).to_numpy().T)


def test_liftover_positions(files):
    old, new = (read_scores(files / f"liftover/lift_to_grch{n}.txt", Ledger())[0].variants for n in (38, 37))
    assert Chain(files / "liftover/GRCh37_to_GRCh38.chain.gz").lift(old)["pos"].equals(new["pos"])
    assert Chain(files / "liftover/GRCh38_to_GRCh37.chain.gz").lift(new)["pos"].equals(old["pos"])


@pytest.mark.parametrize(
    ("name", "tolerance"),
    [("v11", 2e-4), ("3bits", 2 / 7), ("8bits", 2 / 255), ("16bits", 1e-4), ("16bits.zstd", 1e-4), ("32bits", 1e-4)],
)
def test_bgen_probabilities(files, name, tolerance):
    rows = [line.split() for line in read_bytes(files / "bgen/example.gen.gz").decode().splitlines()]
    rows.sort(key=lambda row: int(row[3]))
    probabilities = np.array([row[6:] for row in rows], float).reshape(199, 500, 3)
    expected = np.where(probabilities.sum(axis=2) == 0, np.nan, probabilities @ [2, 1, 0])
    genotypes, copies = read_copies(files / f"bgen/example.{name}.bgen", sample=files / "bgen/example.sample")
    assert genotypes.people["iid"][0] == "sample_001" and genotypes.variants["id"].to_list() == [r[2] for r in rows]
    np.testing.assert_allclose(copies, expected, atol=tolerance)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("bgen/complex.bgen", "bgen/complex.vcf"),
        ("bgen/tiny1000G.bgen", "vcf/tiny1000G.vcf.gz"),
        ("bgen/example.16bits.bgen", "plink2/example_dosage"),
        ("multi_format/example.bed", "multi_format/example.pgen"),
        ("multi_format/example.bed", "multi_format/example.bgen"),
        ("plink1/example.bed", "plink1/example.ped"),
    ],
)
def test_the_same_data_in_two_formats(files, first, second):
    counts = []
    for genotypes, copies in (read_copies(files / name) for name in (first, second)):
        rows = zip(genotypes.variants.select("chrom", "pos", "allele", "other").rows(), copies, strict=True)
        if "tiny" in first:  # The two files differ in their last person's calls on X.
            rows = ((variant, row[:-1]) for variant, row in rows)
        counts.append({(*v[:2], *sorted(v[2:])): row if v[2] < v[3] else 2 - row for v, row in rows})
    assert counts[0].keys() == counts[1].keys()
    np.testing.assert_allclose(*([part[key] for key in counts[0]] for part in counts), atol=2e-4)


def test_phased_bgen(files):
    haplotypes = np.loadtxt(files / "bgen/haplotypes.haps", str)[:, -8:].astype(int)
    assert np.array_equal(read_copies(files / "bgen/haplotypes.bgen")[1], 2 - haplotypes[:, ::2] - haplotypes[:, 1::2])


def test_imputation_server_output(files, tmp_path):
    mended = tmp_path / "single.vcf"
    mended.write_text((files / "vcf/imputed/single.vcf").read_text().rstrip().rpartition("\n")[0] + "\n")
    # The third site is split into rows for C (0.3) and G (0.4), which leaves 1.3 copies of the effect allele A.
    score = genorisk.predict(files / "expected/chr20.scores.csv", mended).scores["score"][0]
    assert score == pytest.approx(0.1 + 1.8 + 1.3, abs=1e-4)
    genotypes, copies = read_copies(files / "vcf/imputed/small.vcf", min_info=0.5)
    assert genotypes.poorly_imputed.tolist() == [False, False, True, True]
    np.testing.assert_allclose(copies[0, :3], [1.126, 0.242, 1.670], atol=1e-4)


def test_consumer_downloads(files):
    standard = [path for path in files.glob("consumer/*.*") if not path.stem.endswith(("_test", "_mt", "_sample"))]
    assert len(standard) == 10
    for path in standard:
        genotypes, copies = read_copies(path)
        variants = genotypes.variants
        rows = zip(variants.rows(), copies[:, 0], strict=True)
        calls = {pos: a * int(n) + b * (2 - int(n)) for (_, pos, _, a, b), n in rows if not np.isnan(n)}
        assert [calls.get(pos) for pos in range(101, 109)] == ["AA", "CC", "GG", "TT", None, "GC", "TC", "AT"], path


def test_a_model_crosses_builds_through_rsids_and_refuses_without_them(public, tmp_path):
    folder = public / "cohorts/reference_populations"
    source, target = (Plink.read(folder / name) for name in ("1kg_grch37", "hapmap3_build36"))
    random = np.random.default_rng(1)
    liability = random.normal(size=20) @ (source.calls[::600][:20] % 3) + random.normal(size=len(source.fam))
    prefix = source.with_status(liability > np.median(liability)).write(tmp_path / "train")
    model = genorisk.train(prefix, **PLAIN | {"hwe": 0, "top": 50}).model
    result = genorisk.predict(model, folder / "hapmap3_build36")
    row_of, expected = {name: row for row, name in enumerate(target.bim[:, 1])}, 0
    other_strand = str.maketrans("ACGT", "TGCA")
    for _, _, name, allele, other, weight, frequency in model.variants.rows():
        first, calls = target.bim[row_of[name], 4], target.calls[row_of[name]]
        assert allele.translate(other_strand) != other
        copies = calls if first in (allele, allele.translate(other_strand)) else 2.0 - calls
        expected += weight * np.where(calls == 3, 0, copies - 2 * frequency)
    np.testing.assert_allclose(result.scores["score"], expected, atol=1e-10)
    assert model.n_variants > 10
    target.bim[:, 1] = "."
    with pytest.raises(InputError, match="another genome build"):
        genorisk.predict(model, target.write(tmp_path / "blank"), min_coverage=0)
