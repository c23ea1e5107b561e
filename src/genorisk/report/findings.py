"""What an evaluation says of the genotypes, in plain sentences. `train`, `compare` and `validate` share them."""

from dataclasses import dataclass
from enum import Enum, auto

from genorisk.outcomes import Outcome
from genorisk.outcomes.evaluation import Evaluation
from genorisk.outcomes.figures import Difference, Estimate
from genorisk.report.vocabulary import VOCABULARY, Vocabulary
from genorisk.report.wording import interval, listed, opening, p_clause
from genorisk.studies.confounding import Confounding

NOTHING_CHOSEN = "No detectable genetic signal: no variant improved prediction in cross-validation."
_FIRM_P = 0.01  # One useless score in twenty passes 0.05, so that alone concludes nothing.


class Signal(Enum):
    NOT_ESTIMABLE = auto()
    NO_SCORE = auto()
    NONE = auto()
    INCONCLUSIVE = auto()
    MAY_BE_ANCESTRY = auto()
    ASSOCIATED = auto()
    GAIN = auto()
    BACKWARDS = auto()


@dataclass(frozen=True)
class Findings:
    """external: the score was made elsewhere, so that it or this cohort may be coded the other way round.
    outside: what the middle one of `Evaluation.steps` adds.
    """

    outcome: Outcome
    evaluation: Evaluation
    confounding: Confounding
    has_covariates: bool
    external: bool
    outside: str = "published scores"

    @property
    def words(self) -> Vocabulary:
        return VOCABULARY[self.outcome.kind]

    @property
    def has_score(self) -> bool:
        """Whether the score differs between people at all."""
        return self.evaluation.effect.per_sd.defined

    @property
    def predicts(self) -> bool:
        return self.has_score or self.has_covariates

    @property
    def signal(self) -> Signal:
        effect, gains = self.evaluation.effect, self.evaluation.gain.headline.low > 0
        if self.confounding.design_determines_status or self.confounding.quality_determines_status:
            return Signal.NOT_ESTIMABLE
        if not self.has_score:
            return Signal.NO_SCORE
        firm = effect.p is not None and effect.p < _FIRM_P
        if effect.per_sd.high < effect.neutral and (firm or self.external):
            return Signal.BACKWARDS
        if effect.per_sd.low <= effect.neutral:
            return Signal.INCONCLUSIVE if gains else Signal.NONE
        if self.confounding.could_explain(self.evaluation):
            return Signal.MAY_BE_ANCESTRY
        if gains:
            return Signal.GAIN
        return Signal.ASSOCIATED if firm else Signal.INCONCLUSIVE

    @property
    def adjustments(self) -> list[str]:
        """What the gain is given, beyond the covariates."""
        found = self.confounding
        applies = {
            "the design variables": found.by_design is not None,
            "ancestry": found.components + found.faint_components > 0,
            "sex": found.sex_adjusted,
            "genotyping quality": bool(found.quality_adjusted),
        }
        return [name for name, applied in applies.items() if applied]

    @property
    def given(self) -> str:
        """Such as " given the covariates and ancestry", or nothing."""
        names = ["the covariates", *self.adjustments] if self.has_covariates else self.adjustments
        return f" given {listed(names)}" if names else ""

    def against_baseline(self) -> str:
        """The clause that follows the headline figure."""
        if not self.has_score:
            return ", all of it from the covariates"
        if self.has_covariates:
            return f", against {interval(self.evaluation.baseline.headline)} from the covariates alone"
        return f", against {self.outcome.measures.chance:g} by chance"

    def at_horizon(self, horizon: float | None) -> list[str]:
        """For time to event: how well the risks within the horizon rank people, and whether their level is right."""
        others, clauses = self.evaluation.test.others, []
        if (area := others.get("horizon_auc", Estimate())).defined and self.predicts:
            # With delayed entry, the age at which the horizon starts ranks people even without a model.
            baseline = self.evaluation.baseline.others.get("horizon_auc", Estimate())
            against = f", against {interval(baseline)} without the score" if self.has_score and baseline.defined else ""
            clauses.append(f"the time-dependent AUC is {interval(area)}{against}")
        if (ratio := others.get("calibration_ratio", Estimate())).defined:
            clauses.append(f"observed over predicted risk is {interval(ratio, '.2f')}")
        return [f"For the risk within a horizon of {horizon:g}, {'; '.join(clauses)}."] if horizon and clauses else []

    def sentences(self) -> list[str]:
        """The verdict on the genotypes comes last."""
        return [*self._backwards_model(), *self._steps(), *adjustment_sentences(self.confounding), self._signal()]

    def _signal(self) -> str:
        words, effect = self.words, self.evaluation.effect
        added = f"{_gain(self.evaluation.gain)} to {words.the_headline}{self.given}"
        per_sd = f"{words.effect} {interval(effect.per_sd, words.effect_form([effect.per_sd]))}"
        match self.signal:
            case Signal.NOT_ESTIMABLE:
                cause = "the --adjust variables determine"
                if not self.confounding.design_determines_status:
                    cause = f"genotyping quality ({listed(self.confounding.quality_adjusted)}) determines"
                return f"The genetic effect cannot be estimated, because {cause} {words.subject}."
            case Signal.NO_SCORE:
                return "The score is the same for everyone." if self.external else NOTHING_CHOSEN
            case Signal.BACKWARDS:
                return self._backwards_score(per_sd)
            case Signal.MAY_BE_ANCESTRY:
                return (
                    f"No genetic gain can be claimed: the score adds {added}, but ancestry that the components "
                    "measure poorly could account for that."
                )
            case Signal.GAIN:
                return f"The genotypes add {added}; {per_sd}."
            case Signal.ASSOCIATED:
                return (
                    f"The score is associated with {words.subject}, with {per_sd}, but its gain cannot be told from "
                    f"zero: it adds {added}."
                )
            case Signal.INCONCLUSIVE:
                return (
                    f"The evidence for a genetic signal is inconclusive: {per_sd}, {p_clause(effect.p or 0)}, and a "
                    f"gain of {added}. It takes more people to tell."
                )
            case Signal.NONE:
                return f"No detectable genetic signal: the genotypes add {added}; {per_sd}."

    def _backwards_score(self, per_sd: str) -> str:
        p = self.evaluation.effect.p or 0
        finding = "The score runs backwards" if p < _FIRM_P else "It is inconclusive, but the score runs backwards here"
        finding += f": {per_sd}, {p_clause(p)}."
        if not self.external:
            return (
                f"{finding} Check that {self.words.subject} and the alleles are coded alike in the training and the "
                "test people, and that both come from the same batches."
            )
        return (
            f"{finding} Check that its effect allele and other allele are not exchanged, that {self.words.coding}, "
            "and that it is not a score for the opposite trait."
        )

    def _backwards_model(self) -> list[str]:
        """Where the score is not to blame."""
        baseline, chance = self.evaluation.baseline, self.outcome.measures.chance
        # R² also falls below chance when predictions are merely on another scale; then the slope is positive.
        backwards = baseline.calibration_slope.high < 0 and baseline.headline.high < chance
        if not (backwards and self.has_covariates and self.external):
            return []
        return [
            "The covariates predict backwards here. Check that they are coded as in training, and that "
            f"{self.words.coding}."
        ]

    def _steps(self) -> list[str]:
        steps = self.evaluation.steps
        if steps is None:
            return []
        start = "the covariates" if self.has_covariates else "nothing"
        own = f"own variants add {_gain(steps.own_gain)} to those"
        if steps.own_gain.headline.low == steps.own_gain.headline.high:
            own = "no own variant adds to those"
        return [
            f"In three steps, {self.words.the_headline} is {self.evaluation.baseline.headline.value:z.3f} from "
            f"{start}, {steps.with_outside.headline.value:z.3f} with the {self.outside}, and "
            f"{self.evaluation.test.headline.value:z.3f} with the cohort's own variants too. "
            + opening(f"{self.given} the {self.outside} add {_gain(steps.outside_gain)}, and {own}.".lstrip())
        ]


def _gain(difference: Difference) -> str:
    return interval(difference.headline, "+.3f", "95% CI ")


def adjustment_sentences(found: Confounding) -> list[str]:
    """What was adjusted for although nobody asked, beyond ancestry."""
    sentences = []
    if found.quality_adjusted:
        verb = "were" if len(found.quality_adjusted) > 1 else "was"
        sentences.append(
            f"The outcome follows genotyping quality, so {listed(found.quality_adjusted)} {verb} adjusted for and not "
            "predicted from."
        )
    if unadjusted := [name for name in found.quality_followed if name not in found.quality_adjusted]:
        sentences.append(
            f"The outcome follows {listed(unadjusted)} too closely to adjust for without erasing real signal. That "
            "alone moves no score, and was not predicted from."
        )
    if found.sex_adjusted:
        sentences.append("Sex was adjusted for and not predicted from, because X variants could stand in for it.")
    return sentences
