"""The verdict of `validate`."""

from genorisk.errors import people_text
from genorisk.outcomes.figures import Estimate
from genorisk.report.findings import Findings
from genorisk.report.wording import form_for, interval, plural
from genorisk.studies.validation.judging import Validation
from genorisk.studies.validation.overlap import Overlap

_KIN = {"first degree": "first-degree relatives", "second degree": "relatives to the second degree"}


def validation_findings(study: Validation) -> Findings:
    has_covariates = bool(study.external.design.covariates)
    return Findings(study.cohort.outcome, study.evaluation, study.external.confounding, has_covariates, external=True)


def validation_verdict(study: Validation) -> list[str]:
    findings = validation_findings(study)
    lines = [_accuracy(study, findings), *findings.sentences()]
    if study.model.calibration:
        lines += [*_calibration(study), *findings.at_horizon(study.tested.horizon), *_recalibration(study)]
    if study.model.n_variants:
        lines.append(_variants(study))
    return [*lines, overlap_sentence(study.external.overlap)]


def _accuracy(study: Validation, findings: Findings) -> str:
    test, name = study.evaluation.test, findings.words.owned_headline
    if not findings.predicts:
        return f"The model predicts the same for all {test.n:,} people of this cohort."
    subject = f"the model's {name}"
    if not study.model.calibration:
        subject = f"{findings.words.the_headline} with the score" if findings.has_covariates else f"the score's {name}"
    headline = interval(test.headline, label="95% CI ")
    sentence = f"In {test.n:,} people of this cohort {subject} is {headline}{findings.against_baseline()}."
    if (internal := study.internal("test", test.name)).defined:
        whose = "The version that was tested before the refit had" if study.refitted else "In its own test it was"
        sentence += f" {whose} {interval(internal)}."
    return sentence


def _calibration(study: Validation) -> list[str]:
    test, sentences = study.evaluation.test, []
    level = test.others.get("calibration_intercept", Estimate())
    if test.calibration_slope.defined:
        sentences.append(f"The calibration slope is {interval(test.calibration_slope, '.2f')}.")
    if study.shifted:
        sentences.append(
            f"The intercept is {interval(level, '+.2f')} as it stands, and "
            f"{interval(study.shifted.accuracy.others['calibration_intercept'], '+.2f')} after allowing for "
            f"{study.tested.outcome.cases.mean():.0%} cases here and {study.training_case_fraction:.0%} in training."
        )
    elif level.defined:
        sentences.append(f"On average, observed less predicted values are {interval(level, f'+{form_for([level])}')}.")
    return [" ".join(sentences)] if sentences else []


def _recalibration(study: Validation) -> list[str]:
    if not (line := study.recalibration):
        return []
    intercept = f"intercept {line.intercept:+.3g} and " if line.tested.outcome.has_intercept else ""
    sentence = f"The recalibrated model has {intercept}slope {line.slope:.2f}."
    for name, label in (("brier", "Brier score"), ("rmse", "root mean squared error")):
        if (after := line.accuracy.others.get(name, Estimate())).defined:
            form = ".4f" if name == "brier" else form_for([after])
            sentence += (
                f" In people it was not recalibrated on, the {label} goes from "
                f"{study.evaluation.test.others[name].value:{form}} to {interval(after, form)}."
            )
    return [sentence]


def _variants(study: Validation) -> str:
    sources, total = study.sources, plural(study.model.n_variants, "variant")
    typed, imputed, lost = sources.typed, sources.imputed, sources.lost
    if not imputed.variants + lost.variants:
        return f"The score has {total}, and none is missing here."
    quality = "" if sources.imputed_r2 is None else f", estimated r² {sources.imputed_r2:.2f}"
    middle = f", {imputed.variants:,} imputed ({imputed.share:.1%}{quality})" if imputed.variants else ""
    return (
        f"The score has {total}: {typed.variants:,} typed ({typed.share:.1%} of it){middle} and {lost.variants:,} lost "
        f"({lost.share:.1%})."
    )


def overlap_sentence(overlap: Overlap) -> str:
    same, related = overlap.same_people or 0, overlap.relatives or 0
    if not overlap.checked:
        found = f" Left out, with the same ID and genotypes: {people_text(same)}." if same else ""
        return (
            f"Overlap with the training cohort could not be checked ({overlap.why_not}). Anyone in both inflates "
            f"these figures.{found}"
        )
    if overlap.detectable not in _KIN:
        found = f"Left out by genotype: {people_text(same)} of" if same else "By genotype, nobody here is in"
        return f"{found} the training cohort. The shared variants cannot tell its relatives from chance resemblance."
    kin = _KIN[overlap.detectable]
    if same + related:
        return f"Left out by genotype: {people_text(same)} of the training cohort, and {related:,} of its {kin}."
    return f"By genotype, this cohort has none of the training cohort's people or their {kin}."
