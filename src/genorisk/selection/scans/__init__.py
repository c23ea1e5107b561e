"""A regression of the outcome on each variant and the covariates, with p-values that hold far into the tail."""

from collections.abc import Callable
from typing import Any

import numpy as np

from genorisk.outcomes import Outcome
from genorisk.selection.scans.cox import CoxScan
from genorisk.selection.scans.linear import LinearScan
from genorisk.selection.scans.logistic import LogisticScan
from genorisk.selection.scans.scan import Scan

__all__ = ["Scan", "scan_of"]

_SCANS: dict[str, Callable[[Any, np.ndarray], Scan]] = {
    "binary": LogisticScan.of,
    "quantitative": LinearScan.of,
    "survival": CoxScan.of,
}


def scan_of(outcome: Outcome, design: np.ndarray) -> Scan:
    """For people whose outcome is known. The first column of `design` is the intercept."""
    return _SCANS[outcome.kind](outcome, design)
