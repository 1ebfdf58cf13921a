"""Nonnegative strategies."""

from typing import Any, ClassVar, final

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from mirrorjax._arrays import as_count
from mirrorjax.batching import assemble
from mirrorjax.domains._base import TOLERANCE, AbstractDomain, Scalar, Vector


@final
class Orthant(AbstractDomain):
    """`n` nonnegative numbers. Samples are exponential with mean 1."""

    marker: Array
    size: int = eqx.field(static=True)

    bounded: ClassVar[bool] = False
    rule: ClassVar[str] = "entries must be nonnegative"

    def __init__(self, n: int) -> None:
        self.size = as_count(n, "n")
        [self.marker] = assemble()

    def project(self, point: Vector) -> Vector:
        # At the boundary `maximum` would halve the derivative; this gives the one from inside.
        return jnp.where(point < 0, 0, point)

    def contains(self, xp: Any, point: Float[Array, "*batch n"]) -> Bool[Array, "*batch"]:
        return point.min(-1) >= -TOLERANCE * xp.abs(point).max(-1)

    def sample(self, key: PRNGKeyArray, dtype: Any) -> Vector:
        return jax.random.exponential(key, (self.size,), dtype) + jnp.finfo(dtype).eps

    def interior(self) -> Vector:
        return jnp.full(self.size, 1.0)

    def slack(self, point: Vector) -> Vector:
        return point

    def inset(self, point: Vector, margin: Scalar) -> Vector:
        return jnp.maximum(point, margin)
