"""`members_p`: one member's program over a batch, as a JAX primitive.

Each operand is one member's input behind leading axes that broadcast to the batch. The primitive is
closed under transformation: `vmap` adds a batch axis, and a derivative is the batch of one member's
derivative. So every transformation stays on the fast path, loops and branches are differentiated
before they are masked, and a gradient needs memory for one tile at a time.
"""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.core import ShapedArray
from jax.extend.core import Primitive, jaxpr_as_fun
from jax.interpreters import ad, batching, mlir
from jaxtyping import Array

from mirrorjax.batching._backends import planned, run_eagerly
from mirrorjax.batching._jaxprs import ClosedJaxpr, is_portable, shaped, trace_needed
from mirrorjax.batching._job import Job

Mask = tuple[bool, ...]

members_p = Primitive("members")
members_p.multiple_results = True
members_p.is_high = lambda *_, **__: False  # its program is expanded when it is run
members_p.def_impl(run_eagerly)


def _lower(platform: str, context: Any, *arguments: Any, backend: str, **params: Any) -> Any:
    job = Job.of(operands=context.avals_in, **params)
    with planned(job, backend, platform, portable=is_portable(context)) as plan:
        return mlir.lower_fun(plan.run, multiple_results=True)(context, *arguments)


mlir.register_lowering(members_p, functools.partial(_lower, "cpu"), platform="cpu")
mlir.register_lowering(members_p, functools.partial(_lower, "gpu"), platform="cuda")
mlir.register_lowering(members_p, functools.partial(_lower, "other"))


@members_p.def_effectful_abstract_eval
def _abstract_eval(*_: Any, program: ClosedJaxpr, batch: tuple, quiet: bool, backend: str) -> tuple:
    shapes = [ShapedArray((*batch, *aval.shape), aval.dtype) for aval in shaped(program.out_avals)]
    return shapes, set() if quiet else program.effects


def _vmap(
    operands: Sequence[Array],
    axes: Sequence[int | None],
    *,
    program: ClosedJaxpr,
    batch: tuple,
    **params: Any,
) -> tuple[list[Array], list[int]]:
    aligned, size = list(operands), 0
    for i, (operand, axis, aval) in enumerate(
        zip(operands, axes, shaped(program.in_avals), strict=True)
    ):
        if axis is not None:
            size = operand.shape[axis]
            missing = 1 + len(batch) + aval.ndim - operand.ndim
            aligned[i] = jnp.expand_dims(jnp.moveaxis(operand, axis, 0), range(1, 1 + missing))
    outputs = members_p.bind(*aligned, program=program, batch=(size, *batch), **params)
    return outputs, [0] * len(outputs)


def _jvp(
    primals: Sequence, tangents: Sequence, *, program: ClosedJaxpr, quiet: bool, **params: Any
) -> tuple:
    moved = tuple(type(tangent) is not ad.Zero for tangent in tangents)
    primal_program, tangent_program = _differentiate(program, moved)
    outputs = members_p.bind(*primals, program=primal_program, quiet=quiet, **params)
    inputs = [*primals, *_pick(tangents, moved)]
    changes = iter(members_p.bind(*inputs, program=tangent_program, quiet=True, **params))
    return outputs, [
        next(changes) if _is_float(x) else ad.Zero(jax.typeof(x).to_tangent_aval()) for x in outputs
    ]


@functools.lru_cache(maxsize=256)
def _differentiate(program: ClosedJaxpr, moved: Mask) -> tuple[ClosedJaxpr, ClosedJaxpr]:
    """A program for the outputs, and one from inputs and tangents to the outputs' tangents.

    Both come from the derivative rules, so a loop that is bounded when differentiated is bounded in
    both.
    """
    inputs = len(moved)

    def jvp(*args: Array) -> list[Array]:
        def of_moved(*values: Array) -> list[Array]:
            return jaxpr_as_fun(program)(*_merge(moved, values, _pick(args, _invert(moved))))

        outputs, changes = jax.jvp(of_moved, _pick(args, moved), args[inputs:])
        return [*outputs, *_pick(changes, tuple(map(_is_float, outputs)))]

    tangent_avals = _pick(program.in_avals, moved)
    both = jaxpr_as_fun(trace_needed(jvp, *program.in_avals, *tangent_avals))
    outputs = len(program.out_avals)

    def primal(*args: Array) -> list[Array]:
        return both(*args, *map(jnp.zeros_like, _pick(args, moved)))[:outputs]

    return (
        trace_needed(primal, *program.in_avals),
        trace_needed(lambda *args: both(*args)[outputs:], *program.in_avals, *tangent_avals),
    )


def _transpose(
    cotangents: Sequence, *operands: Any, program: ClosedJaxpr, quiet: bool, **params: Any
) -> list:
    linear = tuple(map(ad.is_undefined_primal, operands))
    used = tuple(type(cotangent) is not ad.Zero for cotangent in cotangents)
    if not any(used):
        return [None] * len(operands)
    inputs = [*_pick(operands, _invert(linear)), *_pick(cotangents, used)]
    pulled = members_p.bind(
        *inputs, program=_transposed(program, linear, used), quiet=True, **params
    )
    sums = [
        _sum_to(x, operand.aval.shape)
        for x, operand in zip(pulled, _pick(operands, linear), strict=True)
    ]
    return _merge(linear, sums, [None] * len(operands))


@functools.lru_cache(maxsize=256)
def _transposed(program: ClosedJaxpr, linear: Mask, used: Mask) -> ClosedJaxpr:
    known_avals = _pick(program.in_avals, _invert(linear))
    needed = jaxpr_as_fun(
        trace_needed(lambda *args: _pick(jaxpr_as_fun(program)(*args), used), *program.in_avals)
    )

    def pull_back(*args: Array) -> Sequence[Array]:
        known, cotangents = args[: len(known_avals)], args[len(known_avals) :]

        def push_forward(*tangents: Array) -> tuple[Array, ...]:
            return tuple(needed(*_merge(linear, tangents, known)))

        pulled = jax.linear_transpose(push_forward, *_pick(program.in_avals, linear))(cotangents)
        # A member that the result ignores contributes zero, even if it failed and holds NaN.
        matters = functools.reduce(jnp.logical_or, [jnp.any(x != 0) for x in cotangents])
        return [jnp.where(matters | jnp.isfinite(x), x, 0) for x in pulled]

    return trace_needed(pull_back, *known_avals, *_pick(program.out_avals, used))


def _sum_to(x: Array, shape: tuple[int, ...]) -> Array:
    """Undo a broadcast from `shape`."""
    x = x.sum(tuple(range(x.ndim - len(shape))))
    return x.sum(tuple(i for i, size in enumerate(shape) if size == 1), keepdims=True)


def _is_float(x: Array) -> bool:
    return jnp.issubdtype(jax.typeof(x).dtype, jnp.inexact)


def _invert(mask: Mask) -> Mask:
    return tuple(not flag for flag in mask)


def _pick(items: Sequence, mask: Mask) -> tuple:
    return tuple(item for item, flag in zip(items, mask, strict=False) if flag)


def _merge(mask: Mask, chosen: Sequence, others: Sequence) -> list:
    sources = {True: iter(chosen), False: iter(others)}
    return [next(sources[flag]) for flag in mask]


batching.primitive_batchers[members_p] = _vmap
ad.primitive_jvps[members_p] = _jvp
ad.primitive_transposes[members_p] = _transpose
