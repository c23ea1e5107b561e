"""A GWAS's results as those of a panel's variants and alleles."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from genorisk.errors import InputError
from genorisk.genotypes import Unread
from genorisk.genotypes.alleles import is_palindromic
from genorisk.genotypes.matrix import NOT_AUTOSOMES
from genorisk.ld.edges import chromosome_starts
from genorisk.ld.gwas import Gwas
from genorisk.transfer.matching import ABSENT, match_variants

_VARIANTS_AT_ONCE = 200_000


@dataclass(frozen=True)
class Aligned:
    """One result for each of some variants of a panel.

    results: the panel's `row`, ascending; `z` and `frequency` for the panel's allele; `error`, `n` and `info` as in
    `Gwas`; and whether the variant is `palindromic`.
    dropped: how many of the `rows_read` are not among them, by reason.
    is_disease: whether effects are known to be log odds.
    minor_only: whether no frequency was above a half, so that they may be of either allele.
    """

    name: str
    results: pl.DataFrame
    rows_read: int
    dropped: dict[str, int]
    case_fraction: float | None
    is_disease: bool = False
    minor_only: bool = False

    @property
    def rows(self) -> np.ndarray:
        return self.results["row"].to_numpy()

    def oriented(self, frequency: np.ndarray, panel_frequency: np.ndarray) -> np.ndarray:
        """Some of the results' frequencies. Where they may be of either allele, the panel's decides."""
        turned = self.minor_only & ((frequency > 0.5) != (panel_frequency > 0.5))
        return np.where(turned, 1 - frequency, frequency)

    def only(self, kept: np.ndarray, reason: str) -> Self:
        """The results whose rows are `kept`. The others are counted under the reason."""
        results = self.results.filter(kept[self.rows])
        dropped = Counter(self.dropped) + Counter({reason: len(self.results) - len(results)})
        return replace(self, results=results, dropped=dict(dropped))

    def require_results(self) -> None:
        if not len(self.results):
            raise nothing_left(self.name, self.dropped)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """One study that came in several files."""
        return replace(
            parts[0],
            name=" + ".join(part.name for part in parts),
            results=pl.concat([part.results for part in parts]).sort("row"),
            rows_read=sum(part.rows_read for part in parts),
            dropped=dict(sum((Counter(part.dropped) for part in parts), Counter())),
        )


def align_gwas(gwas: Gwas, variants: pl.DataFrame, unread: Unread | None = None) -> Aligned:
    """`variants` are all of the panel's `identities`, so that the matcher can tell their build and strand."""
    pairs, unmatched = _match(gwas.variants, variants, unread)
    if not len(pairs):
        build = f"The GWAS says that it is on {gwas.build}. " if gwas.build else ""
        raise InputError(
            f"No variant of {gwas.name} is in the LD panel. They may be on different builds, with no rsIDs in "
            f"common, or on different chromosomes. {build}Give a panel on the GWAS's build or with rsIDs. "
            "derive also takes --chain."
        )
    pairs = pairs.sort("row", "source").filter(pl.col("source").is_first_distinct())
    single = pairs.filter(pl.col("row").is_unique())
    dropped = Counter(gwas.dropped)
    dropped.update({f"not matched to the LD panel: {outcome}": count for outcome, count in unmatched.items()})
    dropped["several results for one variant"] += len(pairs) - len(single)
    frequency = pl.when(single["swapped"]).then(1 - pl.col("frequency")).otherwise("frequency")
    results = gwas.variants.select("z", "error", "n", "info", "frequency", palindromic=is_palindromic())
    results = results[single["source"]].with_columns(
        row=single["row"], z=pl.when(single["swapped"]).then(-pl.col("z")).otherwise("z"), frequency=frequency
    )
    return Aligned(
        name=gwas.name,
        results=results,
        rows_read=gwas.rows_read,
        dropped=dict(+dropped),
        case_fraction=gwas.case_fraction,
        is_disease=gwas.from_ratios or gwas.case_fraction is not None,
        minor_only=bool((gwas.variants["frequency"] <= 0.5).all()),
    )


def whole_chromosomes(variants: pl.DataFrame) -> list[slice]:
    """Stretches of a table in genome order, for work whose memory is many times the table's."""
    starts = chromosome_starts(variants["chrom"].replace(NOT_AUTOSOMES, "other"))
    firsts = starts[np.unique(starts[:-1] // _VARIANTS_AT_ONCE, return_index=True)[1]].tolist()
    return [slice(start, stop) for start, stop in zip(firsts, [*firsts[1:], len(variants)], strict=True)]


def _match(wanted: pl.DataFrame, panel: pl.DataFrame, unread: Unread | None) -> tuple[pl.DataFrame, dict[str, int]]:
    """The `source`, `row` and `swapped` of each match, and how many wanted variants have each other outcome."""
    parts = whole_chromosomes(panel)
    if len(parts) < 2 or (wanted["chrom"] == "0").any() or (panel["chrom"] == "0").any():
        parts, sources = [slice(0, len(panel))], [np.arange(len(wanted))]
    else:
        names = (panel["chrom"][part].unique().implode() for part in parts)
        sources = [np.flatnonzero(wanted["chrom"].is_in(own).to_numpy()) for own in names]
    pairs, unmatched = [], Counter({ABSENT: len(wanted) - sum(map(len, sources))})
    for part, source in zip(parts, sources, strict=True):
        match = match_variants(wanted[source], panel[part], unread)
        found, rows, swapped = match.placement.source, match.placement.rows, match.placement.swapped
        pairs.append(pl.DataFrame({"source": source[found], "row": part.start + rows, "swapped": swapped}))
        others = match.outcome.filter(np.bincount(found, minlength=len(source)) == 0)
        unmatched.update(dict(others.value_counts().iter_rows()))
    return pl.concat(pairs), dict(sorted(unmatched.items()))


def nothing_left(name: str, dropped: dict[str, int]) -> InputError:
    reasons = "; ".join(f"{count:,} {reason}" for reason, count in dropped.items())
    return InputError(f"No result of {name} is left: {reasons}. Check that --ld and any --extract cover its variants.")
