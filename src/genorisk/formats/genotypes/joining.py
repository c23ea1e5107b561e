"""Several files as one matrix, with its variants in the genome's order."""

import zlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from genorisk.errors import InputError, examples, people_text
from genorisk.genotypes import Dosages, Genotypes, Listing, Unread
from genorisk.genotypes.alleles import chromosome_order
from genorisk.genotypes.sources import spans
from genorisk.ledger import Ledger

_ROWS_AT_ONCE = 256
_FEWEST_COMPARED = 10
_MOST_DISCORDANT = 0.1  # One person's two files differ at far fewer sites, and two people's at far more.

Part = tuple[Path, Genotypes]


def joined(parts: Sequence[Part], ledger: Ledger, several_groups: bool) -> Genotypes:
    """Files that share people are aligned on ID. If `several_groups` may be, the others become `batches`."""
    groups = _groups(parts)
    if len(groups) == 1:
        return in_genome_order(_same_people(groups[0], ledger), ledger)
    batches = [in_genome_order(_same_people(group, ledger), ledger) for group in groups]
    for group, batch in zip(groups[1:], batches[1:], strict=True):
        apart = batch.n_people > 1 and not set(batch.chromosomes) & set(batches[0].chromosomes)
        if apart or not several_groups:
            raise InputError(
                f"{group[0][0]} shares no people with {groups[0][0][0]}. Several files must hold the same people, "
                "except in predict without --reference, where each person may have a file. Merge them first."
            )
    return Genotypes(
        batches[0].variants.clear(),
        pl.concat(batch.people for batch in batches),
        [],
        any(batch.has_dosages for batch in batches),
        np.zeros(0, bool) if any(batch.poorly_imputed is not None for batch in batches) else None,
        Unread(sum(b.n_variants for b in batches) + 1, frozenset(name for b in batches for name in b.chromosomes)),
        Listing(only_carried=any(batch.only_carried for batch in batches)),
        batches=batches,
    )


def _ids(genotypes: Genotypes) -> pl.Series:
    return genotypes.people["fid"] + "\t" + genotypes.people["iid"]


def _groups(parts: Sequence[Part]) -> list[list[Part]]:
    """Each file goes with the first earlier one that has any of its people."""
    if len(parts) == 1:
        return [list(parts)]
    groups: list[list[Part]] = []
    group_of: dict[str, int] = {}
    for path, part in parts:
        ids = _ids(part).to_list()
        known = {group_of[name] for name in ids if name in group_of}
        if len(known) > 1:
            raise InputError(f"{path} has people of several files that share none with each other. Merge them first.")
        number = known.pop() if known else len(groups)
        if number == len(groups):
            groups.append([])
        groups[number].append((path, part))
        group_of |= dict.fromkeys(ids, number)
    return groups


def _same_people(parts: Sequence[Part], ledger: Ledger) -> Genotypes:
    if len(parts) == 1:
        return parts[0][1]
    # People are listed as in the file that starts first in the genome, so that the order of the files has no say.
    parts = sorted(parts, key=lambda item: (_start(item[1]), item[0].name))
    (first_path, first), ids = parts[0], [_ids(part) for _, part in parts]
    everywhere = ids[0]
    for (path, _), theirs in zip(parts, ids, strict=True):
        everywhere = everywhere.filter(everywhere.is_in(theirs.implode()))
        if not len(everywhere):
            raise InputError(f"{path} shares no people with {first_path}. Several files must hold the same people.")
    if lacking := pl.concat(ids).n_unique() - len(everywhere):
        ledger.caution(f"{people_text(lacking, 'are')} missing from some of the genotype files, and so left out.")
    people, aligned = first.people.filter(ids[0].is_in(everywhere.implode())), []
    for (_, part), theirs in zip(parts, ids, strict=True):
        order = everywhere.replace_strict(theirs, pl.int_range(part.n_people, eager=True)).to_numpy()
        same = np.array_equal(order, np.arange(part.n_people))
        sources = [source if same else source.reordered(order) for source in part.sources]
        aligned.append(replace(part, people=people, sources=sources))
    if len(people) == 1:
        _check_one_person([(path, part) for (path, _), part in zip(parts, aligned, strict=True)])
    unread, listings = [part.unread for part in aligned if part.unread], [part.listing for part in aligned]
    return replace(
        aligned[0].with_variants(aligned[1:]),
        unread=Unread(
            sum(rest.count for rest in unread),
            frozenset(name for rest in unread for name in rest.chromosomes),
            any(rest.has_rsids for rest in unread),
        ),
        listing=Listing(
            any(listing.sequenced for listing in listings),
            any(listing.only_carried for listing in listings),
            any(listing.blank_for_reference for listing in listings),
        ),
    )


def _start(part: Genotypes) -> tuple[str, int]:
    firsts = part.variants.group_by("chrom").agg(pl.min("pos")).iter_rows()
    return min(((chromosome_order(name), position) for name, position in firsts), default=("~~", 0))


def _check_one_person(parts: Sequence[Part]) -> None:
    """Many pipelines call every sample the same. Two people's files must not be averaged as one's."""
    key, seen = ["chrom", "pos", "allele", "other"], None
    for path, part in parts:
        if not part.n_variants:
            continue
        copies = Dosages.of(part.read(np.arange(part.n_variants))).copies()[:, 0]
        calls = part.variants.select(*key, copies=copies).drop_nans("copies").unique(key, keep="none")
        if seen is not None:
            both = calls.join(seen, on=key)
            differing = ((both["copies"] - both["copies_right"]).abs() > 0.5).sum()
            if len(both) >= _FEWEST_COMPARED and differing > _MOST_DISCORDANT * len(both):
                raise InputError(
                    f"{path} names its person {examples(part.people['iid'])}, as another of the files does, but their "
                    "calls differ. Give each person a name of their own, as with bcftools reheader --samples."
                )
        seen = calls if seen is None else pl.concat([seen, calls])


def in_genome_order(genotypes: Genotypes, ledger: Ledger) -> Genotypes:
    """So that no result depends on the order of a file's variants. Those without a position keep theirs.

    A negative position excludes its variant, as in PLINK.
    """
    variants = genotypes.variants
    names = sorted(variants["chrom"].unique(), key=chromosome_order)
    chromosome = variants["chrom"].cast(pl.Enum(names)).to_physical().to_numpy().astype(int)
    position = variants["pos"].to_numpy()
    rows = np.flatnonzero(position >= 0)
    if excluded := len(variants) - len(rows):
        ledger.note(f"{excluded:,} variants have a negative position, which excludes them, as in PLINK.")
        if not len(rows) and genotypes.unread is None:
            raise InputError("Every variant has a negative position, which excludes it. Correct the positions.")
    place = (chromosome << 42) + position
    rows = rows[np.argsort(place[rows], kind="stable")]
    same = (np.diff(place[rows]) == 0) & (position[rows[1:]] > 0)
    if same.any():
        tied = np.flatnonzero(np.r_[same, False] | np.r_[False, same])
        rows[tied] = _in_order_at_each_place(genotypes, rows[tied], place[rows[tied]])
    return genotypes if np.array_equal(rows, np.arange(len(variants))) else genotypes.take_variants(rows)


def _in_order_at_each_place(genotypes: Genotypes, rows: np.ndarray, place: np.ndarray) -> np.ndarray:
    """By alleles, whichever is listed first, then by ID, and rows that are alike in all that by their calls."""
    alleles = pl.col("allele", "other")
    table = genotypes.variants[rows].select(
        place=place, low=pl.min_horizontal(alleles), high=pl.max_horizontal(alleles), id="id", first="allele"
    )
    checksum, alike = np.zeros(len(rows), int), np.flatnonzero(table.is_duplicated())
    alike = alike[np.argsort(rows[alike])]
    for span in spans(len(alike), _ROWS_AT_ONCE):
        levels = genotypes.levels(rows[alike[span]], np.arange(genotypes.n_people))
        checksum[alike[span]] = [zlib.crc32(row.data) for row in levels]
    return table.with_columns(checksum=checksum, row=rows).sort(pl.all())["row"].to_numpy()
