"""Opening `--population`: reference people's genotypes, or a file that was prepared from them."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from genorisk.errors import InputError, examples
from genorisk.formats.chain import Chain
from genorisk.formats.genotypes.genotype_files import files_of, open_genotypes
from genorisk.formats.outputs import starts_with
from genorisk.formats.tables.phenotypes import read_people_table
from genorisk.formats.tables.reader import simplified
from genorisk.genotypes import Genotypes
from genorisk.ledger import Ledger
from genorisk.model import Score
from genorisk.options.cohort import Reading
from genorisk.options.scoring import Placing
from genorisk.transfer.locating import AbsentSites
from genorisk.transfer.matching import match_variants

if TYPE_CHECKING:
    from genorisk.studies.population.population import Comparison, People, Prepared

# The broadest grouping that a table offers comes first.
_LABEL_COLUMNS = (
    *("superpop", "superpopulation", "superpopulation code"),
    *("ancestry", "population", "population code", "pop", "group", "label"),
)
_PREPARED_START = "PK\x03\x04"


def population_files(options: Placing) -> list[Path]:
    """Every file that opening the population reads."""
    return files_of(_paths(options)) if options.population and not _is_prepared(options) else []


def _paths(options: Placing) -> list[Path]:
    """A quoted pattern, such as 'chr*.vcf.gz', stands for the files that it matches."""
    paths: list[Path] = []
    for path in options.population:
        is_pattern = any(mark in path.name for mark in "*?[") and not path.exists()
        paths += (sorted(path.parent.glob(path.name)) if is_pattern else []) or [path]
    return paths


def _is_prepared(options: Placing) -> bool:
    return len(options.population) == 1 and starts_with(options.population[0], _PREPARED_START)


def open_population(options: Placing, scratch: Path | None, ledger: Ledger) -> "People | Prepared | None":
    """None without `--population`, and then none of its code is loaded."""
    if not options.population:
        if options.population_labels:
            raise InputError("--population-labels names the groups of a population. Give --population too.")
        return None
    from genorisk.formats.model.population_file import load_population
    from genorisk.studies.population.population import People

    if _is_prepared(options):
        if options.population_labels:
            raise InputError(f"{options.population[0]} was prepared with its labels. Leave out --population-labels.")
        return load_population(options.population[0])
    genotypes = open_genotypes(_paths(options), ledger, Reading(scratch=scratch))
    labels = _labels(options.population_labels, genotypes, ledger) if options.population_labels else None
    return People(options.population[0].name, genotypes, labels)


def _labels(path: Path, genotypes: Genotypes, ledger: Ledger) -> pl.Series:
    table = read_people_table(path, _LABEL_COLUMNS, genotypes.people, None, ledger)
    values = table.value_columns
    name = table.table.find_kind([simplified(name) for name in _LABEL_COLUMNS])
    if name is None and len(values) != 1:
        raise InputError(
            f"{path} does not say which column holds the groups. It has {examples(table.table.cells.columns, 10)}. "
            "Name that column population."
        )
    if len(values) > 1:
        ledger.note(f"The population's groups are the column {name} of {path.name}.")
    return table.column(name or values[0]).labels()


def as_wanted(population: "People | Prepared | None", chain: Path | None) -> list[Score]:
    """Scores of no weight, so that the population's ancestry variants are read from the target too, on either build."""
    if population is None:
        return []
    sites = population.ancestry_variants
    lists = [sites, Chain(chain).lift(sites)] if chain else [sites]
    return [Score("ancestry", variants.with_columns(weight=0.0, frequency=None)) for variants in lists]


def compare_with(
    population: "People | Prepared | None",
    target: Genotypes,
    wanted: np.ndarray,
    absent: AbsentSites | None,
    chain: Path | None,
    ledger: Ledger,
    saving: bool = False,
) -> "Comparison | None":
    """Place the target's people. The population is lifted as the scores are, if it cannot be matched otherwise."""
    if population is None:
        return None
    from genorisk.studies.population.population import Comparison

    if chain:
        lifting, sites, theirs = Chain(chain), population.ancestry_variants, (target.batches or [target])[0]
        before, after = (
            len(match_variants(variants, theirs.identities, theirs.unread).placement.source)
            for variants in (sites, lifting.lift(sites))
        )
        if after > before:
            ledger.note(f"{chain.name} also lifted the population {population.name}.")
            population = population.lifted(lifting.lift)
    return Comparison.of(population, target, wanted, absent, ledger, saving)
