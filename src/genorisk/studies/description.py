"""What a cohort is like, in aggregate."""

from collections.abc import Mapping, Sequence
from statistics import NormalDist
from typing import Any

import numpy as np
import polars as pl

from genorisk.cohort import Cohort
from genorisk.cohort.ancestry import FEWEST_FOUNDERS, FEWEST_VARIANTS, Ancestry
from genorisk.cohort.x_chromosome import sex_of
from genorisk.fitting.design import Design
from genorisk.metrics.evaluation import FEWEST_IN_LEVEL, FEWEST_PER_CLASS
from genorisk.model import level_codes, levels_of
from genorisk.regression import expit, fit_logistic

_IMBALANCE_P = 0.05
_MAP_BINS = 40
_FEWEST_IN_BIN = 3


def characteristics(cohort: Cohort, groups: Mapping[str, np.ndarray], columns: Sequence[str]) -> pl.DataFrame:
    """A paper's "Table 1": cases and controls of each group of people, side by side.

    Levels so small that they could point to a person are pooled, or withheld if still too few.
    """
    cells = {
        f"{name} {label}".strip().capitalize(): people[cohort.status[people] == status]
        for name, people in groups.items()
        for label, status in (("cases", 1), ("controls", 0))
    }
    cells = {name: people for name, people in cells.items() if len(people)}
    rows = [["People", *(f"{len(people):,}" for people in cells.values())]]
    for values in (cohort.table[name] for name in dict.fromkeys(columns)):
        if values.dtype == pl.String:
            levels = levels_of(values[np.concatenate(list(groups.values()))])
            codes = level_codes(values, levels)
            sizes = np.bincount(codes[np.concatenate(list(groups.values()))] + 1, minlength=len(levels) + 1)[1:]
            shown = {level: [code] for code, level in enumerate(levels) if sizes[code] >= FEWEST_IN_LEVEL}
            if sizes[sizes < FEWEST_IN_LEVEL].sum() >= FEWEST_IN_LEVEL:
                shown[f"levels of fewer than {FEWEST_IN_LEVEL}"] = np.flatnonzero(sizes < FEWEST_IN_LEVEL).tolist()
            for level, pooled in shown.items():
                inside = [np.isin(codes[people], pooled) for people in cells.values()]
                rows.append([f"{values.name}: {level}", *(f"{part.sum():,} ({part.mean():.0%})" for part in inside)])
        else:
            parts = [values.to_numpy()[people] for people in cells.values()]
            summaries = (f"{part.mean():.4g} ({part.std(ddof=1):.3g})" if len(part) >= 3 else "–" for part in parts)
            rows.append([f"{values.name}, mean (SD)", *summaries])
    return pl.DataFrame(rows, schema=["Characteristic", *cells], orient="row")


def confounding(
    cohort: Cohort, people: np.ndarray, ancestry: Ancestry, design: Design, pcs: int | str
) -> dict[str, Any]:
    """Whether cases and controls differ in ancestry or design variables; what is amiss goes in the ledger."""
    ledger, n_components = cohort.ledger, ancestry.components.shape[1]
    if ancestry.axes is None:
        why = "--pcs 0" if pcs == 0 else f"fewer than {FEWEST_VARIANTS} independent common autosomal variants"
        if pcs != 0 and len(np.unique(cohort.families[people])) < FEWEST_FOUNDERS:
            why = f"fewer than {FEWEST_FOUNDERS} unrelated people"
        ledger.caution(f"Confounding by ancestry is unchecked ({why}).")
    if ancestry.capped:
        ledger.caution(
            f"Population structure goes on beyond the {n_components} components that were kept, so some confounding "
            "may remain. Name the populations in --adjust, or analyse them apart."
        )
    first_component = design.matrix.shape[1] - n_components
    by_ancestry = _imbalance(design.matrix[people, first_component:], cohort.status[people])
    by_design = _imbalance(design.matrix[people, design.n_predictors : first_component], cohort.status[people])
    for what, result in (("ancestry", by_ancestry), ("the --adjust variables", by_design)):
        if result and result["imbalanced"]:
            ledger.caution(
                f"Cases and controls are imbalanced in {what}: by that alone the share of cases runs from "
                f"{result['case_shares'][0]:.0%} to {result['case_shares'][1]:.0%} (p {_p_text(result['p'])}). "
                "Models and scans adjust for it, and do not count it as genetic risk."
            )
    if determined := _determines(design.matrix[people, design.n_predictors : first_component], cohort.status[people]):
        ledger.caution(
            "The --adjust variables determine status, so the genetic effect cannot be estimated: nothing tells it "
            "apart from them. That takes cases and controls who share a batch or site."
        )
    if design.faint.shape[1]:
        ledger.caution(
            f"Cases and controls differ along principal components that are too faint to tell from noise (p "
            f"{_p_text(design.faint_p or 0)}). That suggests ancestry or batch which these variants measure poorly, "
            "and which can pass for genetic risk. Name the populations or batches in --adjust."
        )
    return {
        "checked": ancestry.axes is not None,
        "components": n_components,
        "variants": len(ancestry.rows),
        "variants_in_long_range_ld": ancestry.in_regions,
        "capped": ancestry.capped,
        "faint_components": design.faint.shape[1],
        "faint_p": design.faint_p,
        "unmeasured_r2": _unmeasured_r2(ancestry, design, people, cohort.status),
        "by_ancestry": by_ancestry,
        "by_design": by_design,
        "design_determines_status": determined,
    }


def _unmeasured_r2(ancestry: Ancestry, design: Design, people: np.ndarray, status: np.ndarray) -> float:
    """Of the variance in status that the components leave, the share that may be ancestry all the same.

    A component is ancestry measured with error, so adjusting for it removes only its reliable part.
    """
    people, real = people[status[people] >= 0], np.flatnonzero(ancestry.reliability > 0)
    if design.faint.shape[1] or not len(real) or not len(people) or np.ptp(status[people]) == 0:
        return float(design.faint.shape[1] > 0)
    first = design.matrix.shape[1] - ancestry.components.shape[1]
    columns, known = np.c_[status[people], ancestry.components[people][:, real]], design.matrix[people, :first]
    rest = columns - known @ np.linalg.lstsq(known, columns)[0]
    covariance = rest[:, 0] @ rest[:, 1:]
    # In units of all of a component's variance: what the covariates measure of it is not left over.
    explained = covariance**2 / max(rest[:, 0] @ rest[:, 0], 1e-9) / (len(people) * columns[:, 1:].var(axis=0))
    explained -= 1 / len(people)
    return float(np.clip(explained @ (1 / ancestry.reliability[real] - 1) / max(1 - explained.sum(), 1e-9), 0, 1))


def with_ancestry_doubt(figures: dict[str, Any], balance: dict[str, Any]) -> dict[str, Any]:
    """The figures, with whether the gain is within what unmeasured ancestry could give."""
    gain, doubt = figures["gain"], False
    if gain["odds_ratio_p"] is not None:
        z = NormalDist().inv_cdf(max(gain["odds_ratio_p"], 1e-300) / 2)
        doubt = min(z**2 / figures["test"]["n"], 1) <= balance["unmeasured_r2"]
    return figures | {"gain": gain | {"may_be_ancestry": doubt}}


def caution_about_sex(cohort: Cohort, people: np.ndarray, design: Design, chromosomes: pl.Series) -> None:
    """`chromosomes` are those of a score's variants. Any on X can carry a trace of sex."""
    if not (on_x := chromosomes.is_in(["X", "XY"]).sum()):
        return
    sex = sex_of(cohort.genotypes)[people]
    known = np.isin(sex, (1, 2))
    if known.mean() < 0.5:
        cohort.ledger.caution(
            f"The score has {on_x:,} X variants, but most people's sex is unknown. Faulty calls in males cannot be "
            "found, and would predict sex. State sex in the .fam or .psam, or --exclude X."
        )
        return
    male, status, matrix = sex[known] == 1, cohort.status[people[known]], design.matrix[people[known]]
    balance = _imbalance(male[:, None].astype(float), status)
    unmodelled = (male - matrix @ np.linalg.lstsq(matrix, male)[0]).var() > 0.2 * male.var()
    if balance and balance["imbalanced"] and unmodelled:
        cohort.ledger.caution(
            f"{male[status == 1].mean():.0%} of cases and {male[status == 0].mean():.0%} of controls are male, and "
            f"the score has {on_x:,} X variants, which can stand in for sex. Name sex in --covariates or --adjust."
        )


def note_small_levels(cohort: Cohort, by: str, people: np.ndarray, subgroups: Mapping[str, object]) -> None:
    judged = [level for level, result in subgroups.items() if result]
    if unjudged := (level_codes(cohort.table[by][people], judged) < 0).sum():
        cohort.ledger.note(
            f"{unjudged:,} tested people are in no subgroup of {by}: they have no value, or their level has fewer "
            f"than {FEWEST_PER_CLASS} cases or controls."
        )


def _p_text(p: float) -> str:
    return "< 1e-300" if p < 1e-300 else f"= {p:.2g}"


def _imbalance(columns: np.ndarray, status: np.ndarray) -> dict[str, Any] | None:
    """The likelihood-ratio test of status on the columns."""
    columns, status = columns[status >= 0], status[status >= 0]
    if not columns.size or np.ptp(status) == 0:
        return None
    from scipy.special import chdtrc

    design = np.c_[np.ones(len(status)), columns]
    full, null = fit_logistic(design, status), fit_logistic(design[:, :1], status)
    p = float(chdtrc(max(full.used.sum() - 1, 1), max(2 * (full.loglik - null.loglik), 0)))
    shares = np.quantile(expit(design @ full.weights), [0.01, 0.99]).tolist()
    return {"case_shares": shares, "p": p, "imbalanced": p < _IMBALANCE_P}


def _determines(columns: np.ndarray, status: np.ndarray) -> bool:
    """Whether the columns separate cases from controls, so that no case has a control like it."""
    columns, status = columns[status >= 0], status[status >= 0]
    if not columns.size or np.ptp(status) == 0:
        return False
    design = np.c_[np.ones(len(status)), columns]
    log_odds = design @ fit_logistic(design, status).weights
    return bool(log_odds[status == 1].min() > log_odds[status == 0].max() + 1e-6)


def ancestry_map(components: np.ndarray, status: np.ndarray) -> pl.DataFrame:
    """People and cases in a grid over the first two components. Nearly empty cells are withheld."""
    cells = {}
    for axis, values in enumerate(components.T[:2]):
        width = max(np.ptp(values), 1e-9) / min(_MAP_BINS, max(6, int(np.sqrt(len(values)) / 2)))
        cells[f"PC{axis + 1}"] = (np.floor(values / width) + 0.5) * width
    counted = (
        pl.DataFrame(cells | {"case": status == 1}).group_by(list(cells)).agg(people=pl.len(), cases=pl.sum("case"))
    )
    return counted.filter(pl.col("people") >= _FEWEST_IN_BIN).sort(list(cells))


def histogram(values: np.ndarray, name: str, bins: int = 40) -> pl.DataFrame:
    counts, edges = np.histogram(values[np.isfinite(values)], bins)
    return pl.DataFrame({f"{name}_from": edges[:-1], f"{name}_to": edges[1:], "count": counts})
