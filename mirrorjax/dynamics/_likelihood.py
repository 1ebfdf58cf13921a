"""Derivatives through sampled actions, by the likelihood ratio (Glynn 1990; Williams 1992)."""

from typing import Any, Literal, NamedTuple, NoReturn

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, UInt32

from mirrorjax.domains import Scalar, Vector

Derivative = Literal["expected", "path"] | None


class Likelihood(NamedTuple):
    """The logarithm of the probability of a member's draws, less its value.

    That is 0, and has the derivatives that matter.
    """

    past: Float[Array, "*batch"]  # of the updates so far
    recorded: Float[Array, "*batch"]  # of all that the records have seen
    first_stream: UInt32[Array, "*batch 2"]

    @classmethod
    def begin(cls, stream: Any, dtype: Any) -> "Likelihood":
        """Before the first draw from `stream`."""
        return cls(jnp.zeros((), dtype), jnp.zeros((), dtype), stream)

    def after(self, log_probability: Scalar | float) -> "Likelihood":
        """With one more draw."""
        past = self.past + (log_probability - lax.stop_gradient(log_probability))
        return self._replace(past=past, recorded=past)

    def weigh(self, values: Array, stream: Array) -> Array:
        """`values`, with derivatives of any order that are unbiased for their expectation."""
        rank = self.recorded.ndim

        def spread(x: Array) -> Array:
            return jnp.expand_dims(x, range(x.ndim, values.ndim))

        baseline, others = 0.0, self.recorded.shape[-1] - 1 if rank else 0
        if others > 0:
            fixed = lax.stop_gradient(values)
            baseline = (fixed.sum(rank - 1, keepdims=True) - fixed) / others
            # A baseline that depends on the member's own draws would cancel their term.
            shared = _has_repeats(self.first_stream) | _has_repeats(stream)
            baseline = jnp.where(spread(shared), 0, baseline)
        return values + spread(jnp.expm1(self.recorded)) * (values - baseline)


def _has_repeats(streams: UInt32[Array, "*batch members 2"]) -> Bool[Array, "*batch"]:
    first, second = lax.sort((streams[..., 0], streams[..., 1]), num_keys=2)
    return ((jnp.diff(first) == 0) & (jnp.diff(second) == 0)).any(-1)


@jax.custom_jvp
def refuse_derivative(estimate: Vector) -> Vector:
    """`estimate`, which raises if it is differentiated."""
    return estimate


@refuse_derivative.defjvp
def _refuse(*_: Any) -> NoReturn:
    raise ValueError(
        "Play with sampled actions has two derivatives, so choose one. With "
        '`derivative="expected"`, the gradient of `run.mean(values)` is unbiased for that of the '
        'expected values. `derivative="path"` holds the drawn actions fixed, and so leaves out '
        "the change in their probabilities."
    )
