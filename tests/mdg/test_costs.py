import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import mirrorjax as mj
from tests.mdg.games import COURNOT, Deviation, cournot_mdg, curved_mdg, finite_mdg, gan_mdg
from tests.reference import bimatrix, case


def test_stage_cost_and_costate_along_the_reference_path():
    expected, mdg = case("cournot_flow")[1], cournot_mdg()
    x, owns = expected.x, np.kron(np.eye(2), np.ones(2))
    control = mdg.policy(0, x)
    assert_allclose(mdg.stage_cost(x, control), expected.stage_cost_per_player, rtol=1e-12)
    assert_allclose(mdg.terminal_cost(x), expected.V_per_player, rtol=1e-12)
    assert_allclose(mdg.costate(x), owns * expected.costate_own_blocks[:, None], atol=1e-12)
    rates = owns * expected.costate_rate_own_blocks[:, None]
    assert_allclose(mdg.costate_rate(x), rates, atol=1e-12)
    assert_allclose(mdg.hamiltonian(x, control), 0, atol=1e-12)
    slopes = jax.jacrev(mdg.hamiltonian)(x[0], control[0], mdg.costate(x[0]))
    assert_allclose(-slopes, rates[0], atol=1e-12)


@pytest.mark.parametrize("name", ["optimal", "offset", "gain"])
def test_cournot_reference_costs(name):
    (given, outputs), mdg = case("mdg_cournot_costs"), cournot_mdg()
    policy = Deviation(mdg, given.k if name == "gain" else 1, given.d * (name == "offset"))
    path, expected = mdg.rollout(given.x0, policy), getattr(outputs, name)
    assert_allclose(path.cost, expected.J, rtol=0, atol=1e-10)
    assert_allclose(path.running, expected.running, rtol=0, atol=1e-10)
    assert_allclose(path.scores, expected.xT, rtol=0, atol=1e-10)


@pytest.mark.parametrize("name", ["optimal", "shifted", "perturbed"])
def test_boundary_reference_costs(name):
    given, outputs = case("mdg_boundary_equilibrium")
    mdg = mj.MirrorDifferentialGame(bimatrix(given), mj.Entropy(), given.T, given.ybar)
    expected = getattr(outputs, name)
    path = mdg.rollout(given.x0, Deviation(mdg, 1, expected.d))
    assert_allclose(path.cost, expected.J, rtol=0, atol=1e-10)
    assert_allclose(jax.nn.softmax(path.scores.reshape(2, 2)).ravel(), expected.yT, atol=1e-10)


def test_batches_and_times():
    expected, horizons = case("cournot_flow")[1], jnp.array([[1.0], [3.0]])
    mdg = cournot_mdg()
    batch = mj.MirrorDifferentialGame(mdg.game, mdg.mirror, horizons, mdg.equilibrium)
    path = batch.rollout(expected.x)
    assert_allclose(path.cost, [expected.V_per_player] * 2, rtol=0, atol=1e-10)
    assert_allclose(path.scores[:, 0], expected.x[2:], atol=1e-10)
    path = mdg.rollout(COURNOT.x0, times=COURNOT.t)
    assert_allclose(path.average[np.array([0, -1])], [expected.y[0], expected.time_average_y_at_3])


def test_derivatives_of_the_cost_in_a_policy_that_uses_the_time():
    mdg, push = cournot_mdg(), jnp.array([1.0, 0, 0, 0])

    def cost(size, scores):
        return mdg.cost(scores, lambda t, x: mdg.policy(t, x) + size * t * push, dt=0.01)[0]

    # J = V(x0) + size^2 T^3 / 12
    by_size, by_scores = jax.jit(jax.grad(cost, (0, 1)))(0.6, COURNOT.x0)
    assert_allclose(by_size, 0.6 * 8 / 6, rtol=1e-8)
    assert_allclose(by_scores, mdg.costate(COURNOT.x0)[0], atol=1e-8)


def test_cost_through_a_numerical_conjugate():
    mdg, start = curved_mdg(), jnp.array([2.0, -1, 0.5, 1])
    assert_allclose(mdg.cost(start, Deviation(mdg, 1, 0)), mdg.lyapunov(start), atol=1e-10)
    extra = mdg.cost(start, Deviation(mdg, [0.5, 0.5, 1, 1], 0)) - mdg.lyapunov(start)
    assert extra[0] > 0.1
    assert abs(extra[1]) < 1e-10


def test_an_infinite_cost_is_the_deviators_alone():
    mdg = gan_mdg()
    start = jnp.array([0, 0, 0.5, 1])
    costs = mdg.cost(start, Deviation(mdg, 1, [1e-6, 0, 0, 0]))
    assert_allclose(costs, [np.inf, mdg.lyapunov(start)[1]], rtol=1e-9)


def test_an_invalid_member_fails_alone():
    game = mj.games.affine([[1]], [0], mj.Reals(1))
    build = jax.vmap(lambda horizon: mj.MirrorDifferentialGame(game, mj.Euclidean(), horizon, [0]))
    with pytest.warns(RuntimeWarning, match="1 of 2 members failed"):
        assert_allclose(build(jnp.array([1.0, -1])).cost([2.0]), [[2], [np.nan]])


def test_single_precision(float32):
    game = mj.games.cournot([10], [[1], [2]])
    mdg = mj.MirrorDifferentialGame(game, mj.Euclidean(), 1)
    cost = mdg.cost([1, 4], mdg.policy)
    assert cost.dtype == jnp.float32
    assert_allclose(cost, [49 / 18, 25 / 18], rtol=1e-5)


def test_bad_arguments():
    with pytest.raises(ValueError, match="needs a `key` and a step `dt`"):
        cournot_mdg(eps=0.1).cost(COURNOT.x0)
    with pytest.raises(ValueError, match=r"`policy` must return an array of shape \(4,\)"):
        cournot_mdg().cost(COURNOT.x0, lambda t, x: x[:2])
    with pytest.raises(ValueError, match="`control` has shape"):
        cournot_mdg().stage_cost(COURNOT.x0, [1.0])
    with pytest.raises(ValueError, match="`scores` must be finite"):
        finite_mdg(mj.Entropy()).cost([-np.inf, 0, 0, 0, 0, 0])
