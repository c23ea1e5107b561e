"""QC, kinship and ancestry on their own."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from genorisk.cohort.ancestry import Ancestry, find_ancestry
from genorisk.cohort.cleaning import Cleaned
from genorisk.cohort.kinship import DEGREE_NAMES, connected
from genorisk.cohort.sample_qc import FEW_VARIANTS, HETEROZYGOSITY_SDS
from genorisk.cohort.variant_qc import REASONS, VariantFilter, count_reasons
from genorisk.errors import people_text
from genorisk.fitting.design import Design
from genorisk.genotypes import Block, allele_frequency, missing_rate
from genorisk.options.cohort import QcOptions
from genorisk.studies.confounding import Confounding, find_confounding
from genorisk.studies.provenance import Account

OUTLIER_SDS = 6
_MAJORITY = 0.6  # Clearly over half, or which of two like populations is the outlier would be a toss-up.
_ONE_ANCESTRY_FST = 0.02  # Populations of one continent are mostly closer than this.


@dataclass(frozen=True)
class QualityStudy:
    """`kept` are the people who pass everything. `variants` has a row for each eligible variant.

    has_majority: most people are of one ancestry, so that others can be flagged as far from it.
    """

    cleaned: Cleaned
    options: QcOptions
    ancestry: Ancestry
    kept: np.ndarray
    flags: dict[str, np.ndarray]
    has_majority: bool
    variants: pl.DataFrame
    confounding: Confounding
    account: Account

    @property
    def flagged(self) -> dict[str, int]:
        return {name: int((flag & self.cleaned.measured).sum()) for name, flag in self.flags.items()}

    @property
    def sex_checked(self) -> bool:
        """It takes X variants, and a stated sex."""
        stated = self.cleaned.cohort.genotypes.people["sex"].is_in([1, 2]).to_numpy()
        return bool((stated & ~np.isnan(self.cleaned.quality.x_inbreeding) & self.cleaned.measured).any())

    @property
    def heterozygosity_checked(self) -> bool:
        quality = self.cleaned.quality
        return quality.n_variants >= FEW_VARIANTS and not np.isnan(quality.inbreeding).all()

    def as_json(self) -> dict[str, Any]:
        """What `metrics.json` holds."""
        figures = {"n": int(self.kept.sum()), "flagged": self.flagged, "ancestry": self.confounding.as_json()}
        return figures | self.account.as_json()

    @cached_property
    def people(self) -> pl.DataFrame:
        """A row for everyone who was measured."""
        cohort, quality = self.cleaned.cohort, self.cleaned.quality
        links = [np.c_[np.arange(len(self.kept)), cohort.families]]
        links += [self.cleaned.kinship.pairs] if self.cleaned.kinship else []
        components = {f"PC{i + 1}": column for i, column in enumerate(self.ancestry.components.T)}
        table = cohort.genotypes.people.select(FID="fid", IID="iid", sex="sex").with_columns(
            **{name: _as_written(name, values) for name, values in cohort.outcome.columns().items()},
            kept=self.kept,
            missing_rate=quality.missing_rate,
            inbreeding=quality.inbreeding,
            x_inbreeding=quality.x_inbreeding,
            **self.flags,
            family=pl.Series(connected(len(self.kept), np.vstack(links))).rank("dense"),
            **components,
        )
        return table.filter(self.cleaned.measured).fill_nan(None)

    @cached_property
    def pairs(self) -> pl.DataFrame:
        kinship, people = self.cleaned.kinship, self.cleaned.cohort.genotypes.people
        pairs, values, degrees = (
            (kinship.pairs, kinship.kinship, kinship.degrees) if kinship else (np.empty((0, 2), int), [], [])
        )
        first, second = people[pairs[:, 0]], people[pairs[:, 1]]
        return pl.DataFrame(
            {"FID1": first["fid"], "IID1": first["iid"], "FID2": second["fid"], "IID2": second["iid"]}
            | {"kinship": np.array(values), "relationship": pl.Series(DEGREE_NAMES).gather(np.array(degrees, int))}
        )


def check_quality(cleaned: Cleaned, options: QcOptions) -> QualityStudy:
    cohort, quality = cleaned.cohort, cleaned.quality
    people, ledger = np.flatnonzero(cohort.included), cohort.ledger
    ancestry = find_ancestry(cohort, people, options.pcs, options.seed)
    components = ancestry.components
    far = _far_from_majority(ancestry, people)
    flags = {
        "sex_mismatch": quality.sex_mismatch(cohort.genotypes.people["sex"].to_numpy()),
        "heterozygosity_outlier": cohort.mask(people[quality.heterozygosity_outliers(people, components[people])]),
        "ancestry_outlier": cohort.mask(people[:0] if far is None else people[far]),
    }
    kept = ledger.drop(
        cohort.included, flags["sex_mismatch"], cohort.outcome, "stated sex contradicts the X chromosome"
    )
    reason = f"heterozygosity over {HETEROZYGOSITY_SDS} SD from that of their ancestry"
    kept = ledger.drop(kept, flags["heterozygosity_outlier"], cohort.outcome, reason)
    if flags["ancestry_outlier"].any():
        ledger.note(
            f"{people_text(flags['ancestry_outlier'].sum(), 'are')} of another ancestry than the majority. "
            "They are flagged and kept: train adjusts for ancestry."
        )
    people, rows = np.flatnonzero(kept), np.flatnonzero(cohort.eligible)
    qc = VariantFilter(cohort, people, np.ones((1, len(people)), bool), components[people], options)

    def measure(block: Block, span: slice) -> tuple[np.ndarray, ...]:
        counts, diploid = qc.count(block, rows[span])
        return (
            counts[:, 0].sum(axis=1),
            qc.p_values(counts, diploid),
            qc.reasons(block, rows[span], counts, diploid)[:, 0],
        )

    parts = cohort.genotypes.map_blocks(measure, rows, "Checking variants")
    counts, p_values, reasons = (np.concatenate(part) for part in zip(*parts, strict=True))
    variants = cohort.genotypes.variants[rows].with_columns(
        **dict(zip(("n_0", "n_1", "n_2", "n_missing"), counts.T, strict=True)),
        frequency=allele_frequency(counts),
        missing_rate=missing_rate(counts),
        hwe_p=p_values[:, 0],
        missing_by_status_p=p_values[:, 1],
        failed=pl.Series(reasons).replace_strict(REASONS, default=None, return_dtype=pl.String),
    )
    design = Design.of(cohort, people, ancestry, (), options.adjust)
    confounding = find_confounding(cohort, people, ancestry, design, options.pcs)
    account = Account.of(cohort, cleaned.kinship, count_reasons(reasons))
    return QualityStudy(cleaned, options, ancestry, kept, flags, far is not None, variants, confounding, account)


def _as_written(name: str, values: np.ndarray) -> pl.Series:
    column = pl.Series(values, dtype=pl.Float64, nan_to_null=True)
    return column.cast(pl.Int8) if name == "status" else column


def _far_from_majority(ancestry: Ancestry, people: np.ndarray) -> np.ndarray | None:
    """Who lies far from the median on some axis; None unless all the rest are most people, and of one ancestry.

    An axis that parts two large populations is wide, so that neither is far from its median. Small populations would
    then be the only outliers, from a majority that does not exist.
    """
    components = ancestry.components[people]
    distance = np.abs(components - np.median(components, axis=0))
    far = (distance > OUTLIER_SDS * 1.4826 * np.median(distance, axis=0)).any(axis=1)
    if not components.size:
        return far
    if (~far).mean() < _MAJORITY:
        return None
    # Structure adds about n · Fst to an eigenvalue (Patterson et al., 2006). This is the part within the rest.
    within = ancestry.eigenvalues[: components.shape[1]] * components[~far].var(axis=0) / components.var(axis=0)
    noise_limit = (1 + np.sqrt(len(people) / len(ancestry.rows))) ** 2
    fst = np.maximum(within - 1, 0).sum() * noise_limit / len(people)
    return far if fst < _ONE_ANCESTRY_FST else None
