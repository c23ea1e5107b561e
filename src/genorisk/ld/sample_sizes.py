"""How many people stand behind each result, from the stated N and from the standard errors.

A standard error is about trait SD / √(N · genotype variance). So errors give N where a file does not, and show
where fewer people were typed, or less well, than it states.
"""

from dataclasses import dataclass

import numpy as np

from genorisk.errors import InputError
from genorisk.ld.frequencies import FEWEST_VARIANTS

STATED, INFERRED = "stated", "inferred from standard errors"
LOG_ODDS_SD = 2.0  # What takes the place of the trait's SD for log odds ratios, with an effective N.
_SLACK = 0.1  # In log N: rounding, covariates, and departures from Hardy-Weinberg equilibrium.


@dataclass(frozen=True)
class SampleSizes:
    """`n` is NaN where it is unknown.

    sd_ratio: the genotype SD that the error and the stated N imply, over the expected one; NaN without either.
    impossible: whether an error is smaller than the stated N allows.
    trait_sd: in the units of the GWAS's effects; 1 if it gives none.
    """

    n: np.ndarray
    sd_ratio: np.ndarray
    impossible: np.ndarray
    trait_sd: float
    source: str


def sample_sizes(
    name: str, stated: np.ndarray, error: np.ndarray, variance: np.ndarray, doubt: np.ndarray, is_disease: bool
) -> SampleSizes:
    """`variance` is that of the genotypes, and `doubt` the SD of its log. Unknown values are NaN."""
    with np.errstate(divide="ignore", invalid="ignore"):
        log_precision = -np.log(np.where(error > 0, error, np.nan) ** 2 * variance)
    nothing, never = np.full(len(stated), np.nan), np.zeros(len(stated), bool)
    per_allele = _are_per_allele(error, variance)
    if np.isnan(stated).mean() > 0.5:
        if not per_allele:
            raise InputError(
                f"{name} gives no sample size, and no standard errors of effects per allele to infer it from. Give "
                "it with --gwas-n: for a disease, 4 / (1/cases + 1/controls)."
            )
        trait_sd = LOG_ODDS_SD if is_disease else 1.0
        typical = np.nanmedian(log_precision)
        n = np.exp(typical + _beyond(log_precision - typical, 2 * doubt)) * trait_sd**2
        return SampleSizes(n, nothing, never, trait_sd, INFERRED)
    excess = log_precision - np.log(np.where(np.isnan(stated), np.nanmedian(stated), stated))
    if not per_allele:
        return SampleSizes(stated, nothing, never, 1.0, STATED)
    # Errors are too large far more often than too small, so the variants that are as stated lie above the median.
    full = np.nanmedian(excess)
    full = max(full, np.nanquantile(excess - _SLACK - doubt, 0.8))
    deviation = np.nan_to_num(excess - full)
    shortfall = np.minimum(_beyond(deviation, _SLACK + 2 * doubt), 0)
    n = np.where(np.isnan(stated), np.exp(log_precision - full), stated * np.exp(shortfall))
    return SampleSizes(
        n, np.exp((excess - full) / 2), deviation > np.log(2) + 4 * doubt, float(np.exp(-full / 2)), STATED
    )


def _beyond(values: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """0 within the noise, and nearly the values themselves far outside it."""
    return values * np.maximum(1 - noise**2 / np.maximum(values**2, 1e-12), 0)


def _are_per_allele(error: np.ndarray, variance: np.ndarray) -> bool:
    """Whether errors are mostly given, and grow as alleles get rarer. Those of standardised effects do not."""
    known = (error > 0) & (variance > 0)
    if known.mean() < 0.5:
        return False
    log_variance = np.log(variance[known])
    if known.sum() < FEWEST_VARIANTS or log_variance.std() < 0.2:
        return True
    return bool(np.cov(log_variance, np.log(error[known]))[0, 1] / log_variance.var() < -0.1)
