"""Feedback that arrives late."""

from typing import Any, final

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, PyTree

from mirrorjax._arrays import as_float, is_traced, require
from mirrorjax.domains import Scalar, Space
from mirrorjax.dynamics._schedules import as_constant
from mirrorjax.dynamics.oracles._base import AbstractOracle, Decay, Feedback, Query, as_oracle
from mirrorjax.games import AbstractGame
from mirrorjax.mirrors import Geometry

_LONGEST_DELAY = 100_000


@final
class Delayed(AbstractOracle):
    """The estimate that `oracle` gave `delay` rounds ago; zero until the first arrives.

    The longest delay sets the size of a buffer, so `delay` cannot be traced.
    """

    oracle: Any
    delay: Any
    slots: int = eqx.field(static=True, init=False)

    def __post_init__(self) -> None:
        delay = as_float(self.delay, "delay")
        if is_traced(delay):
            raise ValueError(
                "`delay` cannot be traced. For a batch of delays, give an array of them."
            )
        require(
            lambda _, x: (x >= 0) & (x <= _LONGEST_DELAY) & (x % 1 == 0),
            delay,
            message=f"`delay` must be a whole number of rounds from 0 to {_LONGEST_DELAY:,}.",
        )
        self.oracle, self.delay = as_oracle(self.oracle), as_constant(delay)
        self.slots = int(np.max(np.asarray(delay))) + 1

    @property
    def is_random(self) -> bool:
        return self.oracle.is_random

    @property
    def samples_actions(self) -> bool:
        return self.oracle.samples_actions

    @property
    def ignores_constants(self) -> bool:
        return self.oracle.ignores_constants

    def for_game(self, game: AbstractGame) -> AbstractOracle:
        return eqx.tree_at(
            lambda delayed: delayed.oracle,
            self,
            self.oracle.for_game(game),
            is_leaf=lambda x: x is self.oracle,
        )

    def demands(self, space: Space, geometry: Geometry, time: Scalar) -> dict[str, Bool[Array, ""]]:
        return self.oracle.demands(space, geometry, time)

    def remember(self, size: int, dtype: Any) -> PyTree:
        return jnp.zeros((self.slots, size), dtype), self.oracle.remember(size, dtype)

    def respond(self, query: Query) -> Feedback:
        ring, inner = query.memory
        fresh = self.oracle.respond(query._replace(memory=inner))
        ring = ring.at[query.round % self.slots].set(fresh.estimate)
        sent = query.round - self.delay(query.time).astype(query.round.dtype)
        return fresh._replace(estimate=ring[sent % self.slots], memory=(ring, fresh.memory))

    def decay(self, step_power: float) -> Decay:
        # The strategy has moved by a few steps since the estimate was made.
        inner = self.oracle.decay(step_power)
        stale = step_power - max(inner.noise or 0, 0) if self.slots > 1 else inner.bias
        return inner._replace(bias=min(inner.bias, stale))
