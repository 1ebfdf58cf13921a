import jax
import numpy as np
import pytest

import mirrorjax as mj
from mirrorjax.games import RoadNetwork
from tests.io.data import DATA, needs_data
from tests.roads.networks import published, random_network, relative_gap

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def test_braess_with_and_without_the_shortcut():
    result = mj.wardrop(mj.games.braess(toll=[0, 20]), 1e-12)
    np.testing.assert_allclose(result.link_flows, [[4, 2, 2, 2, 4], [3, 3, 3, 0, 3]], atol=1e-9)
    np.testing.assert_allclose(result.total_travel_time, [6 * 92, 6 * 83])
    np.testing.assert_allclose(result.beckmann, [386, 399])
    assert result.converged.tolist() == [True, True]
    np.testing.assert_allclose(result.game.link_flows(result.strategy), result.link_flows)
    alone = mj.wardrop(mj.games.braess(toll=20), 1e-12)
    np.testing.assert_array_equal(alone.link_flows, result.link_flows[1])


def test_parallel_links_and_a_link_of_no_cost():
    links = [("home", "gate"), ("gate", "work"), ("gate", "work"), ("gate", "nowhere")]
    pigou = RoadNetwork(links, [("home", "work")], 3, [0, 1, 0, 0], slope=[0, 0, 1, 0])
    np.testing.assert_allclose(mj.wardrop(pigou, 1e-14).link_flows, [3, 2, 1, 0])
    free = mj.wardrop(pigou.replace(free_flow_time=0, slope=0))
    assert free.converged is True
    assert free.relative_gap == 0


def test_terminals_are_not_crossed():
    roads = [(1, 2), (2, 3), (1, 3)], [(1, 3), (1, 2), (2, 3)], [4, 2, 1], [1, 1, 5]
    assert mj.wardrop(RoadNetwork(*roads)).link_flows.tolist() == [6, 5, 0]
    assert mj.wardrop(RoadNetwork(*roads, terminals=[1, 2, 3])).link_flows.tolist() == [2, 1, 4]


def test_the_gap_counts_paths_that_the_game_lacks():
    two_paths = mj.games.routing(mj.games.braess().network, [[[0, 2], [1, 4]]])
    assert two_paths.gap([3, 3]) == 0
    np.testing.assert_allclose(mj.wardrop(two_paths, 1e-12).link_flows, [4, 2, 2, 2, 4])


@pytest.mark.parametrize("seed", range(25))
def test_random_networks(seed):
    network = random_network(seed)
    result = mj.wardrop(network, 1e-9)
    assert result.converged
    assert relative_gap(network, result.link_flows) == pytest.approx(result.relative_gap, abs=1e-13)


def test_stopping_early_is_reported():
    network = random_network(0)
    with pytest.warns(RuntimeWarning, match="stopped at a relative gap"):
        result = mj.wardrop(network, 1e-12, max_iterations=1)
    assert result.converged is False
    assert relative_gap(network, result.link_flows) == pytest.approx(result.relative_gap)
    assert result.relative_gap > 1e-6


def test_refusals():
    network = mj.games.braess().network
    for call, message in [
        (lambda: mj.wardrop("net.tntp"), "must be a `mj.games.RoadNetwork`"),
        (lambda: mj.wardrop(network, 0), "`tol` must be"),
        (lambda: mj.wardrop(network.replace(toll=-1)), "less than nothing"),
        (lambda: mj.wardrop(network.replace(capacity=1e-200)), "overflow"),
        (lambda: jax.jit(mj.wardrop)(network), "cannot follow"),
        (lambda: mj.wardrop(jax.jit(lambda x: network.replace(demand=x))(-1.0)), "`demand` must"),
        (lambda: mj.wardrop(RoadNetwork([(1, 2)], [(2, 1)], 1, 1)), "No path leads from 2 to 1"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


@needs_data
@pytest.mark.parametrize(
    ("name", "links", "trips", "beckmann"),
    [
        ("Braess-Example", 5, 1, 386.00000008),
        ("SiouxFalls", 76, 528, 4231335.28710744),
        ("Anaheim", 914, 1406, 1286032.17109603),
        ("Barcelona", 2522, 7922, 1265654.92203177),
    ],
)
def test_published_networks_in_float32_mode(float32, name, links, trips, beckmann):
    network = published(name)
    assert (len(network.links), len(network.trips)) == (links, trips)
    result = mj.wardrop(network, 1e-10)
    assert result.converged
    assert relative_gap(network, result.link_flows) == pytest.approx(result.relative_gap, abs=1e-13)
    assert result.beckmann == pytest.approx(beckmann, rel=1e-12)
    for path in (DATA / "tntp" / name).glob("*_flow.tntp"):
        _, _, flows, times = np.loadtxt(path, skiprows=1).T
        np.testing.assert_allclose(result.link_times, times, rtol=1e-5)
        unique = network.b > 0
        np.testing.assert_allclose(result.link_flows[unique], flows[unique], atol=0.5)
    # The game itself computes in float32.
    np.testing.assert_allclose(result.game.link_times(result.strategy), result.link_times, 2e-5)
    assert result.game.potential(result.strategy) == pytest.approx(beckmann, rel=1e-5)
