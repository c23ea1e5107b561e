"""The common, well-called, nearly independent autosomal variants that ancestry is read from."""

import numpy as np

from genorisk.cohort.cohort import Cohort
from genorisk.genotypes import Block, allele_frequency, evenly_spaced, missing_rate
from genorisk.genotypes.levels import deviations

_LEAST_MAF = 0.05
_MOST_MISSING = 0.1
_MOST_R2 = 0.2
_WINDOW = 256
_LD_PEOPLE = 512


def thin_variants(cohort: Cohort, people: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Rows and their frequencies among `people`, whose genotypes alone decide. No status is used."""
    genotypes = cohort.genotypes
    rows = evenly_spaced(np.flatnonzero(cohort.eligible & genotypes.autosomal), 8 * most)
    counts = genotypes.counts(rows, cohort.mask(people))
    frequency = allele_frequency(counts)
    common = (np.abs(frequency - 0.5) <= 0.5 - _LEAST_MAF) & (missing_rate(counts) <= _MOST_MISSING)
    chosen = evenly_spaced(np.flatnonzero(common), most)
    rows, frequency = rows[chosen], frequency[chosen]
    sample = evenly_spaced(people, _LD_PEOPLE)

    def independent(block: Block, span: slice) -> np.ndarray:
        columns = deviations(block.levels(sample), frequency[span])
        columns /= np.maximum(np.linalg.norm(columns, axis=1, keepdims=True), 1e-9)
        # In a small cohort chance alone gives large correlations.
        linked = np.triu((columns @ columns.T) ** 2 > max(_MOST_R2, 16 / len(sample)), 1)
        kept = np.ones(len(block), bool)
        for variant in np.flatnonzero(linked.any(axis=1)):
            if kept[variant]:
                kept &= ~linked[variant]
        return kept

    kept = np.concatenate([np.empty(0, bool), *genotypes.map_blocks(independent, rows, block_size=_WINDOW)])
    return rows[kept], frequency[kept]
