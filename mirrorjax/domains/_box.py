"""Strategies between bounds."""

from typing import Any, ClassVar, final

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from mirrorjax._arrays import Numbers, as_float, require
from mirrorjax.batching import assemble, leading
from mirrorjax.domains._base import TOLERANCE, AbstractDomain, Scalar, Vector


@final
class Box(AbstractDomain):
    """`low <= y <= high`. The bounds broadcast to `(..., n)`; two numbers give an interval."""

    marker: Array
    low: Array
    high: Array
    size: int = eqx.field(static=True)

    bounded: ClassVar[bool] = True
    rule: ClassVar[str] = "entries must lie between `low` and `high`"

    def __init__(self, low: Numbers, high: Numbers) -> None:
        low, high = as_float(low, "low"), as_float(high, "high")
        try:
            with jax.ensure_compile_time_eval():
                low, high = jnp.broadcast_arrays(jnp.atleast_1d(low), high)
        except ValueError:
            raise ValueError(
                f"`low` {low.shape} and `high` {high.shape} must have the same shape."
            ) from None
        ordered = require(
            lambda xp, low, high: ((low < high) & xp.isfinite(high - low)).all(-1),
            low,
            high,
            message=(
                "A Box needs finite bounds with `low < high`. For no bound, use Orthant or Reals."
            ),
        )
        self.size = low.shape[-1]
        self.marker, self.low, self.high = assemble(
            ordered, low=leading(low, 1), high=leading(high, 1)
        )

    def project(self, point: Vector) -> Vector:
        return jnp.where(point < self.low, self.low, jnp.where(point > self.high, self.high, point))

    def contains(self, xp: Any, point: Float[Array, "*batch n"]) -> Bool[Array, "*batch"]:
        slack = TOLERANCE * (self.high - self.low)
        return ((point >= self.low - slack) & (point <= self.high + slack)).all(-1)

    def sample(self, key: PRNGKeyArray, dtype: Any) -> Vector:
        margin = jnp.finfo(dtype).eps
        share = jax.random.uniform(key, (self.size,), dtype, margin, 1 - margin)
        return self.low + share * (self.high - self.low)

    def interior(self) -> Vector:
        return self.low + 0.5625 * (self.high - self.low)

    def slack(self, point: Vector) -> Float[Array, " 2*n"]:
        return jnp.concatenate([point - self.low, self.high - point])

    def support(self, direction: Vector) -> Scalar:
        return jnp.maximum(direction * self.low, direction * self.high).sum()

    def inset(self, point: Vector, margin: Scalar) -> Vector:
        return jnp.clip(point, self.low + margin, self.high - margin)

    def inradius(self) -> Scalar:
        return (self.high - self.low).min() / 2
