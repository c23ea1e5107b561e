"""Relative risks from a score that has met no outcome here, such as a published one."""

import numpy as np
import polars as pl

from genorisk.errors import InputError
from genorisk.model import Score
from genorisk.model.calibration import mean_of
from genorisk.outcomes.binary.link import expit
from genorisk.outcomes.risk_by_age import RelativeRisks

AS_WEIGHTED = "weights"
_LD_REACH = 1_000_000
_MOST_FROM_LD = 0.2  # Of the variance, were every close pair in perfect LD. The SD is then within a tenth.


def score_relative_risks(
    score: Score, values: np.ndarray, odds_ratio_per_sd: float | str
) -> tuple[np.ndarray, RelativeRisks]:
    """People's log relative risks from their `values`, and the population's, whose scores are taken to be normal.

    With `AS_WEIGHTED` the score is a log odds ratio as it stands, as in iCARE's model of SNPs alone.
    """
    if score.distribution:
        mean, sd = score.distribution.mean, score.distribution.sd
    else:
        variance, from_ld = score_variance(score)
        if odds_ratio_per_sd != AS_WEIGHTED and from_ld > _MOST_FROM_LD * variance:
            raise InputError(
                f"The variants of {score.name} may be in LD, so their frequencies do not give its SD. Give reference "
                "people with --population, or fit the score to a cohort with train --scores."
            )
        mean, sd = 0.0 if score.centred else score.mean_sum, variance**0.5
    effect = sd if isinstance(odds_ratio_per_sd, str) else float(np.log(odds_ratio_per_sd))
    if not sd > 0 or effect > np.log(10):
        raise InputError(f"{score.name} has an SD of {sd:.3g}, so its weights cannot be log odds ratios. Check them.")
    return (values - mean) * (effect / sd), RelativeRisks.normal(effect)


def risk_at_prevalence(draws: np.ndarray, population: RelativeRisks, prevalence: float, hazards: bool) -> np.ndarray:
    """From (draws, people) log odds ratios, or log ratios of `hazards`, to risks that average the prevalence."""
    from scipy.optimize import brentq

    def risk(linear: np.ndarray) -> np.ndarray:
        return -np.expm1(-np.exp(np.minimum(linear, 50))) if hazards else expit(linear)

    def excess(intercept: float) -> float:
        return float(np.average(risk(intercept + population.log_values), weights=population.shares) - prevalence)

    return mean_of(risk(brentq(excess, -750, 100, xtol=1e-13) + draws))


def _variant_sds(score: Score) -> np.ndarray:
    """Under Hardy–Weinberg equilibrium; 0 for an unusable variant."""
    frequency = np.where(score.usable, score.frequency, 0)
    if np.isnan(frequency).any():
        raise InputError(
            f"{score.name} lacks allele frequencies, so nobody's score can be set against the population's. Give "
            "reference people with --population, or fit the score to a cohort with train --scores."
        )
    shares = np.c_[(1 - frequency) ** 2, 2 * frequency * (1 - frequency), frequency**2]
    deviations = np.nan_to_num(score.by_copies) - score.expected(frequency)[:, None]
    return np.sqrt((shares * deviations**2).sum(axis=1)) * score.usable


def score_variance(score: Score) -> tuple[float, float]:
    """The variance if the variants are independent, and the most that LD between close ones could add or take."""
    spreads = _variant_sds(score)
    sites = score.variants.select("chrom", pl.col("pos").fill_null(0), spread=spreads).sort("pos")
    from_ld = 0.0
    for part in sites.partition_by("chrom"):
        position, spread = part["pos"].to_numpy(), part["spread"].to_numpy()
        before = np.r_[0, np.cumsum(spread)]
        from_ld += 2 * spread @ (before[:-1] - before[np.searchsorted(position, position - _LD_REACH)])
    return float(spreads @ spreads), float(from_ld)
