"""The stretches of time between the jumps of schedules.

Steps end where a piece does, and see the schedules of that piece alone.
"""

import dataclasses
from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool

from mirrorjax._arrays import unknown_curvature, unknown_slope
from mirrorjax.batching import Switches, constant, find_switches
from mirrorjax.domains import Scalar, Vector
from mirrorjax.dynamics._flow._jumps import jumps_between

Schedule = Callable[[Scalar], Array]

LOOKS = 256
"""The fewest times that a run looks at a function which might do anything in between."""

_SHORT = 1 - 2**-10  # Newton's steps stop short of a switch, so that the last bracket is narrow
_ROUNDINGS = 16  # by which two ways to compute a time may differ


class Piece(NamedTuple):
    """The times from `first` to `last`, on which no schedule switches."""

    first: Scalar
    last: Scalar
    end: Scalar  # the time of the switch, with its derivatives
    following: Scalar  # the next number after `last`

    def clamp(self, time: Scalar) -> Scalar:
        """The nearest time in the piece, with the derivatives of `time`."""
        fixed = lax.stop_gradient(time)
        return jnp.clip(fixed, self.first, self.last) + (time - fixed)


@dataclasses.dataclass(frozen=True)
class Pieces:
    """Finds the pieces of one member's schedules, up to `horizon`."""

    values: Callable[[Scalar], Vector]
    switches: Callable[[Scalar], Switches]
    breaks: Callable[[Scalar], Switches] | None  # those where a value may not be smooth
    horizon: Scalar
    shapes_noise: bool  # then the path has no derivative in the time of a jump

    @classmethod
    def of(
        cls, schedules: Sequence[Schedule], horizon: Scalar, *, turns: bool, shapes_noise: bool
    ) -> "Pieces | None":
        """None if the `schedules` are smooth. See `find_switches` for `turns`."""

        def values(time: Scalar) -> Vector:
            return jnp.concatenate([jnp.ravel(each(time)) for each in schedules])

        if not schedules:
            return None
        breaks = find_switches(values, horizon)
        switches = find_switches(values, horizon, turns=True) if turns else breaks
        horizon = lax.stop_gradient(horizon) * (1 + _ROUNDINGS * jnp.finfo(horizon.dtype).eps)
        return switches and cls(values, switches, breaks, horizon, shapes_noise)

    def beginning_at(self, first: Scalar) -> Piece:
        """The piece from `first` on. It has no end if nothing switches up to the horizon."""
        first = lax.stop_gradient(first)
        last, following = constant(lambda: self._bracket(first))
        found = following < jnp.inf
        end = self._switching_time(last, jnp.where(found, following, last))
        return Piece(first, *(jnp.where(found, x, jnp.inf) for x in (last, end, following)))

    def _bracket(self, first: Scalar) -> tuple[Scalar, Scalar]:
        """The neighbouring numbers between which the mode first changes."""
        mode, eps = self.switches(first).mode, jnp.finfo(first.dtype).eps
        longest = self.horizon / LOOKS

        def going(ends: tuple[Scalar, Scalar]) -> Bool[Array, ""]:
            low, high = ends
            middle = (low + high) / 2
            return jnp.where(high < jnp.inf, (low < middle) & (middle < high), low < self.horizon)

        def narrow(ends: tuple[Scalar, Scalar]) -> tuple[Scalar, Scalar]:
            low, high = ends
            waits, _ = _waits(self.switches, low)
            stride = _SHORT * jnp.min(jnp.where(waits >= 0, waits, longest), initial=jnp.inf)
            stride = jnp.maximum(jnp.minimum(stride, longest), eps * (low + eps * longest))
            ahead = jnp.minimum(low + stride, self.horizon)
            trial = jnp.where(high < jnp.inf, (low + high) / 2, ahead)
            same = self.switches(trial).mode == mode
            return jnp.where(same, trial, low), jnp.where(same, high, trial)

        return lax.while_loop(going, narrow, (first, jnp.full_like(first, jnp.inf)))

    def _switching_time(self, last: Scalar, following: Scalar) -> Scalar:
        """The root of the margin that passes zero here, by the implicit function theorem."""
        if (breaks := self.breaks) is None:
            return last
        waits, speeds = constant(lambda: _waits(breaks, last))
        passing = jnp.abs(waits) <= _ROUNDINGS * (following - last)
        count, (_, margins, hidden) = passing.sum(dtype=last.dtype), breaks(last)
        margins = jnp.where(passing, margins, 0)
        wait = -(margins / jnp.where(passing, speeds, 1)).sum() / jnp.maximum(count, 1)
        fixed = lax.stop_gradient(wait)
        jumps = constant(lambda: jumps_between(self.values, last, following))
        # Jumps at one time may move apart, and one without a margin may move in any way.
        unknown = jnp.where(count == 0, hidden, margins.sum())
        return (
            jnp.clip(last + fixed, last, following)
            + (wait - fixed)
            + unknown_curvature(margins.sum(), count > 0)
            + unknown_slope(unknown, jumps & ((count != 1) | self.shapes_noise))
        )


def _waits(switches: Callable[[Scalar], Switches], time: Scalar) -> tuple[Vector, Vector]:
    """When each margin would pass zero at its present speed, and that speed."""
    margins, speeds = jax.jvp(lambda t: switches(t).margins, (time,), (jnp.ones_like(time),))
    return jnp.where(speeds == 0, jnp.inf, -margins / speeds), speeds
