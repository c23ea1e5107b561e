"""The parts of a report that show how well a model predicts."""

from collections.abc import Mapping, Sequence

import polars as pl

from genorisk.cohort import Cohort
from genorisk.model import level_codes
from genorisk.outcomes import Outcome, Predictions
from genorisk.outcomes.evaluation import FEWEST_PER_CLASS, Evaluation
from genorisk.outcomes.figures import Accuracy, Difference, Estimate
from genorisk.report.document import Details, Part, Table, Text
from genorisk.report.findings import Findings
from genorisk.report.outcomes import parts_for
from genorisk.report.plots import COLOURS, forest, stacked
from genorisk.report.vocabulary import VOCABULARY
from genorisk.report.wording import form_for, interval, level_label, listed, opening, p_value
from genorisk.studies.description import level_names

_FORMS = {"loglik": ",.1f", "brier": ".4f", "calibration_slope": ".2f", "calibration_ratio": ".2f"}


def measure_form(outcome: Outcome, name: str, estimates: Sequence[Estimate]) -> str:
    """The format of a measure, by its name in `metrics.json`."""
    if name == "rmse" or (name == "calibration_intercept" and not VOCABULARY[outcome.kind].ratio):
        return form_for(estimates)  # These are in the trait's units.
    return ".2f" if name == "calibration_intercept" else _FORMS.get(name, ".3f")


def measure_row(outcome: Outcome, name: str, accuracies: Sequence[Accuracy]) -> list[str]:
    estimates = [accuracy.estimates.get(name, Estimate()) for accuracy in accuracies]
    form = measure_form(outcome, name, estimates)
    return [outcome.measures.labels[name], *(interval(estimate, form) for estimate in estimates)]


def summary_tables(findings: Findings, people: str, judged: Predictions) -> list[Part]:
    """The few figures that an abstract would quote. `people` is such as "the test set"."""
    outcome, evaluation, words = findings.outcome, findings.evaluation, findings.words
    test, effect = evaluation.test, evaluation.effect
    rows = [[f"{words.headline} of the model", interval(test.headline), ""]]
    if findings.has_score:
        if findings.has_covariates:
            rows.append([f"{words.headline} of the covariates alone", interval(evaluation.baseline.headline), ""])
        rows.append([f"Genetic gain in {words.headline}", *_gain_cells(evaluation.gain)])
        per_sd = interval(effect.per_sd, words.effect_form([effect.per_sd]))
        rows.append([f"{opening(words.effect)} of the score", per_sd, p_value(effect.p)])
        rows += [[outcome.measures.labels[name], interval(value), ""] for name, value in effect.others.items()]
    for name in ("calibration_slope", *parts_for(outcome).leading):
        if test.estimates.get(name, Estimate()).defined:
            rows.append([*measure_row(outcome, name, [test]), ""])
    caption = f"Accuracy in {people} ({judged.outcome.describe()}), with 95% intervals."
    if judged.horizon:
        caption += f" The horizon is {judged.horizon:g}."
    if not findings.has_score:
        return [Table(f"{caption} It comes from the covariates alone.", ["Measure", "Estimate"], [r[:2] for r in rows])]
    if findings.given:
        caption += f" The gain and the score's effect are{findings.given}."
    if findings.adjustments:
        caption += (
            f" With those, {words.the_headline} goes from {evaluation.adjusted_baseline.headline.value:z.3f} to "
            f"{evaluation.adjusted.headline.value:z.3f}."
        )
    return [Table(caption, ["Measure", "Estimate", "p"], rows), *_steps(findings)]


def _gain_cells(gain: Difference) -> list[str]:
    return [interval(gain.headline, "+.3f"), p_value(gain.headline_p)]


def _steps(findings: Findings) -> list[Part]:
    evaluation, steps = findings.evaluation, findings.evaluation.steps
    if steps is None:
        return []
    rows = [
        ["Covariates" if findings.has_covariates else "No covariates", interval(evaluation.baseline.headline), "", ""],
        [f"Plus {findings.outside}", interval(steps.with_outside.headline), *_gain_cells(steps.outside_gain)],
        ["Plus own variants", interval(evaluation.test.headline), *_gain_cells(steps.own_gain)],
    ]
    caption = "The model in three steps, each with its gain over the one before."
    if findings.adjustments:
        caption += f" Gains are given {listed(findings.adjustments)}, so they are not the differences of the column."
    return [Table(caption, ["Step", findings.words.headline, "Gain", "p"], rows)]


def every_measure(findings: Findings) -> list[Part]:
    evaluation = findings.evaluation
    if not findings.has_score:
        return []
    caption = "The model and its baseline, which has no score, with 95% intervals and paired tests."
    parts: list[Part] = [_measures(findings, caption, evaluation.test, evaluation.baseline, evaluation.versus_baseline)]
    if findings.adjustments:
        caption = f"The same, with {listed(findings.adjustments)} added to both. The difference is the genetic gain."
        parts.append(_measures(findings, caption, evaluation.adjusted, evaluation.adjusted_baseline, evaluation.gain))
    return parts


def _measures(findings: Findings, caption: str, model: Accuracy, baseline: Accuracy, difference: Difference) -> Table:
    loglik = [interval(difference.loglik, "+,.1f"), p_value(difference.loglik_p)]
    differences = {difference.name: _gain_cells(difference), "loglik": loglik}
    rows = [
        [*measure_row(findings.outcome, name, [model, baseline]), *differences.get(name, ["", ""])]
        for name, estimate in model.estimates.items()
        if estimate.defined
    ]
    return Table(caption, ["Measure", "With the score", "Baseline", "Difference", "p"], rows)


def subgroup_parts(
    cohort: Cohort, column: str, groups: Mapping[str, Evaluation | None], tested: Predictions, findings: Findings
) -> list[Part]:
    """Accuracy within the levels of `column`, best first."""
    words, own = findings.words, parts_for(cohort.outcome)
    judged = {level: result for level, result in groups.items() if result and result.test.headline.defined}
    parts: list[Part] = []
    if not findings.predicts:
        return parts
    if len(judged) < len(groups):
        parts.append(Text(f"Levels of {column} with fewer than {FEWEST_PER_CLASS} {words.scarce} are not shown."))
    if not judged:
        return parts
    levels, names = sorted(judged, key=lambda level: -judged[level].test.headline.value), level_names(cohort, column)
    codes = level_codes(cohort.table[column][tested.people], levels)
    results = {names.get(level, level_label(column, level)): judged[level] for level in levels}
    members = {name: tested.take(codes == code) for code, name in enumerate(results)}
    headlines = pl.DataFrame([{"group": name, **vars(result.test.headline)} for name, result in results.items()])
    caption = f"{words.headline} by {column}, best first, with 95% intervals. The line is that of all together."
    parts += [
        _subgroup_table(column, results, members, findings),
        forest("subgroup_forest", caption, headlines, words.headline, findings.evaluation.test.headline.value),
    ]
    tables = {kind: {n: result.tables[kind] for n, result in results.items()} for kind in findings.evaluation.tables}
    if len(results) <= len(COLOURS):
        curves = own.ranking("subgroup", f"by {column}", members, "group")
        curves += own.calibration("subgroup_calibration", f"Calibration by {column}", tables["calibration"], "group")
        parts.append(Details(f"Curves by {column}", curves))
        tables = {kind: table for kind, table in tables.items() if kind not in ("roc", "calibration")}
    saved = {kind: stacked(table, "group") for kind, table in tables.items()}
    return [*parts, *(Table("", [], [], f"subgroup_{kind}", table) for kind, table in saved.items() if len(table))]


def _subgroup_table(
    column: str, results: dict[str, Evaluation], members: dict[str, Predictions], findings: Findings
) -> Table:
    words, groups = findings.words, results.values()
    columns = {words.headline: [interval(group.test.headline) for group in groups]}
    if findings.has_score:
        form = words.effect_form([group.effect.per_sd for group in groups])
        columns["Genetic gain"] = [interval(group.gain.headline, "+.3f") for group in groups]
        columns[opening(words.effect)] = [interval(group.effect.per_sd, form) for group in groups]
    if any(group.test.calibration_slope.defined for group in groups):
        columns["Calibration slope"] = [interval(group.test.calibration_slope, ".2f") for group in groups]
    labels = [f"{name}: {part.outcome.describe()}" for name, part in members.items()]
    caption = f"Accuracy by {column}. metrics.json has every measure, and figures/subgroup_*.tsv every curve."
    return Table(caption, ["Group", *columns], list(zip(labels, *columns.values(), strict=True)))
