"""Several GWAS lend each other evidence on which variants have an effect, though not on its size or sign.

Ancestries differ in LD, so a variant that stands out in both is likelier to be the cause than its proxies are.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from genorisk.genotypes.sums import Placement
from genorisk.ld.posterior import fit_gwas
from genorisk.runtime.checkpoints import stage
from genorisk.studies.gwas_fit import GwasFit

_LENT = 0.7  # The part of a variant's prior odds that follows the other studies.
_CLEAR_Z = 3.0


@dataclass(frozen=True, eq=False)
class PlacedFit:
    """`placement` is where the cohort has the variants of the fit's LD."""

    fit: GwasFit
    placement: Placement


def informed(own: PlacedFit, others: Sequence[PlacedFit], n_rows: int, seed: int) -> tuple[GwasFit, list[str]]:
    """The fit with the help of those `others` that point to the same variants, and their names."""
    odds = {other.fit.summary.name: _odds(other, own, n_rows) for other in others if other.fit.summary.signal}
    odds = {name: values for name, values in odds.items() if own.fit.summary.signal and _agrees(own.fit, values)}
    if not odds:
        return own.fit, []
    fit, prior = own.fit, 1 - _LENT + _LENT * np.mean(list(odds.values()), axis=0)
    helped = stage(f"fitting {fit.summary.name}", fit_gwas, fit.statistics, fit.ld, seed, prior)
    # The average does better than either: it hedges against the other studies' confident mistakes.
    weights = (fit.posterior.weights + helped.weights) / 2
    return replace(fit, posterior=replace(fit.posterior, weights=weights)), list(odds)


def _odds(lender: PlacedFit, own: PlacedFit, n_rows: int) -> np.ndarray:
    """The lender's relative probabilities of an effect, for the variants of `own`; 1 where it has none."""
    inclusion, usable = lender.fit.posterior.inclusion, lender.fit.statistics.usable
    known = lender.placement.take(usable[lender.placement.source])
    by_row, odds = np.ones(n_rows), np.ones(len(own.fit.ld.variants))
    by_row[known.rows] = inclusion[known.source] / inclusion[usable].mean()
    odds[own.placement.source] = by_row[own.placement.rows]
    return odds


def _agrees(fit: GwasFit, odds: np.ndarray) -> bool:
    """The score test of moving the prior towards these odds. LD blocks are its independent units."""
    usable, inclusion = fit.statistics.usable, fit.posterior.inclusion
    slopes = usable * (inclusion - inclusion[usable].mean()) * (odds - odds[usable].mean())
    by_block = np.add.reduceat(slopes, fit.ld.edges[:-1])
    return bool(by_block.sum() > _CLEAR_Z * np.sqrt(len(by_block)) * by_block.std())
