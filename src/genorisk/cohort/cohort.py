"""Genotypes joined with what is known of their people."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
import polars as pl

from genorisk.genotypes import Genotypes
from genorisk.ledger import Ledger
from genorisk.outcomes import Outcome

if TYPE_CHECKING:
    from genorisk.cohort.sharing import Shared


@dataclass(frozen=True)
class Cohort:
    """Arrays have an entry for every person or variant of `genotypes`, used or not.

    included: the people who are in the analysis so far.
    table: the columns that the options name, as Float64 or, for categories, String.
    eligible: the variants that may be used; `set_aside` counts the others by reason.
    families: people with one number never straddle a split or a fold.
    lists: the rows of the candidate variants that an option gives, by the option's name.
    typing: measures of how well each person was genotyped, once they are taken; see `typing_quality`.
    shared: what was measured once for all the traits of a run, if it has several.
    """

    genotypes: Genotypes
    trait: str
    outcome: Outcome
    included: np.ndarray
    table: pl.DataFrame
    eligible: np.ndarray
    set_aside: dict[str, int]
    families: np.ndarray
    ledger: Ledger
    lists: dict[str, np.ndarray] = field(default_factory=dict)
    typing: dict[str, np.ndarray] = field(default_factory=dict)
    shared: "Shared | None" = None

    @cached_property
    def id_rank(self) -> np.ndarray:
        """Each person's place in ID order: random choices use it, so that file order has no say."""
        return np.argsort(self.genotypes.people.select(pl.arg_sort_by("iid", "fid")).to_series().to_numpy())

    def in_id_order(self, people: np.ndarray) -> np.ndarray:
        return people[np.argsort(self.id_rank[people])]

    def mask(self, people: np.ndarray) -> np.ndarray:
        members = np.zeros(self.genotypes.n_people, bool)
        members[people] = True
        return members

    def without(self, failing: np.ndarray, reason: str) -> Self:
        """Leave the marked people out, and count them."""
        return replace(self, included=self.ledger.drop(self.included, failing, self.outcome, reason))

    def rows_of(self, people: np.ndarray) -> pl.DataFrame:
        """Their part of the table, which may have no columns."""
        return self.table[people] if self.table.width else self.table
