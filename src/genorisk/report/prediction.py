"""The report of `predict`: what matched, how complete the scores are, and their distributions by ancestry."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from genorisk.errors import people_text
from genorisk.ledger import Ledger
from genorisk.report.document import BLUE, GREY, Document, Figure, Part, Table, Text
from genorisk.report.prediction_wording import REPORT_TITLE, account_lines, many_scores_line, meaning_of
from genorisk.studies.population.summaries import FEWEST_SHOWN, LEVELS, UNLIKE_ANY, Box, Summary
from genorisk.studies.prediction import Overview

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_DRAWN = 5  # Scores with figures of their own; each pair takes about half a second.
_MOST_DETAILED = 50
_FEWEST_COUNTED = 5
_HERE, _POPULATION = "these people", "population"


def prediction_report(
    overviews: list[Overview], population: str | None, groups: dict[str | None, int], ledger: Ledger
) -> Document:
    """`groups` counts the people who resemble each of the population's groups, and under None the others."""
    sections: dict[str, list[Part]] = {"Scores": [_scores_table(overviews)], "Matching": _matching(overviews)}
    if population:
        sections["Ancestry"] = _ancestry(population, groups)
        for number, overview in enumerate(overviews[:_MOST_DETAILED], 1):
            sections[f"By ancestry: {overview.name}"] = _distributions(overview, number)
    losses = [f"{people_text(loss.people)} left out: {loss.reason}." for loss in ledger.losses]
    sections["Notes"] = [Text(note) for note in (*ledger.notes, *losses)]
    return Document(REPORT_TITLE, _verdict(overviews, population), ledger.cautions, sections, has_folder=False)


def _verdict(overviews: list[Overview], population: str | None) -> list[str]:
    first = overviews[0]
    if len(overviews) == 1:
        sentences = account_lines(first, first.name[:1].upper() + first.name[1:] if first.outcome else first.name)
    else:
        sentences = [many_scores_line(overviews)]
    if population:
        sentences.append(f"Percentiles and z-scores are among people of the same ancestry in {population}.")
        if len(overviews) > _MOST_DETAILED:
            sentences.append(f"Distributions by ancestry are shown for the first {_MOST_DETAILED} scores.")
    else:
        sentences.append(
            "The scores are not adjusted for ancestry, which can move them by a standard deviation or more without "
            "any change in risk. To compare people of different ancestries, give --population."
        )
    return sentences


def _scores_table(overviews: list[Overview]) -> Table:
    rows = [
        [
            overview.name if (overview.trait or "") in overview.name else f"{overview.name}: {overview.trait}",
            f"{overview.n_variants:,}",
            f"{overview.median_coverage:.1%}",
            f"{overview.n_sparse:,}",
            f"{overview.n_palindromic:,}",
            f"{overview.mean:.4g} ({overview.sd:.3g})" if overview.n_people >= FEWEST_SHOWN else "",
        ]
        for overview in overviews
    ]
    return Table(
        "Coverage is the share of a score's variance that a person's own calls supply, and too little is less than "
        f"{overviews[0].least_coverage:.0%}. A/T and C/G SNPs are scored "
        f"only where the strand is known. Means are shown for {FEWEST_SHOWN} people or more.",
        ["Score", "Variants", "Median coverage", "People with too little", "A/T and C/G scored", "Mean (SD)"],
        rows,
    )


def _matching(overviews: list[Overview]) -> list[Part]:
    several = len(overviews) > 1
    rows = [
        [f"{overview.name}: {fate.outcome}" if several else fate.outcome, f"{fate.count:,}", f"{fate.share:.1%}"]
        for overview in overviews
        for fate in overview.fates
    ]
    outcomes = sorted({fate.outcome for overview in overviews for fate in overview.fates})
    return [
        Table(
            "What became of the variants. Any file .variants.tsv beside this report says it for each one.",
            ["Outcome", "Variants", "Share of the score"],
            rows,
        ),
        *(Text(f"“{outcome}”: {meaning}") for outcome in outcomes if (meaning := meaning_of(outcome))),
    ]


def _ancestry(population: str, groups: dict[str | None, int]) -> list[Part]:
    parts: list[Part] = [
        Text(
            f"Each person is projected on the principal components of {population}. A score's mean and variance are "
            "regressed on those components in the population, on the variants that both have, and the z-score is the "
            "person's distance from that mean in those standard deviations. The groups play no part in it. It makes "
            "ranks comparable between ancestries; it does not make the score equally accurate in all of them."
        )
    ]
    if (total := sum(groups.values())) >= FEWEST_SHOWN:
        shown = {label or UNLIKE_ANY: count for label, count in groups.items() if count >= _FEWEST_COUNTED}
        if rest := total - sum(shown.values()):
            shown["smaller groups together"] = rest
        rows = [[label, f"{count:,}", f"{count / total:.1%}"] for label, count in shown.items()]
        caption = "The group that people are most similar to. This is genetic similarity, and not their identity."
        parts.append(Table(caption, ["Most similar to", "People", "Share"], rows))
    return parts


def _distributions(overview: Overview, number: int) -> list[Part]:
    here, there = ({part.group: part for part in parts} for parts in (overview.summaries, overview.in_population))
    names = [name for name in dict.fromkeys([*there, *here]) if name in here or not here]
    rows = [[name, *_cells(here.get(name)), *_cells(there.get(name))] for name in names]
    parts: list[Part] = []
    if number <= _MOST_DRAWN:
        captions = {
            "before": "Before adjustment. Boxes hold the middle half of people, and lines the middle 80%.",
            "after": "After adjustment. A group that the population represents should lie about 0.",
        }
        for stage, caption in captions.items():
            data = _boxes(names, {_HERE: here, _POPULATION: there}, stage)
            parts.append(Figure(f"score{number}_{stage}", caption, data, _draw_boxes, height=1.3 + 0.3 * len(names)))
    caption = (
        f"Mean (SD) on the shared variants, in groups of {FEWEST_SHOWN} or more. People who were chosen for a disease "
        "may rightly lie away from 0."
    )
    header = ["Group", "People", "Score", "z-score", "Population: people", "Population: score", "Population: z-score"]
    return [*parts, Table(caption, header, rows)]


def _cells(summary: Summary | None) -> list[str]:
    if summary is None:
        return ["", "", ""]
    before, after = summary.before, summary.after
    return [f"{summary.size:,}", f"{before.mean:.4g} ({before.sd:.3g})", f"{after.mean:z.2f} ({after.sd:.2f})"]


def _boxes(names: list[str], sources: dict[str, dict[str, Summary]], stage: str) -> pl.DataFrame:
    rows = []
    for name in names:
        for source, summaries in sources.items():
            if name in summaries:
                box: Box = getattr(summaries[name], stage)
                rows.append((name, source, "z-score" if stage == "after" else "Score", *box.quantiles))
    return pl.DataFrame(rows, ["group", "source", "scale", *(f"q{level:.2f}" for level in LEVELS)], orient="row")


def _draw_boxes(axes: "Axes", data: pl.DataFrame) -> None:
    names = data["group"].unique(maintain_order=True).to_list()
    for source, colour, shift in ((_HERE, BLUE, -0.18), (_POPULATION, GREY, 0.18)):
        if len(part := data.filter(pl.col("source") == source)):
            height = np.array([names.index(name) for name in part["group"]]) + shift
            low, lower, median, upper, high = part.select("^q.*$").to_numpy().T
            axes.hlines(height, low, high, colour, linewidth=1)
            axes.barh(height, upper - lower, 0.28, lower, color=colour, label=source)
            axes.vlines(median, height - 0.14, height + 0.14, "white", linewidth=1.2)
    if data["scale"][0] == "z-score":
        axes.axvline(0, color=GREY, linewidth=0.6, linestyle=":", zorder=0)
    axes.set_yticks(range(len(names)), [name[:24] for name in names])
    axes.set(xlabel=data["scale"][0], ylim=(len(names) - 0.5, -0.5))
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
