"""Each fast kernel against a plain NumPy twin."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from genorisk.cohort import exact_tests
from genorisk.cohort.ancestry_equilibrium import AncestryEquilibrium
from genorisk.cohort.kinship import connected
from genorisk.genotypes import ABSENT, DOSE, SQUARE, Dosages, Groups, HardCalls, PersonWeights
from genorisk.genotypes.levels import deviations, hard_calls
from genorisk.genotypes.stored import Stored

shapes = given(
    variants=st.integers(1, 70),
    people=st.sampled_from([1, 3, 4, 63, 65, 1024, 1025, 2051, 16391]),
    seed=st.integers(0, 99),
)


def draw(variants, people, seed):
    random = np.random.default_rng(seed)
    calls = random.integers(0, 4, (variants, people)).astype(np.uint8)
    return random, calls, HardCalls.from_calls(calls)


@shapes
def test_counts(variants, people, seed):
    random, calls, block = draw(variants, people, seed)
    members = random.random((3, people)) < 0.5
    expected = np.stack([(calls == value).astype(int) @ members.T for value in range(4)], axis=2)
    assert np.array_equal(block.counts(Groups(members)), expected)


@shapes
def test_sums_over_people(variants, people, seed):
    random, calls, block = draw(variants, people, seed)
    parts = [(table, random.normal(size=(people, 9))) for table in (DOSE, ABSENT, SQUARE, ABSENT)]
    expected = np.hstack([np.array(table)[calls] @ columns for table, columns in parts])
    np.testing.assert_allclose(block.sum_over_people(PersonWeights.of(*parts)), expected, atol=3e-5 * people**0.5)


@shapes
def test_sums_over_variants(variants, people, seed):
    random, calls, block = draw(variants, people, seed)
    values = random.normal(size=(variants, 4, 5))
    expected = values[np.arange(variants)[:, None], calls].sum(axis=0)
    np.testing.assert_allclose(block.sum_over_variants(values), expected, atol=1e-12)
    np.testing.assert_allclose(block.sum_over_variants(values.astype(np.float32)), expected, atol=1e-4)


@shapes
def test_dense_columns(variants, people, seed):
    random, calls, block = draw(variants, people, seed)
    chosen, frequency = random.permutation(people)[: people // 2 + 1], random.random(variants)
    assert np.array_equal(hard_calls(block.levels(chosen)), calls[:, chosen])
    assert np.array_equal(hard_calls(block.take_people(chosen).levels(np.arange(len(chosen)))), calls[:, chosen])
    expected = np.where(calls == 3, 0, calls - 2 * frequency[:, None])[:, chosen]
    np.testing.assert_allclose(deviations(block.levels(chosen), frequency), expected, atol=1e-6)


@shapes
def test_whole_dosages_behave_as_hard_calls(variants, people, seed):
    random, _, hard = draw(variants, people, seed)
    soft, groups = Dosages.of(hard), Groups(random.random((3, people)) < 0.5)
    values = random.integers(-(2**40), 2**40, (variants, 4, 2)).astype(float)
    assert np.array_equal(soft.counts(groups), hard.counts(groups))
    assert np.array_equal(soft.sum_over_variants(values), hard.sum_over_variants(values))
    assert np.array_equal(soft.levels(np.arange(people)), hard.levels(np.arange(people)))


@shapes
def test_fractional_dosages(variants, people, seed):
    random, calls, _ = draw(variants, people, seed)
    dose = np.where(random.random((variants, 1)) < 0.7, random.integers(0, 2049, calls.shape) / 1024, calls % 3)
    dose[calls == 3] = np.nan
    block, known = Dosages.of(Stored.of(dose).read(np.arange(variants))), np.nan_to_num(dose)
    np.testing.assert_array_equal(block.copies(), dose)
    everyone, whole = np.arange(people), (np.abs(known - known.round()) <= 0.1).mean(axis=1, keepdims=True) >= 0.9
    assert np.array_equal(block.levels(everyone), np.nan_to_num(np.floor(dose * 127 + 0.5), nan=255))
    nearest = np.where(whole & (calls != 3), np.floor(known + 0.5), 3)
    assert np.array_equal(hard_calls(block.certain_calls().levels(everyone)), nearest)
    counts = block.counts(Groups(np.ones((1, people), bool)))[:, 0]
    assert counts.min() >= 0 and (counts.sum(axis=1) == people).all() and (counts[:, 3] == (calls == 3).sum(1)).all()
    np.testing.assert_allclose(counts @ DOSE, known.sum(axis=1), atol=0.51)
    columns = random.normal(size=(people, 2))
    expected = np.hstack([part @ columns for part in (known, known**2, calls == 3)])
    weights = PersonWeights.of((DOSE, columns), (SQUARE, columns), (ABSENT, columns))
    np.testing.assert_allclose(block.sum_over_people(weights), expected, atol=3e-5 * people**0.5)
    values = random.normal(size=(variants, 4, 1))
    each = [np.nan_to_num(np.interp(d, range(3), v[:3, 0]), nan=v[3, 0]) for d, v in zip(dose, values, strict=True)]
    np.testing.assert_allclose(block.sum_over_variants(values)[:, 0], np.sum(each, axis=0), atol=1e-12)


@given(st.lists(st.integers(0, 400), min_size=4, max_size=4))
def test_missingness_test_is_fishers(cells):
    counts, out = np.zeros((1, 2, 4), np.int32), np.empty((1, 2))
    counts[0, :, [0, 3]] = np.reshape(cells, (2, 2))
    exact_tests.p_values(counts, counts[:, 0].copy(), exact_tests.log_factorials(1600), out)
    assert out[0, 1] == pytest.approx(stats.fisher_exact(np.reshape(cells, (2, 2))).pvalue, rel=1e-6)


@given(st.lists(st.tuples(st.integers(0, 29), st.integers(0, 29)), max_size=40))
def test_families_are_the_connected_components(pairs):
    pairs, reach = np.array(pairs, int).reshape(-1, 2), np.eye(30)
    reach[pairs[:, 0], pairs[:, 1]] = reach[pairs[:, 1], pairs[:, 0]] = 1
    assert np.array_equal(connected(30, pairs), (np.linalg.matrix_power(reach, 30) > 0).argmax(axis=1))


@given(st.integers(0, 1000), st.integers(1, 4))
def test_equilibrium_given_ancestry_matches_numpy(seed, n_components):
    random = np.random.default_rng(seed)
    components, sets = random.normal(size=(301, n_components)), random.random((3, 301)) < 0.8
    calls = random.binomial(2, np.clip(0.3 + 0.15 * components[:, 0], 0, 1), (5, 301)).astype(np.uint8)
    calls[random.random(calls.shape) < 0.1] = 3
    ours = AncestryEquilibrium(sets, components).chi_squares(calls)
    for v, s in np.ndindex(ours.shape):
        g, design = calls[v, sets[s]].astype(float), np.c_[np.ones(301), components][sets[s]]
        fitted = design @ np.linalg.lstsq(design, np.where(g < 3, g, g[g < 3].mean()))[0]
        p, g = np.clip(fitted[g < 3] / 2, 1e-3, 1 - 1e-3), g[g < 3].astype(int)
        score = np.choose(g, [2 * p**2, -2 * p * (1 - p), 2 * (1 - p) ** 2]).sum()
        assert np.isclose(ours[v, s], score**2 / (4 * p**2 * (1 - p) ** 2).sum(), rtol=1e-3, atol=1e-4)
