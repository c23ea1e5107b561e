"""Applying a score to a target's genotypes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from genorisk.errors import InputError
from genorisk.genotypes import Genotypes, allele_frequency
from genorisk.genotypes.alleles import NO_ID
from genorisk.genotypes.sums import Placement, project_people
from genorisk.genotypes.window import filled_in_score
from genorisk.model import BY_COPIES, IDENTITY, Axes, Score
from genorisk.runtime import parallel
from genorisk.transfer.finding import Finder
from genorisk.transfer.locating import POORLY_IMPUTED, AbsentSites
from genorisk.transfer.matching import ABSENT, Match
from genorisk.transfer.mislabelling import MISLABELLED, mislabelled_entries
from genorisk.transfer.shortfall import FAILED_QC, likely_cause
from genorisk.transfer.summing import Terms, score_terms, sum_scores

if TYPE_CHECKING:
    from genorisk.transfer.imputation.scores import Imputer

UNUSABLE = "unusable: not a single variant"
IMPUTED = "imputed"
HAPLOID = ["Y", "MT"]
_LEAST_AXES_SHARE = 0.5


@dataclass(frozen=True)
class Scored:
    """Arrays follow the target's people.

    account: the score's variants, each with its `outcome` and its `share` of the score.
    placement, axes_placement: where the target has them, and the score's ancestry variants.
    located: the target with any rows that matching added, to which the placements refer.
    departures: (draws, people), each joint imputation's score less the expected one, if there was a panel.
    coordinates: on the score's axes, NaN for people with too few of their variants; None if that is everyone.
    """

    score: np.ndarray
    coverage: np.ndarray
    account: pl.DataFrame
    placement: Placement
    located: Genotypes
    departures: np.ndarray | None = None
    axes_placement: Placement | None = None
    coordinates: np.ndarray | None = None


def wanted_variants(score: Score) -> pl.DataFrame:
    """All that is looked for in a target: the score's own variants, any windows' neighbours, anchors, and axes."""
    own = score.variants
    if "usable" in own:
        usable = pl.col("usable")
        own = own.with_columns(
            pl.when(usable).then("pos").otherwise(0), pl.when(usable).then("id").otherwise(pl.lit(NO_ID))
        )
    lists = [own, score.windows and score.windows.neighbours, score.anchors, score.axes and score.axes.variants]
    return pl.concat((part.select(IDENTITY) for part in lists if isinstance(part, pl.DataFrame)), how="diagonal")


def apply_score(
    score: Score,
    target: Genotypes,
    min_coverage: float,
    absent: AbsentSites | None = None,
    imputer: "Imputer | None" = None,
    failed: np.ndarray | None = None,
    fill_from: np.ndarray | None = None,
) -> Scored:
    """Refuses a target that holds too little of the score. Its `failed` variants count as untyped.

    A missing call takes the score's own frequency or, with `fill_from`, that of the marked people.
    """
    (scored,) = apply_scores([score], target, min_coverage, absent, imputer, failed, fill_from)
    if isinstance(scored, InputError):
        raise scored
    return scored


def apply_scores(
    scores: Sequence[Score],
    target: Genotypes,
    min_coverage: float,
    absent: AbsentSites | None = None,
    imputer: "Imputer | None" = None,
    failed: np.ndarray | None = None,
    fill_from: np.ndarray | None = None,
) -> list[Scored | InputError]:
    """What `apply_score` returns or raises for each, to the bit, with one pass over the genotypes for all the sums."""
    finder = Finder(target if failed is None else replace(target, poorly_imputed=failed), absent)

    def begin(score: Score) -> _Begun | InputError:
        try:
            return _begun(score, finder, min_coverage, imputer, failed is not None, fill_from)
        except InputError as error:
            return error.with_traceback(None)

    # A panel and a genome are read as they are needed, and so by one thread.
    begun = list(map(begin, scores) if imputer or finder.absent.genome else parallel.imap(begin, scores))
    sums = iter(sum_scores([item.terms for item in begun if isinstance(item, _Begun)]))

    def finish(item: _Begun | InputError) -> Scored | InputError:
        try:
            return item.finished(*next(sums)) if isinstance(item, _Begun) else item
        except InputError as error:
            return error.with_traceback(None)

    return list(map(finish, begun))


@dataclass(frozen=True)
class _Begun:
    """A score that is matched, and waits for its sums. `frequency` is what its missing calls take."""

    score: Score
    check: "_Check"
    placement: Placement
    account: pl.DataFrame
    frequency: np.ndarray
    terms: list[Terms]

    def finished(self, sums: np.ndarray, coverage: np.ndarray) -> Scored:
        score, check, frequency = self.score, self.check, self.frequency
        expected = score.expected(frequency)
        if not score.centred:
            sums += expected.sum()
        if not score.n_variants:
            coverage = np.ones(len(sums))
        scored = Scored(sums, coverage, self.account, self.placement, check.target)
        if check.imputer:
            scored = check.completed(scored, score.by_copies - expected[:, None], score.name)
        if score.windows:
            filled = check.filled_in(score.windows.gains(frequency), score.n_variants)
            scored = replace(scored, score=scored.score + filled)
        if score.axes is None:
            return scored
        n_wanted = len(check.match.outcome)
        on_axes = check.match.part(n_wanted - len(score.axes.variants), n_wanted)
        return replace(scored, axes_placement=on_axes, coordinates=_coordinates(score.axes, check.target, on_axes))


def match_score(score: Score, finder: Finder, min_coverage: float) -> tuple[Genotypes, Match]:
    """Where `apply_score` would read the score's `wanted_variants`, with its refusals, but without the sums."""
    check = _matched(score, finder, min_coverage, None, after_qc=True)
    check.part(score)
    return check.target, check.match


def _matched(score: Score, finder: Finder, min_coverage: float, imputer: "Imputer | None", after_qc: bool) -> "_Check":
    wanted = wanted_variants(score)
    target, match = finder.locate(wanted)
    if after_qc:
        match = replace(match, outcome=match.outcome.replace(POORLY_IMPUTED, FAILED_QC))
    match = _without_mislabelled(score, wanted, target, match)
    in_panel = imputer.match(wanted) if imputer else None
    return _Check(target, match, min_coverage, bool(finder.absent.meaning), imputer, in_panel)


def _begun(
    score: Score,
    finder: Finder,
    min_coverage: float,
    imputer: "Imputer | None",
    after_qc: bool,
    fill_from: np.ndarray | None,
) -> _Begun:
    check = _matched(score, finder, min_coverage, imputer, after_qc)
    target, in_panel = check.target, check.in_panel
    placement, account = check.part(score)
    score = as_haploid(score, found_haploid(target, placement))
    frequency = score.frequency
    if fill_from is not None:
        here = frequencies_in(target, placement, score.n_variants, fill_from)
        frequency = np.where(np.isnan(here), frequency, here)
    unguided = np.isnan(frequency)
    if in_panel:
        unguided[in_panel.part(0, score.n_variants).source] = False
    deviations = score.by_copies - score.expected(frequency)[:, None]
    terms = score_terms(target, placement, deviations, account["share"].to_numpy(), unguided)
    return _Begun(score, check, placement, account, frequency, terms)


def found_haploid(target: Genotypes, placement: Placement) -> np.ndarray:
    """The score's variants that the target has on Y or MT."""
    return placement.source[target.variants["chrom"].gather(placement.rows).is_in(HAPLOID).to_numpy()]


def as_haploid(score: Score, found: np.ndarray) -> Score:
    """Genotypes hold a haploid call as 0 or 2 copies. On Y and MT it counts as 0 or 1, as in PLINK 2.

    `found` are the variants that the target has there, whether or not the score names their chromosome.
    """
    haploid = score.variants["chrom"].is_in(HAPLOID).scatter(found, True)
    if not haploid.any():
        return score
    weight, none, one, two = map(pl.col, ["weight", *BY_COPIES])
    halved = [pl.when(haploid).then(weight / 2).otherwise(weight)]
    if not score.is_additive:
        halved.append(pl.when(haploid).then((none + one) / 2).otherwise(one).alias(BY_COPIES[1]))
        halved.append(pl.when(haploid).then(one).otherwise(two).alias(BY_COPIES[2]))
    return replace(score, variants=score.variants.with_columns(halved))


def _without_mislabelled(score: Score, wanted: pl.DataFrame, target: Genotypes, match: Match) -> Match:
    """The ancestry variants have frequencies too, and so speak for a score that has few of its own."""
    frequency, priority = np.full(len(wanted), np.nan), np.zeros(len(wanted))
    frequency[: score.n_variants] = score.frequency
    if score.axes:
        frequency[len(wanted) - len(score.axes.variants) :] = score.axes.variants["frequency"].to_numpy()
    if np.isnan(frequency).all():
        return match
    placement, priority[: score.n_variants] = match.placement, score.share
    listed = wanted.with_columns(frequency=frequency)
    doubtful = mislabelled_entries(target, placement, listed, priority, score.name, own=score.centred)
    if not doubtful.any():
        return match
    lost = np.unique(placement.source[doubtful])
    placement = placement.take(~np.isin(placement.source, lost))
    return replace(match, placement=placement, outcome=match.outcome.clone().scatter(lost, MISLABELLED))


def frequencies_in(genotypes: Genotypes, placement: Placement, n_variants: int, people: np.ndarray) -> np.ndarray:
    """Of each listed variant's counted allele among the marked people; NaN where none of them has a call."""
    rows, place = np.unique(placement.rows, return_inverse=True)
    counts, frequency = genotypes.counts(rows, people)[place], np.full(n_variants, np.nan)
    counted = np.where(counts[:, :3].any(axis=1), allele_frequency(counts), np.nan)
    frequency[placement.source] = np.where(placement.swapped, 1 - counted, counted)
    return frequency


def _coordinates(axes: Axes, target: Genotypes, placement: Placement) -> np.ndarray | None:
    if len(placement.source) < _LEAST_AXES_SHARE * len(axes.variants):
        return None
    coordinates, called = project_people(target, placement, axes.loadings, axes.variants["frequency"].to_numpy())
    coordinates[called < _LEAST_AXES_SHARE] = np.nan
    return coordinates


@dataclass(frozen=True)
class _Check:
    """Whether a target holds enough of a score. `absence_explained` if the user said what an unlisted site means."""

    target: Genotypes
    match: Match
    min_coverage: float
    absence_explained: bool
    imputer: "Imputer | None"
    in_panel: Match | None

    def part(self, score: Score) -> tuple[Placement, pl.DataFrame]:
        """The placement and the account of the score's own variants."""
        variants, share, name, stop = score.variants, score.share, score.name, score.n_variants
        placement, outcome = self.match.part(0, stop), self.match.outcome[:stop]
        found = np.bincount(placement.source, minlength=len(share)) > 0
        unlisted = ((outcome == ABSENT).to_numpy() & (share > 0)).sum()
        if (
            unlisted
            and found.any()
            and self.target.only_carried
            and not (self.absence_explained or self.match.other_build)
        ):
            raise InputError(
                f"The VCF seems to list only sites where someone differs from the reference, and it lacks {unlisted:,} "
                f"of {name}'s {len(variants):,} variants. Say what those are: --absent reference, or --absent missing."
            )
        if self.in_panel:
            imputable = np.setdiff1d(self.in_panel.part(0, stop).source, placement.source)
            outcome, found[imputable] = outcome.clone().scatter(imputable, IMPUTED), True
        outcome = outcome.clone().scatter(np.flatnonzero(~score.usable), UNUSABLE)
        account = variants.drop("pairwise", "allele_is_ref", "usable", strict=False).with_columns(outcome, share=share)
        present = share[found].sum() if len(share) else 1.0
        if present < self.min_coverage - 1e-9 or present == 0:
            holders = "The genotypes and the panel" if self.imputer else "The genotypes"
            build = f" The score's positions are on {score.build}." if score.build else ""
            cause = likely_cause(account, found, self.target, self.in_panel or self.match, self.imputer)
            raise InputError(
                f"{holders} hold {found.sum():,} of {name}'s "
                f"{len(variants):,} variants, which is {present:.0%} of its score; --min-coverage asks for "
                f"{self.min_coverage:.0%}. {cause}{build}"
            )
        if self.imputer and (gap := self.imputer.gap(account["chrom"].filter(~found & (share > 0)))):
            self.imputer.ledger.caution(gap)
        return placement, account

    def filled_in(self, gains: np.ndarray, n_variants: int) -> np.ndarray:
        """What a score's windows add to the score. A variant that the panel supplies is left to the panel."""
        count = len(gains)
        if self.in_panel:
            gains = gains.copy()
            gains[self.in_panel.part(0, count).source] = 0
        placement = self.match.part(0, n_variants + 2 * count)
        placement = placement.take((placement.source < count) | (placement.source >= n_variants))
        # The wanted list has the variants, those before and those after; a window has the variant in the middle.
        part, variant = np.divmod(placement.source - (placement.source >= count) * (n_variants - count), count)
        source = np.array([1, 0, 2])[part] * count + variant
        return filled_in_score(self.target, replace(placement, source=source), gains)

    def completed(self, scored: Scored, values: np.ndarray, name: str) -> Scored:
        """With what the panel adds, if there is one. `values` are as `supplement` takes them."""
        if not (self.imputer and self.in_panel):
            return scored
        from genorisk.transfer.imputation.scores import supplement

        share, in_panel = scored.account["share"].to_numpy(), self.in_panel.part(0, len(values))
        added = supplement(self.imputer, self.target, scored.placement, in_panel, values, share)
        coverage = (scored.coverage + added.coverage).clip(0, 1).round(9)
        if (supplied := coverage[self.imputer.people].mean()) < self.min_coverage - 1e-9:
            raise InputError(
                f"Even with imputation the genotypes supply only {supplied:.0%} of {name}'s score; --min-coverage asks "
                f"for {self.min_coverage:.0%}. Use a larger panel of the same ancestry, train again with --extract "
                "and the genotypes' variants, or lower --min-coverage."
            )
        account = scored.account.with_columns(r2=added.r2, imputed_frequency=added.frequency).fill_nan(None)
        return replace(
            scored, score=scored.score + added.score, coverage=coverage, account=account, departures=added.departures
        )
