"""Write a model with every optional part, a few people to apply it to, and their results.

Once a format version is released, its files here stay as they are: later releases must still read them.
Run from the project's root: PYTHONPATH=tests python tests/frozen/model/make.py
"""

import shutil
import tempfile
from pathlib import Path

import genorisk
from genorisk.formats.model.model_file import FORMAT_VERSION

from support import Plink, read_tsv, write_score

HERE = Path(__file__).parent.resolve()
POPULATION = {"variants": 2500, "causal": 10, "heritability": 0.5, "covariates": 2, "populations": 2, "fst": 0.1}

with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    cohort = genorisk.simulate(out=folder / "cohort", cases=300, controls=300, missing=0.02, **POPULATION)
    rows = [f"{row[1]} {row[4]} 0.{i + 1} {i == 0}" for i, row in enumerate(Plink.read(cohort.prefix).bim[::500])]
    published = write_score(folder / "published.tsv", "rsID effect_allele effect_weight is_dominant", *rows)
    options = {"covariates": "age,sex", "strata": "sex", "scores": published, "fill": "window", "top": 25}
    genorisk.train(cohort.prefix, covar=cohort.pheno, out=folder / "run", no_report=True, **options)
    shutil.copy(folder / "run/model.genorisk", HERE / f"version{FORMAT_VERSION}.genorisk")

    if not (HERE / "people.bed").exists():  # Every version scores the same people.
        people = genorisk.simulate(out=folder / "people", people=12, draw=2, missing=0.05, **POPULATION)
        Plink.read(people.prefix).write(HERE / "people")
        read_tsv(people.pheno).write_csv(HERE / "people.tsv", separator="\t")
    options = {"covar": HERE / "people.tsv", "prevalence": "1=0.08,2=0.05", "trust_age_sex": True}
    scores = genorisk.predict(HERE / f"version{FORMAT_VERSION}.genorisk", HERE / "people", **options).scores
    scores.write_csv(HERE / f"version{FORMAT_VERSION}.tsv", separator="\t", null_value="NA")
