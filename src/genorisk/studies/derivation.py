"""A model from GWAS results alone."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from statistics import NormalDist
from typing import Any

import numpy as np
import polars as pl

from genorisk.errors import InputError, people_text
from genorisk.fitting.predicting import anchors_among
from genorisk.genotypes.sums import Placement, score_people
from genorisk.ld.alignment import Aligned, whole_chromosomes
from genorisk.ld.matrix import Ld
from genorisk.ld.reference import Reference
from genorisk.ld.shortening import score_variance, shortened
from genorisk.ledger import Ledger
from genorisk.model import Binned, RiskModel, Score
from genorisk.options.derivation import DeriveOptions
from genorisk.studies.gwas_fit import GwasFit, check_and_fit
from genorisk.studies.provenance import versions
from genorisk.transfer.completeness import with_linkage
from genorisk.transfer.sites import mark_pairwise

_QUANTILES = 1000
_DIGITS = 6


@dataclass(frozen=True, eq=False)
class Derivation:
    """The model has the variants, frequencies, percentiles and units of the first of the `fits`.

    factors: what each fit's weights were multiplied by.
    variance_kept: the variance of the score under `--max-variants`, as a share of the whole one's.
    """

    model: RiskModel
    fits: list[GwasFit]
    factors: list[float]
    variance_kept: float | None
    options: DeriveOptions
    ledger: Ledger

    @property
    def metrics(self) -> dict[str, Any]:
        distribution = self.model.score.distribution
        assert distribution
        return {
            "gwas": [
                asdict(fit.summary) | {"factor": factor} for fit, factor in zip(self.fits, self.factors, strict=True)
            ],
            "n_variants": self.model.n_variants,
            "score_sd": distribution.sd,
            "variance_kept": self.variance_kept,
            "panel_left_out": {loss.reason: loss.people for loss in self.ledger.losses},
            "notes": self.ledger.notes,
            "cautions": self.ledger.cautions,
            "options": self.options.recorded(),
            "versions": versions(),
        }


def derive_model(
    studies: Sequence[Aligned], reference: Reference, options: DeriveOptions, ledger: Ledger
) -> Derivation:
    """Measure LD, check and fit each GWAS, blend them, shorten the score, and place the panel's people on it."""
    # LD that is saved must serve other GWAS too.
    rows = reference.wanted_rows if options.save_ld else np.unique(np.concatenate([study.rows for study in studies]))
    groups = [_people_for(study, reference, ledger) for study in studies]
    fits = [
        check_and_fit(study, reference.ld(people, rows, options.maf), n, options.seed, ledger)
        for study, people, n in zip(studies, groups, options.gwas_n or [None] * len(studies), strict=True)
    ]
    ld, factors = fits[0].ld, _blend(fits)
    whole = np.array(factors) @ np.array([_on(ld, fit) for fit in fits]) * fits[0].statistics.trait_sd
    weights, variance_kept = whole, None
    if options.max_variants:
        weights = shortened(whole, ld, options.max_variants)
        variance_kept = score_variance(weights, ld) / score_variance(whole, ld)
    if reference.genotypes and not options.save_ld:
        ld.release()
    variants = ld.variants.with_columns(weight=weights, inclusion=fits[0].posterior.inclusion).filter(weights != 0)
    variants = variants.with_columns(pl.col("weight", "frequency", "inclusion").round_sig_figs(_DIGITS))
    score = Score(
        name="derived",
        variants=_identified(variants, reference).drop("row", "variance"),
        centred=True,
        anchors=anchors_among(ld.variants, np.arange(len(ld.variants))),
        distribution=_distribution(variants, weights, ld, reference, groups[0]),
    )
    if reference.genotypes is not None:
        score = with_linkage(score, reference.genotypes, groups[0])
    provenance = {
        "method": "derive",
        "gwas": [asdict(fit.summary) for fit in fits],
        "options": options.recorded(),
        "versions": versions(),
    }
    return Derivation(RiskModel(score, provenance=provenance), fits, factors, variance_kept, options, ledger)


def _people_for(study: Aligned, reference: Reference, ledger: Ledger) -> np.ndarray:
    people = reference.people_for(study)
    if len(people) < len(reference.people):
        ledger.note(
            f"The LD panel is of mixed ancestry. For {study.name}, LD comes from the {people_text(len(people))} of "
            f"{len(reference.people):,} whose allele frequencies are closest to its own. --keep chooses others."
        )
    return people


def _on(ld: Ld, fit: GwasFit) -> np.ndarray:
    """A fit's weights for the variants of another LD from the same reference."""
    if fit.ld is ld:
        return fit.posterior.weights
    weights = fit.ld.variants.select("row", weight=fit.posterior.weights)
    return (
        ld.variants.select("row").join(weights, "row", "left", maintain_order="left")["weight"].fill_null(0).to_numpy()
    )


def _blend(fits: Sequence[GwasFit]) -> list[float]:
    """The best linear blend of posterior means, for independent studies of one trait.

    If a score has reliability r, it is as good as a measurement of the genetic value with precision r / (1 − r).
    """
    ld = fits[0].ld
    first = fits[0].posterior.weights
    for other in fits[1:]:
        second = _on(ld, other)
        apart = score_variance(first, ld) + score_variance(second, ld)
        if fits[0].summary.signal and other.summary.signal and score_variance(first + second, ld) < 0.9 * apart:
            raise InputError(
                f"The effects of {fits[0].summary.name} and {other.summary.name} run in opposite directions, so they "
                "are not studies of one trait. Derive a model from each, or give both to train --gwas."
            )
    reliability = np.array([fit.posterior.explained / max(fit.posterior.heritability, 1e-12) for fit in fits])
    gains = 1 / (1 - reliability.clip(0, 0.95))
    return (gains / (1 + (gains - 1).sum())).tolist()


def _identified(variants: pl.DataFrame, reference: Reference) -> pl.DataFrame:
    """With what the matcher needs to find them again. Saved LD has that already."""
    if reference.genotypes is None:
        return variants
    marked = []
    for part in whole_chromosomes(reference.variants):
        own = variants.filter(pl.col("row").is_between(part.start, part.stop, closed="left"))
        if len(own):
            marked.append(mark_pairwise(own, reference.genotypes.take_variants(np.arange(part.start, part.stop))))
    return pl.concat(marked, how="diagonal").with_columns(pl.col("^pairwise$").fill_null(0))


def variants_to_save(ld: Ld, reference: Reference) -> pl.DataFrame:
    return _identified(ld.variants, reference)


def _distribution(
    variants: pl.DataFrame, weights: np.ndarray, ld: Ld, reference: Reference, people: np.ndarray
) -> Binned:
    """Of the scores of the panel's people. Saved LD has no people, and gives a normal of their variance."""
    if reference.genotypes is None:
        normal = NormalDist(0, np.sqrt(score_variance(weights, ld)))
        return Binned.of(np.array([normal.inv_cdf((rank + 0.5) / _QUANTILES) for rank in range(_QUANTILES)]))
    rows, weight, frequency = (variants[name].to_numpy() for name in ("row", "weight", "frequency"))
    return Binned.of(score_people(reference.genotypes, Placement.at(rows), weight, frequency)[0][people])
