"""What each command is for, and how most runs use it. The options themselves are declared in `options/`."""

from dataclasses import dataclass

from genorisk.options.base import Options, Running
from genorisk.options.cohort import QcOptions
from genorisk.options.comparison import CompareOptions
from genorisk.options.derivation import DeriveOptions
from genorisk.options.export import ExportOptions
from genorisk.options.external import ImputeOptions, ValidateOptions
from genorisk.options.scanning import ScanOptions
from genorisk.options.scoring import PredictOptions
from genorisk.options.simulation import SimulateOptions
from genorisk.options.training import TrainOptions


@dataclass(frozen=True, kw_only=True)
class Command:
    """`inputs` are its positional arguments, and `out` what `--out` names.

    Help opens with the `examples`, each a purpose and its arguments, and then the `common` options.
    """

    text: str
    inputs: tuple[str, ...]
    out: str
    options: type[Options]
    examples: dict[str, str]
    common: tuple[str, ...]


COMMANDS = {
    "demo": Command(
        text="Simulate a cohort, train and test a model, and write its report.",
        inputs=(),
        out="DIR",
        options=Running,
        examples={
            "See what genorisk does, in genorisk-demo/report.html": "",
            "Again, in a folder of your choice": "--out trial --force",
        },
        common=("force",),
    ),
    "train": Command(
        text="Build a model from a cohort, and test it on people it never saw.",
        inputs=("genotypes",),
        out="DIR",
        options=TrainOptions,
        examples={
            "A disease or a measurement, with age and sex": (
                "cohort --pheno people.tsv --trait cad --covariates age,sex --out run"
            ),
            "Ten-year risk, helped by a published GWAS": (
                "cohort --pheno people.tsv --trait cad --time years --horizon 10 --gwas cad.tsv.gz --out run"
            ),
        },
        common=("pheno", "trait", "covariates", "adjust", "gwas", "scores", "prevalence", "time", "horizon"),
    ),
    "compare": Command(
        text="Try several methods and sources of evidence on the same people.",
        inputs=("genotypes",),
        out="DIR",
        options=CompareOptions,
        examples={
            "Two methods, on the same folds": "cohort --pheno people.tsv --trait cad --method lasso,bayes --out both",
            "The analysis of Kooperberg et al.": "cohort --preset kooperberg --out paper",
        },
        common=("pheno", "trait", "covariates", "method", "gwas", "scores", "preset"),
    ),
    "derive": Command(
        text="Build a model from published GWAS results, with no cohort.",
        inputs=("gwas",),
        out="DIR",
        options=DeriveOptions,
        examples={
            "With LD from people of the GWAS's ancestry": "cad.tsv.gz --ld panel --out derived",
            "A short score, from a file that gives no sample size": (
                "cad.tsv.gz --ld panel --gwas-n 80000 --max-variants 500 --out short"
            ),
        },
        common=("ld", "gwas_n", "extract", "max_variants"),
    ),
    "predict": Command(
        text="Score people with a model or with published scores.",
        inputs=("model", "genotypes"),
        out="FILE",
        options=PredictOptions,
        examples={
            "Apply a model that train wrote": "run newcomers --covar newcomers.tsv --out scores.tsv",
            "Percentiles for a folder of published scores": "catalog/ genome.zip --population 1000G --out mine.tsv",
        },
        common=("covar", "population", "population_labels", "pages", "wide", "prevalence", "horizon", "reference"),
    ),
    "validate": Command(
        text="Test a model or a published score in another cohort.",
        inputs=("model", "genotypes"),
        out="DIR",
        options=ValidateOptions,
        examples={
            "A model that train wrote": "run other --pheno other.tsv --trait cad --out checked",
            "What a published score adds to age and sex": (
                "PGS000018.txt.gz cohort --pheno people.tsv --trait cad --covariates age,sex --out checked"
            ),
        },
        common=("pheno", "trait", "covariates", "by", "reference", "recalibrate"),
    ),
    "impute": Command(
        text="Fill missing calls; with --reference, untyped variants too.",
        inputs=("genotypes",),
        out="FILE",
        options=ImputeOptions,
        examples={
            "Fill missing calls from the cohort itself": "cohort --out filled.vcf.gz",
            "Add a panel's variants": "cohort --reference 'chr*.bcf' --map 'chr*.map' --out imputed.vcf.gz",
        },
        common=("reference", "map"),
    ),
    "export": Command(
        text="Write a model's weights for other tools.",
        inputs=("model",),
        out="FILE",
        options=ExportOptions,
        examples={
            "For the PGS Catalog": "run --build GRCh38 --name CAD --out weights.txt.gz",
            "For plink2 --score": "run --format plink --out weights.txt",
        },
        common=("format", "build", "name"),
    ),
    "qc": Command(
        text="Check people and variants, and find relatives and ancestry.",
        inputs=("genotypes",),
        out="DIR",
        options=QcOptions,
        examples={
            "With the default thresholds": "cohort --out checked",
            "Stricter, and comparing cases with controls": (
                "cohort --pheno people.tsv --trait cad --geno 0.02 --mind 0.02 --out checked"
            ),
        },
        common=("pheno", "trait", "maf", "geno", "mind", "hwe"),
    ),
    "scan": Command(
        text="Test each variant for association.",
        inputs=("genotypes",),
        out="DIR",
        options=ScanOptions,
        examples={
            "A disease or a measurement": "cohort --pheno people.tsv --trait ldl --covariates age,sex --out gwas",
            "Time to event": "cohort --pheno people.tsv --trait cad --time years --out gwas",
        },
        common=("pheno", "trait", "covariates", "adjust", "time", "maf"),
    ),
    "simulate": Command(
        text="Write a simulated cohort, with its true genetic values.",
        inputs=(),
        out="PREFIX",
        options=SimulateOptions,
        examples={
            "Cases and controls, and a GWAS of other people": "--cases 1000 --controls 1000 --gwas 20000 --out cohort",
            "A measurement that depends on age and sex too": (
                "--outcome quantitative --people 3000 --covariates 2 --out cohort"
            ),
        },
        common=("outcome", "cases", "controls", "people", "variants", "heritability", "gwas", "seed"),
    ),
}
