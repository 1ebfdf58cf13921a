"""Entropy with one weight for each action."""

from typing import ClassVar, final

import jax
import jax.numpy as jnp
from jax import lax

from mirrorjax.domains import AbstractDomain, Box, Orthant, Scalar, Simplex, Vector
from mirrorjax.mirrors._intervals import Intervals
from mirrorjax.mirrors._kernel import AbstractKernel, log_or_floor, pair, scale_finite
from mirrorjax.mirrors._weighted import AbstractWeighted

_MOST_ITERATIONS = 100


@final
class WeightedEntropy(AbstractWeighted):
    """`h = sum weights * (y log y - y)`, for positive `weights` of shape `(..., n)`.

    It is exponential weights with a step size for each action: `Q(x) = exp((x + level) / weights)`.
    Weights of 1 give `Entropy`, whose constant it takes on a simplex or box.
    """

    def on(self, domain: AbstractDomain) -> AbstractKernel:
        if isinstance(domain, Simplex | Orthant):
            return _Exponentials(domain, self._weights_for(domain))
        if isinstance(domain, Box):
            return Intervals(domain, _on_interval, self._weights_for(domain))
        raise self._refusal(domain, "a Simplex, Orthant or Box")


@final
class _Exponentials(AbstractKernel):
    domain: Simplex | Orthant
    weights: Vector

    steep: ClassVar[bool] = True

    def choice(self, score: Vector) -> Vector:
        if isinstance(self.domain, Orthant):
            return jnp.exp(scale_finite(score, 1 / self.weights))
        return _choice(score, 1 / self.weights, self.domain.mass)

    def score(self, strategy: Vector) -> Vector:
        return scale_finite(log_or_floor(strategy), self.weights)

    def potential(self, strategy: Vector) -> Scalar:
        return pair(log_or_floor(strategy) - 1, self.weights * strategy)

    def offset(self) -> Scalar | float:
        return self.weights.mean() * self.domain.mass if isinstance(self.domain, Simplex) else 0.0

    def score_unit(self) -> Vector:
        return self.weights


def _on_interval(domain: Simplex, weight: Scalar) -> AbstractKernel:
    return _Exponentials(domain, jnp.full(2, weight))


@jax.custom_jvp
def _choice(score: Vector, ease: Vector, mass: Scalar) -> Vector:
    """Newton's method on the log of the total. That is convex in the level, so it falls to it."""
    # At level 0 the largest action holds the whole mass. Rounding that is multiplied by a large
    # `ease` would spoil this, so the level comes off last.
    levels = score - score.max() - jnp.log(mass) / ease
    logs = (levels - levels.max()) * ease
    eps = jnp.finfo(score.dtype).eps

    def fall(state: tuple) -> tuple:
        count, logs, _ = state
        shares = jnp.exp(logs)
        excess = jnp.log(shares.sum())
        return count + 1, logs - ease * (excess * shares.sum() / (ease * shares).sum()), excess

    first = (0, logs, jnp.ones((), logs.dtype))
    _, logs, excess = lax.while_loop(
        lambda x: (x[2] > eps**0.75) & (x[0] < _MOST_ITERATIONS), fall, first
    )
    shares = jnp.exp(logs)
    # Rounding in a long sum may keep the loop going, so the result has a wider tolerance.
    return shares * jnp.where(excess <= eps**0.5, mass / shares.sum(), jnp.nan)


@_choice.defjvp
def _choice_jvp(primals: tuple, tangents: tuple) -> tuple[Vector, Vector]:
    (_, ease, _), (d_score, d_ease, d_mass) = primals, tangents
    strategy = _choice(*primals)
    pliancy = strategy * ease
    log = jnp.log(jnp.where(strategy > 0, strategy, 1))
    moved = pliancy * d_score + (strategy * log / ease) * d_ease
    return strategy, moved - pliancy / pliancy.sum() * (moved.sum() - d_mass)
