import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import mirrorjax as mj
from mirrorjax.mdg import decay_bound, time_average_bound
from tests.mdg.games import COURNOT, KEY, cournot_mdg
from tests.reference import case


def test_without_noise():
    expected, mdg = case("cournot_flow")[1], cournot_mdg(3.0)
    total, mu = expected.V_per_player.sum(1), case("strong_monotonicity")[1].cournot
    decay = decay_bound(mdg, COURNOT.x0, times=COURNOT.t)
    assert_allclose(decay, [total, total[0] * np.exp(-mu * COURNOT.t), 0 * total], atol=1e-10)

    points = 3 * np.random.default_rng(0).normal(size=(50, 4))
    found = time_average_bound(mdg, COURNOT.x0, points, times=COURNOT.t)
    matrices = case("cournot_equilibrium")[1]
    gaps = (points @ matrices.G + matrices.g) * (expected.time_average_y_at_3 - points)
    first, second = np.split(points - expected.y[0], 2, axis=1)
    couplings = (first @ COURNOT.A1 * first + second @ COURNOT.A2 * second).sum(1) / 2
    assert_allclose(found.measured[:, -1], gaps.sum(1), atol=1e-8)
    assert_allclose(found.bound[:, 1:], couplings[:, None] / COURNOT.t[1:])
    assert np.all(found.measured <= found.bound)


def test_with_noise():
    given, expected = case("stochastic_cournot_ou")
    mdg, options = cournot_mdg(3.0, given.eps), {"times": given.t, "key": KEY, "dt": 0.01}
    decay = decay_bound(mdg, given.x0, **options)
    assert_allclose(decay.bound, expected.bound_14)
    assert np.all(
        abs(decay.measured - expected.expected_V_per_player.sum(1)) < 4 * decay.standard_error
    )
    # V is a quadratic form in a normal vector, whose variance is known.
    inverse = np.linalg.inv(jax.scipy.linalg.block_diag(given.A1, given.A2))
    apart, spread = expected.mean_x - case("cournot_equilibrium")[1].xbar, inverse @ expected.cov_x
    variance = np.einsum("tij,tji->t", spread, spread) / 2
    variance += np.einsum("ti,tij,tj->t", apart, spread @ inverse, apart)
    assert_allclose(decay.standard_error, np.sqrt(variance / 1024), rtol=0.15)

    # F(0) is the offset g, and the mean path is the one without noise.
    average = time_average_bound(mdg, given.x0, [0, 0, 0, 0], **options)
    path = case("cournot_flow")[1]
    mean = case("cournot_equilibrium")[1].g @ path.time_average_y_at_3
    assert abs(average.measured[-1] - mean) < 4 * average.standard_error[-1]
    assert_allclose(average.bound, given.x0 @ path.y[0] / 2 / given.t + 4 * given.eps)


def test_decay_fails_for_a_projection_that_starts_beyond_the_boundary():
    game = mj.games.affine([[1]], [-0.5], mj.Box(0, 1))
    mdg = mj.MirrorDifferentialGame(game, mj.Euclidean(), 5, [0.5])
    assert_allclose(decay_bound(mdg, [10.0], mu=2), [3.375, 4.625 * np.exp(-10), 0])
    with pytest.raises(ValueError, match="`comparison` is outside"):
        time_average_bound(mdg, [10.0], [2.0])


def test_an_estimate_of_mu_is_not_used_unasked():
    game = mj.games.variational(lambda y: y + y**3, mj.Reals(1))
    with pytest.raises(ValueError, match="Give `mu`"):
        decay_bound(mj.MirrorDifferentialGame(game, mj.Euclidean(), 1, [0]), [1.0])
