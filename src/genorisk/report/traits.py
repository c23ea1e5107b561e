"""Several traits side by side."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import polars as pl

from genorisk.outcomes.figures import Estimate
from genorisk.report.wording import interval, number, plural

if TYPE_CHECKING:
    from genorisk.report.document import Document
    from genorisk.studies.scanning import ScanStudy
    from genorisk.studies.training import TrainingStudy


@dataclass(frozen=True)
class TraitSummary:
    """One trait's `columns` of `traits.tsv`, and the same in a sentence."""

    columns: dict[str, Any]
    sentence: str


def accuracy_summary(study: "TrainingStudy") -> TraitSummary:
    """Without test people there are only the figures that tuning has seen, and those are left out."""
    found, outcome = study.evaluation, study.out_of_fold.outcome
    figures = {"test": found.test.headline, "baseline": found.baseline.headline, "gain": found.gain.headline}
    if not study.tested:
        figures = dict.fromkeys(figures, Estimate())
    columns = {
        "outcome": outcome.kind,
        "n_training": len(outcome),
        "n_test": len(study.tested.people) if study.tested else 0,
        "n_variants": study.model.n_variants,
        "measure": found.test.name,
    }
    for name, estimate in figures.items():
        columns |= {name: estimate.value, f"{name}_low": estimate.low, f"{name}_high": estimate.high}
    sentence = f"Trained on {outcome.describe()}, and not tested."
    if study.tested:
        sentence = (
            f"{outcome.measures.labels[found.test.name]} {interval(figures['test'])} in {found.test.n:,} test people; "
            f"baseline {number(found.baseline.headline.value)}; genetic gain {interval(figures['gain'])}."
        )
    return TraitSummary(columns, sentence)


def scan_summary(study: "ScanStudy") -> TraitSummary:
    columns = {
        "outcome": study.outcome.kind,
        "n": len(study.people),
        "inflation": study.association.inflation,
        "genome_wide_significant": study.genome_wide_significant,
    }
    found = plural(study.genome_wide_significant, "genome-wide significant variant")
    return TraitSummary(columns, f"{found} in {study.outcome.describe()}.")


def traits_report(
    summaries: Mapping[str, TraitSummary], table: pl.DataFrame, verdict: str, cautions: list[str]
) -> "Document":
    from genorisk.report.document import Document, Table

    folders = dict(table.select("trait", "folder").rows())
    results = Table(
        "Each folder holds the trait's own report. Intervals are 95%, and do not allow for the number of traits.",
        ["Trait", "Folder", "Result"],
        [[name, folders[name], summary.sentence] for name, summary in summaries.items()],
        "traits",
        table,
    )
    return Document("Several traits", [verdict], cautions, {"Results": [results]})
