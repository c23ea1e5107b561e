"""The methods paragraphs of a validation report, written from what was actually done."""

from genorisk.report.cohort_parts import quality_methods, related_methods, variant_methods
from genorisk.report.validation_wording import overlap_sentence
from genorisk.studies.validation.judging import Validation


def validation_methods(study: Validation) -> list[str]:
    external, options = study.external, study.external.options
    overlap = external.overlap
    search = (
        f"The cohorts were compared by KING-robust kinship on {overlap['variants']:,} shared variants. "
        if overlap["checked"]
        else ""
    )
    return [
        quality_methods(external.cleaned, options, external.confounding.as_json()) + search + overlap_sentence(overlap),
        f"Variants were treated as untyped for {variant_methods(options, external.confounding.as_json())}. "
        + _scoring(study),
        _evaluation(study),
    ]


def _scoring(study: Validation) -> str:
    imputer = study.external.imputer
    mean = "their training mean" if study.model.calibration else "their mean in this cohort"
    if imputer is None:
        return f"Untyped variants and missing calls took {mean}."
    distances = "a genetic map" if study.external.options.map else "one centimorgan to the megabase"
    averaged = " Probabilities were averaged over ten joint imputations, centred on the expected score."
    return (
        "Untyped variants and missing calls were imputed for each person alone, by a diploid Li-Stephens model, from "
        f"{imputer.alignment.panel.n_haplotypes:,} phased haplotypes and {distances}. Those that the panel lacked took "
        f"{mean}." + averaged * bool(study.model.calibration)
    )


def _evaluation(study: Validation) -> str:
    folds = len(set(study.external.fold.tolist()))
    if study.model.calibration:
        text = "The model was applied unchanged, and its baseline is the same model without the score. "
        if study.external.design.adjusts:
            text += (
                "For the genetic gain, covariates, design variables and principal components were fitted in this "
                f"cohort, out of {folds} folds, with and without the score as an offset. "
            )
    else:
        text = (
            "The score's scale, any covariates and, for the genetic gain, design variables and principal components "
            f"were fitted in this cohort, out of {folds} folds where there was more than the score. The score's "
            "direction was kept as published. "
        )
    if study.recalibration:
        text += (
            "Recalibration is a logistic regression on the model's log-odds. The saved model has the line from "
            f"everyone; its figures come from {folds} folds, each judged by the line from the others. "
        )
    text += (
        "AUCs and their paired differences have DeLong intervals. Figures of anything fitted out of fold were computed "
        "within folds, with variances multiplied by 1 + K/(K − 1) for K folds (Nadeau and Bengio). "
    )
    return (text + related_methods(study.tested)).strip()
