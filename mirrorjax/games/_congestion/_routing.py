"""Selfish routing on a fixed set of paths."""

import functools
from typing import final

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from mirrorjax._arrays import Numbers, as_float
from mirrorjax.batching import map_arrays
from mirrorjax.domains import Scalar, Space, Vector
from mirrorjax.games._congestion._base import AbstractNonatomicGame, Loads, masses_of, simplices
from mirrorjax.games._congestion._graph import Path, RoadGraph
from mirrorjax.games._congestion._incidence import Actions, Incidence, as_incidence
from mirrorjax.games._congestion._network import RoadNetwork, beckmann, travel_times


@final
class RoutingGame(AbstractNonatomicGame):
    """Built by `routing`. Each trip is a player, whose strategy is the flows on its paths."""

    marker: Array
    space: Space
    roads: RoadNetwork
    """The network without its demand, which is held once: as the masses of the simplices."""
    incidence: Incidence = eqx.field(static=True)

    @property
    def network(self) -> RoadNetwork:
        """The roads and their demand."""
        return eqx.tree_at(
            lambda x: x.demand, self.roads, masses_of(self.space), is_leaf=lambda x: x is None
        )

    @property
    def paths(self) -> tuple[tuple[Path, ...], ...]:
        """For each trip its paths, each the indices of its links."""
        return self.incidence.actions

    @property
    def player_names(self) -> tuple[str, ...]:
        return tuple(f"{origin} to {destination}" for origin, destination in self.roads.trips)

    @property
    def action_names(self) -> tuple[tuple[str, ...], ...]:
        return _path_names(self.roads.graph, self.incidence)

    def replace(self, **numbers: Numbers) -> "RoutingGame":
        """The game on the same paths, with other numbers as in `RoadNetwork.replace`."""
        return _on_paths(self.network.replace(**numbers), self.incidence)

    def link_flows(self, y: Numbers) -> Float[Array, "... links"]:
        """The flow on each link."""
        return self.loads(y)

    def link_times(self, y: Numbers) -> Float[Array, "... links"]:
        """The time that each link takes, without its toll."""
        return self._evaluate(_link_times, y)

    def total_travel_time(self, y: Numbers) -> Float[Array, "..."]:
        """The time that all travellers spend together, without tolls."""
        return self._evaluate(_total_travel_time, y)

    def resource_costs(self, loads: Loads) -> Loads:
        return travel_times(jnp, self.roads, loads) + self.roads.toll

    def own_potential(self, profile: Vector) -> Scalar:
        return beckmann(jnp, self.roads, self.incidence.loads(profile))


def routing(
    network: RoadNetwork, paths: Actions | None = None, *, toll: Numbers | None = None
) -> RoutingGame:
    """The game in which the travellers of each trip choose among its paths.

    `paths` lists for each trip its paths, each the indices of its links in order. The default is
    every path, up to 10,000 in all; `mj.wardrop` finds those that matter in a larger network.
    `toll`, of shape `(..., links)`, replaces the network's.
    """
    if not isinstance(network, RoadNetwork):
        raise ValueError(
            "`network` must be a `mj.games.RoadNetwork`, as `mj.io.read_tntp` gives, not "
            f"{network!r:.80}."
        )
    paths = network.graph.all_paths() if paths is None else paths
    incidence = as_incidence(paths, len(network.links), "paths")
    network.graph.check_paths(incidence.actions)
    return _on_paths(network if toll is None else network.replace(toll=toll), incidence)


def braess(demand: Numbers = 6, toll: Numbers = 0) -> RoutingGame:
    """Braess's network (1968), in which a shortcut makes everyone's trip take 92 instead of 83.

    The paths are the upper road, the shortcut and the lower road, and `toll` is charged on the
    shortcut. Axes of both numbers are batch axes.
    """
    links = [("start", "a"), ("start", "b"), ("a", "end"), ("a", "b"), ("b", "end")]
    with jax.ensure_compile_time_eval():
        demand = as_float(demand, "demand")[..., None]
        toll = as_float(toll, "toll")[..., None] * np.array([x == ("a", "b") for x in links])
    times, slopes = [0, 50, 50, 10, 0], [10, 1, 1, 1, 10]
    return routing(RoadNetwork(links, [("start", "end")], demand, times, slope=slopes, toll=toll))


def _on_paths(network: RoadNetwork, incidence: Incidence) -> RoutingGame:
    with jax.ensure_compile_time_eval():
        space = simplices(incidence.sizes, network.demand)
        roads = map_arrays(jnp.asarray, eqx.tree_at(lambda x: x.demand, network, None))
    return RoutingGame(marker=network.marker, space=space, roads=roads, incidence=incidence)


def _link_times(game: RoutingGame, profile: Vector) -> Loads:
    return travel_times(jnp, game.roads, game.incidence.loads(profile))


def _total_travel_time(game: RoutingGame, profile: Vector) -> Scalar:
    return (game.incidence.loads(profile) * _link_times(game, profile)).sum()


@functools.lru_cache(maxsize=8)
def _path_names(graph: RoadGraph, incidence: Incidence) -> tuple[tuple[str, ...], ...]:
    return tuple(
        tuple("-".join(map(str, graph.nodes_on(path))) for path in own) for own in incidence.actions
    )
