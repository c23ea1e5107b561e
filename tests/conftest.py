from pathlib import Path

import pytest
from hypothesis import settings

import genorisk
from genorisk.cli import run

settings.register_profile("quick", max_examples=25, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def public():
    """The folder of public data beside the checkout. Tests that need it skip without it."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("no public data beside the checkout")
    return folder


@pytest.fixture(scope="session")
def cohort(tmp_path_factory):
    """900 people with real signal, covariates and missing calls. Tests must not change its files."""
    out = tmp_path_factory.mktemp("cohort") / "cohort"
    options = {"cases": 400, "controls": 500, "variants": 3000, "causal": 12, "heritability": 0.5}
    return genorisk.simulate(out=out, covariates=4, missing=0.01, **options)


@pytest.fixture(scope="session")
def trained(cohort, tmp_path_factory):
    out = tmp_path_factory.mktemp("trained") / "run"
    options = {"pheno": cohort.pheno, "trait": "status", "covariates": "age,sex", "by": "area", "prevalence": 0.1}
    return genorisk.train(cohort.prefix, out=out, **options)


@pytest.fixture
def command(capsys):
    """Run a command line; returns its exit status and everything it printed."""

    def call(*words):
        status = run([str(word) for word in words])
        printed = capsys.readouterr()
        return status, printed.out + printed.err

    return call
