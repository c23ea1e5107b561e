"""The account of what was dropped, recoded or doubtful. It holds counts and reasons, never an ID."""

from dataclasses import dataclass, field
from typing import Protocol

import numpy as np


class Grouped(Protocol):
    """An outcome, by whose groups a loss is broken down."""

    @property
    def cases(self) -> np.ndarray: ...

    @property
    def controls(self) -> np.ndarray: ...


@dataclass(frozen=True)
class Loss:
    """People left out for one reason."""

    reason: str
    people: int
    cases: int
    controls: int


@dataclass
class Ledger:
    """Everything a reader must know about how the input became the analysis."""

    losses: list[Loss] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def caution(self, text: str) -> None:
        if text not in self.cautions:
            self.cautions.append(text)

    def extend(self, other: "Ledger") -> None:
        """Take over its notes and cautions."""
        for text in other.notes:
            self.note(text)
        for text in other.cautions:
            self.caution(text)

    def drop(self, kept: np.ndarray, failing: np.ndarray, outcome: Grouped | None, reason: str) -> np.ndarray:
        """Record the kept people who fail, and return the mask of those who remain."""
        lost = kept & failing
        if lost.any():
            cases, controls = (0, 0) if outcome is None else (outcome.cases[lost].sum(), outcome.controls[lost].sum())
            self.losses.append(Loss(reason, int(lost.sum()), int(cases), int(controls)))
        return kept & ~failing
