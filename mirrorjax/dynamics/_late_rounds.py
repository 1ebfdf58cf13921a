"""Schedules at rounds that the run's floats cannot tell apart."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int

from mirrorjax._arrays import cast_floats, unknown_slope
from mirrorjax.batching import ELEMENTWISE, all_equations, constant
from mirrorjax.domains import Scalar

# While JAX is set to 32 bits, other operations cannot be relied on to compile for 64.
_PORTABLE = ELEMENTWISE | {
    *("broadcast_in_dim", "custom_jvp_call", "jit", "reduce_sum", "reshape", "squeeze"),
    *("dynamic_slice", "gather", "slice"),
}


def whole_numbers(dtype: jnp.dtype) -> int:
    """The round up to which `dtype` holds every one."""
    return round(2 / float(jnp.finfo(dtype).eps))


def at_any_round(
    schedule: Callable[[Scalar], Scalar], round: Int[Array, ""], dtype: jnp.dtype
) -> Scalar:
    """`schedule(round)`: at late rounds in float64 and without derivatives, or else NaN."""

    def wide() -> Scalar:
        with jax.enable_x64(True):
            return cast_floats(schedule, jnp.float64)(round.astype(jnp.float64)).astype(dtype)

    try:
        equations = all_equations(jax.make_jaxpr(wide)().jaxpr)
        portable = all(eqn.primitive.name in _PORTABLE for eqn in equations)
    except (TypeError, ValueError):  # it insists on 32 bits
        portable = False
    early, late = schedule(round.astype(dtype)), round > whole_numbers(dtype)
    value = constant(wide) if portable else jnp.nan
    return jnp.where(late, value + unknown_slope(early, late), early)
