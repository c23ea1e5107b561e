"""The parts of a report that describe the cohort, whatever was then done with it."""

import shlex
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from genorisk.cohort import Cohort
from genorisk.cohort.ancestry import Ancestry
from genorisk.options.base import Options
from genorisk.outcomes import Outcome
from genorisk.report.document import BLUE, GREY, Details, Figure, Part, Table, Text, paragraph
from genorisk.report.plots import COLOURS, series
from genorisk.report.vocabulary import VOCABULARY
from genorisk.report.wording import level_label, opening, p_clause, plural
from genorisk.studies.confounding import Confounding
from genorisk.studies.description import FEWEST_IN_BIN, ancestry_map, ancestry_map_by, characteristics
from genorisk.studies.provenance import Account, versions


def flow(account: Account, groups: Mapping[str, Outcome], judged_in: str = "") -> list[Part]:
    """How people and variants went through QC. `groups` gives the outcome of each final group's people."""
    words = VOCABULARY[account.outcome]
    counts = [(f"Left out: {loss.reason}", loss.people, loss.cases, loss.controls) for loss in account.ledger.losses]
    counts += [(name, len(part), part.cases.sum(), part.controls.sum()) for name, part in groups.items()]
    header = ["Step", "People"]
    if any(part.cases.any() for part in groups.values()):
        header += map(opening, words.groups)
    people = [["In the genotype files", f"{account.people_read:,}", "", ""]]
    for step, size, *parts in counts:
        people.append([step, f"{size:,}", *(f"{part:,}" if sum(parts) else "" for part in parts)])
    variants = [
        ["In the genotype files", f"{account.variants_read:,}"],
        *([f"Dropped: {words.reason(reason)}", f"{count:,}"] for reason, count in account.dropped.items() if count),
        ["Passed", f"{account.variants_passed:,}"],
    ]
    caption = f"The flow of variants{judged_in}. Each is counted at the first step it fails."
    return [
        Table("The flow of people.", header, [row[: len(header)] for row in people]),
        Table(caption, ["Step", "Variants"], variants),
        Details("Notes on the input and the run", [Text(note) for note in account.ledger.notes]),
    ]


def characteristics_table(table: pl.DataFrame) -> Table:
    return Table("Characteristics of the cohort.", table.columns, table.rows(), "characteristics", table)


def described(cohort: Cohort, groups: Mapping[str, np.ndarray], columns: Sequence[str]) -> list[Part]:
    """The table of characteristics, if it has more to say than the flow of people."""
    table = characteristics(cohort, groups, columns)
    return [characteristics_table(table)] if len(table) > 1 else []


def ancestry_parts(
    cohort: Cohort, people: np.ndarray, ancestry: Ancestry, found: Confounding, columns: Sequence[str | None] = ()
) -> list[Part]:
    """The map is coloured by the first of `columns` that holds categories, or else by the share of cases."""
    if ancestry.axes is None:
        return [Text("Ancestry was not examined, so confounding by it is unchecked.")]
    values = ancestry.eigenvalues[: max(10, found.components + 3)]
    ranks = np.arange(1, len(values) + 1)
    scree = pl.DataFrame({"component": ranks, "eigenvalue": values, "used": ranks <= found.components})
    caption = (
        "Eigenvalues, relative to the largest that noise alone would give (dashed). Filled components were used; "
        "a smooth run just above the line is leftover LD."
    )
    text, eigenvalues = _ancestry_text(ancestry, found), Figure("eigenvalues", caption, scree, _draw_scree)
    if not found.components:
        return [text, Details("Eigenvalues", [eigenvalues])]
    column = next((name for name in columns if name and cohort.table[name].dtype == pl.String), None)
    return [text, eigenvalues, *_map(cohort, people, ancestry.components[people], column)]


def _ancestry_text(ancestry: Ancestry, found: Confounding) -> Text:
    variants = f"{found.variants:,} independent common variants"
    sentences = [f"No principal component of {variants} stands above noise."]
    if found.components:
        sentences = [f"Ancestry is described by {plural(found.components, 'principal component')} of {variants}."]
    if regional := found.variants_in_long_range_ld:
        sentences.append(f"Regions that would have driven an axis were left out ({regional:,} variants).")
    if found.by_ancestry:
        varies = "varies" if found.by_ancestry.imbalanced else "does not clearly vary"
        sentences.append(f"The outcome {varies} with ancestry ({p_clause(found.by_ancestry.p)}).")
    if found.faint_p is not None:
        varies = "varies" if found.faint_components else "does not clearly vary"
        which = f"{'next' if found.components else 'first'} {ancestry.spare.shape[1]} components"
        sentences.append(f"Along the {which} the outcome {varies} ({p_clause(found.faint_p)}).")
    return paragraph(sentences)


def _map(cohort: Cohort, people: np.ndarray, components: np.ndarray, column: str | None) -> list[Part]:
    outcome = cohort.outcome.take(people)
    note = f"Bins of fewer than {FEWEST_IN_BIN} people are withheld."
    if components.shape[1] > 1:
        note += " Larger points hold more people."
    if column and len(cells := ancestry_map_by(cohort, people, components, column, most=2 * len(COLOURS))):
        return [
            Figure("ancestry", f"People by ancestry and {column}. {note}", cells, partial(_draw_levels, column=column))
        ]
    cells = ancestry_map(components, outcome.cases)
    groups = VOCABULARY[outcome.kind].groups if outcome.cases.any() else ()
    draw = partial(_draw_shares, groups=groups)
    return [Figure("ancestry", f"People by ancestry. {note}", cells, draw)] if len(cells) else []


def _draw_scree(axes: Axes, data: pl.DataFrame) -> None:
    axes.axhline(1, color=GREY, linestyle="--", linewidth=1)
    filling = np.where(data["used"].to_numpy(), BLUE, "white")
    axes.scatter(data["component"], data["eigenvalue"], edgecolors=BLUE, facecolors=filling, zorder=3)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(
        xlabel="Principal component", ylabel="Eigenvalue / noise limit", ylim=(0, 1.08 * max(1, data["eigenvalue"][0]))
    )


def _areas(people: pl.Series, data: pl.DataFrame) -> np.ndarray:
    return 6 + 120 * people.to_numpy() / data["people"].to_numpy().max()


def _bar_width(data: pl.DataFrame) -> float:
    return 0.9 * np.diff(np.unique(data["PC1"].to_numpy())).min(initial=0.5)


def _draw_shares(axes: Axes, data: pl.DataFrame, groups: Sequence[str]) -> None:
    people, cases = data["people"].to_numpy(), data["cases"].to_numpy()
    if "PC2" not in data.columns:
        others = axes.bar(data["PC1"], people - cases, _bar_width(data), color="#9aa5b1")
        if groups:
            axes.legend([axes.bar(data["PC1"], cases, _bar_width(data), people - cases, color=BLUE), others], groups)
        axes.set(xlabel="PC1", ylabel="People")
        return
    colours: dict = {"c": cases / people, "cmap": "viridis", "vmin": 0} if groups else {"color": BLUE}
    points = axes.scatter(data["PC1"], data["PC2"], _areas(data["people"], data), alpha=0.85, linewidths=0, **colours)
    if groups:
        axes.figure.colorbar(points, label=f"Share of {groups[0]}")
    axes.set(xlabel="PC1", ylabel="PC2")


def _draw_levels(axes: Axes, data: pl.DataFrame, column: str) -> None:
    """Each level has its own place within a cell, so that none hides another."""
    levels, width = series(data, "group"), _bar_width(data)
    for place, (label, cells, style) in enumerate(levels):
        look = {"color": style["color"], "linewidth": 0, "label": level_label(column, label)[:24]}
        if "PC2" in data.columns:
            shift = 0.25 * width * np.exp(2j * np.pi * place / len(levels))
            areas = _areas(cells["people"], data) / 2
            marker = "o" if place < len(COLOURS) else "^"
            axes.scatter(cells["PC1"] + shift.real, cells["PC2"] + shift.imag, areas, marker=marker, alpha=0.8, **look)
        else:
            shift = width * ((place + 0.5) / len(levels) - 0.5)
            opacity = 1 if place < len(COLOURS) else 0.45
            axes.bar(cells["PC1"] + shift, cells["people"], width / len(levels), alpha=opacity, **look)
    axes.set(xlabel="PC1", ylabel="PC2" if "PC2" in data.columns else "People")
    across = max(1, 40 // (max(len(label) for label in axes.get_legend_handles_labels()[1]) + 4))
    axes.legend(loc="lower center", bbox_to_anchor=(0.45, 1), ncols=across, columnspacing=0.6, handletextpad=0.1)


def reproduction(command: str, genotypes: Sequence[str], options: Options) -> list[Part]:
    software = ", ".join(f"{name} {version}" for name, version in versions().items())
    return [
        Text(f"Run this where the input files are; their folders are not recorded. Software: {software}."),
        Text(shlex.join(["genorisk", command, *genotypes, *options.arguments(), "--out", "results"]), code=True),
    ]
