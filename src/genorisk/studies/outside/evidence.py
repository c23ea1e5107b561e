"""All that a run takes from outside its cohort."""

from dataclasses import dataclass, field

from genorisk.fitting.outside import OutsideScore
from genorisk.fitting.training_sets import Ground
from genorisk.studies.outside.gwas import GwasSource, gwas_scores
from genorisk.studies.outside.published import Published, published_scores


@dataclass(frozen=True)
class Evidence:
    """Nothing in it depends on the outcome or the split, so it is read once."""

    published: list[Published] = field(default_factory=list)
    gwas: list[GwasSource] = field(default_factory=list)
    remove_overlap: bool = False

    def scores_for(self, ground: Ground) -> list[OutsideScore]:
        """As scores on the cohort's variants, centred on these training people."""
        published = published_scores(self.published, ground.cohort, ground.people)
        return [*gwas_scores(self.gwas, ground, self.remove_overlap), *published]
