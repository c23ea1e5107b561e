"""The risk model and its parts."""

from genorisk.model.axes import Axes
from genorisk.model.covariates import Covariate, design_matrix, level_codes, levels_of
from genorisk.model.distribution import Binned, LogOddsByStatus
from genorisk.model.risk import Bend, Prevalence, RiskScale
from genorisk.model.risk_model import VARIANT_KEY, RiskModel
from genorisk.model.score import BY_COPIES, Score
from genorisk.model.windows import Windows

__all__ = [
    "BY_COPIES",
    "VARIANT_KEY",
    "Axes",
    "Bend",
    "Binned",
    "Covariate",
    "LogOddsByStatus",
    "Prevalence",
    "RiskModel",
    "RiskScale",
    "Score",
    "Windows",
    "design_matrix",
    "level_codes",
    "levels_of",
]
