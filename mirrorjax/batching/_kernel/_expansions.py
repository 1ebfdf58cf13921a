"""Operations that the kernel takes as JAX programs of simpler ones."""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.extend.core import JaxprEqn
from jax.extend.core.primitives import lt_to_p
from jax.extend.random import threefry_prng_impl
from jaxtyping import Array, Bool, Int

from mirrorjax.batching._jaxprs import ClosedJaxpr, traced_in_place_of
from mirrorjax.batching._job import Job
from mirrorjax.batching._kernel import _factorisations
from mirrorjax.batching._kernel._code import NoKernelError
from mirrorjax.batching._kernel._values import is_small
from mirrorjax.batching._keys import threefry
from mirrorjax.batching._vmap import VmapPlan

# Primitives of JAX, equinox and lineax that are evaluated by a JAX function.
_BY_THEIR_OWN_CODE = frozenset(
    """custom_linear_solve linear_solve maybe_set nonbatchable nondifferentiable_backward
    nontraceable select_if_vmap unvmap_all unvmap_any unvmap_max""".split()  # noqa: SIM905
)


def expansion(eqn: JaxprEqn) -> ClosedJaxpr:
    """A program that does what `eqn` does."""
    name = eqn.primitive.name
    rule = eqn.primitive.impl if name in _BY_THEIR_OWN_CODE else _RULES.get(name)
    if rule is None:
        raise NoKernelError(f"the kernel has no rule for `{name}`")
    return traced_in_place_of(eqn, _with_params(rule, **eqn.params))


@functools.lru_cache(maxsize=1024)
def _with_params(rule: Callable[..., Any], **params: Any) -> Callable[..., Any]:
    """The same function each time, so that JAX traces it once."""
    return functools.partial(rule, **params)


def _members(*operands: Array, program: ClosedJaxpr, batch: tuple, **_: Any) -> list[Array]:
    return VmapPlan(Job.of(program, batch, True, operands), 1).run(*operands)


def _polynomial(x: Array, *coefficients: Array, **_: Any) -> Array:
    x, *terms = jnp.broadcast_arrays(x, *coefficients)
    return functools.reduce(lambda total, term: total * x + term, terms[::-1])


def _split(x: Array, *, sizes: Sequence[int], axis: int) -> list[Array]:
    ends = itertools.accumulate(sizes)
    return [lax.slice_in_dim(x, b - n, b, axis=axis) for b, n in zip(ends, sizes, strict=True)]


def _stack(*xs: Array, axis: int) -> Array:
    return lax.concatenate([lax.expand_dims(x, [axis]) for x in xs], axis)


def _unstack(x: Array, *, axis: int) -> list[Array]:
    return [lax.index_in_dim(x, i, axis, keepdims=False) for i in range(x.shape[axis])]


def _accumulate(combine: Callable, x: Array, *, axis: int, reverse: bool) -> Array:
    if x.shape[axis] < 2:
        return x
    rows = jnp.moveaxis(lax.rev(x, [axis]) if reverse else x, axis, 0)
    _, later = lax.scan(
        lambda total, row: (combine(total, row),) * 2, rows[0], rows[1:], unroll=is_small(x.shape)
    )
    totals = jnp.moveaxis(jnp.concatenate([rows[:1], later]), 0, axis)
    return lax.rev(totals, [axis]) if reverse else totals


def _first_of(extreme: Callable, x: Array, *, axes: tuple[int], index_dtype: Any) -> Array:
    found = (x == extreme(x, axes, keepdims=True)) | (x != x)
    index = lax.broadcasted_iota(index_dtype, x.shape, *axes)
    return jnp.where(found, index, x.shape[axes[0]] - 1).min(axes)


def _precedes(a: Array, b: Array) -> Bool[Array, "..."]:
    return (a < b) | ((b != b) & (a == a)) if a.dtype.kind == "f" else a < b


def _order(keys: Sequence[Array], precedes: Callable) -> Int[Array, "... n"]:
    """The stable order along the last axis, by counting what precedes each element."""
    index = jnp.arange(keys[0].shape[-1], dtype=jnp.int32)
    earlier = index < index[:, None]
    for key in reversed(keys):
        other, own = key[..., None, :], key[..., None]
        earlier = precedes(other, own) | (earlier & ~precedes(own, other))
    ranks = earlier.sum(-1, dtype=jnp.int32)
    return jnp.where(ranks[..., None, :] == index[:, None], index, 0).sum(-1, dtype=jnp.int32)


def _taken(x: Array, order: Array) -> Array:
    return jnp.take_along_axis(x, order.astype(jnp.uint32), -1, mode="promise_in_bounds")


def _sort(*xs: Array, dimension: int, num_keys: int, **_: Any) -> list[Array]:
    rows = [jnp.moveaxis(x, dimension, -1) for x in xs]
    order = _order(rows[:num_keys], _precedes)
    return [jnp.moveaxis(_taken(x, order), -1, dimension) for x in rows]


def _top_k(x: Array, *, k: int, axis: int, **_: Any) -> list[Array]:
    row = jnp.moveaxis(x, axis, -1)
    order = _order([row], lambda a, b: lt_to_p.bind(*jnp.broadcast_arrays(b, a)))[..., :k]
    return [jnp.moveaxis(result, -1, axis) for result in (_taken(row, order), order)]


def _for_each_key(fn: Callable[..., Array], keys: Array, *others: Array) -> Array:
    """`fn` of the words of each key."""
    for _ in keys.shape:
        fn = jax.vmap(fn)
    return fn(jax.random.key_data(keys), *others)


def _wrapped(words: Array) -> Array:
    return jax.random.wrap_key_data(words, impl="threefry2x32")


def _random_seed(seeds: Array, **_: Any) -> Array:
    return _wrapped(jnp.vectorize(threefry_prng_impl.seed, signature="()->(k)")(seeds))


def _random_split(keys: Array, *, shape: tuple, **_: Any) -> Array:
    return _wrapped(_for_each_key(lambda key: threefry_prng_impl.split(key, shape), keys))


def _random_fold_in(keys: Array, data: Array) -> Array:
    return _wrapped(_for_each_key(threefry_prng_impl.fold_in, *jnp.broadcast_arrays(keys, data)))


def _random_bits(keys: Array, *, bit_width: int, shape: tuple, **params: Any) -> Array:
    if params.get("num_streams", 1) != 1:
        raise NoKernelError("the kernel has no rule for several streams of random bits")
    return _for_each_key(lambda key: threefry_prng_impl.random_bits(key, bit_width, shape), keys)


def _counters(*, shape: tuple, **_: Any) -> list[Array]:
    """The high and low words of each element's position."""
    return [jnp.zeros(shape, jnp.uint32), lax.iota(jnp.uint32, math.prod(shape)).reshape(shape)]


_ACCUMULATIONS = {
    "cumsum": lax.add,
    "cumprod": lax.mul,
    "cummax": lax.max,
    "cummin": lax.min,
    "cumlogsumexp": jnp.logaddexp,
}
_RULES: dict[str, Callable[..., Any]] = {
    **{name: functools.partial(_accumulate, x) for name, x in _ACCUMULATIONS.items()},
    **_factorisations.RULES,
    "argmax": functools.partial(_first_of, jnp.max),
    "argmin": functools.partial(_first_of, jnp.min),
    "iota_2x32_shape": _counters,
    "members": _members,
    "platform_index": lambda **_: jnp.int32(0),  # which the `cond` after it does not read
    "polynomial": _polynomial,
    "random_bits": _random_bits,
    "random_fold_in": _random_fold_in,
    "random_seed": _random_seed,
    "random_split": _random_split,
    "sort": _sort,
    "split": _split,
    "stack": _stack,
    "threefry2x32": lambda *words: threefry(*jnp.broadcast_arrays(*words)),
    "top_k": _top_k,
    "unstack": _unstack,
}
