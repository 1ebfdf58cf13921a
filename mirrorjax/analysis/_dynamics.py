"""One way to call `flow` or `play`, for the analyses that follow runs."""

from typing import Any, final

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PyTree

from mirrorjax._arrays import Numbers, as_float, as_params, require, require_positive
from mirrorjax._functions import hold_functions
from mirrorjax.domains import PerPlayer
from mirrorjax.dynamics import AdaptiveStep, Run, Start, flow, play
from mirrorjax.games import AbstractGame, as_game
from mirrorjax.mirrors import AbstractMirror

_AS_GIVEN = ("max_steps", "solver", "key")

Constant = Numbers | PerPlayer


@final
class Dynamics(eqx.Module):
    """`play` if `options` has a `step_size`, and else `flow`."""

    game: AbstractGame
    mirror: AbstractMirror | PerPlayer
    options: dict[str, Any]

    def __init__(
        self, game: AbstractGame, mirror: AbstractMirror | PerPlayer, options: dict[str, Any]
    ) -> None:
        if "record" in options:
            raise ValueError("An analysis chooses its own `record`; remove that option.")
        self.game, self.mirror = as_game(game), mirror
        self.options = {
            name: value if name in _AS_GIVEN else hold_functions(as_params(value), name)
            for name, value in options.items()
            if value is not None
        }
        if not self.discrete and (given := {"rule", "oracle", "lazy", "alternate"} & {*options}):
            raise ValueError(f"`{min(given)}` is for discrete time, which needs a `step_size`.")

    @property
    def discrete(self) -> bool:
        """Whether time is counted in rounds."""
        return "step_size" in self.options

    def as_horizon(self, horizon: Numbers, start: Start) -> Array:
        """Check the length of a run from `start`."""
        if isinstance(start, Run):
            raise ValueError(
                "`start` must be profiles or `mj.Scores`, not a run. Take those at its end."
            )
        horizon = as_float(horizon, "horizon")
        require_positive(horizon, "horizon")
        if self.discrete:
            message = "With a `step_size`, `horizon` must be a whole number of rounds."
            require(lambda xp, x: x == xp.floor(x), horizon, message=message)
        return horizon

    def run(self, start: Start, times: Float[Array, "... T"], record: list[Any]) -> Run:
        """Run to `times`, rounded down in discrete time. A continued run keeps its stream."""
        options: dict[str, Any] = self.options | ({"key": None} if isinstance(start, Run) else {})
        if self.discrete:
            options = {"derivative": "path"} | options  # nearby runs draw the same actions
            return play(self.game, self.mirror, start, jnp.floor(times), **options, record=record)
        return flow(self.game, self.mirror, start, times, **options, record=record)

    def resume(self, first: Run, end: PyTree, times: Array, record: list[Any]) -> Run:
        """Continue from `end`, that of a later stretch of the run `first`."""
        return self.run(eqx.tree_at(lambda run: run.end, first, end), times, record)


def check_constant(**options: Any) -> None:
    """Raise if an option changes with time."""
    for name, option in options.items():
        values = option if isinstance(option, PerPlayer) else [option]
        if any(callable(x) or isinstance(x, AdaptiveStep) for x in values):
            raise ValueError(f"`{name}` must be constant here: a number, or one for each player.")


def per_member(values: Array, like: Array) -> Array:
    """`values` `(*batch,)`, with axes added to broadcast against `like` `(*batch, ...)`."""
    return values.reshape(values.shape + (1,) * (like.ndim - values.ndim))


def choose(condition: Bool[Array, "*batch"], chosen: PyTree, other: PyTree) -> PyTree:
    """For each member, `chosen` if its `condition` holds and else `other`."""
    return jax.tree.map(lambda a, b: jnp.where(per_member(condition, a), a, b), chosen, other)
