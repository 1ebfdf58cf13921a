import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import mirrorjax as mj
from mirrorjax.mdg import best_response
from tests.checks import decay
from tests.mdg.games import COURNOT, KEY, cournot_mdg
from tests.reference import case


def test_optimisation_arrives_at_mirror_play():
    expected, matrices = case("cournot_flow")[1], case("cournot_equilibrium")[1]
    found = best_response(cournot_mdg(1.0), COURNOT.x0, 1)
    least = expected.V_per_player[0, 1]
    assert found.history[0] > least + 1
    assert_allclose([found.cost, found.value], least, rtol=0, atol=1e-8)
    # The control is a function of time alone, so it is given no scores that could help it.
    control = jax.vmap(found.policy.control)(COURNOT.t[:3], np.zeros((3, 4)))
    assert_allclose(control, -(expected.y[:3] @ matrices.G + matrices.g)[:, 2:], rtol=0, atol=1e-4)


def test_a_long_horizon_needs_no_option():
    found = best_response(cournot_mdg(40.0), COURNOT.x0, 1)
    assert found.converged
    assert_allclose(found.cost, case("cournot_flow")[1].V_per_player[0, 1], rtol=1e-5)


def test_a_finite_game_is_solved_despite_its_kinks_or_else_is_nan(float32):
    start = np.array([0.8, 0.2, 0.4, 0.6])

    def respond(horizon):
        mdg = mj.MirrorDifferentialGame(
            mj.games.matching_pennies(), mj.Entropy(), horizon, [0.5] * 4
        )
        return best_response(mdg, np.log(start), 0)

    found = respond(2.0)
    assert found.converged
    assert_allclose(found.cost, np.sum(0.5 * np.log(0.5 / start[:2])), rtol=1e-3)
    with pytest.warns(RuntimeWarning, match="Raise `degree`"):
        found = respond(100.0)  # 16 cycles, which a polynomial of degree 32 cannot follow
    assert not found.converged
    assert np.isnan(found.cost)


def test_with_noise_the_cost_is_that_of_fresh_paths():
    # dx = u dt + dW, with a cost of (x^2 + u^2) / 2 on the way and x^2 / 2 at the end.
    mdg = mj.MirrorDifferentialGame(decay(), mj.Euclidean(), 1.0, [0.0], eps=0.5)
    found = best_response(mdg, [1.0], 0, degree=1, steps=16, key=jax.random.split(KEY, 256))
    assert found.converged
    assert_allclose(found.cost, 1, atol=0.05)  # four standard errors
    with pytest.warns(RuntimeWarning, match="number of keys"):  # one path is learnt by heart
        found = best_response(mdg, [1.0], 0, degree=1, steps=16, key=jnp.tile(KEY, 256))
    assert np.isnan(found.cost)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"player": 2}, "`player` must be an index from 0 to 1"),
        ({"scores": np.zeros((3, 4))}, "one game and one start"),
        ({"guess": lambda t, x: x[:2]}, "no arrays to optimise"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(ValueError, match=message):
        best_response(cournot_mdg(1.0), **{"scores": COURNOT.x0, "player": 0} | options)
