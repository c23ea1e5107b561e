"""Measures of how well each person was genotyped, and whether the outcome follows them.

Where cases and controls were typed apart, one group has more wrong calls. These move rare alleles most, all in one
direction, so a genome-wide model can learn them. Such a measure is then adjusted for, as ancestry is.

Each measure is an array (stretches of the genome, people, columns). Error shows in every stretch; a strong locus,
which can also move a person's load of alleles, shows in one or two.
"""

from dataclasses import dataclass

import numpy as np

from genorisk.outcomes import Outcome, fit_regression

CALL_RATE, HETEROZYGOSITY = "call rate", "heterozygosity"
MINOR_LOAD, COUNTED_LOAD = "the load of minor alleles", "the load of counted alleles"
STRETCHES = 8

_LEAST_VARIANCE = 0.02  # That of a variant with a frequency of 1%. Rarer ones are not to outweigh the rest.
_WHOLE_Z, _TRIMMED_Z, _TRIMMED = 3.3, 2.0, 2
_MOST_COST = 0.25


@dataclass(frozen=True)
class TypingConfounders:
    """`followed` names the measures that the outcome follows, and `adjusted` those with `columns` (everyone, k)."""

    followed: tuple[str, ...]
    adjusted: tuple[str, ...]
    columns: np.ndarray
    terms: tuple[str, ...]


def load_weights(frequency: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each variant's weights in the loads of minor alleles (variants, 3) and of counted alleles (variants, 2).

    A wrong call adds, on average, 1 − 2p copies; or 1 − p if errors favour one allele. Over the variant's variance,
    that is the weight which shows them best. The milder weights allow for other kinds of error, and for LD.
    """
    variance = 2 * frequency * (1 - frequency)
    precision = (variance > 0) / np.maximum(variance, _LEAST_VARIANCE)
    minor = (1 - 2 * frequency)[:, None] * np.c_[precision, np.sqrt(precision), precision > 0]
    return minor, np.c_[precision, precision > 0]


def find_confounders(
    measures: dict[str, np.ndarray], people: np.ndarray, design: np.ndarray, outcome: Outcome
) -> TypingConfounders:
    """Those of the measures that the outcome of `people` follows, given the `design` (everyone, columns)."""
    followed, adjusted, columns, terms = [], [], [np.empty((len(design), 0))], []
    if measures and outcome.fewest:
        null = fit_regression(design[people], outcome)
        _, variance = outcome.working(design[people] @ null.weights)
        for name, values in measures.items():
            if not _follows(values[:, people].astype(float), design[people], null.residual, variance):
                continue
            followed.append(name)
            totals = values.sum(axis=0, dtype=float)
            totals = (totals - totals[people].mean(axis=0)) / np.maximum(totals[people].std(axis=0), 1e-300)
            # A missing call takes the mean, and a lost heterozygote goes either way, so neither moves a score by
            # itself. Where such a measure all but determines the outcome, adjusting would only erase the real signal.
            if name in (CALL_RATE, HETEROZYGOSITY) and _cost(design[people], totals[people], outcome) > _MOST_COST:
                continue
            adjusted.append(name)
            columns.append(totals)
            terms += [name] * totals.shape[1]
    return TypingConfounders(tuple(followed), tuple(adjusted), np.hstack(columns), tuple(terms))


def _follows(values: np.ndarray, design: np.ndarray, residual: np.ndarray, variance: np.ndarray) -> bool:
    """By score tests: over the whole genome, and again without the stretches that say so most."""
    weighted = design * variance[:, None]
    solver = np.linalg.pinv(weighted.T @ design, hermitian=True) @ weighted.T

    def z_score(measure: np.ndarray) -> float:
        rest = measure - design @ (solver @ measure)
        information = variance @ rest**2
        return float(residual @ rest / np.sqrt(information)) if information > 1e-9 * (variance @ measure**2) else 0.0

    for stretches in np.moveaxis(values, 2, 0):
        if abs(whole := z_score(stretches.sum(axis=0))) > _WHOLE_Z:
            weakest = np.argsort([np.sign(whole) * z_score(stretch) for stretch in stretches])[:-_TRIMMED]
            if np.sign(whole) * z_score(stretches[weakest].sum(axis=0)) > _TRIMMED_Z:
                return True
    return False


def _cost(design: np.ndarray, measure: np.ndarray, outcome: Outcome) -> float:
    """The share of the information on any variant that adjusting for the measure would take."""
    information = []
    for columns in (design, np.c_[design, measure]):
        information.append(outcome.working(columns @ fit_regression(columns, outcome).weights)[1].sum())
    return float(1 - information[1] / information[0])
