"""Summary statistics, genetic maps and lists of variants, as people save them."""

import numpy as np
import openpyxl
import polars as pl
import pytest

from genorisk import InputError
from genorisk.formats.genotypes.genetic_map import centimorgans
from genorisk.formats.genotypes.genotype_files import read_variant_list
from genorisk.formats.gwas.catalog import Catalog
from genorisk.formats.gwas.results import read_leading
from genorisk.ledger import Ledger

STATISTICS = """chromosome\tbase_pair_location\teffect_allele\tother_allele\tbeta\tp_value\trsid
1\t100\tA\tG\t0.1\t0.5\trs1
25\t200\tC\tT\t0.1\t1E-1000\trs2
1\t300\tA\tC\t0.1\t#NA\trs3
1\t400\tG\tA\t0.1\t2.5e-8\trs4
"""
MAP = "pos\tchr\tcM\n1000\t1\t0.25\n3000\t1\t1.75\n"
SAVED_AS = {
    "tabs": lambda text: text,
    "commas": lambda text: text.replace("\t", ","),
    "spaces": lambda text: text.replace("\t", "  "),
    "decimal commas": lambda text: text.replace(".", ","),
    "semicolons": lambda text: text.replace(".", ",").replace("\t", ";"),
    "title": lambda text: "Results of 2020\n\n" + text,
    "capitals": lambda text: text.partition("\n")[0].upper() + "\n" + text.partition("\n")[2],
    "long": lambda text: text + (text.splitlines()[-1] + "\n") * 80_000,
}


def saved(path, text):
    path.write_text(text)
    return path


@pytest.mark.parametrize("form", SAVED_AS)
def test_summary_statistics_and_maps_read_alike_in_every_form(tmp_path, form):
    leading = read_leading(saved(tmp_path / "s.txt", SAVED_AS[form](STATISTICS)), 2)
    assert leading.drop("allele_is_ref").rows() == [("MT", 200, "rs2", "C", "T"), ("1", 400, "rs4", "G", "A")]
    sites = pl.DataFrame({"chrom": "1", "pos": [1000, 2000]})
    places = centimorgans([saved(tmp_path / "m.txt", SAVED_AS[form](MAP))], sites, Ledger())
    np.testing.assert_allclose(places, [0.25, 1])


def test_plinks_results_are_ranked_and_a_list_is_not(tmp_path):
    results = " CHR SNP BP A1 P\n 1 rs1 100 A 0.4\n 1 rs2 200 C 0.001\n"
    assert read_leading(saved(tmp_path / "a.assoc", results), 1)["id"].to_list() == ["rs2"]
    assert read_leading(saved(tmp_path / "list", "rs1\nrs2\n"), 1) is None


@pytest.mark.parametrize(("old", "new"), [("0.5", "small"), ("0.5", "7.3"), ("\t400\t", "\t4,000,000\t")])
def test_a_bad_cell_of_summary_statistics_is_refused(tmp_path, old, new):
    with pytest.raises(InputError, match=r"line \d"):
        read_leading(saved(tmp_path / "s.tsv", STATISTICS.replace(old, new)), 5)


def test_lists_of_variants_from_a_spreadsheet(tmp_path):
    book = openpyxl.Workbook()
    for row in (["SNP", "gene"], ["rs1", "A"], ["rs3;rs4", "B"]):
        book.active.append(row)
    book.save(tmp_path / "list.xlsx")
    for path in (tmp_path / "list.xlsx", saved(tmp_path / "list.csv", "rs1;A\nrs3;rs4\n")):
        assert read_variant_list(path, pl.DataFrame({"id": ["rs1", "rs2", "rs3;rs4"]})).tolist() == [True, False, True]


def test_catalog_positions_that_pandas_wrote_as_floats(tmp_path):
    path = saved(tmp_path / "c.tsv", "DISEASE/TRAIT\tSNPS\tCHR_ID\tCHR_POS\nGout\trs1\t3\t1200.0\n")
    assert Catalog.read(path).variants()["pos"].to_list() == [1200]
