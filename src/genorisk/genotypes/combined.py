"""Sources whose rows are worked out from other rows when they are read."""

from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Self

import numpy as np

from genorisk.genotypes.dosage_kernels import NO_DOSAGE, UNITS_PER_ALLELE
from genorisk.genotypes.dosages import Calls, Dosages
from genorisk.genotypes.sources import Sources
from genorisk.runtime.jit import kernel

NO_CALL = 3
_TWO_COPIES = 2 * UNITS_PER_ALLELE
_CARRIER = UNITS_PER_ALLELE // 2


class Role(IntEnum):
    """What a row's copies do to the count of an allele."""

    ADD = 0  # They are copies of it.
    RIVAL = 1  # They are another allele of the site.
    DELETED = 2  # They lack the site.
    STAR = 3  # They lack it, and may be the same copies as `DELETED` has counted.
    DOUBT = 4  # They may or may not be the allele, so their carriers have no call.
    WITNESS = 5  # They change nothing, but whoever has no call there has none here.
    NO_CHROMOSOME = 6  # Their carriers have no copy, whatever their calls.


@dataclass(frozen=True, eq=False)
class Combined:
    """A `Source`. Row i starts at `base[i]` copies, and takes in the terms from `edges[i]` to `edges[i + 1]`.

    A term is one of the `rows` of `calls`, read for its other allele if `swapped`, in one of the `roles`. A row
    with a `base` of `NO_CALL` is missing for everyone.
    """

    calls: Sources
    base: np.ndarray
    edges: np.ndarray
    rows: np.ndarray
    swapped: np.ndarray
    roles: np.ndarray
    order: np.ndarray | None = None

    @property
    def on_disk(self) -> bool:
        return self.calls.on_disk

    def __len__(self) -> int:
        return len(self.base)

    def read(self, rows: np.ndarray) -> Calls:
        counts = self.edges[rows + 1] - self.edges[rows]
        edges = np.r_[0, np.cumsum(counts)]
        terms = np.repeat(self.edges[rows] - edges[:-1], counts) + np.arange(edges[-1])
        needed, places = np.unique(self.rows[terms], return_inverse=True)
        given = Dosages.of(self.calls.read(needed)) if len(needed) else Dosages(np.empty((0, 1), np.uint16))
        units = np.empty((len(rows), self.calls.n_people), np.uint16)
        _combine(given.units, self.base[rows], edges, places, self.swapped[terms], self.roles[terms], units)
        return Dosages(units if self.order is None else units[:, self.order])

    def reordered(self, order: np.ndarray) -> Self:
        return replace(self, order=order)


@kernel
def _combine(
    given: np.ndarray,
    base: np.ndarray,
    edges: np.ndarray,
    rows: np.ndarray,
    swapped: np.ndarray,
    roles: np.ndarray,
    out: np.ndarray,
) -> None:
    for variant in range(len(out)):
        for person in range(out.shape[1]):
            total, rivals, deleted, starred, known = base[variant] * UNITS_PER_ALLELE, 0, 0, 0, True
            lacking = False
            for term in range(edges[variant], edges[variant + 1]):
                units, role = int(given[rows[term], person]), roles[term]
                if units == NO_DOSAGE:
                    known &= role != Role.ADD.value and role != Role.WITNESS.value
                    continue
                units = _TWO_COPIES - units if swapped[term] else units
                if role == Role.ADD.value:
                    total += units
                elif role == Role.RIVAL.value:
                    rivals += units
                elif role == Role.DELETED.value:
                    deleted += units
                elif role == Role.STAR.value:
                    starred = max(starred, units)
                elif role == Role.DOUBT.value:
                    known &= units < _CARRIER
                elif role == Role.NO_CHROMOSOME.value:
                    lacking = units > 0
            known &= total < _TWO_COPIES + _CARRIER  # More than two copies: the rows contradict each other.
            copies = min(max(total - rivals - max(deleted, starred), 0), _TWO_COPIES)
            out[variant, person] = 0 if lacking else copies if known else NO_DOSAGE


@dataclass(frozen=True, eq=False)
class Unblanked:
    """A `Source` that reads every missing call of `calls` as no copies."""

    calls: Sources
    n_variants: int
    order: np.ndarray | None = None

    @property
    def on_disk(self) -> bool:
        return self.calls.on_disk

    def __len__(self) -> int:
        return self.n_variants

    def read(self, rows: np.ndarray) -> Calls:
        units = Dosages.of(self.calls.read(rows)).units
        block = Dosages(np.where(units == NO_DOSAGE, np.uint16(0), units))
        return block if self.order is None else block.take_people(self.order)

    def reordered(self, order: np.ndarray) -> Self:
        return replace(self, order=order)


@dataclass(frozen=True, eq=False)
class SideBySide:
    """A `Source` of the same variants in several groups of people."""

    groups: list[Combined]
    order: np.ndarray | None = None

    @property
    def on_disk(self) -> bool:
        return all(group.on_disk for group in self.groups)

    def __len__(self) -> int:
        return len(self.groups[0])

    def read(self, rows: np.ndarray) -> Calls:
        block = Dosages(np.hstack([Dosages.of(group.read(rows)).units for group in self.groups]))
        return block if self.order is None else block.take_people(self.order)

    def reordered(self, order: np.ndarray) -> Self:
        return replace(self, order=order)
