"""What a reader of a trained model must be told, beside its figures."""

import numpy as np

from genorisk.cohort.cleaning import Cleaned
from genorisk.cohort.x_chromosome import sex_of
from genorisk.errors import examples, people_text
from genorisk.fitting.fit import Fit
from genorisk.ledger import Ledger
from genorisk.outcomes.evaluation import Evaluation
from genorisk.outcomes.predictions import MODEL, Predictions

FEW_TO_JUDGE = 50
_TOO_WIDE = {"auc": 0.1, "c_index": 0.1, "r2": 0.2}  # A 95% interval that is wider than this concludes little.
_FEW_FAMILIES = 10
_OVERFITTED = 0.7


def training_remarks(
    cleaned: Cleaned, fit: Fit, saved: Fit, tested: Predictions | None, evaluation: Evaluation
) -> Ledger:
    remarks, sets = Ledger(), fit.sets
    for each in (fit, saved):
        remarks.extend(fit_remarks(each))
    if outliers := cleaned.quality.heterozygosity_outliers(sets.people, sets.ancestry.components[sets.people]).sum():
        remarks.note(
            f"In the training set, {people_text(outliers, 'have')} unusual heterozygosity. "
            "The keep list that qc writes leaves them out."
        )
    shown = tested.people if tested else sets.people
    people = fit.modelled(MODEL, shown, np.zeros(len(shown)))
    remarks.extend(Ledger(notes=fit.calibrations[MODEL].notes(people, fit.request)))
    remarks.extend(Ledger(cautions=sets.cohort.outcome.take(sets.people).cautions()))
    if tested is None:
        remarks.caution("Nobody was held out, so there is no test. The cross-validation figures are optimistic.")
        return remarks
    remarks.extend(Ledger(cautions=tested.outcome.measures.cautions(evaluation.test, evaluation.effect)))
    headline = evaluation.test.headline
    imprecise = tested.outcome.fewest < FEW_TO_JUDGE or headline.high - headline.low > _TOO_WIDE[evaluation.test.name]
    if imprecise and not tested.fold.any():
        remarks.caution(
            f"The test set ({tested.outcome.describe()}) is too small to conclude much from. "
            "--outer-folds 5 tests on everyone."
        )
    if tested.families.any_related and tested.families.effective_number < _FEW_FAMILIES:
        remarks.caution("The test people come from very few families or groups, so the intervals are wide.")
    if saved is not fit:
        remarks.caution(
            "The saved model was refitted on everyone (--refit). The test figures are those of the model fitted "
            "before that, without the test people."
        )
    return remarks


def fit_remarks(fit: Fit) -> Ledger:
    remarks, sets, details = Ledger(), fit.sets, fit.tuning.best.final.details
    null, design = sets.nulls[-1].fit, sets.design
    redundant = [term for term, used in zip(design.terms[: design.n_named], null.used, strict=False) if not used]
    redundant += [covariate.name for covariate in design.covariates if not covariate.terms]
    if redundant:
        remarks.note(f"Constant, or determined by other columns, and so given no weight: {', '.join(redundant)}.")
    if null.separated:
        remarks.note(
            "Some covariate values occur only in cases or only in controls. A weak ridge keeps their weights finite."
        )
    if details.get("separation"):
        remarks.note("Some variants separate cases from controls. A weak ridge keeps the weights finite.")
    if fit.tuning.stalled:
        remarks.note(
            f"On {fit.tuning.stalled} of the lasso's paths one λ did not converge in some fold, so the path ends there."
        )
    if unused := [score.name for score, factor in fit.outside if not factor]:
        remarks.note(f"Showed no effect of their own here, and so were given no weight: {examples(unused)}.")
    if "bayes" in details and not details["bayes"]["converged"]:
        remarks.caution(
            f"The Bayesian regression had not settled after {details['bayes']['passes']} passes. Its test figures "
            "stand, but its inclusion probabilities and heritability should not be quoted."
        )
    if not fit.recipe.rescaled and fit.out_of_fold_slope < _OVERFITTED:
        remarks.caution(
            "The weights are overfitted, so the predictions are too extreme. --calibration always shrinks them."
        )
    on_x = fit.own.variants["chrom"].is_in(["X", "XY"]).sum()
    if on_x and np.isin(sex_of(sets.cohort.genotypes)[sets.people], (1, 2)).mean() < 0.5:
        remarks.caution(
            f"The score has {on_x:,} X variants, but most people's sex is unknown. Faulty calls in males cannot be "
            "found, and would predict sex. State sex in the .fam or .psam, or --exclude X."
        )
    return remarks
