"""Mirror maps from a user's own regularizer."""

from collections.abc import Callable
from typing import final

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PyTree

from mirrorjax._arrays import as_params
from mirrorjax._functions import as_function, call, expect_shape
from mirrorjax._linalg import solve_definite
from mirrorjax.batching import assemble
from mirrorjax.domains import (
    AbstractDomain,
    AbstractUnconstrained,
    Box,
    Scalar,
    Vector,
    solve_inequality,
)
from mirrorjax.mirrors._base import AbstractMirror
from mirrorjax.mirrors._kernel import AbstractKernel

_PINNING = 1e6  # stands in for an infinite score while solving


@final
class Regularizer(AbstractMirror):
    """The mirror map of any pure, smooth, strictly convex `h(strategy)`, on any domain.

    If `params` is given, it is passed as `h(strategy, params)`. The choice map is found by an
    interior-point method, has implicit derivatives, and is NaN where no maximiser is found.
    """

    marker: Array
    h: Callable[..., Scalar]
    params: PyTree

    def __init__(self, h: Callable[..., Scalar], params: PyTree = None) -> None:
        self.params = as_params(params)
        # Its size is not known yet. Most take any, and a trace then shows if they change later.
        self.h = as_function(h, "h", np.zeros(2), params=self.params)
        [self.marker] = assemble()

    def on(self, domain: AbstractDomain) -> AbstractKernel:
        return NumericalKernel(domain, self.h, self.params)


@final
class NumericalKernel(AbstractKernel):
    """A kernel known only by its `h`."""

    domain: AbstractDomain
    h: Callable[..., Scalar]
    params: PyTree

    def choice(self, score: Vector) -> Vector:
        score = score - jax.lax.stop_gradient(self.domain.score_shift(score))
        pinned = jnp.isinf(score)
        largest = jax.lax.stop_gradient(jnp.abs(jnp.where(pinned, 0, score)).max())
        finite = jnp.where(pinned, jnp.sign(score) * _PINNING * (1 + largest), score)
        slope = jax.grad(self.potential)
        strategy = solve_inequality(
            lambda y: slope(y) - finite, self.domain, score.dtype, solve_definite
        )
        low, high = self._bounds()
        return jnp.where(pinned, jnp.where(score < 0, low, high), strategy)

    def score(self, strategy: Vector) -> Vector:
        slope = jax.grad(self.potential)(strategy)
        # Autodiff of a steep `h`, such as `y log y`, gives NaN on the boundary.
        low, high = self._bounds()
        steep = jnp.where(strategy == low, -jnp.inf, jnp.where(strategy == high, jnp.inf, jnp.nan))
        return jnp.where(jnp.isfinite(slope), slope, steep)

    def potential(self, strategy: Vector) -> Scalar:
        value = call(self.h, strategy, params=self.params)
        return expect_shape(value, (), "h").astype(strategy.dtype)

    def reset(self, score: Vector) -> Vector:
        if isinstance(self.domain, AbstractUnconstrained):
            return score
        # The choice cannot resolve tiny distances from a steep side, so the score is kept there.
        strategy, (low, high) = self.choice(score), self._bounds()
        slope = self.score(strategy)
        push = jnp.where(jnp.isinf(score), 0, score - slope)
        push = push - push[jnp.argmax(strategy)] if self.domain.equalities else push
        side = jnp.where(push < 0, low, jnp.where(jnp.isnan(high), strategy, high))
        return jnp.where(jnp.isinf(self.score(jax.lax.stop_gradient(side))), slope + push, slope)

    def score_unit(self) -> Vector:
        return jnp.minimum(jnp.diag(jax.hessian(self.potential)(self.domain.interior())), 1)

    def _bounds(self) -> tuple[Vector | float, Vector | float]:
        return (
            (self.domain.low, self.domain.high) if isinstance(self.domain, Box) else (0.0, jnp.nan)
        )
