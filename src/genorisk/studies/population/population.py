"""Reference people, or what was prepared from them, beside the people of one target."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
import polars as pl

from genorisk.errors import InputError, people_text
from genorisk.genotypes import Genotypes
from genorisk.genotypes.alleles import NO_ID, is_rsid
from genorisk.genotypes.matrix import Listing
from genorisk.ledger import Ledger
from genorisk.model import VARIANT_KEY, Score
from genorisk.studies.population.norms import Norm, Ranks, fingerprint, fit_norm, well_called
from genorisk.studies.population.placing import AncestryMap, Members, Placed, candidate_rows, draw_map
from genorisk.transfer.completeness import reached
from genorisk.transfer.locating import AbsentSites, locate
from genorisk.transfer.scoring import Scored, wanted_variants

if TYPE_CHECKING:
    from genorisk.transfer.imputation.scores import Imputer

Lift = Callable[[pl.DataFrame], pl.DataFrame]
_AS_MISSING = AbsentSites("missing")


@dataclass(frozen=True)
class Prepared:
    """A population without its people: their axes, and the norms of some scores by `fingerprint`."""

    name: str
    map: AncestryMap
    norms: Mapping[str, Norm]

    @property
    def ancestry_variants(self) -> pl.DataFrame:
        return self.map.axes.variants.select(VARIANT_KEY)

    def lifted(self, lift: Lift) -> Self:
        axes = replace(self.map.axes, variants=lift(self.map.axes.variants))
        return replace(self, map=replace(self.map, axes=axes))


@dataclass(frozen=True)
class People:
    """A population's genotypes, with a label for each person if there are any."""

    name: str
    genotypes: Genotypes
    labels: pl.Series | None

    @cached_property
    def candidates(self) -> np.ndarray:
        return candidate_rows(self.genotypes)

    @property
    def ancestry_variants(self) -> pl.DataFrame:
        """Those that a target is asked for."""
        return self.genotypes.variants.select(VARIANT_KEY)[self.candidates]

    def lifted(self, lift: Lift) -> Self:
        variants = lift(self.genotypes.variants)
        # Builds differ in which allele is the reference.
        moved = replace(self.genotypes, variants=variants, names_reference=None, ends=None, listing=Listing())
        return replace(self, genotypes=moved)

    def rows_for(self, target: Genotypes, absent: AbsentSites | None) -> np.ndarray:
        """The axes owe nothing to the target, unless it lacks most of their variants, as a chip beside sequences."""
        held = np.unique(locate(self.ancestry_variants, target, absent)[1].placement.source)
        return self.candidates if 2 * len(held) >= len(self.candidates) else self.candidates[held]


@dataclass(frozen=True)
class Standing:
    """One score in a target's people, and the norm that it was ranked by.

    whole_sd: that of the whole score given ancestry, in the population.
    """

    ranks: Ranks
    norm: Norm
    similar_to: pl.Series
    whole_sd: float


@dataclass(frozen=True)
class Comparison:
    """A target's people, `placed` in a population, among whom any number of scores can then be ranked.

    kept: the norms that were used, by `fingerprint`, if they are to be saved.
    """

    source: People | Prepared
    map: AncestryMap
    members: Members | None
    placed: Placed
    ledger: Ledger
    kept: dict[str, Norm] | None = None

    @classmethod
    def of(
        cls,
        source: People | Prepared,
        target: Genotypes,
        wanted: np.ndarray,
        absent: AbsentSites | None,
        ledger: Ledger,
        saving: bool = False,
    ) -> Self:
        """`wanted` marks the people who are counted in cautions."""
        if isinstance(source, People):
            rows = source.rows_for(target, absent)
            ancestry, members = draw_map(source.genotypes, rows, source.labels, source.name, ledger)
        else:
            ancestry, members = source.map, None
        placed = ancestry.place(target, absent, source.name)
        if count := (placed.unlike_any & wanted).sum():
            ledger.caution(
                f"{people_text(count, 'are')} unlike every group of {source.name} (similar_to is NA). The adjustment "
                "holds for a mixture of its groups, but may be off for an ancestry that it lacks."
            )
        if count := (~placed.known & wanted).sum():
            ledger.caution(f"{people_text(count, 'have')} too few calls to be placed, and so no z_score or percentile.")
        return cls(source, ancestry, members, placed, ledger, {} if saving else None)

    def standing(self, score: Score, scored: Scored, min_coverage: float, imputer: "Imputer | None" = None) -> Standing:
        """Raises `InputError` if the population and the target share too little of the score."""
        norm = self._norm(score, scored, min_coverage)
        if self.kept is not None:
            self.kept[fingerprint(score)] = norm
        whole_sd = float(np.sqrt(norm.variance / score.share[norm.rows].sum()))
        return Standing(norm.ranks(score, scored, self.placed, imputer), norm, self.placed.similar_to, whole_sd)

    def prepared(self) -> Prepared:
        return Prepared(self.source.name, self.map, self.kept or {})

    def _norm(self, score: Score, scored: Scored, min_coverage: float) -> Norm:
        source, in_target = self.source, reached(scored) & score.usable
        if isinstance(source, Prepared):
            if (norm := source.norms.get(fingerprint(score))) is None or norm.rows.max() >= score.n_variants:
                raise InputError(
                    f"The population {source.name} was not prepared for {score.name}. Give --population its "
                    "genotypes, and --save-population to prepare it again."
                )
            self._check_shared(score, in_target, norm.rows[in_target[norm.rows]], min_coverage)
            return norm
        assert self.members
        genotypes, match = locate(_named_as_in_target(score, scored), source.genotypes, _AS_MISSING)
        placement = match.part(0, score.n_variants)
        placement = well_called(genotypes, placement.take(in_target[placement.source]), self.members)
        self._check_shared(score, in_target, placement.source, min_coverage)
        if (norm := fit_norm(score, genotypes, placement, self.members)) is None:
            raise InputError(f"{score.name} does not vary in the population {source.name}, so it ranks nobody there.")
        return norm

    def _check_shared(self, score: Score, in_target: np.ndarray, shared: np.ndarray, min_coverage: float) -> None:
        share, name = score.share[shared].sum(), self.source.name
        if share < min_coverage - 1e-9 or share == 0:
            raise InputError(
                f"The population {name} has {len(shared):,} of the {in_target.sum():,} variants of {score.name} that "
                f"the genotypes supply, which is {share:.0%} of the score; --min-coverage asks for {min_coverage:.0%}. "
                "Use a denser population. If it is on another build, give it rsIDs or give --chain."
            )
        if len(shared) < in_target.sum():
            self.ledger.note(
                f"{name} lacks {in_target.sum() - len(shared):,} of the matched variants of {score.name}: z_score and "
                f"percentile rest on the other {len(shared):,}, which are {share:.1%} of the score."
            )


def _named_as_in_target(score: Score, scored: Scored) -> pl.DataFrame:
    """The wanted variants, with the target's rsIDs where the score has none: the population may be on another build."""
    wanted, placement = wanted_variants(score), scored.placement
    theirs = pl.repeat(NO_ID, len(wanted), eager=True)
    theirs = theirs.scatter(placement.source, scored.located.variants["id"].gather(placement.rows))
    borrowed = ~is_rsid(pl.col("id")) & is_rsid(pl.lit(theirs))
    return wanted.with_columns(id=pl.when(borrowed).then(theirs).otherwise("id"))
