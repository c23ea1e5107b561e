"""The methods paragraphs of a training report, written from what was actually done."""

from genorisk.fitting.fit import Fit
from genorisk.fitting.methods.registry import METHODS
from genorisk.outcomes.predictions import MODEL
from genorisk.report import cohort_wording
from genorisk.report.findings import Findings, adjustment_sentences
from genorisk.report.outcomes import parts_for
from genorisk.report.outside_wording import outside_methods
from genorisk.report.wording import listed
from genorisk.studies.training import TrainingStudy

_TO_ADD = (
    "For TRIPOD+AI and the PRS reporting standard, add what the files cannot tell: the source, dates and eligibility "
    "criteria of the cohort; how the outcome and covariates were measured; the chip, genome build and any imputation; "
    "self-described ancestry; the intended use; and ethics, funding and data availability. These figures are an "
    "internal validation, and apply to people like these."
)


def training_methods(study: TrainingStudy, findings: Findings) -> list[list[str]]:
    """Each paragraph's sentences."""
    people = [
        *cohort_wording.people_methods(study.cleaned, study.options),
        cohort_wording.left_out_sentence(study.account),
        *cohort_wording.outcome_methods(study.options, study.cohort),
        *cohort_wording.ancestry_methods(study.options, study.confounding),
        *cohort_wording.faint_methods(study.confounding),
        *_split(study, findings),
    ]
    return [people, _fitting(study), _evaluation(study, findings) if findings.predicts else [], [_TO_ADD]]


def _fitting(study: TrainingStudy) -> list[str]:
    options, fit, found = study.options, study.fit, study.confounding
    adjusted = cohort_wording.adjusted_for(options, found)
    dropped = (
        f"Within each of {options.folds} cross-validation folds, and in the whole training set, variants were dropped"
    )
    sentences = [*cohort_wording.variant_methods(dropped, study.cohort, options, found), *outside_methods(study)]
    if fit.tuning.curve or not study.sources:
        sentences.append(_recipe(fit, bool(adjusted)))
    if adjusted:
        sentences.append(f"Unpenalised in every fit: {listed(adjusted)}.")
    if unused := [
        *options.adjust,
        *(["the principal components"] if found.components + found.faint_components else []),
    ]:
        sentences.append(f"The saved model does not predict from {listed(unused, 'or')}.")
    genotypes = study.cohort.genotypes
    coding = "Genotypes were dosages from 0 to 2" if genotypes.has_dosages else "Genotypes were coded 0, 1 or 2"
    if (study.cohort.eligible & genotypes.on("X")).any():
        coding += " (on X, males as 0 or 2, and a stray heterozygous call as 1)"
    fill = "what their two neighbours predict" if options.fill == "window" else "the training mean"
    limit = f", among models of at most {options.max_variants:,} variants" if options.max_variants else ""
    sentences += [
        *adjustment_sentences(found),
        f"{coding}, and missing calls took {fill}.",
        f"Settings were chosen by cross-validated log-likelihood{limit}.",
    ]
    if fit.own.n_variants and fit.recipe.rescaled:
        sentences.append(
            f"Out-of-fold scores then gave a factor on the weights ({fit.slope:.2f}), and the unpenalised weights."
        )
    elif fit.own.n_variants:
        sentences.append("The weights were not rescaled.")
    return sentences


def _recipe(fit: Fit, adjusted: bool) -> str:
    recipe, regression = fit.recipe, fit.outcome.regression
    scan = f"the score test of {regression}"
    if fit.outcome.kind == "binary" and not (adjusted or fit.outside or fit.sets.cohort.genotypes.has_dosages):
        scan = "the Cochran-Armitage trend test"
    sizes = [f"{size:,}" for size in recipe.settings.sizes]
    candidates = [f"the top {f'{sizes[0]} to {sizes[-1]}' if len(sizes) > 4 else listed(sizes, 'or')} by {scan}"]
    if not sizes:
        candidates = []
    if recipe.settings.genome_wide:
        candidates.append("all")
    if recipe.lists:
        topped_up = f", topped up to {recipe.own_candidates} by {scan}," if recipe.own_candidates else ""
        candidates = [f"the outside candidates{topped_up}"]
    if recipe.selector:
        return (
            f"From {candidates[0].rstrip(',')}, variants were selected by {recipe.selector} in each of five inner "
            f"folds. Those selected in at least {recipe.min_folds} were refitted by {recipe.name}."
        )
    if fit.choice:
        tried = [f"the lasso on {candidates[0]}"]
        if "genome-wide lasso" in fit.choice.candidates:
            tried.append("the lasso on all variants")
        tried.append(f"{METHODS['bayes'].description.format(regression=regression)} on all variants")
        results = ["None of them improved prediction out of fold.", "The best by out-of-fold scores was kept."]
        results.append("Their out-of-fold scores were stacked into one linear model.")
        return f"The candidates were {', and '.join(tried)}. {results[min(len(fit.choice.shares), 2)]}"
    method = recipe.method.description.format(regression=regression)
    return f"Of the variants that passed, {listed(candidates, 'or')} entered {method}."


def _split(study: TrainingStudy, findings: Findings) -> list[str]:
    options = study.options
    balance = f"{findings.words.subject} and ancestry" if study.confounding.components else findings.words.subject
    grouped = options.groups or (study.cleaned.kinship and study.cleaned.kinship.degree)
    rest = f"{', keeping families together' if grouped else ''} (seed {options.seed})"
    if study.tested is None:
        return [f"Nobody was held out. Folds were balanced on {balance}{rest}."]
    if study.fold_names:
        how = f"each of {options.outer_folds} outer folds, balanced on {balance}"
        if isinstance(options.outer_folds, str):
            how = f"each level of {options.outer_folds} in turn"
        return [f"The whole recipe was repeated without {how}{rest}, then run on everyone."]
    how = "listed in advance" if options.test_ids else f"drawn at random and balanced on {balance}"
    sentences = [
        f"{len(study.tested.people):,} people were held out for testing, {how}{rest}.",
        "Everything in the tested model came from the training people alone.",
    ]
    if study.saved is not study.fit:
        sentences.append("The whole recipe was then run again on everyone, to make the saved model.")
    return sentences


def _evaluation(study: TrainingStudy, findings: Findings) -> list[str]:
    judged, request = study.tested or study.out_of_fold, study.fit.request
    sentences = parts_for(study.cohort.outcome).methods(findings, judged, request)
    people = study.fit.modelled(MODEL, judged.people, judged.score)
    sentences += cohort_wording.risk_methods(study.fit.calibrations[MODEL], people, request)
    if judged.inflation > 1:
        sentences.append(cohort_wording.FOLDS_SHARE_PEOPLE)
    return [*sentences, *cohort_wording.related_methods(judged)]
