"""Polygenic scores and risk models, with accuracy you can trust."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from genorisk.errors import InputError
from genorisk.runtime import forks as _forks
from genorisk.runtime import resources as _resources
from genorisk.version import __version__

if TYPE_CHECKING:
    from genorisk.commands.predict import load_model
    from genorisk.commands.signatures import (
        compare,
        demo,
        derive,
        export,
        impute,
        predict,
        qc,
        scan,
        simulate,
        train,
        validate,
    )
    from genorisk.estimators import RiskClassifier as RiskClassifier
    from genorisk.estimators import RiskRegressor as RiskRegressor
    from genorisk.estimators import RiskSurvival as RiskSurvival
    from genorisk.formats.genotypes.arrays import from_arrays
    from genorisk.model import RiskModel

__all__ = [
    "InputError",
    "RiskModel",
    "__version__",
    "compare",
    "demo",
    "derive",
    "export",
    "from_arrays",
    "impute",
    "load_model",
    "predict",
    "qc",
    "scan",
    "simulate",
    "train",
    "validate",
]

# The estimators are not in __all__, so that `import *` does not need scikit-learn.
_ELSEWHERE = {
    "RiskClassifier": "estimators",
    "RiskModel": "model",
    "RiskRegressor": "estimators",
    "RiskSurvival": "estimators",
    "from_arrays": "formats.genotypes.arrays",
    "load_model": "commands.predict",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `--help` and each command load only what they need."""
    if name not in (*__all__, *_ELSEWHERE):
        raise AttributeError(f"module 'genorisk' has no attribute {name!r}")
    _resources.limit_polars()
    found = getattr(import_module(f"genorisk.{_ELSEWHERE.get(name, f'commands.{name}')}"), name)
    if not isinstance(found, type):
        found = _forks.fork_safe(found)
        found.__module__ = __name__  # Where pickle finds it.
    if name not in _ELSEWHERE:
        import_module("genorisk.cli.introspection").show_options(found)
    globals()[name] = found
    return found


def __dir__() -> list[str]:
    return __all__
