"""Running a function of one member over a batch."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import equinox as eqx
import jax
import numpy as np
from jax.core import Tracer
from jaxtyping import Array, PyTree

from mirrorjax._arrays import is_traced
from mirrorjax.batching._backends import asked_backend, run_eagerly
from mirrorjax.batching._batched import batch_shape, own_batch, units, unwrap
from mirrorjax.batching._jaxprs import ClosedJaxpr, is_eager, open_closure
from mirrorjax.batching._primitive import members_p


def map_members(fn: Callable[..., PyTree], **arguments: PyTree) -> PyTree:
    """Call `fn(**arguments)` for each member of the batch, and stack the arrays it returns.

    Batches are the `AbstractBatched` objects and `Leading` arrays found in the arguments; they
    broadcast by NumPy's rules. Other arrays are shared, and what is not an array is static. Define
    `fn` once: it is part of the compilation key.
    """
    leaves, structure = jax.tree.flatten(arguments)
    operands: list[Any] = [leaf for leaf in leaves if isinstance(leaf, _ARRAYS)]
    call = _Call(fn, structure, tuple(_ARRAY if isinstance(x, _ARRAYS) else x for x in leaves))
    options: dict[str, Any] = {"quiet": False, "backend": asked_backend()}
    if is_eager() and not any(isinstance(x, Tracer) for x in operands):
        program, batch, results = _remembered(call, *operands).plan
        return results.unflatten(run_eagerly(*operands, program=program, batch=batch, **options))
    program, batch, results = _plan(call, operands)
    if is_traced(program.consts):
        pure, tracers = open_closure(program)
        program = jax.make_jaxpr(pure)(*tracers, *program.in_avals)
        operands = [*tracers, *operands]
    return results.unflatten(members_p.bind(*operands, program=program, batch=batch, **options))


def evaluate(fn: Callable[..., PyTree], **arguments: PyTree) -> PyTree:
    """`map_members` for a function that members may call too: one alone is a plain call."""
    if batch_shape(**arguments):
        return map_members(fn, **arguments)
    return _call_once(fn, unwrap(arguments))


@eqx.filter_jit
def _call_once(fn: Callable[..., PyTree], arguments: dict[str, PyTree]) -> PyTree:
    return fn(**arguments)


_ARRAY = object()
_ARRAYS = (jax.Array, np.ndarray, np.generic)


class _Call(NamedTuple):
    """All of a call but its arrays."""

    fn: Callable[..., PyTree]
    structure: Any
    leaves: tuple[Any, ...]

    def arguments(self, arrays: Sequence[Array]) -> dict[str, PyTree]:
        rest = iter(arrays)
        return self.structure.unflatten([next(rest) if x is _ARRAY else x for x in self.leaves])


def _plan(call: _Call, operands: Sequence[Array]) -> tuple[ClosedJaxpr, tuple[int, ...], Any]:
    """One member's program, the batch shape, and the structure of the results."""
    arguments = call.arguments(operands)
    batch = batch_shape(**arguments)
    ranks = [len(own_batch(unit)) for unit in units(arguments) for _ in jax.tree.leaves(unit)]
    leaves, structure = jax.tree.flatten(unwrap(arguments))
    avals = [
        _member_type(leaf, rank)
        for leaf, rank, kind in zip(leaves, ranks, call.leaves, strict=True)
        if kind is _ARRAY
    ]
    trace = jax.make_jaxpr(_flat_call, static_argnums=0, return_shape=True)
    program, shapes = trace(call._replace(structure=structure), *avals)
    return program, batch, jax.tree.structure(shapes)


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True)
class _Kept:
    plan: tuple[ClosedJaxpr, tuple[int, ...], Any]


@functools.partial(jax.jit, static_argnums=0)
def _remembered(call: _Call, *operands: Array) -> _Kept:
    """`_plan`, in the cache of `jit`, which is quick and knows every setting that tracing reads."""
    return _Kept(_plan(call, operands))


def _flat_call(call: _Call, *arrays: Array) -> PyTree:
    return call.fn(**call.arguments(arrays))


def _member_type(array: Array, rank: int) -> jax.ShapeDtypeStruct:
    aval = jax.typeof(array)
    dtype = jax.dtypes.canonicalize_dtype(aval.dtype, allow_extended_dtype=True)
    return jax.ShapeDtypeStruct(aval.shape[rank:], dtype, weak_type=aval.weak_type)
