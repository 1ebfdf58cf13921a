"""Array operations with members along the last axis, the lanes.

`vmap` moves the batch axis to the front in these operations, or leaves XLA a reduction over a few
elements; either would end vectorisation. A rule gets operands that all have lanes, and returns
None where `vmap` serves as well.
"""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax.numpy as jnp
from jax import lax
from jax.extend.core import JaxprEqn
from jaxtyping import Array

from mirrorjax.batching._keys import threefry

# Longer sums and products go to XLA's own kernels, which overtake unrolled ones near this length.
UNROLL_LIMIT = 20
OWN_MATRIX_LIMIT = 64


def _broadcast(x: Array, *, shape: tuple, broadcast_dimensions: tuple, **_: Any) -> Array:
    return lax.broadcast_in_dim(x, (*shape, x.shape[-1]), (*broadcast_dimensions, len(shape)))


def _reshape(x: Array, *, new_sizes: tuple, dimensions: tuple | None, **_: Any) -> Array:
    order = None if dimensions is None else (*dimensions, x.ndim - 1)
    return lax.reshape(x, (*new_sizes, x.shape[-1]), order)


def _slices(x: Array, axes: tuple[int, ...]) -> list[Array]:
    """Every slice of `x` at one index along `axes`, without those axes."""
    pieces = [x]
    for axis in sorted(axes, reverse=True):
        pieces = [
            lax.index_in_dim(piece, index, axis, keepdims=False)
            for piece in pieces
            for index in range(x.shape[axis])
        ]
    return pieces


def _is_short(x: Any, axes: tuple[int, ...], limit: int = UNROLL_LIMIT) -> bool:
    return 0 < math.prod(x.shape[axis] for axis in axes) <= limit


def summed_axes(eqn: JaxprEqn) -> tuple[int, ...] | None:
    """The axes of its first operand along which `eqn` combines elements, if it does."""
    name = eqn.primitive.name
    if name == "dot_general":
        return eqn.params["dimension_numbers"][0][0]
    if name == "cumsum":
        return (eqn.params["axis"],)
    return eqn.params["axes"] if name in _REDUCTIONS or name == "argmax" else None


def is_unrolled(eqn: JaxprEqn) -> bool:
    """Whether `eqn` is short enough for its rule to write it out in elementwise operations."""
    if (axes := summed_axes(eqn)) is None:
        return eqn.primitive.name == "threefry2x32"
    return _is_short(eqn.invars[0].aval, axes)


def _reduce(combine: Callable, x: Array, *, axes: tuple[int, ...], **_: Any) -> Array | None:
    return functools.reduce(combine, _slices(x, axes)) if _is_short(x, axes) else None


def _argmax(x: Array, *, axes: tuple[int], index_dtype: Any) -> Array | None:
    if not _is_short(x, axes):
        return None
    best, *others = _slices(x, axes)
    place = jnp.zeros(best.shape, index_dtype)
    for index, value in enumerate(others, 1):
        place = jnp.where(~(value <= best) & (best == best), index, place)  # the first NaN wins
        best = lax.max(best, value)
    return place


def _cumsum(x: Array, *, axis: int, reverse: bool) -> Array | None:
    if not _is_short(x, (axis,)):
        return None
    order = slice(None, None, -1 if reverse else 1)
    return jnp.stack(list(itertools.accumulate(_slices(x, (axis,))[order]))[order], axis)


def long_cumsum(x: Array, *, axis: int, reverse: bool) -> Array:
    """A running sum as a loop, since XLA's own takes far longer with lanes."""

    def add(total: Array, row: Array) -> tuple[Array, Array]:
        return total + row, total + row

    rows = jnp.moveaxis(x, axis, 0)
    _, sums = lax.scan(add, jnp.zeros(rows.shape[1:], x.dtype), rows, reverse=reverse)
    return jnp.moveaxis(sums, 0, axis)


def dot(
    a: Array, b: Array, *, dimension_numbers: tuple, preferred_element_type: Any, **_: Any
) -> Array | None:
    """A short contraction as a sum of products. A shared operand has one lane."""
    (a_summed, b_summed), (a_paired, b_paired) = dimension_numbers
    # XLA has no fast kernel for a matrix of each member's own, so those are unrolled for longer.
    if not _is_short(
        a, a_summed, OWN_MATRIX_LIMIT if a.shape[-1] == b.shape[-1] > 1 else UNROLL_LIMIT
    ):
        return None

    def terms(x: Array, summed: tuple, paired: tuple) -> list[Array]:
        free = [axis for axis in range(x.ndim) if axis not in (*summed, *paired)]
        x = lax.transpose(x, (*summed, *paired, *free)).astype(preferred_element_type or x.dtype)
        return _slices(x, tuple(range(len(summed))))

    left, right = terms(a, a_summed, a_paired), terms(b, b_summed, b_paired)
    paired = len(a_paired)
    a_end, b_free = left[0].ndim - 1, right[0].ndim - 1 - paired
    products = [
        lax.expand_dims(x, range(a_end, a_end + b_free)) * lax.expand_dims(y, range(paired, a_end))
        for x, y in zip(left, right, strict=True)
    ]
    return functools.reduce(jnp.add, products)


def shared_product(
    operands: Sequence[Array],
    varying: Sequence[bool],
    keep: Callable[[Array], Array],
    *,
    dimension_numbers: tuple,
    **options: Any,
) -> Array | None:
    """A shared matrix times each member's vector, in the one layout that has a fast CPU kernel."""
    (summed, paired), shared = dimension_numbers, varying.index(False)
    matrix, vectors = operands[shared], operands[1 - shared]
    if (matrix.ndim, vectors.ndim) != (2, 2) or paired[0] or matrix.dtype.kind != "f":
        return None
    # XLA moves the transposition out of the loop, if it cannot fold it back into the product.
    matrix = keep(matrix.T) if summed[shared] == (0,) else matrix
    return jnp.matmul(
        matrix,
        vectors,
        precision=options["precision"],
        preferred_element_type=options["preferred_element_type"],
    )


_REDUCTIONS = {
    "reduce_sum": lax.add,
    "reduce_prod": lax.mul,
    "reduce_max": lax.max,
    "reduce_min": lax.min,
    "reduce_and": lax.bitwise_and,
    "reduce_or": lax.bitwise_or,
}
RULES: dict[str, Callable[..., Array | list[Array] | None]] = {
    "broadcast_in_dim": _broadcast,
    "reshape": _reshape,
    "squeeze": lambda x, *, dimensions: lax.squeeze(x, dimensions),
    "transpose": lambda x, *, permutation: lax.transpose(x, (*permutation, x.ndim - 1)),
    "concatenate": lambda *xs, dimension: lax.concatenate(xs, dimension),
    "stack": lambda *xs, axis: jnp.stack(xs, axis),
    "unstack": lambda x, *, axis: _slices(x, (axis,)),
    "tile": lambda x, *, reps: jnp.tile(x, (*reps, 1)),
    **{name: functools.partial(_reduce, combine) for name, combine in _REDUCTIONS.items()},
    "argmax": _argmax,
    "cumsum": _cumsum,
    "threefry2x32": threefry,
}
