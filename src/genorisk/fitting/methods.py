"""The methods by name. Each turns the shared training sets into paths of candidates for the tuner."""

from collections.abc import Callable
from dataclasses import dataclass

from genorisk.fitting.candidates import Path
from genorisk.fitting.penalised import penalised_paths
from genorisk.fitting.training_sets import TrainingSets
from genorisk.options.fitting import Fitting

PENALISED_SIZES = (1, 2, 5, 10, 25, 50, 100, 250, 500, 1000, 2000)


@dataclass(frozen=True)
class Method:
    """`sizes` are the pre-selection sizes used unless `--top` gives others."""

    description: str
    sizes: tuple[int, ...]
    build: Callable[[TrainingSets, list[int], Fitting], list[Path]]

    def largest(self, options: Fitting) -> int:
        return max(options.top or self.sizes)

    def paths(self, sets: TrainingSets, options: Fitting) -> list[Path]:
        available = max(len(ranking.rows) for ranking in sets.screen.rankings)
        return self.build(sets, sorted({min(size, available) for size in options.top or self.sizes}), options)


METHODS = {
    "lasso": Method(
        "logistic regression with a lasso penalty",
        PENALISED_SIZES,
        lambda sets, sizes, _: penalised_paths(sets, sizes, [1.0]),
    ),
    "enet": Method(
        "logistic regression with an elastic-net penalty",
        PENALISED_SIZES,
        lambda sets, sizes, options: penalised_paths(sets, sizes, options.mixing),
    ),
}


def resolve(name: str) -> str:
    """The method that a name stands for."""
    return "lasso" if name == "auto" else name
