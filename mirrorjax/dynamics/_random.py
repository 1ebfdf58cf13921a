"""Random draws that depend on a member's key and the step number alone."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jax.extend.random import threefry2x32_p
from jaxtyping import Array, Float, Float32, Int, PRNGKeyArray, UInt32

Stream = UInt32[Array, " 2"]

CELLS = 2.0**23
"""A uniform draw is the middle of one of this many equal cells."""

_QUERIES = 256  # in one step


def open_stream(key: PRNGKeyArray) -> Stream:
    """A counter-mode key.

    It is drawn, not read off `key`, so using `key` elsewhere repeats nothing.
    """
    return jax.random.bits(jax.random.fold_in(key, 0x6D6A), (2,), jnp.uint32)


class Draws(NamedTuple):
    """The randomness of one `step`. Each `query` and `player` within it gets its own."""

    stream: Stream | None
    step: Int[Array, ""]
    query: Int[Array, ""] | int = 0
    player: Int[Array, ""] | int = 0

    def normal(self, shape: tuple[int, ...]) -> Float32[Array, "..."]:
        """Standard normals, by Box and Muller's transform.

        They are float32, so that both precisions follow one path, and reach 5.8 standard
        deviations.
        """
        count = math.prod(shape)
        size, angle = map(_symmetric_uniform, self._words(count))
        radius = jnp.sqrt(-2 * jnp.log(jnp.abs(size)))
        radius = jnp.where(size < 0, -radius, radius)
        pairs = radius * _quarter_sine(jnp.stack([angle, 1 - jnp.abs(angle)]))
        return pairs.ravel()[:count].reshape(shape)

    def brownian(self, shape: tuple[int, ...], times: Float[Array, " T"]) -> Float[Array, "T ..."]:
        """Brownian paths that end at `normal(shape)` at time 1, at `times` up to that.

        Levy's construction fills in one midpoint after another, so that a value does not depend on
        which others are asked for.
        """

        def halve(state: tuple) -> tuple:
            part, spread, place, left, right = state
            middle = (left + right) / 2 + spread * self.refined(part).normal(shape).astype(
                place.dtype
            )
            late = place >= 0.5
            ends = jnp.where(late, middle, left), jnp.where(late, right, middle)
            return 2 * part + late, spread * 0.5**0.5, 2 * place - late, *ends

        def at(time: Array) -> Array:
            whole = self.normal(shape).astype(time.dtype)
            _, _, place, left, right = lax.while_loop(
                lambda state: (state[2] > 0) & (state[2] < 1) & (state[0] < CELLS),
                halve,
                (jnp.int32(1), jnp.full_like(time, 0.5), time, jnp.zeros_like(whole), whole),
            )
            return jnp.where(place >= 0.5, right, left)

        return lax.map(at, times)

    def uniform(self, shape: tuple[int, ...]) -> Float32[Array, "..."]:
        """Odd multiples of 2^-24, between 0 and 1."""
        count = math.prod(shape)
        halves = [jnp.abs(_symmetric_uniform(word)) for word in self._words(count)]
        return jnp.concatenate(halves)[:count].reshape(shape)

    def refined(self, level: Int[Array, ""] | int = 1) -> "Draws":
        """Draws of their own for each `level` of detail within this query."""
        return self._replace(query=self.query + _QUERIES * level)

    def key(self) -> PRNGKeyArray:
        """A JAX key, for users' own draws."""
        return jax.random.wrap_key_data(jnp.concatenate(self._words(2)), impl="threefry2x32")

    def _words(self, count: int) -> list[UInt32[Array, " half"]]:
        """Two arrays with at least `count` random words between them."""
        assert self.stream is not None
        key = self.stream[0] + jnp.uint32(self.query), self.stream[1] + jnp.uint32(self.player)
        step = self.step.astype(jnp.uint32)
        # Under `vmap`, JAX's CPU lowering needs both counters batched if one is.
        counters = jnp.arange(math.ceil(count / 2), dtype=jnp.uint32) + 0 * step
        return threefry2x32_p.bind(*jnp.broadcast_arrays(*key, step, counters))


def _symmetric_uniform(bits: UInt32[Array, " n"]) -> Float32[Array, " n"]:
    """Odd multiples of 2^-24: exact in float32, and never -1, 0 or 1."""
    return ((bits.astype(jnp.int32) >> 7) | 1).astype(jnp.float32) * 2.0**-24


def _quarter_sine(x: Array) -> Array:
    """`sin(pi x / 2)` on [-1, 1] in float32, by its series: XLA's sine does not vectorise."""
    total, square = 0.0, x * x
    for power in range(11, 0, -2):
        coefficient = (-1) ** (power // 2) * (math.pi / 2) ** power / math.factorial(power)
        total = total * square + coefficient
    return total * x
