"""Each outcome's likelihood and the one Newton fitter, against statsmodels and against their compiled twins."""

import numba
import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st

from genorisk.outcomes import Binary, Quantitative, Survival, fit_regression
from genorisk.outcomes.kernels import set_working


@numba.njit
def working_kernel(likelihood, values, weights):
    set_working(likelihood, values, weights)


def drawn(seed, n=300):
    """A design, and an outcome of each kind that follows it. Times are tied, and entry is delayed."""
    random = np.random.default_rng(seed)
    design = np.c_[np.ones(n), random.normal(1950, 10, n), random.integers(0, 2, n)]
    linear = 0.04 * (design[:, 1] - 1950) + 0.5 * design[:, 2]
    entry = random.integers(0, 5, n) + 0.5
    ends = np.ceil(entry + random.exponential(8 * np.exp(-linear))), np.ceil(entry + random.exponential(10, n))
    return design, {
        "binary": Binary((random.logistic(linear) > 0).astype(float)),
        "quantitative": Quantitative(1e4 + 300 * random.normal(linear)).scaled_on(np.arange(n), design),
        "survival": Survival(np.minimum(*ends), entry, ends[0] <= ends[1], np.zeros(n, bool)),
    }


@given(seed=st.integers(0, 10**6))
def test_the_fitter_agrees_with_statsmodels(seed):
    design, outcomes = drawn(seed)
    binary, quantitative, survival = outcomes.values()
    cox = sm.PHReg(survival.time, design[:, 1:], survival.event, entry=survival.entry, ties="breslow").fit()
    references = [sm.Logit(binary.status, design).fit(disp=0), sm.OLS(quantitative.values, design).fit(), cox]
    for outcome, reference in zip(outcomes.values(), references, strict=True):
        fit = fit_regression(design, outcome)
        np.testing.assert_allclose(fit.weights[1:], reference.params[-2:], rtol=1e-5, atol=1e-7)
        np.testing.assert_allclose(fit.errors[1:], reference.bse[-2:], rtol=1e-4)
        assert fit.loglik == pytest.approx(reference.llf, abs=0.02)


@pytest.mark.parametrize("kind", ["binary", "quantitative", "survival"])
def test_members_alone_decide_the_working_values_in_python_and_in_kernels(kind):
    design, outcomes = drawn(1)
    outcome, _ = outcomes[kind].for_learning(design)
    random = np.random.default_rng(2)
    members, linear = random.random(300) < 0.7, random.normal(size=300)
    residual, weights = outcome.working(linear, members)
    np.testing.assert_allclose([residual[members], weights[members]], outcome.take(members).working(linear[members]))
    assert not residual[~members].any()
    nudged = outcome.take(members).log_likelihoods(linear[members] + 1e-6 * np.eye(members.sum())).sum(axis=1)
    slopes = (nudged - outcome.take(members).log_likelihoods(linear[members]).sum()) / 1e-6
    np.testing.assert_allclose(slopes, residual[members], atol=1e-4)
    values, compiled_weights = linear.astype(np.float32), np.empty(300, np.float32)
    working_kernel(outcome.for_kernels(members), values, compiled_weights)
    np.testing.assert_allclose([-values, compiled_weights], [residual, weights], atol=2e-5, rtol=1e-5)
