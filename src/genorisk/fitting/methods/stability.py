"""The two-step recipe of Choi et al.: select in each of five folds, keep what enough folds agree on, refit.

Every training set runs the whole recipe on inner folds of its own members, so the tuner's
cross-validation repeats the selection.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from genorisk.fitting.candidates import Models, Path, Tuning, single
from genorisk.fitting.methods.penalised import penalised_paths
from genorisk.fitting.methods.stepwise import fit_stepwise, select_stepwise
from genorisk.fitting.settings import Settings
from genorisk.fitting.training_sets import Shortlist, TrainingSets
from genorisk.fitting.tuner import tune
from genorisk.options.fitting import SELECTION_FOLDS
from genorisk.runtime import parallel

_ENET_MIXING = 0.5


@dataclass(frozen=True)
class Recipes:
    """Every combination of a candidate set, a selector, a number of folds and a refitting method."""

    candidate_sets: dict[str, Shortlist]
    selectors: Sequence[str]
    min_folds: Sequence[int]
    refitters: Sequence[str]


def stability_paths(sets: TrainingSets, settings: Settings, recipes: Recipes) -> list[Path]:
    size = max(shortlist.scan_size for shortlist in recipes.candidate_sets.values())

    def run(s: int) -> dict[tuple[str, str, int, str], Models]:
        inner, refitted, results = sets.within(s, SELECTION_FOLDS, size, settings.seed), {}, {}
        for name, shortlist in recipes.candidate_sets.items():
            candidates = inner.narrowed(shortlist)
            for selector in recipes.selectors:
                rows, votes = np.unique(np.concatenate(_select(candidates, selector, settings)), return_counts=True)
                for least in recipes.min_folds:
                    stable = rows[votes >= least]
                    if stable.tobytes() not in refitted:
                        agreed = inner.narrowed(Shortlist(stable))
                        refitted[stable.tobytes()] = {
                            method: _refit(agreed, method, settings) for method in recipes.refitters
                        }
                    counts = {"candidates": len(candidates.columns[-1].rows), "selected": len(stable)}
                    for method, models in refitted[stable.tobytes()].items():
                        results[name, selector, least, method] = replace(models, details=models.details | counts)
        return results

    by_set = list(parallel.imap(run, range(len(sets.nulls)), "Selecting in folds"))
    return [
        single(
            dict(zip(("candidates", "select", "min_folds", "method"), key, strict=True)),
            [results[key] for results in by_set],
        )
        for key in product(recipes.candidate_sets, recipes.selectors, recipes.min_folds, recipes.refitters)
    ]


def _penalised(sets: TrainingSets, method: str, settings: Settings) -> Tuning:
    size = max(len(columns.rows) for columns in sets.columns)
    return tune(
        sets,
        penalised_paths(sets, [size], [1.0 if method == "lasso" else _ENET_MIXING], coarse=True),
        settings,
        label=None,
    )


def _select(sets: TrainingSets, method: str, settings: Settings) -> list[np.ndarray]:
    """The rows that each fold's model uses."""
    if method != "stepwise-aic":
        return _penalised(sets, method, settings).best.fold_rows
    folds = zip(sets.columns[:-1], sets.nulls, strict=False)
    return [columns.rows[select_stepwise(columns, null, 2.0, "both, from none")] for columns, null in folds]


def _refit(sets: TrainingSets, method: str, settings: Settings) -> Models:
    if method == "stepwise-aic":
        return fit_stepwise(sets, sets.columns[-1], sets.nulls[-1], direction="both, from all")
    return _penalised(sets, method, settings).best.final
