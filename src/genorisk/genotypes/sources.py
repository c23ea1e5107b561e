"""Where the calls are kept. This is all of a genotype matrix that a cluster's workers are sent."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np

from genorisk.genotypes.dosages import Calls, stack
from genorisk.runtime import parallel

_CALLS_AT_ONCE = 1 << 25
_MOST_VARIANTS_AT_ONCE = 1024


class Source(Protocol):
    """One file of genotypes. If it is `on_disk`, it pickles as its path and shape, never as its contents."""

    @property
    def on_disk(self) -> bool: ...

    def __len__(self) -> int: ...

    def read(self, rows: np.ndarray) -> Calls:
        """The listed variants, ascending, with people in the matrix's order."""

    def reordered(self, order: np.ndarray) -> Self:
        """The same file, yielding the listed people in that order."""


@dataclass(frozen=True, eq=False)
class Sources:
    """Files of `n_people` each, end to end."""

    parts: Sequence[Source]
    n_people: int

    @property
    def on_disk(self) -> bool:
        return all(part.on_disk for part in self.parts)

    def read(self, rows: np.ndarray) -> Calls:
        """The listed variants, which must be ascending."""
        starts = np.cumsum([0, *map(len, self.parts)])
        pieces = np.split(rows, np.searchsorted(rows, starts[1:-1]))
        blocks = [
            source.read(piece - start)
            for source, start, piece in zip(self.parts, starts, pieces, strict=False)
            if len(piece)
        ]
        return blocks[0] if len(blocks) == 1 else stack(blocks)

    def levels(self, rows: np.ndarray, people: np.ndarray) -> np.ndarray:
        """uint8 (ascending `rows`, listed `people`); see `levels`."""
        out = np.empty((len(rows), len(people)), np.uint8)

        def fill(span: slice) -> None:
            out[span] = self.read(rows[span]).levels(people)

        list(parallel.imap(fill, spans(len(rows), self.block_size(_MOST_VARIANTS_AT_ONCE))))
        return out

    def block_size(self, most: int) -> int:
        """How many variants to take at once, where the work on a block grows with its calls."""
        return max(64, min(most, _CALLS_AT_ONCE // self.n_people // 64 * 64))


@dataclass(frozen=True, eq=False)
class Rearranged:
    """A `Source` of the listed `rows` of others, in that order."""

    calls: Sources
    rows: np.ndarray
    order: np.ndarray | None = None

    @property
    def on_disk(self) -> bool:
        return self.calls.on_disk

    def __len__(self) -> int:
        return len(self.rows)

    def read(self, rows: np.ndarray) -> Calls:
        theirs = self.rows[rows]
        if (np.diff(theirs) >= 0).all():
            block = self.calls.read(theirs)
        else:
            ascending, places = np.unique(theirs, return_inverse=True)
            block = self.calls.read(ascending).take_variants(places)
        return block if self.order is None else block.take_people(self.order)

    def reordered(self, order: np.ndarray) -> Self:
        return replace(self, order=order)


def spans(length: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]
