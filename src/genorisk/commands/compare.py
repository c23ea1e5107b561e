"""`compare`: several methods and SNP sets on the same split and folds."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from genorisk.formats.gwas.annotation import GeneModels
from genorisk.formats.gwas.catalog import Catalog
from genorisk.formats.model.model_file import FILE_NAME, save_model
from genorisk.formats.text import rounded, write_table
from genorisk.inputs.outside import evidence_files, load_evidence
from genorisk.inputs.paths import PathLike, Paths, as_out, as_paths
from genorisk.inputs.reference import panel_files
from genorisk.inputs.risk import check_risk_options, risk_request
from genorisk.inputs.shortlists import read_catalog
from genorisk.inputs.training import listed_test_people, open_training_cohort
from genorisk.inputs.training_people import record_people
from genorisk.jobs.external_comparison import check_external, judge_externally
from genorisk.jobs.job import folder_job
from genorisk.jobs.traits import OneTraitResult, Trait, TraitResults, for_each_trait
from genorisk.options.comparison import CompareOptions, with_preset
from genorisk.report.traits import TraitSummary, accuracy_summary
from genorisk.report.verdicts import comparison_verdict
from genorisk.studies.comparison import Comparison, check_comparison, compare_and_test
from genorisk.studies.entries import plan
from genorisk.studies.holdout import cleaned_people
from genorisk.studies.outside.evidence import Evidence
from genorisk.studies.training import check_options

if TYPE_CHECKING:
    from genorisk.report.document import Document

_MOST_ANNOTATED = 2000


class CompareResult(OneTraitResult):
    """`table`, `paired` and `leakage` are what `models.tsv` and the tables of those names hold.

    `model` is the recommended one, and `variants` its variants with their genes.
    """

    def __init__(self, comparison: Comparison, variants: pl.DataFrame, genotypes: list[Path], out: Path | None) -> None:
        self.comparison, self.variants, self.out, self._genotypes = comparison, variants, out, genotypes
        self.paired, self.leakage, self.model = comparison.paired, comparison.leakage, comparison.study.model
        self.table, self.account, self.metrics = comparison.table, comparison.study.account, comparison.as_json()

    def verdict(self) -> list[str]:
        return comparison_verdict(self.comparison)

    def beside_others(self) -> TraitSummary:
        return accuracy_summary(self.comparison.study)

    def document(self) -> "Document":
        from genorisk.report.comparison import comparison_report

        names = [path.name for path in self._genotypes]
        return comparison_report(self.comparison, self.variants, self.verdict(), names)


def compare(
    *genotypes: Paths, out: PathLike | None = None, **options: Any
) -> CompareResult | TraitResults[CompareResult]:
    """Fit many models on the same folds, test them on the same people, and save the one that cross-validation picks.

    Options are those of `genorisk compare --help`, with underscores. Without `out`, nothing is written.
    A list of traits gives their results by name.
    """
    paths, out, chosen = as_paths(genotypes), as_out(out), CompareOptions.of(with_preset(options))
    for check in (check_options, check_comparison, check_external, plan):
        check(chosen)
    inputs = [*paths, *chosen.external, *panel_files(chosen), *evidence_files(chosen)]
    with folder_job(out, inputs, chosen, resumable=True) as folder:
        catalog, genes = read_catalog(chosen), GeneModels.read(chosen.genes) if chosen.genes else None
        files = open_training_cohort(paths, chosen, catalog)
        listed = listed_test_people(files.base, chosen)
        evidence = load_evidence(files.base, paths, chosen)
        return for_each_trait(partial(_compare, paths, evidence, catalog, genes), files, chosen, folder, out, listed)


def _compare(
    paths: list[Path],
    evidence: Evidence,
    catalog: Catalog | None,
    genes: GeneModels | None,
    trait: Trait[CompareOptions],
) -> CompareResult:
    options, folder = trait.options, trait.folder
    check_risk_options(trait.cohort, options)
    cleaned = cleaned_people(trait.cohort, options, trait.listed)
    comparison = compare_and_test(cleaned, trait.listed, options, risk_request(options, options.strata), evidence)
    if options.external:
        comparison = comparison.with_external(judge_externally(comparison))
    variants = _annotated(comparison.study.model.variants, catalog, genes)
    result = CompareResult(comparison, variants, paths, trait.out)
    if folder and trait.out:
        save_model(result.model, folder / FILE_NAME)
        record_people(comparison.study.cohort, paths, options, folder, trait.out)
        tables = {"models": result.table, "paired": result.paired, "leakage": result.leakage, "variants": variants}
        for name, table in (tables | {"predictions": rounded(comparison.study.people_table())}).items():
            if table is not None:
                write_table(table, folder / f"{name}.tsv")
        result.write_summaries(folder, not options.no_report)
    return result


def _annotated(variants: pl.DataFrame, catalog: Catalog | None, genes: GeneModels | None) -> pl.DataFrame:
    """With `gene` and `region`: from gene models for the largest weights, or else as the Catalog has them."""
    if genes:
        largest = variants.with_row_index().top_k(_MOST_ANNOTATED, by=pl.col("weight").abs())
        places = genes.describe(largest).with_columns(largest["index"])
        return variants.with_row_index().join(places, on="index", how="left", maintain_order="left").drop("index")
    if catalog:
        named = Catalog(catalog.path, catalog.rows.filter(pl.col("snps").is_in(variants["id"].implode()))).variants()
        places = named.unique("id", keep="first").select("id", pl.col("gene", "region").replace("", None))
        return variants.join(places, on="id", how="left", maintain_order="left")
    return variants
