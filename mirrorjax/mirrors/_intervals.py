"""A regularizer of the simplex, carried over to a box."""

from collections.abc import Callable
from typing import ClassVar, final

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, Float

from mirrorjax.domains import Box, Scalar, Simplex, Vector
from mirrorjax.mirrors._kernel import AbstractKernel, Kick


@final
class Intervals(AbstractKernel):
    """Each coordinate as a simplex of two actions: its distances from `low` and from `high`."""

    domain: Box
    sides: AbstractKernel

    steep: ClassVar[bool] = True
    normals: ClassVar[int] = 4

    def __init__(
        self, domain: Box, on_simplex: Callable[..., AbstractKernel], *own: Vector
    ) -> None:
        """`on_simplex` takes one coordinate's simplex, and its entry of each of `own`."""
        self.domain = domain
        self.sides = eqx.filter_vmap(lambda width, *own: on_simplex(Simplex(2, width), *own))(
            domain.high - domain.low, *own
        )

    @property
    def has_kinks(self) -> bool:
        return self.sides.has_kinks

    def choice(self, score: Vector) -> Vector:
        distances = self._each("choice", _two_scores(score))
        return jnp.where(
            score > 0, self.domain.high - distances[:, 1], self.domain.low + distances[:, 0]
        )

    def score(self, strategy: Vector) -> Vector:
        return _difference(self._each("score", self._distances(strategy)))

    def potential(self, strategy: Vector) -> Scalar:
        return self._each("potential", self._distances(strategy)).sum()

    def offset(self) -> Scalar:
        return self._each("offset").sum()

    def dual_potential(self, score: Vector) -> Scalar:
        nearer = jnp.where(score > 0, self.domain.high, self.domain.low)
        return (self._each("dual_potential", _two_scores(score)) + score * nearer).sum()

    def coupling(self, strategy: Vector, score: Vector) -> Scalar:
        return self._each("coupling", self._distances(strategy), _two_scores(score)).sum()

    def reset(self, score: Vector) -> Vector:
        return _difference(self._each("reset", _two_scores(score)))

    def noise(self, score: Vector, normal: Vector) -> Vector:
        scores = _two_scores(score)
        return normal * jnp.linalg.norm(self._each("noise", scores, jnp.ones_like(scores)), axis=1)

    def diffuse(self, score: Vector, normals: Float[Array, "4 n"]) -> Kick:
        kicks = self._each("diffuse", _two_scores(score), normals.T.reshape(-1, 2, 2))
        return Kick(_difference(kicks[:, 0]), _difference(kicks[:, 1]))

    def _each(self, method: str, *args: Array) -> Array:
        def call(side: AbstractKernel, *own: Array) -> Array:
            return jnp.asarray(getattr(side, method)(*own))

        return eqx.filter_vmap(call)(self.sides, *args)

    def _distances(self, strategy: Vector) -> Float[Array, "n 2"]:
        return jnp.stack([strategy - self.domain.low, self.domain.high - strategy], axis=1)


def _two_scores(score: Vector) -> Float[Array, "n 2"]:
    """`(x, 0)`, shifted so that neither is plus infinity."""
    return jnp.stack([jnp.where(score > 0, 0, score), jnp.where(score > 0, -score, 0)], axis=1)


def _difference(scores: Float[Array, "n 2"]) -> Vector:
    return scores[:, 0] - scores[:, 1]
