"""A game's own units, so that solving does not depend on the scale of any player's payoffs."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from mirrorjax.domains import AbstractDomain, Scalar, Space, Vector
from mirrorjax.games import AbstractGame, residual


class Units(NamedTuple):
    """For each coordinate, the size of its player's strategy and pseudogradient near a profile."""

    extent: Vector
    pull: Vector
    rounding: Vector  # in the pseudogradient, from a constant added to the payoffs

    @classmethod
    def near(cls, game: AbstractGame, profile: Vector) -> "Units":
        space = game.space
        extent = _largest(space, jnp.maximum(jnp.abs(profile), jnp.abs(interior(space))))
        gradient, changes = _probe(game, profile, extent)
        sizes = sum(jnp.abs(centred(space, x, profile)) for x in (gradient, *changes))
        pull = _largest(space, jnp.asarray(sizes))
        level = _largest(space, jnp.abs(gradient))
        rounding = 4 * jnp.finfo(profile.dtype).eps * level
        # An indifferent player has no scale, and rounding must not pass for one.
        pull = jnp.where(pull > 4 * rounding, pull, level)
        return lax.stop_gradient(cls(extent, jnp.where(pull > 0, pull, 1), rounding))

    def descend(self, game: AbstractGame, profile: Vector) -> Vector:
        """A gradient step of the players' own size, before it is projected."""
        return profile - self.extent / self.pull * game.operator(profile)

    def mismatch(self, game: AbstractGame, profile: Vector) -> Vector:
        """The natural map in these units, which is zero exactly at an equilibrium."""
        return profile - project(game.space, self.descend(game, profile))

    def error(self, mismatch: Vector) -> Scalar:
        """The largest relative `mismatch`; infinite for NaN."""
        return jnp.nan_to_num(jnp.abs(mismatch / self.extent).max(), nan=jnp.inf, posinf=jnp.inf)


def error_at(game: AbstractGame, profile: Vector) -> Scalar:
    """How far `profile` is from an equilibrium, in the units near it."""
    units = Units.near(game, profile)
    return units.error(units.mismatch(game, profile))


def default_tolerance(like: Vector) -> float:
    """1e-10 in float64, and the same share of the digits in other precisions."""
    return float(jnp.finfo(like.dtype).eps) ** 0.64


def within_default(game: AbstractGame, profile: Vector) -> jax.Array:
    """Whether the residual is within the default tolerance, both as it is and in the game's units.

    Either allows for the rounding in large payoffs.
    """
    tolerance, units = default_tolerance(profile), Units.near(game, profile)
    gradient, changes = _probe(game, profile, jnp.abs(profile))
    terms = sum(jnp.abs(x) for x in (profile, gradient, *changes))
    rounding = 16 * jnp.finfo(profile.dtype).eps * jnp.linalg.norm(jnp.where(profile, terms, 0))
    relative = jnp.abs(units.mismatch(game, profile)) / units.extent
    return (residual(game, profile) <= tolerance + rounding) & jnp.all(
        relative <= tolerance + units.rounding / units.pull
    )


def interior(space: Space) -> Vector:
    """A profile well inside: uniform play in a finite game."""
    return space.per_coordinate(lambda domain: domain.interior())


def project(space: Space, point: Vector) -> Vector:
    """The nearest profile."""
    return space.per_coordinate(lambda domain, part: domain.project(part), point)


def centred(space: Space, gradient: Vector, profile: Vector) -> Vector:
    """`gradient`, less its mean under `profile` on each simplex, where a constant does nothing."""

    def centre(domain: AbstractDomain, part: Vector, strategy: Vector) -> Vector:
        return part - (part * strategy).sum() / strategy.sum() if domain.equalities else part

    return space.per_coordinate(centre, gradient, profile)


def generic(like: Vector, rows: int) -> jax.Array:
    """Fixed vectors in no special position, with entries between 0.5 and 1."""
    return jnp.asarray(np.random.default_rng(0).uniform(0.5, 1, (rows, like.size)), like.dtype)


def _probe(game: AbstractGame, profile: Vector, extent: Vector) -> tuple[Vector, jax.Array]:
    """The pseudogradient, and its changes along two directions: either alone might cancel."""
    signs = np.array([[1], [-1]], np.int8) ** (np.arange(profile.size) % 2).astype(np.int8)
    gradient, changes = jax.vmap(
        lambda direction: jax.jvp(game.operator, (profile,), (direction,)), out_axes=(None, 0)
    )(generic(profile, 2) * signs * extent)
    return gradient, jnp.where(jnp.isfinite(changes), changes, 0)


def _largest(space: Space, values: Vector) -> Vector:
    return space.per_coordinate(lambda _, part: part.max(), values)
