"""The report of `train`."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.ticker import NullFormatter, StrMethodFormatter

from genorisk.fitting.tuner import null_loglik
from genorisk.genotypes.sums import importance
from genorisk.model import RiskModel
from genorisk.report import cohort_parts, evaluation_parts
from genorisk.report.document import BLUE, GREY, VERMILION, Document, Figure, Part, Table, Text
from genorisk.report.methods import training_methods
from genorisk.report.wording import plural, with_interval
from genorisk.studies.description import characteristics
from genorisk.studies.training import TrainingStudy

_VARIANTS_SHOWN = 25


def training_report(study: TrainingStudy, verdict: list[str], genotypes: Sequence[str]) -> Document:
    cohort, metrics, options, sets = study.cohort, study.metrics, study.options, study.fit.sets
    groups = {"analysed": sets.people}
    if study.tested and not study.fold_names:
        groups = {"training": sets.people, "test": study.tested.people}
    statuses = {name.capitalize(): cohort.status[people] for name, people in groups.items()}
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
        "Ancestry": cohort_parts.ancestry_parts(sets.ancestry, sets.people, sets.status, study.confounding),
        "Tuning": _tuning(study),
        "The model": model_parts(study.model),
        "Methods": [Text(paragraph) for paragraph in training_methods(study)],
        "To reproduce": cohort_parts.reproduction("train", genotypes, options),
    }
    return Document(f"Risk model for {cohort.trait}", verdict, metrics["cautions"], sections)


def _accuracy(study: TrainingStudy) -> list[Part]:
    design, tested = study.fit.sets.design, study.tested
    adjusted = design.matrix.shape[1] > design.n_predictors
    people = (
        "cross-validation (optimistic)" if tested is None else "the outer folds" if study.fold_names else "the test set"
    )
    calibrations = {
        name: {"test": study.evaluation.tables[name]} if tested else {}
        for name in ["calibration", *["calibration_adjusted"] * adjusted]
    }
    for name, curves in study.training_calibration.items():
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
        for name, fold in study.metrics["outer_folds"].items()
        if fold
    ]
    return [
        *evaluation_parts.accuracy_tables(study.evaluation.figures, people, adjusted),
        *evaluation_parts.curve_figures(study.evaluation, calibrations, scale),
        Table("Each outer fold.", ["Fold", "Cases", "Controls", "AUC", "Calibration intercept"], folds),
    ]


def _tuning(study: TrainingStudy) -> list[Part]:
    fit, cv = study.fit, study.metrics["cv"]
    curve = pl.DataFrame(fit.tuning.curve, infer_schema_length=None)
    curve = curve.with_columns(
        gain=pl.col("cv_loglik") - null_loglik(fit.sets), chosen=pl.col("cv_loglik") == fit.candidate.loglik
    )
    settings = ", ".join(
        f"{name} {value:.4g}" for name, value in fit.candidate.settings.items() if isinstance(value, int | float)
    )
    parts: list[Part] = [
        Text(
            f"Cross-validation chose {settings or 'this model'}. Its cross-validated AUC is {cv['auc']:.3f} and its "
            f"log-likelihood {cv['loglik']:,.1f}. Both are optimistic, because tuning has seen these people."
        )
    ]
    if len(curve) > 1:
        caption = "Cross-validated log-likelihood over the model without variants. The ring marks the choice."
        parts.append(Figure("cross_validation", caption, curve, _draw_paths))
    if "top" in curve.columns and curve["top"].n_unique() > 1:
        best = curve.drop_nulls("top").group_by("top").agg(pl.col("gain").max()).sort("top")
        parts.append(
            Figure("preselection", "The best cross-validated gain at each pre-selection size.", best, _draw_sizes)
        )
    return parts


def _draw_paths(axes: Axes, data: pl.DataFrame) -> None:
    paths = data.partition_by("path", maintain_order=True)
    named = np.unique(np.linspace(0, len(paths) - 1, 4).round())
    for i, path in enumerate(paths):
        label = (
            f"top {path['top'][0]:,}"
            if i in named and "top" in data.columns and path["top"].n_unique() == 1 and path["top"][0]
            else None
        )
        axes.plot(
            path["n_variants"],
            path["gain"],
            color=colormaps["viridis"](0.85 * i / max(len(paths) - 1, 1)),
            linewidth=1,
            label=label,
        )
    chosen = data.filter("chosen").row(0, named=True)
    axes.plot(chosen["n_variants"], chosen["gain"], "o", color=VERMILION, markerfacecolor="none", markersize=9)
    axes.axhline(0, color=GREY, linewidth=0.7)
    axes.set_xscale("symlog", linthresh=1, linscale=0.3)
    axes.xaxis.set(major_formatter=StrMethodFormatter("{x:,g}"), minor_formatter=NullFormatter())
    reach = max(chosen["gain"], 5)
    axes.set(xlabel="Variants in the model", ylabel="Gain in log-likelihood", xlim=(0, None))
    axes.set_ylim(max(np.min(data["gain"].to_numpy()), -reach) - 0.05 * reach, 1.1 * reach)
    if axes.get_legend_handles_labels()[0]:
        axes.legend()


def _draw_sizes(axes: Axes, data: pl.DataFrame) -> None:
    axes.semilogx(data["top"], data["gain"], "o-", color=BLUE, markersize=4)
    axes.xaxis.set(major_formatter=StrMethodFormatter("{x:,g}"), minor_formatter=NullFormatter())
    axes.set(xlabel="Variants pre-selected", ylabel="Gain in log-likelihood")


def model_parts(model: RiskModel) -> list[Part]:
    share = importance(model.variants["weight"].to_numpy(), model.variants["frequency"].to_numpy())
    variants = model.variants.with_columns(share=share).sort("share", descending=True, maintain_order=True)
    rows = [
        [
            v["id"],
            f"{v['chrom']}:{v['pos']:,}" if v["pos"] else "–",
            v["allele"][:12],
            v["other"][:12],
            f"{v['frequency']:.3f}",
            f"{v['weight']:+.4f}",
            f"{v['share']:.1%}",
        ]
        for v in variants.head(_VARIANTS_SHOWN).iter_rows(named=True)
    ]
    references = [f"{c.name}={c.levels[0]}" for c in model.covariates if c.levels]
    extent = f"The {_VARIANTS_SHOWN} that matter most of the" if len(variants) > _VARIANTS_SHOWN else "The"
    return [
        Text(
            "The log-odds of being a case in this study is the intercept, plus each covariate term times its weight, "
            "plus the score. The score is the sum over variants of weight × (copies of the counted allele − 2 × "
            f"frequency), and a missing call adds nothing. Cases were {model.case_fraction:.1%} of the training "
            "people, so this probability is not a population risk."
        ),
        Table(
            "Unpenalised weights, in log-odds." + f" Reference levels: {', '.join(references)}." * bool(references),
            ["Term", "Weight"],
            [[name, f"{weight:+.4g}"] for name, weight in ({"intercept": model.intercept} | model.terms).items()],
        ),
        Table(
            f"{extent} model's {plural(len(variants), 'variant')}. figures/variants.tsv lists all.",
            ["Variant", "Position", "Counted", "Other", "Frequency", "Weight", "Share of the score"],
            rows,
            "variants",
            variants,
        ),
    ]
