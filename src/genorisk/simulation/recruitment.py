"""Drawing a study's people from the population, and typing them."""

from collections.abc import Callable, Iterator

import numpy as np
import polars as pl

from genorisk.errors import InputError
from genorisk.genotypes import HardCalls
from genorisk.options.simulation import SimulateOptions
from genorisk.runtime import parallel
from genorisk.simulation.disease import Disease, calls_of, random_people
from genorisk.simulation.genome import CHUNK, chunks, make_stretch

_BATCH = 50_000
_MOST_SCREENED = 200_000_000


def recruit(disease: Disease) -> pl.DataFrame:
    """The study's people in random order, with their `family` and their `relation` to its first member."""
    options = disease.options
    random = parallel.random_stream(options.seed, "people", options.draw)
    wanted = np.array([options.people] if options.people else [options.controls, options.cases])
    if not wanted.sum():
        raise InputError("--cases and --controls are both 0.")
    if not options.people and options.cases / options.prevalence > _MOST_SCREENED:
        raise InputError(f"Finding so many cases means screening over {_MOST_SCREENED:,} people. Raise --prevalence.")
    n_relatives, n_copies = (wanted * options.relatives).astype(int), (wanted * options.duplicates).astype(int)

    def strangers(size: int) -> pl.DataFrame:
        return random_people(options, random, size).with_columns(family="own", relation=pl.lit("none"))

    first = _fill(disease, wanted - n_relatives - n_copies, strangers, random)

    def siblings(size: int) -> pl.DataFrame:
        kin, half = first[random.integers(0, len(first), size)], pl.Series(random.random(size) < 0.3)
        return random_people(options, random, size).with_columns(
            kin["population"],
            kin["father"],
            mother=pl.when(half).then("mother").otherwise(kin["mother"]),
            family=kin["family"],
            relation=pl.when(half).then(pl.lit("half-sibling")).otherwise(pl.lit("sibling")),
        )

    copies = _take(first, n_copies).with_columns(relation=pl.lit("duplicate"))
    people = pl.concat([first, _fill(disease, n_relatives, siblings, random), copies])
    people = people[random.permutation(len(people))]
    prefix = "p" if options.draw == 1 else f"d{options.draw}p"
    ids = prefix + pl.int_range(1, len(people) + 1, eager=True).cast(pl.String).str.zfill(6)
    return people.with_columns(fid=ids, iid=ids, family=pl.col("family").rank("dense"))


def _take(people: pl.DataFrame, wanted: np.ndarray) -> pl.DataFrame:
    """The first so many controls and cases or, given one number, the first so many people."""
    if len(wanted) == 1:
        return people.head(wanted[0])
    return pl.concat(people.filter(pl.col("status") == status).head(count) for status, count in enumerate(wanted))


def _fill(
    disease: Disease, wanted: np.ndarray, draw: Callable[[int], pl.DataFrame], random: np.random.Generator
) -> pl.DataFrame:
    size = int(min(_BATCH, 100 + wanted.sum() / min(disease.options.prevalence, 0.5) / 2))
    people = _take(disease.afflict(draw(size), random), wanted)
    while len(people) < wanted.sum():
        people = _take(pl.concat([people, disease.afflict(draw(size), random)]), wanted)
    return people


def genotype(options: SimulateOptions, people: pl.DataFrame, typed: np.ndarray) -> Iterator[HardCalls]:
    """Everyone's calls at the `typed` variants, a chunk of variants at a time."""

    def chunk(number: int) -> HardCalls:
        calls = calls_of(make_stretch(options, number), people)
        if options.missing:
            random = parallel.random_stream(options.seed, "missing", options.draw, number)
            calls.ravel()[random.integers(0, calls.size, random.poisson(-np.log1p(-options.missing) * calls.size))] = 3
        return HardCalls.from_calls(calls).take_variants(np.flatnonzero(typed[number * CHUNK :][:CHUNK]))

    return parallel.imap(chunk, chunks(options), "Simulating")


def panel_haplotypes(options: SimulateOptions) -> Iterator[np.ndarray]:
    """Alleles (variants, people, 2) of people who are in no cohort, a chunk of variants at a time."""
    people = random_people(options, parallel.random_stream(options.seed, "panel"), options.panel)

    def chunk(number: int) -> np.ndarray:
        phased = calls_of(make_stretch(options, number), people, (1, 2))
        return np.stack([phased & 1, phased >> 1], axis=2)

    return parallel.imap(chunk, chunks(options), "Simulating the panel")
