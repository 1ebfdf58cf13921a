"""Giving each member its own random key."""

from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.random import threefry2x32_p
from jaxtyping import Array, PRNGKeyArray

from mirrorjax.batching._batched import Leading, batch_shape, leading


def as_key(key: Any) -> PRNGKeyArray:
    """Return `key` as typed keys; those of `jax.random.PRNGKey` are accepted too."""
    dtype = getattr(key, "dtype", None)
    if dtype is not None and jnp.issubdtype(dtype, jax.dtypes.prng_key):
        return key
    if dtype == jnp.uint32 and key.ndim > 0:
        return jax.random.wrap_key_data(key)
    raise ValueError(f"`key` must be a JAX key, such as `jax.random.key(0)`, not {key!r:.80}.")


def member_keys(key: Array, **arguments: Any) -> Leading:
    """A key for each member of `arguments`: a single key is split, and an array broadcasts."""
    key = as_key(key)
    batch = batch_shape(key=leading(key), **arguments)
    keys = jax.random.split(key, batch) if batch and not key.shape else key
    return leading(_as_threefry(keys) if "rbg" in str(jax.random.key_impl(keys)) else keys)


def _as_threefry(keys: PRNGKeyArray) -> PRNGKeyArray:
    """In a batch, JAX draws for all `rbg` keys from the first. These keys each draw their own."""
    words = threefry2x32_p.bind(*jnp.unstack(jax.random.key_data(keys), axis=-1))
    return jax.random.wrap_key_data(jnp.stack(words, -1), impl="threefry2x32")
