"""What a run keeps.

Totals and watches see every step, in memory that does not grow with the steps.
"""

import dataclasses
import difflib
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, final

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, PyTree

from mirrorjax._arrays import unknown_slope
from mirrorjax._functions import as_function, call, expect_shape
from mirrorjax.batching import hoist
from mirrorjax.domains import Scalar, Vector
from mirrorjax.dynamics._rounding import Lost, add_compensated
from mirrorjax.dynamics._state import Snapshot, State
from mirrorjax.games import gap, own_costs, residual

Requests = Sequence[str | Mapping[str, Any]]


@final
class FirstTime(eqx.Module):
    """A record of the first time at which `predicate(state)` holds; `inf` until it does."""

    predicate: Callable[[State], Bool[Array, ""]]

    def __init__(self, predicate: Callable[[State], Any]) -> None:
        self.predicate = as_function(predicate, "predicate")

    def __call__(self, state: State) -> Scalar:
        holds = expect_shape(call(self.predicate, state, params=None), (), "predicate")
        return jnp.where(holds, state.time, jnp.inf)


class Memory(NamedTuple):
    """What one member's records carry from step to step."""

    totals: dict[str, Vector]
    lost: dict[str, Vector]  # what rounding has dropped from the totals
    least: dict[str, Scalar]

    def add(self, increments: dict[str, Vector]) -> "Memory":
        """Add to the totals by compensated summation, which keeps long float32 runs accurate."""
        totals, lost = dict(self.totals), dict(self.lost)
        for name, increment in increments.items():
            totals[name], lost[name] = add_compensated(totals[name], lost[name], increment)
        return Memory(totals, lost, self.least)


class Point(NamedTuple):
    """One member at one time."""

    time: Scalar
    score: Vector
    memory: Memory
    lost: Lost = None


def _advantage(state: Snapshot) -> Vector:
    """Each coordinate's gain, less its player's constant, and then each player's gain as played."""
    space = state.game.space
    gain = -state.outcome.gradient
    gain = gain - space.score_shift(gain)
    return jnp.concatenate(
        [gain, space.per_player(lambda _, part: part.sum(), gain * state.outcome.played)]
    )


def _average(state: Snapshot, memory: Memory) -> Vector:
    total, weight = memory.totals["average"], memory.totals["weight"]
    mean = total / jnp.where(weight > 0, weight, 1)
    return jnp.where(weight > 0, mean, state.weightless_average(weight == 0))


def _regret(state: Snapshot, memory: Memory) -> Array:
    gains, earned = jnp.split(memory.totals["regret"], [sum(state.game.sizes)])
    return state.game.space.per_player(lambda domain, part: domain.support(part), gains) - earned


_INTEGRANDS: dict[str, Callable[[Snapshot], Vector]] = {
    "average": lambda state: state.outcome.weight * state.outcome.played,
    "weight": lambda state: state.outcome.weight,
    "regret": _advantage,
    # Scores may move in straight lines while strategies do not. Integrating the strategies makes
    # adaptive steps short enough for the watches to follow them.
    "watched": lambda state: state.strategy,
}


@dataclasses.dataclass(frozen=True)
class _Named:
    read: Callable[[Snapshot, Memory], Any]
    totals: tuple[str, ...] = ()
    watch: Callable[[Snapshot], Scalar] | None = None


_NAMED = {
    "strategies": _Named(lambda state, _: state.strategy),
    "scores": _Named(lambda state, _: state.score),
    "played": _Named(lambda state, _: state.outcome.played),
    "actions": _Named(lambda state, _: state.outcome.actions),
    "costs": _Named(lambda state, _: own_costs(state.game, state.strategy)),
    "gap": _Named(lambda state, _: gap(state.levelled, state.strategy)),
    "residual": _Named(lambda state, _: residual(state.levelled, state.strategy)),
    "average": _Named(_average, totals=("average", "weight")),
    "average_gap": _Named(
        lambda state, memory: gap(state.levelled, _average(state, memory)),
        totals=("average", "weight"),
    ),
    "best_gap": _Named(
        lambda _, memory: memory.least["best_gap"], watch=lambda s: gap(s.levelled, s.strategy)
    ),
    "regret": _Named(_regret, totals=("regret",)),
}


@final
class Records(eqx.Module):
    """The checked `record` argument."""

    names: tuple[str, ...] = eqx.field(static=True)
    own: dict[str, Callable[[State], Array]]
    adaptive: bool = eqx.field(static=True)

    def __init__(
        self, requests: Requests | None, *, adaptive: bool = False, actions: bool = False
    ) -> None:
        self.adaptive = adaptive
        requests = ["strategies", "scores"] if requests is None else requests
        names, self.own = {}, {}
        for request in [requests] if isinstance(requests, str | Mapping) else requests:
            if isinstance(request, Mapping):
                for name, function in request.items():
                    if name in _NAMED or name in names or not isinstance(name, str):
                        raise ValueError(
                            f"`record` cannot call your own record {name!r}; give it a new name."
                        )
                    if not isinstance(function, FirstTime):
                        function = as_function(function, f"record[{name!r}]")
                    names[name], self.own[name] = None, function
            elif isinstance(request, str) and request in _NAMED:
                names[request] = None
            else:
                raise ValueError(_unknown(request))
        if "actions" in names and not actions:
            raise ValueError(
                "`record` has no 'actions' here, since nothing is sampled. They come from `play` "
                "with `mj.oracles.PureActions` or `Bandit`; 'played' is always there."
            )
        self.names = tuple(names)

    @property
    def first_times(self) -> list[str]:
        """The names of the `FirstTime` records."""
        return [name for name, function in self.own.items() if isinstance(function, FirstTime)]

    @property
    def watches(self) -> dict[str, Callable[[Snapshot], Scalar]]:
        """The functions whose least value over all steps is kept."""
        named = {name: _NAMED[name].watch for name in self.names if name in _NAMED}
        return {k: f for k, f in named.items() if f} | {
            name: lambda state, first=self.own[name]: first(state.public)
            for name in self.first_times
        }

    @property
    def totals(self) -> list[str]:
        """The names of the integrals, or sums, that are kept."""
        totals = {total for name in self.names if name in _NAMED for total in _NAMED[name].totals}
        if self.watches and self.adaptive:
            totals.add("watched")
        return sorted(totals)

    def integrands(self, state: Snapshot) -> dict[str, Vector]:
        """The rate at which each total grows."""
        return {name: _INTEGRANDS[name](state) for name in self.totals}

    def begin(self, state: Snapshot) -> Memory:
        """The memory of a run that starts at `state`."""
        zeros = jax.tree.map(jnp.zeros_like, self.integrands(state))
        return Memory(zeros, zeros, {name: watch(state) for name, watch in self.watches.items()})

    def resume(self, point: Point) -> Memory:
        """The part of an earlier run's memory that these records continue."""
        memory, blank = point.memory, jnp.zeros_like(point.score)
        missing = [
            *(set(self.totals) - set(memory.totals) - {"watched"}),
            *(set(self.watches) - set(memory.least)),
        ]
        if missing:
            raise ValueError(
                f"`record` needs {sorted(missing)} from the beginning, but the run given as "
                "`start` did not keep that. Record it there too, or start afresh from "
                "`mj.Scores(x)`."
            )
        totals, lost = (
            {name: kept.get(name, blank) for name in self.totals} for kept in memory[:2]
        )
        return Memory(totals, lost, {name: memory.least[name] for name in self.watches})

    def watch(self, memory: Memory, state: Snapshot) -> Memory:
        """Let the watches see one more state."""
        least = {
            name: jnp.minimum(memory.least[name], watch(state))
            for name, watch in self.watches.items()
        }
        return memory._replace(least=least)

    def read(self, state: Snapshot, memory: Memory) -> dict[str, PyTree]:
        """Every record's value. Users' own become floats, so that a failure can show as NaN."""
        values = {}
        for name in self.names:
            if name in _NAMED:
                values[name] = _NAMED[name].read(state, memory)
            elif name in self.first_times:
                seen = state.time, state.strategy
                _, held = hoist(functools.partial(self.own[name], state.public))
                moving = [x.sum() for x in (*seen, *held) if eqx.is_inexact_array(x)]
                # A first time jumps from step to step, so autodiff would give it the slope 0.
                slope = unknown_slope(sum(moving), True)
                values[name] = memory.least[name] + slope.astype(state.time.dtype)
            else:
                own = call(self.own[name], state.public, params=None)
                values[name] = jax.tree.map(lambda x: x * jnp.ones_like(state.time), own)
        return values


def _unknown(request: Any) -> str:
    close = difflib.get_close_matches(str(request), _NAMED, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    return (
        f"`record` does not know {request!r:.80}.{hint} It takes {', '.join(_NAMED)}, and dicts of "
        "your own, as in {'name': lambda state: ...}."
    )
