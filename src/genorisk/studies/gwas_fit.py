"""One GWAS, checked and fitted, with what a reader must be told of it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from genorisk.ld.alignment import Aligned
from genorisk.ld.matrix import Ld
from genorisk.ld.posterior import Posterior, fit_gwas
from genorisk.ld.sample_sizes import INFERRED, LOG_ODDS_SD
from genorisk.ld.statistics import Statistics, check_gwas
from genorisk.ledger import Ledger
from genorisk.runtime.checkpoints import stage

_GENOME_WIDE_Z = 5.45  # p = 5e-8
_CLEAR_INFLATION = 3.0  # In standard errors.
_HEAVY_LOSS = 0.2
_ONLY_HITS_Z = 1.0


@dataclass(frozen=True)
class GwasSummary:
    """An entry of `gwas` in metrics.json. See `Statistics` and `Posterior`.

    n: the median of the variants that were used.
    signal: whether the z-scores are larger than chance would make them.
    polygenicity: the share of variants with an effect.
    """

    name: str
    rows_read: int
    variants_used: int
    dropped: dict[str, int]
    n: float
    n_source: str
    mean_chi_square: float
    signal: bool
    heritability: float
    polygenicity: float
    frequency_power: float
    ld_people: int
    ld_blocks: int
    fst: float | None
    ld_mismatch: float
    other_ancestry: bool
    shrinkage: float
    blocks_mended: int


@dataclass(frozen=True, eq=False)
class GwasFit:
    ld: Ld
    statistics: Statistics
    posterior: Posterior

    @cached_property
    def summary(self) -> GwasSummary:
        statistics, usable = self.statistics, self.statistics.usable
        squares = statistics.values("z")[usable].astype(float) ** 2
        # Without signal, the mean χ² is 1, with a variance of twice the mean LD score over the number of variants.
        error = np.sqrt(2 * self.ld.mean_score / len(squares))
        return GwasSummary(
            name=statistics.name,
            rows_read=statistics.rows_read,
            variants_used=len(squares),
            dropped=statistics.dropped,
            n=float(np.median(statistics.values("n")[usable])),
            n_source=statistics.n_source,
            mean_chi_square=float(squares.mean()),
            signal=bool(squares.mean() > 1 + _CLEAR_INFLATION * error or squares.max() > _GENOME_WIDE_Z**2),
            heritability=self.posterior.heritability,
            polygenicity=float(self.posterior.inclusion[usable].mean()),
            frequency_power=float(self.posterior.prior.power[0]),
            ld_people=self.ld.n_people,
            ld_blocks=len(self.ld.edges) - 1,
            fst=statistics.fst,
            ld_mismatch=statistics.mismatch,
            other_ancestry=statistics.other_ancestry,
            shrinkage=statistics.ridge,
            blocks_mended=self.posterior.mended,
        )


def check_and_fit(aligned: Aligned, ld: Ld, n: float | None, seed: int, ledger: Ledger) -> GwasFit:
    statistics = stage(f"checking {aligned.name}", check_gwas, aligned, ld, n)
    fit = GwasFit(ld, statistics, stage(f"fitting {aligned.name}", fit_gwas, statistics, ld, seed))
    add_cautions(fit, ledger)
    return fit


def add_cautions(fit: GwasFit, ledger: Ledger) -> None:
    summary, statistics, name = fit.summary, fit.statistics, fit.summary.name
    if summary.other_ancestry:
        distance = "" if summary.fst is None else f"Fst is {summary.fst:.3f}, and "
        ledger.caution(
            f"The LD panel seems to be of another ancestry than {name}: {distance}{summary.ld_mismatch:.1%} of the "
            "variance of the z-scores does not follow its LD. The fit allows for that, but a panel of the GWAS's "
            "ancestry would give a better model, and a heritability that can be quoted."
        )
    if not summary.signal:
        ledger.caution(
            f"{name} shows no signal: its mean χ² is {summary.mean_chi_square:.3f}, and no variant reaches "
            "p = 5e-8. Its heritability cannot be told from 0, and its weights should not be expected to predict."
        )
    if summary.n_source == INFERRED:
        scale = "log odds ratios" if statistics.trait_sd == LOG_ODDS_SD else "in standard deviations of the trait"
        ledger.caution(
            f"{name} gives no sample size. It was inferred as {summary.n:,.0f}, by taking its effects to be {scale}. "
            "The weights do not depend on that, but the heritability does: to quote it, give --gwas-n."
        )
    failed = statistics.table["reason"].count()
    if failed > _HEAVY_LOSS * (failed + summary.variants_used):
        ledger.caution(
            f"QC dropped {failed:,} of the {failed + summary.variants_used:,} results of {name} that the panel has. "
            "Check the reasons, and that its columns were read rightly."
        )
    if np.abs(statistics.values("z")[statistics.usable]).min() > _ONLY_HITS_Z and summary.variants_used > 10:
        ledger.caution(
            f"{name} seems to hold only the strongest results of its study. Their effects are overstated, and so is "
            "the heritability. Give the full results if they are published."
        )
    if summary.heritability > 1:
        ledger.caution(
            f"The heritability from {name} is above 1, so its sample size is too small, or its z-scores are inflated "
            "by confounding. Check the size, or give it with --gwas-n."
        )
