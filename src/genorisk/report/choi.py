"""The tables of Choi et al., from the table of a comparison."""

import polars as pl

from genorisk.report.document import Part, Table


def stability_tables(table: pl.DataFrame) -> list[Part]:
    baseline, models = table.row(0, named=True), table[1:]
    sizes = models.unique("snps", maintain_order=True).select("snps", "candidates")
    counts = models.pivot("min_folds", index=["snps", "select"], values="selected", aggregate_function="first")
    measures = {"test_auc": "Test"} | ({"external_auc": "External"} if "external_auc" in table.columns else {})
    parts: list[Part] = [
        Table(
            "The candidate sets, after QC.",
            ["Set", "SNPs"],
            [[name, f"{size:,}"] for name, size in sizes.rows()],
            "set_sizes",
            sizes,
        ),
        Table(
            "SNPs selected in at least so many of five folds of the training people.",
            ["Set, selected by", *(f"{least}+" for least in counts.columns[2:])],
            [[f"{snps}, {selector}", *map(str, numbers)] for snps, selector, *numbers in counts.rows()],
            "selection_counts",
            counts,
        ),
    ]
    for measure, label in measures.items():
        areas = models.pivot("method", index=["snps", "select", "min_folds"], values=measure)
        rows = [
            [f"{snps}, {selector}, {least}+", *("–" if area is None else f"{area:.3f}" for area in values)]
            for snps, selector, least, *values in areas.rows()
        ]
        caption = (
            f"{label} AUC of every combination; the covariates alone give {baseline[measure]:.3f}. The highest of so "
            "many is itself optimistic. models.tsv has the intervals."
        )
        parts.append(
            Table(
                caption,
                ["Set, selected by, folds", *(f"Refitted by {name}" for name in areas.columns[3:])],
                rows,
                measure,
                areas,
            )
        )
    return parts
