"""The report of `validate`."""

from collections.abc import Sequence

import polars as pl
from matplotlib.axes import Axes

from genorisk.errors import people_text
from genorisk.outcomes.binary.curves import calibration_curve
from genorisk.outcomes.predictions import MODEL
from genorisk.report import cohort_parts, evaluation_parts
from genorisk.report.document import BLUE, GREY, ORANGE, Document, Figure, Part, Table, Text
from genorisk.report.validation_methods import validation_methods
from genorisk.report.wording import Figures, with_interval
from genorisk.studies.description import characteristics
from genorisk.studies.validation.judging import Validation

_VARIANTS_SHOWN = 15
_MOST_POINTS = 2000
_SIDE_BY_SIDE = [
    ("AUC", "test", "auc", ".3f"),
    ("AUC of the baseline", "baseline", "auc", ".3f"),
    ("Genetic gain in AUC", "gain", "auc", "+.3f"),
    ("Odds ratio per SD of the score", "gain", "odds_ratio_per_sd", ".2f"),
    ("Calibration slope", "test", "calibration_slope", ".2f"),
]
_CALIBRATION = {
    "calibration_intercept": ("Intercept (ideal 0)", "+.2f"),
    "calibration_slope": ("Slope (ideal 1)", ".2f"),
    "brier": ("Brier score", ".4f"),
}


def validation_report(
    study: Validation, verdict: list[str], training: pl.DataFrame | None, inputs: Sequence[str]
) -> Document:
    """`training` is the training cohort's table of characteristics, if its record was at hand."""
    external, metrics, options = study.external, study.as_json(), study.external.options
    scale = "study probability" if options.prevalence is None else "absolute risk"
    sections: dict[str, list[Part]] = {
        "Accuracy": [
            *_beside_internal(metrics),
            *evaluation_parts.accuracy_tables(study.evaluation.as_json(), "this cohort", external.design.adjusts),
            *evaluation_parts.curve_figures(study.evaluation, {}, scale),
        ],
        "Calibration": _calibration(study),
        "Subgroups": evaluation_parts.subgroup_parts(options.by, study.subgroups) if options.by else [],
        "Typed, imputed and lost": _variants(study.variants, metrics["score"]),
        "The two cohorts": _contrast(study, training),
        "People and variants": cohort_parts.flow(metrics, {"Validated on": external.outcome}),
        "Ancestry within this cohort": cohort_parts.ancestry_parts(
            external.ancestry, external.people, external.outcome, metrics["ancestry"]
        ),
        "Methods": [Text(paragraph) for paragraph in validation_methods(study)],
        "To reproduce": cohort_parts.reproduction("validate", inputs, options),
    }
    return Document(f"External validation for {study.cohort.trait}", verdict, metrics["cautions"], sections)


def _beside_internal(metrics: Figures) -> list[Part]:
    internal = metrics["internal"]
    if not (internal and internal.get("test")):
        return []
    sides = (internal, metrics)
    rows = [["Cases / controls", *(f"{side['test']['cases']:,} / {side['test']['controls']:,}" for side in sides)]]
    for label, part, name, form in _SIDE_BY_SIDE:
        rows.append([label, *(with_interval(side.get(part), name, form) for side in sides)])
    return [
        Table("The model's own test beside this one, with 95% intervals.", ["Measure", "Internal", "External"], rows)
    ]


def _calibration(study: Validation) -> list[Part]:
    if study.shifted is None:
        return [Text("A published score has no intercept, and so no probabilities whose calibration could be judged.")]
    metrics = study.as_json()
    views = {
        "as it stands": (study.tested, metrics["test"]),
        "at this case fraction": (study.shifted.tested, metrics["at_this_case_fraction"]),
    }
    if study.recalibration:
        views["recalibrated, out of fold"] = study.recalibration.tested, study.recalibration.as_json()
    rows = [
        [name.capitalize(), *(with_interval(figures, measure, form) for measure, (_, form) in _CALIBRATION.items())]
        for name, (_, figures) in views.items()
    ]
    cases = metrics["case_fraction"]
    parts: list[Part] = [
        Text(
            f"Cases are {cases['external']:.1%} of this cohort and were {cases['training']:.1%} of the training set. "
            "That alone shifts every log-odds by the same amount, which the second row allows for."
        ),
        Table(
            "Calibration, with 95% intervals.", ["Predictions", *(label for label, _ in _CALIBRATION.values())], rows
        ),
    ]
    curves = {name: calibration_curve(predictions, MODEL) for name, (predictions, _) in views.items()}
    if len(data := evaluation_parts.stacked(curves, "predictions")):
        caption = "Calibration: splines with their 95% bands. The diagonal is perfect."
        parts.append(Figure("calibration", caption, data, evaluation_parts.draw_calibration))
    return parts


def _variants(variants: pl.DataFrame, score: Figures) -> list[Part]:
    if not len(variants):
        return []
    fates = variants.group_by("source", "outcome").agg(pl.len(), pl.sum("share"))
    fates = fates.sort(pl.col("source") != "typed", "source", "outcome")
    leading = variants.sort("share", descending=True, maintain_order=True).head(_VARIANTS_SHOWN)

    def number(value: float | None) -> str:
        return "–" if value is None else f"{value:.2f}"

    rows = [
        [
            v["id"] if v["id"] != "." else f"{v['chrom']}:{v['pos']:,}",
            v["source"],
            f"{v['share']:.1%}",
            *(number(v.get(name)) for name in ("r2", "frequency", "external_frequency")),
        ]
        for v in leading.iter_rows(named=True)
    ]
    return [
        Text(
            f"On average a person's genotypes supply {score['mean_coverage']:.0%} of the score. A lost variant adds "
            "the same to everyone."
        ),
        Table(
            "What became of the score's variants.",
            ["Outcome", "Variants", "Share of the score"],
            [
                [source.capitalize() + f": {outcome}" * (outcome != source), f"{count:,}", f"{share:.1%}"]
                for source, outcome, count, share in fates.iter_rows()
            ],
        ),
        Table(
            "The variants that matter most. variants.tsv lists all.",
            ["Variant", "Source", "Share", "Estimated r²", "Frequency in training", "Here"],
            rows,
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
        text += (
            f"Fst between the cohorts is {contrast['fst']:.4f}, from {contrast['variants']:,} independent variants. "
        )
        text += (
            "Those are too few to place each person on the training cohort's axes."
            if contrast["outliers"] is None
            else f"{people_text(contrast['outliers'], 'lie')} outside the training cohort's range of ancestry."
        )
    if not study.model.calibration:
        text = "A published score says nothing of its own cohort's covariates or ancestry."
    parts: list[Part] = [Text(text), cohort_parts.characteristics_table(table)]
    both = study.variants.select("id", "source", "share", "frequency", "external_frequency").drop_nulls()
    if len(both):
        caption = "Frequencies of the score's variants" + f", the {_MOST_POINTS:,} largest" * (len(both) > _MOST_POINTS)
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
