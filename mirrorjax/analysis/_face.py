"""The face of the domain that a profile lies on, and how the costs push against it."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from mirrorjax._arrays import Numbers, as_float, require
from mirrorjax.batching import Leading, leading
from mirrorjax.domains import (
    AbstractDomain,
    Ball,
    Box,
    Orthant,
    Scalar,
    Simplex,
    Space,
    Vector,
    as_profile,
    check_inside,
)
from mirrorjax.games import AbstractGame

ROUNDING = 8  # units in the last place that count as zero
_PROBES = 3


class Face(NamedTuple):
    """One member's profile, seen to a tolerance. Every field has one entry for each coordinate."""

    profile: Vector  # moved onto the bounds that hold it
    outward: Vector  # -1 on a lower bound, 1 on an upper one, else 0
    near: Bool[Array, " n"]  # to a bound, whether or not it is held there
    on_sphere: Bool[Array, " n"]
    force: Vector  # minus F, less the part that a simplex's sum or a sphere takes up
    doubt: Vector  # how much of the force may come from the tolerance or from rounding
    reach: Vector  # the tolerance, as a distance

    @property
    def margin(self) -> Vector:
        """How hard each coordinate is pressed against its bound; exactly 0 if that is in doubt."""
        return jnp.where(jnp.abs(self.force) <= self.doubt, 0, self.outward * self.force)

    @property
    def balanced(self) -> Bool[Array, " n"]:
        """Which coordinates are on a bound, or feel no force."""
        return (self.outward != 0) | (jnp.abs(self.force) <= self.doubt)


def find_face(game: AbstractGame, profile: Vector, tol: Scalar | None) -> Face:
    """The face of one member's `profile`, which may be off by the share `tol` of its size."""
    space, tol = game.space, tolerance(tol, profile)
    low, high = (space.per_coordinate(functools.partial(_bound, side=s), profile) for s in (-1, 1))
    size = jnp.maximum(jnp.abs(profile), space.per_coordinate(_size, profile))
    reach = tol * jnp.minimum(size, high - low)
    side = jnp.where(high - profile < profile - low, 1, -1).astype(profile.dtype)
    bound = jnp.where(side > 0, high, low)
    distance = side * (bound - profile)
    near = distance <= reach
    on_sphere = space.per_coordinate(functools.partial(_on_sphere, tol=tol), profile)

    points = jnp.concatenate([profile[None], _neighbours(space, profile, reach)])
    gradients = jax.vmap(game.operator)(points)
    forces = jax.vmap(lambda x: space.per_coordinate(_force, -x, profile, ~near, on_sphere))(
        gradients
    )
    gradient, force, nudged = gradients[0], forces[0], forces[1:]
    rounding = ROUNDING * jnp.finfo(profile.dtype).eps * _finite(jnp.abs(gradient))
    doubt = 2 * _finite(jnp.abs(nudged - force)).max(0) + rounding
    doubt = space.per_coordinate(lambda domain, x: x.max() if domain.equalities else x, doubt)
    # A tiny chance that nothing pushes on belongs to the support.
    held = (distance <= 0) | (near & (jnp.abs(force) > doubt))
    return Face(jnp.where(held, bound, profile), side * held, near, on_sphere, force, doubt, reach)


def along(space: Space, free: Bool[Array, " n"], vector: Vector) -> Vector:
    """The projection of `vector` onto the moves of the `free` coordinates that keep each sum."""

    def project(domain: AbstractDomain, free: Array, part: Vector) -> Vector:
        return jnp.where(free, part - _level(part, free) if domain.equalities else part, 0)

    return space.per_coordinate(project, free, vector)


def rescaled(space: Space, profiles: Float[Array, "T n"]) -> Float[Array, "T n"]:
    """Coordinates in which a distance is a share of the domain's size, or of a larger value."""

    def rescale(domain: AbstractDomain, strategy: Vector) -> Vector:
        return jnp.arcsinh((strategy - domain.interior()) / _size(domain, strategy))

    return jax.vmap(lambda profile: space.per_coordinate(rescale, profile))(profiles)


def as_point(profile: Numbers, space: Space, name: str) -> Leading:
    """Check an argument that holds profiles."""
    array = as_profile(profile, space, name)
    check_inside(space, array, name)
    return leading(array, 1)


def as_tolerance(tol: Numbers | None) -> Leading | None:
    """Check the `tol` argument."""
    if tol is None:
        return None
    tol = as_float(tol, "tol")
    require(lambda _, x: (x >= 0) & (x < 1), tol, message="`tol` must be at least 0 and below 1.")
    return leading(tol)


def tolerance(tol: Scalar | None, like: Array) -> Scalar:
    """`tol`, which by default is the square root of the precision."""
    return jnp.asarray(jnp.finfo(like.dtype).eps ** 0.5 if tol is None else tol, like.dtype)


def _bound(domain: AbstractDomain, like: Vector, side: int) -> Vector:
    if isinstance(domain, Box):
        return domain.high if side > 0 else domain.low
    bounded = side < 0 and isinstance(domain, Simplex | Orthant)
    return jnp.full_like(like, 0 if bounded else side * jnp.inf)


def _size(domain: AbstractDomain, like: Vector) -> Vector:
    if isinstance(domain, Box):
        return domain.high - domain.low
    return domain.interior().astype(like.dtype)


def _on_sphere(domain: AbstractDomain, strategy: Vector, tol: Scalar) -> Bool[Array, ""]:
    if isinstance(domain, Ball):
        return domain.slack(strategy)[0] <= tol * domain.radius
    return jnp.asarray(False)


def _force(
    domain: AbstractDomain, push: Vector, strategy: Vector, used: Array, on_sphere: Array
) -> Vector:
    if isinstance(domain, Ball):
        normal = strategy / domain.radius
        return push - on_sphere * jnp.maximum((push * normal).sum(), 0) * normal
    return push - _level(push, used) if domain.equalities else push


def _level(values: Vector, among: Bool[Array, " n"]) -> Scalar:
    return jnp.where(among, values, 0).sum() / among.sum(dtype=values.dtype)


def _neighbours(space: Space, profile: Vector, reach: Vector) -> Float[Array, "probes n"]:
    """Profiles about `reach` away, in a few fixed directions that no structure lines up with."""
    steps = np.random.default_rng(0).normal(size=(_PROBES, len(profile)))
    moved = profile + reach * np.concatenate([steps, -steps]).astype(profile.dtype)
    return jax.vmap(space.project)(moved)


def _finite(values: Array) -> Array:
    return jnp.where(jnp.isfinite(values), values, 0)
