"""Contests and auctions in which a prize is shared in proportion to effort."""

from typing import final

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from mirrorjax._arrays import Numbers, as_float, check_axes, require_nonnegative, require_positive
from mirrorjax.batching import assemble, leading
from mirrorjax.domains import Orthant, Scalar, Space, Vector, as_space
from mirrorjax.games._base import AbstractGame


def tullock(values: Numbers, exponent: Numbers = 1, reserve: Numbers = 0) -> AbstractGame:
    """Player `i` pays its effort `y_i >= 0`, and wins `values[i]` with chance `y_i^r / sum y^r`.

    `values` is `(..., players)`, and `r` is `exponent`. Above `r = 1` costs are not convex, so a
    zero residual no longer proves an equilibrium. `reserve` is the fixed effort of one more rival.

    If nobody makes an effort, all have the same chance and the least effort would win outright. The
    pseudogradient there is minus infinity, which a positive `reserve` prevents for `r >= 1`.

    >>> tullock([8, 8]).residual([[2, 2], [0, 0]]).tolist()
    [0.0, inf]
    """
    values = as_float(values, "values")
    check_axes(values, "values", None, meaning="(players,)")
    exponent, reserve = as_float(exponent, "exponent"), as_float(reserve, "reserve")
    parts = assemble(
        require_positive(values, "values", 1),
        require_positive(exponent, "exponent"),
        require_nonnegative(reserve, "reserve"),
        space=as_space(Orthant(1), values.shape[-1]),
        values=leading(values, 1),
        exponent=leading(exponent),
        reserve=leading(reserve),
    )
    return ContestGame(*parts)


def kelly(values: Numbers, reserve: Numbers = 0) -> AbstractGame:
    """Bidder `i` pays `y_i >= 0` for the share `y_i / (reserve + sum y)` of a divisible good.

    The whole good is worth `values[i]` to it. This is `tullock` with exponent 1.
    """
    return tullock(values, 1, reserve)


@final
class ContestGame(AbstractGame):
    """Built by `tullock` and `kelly`."""

    marker: Array
    space: Space
    values: Array
    exponent: Array
    reserve: Array

    def unilateral_costs(self, own: Vector, profile: Vector) -> Float[Array, " N"]:
        unit, _, rivals = self._weights(profile)
        weights = _power(own / unit, self.exponent)
        totals = weights + rivals
        chances = weights / jnp.where(totals == 0, 1, totals)
        return own - self.values * jnp.where(totals == 0, 1 / len(own), chances)

    def operator(self, profile: Vector) -> Vector:
        unit, total, rivals = self._weights(profile)
        growth = self.exponent * _power(profile / unit, self.exponent - 1) / unit
        gain = self.values * growth * rivals / jnp.where(total == 0, 1, total) ** 2
        return jnp.where(total == 0, -jnp.inf, 1 - gain)

    def _weights(self, profile: Vector) -> tuple[Scalar, Scalar, Vector]:
        """A unit of effort in which no power overflows, the total weight, and that of rivals."""
        largest = lax.stop_gradient(jnp.maximum(profile.max(), self.reserve))
        unit = jnp.where(largest > 0, largest, 1)
        weights = _power(profile / unit, self.exponent)
        total = weights.sum() + _power(self.reserve / unit, self.exponent)
        return unit, total, total - weights


def _power(base: Array, exponent: Scalar) -> Array:
    """`base ** exponent`, with finite derivatives at zero, where a player who drops out stands."""
    at_zero = jnp.where(exponent == 1, base, jnp.where(exponent < 0, jnp.inf, exponent == 0))
    return jnp.where(base <= 0, at_zero, jnp.where(base <= 0, 1, base) ** exponent)
