"""A phased reference panel."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl


@dataclass(frozen=True)
class Panel:
    """The haplotypes stay in their files until they are asked for.

    variants: `model.VARIANT_KEY` and `centimorgans`, of the autosomal sites that this run may
        need, in order along each chromosome. `allele` is ALT.
    extent: for each `chrom` of the whole panel, its `first` and `last` position and its `sites`.
    read: from ascending rows of `variants` to their alleles, a bit for each haplotype.
    """

    name: str
    variants: pl.DataFrame
    extent: pl.DataFrame
    n_haplotypes: int
    read: Callable[[np.ndarray], np.ndarray]

    def unpack(self, bits: np.ndarray) -> np.ndarray:
        """What `read` returned, as uint8 (variants, haplotypes)."""
        return np.unpackbits(bits, axis=1, count=self.n_haplotypes)

    def lacks(self, chromosomes: pl.Series) -> list[str]:
        """Those of the chromosomes that the panel has nothing on."""
        present = {"0", *self.extent["chrom"]}
        return [name for name in chromosomes.unique(maintain_order=True) if name not in present]
