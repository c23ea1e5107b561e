"""What the traits of one run share. It is measured once, in everyone who has any of them."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from genorisk.cohort.ancestry import Ancestry, find_ancestry
from genorisk.cohort.cohort import Cohort
from genorisk.runtime.checkpoints import stage

if TYPE_CHECKING:
    from genorisk.cohort.kinship import Kinship
    from genorisk.cohort.sample_qc import SampleQuality

_LEAST_OVERLAP = 0.8
_TAILS = (0.01, 0.99)
_MOST_SHIFT = 0.5  # In SDs of a component.


@dataclass(frozen=True)
class SharedAncestry:
    """The axes of the marked `members`."""

    members: np.ndarray
    ancestry: Ancestry

    def serves(self, cohort: Cohort, people: np.ndarray) -> bool:
        """Whether a trait's `people` are so like the members that their own axes would say the same.

        None of those whom the trait holds out may be a member.
        """
        own = cohort.mask(people)
        if (self.members & cohort.included & ~own).any():
            return False
        if (self.members & own).sum() < _LEAST_OVERLAP * (self.members | own).sum():
            return False
        # A model flags people outside its axes' range, so a trait that lacks a whole population needs its own.
        theirs, ours = self.ancestry.components[self.members], self.ancestry.components[people]
        shift = np.abs(np.quantile(theirs, _TAILS, axis=0) - np.quantile(ours, _TAILS, axis=0))
        return bool((shift <= _MOST_SHIFT * theirs.std(axis=0)).all())


@dataclass(frozen=True)
class Shared:
    """parts: for everyone in the file, their part of the random split, if there is one.

    ancestries: one for each set of training people.
    """

    quality: "SampleQuality"
    kinship: "Kinship | None"
    parts: np.ndarray | None
    ancestries: list[SharedAncestry]


def ancestry_of(cohort: Cohort, people: np.ndarray, pcs: int | str, seed: int) -> Ancestry:
    """The axes that the traits share, if they serve these `people`, and otherwise their own."""
    for shared in cohort.shared.ancestries if cohort.shared else ():
        if shared.serves(cohort, people):
            return shared.ancestry
    return stage("ancestry", find_ancestry, cohort, people, pcs, seed)
