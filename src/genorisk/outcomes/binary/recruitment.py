"""Which of a case-control study's covariates say more about who was recruited than about who falls ill.

Cases are often sought young, and controls old or matched. The study's odds then fall with age, or ignore it, while
the population's risk rises. The odds ratios of genotypes are not distorted in this way.
"""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

from genorisk.model import Covariate, Modelled, level_codes, levels_of
from genorisk.outcomes.binary.outcome import Binary
from genorisk.outcomes.newton import fit_regression

# A study whose odds of being a case are at most this many times the population's is taken for a sample of it.
_POPULATION_LIKE = 1.5
_CLEAR_Z = 3  # The ratio of two slopes that are mostly noise says nothing.
_AGE_OR_SEX = re.compile(
    r"\b(age(?!n)|sex(?!ual)|gender|(fe)?male\b|(wo)?m[ae]n\b|[yd]ob\b|born\b)"
    r"|birth ?(year|date|cohort)|(year|date) ?(of )?birth"
    r"|^([fp] )?(31|34|21003|21022|22001)\b"  # UK Biobank's field numbers.
)
# The age at which something else happened is an exposure like any other.
_OTHER_AGE = re.compile(r"menarche|menopause|first (live )?(birth|child)|[mp]aternal|mother|father|gestation|hormone")
_SEX_LEVELS = {"m", "f", "male", "female", "man", "woman", "men", "women"}


def set_by_recruitment(covariates: Sequence[Covariate], named: Iterable[str | None]) -> list[str]:
    """The covariates that are age or sex, by their names or levels, and any that the user has `named` as such."""
    given = {name.lower() for name in named if name}
    return [covariate.name for covariate in covariates if covariate.name.lower() in given or _is_age_or_sex(covariate)]


def _is_age_or_sex(covariate: Covariate) -> bool:
    if covariate.levels and {level.lower() for level in covariate.levels} <= _SEX_LEVELS:
        return True
    words = " ".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", covariate.name)).lower()
    return bool(_AGE_OR_SEX.search(words)) and not _OTHER_AGE.search(words)


def oversampled(case_fraction: float, prevalence: float) -> bool:
    return case_fraction * (1 - prevalence) > _POPULATION_LIKE * prevalence * (1 - case_fraction)


def dilution_of(people: Modelled, kept: np.ndarray, outcome: Binary, strata: pl.Series | None) -> float:
    """The score's slope beside only the `kept` part of the log-odds, as a share of its slope beside all of them.

    The score is the witness because, unlike another covariate, it has nothing to do with age or sex.
    """
    if np.ptp(people.score) == 0:
        return 1.0
    codes = np.zeros(len(kept), int) if strata is None else level_codes(strata, levels_of(strata))
    without = np.c_[np.ones(len(kept)), codes[:, None] == np.unique(codes)[1:], (kept - people.score).round(9)]
    marginal = fit_regression(np.c_[without, people.score], outcome)
    conditional = fit_regression(np.c_[without, people.linear - kept, people.score], outcome)
    if not conditional.weights[-1] > _CLEAR_Z * conditional.errors[-1]:
        return 1.0
    return float(np.clip(marginal.weights[-1] / conditional.weights[-1], 0.5, 1))
