"""LD blocks and the sampler, against plain NumPy and exact posteriors."""

from dataclasses import replace

import numpy as np
import pytest

from genorisk.formats.genotypes.genotype_files import open_genotypes
from genorisk.ld import kernels
from genorisk.ld.matrix import Blocks, measure_ld
from genorisk.ld.prior import MixturePrior
from genorisk.ld.sampler import Evidence, sample
from genorisk.ld.shortening import score_variance, shortened
from genorisk.ledger import Ledger

from support import filled
from support_gwas import HOTSPOTS, N_VARIANTS, as_plink, linked_calls


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    calls = linked_calls(3, 330)
    calls[np.random.default_rng(0).random(calls.shape) < 0.02] = 3
    calls[7], calls[9, :100] = 0, 3
    genotypes = open_genotypes([as_plink(calls).write(tmp_path_factory.mktemp("ld") / "panel")], Ledger())
    ld = measure_ld(genotypes, np.arange(300), np.arange(N_VARIANTS))
    return ld, filled(calls[:, :300])[ld.variants["row"].to_numpy()]


def matrices(ld):
    each = ld.map(
        lambda blocks, _: list(map(blocks.correlations, range(len(blocks)))), dict.fromkeys(range(len(ld.regions)))
    )
    return [matrix for region in each for matrix in region]


def test_blocks_end_at_hotspots_and_hold_the_correlations(measured):
    ld, calls = measured
    rows = ld.variants["row"].to_numpy()
    assert set(range(N_VARIANTS)) - set(rows) == {7, 9}
    assert rows[ld.edges[1:-1]].tolist() == HOTSPOTS.tolist()
    for start, matrix in zip(ld.edges, matrices(ld), strict=False):
        expected = np.corrcoef(calls[start : start + len(matrix)])
        np.testing.assert_allclose(matrix, expected, atol=3e-5)
        unbiased = expected**2 - (1 - expected**2) / 298
        np.testing.assert_allclose(ld.scores[start : start + len(matrix)], unbiased.sum(axis=1), rtol=1e-3)


def test_a_short_score_recovers_more_than_its_largest_weights(measured):
    ld, calls = measured
    weights = np.convolve(np.random.default_rng(1).standard_t(2, len(calls)), np.ones(8), "same")
    short, largest = shortened(weights, ld, 30), weights * (np.abs(weights) >= np.sort(np.abs(weights))[-30])
    recovered = [np.corrcoef(weights @ calls, other @ calls)[0, 1] ** 2 for other in (short, largest)]
    assert np.count_nonzero(short) == 30 and recovered[0] > 2 * recovered[1]
    assert score_variance(short, ld) == pytest.approx((short @ calls).var(), rel=0.2)


@pytest.mark.parametrize("ridge", [0, 0.1])
def test_the_sampler_finds_the_exact_posterior_of_a_small_block(ridge):
    raw, z = np.array([[1, 0.95, 0.3], [0.95, 1, 0.3], [0.3, 0.3, 1]]), np.array([6, 5.8, -0.5])
    correlation, origin = (1 - ridge) * raw + ridge * np.eye(3), np.array([1, 2, -1])
    variances, odds, favour, power = np.array([0, 0.5, 30]), np.array([1, 0.2, 0.01]), [1, 3, 0.5], [1, 0.6, 1.5]
    weights, means, included, spreads = [], [], [], []
    for state in map(np.array, np.ndindex(3, 3, 3)):
        prior = np.diag(variances[state] * power)
        covariance = np.linalg.solve(np.eye(3) + prior @ correlation, prior)
        marginal = np.exp(z @ covariance @ z / 2) / np.sqrt(np.linalg.det(np.eye(3) + prior @ correlation))
        weights.append(marginal * (odds[state] * np.where(state, favour, 1)).prod())
        means.append(covariance @ z)
        included.append(state > 0)
        spreads.append((means[-1] - origin) @ correlation @ (means[-1] - origin) + np.trace(correlation @ covariance))

    chains, triangle = 1000, np.empty(3, np.int16)
    kernels.pack(raw.astype(np.float32), triangle)
    columns = z - correlation @ origin, origin, power, np.zeros(3), favour
    evidence = Evidence(*(np.tile(np.float32(column), (chains, 1)) for column in columns))
    prior = replace(
        MixturePrior.first(np.ones(chains), 3, variances[1:]), parameters=np.tile([*np.log(odds[1:]), 0], (chains, 1))
    )
    blocks, random = Blocks(triangle, np.array([0, 3])), np.random.default_rng(0)
    result = sample(blocks, evidence, prior, np.zeros((chains, 3)), random, burn_in=20, sweeps=100, ridge=ridge)
    np.testing.assert_allclose(result.means.mean(axis=0), np.average(means, 0, weights), atol=0.06)
    np.testing.assert_allclose(result.inclusion.mean(axis=0), np.average(included, 0, weights), atol=0.015)
    assert result.spread.mean() == pytest.approx(np.average(spreads, 0, weights), rel=0.02)
    change = result.means[0] - origin
    assert result.shift[0, 0] == pytest.approx(change @ correlation @ change, rel=1e-3)
