import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import mirrorjax as mj
from tests.mdg.games import COURNOT, KEY, cournot_mdg, curved_mdg, finite_mdg
from tests.reference import case

GAMES = {
    "Cournot": lambda eps: cournot_mdg(eps=eps),
    "curved": curved_mdg,
    "entropy": lambda eps: finite_mdg(mj.Entropy(), eps),
    "Tsallis": lambda eps: finite_mdg(mj.Tsallis(0.5), eps),
}


def test_lyapunov_and_value():
    expected, mdg = case("cournot_flow")[1], cournot_mdg(eps=0.1)
    assert_allclose(mdg.lyapunov(expected.x), expected.V_per_player, rtol=1e-12)
    assert_allclose(mdg.value(0.5, expected.x), expected.V_per_player + 0.1 * 2 * 1.5, rtol=1e-12)


@pytest.mark.parametrize("eps", [0.0, 0.3])
@pytest.mark.parametrize("name", GAMES)
def test_residual_vanishes_on_random_states(name, eps):
    mdg = GAMES[name](eps)
    random = np.random.default_rng(0)
    scores = 2 * random.normal(size=(10_000, sum(mdg.game.sizes)))
    assert np.abs(mdg.hjb_residual(random.uniform(size=10_000), scores)).max() < 1e-9


def test_residual_of_any_candidate_is_the_least_hamiltonian():
    mdg, given = cournot_mdg(eps=0.1), COURNOT
    random = np.random.default_rng(1)
    forms, x = random.normal(size=(2, 4, 4)), given.x0
    forms, ybar = forms + forms.mT, np.asarray(mdg.equilibrium).reshape(2, 2)
    found = mdg.hjb_residual(0.7, x, lambda t, x: jnp.exp(t) * (forms @ x @ x) / 2)

    # By hand: psi_i = |y_i|^2 + <b_i, y_i>, whose conjugate is |w - b_i|^2 / 4.
    forms = np.exp(0.7) * forms
    y = np.stack([np.linalg.solve(given.A1, x[:2]), np.linalg.solve(given.A2, x[2:])])
    linear, slopes = y[::-1] + np.stack([given.p1, given.p2]) - given.M, forms @ x
    controls = -linear - 2 * (ybar + np.stack([slopes[0, :2], slopes[1, 2:]]))
    stage = (y * (y + linear) + (controls + linear) ** 2 / 4 + controls * ybar).sum(1)
    spread = [0.1 * (np.vdot(given.A1, P[:2, :2]) + np.vdot(given.A2, P[2:, 2:])) for P in forms]
    assert_allclose(found, slopes @ x / 2 + stage + slopes @ controls.ravel() + spread, rtol=1e-12)


def test_a_slope_that_points_outside_the_domain_gives_minus_infinity():
    mdg = finite_mdg(mj.Entropy())
    scores = [5.0, 0, 0, 0.1, 0, 0]
    first, second = mdg.hjb_residual(0, scores, lambda t, x: 1.5 * mdg.lyapunov(x))
    assert first == -np.inf
    assert np.isfinite(second)


def test_members_of_a_batch_are_their_own():
    levels, scores = jnp.array([0.1, 0.2]), jax.random.normal(KEY, (3, 1, 6))
    mdg = finite_mdg(mj.Entropy(), levels)
    assert mdg.batch_shape == (2,)
    noise_term = mdg.value(0.5, scores) - mdg.lyapunov(scores)
    # A simplex of three actions has two dimensions.
    assert_allclose(noise_term, np.broadcast_to(levels[:, None] * 2 * 1.5, (3, 2, 2)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"horizon": -1}, "`horizon`"),
        ({"eps": -0.1}, "`eps`"),
        ({"equilibrium": [1, 1, 1, 1]}, "`equilibrium` is outside"),
        ({"mirror": mj.Euclidean(), "eps": 0.1}, "Hessian noise is not available"),
    ],
)
def test_bad_arguments(options, message):
    options = {"mirror": mj.Entropy(), "horizon": 1, "equilibrium": [0.5] * 4} | options
    with pytest.raises(ValueError, match=message):
        mj.MirrorDifferentialGame(mj.games.matching_pennies(), **options)
