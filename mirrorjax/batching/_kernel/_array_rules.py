"""Array operations, each as a function from a place in the result to the element there.

A rule's `out` is the shape and type of its result.
"""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from mirrorjax.batching._kernel._code import (
    INDEX,
    KEY,
    Code,
    Index,
    NoKernelError,
    Scalar,
    c_type,
    literal,
)
from mirrorjax.batching._kernel._elementwise import OPERATIONS, operate
from mirrorjax.batching._kernel._values import (
    FEW,
    AbstractValue,
    Element,
    Place,
    Shape,
    all_of,
    clipped,
    compute,
    either,
    flat_index,
    within,
)

Value = AbstractValue


class Result(NamedTuple):
    """The array that a rule is to make."""

    code: Code
    shape: Shape
    dtype: np.dtype

    def of(self, element: Element, *operands: Value, terms: int = 1) -> Value:
        return compute(*self, element, operands, terms)


def placed(rank: int, *parts: tuple[Sequence[int], Sequence[Index]]) -> Place:
    """The place that has the indices of each of `parts` on its axes, and 0 on any others."""
    indices = {axis: i for axes, part in parts for axis, i in zip(axes, part, strict=True)}
    return tuple(indices.get(axis, 0) for axis in range(rank))


def other_axes(rank: int, *groups: Sequence[int]) -> list[int]:
    """The axes that are in none of `groups`."""
    return [axis for axis in range(rank) if all(axis not in group for group in groups)]


def _elementwise(name: str, out: Result, *xs: Value, **params: Any) -> Value:
    def element(place: Place) -> Scalar:
        operands = (x[place if x.shape == out.shape else _spread(place, x.shape)] for x in xs)
        return operate(out.code, name, out.dtype, *operands, **params)

    return out.of(element, *xs)


def _spread(place: Sequence[Index], shape: Shape) -> Place:
    """Where a `place` of a broadcast lies in its operand, which may be a scalar."""
    return tuple(i if size != 1 else 0 for i, size in zip(place, shape, strict=False))


def _broadcast(out: Result, x: Value, *, broadcast_dimensions: Shape, **_: Any) -> Value:
    return out.of(lambda at: x[_spread([at[axis] for axis in broadcast_dimensions], x.shape)], x)


def _transpose(out: Result, x: Value, *, permutation: Shape) -> Value:
    return out.of(lambda at: x[placed(len(at), (permutation, at))], x)


def _reshape(out: Result, x: Value, *, dimensions: Shape | None = None, **_: Any) -> Value:
    if dimensions is not None:
        turned = out._replace(shape=tuple(x.shape[axis] for axis in dimensions))
        x = _transpose(turned, x, permutation=dimensions)
    before, after = ([i for i, n in enumerate(y.shape) if n != 1] for y in (x, out))
    if [x.shape[i] for i in before] == [out.shape[i] for i in after]:
        return out.of(lambda at: x[placed(len(x.shape), (before, [at[i] for i in after]))], x)
    axes = [(math.prod(x.shape[i + 1 :]), size) for i, size in enumerate(x.shape)]

    def element(place: Place) -> Scalar:
        position = flat_index(place, out.shape)
        if isinstance(position, Scalar):
            position = out.code.let(INDEX, "{}", position)
        return x[[position // stride % size for stride, size in axes]]

    return out.of(element, x)


def _slice(
    out: Result, x: Value, *, start_indices: Shape, strides: Shape | None, **_: Any
) -> Value:
    axes = list(zip(start_indices, strides or [1] * len(x.shape), strict=True))
    return out.of(lambda at: x[[i * step + a for i, (a, step) in zip(at, axes, strict=True)]], x)


def _reverse(out: Result, x: Value, *, dimensions: Shape) -> Value:
    return out.of(
        lambda at: x[[x.shape[k] - 1 - i if k in dimensions else i for k, i in enumerate(at)]], x
    )


def _tile(out: Result, x: Value, **_: Any) -> Value:
    return out.of(lambda at: x[[i % size for i, size in zip(at, x.shape, strict=True)]], x)


def _concatenate(out: Result, *xs: Value, dimension: int) -> Value:
    parts = [x for x in xs if x.size]
    ends = list(itertools.accumulate(x.shape[dimension] for x in parts))

    def among(first: int, last: int, at: Place) -> Scalar:
        if first == last:
            size = parts[first].shape[dimension]
            index = clipped(out.code, at[dimension] - (ends[first] - size), size)
            return parts[first][(*at[:dimension], index, *at[dimension + 1 :])]
        middle = (first + last) // 2
        halves = (functools.partial(among, *x, at) for x in ((first, middle), (middle + 1, last)))
        return either(out.code, at[dimension] < ends[middle], *halves)

    return out.of(functools.partial(among, 0, len(parts) - 1), *parts)


def _pad(out: Result, x: Value, padding: Value, *, padding_config: Sequence[Shape]) -> Value:
    code = out.code

    def element(place: Place) -> Scalar:
        inside, source = [], []
        for i, size, (low, _, gap) in zip(place, x.shape, padding_config, strict=True):
            offset, step, span = i - int(low), int(gap) + 1, (size - 1) * (int(gap) + 1) + 1
            inside += [within(code, offset, max(span, 0)), offset % step < 1]
            source.append(clipped(code, offset, span) // step)
        return either(code, all_of(code, inside), lambda: x[source], lambda: padding[()])

    return out.of(element, x)


def _count(out: Result, index: Index) -> Scalar:
    if not isinstance(index, Scalar):
        return literal(index, out.dtype)
    return out.code.let(out.dtype, "{}", index)  # now, before a loop moves its counter


def _bitcast(out: Result, x: Value, **_: Any) -> Value:
    if x.dtype.itemsize != out.dtype.itemsize:
        raise NoKernelError("the kernel has no rule for a bitcast that changes the width")
    return out.of(lambda at: out.code.let(out.dtype, f"bits<{c_type(out.dtype)}>({{}})", x[at]), x)


def _reduce_precision(out: Result, x: Value, *, exponent_bits: int, mantissa_bits: int) -> Value:
    if exponent_bits < np.finfo(x.dtype).nexp or mantissa_bits < np.finfo(x.dtype).nmant:
        raise NoKernelError("the kernel has no rule for `reduce_precision`")
    return x


def _wrap_keys(out: Result, x: Value, **_: Any) -> Value:
    return out.of(lambda at: out.code.let(KEY, "{} | u64({}) << 32", x[*at, 0], x[*at, 1]), x)


def _unwrap_keys(out: Result, x: Value) -> Value:
    return out.of(lambda at: out.code.let(out.dtype, "{} >> 32 * {}", x[at[:-1]], at[-1]), x)


def _fold(out: Result, name: str, shape: Shape, term: Element, unrolled: bool) -> Scalar:
    """The `term`s at all places of `shape`, combined by the operation `name`."""
    code, combine = out.code, functools.partial(operate, out.code, name, out.dtype)
    if 0 not in shape and (unrolled or math.prod(shape) <= FEW):
        return functools.reduce(combine, map(term, code.indices(shape, True)))
    total = code.variable(out.dtype, literal(_neutral(name, out.dtype), out.dtype))
    for place in code.indices(shape, False):
        code.line(f"{total} = {combine(total, term(place))};")
    return total


def _neutral(name: str, dtype: np.dtype) -> Any:
    """The number that the operation `name` leaves any other unchanged by."""
    least, most = (-np.inf, np.inf) if dtype.kind == "f" else (False, True)
    if dtype.kind in "iu":
        least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
    return {"mul": 1, "and": -1, "max": least, "min": most}.get(name, 0)


def _reduce(name: str, out: Result, x: Value, *, axes: Shape, **_: Any) -> Value:
    rank, shape = len(x.shape), tuple(x.shape[axis] for axis in axes)
    kept = other_axes(rank, axes)

    def element(at: Place) -> Scalar:
        return _fold(out, name, shape, lambda k: x[placed(rank, (kept, at), (axes, k))], x.unrolled)

    return out.of(element, x, terms=math.prod(shape))


def _dot(out: Result, a: Value, b: Value, *, dimension_numbers: tuple, **_: Any) -> Value:
    (a_summed, b_summed), (a_paired, b_paired) = dimension_numbers
    a_kept = [*a_paired, *other_axes(len(a.shape), a_summed, a_paired)]
    b_kept = [*b_paired, *other_axes(len(b.shape), b_summed, b_paired)]
    shape = tuple(a.shape[axis] for axis in a_summed)

    def element(at: Place) -> Scalar:
        a_at, b_at = at[: len(a_kept)], at[: len(a_paired)] + at[len(a_kept) :]

        def term(k: Place) -> Scalar:
            left = a[placed(len(a.shape), (a_kept, a_at), (a_summed, k))]
            right = b[placed(len(b.shape), (b_kept, b_at), (b_summed, k))]
            return operate(out.code, "mul", out.dtype, left, right)

        return _fold(out, "add", shape, term, a.unrolled and b.unrolled)

    return out.of(element, a, b, terms=math.prod(shape))


_REDUCTIONS = {"sum": "add", "prod": "mul"} | {x: x for x in ("max", "min", "and", "or", "xor")}

RULES: dict[str, Callable[..., Value]] = {
    **{name: functools.partial(_elementwise, name) for name in OPERATIONS},
    **{f"reduce_{name}": functools.partial(_reduce, x) for name, x in _REDUCTIONS.items()},
    **dict.fromkeys(("empty", "empty2"), lambda out, **_: out.of(lambda _: literal(0, out.dtype))),
    "bitcast_convert_type": _bitcast,
    "broadcast_in_dim": _broadcast,
    "concatenate": _concatenate,
    "dot_general": _dot,
    "iota": lambda out, *, dimension, **_: out.of(lambda at: _count(out, at[dimension])),
    "pad": _pad,
    "random_unwrap": _unwrap_keys,
    "random_wrap": _wrap_keys,
    "reduce_precision": _reduce_precision,
    "reshape": _reshape,
    "rev": _reverse,
    "slice": _slice,
    "squeeze": lambda out, x, **_: _reshape(out, x),
    "tile": _tile,
    "transpose": _transpose,
}
