"""The entropic mirror map."""

from typing import ClassVar, final

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from mirrorjax.batching import assemble
from mirrorjax.domains import AbstractDomain, Box, Orthant, Scalar, Simplex, Vector
from mirrorjax.mirrors._base import AbstractMirror
from mirrorjax.mirrors._intervals import Intervals
from mirrorjax.mirrors._kernel import AbstractKernel, Kick, log_or_floor, pair


@final
class Entropy(AbstractMirror):
    """Negative entropy, which gives replicator dynamics and exponential weights.

    On a simplex `h = sum y log y` and the choice map is the softmax. On an orthant
    `h = sum(y log y - y)` and it is `exp`. On a box it is a sigmoid between the bounds.
    """

    marker: Array

    def __init__(self) -> None:
        [self.marker] = assemble()

    def on(self, domain: AbstractDomain) -> AbstractKernel:
        if isinstance(domain, Simplex):
            return _Softmax(domain)
        if isinstance(domain, Orthant):
            return _Exponential(domain)
        if isinstance(domain, Box):
            return Intervals(domain, _Softmax)
        raise self._refusal(domain, "a Simplex, Orthant or Box")

    def check_hessian_noise(self, domain: AbstractDomain) -> None:
        pass


class _AbstractEntropy(AbstractKernel):
    steep: ClassVar[bool] = True
    normals: ClassVar[int] = 2

    def score(self, strategy: Vector) -> Vector:
        return log_or_floor(strategy)

    def noise(self, score: Vector, normal: Vector) -> Vector:
        return normal * jax.lax.rsqrt(self.choice(score))

    def diffuse(self, score: Vector, normals: Float[Array, "2 n"]) -> Kick:
        # On the orthant, sqrt(y) is a plane Brownian motion's distance from 0: the step is exact.
        level, steps = self._level(score), normals / 2
        root = jnp.exp((score - level) / 2)
        small = jnp.abs(steps).sum(0) <= root / 2
        along, across = steps / jnp.where(small & (root > 0), root, 1)
        change = jnp.log1p(jnp.where(small, along * (2 + along) + jnp.square(across), 0))
        fresh = jnp.log(jnp.where(small, 1, jnp.square(root + steps[0]) + jnp.square(steps[1])))
        return Kick.either(small, score, change, fresh + level)

    def _level(self, score: Vector) -> Scalar | float:
        """The score, less the logarithm of its choice."""
        return 0.0


@final
class _Softmax(_AbstractEntropy):
    domain: Simplex

    def choice(self, score: Vector) -> Vector:
        weights = jnp.exp(score - jax.lax.stop_gradient(score.max()))
        return weights * (self.domain.mass / weights.sum())

    def potential(self, strategy: Vector) -> Scalar:
        return pair(log_or_floor(strategy), strategy)

    def dual_potential(self, score: Vector) -> Scalar:
        return self.domain.mass * self._level(score)

    def _level(self, score: Vector) -> Scalar:
        return jax.nn.logsumexp(score) - jnp.log(self.domain.mass)


@final
class _Exponential(_AbstractEntropy):
    domain: Orthant

    def choice(self, score: Vector) -> Vector:
        return jnp.exp(score)

    def potential(self, strategy: Vector) -> Scalar:
        return pair(log_or_floor(strategy) - 1, strategy)

    def dual_potential(self, score: Vector) -> Scalar:
        return jnp.exp(score).sum()
