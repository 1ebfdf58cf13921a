import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import mirrorjax as mj
from mirrorjax.analysis import find_equilibrium
from tests.reference import bimatrix, case, cournot


def five_firms():
    """Murphy, Sherali and Soyster, Mathematical Programming 24 (1982)."""

    def cost(own, total, firm):
        unit_cost, beta = firm
        making = unit_cost * own + beta / (beta + 1) * 5 ** (-1 / beta) * own ** (1 + 1 / beta)
        return (making - own * (5000 / total) ** (1 / 1.1)).sum()

    firms = jnp.array([[10, 1.2], [8, 1.1], [6, 1.0], [4, 0.9], [2, 0.8]])
    solution = [36.932510815736, 41.818141660438, 43.706578522274, 42.659239743305, 39.178952516625]
    return mj.games.aggregative(cost, mj.Orthant(1), firms), solution


def river_basin():
    """Haurie and Krawczyk (1997), with the prices of the two shared limits as a fourth player."""
    limits = np.array([[3.25, 1.25, 4.125], [2.2915, 1.5625, 2.8125]])
    firms = np.diag([0.02, 0.1, 0.02]) + 0.01 * (1 + np.eye(3))
    matrix = np.block([[firms, limits.T], [-limits, np.zeros((2, 2))]])
    domains = [mj.Orthant(1)] * 3 + [mj.Orthant(2)]
    game = mj.games.affine(matrix, [-2.9, -2.88, -2.85, 100, 100], domains)
    return game, [21.144796015410, 16.027853447025, 2.725962700882]


def contest(values):
    return mj.games.aggregative(
        lambda own, total, value: (own - value * own / total).sum(), mj.Orthant(1), values
    )


PROBLEMS = {
    "five firms": five_firms,
    "river basin": river_basin,
    "Tullock": lambda: (contest([10.0] * 4), [1.875] * 4),
    "rock-paper-scissors": lambda: (mj.games.rock_paper_scissors(), [1 / 3] * 6),
    "idle firm": lambda: (mj.games.cournot([1], [[2]], nonnegative=True), [0]),
    "GAN": lambda: (mj.games.gaussian_gan([1, -2]), [1, -2, 0, 0]),
    "prisoner's dilemma": lambda: (bimatrix(case("mdg_boundary_equilibrium")[0]), [0, 1, 0, 1]),
}


@pytest.mark.parametrize("name", PROBLEMS)
def test_known_equilibria(name):
    game, solution = PROBLEMS[name]()
    assert_allclose(find_equilibrium(game)[: len(solution)], solution, rtol=0, atol=1e-10)


def test_cournot_reference():
    given, expected = case("cournot_equilibrium")
    assert_allclose(find_equilibrium(cournot(given)[0]), expected.ybar, rtol=1e-12)


def test_derivatives_follow_the_active_set():
    def quantities(unit_costs):
        return find_equilibrium(mj.games.cournot([10], unit_costs[:, None], nonnegative=True))

    # In the second market the dearer firm stays out, and the other is a monopolist.
    slopes = jax.jit(jax.vmap(jax.jacrev(quantities)))(jnp.array([[1.0, 2], [1, 8]]))
    assert_allclose(slopes[0], np.array([[-2, 1], [1, -2]]) / 3, atol=1e-9)
    assert_allclose(slopes[1], [[-0.5, 0], [0, 0]], atol=1e-9)


def test_derivative_of_a_mixed_equilibrium():
    def heads(prize):
        return find_equilibrium(mj.games.zero_sum(jnp.array([[prize, -1], [-1, 1]])))[0]

    assert_allclose(jax.jvp(heads, (2.0,), (1.0,)), [2 / 5, -2 / 25], rtol=1e-9)


def test_a_game_without_an_equilibrium_fails_alone():
    games = mj.games.affine([[[0.0]], [[2.0]]], [1.0], mj.Reals(1))
    assert_allclose(find_equilibrium(games), [[np.nan], [-0.5]])
    with pytest.raises(ValueError, match="No equilibrium was found"):
        mj.MirrorDifferentialGame(games[0], mj.Euclidean(), 1)
