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
from genorisk.transfer.locating import AbsentSites, by_batch, locate
from genorisk.transfer.scoring import Scored, as_haploid, found_haploid, wanted_variants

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
class View:
    """The people of one file, on the axes that its variants allow. A prepared population has no `members`."""

    map: AncestryMap
    members: Members | None
    placed: Placed


@dataclass(frozen=True)
class Comparison:
    """A target's people in a population, among whom any number of scores can then be ranked.

    views: one for each group of files that hold the same people, so that each is treated as it would be alone.
    kept: the first view's norms, by `fingerprint`, if they are to be saved.
    """

    source: People | Prepared
    views: list[View]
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
        views, drawn = [], dict[bytes, tuple[AncestryMap, Members]]()
        for batch in target.batches or [target]:
            if isinstance(source, Prepared):
                ancestry, members = source.map, None
            else:
                rows = source.rows_for(batch, absent)
                if rows.tobytes() not in drawn:
                    drawn[rows.tobytes()] = draw_map(source.genotypes, rows, source.labels, source.name, ledger)
                ancestry, members = drawn[rows.tobytes()]
            views.append(View(ancestry, members, ancestry.place(batch, absent, source.name)))
        comparison = cls(source, views, ledger, {} if saving else None)
        known = np.concatenate([view.placed.known for view in views])
        if count := (known & comparison.similar_to.is_null().to_numpy() & wanted).sum():
            ledger.caution(
                f"{people_text(count, 'are')} unlike every group of {source.name} (similar_to is NA). The adjustment "
                "holds for a mixture of its groups, but may be far off for an ancestry that it lacks."
            )
        if count := (~known & wanted).sum():
            ledger.caution(f"{people_text(count, 'have')} too few calls to be placed, and so no z_score or percentile.")
        return comparison

    @cached_property
    def similar_to(self) -> pl.Series:
        return pl.concat([view.placed.similar_to for view in self.views])

    @property
    def has_groups(self) -> bool:
        return len({group.label for group in self.views[0].map.groups}) > 1

    def standing(self, score: Score, scored: Scored, min_coverage: float, imputer: "Imputer | None" = None) -> Standing:
        """Raises `InputError` if the population and the target share too little of the score."""
        score = as_haploid(score, found_haploid(scored.located, scored.placement))
        norm_for, norms, ranks = self._norms(score, scored, min_coverage), [], []
        files = by_batch(scored.located, scored.placement)
        for view, (located, placement) in zip(self.views, files, strict=True):
            supplied = reached(scored) if len(files) == 1 else np.isin(np.arange(score.n_variants), placement.source)
            if norm := norm_for(view, supplied):
                norms.append(norm)
                ranks.append(norm.ranks(score, located, placement, view.placed, imputer))
                if self.kept is not None and view.map is self.views[0].map:
                    self.kept.setdefault(fingerprint(score), norm)
            else:
                ranks.append(Ranks.unknown(located.n_people))
        if not norms:
            raise InputError(f"{score.name} does not vary in the population {self.source.name}, so it ranks nobody.")
        whole_sd = float(np.sqrt(norms[0].variance / score.share[norms[0].rows].sum()))
        return Standing(Ranks.joined(ranks), norms[0], self.similar_to, whole_sd)

    def prepared(self) -> Prepared:
        return Prepared(self.source.name, self.views[0].map, self.kept or {})

    def _norms(self, score: Score, scored: Scored, min_coverage: float) -> Callable[[View, np.ndarray], Norm | None]:
        """What gives the norm for a file, from its view and the score's variants that it supplies."""
        source, in_target = self.source, reached(scored) & score.usable
        if isinstance(source, Prepared):
            if (saved := source.norms.get(fingerprint(score))) is None or saved.rows.max() >= score.n_variants:
                raise InputError(
                    f"The population {source.name} was not prepared for {score.name}. Give --population its "
                    "genotypes, and --save-population to prepare it again."
                )
            self._check_shared(score, in_target, saved.rows[in_target[saved.rows]], min_coverage)
            return lambda view, supplied: saved
        genotypes, match = locate(_named_as_in_target(score, scored), source.genotypes, _AS_MISSING)
        placement = match.part(0, score.n_variants)
        placement = well_called(genotypes, placement.take(in_target[placement.source]))
        self._check_shared(score, in_target, placement.source, min_coverage)
        fitted: dict[tuple[int, bytes], Norm | None] = {}

        def norm_for(view: View, supplied: np.ndarray) -> Norm | None:
            assert view.members
            shared = supplied[placement.source]
            if (key := (id(view.map), np.packbits(shared).tobytes())) not in fitted:
                fitted[key] = fit_norm(score, genotypes, placement.take(shared), view.members) if shared.any() else None
            return fitted[key]

        return norm_for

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
