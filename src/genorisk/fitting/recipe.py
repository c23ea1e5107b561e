"""What a set of options asks for: which method, with which settings, on which candidates."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from genorisk.cohort import Cohort
from genorisk.errors import InputError
from genorisk.fitting.candidates import Tuning
from genorisk.fitting.methods.registry import METHODS, Method
from genorisk.fitting.methods.stability import Recipes, stability_paths
from genorisk.fitting.settings import Settings
from genorisk.fitting.training_sets import Shortlist, TrainingSets
from genorisk.fitting.tuner import Following
from genorisk.options.fitting import STABILITY_METHODS, ModelOptions

OWN_CANDIDATES = 100  # For selection among folds, unless `--top` says otherwise.


@dataclass(frozen=True)
class Recipe:
    """`name` is the method that runs. With a `selector`, it refits what `min_folds` inner folds agree on.

    lists: the names of the cohort's lists that the candidates come from. own_candidates: how far its own fill them up.
    rescaled: whether the weights are calibrated out of fold.
    """

    name: str
    settings: Settings
    lists: tuple[str, ...]
    own_candidates: int
    selector: str | None
    min_folds: int
    rescaled: bool

    @classmethod
    def of(cls, options: ModelOptions) -> Self:
        """Refuses options that contradict each other."""
        lists = ["catalog_ancestry" if options.catalog_ancestry else "catalog_trait", "candidates"]
        lists = [name for name in lists if getattr(options, name)]
        # `auto` weighs genome-wide models, so options that rule those out leave it the lasso.
        narrowed = options.top or options.select or options.fill == "window" or lists
        name = "lasso" if options.method == "auto" and narrowed else options.method
        method = METHODS[name]
        sizes = (OWN_CANDIDATES,) if options.select and not options.top else _sizes(method, options)
        settings = Settings(
            sizes=sizes,
            genome_wide="all" in (options.top or method.sizes),
            max_variants=options.max_variants,
            mixings=options.mixing if name == "enet" else (1.0,),
            max_correlation=options.max_correlation,
            clump_r2=options.clump_r2,
            rescales=options.calibration != "never",
            seed=options.seed,
        )
        recipe = cls(
            name=name,
            settings=settings,
            lists=tuple(lists),
            own_candidates=options.top_up or 0 if lists else max(sizes, default=1),
            selector=options.select,
            min_folds=options.min_folds,
            rescaled=method.rescaled if options.calibration == "auto" else options.calibration == "always",
        )
        _check(recipe, options)
        return recipe

    @property
    def method(self) -> Method:
        return METHODS[self.name]

    @property
    def scan_size(self) -> int:
        """How many variants each set's scan must rank."""
        return max(self.own_candidates, 1)

    def shortlist(self, cohort: Cohort) -> Shortlist:
        listed = np.concatenate([cohort.lists[name] for name in self.lists]) if self.lists else None
        return Shortlist(listed, self.own_candidates)

    def tune(self, sets: TrainingSets) -> Tuning:
        """`sets` must be narrowed to the `shortlist`."""
        if self.selector is None:
            return self.method.tune(sets, self.settings)
        recipes = Recipes({"chosen": self.shortlist(sets.cohort)}, [self.selector], [self.min_folds], [self.name])
        return Following(partial(stability_paths, recipes=recipes))(sets, self.settings)


def _sizes(method: Method, options: ModelOptions) -> tuple[int, ...]:
    sizes = [size for size in options.top or method.sizes if isinstance(size, int)]
    if sizes and options.max_variants and not options.top:  # Sizes near the limit fill it best.
        sizes += [min(int(options.max_variants * factor), method.most) for factor in (1, 1.25, 1.5, 2, 3)]
    return tuple(sorted(set(sizes)))


def _check(recipe: Recipe, options: ModelOptions) -> None:
    name, method, sizes, genome_wide = recipe.name, recipe.method, recipe.settings.sizes, recipe.settings.genome_wide
    if genome_wide and not method.genome_wide:
        raise InputError(f"--method {name} cannot use --top all. Give sizes up to {method.most:,}.")
    if options.top and sizes and not method.most:
        raise InputError(f"--method {name} uses every variant. Leave out --top.")
    if genome_wide and (options.fill == "window" or options.select or recipe.lists):
        raise InputError("Genome-wide models cannot be combined with --fill window, --select or outside candidates.")
    if max(sizes, default=0) > method.most:
        raise InputError(f"--method {name} takes at most {method.most:,} variants. Lower --top.")
    if options.select and name not in STABILITY_METHODS:
        raise InputError(f"After --select, --method must be one of {', '.join(STABILITY_METHODS)}.")
    most = METHODS["glm"].most
    if options.select and (len(options.top) > 1 or recipe.scan_size > most or options.max_variants):
        raise InputError(f"--select takes one --top of at most {most}, and no --max-variants.")
    if options.top_up and not recipe.lists:
        raise InputError("--top-up needs candidates to add to: give --catalog-trait or --candidates.")
