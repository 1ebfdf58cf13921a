import jax
import jax.numpy as jnp
import numpy as np
import pytest

import mirrorjax as mj
from mirrorjax.games import RoadNetwork, braess, routing
from tests.io.data import needs_data
from tests.roads.networks import published, random_network

NUMBERS = "demand", "free_flow_time", "capacity", "b", "power", "slope", "toll"


def test_braess_by_hand():
    game = braess(toll=1)
    assert game.paths == (((0, 2), (0, 3, 4), (1, 4)),)
    assert game.action_names == (("start-a-end", "start-a-b-end", "start-b-end"),)
    y = [1, 2, 3]
    np.testing.assert_allclose(game.link_flows(y), [3, 3, 1, 2, 5])
    np.testing.assert_allclose(game.link_times(y), [30, 53, 51, 12, 50])
    np.testing.assert_allclose(game.pseudogradient(y), [81, 93, 103])
    np.testing.assert_allclose(game.costs(y), [576])
    np.testing.assert_allclose([game.total_travel_time(y), game.gap(y)], [574, 576 - 6 * 81])


def test_flow_and_play_reach_the_equilibria_of_a_batch():
    games, expected = braess(toll=[0, 6.5, 20]), [[2, 2, 2], [2.5, 1, 2.5], [3, 0, 3]]
    flown = mj.flow(games, mj.Entropy(), None, 20.0)
    played = mj.play(games, mj.Euclidean(), None, 500, step_size=0.02)
    np.testing.assert_allclose([flown.strategies, played.strategies], [expected] * 2, atol=1e-5)


def test_a_toll_tuned_through_the_equilibrium_removes_the_paradox():
    @jax.jit
    @jax.value_and_grad
    def mean_time(toll):
        game = braess(toll=toll)
        return game.total_travel_time(mj.equilibrium(game).strategy) / 6

    # With z = (13 - toll) / 6.5 on the shortcut, the total time is 498 + 14 z + 6.5 z^2.
    toll = jnp.zeros(())
    np.testing.assert_allclose(mean_time(toll), [92, -(14 + 26) / 6.5 / 6])
    for _ in range(20):
        toll -= 2 * mean_time(toll)[1]
    np.testing.assert_allclose(mean_time(toll), [83, 0], atol=1e-9)
    assert 13 < toll < 14
    np.testing.assert_allclose(mj.wardrop(braess(toll=toll)).link_flows, [3, 3, 3, 0, 3], atol=1e-4)


@pytest.mark.parametrize("empty_links", [0, 2000], ids=["dense", "sparse"])
def test_path_costs_are_the_gradient_of_beckmanns_objective(empty_links):
    base = random_network(1, nodes=4)
    numbers = {x: np.pad(getattr(base, x), (0, empty_links), "edge") for x in NUMBERS[1:]}
    network = RoadNetwork(
        [*base.links, *[(8, 9)] * empty_links], base.trips, base.demand, **numbers
    )
    game = routing(network)
    np.testing.assert_array_equal(game.network.demand, base.demand)
    y = np.concatenate([np.full(n, x / n) for n, x in zip(game.sizes, base.demand, strict=True)])
    uses = np.array([np.isin(range(len(base.links)), x) for own in game.paths for x in own])
    flows = y @ uses
    times = base.free_flow_time * (1 + base.b * (flows / base.capacity) ** base.power)
    expected = uses @ (times + base.slope * flows + base.toll)
    np.testing.assert_allclose(game.pseudogradient(y), expected)
    np.testing.assert_allclose(jax.grad(game.potential)(y), expected)


def test_every_number_of_a_network_is_differentiable():
    game = routing(random_network(1, nodes=4))
    network, y = game.network, game.sample(jax.random.key(0))

    @jax.jit
    def gap(network):
        moved = routing(network, game.paths)
        return moved.gap(y * jnp.repeat(network.demand / game.network.demand, np.array(game.sizes)))

    gradient = jax.grad(gap)(network)
    for name in NUMBERS:
        value = getattr(network, name)
        up, down = (gap(network.replace(**{name: value * (1 + h)})) for h in (1e-6, -1e-6))
        np.testing.assert_allclose(getattr(gradient, name) @ value, (up - down) / 2e-6, 1e-6)


def test_derivatives_on_an_empty_link():
    powers = [0, 1, 2, 2.5, 4]
    game = routing(RoadNetwork([(0, 1)] * 5, [(0, 1)], 1, 1, capacity=1, b=1, power=powers))
    slopes = jax.grad(lambda y: game.pseudogradient(y).sum())
    np.testing.assert_array_equal(game.pseudogradient(jnp.zeros(5)), [2, 1, 1, 1, 1])
    np.testing.assert_array_equal(slopes(jnp.zeros(5)), [0, 1, 0, 0, 0])
    np.testing.assert_array_equal(jnp.diag(jax.jacfwd(slopes)(jnp.zeros(5))), [0, 0, 2, 0, 0])


def test_a_tiny_b_survives_float32(float32):
    game = routing(RoadNetwork([(0, 1)], [(0, 1)], 2e4, 1, capacity=1, b=4e-71, power=16.83))
    np.testing.assert_allclose(game.link_times([2e4]), [1 + 4e-71 * 2e4**16.83], rtol=1e-5)


def test_a_bad_member_fails_alone_under_vmap():
    games = jax.vmap(lambda demand: braess().replace(demand=demand))(jnp.array([6.0, -1.0]))
    np.testing.assert_allclose(games.pseudogradient([2, 2, 2]), [[92] * 3, [np.nan] * 3])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda n: RoadNetwork([1, 2], [(1, 2)], 1, 1), "`links` must list"),
        (lambda n: RoadNetwork([(1, 2)], [(1, 3)], 1, 1), "two different nodes"),
        (lambda n: RoadNetwork([(1, 2)], [(1, 2)], 1, 1, terminals=[0]), "no link touches"),
        (lambda n: n.replace(demand=0), "`demand` must be positive"),
        (lambda n: n.replace(capacity=np.nan), "`capacity` must be positive"),
        (lambda n: n.replace(toll=[1, 2]), r"\(5,\), one for each link"),
        (lambda n: n.replace(tolls=1), "`tolls` is not one of"),
        (lambda n: routing(n, [[[0, 4]]]), "must lead from 'start' to 'end'"),
        (lambda n: routing(n, [[[]]]), "must lead from"),
        (lambda n: routing(n, [[[0, 5]]]), "indices from 0 to 4"),
        (lambda n: routing(n, [[[0, 2]]] * 2), "each of the 1 trips"),
        (lambda n: routing(RoadNetwork([(1, 2)], [(2, 1)], 1, 1)), "No path leads"),
        (lambda n: routing(random_network(0, nodes=60)), "too many paths"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call(braess().network)


@needs_data
def test_sioux_falls_plays_with_its_demand_varied_under_vmap():
    network = published("SiouxFalls")
    result = mj.wardrop(network)

    def end(scale):
        game = result.game.replace(demand=scale * network.demand)
        return game.potential(mj.play(game, mj.Entropy(), None, 3000, step_size=0.02).strategies)

    lighter = mj.wardrop(network.replace(demand=0.9 * network.demand))
    potentials = jax.vmap(end)(jnp.array([0.9, 1.0]))
    np.testing.assert_allclose(potentials, [lighter.beckmann, result.beckmann], rtol=1e-4)
