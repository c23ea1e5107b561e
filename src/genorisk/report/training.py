"""The report of `train`."""

from collections.abc import Sequence

import polars as pl

from genorisk.fitting.predicting import predict_people
from genorisk.outcomes.predictions import ADJUSTED_MODEL, MODEL
from genorisk.report import cohort_parts, evaluation_parts
from genorisk.report.document import Details, Document, Part, Table, Text, paragraph
from genorisk.report.findings import Findings
from genorisk.report.methods import training_methods
from genorisk.report.model_parts import model_parts
from genorisk.report.outcomes import parts_for
from genorisk.report.outside_parts import outside_parts
from genorisk.report.tuning import tuning_parts
from genorisk.report.verdicts import training_findings
from genorisk.report.wording import interval, listed
from genorisk.studies.training import TrainingStudy


def training_report(
    study: TrainingStudy, verdict: list[str], genotypes: Sequence[str], variants: pl.DataFrame | None = None
) -> Document:
    """`variants` stands in for the model's own table, to add genes."""
    cohort, options, sets, findings = study.cohort, study.options, study.fit.sets, training_findings(study)
    subgroups = []
    if options.by and study.tested:
        subgroups = evaluation_parts.subgroup_parts(cohort, options.by, study.subgroups, study.tested, findings)
    colouring = [options.by, *options.adjust]
    sections: dict[str, list[Part]] = {
        "Accuracy": _accuracy(study, findings),
        "Subgroups": subgroups,
        "The model": [*_refit_note(study), *model_parts(study.model, study.saved, variants)],
        "Outside evidence": outside_parts(study),
        "People and variants": _people(study),
        "Ancestry": cohort_parts.ancestry_parts(cohort, sets.people, sets.ancestry, study.confounding, colouring),
        "Tuning": tuning_parts(study, findings),
        "Methods": [paragraph(sentences) for sentences in training_methods(study, findings)],
        "To reproduce": cohort_parts.reproduction("train", genotypes, options),
    }
    return Document(f"{findings.words.title} for {cohort.trait}", verdict, cohort.ledger.cautions, sections)


def _refit_note(study: TrainingStudy) -> list[Part]:
    if study.saved is study.fit:
        return []
    return [Text("This is the saved model, refitted on everyone. The other sections describe the tested one.")]


def _people(study: TrainingStudy) -> list[Part]:
    cohort, options, groups = study.cohort, study.options, {"analysed": study.fit.sets.people}
    if study.tested and not study.fold_names:
        groups = {"training": study.fit.sets.people, "test": study.tested.people}
    outcomes = {name.capitalize(): cohort.outcome.take(people) for name, people in groups.items()}
    return [
        *cohort_parts.described(cohort, groups, [*options.covariates, *options.adjust, *filter(None, [options.by])]),
        *cohort_parts.flow(study.account, outcomes, " in the training set; each fold repeats this on its own people"),
    ]


def _accuracy(study: TrainingStudy, findings: Findings) -> list[Part]:
    if not findings.predicts:
        return []
    own, judged = parts_for(study.cohort.outcome), study.tested or study.out_of_fold
    people = "the outer folds" if study.fold_names else "the test set"
    if study.tested is None:
        people = "optimistic cross-validation"
    elif study.saved is not study.fit:
        people = "the test set, before the refit"
    curves = _calibration_curves(study)
    details = [*evaluation_parts.every_measure(findings), *_outer_folds(study, findings)]
    if findings.adjustments and findings.has_score:
        subject = f"Calibration with {listed(findings.adjustments)} added to the prediction"
        details += own.calibration("calibration_adjusted", subject, curves[ADJUSTED_MODEL], "people")
    return [
        *evaluation_parts.summary_tables(findings, people, judged),
        *own.figures(findings, judged),
        *own.calibration("calibration", "Calibration", curves[MODEL], "people"),
        Details("Every measure" if findings.has_score else "Each outer fold", details),
        *own.further(findings, judged, study.fit.request),
    ]


def _calibration_curves(study: TrainingStudy) -> dict[int, dict[str, pl.DataFrame]]:
    """The test people's curves beside the training people's. The gap between the two is overfitting."""
    measures, tables = study.cohort.outcome.measures, study.evaluation.tables
    views = {"training, out of fold": study.out_of_fold}
    if study.fit.own.n_variants:
        views["training, in sample"] = predict_people(study.fit, study.fit.sets.people)
    curves = {}
    for row, name in ((MODEL, "calibration"), (ADJUSTED_MODEL, "calibration_adjusted")):
        curves[row] = {"test": tables[name]} if study.tested else {}
        if row == MODEL or study.fit.sets.design.adjusts:
            curves[row] |= {view: measures.calibration_curve(people, row) for view, people in views.items()}
    return curves


def _outer_folds(study: TrainingStudy, findings: Findings) -> list[Part]:
    if study.tested is None:
        return []
    rows = [
        [
            f"{name}: {study.tested.outcome.take(study.tested.fold == study.fold_names.index(name)).describe()}",
            interval(fold.headline),
            interval(fold.calibration_slope, ".2f"),
        ]
        for name, fold in study.by_fold.items()
        if fold
    ]
    return [Table("Each outer fold.", ["Fold", findings.words.headline, "Calibration slope"], rows)]
