import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import mirrorjax as mj
from tests.mdg.games import KEY, Deviation, assert_mean, cournot_mdg
from tests.reference import case

pytestmark = pytest.mark.optimized  # millions of steps take longer to run than to compile


def test_ornstein_uhlenbeck_reference():
    given, expected = case("stochastic_cournot_ou")
    mdg, keys = cournot_mdg(given.T, given.eps), jax.random.split(KEY, 8192)
    paths = jax.device_get(mdg.rollout(given.x0, Deviation(mdg, 1, 0), keys, 0.01, times=given.t))
    assert_mean(paths.scores, expected.mean_x)
    apart = paths.scores - expected.mean_x
    assert_mean(apart[..., None] * apart[..., None, :], expected.cov_x)
    assert_mean(paths.terminal, expected.expected_V_per_player)
    assert_mean(paths.cost[:, -1], expected.expected_J)
    # An offset d adds T |d|^2 / 4 to its player's cost, as it does without noise.
    paths = mdg.rollout(given.x0, Deviation(mdg, 1, [1, 0, 0, 0]), keys, 0.01, times=given.t)
    assert_mean(paths.cost[:, -1], expected.expected_J + np.array([given.T / 4, 0]))


def test_entropic_noise_without_a_field_costs_less_than_the_value():
    given, expected = case("entropic_noise_zero_field")
    game = mj.games.affine(np.zeros((4, 4)), np.zeros(4), [mj.Orthant(1), mj.Simplex(3)])
    equilibrium = [given.orthant_ybar, 1 / 3, 1 / 3, 1 / 3]
    mdg = mj.MirrorDifferentialGame(game, mj.Entropy(), given.t, equilibrium, given.eps)
    start = np.log([given.orthant_y0, *given.simplex_y0])
    paths = jax.device_get(mdg.rollout(start, key=jax.random.split(KEY, 16_384), dt=0.01))
    strategy = np.exp(paths.scores[:, 0])
    assert_mean(strategy, expected.orthant_mean)
    assert_mean((strategy - expected.orthant_mean) ** 2, expected.orthant_variance)
    assert_mean(paths.scores[:, 0], expected.orthant_mean_log)
    assert_mean(jax.nn.softmax(paths.scores[:, 1:]), expected.simplex_mean)
    assert_mean(paths.cost[:, 0], expected.orthant_expected_V)
    assert_allclose(mdg.value(0, start)[0], expected.orthant_V_claimed_by_theorem_3)


def test_under_entropic_noise_a_deviation_beats_mirror_play():
    """The expected costs are from the Fokker-Planck equation. Theorem 3 claims 1 for the first."""
    game = mj.games.affine([[4]], [-2], mj.Box(0, 1))
    mdg = mj.MirrorDifferentialGame(game, mj.Entropy(), 2, [0.5], eps=0.5)
    keys = jax.random.split(KEY, 4096)
    assert_allclose(mdg.value(0, [0.0]), 1)
    played, slower = np.array(
        [mdg.cost([0.0], Deviation(mdg, k, 0), keys, 0.005) for k in (1, 0.7)]
    )
    assert_mean(played, 0.64802)
    assert_mean(slower, 0.58635)
    assert_mean(played - slower, 0.64802 - 0.58635)
    assert np.mean(played - slower) > 4 * np.std(played - slower) / len(keys) ** 0.5
