"""A population's ancestry axes, and where other people lie on them."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from genorisk.cohort import Cohort
from genorisk.cohort.ancestry import FEWEST_VARIANTS, find_ancestry
from genorisk.cohort.kinship import connected, find_relatives
from genorisk.cohort.relationships import Standardised
from genorisk.errors import InputError, examples
from genorisk.genotypes import Genotypes, allele_frequency, evenly_spaced, missing_rate
from genorisk.genotypes.alleles import reveals_strand
from genorisk.genotypes.sums import Placement, project_people
from genorisk.ledger import Ledger
from genorisk.model import VARIANT_KEY, Axes
from genorisk.options.cohort import Quality
from genorisk.outcomes import Binary
from genorisk.studies.population.groups import FEWEST_IN_GROUP, Group, find_groups, most_similar
from genorisk.transfer.locating import AbsentSites, locate

FEWEST_PEOPLE = 50
_MOST_EXAMINED = 2_000_000
_MOST_CANDIDATES = 240_000  # Enough that a chip shares thousands with a sequenced population.
_LEAST_MAF = 0.05
_MOST_MISSING = 0.1
_LEAST_CALLED = 0.8
_MOST_AXES = 20
_SEED = 1


@dataclass(frozen=True)
class Placed:
    """Some people on a population's axes.

    components: (people, axes); NaN for anyone with too few calls to be placed.
    uncertainty: (people, axes), the variance that missing calls add to them.
    similar_to: null for someone who is far from every group, or was not placed.
    """

    components: np.ndarray
    uncertainty: np.ndarray
    similar_to: pl.Series
    known: np.ndarray


@dataclass(frozen=True)
class AncestryMap:
    """All that placing needs, and nothing about any one person. Each axis has variance 1 in the population.

    stretch: what each axis's loadings were multiplied by, since a newcomer's projection shrinks towards the centre.
    """

    axes: Axes
    stretch: list[float]
    groups: list[Group]
    n_people: int

    def place(self, target: Genotypes, absent: AbsentSites | None, name: str) -> Placed:
        """Each person by their own calls."""
        variants = self.axes.variants
        located, match = locate(variants.drop("frequency"), target, absent)
        if (held := len(np.unique(match.placement.source))) < FEWEST_VARIANTS:
            raise too_few_shared(held, name)
        frequency = variants["frequency"].to_numpy()
        coordinates, called = project_people(located, match.placement, self.axes.loadings, frequency)
        known = called * len(variants) > FEWEST_VARIANTS - 0.5
        called, noise = np.where(known, called.round(9), 1), (self.axes.loadings**2).sum(axis=0)
        likest = most_similar(self.groups, coordinates, noise=noise, stretch=np.array(self.stretch), called=called)
        similar_to = likest.set(pl.Series(~known), None)
        components = np.where(known[:, None], coordinates[:, :-1], np.nan)
        return Placed(components, np.outer(1 / called - 1, noise), similar_to, known)


@dataclass(frozen=True)
class Members:
    """The unrelated people of a population: their places in its genotypes, their components, and their labels."""

    people: np.ndarray
    components: np.ndarray
    labels: pl.Series | None


def too_few_shared(count: int, name: str) -> InputError:
    return InputError(
        f"The genotypes share only {count:,} independent common SNPs with the population {name}, and placing a person "
        f"takes {FEWEST_VARIANTS}. Give genome-wide genotypes on both sides. If they are on different builds, give "
        "both rsIDs, or give --chain a chain file from the population's build to the genotypes'."
    )


def candidate_rows(genotypes: Genotypes) -> np.ndarray:
    """Common, well-called autosomal SNPs that can be read on either strand."""
    readable = genotypes.variants.select(reveals_strand()).to_series().to_numpy()
    rows = evenly_spaced(np.flatnonzero(genotypes.autosomal & readable), _MOST_EXAMINED)
    counts = genotypes.counts(rows, np.ones(genotypes.n_people, bool))
    common = (np.abs(allele_frequency(counts) - 0.5) <= 0.5 - _LEAST_MAF) & (missing_rate(counts) <= _MOST_MISSING)
    return evenly_spaced(rows[common], _MOST_CANDIDATES)


def draw_map(
    genotypes: Genotypes, rows: np.ndarray, labels: pl.Series | None, name: str, ledger: Ledger
) -> tuple[AncestryMap, Members]:
    """From the candidate `rows`, among one of each family."""
    if len(rows) < FEWEST_VARIANTS:
        raise too_few_shared(len(rows), name)
    cohort = _as_cohort(genotypes, rows)
    people = _unrelated(cohort, rows, name, ledger)
    ancestry = find_ancestry(cohort, people, "auto", _SEED)
    if ancestry.axes is None:
        raise too_few_shared(len(ancestry.rows), name)
    count = min(ancestry.axes.n_components, _MOST_AXES, len(people) // 20)
    components = ancestry.components[people, :count]
    axes, stretch = _on_all_rows(ancestry.axes, genotypes, ancestry.rows, people, components)
    own = Members(people, components, None if labels is None else labels.gather(people))
    groups = find_groups(np.c_[components, _distances(genotypes, ancestry.rows, axes)[people]], own.labels)
    _check_labels(own.labels, groups, name, ledger)
    ledger.note(
        f"The population {name} has {len(people):,} unrelated people, and {count} axes of ancestry from "
        f"{len(axes.variants):,} SNPs."
    )
    return AncestryMap(axes, stretch.tolist(), groups, len(people)), own


def _on_all_rows(
    few: Axes, genotypes: Genotypes, rows: np.ndarray, people: np.ndarray, components: np.ndarray
) -> tuple[Axes, np.ndarray]:
    """A model's axes keep as few variants as will do for a check. Their noise would here go into every z-score."""
    count = components.shape[1]
    frequency = allele_frequency(genotypes.counts(rows, np.isin(np.arange(genotypes.n_people), people)))
    variants = genotypes.variants[rows].select(VARIANT_KEY).with_columns(frequency=frequency)
    loadings, stretch = np.zeros((len(rows), 0)), np.ones(0)
    if count:
        slopes = Standardised(genotypes, rows, frequency, people).transposed_times(components) / len(people)
        is_few = variants.select(VARIANT_KEY).to_struct().is_in(few.variants.select(VARIANT_KEY).to_struct().implode())
        # The few variants' loadings are stretched against shrinkage, and these are stretched as far.
        stretch = (few.loadings[:, :count] * slopes[is_few.to_numpy()][: len(few.loadings)]).sum(axis=0)
        loadings = slopes * stretch / (slopes**2).sum(axis=0)
    return Axes(variants, loadings, few.limits[:, [*range(count), -1]]), stretch


def _distances(genotypes: Genotypes, rows: np.ndarray, axes: Axes) -> np.ndarray:
    """Everyone's mean squared standardised genotype."""
    frequency = axes.variants["frequency"].to_numpy()
    return project_people(genotypes, Placement.at(rows), axes.loadings[:, :0], frequency)[0][:, -1]


def _as_cohort(genotypes: Genotypes, rows: np.ndarray) -> Cohort:
    eligible = np.zeros(genotypes.n_variants, bool)
    eligible[rows] = True
    return Cohort(
        genotypes=genotypes,
        trait="",
        outcome=Binary.unknown(genotypes.n_people),
        included=np.ones(genotypes.n_people, bool),
        table=pl.DataFrame(),
        eligible=eligible,
        set_aside={},
        families=np.arange(genotypes.n_people),
        ledger=Ledger(),
    )


def _unrelated(cohort: Cohort, rows: np.ndarray, name: str, ledger: Ledger) -> np.ndarray:
    """The well-called people, less their relatives, in the order of their IDs."""
    sample = evenly_spaced(rows, 10_000)
    is_call = np.broadcast_to(np.array([1.0, 1.0, 1.0, 0.0])[:, None], (len(sample), 4, 1)).copy()
    sparse = cohort.genotypes.sum_over_variants(sample, is_call)[:, 0] < _LEAST_CALLED * len(sample)
    cohort = cohort.without(sparse, "few calls")
    pairs = find_relatives(cohort, cohort.included, Quality()).pairs
    ordered = cohort.in_id_order(np.flatnonzero(cohort.included))
    family = connected(cohort.genotypes.n_people, pairs)[ordered]
    people = ordered[np.sort(np.unique(family, return_index=True)[1])]
    if len(people) < cohort.genotypes.n_people:
        ledger.note(
            f"Left out of the population {name}: {len(ordered) - len(people):,} relatives or duplicates, and "
            f"{sparse.sum():,} with under {_LEAST_CALLED:.0%} of their calls."
        )
    if len(people) < FEWEST_PEOPLE:
        raise InputError(
            f"The population {name} has {len(people):,} unrelated people, and a score's distribution takes at least "
            f"{FEWEST_PEOPLE}. Give --population a larger one, such as 1000 Genomes."
        )
    return people


def _check_labels(labels: pl.Series | None, groups: list[Group], name: str, ledger: Ledger) -> None:
    if labels is None:
        return
    if not groups:
        raise InputError(
            f"No label of --population-labels has {FEWEST_IN_GROUP} people of {name}. The labels are "
            f"{examples(labels.drop_nulls().unique().sort())}. Give a table of IDs and groups, such as EUR and AFR."
        )
    if left := len(labels) - sum(group.size for group in groups):
        ledger.note(
            f"{left:,} people of {name} have no label, or one that fewer than {FEWEST_IN_GROUP} share. They count in "
            "z_score, and not in similar_to."
        )
