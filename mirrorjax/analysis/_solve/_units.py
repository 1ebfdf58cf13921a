"""A game's own units, so that solving does not depend on the scale of payoffs or strategies."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float

from mirrorjax._arrays import solve_tolerance
from mirrorjax.batching import select
from mirrorjax.domains import AbstractDomain, Ball, Scalar, Simplex, Space, Vector
from mirrorjax.games import AbstractFiniteGame, AbstractGame, residual

_CORNERS = 5
_OUTLIER = 30  # times the typical size


class Units(NamedTuple):
    """For each coordinate, the sizes that count near one profile.

    They are alike across a simplex or a ball, whose projection needs one step size.
    """

    extent: Vector  # of the strategy
    pull: Vector  # how far the pseudogradient moves when strategies move by their extent
    widest: Vector  # the same, counting unused actions too
    stake: Vector  # the same, counting only those in use
    rounding: Vector  # in the pseudogradient

    @classmethod
    def near(cls, game: AbstractGame, profile: Vector, floor: float | None = None) -> "Units":
        """No extent is less than the share `floor` of the largest."""
        space, eps = game.space, float(jnp.finfo(profile.dtype).eps)
        share = eps**0.5 if floor is None else floor
        least = share * jnp.maximum(jnp.abs(profile).max(), eps**2)
        extent = space.per_coordinate(_extent, jnp.maximum(jnp.abs(profile), least))
        gradient, changes = _probe(game, profile, jnp.stack([jnp.abs(profile), extent]))

        def sizes(domain: AbstractDomain, *vectors: Vector) -> tuple[Array, ...]:
            if isinstance(domain, Simplex):
                return _on_simplex(*vectors)
            return _elsewhere(domain, *vectors[1:])

        pull, widest, stake, level = space.per_coordinate(sizes, profile, gradient, *changes)
        pull = jnp.where(pull > 0, pull, 1)
        return lax.stop_gradient(cls(extent, pull, widest, stake, 4 * eps * level))

    def push(self, game: AbstractGame, profile: Vector) -> Vector:
        """The pseudogradient, as a step of the players' own size."""
        return self.extent / self.pull * game.operator(profile)

    def mismatch(self, game: AbstractGame, profile: Vector) -> Vector:
        """The natural map in these units, which is zero exactly at an equilibrium."""
        return profile - game.space.project(profile - self.push(game, profile))

    def error(self, mismatch: Vector) -> Scalar:
        """The largest relative `mismatch`; infinite for NaN."""
        return jnp.nan_to_num(jnp.abs(mismatch / self.extent).max(), nan=jnp.inf, posinf=jnp.inf)


def _extent(domain: AbstractDomain, reach: Vector) -> Array:
    if isinstance(domain, Simplex | Ball):
        return domain.mass if isinstance(domain, Simplex) else domain.radius
    return reach


def _on_simplex(strategy: Vector, gradient: Vector, *changes: Vector) -> tuple[Scalar, ...]:
    """The pull stays near that of the actions in use, so that a ruinous one hides no others."""
    eps, shares = jnp.finfo(strategy.dtype).eps, strategy / strategy.sum()
    slopes, *moves = (x - (shares * x).sum() for x in (gradient, *changes))
    used = (shares * (jnp.abs(slopes) + jnp.abs(moves[0]) + jnp.abs(moves[1]))).sum() - slopes.min()
    widest = (jnp.abs(slopes) + jnp.abs(moves[2]) + jnp.abs(moves[3])).max()
    level = (shares * jnp.abs(jnp.stack([gradient, *changes[:2]]))).sum()
    # An indifferent player has no scale, and rounding must not pass for one.
    pull = jnp.clip(100 * used, eps**0.6 * widest, widest)
    return jnp.where(pull > 4 * eps * level, pull, jnp.maximum(level, widest)), widest, used, level


def _elsewhere(domain: AbstractDomain, gradient: Vector, *changes: Vector) -> tuple[Array, ...]:
    moves, slopes = jnp.abs(changes[2]) + jnp.abs(changes[3]), jnp.abs(gradient)
    if isinstance(domain, Ball):
        moves = slopes = (moves + slopes).max()
    return jnp.where(moves > 0, moves, slopes), moves, moves, moves


def typical_pull(game: AbstractGame, profile: Vector) -> tuple[Vector, Vector]:
    """The size of each player's pseudogradient, and the rounding in it, ignoring outliers.

    Mixing spreads the ruinous payoffs of a table over all actions, so pure profiles count too.
    """
    space, eps = game.space, jnp.finfo(profile.dtype).eps
    extent = space.per_coordinate(lambda _, part: jnp.abs(part).max(), profile)
    gradient, changes = _probe(game, profile, extent[None])
    at_corners = _at_corners(game, profile)

    def spread(rows: Float[Array, "k n"]) -> tuple[Float[Array, "k 1"], Float[Array, "k 1"]]:
        level, apart = _median(jnp.abs(rows)), jnp.abs(rows - _median(rows))
        return _median(jnp.where(apart > 4 * eps * level.sum(), apart, jnp.nan)), level

    def sizes(domain: AbstractDomain, *vectors: Vector) -> tuple[Array, Array]:
        mixed, pure = jnp.split(jnp.stack(vectors), [len(vectors) - len(at_corners)])
        if not isinstance(domain, Simplex):
            return jnp.abs(mixed).sum(0).max(), _median(jnp.abs(mixed)).sum()
        pull, level = map(jnp.nansum, spread(mixed))
        if at_corners:
            typical = tuple(_median(x[:, 0])[0] for x in spread(pure))
            pull, level = select(_OUTLIER * typical[0] < pull, typical, (pull, level))
        return jnp.where(pull > 0, pull, level), level

    pulls, levels = space.per_coordinate(sizes, gradient, *changes, *at_corners)
    return lax.stop_gradient((jnp.where(pulls > 0, pulls, 1), 4 * eps * levels))


def _at_corners(game: AbstractGame, like: Vector) -> list[Vector]:
    """The pseudogradient at a few pure profiles, if the game has tables."""
    if not isinstance(game, AbstractFiniteGame) or game.tables is None:
        return []

    def at_corner(draw: Vector) -> Vector:
        corner = game.space.per_coordinate(lambda _, part: part == part.max(), draw)
        return game.operator(corner.astype(like.dtype))

    return list(jax.vmap(at_corner)(generic(like, _CORNERS)))


def _median(values: Array) -> Array:
    middle = jnp.nanquantile(values, 0.5, axis=-1, method="lower", keepdims=True)
    return middle.astype(values.dtype)


def error_at(game: AbstractGame, profile: Vector) -> Scalar:
    """How far `profile` is from an equilibrium, in the units near it."""
    units = Units.near(game, profile)
    return units.error(units.mismatch(game, profile))


def shortfall(game: AbstractGame, profile: Vector, units: Units) -> Scalar:
    """The residual, both as it is and in the game's `units`, to compare with the default tolerance.

    Either allows for the rounding in large payoffs. It is infinite for NaN.
    """
    eps, tolerance = jnp.finfo(profile.dtype).eps, solve_tolerance(profile.dtype)
    rounding = 4 * jnp.linalg.norm(jnp.where(profile, units.rounding + eps * jnp.abs(profile), 0))
    absolute = residual(game, profile) / (1 + rounding / tolerance)
    leeway = 1 + units.rounding / tolerance / units.pull
    relative = units.error(units.mismatch(game, profile) / leeway)
    # A ruinous action raises the pull too, so a player's loss is also held against its stake.
    loss = game.space.per_coordinate(_loss, game.operator(profile), profile)
    allowed = 10 * units.stake + units.rounding / tolerance + 10 * eps * units.widest
    relative = jnp.maximum(relative, jnp.where(loss > 0, loss / allowed, 0).max())
    return jnp.where(jnp.isnan(absolute), jnp.inf, jnp.maximum(absolute, relative))


def _loss(domain: AbstractDomain, gradient: Vector, strategy: Vector) -> Scalar:
    """What a mix of actions costs beyond the best one; 0 on other domains."""
    if not isinstance(domain, Simplex):
        return jnp.zeros((), strategy.dtype)
    return jnp.where(strategy > 0, strategy * (gradient - gradient.min()), 0).sum() / domain.mass


def has_run_off(game: AbstractGame, profile: Vector) -> Bool[Array, ""]:
    """Where there is no equilibrium, a point may run off until its own rounding hides that."""
    if game.space.bounded:
        return jnp.bool_(False)
    share, inside = jnp.finfo(profile.dtype).eps ** (1 / 3), game.space.interior()
    unbounded = game.space.per_coordinate(lambda domain: jnp.asarray(not domain.bounded))
    pushed = jnp.abs(game.operator(profile)) > share * jnp.abs(game.operator(inside)).max()
    return jnp.any(unbounded & pushed & (jnp.abs(profile) > jnp.abs(inside) / share))


def centred(space: Space, gradient: Vector, profile: Vector) -> Vector:
    """`gradient`, less its mean under `profile` on each simplex, where a constant does nothing."""

    def centre(domain: AbstractDomain, part: Vector, strategy: Vector) -> Vector:
        return part - (part * strategy).sum() / strategy.sum() if domain.equalities else part

    return space.per_coordinate(centre, gradient, profile)


def generic(like: Vector, rows: int, least: float = -1) -> jax.Array:
    """Fixed vectors in no special position, with entries between `least` and 1."""
    return jnp.asarray(np.random.default_rng(0).uniform(least, 1, (rows, like.size)), like.dtype)


def _probe(
    game: AbstractGame, profile: Vector, extents: Float[Array, "k n"]
) -> tuple[Vector, Float[Array, "2*k n"]]:
    """The pseudogradient, and two of its changes for each of `extents`: one alone might cancel."""
    # At golden angles, no two coordinates move alike in both. The first adds up in a total.
    angles = np.pi * (3 - 5**0.5) * np.arange(profile.size) + 1
    waves = jnp.asarray([1 + np.cos(angles) / 2, np.sin(angles)], profile.dtype)
    directions = (extents[:, None] * waves).reshape(-1, profile.size)
    gradient, changes = jax.vmap(
        lambda direction: jax.jvp(game.operator, (profile,), (direction,)), out_axes=(None, 0)
    )(directions)
    return gradient, jnp.where(jnp.isfinite(changes), changes, 0)
