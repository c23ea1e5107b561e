"""A model and its parts: a score, covariates and a calibration."""

from genorisk.model.axes import Axes
from genorisk.model.calibration import Calibration, Modelled, Prevalence, RiskRequest
from genorisk.model.covariates import Covariate, design_matrix, level_codes, levels_of
from genorisk.model.distribution import Binned
from genorisk.model.linkage import Linkage
from genorisk.model.risk_model import RiskModel
from genorisk.model.score import BY_COPIES, IDENTITY, VARIANT_KEY, Score
from genorisk.model.windows import Windows

__all__ = [
    "BY_COPIES",
    "IDENTITY",
    "VARIANT_KEY",
    "Axes",
    "Binned",
    "Calibration",
    "Covariate",
    "Linkage",
    "Modelled",
    "Prevalence",
    "RiskModel",
    "RiskRequest",
    "Score",
    "Windows",
    "design_matrix",
    "level_codes",
    "levels_of",
]
