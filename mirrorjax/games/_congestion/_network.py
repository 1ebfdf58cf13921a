"""Road networks: what each link costs, and who wants to travel."""

import math
from collections.abc import Hashable, Iterable
from typing import Any, final

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from mirrorjax._arrays import Numbers, as_float, check_axes, is_traced, require
from mirrorjax.batching import AbstractBatched, assemble, batch_shape, leading
from mirrorjax.games._congestion._graph import Pair, RoadGraph, as_graph

_NONNEGATIVE = "finite and not negative", lambda xp, x: (xp.isfinite(x) & (x >= 0)).all(-1)
_RULES = {
    "demand": ("positive and finite", lambda xp, x: (xp.isfinite(x) & (x > 0)).all(-1)),
    "free_flow_time": _NONNEGATIVE,
    "capacity": ("positive", lambda xp, x: (x > 0).all(-1)),
    "b": _NONNEGATIVE,
    "power": _NONNEGATIVE,
    "slope": _NONNEGATIVE,
    "toll": ("finite", lambda xp, x: xp.isfinite(x).all(-1)),
}
_SMALLEST_B = 1e-8
_LARGEST_STRETCH = 1e20


@final
class RoadNetwork(AbstractBatched):
    """One-way links whose travel times grow with their flows, and the demand for trips.

    At flow `x` a link takes `free_flow_time (1 + b (x / capacity)^power) + slope x`, and costs that
    time plus its `toll`.

    Args:
        links: Pairs `(tail, head)` of nodes, which are numbers or names. Links may be parallel.
        trips: Pairs `(origin, destination)`.
        demand: `(..., trips)`, or one number for all. Further leading axes are batch axes.
        free_flow_time: `(..., links)` or one number, like each of the other numbers.
        terminals: Nodes that may begin or end a path, but not be crossed.

    Numbers that are not JAX arrays are kept by NumPy, and so keep their precision in JAX's float32
    mode. A `b` below 1e-8, which float32 might lose, is stored as the same curve with `b = 1` and a
    larger capacity.
    """

    marker: Array
    demand: Float[Array, "*batch trips"]
    free_flow_time: Float[Array, "*batch links"]
    capacity: Float[Array, "*batch links"]
    b: Float[Array, "*batch links"]
    power: Float[Array, "*batch links"]
    slope: Float[Array, "*batch links"]
    toll: Float[Array, "*batch links"]
    graph: RoadGraph = eqx.field(static=True)

    def __init__(
        self,
        links: Iterable[Any],
        trips: Iterable[Any],
        demand: Numbers,
        free_flow_time: Numbers,
        *,
        capacity: Numbers = math.inf,
        b: Numbers = 0.15,
        power: Numbers = 4,
        slope: Numbers = 0,
        toll: Numbers = 0,
        terminals: Iterable[Hashable] = (),
    ) -> None:
        self.graph = as_graph(links, trips, terminals)
        given = demand, free_flow_time, capacity, b, power, slope, toll
        numbers = {
            name: _one_each(value, name, self.graph)
            for name, value in zip(_RULES, given, strict=True)
        }
        checks = [
            require(holds, numbers[name], message=f"`{name}` must be {rule}.")
            for name, (rule, holds) in _RULES.items()
        ]
        batch = batch_shape(**{name: leading(x, 1) for name, x in numbers.items()})
        with jax.ensure_compile_time_eval():
            numbers |= _balanced(numbers["b"], numbers["capacity"], numbers["power"])
            for name, x in numbers.items():
                setattr(self, name, _namespace(x).broadcast_to(x, (*batch, x.shape[-1])))
        self.marker, _ = assemble(*checks, demand=leading(self.demand, 1))

    @property
    def links(self) -> tuple[Pair, ...]:
        """Each link's tail and head."""
        return self.graph.links

    @property
    def trips(self) -> tuple[Pair, ...]:
        """Each trip's origin and destination."""
        return self.graph.trips

    def replace(self, **numbers: Numbers) -> "RoadNetwork":
        """The same roads with other numbers: `network.replace(demand=2 * network.demand)`."""
        if unknown := numbers.keys() - _RULES.keys():
            raise ValueError(f"`{min(unknown)}` is not one of a network's {', '.join(_RULES)}.")
        numbers = {name: getattr(self, name) for name in _RULES} | numbers
        return RoadNetwork(self.links, self.trips, terminals=self.graph.terminals, **numbers)

    def __repr__(self) -> str:
        batch = f", batch_shape={self.batch_shape}" if self.batch_shape else ""
        return f"RoadNetwork({len(self.links)} links, {len(self.trips)} trips{batch})"


def travel_times(xp: Any, network: RoadNetwork, flows: Any) -> Any:
    """Each link's time, by NumPy or `jax.numpy` (`xp`)."""
    return network.free_flow_time + _delay(xp, network, flows) + network.slope * flows


def beckmann(xp: Any, network: RoadNetwork, flows: Any) -> Any:
    """The sum of the integrals of the links' costs, by NumPy or `jax.numpy` (`xp`)."""
    growth = _delay(xp, network, flows) / (network.power + 1) + network.slope * flows / 2
    return (flows * (network.free_flow_time + network.toll + growth)).sum(-1)


def _delay(xp: Any, network: RoadNetwork, flows: Any) -> Any:
    ratio, power = flows / network.capacity, network.power
    # On an empty link the rule for powers gives NaN derivatives, even where they exist. Solvers
    # also try negative flows, and the time must not rise there.
    general = (ratio > 0) | ((ratio == 0) & (power > 0) & (power < 1))
    near_zero = (power == 0) + ratio * ((power == 1) + (power == 2) * xp.abs(ratio))
    raised = xp.where(general, xp.where(general, ratio, 1) ** power, near_zero)
    return network.free_flow_time * network.b * raised


def _namespace(*arrays: Any) -> Any:
    return jnp if any(isinstance(x, jax.Array) for x in arrays) else np


def _one_each(value: Any, name: str, graph: RoadGraph) -> Any:
    """`value` with one number for each trip or link along its last axis."""
    kind, count = ("trip", len(graph.trips)) if name == "demand" else ("link", len(graph.links))
    array = as_float(value, name)
    if not isinstance(value, jax.Array) and not is_traced(value):
        array = np.array(value)
        array = array if array.dtype.kind == "f" else array.astype(float)
    if array.ndim == 0:
        with jax.ensure_compile_time_eval():
            array = _namespace(array).broadcast_to(array, (count,))
    check_axes(array, name, count, meaning=f"({count},), one for each {kind}")  # type: ignore
    return array


def _balanced(b: Any, capacity: Any, power: Any) -> dict[str, Any]:
    """Move a tiny `b` into the capacity, where neither it nor a flow's power leaves float32."""
    if is_traced(b):
        return {}
    b, xp = np.asarray(b), _namespace(power)
    tiny = (b > 0) & (b < _SMALLEST_B)
    if not tiny.any():
        return {}
    log_b = np.log(np.where(tiny, b, 1))
    log_stretch = xp.minimum(-log_b / xp.maximum(power, 1), math.log(_LARGEST_STRETCH))
    return {
        "b": xp.where(tiny, xp.exp(log_b + power * log_stretch), b),
        "capacity": capacity * xp.exp(log_stretch),
    }
