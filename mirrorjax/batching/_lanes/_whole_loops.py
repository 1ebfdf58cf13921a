"""Compiling a whole loop into one CPU kernel.

XLA runs each fused operation of a loop as a kernel of its own, which on a small tile costs as much
as the arithmetic. It compiles only the very smallest loops whole, and marks them with an attribute.
Setting that attribute gives larger loops the same treatment.
"""

import functools
import operator
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.core import ShapedArray
from jax.experimental.scheduling_groups import (
    xla_metadata_call,  # pyright: ignore[reportPrivateImportUsage]
)
from jax.extend.core import JaxprEqn, jaxprs_in_params
from jaxtyping import Array

from mirrorjax.batching._jaxprs import (
    ELEMENTWISE,
    all_equations,
    called_jaxpr,
    open_closure,
    shaped,
)
from mirrorjax.batching._lanes._array_rules import is_unrolled

_MOST_EQUATIONS = 1200  # one kernel compiles on one core, in more than linear time
# Anything else might become a call into a library, which one kernel cannot hold.
_PLAIN = ELEMENTWISE | frozenset(
    """bitcast_convert_type broadcast_in_dim concatenate cond custom_jvp_call dynamic_slice
    dynamic_update_slice empty2 iota jit pad reduce_and reduce_or reshape rev scan slice split
    squeeze stack tile transpose unstack unvmap_any while""".split()  # noqa: SIM905
)
_PLAIN_TYPES = frozenset("bool float32 float64 int8 int32 int64 uint32 uint64".split())  # noqa: SIM905


def may_be_one_kernel(loop: JaxprEqn) -> bool:
    """Whether a member's `loop` is short, and looks as if it will hold only plain operations."""
    inside = [eqn for jaxpr in jaxprs_in_params(loop.params) for eqn in all_equations(jaxpr)]
    return (
        _is_alone()
        and len(inside) <= _MOST_EQUATIONS
        and all(_is_plain(eqn) or is_unrolled(eqn) or called_jaxpr(eqn) for eqn in inside)
    )


def as_one_kernel(loop: Callable[[], list[Array]]) -> list[Array]:
    """`loop()`, as one kernel if it holds only plain operations."""
    traced = jax.make_jaxpr(loop)()
    pure, held = open_closure(traced)
    plain = _is_alone() and all(map(_is_plain, all_equations(traced.jaxpr)))
    if traced.effects or not plain or any(str(x.dtype) not in _PLAIN_TYPES for x in held):
        return pure(*held)

    def kernel(always: Array, *operands: Array) -> list[Array]:
        rest = iter(operands)
        inputs = [next(rest) if x.size else jnp.zeros(x.shape, x.dtype) for x in held]
        # XLA aborts if it finds an operand of the kernel unused. So the results depend, as far as
        # it can tell, on every one; and empty ones, which it always sees through, are made inside.
        reads = functools.reduce(operator.or_, (x.ravel()[0] == 1 for x in operands), always)
        return lax.cond(
            reads,
            lambda: pure(*inputs),
            lambda: [jnp.full(x.shape, reads, x.dtype) for x in shaped(traced.out_avals)],
        )

    call: Any = xla_metadata_call(kernel, xla_cpu_small_call="true", inlineable="false")
    # Without the barrier it would move constants inside, and leave their operands unused.
    return call(*lax.optimization_barrier([jnp.bool_(True), *(x for x in held if x.size)]))


def _is_alone() -> bool:
    """With several devices, the partitioner might add communication to the loop."""
    return jax.device_count() == 1


def _is_plain(eqn: JaxprEqn) -> bool:
    return eqn.primitive.name in _PLAIN and all(
        isinstance(var.aval, ShapedArray) and str(var.aval.dtype) in _PLAIN_TYPES
        for var in eqn.outvars
    )
