"""The options of `derive`, and those of any command that reads a GWAS."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from genorisk.options.base import Reporting, option, switch
from genorisk.options.cohort import Reading
from genorisk.options.columns import Columns
from genorisk.options.in_memory import InMemory
from genorisk.options.values import number, path, whole


def _panel(value: Any) -> tuple[Path, ...]:
    """Files, or genotypes in memory."""
    items = value.split(",") if isinstance(value, str) else value if isinstance(value, list | tuple) else [value]
    return tuple(InMemory.of(item) if hasattr(item, "n_people") else path(item) for item in items)


def _sizes(value: Any) -> tuple[float, ...]:
    """Two studies may be of one size, so repeats are kept."""
    items = value.split(",") if isinstance(value, str) else value if isinstance(value, list | tuple) else [value]
    return tuple(map(number(100, 1e9), items))


@dataclass(frozen=True, kw_only=True)
class GwasReading(Columns):
    """GWAS results and their LD"""

    ld: tuple[Path, ...] = option((), _panel, "GENOTYPES", "People of the GWAS's ancestry, or LD that derive saved.")
    gwas_n: tuple[float, ...] = option(
        (), _sizes, "N,N", "Each GWAS's size; for a disease, 4 / (1/cases + 1/controls). Default: the file's."
    )


@dataclass(frozen=True, kw_only=True)
class DeriveOptions(GwasReading, Reading, Reporting):
    """The panel and the model"""

    keep: Path | None = option(None, path, "FILE", "Use only these people of the panel (IID, or FID and IID, a line).")
    remove: Path | None = option(None, path, "FILE", "Leave these people of the panel out.")
    extract: Path | None = option(None, path, "FILE", "Use only these variants (an ID a line, or a .bim).")
    exclude: Path | None = option(None, path, "FILE", "Leave these variants out.")
    chain: Path | None = option(None, path, "FILE", "Chain file from the GWAS's genome build to the panel's.")
    maf: float = option(0.01, number(0, 0.5), "X", "Drop variants with a lower minor allele frequency in the panel.")
    max_variants: int | None = option(None, whole(1, 10**8), "N", "The best model with no more variants than this.")
    save_ld: bool = switch("Also save the panel's LD, which --ld accepts in its place.")
    seed: int = option(1, whole(0, 2**63 - 1), "N", "Seed of every random choice.")

    def files(self) -> list[Path]:
        """`--ld` may be a prefix or a folder, so the command lists its files."""
        return [file for file in super().files() if file not in self.ld]
