"""Where a GWAS's LD comes from: the genotypes of some people, or LD that was measured earlier."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from genorisk.genotypes import Genotypes
from genorisk.ld.alignment import Aligned, align_gwas
from genorisk.ld.frequencies import closest_people
from genorisk.ld.gwas import Gwas
from genorisk.ld.matrix import Ld, measure_ld


@dataclass(frozen=True, eq=False)
class Reference:
    """Either `genotypes` and the `people` to use, or `saved` LD.

    unwanted: masks of the variants that must not be used, by reason.
    """

    name: str
    genotypes: Genotypes | None = None
    people: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    saved: Ld | None = None
    unwanted: dict[str, np.ndarray] = field(default_factory=dict)

    @property
    def variants(self) -> pl.DataFrame:
        if self.saved:
            return self.saved.variants
        assert self.genotypes
        return self.genotypes.variants

    @cached_property
    def wanted_rows(self) -> np.ndarray:
        return np.flatnonzero(~np.any([np.zeros(len(self.variants), bool), *self.unwanted.values()], axis=0))

    @cached_property
    def _measured(self) -> dict[bytes, Ld]:
        return {}

    def align(self, gwas: Gwas) -> Aligned:
        if self.genotypes:
            aligned = align_gwas(gwas, self.genotypes.identities, self.genotypes.unread)
        else:
            aligned = align_gwas(gwas, self.variants.drop("row"))
        for reason, unwanted in self.unwanted.items():
            aligned = aligned.only(~unwanted, reason)
        return aligned

    def people_for(self, aligned: Aligned) -> np.ndarray:
        """Those whose LD suits this GWAS. Saved LD has none."""
        return closest_people(aligned, self.genotypes, self.people) if self.genotypes else self.people

    def ld(self, people: np.ndarray, rows: np.ndarray, maf: float) -> Ld:
        """Measured once, however many GWAS ask. Saved LD has all its variants."""
        if self.saved:
            return self.saved
        assert self.genotypes
        key = people.tobytes() + rows.tobytes()
        if key not in self._measured:
            self._measured[key] = measure_ld(self.genotypes, people, rows, maf)
        return self._measured[key]
