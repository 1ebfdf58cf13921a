"""Random draws that depend on a member's key and the step number alone."""

import math

import jax
import jax.numpy as jnp
from jax import lax
from jax.extend.random import threefry2x32_p
from jaxtyping import Array, Float32, Int, PRNGKeyArray, UInt32

Stream = UInt32[Array, " 2"]


def open_stream(key: PRNGKeyArray) -> Stream:
    """A counter-mode key. It is drawn, not read off `key`, so using `key` elsewhere repeats nothing."""
    return jax.random.bits(jax.random.fold_in(key, 0x6D6A), (2,), jnp.uint32)


def normals(stream: Stream, step: Int[Array, ""], shape: tuple[int, ...]) -> Float32[Array, "..."]:
    """Standard normal draws for `step`. They have 24 bits, so both precisions follow one path."""
    count = math.prod(shape)
    counters = jnp.arange(math.ceil(count / 2), dtype=jnp.uint32)
    words = threefry2x32_p.bind(
        *jnp.broadcast_arrays(stream[0], stream[1], step.astype(jnp.uint32), counters)
    )
    # Odd multiples of 2^-24 are exact in float32, and never reach -1 or 1.
    odd = (jnp.concatenate(words)[:count].astype(jnp.int32) >> 7) | 1
    return (math.sqrt(2) * lax.erf_inv(odd.astype(jnp.float32) * 2.0**-24)).reshape(shape)
