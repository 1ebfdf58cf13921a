"""`excess_cost` is `psi(y) + psi*(-u) + <u, y>`, so each conjugate known by hand checks it."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import mirrorjax as mj

INF = np.inf


def solo(cost, domain):
    game = mj.games.continuous([cost], domain)
    return mj.MirrorDifferentialGame(game, mj.Euclidean(), 1, domain.interior())


def conjugate(cost, domain, slopes):
    y, slopes = np.asarray(domain.interior()), np.array(slopes, float)
    excess = np.asarray(solo(cost, domain).excess_cost(y, -slopes))
    return excess[:, 0] - np.asarray(cost(y)) + slopes @ y


def linear(y):
    return y[0] + 2 * y[1]


CASES = {
    "linear, simplex": (linear, mj.Simplex(2, 3), [[1, 2], [5, 0], [0, 3]], [0, 12, 3]),
    "linear, box": (linear, mj.Box([-1, 0], [1, 2]), [[1, 2], [0, 3]], [0, 3]),
    "linear, ball": (linear, mj.Ball(2, 2), [[4, 6]], [10]),
    "linear, orthant": (linear, mj.Orthant(2), [[1, 2], [0, 1], [0, 2.001]], [0, 0, INF]),
    "linear, reals": (linear, mj.Reals(2), [[1, 2], [1, 1.999]], [0, INF]),
    "quadratic": (lambda y: y @ y + y[0] * y[1], mj.Reals(2), [[3, 0]], [3]),
    "flat direction": (lambda y: y.sum() ** 2 / 2, mj.Reals(2), [[3, 3], [3, 2]], [4.5, INF]),
    "saddle": (lambda y: y[0] * y[1], mj.Reals(2), [[0.5, 0.5]], [INF]),
    "quadratic, orthant": (lambda y: y @ y / 2, mj.Orthant(2), [[3, -1], [-1, -1]], [4.5, 0]),
    "exponential": (
        lambda y: jnp.exp(y).sum(),
        mj.Reals(1),
        [[1], [50], [0], [-0.01]],
        [-1, 50 * np.log(50) - 50, 0, INF],
    ),
    "hyperbola": (
        lambda y: jnp.sqrt(1 + y @ y),
        mj.Reals(2),
        [[0.6, 0], [0.8, 0.8]],
        [-0.8, INF],
    ),
    "entropy, simplex": (
        lambda y: y @ jnp.log(y),
        mj.Simplex(3),
        [[1, -2, 0.5]],
        [np.log(np.exp([1, -2, 0.5]).sum())],
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_known_conjugates(name):
    cost, domain, slopes, expected = CASES[name]
    assert_allclose(conjugate(cost, domain, slopes), expected, rtol=1e-11, atol=1e-10)


def test_linear_costs_that_only_the_numerical_solve_sees():
    # With zero blocks on the diagonal this is a zero-sum game, but its program is quadratic.
    payoffs = np.array([[0.0, -1, 2], [2, 0, -1], [-1, 3, 0]])
    matrix = np.block([[0 * payoffs, -payoffs], [payoffs.T, 0 * payoffs]])
    games = mj.games.affine(matrix, np.zeros(6), [mj.Simplex(3)] * 2), mj.games.zero_sum(payoffs)
    solved, exact = (mj.MirrorDifferentialGame(g, mj.Entropy(), 1, [1 / 3] * 6) for g in games)
    random = np.random.default_rng(0)
    scores, sizes = random.normal(size=(600, 6)), np.repeat([0, 1e-14, 1e-9, 1e-4, 1, 1e3], 100)
    control = exact.policy(0, scores) + sizes[:, None] * random.normal(size=(600, 6))
    assert_allclose(
        solved.stage_cost(scores, control), exact.stage_cost(scores, control), atol=1e-10
    )


def test_derivatives_of_a_numerical_conjugate():
    mdg = solo(lambda y: jnp.exp(y).sum(), mj.Reals(1))
    slope = jax.grad(lambda w: mdg.excess_cost(jnp.zeros(1), -w[None])[0])
    assert_allclose(jax.jit(jax.value_and_grad(slope))(3.0), [np.log(3), 1 / 3], rtol=1e-9)
