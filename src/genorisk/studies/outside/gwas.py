"""A GWAS as a score on a cohort's own variants."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import polars as pl

from genorisk.cohort.exact_tests import PASSED
from genorisk.cohort.variant_qc import VariantFilter
from genorisk.fitting.outside import OutsideScore
from genorisk.fitting.training_sets import Ground
from genorisk.genotypes import Block, Genotypes, allele_frequency
from genorisk.genotypes.sums import Placement, score_people
from genorisk.ld.alignment import Aligned
from genorisk.ld.matrix import Ld
from genorisk.ld.reference import Reference
from genorisk.ledger import Ledger
from genorisk.model import VARIANT_KEY, Score
from genorisk.studies.gwas_fit import GwasFit, add_cautions, check_and_fit
from genorisk.studies.outside.gwas_overlap import Overlap, settle_overlap
from genorisk.transfer.matching import match_variants
from genorisk.transfer.sites import mark_pairwise

_FAILS_QC = "fails QC in the training people"
_NOT_IN_PANEL = "in the cohort, but not in the LD panel"


@dataclass(frozen=True, eq=False)
class Panel:
    """People whose LD serves a GWAS. `placement` is where their genotypes have each of the cohort's variants."""

    reference: Reference
    placement: Placement

    @classmethod
    def of(cls, reference: Reference, cohort: Genotypes) -> Self:
        theirs = reference.genotypes.identities if reference.genotypes else reference.variants.drop("row")
        found = match_variants(cohort.identities, theirs).placement
        single = (np.bincount(found.source)[found.source] == 1) & (np.bincount(found.rows)[found.rows] == 1)
        return cls(reference, found.take(single & np.isin(found.rows, reference.wanted_rows)))

    @cached_property
    def _pairs(self) -> pl.DataFrame:
        found = self.placement
        pairs = pl.DataFrame({"cohort": found.source, "panel": found.rows, "swapped": found.swapped})
        return pairs.cast({"cohort": pl.Int64, "panel": pl.Int64})

    def align(self, results: Aligned) -> Aligned:
        """From the cohort's variants and alleles to the panel's."""
        kept = results.only(np.isin(np.arange(results.rows.max() + 1), self.placement.source), _NOT_IN_PANEL)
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
    panel: Panel | None
    n: float | None


@dataclass(frozen=True, eq=False)
class GwasScore(OutsideScore):
    """With its `fit`, the name of its LD `panel`, and the GWAS's `overlap` with the cohort if that can be told."""

    weights: Score
    fit: GwasFit
    panel: str
    overlap: Overlap | None

    @property
    def score(self) -> Score:
        return self.weights

    def as_json(self) -> dict[str, Any]:
        return asdict(self.fit.summary) | {"overlap": self.overlap and asdict(self.overlap)}


def gwas_scores(sources: list[GwasSource], ground: Ground, remove_overlap: bool) -> list[GwasScore]:
    """Each GWAS is fitted on the variants that pass QC in the training people, so none of its weight is lost."""
    if not sources:
        return []
    cohort, quality, passing = ground.cohort, ground.quality, _passing(ground)
    training = Reference("the training set", cohort.genotypes, cohort.in_id_order(ground.people))
    rows = np.flatnonzero(passing)
    own = Panel(training, replace(Placement.at(rows), source=rows))
    panels = [source.panel or own for source in sources]
    aligned = []
    for source, panel in zip(sources, panels, strict=True):
        results = source.results.only(passing, _FAILS_QC)
        results.require_results()
        aligned.append(panel.align(results))
        aligned[-1].require_results()
    scores = []
    for source, panel, results in zip(sources, panels, aligned, strict=True):
        # One LD serves all the studies that share a panel.
        needed = np.unique(
            np.concatenate([part.rows for part, its in zip(aligned, panels, strict=True) if its is panel])
        )
        ld = panel.reference.ld(panel.reference.people_for(results), needed, quality.maf)
        placement = panel.in_cohort(ld)
        fit = check_and_fit(results, ld, source.n, quality.seed, Ledger())
        fit, overlap = settle_overlap(fit, placement, ground, remove_overlap)
        add_cautions(fit, cohort.ledger)
        score, values = _score(fit, placement, ground)
        scores.append(GwasScore(score.name, values, score.n_variants, score, fit, panel.reference.name, overlap))
    for gwas in scores:
        gwas.fit.ld.release()
    return scores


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
    used = placement.take(weights[placement.source] != 0)
    weight = np.where(used.swapped, -1, 1) * weights[used.source]
    frequency = allele_frequency(genotypes.counts(used.rows, ground.cohort.mask(ground.people)))
    variants = genotypes.variants.select(VARIANT_KEY)[used.rows].with_columns(weight=weight, frequency=frequency)
    score = Score(fit.summary.name, mark_pairwise(variants, genotypes), centred=True)
    return score, score_people(genotypes, Placement.at(used.rows), weight, frequency)[0]
