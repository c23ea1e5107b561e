"""Many recipes on one set of folds and one scan. Each entry's options are those that `train` would take."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from genorisk.cohort import Cohort
from genorisk.errors import InputError
from genorisk.fitting.candidates import Candidate, Path, Tuning
from genorisk.fitting.fit import Fit, calibrated
from genorisk.fitting.methods.penalised import penalised_paths
from genorisk.fitting.methods.registry import METHODS
from genorisk.fitting.methods.stability import Recipes, stability_paths
from genorisk.fitting.recipe import OWN_CANDIDATES, Recipe
from genorisk.fitting.settings import Settings
from genorisk.fitting.training_sets import TrainingSets, prepare_sets
from genorisk.fitting.tuner import Following, without_variants
from genorisk.model import RiskRequest
from genorisk.options.comparison import CompareOptions
from genorisk.options.fitting import SELECTION_FOLDS
from genorisk.runtime import parallel
from genorisk.selection.null_model import NullModel
from genorisk.selection.preselect import preselect
from genorisk.studies.outside.evidence import Evidence

NO_SNPS, OWN = "no SNPs", "own top"
ALL_OUTSIDE, WITH_OUTSIDE = "all outside sources", "with outside sources"
_MOST_ALONE = 12
IN_FOLDS, ON_TRAINING, ON_ALL = "inside each fold", "whole training set (leaky)", "all data (leaky)"


@dataclass(frozen=True)
class Entry:
    """`snps` names its candidate set, and is empty if the cohort chooses no variants of its own."""

    name: str
    snps: str
    options: CompareOptions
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
    size = options.top_up or (Recipe.of(_choi(own)).scan_size if options.preset == "choi" else None)
    topped = {f"{name} + own": replace(listed, top_up=size) for name, listed in lists.items() if size}
    return lists | {OWN: own} | topped


def plan(options: CompareOptions) -> dict[tuple[str, str], CompareOptions]:
    """The options of each method on each candidate set, checked."""
    planned = {}
    for snps, base in candidate_sets(options).items():
        for name in options.methods:
            if options.preset == "choi":
                planned[snps, name] = replace(_choi(base), method=name)
            elif name not in ("auto", "bayes") or not _has_shortlist(base):
                planned[snps, name] = replace(base, method=name, top=_sizes(name, base))
    for variant in planned.values():
        Recipe.of(variant)  # Refuses contradictions.
    if not planned or options.select:
        raise InputError("--select is for train; --preset choi compares every way of selecting.")
    return planned


def _choi(options: CompareOptions) -> CompareOptions:
    return replace(options, method="lasso", select="lasso", top=options.top or (OWN_CANDIDATES,))


def _sizes(name: str, options: CompareOptions) -> tuple[int | str, ...]:
    """What a method can take of `--top`. In the first paper it varies only for the penalised methods."""
    method = METHODS[name]
    if name == "auto" or not method.most or (options.preset and not method.genome_wide):
        return ()
    sizes: list[int | str] = [size for size in options.top if isinstance(size, int) and size <= method.most]
    if sizes and name.startswith("stepwise"):
        return (max(sizes),)
    if "all" in options.top and method.genome_wide and not _has_shortlist(options):
        sizes.append("all")
    return tuple(sizes)


def _has_shortlist(options: CompareOptions) -> bool:
    return bool(options.catalog_trait or options.candidates)


def fit_entries(
    cohort: Cohort, people: np.ndarray, options: CompareOptions, request: RiskRequest, evidence: Evidence
) -> list[Entry]:
    """The model without variants comes first. With outside evidence, the last has all of it."""
    planned, plain = plan(options), _plain_lasso(options)
    scanned = [*planned.values(), _leak_options(options)] if options.leakage else planned.values()
    size = max(Recipe.of(variant).scan_size for variant in scanned)
    together = prepare_sets(cohort, people, size, plain, evidence.scores_for)
    sets = together.with_sources((), size) if together.sources else together
    entries = [Entry(NO_SNPS, "", plain, _fit_of(plain, request, sets, without_variants(sets)))]
    if options.preset == "choi":
        return entries + list(_stability_entries(sets, planned, request))
    entries += _method_entries(sets, planned, options, request)
    if together.sources:
        entries += _source_entries(together, plain, request)
        both = _method_entries(together, planned, options, request)
        entries += [replace(entry, name=f"{entry.name}, {WITH_OUTSIDE}") for entry in both]
    return entries


def _source_entries(together: TrainingSets, options: CompareOptions, request: RiskRequest) -> Iterator[Entry]:
    """Outside scores without the cohort's own variants: each alone, and all mixed. Of many, those weighted most."""
    sources, sizes = together.sources, np.abs(together.mix[-1]) * together.outside.std(axis=0)
    for number in sorted(np.argsort(-sizes, kind="stable")[:_MOST_ALONE]):
        sets = together.with_sources([sources[number]])
        yield Entry(
            f"{sources[number].name} alone", "", options, _fit_of(options, request, sets, without_variants(sets))
        )
    if len(sources) > 1:
        yield Entry(ALL_OUTSIDE, "", options, _fit_of(options, request, together, without_variants(together)))


def _method_entries(
    sets: TrainingSets, planned: dict[tuple[str, str], CompareOptions], options: CompareOptions, request: RiskRequest
) -> list[Entry]:
    entries, several = [], len(candidate_sets(options)) > 1
    for (snps, name), variant in parallel.track(list(planned.items()), "Comparing"):
        recipe, label = Recipe.of(variant), f"{name}, {snps}" if several else name
        narrowed = sets.narrowed(recipe.shortlist(sets.cohort))
        tuning = recipe.tune(narrowed)
        if options.preset == "kooperberg" and name in ("lasso", "enet") and snps == OWN:
            for size, part in _by_size(tuning).items():
                sized = replace(variant, top=(size,))
                entries.append(
                    Entry(f"{label}, top {size}", snps, sized, calibrated(Recipe.of(sized), request, narrowed, part))
                )
        else:
            entries.append(Entry(label, snps, variant, calibrated(recipe, request, narrowed, tuning)))
    return entries


def _plain_lasso(options: CompareOptions) -> CompareOptions:
    return replace(candidate_sets(options)[OWN], method="lasso", top=())


def _fit_of(options: CompareOptions, request: RiskRequest, sets: TrainingSets, candidate: Candidate) -> Fit:
    return calibrated(Recipe.of(options), request, sets, Tuning(candidate, [candidate], []))


def _by_size(tuning: Tuning) -> dict[int | str, Tuning]:
    """The part of a tuning that belongs to each pre-selection size."""
    parts = {}
    for size in dict.fromkeys(leader.settings["top"] for leader in tuning.leaders):
        leaders = [leader for leader in tuning.leaders if leader.settings["top"] == size]
        curve = [row for row in tuning.curve if row["top"] == size]
        parts[size] = Tuning(max(leaders, key=lambda leader: leader.loglik), leaders, curve, tuning.stalled)
    return parts


def _stability_entries(
    sets: TrainingSets, planned: dict[tuple[str, str], CompareOptions], request: RiskRequest
) -> Iterator[Entry]:
    methods = list(dict.fromkeys(name for _, name in planned))
    shortlists = {snps: Recipe.of(variant).shortlist(sets.cohort) for (snps, _), variant in planned.items()}
    recipes = Recipes(shortlists, methods, range(1, SELECTION_FOLDS + 1), methods)
    settings = Recipe.of(next(iter(planned.values()))).settings
    for leader in Following(partial(stability_paths, recipes=recipes))(sets, settings).leaders:
        chosen = leader.settings
        snps, selector, least, method = chosen["candidates"], chosen["select"], chosen["min_folds"], chosen["method"]
        variant = replace(planned[snps, method], select=selector, min_folds=least)
        name = f"{snps}: {selector} in {least}+ folds, then {method}"
        yield Entry(name, snps, variant, _fit_of(variant, request, sets, leader))


def _leak_options(options: CompareOptions) -> CompareOptions:
    sizes = tuple(size for size in options.top if isinstance(size, int))
    return replace(_plain_lasso(options), top=sizes, calibration="never", max_variants=None)


def leakage_study(null: Fit, test: np.ndarray, options: CompareOptions) -> dict[str, dict[int | str, Fit]]:
    """The lasso at each size, with variants pre-selected inside the folds and in two ways that leak."""
    recipe, cohort = Recipe.of(_leak_options(options)), null.sets.cohort
    sets = null.sets.narrowed(recipe.shortlist(cohort))
    everyone = np.union1d(sets.people, test)
    design, components = sets.design.matrix[everyone], sets.ancestry.components[everyone]
    outcome, _ = cohort.outcome.take(everyone).for_learning(design)
    on_all = NullModel.of(design, outcome, np.ones(len(everyone), bool))
    screen = preselect(cohort, everyone, [on_all], components, recipe.scan_size, sets.quality, sets.ranks_plainly)
    ways = {
        IN_FOLDS: sets,
        ON_TRAINING: sets.ranked(sets.screen.rankings[-1:] * len(sets.nulls)),
        ON_ALL: sets.ranked(screen.rankings * len(sets.nulls)),
    }
    results = {}
    for way in parallel.track(list(ways), "Leakage study"):
        tuning = Following(partial(_lasso_paths, coarse=way != IN_FOLDS))(ways[way], recipe.settings)
        parts = _by_size(tuning).items()
        results[way] = {size: calibrated(recipe, null.request, ways[way], part) for size, part in parts}
    return results


def _lasso_paths(sets: TrainingSets, settings: Settings, coarse: bool) -> list[Path]:
    return penalised_paths(sets, sets.available(settings.sizes), settings.mixings, coarse)
