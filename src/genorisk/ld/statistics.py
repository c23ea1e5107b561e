"""A GWAS's statistics, checked against a panel and ready to fit."""

from collections import Counter
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from genorisk.errors import InputError
from genorisk.genotypes import evenly_spaced
from genorisk.ld import frequencies, neighbours
from genorisk.ld.alignment import Aligned, nothing_left
from genorisk.ld.matrix import Ld
from genorisk.ld.sample_sizes import STATED, sample_sizes

LOWEST_INFO = 0.6
SMALLEST_SHARE_OF_N = 0.2
_OTHER_LD = 0.015  # The mismatch that shows another ancestry.
NOT_IN_LD = "rare or poorly called in the LD panel"
POORLY_IMPUTED = f"imputation quality below {LOWEST_INFO}"
STRAND_UNKNOWN = "A/T or C/G, of which too many are on the other strand"
OTHER_FREQUENCY = "frequency far from the panel's"
IMPOSSIBLE_ERROR = "standard error too small for its N and frequency"
FEW_PEOPLE = "under a fifth of the usual N, stated or implied by its error"
WRONG_SIGN = "sign contradicted by its neighbours"
CONTRADICTED = "z-score contradicted by its neighbours"
REASONS = (POORLY_IMPUTED, STRAND_UNKNOWN, OTHER_FREQUENCY, IMPOSSIBLE_ERROR, FEW_PEOPLE, WRONG_SIGN, CONTRADICTED)
_STRAY_STRAND = 0.05
_MISMATCH_WINDOWS = 32
_RIDGE_FOR_MISMATCH = 3
_RIDGE = 1.8  # In standard errors of the panel's correlations.


@dataclass(frozen=True, eq=False)
class Statistics:
    """`table` has a row for each of the LD's variants, which is null where the GWAS has no result.

    table: `z` for the panel's allele, and `n`; `usable`, or else the `reason`; the GWAS's `frequency`, the
        `sd_ratio` of `SampleSizes`, and the `expected_z` given the neighbours. Then, for fitting, the genotypes'
        `variance`, and `scaled_z`, which is the z-score that `scaled_n` people would have given.
    fst: between the GWAS and the panel, if the GWAS has frequencies.
    mismatch: see `neighbours.mismatch_likelihood`.
    ridge: how far correlations are shrunk, which follows the panel's size and the mismatch.
    """

    name: str
    table: pl.DataFrame
    rows_read: int
    dropped: dict[str, int]
    n_source: str
    trait_sd: float
    case_fraction: float | None
    fst: float | None
    mismatch: float
    ridge: float
    other_ancestry: bool

    @property
    def usable(self) -> np.ndarray:
        return self.table["usable"].to_numpy()

    def values(self, column: str) -> np.ndarray:
        """A column as float32, with 0 for variants that are not usable."""
        return np.where(self.usable, self.table[column].to_numpy(), 0).astype(np.float32)


class _Verdicts:
    """The first reason, if any, against each variant that has a result."""

    def __init__(self, present: np.ndarray) -> None:
        self.kept, self.codes = present.copy(), np.zeros(len(present), np.uint8)

    def drop(self, failing: np.ndarray, reason: str) -> None:
        self.codes[self.kept & failing] = 1 + REASONS.index(reason)
        self.kept &= ~failing

    def reasons(self) -> pl.Series:
        return pl.Series([None, *REASONS], dtype=pl.Enum(REASONS)).gather(self.codes)

    def counts(self) -> Counter[str]:
        return Counter(
            dict(zip(REASONS, np.bincount(self.codes, minlength=1 + len(REASONS))[1:].tolist(), strict=True))
        )


def check_gwas(aligned: Aligned, ld: Ld, n: float | None = None) -> Statistics:
    """All the QC of a GWAS. `n` is the effective sample size, in place of the file's."""
    results = ld.variants.select("row").join(aligned.results, on="row", how="left", maintain_order="left")
    z, theirs, error, info, stated = (
        results[name].to_numpy().astype(float) for name in ("z", "frequency", "error", "info", "n")
    )
    palindromic, ours = results["palindromic"].fill_null(False).to_numpy(), ld.variants["frequency"].to_numpy()
    theirs = aligned.oriented(theirs, ours)
    verdicts = _Verdicts(np.isfinite(z))
    dropped = Counter(aligned.dropped) + Counter({NOT_IN_LD: len(aligned.results) - int(verdicts.kept.sum())})

    verdicts.drop(info < LOWEST_INFO, POORLY_IMPUTED)
    distance = _check_frequencies(aligned.name, theirs, ours, palindromic, ld.n_people, verdicts)
    _require_some(aligned.name, verdicts, dropped)

    # The GWAS knows its own variants' frequencies far better than the panel does.
    known = (theirs > 0) & (theirs < 1)
    variance = np.where(known, 2 * theirs * (1 - theirs), ld.variants["variance"].to_numpy())
    doubt = ~known * np.abs(1 - 2 * ours) * np.sqrt((1 / (2 * ld.n_people) + 0.004) / (ours * (1 - ours)))
    stated = _rescaled(stated, n)
    kept = verdicts.kept.copy()
    sizes = sample_sizes(aligned.name, stated[kept], error[kept], variance[kept], doubt[kept], aligned.is_disease)
    people, sd_ratio, impossible = np.full(len(z), np.nan), np.full(len(z), np.nan), np.zeros(len(z), bool)
    people[kept], sd_ratio[kept], impossible[kept] = sizes.n, sizes.sd_ratio, sizes.impossible
    people = np.where(np.isnan(error) & (info < 1), people * info, people)
    verdicts.drop(impossible, IMPOSSIBLE_ERROR)
    verdicts.drop(~(people >= SMALLEST_SHARE_OF_N * np.nanquantile(people, 0.75)), FEW_PEOPLE)
    _require_some(aligned.name, verdicts, dropped)

    scaled_n = _block_sizes(np.where(verdicts.kept, people, np.nan), ld.edges)
    # A large effect lowers its own standard error, and z / √(N + z²) is the correlation that it stands for.
    # An inferred N is right only up to a factor, and would distort that.
    scaled_z = (z * np.sqrt(scaled_n / (people + z**2 if sizes.source == STATED else people))).astype(np.float32)
    noise = np.maximum(scaled_n / people - 1, 0).astype(np.float32)
    mismatch, ridge, checked = _check_ld(ld, np.where(verdicts.kept, scaled_z, np.nan), noise)
    if _strand_is_mixed(checked.verdict == neighbours.WRONG_SIGN, palindromic, verdicts.kept):
        verdicts.drop(palindromic, STRAND_UNKNOWN)
        mismatch, ridge, checked = _check_ld(ld, np.where(verdicts.kept, scaled_z, np.nan), noise)
    verdicts.drop(checked.verdict == neighbours.WRONG_SIGN, WRONG_SIGN)
    verdicts.drop(checked.verdict == neighbours.CONTRADICTED, CONTRADICTED)

    numbers = {
        "z": z,
        "n": people,
        "frequency": theirs,
        "sd_ratio": sd_ratio,
        "expected_z": checked.expected * np.sqrt(people / scaled_n),
        "variance": variance,
        "scaled_z": checked.z,
        "scaled_n": scaled_n,
    }
    table = pl.DataFrame({name: values.astype(np.float32) for name, values in numbers.items()}, nan_to_null=True)
    return Statistics(
        name=aligned.name,
        table=table.with_columns(usable=verdicts.kept, reason=verdicts.reasons()),
        rows_read=aligned.rows_read,
        dropped=dict(dropped + verdicts.counts()),
        n_source=sizes.source,
        trait_sd=sizes.trait_sd,
        case_fraction=aligned.case_fraction,
        fst=distance,
        mismatch=mismatch,
        ridge=ridge,
        other_ancestry=(distance or 0) > frequencies.OTHER_ANCESTRY or mismatch > _OTHER_LD,
    )


def _require_some(name: str, verdicts: _Verdicts, dropped: Counter[str]) -> None:
    if not verdicts.kept.any():
        raise nothing_left(name, dropped + verdicts.counts())


def _rescaled(stated: np.ndarray, n: float | None) -> np.ndarray:
    """The user's N is that of the whole study. The file's still says which variants had fewer."""
    if n is None:
        return np.where(stated > 0, stated, np.nan)
    if not (stated > 0).any():
        return np.full(len(stated), n)
    return np.where(stated > 0, stated * n / np.nanquantile(stated, 0.99), n)


def _check_frequencies(
    name: str, theirs: np.ndarray, ours: np.ndarray, palindromic: np.ndarray, n_people: int, verdicts: _Verdicts
) -> float | None:
    """Returns the Fst, if there are enough frequencies to tell."""
    clear = verdicts.kept & np.isfinite(theirs) & ~palindromic
    if clear.sum() < frequencies.FEWEST_VARIANTS:
        verdicts.drop(frequencies.disagree(theirs, ours, n_people, frequencies.OTHER_ANCESTRY), OTHER_FREQUENCY)
        return None
    distance = frequencies.fst(theirs[clear], ours[clear], n_people)
    if frequencies.fst(1 - theirs[clear], ours[clear], n_people) < distance / 2:
        raise InputError(
            f"The allele frequencies of {name} are those of the other allele, so its effects may be too. If they "
            "are, name the effect allele's column with --columns allele=NAME,other=NAME. If only the frequency is "
            "of the other allele, leave it unread with --columns frequency="
        )
    far = frequencies.disagree(theirs, ours, n_people, distance)
    mirrored = far & ~frequencies.disagree(1 - theirs, ours, n_people, distance)
    if _strand_is_mixed(mirrored, palindromic, verdicts.kept):
        verdicts.drop(palindromic, STRAND_UNKNOWN)
    verdicts.drop(far, OTHER_FREQUENCY)
    return distance


def _strand_is_mixed(reversed_: np.ndarray, palindromic: np.ndarray, kept: np.ndarray) -> bool:
    """Whether A/T and C/G SNPs look reversed far more often than others. Then those that do not may be so too."""
    theirs, others = reversed_[kept & palindromic], reversed_[kept & ~palindromic]
    usual = others.sum() / max(len(others), 1)
    return bool(theirs.sum() > 3 + len(theirs) * (_STRAY_STRAND / 2 + 3 * usual))


def _block_sizes(people: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """For each variant, the N of the better-covered ones in its block."""
    table = pl.DataFrame({"n": people, "block": np.repeat(np.arange(len(edges) - 1), np.diff(edges))}, nan_to_null=True)
    return table.select(pl.col("n").quantile(0.9).over("block")).to_series().to_numpy()


def _check_ld(ld: Ld, z: np.ndarray, noise: np.ndarray) -> tuple[float, float, neighbours.Checked]:
    """The mismatch between the GWAS and the panel, the ridge that follows from it, and each variant's check."""
    spans = ld.spans
    covered = np.flatnonzero([np.isfinite(z[span]).any() for span in spans])
    ridge, each = _RIDGE / np.sqrt(ld.n_people), -(-_MISMATCH_WINDOWS // len(covered))
    sample = {int(r): (z[spans[r]], noise[spans[r]], ridge) for r in evenly_spaced(covered, _MISMATCH_WINDOWS)}
    likelihood = np.sum(list(ld.map(partial(neighbours.mismatch_likelihood, ld.n_people, each), sample)), axis=0)
    mismatch = float(neighbours.MISMATCHES[np.argmax(likelihood > likelihood.max() - 2)])  # Its lower 95% limit.
    ridge = min(ridge + _RIDGE_FOR_MISMATCH * mismatch, 0.6)
    tasks = {region: (z[span], noise[span], ridge) for region, span in enumerate(spans)}
    parts = list(ld.map(neighbours.check_neighbours, tasks, "Checking z-scores"))
    whole = (np.concatenate([getattr(part, name) for part in parts]) for name in ("z", "expected", "verdict"))
    return mismatch, float(ridge), neighbours.Checked(*whole)
