"""From a match of two tables to the calls that a score needs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from genorisk.errors import InputError, examples
from genorisk.genotypes import Genotypes, Sources
from genorisk.genotypes.alleles import NO_ID, UNKNOWN_ALLELE
from genorisk.genotypes.combined import NO_CALL, Combined, Role, SideBySide, Unblanked
from genorisk.genotypes.normal_form import normal_form, with_identity
from genorisk.genotypes.stored import Stored
from genorisk.genotypes.sums import Placement
from genorisk.transfer.agreement import Strand
from genorisk.transfer.matching import ABSENT, OTHER_ALLELES, Match, match_forms, with_lone_sequences_completed
from genorisk.transfer.sites import CANNOT_TELL, changes, listed_sites, lookalikes, neighbours
from genorisk.transfer.unlisted import AbsentSites, strand_on_genome, unlisted_sites, with_directions

__all__ = ["OVERLAPPED", "POORLY_IMPUTED", "AbsentSites", "by_batch", "locate"]

POORLY_IMPUTED = "imputation quality below --min-info"
AS_REFERENCE = "matched, unlisted and so reference"
UNCALLED = "matched, but nobody has a call"
OVERLAPPED = "overlaps another variant, and which allele is REF is unknown"
_SHORT_SCORE = 20
_TERM = ["entry", "row", "role", "swapped"]


@dataclass(frozen=True)
class _Counts:
    """Counts that no single row of the target holds.

    sites: an `entry` for each, with the wanted variant that is its `source`, and the `base` copies that it starts at.
    terms: the target's rows that change it; see `Combined`.
    """

    sites: pl.DataFrame
    terms: pl.DataFrame


def locate(wanted: pl.DataFrame, target: Genotypes, absent: AbsentSites | None = None) -> tuple[Genotypes, Match]:
    """Match, and give the target a further row wherever none of its own holds the count that is wanted.

    A wanted variant whose `pairwise` is 1 was trained on its own row alone, and is read as such.
    """
    absent = absent or AbsentSites()
    if target.batches:
        return _locate_in_batches(wanted, target, absent)
    target = _with_blanks_explained(target, absent)
    ours, theirs = (
        normal_form(table, absent.genome) for table in with_lone_sequences_completed(wanted, target.identities)
    )
    if absent.alleles is not None:
        known = normal_form(absent.alleles.with_columns(allele_is_ref=False))
        absent, ours, theirs = replace(absent, alleles=known), *(with_directions(t, known) for t in (ours, theirs))
    strand = strand_on_genome(ours, theirs, absent.genome) if absent.genome else Strand.UNKNOWN
    match, read_as = match_forms(ours, theirs, target.unread, same_build=strand != Strand.UNKNOWN)
    if match.strand == Strand.UNKNOWN:
        match = replace(match, strand=strand)

    placement, rows = match.placement, changes(theirs)
    entries = read_as.with_columns(
        entry=np.arange(len(read_as)), source=placement.source, row=placement.rows, swapped=placement.swapped
    ).cast({"row": pl.UInt32})
    if target.poorly_imputed is not None:
        entries = entries.filter(~target.poorly_imputed[placement.rows])
        match = _with_outcome(match, np.setdiff1d(placement.source, entries["source"]), POORLY_IMPUTED)
    alone = wanted["pairwise"].fill_null(0) != 0 if "pairwise" in wanted else pl.repeat(False, len(wanted), eager=True)
    counts = [_listed_counts(entries.filter(~alone.gather(entries["source"])), ours, rows)]
    if not match.other_build and (target.listing.sequenced or absent.meaning == "reference"):
        unlisted, match = _unlisted_counts(ours, theirs, rows, target, match, absent, alone)
        counts.append(unlisted)
    target, match = _without_y_in_women(wanted, *_with_counts(wanted, target, match, entries, counts))
    return target, _with_uncalled(wanted, target, match)


def _with_uncalled(wanted: pl.DataFrame, target: Genotypes, match: Match) -> Match:
    """Where nobody has a call, a .bim or a download names no alleles. That is a missing call, as it is in a cohort."""
    nameless = (pl.col("allele") == UNKNOWN_ALLELE) & (pl.col("other") == UNKNOWN_ALLELE)
    rows = np.flatnonzero(target.variants.select(nameless).to_series().to_numpy())
    if not len(rows):
        return match
    rows = rows[~target.counts(rows, np.ones(target.n_people, bool))[:, :3].any(axis=1)]
    blank = target.variants[rows].with_columns(row=rows)
    lost = wanted.with_row_index("source").filter(match.outcome.is_in([ABSENT, OTHER_ALLELES]))
    found = [lost.filter(pl.col("id") != NO_ID).join(blank, on="id").select("source", "row")]
    if not match.other_build:
        found.append(lost.filter(pl.col("pos") > 0).join(blank, on=["chrom", "pos"]).select("source", "row"))
    source, row = pl.concat(found).sort("source", "row").unique("source", keep="first").to_numpy().astype(int).T
    old = match.placement
    placement = Placement(np.r_[old.source, source], np.r_[old.rows, row], np.r_[old.swapped, np.zeros(len(row), bool)])
    placement = placement.take(np.argsort(placement.source, kind="stable"))
    return _with_outcome(replace(match, placement=placement), source, UNCALLED)


def _with_outcome(match: Match, sources: np.ndarray | pl.Series, outcome: str | pl.Series) -> Match:
    return replace(match, outcome=match.outcome.clone().scatter(sources, outcome)) if len(sources) else match


def _with_blanks_explained(target: Genotypes, absent: AbsentSites) -> Genotypes:
    if not target.listing.blank_for_reference or absent.meaning == "missing":
        return target
    if absent.meaning is None:
        raise InputError(
            "The VCF has missing calls (./.) but hardly a reference call (0/0), as when files of one person each are "
            "merged. Say what its missing calls and unlisted sites are: --absent reference, or --absent missing."
        )
    return replace(target, sources=[Unblanked(target.calls, target.n_variants)])


def _listed_counts(entries: pl.DataFrame, wanted: pl.DataFrame, rows: pl.DataFrame) -> _Counts:
    """For the matched rows that other rows bear on."""
    sites, crowded = listed_sites(entries, rows)
    # Where the target does not say which allele is REF, the score may.
    sites = sites.with_columns(pl.col("allele_is_ref").fill_null(wanted["allele_is_ref"].gather(sites["source"])))
    terms = neighbours(sites, crowded)
    sites = sites.join(terms, on="entry", how="semi")
    own = sites.with_columns(role=pl.lit(Role.ADD.value, pl.Int8))
    return _Counts(sites.select("entry", "source", base=0), pl.concat([own.select(_TERM), terms.select(_TERM)]))


def _unlisted_counts(
    wanted: pl.DataFrame,
    form: pl.DataFrame,
    rows: pl.DataFrame,
    target: Genotypes,
    match: Match,
    absent: AbsentSites,
    alone: pl.Series,
) -> tuple[_Counts, Match]:
    """For the variants that the target speaks of without listing them. Their entries follow the placement's."""
    sites, witnesses = unlisted_sites(wanted, form, target, match, absent)
    match = _with_outcome(match, sites["source"], sites["lost"].fill_null(AS_REFERENCE))
    entry = pl.col("source").cast(pl.Int64) + len(match.placement.source)
    sites = sites.filter(pl.col("lost").is_null()).with_columns(entry=entry, variant=pl.lit(None, pl.String))
    rows = with_identity(rows)
    terms = neighbours(sites, rows)
    on_own_row = alone.gather(terms["entry"] - len(match.placement.source))
    parts = [
        terms.filter(~on_own_row | pl.col("role").is_in([Role.DOUBT.value, CANNOT_TELL])),
        witnesses.with_columns(entry=entry).join(sites, on="entry", how="semi"),
    ]
    if not absent.genome:
        parts.append(lookalikes(sites, rows))
    sites = sites.select("entry", pl.col("source").cast(pl.Int64), base=2 * pl.col("allele_is_ref").cast(pl.Int32))
    return _Counts(sites, pl.concat(part.select(_TERM) for part in parts)), match


def _with_counts(
    wanted: pl.DataFrame, target: Genotypes, match: Match, entries: pl.DataFrame, counts: list[_Counts]
) -> tuple[Genotypes, Match]:
    """Add a row for each of the counts, and place the wanted variants there."""
    sites, terms = pl.concat(part.sites for part in counts), pl.concat(part.terms for part in counts)
    lost = sites.join(terms.filter(pl.col("role") == CANNOT_TELL), on="entry", how="semi")["source"]
    match = _with_outcome(match, lost, OVERLAPPED)
    is_lost = pl.col("source").is_in(lost.implode())
    entries = entries.filter(~pl.col("entry").is_in(sites["entry"].implode()), ~is_lost)
    sites = sites.filter(~is_lost).sort("entry")
    placement = Placement(
        np.r_[entries["source"].to_numpy(), sites["source"].to_numpy()],
        np.r_[entries["row"].to_numpy(), target.n_variants + np.arange(len(sites))],
        np.r_[entries["swapped"].to_numpy(), np.zeros(len(sites), bool)],
    )
    if len(sites):
        variants = wanted[sites["source"]].select(target.variants.columns)
        target = target.with_variants([Genotypes(variants, target.people, [_combined(target, sites, terms)])])
    return target, replace(match, placement=placement)


def _without_y_in_women(wanted: pl.DataFrame, target: Genotypes, match: Match) -> tuple[Genotypes, Match]:
    """Where the file states sex, a woman has no copy of either allele on Y, rather than a missing call."""
    placement, women = match.placement, (target.people["sex"] == 2).to_numpy()
    on_y = np.flatnonzero(target.on("Y")[placement.rows]) if women.any() else np.empty(0, int)
    if not len(on_y):
        return target, match
    ours = placement.take(on_y)
    variants = wanted[ours.source].select(target.variants.columns).with_columns(chrom=pl.lit("Y"))
    calls = Sources([*target.sources, Stored.of(2.0 * women[None])], target.n_people)
    source = Combined(
        calls,
        base=np.zeros(len(on_y), int),
        edges=2 * np.arange(len(on_y) + 1),
        rows=np.c_[ours.rows, np.full(len(on_y), target.n_variants)].ravel(),
        swapped=np.c_[ours.swapped, np.zeros(len(on_y), bool)].ravel(),
        roles=np.tile(np.array([Role.ADD, Role.NO_CHROMOSOME], np.int8), len(on_y)),
    )
    rows, swapped = placement.rows.copy(), placement.swapped.copy()
    rows[on_y], swapped[on_y] = target.n_variants + np.arange(len(on_y)), False
    target = target.with_variants([Genotypes(variants, target.people, [source])])
    return target, replace(match, placement=Placement(placement.source, rows, swapped))


def _combined(target: Genotypes, sites: pl.DataFrame, terms: pl.DataFrame) -> Combined:
    """`sites` are in the order of their `entry`."""
    terms = terms.join(sites, on="entry", how="semi").sort("entry")
    edges = np.r_[np.searchsorted(terms["entry"].to_numpy(), sites["entry"].to_numpy()), len(terms)]
    return Combined(
        target.calls,
        base=sites["base"].to_numpy().astype(int),
        edges=edges,
        rows=terms["row"].to_numpy().astype(int),
        swapped=terms["swapped"].to_numpy(),
        roles=terms["role"].to_numpy(),
    )


def _locate_in_batches(wanted: pl.DataFrame, target: Genotypes, absent: AbsentSites) -> tuple[Genotypes, Match]:
    """Each group of people is matched alone, so that nobody's score depends on the other files of the run."""
    located, matches = zip(*(locate(wanted, batch, absent) for batch in target.batches), strict=True)
    # Rows that repeat a variant are averaged. It gets so many slots that every group's rows fill them evenly.
    n_slots, found, outcome = np.ones(len(wanted), int), np.zeros(len(wanted), bool), matches[0].outcome
    for batch, match in zip(target.batches, matches, strict=True):
        n_rows = np.bincount(match.placement.source, minlength=len(wanted))
        # Someone may carry no variant of a short score. They then get a coverage of 0, and stop nobody else.
        if match.other_build and not match.by_rsid and len(wanted) > max(2 * int((n_rows > 0).sum()), _SHORT_SCORE):
            raise InputError(
                f"The genotypes of {examples(batch.people['iid'])} share hardly a variant with the score, and are "
                "probably on another genome build. Score them in a run of their own, with --chain."
            )
        outcome = match.outcome.zip_with(pl.Series((n_rows > 0) & ~found), outcome)
        n_slots, found = np.lcm(n_slots, n_rows.clip(1)), found | (n_rows > 0)
    # A variant has the outcome of a group that holds it, unless another leaves open what its absence means.
    for batch, match in zip(target.batches, matches, strict=True):
        if batch.only_carried and absent.meaning is None:
            outcome = match.outcome.zip_with(match.outcome == ABSENT, outcome)
    source = np.repeat(np.arange(len(wanted)), n_slots * found)
    together = Genotypes(
        wanted[source].select(target.variants.columns).with_columns(_found_chromosomes(source, located, matches)),
        target.people,
        [SideBySide([_in_slots(source, part, match.placement) for part, match in zip(located, matches, strict=True)])],
        target.has_dosages,
        unread=target.unread,
        listing=target.listing,
    )
    placement = Placement(source, np.arange(len(source)), np.zeros(len(source), bool))
    other_build, by_rsid = all(match.other_build for match in matches), all(match.by_rsid for match in matches)
    return together, Match(placement, outcome, other_build, by_rsid)


def by_batch(located: Genotypes, placement: Placement) -> list[tuple[Genotypes, Placement]]:
    """What `locate` made of files of different people, as each file alone: a variant that it lacks is not placed.

    Side by side, such a variant is a missing call, which may be filled where an absent variant is not.
    """
    if not located.sources or not isinstance(source := located.sources[0], SideBySide):
        return [(located, placement)]
    parts, first = [], 0
    for group in source.groups:
        people, first = located.people.slice(first, group.calls.n_people), first + group.calls.n_people
        parts.append(
            (replace(located, people=people, sources=[group]), placement.take(group.base[placement.rows] != NO_CALL))
        )
    return parts


def _found_chromosomes(source: np.ndarray, located: Sequence[Genotypes], matches: Sequence[Match]) -> pl.Series:
    """Where the groups have each variant, which a score without positions does not say."""
    chromosomes = pl.Series("chrom", dtype=pl.String).clear(len(matches[0].outcome))
    for part, match in zip(located, matches, strict=True):
        chromosomes.scatter(match.placement.source, part.variants["chrom"].gather(match.placement.rows))
    return chromosomes.gather(source)


def _in_slots(source: np.ndarray, target: Genotypes, placement: Placement) -> Combined:
    """A row for each of the ascending wanted variants in `source`. A variant's slots take its rows in turn."""
    ordered = placement.take(np.argsort(placement.source, kind="stable"))
    first = np.searchsorted(ordered.source, source)
    n_rows = np.searchsorted(ordered.source, source, "right") - first
    held = n_rows > 0
    turn = np.arange(len(source)) - np.searchsorted(source, source)
    own = ordered.take(first[held] + turn[held] % n_rows[held])
    roles = np.full(len(own.rows), Role.ADD, np.int8)
    return Combined(target.calls, np.where(held, 0, NO_CALL), np.r_[0, np.cumsum(held)], own.rows, own.swapped, roles)
