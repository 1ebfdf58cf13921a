"""Payoff feedback in continuous games."""

from typing import Any, final

import jax.numpy as jnp
from jaxtyping import Array, Bool

from mirrorjax.domains import AbstractDomain, Scalar, Space, Vector
from mirrorjax.dynamics._schedules import option
from mirrorjax.dynamics.oracles._bandit import exploring_decay
from mirrorjax.dynamics.oracles._base import AbstractOracle, Decay, Feedback, Query
from mirrorjax.games import own_costs
from mirrorjax.mirrors import Geometry


@final
class OnePoint(AbstractOracle):
    """Each player moves by `radius` in a random direction `u`, and estimates `dim cost u / radius`.

    The move starts from the nearest point that is `radius` inside the domain, so that what is
    played is always feasible. On a simplex, directions lie in its plane.
    """

    radius: Any = option(sign="positive")

    def respond(self, query: Query) -> Feedback:
        space, strategy = query.game.space, query.strategy
        radius = jnp.broadcast_to(self.radius.at(query.time), strategy.shape)
        direction = space.per_coordinate(
            _unit_tangent, query.draws.normal(strategy.shape).astype(strategy.dtype)
        )
        played = space.per_coordinate(_perturb, strategy, direction, radius)
        scales = own_costs(query.game, played) * space.per_player(
            lambda domain: jnp.asarray(domain.dimension)
        )
        spread = space.layout.per_coordinate(lambda scale: scale, space.layout.by_group(scales))
        return Feedback(spread * direction / radius, played)

    def demands(self, space: Space, geometry: Geometry, time: Scalar) -> dict[str, Bool[Array, ""]]:
        room = space.per_coordinate(lambda domain: jnp.asarray(domain.inradius()))
        message = "`radius` is too large: a ball of that radius must fit in every player's domain."
        return {message: jnp.all(self.radius.at(time) <= room)}

    def decay(self, step_power: float) -> Decay:
        return exploring_decay(self.radius, "radius")


def _unit_tangent(domain: AbstractDomain, normal: Vector) -> Vector:
    if not domain.dimension:
        return jnp.zeros_like(normal)
    tangent = normal - normal.mean() if domain.equalities else normal
    length = jnp.linalg.norm(tangent)
    return tangent / jnp.where(length > 0, length, 1)


def _perturb(domain: AbstractDomain, strategy: Vector, direction: Vector, radius: Vector) -> Vector:
    # The projection only undoes rounding.
    played = domain.project(domain.inset(strategy, radius[0]) + radius * direction)
    return jnp.where(radius <= domain.inradius(), played, jnp.nan)
