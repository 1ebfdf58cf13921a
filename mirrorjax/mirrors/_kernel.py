"""A regularizer on one domain: the formulas behind a mirror map, for one player of one member."""

import abc
from typing import ClassVar, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from mirrorjax._linalg import cholesky, matmul
from mirrorjax.domains import AbstractDomain, AbstractUnconstrained, Scalar, Vector


class Kick(NamedTuple):
    """The score `base + change`.

    A small kick keeps the old score as its base, so that none of it is lost to rounding. A large
    one, which may leave an infinite score, has a new base.
    """

    base: Vector
    change: Vector

    @classmethod
    def either(cls, small: Array, score: Vector, change: Vector, fresh: Vector) -> "Kick":
        """`score + change` where the kick is `small`, and elsewhere `fresh`."""
        return cls(jnp.where(small, score, fresh), jnp.where(small, change, 0))


class AbstractKernel(eqx.Module):
    """A strictly convex `h` on `domain`.

    A steep `h` gives a boundary point an infinite score. Every method takes such scores, and gives
    finite derivatives along the face.
    """

    domain: eqx.AbstractVar[AbstractDomain]

    constant_hessian: ClassVar[bool] = False
    steep: ClassVar[bool] = False
    """Whether choices may stay inside, so that Hessian noise needs `diffuse`. See `is_steep`."""
    normals: ClassVar[int] = 1
    """How many normal draws `diffuse` needs for each coordinate."""

    @property
    def has_kinks(self) -> bool:
        """Whether choices may meet the boundary, where the choice map is not smooth."""
        return not (self.steep or isinstance(self.domain, AbstractUnconstrained))

    @abc.abstractmethod
    def choice(self, score: Vector) -> Vector:
        """`Q(x) = argmax <x, y> - h(y)`."""

    @abc.abstractmethod
    def score(self, strategy: Vector) -> Vector:
        """A score whose choice is `strategy`."""

    @abc.abstractmethod
    def potential(self, strategy: Vector) -> Scalar:
        """`h`, less `offset`."""

    def offset(self) -> Scalar | float:
        """A constant in `h`, kept apart since it may be large enough to swamp a coupling."""
        return 0.0

    def dual_potential(self, score: Vector) -> Scalar:
        """The conjugate of `potential`."""
        strategy = self.choice(score)
        return pair(score, strategy) - self.potential(strategy)

    def coupling(self, strategy: Vector, score: Vector) -> Scalar:
        """`h(p) + h*(x) - <x, p>`."""
        score = score - jax.lax.stop_gradient(self.domain.score_shift(score))
        return not_negative(
            self.potential(strategy) + self.dual_potential(score) - pair(score, strategy)
        )

    def reset(self, score: Vector) -> Vector:
        """The score of the choice of `score`, which is the same score unless it meets a bound."""
        free = self.steep or isinstance(self.domain, AbstractUnconstrained)
        return score if free else self.score(self.choice(score))

    def is_steep(self) -> Bool[Array, ""]:
        """Whether choices never reach the boundary, as found at one corner of the domain.

        Unlike `steep`, it heeds the map's numbers, and serves a user's own `h`.
        """
        inside = self.domain.interior()
        far = 1e6 * (1 + jnp.abs(inside).max()) * jnp.arange(1, self.domain.size + 1)
        infinite = jnp.isinf(self.score(self.domain.project(inside - far))).sum()
        return infinite >= max(self.domain.dimension, 1)

    def score_unit(self) -> Vector | Scalar | float:
        """The change of score that moves a strategy by about 1. It scales absolute tolerances."""
        return 1.0

    def noise(self, score: Vector, normal: Vector) -> Vector:
        """`sigma @ normal`, where `sigma sigma'` inverts the Jacobian of `choice`."""
        return matmul(cholesky(jax.hessian(self.potential)(self.choice(score))), normal)

    def diffuse(self, score: Vector, normals: Float[Array, "draws n"]) -> Kick:
        """The score after `dx = sigma dW` alone has run for a step, the variance of `normals`."""
        return Kick(score, self.noise(score, normals[0]))


def pair(score: Vector, strategy: Vector) -> Scalar:
    """`<score, strategy>`, where an unused action adds nothing even at an infinite score."""
    return (jnp.where(jnp.isinf(score) & (strategy == 0), 0, score) * strategy).sum()


def not_negative(coupling: Scalar) -> Scalar:
    """`coupling`, without the rounding that takes it below zero, and with its derivatives."""
    return coupling - jax.lax.stop_gradient(jnp.minimum(coupling, 0))


def scale_finite(score: Vector, factor: Array) -> Vector:
    """`score * factor` for a positive factor, with finite derivatives at an infinite score."""
    pinned = jnp.isinf(score)
    return jnp.where(pinned, score, jnp.where(pinned, 0, score) * factor)


def log_or_floor(x: Array) -> Array:
    """`log x`, which at 0 is minus infinity with derivative 0."""
    return jnp.where(x <= 0, -jnp.inf, jnp.log(jnp.where(x <= 0, 1, x)))
