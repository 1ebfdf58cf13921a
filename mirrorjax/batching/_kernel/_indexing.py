"""Operations whose indices are data. As in XLA, none reads or writes out of range."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from jax import lax

from mirrorjax.batching._kernel._array_rules import Result, Value, other_axes, placed
from mirrorjax.batching._kernel._code import Code, Index, Scalar, literal
from mirrorjax.batching._kernel._elementwise import operate
from mirrorjax.batching._kernel._values import (
    FEW,
    Place,
    Shape,
    all_of,
    clipped,
    either,
    stored,
    within,
    written_out,
)


def _corner(code: Code, starts: Sequence[Index], window: Shape, shape: Shape) -> list[Index]:
    """The nearest place to `starts` at which the whole `window` lies inside `shape`."""
    return [clipped(code, i, n - w + 1) for i, w, n in zip(starts, window, shape, strict=True)]


def _fits(code: Code, starts: Sequence[Index], window: Shape, shape: Shape) -> Scalar | bool:
    axes = zip(starts, window, shape, strict=True)
    return all_of(code, [within(code, i, n - w + 1) for i, w, n in axes])


def _shifted(corner: Sequence[Index], offset: Sequence[Index]) -> list[Index]:
    return [a + b for a, b in zip(corner, offset, strict=True)]


def _dynamic_slice(out: Result, x: Value, *starts: Value, **_: Any) -> Value:
    corner = _corner(out.code, [start[()] for start in starts], out.shape, x.shape)
    return out.of(lambda at: x[_shifted(corner, at)], x)


def _dynamic_update_slice(out: Result, x: Value, update: Value, *starts: Value) -> Value:
    code = out.code
    corner = _corner(code, [start[()] for start in starts], update.shape, x.shape)

    def element(at: Place) -> Scalar:
        axes = [(i - a, size) for i, a, size in zip(at, corner, update.shape, strict=True)]
        inside = all_of(code, [within(code, *axis) for axis in axes])
        source = [clipped(code, *axis) for axis in axes]
        return either(code, inside, lambda: update[source], lambda: x[at])

    return out.of(element, x, update)


def _window_at(
    place: Place, indices: Value, rank: int, numbers: Sequence[Shape]
) -> tuple[Place, Place]:
    """The start of the window, and the offset in it, of a `place` in a result or the updates.

    The dimension `numbers` of gathers and of scatters list the same five things.
    """
    window_axes, collapsed, indexed, paired, paired_in_indices = numbers
    row = [place[axis] for axis in other_axes(len(place), window_axes)]
    starts = [indices[*row, k] for k in range(len(indexed))]
    offsets = other_axes(rank, collapsed, paired), [place[axis] for axis in window_axes]
    return (
        placed(rank, (indexed, starts)),
        placed(rank, offsets, (paired, [row[axis] for axis in paired_in_indices])),
    )


def _gather(
    out: Result,
    x: Value,
    indices: Value,
    *,
    dimension_numbers: Any,
    slice_sizes: Shape,
    mode: Any,
    fill_value: Any,
    **_: Any,
) -> Value:
    code = out.code

    def element(at: Place) -> Scalar:
        starts, offset = _window_at(at, indices, len(x.shape), dimension_numbers)
        found = x[_shifted(_corner(code, starts, slice_sizes, x.shape), offset)]
        if mode != lax.GatherScatterMode.FILL_OR_DROP:
            return found
        fits = _fits(code, starts, slice_sizes, x.shape)
        return either(code, fits, lambda: found, lambda: literal(fill_value, out.dtype))

    return out.of(element, x, indices)


def _scatter(
    name: str | None,
    out: Result,
    x: Value,
    indices: Value,
    updates: Value,
    *,
    dimension_numbers: Any,
    mode: Any,
    **_: Any,
) -> Value:
    """Updates are applied in order, to a copy that the compiler keeps in registers if it can."""
    code, rank, result = out.code, len(x.shape), stored(x)
    window_axes, collapsed, _indexed, paired, _paired = dimension_numbers
    sizes = dict(zip(other_axes(rank, collapsed, paired), window_axes, strict=True))
    window = tuple(updates.shape[sizes[axis]] if axis in sizes else 1 for axis in range(rank))
    for at in code.indices(updates.shape, updates.unrolled or updates.size <= FEW):
        starts, offset = _window_at(at, indices, rank, dimension_numbers)
        target = _shifted(_corner(code, starts, window, x.shape), offset)
        new = operate(code, name, out.dtype, result[target], updates[at]) if name else updates[at]
        clips = mode == lax.GatherScatterMode.CLIP and x.size > 0
        result.write(target, new, clips or _fits(code, starts, window, x.shape))
    return written_out(result) if x.unrolled else result


RULES: dict[str, Callable[..., Value]] = {
    "dynamic_slice": _dynamic_slice,
    "dynamic_update_slice": _dynamic_update_slice,
    "gather": _gather,
    "scatter": functools.partial(_scatter, None),
    **{f"scatter-{x}": functools.partial(_scatter, x) for x in ("add", "sub", "mul", "min", "max")},
}
