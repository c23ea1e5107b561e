"""The words that differ between kinds of outcome."""

from collections.abc import Iterable
from dataclasses import dataclass

from genorisk.outcomes.figures import Estimate
from genorisk.report.wording import form_for


@dataclass(frozen=True)
class Vocabulary:
    """subject: what is predicted.

    headline: its first measure; `the_headline` is that within a sentence, and `owned_headline` after "its".
    effect: the score's, per SD. weight: the unit of a model's weights. ratio: their exponential, if that has a meaning.
    groups: `Outcome.cases` and `Outcome.controls`, where there are any. scarce: what a small subgroup lacks.
    coding: what to check when a score predicts the outcome backwards.
    """

    title: str
    subject: str
    headline: str
    the_headline: str
    owned_headline: str
    effect: str
    weight: str
    ratio: str | None
    groups: tuple[str, ...]
    scarce: str
    coding: str

    def effect_form(self, estimates: Iterable[Estimate]) -> str:
        return ".2f" if self.ratio else f"+{form_for(estimates)}"

    def reason(self, text: str) -> str:
        """Variant QC compares two groups, which it calls cases and controls."""
        return text.replace("cases and controls", " and ".join(self.groups))


VOCABULARY = {
    "binary": Vocabulary(
        title="Risk model",
        subject="status",
        headline="AUC",
        the_headline="the AUC",
        owned_headline="AUC",
        effect="odds ratio per SD",
        weight="log-odds",
        ratio="odds ratio",
        groups=("cases", "controls"),
        scarce="cases or controls",
        coding="cases and controls are the right way round (--case, --control)",
    ),
    "quantitative": Vocabulary(
        title="Prediction model",
        subject="the trait",
        headline="R²",
        the_headline="R²",
        owned_headline="R²",
        effect="change in the trait per SD",
        weight="the trait's units",
        ratio=None,
        groups=(),
        scarce="people either side of the median",
        coding="higher values of the trait mean the same here as where the score was made",
    ),
    "survival": Vocabulary(
        title="Time-to-event model",
        subject="the event",
        headline="Harrell's C",
        the_headline="Harrell's C",
        owned_headline="concordance (Harrell's C)",
        effect="hazard ratio per SD",
        weight="log hazard ratios",
        ratio="hazard ratio",
        groups=("people with the event", "people without the event"),
        scarce="events",
        coding="--trait marks the event and not censoring (--case, --competing)",
    ),
}
