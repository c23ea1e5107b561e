"""The figures and methods that belong to one kind of outcome."""

from genorisk.outcomes import Outcome
from genorisk.report.outcomes.binary import BinaryParts
from genorisk.report.outcomes.parts import OutcomeParts
from genorisk.report.outcomes.quantitative import QuantitativeParts
from genorisk.report.outcomes.survival import SurvivalParts

_PARTS = {"binary": BinaryParts(), "quantitative": QuantitativeParts(), "survival": SurvivalParts()}


def parts_for(outcome: Outcome) -> OutcomeParts:
    return _PARTS[outcome.kind]
