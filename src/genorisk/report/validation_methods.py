"""The methods paragraphs of a validation report, written from what was actually done."""

from genorisk.report import cohort_wording
from genorisk.report.findings import Findings, adjustment_sentences
from genorisk.report.outcomes import parts_for
from genorisk.report.validation_wording import overlap_sentence
from genorisk.report.wording import listed
from genorisk.studies.validation.judging import Validation


def validation_methods(study: Validation, findings: Findings) -> list[list[str]]:
    """Each paragraph's sentences."""
    external, options, found = study.external, study.external.options, study.external.confounding
    people = cohort_wording.people_methods(external.cleaned, options)
    if external.overlap.checked:
        people.append(
            f"The cohorts were compared by KING-robust kinship on {external.overlap.variants:,} shared variants."
        )
    people += [
        overlap_sentence(external.overlap),
        cohort_wording.left_out_sentence(external.account),
        *cohort_wording.outcome_methods(options, study.cohort),
        *cohort_wording.ancestry_methods(options, found),
        *cohort_wording.faint_methods(found),
    ]
    variants = cohort_wording.variant_methods("Variants were treated as untyped", study.cohort, options, found)
    return [people, [*variants, *_scoring(study)], _evaluation(study, findings)]


def _scoring(study: Validation) -> list[str]:
    imputer = study.external.imputer
    mean = "the mean that the score was made with" if study.model.score.centred else "their mean in this cohort"
    if imputer is None:
        return [f"Missing calls took {mean}, and untyped variants add the same to everyone."]
    distances = "a genetic map" if study.external.options.map else "one centimorgan to the megabase"
    sentences = [
        "Untyped variants and missing calls were imputed for each person alone, by a diploid Li-Stephens model, from "
        f"{imputer.alignment.panel.n_haplotypes:,} phased haplotypes and {distances}. Those that the panel lacked took "
        f"{mean}."
    ]
    if study.model.calibration:
        sentences.append("Predictions were averaged over ten joint imputations, centred on the expected score.")
    return sentences


def _evaluation(study: Validation, findings: Findings) -> list[str]:
    folds = len(set(study.external.fold.tolist()))
    fitted_here = listed(["the covariates", *findings.adjustments] if findings.has_covariates else findings.adjustments)
    if study.model.calibration:
        sentences = ["The model was applied unchanged, and its baseline is the same model without the score."]
        in_folds = bool(findings.adjustments)
        if in_folds:
            sentences.append(
                f"For the genetic gain, the effects of {fitted_here} were fitted in this cohort, out of {folds} "
                "folds, with and without the score as an offset."
            )
    else:
        in_folds = bool(fitted_here)
        fitted = f"and the effects of {fitted_here} were fitted in this cohort, out of {folds} folds"
        sentences = [
            f"The score's scale {fitted if in_folds else 'was fitted in this cohort'}. Its direction was kept."
        ]
    sentences += adjustment_sentences(findings.confounding)
    if study.recalibration:
        sentences.append(
            f"Recalibration is a {study.cohort.outcome.regression} on the model's linear predictor. The saved model "
            f"has the line from everyone; its figures come from {folds} folds, each judged by the line from the others."
        )
    sentences += parts_for(study.cohort.outcome).methods(findings, study.tested, study.request)
    if study.model.calibration and study.tested.risk is not None:
        people = study.model.applied_to(study.tested.score, study.cohort.rows_of(study.tested.people))
        sentences += cohort_wording.risk_methods(study.model.calibration, people, study.request)
    if in_folds or study.recalibration:
        sentences.append(cohort_wording.FOLDS_SHARE_PEOPLE)
    return [*sentences, *cohort_wording.related_methods(study.tested)]
