"""Networks for tests, and an independent measure of the gap."""

import itertools

import numpy as np

import mirrorjax as mj
from tests.io.data import DATA


def published(name):
    folder = DATA / "tntp" / name
    return mj.io.read_tntp(*folder.glob("*_net.tntp"), *folder.glob("*_trips.tntp"))


def random_network(seed, nodes=7):
    """A ring with chords, and every awkward kind of link."""
    random = np.random.default_rng(seed)
    links = [(i, (i + 1) % nodes) for i in range(nodes)]
    links += random.integers(nodes, size=(2 * nodes, 2)).tolist()
    trips = random.permutation(list(itertools.permutations(range(nodes), 2)))[:nodes]

    def draw(*values):
        return random.choice(values, len(links))

    return mj.games.RoadNetwork(
        links,
        trips,
        10 ** random.uniform(-2, 1, len(trips)),
        draw(0, 1, 1, 2, 3.5),
        capacity=random.uniform(1, 5, len(links)),
        b=draw(0, 0.15, 1, 1),
        power=draw(0, 0.5, 1, 2, 4, 4.446, 8),
        slope=draw(0, 0, 0, 1),
        toll=draw(0, 0, 0.5),
    )


def relative_gap(network, flows):
    """By Bellman and Ford's method, after checking that the flows deliver the demand."""
    n = network
    costs = n.free_flow_time * (1 + n.b * (flows / n.capacity) ** n.power)
    costs = costs + n.slope * flows + n.toll
    (tails, heads), (origins, destinations) = np.transpose(n.links), np.transpose(n.trips)
    size = 1 + max(tails.max(), heads.max())
    np.testing.assert_allclose(
        np.bincount(heads, flows, size) - np.bincount(tails, flows, size),
        np.bincount(destinations, n.demand, size) - np.bincount(origins, n.demand, size),
        atol=1e-12 * n.demand.sum(),
    )
    least, through = 0, ~np.isin(tails, list(n.graph.terminals))
    for origin in set(origins):
        open_ = through | (tails == origin)
        distances, before = np.where(np.arange(size) == origin, 0, np.inf), None
        while not np.array_equal(distances, before):
            before = distances.copy()
            np.minimum.at(distances, heads[open_], (before[tails] + costs)[open_])
        least += n.demand[origins == origin] @ distances[destinations[origins == origin]]
    return 1 - least / (flows @ costs)
