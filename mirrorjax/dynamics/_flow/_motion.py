"""Keeping adaptive steps short enough for a motion that is small beside the tolerance.

Near a rest point the error of any step is small, so steps would grow until they were unstable. By
default each score must therefore also be resolved at the scale of its own motion: its path bends
little within a step, or else its error is small beside how far it has gone.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from mirrorjax.domains import Scalar, Space, Vector

_LENIENCE = 10  # so that scores which move by 0.1 or more feel nothing of this
_ERROR_CONSTANT = 1e-3  # roughly, of a step that turns by one radian
_ROUNDINGS = 32  # that may pass for motion


class Aim(NamedTuple):
    """How finely to resolve one member's motion."""

    tolerance: Scalar  # of the error, as a share of the distance gone
    turn: Scalar  # the angle of a step around a circle that has about this error
    unit: Vector  # of each score
    pinned: Vector

    @classmethod
    def of(cls, tolerance: Scalar, order: float, unit: Vector, pinned: Vector) -> "Aim":
        """For a solver whose error goes as this `order` of the step."""
        return cls(
            _LENIENCE * tolerance, (tolerance / _ERROR_CONSTANT) ** (1 / order), unit, pinned
        )


class Motion(NamedTuple):
    """What one member's scores have done so far."""

    start: Vector
    extent: Vector  # each one's greatest distance from its start
    velocity: Vector  # in the last step
    length: Scalar  # of that step
    size: Scalar  # of the first strategies, whose rounding moves the scores too

    @classmethod
    def begin(cls, score: Vector, strategy: Vector) -> "Motion":
        """Before the first step."""
        still = jnp.zeros_like(score)
        return cls(score, still, still, still[0], jnp.abs(strategy).max())

    def after(
        self, space: Space, before: Vector, score: Vector, error: Vector, length: Scalar, aim: Aim
    ) -> tuple["Motion", Scalar]:
        """The motion after a step from `before` to `score`, and the step's error in tolerances."""

        def size(change: Vector) -> Vector:
            # Like the scores, it counts from each simplex's largest one.
            shift = jax.jvp(space.score_shift, (score + aim.pinned,), (change,))[1]
            return jnp.where(aim.pinned == 0, jnp.abs(change - shift), 0)

        limits = jnp.finfo(score.dtype)
        change, extent = score - before, jnp.maximum(self.extent, size(score - self.start))
        others = self.size + jnp.minimum((extent / aim.unit).max(), 1)
        floor = _ROUNDINGS * limits.eps * (jnp.abs(score) + aim.unit * others) + limits.tiny**0.5
        bend = size(change - length * self.velocity) / (aim.turn**2 * extent + floor)
        bend = bend * (2 * length / (length + self.length + limits.tiny))
        relative = size(error) / (aim.tolerance * extent + limits.tiny)
        # The bend goes as the square of the step, and the error as a higher power.
        worst = jnp.minimum(bend * bend, relative).max()
        velocity = change / (length + limits.tiny)
        return self._replace(extent=extent, velocity=velocity, length=length), worst
