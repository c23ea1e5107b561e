"""The tables of Choi et al., from the table of a comparison."""

import polars as pl

from genorisk.options.fitting import SELECTION_FOLDS
from genorisk.report.document import Details, Part, Table, Text
from genorisk.report.vocabulary import VOCABULARY
from genorisk.report.wording import number
from genorisk.studies.comparison import Comparison

_SHORT = {"stepwise-aic": "stepwise"}


def stability_tables(comparison: Comparison) -> list[Part]:
    """The paper's Tables 2 and 3, and the grid of every combination that its Table 4 picks from."""
    baseline, outcome = comparison.table.row(0, named=True), comparison.study.cohort.outcome
    models = comparison.table[1:]
    sizes = models.unique("snps", maintain_order=True).select("snps", "candidates")
    counts = models.pivot("min_folds", index=["snps", "select"], values="selected", aggregate_function="first")
    parts: list[Part] = [
        Table(
            "The candidate sets, after QC.",
            ["Set", "SNPs"],
            [[name, f"{size:,}"] for name, size in sizes.rows()],
            "set_sizes",
            sizes,
        ),
        Table(
            f"SNPs selected in at least so many of {SELECTION_FOLDS} folds of the training people.",
            ["Set, selected by", *(f"{least}+" for least in counts.columns[2:])],
            [[f"{snps}, {selector}", *map(str, numbers)] for snps, selector, *numbers in counts.rows()],
            "selection_counts",
            counts,
        ),
    ]
    if models["selected"].gt(models["candidates"]).any():
        parts.append(
            Text(
                "A count can exceed its set's size, because each fold takes the cohort's top SNPs from its own "
                "people, and so has partly different ones. The paper used one set in all folds."
            )
        )
    for side, where in (("test", "the test set"), ("external", "the external cohort")):
        if (column := f"{side}_{outcome.measures.name}") in models.columns:
            label = f"{VOCABULARY[outcome.kind].headline} of every combination in {where}"
            parts.append(Details(label, _grids(models, column, label, baseline[column])))
    return parts


def _grids(models: pl.DataFrame, column: str, label: str, baseline: float | None) -> list[Part]:
    """For each set, the ways of selecting and refitting against the number of folds that must agree."""
    grid = models.pivot("min_folds", index=["snps", "select", "method"], values=column)
    parts: list[Part] = [
        Text(
            f"The model without SNPs gives {number(baseline)}. The highest of so many is itself optimistic. "
            "models.tsv has the intervals."
        ),
        Table("", [], [], column, models.pivot("method", index=["snps", "select", "min_folds"], values=column)),
    ]
    for rows in grid.partition_by("snps", maintain_order=True):
        cells = [
            [f"{_SHORT.get(selector, selector)}, then {_SHORT.get(method, method)}", *map(number, values)]
            for _, selector, method, *values in rows.rows()
        ]
        header = ["Selected, then refitted", *(f"{least}+" for least in grid.columns[3:])]
        parts.append(Table(f"{label}, by the folds that must agree: {rows['snps'][0]}.", header, cells))
    return parts
