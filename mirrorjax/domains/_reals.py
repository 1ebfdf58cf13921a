"""Unconstrained strategies."""

from typing import Any, ClassVar, final

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from mirrorjax._arrays import as_count
from mirrorjax.batching import assemble
from mirrorjax.domains._base import AbstractDomain, Scalar, Vector


class AbstractUnconstrained(AbstractDomain):
    """A domain with no boundary."""

    bounded: ClassVar[bool] = False
    rule: ClassVar[str] = "entries must be finite"

    def project(self, point: Vector) -> Vector:
        return point

    def contains(self, xp: Any, point: Float[Array, "*batch n"]) -> Bool[Array, "*batch"]:
        return xp.ones(point.shape[:-1], bool)

    def interior(self) -> Vector:
        return jnp.full(self.size, 0.5)

    def slack(self, point: Vector) -> Float[Array, " 0"]:
        return point[:0]

    def inset(self, point: Vector, margin: Scalar) -> Vector:
        return point


@final
class Reals(AbstractUnconstrained):
    """All of R^n. Samples are standard normal."""

    marker: Array
    size: int = eqx.field(static=True)

    def __init__(self, n: int) -> None:
        self.size = as_count(n, "n")
        [self.marker] = assemble()

    def sample(self, key: PRNGKeyArray, dtype: Any) -> Vector:
        return jax.random.normal(key, (self.size,), dtype)
