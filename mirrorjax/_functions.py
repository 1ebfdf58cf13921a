"""Holding and calling users' pure functions."""

import inspect
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, PyTree


def as_function(fn: Any, name: str) -> Callable[..., Any]:
    """Return `fn` as a pytree, so that the object holding it can cross `jit` and `vmap`."""
    if not callable(fn):
        raise ValueError(f"`{name}` must be a function, not {fn!r:.80}.")
    if inspect.ismethod(fn) and not jax.tree_util.all_leaves([fn.__self__]):
        return jax.tree_util.Partial(fn.__func__, fn.__self__)
    return _Static(fn) if jax.tree_util.all_leaves([fn]) else fn


@jax.tree_util.register_static
class _Static:
    """A function with no leaves, equal to any other holder of the same function."""

    def __init__(self, fn: Callable[..., Any]) -> None:
        self.fn = fn

    def __call__(self, *args: Any) -> Any:
        return self.fn(*args)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Static) and self.fn is other.fn

    def __hash__(self) -> int:
        return id(self.fn)

    def __repr__(self) -> str:
        return getattr(self.fn, "__name__", repr(self.fn))


def call(fn: Callable[..., Any], *args: Any, params: PyTree) -> Any:
    """Call `fn`, with `params` as its last argument if there are any."""
    # The user's own matrix products get full precision too.
    with jax.default_matmul_precision("highest"):
        return fn(*args) if params is None else fn(*args, params)


def expect_shape(result: Any, shape: tuple[int, ...], name: str) -> Array:
    """What the user's function `name` returned, as an array of `shape`."""
    array = jnp.asarray(result)
    if array.shape != shape and not (shape == () and array.size == 1):
        wanted = "one number" if shape == () else f"an array of shape {shape}"
        raise ValueError(f"`{name}` must return {wanted}, but returned shape {array.shape}.")
    return array.reshape(shape)
