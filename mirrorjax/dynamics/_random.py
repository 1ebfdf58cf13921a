"""Random draws that depend on a member's key and the step number alone."""

import math

import jax
import jax.numpy as jnp
from jax.extend.random import threefry2x32_p
from jaxtyping import Array, Float32, Int, PRNGKeyArray, UInt32

Stream = UInt32[Array, " 2"]


def open_stream(key: PRNGKeyArray) -> Stream:
    """A counter-mode key. It is drawn, not read off `key`, so using `key` elsewhere repeats nothing."""
    return jax.random.bits(jax.random.fold_in(key, 0x6D6A), (2,), jnp.uint32)


def normals(stream: Stream, step: Int[Array, ""], shape: tuple[int, ...]) -> Float32[Array, "..."]:
    """Standard normal draws for `step`, by Box and Muller's transform.

    They are float32, so that both precisions follow one path, and reach 5.8 standard deviations.
    """
    count = math.prod(shape)
    counters = jnp.arange(math.ceil(count / 2), dtype=jnp.uint32)
    inputs = jnp.broadcast_arrays(stream[0], stream[1], step.astype(jnp.uint32), counters)
    size, angle = map(_symmetric_uniform, threefry2x32_p.bind(*inputs))
    radius = jnp.sqrt(-2 * jnp.log(jnp.abs(size)))
    radius = jnp.where(size < 0, -radius, radius)
    pairs = radius * _quarter_sine(jnp.stack([angle, 1 - jnp.abs(angle)]))
    return pairs.ravel()[:count].reshape(shape)


def _symmetric_uniform(bits: UInt32[Array, " n"]) -> Float32[Array, " n"]:
    """Odd multiples of 2^-24: exact in float32, and never -1, 0 or 1."""
    return ((bits.astype(jnp.int32) >> 7) | 1).astype(jnp.float32) * 2.0**-24


def _quarter_sine(x: Array) -> Array:
    """`sin(pi x / 2)` on [-1, 1] to float32 precision, by its series: XLA's sine does not vectorise."""
    total, square = 0.0, x * x
    for power in range(11, 0, -2):
        total = total * square + (-1) ** (power // 2) * (math.pi / 2) ** power / math.factorial(
            power
        )
    return total * x
