"""Semismooth Newton steps toward an equilibrium, and whether its active set is settled."""

import functools

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool

from mirrorjax.analysis._solve._newton import polish, solve_linear
from mirrorjax.analysis._solve._units import Units, generic, shortfall
from mirrorjax.domains import AbstractDomain, Scalar, Simplex, Vector
from mirrorjax.games import AbstractGame

_LEAST_SHARE = 1e-6


def polished(
    game: AbstractGame, start: Vector, doubt: Scalar, wanted: Array | bool
) -> tuple[Vector, Scalar]:
    """The best profile that Newton's method reaches from `start`, and its error.

    An action counts as unused if its chance is below `doubt` times its relative loss. So near 1
    small chances are dropped, and near 0 the support of `start` is trusted.
    """
    space, eps = game.space, jnp.finfo(start.dtype).eps

    def step(profile: Vector) -> tuple[Vector, Scalar, Vector]:
        units = Units.near(game, profile)
        pushed = units.push(game, profile)
        used = space.per_coordinate(functools.partial(_used, doubt=doubt), profile, pushed)
        # Unused actions get exact zeros.
        profile = jnp.where(~used & (jnp.abs(profile) <= 4 * eps * units.extent), 0, profile)
        mismatch, linear = jax.linearize(
            lambda at: space.per_coordinate(_mismatch, at, units.push(game, at), used), profile
        )
        error = shortfall(game, profile, units)
        # The shift keeps the step short where equilibria are not isolated. It grows as a chance
        # shrinks, so that a slide among them stays off the boundary.
        shift = jnp.clip(1e-3 * error, 10 * eps, 1e-5)
        damping = shift / jnp.where(used, space.per_coordinate(_share, profile), 1)
        moved = profile - solve_linear(lambda change: linear(change) + damping * change, mismatch)
        # What the step all but cancels is taken for zero, which has no scale to be measured by.
        moved = jnp.where(jnp.abs(moved) <= 32 * shift * jnp.abs(profile), 0, moved)
        return profile, error, space.per_coordinate(_feasible, moved)

    return polish(step, start, wanted)


def off_kinks(game: AbstractGame, profile: Vector) -> Bool[Array, ""]:
    """Whether the active set stays the same under small changes."""
    units, eps = Units.near(game, profile, 1), jnp.finfo(profile.dtype).eps
    point = profile - units.push(game, profile)
    direction = units.extent * generic(profile, 1)[0]
    reach = 1000 * eps + 10 * units.rounding / units.pull

    def slope(side: int) -> Vector:
        return jax.jvp(game.space.project, (point + side * reach * direction,), (direction,))[1]

    return jnp.all(jnp.abs(slope(1) - slope(-1)) <= 1e-3 * units.extent)


def _used(domain: AbstractDomain, strategy: Vector, push: Vector, doubt: Scalar) -> Array:
    if not isinstance(domain, Simplex):
        return domain.project(strategy - push) != 0
    return strategy > doubt * (push - (push * strategy).sum() / domain.mass)


def _mismatch(domain: AbstractDomain, strategy: Vector, push: Vector, used: Array) -> Vector:
    """Zero at an equilibrium of the `used` actions. A projection would round tiny chances."""
    if not isinstance(domain, Simplex):
        return strategy - domain.project(strategy - push)
    # The main action's row holds the sum alone, which rounding in a large push would swamp.
    main = jnp.arange(domain.size) == jnp.argmax(jnp.where(used, strategy, -1))
    surplus = jnp.where(used, strategy, 0).sum() - domain.mass
    loss = push - jnp.where(main, push, 0).sum()
    return jnp.where(main, surplus, jnp.where(used, loss, strategy))


def _share(domain: AbstractDomain, strategy: Vector) -> Vector:
    if not isinstance(domain, Simplex):
        return jnp.ones_like(strategy)
    return jnp.maximum(strategy / domain.mass, _LEAST_SHARE)


def _feasible(domain: AbstractDomain, point: Vector) -> Vector:
    if not isinstance(domain, Simplex):
        return domain.project(point)
    kept = jnp.maximum(point, 0)
    return kept * (domain.mass / kept.sum())
