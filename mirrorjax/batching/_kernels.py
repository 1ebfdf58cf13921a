"""Compiling a whole loop into one CPU kernel.

XLA runs each fused operation of a loop as a kernel of its own, which on a small tile costs as much
as the arithmetic. It compiles only the very smallest loops whole, and marks them with an attribute.
Setting that attribute gives larger loops the same treatment.
"""

from collections.abc import Callable
from typing import Any

import jax
from jax.core import ShapedArray
from jax.experimental.scheduling_groups import xla_metadata_call
from jax.extend.core import JaxprEqn, jaxpr_as_fun
from jaxtyping import Array

from mirrorjax.batching._array_rules import ELEMENTWISE
from mirrorjax.batching._jaxprs import all_equations

# Anything else might become a call into a library, which one kernel cannot hold.
_PLAIN = ELEMENTWISE | frozenset(
    """bitcast_convert_type broadcast_in_dim concatenate cond custom_jvp_call dynamic_slice
    dynamic_update_slice empty2 iota jit pad reduce_and reduce_or reshape rev scan slice split
    squeeze stack tile transpose unstack unvmap_any while xla_metadata_call""".split()  # noqa: SIM905
)
_PLAIN_TYPES = frozenset("bool float32 float64 int8 int32 int64 uint32 uint64".split())  # noqa: SIM905


def as_one_kernel(loop: Callable[[], list[Array]]) -> list[Array]:
    """`loop()`, as one kernel if it holds only plain operations."""
    traced = jax.make_jaxpr(loop)()
    run: Any = jaxpr_as_fun(traced)
    if not traced.effects and all(map(_is_plain, all_equations(traced.jaxpr))):
        run = xla_metadata_call(run, xla_cpu_small_call="true", inlineable="false")
    return run()


def _is_plain(eqn: JaxprEqn) -> bool:
    return eqn.primitive.name in _PLAIN and all(
        isinstance(var.aval, ShapedArray) and str(var.aval.dtype) in _PLAIN_TYPES
        for var in eqn.outvars
    )
