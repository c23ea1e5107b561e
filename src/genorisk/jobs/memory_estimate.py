"""The memory that each kind of job needs, in bytes. Sizes are those of its arrays, checked against real peaks."""

from functools import partial

from genorisk.options.base import Running
from genorisk.options.cohort import CohortOptions
from genorisk.options.comparison import CompareOptions
from genorisk.options.derivation import DeriveOptions
from genorisk.options.external import ValidateOptions
from genorisk.options.fitting import ModelOptions
from genorisk.options.training import TrainOptions
from genorisk.runtime.parallel import MemoryEstimate, Need

_LIBRARIES = 190e6
_CALLS_PER_BLOCK = 2**25
_LASSO_CANDIDATES_PER_PERSON = 0.4


def memory_estimate_for(options: Running) -> MemoryEstimate:
    return partial(_need, options)


def _need(options: Running, people: int, variants: int, bytes_per_call: float) -> Need:
    block = min(people * variants, _CALLS_PER_BLOCK)
    shared, per_thread = _LIBRARIES + 600 * variants + 500 * people, 8e6 + block * (1 + 2 * bytes_per_call)
    if isinstance(options, CohortOptions) and options.relatives != "ignore":
        # Bit planes of the screen, and the one pair in a few thousand that passes it.
        shared += people * min(variants, 4096) * 0.75 + 0.01 * people**2
    if isinstance(options, ValidateOptions):  # Both cohorts, to look for overlap.
        shared += people * min(variants, 30_000) / 4
    if isinstance(options, DeriveOptions):  # The GWAS and its match; a region's calls, and the largest block.
        return Need(shared + 400 * variants, 120e6 + min(people, 20_000) * min(variants, 6000))
    if isinstance(options, TrainOptions) and options.gwas:  # As for derive, with each study's statistics and score.
        shared += 400 * variants * len(options.gwas)
        per_thread = max(per_thread, 120e6 + min(people, 20_000) * min(variants, 6000))
    if isinstance(options, ModelOptions):
        return _fitting(options, people, variants, shared, per_thread + people * min(variants, 4096) / 4)
    return Need(shared, per_thread)


def _fitting(options: ModelOptions, people: int, variants: int, shared: float, per_thread: float) -> Need:
    from genorisk.fitting.methods.auto import MOST_PEOPLE_FOR_LASSO
    from genorisk.fitting.recipe import Recipe
    from genorisk.studies.entries import plan

    recipes = [Recipe.of(one) for one in (plan(options).values() if isinstance(options, CompareOptions) else [options])]
    names, sets = {recipe.name for recipe in recipes}, options.folds + 1
    size = min(max(recipe.scan_size for recipe in recipes), variants)
    # Folds' leading variants overlap, and are held once, at a byte a call. Filled ones differ between folds.
    shared += people * (min(2.5 * size, variants) + sets * size * (options.fill == "window"))
    shared += sets * (10 * variants + 300 * people * len(recipes) ** 0.5)
    if names & {"auto", "bayes"} or "all" in options.top:
        shared += variants * (300 + 25 * sets)
    largest = 0.0
    if names & {"glm", "filtered-glm", "stepwise-aic", "stepwise-bic"} or options.select:
        per_thread += 40 * people * min(size, max(options.top_up or 0, 100, *_sizes(options)), 500)
    if "all" in options.top or ("auto" in names and people <= MOST_PEOPLE_FOR_LASSO):
        largest = people * min(variants, _LASSO_CANDIDATES_PER_PERSON * people)
    return Need(shared, per_thread, largest)


def _sizes(options: ModelOptions) -> list[int]:
    return [size for size in options.top if isinstance(size, int)]
