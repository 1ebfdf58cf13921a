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
_PROBES = 8


class Face(NamedTuple):
    """One member's profile, seen to a tolerance. Every field has one entry for each coordinate."""

    profile: Vector  # moved onto the bounds that hold it
    outward: Vector  # -1 on a lower bound, 1 on an upper one, else 0
    near: Bool[Array, " n"]  # to a bound, whether or not it is held there
    on_sphere: Bool[Array, " n"]
    reference: Bool[Array, " n"]  # the action of each simplex that the others are compared with
    force: Vector  # minus F, less that of the reference or the part that a sphere takes up
    doubt: Vector  # how much of the force may come from the tolerance or from rounding
    reach: Vector  # the tolerance, as a distance

    @property
    def tied(self) -> Bool[Array, " n"]:
        """Which coordinates feel no force."""
        return jnp.abs(self.force) <= self.doubt

    @property
    def margin(self) -> Vector:
        """How hard each coordinate is pressed against its bound; exactly 0 if that is in doubt."""
        return jnp.where(self.tied, 0, self.outward * self.force)

    @property
    def balanced(self) -> Bool[Array, " n"]:
        """Which coordinates are on a bound, or feel no force."""
        return (self.outward != 0) | self.tied

    @property
    def stationary(self) -> Bool[Array, " n"]:
        """Which coordinates meet the first-order condition of an equilibrium."""
        return self.balanced & (self.margin >= 0)


def find_face(
    game: AbstractGame, profile: Vector, tol: Scalar | None, unit: Scalar | None = None
) -> Face:
    """The face of one member's `profile`, each entry of which may be off by the share `tol`.

    An entry may also stand for a bound, or for zero, within that share of its domain's size. An
    unbounded domain has the size `unit`: by default 1 if `tol` is given, else the profile's own.
    """
    if unit is None:
        unit = unit_of(game.space, profile) if tol is None else jnp.ones((), profile.dtype)
    game, space, tol = game.levelled(), game.space, tolerance(tol, profile)
    low, high = (space.per_coordinate(functools.partial(_bound, side=s), profile) for s in (-1, 1))
    size = space.per_coordinate(functools.partial(_size, unit=unit), profile)
    reach = tol * jnp.minimum(jnp.maximum(jnp.abs(profile), size), high - low)
    side = jnp.where(high - profile < profile - low, 1, -1).astype(profile.dtype)
    bound = jnp.where(side > 0, high, low)
    near = side * (bound - profile) <= reach
    on_sphere = space.per_coordinate(functools.partial(_on_sphere, tol=tol), profile)
    eps = jnp.finfo(profile.dtype).eps

    @jax.jit
    def face_at(point: Vector) -> Face:
        distance = side * (bound - point)
        # Errors are relative, so that a large payoff counts only as much as it is played against.
        error = tol * jnp.clip(distance, 0, jnp.abs(point)) + eps * jnp.abs(point)
        points = jnp.concatenate([point[None], jnp.clip(nudged(point, error), low, high)])
        gradients = jax.vmap(game.operator)(points)
        reference = space.per_coordinate(_steadiest, _spread(gradients), ~near)
        forces = jax.vmap(lambda *x: space.per_coordinate(_force, *x, reference, on_sphere))(
            -gradients, points
        )
        level = _finite(jnp.abs(gradients[0]))
        rounding = ROUNDING * eps * (level + at_reference(space, reference, level))
        doubt = 2 * _spread(forces) + rounding
        outward = side * (distance <= 0)
        return Face(point, outward, near, on_sphere, reference, forces[0], doubt, reach)

    given = face_at(profile)
    # A tiny entry that nothing pushes on is kept if the other conditions hold with it.
    kept = (given.stationary | (near & (given.outward == 0))).all() & (given.tied | ~near)
    snapped = jnp.where(near, bound, jnp.where(jnp.abs(profile) <= reach, 0, profile))
    return face_at(jnp.where(kept & (given.outward == 0), profile, snapped))


def nudged(profile: Vector, error: Vector, seed: int = 0) -> Float[Array, "probes n"]:
    """Points about `error` away, in a few fixed directions that no structure lines up with."""
    steps = np.random.default_rng(seed).normal(size=(_PROBES, len(profile)))
    return profile + error * steps.astype(profile.dtype)


def at_reference(space: Space, reference: Bool[Array, " n"], vector: Vector) -> Vector:
    """For each coordinate, the entry of `vector` at its player's `reference`; 0 if it has none."""
    return space.per_coordinate(lambda _, part: part.sum(), jnp.where(reference, vector, 0))


def unit_of(space: Space, profiles: Float[Array, "... n"]) -> Scalar:
    """The largest entry of `profiles` on an unbounded domain, or 1 if that is less."""
    unbounded = space.per_coordinate(lambda domain: jnp.asarray(not domain.bounded))
    largest = jnp.where(unbounded, jnp.abs(profiles), 0).max()
    return jnp.clip(largest, jnp.finfo(profiles.dtype).tiny ** 0.5, 1)


def along(space: Space, free: Bool[Array, " n"], vector: Vector) -> Vector:
    """The projection of `vector` onto the moves of the `free` coordinates that keep each sum."""

    def project(domain: AbstractDomain, free: Array, part: Vector) -> Vector:
        return jnp.where(free, part - _level(part, free) if domain.equalities else part, 0)

    return space.per_coordinate(project, free, vector)


def rescaled(space: Space, profile: Vector, unit: Scalar) -> Vector:
    """Coordinates in which a distance is a share of the domain's size, or of a larger value."""

    def rescale(domain: AbstractDomain, strategy: Vector) -> Vector:
        centre = domain.interior() if domain.bounded else 0
        return jnp.arcsinh((strategy - centre) / _size(domain, strategy, unit))

    return space.per_coordinate(rescale, profile)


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


def _size(domain: AbstractDomain, like: Vector, unit: Scalar) -> Vector:
    if isinstance(domain, Box):
        return domain.high - domain.low
    return domain.interior().astype(like.dtype) * (1 if domain.bounded else unit)


def _on_sphere(domain: AbstractDomain, strategy: Vector, tol: Scalar) -> Bool[Array, ""]:
    if isinstance(domain, Ball):
        return domain.slack(strategy)[0] <= tol * domain.radius
    return jnp.asarray(False)


def _steadiest(domain: AbstractDomain, spread: Vector, used: Array) -> Bool[Array, " n"]:
    """The used action whose cost is best known: another would lend its doubt to all the rest."""
    best = jnp.argmin(jnp.where(used, spread, jnp.inf))
    return (jnp.arange(domain.size) == best) & bool(domain.equalities)


def _force(
    domain: AbstractDomain, push: Vector, strategy: Vector, reference: Array, on_sphere: Array
) -> Vector:
    if isinstance(domain, Ball):
        normal = strategy / jnp.linalg.norm(jnp.where(on_sphere, strategy, 1))
        return push - on_sphere * jnp.maximum((push * normal).sum(), 0) * normal
    return push - jnp.where(reference, push, 0).sum()


def _level(values: Vector, among: Bool[Array, " n"]) -> Scalar:
    return jnp.where(among, values, 0).sum() / among.sum(dtype=values.dtype)


def _spread(rows: Float[Array, "k n"]) -> Vector:
    return _finite(jnp.abs(rows - rows[0])).max(0)


def _finite(values: Array) -> Array:
    return jnp.where(jnp.isfinite(values), values, 0)
