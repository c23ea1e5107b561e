"""The methods paragraphs of a training report, written from what was actually done."""

from genorisk.fitting.fit import Fit
from genorisk.fitting.methods.registry import METHODS
from genorisk.report.cohort_parts import adjusted_for, quality_methods, related_methods, variant_methods
from genorisk.studies.training import TrainingStudy


def training_methods(study: TrainingStudy) -> list[str]:
    options, ancestry = study.options, study.confounding.as_json()
    adjusted = adjusted_for(options, ancestry)
    fill = "what their two neighbours predict" if options.fill == "window" else "the training mean"
    scaling = (
        f"Out-of-fold scores then gave a factor on the weights ({study.fit.slope:.2f}), the intercept and any "
        "covariate weights."
        if study.fit.recipe.rescaled
        else "The weights were not rescaled."
    )
    fitting = (
        f"Within each of {options.folds} cross-validation folds, and again in the whole training set, variants were "
        f"dropped for {variant_methods(options, ancestry)}. {_recipe(study.fit, adjusted)} "
        + f"Unpenalised in every fit: {adjusted}. "
        * bool(adjusted)
        + f"Genotypes were coded 0, 1 or 2 (on X, males as 0 or 2, and a stray heterozygous call as 1), and "
        f"missing calls took {fill}. Settings were "
        "chosen by "
        + "cross-validated log-likelihood"
        + f", among models of at most {options.max_variants} variants" * bool(options.max_variants)
        + f". {scaling} Principal components and design variables do not enter the saved model's predictions."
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


def _recipe(fit: Fit, adjusted: str) -> str:
    recipe, regression = fit.recipe, fit.outcome.regression
    scan = (
        "the logistic score test"
        if adjusted or fit.sets.cohort.genotypes.has_dosages
        else "the Cochran-Armitage trend test"
    )
    sizes = recipe.settings.sizes
    listed = f"{sizes[0]:,} to {sizes[-1]:,}" if len(sizes) > 4 else " or ".join(f"{size:,}" for size in sizes)
    candidates = [f"the top {listed} by {scan}"] * bool(sizes) + ["all of them"] * recipe.settings.genome_wide
    if recipe.lists:
        candidates = [
            "the outside candidates" + f", topped up to {recipe.own_candidates} by {scan}" * bool(recipe.own_candidates)
        ]
    if recipe.selector:
        return (
            f"From {candidates[0]}, variants were selected by {recipe.selector} in each of five inner folds. Those "
            f"selected in at least {recipe.min_folds} were refitted by {recipe.name}."
        )
    if "choice" in fit.details:
        return (
            f"The candidates were the lasso on {candidates[0]}, "
            + "the lasso on all variants, " * ("genome-wide lasso" in fit.details["choice"]["candidates"])
            + f"and {METHODS['bayes'].description.format(regression=regression)} on all variants. "
            "Their out-of-fold scores were stacked into one "
            "linear model."
        )
    return f"Of the rest, {' or '.join(candidates)} entered {recipe.method.description.format(regression=regression)}."


def _split(study: TrainingStudy) -> str:
    options = study.options
    balance = "status" + " and ancestry" * bool(study.confounding.components)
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
    text += related_methods(study.tested or study.out_of_fold)
    text += "Calibration curves are natural cubic splines of the predicted log-odds. "
    if study.options.prevalence is not None:
        text += (
            "Absolute risks shift the log-odds so that their population mean is the stated prevalence; predictive "
            "values, net benefit and liability-scale R² (Lee et al., 2012) use that prevalence."
        )
    return text.strip()
