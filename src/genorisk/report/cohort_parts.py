"""The parts of a report that describe the cohort, whatever was then done with it."""

import shlex
from collections.abc import Sequence

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from genorisk.cohort.ancestry import Ancestry
from genorisk.cohort.cleaning import Cleaned
from genorisk.cohort.x_chromosome import MALE_HETEROZYGOSITY
from genorisk.options.cohort import CohortOptions
from genorisk.outcomes import Outcome, Predictions
from genorisk.report.document import BLUE, GREY, Figure, Part, Table, Text
from genorisk.report.wording import Figures, p_value, plural
from genorisk.studies.description import ancestry_map
from genorisk.studies.provenance import versions


def flow(metrics: Figures, groups: dict[str, Outcome], judged_in: str = "") -> list[Part]:
    """How people and variants went through QC. `groups` gives the outcome of each final group's people."""
    people, variants = metrics["people"], metrics["variants"]
    rows = [["In the genotype files", f"{people['read']:,}", "", ""]]
    for loss in people["left_out"]:
        rows.append([f"Left out: {loss['reason']}", *(f"{loss[key]:,}" for key in ("people", "cases", "controls"))])
    for name, outcome in groups.items():
        rows.append([name, *(f"{count:,}" for count in (len(outcome), outcome.cases.sum(), outcome.controls.sum()))])
    steps = [
        ["In the genotype files", f"{variants['read']:,}"],
        *([f"Dropped: {reason}", f"{count:,}"] for reason, count in variants["dropped"].items()),
        ["Passed", f"{variants['passed']:,}"],
    ]
    return [
        Table("The flow of people.", ["Step", "People", "Cases", "Controls"], rows),
        Table(
            f"The flow of variants{judged_in}. Each is counted at the first step it fails.", ["Step", "Variants"], steps
        ),
        *([Text(" ".join(metrics["notes"]))] if metrics["notes"] else []),
    ]


def characteristics_table(table: pl.DataFrame) -> Table:
    return Table("Characteristics of the cohort.", table.columns, table.rows(), "characteristics", table)


def ancestry_parts(ancestry: Ancestry, people: np.ndarray, outcome: Outcome, summary: Figures) -> list[Part]:
    if ancestry.axes is None:
        return [Text("Ancestry was not examined, so confounding by it is unchecked.")]
    kept, balance = summary["components"], summary["by_ancestry"]
    text = f"Ancestry: {plural(kept, 'principal component')} of {summary['variants']:,} independent variants."
    if not kept:
        text = f"No principal component of {summary['variants']:,} independent common variants stands above noise."
    if regional := summary["variants_in_long_range_ld"]:
        text += f" Regions that would have driven an axis were left out ({regional:,} variants)."
    if balance:
        differ = "differ" if balance["imbalanced"] else "do not clearly differ"
        text += f" Cases and controls {differ} in ancestry (p {p_value(balance['p'])})."
    if summary["faint_p"] is not None:
        differ = "differ" if summary["faint_components"] else "do not clearly differ"
        text += (
            f" Along the {'next' if kept else 'first'} {ancestry.spare.shape[1]} components, cases and controls "
            f"{differ} (p {p_value(summary['faint_p'])})."
        )
    values = ancestry.eigenvalues[: max(10, kept + 3)]
    scree = pl.DataFrame(
        {"component": np.arange(1, len(values) + 1), "eigenvalue": values, "used": np.arange(len(values)) < kept}
    )
    caption = (
        "Eigenvalues, relative to the largest that noise alone would give (dashed). Filled components were used; "
        "a smooth run just above the line is leftover LD."
    )
    parts: list[Part] = [Text(text), Figure("eigenvalues", caption, scree, _draw_scree)]
    cells = ancestry_map(ancestry.components[people], outcome.cases) if kept else pl.DataFrame()
    if len(cells):
        caption = (
            "People by ancestry, in bins; bins of fewer than three are withheld."
            + " Area shows their number." * (kept > 1)
        )
        parts.append(Figure("ancestry", caption, cells, _draw_ancestry))
    return parts


def _draw_scree(axes: Axes, data: pl.DataFrame) -> None:
    axes.axhline(1, color=GREY, linestyle="--", linewidth=1)
    axes.scatter(
        data["component"],
        data["eigenvalue"],
        edgecolors=BLUE,
        facecolors=np.where(data["used"].to_numpy(), BLUE, "white"),
        zorder=3,
    )
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(
        xlabel="Principal component", ylabel="Eigenvalue / noise limit", ylim=(0, 1.08 * max(1, data["eigenvalue"][0]))
    )


def _draw_ancestry(axes: Axes, data: pl.DataFrame) -> None:
    people, cases = data["people"].to_numpy(), data["cases"].to_numpy()
    if "PC2" not in data.columns:
        width = 0.9 * np.diff(data["PC1"].to_numpy()).min(initial=0.5)
        axes.bar(data["PC1"], people - cases, width, color="#9aa5b1", label="Controls" if cases.any() else "People")
        if cases.any():
            axes.bar(data["PC1"], cases, width, bottom=people - cases, color=BLUE, label="Cases")
        axes.set(xlabel="PC1", ylabel="People")
        axes.legend()
        return
    colours = {"c": cases / people, "cmap": "viridis", "vmin": 0, "vmax": 1} if cases.any() else {"color": BLUE}
    points = axes.scatter(
        data["PC1"], data["PC2"], 6 + 120 * people / people.max(), alpha=0.85, linewidths=0, **colours
    )
    if cases.any():
        axes.figure.colorbar(points, label="Share of cases")
    axes.set(xlabel="PC1", ylabel="PC2")


def quality_methods(cleaned: Cleaned, options: CohortOptions, ancestry: Figures) -> str:
    """The sentences of a methods paragraph about QC, relatives and ancestry."""
    text = (
        f"People with more than {100 * cleaned.quality.mind:g}% of calls missing were removed, counting only variants "
        f"with a call rate of at least {100 - 100 * options.geno:g}%. "
    )
    kinship = cleaned.kinship
    if kinship is None or kinship.degree is None:
        text += "Duplicates and relatives were not identified from the genotypes. "
    else:
        found = ("Duplicates", "Duplicates and first-degree relatives", "Duplicates and relatives to the second degree")
        text += (
            f"{found[kinship.degree]} were identified by KING-robust kinship on {kinship.n_variants:,} variants, and "
            "duplicates were reduced to one sample, or to none where their status disagreed. "
        )
    if ancestry["checked"]:
        rule = (
            "the number whose eigenvalues stood out from the noise"
            if options.pcs == "auto"
            else "a number fixed in advance"
        )
        text += (
            f"Ancestry was described by {plural(ancestry['components'], 'principal component')} ({rule}) of "
            f"{ancestry['variants']:,} LD-thinned common autosomal variants. "
        )
        if faint := ancestry["faint_components"]:
            text += f"Status differed along {faint} further components, so the gain was judged given those too. "
    else:
        text += "No adjustment was made for ancestry. "
    return text


def variant_methods(options: CohortOptions, ancestry: Figures) -> str:
    allowing = ", both pooled and allowing for ancestry" if ancestry["components"] else ""
    return (
        f"more than {100 * options.geno:g}% of calls missing, a minor allele frequency below {options.maf:g}, "
        f"missingness that differed by status (Fisher's exact p < {options.test_missing:g}), or departure from "
        f"Hardy-Weinberg equilibrium in controls (p < {options.hwe:g}{allowing}); and X variants outside "
        f"the pseudoautosomal regions, for heterozygous calls in clearly more than {MALE_HETEROZYGOSITY:.0%} of males"
    )


def related_methods(predictions: Predictions) -> str:
    return "All standard errors were clustered by family. " * predictions.families.any_related


def adjusted_for(options: CohortOptions, ancestry: Figures) -> str:
    return ", ".join(
        [*options.covariates, *options.adjust, *["the principal components"] * bool(ancestry["components"])]
    )


def reproduction(command: str, genotypes: Sequence[str], options: CohortOptions) -> list[Part]:
    software = ", ".join(f"{name} {version}" for name, version in versions().items())
    return [
        Text(f"Run this where the input files are; their folders are not recorded. Software: {software}."),
        Text(shlex.join(["genorisk", command, *genotypes, *options.arguments(), "--out", "results"]), code=True),
    ]
