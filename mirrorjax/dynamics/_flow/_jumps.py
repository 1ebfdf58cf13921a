"""Kinks and jumps of the field in the strategies.

A solver's error estimate assumes that there are none. Autodiff does not see that a jump comes
sooner or later as the path moves.
"""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from mirrorjax._arrays import unknown_curvature, unknown_slope
from mirrorjax.batching import Switches, find_switches, if_differentiated, mode_of
from mirrorjax.domains import Scalar, Vector
from mirrorjax.dynamics._learner import Learner

Visited = Float[Array, "points n"]
"""The strategies that a step has seen, from its start to its end."""

T = TypeVar("T")

_UNDERESTIMATE = 100  # how far the error of a step across a kink may exceed its estimate
_SAFETY = 0.7
_CALM = 3  # steps
_NARROWEST = 2**-10  # band of strategies that is found, as a share of the step across it
_SPARE_INSPECTIONS = 16  # in one step, beyond one for each margin
_WIDER = 64  # the stretches on either side of a switch that it is compared with
_ROUNDINGS = 16


@dataclasses.dataclass(frozen=True)
class Jumps:
    """Watches one member's steps for the bounds of its maps, and the switches of its game."""

    learner: Learner
    switches: Callable[[Vector], Switches] | None

    @classmethod
    def of(cls, learner: Learner) -> "Jumps | None":
        """None if there is nothing to watch."""
        switches = find_switches(learner.levelled.operator, learner.pinned)
        return cls(learner, switches) if learner.geometry.has_kinks or switches else None

    def modes(self, strategy: Vector) -> Int[Array, " 2"]:
        """Hashes of the bounds that `strategy` meets, and of the pseudogradient's formula there."""
        formula = jnp.int32(0) if self.switches is None else self.switches(strategy).mode
        return jnp.stack([mode_of(self.learner.geometry.active_bounds(strategy)), formula])

    def without_slope(self, values: T, visited: Visited) -> T:
        """`values`, with NaN for the derivatives that autodiff would get wrong.

        Across a jump those are all in whatever moves it, and across a kink the higher ones.
        """
        modes = jax.vmap(self.modes)(lax.stop_gradient(visited))
        flaw = unknown_curvature(visited.sum(), (modes != modes[0]).any())
        if (switches := self.switches) is not None:
            blamed = if_differentiated(lambda: self._blamed(switches, visited)) > 0

            def unknown() -> Scalar:
                _, margins, hidden = switches(visited[0])
                return unknown_slope(jnp.append(margins, hidden), blamed).sum()

            flaw += lax.cond(blamed.any(), unknown, lambda: jnp.zeros((), visited.dtype))
        return jax.tree.map(lambda x: x + flaw, values)

    def _blamed(self, switches: Callable[[Vector], Switches], visited: Visited) -> Vector:
        """1 for each margin at whose zero the pseudogradient jumped; last, if none explains it."""
        (modes, margins, _), limits = jax.vmap(switches)(visited), jnp.finfo(visited.dtype)
        last = len(visited) - 1 - jnp.argmax((modes != modes[0])[::-1])
        end, way = visited[last], visited[last] - visited[0]
        # Any closer, and the rounding of large terms that cancel would pass for a jump.
        reach = way * (limits.eps**0.75 * jnp.abs(visited).max() / jnp.abs(way).max())

        def inspect_next(state: tuple) -> tuple:
            count, start, mode, blamed = state

            def halve(_: Array, ends: tuple[Vector, Vector]) -> tuple[Vector, Vector]:
                middle = (ends[0] + ends[1]) / 2
                same = switches(middle).mode == mode
                return jnp.where(same, middle, ends[0]), jnp.where(same, ends[1], middle)

            before, after = lax.fori_loop(0, limits.nmant, halve, (start, end))
            seen = jax.vmap(switches)(jnp.stack([before - reach, before, after]))
            passing = jnp.abs(seen.margins[1]) < jnp.abs(seen.margins[1] - seen.margins[0])
            jumps = jumps_between(self.learner.levelled.operator, before - reach, before + reach)
            blamed |= jumps & jnp.append(passing, ~passing.any())
            return count + 1, after, seen.mode[2], blamed

        most = margins.shape[1] + _SPARE_INSPECTIONS
        _, _, reached, blamed = lax.while_loop(
            lambda state: (state[2] != modes[last]) & (state[0] < most),
            inspect_next,
            (jnp.int32(0), visited[0], modes[0], jnp.zeros(margins.shape[1] + 1, bool)),
        )
        return (blamed | (reached != modes[last])).astype(visited.dtype)  # any of the rest may jump


class Crossing(NamedTuple):
    """The search of adaptive steps for a kink or jump, which is then crossed by a short step."""

    ahead: Scalar  # it lies within this time; infinite if none is known
    short: Scalar  # a step that should cross it accurately
    calm: Int[Array, ""]  # steps since the game last switched

    @classmethod
    def begin(cls, dtype: Any) -> "Crossing":
        """Before the first step."""
        zero = jnp.zeros((), dtype)
        return cls(zero + jnp.inf, zero, jnp.int32(_CALM))

    def limit(self) -> Scalar:
        """The longest step to try next."""
        return jnp.maximum(self.ahead / 2, self.short)

    def after(
        self, jumps: Jumps, visited: Visited, length: Scalar, error: Scalar
    ) -> tuple["Crossing", Bool[Array, ""]]:
        """The search after a step whose estimated `error` is in tolerances, and if it may stand."""
        modes = jax.vmap(jumps.modes)(visited)
        meets_bound, switched = (modes != modes[0]).any(0)
        # A path that slides along a jump crosses it at every step, and those errors do not add up.
        isolated = switched & (self.calm >= _CALM)
        rough = meets_bound | isolated
        error = jnp.where(rough, _UNDERESTIMATE * error, error)
        # Between the stages may lie a band with another formula, of which the error knows nothing.
        narrow = jnp.where(self.ahead < jnp.inf, self.short, _NARROWEST * length)
        narrow = jnp.where(isolated, narrow, jnp.inf)
        accurate = (error <= 1) & (length <= 2 * narrow)
        # At a kink, the error goes as the square of the step.
        short = jnp.minimum(_SAFETY * length * lax.rsqrt(error), narrow)
        found = rough & ~accurate & jnp.isfinite(error)
        ahead = jnp.where(accurate, self.ahead - length, self.ahead)
        ahead = jnp.where((ahead <= 0) | (accurate & rough), jnp.inf, ahead)
        calm = jnp.where(switched, 0, jnp.minimum(self.calm + 1, _CALM))
        return Crossing(
            ahead=jnp.where(found, length, ahead),
            short=jnp.where(found, short, self.short),
            calm=jnp.where(accurate, calm, self.calm),
        ), accurate


def jumps_between(fn: Callable[[Array], Vector], near: Array, far: Array) -> Bool[Array, ""]:
    """Whether `fn` changes more between two close points than its slopes beside them explain."""
    wider = _WIDER * (far - near)
    values = jax.vmap(fn)(jnp.stack([near - wider, near, far, far + wider]))
    before, across, after = jnp.abs(jnp.diff(values, axis=0))
    rounding = _ROUNDINGS * jnp.finfo(values.dtype).eps * jnp.abs(values[1]).max()
    explained = 4 / _WIDER * (jnp.nan_to_num(before) + jnp.nan_to_num(after))
    return (across > explained + rounding).any()
