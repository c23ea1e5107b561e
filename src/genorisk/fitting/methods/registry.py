"""The methods by name. Each turns the shared training sets into paths of candidates for the tuner."""

from collections.abc import Callable
from dataclasses import dataclass

from genorisk.fitting.candidates import Path
from genorisk.fitting.genome import Genome
from genorisk.fitting.methods import glm
from genorisk.fitting.methods.bayes import bayes_paths
from genorisk.fitting.methods.gene_score import gene_score_path
from genorisk.fitting.methods.genome_wide import genome_wide_path
from genorisk.fitting.methods.penalised import penalised_paths
from genorisk.fitting.methods.stepwise import stepwise_paths
from genorisk.fitting.training_sets import TrainingSets
from genorisk.options.fitting import MOST_PRESELECTED, Fitting

PENALISED_SIZES = (1, 2, 5, 10, 25, 50, 100, 250, 500, 1000, 2000)
_GLM_SIZES = (*range(1, 30), *range(30, 60, 2), *range(60, 101, 5))


@dataclass(frozen=True)
class Method:
    """sizes: what `--top` defaults to. most: its limit.

    rescaled: whether weights are calibrated out of fold by default. A GLM's are left as its odds ratios.
    scale_free: the tuner has set their scale already.
    """

    description: str
    sizes: tuple[int | str, ...]
    preselected: Callable[[TrainingSets, list[int]], list[Path]] | None
    genome_wide: Callable[[Genome], list[Path]] | None = None
    most: int = MOST_PRESELECTED
    rescaled: bool = True
    scale_free: bool = False

    def preselection_sizes(self, options: Fitting) -> list[int]:
        sizes = [size for size in options.top or self.sizes if isinstance(size, int)]
        if sizes and options.max_variants and not options.top:  # Sizes near the limit fill it best.
            sizes += [min(int(options.max_variants * factor), self.most) for factor in (1, 1.25, 1.5, 2, 3)]
        return sorted(set(sizes))

    def paths(self, sets: TrainingSets) -> list[Path]:
        available = max(len(ranking.rows) for ranking in sets.screen.rankings)
        sizes = sorted({min(size, available) for size in self.preselection_sizes(sets.options)})
        paths = self.preselected(sets, sizes) if self.preselected and sizes else []
        if self.genome_wide and "all" in (sets.options.top or self.sizes):
            paths += self.genome_wide(Genome.of(sets))
        return paths


METHODS = {
    "lasso": Method(
        "logistic regression with a lasso penalty",
        PENALISED_SIZES,
        lambda sets, sizes: penalised_paths(sets, sizes, [1.0]),
        lambda genome: [genome_wide_path(genome, 1.0)],
    ),
    "enet": Method(
        "logistic regression with an elastic-net penalty",
        PENALISED_SIZES,
        lambda sets, sizes: penalised_paths(sets, sizes, sets.options.mixing),
        lambda genome: [genome_wide_path(genome, mixing) for mixing in genome.sets.options.mixing],
    ),
    "glm": Method(
        "unpenalised logistic regression",
        _GLM_SIZES,
        lambda sets, sizes: [glm.glm_path(sets, sizes)],
        most=glm.MOST_VARIANTS,
        rescaled=False,
    ),
    "filtered-glm": Method(
        "unpenalised logistic regression, skipping variants closely correlated with a stronger one",
        _GLM_SIZES,
        lambda sets, sizes: [glm.glm_path(sets, sizes, sets.options.max_correlation)],
        most=glm.MOST_VARIANTS,
        rescaled=False,
    ),
    "stepwise-aic": Method(
        "forward stepwise logistic regression by AIC",
        (100,),
        lambda sets, sizes: stepwise_paths(sets, sizes, "aic"),
        most=glm.MOST_VARIANTS,
        rescaled=False,
    ),
    "stepwise-bic": Method(
        "forward stepwise logistic regression by BIC",
        (100,),
        lambda sets, sizes: stepwise_paths(sets, sizes, "bic"),
        most=glm.MOST_VARIANTS,
        rescaled=False,
    ),
    "clump-threshold": Method(
        "a score of marginal log odds ratios, one for each clump of LD",
        PENALISED_SIZES,
        lambda sets, sizes: [gene_score_path(sets, sizes, sets.options.clump_r2)],
        rescaled=False,
        scale_free=True,
    ),
    "bayes": Method("Bayesian logistic regression with a learnt mixture-of-normals prior", ("all",), None, bayes_paths),
}
