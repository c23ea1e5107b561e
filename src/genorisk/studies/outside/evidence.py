"""All that a run takes from outside its cohort."""

from dataclasses import dataclass, field

from genorisk.fitting.outside import OutsideScore
from genorisk.fitting.training_sets import Ground
from genorisk.model import Score
from genorisk.studies.outside.gwas import GwasSource, gwas_scores
from genorisk.studies.outside.published import as_trained


@dataclass(frozen=True)
class Evidence:
    """Nothing in it depends on the outcome or the split, so it is read once."""

    published: list[Score] = field(default_factory=list)
    gwas: list[GwasSource] = field(default_factory=list)
    remove_overlap: bool = False
    min_coverage: float = 0.0

    def scores_for(self, ground: Ground) -> list[OutsideScore]:
        """As scores on the cohort's variants, centred on these training people."""
        published = [as_trained(ground.cohort, ground.people, score, self.min_coverage) for score in self.published]
        return [*gwas_scores(self.gwas, ground, self.remove_overlap), *published]
