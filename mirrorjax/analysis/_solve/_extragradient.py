"""Approaching an equilibrium of a monotone game too large for a Jacobian."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

from mirrorjax.analysis._solve._units import Units, error_at
from mirrorjax.domains import Scalar, Vector
from mirrorjax.games import AbstractGame


class _Descent(NamedTuple):
    point: Vector
    step: Scalar
    total: Vector  # of the leading points, each times its step
    weight: Scalar


def approach(game: AbstractGame, start: Vector, rounds: Array) -> Vector:
    """Extragradient steps sized by the local Lipschitz constant (Khobotov, 1987).

    Returns the last point or the average, whichever is nearer: restarting from the average is what
    makes bilinear games converge quickly.
    """
    units = Units.near(game, start, floor=1)
    metric = units.extent / units.pull

    def advance(_: Array, now: _Descent) -> _Descent:
        gradient = game.operator(now.point)
        leading = game.space.project(now.point - now.step * metric * gradient)
        ahead = game.operator(leading)
        safe = 0.9 * jnp.sqrt(
            jnp.sum(jnp.square(leading - now.point) / metric)
            / jnp.sum(jnp.square(ahead - gradient) * metric)
        )
        taken = (now.step <= safe) & jnp.isfinite(ahead).all()
        return _Descent(
            jnp.where(taken, game.space.project(now.point - now.step * metric * ahead), now.point),
            jnp.where(taken, jnp.minimum(1.2 * now.step, 0.9 * safe), now.step / 2),
            now.total + jnp.where(taken, now.step * leading, 0),
            now.weight + jnp.where(taken, now.step, 0),
        )

    one = jnp.ones((), start.dtype)
    last = lax.fori_loop(0, rounds, advance, _Descent(start, one, jnp.zeros_like(start), 0 * one))
    average = last.total / last.weight
    return jnp.where(error_at(game, average) < error_at(game, last.point), average, last.point)
