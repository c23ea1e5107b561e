"""The risk model and its parts."""

from genorisk.model.axes import Axes
from genorisk.model.covariates import Covariate, design_matrix, level_codes, levels_of
from genorisk.model.distribution import Binned, LogOddsByStatus
from genorisk.model.published import BY_COPIES, PublishedScore
from genorisk.model.risk import Bend, Prevalence, RiskScale
from genorisk.model.risk_model import VARIANT_KEY, RiskModel

__all__ = [
    "BY_COPIES",
    "VARIANT_KEY",
    "Axes",
    "Bend",
    "Binned",
    "Covariate",
    "LogOddsByStatus",
    "Prevalence",
    "PublishedScore",
    "RiskModel",
    "RiskScale",
    "design_matrix",
    "level_codes",
    "levels_of",
]
