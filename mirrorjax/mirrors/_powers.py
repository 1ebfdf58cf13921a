"""The q-logarithm and q-exponential, smooth through q = 1, and the noise step built on them."""

import math

import jax.numpy as jnp
from jaxtyping import Array, Float

from mirrorjax.domains import Vector

# Below this, a quotient's derivative loses digits and eight terms of its series are exact.
_SERIES_RADIUS = 0.01

MOST_GROWTH = 30.0
"""The most that tuning changes the logarithm of a positive number, which float32 still holds."""


def growth(move: Array) -> Array:
    """The positive, finite factor by which `move` changes a positive number."""
    return jnp.exp(jnp.clip(move, -MOST_GROWTH, MOST_GROWTH))


def log1p_over(u: Array) -> Array:
    """`log(1 + u) / u`."""
    near = jnp.abs(u) < _SERIES_RADIUS
    far = jnp.where(near, 1, u)
    return jnp.where(near, _series(jnp.where(near, -u, 0), range(1, 9)), jnp.log1p(far) / far)


def expm1_over(u: Array) -> Array:
    """`(exp(u) - 1) / u`."""
    near = jnp.abs(u) < _SERIES_RADIUS
    far = jnp.where(near, 1, u)
    factorials = [math.factorial(k) for k in range(1, 9)]
    return jnp.where(near, _series(jnp.where(near, u, 0), factorials), jnp.expm1(far) / far)


def exp_remainder(u: Array) -> Array:
    """`(exp(u) - 1 - u) / u^2`."""
    near = jnp.abs(u) < 10 * _SERIES_RADIUS
    far = jnp.where(near, 1, u)
    factorials = [math.factorial(k) for k in range(2, 12)]
    series = _series(jnp.where(near, u, 0), factorials)
    return jnp.where(near, series, (jnp.expm1(far) - far) / jnp.square(far))


def _series(u: Array, divisors: range | list[int]) -> Array:
    total = jnp.zeros_like(u)
    for divisor in reversed(divisors):
        total = total * u + 1 / divisor
    return total


def box_cox(log: Array, power: Array | float) -> Array:
    """`(z^power - 1) / power` from `log z`, which may be minus infinity."""
    zero = log == -jnp.inf
    log = jnp.where(zero, 0, log)
    at_zero = jnp.where(power > 0, -1 / jnp.where(power > 0, power, 1), -jnp.inf)
    return jnp.where(zero, at_zero, log * expm1_over(power * log))


def log_exp_q(s: Array, q: Array | float) -> Array:
    """`log exp_q(s)`, where `exp_q(s) = max(1 + (q - 1) s, 0)^(1 / (q - 1))`."""
    cut = (s == -jnp.inf) | ((q - 1) * s <= -1)
    inside = jnp.where(cut, 0, s)
    return jnp.where(
        cut, jnp.where(s < 0, -jnp.inf, jnp.inf), inside * log1p_over((q - 1) * inside)
    )


def diffuse_log(log: Vector, q: Array | float, normals: Float[Array, "2 n"]) -> Vector:
    """The rise in `log y` under `d ln_q(y) = y^(q/2 - 1) dW` in a step, the variance of `normals`.

    For `q <= 1`, `y^(q/2)` is a Bessel process of dimension `2 / q`. One normal moves it, and the
    square of the other stands for the remaining dimensions. So the step is positive, exact for q =
    1, and of weak order 1.
    """
    along, across = normals / 2 * jnp.exp(-q / 2 * log)
    growth = along * (2 + q * along) + (2 - q) * jnp.square(across)
    return growth * log1p_over(jnp.maximum(q * growth, jnp.finfo(log.dtype).epsneg - 1))
