"""The default: the pre-selected lasso, the Bayesian regression and, where they could help, a wider lasso and ridge."""

from dataclasses import replace

from genorisk.fitting.candidates import Tuning
from genorisk.fitting.methods.bayes import bayes_and_ridge_paths
from genorisk.fitting.methods.genome_wide import elastic_net_paths
from genorisk.fitting.settings import Settings
from genorisk.fitting.stacking import stack
from genorisk.fitting.training_sets import TrainingSets
from genorisk.fitting.tuner import Following, best_of

_BAYES_SHARE = 0.7  # It is usually the best member.
MOST_PEOPLE_FOR_LASSO = 50_000  # Past this, the genome-wide lasso would need gigabytes a thread.


def tune_automatically(sets: TrainingSets, settings: Settings) -> Tuning:
    preselected = Following(elastic_net_paths)(sets, settings)
    tunings, members, widest = [preselected], {"pre-selected lasso": preselected.best}, preselected.leaders[-1]
    # While the widest pre-selection is mostly unused, its lasso is the genome-wide one in all but name.
    top, n_passed = widest.settings["top"], sets.screen.passed.any(axis=0).sum()
    crowded = len(widest.final.rows) > top / 5 and n_passed > top
    if crowded and len(sets.people) <= MOST_PEOPLE_FOR_LASSO:
        tunings.append(Following(elastic_net_paths)(sets, replace(settings, sizes=(), genome_wide=True)))
        members["genome-wide lasso"] = tunings[-1].best
    elif widest is not preselected.best:
        members["widest lasso"] = widest
    tunings.append(Following(bayes_and_ridge_paths)(sets, settings))
    dense = dict(zip(("bayes", "ridge"), tunings[-1].leaders, strict=False))
    usual_shares = dict.fromkeys(members, (1 - _BAYES_SHARE) / len(members)) | dict.fromkeys(dense, _BAYES_SHARE)
    members |= dense
    # A blend of models that are each within a limit on size would not be within it.
    return replace(best_of(tunings), best=stack(sets, members, None if settings.max_variants else usual_shares))
