"""Turning users' numbers into arrays, and checking them where they are concrete."""

from collections.abc import Callable
from typing import Any, cast

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.core import Tracer
from jaxtyping import Array, ArrayLike, Bool, PyTree

Numbers = ArrayLike | list[Any] | tuple[Any, ...]

_FEW_TO_FETCH = 4096


def as_float(value: Numbers, name: str) -> Array:
    """Return `value` as a real array: floats keep their precision, the rest take the default."""
    if isinstance(value, jax.Array) and jnp.issubdtype(value.dtype, jnp.floating):
        return value
    # Constants stay concrete under `jit`, so that a bad one still raises there.
    with jax.ensure_compile_time_eval():
        try:
            array = jnp.asarray(value)
        except (TypeError, ValueError, OverflowError) as error:
            raise ValueError(
                f"`{name}` must be a number or a rectangular array of numbers, not {value!r:.80}."
            ) from error
        if jnp.issubdtype(array.dtype, jnp.complexfloating):
            raise ValueError(f"`{name}` must be real, not complex.")
        if jnp.issubdtype(array.dtype, jnp.floating):
            return array
        # Whole numbers have no precision to keep, so they give way to that of other arrays.
        return jax.lax.convert_element_type_p.bind(
            array, new_dtype=jnp.result_type(float), weak_type=True, sharding=None
        )


def as_host_float(value: Numbers, name: str) -> Array:
    """`as_float`, but a plain number stays in NumPy, where checking it waits for no device."""
    if isinstance(value, int | float) and type(value) in (int, float) and abs(value) < 2**31:
        return cast(Array, np.asarray(value, jax.dtypes.canonicalize_dtype(float)))
    return as_float(value, name)


def as_params(params: PyTree) -> PyTree:
    """Make arrays of a user's numbers and lists of them, so that new values never recompile."""

    def is_numbers(node: Any) -> bool:
        if isinstance(node, list):
            return bool(node) and all(type(x) is int or is_numbers(x) for x in node)
        return isinstance(node, float)

    def convert(leaf: Any) -> Any:
        if is_numbers(leaf) or type(leaf) is int:
            return as_float(leaf, "params")
        return jnp.asarray(leaf) if eqx.is_array(leaf) else leaf

    return jax.tree.map(convert, params, is_leaf=is_numbers)


def is_traced(tree: PyTree) -> bool:
    """Whether any leaf is hidden behind a JAX transformation."""
    return any(isinstance(leaf, Tracer) for leaf in jax.tree.leaves(tree))


def is_costly_to_fetch(array: Array) -> bool:
    """Whether a concrete array is so large, and so far away, that it is better checked there."""
    return array.size > _FEW_TO_FETCH and any(x.platform != "cpu" for x in array.devices())


def require(holds: Callable[..., Any], *values: PyTree, message: str) -> Bool[Array, "..."] | bool:
    """Raise `message` if `holds(xp, *values)` is false for concrete values; else return it.

    `xp` is NumPy for concrete values, which needs no compilation, and `jax.numpy` for traced ones.
    """
    if is_traced(values):
        return holds(jnp, *jax.lax.stop_gradient(values))
    with np.errstate(all="ignore"):
        if not np.all(holds(np, *jax.tree.map(np.asarray, values))):
            raise ValueError(message)
    return True


def check_axes(array: Array, name: str, *sizes: int | None, meaning: str) -> None:
    """Raise unless the last axes of `array` have `sizes`, where None is any positive size."""
    last = array.shape[array.ndim - len(sizes) :] if array.ndim >= len(sizes) else None
    if last is None or any(
        n == 0 or want not in (None, n) for want, n in zip(sizes, last, strict=True)
    ):
        raise ValueError(f"`{name}` has shape {array.shape}, but must end in {meaning}.")


def as_count(value: Any, name: str) -> int:
    """Return `value`, which must be a positive whole number."""
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < 1:
        raise ValueError(f"`{name}` must be a positive whole number, not {value!r:.80}.")
    return int(value)


def require_positive(value: Array, name: str, own_axes: int = 0) -> Bool[Array, "..."] | bool:
    """`require` that `value` is positive and finite throughout its last `own_axes` axes."""
    axes, message = tuple(range(-own_axes, 0)), f"`{name}` must be positive and finite."
    return require(lambda xp, x: ((x > 0) & xp.isfinite(x)).all(axes), value, message=message)


def require_nonnegative(value: Array, name: str) -> Bool[Array, "..."] | bool:
    """`require` that `value` is finite and not negative."""
    message = f"`{name}` must be finite and not negative."
    return require(lambda xp, x: (x >= 0) & xp.isfinite(x), value, message=message)


def require_finite(value: Array, name: str, own_axes: int) -> Bool[Array, "..."] | bool:
    """`require` that `value` holds no NaN or infinity in its last `own_axes` axes."""
    axes = tuple(range(-own_axes, 0))
    message = f"`{name}` must be finite, but holds NaN or infinity."
    return require(lambda xp, x: xp.isfinite(x).all(axes), value, message=message)


def cast_floats(tree: PyTree, dtype: Any) -> PyTree:
    """Give every floating leaf the same precision."""
    return jax.tree.map(lambda x: jnp.asarray(x, dtype) if eqx.is_inexact_array(x) else x, tree)


def common_float(tree: PyTree) -> np.dtype:
    """The precision that the floating leaves promote to."""
    arrays = filter(eqx.is_array, jax.tree.leaves(tree))
    kinds = {(x.dtype, getattr(x, "weak_type", False)): x for x in arrays}
    floats = filter(eqx.is_inexact_array, kinds.values())
    allowed = jax.dtypes.canonicalize_dtype  # for what was built under float64, and is used without
    return jnp.result_type(
        float, *(x if x.dtype == allowed(x.dtype) else np.float32 for x in floats)
    )


def promoted(tree: PyTree) -> PyTree:
    """Give every floating leaf the precision that they promote to."""
    return cast_floats(tree, common_float(tree))


def solve_tolerance(dtype: Any) -> float:
    """1e-10 in float64, and the same share of the digits in other precisions."""
    return float(jnp.finfo(dtype).eps) ** 0.64


@jax.custom_jvp
def largest(x: Array) -> Array:
    """`x.max()` of a vector, with a derivative that XLA cannot lose.

    JAX's own finds its place by equality, which fails if two copies of `x` round differently.
    """
    return x.max()


@largest.defjvp
def _largest_jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    (x,), (tangent,) = primals, tangents
    top = largest(x)
    places = (x == top) | (jnp.arange(len(x)) == jnp.argmax(x))
    return top, jnp.where(places, tangent, 0).sum() / places.sum(dtype=tangent.dtype)


@jax.custom_jvp
def unknown_slope(x: Array, where: Array | bool) -> Array:
    """Zero, with the derivative NaN in `x` at the places `where`."""
    return jnp.zeros_like(jnp.where(where, x, 0))


unknown_slope.defjvps(
    lambda tangent, _, __, where: jnp.where(where, tangent * jnp.where(where, jnp.nan, 0), 0), None
)


@jax.custom_jvp
def unknown_curvature(x: Array, where: Array | bool) -> Array:
    """Zero, with the slope 0 in `x` and NaN for higher derivatives at the places `where`."""
    return jnp.zeros_like(jnp.where(where, x, 0))


unknown_curvature.defjvps(
    lambda tangent, _, x, where: jnp.where(where, tangent * unknown_slope(x, where), 0), None
)
