"""Whether `scan`'s small p-values are as rare as they should be when no variant has an effect.

    python benchmarks/scan_level.py [MILLIONS OF VARIANTS] [WORD ...]

Prints, for each design whose name holds the words, the observed over the expected number of p-values below each level.
A rare variant's score takes few values, so a ratio can be well below 1; it must not be much above.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from genorisk.genotypes import allele_frequency
from genorisk.genotypes.levels import MISSING, PER_ALLELE, deviations
from genorisk.outcomes import Binary, Outcome, Quantitative, Survival
from genorisk.runtime import parallel
from genorisk.selection.association import regress_each
from genorisk.selection.scans import scan_of

from harness import heading, row

LEVELS = (1e-4, 1e-5, 1e-6)
RARE, COMMON = (0.01, 0.03), (0.03, 0.5)
GENOTYPES = 5000  # Simulated once. Each round gives them to other people, whose outcome is drawn afresh.
MISSING_RATE = 0.005
WORTH_FITTING = 2.7  # A score under this many SD is far from any of the levels, and is passed over to save time.


def status(cases: int) -> Callable[[np.random.Generator, np.ndarray], Outcome]:
    def draw(random: np.random.Generator, linear: np.ndarray) -> Outcome:
        liability = linear + random.logistic(size=len(linear))
        return Binary((liability >= np.sort(liability)[-cases]).astype(float))

    return draw


def skewed(random: np.random.Generator, linear: np.ndarray) -> Outcome:
    return Quantitative(linear + random.lognormal(size=len(linear)))


def follow_up(events: int) -> Callable[[np.random.Generator, np.ndarray], Outcome]:
    def draw(random: np.random.Generator, linear: np.ndarray) -> Outcome:
        entry, waiting = random.random(len(linear)), random.exponential(np.exp(-linear))
        longest = np.sort(waiting)[events - 1]
        time = np.ceil(20 * (entry + np.minimum(waiting / longest, 1))) / 20  # With ties.
        return Survival(time, entry, waiting <= longest, np.zeros(len(linear), bool))

    return draw


@dataclass(frozen=True)
class Design:
    name: str
    people: int
    outcome: Callable[[np.random.Generator, np.ndarray], Outcome]


DESIGNS = [
    Design("1 case to 50 controls", 3060, status(60)),
    Design("1 case to 200 controls", 10050, status(50)),
    Design("1 case to 1 control", 1000, status(500)),
    Design("log-normal trait", 1500, skewed),
    Design("60 events", 3060, follow_up(60)),
    Design("600 events", 1500, follow_up(600)),
    Design("1,400 events", 1500, follow_up(1400)),
]


def level_ratios(design: Design, maf: tuple[float, float], adjusted: bool, rounds: int) -> list[str]:
    """With covariates, one is an ancestry that shifts both the outcome and the allele frequencies."""
    random, n = np.random.default_rng(1), design.people
    ancestry = np.arange(n) % 2
    frequency = np.exp(random.uniform(*np.log(maf), (GENOTYPES, 1)))
    by_ancestry = expit(np.log(frequency / (1 - frequency)) + adjusted * random.normal(0, 0.3, (GENOTYPES, 2)))
    calls = np.vstack([random.binomial(2, pair[ancestry]).astype(np.uint8) for pair in by_ancestry])
    calls[random.random(calls.shape, np.float32) < MISSING_RATE] = 3
    counts = np.stack([(calls == call).sum(axis=1) for call in range(4)], axis=1)
    levels = np.array([0, PER_ALLELE, 2 * PER_ALLELE, MISSING], np.uint8)[calls]
    standardised = deviations(levels, allele_frequency(counts))
    standardised /= np.linalg.norm(standardised, axis=1, keepdims=True)

    def one_round(seed: int) -> np.ndarray:
        random = np.random.default_rng([2, seed])
        covariates = np.c_[ancestry, random.normal(size=(n, 3))][:, : 4 * adjusted]
        outcome = design.outcome(random, covariates @ np.array([0.7, 0.7, 0.3, 0])[: 4 * adjusted])
        scan = scan_of(outcome, np.c_[np.ones(n), covariates])
        leading = np.abs(standardised @ scan.residual.astype(np.float32)) > WORTH_FITTING * scan.residual.std()
        results = regress_each(scan, levels[leading], counts[leading])
        return (results["log_p"][:, None] > -np.log10(LEVELS)).sum(axis=0)

    found = sum(parallel.imap(one_round, range(rounds)))
    return [f"{count} / {rounds * GENOTYPES * level:.3g}" for count, level in zip(found, LEVELS, strict=True)]


def main(millions: float = 1, *words: str) -> None:
    heading("Design", "MAF", "Covariates", *(f"p < {level:.0e}" for level in LEVELS))
    for design in DESIGNS:
        for maf in (RARE, COMMON):
            for adjusted in (False, True):
                cells = [design.name, f"{maf[0]:.0%} to {maf[1]:.0%}", "four" if adjusted else "none"]
                if all(word in " ".join(cells) for word in words):
                    row(*cells, *level_ratios(design, maf, adjusted, round(float(millions) * 1e6 / GENOTYPES)))


if __name__ == "__main__":
    with parallel.running():
        main(*sys.argv[1:])
