"""Disease-risk models from GWAS genotypes, with accuracy you can trust."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from genorisk.errors import InputError
from genorisk.version import __version__

if TYPE_CHECKING:
    from genorisk.formats.genotypes.arrays import from_arrays
    from genorisk.model import RiskModel
    from genorisk.workflows.compare import compare
    from genorisk.workflows.demo import demo
    from genorisk.workflows.estimator import RiskClassifier as RiskClassifier
    from genorisk.workflows.export import export
    from genorisk.workflows.impute import impute
    from genorisk.workflows.predict import load_model, predict
    from genorisk.workflows.qc import qc
    from genorisk.workflows.scan import scan
    from genorisk.workflows.simulate import simulate
    from genorisk.workflows.train import train
    from genorisk.workflows.validate import validate

__all__ = [
    "InputError",
    "RiskModel",
    "__version__",
    "compare",
    "demo",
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

# RiskClassifier is not in __all__, so that `import *` does not need scikit-learn.
_ELSEWHERE = {
    "RiskClassifier": "workflows.estimator",
    "RiskModel": "model",
    "from_arrays": "formats.arrays",
    "load_model": "workflows.predict",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `--help` and each command load only what they need."""
    if name not in (*__all__, *_ELSEWHERE):
        raise AttributeError(f"module 'genorisk' has no attribute {name!r}")
    return getattr(import_module(f"genorisk.{_ELSEWHERE.get(name, f'workflows.{name}')}"), name)


def __dir__() -> list[str]:
    return __all__
