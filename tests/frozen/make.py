"""Freeze what PLINK, glmnet, pROC and R make of `support.reference_case`.

    PYTHONPATH=tests python tests/frozen/make.py

Needs plink1.9, plink2, and Rscript with glmnet and pROC.
"""

import subprocess
import tempfile
from pathlib import Path

import polars as pl

from support import FROZEN, filled, read_tsv, reference_case


def aligned(path):
    header, *rows = (line.split() for line in Path(path).read_text().splitlines())
    return pl.DataFrame(rows, schema=header, orient="row")


def main(folder):
    data, table = reference_case()
    prefix, pheno = data.write(folder / "case"), folder / "case.tsv"
    table.write_csv(pheno, separator="\t")

    def plink(tool, arguments):
        subprocess.run([tool, "--bfile", prefix, "--out", prefix, "--silent", *arguments.split()], check=True)

    plink("plink1.9", "--keep-allele-order --hardy --model --test-missing")
    plink("plink2", f"--covar {pheno} --covar-name age,sex,marker --glm hide-covar cols=+beta")
    hardy, glm = aligned(f"{prefix}.hwe"), read_tsv(f"{prefix}.PHENO1.glm.logistic.hybrid")
    columns = [
        hardy.filter(TEST="ALL").select(id="SNP", counts="GENO"),
        hardy.filter(TEST="UNAFF").select(id="SNP", hwe_p="P"),
        aligned(f"{prefix}.model").filter(TEST="TREND").select(id="SNP", trend="CHISQ"),
        aligned(f"{prefix}.missing").select(id="SNP", missing_p="P"),
        glm.select(id="ID", tested="A1", beta="BETA", error="SE", firth="FIRTH?"),
    ]
    variants = columns[0]
    for more in columns[1:]:
        variants = variants.join(more, on="id", how="left", maintain_order="left")
    variants.write_csv(FROZEN / "plink_variants.tsv", separator="\t", null_value="NA")
    plink("plink2", f"--keep {data.list_people(slice(12), folder / 'few')} --make-king-table")
    read_tsv(f"{prefix}.kin0").select("IID1", "IID2", "KINSHIP").write_csv(FROZEN / "plink_king.tsv", separator="\t")
    table.hstack(pl.DataFrame(filled(data.calls).T, schema=list(data.bim[:, 1]))).write_csv(folder / "dense.csv")
    subprocess.run(["Rscript", FROZEN / "make.R", folder / "dense.csv", FROZEN], check=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
