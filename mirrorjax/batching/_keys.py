"""Giving each member its own random key."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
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


def threefry(key0: Array, key1: Array, x0: Array, x1: Array) -> list[Array]:
    """Threefry-2x32 (Salmon et al., 2011) in straight-line code: JAX's CPU form is a slow loop."""
    keys = (key0, key1, key0 ^ key1 ^ np.uint32(0x1BD11BDA))
    x0, x1 = x0 + key0, x1 + key1
    for group in range(1, 6):
        for shift in (13, 15, 26, 6) if group % 2 else (17, 29, 16, 24):
            x0 = x0 + x1
            x1 = x0 ^ ((x1 << np.uint32(shift)) | (x1 >> np.uint32(32 - shift)))
        x0, x1 = x0 + keys[group % 3], x1 + keys[(group + 1) % 3] + np.uint32(group)
    return [x0, x1]
