"""Keeping one locus from filling a list of leading variants.

At a locus such as the MHC, thousands of variants are significant because they tag the same few signals. There the
variants that carry those signals are found by forward selection, and the others are ranked by what they add to them.
Elsewhere nothing changes: a few proxies of one signal help the lasso to average over them.
"""

from dataclasses import dataclass, replace

import numpy as np

from genorisk.genotypes import Genotypes, evenly_spaced
from genorisk.genotypes.levels import PER_ALLELE, deviations
from genorisk.selection.null_model import NullModel
from genorisk.selection.statistics import moments

_SIGNIFICANT = 15.0  # A χ² that one variant in 10,000 reaches by chance.
_GAP = 250_000  # Significant variants further apart are at different loci.
_CROWD = 200  # A tenth of the default's longest list.
_MOST_LOCI = 10
_MOST_TRIED, _MOST_SIGNALS = 500, 60
_LEAST_OWN_SHARE = 0.02


@dataclass(frozen=True)
class CrowdedLocus:
    """The genotypes' rows from `first` to `last`.

    signals, statistics: the rows that carry its signals, and the statistic of each given the earlier ones.
    proxies: a spread of its other significant rows, which keep a place in a long list.
    given: the null model with those added, as far as a score test needs it.
    """

    first: int
    last: int
    signals: np.ndarray
    statistics: np.ndarray
    proxies: np.ndarray
    given: NullModel

    def ranked_by(self, rows: np.ndarray, added: np.ndarray) -> np.ndarray:
        """From what each of these rows adds to the signals."""
        ranked = np.where(np.isin(rows, self.proxies), np.maximum(added, _SIGNIFICANT), added)
        _, here, there = np.intersect1d(rows, self.signals, return_indices=True)
        ranked[here] = self.statistics[there]
        return ranked


def crowded_loci(
    genotypes: Genotypes, people: np.ndarray, null: NullModel, rows: np.ndarray, statistic: np.ndarray
) -> list[CrowdedLocus]:
    """From the marginal `statistic` of the ascending `rows`. Without positions there are no loci."""
    places = np.flatnonzero(statistic > _SIGNIFICANT)
    if len(places) < _CROWD:
        return []
    variants = genotypes.variants.select("chrom", "pos")[rows[places]]
    chrom, pos = variants["chrom"].to_numpy(), variants["pos"].to_numpy()
    apart = (chrom[1:] != chrom[:-1]) | (np.diff(pos) > _GAP) | (pos[1:] == 0)
    runs = sorted(np.split(places, np.flatnonzero(apart) + 1), key=len, reverse=True)[:_MOST_LOCI]
    loci = []
    for run in (run for run in runs if len(run) >= _CROWD):
        strongest = run[np.argsort(-statistic[run], kind="stable")[: _MOST_TRIED // 5]]
        tried = rows[np.union1d(strongest, evenly_spaced(run, _MOST_TRIED - len(strongest)))]
        chosen, statistics, given = _select_forward(genotypes.levels(tried, people), null)
        proxies = evenly_spaced(tried, _CROWD // 2)
        loci.append(CrowdedLocus(int(rows[run[0]]), int(rows[run[-1]]), tried[chosen], statistics, proxies, given))
    return loci


def _select_forward(levels: np.ndarray, null: NullModel) -> tuple[list[int], np.ndarray, NullModel]:
    """In the weighted least-squares problem that the null model's working values pose."""
    frequency = moments(levels, np.arange(len(levels)), null.members)[0] / (2 * PER_ALLELE)
    copies, variance = deviations(levels, frequency), null.variance.astype(np.float32)
    basis, residual = null.basis, null.residual.astype(np.float32)
    whole = np.einsum("vp,p,vp->v", copies, variance, copies)
    own, score = whole - ((copies @ (basis * variance).T) ** 2).sum(axis=1), copies @ residual
    chosen, statistics = [], []
    for _ in range(_MOST_SIGNALS):
        statistic = np.where(own > _LEAST_OWN_SHARE * whole, score**2 / np.maximum(own, 1e-9), 0)
        if statistic[best := int(statistic.argmax())] < _SIGNIFICANT:
            break
        chosen.append(best)
        statistics.append(statistic[best])
        direction = (copies[best] - (basis @ (variance * copies[best])) @ basis) / np.sqrt(own[best])
        step, overlap = direction @ residual, copies @ (variance * direction)
        basis, residual = np.vstack([basis, direction]), residual - step * variance * direction
        own, score = own - overlap**2, score - step * overlap
    return chosen, np.array(statistics), replace(null, basis=basis, residual=residual.astype(float))
