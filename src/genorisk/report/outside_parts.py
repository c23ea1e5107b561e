"""What a model took from published GWAS and scores, for the reports of `train` and `compare`."""

import polars as pl

from genorisk.report.document import Details, Part, Table, Text
from genorisk.report.gwas_parts import gwas_parts
from genorisk.report.outside_wording import gwas_findings
from genorisk.studies.outside.published import PublishedScore
from genorisk.studies.training import TrainingStudy

_MOST_SHOWN = 25


def outside_parts(study: TrainingStudy) -> list[Part]:
    """Nothing, if the run had no outside evidence."""
    if not study.sources:
        return []
    parts: list[Part] = [_mix_table(study)]
    for number, gwas in enumerate(study.gwas, 1):
        details = Details(f"QC and fit of {gwas.name}", gwas_parts(gwas.fit, f"gwas{number}"))
        parts += [Text(" ".join(gwas_findings(gwas))), details]
    return parts


def _mix_table(study: TrainingStudy) -> Table:
    people, rows = study.fit.sets.people, []
    for source in study.sources:
        factor, is_published = study.model.outside.get(source.name, 0.0), isinstance(source, PublishedScore)
        rows.append(
            {
                "source": source.name,
                "kind": "score" if is_published else "GWAS",
                "n_variants": source.n_variants,
                "coverage": source.published.coverage if isinstance(source, PublishedScore) else None,
                "factor": factor,
                "weight_per_sd": factor * float(source.values[people].std()),
            }
        )
    table = pl.DataFrame(rows, schema_overrides={"coverage": pl.Float64})
    table = table.sort(pl.col("weight_per_sd").abs(), descending=True, maintain_order=True)
    shown = [
        [
            row["source"],
            row["kind"],
            f"{row['n_variants']:,}",
            "–" if row["coverage"] is None else f"{row['coverage']:.0%}",
            f"{row['weight_per_sd']:+.3g}" if row["factor"] else "none",
        ]
        for row in table.head(_MOST_SHOWN).iter_rows(named=True)
    ]
    caption = "Each outside source's weight in the saved model, per SD of its score."
    if len(table) > 1:
        caption += f" {(table['factor'] != 0).sum():,} of {len(table):,} have one; related sources share theirs."
    if len(table) > _MOST_SHOWN:
        caption += " figures/outside.tsv lists all."
    return Table(caption, ["Source", "Kind", "Variants used", "Coverage", "Weight"], shown, "outside", table)
