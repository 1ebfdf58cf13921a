"""Running a function of one member over a batch."""

from collections.abc import Callable
from typing import Any, NamedTuple

import equinox as eqx
import jax
from jaxtyping import Array, PyTree

from mirrorjax._arrays import is_traced
from mirrorjax.batching._batched import batch_shape, own_batch, units, unwrap
from mirrorjax.batching._jaxprs import open_closure
from mirrorjax.batching._primitive import members_p


def map_members(fn: Callable[..., PyTree], **arguments: PyTree) -> PyTree:
    """Call `fn(**arguments)` for each member of the batch, and stack the arrays it returns.

    Batches are the `AbstractBatched` objects and `Leading` arrays found in the arguments; they
    broadcast by NumPy's rules. Other arrays are shared, and what is not an array is static. Define
    `fn` once: it is part of the compilation key.
    """
    batch = batch_shape(**arguments)
    ranks = [len(own_batch(unit)) for unit in units(arguments) for _ in jax.tree.leaves(unit)]
    leaves, structure = jax.tree.flatten(unwrap(arguments))
    operands = [leaf for leaf in leaves if eqx.is_array(leaf)]
    avals = [
        _member_type(leaf, rank)
        for leaf, rank in zip(leaves, ranks, strict=True)
        if eqx.is_array(leaf)
    ]
    call = _Call(fn, structure, tuple(_ARRAY if eqx.is_array(leaf) else leaf for leaf in leaves))
    program, shapes = jax.make_jaxpr(_flat_call, static_argnums=0, return_shape=True)(call, *avals)
    if is_traced(program.consts):
        pure, tracers = open_closure(program)
        program, operands = jax.make_jaxpr(pure)(*tracers, *avals), [*tracers, *operands]
    outputs = members_p.bind(*operands, program=program, batch=batch, quiet=False)
    return jax.tree.unflatten(jax.tree.structure(shapes), outputs)


def evaluate(fn: Callable[..., PyTree], **arguments: PyTree) -> PyTree:
    """`map_members` for a function that members may call too: one alone is a plain call."""
    if batch_shape(**arguments):
        return map_members(fn, **arguments)
    return _call_once(fn, unwrap(arguments))


@eqx.filter_jit
def _call_once(fn: Callable[..., PyTree], arguments: dict[str, PyTree]) -> PyTree:
    return fn(**arguments)


_ARRAY = object()


class _Call(NamedTuple):
    fn: Callable[..., PyTree]
    structure: Any
    leaves: tuple[Any, ...]


def _flat_call(call: _Call, *arrays: Array) -> PyTree:
    rest = iter(arrays)
    leaves = [next(rest) if leaf is _ARRAY else leaf for leaf in call.leaves]
    return call.fn(**jax.tree.unflatten(call.structure, leaves))


def _member_type(array: Array, rank: int) -> jax.ShapeDtypeStruct:
    aval = jax.typeof(array)
    return jax.ShapeDtypeStruct(aval.shape[rank:], aval.dtype, weak_type=aval.weak_type)
