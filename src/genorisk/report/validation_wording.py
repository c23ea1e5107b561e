"""The verdict of `validate`, from its `metrics.json` alone."""

from genorisk.report.wording import Figures, gain_sentence, plural, with_interval


def validation_verdict(metrics: Figures, has_covariates: bool) -> list[str]:
    test, published = metrics["test"], metrics["method"] == "published"
    against = f", against {with_interval(metrics['baseline'], 'auc')} from the covariates alone" * has_covariates
    subject = "the model's AUC" if not published else "the AUC with the score" if has_covariates else "the score's AUC"
    internal = (metrics["internal"] or {}).get("test")
    gain = gain_sentence(metrics, has_covariates)
    return [
        f"In {test['n']:,} people of this cohort {subject} is {with_interval(test, 'auc', label='95% CI ')}{against}."
        + f" In its internal test it was {with_interval(internal, 'auc')}." * bool(internal),
        gain if metrics["gain"]["odds_ratio_per_sd"] is not None else "The score is the same for everyone.",
        *([] if published else _calibration_sentences(metrics)),
        *([_variants_sentence(metrics)] if metrics["n_variants"] else []),
        overlap_sentence(metrics["overlap"]),
    ]


def _calibration_sentences(metrics: Figures) -> list[str]:
    test, cases, recalibrated = metrics["test"], metrics["case_fraction"], metrics["recalibrated"]
    sentences = [
        f"The calibration slope is {with_interval(test, 'calibration_slope', '.2f')}. The intercept is "
        f"{with_interval(test, 'calibration_intercept', '+.2f')} as it stands, and "
        f"{with_interval(metrics['at_this_case_fraction'], 'calibration_intercept', '+.2f')} after allowing for "
        f"{cases['external']:.0%} cases here and {cases['training']:.0%} in training."
    ]
    if recalibrated:
        sentences.append(
            f"The recalibrated model has intercept {recalibrated['intercept']:+.2f} and slope "
            f"{recalibrated['slope']:.2f}. In people it was not recalibrated on, the Brier score goes from "
            f"{test['brier']:.4f} to {with_interval(recalibrated, 'brier', '.4f')}."
        )
    return sentences


def _variants_sentence(metrics: Figures) -> str:
    score = metrics["score"]
    typed, imputed, lost = (score[name] for name in ("typed", "imputed", "lost"))
    quality = "" if imputed["r2"] is None else f", estimated r² {imputed['r2']:.2f}"
    return (
        f"The score has {plural(metrics['n_variants'], 'variant')}: {typed['variants']:,} typed ({typed['share']:.1%} "
        f"of it), {imputed['variants']:,} imputed ({imputed['share']:.1%}{quality}) and {lost['variants']:,} lost "
        f"({lost['share']:.1%})."
    )


def overlap_sentence(overlap: Figures) -> str:
    same, related = overlap["same_people"], overlap["relatives"]
    if not overlap["checked"]:
        return (
            f"Overlap with the training cohort could not be checked ({overlap['why_not']}). Anyone in both inflates "
            "these figures." + (f" {same:,} people with the same ID and genotypes were left out." if same else "")
        )
    kin = {"first degree": "first-degree relatives", "second degree": "relatives to the second degree"}
    if overlap["detectable"] not in kin:
        return (
            f"By genotype, {same:,} people here are in the training cohort{', and were left out' * bool(same)}. "
            "The shared variants cannot tell its relatives from chance resemblance."
        )
    if same + related:
        return (
            f"Left out by genotype: {same:,} people of the training cohort, and {related:,} of its "
            f"{kin[overlap['detectable']]}."
        )
    return f"By genotype, this cohort has none of the training cohort's people or their {kin[overlap['detectable']]}."
