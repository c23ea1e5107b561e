"""X variants whose calls tell the sexes apart, and so predict status wherever sex does."""

from dataclasses import replace

import numpy as np

from genorisk.cohort.cohort import Cohort
from genorisk.cohort.sample_qc import FEMALE_F, MALE_F, SampleQuality
from genorisk.errors import people_text
from genorisk.genotypes import Genotypes

MALE_HETEROZYGOSITY = 0.02  # Genotyping error and a few people of wrongly stated sex can give this much.
_PAR1_END, _PAR2_START = 2_781_479, 154_584_238  # The widest limits among builds 36 to 38.
_DIFFERENT_Z = 4.4  # p = 1e-5
_FILLED = "filled_sex"


def with_inferred_sex(cohort: Cohort, quality: SampleQuality) -> Cohort:
    """For variant QC, people of unstated sex take the one that their X chromosome shows."""
    people, inbreeding = cohort.genotypes.people, quality.x_inbreeding
    stated, shown = people["sex"].to_numpy(), np.select([inbreeding > MALE_F, inbreeding < FEMALE_F], [1, 2])
    filled = ~np.isin(stated, (1, 2)) & (shown > 0)
    if not (count := (filled & cohort.included).sum()):
        return cohort
    cohort.ledger.note(
        f"For the QC of X variants, the sex of {people_text(count)} was inferred from their X chromosome."
    )
    people = people.with_columns(**{_FILLED: np.where(filled, shown, stated)})
    return replace(cohort, genotypes=replace(cohort.genotypes, people=people))


def sex_of(genotypes: Genotypes) -> np.ndarray:
    """1 male, 2 female, 0 unknown: as stated, or else as inferred."""
    return genotypes.people[_FILLED if _FILLED in genotypes.people else "sex"].to_numpy()


def may_be_pseudoautosomal(positions: np.ndarray) -> np.ndarray:
    return (positions <= _PAR1_END) | (positions >= _PAR2_START)


def heterozygous_in_males(males: np.ndarray, females: np.ndarray, near_ends: np.ndarray) -> np.ndarray:
    """From genotype counts (..., 4) of X variants: which have clearly too many heterozygous males.

    Many files label the pseudoautosomal regions X. A variant `near_ends` counts as one of theirs if
    males are as heterozygous as females.
    """
    n_males, n_females = (np.maximum(counts[..., :3].sum(axis=-1), 1e-9) for counts in (males, females))
    expected = MALE_HETEROZYGOSITY * n_males
    pooled = (males[..., 1] + females[..., 1]) / (n_males + n_females)
    error = np.sqrt(pooled * (1 - pooled) * (1 / n_males + 1 / n_females))
    alike = np.abs(males[..., 1] / n_males - females[..., 1] / n_females) <= _DIFFERENT_Z * error
    return (males[..., 1] > expected + 3 * np.sqrt(expected)) & ~(near_ends & alike)
