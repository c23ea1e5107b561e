"""The report of `validate`."""

from collections.abc import Sequence

import polars as pl
from matplotlib.axes import Axes

from genorisk.errors import people_text
from genorisk.outcomes.predictions import MODEL
from genorisk.report import cohort_parts, evaluation_parts
from genorisk.report.document import BLUE, GREY, ORANGE, Details, Document, Figure, Part, Table, Text, paragraph
from genorisk.report.findings import Findings
from genorisk.report.outcomes import parts_for
from genorisk.report.validation_methods import validation_methods
from genorisk.report.validation_wording import validation_findings
from genorisk.report.wording import interval, number, opening
from genorisk.studies.description import characteristics
from genorisk.studies.validation.judging import Validation

_VARIANTS_SHOWN = 15
_MOST_POINTS = 2000
_OF_CALIBRATION = ("calibration_intercept", "calibration_ratio", "calibration_slope", "brier", "rmse")


def validation_report(
    study: Validation, verdict: list[str], training: pl.DataFrame | None, inputs: Sequence[str]
) -> Document:
    """`training` is the training cohort's table of characteristics, if its record was at hand."""
    external, cohort, options = study.external, study.cohort, study.external.options
    findings, subgroups = validation_findings(study), []
    if options.by:
        subgroups = evaluation_parts.subgroup_parts(cohort, options.by, study.subgroups, study.tested, findings)
    sections: dict[str, list[Part]] = {
        "Accuracy": _accuracy(study, findings),
        "Calibration": _calibration(study),
        "Subgroups": subgroups,
        "The score's variants": _variants(study),
        "The two cohorts" if study.model.calibration else "The cohort": _contrast(study, training),
        "People and variants": cohort_parts.flow(external.account, {"Validated on": external.outcome}),
        "Ancestry within this cohort": cohort_parts.ancestry_parts(
            cohort, external.people, external.ancestry, external.confounding, [options.by, *options.adjust]
        ),
        "Methods": [paragraph(sentences) for sentences in validation_methods(study, findings)],
        "To reproduce": cohort_parts.reproduction("validate", inputs, options),
    }
    return Document(f"External validation for {cohort.trait}", verdict, cohort.ledger.cautions, sections)


def _accuracy(study: Validation, findings: Findings) -> list[Part]:
    if not findings.predicts:
        return []
    own = parts_for(study.cohort.outcome)
    return [
        *evaluation_parts.summary_tables(findings, "this cohort", study.tested),
        *own.figures(findings, study.tested),
        *_beside_internal(study, findings),
        Details("Every measure", evaluation_parts.every_measure(findings)),
        *own.further(findings, study.tested, study.request),
    ]


def _beside_internal(study: Validation, findings: Findings) -> list[Part]:
    evaluation, words, name = study.evaluation, findings.words, study.evaluation.test.name
    pairs = [(words.headline, study.internal("test", name), evaluation.test.headline, ".3f")]
    if findings.has_score:
        effects = study.internal("gain", f"{evaluation.effect.name}_per_sd"), evaluation.effect.per_sd
        pairs += [
            (f"Genetic gain in {words.headline}", study.internal("gain", name), evaluation.gain.headline, "+.3f"),
            (opening(words.effect), *effects, words.effect_form(effects)),
        ]
    slopes = study.internal("test", "calibration_slope"), evaluation.test.calibration_slope
    rows = [
        [label, interval(internal, form), interval(external, form)]
        for label, internal, external, form in [*pairs, ("Calibration slope", *slopes, ".2f")]
        if internal.defined
    ]
    caption = "The model's own test beside this one, with 95% intervals."
    if study.refitted:
        caption += " The internal figures are those of the version before it was refitted on everyone."
    return [Table(caption, ["Measure", "Internal", "External"], rows)]


def _calibration(study: Validation) -> list[Part]:
    if not study.model.calibration:
        return [
            Text("A score alone has no intercept or scale, and so no predictions whose calibration could be judged.")
        ]
    outcome, views = study.tested.outcome, {"as it stands": (study.tested, study.evaluation.test)}
    parts: list[Part] = []
    if study.shifted:
        views["at this case fraction"] = study.shifted.tested, study.shifted.accuracy
        parts.append(
            Text(
                f"Cases are {outcome.cases.mean():.1%} of this cohort and were {study.training_case_fraction:.1%} of "
                "the training set. That alone shifts every log-odds by the same amount, which the figures at this "
                "case fraction allow for."
            )
        )
    if study.recalibration:
        views["recalibrated, out of fold"] = study.recalibration.tested, study.recalibration.accuracy
    accuracies = [accuracy for _, accuracy in views.values()]
    measured = [name for name, estimate in study.evaluation.test.estimates.items() if estimate.defined]
    rows = [evaluation_parts.measure_row(outcome, name, accuracies) for name in _OF_CALIBRATION if name in measured]
    curves = {name: outcome.measures.calibration_curve(predictions, MODEL) for name, (predictions, _) in views.items()}
    return [
        *parts,
        Table("Calibration, with 95% intervals.", ["Measure", *map(opening, views)], rows),
        *parts_for(outcome).calibration("calibration", "Calibration", curves, "predictions"),
    ]


def _variants(study: Validation) -> list[Part]:
    if not len(variants := study.variants):
        return []
    fates = variants.group_by("source", "outcome").agg(pl.len(), pl.sum("share"))
    fates = fates.sort(pl.col("source") != "typed", "source", "outcome")
    leading = variants.sort("share", descending=True, maintain_order=True).head(_VARIANTS_SHOWN)
    shown = {"r2": "Estimated r²", "frequency": "Frequency in training", "external_frequency": "Frequency here"}
    shown = {name: label for name, label in shown.items() if name in leading and leading[name].is_not_null().any()}
    rows = [
        [
            v["id"] if v["id"] != "." else f"{v['chrom']}:{v['pos']:,}",
            v["source"],
            f"{v['share']:.1%}",
            *(number(v[name], ".2f") for name in shown),
        ]
        for v in leading.iter_rows(named=True)
    ]
    return [
        Text(
            f"On average a person's genotypes supply {study.sources.mean_coverage:.0%} of the score. A lost variant "
            "adds the same to everyone."
        ),
        Table(
            "What became of the score's variants.",
            ["Outcome", "Variants", "Share of the score"],
            [
                [opening(source if outcome == source else f"{source}: {outcome}"), f"{count:,}", f"{share:.1%}"]
                for source, outcome, count, share in fates.iter_rows()
            ],
        ),
        Details(
            "The variants that matter most",
            [
                Table(
                    "By share of the score. variants.tsv lists all.",
                    ["Variant", "Source", "Share", *shown.values()],
                    rows,
                )
            ],
        ),
    ]


def _contrast(study: Validation, training: pl.DataFrame | None) -> list[Part]:
    options, contrast = study.external.options, study.contrast
    names = [covariate.name for covariate in study.external.design.covariates]
    table = characteristics(study.cohort, {"external": study.external.people}, [*names, *options.adjust])
    text = "The training cohort's covariates are known only while the model lies in its run folder. "
    if training is not None and training.width:
        table = training.join(table, on="Characteristic", how="full", coalesce=True, maintain_order="left_right")
        table, text = table.fill_null("–"), ""
    if contrast is None:
        text += "Ancestry could not be compared with the training cohort's: too few of its ancestry variants are here."
    else:
        text += f"Fst between the cohorts is {contrast.fst:.4f}, from {contrast.variants:,} independent variants. "
        text += (
            "Those are too few to place each person on the training cohort's axes."
            if contrast.outliers is None
            else f"{people_text(contrast.outliers, 'lie')} outside the training cohort's range of ancestry."
        )
    if not study.model.calibration:
        text = "A score alone says nothing of its own cohort's covariates or ancestry."
    parts: list[Part] = [Text(text), cohort_parts.characteristics_table(table)]
    both = study.variants.select("id", "source", "share", "frequency", "external_frequency").drop_nulls()
    if len(both):
        caption = "Frequencies of the score's variants"
        if len(both) > _MOST_POINTS:
            caption += f", the {_MOST_POINTS:,} largest"
        leading = both.sort("share", descending=True, maintain_order=True).head(_MOST_POINTS)
        parts.append(Figure("frequencies", f"{caption}. Points off the diagonal differ.", leading, _draw_frequencies))
    return parts


def _draw_frequencies(axes: Axes, data: pl.DataFrame) -> None:
    axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.7)
    for source, colour, marker in (("imputed", ORANGE, "^"), ("typed", BLUE, "o")):
        if len(part := data.filter(pl.col("source") == source)):
            axes.plot(part["frequency"], part["external_frequency"], marker, color=colour, markersize=3, label=source)
    axes.set(xlabel="Frequency in training", ylabel="Frequency in this cohort", xlim=(0, 1), ylim=(0, 1))
    axes.legend(loc="upper left")
