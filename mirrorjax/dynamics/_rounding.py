"""Sums that stay accurate when each term is far smaller than the total."""

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

from mirrorjax.domains import Vector

Lost = Vector | None
"""What rounding has dropped from a score. None in float64, where no run is long enough to tell."""

_ROUNDINGS = 16  # the most that mapping a score to its strategy and back should add


def add_compensated(total: Array, lost: Array, increment: Array) -> tuple[Array, Array]:
    """Kahan's sum: the new total, and what rounding has dropped from it so far."""
    increment = increment + lost
    summed = total + increment
    return summed, increment - (summed - total)


def carry_lost(score: Vector, earlier: Lost) -> Lost:
    """What a run at `score` starts with, after an `earlier` one in any precision."""
    if jnp.finfo(score.dtype).bits >= 64:
        return None
    return jnp.zeros_like(score) if earlier is None else earlier


def only_rounding(difference: Vector, size: Vector) -> Vector:
    """`difference` where rounding at `size` explains it, else 0; a constant in derivatives."""
    explained = jnp.abs(difference) <= _ROUNDINGS * jnp.finfo(size.dtype).eps * size
    return lax.stop_gradient(jnp.where(explained, difference, 0))
