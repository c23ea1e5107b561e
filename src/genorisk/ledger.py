"""The account of what was dropped, recoded or doubtful. It holds counts and reasons, never an ID."""

from dataclasses import dataclass, field

import numpy as np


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

    def drop(self, kept: np.ndarray, failing: np.ndarray, status: np.ndarray, reason: str) -> np.ndarray:
        """Record the kept people who fail, and return the mask of those who remain."""
        lost = status[kept & failing]
        if len(lost):
            self.losses.append(Loss(reason, len(lost), int((lost == 1).sum()), int((lost == 0).sum())))
        return kept & ~failing
