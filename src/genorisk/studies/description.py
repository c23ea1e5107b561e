"""What a cohort is like, in aggregate."""

from collections.abc import Mapping, Sequence
from math import ceil, log10

import numpy as np
import polars as pl

from genorisk.cohort import Cohort
from genorisk.fitting.fit import Fit
from genorisk.model import level_codes, levels_of
from genorisk.outcomes import Outcome, fit_regression
from genorisk.outcomes.evaluation import FEWEST_IN_LEVEL
from genorisk.outcomes.families import Families
from genorisk.outcomes.figures import Estimate
from genorisk.outcomes.predictions import MODEL, Z95

FEWEST_IN_BIN = 3
_MAP_BINS = 40
_SEX_COLUMNS = ("sex", "gender")


def characteristics(cohort: Cohort, groups: Mapping[str, np.ndarray], columns: Sequence[str]) -> pl.DataFrame:
    """A paper's "Table 1": each set of people, by the outcome's groups, side by side.

    Levels so small that they could point to a person are pooled, or withheld if still too few.
    """
    cells = {
        f"{name} {label}".strip().capitalize() or "Everyone": people[members[people]]
        for name, people in groups.items()
        for label, members in cohort.outcome.groups.items()
    }
    cells = {name: people for name, people in cells.items() if len(people)}
    parts, everyone = list(cells.values()), np.concatenate(list(groups.values()))
    rows = [["People", *(f"{len(people):,}" for people in parts)]]
    rows += [_mean_row(name, values, parts) for name, values in _measurements(cohort.trait, cohort.outcome).items()]
    for name in dict.fromkeys(columns):
        values = _as_categories(cohort.table[name])
        if values.dtype == pl.String:
            rows += _level_rows(values.replace(level_names(cohort, name)), everyone, parts)
        else:
            rows.append(_mean_row(name, values.to_numpy(), parts))
    return pl.DataFrame(rows, schema=["Characteristic", *cells], orient="row")


def _measurements(trait: str, outcome: Outcome) -> dict[str, np.ndarray]:
    columns = outcome.columns()
    if "time" in columns:
        entry = {"Entry": columns["entry"]} if "entry" in columns else {}
        return entry | {"Follow-up": columns["time"] - columns.get("entry", 0)}
    return {trait: columns["value"]} if "value" in columns else {}


def _as_categories(values: pl.Series) -> pl.Series:
    """The mean of a number that has two values, such as sex, says less than their counts."""
    if values.dtype == pl.String or len(distinct := values.drop_nulls().unique()) != 2:
        return values
    return values.replace_strict({value: f"{value:g}" for value in distinct}, default=None, return_dtype=pl.String)


def level_names(cohort: Cohort, column: str) -> dict[str, str]:
    """Names for the codes of a column of sex, where the sex that the genotype files state shows what they mean."""
    if column.lower() not in _SEX_COLUMNS:
        return {}
    values, stated = _as_categories(cohort.table[column]), cohort.genotypes.people["sex"].to_numpy()
    if values.dtype != pl.String or len(levels := levels_of(values)) != 2 or not all(map(str.isdigit, levels)):
        return {}
    codes = level_codes(values, levels)
    known = (codes >= 0) & np.isin(stated, (1, 2))
    agreement = (codes[known] == stated[known] - 1).mean() if known.any() else 0.5
    if 0.05 < agreement < 0.95:
        return {}
    return dict(zip(levels, ("male", "female") if agreement > 0.5 else ("female", "male"), strict=True))


def _level_rows(values: pl.Series, everyone: np.ndarray, parts: list[np.ndarray]) -> list[list[str]]:
    levels = levels_of(values[everyone])
    codes = level_codes(values, levels)
    sizes = np.bincount(codes[everyone] + 1, minlength=len(levels) + 1)[1:]
    shown = {level: [code] for code, level in enumerate(levels) if sizes[code] >= FEWEST_IN_LEVEL}
    if sizes[sizes < FEWEST_IN_LEVEL].sum() >= FEWEST_IN_LEVEL:
        shown[f"levels of fewer than {FEWEST_IN_LEVEL}"] = np.flatnonzero(sizes < FEWEST_IN_LEVEL).tolist()
    rows = []
    for level, pooled in shown.items():
        inside = [np.isin(codes[people], pooled) for people in parts]
        rows.append([f"{values.name}: {level}", *(f"{part.sum():,} ({part.mean():.0%})" for part in inside)])
    return rows


def _mean_row(name: str, values: np.ndarray, parts: list[np.ndarray]) -> list[str]:
    """Every cell has the decimals that show two digits of the overall SD, and at least one."""
    spread = float(values[np.concatenate(parts)].std())
    form = f"z,.{min(max(ceil(1 - log10(spread)), 1), 8) if spread > 0 else 1}f"
    cells = [
        f"{values[people].mean():{form}} ({values[people].std(ddof=1):{form}})" if len(people) >= FEWEST_IN_BIN else "–"
        for people in parts
    ]
    return [f"{name}, mean (SD)", *cells]


def covariate_effects(fit: Fit) -> dict[str, Estimate]:
    """The model's weight for each covariate term, with the interval of that regression, in which the score is fixed."""
    design, people = fit.sets.design, fit.sets.people
    columns = design.matrix[people, : design.n_predictors]
    regression = fit_regression(columns, fit.outcome.take(people), fit.left_out.whole)
    errors = Families(fit.sets.cohort.families[people]).errors(regression, columns)
    return {
        term: Estimate.around(fit.nested.weights[MODEL, column], Z95 * errors[column])
        for column, term in enumerate(design.terms[: design.n_predictors])
        if column
    }


def note_small_levels(cohort: Cohort, by: str, people: np.ndarray, subgroups: Mapping[str, object]) -> None:
    judged = [level for level, result in subgroups.items() if result]
    if unjudged := (level_codes(cohort.table[by][people], judged) < 0).sum():
        cohort.ledger.note(
            f"{unjudged:,} tested people are in no subgroup of {by}: they have no value, or their level has too few "
            "to judge by."
        )


def ancestry_map(components: np.ndarray, cases: np.ndarray) -> pl.DataFrame:
    """People and cases in a grid over the first two components. Nearly empty cells are withheld."""
    cells = _grid(components)
    counted = cells.with_columns(case=cases).group_by(cells.columns).agg(people=pl.len(), cases=pl.sum("case"))
    return counted.filter(pl.col("people") >= FEWEST_IN_BIN).sort(cells.columns)


def ancestry_map_by(cohort: Cohort, people: np.ndarray, components: np.ndarray, column: str, most: int) -> pl.DataFrame:
    """The same for each `group`: the levels of a column, of which the smallest are pooled to leave at `most`."""
    values = cohort.table[column][people].replace(level_names(cohort, column)).fill_null("unknown").alias("group")
    sizes = values.value_counts().sort("count", "group", descending=[True, False])
    named = sizes.head(most if len(sizes) <= most else most - 1).filter(pl.col("count") >= FEWEST_IN_LEVEL)["group"]
    group = pl.when(values.is_in(named.implode())).then(values).otherwise(pl.lit("others"))
    cells = _grid(components).select(group.alias("group"), pl.all())
    return (
        cells.group_by(cells.columns).agg(people=pl.len()).filter(pl.col("people") >= FEWEST_IN_BIN).sort(cells.columns)
    )


def _grid(components: np.ndarray) -> pl.DataFrame:
    """The centre of each person's cell."""
    cells = {}
    for axis, values in enumerate(components.T[:2]):
        width = max(np.ptp(values), 1e-9) / min(_MAP_BINS, max(6, int(np.sqrt(len(values)) / 2)))
        cells[f"PC{axis + 1}"] = (np.floor(values / width) + 0.5) * width
    return pl.DataFrame(cells)


def histogram(values: np.ndarray, name: str, bins: int = 40) -> pl.DataFrame:
    values = values[np.isfinite(values)]
    # More bins than distinct values, as with a few missing calls, would leave gaps like a comb's.
    counts, edges = np.histogram(values, min(bins, max(len(np.unique(values)), 1)))
    return pl.DataFrame({f"{name}_from": edges[:-1], f"{name}_to": edges[1:], "count": counts})
