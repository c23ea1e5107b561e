"""The tables of `predict` for several scores: long, wide, and one about the scores themselves."""

import re
from collections import Counter
from collections.abc import Sequence

import polars as pl

from genorisk.inputs.many_scores import Shelf
from genorisk.studies.prediction import Overview

_LONGEST_TRAIT = 60  # Characters, in the name of a column.
_OF_THE_PERSON = ("FID", "IID", "similar_to")
_MODELS_SCHEMA = {
    **dict.fromkeys(("model", "trait", "file"), pl.String),
    **dict.fromkeys(("scored", "variants", "matched"), pl.Int64),
    "median_coverage": pl.Float64,
    "people_below_min_coverage": pl.Int64,
    **dict.fromkeys(("not_matched", "remarks", "cause"), pl.String),
}


def stacked(tables: dict[str, pl.DataFrame], named: bool) -> pl.DataFrame:
    """One below another, with a last column `model` if they are to be `named`."""
    if not named:
        return next(iter(tables.values()))
    parts = (table.with_columns(model=pl.lit(name)) for name, table in tables.items())
    return pl.concat(parts, how="diagonal", rechunk=False).select(pl.exclude("model"), "model")


def long_table(people: dict[str, pl.DataFrame], overviews: Sequence[Overview]) -> pl.DataFrame:
    """A row for each person and score. A published score's trait is beside its name."""
    traits = {overview.name: _published_trait(overview) for overview in overviews}
    if not any(traits.values()):
        return stacked(people, True)
    kind = pl.Enum(sorted({trait for trait in traits.values() if trait}))
    table = stacked({name: part.with_columns(trait=pl.lit(traits[name], kind)) for name, part in people.items()}, True)
    return table.select(pl.exclude("trait", "model"), "trait", "model")


def _published_trait(overview: Overview) -> str | None:
    return " ".join(overview.trait.split()) if overview.trait and not overview.outcome else None


def wide_table(people: dict[str, pl.DataFrame], overviews: Sequence[Overview]) -> pl.DataFrame:
    """A row for each person: the scores, and then their other columns, such as `NAME.percentile`, unless empty.

    A score's `coverage` is there only if someone has too little of it.
    """
    first = next(iter(people.values()))
    scores, others = [], []
    for overview, heading in zip(overviews, _headings(overviews), strict=True):
        for column in people[overview.name].drop(_OF_THE_PERSON, strict=False):
            if column.name == "score":
                scores.append(column.alias(heading))
            elif column.null_count() < len(column) and (column.name != "coverage" or overview.n_sparse):
                others.append(column.alias(f"{heading}.{column.name}"))
    return pl.DataFrame([*(first[name] for name in _OF_THE_PERSON if name in first), *scores, *others])


def _headings(overviews: Sequence[Overview]) -> list[str]:
    """Such as PGS000018_Coronary_artery_disease: distinct, and one word to PLINK, R and spreadsheets alike."""
    headings, taken = [], Counter(_OF_THE_PERSON)
    for overview in overviews:
        words = f"{overview.name} {(_published_trait(overview) or '')[:_LONGEST_TRAIT]}"
        heading = base = re.sub(r"\W+", "_", words).strip("_") or "score"
        while heading in taken:
            taken[base] += 1
            heading = f"{base}_{taken[base]}"
        taken[heading] = 1
        headings.append(heading)
    return headings


def models_table(overviews: Sequence[Overview], shelf: Shelf) -> pl.DataFrame:
    """A row for each score that was scored, and then one for each that was not, with its `cause`."""
    rows: list[dict[str, object]] = []
    for overview in overviews:
        lost = [fate for fate in overview.fates if not fate.outcome.startswith("matched")]
        rows.append(
            {
                "model": overview.name,
                "trait": overview.trait,
                "scored": 1,
                "variants": overview.n_variants,
                "matched": overview.n_variants - sum(fate.count for fate in lost),
                "median_coverage": overview.median_coverage,
                "people_below_min_coverage": overview.n_sparse,
                "not_matched": "; ".join(f"{fate.count} {fate.outcome}" for fate in lost) or None,
            }
        )
    rows += [{"model": name, "scored": 0, "cause": cause} for name, cause in shelf.causes().items()]
    for row in rows:
        name = str(row["model"])
        path, said = shelf.files.get(name), shelf.ledgers.get(name)
        row["file"] = path.name if path else None if name in shelf.files else name
        row["remarks"] = " ".join([*said.cautions, *said.notes]) or None if said else None
    return pl.DataFrame(rows, _MODELS_SCHEMA)
