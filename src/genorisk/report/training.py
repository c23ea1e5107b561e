"""The report of `train`."""

from collections.abc import Sequence

import polars as pl

from genorisk.fitting.predicting import predict_people
from genorisk.genotypes.sums import importance
from genorisk.model import RiskModel
from genorisk.outcomes.predictions import ADJUSTED_MODEL, MODEL
from genorisk.report import cohort_parts, evaluation_parts
from genorisk.report.document import Document, Part, Table, Text
from genorisk.report.methods import training_methods
from genorisk.report.tuning import tuning_parts
from genorisk.report.wording import plural, with_interval
from genorisk.studies.description import characteristics
from genorisk.studies.training import TrainingStudy

_VARIANTS_SHOWN, _ALL_SHOWN_UP_TO = 25, 100


def training_report(
    study: TrainingStudy, verdict: list[str], genotypes: Sequence[str], variants: pl.DataFrame | None = None
) -> Document:
    """`variants` stands in for the model's own table, to add genes."""
    cohort, metrics, options, sets = study.cohort, study.as_json(), study.options, study.fit.sets
    groups = {"analysed": sets.people}
    if study.tested and not study.fold_names:
        groups = {"training": sets.people, "test": study.tested.people}
    statuses = {name.capitalize(): cohort.outcome.take(people) for name, people in groups.items()}
    described = [*options.covariates, *options.adjust, *filter(None, [options.by])]
    sections: dict[str, list[Part]] = {
        "People and variants": [
            *cohort_parts.flow(
                metrics, statuses, " in the training set; each fold repeats these steps on its own people"
            ),
            *([cohort_parts.characteristics_table(characteristics(cohort, groups, described))] if described else []),
        ],
        "Accuracy": _accuracy(study),
        "Subgroups": evaluation_parts.subgroup_parts(options.by, study.subgroups)
        if study.subgroups and options.by
        else [],
        "Ancestry": cohort_parts.ancestry_parts(sets.ancestry, sets.people, sets.outcome, metrics["ancestry"]),
        "Tuning": tuning_parts(study.fit, metrics["cv"]),
        "The model": model_parts(study.model, variants),
        "Methods": [Text(paragraph) for paragraph in training_methods(study)],
        "To reproduce": cohort_parts.reproduction("train", genotypes, options),
    }
    return Document(f"Risk model for {cohort.trait}", verdict, metrics["cautions"], sections)


def _accuracy(study: TrainingStudy) -> list[Part]:
    design, tested = study.fit.sets.design, study.tested
    adjusted = design.adjusts
    people = (
        "cross-validation (optimistic)" if tested is None else "the outer folds" if study.fold_names else "the test set"
    )
    calibrations = {
        name: {"test": study.evaluation.tables[name]} if tested else {}
        for name in ["calibration", *["calibration_adjusted"] * adjusted]
    }
    for name, curves in _training_calibration(study).items():
        if name in calibrations:
            calibrations[name] |= curves
    scale = "study probability" if study.options.prevalence is None else "absolute risk"
    folds = [
        [
            name,
            f"{fold['cases']:,}",
            f"{fold['controls']:,}",
            with_interval(fold, "auc"),
            with_interval(fold, "calibration_intercept", ".2f"),
        ]
        for name, fold in study.as_json()["outer_folds"].items()
        if fold
    ]
    return [
        *evaluation_parts.accuracy_tables(study.evaluation.as_json(), people, adjusted),
        *evaluation_parts.curve_figures(study.evaluation, calibrations, scale),
        Table("Each outer fold.", ["Fold", "Cases", "Controls", "AUC", "Calibration intercept"], folds),
    ]


def _training_calibration(study: TrainingStudy) -> dict[str, dict[str, pl.DataFrame]]:
    """The training people's curves, to set beside the test's. The gap between the two is overfitting."""
    measures = study.cohort.outcome.measures
    views = {
        "training, out of fold": study.out_of_fold,
        "training, in sample": predict_people(study.fit, study.fit.sets.people),
    }
    return {
        name: {view: measures.calibration_curve(predictions, which) for view, predictions in views.items()}
        for name, which in (("calibration", MODEL), ("calibration_adjusted", ADJUSTED_MODEL))
    }


def model_parts(model: RiskModel, annotated: pl.DataFrame | None = None) -> list[Part]:
    share = importance(model.variants["weight"].to_numpy(), model.variants["frequency"].to_numpy())
    variants = (
        (model.variants if annotated is None else annotated)
        .with_columns(share=share)
        .sort("share", descending=True, maintain_order=True)
    )
    extras = [name for name in ("inclusion", "gene", "region") if name in variants.columns]
    shown = variants.head(_VARIANTS_SHOWN if len(variants) > _ALL_SHOWN_UP_TO else _ALL_SHOWN_UP_TO)
    rows = [
        [
            v["id"],
            f"{v['chrom']}:{v['pos']:,}" if v["pos"] else "–",
            v["allele"][:12],
            v["other"][:12],
            f"{v['frequency']:.3f}",
            f"{v['weight']:+.4f}",
            f"{v['share']:.1%}",
            *(f"{v[name]:.2f}" if name == "inclusion" else (v[name] or "–")[:30] for name in extras),
        ]
        for v in shown.iter_rows(named=True)
    ]
    references = [f"{c.name}={c.levels[0]}" for c in model.covariates if c.levels]
    extent = f"The {_VARIANTS_SHOWN} that matter most of the" if len(variants) > len(shown) else "The"
    return [
        Text(
            "The log-odds of being a case in this study is the intercept, plus each covariate term times its weight, "
            "plus the score. The score is the sum over variants of weight × (copies of the counted allele − 2 × "
            f"frequency), and a missing call adds nothing. "
            f"Cases were {getattr(model.calibration, 'case_fraction', 0):.1%} of the training "
            "people, so this probability is not a population risk."
        ),
        Table(
            "Unpenalised weights, in log-odds." + f" Reference levels: {', '.join(references)}." * bool(references),
            ["Term", "Weight"],
            [[name, f"{weight:+.4g}"] for name, weight in ({"intercept": model.intercept} | model.terms).items()],
        ),
        Table(
            f"{extent} model's {plural(len(variants), 'variant')}, with their share of the score. figures/variants.tsv "
            "lists all.",
            ["Variant", "Position", "Counted", "Other", "Frequency", "Weight", "Share", *map(str.capitalize, extras)],
            rows,
            "variants",
            variants,
        ),
    ]
