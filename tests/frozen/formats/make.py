"""Save `support.reference_case` in each format with PLINK 2 and htslib, and have PLINK 2 score it.

Run from the project's root: PYTHONPATH=tests python tests/frozen/formats/make.py
"""

import shutil
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

import genorisk

from support import PLAIN, fixed_weights, reference_case

HERE = Path(__file__).parent.resolve()
STEPS = """
plink2 --bfile plain --make-pgen vzs --out case
plink2 --bfile plain --export vcf bgz id-paste=iid --out case
tabix case.vcf.gz
bcftools view --no-version -Ob -o case.bcf case.vcf.gz
bcftools index case.bcf
plink2 --bfile plain --export bgen-1.2 bits=8 --out case
plink2 --bfile plain --export bgen-1.3 --out zstd
plink2 --bfile plain --export bgen-1.1 --out old
plink2 --bfile plain --score exported.tsv header cols=+scoresums --out exported
"""
KEPT = ("case.*", "zstd.bgen", "old.bgen", "exported.tsv", "exported.sscore")

with tempfile.TemporaryDirectory() as folder:
    data, _ = reference_case()
    model = genorisk.train(data.write(Path(folder, "plain")), **PLAIN).model
    genorisk.export(replace(model, variants=fixed_weights(data)), out=Path(folder, "exported.tsv"), format="plink")
    for step in STEPS.strip().splitlines():
        subprocess.run(step.split(), cwd=folder, check=True, stdout=subprocess.DEVNULL)
    for path in (path for pattern in KEPT for path in Path(folder).glob(pattern) if path.suffix != ".log"):
        shutil.copy(path, HERE)
