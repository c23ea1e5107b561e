# Written by tools/write_signatures.py, from the declarations in options/. Do not edit.
# ruff: noqa: I001
# fmt: off

from collections.abc import Iterable, Mapping
from genorisk.commands.compare import CompareResult
from genorisk.commands.demo import DemoResult
from genorisk.commands.derive import DeriveResult
from genorisk.commands.export import ExportResult
from genorisk.commands.impute import ImputeResult
from genorisk.commands.qc import QcResult
from genorisk.commands.scan import ScanResult
from genorisk.commands.simulate import SimulateResult
from genorisk.commands.train import TrainResult
from genorisk.commands.validate import ValidateResult
from genorisk.inputs.paths import PathLike, Paths
from genorisk.inputs.targets import Models
from genorisk.jobs.prediction_result import PredictResult
from genorisk.jobs.ranking import RankingResult
from genorisk.jobs.traits import TraitResults
from genorisk.model import RiskModel
from genorisk.options.in_memory import Table
from typing import Any, overload

def demo(
    *, out: PathLike='genorisk-demo',
    force: bool | None = False,
    threads: int | None = None,
    memory: int | str | None = None,
    cluster: object | None = None,
    quiet: bool | None = False,
) -> DemoResult:
    """Simulate a cohort with relatives and two ancestries, train, predict, validate, and add a published GWAS."""

@overload
def train(
    *genotypes: Paths, out: PathLike | None=None,
    pheno: PathLike | Table | None = None,
    trait: str | None = None,
    covariates: str | Iterable[str] | None = (),
    adjust: str | Iterable[str] | None = (),
    gwas: PathLike | Iterable[PathLike] | None = (),
    scores: PathLike | Iterable[PathLike] | None = (),
    prevalence: float | str | Mapping[str, float] | None = None,
    time: str | Iterable[str] | None = None,
    horizon: float | None = None,
    threads: int | None = None,
    memory: int | str | None = None,
    cluster: object | None = None,
    force: bool | None = False,
    quiet: bool | None = False,
    no_report: bool | None = False,
    age: str | None = None,
    trust_age_sex: bool | None = False,
    select: str | None = None,
    min_folds: int | None = 3,
    columns: str | Iterable[str] | Mapping[str, str] | None = (),
    min_coverage: float | None = 0.75,
    chain: PathLike | None = None,
    ld: Paths | None = (),
    gwas_n: float | str | Iterable[float] | None = (),
    remove_overlap: bool | None = False,
    test_fraction: float | None = None,
    test_ids: PathLike | None = None,
    catalog: PathLike | None = None,
    catalog_trait: str | None = None,
    catalog_ancestry: str | None = None,
    catalog_ancestries: PathLike | None = None,
    candidates: PathLike | None = None,
    candidates_top: int | None = 100,
    top_up: int | None = None,
    method: str | None = 'auto',
    top: int | str | Iterable[int | str] | None = (),
    folds: int | None = 10,
    max_variants: int | None = None,
    mixing: float | str | Iterable[float] | None = (1.0, 0.5, 0.2),
    max_correlation: float | None = 0.9,
    clump_r2: float | None = 0.1,
    fill: str | None = 'mean',
    calibration: str | None = 'auto',
    maf: float | None = 0.01,
    geno: float | None = 0.1,
    mind: float | None = None,
    hwe: float | None = 1e-05,
    test_missing: float | None = 1e-05,
    max_loss: float | None = 0.2,
    extract: PathLike | None = None,
    exclude: PathLike | None = None,
    pcs: int | str | None = 'auto',
    relatives: str | None = 'group',
    groups: str | None = None,
    seed: int | None = 1,
    min_info: float | None = None,
    sample: PathLike | None = None,
    scratch: PathLike | None = None,
    covar: PathLike | Table | None = None,
    id_column: str | None = None,
    keep: PathLike | Table | None = None,
    remove: PathLike | Table | None = None,
    outcome: str | None = None,
    case: str | None = None,
    control: str | None = None,
    rank_normalise: bool | None = False,
    entry: str | None = None,
    competing: str | None = None,
    categorical: str | Iterable[str] | None = (),
    strata: str | None = None,
    outer_folds: int | str | None = None,
    refit: bool | None = False,
    by: str | None = None,
) -> TrainResult:
    """Build a risk model and test it on people it never saw.

    Options are those of `genorisk train --help`, with underscores. Without `out`, nothing is written.
    A list of traits gives their results by name.
    """
@overload
def train(
    *genotypes: Paths, trait: list[str] | tuple[str, ...], **options: Any
) -> TraitResults[TrainResult]: ...

@overload
def compare(
    *genotypes: Paths, out: PathLike | None=None,
    pheno: PathLike | Table | None = None,
    trait: str | None = None,
    covariates: str | Iterable[str] | None = (),
    method: str | None = 'lasso,enet,glm,filtered-glm,stepwise-aic,stepwise-bic,clump-threshold,bayes',
    gwas: PathLike | Iterable[PathLike] | None = (),
    scores: PathLike | Iterable[PathLike] | None = (),
    preset: str | None = None,
    reference: PathLike | None = None,
    map: PathLike | None = None,
    threads: int | None = None,
    memory: int | str | None = None,
    cluster: object | None = None,
    force: bool | None = False,
    quiet: bool | None = False,
    no_report: bool | None = False,
    prevalence: float | str | Mapping[str, float] | None = None,
    horizon: float | None = None,
    age: str | None = None,
    trust_age_sex: bool | None = False,
    select: str | None = None,
    min_folds: int | None = 3,
    columns: str | Iterable[str] | Mapping[str, str] | None = (),
    min_coverage: float | None = 0.75,
    chain: PathLike | None = None,
    ld: Paths | None = (),
    gwas_n: float | str | Iterable[float] | None = (),
    remove_overlap: bool | None = False,
    test_fraction: float | None = None,
    test_ids: PathLike | None = None,
    catalog: PathLike | None = None,
    catalog_trait: str | None = None,
    catalog_ancestry: str | None = None,
    catalog_ancestries: PathLike | None = None,
    candidates: PathLike | None = None,
    candidates_top: int | None = 100,
    top_up: int | None = None,
    top: int | str | Iterable[int | str] | None = (),
    folds: int | None = 10,
    max_variants: int | None = None,
    mixing: float | str | Iterable[float] | None = (1.0, 0.5, 0.2),
    max_correlation: float | None = 0.9,
    clump_r2: float | None = 0.1,
    fill: str | None = 'mean',
    calibration: str | None = 'auto',
    maf: float | None = 0.01,
    geno: float | None = 0.1,
    mind: float | None = None,
    hwe: float | None = 1e-05,
    test_missing: float | None = 1e-05,
    max_loss: float | None = 0.2,
    extract: PathLike | None = None,
    exclude: PathLike | None = None,
    pcs: int | str | None = 'auto',
    relatives: str | None = 'group',
    groups: str | None = None,
    seed: int | None = 1,
    min_info: float | None = None,
    sample: PathLike | None = None,
    scratch: PathLike | None = None,
    covar: PathLike | Table | None = None,
    id_column: str | None = None,
    keep: PathLike | Table | None = None,
    remove: PathLike | Table | None = None,
    outcome: str | None = None,
    case: str | None = None,
    control: str | None = None,
    rank_normalise: bool | None = False,
    time: str | Iterable[str] | None = None,
    entry: str | None = None,
    competing: str | None = None,
    adjust: str | Iterable[str] | None = (),
    categorical: str | Iterable[str] | None = (),
    strata: str | None = None,
    outer_folds: int | str | None = None,
    refit: bool | None = False,
    by: str | None = None,
    leakage: bool | None = False,
    genes: PathLike | None = None,
    external: PathLike | Iterable[PathLike] | None = (),
    external_pheno: PathLike | None = None,
) -> CompareResult:
    """Fit many models on the same folds, test them on the same people, and save the one that cross-validation picks.

    Options are those of `genorisk compare --help`, with underscores. Without `out`, nothing is written.
    A list of traits gives their results by name.
    """
@overload
def compare(
    *genotypes: Paths, trait: list[str] | tuple[str, ...], **options: Any
) -> TraitResults[CompareResult]: ...

def derive(
    *gwas: PathLike | Iterable[PathLike], out: PathLike | None=None,
    ld: Paths | None = (),
    gwas_n: float | str | Iterable[float] | None = (),
    extract: PathLike | None = None,
    max_variants: int | None = None,
    threads: int | None = None,
    memory: int | str | None = None,
    cluster: object | None = None,
    force: bool | None = False,
    quiet: bool | None = False,
    no_report: bool | None = False,
    min_info: float | None = None,
    sample: PathLike | None = None,
    scratch: PathLike | None = None,
    columns: str | Iterable[str] | Mapping[str, str] | None = (),
    keep: PathLike | None = None,
    remove: PathLike | None = None,
    exclude: PathLike | None = None,
    chain: PathLike | None = None,
    maf: float | None = 0.01,
    save_ld: bool | None = False,
    seed: int | None = 1,
) -> DeriveResult:
    """Build a model from the summary statistics in the `gwas` files, with the LD of the genotypes given as `ld`.

    Options are those of `genorisk derive --help`, with underscores. Without `out`, nothing is written.
    """

def predict(
    model: Models, *genotypes: Paths, out: PathLike | None=None,
    covar: PathLike | Table | None = None,
    population: PathLike | Iterable[PathLike] | None = (),
    population_labels: PathLike | None = None,
    pages: PathLike | None = None,
    wide: bool | None = False,
    prevalence: float | str | Mapping[str, float] | None = None,
    horizon: float | None = None,
    reference: PathLike | None = None,
    threads: int | None = None,
    memory: int | str | None = None,
    cluster: object | None = None,
    force: bool | None = False,
    quiet: bool | None = False,
    no_report: bool | None = False,
    age: str | None = None,
    trust_age_sex: bool | None = False,
    incidence: PathLike | None = None,
    mortality: PathLike | None = None,
    odds_ratio_per_sd: float | str | None = None,
    hazard_ratio_per_sd: float | None = None,
    scores: PathLike | Iterable[PathLike] | None = (),
    map: PathLike | None = None,
    seed: int | None = 1,
    columns: str | Iterable[str] | Mapping[str, str] | None = (),
    min_coverage: float | None = 0.75,
    chain: PathLike | None = None,
    absent: str | None = None,
    ref_alleles: PathLike | None = None,
    no_ancestry: bool | None = False,
    min_info: float | None = None,
    sample: PathLike | None = None,
    scratch: PathLike | None = None,
    pheno: PathLike | Table | None = None,
    id_column: str | None = None,
    keep: PathLike | Table | None = None,
    remove: PathLike | Table | None = None,
    save_population: PathLike | None = None,
) -> PredictResult:
    """Score people with a model or a published score, or with a list, a folder or a pattern of them.

    Nobody's result depends on anyone else, nor any score's on the other scores.
    Options are those of `genorisk predict --help`, with underscores. Without `out`, no table or report is written.
    """

def validate(
    model: Models, *genotypes: Paths, out: PathLike | None=None,
    pheno: PathLike | Table | None = None,
    trait: str | Iterable[str] | None = None,
    covariates: str | Iterable[str] | None = (),
    by: str | None = None,
    reference: PathLike | None = None,
    recalibrate: bool | None = False,
    threads: int | None = None,
    memory: int | str | None = None,
    cluster: object | None = None,
    force: bool | None = False,
    quiet: bool | None = False,
    no_report: bool | None = False,
    prevalence: float | str | Mapping[str, float] | None = None,
    horizon: float | None = None,
    age: str | None = None,
    trust_age_sex: bool | None = False,
    population: PathLike | Iterable[PathLike] | None = (),
    population_labels: PathLike | None = None,
    scores: PathLike | Iterable[PathLike] | None = (),
    map: PathLike | None = None,
    columns: str | Iterable[str] | Mapping[str, str] | None = (),
    min_coverage: float | None = 0.75,
    chain: PathLike | None = None,
    absent: str | None = None,
    ref_alleles: PathLike | None = None,
    no_ancestry: bool | None = False,
    maf: float | None = 0.0,
    geno: float | None = 0.1,
    mind: float | None = None,
    hwe: float | None = 1e-05,
    test_missing: float | None = 1e-05,
    max_loss: float | None = 0.2,
    extract: PathLike | None = None,
    exclude: PathLike | None = None,
    pcs: int | str | None = 'auto',
    relatives: str | None = 'group',
    groups: str | None = None,
    seed: int | None = 1,
    min_info: float | None = None,
    sample: PathLike | None = None,
    scratch: PathLike | None = None,
    covar: PathLike | Table | None = None,
    id_column: str | None = None,
    keep: PathLike | Table | None = None,
    remove: PathLike | Table | None = None,
    outcome: str | None = None,
    case: str | None = None,
    control: str | None = None,
    rank_normalise: bool | None = False,
    time: str | Iterable[str] | None = None,
    entry: str | None = None,
    competing: str | None = None,
    adjust: str | Iterable[str] | None = (),
    categorical: str | Iterable[str] | None = (),
    training: PathLike | Iterable[PathLike] | None = (),
    training_remove: PathLike | None = None,
) -> ValidateResult | RankingResult:
    """Test a model or a published score on a cohort that had no part in making it; or rank several, side by side.

    Options are those of `genorisk validate --help`, with underscores. Without `out`, nothing is written.
    """

def impute(
    *genotypes: Paths, out: PathLike,
    reference: PathLike | None = None,
    map: PathLike | None = None,
    threads: int | None = None,
    memory: int | str | None = None,
    cluster: object | None = None,
    force: bool | None = False,
    quiet: bool | None = False,
    seed: int | None = 1,
    min_info: float | None = None,
    sample: PathLike | None = None,
    scratch: PathLike | None = None,
) -> ImputeResult:
    """Write a VCF of dosages, compressed if `out` ends in .gz. No status is used.

    Options are those of `genorisk impute --help`, with underscores.
    """

def export(
    model: RiskModel | PathLike, *, out: PathLike | None=None,
    format: str | None = 'pgs',
    build: str | None = None,
    name: str | None = 'genorisk',
    threads: int | None = None,
    memory: int | str | None = None,
    cluster: object | None = None,
    force: bool | None = False,
    quiet: bool | None = False,
) -> ExportResult:
    """Write the genetic weights as a PGS Catalog file, a PLINK score file or a plain table; gzipped if `out` ends .gz.

    Options are those of `genorisk export --help`. Without `out`, nothing is written.
    """

def qc(
    *genotypes: Paths, out: PathLike | None=None,
    pheno: PathLike | Table | None = None,
    trait: str | Iterable[str] | None = None,
    maf: float | None = 0.01,
    geno: float | None = 0.1,
    mind: float | None = None,
    hwe: float | None = 1e-05,
    threads: int | None = None,
    memory: int | str | None = None,
    cluster: object | None = None,
    force: bool | None = False,
    quiet: bool | None = False,
    no_report: bool | None = False,
    test_missing: float | None = 1e-05,
    max_loss: float | None = 0.2,
    extract: PathLike | None = None,
    exclude: PathLike | None = None,
    pcs: int | str | None = 'auto',
    relatives: str | None = 'group',
    groups: str | None = None,
    seed: int | None = 1,
    min_info: float | None = None,
    sample: PathLike | None = None,
    scratch: PathLike | None = None,
    covar: PathLike | Table | None = None,
    id_column: str | None = None,
    keep: PathLike | Table | None = None,
    remove: PathLike | Table | None = None,
    outcome: str | None = None,
    case: str | None = None,
    control: str | None = None,
    rank_normalise: bool | None = False,
    time: str | Iterable[str] | None = None,
    entry: str | None = None,
    competing: str | None = None,
    covariates: str | Iterable[str] | None = (),
    adjust: str | Iterable[str] | None = (),
    categorical: str | Iterable[str] | None = (),
) -> QcResult:
    """Check people and variants, and write lists of those to keep that PLINK accepts.

    Options are those of `genorisk qc --help`, with underscores. Without `out`, nothing is written.
    """

@overload
def scan(
    *genotypes: Paths, out: PathLike | None=None,
    pheno: PathLike | Table | None = None,
    trait: str | None = None,
    covariates: str | Iterable[str] | None = (),
    adjust: str | Iterable[str] | None = (),
    time: str | Iterable[str] | None = None,
    maf: float | None = 0.01,
    threads: int | None = None,
    memory: int | str | None = None,
    cluster: object | None = None,
    force: bool | None = False,
    quiet: bool | None = False,
    no_report: bool | None = False,
    geno: float | None = 0.1,
    mind: float | None = None,
    hwe: float | None = 1e-05,
    test_missing: float | None = 1e-05,
    max_loss: float | None = 0.2,
    extract: PathLike | None = None,
    exclude: PathLike | None = None,
    pcs: int | str | None = 'auto',
    relatives: str | None = 'group',
    groups: str | None = None,
    seed: int | None = 1,
    min_info: float | None = None,
    sample: PathLike | None = None,
    scratch: PathLike | None = None,
    covar: PathLike | Table | None = None,
    id_column: str | None = None,
    keep: PathLike | Table | None = None,
    remove: PathLike | Table | None = None,
    outcome: str | None = None,
    case: str | None = None,
    control: str | None = None,
    rank_normalise: bool | None = False,
    entry: str | None = None,
    competing: str | None = None,
    categorical: str | Iterable[str] | None = (),
) -> ScanResult:
    """Logistic, linear or Cox regression of the outcome on each variant, given covariates and ancestry.

    Options are those of `genorisk scan --help`, with underscores. Without `out`, nothing is written.
    A list of traits gives their results by name.
    """
@overload
def scan(
    *genotypes: Paths, trait: list[str] | tuple[str, ...], **options: Any
) -> TraitResults[ScanResult]: ...

def simulate(
    *, out: PathLike,
    outcome: str | None = 'binary',
    cases: int | None = 1000,
    controls: int | None = 1000,
    people: int | None = None,
    variants: int | None = 20000,
    heritability: float | None = 0.3,
    gwas: int | None = 0,
    seed: int | None = 1,
    threads: int | None = None,
    memory: int | str | None = None,
    cluster: object | None = None,
    force: bool | None = False,
    quiet: bool | None = False,
    traits: int | None = 1,
    chromosomes: int | None = 22,
    spacing: int | None = None,
    founders: int | None = 256,
    causal: int | None = 100,
    untyped: float | None = 0.0,
    prevalence: float | None = 0.1,
    covariates: int | None = 0,
    missing: float | None = 0.0,
    relatives: float | None = 0.0,
    duplicates: float | None = 0.0,
    populations: int | None = 1,
    fst: float | None = 0.02,
    confounding: float | None = 0.0,
    only_population: int | None = None,
    draw: int | None = 1,
    chip: str | None = 'all',
    chip_density: float | None = 0.5,
    chip_overlap: float | None = 0.1,
    panel: int | None = 0,
    gwas_overlap: float | None = 0.0,
    messy: bool | None = False,
) -> SimulateResult:
    """Write PLINK files at the prefix `out`, with a phenotype table and the true genetic values.

    Options are those of `genorisk simulate --help`, with underscores.
    """
