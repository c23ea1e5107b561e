"""One status as each kind of outcome, so that a test can be written once for all three."""

import numpy as np
import polars as pl
import pytest

OPTIONS = {
    "binary": {"trait": "status"},
    "quantitative": {"trait": "level"},
    "survival": {"trait": "event", "time": "time", "entry": "entry"},
}
OUTCOMES = tuple(OPTIONS)
EVERY_OUTCOME = pytest.mark.parametrize("outcome", OUTCOMES)
MEASURE = {"binary": "auc", "quantitative": "r2", "survival": "c_index"}


def other_outcomes(table):
    """With a measurement and a time to event that follow `status` closely. Times are tied, and entry is delayed."""
    random, size = np.random.RandomState(5), len(table)  # The legacy generator's stream never changes.
    ill = (table["status"] == table["status"].max()).to_numpy()
    entry, onset = random.randint(0, 3, size) + 0.1, random.exponential(np.where(ill, 2.5, 60))
    time = np.ceil(4 * (entry + np.minimum(onset, 8))) / 4
    level = (50 + 10 * ill + random.normal(0, 2, size)).round(2)
    return table.with_columns(level=level, event=(onset < 8).astype(int), time=time, entry=entry)


def as_outcome(outcome, data):
    """The options that give the people of a `Plink` their status as that kind of outcome."""
    table = pl.DataFrame({"IID": data.fam[:, 1].tolist(), "status": data.status})
    return {"pheno": other_outcomes(table), **OPTIONS[outcome]}
