"""The options of `scan`."""

from dataclasses import dataclass

from genorisk.options.cohort import QcOptions


@dataclass(frozen=True, kw_only=True)
class ScanOptions(QcOptions):
    """Scan"""
