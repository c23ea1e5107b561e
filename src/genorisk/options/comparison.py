"""The options of `compare`, and its presets."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from genorisk.options.base import option, switch
from genorisk.options.fitting import METHODS
from genorisk.options.scoring import Reference
from genorisk.options.training import TrainOptions
from genorisk.options.values import list_of, one_of, path

# What each paper did. An option that the user gives wins.
PRESETS: dict[str, dict[str, Any]] = {
    "kooperberg": {
        "method": "glm,filtered-glm,stepwise-aic,stepwise-bic,clump-threshold,lasso,enet",
        "top": (1, 2, 5, 10, 25, 50, 100, 250, 500, 1000, 2000, 3000),
        "mixing": (1.0, 0.5),
        "maf": 0.05,
        "test_fraction": 0.4,
        "calibration": "never",
        "leakage": True,
        "refit": True,
    },
    "choi": {"method": "stepwise-aic,lasso,enet", "top": 100, "folds": 5, "calibration": "never"},
}


def _methods(value: Any) -> str:
    return ",".join(list_of(one_of(*METHODS))(value) or [one_of(*METHODS)(value)])


@dataclass(frozen=True, kw_only=True)
class CompareOptions(TrainOptions, Reference):
    """Comparison"""

    method: str = option(",".join(METHODS[1:]), _methods, "A,B", "The methods to compare.")
    preset: str | None = option(None, one_of(*PRESETS), "kooperberg|choi", "Repeat one of the two papers.")
    leakage: bool = switch("Also pre-select outside the folds, to show what that does.")
    genes: Path | None = option(None, path, "FILE", "A GFF3 or GTF file, to name the model's genes.")
    external: tuple[Path, ...] = option((), list_of(path), "GENOTYPES", "A second cohort to test every model on.")
    external_pheno: Path | None = option(None, path, "FILE", "Its table, with the same column names.")

    @property
    def methods(self) -> list[str]:
        return self.method.split(",")

    @property
    def ranks_plainly(self) -> bool:
        return self.preset is not None


def with_preset(given: dict[str, Any]) -> dict[str, Any]:
    stated = {name: value for name, value in given.items() if value is not None}
    defaults = dict(PRESETS.get(str(stated.get("preset")), {}))
    if "test_ids" in stated:
        defaults.pop("test_fraction", None)
    return defaults | stated
