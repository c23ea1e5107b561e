"""What the options ask for by way of absolute risk."""

from genorisk.model import RiskRequest
from genorisk.options.scoring import Population


def risk_request(options: Population, strata: str | None = None) -> RiskRequest:
    return RiskRequest(prevalence=options.prevalence, strata=strata, horizon=options.horizon)
