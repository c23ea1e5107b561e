"""The options of `export`."""

from dataclasses import dataclass

from genorisk.options.base import Running


@dataclass(frozen=True, kw_only=True)
class ExportOptions(Running):
    """Export"""
