"""The methods paragraphs of a training report, written from what was actually done."""

from genorisk.fitting.methods import METHODS
from genorisk.report.cohort_parts import adjusted_for, quality_methods, variant_methods
from genorisk.studies.training import TrainingStudy


def training_methods(study: TrainingStudy) -> list[str]:
    options, ancestry, method = study.options, study.confounding, METHODS[study.fit.method]
    adjusted = adjusted_for(options, ancestry)
    scan = f"the logistic score test given {adjusted}" if adjusted else "the Cochran-Armitage trend test"
    sizes = sorted(options.top or method.sizes)
    listed = f"{sizes[0]:,} to {sizes[-1]:,}" if len(sizes) > 4 else " or ".join(f"{size:,}" for size in sizes)
    fitting = (
        f"Within each of {options.folds} cross-validation folds, and again in the whole training set, variants were "
        f"dropped for {variant_methods(options, ancestry)}. The rest were ranked by {scan}, and {method.description} "
        "was fitted to "
        f"the top {listed}" + f", with {adjusted} unpenalised" * bool(adjusted) + ". Genotypes were coded 0, 1 or 2 "
        "(0 or 2 for X in males), and missing calls took the training mean. Settings were chosen by cross-validated "
        f"log-likelihood. Out-of-fold scores then gave the factor on the weights ({study.fit.slope:.2f}), the "
        "intercept and the covariate weights; principal components and design variables do not enter the saved model's "
        "predictions."
    )
    return [
        quality_methods(study.cleaned, options, ancestry) + _split(study),
        fitting,
        _evaluation(study),
        "For TRIPOD+AI and the PRS reporting standard, add what the files cannot tell: the source, dates and "
        "eligibility criteria of the cohort; how the outcome and covariates were measured; the chip, genome build and "
        "any imputation; self-described ancestry; the intended use; and ethics, funding and data availability. These "
        "figures are an internal validation, and apply to people like these.",
    ]


def _split(study: TrainingStudy) -> str:
    options = study.options
    balance = "status" + " and ancestry" * bool(study.confounding["components"])
    grouped = bool(options.groups or (study.cleaned.kinship and study.cleaned.kinship.degree))
    families = ", keeping families together" * grouped
    if study.tested is None:
        return f"Nobody was held out. Folds were balanced on {balance}{families} (seed {options.seed})."
    if study.fold_names:
        how = (
            f"each level of {options.outer_folds} in turn"
            if isinstance(options.outer_folds, str)
            else f"each of {options.outer_folds} outer folds, balanced on {balance}"
        )
        return f"The whole recipe was repeated without {how}{families} (seed {options.seed}), then run on everyone."
    how = "listed in advance" if options.test_ids else f"drawn at random, balanced on {balance}"
    return (
        f"{len(study.tested.people):,} people were held out for testing, {how}{families} (seed {options.seed}). "
        "Principal components, allele frequencies, variant selection and weights came from the training people alone."
    )


def _evaluation(study: TrainingStudy) -> str:
    text = "AUCs and their paired differences have DeLong intervals. "
    if study.fold_names or study.tested is None:
        text = (
            "AUCs were computed within folds and averaged. Their DeLong variances, and those of the other measures, "
            "were multiplied by 1 + K/(K − 1) because K folds share training people (Nadeau and Bengio). "
        )
    text += "Calibration curves are natural cubic splines of the predicted log-odds. "
    if study.options.prevalence is not None:
        text += (
            "Absolute risks shift the log-odds so that their population mean is the stated prevalence; predictive "
            "values, net benefit and liability-scale R² (Lee et al., 2012) use that prevalence."
        )
    return text.strip()
