"""Score statistics that can be ranked against each other, however rare the variant and few the cases."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from genorisk.genotypes import Block, Groups, allele_frequency
from genorisk.selection.null_model import NullModel
from genorisk.selection.scans import scan_of
from genorisk.selection.scans.scan import Scan, Shape
from genorisk.selection.scans.tails import doubtful, tail_log_p

_TOLERATED_ERROR = 0.25  # In the logarithm of a p-value. A smaller one moves a variant by only a few places.


@dataclass(frozen=True)
class TailCorrection:
    """For the members of `null`, who are among the listed `people` of the `n_people` in the genotypes."""

    null: NullModel
    people: np.ndarray
    n_people: int

    def apply(self, block: Block, statistic: np.ndarray) -> np.ndarray:
        """Each chi-square, lowered to that of its saddlepoint p-value where the normal one is far too small.

        None is raised, so the plain statistic bounds the corrected one, and a search for the leaders can stop.
        """
        from scipy.special import ndtri_exp

        counts = block.counts(self._group)[:, 0]
        rows = np.flatnonzero(doubtful(np.sqrt(statistic), counts, self._shape, _TOLERATED_ERROR))
        if not len(rows):
            return statistic
        levels = block.take_variants(rows).levels(self.people[self.null.members])
        log_p = tail_log_p(self._scan, levels, allele_frequency(counts[rows]))
        corrected = statistic.copy()
        corrected[rows] = np.fmin(statistic[rows], ndtri_exp(-log_p * np.log(10) - np.log(2)) ** 2)
        return corrected

    @cached_property
    def _group(self) -> Groups:
        members = np.zeros((1, self.n_people), bool)
        members[0, self.people[self.null.members]] = True
        return Groups(members)

    @cached_property
    def _shape(self) -> Shape:
        return Shape.of(self.null.residual[self.null.members])

    @cached_property
    def _scan(self) -> Scan:
        """Outside scores enter as one more covariate."""
        null = self.null
        design = np.c_[np.ones(len(null.members)), null.basis[1:].T, null.offset][null.members]
        return scan_of(null.outcome.take(null.members), design)
