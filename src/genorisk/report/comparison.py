"""The report of `compare`: the comparison, then the recommended model as `train` would show it."""

import shlex
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from genorisk.options.training import TrainOptions
from genorisk.outcomes.figures import Estimate
from genorisk.outcomes.predictions import MODEL
from genorisk.report import cohort_parts, cohort_wording, kooperberg
from genorisk.report.choi import stability_tables
from genorisk.report.document import Document, Part, Table, Text, paragraph
from genorisk.report.outcomes import parts_for
from genorisk.report.plots import forest
from genorisk.report.scanning import association_parts
from genorisk.report.training import training_report
from genorisk.report.validation_wording import overlap_sentence
from genorisk.report.vocabulary import VOCABULARY
from genorisk.report.wording import interval, p_value, plural
from genorisk.studies.comparison import Comparison

_MOST_LISTED, _BEST_LISTED, _MOST_CURVES = 40, 12, 4
_OUTSIDE_OPTIONS = ("scores", "gwas", "ld", "gwas_n", "remove_overlap")
_PAPERS = {"kooperberg": "Kooperberg, LeBlanc and Obenchain (2010)", "choi": "Choi, Bae and Park (2016)"}


def comparison_report(
    comparison: Comparison, variants: pl.DataFrame, verdict: list[str], genotypes: Sequence[str]
) -> Document:
    """`variants` adds genes to the saved model's."""
    options, alone = comparison.options, training_report(comparison.study, verdict, genotypes, variants)
    first_paper = options.preset == "kooperberg"
    opening: dict[str, list[Part]] = {
        "The models compared": _overview(comparison),
        "Selection among folds": stability_tables(comparison) if options.preset == "choi" else [],
        "Scan of the training people": association_parts(comparison.scan) if comparison.scan else [],
        "By the number of SNPs considered": kooperberg.by_size(comparison) if first_paper else [],
        "In the external cohort": kooperberg.in_external_cohort(comparison) if first_paper else [],
        "Leakage": kooperberg.leakage(comparison),
    }
    sections = dict(alone.sections)
    sections["Methods"] = [*map(paragraph, _methods(comparison)), *sections["Methods"]]
    sections["To reproduce"] = cohort_parts.reproduction("compare", genotypes, options)
    if comparison.recommended.snps:
        chosen = comparison.recommended.options
        chosen = chosen if chosen.catalog_trait else replace(chosen, catalog=None, catalog_ancestries=None)
        if not comparison.recommended.fit.outside:
            chosen = replace(chosen, **{name: getattr(TrainOptions(), name) for name in _OUTSIDE_OPTIONS})
        own = TrainOptions(**{name: getattr(chosen, name) for name in vars(TrainOptions())})
        command = shlex.join(["genorisk", "train", *genotypes, *own.arguments(), "--out", "model"])
        sections["To reproduce"] += [Text("The recommended model alone:"), Text(command, code=True)]
    renamed = {"Accuracy": "Accuracy of the recommended model", "Tuning": "Its tuning", "The model": "Its weights"}
    sections = {renamed.get(title, title): parts for title, parts in sections.items()}
    return replace(alone, title=f"Models of {comparison.study.cohort.trait} compared", sections=opening | sections)


def _distinct(comparison: Comparison) -> pl.DataFrame:
    """The table's rows, best first by cross-validation, with one `label` for entries that are the same model."""
    names = [entry.name for entry in comparison.entries]
    labels = []
    for index, model in enumerate(comparison.same_as):
        twins = [names[other] for other, same in enumerate(comparison.same_as) if same == model and other != index]
        label = f"{names[index]} ★" if index == comparison.best else names[index]
        if twins:
            label += f" = {twins[0]}" if len(twins) == 1 else f" = {len(twins)} others"
        labels.append(label)
    table = comparison.table.with_row_index().with_columns(label=pl.Series(labels), model=pl.Series(comparison.same_as))
    table = table.sort("cv_loglik", descending=True, maintain_order=True)
    return table.unique("model", keep="first", maintain_order=True)


def _estimate(row: dict[str, Any], column: str) -> Estimate:
    return Estimate() if row[column] is None else Estimate(row[column], row[f"{column}_low"], row[f"{column}_high"])


def _listed(comparison: Comparison, distinct: pl.DataFrame) -> tuple[pl.DataFrame, str]:
    """The rows to show, and what they are. The model without SNPs is always among them."""
    if comparison.options.preset == "choi":  # Its leading models are all but copies of each other.
        leading = pl.struct("snps", "select").is_first_distinct()
        return distinct.filter(leading), "The best model of each candidate set and way of selecting"
    if len(distinct) > _MOST_LISTED:
        leading = pl.int_range(pl.len()) < _BEST_LISTED
        return distinct.filter(leading | (pl.col("model") == 0)), "The leading models and the one without SNPs"
    return distinct, "Every model"


def _overview(comparison: Comparison) -> list[Part]:
    outcome, distinct = comparison.study.cohort.outcome, _distinct(comparison)
    label, own = VOCABULARY[outcome.kind].headline, parts_for(outcome)
    shown, which = _listed(comparison, distinct)
    caption = (
        f"{which}, best first by cross-validated (CV) log-likelihood, which is optimistic. ★ is recommended. p is the "
        "paired t-test on each test person's log-likelihood."
    )
    if len(distinct) < len(comparison.entries):
        caption += " Recipes that gave the same model share a row, marked =."
    if comparison.external and comparison.options.refit:
        caption += " External figures are of each recipe refitted on everyone, which may use other SNPs."
    caption += " models.tsv has every recipe."
    sides = {f"Test {label}": f"test_{outcome.measures.name}"}
    if comparison.external:
        sides[f"External {label}"] = f"external_{outcome.measures.name}"
    rows = [
        [
            row["label"],
            f"{row['n_variants']:,}",
            *(interval(_estimate(row, column)) for column in sides.values()),
            f"{row['cv_loglik']:,.1f}",
            f"{row['test_loglik']:,.1f}",
            p_value(row["p_versus_recommended"]),
        ]
        for row in shown.iter_rows(named=True)
    ]
    header = ["Model", "SNPs used", *sides, "CV log-likelihood", "Test log-likelihood", "p against ★"]
    parts: list[Part] = [Table(caption, header, rows)]
    if len(distinct) < 2:
        return parts
    for title, column in sides.items():
        data = shown.select("name", column, f"{column}_low", f"{column}_high", "recommended")
        caption = f"{title}, highest first, with 95% intervals. The recommended model is red, and the line is no SNPs."
        reference = comparison.table[column][0]
        if reference is not None:
            parts.append(forest(f"compared_{column.removeprefix('test_')}", caption, data, title, reference))
    tested = {name: comparison.tested[index] for name, index in _highlights(comparison, distinct).items()}
    curves = {name: outcome.measures.calibration_curve(part, MODEL) for name, part in tested.items()}
    return [
        *parts,
        *own.ranking("compared", "of some of the models, in the test set", tested, "model"),
        *own.calibration("compared_calibration", "Calibration of some of the models, in the test set", curves, "model"),
    ]


def _highlights(comparison: Comparison, distinct: pl.DataFrame) -> dict[str, int]:
    """A few models that differ: the best by cross-validation, or the first paper's sizes."""
    if comparison.options.preset == "kooperberg" and len(chosen := kooperberg.papers_lassos(comparison)) > 1:
        return chosen
    label = "snps" if comparison.options.preset == "choi" else "name"
    best = distinct.filter(pl.col("model") > 0).unique(label, keep="first", maintain_order=True)
    return dict(best.head(_MOST_CURVES).select(label, "index").rows())


def _methods(comparison: Comparison) -> list[list[str]]:
    options, external = comparison.options, comparison.external
    following = f", following {_PAPERS[options.preset]}" if options.preset else ""
    sentences = [
        f"{plural(len(comparison.entries) - 1, 'model')} and the one without SNPs were compared on the same split, "
        f"folds and scans{following}.",
        f"The recommended model ({comparison.recommended.name}) had the highest log-likelihood in cross-validation "
        f"that repeated its whole selection; no test {'or external ' if external else ''}result played a part.",
    ]
    paragraphs = [sentences]
    if external:
        paragraphs.append(
            [
                "The external cohort went through the checks of genorisk validate.",
                cohort_wording.left_out_sentence(external.account),
                overlap_sentence(external.overlap),
            ]
        )
    return [*paragraphs, ["The rest describes the training cohort and the recommended model."]]
