"""What a cohort is like, in aggregate."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from genorisk.cohort import Cohort
from genorisk.model import level_codes, levels_of
from genorisk.outcomes.evaluation import FEWEST_IN_LEVEL, FEWEST_PER_CLASS

_MAP_BINS = 40
_FEWEST_IN_BIN = 3


def characteristics(cohort: Cohort, groups: Mapping[str, np.ndarray], columns: Sequence[str]) -> pl.DataFrame:
    """A paper's "Table 1": each set of people, by the outcome's groups, side by side.

    Levels so small that they could point to a person are pooled, or withheld if still too few.
    """
    kinds = cohort.outcome.groups
    cells = {
        f"{name} {label}".strip().capitalize(): people[members[people]]
        for name, people in groups.items()
        for label, members in kinds.items()
    }
    cells = {name: people for name, people in cells.items() if len(people)}
    rows = [["People", *(f"{len(people):,}" for people in cells.values())]]
    for values in (cohort.table[name] for name in dict.fromkeys(columns)):
        if values.dtype == pl.String:
            levels = levels_of(values[np.concatenate(list(groups.values()))])
            codes = level_codes(values, levels)
            sizes = np.bincount(codes[np.concatenate(list(groups.values()))] + 1, minlength=len(levels) + 1)[1:]
            shown = {level: [code] for code, level in enumerate(levels) if sizes[code] >= FEWEST_IN_LEVEL}
            if sizes[sizes < FEWEST_IN_LEVEL].sum() >= FEWEST_IN_LEVEL:
                shown[f"levels of fewer than {FEWEST_IN_LEVEL}"] = np.flatnonzero(sizes < FEWEST_IN_LEVEL).tolist()
            for level, pooled in shown.items():
                inside = [np.isin(codes[people], pooled) for people in cells.values()]
                rows.append([f"{values.name}: {level}", *(f"{part.sum():,} ({part.mean():.0%})" for part in inside)])
        else:
            parts = [values.to_numpy()[people] for people in cells.values()]
            summaries = (f"{part.mean():.4g} ({part.std(ddof=1):.3g})" if len(part) >= 3 else "–" for part in parts)
            rows.append([f"{values.name}, mean (SD)", *summaries])
    return pl.DataFrame(rows, schema=["Characteristic", *cells], orient="row")


def note_small_levels(cohort: Cohort, by: str, people: np.ndarray, subgroups: Mapping[str, object]) -> None:
    judged = [level for level, result in subgroups.items() if result]
    if unjudged := (level_codes(cohort.table[by][people], judged) < 0).sum():
        cohort.ledger.note(
            f"{unjudged:,} tested people are in no subgroup of {by}: they have no value, or their level has fewer "
            f"than {FEWEST_PER_CLASS} cases or controls."
        )


def ancestry_map(components: np.ndarray, cases: np.ndarray) -> pl.DataFrame:
    """People and cases in a grid over the first two components. Nearly empty cells are withheld."""
    cells = {}
    for axis, values in enumerate(components.T[:2]):
        width = max(np.ptp(values), 1e-9) / min(_MAP_BINS, max(6, int(np.sqrt(len(values)) / 2)))
        cells[f"PC{axis + 1}"] = (np.floor(values / width) + 0.5) * width
    counted = pl.DataFrame(cells | {"case": cases}).group_by(list(cells)).agg(people=pl.len(), cases=pl.sum("case"))
    return counted.filter(pl.col("people") >= _FEWEST_IN_BIN).sort(list(cells))


def histogram(values: np.ndarray, name: str, bins: int = 40) -> pl.DataFrame:
    counts, edges = np.histogram(values[np.isfinite(values)], bins)
    return pl.DataFrame({f"{name}_from": edges[:-1], f"{name}_to": edges[1:], "count": counts})
