"""What each command concludes. Terminal and report say the same."""

from genorisk.fitting.fit import Fit
from genorisk.report.cohort_wording import structure_sentences
from genorisk.report.findings import NOTHING_CHOSEN, Findings, adjustment_sentences
from genorisk.report.outside_wording import gwas_findings
from genorisk.report.vocabulary import VOCABULARY
from genorisk.report.wording import interval, listed, plural
from genorisk.studies.comparison import Comparison
from genorisk.studies.quality import QualityStudy
from genorisk.studies.scanning import ScanStudy
from genorisk.studies.training import TrainingStudy

_MOST_NAMED = 5


def training_findings(study: TrainingStudy) -> Findings:
    has_covariates = bool(study.fit.sets.design.covariates)
    outside = "published scores"
    if study.gwas:
        outside = "GWAS results" if len(study.gwas) == len(study.sources) else "published scores and GWAS results"
    return Findings(
        study.cohort.outcome, study.evaluation, study.confounding, has_covariates, external=False, outside=outside
    )


def training_verdict(study: TrainingStudy) -> list[str]:
    findings, test = training_findings(study), study.evaluation.test
    lines = [*(" ".join(gwas_findings(gwas)) for gwas in study.gwas), *_models(study)]
    name = findings.words.owned_headline
    if study.tested is None:
        if findings.predicts:
            lines.append(f"Cross-validated {name} {study.cv_headline:z.3f} (optimistic).")
        lines += adjustment_sentences(study.confounding)
        return lines if study.model.n_variants else [*lines, NOTHING_CHOSEN]
    headline = interval(test.headline, label="95% CI ")
    if not findings.predicts:
        lines.append("It has no covariates either, so it predicts the same for everyone.")
    elif study.fold_names:
        lines.append(
            f"In nested cross-validation of {test.n:,} people, models made the same way have {name} "
            f"{headline}{findings.against_baseline()}."
        )
    else:
        whose = "its" if study.saved is study.fit else "the tested model's"
        lines.append(f"In {test.n:,} held-out people {whose} {name} is {headline}{findings.against_baseline()}.")
    return [*lines, *findings.at_horizon(study.tested.horizon), *findings.sentences()]


def _models(study: TrainingStudy) -> list[str]:
    """Each size belongs to one model: after a refit, the one that was tested is not the one that is saved."""
    if study.fold_names:
        return [f"The saved model, fitted on everyone, {_uses(study.saved)}."]
    if study.saved is study.fit:
        return [f"The model {_uses(study.fit)}."]
    return [
        f"The saved model was refitted on everyone, and so has no test of its own. It {_uses(study.saved)}.",
        f"The tested model, fitted without the test people, {_uses(study.fit)}.",
    ]


def _uses(fit: Fit) -> str:
    own, outside = fit.own.n_variants, [score.name for score, factor in fit.outside if factor]
    method = fit.recipe.name
    if fit.choice:
        shares = fit.choice.shares
        method = ", ".join(name if share == 1 else f"{share:.0%} {name}" for name, share in shares.items())
    top = fit.tuning.best.settings.get("top")
    origin = f"{method}, from the top {top:,}" if isinstance(top, int) else method
    if len(outside) > _MOST_NAMED:
        outside = [f"{len(outside):,} outside scores"]
    if outside:
        added = f"{own:,} chosen in this cohort ({origin})" if own else "none chosen in this cohort"
        return f"uses {plural(fit.whole_score().n_variants, 'variant')}: those of {listed(outside)}, and {added}"
    return f"uses {plural(own, 'variant')} ({origin})" if own else "uses no variants"


def comparison_verdict(comparison: Comparison) -> list[str]:
    first = f"Of {len(comparison.entries):,} models, cross-validation recommends: {comparison.recommended.name}."
    lines, external = [first, *training_verdict(comparison.study)], comparison.external
    if external and (headline := external.headlines[comparison.best]).defined:
        name = VOCABULARY[comparison.study.cohort.outcome.kind].owned_headline
        lines.append(
            f"In {external.n:,} people of the external cohort the saved model's {name} is "
            f"{interval(headline, label='95% CI ')}."
        )
    return lines


def quality_verdict(study: QualityStudy) -> list[str]:
    account, flagged = study.account, study.flagged
    checks = {
        "sex": (study.sex_checked, flagged["sex_mismatch"]),
        "heterozygosity": (study.heterozygosity_checked, flagged["heterozygosity_outlier"]),
        "ancestry": (study.has_majority and study.confounding.components > 0, flagged["ancestry_outlier"]),
    }
    counts = [f"{count:,} for {name}" for name, (checked, count) in checks.items() if checked]
    lines = [
        f"{study.kept.sum():,} of {account.people_read:,} people and {account.variants_passed:,} of "
        f"{account.variants_read:,} variants pass QC."
    ]
    if counts:
        lines.append(f"Flagged: {listed(counts)}.")
    if not study.sex_checked:
        lines.append("Sex was not checked: that takes variants on X, and a stated sex.")
    if study.options.hwe > 0 and study.cleaned.cohort.outcome.cases[study.kept].all():
        lines.append("Hardy-Weinberg equilibrium was not checked: it is tested in controls, and everyone is a case.")
    lines += structure_sentences(study.confounding)
    if not study.has_majority:
        lines.append("No one ancestry has a clear majority, so nobody is flagged for theirs.")
    return lines


def scan_verdict(study: ScanStudy) -> list[str]:
    lines = [
        f"Of {study.account.variants_passed:,} variants tested in {study.outcome.describe()}, the number with "
        f"p < 5e-8 is {study.genome_wide_significant:,}."
    ]
    if study.association.inflation is not None:
        lines.append(f"The genomic inflation factor is {study.association.inflation:.3f}.")
    return [*lines, *structure_sentences(study.confounding), *adjustment_sentences(study.confounding)]
