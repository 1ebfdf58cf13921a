"""Payoff feedback in finite games."""

from typing import Any, final

import jax.numpy as jnp
from jaxtyping import Array, Bool

from mirrorjax.domains import Scalar, Space, Vector
from mirrorjax.dynamics._schedules import decay_power, option
from mirrorjax.dynamics.oracles._base import Decay, Query
from mirrorjax.dynamics.oracles._sampling import AbstractSampling
from mirrorjax.games import AbstractGame
from mirrorjax.mirrors import Geometry

_UNEXPLORED = (
    "Bandit feedback is biased under a mirror map that reaches the boundary, since an action of "
    "chance zero is never seen. Give `exploration` above 0, or use a steep map such as Entropy."
)


@final
class Bandit(AbstractSampling):
    """Players see only their own realised payoff, and divide it by the chance of the action drawn.

    They draw from `(1 - exploration) y + exploration / n`. With entropy, this is EXP3.
    """

    exploration: Any = option(default=0.0)

    def distribution(self, query: Query) -> Vector:
        uniform = query.game.space.interior()
        share = self.exploration.at(query.time)
        return query.strategy + jnp.where(share <= 1, share, jnp.nan) * (uniform - query.strategy)

    def observe(self, game: AbstractGame, chances: Vector, own: Vector, others: Vector) -> Vector:
        def weigh(_: Any, costs: Vector, drawn: Vector, chances: Vector) -> Vector:
            return drawn * ((costs * drawn).sum() / (chances * drawn).sum())

        return game.space.per_coordinate(weigh, game.operator(others), own, chances)

    def demands(self, space: Space, geometry: Geometry, time: Scalar) -> dict[str, Bool[Array, ""]]:
        exploration = self.exploration.at(time)
        steep = geometry.per_coordinate(lambda own: own.is_steep() | (own.domain.size == 1))
        return {
            "`exploration` is a share of play, so it must be at most 1.": jnp.all(exploration <= 1),
            _UNEXPLORED: jnp.all(steep | (exploration > 0)),
        }

    def decay(self, step_power: float) -> Decay:
        return exploring_decay(self.exploration, "exploration")


def exploring_decay(exploration: Any, name: str) -> Decay:
    """Exploring by `delta` leaves a bias of order `delta`, and noise of order `1 / delta`."""
    slowest, fastest = decay_power(exploration, name)
    return Decay(bias=slowest, noise=None if fastest == float("inf") else fastest)
