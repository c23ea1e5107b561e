"""Whether a GWAS included this cohort, and what is done about it.

The test people take part in the check, and so can stop a run. They change a weight only under `--remove-overlap`.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from genorisk.errors import InputError
from genorisk.fitting.genome import Genome
from genorisk.fitting.training_sets import Ground
from genorisk.genotypes import Block
from genorisk.genotypes.sums import Placement
from genorisk.ld.overlap import CohortZ, SharedNoise, shared_noise, without_cohort
from genorisk.ld.posterior import fit_gwas
from genorisk.runtime.checkpoints import stage
from genorisk.selection.null_model import NullModel
from genorisk.studies.gwas_fit import GwasFit

_ALARM_P = 0.01  # For the whole cohort, in a study of the same trait.
_ODD_P = 0.001  # For the rarer cases: training or test people alone, or a trait that runs the other way.
_CONFIRMED_P = 0.1  # A user who confirms an overlap needs less convincing.
_APART_P = 0.05  # That training and test people overlap unequally.
_MATTERS = 0.007  # In the score's correlation with the outcome. That is about 0.004 of AUC.
_WORTH_SAYING = 0.02
_UNCLEAR = 0.25  # A share that the interval must rule out, for the check to count as passed.
_IMPRECISE = 0.06  # With this standard error, a third of the cohort could be missed.
_STEEPEST = 1.5  # The GWAS's slope if the trait were over twice as heritable here. Once overlap is shown, 1 is safer.
_MOST_PANEL_ERROR = 0.1  # In simulations it grows no further, since smaller panels are shrunk more.
_NOTHING_LEFT = 0.8  # The part of the GWAS's noise that is this cohort's.
_ROUNDS = 4
_FEWEST_IN_GROUP = 20
_STRETCHES = 30


@dataclass(frozen=True)
class Overlap:
    """`overlap` in metrics.json. For a GWAS of another trait, shares are multiplied by the traits' correlation.

    share: of the cohort, that is in the GWAS. It is an estimate, and may lie a little outside 0 to 1.
    test_share: the same for the test people alone.
    inflation: what that adds, or would have added, to the correlation of the GWAS's score with the outcome.
    """

    share: float
    share_ci: tuple[float, float]
    test_share: float | None
    inflation: float
    found: bool
    removed: bool


@dataclass(frozen=True)
class _Groups:
    """All the `people` of the cohort and then, if some are held out, the training people and those others.

    sizes: effective, as a GWAS of each would state them.
    """

    people: np.ndarray
    nulls: list[NullModel]
    sizes: np.ndarray

    @classmethod
    def of(cls, ground: Ground) -> Self:
        people = np.flatnonzero(ground.cohort.included)
        design, training = ground.design.matrix[people], np.isin(people, ground.people)
        outcome, _ = ground.cohort.outcome.take(people).for_learning(design)
        groups = [np.ones(len(people), bool)]
        if (~training).sum() > 5 * design.shape[1] and outcome.take(~training).fewest >= _FEWEST_IN_GROUP:
            groups += [training, ~training]
        cases = np.array([outcome.cases[group].mean() for group in groups])
        balance = np.where((cases > 0) & (cases < 1), 4 * cases * (1 - cases), 1)
        return cls(people, [NullModel.of(design, outcome, group) for group in groups], np.sum(groups, axis=1) * balance)

    def if_all_shared(self, fit: GwasFit) -> np.ndarray:
        """The correlation of each group's noise with the GWAS's, if all of it were in the GWAS."""
        return np.sqrt(self.sizes / fit.summary.n)


@dataclass(frozen=True)
class _Check:
    """Measures the overlap of any fit on one LD. `placement` is where the cohort has that LD's variants.

    in_panel: those of the cohort's people whom the LD was measured in.
    """

    placement: Placement
    ground: Ground
    groups: _Groups
    in_panel: np.ndarray

    def measure(self, fit: GwasFit, steepest: float = _STEEPEST) -> tuple[CohortZ, SharedNoise | None]:
        usable = self.placement.take(fit.statistics.usable[self.placement.source])
        cohort_z = _cohort_z(fit, usable, self.ground, self.groups)
        noise = shared_noise(fit.statistics, fit.posterior, fit.ld, cohort_z, steepest)
        noise = noise and self._less_panel_error(fit, noise)
        if noise is None or noise.error[0] < _IMPRECISE * self.groups.if_all_shared(fit)[0]:
            return cohort_z, noise
        # The floor rests on an assumption, so it counts only where the contrasts tell too little.
        correlation, floor = np.maximum(noise.correlation, noise.floor), np.maximum(noise.floor, 1e-12)
        error = np.where(noise.floor > 0, np.minimum(noise.error, noise.floor_error * correlation / floor), noise.error)
        return cohort_z, replace(noise, correlation=correlation, error=error)

    def _less_panel_error(self, fit: GwasFit, noise: SharedNoise) -> SharedNoise:
        """Errors in the panel's LD leave some true signal unexplained, which passes for overlap in anyone outside it.

        As a share, that is about a block's b'Rb over the panel's size. Half of it is counted as uncertain.
        """
        groups = self.groups
        outside = np.array([1 - np.isin(groups.people[null.members], self.in_panel).mean() for null in groups.nulls])
        share = fit.summary.n * fit.posterior.explained / (fit.summary.ld_blocks * fit.ld.n_people)
        bias = outside * min(share, _MOST_PANEL_ERROR) * groups.if_all_shared(fit)
        return replace(noise, correlation=noise.correlation - bias, error=np.hypot(noise.error, bias / 2))

    def without_overlap(self, fit: GwasFit, cohort_z: CohortZ, noise: SharedNoise) -> tuple[GwasFit, float]:
        """The fit without the cohort's share, and how many times the first estimate that share proves to be.

        A fit absorbs some of the noise that it shares with the cohort, so the first estimate is too low. The true
        correlation is the one whose removal leaves none, and the secant method finds it.
        """
        name, statistics, sizes = fit.summary.name, fit.statistics, self.groups.sizes
        shares, errors = noise.correlation / np.sqrt(sizes), noise.error / np.sqrt(sizes)
        apart = len(sizes) > 1 and abs(shares[1] - shares[2]) > _critical(noise, _APART_P) * np.hypot(*errors[1:])
        parts = slice(1, 3) if apart else slice(0, 1)
        first = correlation = noise.correlation[parts]
        for _ in range(_ROUNDS):
            if correlation @ correlation > _NOTHING_LEFT:
                raise InputError(
                    f"{name} seems to be a GWAS of this cohort and hardly anyone else: its z-scores are nearly the "
                    "cohort's own. Testing on these people would mean nothing, and nothing would be left without "
                    "the overlap. Leave it out of --gwas, since train learns from the cohort itself."
                )
            reduced = without_cohort(statistics, cohort_z.z[parts], correlation, sizes[parts])
            fit = GwasFit(
                fit.ld, reduced, stage(f"fitting {name}", fit_gwas, reduced, fit.ld, self.ground.quality.seed)
            )
            if (again := self.measure(fit, steepest=1)[1]) is None:
                break
            left = again.correlation[parts] * np.sqrt(1 - correlation @ correlation)
            response = np.clip((first - left) @ correlation / (correlation @ correlation), 0.4, 1.5)
            correlation = correlation + left / response
            if (np.abs(left) < noise.error[parts] / 3).all():
                break
        return fit, float(correlation @ first / (first @ first))


def settle_overlap(
    fit: GwasFit, placement: Placement, in_panel: np.ndarray, ground: Ground, remove: bool
) -> tuple[GwasFit, Overlap | None]:
    """The fit that can be tested on this cohort. `placement` is where the cohort has the LD's variants."""
    check = _Check(placement, ground, _Groups.of(ground), in_panel)
    name, ledger = fit.summary.name, ground.cohort.ledger
    cohort_z, noise = check.measure(fit)
    if noise is None:
        if remove:
            raise InputError(f"{name} shares too few variants with this cohort to measure an overlap, or remove one.")
        ledger.caution(_unchecked(name, "It shares too few variants with this cohort to check for that."))
        return fit, None
    full = check.groups.if_all_shared(fit)
    shares, errors, inflation = noise.correlation / full, noise.error / full, _inflation(fit)
    found = np.abs(shares) > _critical(noise, _ODD_P) * errors
    found[0] |= shares[0] > _critical(noise, _ALARM_P) * errors[0]
    matters = (found & (np.abs(shares) * inflation > _MATTERS)).any()
    removing = remove and bool(found.any() or abs(shares[0]) > _critical(noise, _CONFIRMED_P) * errors[0])
    if matters or removing:
        fit, factor = check.without_overlap(fit, cohort_z, noise)
        shares, errors = factor * shares, abs(factor) * errors
    reach = _critical(noise, 0.05) * errors[0]
    overlap = Overlap(
        share=float(shares[0]),
        share_ci=(float(shares[0] - reach), float(shares[0] + reach)),
        test_share=float(shares[2]) if len(shares) > 1 else None,
        inflation=float(abs(shares[0]) * inflation),
        found=bool(found.any()) or removing,
        removed=removing,
    )
    if matters and not removing:
        raise InputError(_refusal(name, overlap, whole=bool(found[0])))
    widest = abs(shares[0]) + reach
    if removing and reach * inflation > _WORTH_SAYING:
        ledger.caution(
            f"The overlap with {name} was removed as estimated. The error of that estimate could move the correlation "
            f"of its score with the outcome by {reach * inflation:.2f} either way, which the test's intervals leave "
            "out. Confirm the model in people who were not in the GWAS."
        )
    if not removing and widest > _UNCLEAR and widest * inflation > _MATTERS:
        ledger.caution(_unchecked(name, "These data can neither show that nor rule it out."))
    return fit, overlap


def _critical(noise: SharedNoise, p: float) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(noise.degrees, 1 - p / 2))


def _inflation(fit: GwasFit) -> float:
    """What a person's being in the GWAS adds to the correlation of their score and outcome.

    By Stein's lemma, the covariance grows by the variance that the posterior leaves undecided.
    """
    posterior = fit.posterior
    return min(max(posterior.heritability - posterior.explained, 0) / np.sqrt(max(posterior.explained, 1e-12)), 1)


def _cohort_z(fit: GwasFit, placement: Placement, ground: Ground, groups: _Groups) -> CohortZ:
    """Score tests, given the design. What the GWAS expects of them comes from its score on each stretch of genome."""
    genotypes, nulls, signs = ground.cohort.genotypes, groups.nulls, np.where(placement.swapped, -1, 1)
    passed = np.zeros((len(nulls), genotypes.n_variants), bool)
    passed[:, placement.rows] = True
    genome = Genome.of(genotypes, groups.people, nulls, passed)
    weights = signs * fit.posterior.weights[placement.source]
    coefficients = (weights[:, None] / np.maximum(genome.scale, 1e-6) * (genome.scale > 0)).astype(np.float32)
    # From trait SDs to the outcome's own scale, and then to z-scores.
    coefficients *= np.sqrt(groups.sizes) / [null.variance.sum() for null in nulls]
    residuals = [null.residual / np.linalg.norm(null.residual) for null in nulls]

    def scan(block: Block, span: slice) -> np.ndarray:
        scores = genome.score(block, span, coefficients[span])[groups.people].T
        expected = [_left_by(null, score) for null, score in zip(nulls, scores, strict=True)]
        return genome.correlate(block, span, genome.residuals(np.array([*residuals, *expected])))

    size = min(max(len(genome.rows) // _STRETCHES, 256), genotypes.product_size)
    sums = np.concatenate(list(genotypes.map_blocks(scan, genome.rows, "Scanning for overlap", size)))
    z, expected = both = np.zeros((2, len(nulls), len(fit.ld.variants)), np.float32)
    both[:, :, placement.source] = signs * sums.transpose(1, 2, 0)
    return CohortZ(z, expected)


def _left_by(null: NullModel, score: np.ndarray) -> np.ndarray:
    """The residuals that a score would leave, were it the outcome's cause."""
    weighted = null.variance * score
    return weighted - null.variance * ((null.basis @ weighted) @ null.basis)


def share_text(overlap: Overlap) -> str:
    """Such as "33% (95% CI 28% to 38%)". A trait that runs against the cohort's has a negative estimate."""
    sign = -1 if overlap.found and overlap.share_ci[1] < 0 else 1
    low, share, high = np.sort(np.clip(sign * np.array([overlap.share, *overlap.share_ci]), 0, 1))
    return f"{share:.0%} (95% CI {low:.0%} to {high:.0%})"


def _refusal(name: str, overlap: Overlap, whole: bool) -> str:
    who = f"about {share_text(overlap)} of this cohort" if whole else "some of this cohort's training or test people"
    return (
        f"{name} seems to include {who}, or their close relatives: its z-scores share their noise with the cohort's. "
        "A score from it would look more accurate in these people than it is. Use results that leave this cohort "
        "out; or, if the study did include it, give --remove-overlap to take the cohort's share out of them."
    )


def _unchecked(name: str, why: str) -> str:
    return f"If {name} included people of this cohort, the test figures are too high. {why}"
