"""The logarithmic barrier."""

from typing import ClassVar, final

import jax.numpy as jnp
from jaxtyping import Array, Float

from mirrorjax.batching import assemble
from mirrorjax.domains import AbstractDomain, Ball, Box, Orthant, Scalar, Simplex, Vector
from mirrorjax.mirrors._base import AbstractMirror
from mirrorjax.mirrors._intervals import Intervals
from mirrorjax.mirrors._kernel import AbstractKernel, Kick, log_or_floor, scale_finite
from mirrorjax.mirrors._tsallis import TsallisOnSimplex


@final
class LogBarrier(AbstractMirror):
    """Minus the sum of the logarithms of the distances to the boundary.

    That is `-sum log y` on a simplex or orthant, both sides' terms on a box, and
    `-log(radius^2 - |y|^2)` on a ball. On an orthant only negative scores have a choice, `-1 / x`.
    """

    marker: Array

    def __init__(self) -> None:
        [self.marker] = assemble()

    def on(self, domain: AbstractDomain) -> AbstractKernel:
        if isinstance(domain, Simplex):
            return _on_simplex(domain)
        if isinstance(domain, Box):
            return Intervals(domain, _on_simplex)
        if isinstance(domain, Orthant):
            return _OnOrthant(domain)
        if isinstance(domain, Ball):
            return _OnBall(domain)
        raise self._refusal(domain, "a boundary: a Simplex, Orthant, Box or Ball")

    def check_hessian_noise(self, domain: AbstractDomain) -> None:
        if isinstance(domain, Ball):
            super().check_hessian_noise(domain)


def _on_simplex(domain: Simplex) -> AbstractKernel:
    return TsallisOnSimplex(domain, jnp.zeros_like(domain.mass))


@final
class _OnOrthant(AbstractKernel):
    domain: Orthant

    steep: ClassVar[bool] = True

    def choice(self, score: Vector) -> Vector:
        return _negative_reciprocal(score, score < 0, jnp.nan)

    def score(self, strategy: Vector) -> Vector:
        return _negative_reciprocal(strategy, ~(strategy <= 0), -jnp.inf)

    def potential(self, strategy: Vector) -> Scalar:
        return -log_or_floor(strategy).sum()

    def noise(self, score: Vector, normal: Vector) -> Vector:
        return -score * normal

    def diffuse(self, score: Vector, normals: Float[Array, "1 n"]) -> Kick:
        # The square has the step as its mean, and supplies Ito's correction.
        rise = -normals[0] - jnp.square(normals[0]) / 2
        change = jnp.where(jnp.isinf(score), 0, score) * jnp.expm1(rise)
        return Kick.either(rise > -0.5, score, change, scale_finite(score, jnp.exp(rise)))


@final
class _OnBall(AbstractKernel):
    domain: Ball

    def choice(self, score: Vector) -> Vector:
        squared = self.domain.radius**2
        return score * squared / (1 + jnp.sqrt(1 + squared * jnp.square(score).sum()))

    def score(self, strategy: Vector) -> Vector:
        room = self._room(strategy)
        return 2 * strategy / jnp.where(room > 0, room, jnp.nan)

    def potential(self, strategy: Vector) -> Scalar:
        return -log_or_floor(self._room(strategy))

    def reset(self, score: Vector) -> Vector:
        return score

    def _room(self, strategy: Vector) -> Scalar:
        return self.domain.radius**2 - jnp.square(strategy).sum()


def _negative_reciprocal(x: Vector, defined: Array, otherwise: float) -> Vector:
    return jnp.where(defined, -1 / jnp.where(defined, x, 1), otherwise)
