import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import solve_ivp

import mirrorjax as mj
from tests.mdg.games import COURNOT, cournot_mdg, curved_mdg, finite_mdg, gan_mdg
from tests.reference import case


def assert_form(form, quadratic, linear, constant):
    expected = np.block([[quadratic, linear[:, None]], [linear, 2 * constant]])
    assert_allclose(form, expected, rtol=0, atol=1e-10)


def test_reference_matrices():
    (given, expected), mdg = case("cournot_lq_matrices"), cournot_mdg()
    game = mdg.linear_quadratic()
    for i, player in enumerate(expected.players):
        own = slice(2 * i, 2 * i + 2)
        assert_form(game.state_weight[i], player.Qm, player.l, player.k)
        assert_form(game.terminal_weight[i], player.PT, player.sT, player.wT)
        assert_allclose(game.cross_weight[:, own], np.vstack([player.N, player.r]), atol=1e-12)
        assert_allclose(game.control_weight[own, own], player.R, atol=1e-12)
    assert_allclose(mdg.stage_cost(given.x, given.u), expected.stage_cost, rtol=1e-12)


@pytest.mark.parametrize("name", ["riccati_mirror_terminal", "riccati_doubled_terminal"])
def test_reference_solutions(name):
    given, expected = case(name)
    solution = cournot_mdg(1.0).linear_quadratic().solve(0.0, given.terminal_scale)
    assert_allclose(solution.gain, np.column_stack([expected.L, expected.m]), rtol=0, atol=1e-10)
    for i in range(2):
        assert_form(solution.forms[i], expected.P[i], expected.s[i], expected.w[i])
    assert_allclose(solution.value(given.x0), expected.value, rtol=0, atol=1e-10)


def test_playing_the_solution_reaches_the_reference_state():
    given, expected = case("riccati_doubled_terminal")
    game = cournot_mdg(1.0).linear_quadratic()

    def control(t, x):
        return game.solve(float(t), given.terminal_scale).policy(x)

    path = solve_ivp(control, (0, 1), given.x0, "DOP853", rtol=1e-11, atol=1e-11)
    assert_allclose(path.y[:, -1], expected.xT, rtol=0, atol=1e-9)


def test_noise_adds_the_time_term():
    given, expected = case("stochastic_cournot_ou")
    solution = cournot_mdg(3.0, given.eps).linear_quadratic().solve(0.0, 1.0)
    assert_allclose(solution.value(given.x0), expected.expected_J, rtol=0, atol=1e-10)


def test_a_long_horizon_forgets_the_terminal_cost():
    mdg = cournot_mdg(20.0)
    solutions = mdg.linear_quadratic().solve(terminal_scale=[0, 0.5, 2])
    assert_allclose(solutions.policy(COURNOT.x0), [mdg.policy(0, COURNOT.x0)] * 3, atol=1e-8)


def test_unequal_players_with_their_own_functions():
    costs = [
        lambda a, b: a @ a + a[0] * (b.sum() - 1),
        lambda a, b: b @ b + b[0] * b[1] - a[0] * b[1],
    ]
    game = mj.games.continuous(costs, [mj.Reals(1), mj.Reals(2)])
    mirror = mj.Regularizer(lambda y: y @ y + y.sum() ** 2 / 2 + y[0])
    mdg = mj.MirrorDifferentialGame(game, mirror, 2, np.array([3, -1, 2]) / 7, eps=0.2)
    x = np.array([1.0, -2, 0.5])
    solution = mdg.linear_quadratic().solve(0.5)
    assert_allclose(solution.value(x), mdg.value(0.5, x), rtol=1e-10)
    assert_allclose(solution.policy(x), mdg.policy(0.5, x), rtol=1e-10)


def test_games_without_the_form_are_refused():
    gan = gan_mdg()
    refused = {"affine": curved_mdg(), "`mj.Reals`": finite_mdg(mj.Entropy()), "convex": gan}
    for message, mdg in refused.items():
        with pytest.raises(ValueError, match=message):
            mdg.linear_quadratic()
    assert np.isnan(jax.jit(lambda mdg: mdg.linear_quadratic().control_weight)(gan)).all()
    with pytest.raises(ValueError, match="`horizon - t` must"):
        cournot_mdg().linear_quadratic().solve(3.0)
