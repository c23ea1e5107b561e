"""A page for each person, for a participant and their doctor.

The drawings are SVG in the template: Matplotlib would take a fifth of a second for each of thousands of pages.
"""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from math import exp
from statistics import NormalDist
from typing import Any

import jinja2
import polars as pl

from genorisk.report.prediction_wording import percentile_text
from genorisk.studies.population.groups import UNLABELLED
from genorisk.studies.prediction import Overview
from genorisk.version import __version__

_LONGEST_NAME = 80
_RESERVED = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)  # By Windows.
_WIDTH, _BASE, _PEAK, _REACH = 400, 62, 44, 3.2  # Of the bell curve: its frame, and the z-scores at its edges.
_MOST_AGES = 6


@dataclass(frozen=True)
class Bell:
    """SVG points of the whole curve and of the part below the person, and where the person and the ticks lie."""

    curve: str
    below: str
    marker: float
    ticks: dict[int, float]


@dataclass(frozen=True)
class AtAge:
    age: str
    own: str
    average: str
    own_bar: float
    average_bar: float


@dataclass(frozen=True)
class Finding:
    """One score's part of a page."""

    title: str
    percentile: str | None
    bell: Bell | None
    sentences: list[str]
    by_age: list[AtAge]
    warnings: list[str]
    details: str


def person_pages(
    scores: pl.DataFrame, by_age: pl.DataFrame | None, overviews: list[Overview], population: str | None
) -> Iterator[tuple[str, str]]:
    """Each page's file name and text. `scores` has everyone's rows for one overview after another."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("genorisk.report"), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    template, count = environment.get_template("person.html"), overviews[0].n_people
    people, curves = scores.select("FID", "IID").head(count).rows(), dict[Any, list[Any]]()
    if by_age is not None:
        named = by_age if "model" in by_age else by_age.with_columns(model=pl.lit(overviews[0].name))
        curves = named.select("FID", "IID", "model", "age", "risk", "population_risk").rows_by_key(
            ["FID", "IID", "model"]
        )
    repeated = Counter(person for _, person in people)
    labels = [person if repeated[person] == 1 else f"{family}_{person}" for family, person in people]
    for place, name in enumerate(file_names(labels, people)):
        findings = [
            _finding(
                scores.row(number * count + place, named=True),
                overview,
                curves.get((*people[place], overview.name), []),
                population,
            )
            for number, overview in enumerate(overviews)
        ]
        yield name, template.render(person=labels[place], findings=findings, version=__version__)


def file_names(labels: list[str], people: list[tuple[str, ...]]) -> list[str]:
    """The ID itself where that is safe on any system. Otherwise what is safe of it, and a code for the whole."""
    alike, names = Counter(label.lower() for label in labels), []
    for label, person in zip(labels, people, strict=True):
        safe = re.sub(r"[^A-Za-z0-9_.-]|^[.-]", "_", label)[:_LONGEST_NAME]
        if safe != label or alike[label.lower()] > 1 or _RESERVED.fullmatch(label):
            safe = f"{safe.replace('.', '_')}~{hashlib.sha256(repr(person).encode()).hexdigest()[:12]}"
        names.append(f"{safe}.html")
    return names


def _finding(row: dict[str, Any], overview: Overview, curve: list[Any], population: str | None) -> Finding:
    too_sparse = row["coverage"] < overview.least_coverage
    percentile = None if too_sparse else row["percentile"]
    return Finding(
        title=overview.trait or overview.name,
        percentile=None if percentile is None else percentile_text(percentile),
        bell=None if percentile is None else _bell(percentile),
        sentences=[] if too_sparse else [_rank(percentile, _others(row, overview)), *_meaning(row, overview)],
        by_age=_by_age(curve),
        warnings=_warnings(row, too_sparse),
        details=_details(row, overview, population),
    )


def _others(row: dict[str, Any], overview: Overview) -> str:
    """Whom the percentile ranks among."""
    if "z_score" in row:
        return "people of similar genetic ancestry" if row["similar_to"] else "people in the closest comparison"
    if overview.outcome == "binary":
        return "people of the original study who did not have the condition"
    return "people like those that the score was made from"


def _rank(percentile: float | None, others: str) -> str:
    if percentile is None:
        return "There was no group to compare you with, and a score means nothing by itself."
    if percentile < 1 or percentile > 99:
        side = "lower" if percentile < 1 else "higher"
        return f"Among {others}, fewer than 1 in 100 have a {side} score than yours."
    lower = round(percentile)
    return f"Of 100 {others}, about {lower} would have a lower score than yours, and {100 - lower} a higher one."


def _meaning(row: dict[str, Any], overview: Overview) -> list[str]:
    if row.get("prediction") is not None:
        return [
            f"For someone like you the expected value is {row['prediction']:.3g}. Of 100 such people, about 95 would "
            f"measure between {row['prediction_low']:.3g} and {row['prediction_high']:.3g}."
        ]
    if (risk := row.get("risk")) is None:
        return ["This is a rank among scores, and not your chance of any condition."]
    whole = _denominator([risk, overview.prevalence or risk])
    event = (
        f"develop the condition in the next {row['horizon']:g} years" if row.get("horizon") else "have the condition"
    )
    sentence = f"Of {whole:,} people with a result like yours, {_count(risk, whole)} would {event}"
    if 1 <= (ill := round(risk * whole)) < whole:
        sentence += f", and {whole - ill:,} would not"
    if overview.prevalence:
        return [f"{sentence}.", f"Of {whole:,} people in general, {_count(overview.prevalence, whole)} have it."]
    return [f"{sentence}."]


def _denominator(risks: list[float]) -> int:
    """One for all the risks that are to be compared, and large enough for the least of them."""
    return next((whole for whole in (100, 1000) if min(risks) * whole >= 5), 10_000)


def _count(risk: float, whole: int) -> str:
    if risk * whole < 1:
        return "fewer than 1"
    return "nearly all" if round(risk * whole) == whole else f"about {round(risk * whole):,}"


def _by_age(curve: list[Any]) -> list[AtAge]:
    """A few ages, always with the last."""
    shown = curve[::-1][:: -(-len(curve) // _MOST_AGES) or 1][::-1]
    if not shown:
        return []
    whole, most = _denominator(list(shown[-1][1:])), max(*shown[-1][1:], 1e-9)
    whole = max(whole, 1000) if min(shown[0][1:]) * whole < 1 else whole
    return [
        AtAge(f"{age:g}", _in(own, whole), _in(average, whole), 100 * own / most, 100 * average / most)
        for age, own, average in shown
    ]


def _in(risk: float, whole: int) -> str:
    return f"{round(risk * whole):,} in {whole:,}" if risk * whole >= 1 else f"under 1 in {whole:,}"


def _warnings(row: dict[str, Any], too_sparse: bool) -> list[str]:
    warnings = []
    if too_sparse:
        warnings.append("Too much of your genetic data was missing to give a result. A new sample may be needed.")
    if row.get("z_score") is not None and row["similar_to"] is None:
        warnings.append("The comparison groups lack people of your ancestry, so this result could be far wrong.")
    if row.get("ancestry_outlier"):
        warnings.append("This score was made from people of another ancestry, and may be much less accurate for you.")
    return warnings


def _details(row: dict[str, Any], overview: Overview, population: str | None) -> str:
    parts = [
        f"Your data supplied {int(100 * row['coverage'] + 1e-6)}% of this score, which has {overview.n_variants:,} "
        f"variants. For your doctor: {overview.name}, raw score {row['score']:.4g}"
    ]
    if row.get("score_low") is not None:
        parts.append(f" (imputation leaves {row['score_low']:.4g} to {row['score_high']:.4g})")
    if row.get("z_score") is not None:
        parts.append(f", z-score {row['z_score']:+.2f} adjusted for ancestry in {population}")
        if row["similar_to"] not in (None, UNLABELLED):
            parts.append(f", most similar group {row['similar_to']}")
    return "".join(parts) + "."


def _bell(percentile: float) -> Bell:
    def across(z_score: float) -> float:
        return round(_WIDTH * (z_score + _REACH) / (2 * _REACH), 1)

    def outline(end: float) -> str:
        steps = (-_REACH + (end + _REACH) * step / 40 for step in range(41))
        points = " ".join(f"{across(z)},{_BASE - _PEAK * exp(-z * z / 2):.1f}" for z in steps)
        return f"0,{_BASE} {points} {across(end)},{_BASE}"

    normal = NormalDist()
    own = normal.inv_cdf(min(max(percentile, 0.2), 99.8) / 100)
    ticks = {tick: across(normal.inv_cdf(tick / 100)) for tick in (1, 10, 50, 90, 99)}
    return Bell(outline(_REACH), outline(own), across(own), ticks)
