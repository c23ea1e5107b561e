"""X variants whose calls tell the sexes apart, and so predict status wherever sex does."""

from dataclasses import replace

import numpy as np

from genorisk.cohort.cohort import Cohort
from genorisk.cohort.sample_qc import FEMALE_F, MALE_F, SampleQuality
from genorisk.errors import people_text
from genorisk.genotypes import Genotypes

MALE_HETEROZYGOSITY = 0.02  # Genotyping error and a few people of wrongly stated sex can give this much.
_DIFFERENT_Z = 4.4  # p = 1e-5
_FEWEST_OF_A_SEX = 0.02
_FILLED = "filled_sex"


def with_inferred_sex(cohort: Cohort, quality: SampleQuality, learns: bool) -> Cohort:
    """People of unstated sex take the one that their X chromosome shows.

    Where that leaves sex unknown and a model or a scan `learns`, X is set aside: nothing
    could then keep its variants from predicting sex.
    """
    people, inbreeding, included = cohort.genotypes.people, quality.x_inbreeding, cohort.included
    stated, shown = people["sex"].to_numpy(), np.select([inbreeding > MALE_F, inbreeding < FEMALE_F], [1, 2])
    unstated, on_x = ~np.isin(stated, (1, 2)), cohort.eligible & cohort.genotypes.on("X")
    if not (on_x.any() and (unstated & included).any()):
        return cohort
    # Males in a coding that cannot be mended look like females, so a search that finds no male proves nothing.
    found_males = (shown[unstated & included] == 1).mean() >= _FEWEST_OF_A_SEX
    if learns and unstated[included].mean() > 0.5 and not found_males and on_x.sum() < cohort.eligible.sum():
        cohort.ledger.note(
            "X was set aside, since it could stand in for sex. State sex in the .fam or .psam to use it."
        )
        set_aside = cohort.set_aside | {"on X, and sex is unknown": int(on_x.sum())}
        return replace(cohort, eligible=cohort.eligible & ~on_x, set_aside=set_aside)
    filled = unstated & (shown > 0)
    if count := (filled & included).sum():
        cohort.ledger.note(f"The sex of {people_text(count)} was inferred from their X chromosome.")
    people = people.with_columns(**{_FILLED: np.where(filled, shown, stated)})
    return replace(cohort, genotypes=replace(cohort.genotypes, people=people))


def sex_of(genotypes: Genotypes) -> np.ndarray:
    """1 male, 2 female, 0 unknown: as stated, or else as inferred."""
    return genotypes.people[_FILLED if _FILLED in genotypes.people else "sex"].to_numpy()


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
