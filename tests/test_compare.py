"""`compare`, its presets, and candidates from outside the cohort."""

import gzip
import html
import shlex
import zipfile

import numpy as np
import polars as pl
import pytest
from scipy import stats

import genorisk
from genorisk import InputError
from genorisk.formats.gwas.annotation import GeneModels
from genorisk.formats.gwas.catalog import Catalog
from genorisk.formats.gwas.results import read_leading

from support import Plink, log_likelihoods, read_tsv

BARE = {"pcs": 0, "relatives": "ignore"}


def train_command(result):
    return shlex.split(html.unescape(result.html().split("<pre>")[-1].split("</pre>")[0]))[1:-1]


def test_the_first_papers_findings_reappear(tmp_path):
    simulated = genorisk.simulate(
        out=tmp_path / "s", cases=1748, controls=2938, variants=30_000, causal=300, prevalence=0.01
    )
    result = genorisk.compare(
        simulated.prefix, out=tmp_path / "run", preset="kooperberg", top="1,10,50,250,500,1000", folds=5, **BARE
    )
    honest, on_training, on_all = (
        part["test_loglik"].to_numpy() for part in result.leakage.partition_by("preselection", maintain_order=True)
    )
    assert (np.diff(on_all[:4]) > 10).all()
    assert on_all[-1] > honest[-1] + 100
    assert on_training[-1] < honest[-1] - 50
    assert abs(honest[-1] - honest[-2]) < 3
    logliks = dict(result.table.select("name", "test_loglik").rows())
    assert logliks["lasso, top 50"] > logliks["glm"] > logliks["stepwise-aic"]
    assert logliks["lasso, top 500"] > 10 + max(logliks["glm"], logliks["stepwise-aic"])
    assert [logliks[f"lasso, top {size}"] for size in (1, 10, 50, 250, 500, 1000)] == honest.tolist()
    assert result.metrics["test"]["n"] == 1874
    assert result.metrics["refitted"]
    assert [path.name for path in (tmp_path / "run").rglob("*.genorisk")] == ["model.genorisk"]
    assert not any("leaky" in name for name in logliks)
    assert {"size_loglik", "size_auc", "snps_used", "compared_roc", "compared_calibration", "leakage_test"} <= {
        path.stem for path in (tmp_path / "run/figures").glob("*.svg")
    }


def test_each_entry_is_what_train_fits_and_the_test_has_no_say(cohort, tmp_path):
    data = Plink.read(cohort.prefix)
    test = np.arange(900) % 4 == 0
    options = BARE | {
        "test_ids": data.list_people(test, tmp_path / "test"),
        "folds": 3,
        "covar": cohort.pheno,
        "covariates": "age",
    }
    result = genorisk.compare(cohort.prefix, **options)
    for row in result.table[1:].iter_rows(named=True):
        alone = genorisk.train(cohort.prefix, method=row["name"], **options).metrics
        assert (row["n_variants"], row["test_auc"]) == (alone["n_variants"], alone["test"]["auc"])
    first_of_the_best = result.table["cv_loglik"].arg_max()
    assert result.metrics["recommended"] == result.table["name"][first_of_the_best]
    flipped = genorisk.compare(data.with_status(data.status ^ test).write(tmp_path / "flipped"), **options)
    assert flipped.model.variants.equals(result.model.variants)
    first, second = (log_likelihoods(part.outcome.status, part.linear[0]) for part in result.comparison.tested[1:4:2])
    assert result.paired.filter(first="lasso", second="glm")["p"].item() == pytest.approx(
        stats.ttest_rel(first, second).pvalue
    )


@pytest.fixture
def catalog(cohort, tmp_path):
    """Causal variants under the Catalog's ways of naming them, with those of another trait."""
    causal = cohort.causal["id"].str.replace("sim", "rs").to_list()
    place = cohort.causal.row(6, named=True)
    snps = [
        causal[0],
        f"{causal[1]}; {causal[2]}",
        f"{causal[3]} x {causal[4]}",
        "rs999999999",
        f"chr{place['chrom']}:{place['pos']}",
        "rs77777777",
        causal[7],
    ]
    table = pl.DataFrame(
        {
            "DISEASE/TRAIT": ["Type 2 diabetes"] * 6 + ["Type 2 diabetes and gout"],
            "INITIAL SAMPLE SIZE": ["9 Korean ancestry cases", "9 East Asian ancestry cases"]
            + ['9 "Caucasian cases'] * 5,
            "SNPS": snps,
            "SNP_ID_CURRENT": ["", "", "", causal[5][2:], "", "", ""],
            "MAPPED_GENE": "<b>TCF7L2</b>",
            "CONTEXT": "intron_variant",
            "P-VALUE": "1E-1000",
            "STUDY ACCESSION": [f"GCST{i}" for i in range(7)],
        }
    )
    with zipfile.ZipFile(tmp_path / "catalog.zip", "w") as archive:
        archive.writestr("associations.tsv", table.write_csv(separator="\t", quote_style="never"))
    data = Plink.read(cohort.prefix)
    data.bim[:, 1] = [name.replace("sim", "rs") for name in data.bim[:, 1]]
    data.write(tmp_path / "named")
    return causal


def test_the_second_papers_tables(cohort, catalog, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    read_tsv(cohort.pheno).write_csv("people.csv")
    options = {
        "catalog": "catalog.zip",
        "catalog_trait": "type 2 diabetes",
        "catalog_ancestry": "Asian",
        "top": 15,
        "folds": 3,
    }
    result = genorisk.compare(
        "named", out="run", preset="choi", covar="people.csv", covariates="age,sex", **options, **BARE
    )
    assert len(result.table) == 1 + 5 * 3 * 5 * 3
    sizes = dict(read_tsv("run/figures/set_sizes.tsv").rows())
    assert sizes == {"Catalog": 7, "Catalog, Asian": 3, "own top": 15, "Catalog + own": 15, "Catalog, Asian + own": 15}
    assert (np.diff(read_tsv("run/figures/selection_counts.tsv").to_numpy()[:, 2:].astype(int)) <= 0).all()
    assert result.metrics["gain"]["auc_ci"][0] > 0
    assert "leak if this cohort helped" in result.html()
    assert "<b>TCF7L2" not in result.html()
    assert set(result.variants.filter(pl.col("id") == catalog[0])["gene"]) <= {"<b>TCF7L2</b>"}
    assert command(*train_command(result), "again", "--no-report")[0] == 0
    assert genorisk.load_model("again").variants.equals(result.model.variants)


def test_selection_by_agreement_is_cross_validated_honestly(tmp_path):
    simulated = genorisk.simulate(out=tmp_path / "s", cases=300, controls=300, variants=20_000, causal=0)
    result = genorisk.train(
        simulated.prefix, select="lasso", method="stepwise-aic", min_folds=1, top=30, folds=4, **BARE
    )
    assert abs(result.metrics["cv"]["auc"] - 0.5) < 0.07


def test_lists_and_summary_statistics_as_candidates(cohort, tmp_path):
    (tmp_path / "list.txt").write_text("\n".join(cohort.causal["id"][:5]))
    options = BARE | {"folds": 3, "method": "glm"}
    listed = genorisk.train(cohort.prefix, candidates=tmp_path / "list.txt", top=5, **options)
    assert set(listed.model.variants["id"]) == set(cohort.causal["id"][:5])
    topped = genorisk.train(cohort.prefix, candidates=tmp_path / "list.txt", top_up=8, top=8, **options)
    assert set(topped.model.variants["id"]) > set(listed.model.variants["id"])
    scan = genorisk.scan(cohort.prefix, out=tmp_path / "scan", no_report=True, **BARE).table
    ranked = genorisk.train(cohort.prefix, candidates=tmp_path / "scan/scan.tsv", candidates_top=6, **options)
    assert set(ranked.model.variants["id"]) <= set(scan.sort("p_value")["id"][:6])
    assert "leak" in ranked.summary()
    (tmp_path / "list.txt").write_text("rs1\n")
    with pytest.raises(InputError, match="No candidate can be used"):
        genorisk.train(cohort.prefix, candidates=tmp_path / "list.txt")


def test_ancestry_joins_on_the_study_and_a_label_may_hold_a_comma(catalog, tmp_path):
    labels = [
        "Greater Middle Eastern (Middle Eastern, North African or Persian)",
        "European, African unspecified",
        "African unspecified",
    ]
    table = {
        "STUDY ACCESSION": ["GCST0", "GCST1", "GCST2"],
        "STAGE": ["initial", "initial", "replication"],
        "NUMBER OF INDIVDUALS": 9,
    }
    pl.DataFrame(table | {"BROAD ANCESTRAL CATEGORY": labels}).write_csv(tmp_path / "ancestries.tsv", separator="\t")
    read = Catalog.read(tmp_path / "catalog.zip")
    for text, study in (("African", "GCST1"), ("Greater Middle Eastern", "GCST0"), (labels[0], "GCST0")):
        assert read.for_ancestry(text, tmp_path / "ancestries.tsv").rows["study"].to_list() == [study]
    assert len(read.for_trait("diabetes").rows) == 7
    with pytest.raises(InputError, match="commonest are 'Type 2 diabetes'"):
        read.for_trait("asthma")


def test_public_catalog_and_summary_files(public):
    folder = public / "formats/gwas_catalog"
    diabetes = Catalog.read(folder / "associations_2015_t2d.tsv").for_trait("Type 2 Diabetes")
    everyone, asian = (set(part.variants()["id"]) for part in (diabetes, diabetes.for_ancestry("Asian", None)))
    assert len(diabetes.rows) == 356
    assert {"rs7903146", "rs2237892"} <= asian < everyone
    assert len(Catalog.read(folder / "associations_2015_crohn.tsv").for_trait("crohn’s disease").rows) == 484
    reported = Catalog.read(folder / "gwas_catalog_associations.tsv").for_trait("eosinophil").variants()
    assert (reported["snp"].n_unique(), len(reported)) == (19, 20)
    assert reported.filter(snp="rs535680968")["id"].to_list() == ["rs535680968", "rs10701124"]  # Since merged.
    for path in (public / "formats/sumstats").iterdir():
        table = read_tsv(gzip.decompress(path.read_bytes()), infer_schema=False).sort(pl.col("p_value").cast(float))
        assert read_leading(path, 5)["id"][0] == table["hm_rsid" if "hm_rsid" in table else "rsid"][0]


@pytest.mark.parametrize("attributes", ["ID=gene:1;Name=ABC", 'gene_id "G1"; gene_name "ABC";'])
def test_genes_and_regions(tmp_path, attributes):
    features = [("gene", 1000, 5000), ("exon", 1000, 1200), ("CDS", 1100, 1200), ("exon", 4000, 5000)]
    lines = "".join(f"chr2\tx\t{kind}\t{start}\t{end}\t.\t-\t.\t{attributes}\n" for kind, start, end in features)
    (tmp_path / "genes.gz").write_bytes(gzip.compress(f"##gff-version 3\n{lines}".encode()))
    variants = pl.DataFrame({"chrom": ["2"] * 6 + ["3"], "pos": [999, 1000, 1200, 1201, 5001, 9_000_000, 1100]})
    found = GeneModels.read(tmp_path / "genes.gz").describe(variants)
    assert found["region"].to_list() == ["downstream", "exon", "coding", "intron", "upstream", "intergenic", None]
    assert found["gene"].to_list() == ["ABC"] * 5 + [None] * 2


def test_an_external_cohort_gives_each_model_what_validate_would(tmp_path):
    disease = {"variants": 2000, "causal": 10, "heritability": 0.5, "covariates": 1, "cases": 300, "controls": 300}
    first, second = (genorisk.simulate(out=tmp_path / f"s{draw}", draw=draw, **disease) for draw in (1, 2))
    options = {"pheno": first.pheno, "trait": "status", "covariates": "age", "folds": 3, "refit": True}
    external = {"external": second.prefix, "external_pheno": second.pheno}
    result = genorisk.compare(first.prefix, out=tmp_path / "run", method="lasso,glm", **options, **external)
    alone = genorisk.validate(tmp_path / "run", second.prefix, pheno=second.pheno, trait="status").metrics
    assert result.table.filter("recommended")["external_auc"].item() == alone["test"]["auc"]
    assert result.table["external_auc"][0] == pytest.approx(alone["baseline"]["auc"])
    assert "External AUC" in result.html()
    with pytest.raises(InputError):
        genorisk.compare(first.prefix, method="glm", external=first.prefix, external_pheno=first.pheno, **options)
