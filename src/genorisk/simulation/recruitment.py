"""Drawing a study's people from the population, and typing them."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import polars as pl

from genorisk.errors import InputError
from genorisk.genotypes import HardCalls
from genorisk.options.simulation import SimulateOptions
from genorisk.runtime import parallel
from genorisk.simulation.genome import CHUNK, Genome
from genorisk.simulation.people import eligible_people, random_people, stream
from genorisk.simulation.trait import Trait

_BATCH = 50_000
_MOST_SCREENED = 200_000_000


def quotas(options: SimulateOptions, size: int) -> np.ndarray:
    """The controls and the cases of a study of this size and of the cohort's design; or for a sample, its size."""
    if not options.by_status:
        return np.array([size])
    cases = round(size * options.cases / options.size)
    if cases / options.prevalence > _MOST_SCREENED:
        raise InputError(f"Finding so many cases means screening over {_MOST_SCREENED:,} people. Raise --prevalence.")
    return np.array([size - cases, cases])


def strangers(trait: Trait, wanted: np.ndarray, random: np.random.Generator) -> pl.DataFrame:
    """Unrelated people, to fill the quotas."""

    def draw(size: int) -> pl.DataFrame:
        return eligible_people(trait.options, random, size).with_columns(family="own", relation=pl.lit("none"))

    return _fill(trait, wanted, draw, random)


def recruit(trait: Trait) -> pl.DataFrame:
    """The study's people in random order, with their `family` and their `relation` to its first member."""
    options = trait.options
    random = stream(options, "people")
    wanted = quotas(options, options.size)
    n_relatives, n_copies = (wanted * options.relatives).astype(int), (wanted * options.duplicates).astype(int)
    first = strangers(trait, wanted - n_relatives - n_copies, random)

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
    people = pl.concat([first, _fill(trait, n_relatives, siblings, random), copies])
    people = people[random.permutation(len(people))]
    prefix = "p" if options.draw == 1 else f"d{options.draw}p"
    if options.only_population:
        prefix = f"a{options.only_population}{prefix}"
    ids = prefix + pl.int_range(1, len(people) + 1, eager=True).cast(pl.String).str.zfill(6)
    return people.with_columns(fid=ids, iid=ids, family=pl.col("family").rank("dense"))


def observe_further(people: pl.DataFrame, traits: Sequence[Trait]) -> list[pl.DataFrame]:
    """The recruited people as each of the further traits leaves them. A duplicate is the same person twice."""
    distinct = people.unique("own", keep="first", maintain_order=True)
    return [
        people.select("own").join(
            trait.observe(distinct, stream(trait.options, "traits", number)),
            on="own",
            maintain_order="left",
        )
        for number, trait in enumerate(traits)
    ]


def _take(people: pl.DataFrame, wanted: np.ndarray) -> pl.DataFrame:
    """The first so many controls and cases or, given one number, the first so many people."""
    if len(wanted) == 1:
        return people.head(wanted[0])
    return pl.concat(people.filter(pl.col("status") == status).head(count) for status, count in enumerate(wanted))


def _fill(
    trait: Trait, wanted: np.ndarray, draw: Callable[[int], pl.DataFrame], random: np.random.Generator
) -> pl.DataFrame:
    size = int(min(_BATCH, 100 + wanted.sum() / min(trait.options.prevalence, 0.5) / 2))
    people = _take(trait.observe(draw(size), random), wanted)
    while len(people) < wanted.sum():
        people = _take(pl.concat([people, trait.observe(draw(size), random)]), wanted)
    return people


def genotype(genome: Genome, people: pl.DataFrame, typed: np.ndarray) -> Iterator[HardCalls]:
    """Everyone's calls at the `typed` variants, a chunk of variants at a time."""
    options = genome.options

    def chunk(number: int) -> HardCalls:
        calls = genome.stretch(number).calls(people)
        if options.missing:
            random = stream(options, "missing", number)
            calls.ravel()[random.integers(0, calls.size, random.poisson(-np.log1p(-options.missing) * calls.size))] = 3
        return HardCalls.from_calls(calls).take_variants(np.flatnonzero(typed[number * CHUNK :][:CHUNK]))

    return parallel.imap(chunk, genome.chunks, "Simulating")


def panel_haplotypes(genome: Genome) -> Iterator[np.ndarray]:
    """Alleles (variants, people, 2) of people who are in no cohort, a chunk of variants at a time."""
    options = genome.options
    people = eligible_people(options, parallel.random_stream(options.seed, "panel"), options.panel)

    def chunk(number: int) -> np.ndarray:
        phased = genome.stretch(number).calls(people, (1, 2))
        return np.stack([phased & 1, phased >> 1], axis=2)

    return parallel.imap(chunk, genome.chunks, "Simulating the panel")
