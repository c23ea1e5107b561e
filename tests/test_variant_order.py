"""The order of a file's variants, and of the files, changes no result."""

import numpy as np
import polars as pl
import pytest

import genorisk

from support import Plink, read_copies, vcf_records, write_vcf


@pytest.fixture(scope="module")
def data(cohort):
    """With a multiallelic site, a SNP listed twice, and two rows that differ only in their calls."""
    data = Plink.read(cohort.prefix).people(slice(0, None, 3)).variants(slice(1500))
    data.bim[[11, 21, 31], 3] = data.bim[[10, 20, 30], 3]
    data.bim[21, 4:], data.bim[31] = data.bim[20, 4:], data.bim[30]
    data.fam[:, 0] = "0"
    return data


def results(files, table, folder):
    options = {"pheno": table, "trait": "status"}
    trained = genorisk.train(files, method="lasso", top="50", folds=3, **options)
    genorisk.impute(files, out=folder / "filled.vcf", force=True)
    return [
        trained.model.variants,
        trained.predictions,
        genorisk.scan(files, **options).table,
        genorisk.predict(trained.model, files).scores,
    ], (folder / "filled.vcf").read_text().partition("#CHROM")[2].partition("\n")[2]


def test_shuffled_variants_and_files_give_the_sorted_result(data, cohort, tmp_path):
    shuffled = data.variants(np.random.default_rng(0).permutation(len(data.bim)))
    parts = [shuffled.variants(shuffled.bim[:, 3].astype(int) % 3 == part) for part in (2, 0, 1)]
    files = [
        parts[0].write(tmp_path / "a"),
        write_vcf(tmp_path / "b.vcf", data.fam[:, 1], vcf_records(parts[1])),
        parts[2].write(tmp_path / "c"),
    ]
    table = pl.read_csv(cohort.pheno, separator="\t").drop("FID", strict=False)
    expected, filled = results(data.write(tmp_path / "sorted"), table, tmp_path)
    found, text = results(files, table, tmp_path)
    assert all(ours.equals(theirs) for ours, theirs in zip(found, expected, strict=True)) and text == filled


def test_a_sorted_file_is_read_in_place_and_negative_positions_are_excluded(data, tmp_path):
    data = data.variants(slice(100, 200))
    assert type(read_copies(data.write(tmp_path / "a"))[0].sources[0]).__name__ == "BedSource"
    data.bim[5, 3] = "-" + data.bim[5, 3]
    genotypes, copies = read_copies(data.write(tmp_path / "b"))
    assert data.bim[5, 1] not in genotypes.variants["id"]
    assert np.array_equal(np.nan_to_num(copies, nan=3), np.delete(data.calls, 5, axis=0))
