"""The methods by name. Each turns the shared training sets into a tuned candidate."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from genorisk.fitting.candidates import Tuning
from genorisk.fitting.methods.auto import tune_automatically
from genorisk.fitting.methods.bayes import bayes_paths
from genorisk.fitting.methods.gene_score import gene_score_paths
from genorisk.fitting.methods.genome_wide import elastic_net_paths
from genorisk.fitting.methods.glm import MOST_VARIANTS, glm_paths
from genorisk.fitting.methods.stepwise import stepwise_paths
from genorisk.fitting.settings import Settings
from genorisk.fitting.training_sets import TrainingSets
from genorisk.fitting.tuner import Following
from genorisk.options.fitting import MOST_PRESELECTED

PENALISED_SIZES = (1, 2, 5, 10, 25, 50, 100, 250, 500, 1000, 2000)
_GLM_SIZES = (*range(1, 30), *range(30, 60, 2), *range(60, 101, 5))


@dataclass(frozen=True)
class Method:
    """description: for reports, with `{regression}` where the outcome's kind of regression goes.

    sizes: what `--top` defaults to. most: its limit, or 0 if the method uses every variant.
    genome_wide: whether it can take `--top all`.
    rescaled: whether weights are calibrated out of fold by default. A GLM's are left as its estimates.
    scale_free: the tuner has set their scale already.
    """

    description: str
    tune: Callable[[TrainingSets, Settings], Tuning]
    sizes: tuple[int | str, ...]
    most: int = MOST_PRESELECTED
    genome_wide: bool = False
    rescaled: bool = True
    scale_free: bool = False


METHODS = {
    "auto": Method("a stack of lasso and Bayesian {regression}", tune_automatically, PENALISED_SIZES),
    "lasso": Method(
        "{regression} with a lasso penalty", Following(elastic_net_paths), PENALISED_SIZES, genome_wide=True
    ),
    "enet": Method(
        "{regression} with an elastic-net penalty", Following(elastic_net_paths), PENALISED_SIZES, genome_wide=True
    ),
    "glm": Method("unpenalised {regression}", Following(glm_paths), _GLM_SIZES, MOST_VARIANTS, rescaled=False),
    "filtered-glm": Method(
        "unpenalised {regression}, skipping variants closely correlated with a stronger one",
        Following(partial(glm_paths, filtered=True)),
        _GLM_SIZES,
        MOST_VARIANTS,
        rescaled=False,
    ),
    "stepwise-aic": Method(
        "forward stepwise {regression} by AIC",
        Following(partial(stepwise_paths, criterion="aic")),
        (100,),
        MOST_VARIANTS,
        rescaled=False,
    ),
    "stepwise-bic": Method(
        "forward stepwise {regression} by BIC",
        Following(partial(stepwise_paths, criterion="bic")),
        (100,),
        MOST_VARIANTS,
        rescaled=False,
    ),
    "clump-threshold": Method(
        "a score of marginal effects, one for each clump of LD",
        Following(gene_score_paths),
        PENALISED_SIZES,
        rescaled=False,
        scale_free=True,
    ),
    "bayes": Method(
        "Bayesian {regression} with a learnt mixture-of-normals prior",
        Following(bayes_paths),
        ("all",),
        most=0,
        genome_wide=True,
    ),
}
