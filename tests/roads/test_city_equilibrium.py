"""The general solver on a city, where very many route flows give the same link flows."""

import pytest

import mirrorjax as mj
from tests.checks import close
from tests.io.data import DATA, needs_data

pytestmark = pytest.mark.optimized  # it runs for longer than it compiles


@needs_data
def test_route_flows_that_are_not_unique():
    files = (DATA / "tntp" / "SiouxFalls" / f"SiouxFalls_{part}.tntp" for part in ("net", "trips"))
    city = mj.io.read_tntp(*files)
    # A fifth of the trips, as congested as all, and still enough to try extragradient first.
    numbers = {name: getattr(city, name) for name in ("free_flow_time", "capacity", "b", "power")}
    fifth = mj.games.RoadNetwork(city.links, city.trips[::5], 5 * city.demand[::5], **numbers)
    roads = mj.wardrop(fifth, tol=1e-12)
    assert sum(roads.game.sizes) > 200
    close(roads.game.link_flows(mj.equilibrium(roads.game).strategy), roads.link_flows, 1e-3)
