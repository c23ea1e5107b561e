"""A GWAS as a score on a cohort's own variants."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import polars as pl

from genorisk.cohort import Cohort
from genorisk.cohort.exact_tests import PASSED
from genorisk.cohort.variant_qc import VariantFilter
from genorisk.fitting.outside import OutsideScore
from genorisk.fitting.training_sets import Ground
from genorisk.genotypes import Block, Genotypes, allele_frequency, evenly_spaced
from genorisk.genotypes.sums import Placement, score_people
from genorisk.ld.alignment import Aligned
from genorisk.ld.matrix import MOST_PEOPLE, Ld
from genorisk.ld.reference import Reference
from genorisk.ledger import Ledger
from genorisk.model import VARIANT_KEY, Score
from genorisk.studies.gwas_fit import GwasFit, add_cautions, check_and_fit
from genorisk.studies.outside.gwas_overlap import Overlap, settle_overlap
from genorisk.studies.outside.sharing import PlacedFit, informed
from genorisk.transfer.matching import match_variants
from genorisk.transfer.sites import mark_pairwise

_FAILS_QC = "fails QC in the training people"
_NOT_IN_PANEL = "in the cohort, but not in the LD panel"


@dataclass(frozen=True, eq=False)
class MatchedPanel:
    """People whose LD serves a GWAS. `placement` is where their genotypes have each of the cohort's variants."""

    reference: Reference
    placement: Placement

    @classmethod
    def of(cls, reference: Reference, cohort: Genotypes) -> Self:
        theirs = reference.genotypes.identities if reference.genotypes else reference.variants.drop("row")
        found = match_variants(cohort.identities, theirs).placement
        single = (np.bincount(found.source)[found.source] == 1) & (np.bincount(found.rows)[found.rows] == 1)
        return cls(reference, found.take(single & np.isin(found.rows, reference.wanted_rows)))

    @classmethod
    def of_training(cls, cohort: Cohort, people: np.ndarray, rows: np.ndarray) -> Self:
        reference = Reference("the training set", cohort.genotypes, cohort.in_id_order(people))
        return cls(reference, replace(Placement.at(rows), source=rows))

    @cached_property
    def _pairs(self) -> pl.DataFrame:
        found = self.placement
        pairs = pl.DataFrame({"cohort": found.source, "panel": found.rows, "swapped": found.swapped})
        return pairs.cast({"cohort": pl.Int64, "panel": pl.Int64})

    def align(self, results: Aligned) -> Aligned:
        """From the cohort's variants and alleles to the panel's."""
        results.require_results()
        kept = results.only(np.isin(np.arange(results.rows.max() + 1), self.placement.source), _NOT_IN_PANEL)
        kept.require_results()
        table = kept.results.cast({"row": pl.Int64}).join(self._pairs, left_on="row", right_on="cohort")
        table = table.with_columns(
            row="panel",
            z=pl.when("swapped").then(-pl.col("z")).otherwise("z"),
            frequency=pl.when("swapped").then(1 - pl.col("frequency")).otherwise("frequency"),
        )
        return replace(kept, results=table.select(kept.results.columns).sort("row"))

    def in_cohort(self, ld: Ld) -> Placement:
        """Where the cohort has the LD's variants, in the cohort's order."""
        listed = ld.variants.select(panel=pl.col("row").cast(pl.Int64)).with_row_index()
        pairs = listed.join(self._pairs, on="panel").sort("cohort")
        return Placement(*(pairs[name].to_numpy() for name in ("index", "cohort", "swapped")))


@dataclass(frozen=True, eq=False)
class GwasSource:
    """`results` are on the cohort's variants. Without a `panel`, LD is the training people's.

    n: its size, if the user gave one.
    """

    results: Aligned
    panel: MatchedPanel | None
    n: float | None


@dataclass(frozen=True, eq=False)
class GwasScore(OutsideScore):
    """The `weights` that a `fit` gives. There are none if the GWAS shows no signal.

    panel: the name of its LD panel. overlap: with the cohort, if that can be told.
    informed_by: the other studies that helped to tell which variants have an effect.
    """

    weights: Score
    fit: GwasFit
    panel: str
    overlap: Overlap | None
    informed_by: list[str]

    @property
    def score(self) -> Score:
        return self.weights

    def as_json(self) -> dict[str, Any]:
        overlap = self.overlap and asdict(self.overlap)
        return asdict(self.fit.summary) | {"overlap": overlap, "informed_by": self.informed_by}


def gwas_scores(sources: list[GwasSource], ground: Ground, remove_overlap: bool) -> list[GwasScore]:
    """Each GWAS is fitted on the variants that pass QC in the training people, so none of its weight is lost."""
    if not sources:
        return []
    cohort, seed, passing = ground.cohort, ground.quality.seed, _passing(ground)
    training = MatchedPanel.of_training(cohort, ground.people, np.flatnonzero(passing))
    panels = [source.panel or training for source in sources]
    aligned = [panel.align(one.results.only(passing, _FAILS_QC)) for one, panel in zip(sources, panels, strict=True)]
    fits: list[PlacedFit] = []
    overlaps = []
    for source, panel, results in zip(sources, panels, aligned, strict=True):
        # One LD serves all the studies that share a panel.
        needed = np.unique(np.concatenate([one.rows for one, its in zip(aligned, panels, strict=True) if its is panel]))
        people = panel.reference.people_for(results)
        ld = panel.reference.ld(people, needed, ground.quality.maf)
        placement = panel.in_cohort(ld)
        _hold_only(ld, fits)
        fit = check_and_fit(results, ld, source.n, seed, Ledger())
        in_panel = evenly_spaced(people, MOST_PEOPLE) if panel is training else people[:0]
        fit, overlap = settle_overlap(fit, placement, in_panel, ground, remove_overlap)
        add_cautions(fit, cohort.ledger)
        fits.append(PlacedFit(fit, placement))
        overlaps.append(overlap)
    scores = []
    for own, panel, overlap in zip(fits, panels, overlaps, strict=True):
        _hold_only(own.fit.ld, fits)
        fit, helpers = informed(own, [other for other in fits if other is not own], len(passing), seed)
        score, values = _score(fit, own.placement, ground)
        scores.append(
            GwasScore(
                name=score.name,
                values=values,
                n_variants=score.n_variants,
                weights=score,
                fit=fit,
                panel=panel.reference.name,
                overlap=overlap,
                informed_by=helpers,
            )
        )
    _hold_only(None, fits)
    return scores


def _hold_only(ld: Ld | None, fits: list[PlacedFit]) -> None:
    """Memory is planned for the correlations of one panel."""
    for other in fits:
        if other.fit.ld is not ld:
            other.fit.ld.release()


def _passing(ground: Ground) -> np.ndarray:
    """Which variants pass QC in the training people as a whole."""
    cohort, people = ground.cohort, ground.people
    everyone = np.ones((1, len(people)), bool)
    qc = VariantFilter(cohort, people, everyone, ground.ancestry.components[people], ground.quality)
    passing, rows = np.zeros(cohort.genotypes.n_variants, bool), np.flatnonzero(cohort.eligible)
    passing[rows] = np.concatenate(list(cohort.genotypes.spread_blocks(partial(_passes, qc), rows, "Variant QC")))
    return passing


def _passes(qc: VariantFilter, block: Block, rows: np.ndarray) -> np.ndarray:
    return qc.reasons(block, rows, *qc.count(block, rows))[:, 0] == PASSED


def _score(fit: GwasFit, placement: Placement, ground: Ground) -> tuple[Score, np.ndarray]:
    """In the GWAS's own units, centred on the training people."""
    genotypes, weights = ground.cohort.genotypes, fit.posterior.weights * fit.statistics.trait_sd
    used = placement.take((weights[placement.source] != 0) & fit.summary.signal)
    weight = np.where(used.swapped, -1, 1) * weights[used.source]
    frequency = allele_frequency(genotypes.counts(used.rows, ground.cohort.mask(ground.people)))
    variants = genotypes.variants.select(VARIANT_KEY)[used.rows].with_columns(weight=weight, frequency=frequency)
    score = Score(fit.summary.name, mark_pairwise(variants, genotypes), centred=True)
    return score, score_people(genotypes, Placement.at(used.rows), weight, frequency)[0]
