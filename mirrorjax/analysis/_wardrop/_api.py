"""The user equilibrium of a road network."""

import dataclasses
import itertools
import warnings
from typing import Any, final

import numpy as np

from mirrorjax._arrays import as_count, is_traced
from mirrorjax.batching import map_arrays
from mirrorjax.games import RoadNetwork, RoutingGame, beckmann, routing, travel_times

_SMALLEST_GAP = 1e-14


@final
@dataclasses.dataclass(frozen=True)
class WardropEquilibrium:
    """What `wardrop` found, in NumPy's float64. Leading axes are the network's batch axes."""

    link_flows: np.ndarray
    """The flow on each link, in the network's order."""
    link_times: np.ndarray
    """The time that each link takes, without its toll."""
    relative_gap: Any
    """The share of the total cost that would be saved on the shortest of all paths."""
    converged: Any
    """Whether the relative gap is at most `tol`."""
    beckmann: Any
    """The sum of the integrals of the links' costs, which the equilibrium minimises."""
    total_travel_time: Any
    """The time that all travellers spend together, without tolls."""
    iterations: Any
    """How many times paths were added and play resumed."""
    game: RoutingGame
    """The routing game on all the paths that were found."""
    strategy: np.ndarray
    """The flow on each of those paths: a profile of `game`."""

    def __repr__(self) -> str:
        names = "converged", "relative_gap", "beckmann", "total_travel_time"
        shown = (f"{x}={np.array2string(np.array(getattr(self, x)), threshold=8)}" for x in names)
        return (
            f"WardropEquilibrium({self.link_flows.shape[-1]} links, {self.strategy.shape[-1]} "
            f"paths, {', '.join(shown)})"
        )


def wardrop(
    network: RoadNetwork | RoutingGame, tol: float = 1e-6, *, max_iterations: int = 1000
) -> WardropEquilibrium:
    """The flows at which no traveller has a cheaper path, to a relative gap of `tol`.

    Mirror play moves flow among the paths found so far, and each iteration adds those that have
    become the shortest. The gap is always measured against all paths, also where `network` is given
    as a routing game. The work is done in float64 whatever JAX's mode, and outside JAX: for
    derivatives, pass `.game.replace(...)` to `mj.quantal_response`, or to `mj.equilibrium` if its
    path flows are unique. The members of a batch are solved in turn; `.game` has the paths of all.
    """
    from mirrorjax.analysis._wardrop._assignment import assign  # imports SciPy

    exact, network = _as_networks(network)
    if not isinstance(tol, int | float | np.floating) or not tol >= _SMALLEST_GAP:
        raise ValueError(
            f"`tol` must be a number of at least {_SMALLEST_GAP}, since rounding hides smaller "
            f"gaps, not {tol!r:.80}."
        )
    max_iterations, batch = as_count(max_iterations, "max_iterations"), network.batch_shape
    with np.errstate(over="ignore", invalid="ignore"):
        members = [
            assign(map_arrays(lambda x, i=i: x[i], exact), tol, max_iterations)
            for i in np.ndindex(batch)
        ]

    def stack(values: list[Any]) -> Any:
        return np.reshape(values, (*batch, *np.shape(values[0])))[()]

    routes = sorted({route for member in members for route in member.path_flows})
    paths = [[path for _, path in own] for _, own in itertools.groupby(routes, lambda x: x[0])]
    flows, gaps = stack([x.link_flows for x in members]), stack([x.relative_gap for x in members])
    if not np.all(gaps <= tol):
        message = f"`wardrop` stopped at a relative gap of {np.max(gaps):.2g}, above {tol=:g}."
        spent = any(x.iterations == max_iterations for x in members)
        fix = "Raise `max_iterations`." if spent else "It had stopped falling: raise `tol`."
        warnings.warn(f"{message} {fix}", RuntimeWarning, stacklevel=2)
    times = travel_times(np, exact, flows)
    return WardropEquilibrium(
        link_flows=flows,
        link_times=times,
        relative_gap=gaps,
        converged=gaps <= tol if batch else bool(gaps <= tol),
        beckmann=beckmann(np, exact, flows),
        total_travel_time=(flows * times).sum(-1),
        iterations=stack([x.iterations for x in members]),
        game=routing(network, paths),
        strategy=stack([[x.path_flows.get(route, 0.0) for route in routes] for x in members]),
    )


def _as_networks(network: Any) -> tuple[RoadNetwork, RoadNetwork]:
    """The checked network in NumPy's float64, and as it was given."""
    network = network.network if isinstance(network, RoutingGame) else network
    if not isinstance(network, RoadNetwork):
        raise ValueError(
            "`network` must be a `mj.games.RoadNetwork`, as `mj.io.read_tntp` gives, or a routing "
            f"game, not {network!r:.80}."
        )
    if is_traced(network):
        raise ValueError(
            "`wardrop` searches for paths, which `jit`, `vmap` and `grad` cannot follow. Call it "
            "outside them, and inside give `result.game.replace(...)` to `mj.quantal_response`, "
            "or to `mj.equilibrium` if its path flows are unique."
        )
    # Building it again checks numbers that were traced, or changed by an optimizer.
    exact = map_arrays(lambda x: np.asarray(x, float), network).replace()  # type: ignore
    if np.any(travel_times(np, exact, 0.0) + exact.toll < 0):
        raise ValueError(
            "A negative `toll` makes a link cost less than nothing, and then shortest paths cannot "
            "be found. Raise it, or use `mj.equilibrium(mj.games.routing(network, paths))`."
        )
    return map_arrays(np.asarray, exact), network  # type: ignore
