"""Searching for a better reply, which first-order conditions rule out only if costs are convex."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float

from mirrorjax._arrays import common_float
from mirrorjax._degree import degree
from mirrorjax._linalg import Matrix, matmul
from mirrorjax.analysis._face import ROUNDING, nudged
from mirrorjax.domains import AbstractDomain, Scalar, Space, Vector
from mirrorjax.games import AbstractFiniteGame, AbstractGame

_SAMPLES = 48
_DECADES = (-3, 6)  # of the distances tried on unbounded domains, relative to the strategy
_DESCENT_STEPS = 16
_MOST_CURVED = 200  # coordinates of a player whose Hessian is formed


class Deviation(NamedTuple):
    """The result of a search for one member."""

    gains: Bool[Array, ""]
    profile: Vector  # in which the player who gains most has moved, if any does


def is_linear(game: AbstractGame) -> bool:
    """Whether each cost is linear in its player's strategy, or there are no costs to compare."""
    return isinstance(game, AbstractFiniteGame) or not game.has_costs or _own_degree(game) <= 1


def find_deviation(
    game: AbstractGame, profile: Vector, tol: Scalar | float, wanted: Bool[Array, ""]
) -> Deviation:
    """A reply that beats the stationary `profile` by more than errors of the share `tol` explain.

    Each player descends its own cost from points all over its domain, and from along its direction
    of least curvature. A gain that is found is real; one in a narrow, distant well may be missed.
    """
    nothing = Deviation(jnp.bool_(False), profile)
    if is_linear(game):
        return nothing
    space, size = game.space, _strategy_sizes(game.space, profile)
    flattest, convex_here = _least_curvature(game, profile, size)

    def search() -> Deviation:
        starts = _starts(space, profile, size, flattest)
        replies = jax.vmap(lambda start: _descend(game, profile, start, size))(starts)
        gains = jax.vmap(lambda reply: _sure_gains(game, profile, reply, tol))(replies)
        row, player = jnp.unravel_index(jnp.argmax(gains), gains.shape)
        moves = (_owners(space) == player) & (gains.max() > 0)
        return Deviation(gains.max() > 0, jnp.where(moves, replies[row], profile))

    convex = convex_here & (_own_degree(game) <= 2)
    return lax.cond(wanted & ~convex, search, lambda: nothing)


def _own_degree(game: AbstractGame) -> float:
    point = game.space.interior().astype(common_float(game))
    return degree(lambda own: game.unilateral_costs(own, point), point)


def _owners(space: Space) -> np.ndarray:
    sizes = space.layout.sizes
    return np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)


def _strategy_sizes(space: Space, profile: Vector) -> Vector:
    """The size of each player's strategy; if that is zero, of the profile, or else 1."""
    own, largest = _largest(space, profile), jnp.abs(profile).max()
    return jnp.where(own > 0, own, jnp.where(largest > 0, largest, 1))


def _largest(space: Space, vector: Vector) -> Vector:
    return space.per_coordinate(lambda _, part: jnp.abs(part).max(), vector)


def _direction(space: Space, gradient: Vector) -> Vector:
    """The direction of descent, with a largest entry of 1 for each player that has one."""
    descent = -gradient - space.score_shift(-gradient)
    return jnp.nan_to_num(descent / _largest(space, descent))


def _least_curvature(
    game: AbstractGame, profile: Vector, size: Vector
) -> tuple[Vector, Bool[Array, ""]]:
    """Each player's free direction of least curvature, and whether all costs are convex here."""
    space, layout = game.space, game.space.layout
    if max(layout.sizes) > _MOST_CURVED:
        return jnp.zeros_like(profile), jnp.bool_(False)
    # A cost has no other player's move in it, so one product gives a row of every Hessian.
    index = np.concatenate([np.arange(count) for count in layout.sizes])
    own_gradient = jax.grad(lambda own: game.unilateral_costs(own, profile).sum())
    gradient, product = jax.vjp(own_gradient, profile)
    axes = np.arange(index.max() + 1)[:, None] == index
    [rows] = jax.vmap(product)(axes.astype(profile.dtype))
    hessians = [jnp.moveaxis(block[: block.shape[-1]], 0, 1) for block in layout.gather(rows)]

    def least(own: tuple[AbstractDomain, Matrix], pressed: Vector) -> tuple[Vector, Array]:
        domain, hessian = own
        # Gershgorin's test holds at any scale. What it cannot prove is left to the search.
        convex = (2 * jnp.diag(hessian) >= jnp.abs(hessian).sum(1)).all()
        if domain.size == 1:
            return jnp.ones_like(pressed), convex
        free = jax.jacfwd(domain.project)(pressed)
        curvature = jnp.nan_to_num(matmul(free, matmul(hessian, free)), posinf=0, neginf=0)
        return jnp.linalg.eigh(curvature)[1][:, 0], convex

    pressed = profile + 1e-3 * size * _direction(space, gradient)
    blocks = list(zip(space.blocks, hessians, strict=True))
    flattest, convex = layout.per_coordinate(least, blocks, pressed)
    return flattest, convex.all()


def _starts(space: Space, profile: Vector, size: Vector, flattest: Vector) -> Float[Array, "k n"]:
    """Points spread over each domain or, where it has no bounds, over many scales."""
    random, shape = np.random.default_rng(0), (_SAMPLES, len(profile))
    even = np.broadcast_to(np.linspace(0, 1, _SAMPLES)[:, None], shape)
    shares = random.permuted(even, axis=0)  # a Latin hypercube
    signs = np.resize([1, -1], (_SAMPLES, 1)) * random.choice([1, -1], shape[1])
    steps = signs * 10 ** np.interp(even, (0, 1), _DECADES) * np.where(shares < 0.2, -1, 1)
    reaches = np.outer([1, -1], 10.0 ** np.arange(-2, 3)).reshape(-1, 1)

    def spread(domain: AbstractDomain, strategy: Vector, share: Vector, step: Vector) -> Vector:
        if not domain.bounded:
            return strategy + step
        axes = jnp.eye(domain.size, dtype=strategy.dtype)
        low, high = -jax.vmap(domain.support)(-axes), jax.vmap(domain.support)(axes)
        return low + share * (high - low)

    shares, steps, reaches = (x.astype(profile.dtype) for x in (shares, steps, reaches))
    far = jax.vmap(lambda *x: space.per_coordinate(spread, profile, *x))(shares, steps * size)
    points = [jnp.zeros_like(profile)[None], profile + reaches * size * flattest, far]
    return jax.vmap(space.project)(jnp.concatenate(points))


def _descend(game: AbstractGame, profile: Vector, start: Vector, size: Vector) -> Vector:
    """Projected descent of each player's cost against `profile`, by steps that adapt in length."""
    space, owners = game.space, _owners(game.space)

    def step(_: Array, carry: tuple[Vector, ...]) -> tuple[Vector, ...]:
        point, cost, direction, length = carry
        trial = space.project(point + length * direction)
        costs, pull_back = jax.vjp(lambda own: game.unilateral_costs(own, profile), trial)
        better = jnp.isfinite(costs)[owners] & (costs[owners] < cost)
        moved = (
            trial,
            costs[owners],
            _direction(space, *pull_back(jnp.ones_like(costs))),
            2 * length,
        )
        kept = point, cost, direction, length / 4
        return tuple(jnp.where(better, a, b) for a, b in zip(moved, kept, strict=True))

    length = (_largest(space, start - profile) + 1e-3 * size) / 16
    first = start, jnp.full_like(start, jnp.inf), jnp.zeros_like(start), length
    return lax.fori_loop(0, _DESCENT_STEPS, step, first)[0]


def _sure_gains(
    game: AbstractGame, profile: Vector, reply: Vector, tol: Scalar | float
) -> Float[Array, " N"]:
    """What each player gains by `reply`, less what the tolerance or rounding may explain."""
    space, eps = game.space, jnp.finfo(profile.dtype).eps
    tol = jnp.maximum(tol, 32 * eps)  # enough to round differently

    def nearby(point: Vector, seed: int) -> Float[Array, "k n"]:
        points = jax.vmap(space.project)(nudged(point, tol * jnp.abs(point), seed))
        return jnp.concatenate([point[None], points])

    profiles = nearby(profile, 0)
    before, after = jax.vmap(lambda own: jax.vmap(game.unilateral_costs)(own, profiles))(
        jnp.stack([profiles, nearby(reply, 1)])
    )
    gains = before - after
    doubt = 2 * jnp.abs(gains - gains[0]).max(0) + ROUNDING / 4 * eps * jnp.abs(before[0])
    # A convex cost stays above its tangent, so this much is only the error in stationarity.
    slopes = jnp.where(reply == profile, 0, game.operator(profile) * (profile - reply))
    tangent = jnp.maximum(space.per_player(lambda _, part: part.sum(), slopes), 0)
    return jnp.nan_to_num(gains[0] - doubt - tangent)
