"""The shortcuts that many scores take must change no result."""

import numpy as np
import polars as pl
import pytest

from genorisk.genotypes import Genotypes, lookup_kernel
from genorisk.genotypes.columns import Column, sum_columns
from genorisk.genotypes.stored import Stored
from genorisk.genotypes.sums import Placement
from genorisk.runtime import parallel
from genorisk.transfer.finding import Finder
from genorisk.transfer.locating import locate
from genorisk.transfer.orientation import oriented_levels

_COMPLEMENT = str.maketrans("ACGT", "TGCA")
_ODD_ALLELES = [("AT", "A"), ("A", "ATT"), ("GC", "AT"), ("I", "D"), ("*", "A"), ("0", "C"), ("GT", "AT"), ("A", "0")]


def _genotypes(variants: pl.DataFrame, copies: np.ndarray) -> Genotypes:
    people = pl.DataFrame({"fid": "0", "iid": [str(i) for i in range(copies.shape[1])], "sex": 2, "status": "NA"})
    return Genotypes(variants, people, [Stored.of(copies)], names_reference=np.ones(len(variants), bool))


def _crowded_target(random: np.random.Generator, size: int = 600) -> Genotypes:
    """Mostly lone SNPs, with split sites, indels, MNPs and unplaced rows among them."""
    rows, position = [], 0
    for number in range(size):
        position += int(random.choice([0, 1, 500], p=[0.04, 0.04, 0.92]))
        alleles = _ODD_ALLELES[random.integers(8)] if random.random() < 0.06 else random.choice([*"ACGT"], 2, False)
        chromosome = "Y" if number > size - 5 else str(1 + 2 * number // size)
        rows.append((chromosome, position * (random.random() > 0.01), f"rs{number}", *map(str, alleles)))
    variants = pl.DataFrame(rows, ["chrom", "pos", "id", "allele", "other"], orient="row")
    return _genotypes(variants, random.choice([0, 0, 1, 2, np.nan], (size, 9)))


def _list_from(variants: pl.DataFrame, random: np.random.Generator) -> pl.DataFrame:
    """Each fault is absent, rare or the rule."""
    rates = random.choice([0, 0.01, 0.1, 1], 6, p=[0.45, 0.3, 0.15, 0.1])
    rows = []
    for chrom, position, name, allele, other in variants.sample(random.choice([3, 40, 400]), seed=1).iter_rows():
        flipped, lone, moved, unplaced, unnamed, wrong = random.random(6) < rates
        allele, other = (allele, other) if random.random() < 0.5 else (other, allele)
        allele, other = (text.translate(_COMPLEMENT) if flipped else text for text in (allele, other))
        other = "0" if lone else "G" if wrong else other
        rows.append((chrom, 0 if unplaced else position + 77 * moved, "." if unnamed else name, allele, other))
    return pl.DataFrame(rows, variants.schema, orient="row")


def _calls(located: Genotypes, placement: Placement) -> list[tuple[int, bytes]]:
    levels = oriented_levels(located, placement.rows, placement.swapped, np.arange(located.n_people))
    return sorted((int(source), row.tobytes()) for source, row in zip(placement.source, levels, strict=True))


def check_finder(seed: int) -> None:
    random = np.random.default_rng(seed)
    target = _crowded_target(random)
    finder = Finder(target)
    for _ in range(6):
        wanted = _list_from(target.variants, random)
        (ours, found), (theirs, expected) = finder.locate(wanted), locate(wanted, target)
        assert found.outcome.to_list() == expected.outcome.to_list()
        assert _calls(ours, found.placement) == _calls(theirs, expected.placement)
        assert (found.other_build, found.by_rsid) == (expected.other_build, expected.by_rsid)
        assert found.strand == expected.strand


@pytest.mark.parametrize("seed", range(4))
def test_the_finder_agrees_with_the_whole_matcher(seed: int) -> None:
    check_finder(seed)


@pytest.mark.parametrize("fractional", [False, True])
def test_columns_are_numpys_sums_to_the_bit_alone_or_together(fractional: bool, monkeypatch) -> None:
    random = np.random.default_rng(1)
    copies = random.choice([0, 1, 2, np.nan, *[0.25, 1.75] * fractional], (9000, 301))
    target = _genotypes(pl.DataFrame({"pos": np.arange(len(copies))}), copies)
    columns, expected = [], []
    for size in (1, 10, 500, 3000, 9000, 3):
        placement = Placement(np.arange(size), random.choice(len(copies), size), random.random(size) < 0.5)
        values, amounts = random.normal(size=(size, 4)), random.random(size)
        columns += [Column.by_genotype(target, placement, values), Column.where_missing(target, placement, [amounts])]
        counted = np.where(placement.swapped[:, None], 2 - copies[placement.rows], copies[placement.rows])
        near = sum(np.maximum(1 - abs(counted - whole), 0) * values[:, [whole]] for whole in range(3))
        expected += [np.where(np.isnan(counted), values[:, [3]], near).sum(axis=0), amounts @ np.isnan(counted)]
    with parallel.running(2):
        together = sum_columns(columns, 301)
    monkeypatch.setattr(lookup_kernel, "is_available", lambda: False)  # As on an older processor.
    for column, sums, wanted in zip(columns, together, expected, strict=True):
        assert np.array_equal(sums, sum_columns([column], 301)[0])
        assert np.allclose(sums[:, 0] if column.of_missing else sums, wanted, rtol=0, atol=1e-8)
