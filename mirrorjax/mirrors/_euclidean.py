"""The Euclidean mirror map."""

from typing import ClassVar, final

import jax.numpy as jnp
from jaxtyping import Array

from mirrorjax.batching import assemble
from mirrorjax.domains import AbstractDomain, Scalar, Vector
from mirrorjax.mirrors._base import AbstractMirror
from mirrorjax.mirrors._kernel import AbstractKernel, not_negative


@final
class Euclidean(AbstractMirror):
    """`h(y) = |y|^2 / 2`, on any domain. The choice map is the projection."""

    marker: Array

    def __init__(self) -> None:
        [self.marker] = assemble()

    def on(self, domain: AbstractDomain) -> AbstractKernel:
        return _Projection(domain)


@final
class _Projection(AbstractKernel):
    domain: AbstractDomain

    constant_hessian: ClassVar[bool] = True

    def choice(self, score: Vector) -> Vector:
        return self.domain.project(score)

    def score(self, strategy: Vector) -> Vector:
        return strategy

    def potential(self, strategy: Vector) -> Scalar:
        return jnp.square(strategy).sum() / 2

    def coupling(self, strategy: Vector, score: Vector) -> Scalar:
        # In this form nothing cancels near the equilibrium.
        chosen = self.choice(score)
        apart = strategy - chosen
        return not_negative((apart * (apart / 2 + (chosen - score))).sum())

    def noise(self, score: Vector, normal: Vector) -> Vector:
        return normal
