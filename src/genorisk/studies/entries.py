"""Many recipes on one set of folds and one scan. Each entry's options are those that `train` would take."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from genorisk.cohort import Cohort
from genorisk.errors import InputError
from genorisk.fitting.candidates import Candidate, Tuning
from genorisk.fitting.fit import Fit, fit_sets, note_design
from genorisk.fitting.methods.penalised import penalised_paths
from genorisk.fitting.methods.registry import METHODS
from genorisk.fitting.methods.stability import Recipes, stability_paths
from genorisk.fitting.recipe import OWN_CANDIDATES, check_recipe, has_shortlist, narrow, scan_size, tuned
from genorisk.fitting.training_sets import TrainingSets, prepare_sets
from genorisk.fitting.tuner import without_variants
from genorisk.options.comparison import CompareOptions
from genorisk.options.fitting import SELECTION_FOLDS
from genorisk.runtime import parallel
from genorisk.selection.null_model import NullModel
from genorisk.selection.preselect import preselect

NO_SNPS, OWN = "no SNPs", "own top"
IN_FOLDS, ON_TRAINING, ON_ALL = "inside each fold", "whole training set (leaky)", "all data (leaky)"


@dataclass(frozen=True)
class Entry:
    """`snps` names its candidate set."""

    name: str
    snps: str
    fit: Fit


def candidate_sets(options: CompareOptions) -> dict[str, CompareOptions]:
    """The cohort's own top variants, each outside list, and each list topped up."""
    own = replace(options, catalog_trait=None, catalog_ancestry=None, candidates=None, top_up=None)
    lists = {}
    if options.catalog_trait:
        lists["Catalog"] = replace(own, catalog_trait=options.catalog_trait)
    if options.catalog_ancestry:
        lists[f"Catalog, {options.catalog_ancestry}"] = replace(
            lists["Catalog"], catalog_ancestry=options.catalog_ancestry
        )
    if options.candidates:
        lists["list"] = replace(own, candidates=options.candidates)
    size = options.top_up or (scan_size(_choi(own)) if options.preset == "choi" else None)
    topped = {f"{name} + own": replace(listed, top_up=size) for name, listed in lists.items() if size}
    return lists | {OWN: own} | topped


def plan(options: CompareOptions) -> dict[tuple[str, str], CompareOptions]:
    """The options of each method on each candidate set, checked."""
    planned = {}
    for snps, base in candidate_sets(options).items():
        for name in options.methods:
            if options.preset == "choi":
                planned[snps, name] = replace(_choi(base), method=name)
            elif name not in ("auto", "bayes") or not has_shortlist(base):
                planned[snps, name] = replace(base, method=name, top=_sizes(name, base))
    for variant in planned.values():
        check_recipe(variant)
    if not planned or options.select:
        raise InputError("--select is for train; --preset choi compares every way of selecting.")
    return planned


def _choi(options: CompareOptions) -> CompareOptions:
    return replace(options, method="lasso", select="lasso", top=options.top or (OWN_CANDIDATES,))


def _sizes(name: str, options: CompareOptions) -> tuple[int | str, ...]:
    """What a method can take of `--top`. In the first paper it varies only for the penalised methods."""
    method = METHODS.get(name)
    if method is None or not method.preselected or (options.preset and not method.genome_wide):
        return ()
    sizes = [size for size in options.top if isinstance(size, int) and size <= method.most]
    everything = ["all"] * ("all" in options.top and bool(method.genome_wide) and not has_shortlist(options))
    return (max(sizes),) if sizes and name.startswith("stepwise") else (*sizes, *everything)


def run_contest(cohort: Cohort, people: np.ndarray, options: CompareOptions) -> list[Entry]:
    """The model without variants comes first."""
    planned = plan(options)
    size = max(map(scan_size, [*planned.values(), *([_leak_options(options)] if options.leakage else [])]))
    sets = prepare_sets(cohort, people, size, replace(options, method="lasso"))
    note_design(sets)
    entries = [Entry(NO_SNPS, "", _fit_of(sets, without_variants(sets)))]
    if options.preset == "choi":
        return entries + list(_stability_entries(sets, planned, size))
    several = len(candidate_sets(options)) > 1
    for (snps, name), variant in parallel.track(list(planned.items()), "Comparing"):
        fitted, label = fit_sets(sets, variant), f"{name}, {snps}" if several else name
        if options.preset == "kooperberg" and name in ("lasso", "enet") and snps == OWN:
            entries += [Entry(f"{label}, top {size}", snps, each) for size, each in _by_size(fitted).items()]
        else:
            entries.append(Entry(label, snps, fitted))
    return entries


def _fit_of(sets: TrainingSets, candidate: Candidate) -> Fit:
    return Fit(sets, Tuning(candidate, [candidate], []), candidate)


def _by_size(fitted: Fit) -> dict[int | str, Fit]:
    """The best candidate of each pre-selection size."""
    fits = {}
    for size in dict.fromkeys(leader.settings["top"] for leader in fitted.tuning.leaders):
        leaders = [leader for leader in fitted.tuning.leaders if leader.settings["top"] == size]
        best, curve = (
            max(leaders, key=lambda leader: leader.loglik),
            [row for row in fitted.tuning.curve if row["top"] == size],
        )
        fits[size] = Fit(
            replace(fitted.sets, options=replace(fitted.sets.options, top=(size,))), Tuning(best, leaders, curve), best
        )
    return fits


def _stability_entries(
    sets: TrainingSets, planned: dict[tuple[str, str], CompareOptions], size: int
) -> Iterator[Entry]:
    methods = list(dict.fromkeys(name for _, name in planned))
    narrowing = {snps: partial(narrow, options=variant) for (snps, _), variant in planned.items()}
    recipes = Recipes(dict(narrowing), methods, range(1, SELECTION_FOLDS + 1), methods)
    for leader in tuned("selection in folds", sets, partial(stability_paths, sets, recipes, size)).leaders:
        snps, selector, least, method = (
            leader.settings[key] for key in ("candidates", "select", "min_folds", "method")
        )
        variant = replace(planned[snps, method], select=selector, min_folds=least)
        yield Entry(
            f"{snps}: {selector} in {least}+ folds, then {method}",
            snps,
            _fit_of(replace(sets, options=variant), leader),
        )


def _leak_options(options: CompareOptions) -> CompareOptions:
    sizes = tuple(size for size in options.top if isinstance(size, int))
    return replace(candidate_sets(options)[OWN], method="lasso", top=sizes, calibration="never", max_variants=None)


def leakage_study(sets: TrainingSets, test: np.ndarray, options: CompareOptions) -> dict[str, dict[int | str, Fit]]:
    """The lasso at each size, with variants pre-selected inside the folds and in two ways that leak."""
    cohort, variant = sets.cohort, _leak_options(options)
    sets = narrow(sets, variant)
    everyone = np.union1d(sets.people, test)
    null = NullModel.of(
        sets.design.matrix[everyone], cohort.status[everyone].astype(float), np.ones(len(everyone), bool)
    )
    on_all = preselect(
        cohort, everyone, [null], sets.ancestry.components[everyone], scan_size(variant), variant
    ).rankings
    ways = {
        IN_FOLDS: sets,
        ON_TRAINING: sets.ranked(sets.screen.rankings[-1:] * len(sets.nulls)),
        ON_ALL: sets.ranked(on_all * len(sets.nulls)),
    }
    results = {}
    for way in parallel.track(list(ways), "Leakage study"):
        available = len(ways[way].screen.rankings[-1].rows)
        sizes = sorted({min(size, available) for size in METHODS["lasso"].preselection_sizes(variant)})
        tuning = tuned(way, ways[way], partial(penalised_paths, ways[way], sizes, [1.0], coarse=way != IN_FOLDS))
        results[way] = _by_size(Fit(ways[way], tuning, tuning.best))
    return results
