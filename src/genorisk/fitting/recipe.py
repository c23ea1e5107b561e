"""What a set of options asks for: which candidates, which method, and how `auto` decides."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np

from genorisk.errors import InputError
from genorisk.fitting.candidates import Path, Tuning
from genorisk.fitting.genome import Genome
from genorisk.fitting.methods.registry import METHODS, Method
from genorisk.fitting.methods.stability import Recipes, stability_paths
from genorisk.fitting.training_sets import TrainingSets
from genorisk.fitting.tuner import stack, tune
from genorisk.options.fitting import STABILITY_METHODS, ModelOptions
from genorisk.runtime.checkpoints import stage

OWN_CANDIDATES = 100  # For selection among folds, unless `--top` says otherwise.
MOST_PEOPLE_FOR_LASSO = 50_000  # Past this, auto's genome-wide lasso would need gigabytes a thread.


def method_name(options: ModelOptions) -> str:
    """`auto` weighs genome-wide models, so options that rule those out leave it the lasso."""
    narrowed = options.top or options.select or options.fill == "window" or has_shortlist(options)
    return "lasso" if options.method == "auto" and narrowed else options.method


def method_of(options: ModelOptions) -> Method:
    return METHODS.get(method_name(options), METHODS["lasso"])


def has_shortlist(options: ModelOptions) -> bool:
    return bool(options.catalog_trait or options.candidates)


def check_recipe(options: ModelOptions) -> None:
    """Refuse options that contradict each other."""
    name, method = method_name(options), method_of(options)
    sizes, genome_wide = method.preselection_sizes(options), "all" in (options.top or method.sizes)
    problems = {
        f"--method {name} cannot use --top all. Give sizes up to {method.most:,}.": genome_wide
        and not method.genome_wide,
        f"--method {name} takes at most {method.most:,} variants. Lower --top.": max(sizes, default=0) > method.most,
        f"--method {name} uses every variant. Leave out --top.": sizes and not method.preselected,
        "Genome-wide models cannot be combined with --fill window, --select or outside candidates.": genome_wide
        and (options.fill == "window" or options.select or has_shortlist(options)),
        f"After --select, --method must be one of {', '.join(STABILITY_METHODS)}.": options.select
        and name not in STABILITY_METHODS,
        f"--select takes one --top of at most {METHODS['glm'].most}, and no --max-variants.": options.select
        and (len(options.top) > 1 or scan_size(options) > METHODS["glm"].most or options.max_variants),
        "--top-up needs candidates to add to: give --catalog-trait or --candidates.": options.top_up
        and not has_shortlist(options),
    }
    for message, found in problems.items():
        if found:
            raise InputError(message)


def scan_size(options: ModelOptions) -> int:
    """How many variants each set's scan must rank."""
    if has_shortlist(options):
        return options.top_up or 1
    default = [OWN_CANDIDATES] if options.select and not options.top else method_of(options).preselection_sizes(options)
    return max(default, default=1)


def narrow(sets: TrainingSets, options: ModelOptions) -> TrainingSets:
    """The sets with just the candidates that the options ask for."""
    sets = replace(sets, options=options)
    if not has_shortlist(options):
        size = scan_size(options)
        return sets.ranked([replace(r, rows=r.rows[:size], statistic=r.statistic[:size]) for r in sets.screen.rankings])
    names = ["catalog_ancestry" if options.catalog_ancestry else "catalog_trait", "candidates"]
    listed = np.concatenate([sets.cohort.lists[name] for name in names if getattr(options, name)])
    return sets.shortlisted(listed, options.top_up or 0)


def run_recipe(sets: TrainingSets) -> Tuning:
    options, name = sets.options, method_name(sets.options)
    if options.select:
        recipes = Recipes({"chosen": partial(narrow, options=options)}, [options.select], [options.min_folds], [name])
        return tuned(name, sets, partial(stability_paths, sets, recipes, scan_size(options)))
    if name == "auto":
        return _automatic(sets)
    return tuned(name, sets, partial(METHODS[name].paths, sets), options.max_variants)


def tuned(name: str, sets: TrainingSets, paths: Callable[[], Sequence[Path]], most: int | None = None) -> Tuning:
    """`tune`, as a stage. `name` must tell `paths` from any others on the same sets with the same options."""
    rankings = [ranking.rows for ranking in sets.screen.rankings]
    given = [sets.options, sets.people, sets.fold, sets.design.matrix, *rankings]
    return stage(f"tuning ({name})", lambda: tune(sets, paths(), most), sets.cohort.ledger, given)


def _automatic(sets: TrainingSets) -> Tuning:
    """The pre-selected lasso, the Bayesian regression and, where it could differ, the genome-wide lasso; stacked."""
    most, genome = sets.options.max_variants, cache(partial(Genome.of, sets))  # A resumed run may not need that pass.

    def genome_wide(name: str) -> Tuning:
        paths = METHODS[name].genome_wide
        assert paths
        return tuned(f"genome-wide {name}", sets, lambda: paths(genome()), most)

    tunings = [tuned("pre-selected lasso", sets, partial(METHODS["lasso"].paths, sets), most)]
    members, widest = {"pre-selected lasso": tunings[0].best}, tunings[0].leaders[-1]
    # While the widest pre-selection is mostly unused, its lasso is the genome-wide one in all but name.
    crowded = len(widest.final.rows) > widest.settings["top"] / 5 and len(genome().rows) > widest.settings["top"]
    if crowded and len(sets.people) <= MOST_PEOPLE_FOR_LASSO:
        tunings.append(genome_wide("lasso"))
        members["genome-wide lasso"] = tunings[-1].best
    elif widest is not tunings[0].best:
        members["widest lasso"] = widest
    tunings.append(genome_wide("bayes"))
    best = stack(sets, members | {"bayes": tunings[-1].best}, blend=most is None)
    leaders = [leader for tuning in tunings for leader in tuning.leaders]
    return Tuning(best, leaders, [row for tuning in tunings for row in tuning.curve])
