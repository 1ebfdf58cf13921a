"""Quadratic mirror maps with a diagonal matrix."""

from typing import ClassVar, final

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool

from mirrorjax.domains import AbstractDomain, Ball, Scalar, Simplex, Vector
from mirrorjax.mirrors._kernel import AbstractKernel, not_negative
from mirrorjax.mirrors._regularizer import NumericalKernel
from mirrorjax.mirrors._weighted import AbstractWeighted


@final
class DiagonalQuadratic(AbstractWeighted):
    """`h = sum weights * y^2 / 2`, for positive `weights` of shape `(..., n)`, on any domain.

    It is `Quadratic(diag(weights))`, with a choice map in closed form except on a ball.
    """

    def on(self, domain: AbstractDomain) -> AbstractKernel:
        weights = self._weights_for(domain)
        if isinstance(domain, Ball):
            return NumericalKernel(domain, _half_squares, weights)
        return _WeightedProjection(domain, weights)


@final
class _WeightedProjection(AbstractKernel):
    domain: AbstractDomain
    weights: Vector

    constant_hessian: ClassVar[bool] = True

    def choice(self, score: Vector) -> Vector:
        if not isinstance(self.domain, Simplex):
            return self.domain.project(score / self.weights)
        score, ease = score - lax.stop_gradient(score.max()), 1 / self.weights
        support = _support(*lax.stop_gradient((score, ease, self.domain.mass)))
        level = _level(support, score, ease, self.domain.mass)
        shares = jnp.where(support, score - level, 0) * ease
        return shares * (self.domain.mass / shares.sum())

    def score(self, strategy: Vector) -> Vector:
        return self.weights * strategy

    def potential(self, strategy: Vector) -> Scalar:
        return _half_squares(strategy, self.weights)

    def coupling(self, strategy: Vector, score: Vector) -> Scalar:
        # In this form nothing cancels near the equilibrium.
        chosen = self.choice(score)
        apart = strategy - chosen
        return not_negative(self.potential(apart) + (apart * (self.score(chosen) - score)).sum())

    def score_unit(self) -> Vector:
        return self.weights

    def noise(self, score: Vector, normal: Vector) -> Vector:
        return jnp.sqrt(self.weights) * normal


def _half_squares(strategy: Vector, weights: Vector) -> Scalar:
    return (weights * jnp.square(strategy)).sum() / 2


def _level(support: Bool[Array, " n"], score: Vector, ease: Vector, mass: Scalar) -> Scalar:
    """Where `ease * (score - level)` sums to `mass` over `support`."""
    return ((jnp.where(support, score, 0) * ease).sum() - mass) / jnp.where(support, ease, 0).sum()


def _support(score: Vector, ease: Vector, mass: Scalar) -> Bool[Array, " n"]:
    """Michelot's iteration: the level rises until the support stops shrinking."""

    def rise(levels: tuple[Scalar, Scalar]) -> tuple[Scalar, Scalar]:
        return levels[1], _level(score >= levels[1], score, ease, mass)

    lowest = (score - mass / ease).max()  # no action can hold more than the mass
    levels = lax.while_loop(lambda levels: levels[1] > levels[0], rise, (2 * lowest, lowest))
    return score >= levels[0]
