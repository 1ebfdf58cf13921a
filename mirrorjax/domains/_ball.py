"""Strategies of bounded norm."""

from typing import Any, ClassVar, final

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from mirrorjax._arrays import Numbers, as_count, as_float, require_positive
from mirrorjax.batching import assemble, leading
from mirrorjax.domains._base import TOLERANCE, AbstractDomain, Scalar, Vector


@final
class Ball(AbstractDomain):
    """The Euclidean ball about the origin of R^n. Axes of `radius` are batch axes."""

    marker: Array
    radius: Array
    size: int = eqx.field(static=True)

    bounded: ClassVar[bool] = True
    rule: ClassVar[str] = "the norm must not exceed `radius`"

    def __init__(self, n: int, radius: Numbers = 1) -> None:
        radius = as_float(radius, "radius")
        self.size = as_count(n, "n")
        self.marker, self.radius = assemble(
            require_positive(radius, "radius"), radius=leading(radius)
        )

    def project(self, point: Vector) -> Vector:
        # Scaled, so that the squares of a large point do not overflow.
        scale = jax.lax.stop_gradient(jnp.maximum(jnp.abs(point).max(), self.radius))
        squared, limit = jnp.square(point / scale).sum(), jnp.square(self.radius / scale)
        outside = squared > limit
        return jnp.where(
            outside, point / scale * self.radius / jnp.sqrt(jnp.where(outside, squared, 1)), point
        )

    def contains(self, xp: Any, point: Float[Array, "*batch n"]) -> Bool[Array, "*batch"]:
        return xp.linalg.norm(point, axis=-1) <= (1 + TOLERANCE) * self.radius

    def sample(self, key: PRNGKeyArray, dtype: Any) -> Vector:
        # Dropping two coordinates of a uniform point on a sphere leaves a uniform point in the
        # ball.
        normal = jax.random.normal(key, (self.size + 2,), dtype)
        return self.radius * normal[:-2] / jnp.linalg.norm(normal)

    def interior(self) -> Vector:
        return jnp.full(self.size, self.radius / (4 * self.size**0.5))

    def slack(self, point: Vector) -> Float[Array, " 1"]:
        return (self.radius**2 - jnp.square(point).sum(keepdims=True)) / (2 * self.radius)

    def support(self, direction: Vector) -> Scalar:
        return self.radius * jnp.linalg.norm(direction)

    def inset(self, point: Vector, margin: Scalar) -> Vector:
        return eqx.tree_at(lambda ball: ball.radius, self, self.radius - margin).project(point)

    def inradius(self) -> Scalar:
        return self.radius
