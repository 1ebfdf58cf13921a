"""Steps chosen by the solver's error estimate, separately for each member."""

import dataclasses
from typing import NamedTuple, final

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Int, PyTree

from mirrorjax.batching import decided, select
from mirrorjax.domains import Scalar, Vector
from mirrorjax.dynamics._driver import AbstractStepper, Walk
from mirrorjax.dynamics._flow._equation import Equation, Step, flatten
from mirrorjax.dynamics._flow._fixed import Saved
from mirrorjax.dynamics._flow._jumps import Crossing
from mirrorjax.dynamics._flow._motion import Aim, Motion
from mirrorjax.dynamics._flow._pieces import Piece
from mirrorjax.dynamics._flow._probe import advance_probe, first_probe
from mirrorjax.dynamics._records import Point
from mirrorjax.dynamics._rounding import add_compensated
from mirrorjax.dynamics._state import Snapshot
from mirrorjax.dynamics._status import Cause, fail

_SAFETY = 0.9
_FACTORS = (0.2, 10.0)  # the least and most that one step may scale the next
_PACE_STEPS, _HOPELESS_STEPS = 2**17, 1e9
_SOONEST = 1e-20  # a piece of no length may end at time 0
_FIRST_MOVE = 0.1  # the first step moves scores by about this, and lasts no longer


class _Cursor(NamedTuple):
    length: Scalar  # of the next step
    lost: Scalar  # what rounding has dropped from the time, so that late steps may still be short
    bracket: Scalar | None  # a first time lies within this; 0 if the search for it has run out
    crossing: Crossing | None
    motion: Motion | None
    mark: Scalar  # the time when the pace was last checked
    probe: Vector | None
    piece: Piece | None
    solver_state: PyTree
    number: Int[Array, ""]  # where an earlier run's random stream stopped


@final
@dataclasses.dataclass(frozen=True)
class AdaptiveSteps(AbstractStepper):
    """Steps end on the recorded times, and where a schedule jumps.

    Otherwise their lengths count as constants in derivatives.
    """

    equation: Equation
    rtol: Scalar
    atol: Scalar
    unit: Vector  # of each score, which scales `atol`
    longest: Scalar | None  # step
    aim: Aim | None  # if motions that are small beside `atol` count too
    times_may_move: bool

    def begin(self, point: Point, status: Int[Array, ""], saved: PyTree) -> Walk:
        piece = self.equation.first_piece(point)
        equation, learner = self.equation.within(piece), self.equation.learner
        slope, strategy = equation.drift(point.time, point.score)
        velocity = slope[: equation.size]
        velocity = velocity - learner.game.space.score_shift(velocity)
        speed = _rms(velocity / self._scale(point.time, point.score, 1, 1))
        length = lax.stop_gradient(_FIRST_MOVE / jnp.maximum(speed, 1))
        if isinstance(saved, Saved):
            saved = saved.place.number + 1
        motion = self.aim and Motion.begin(point.score, strategy)
        cursor = _Cursor(
            length=length,
            lost=jnp.zeros_like(length),
            bracket=jnp.full_like(length, jnp.inf) if equation.records.first_times else None,
            crossing=equation.jumps and Crossing.begin(length.dtype),
            motion=lax.stop_gradient(motion),
            mark=point.time,
            probe=first_probe(point.score) if equation.differentiable else None,
            piece=piece,
            solver_state=equation.begin(point, length),
            number=jnp.int32(0) if saved is None else saved,
        )
        return Walk(point, fail(status, ~(length > 0), Cause.not_finite), jnp.int32(0), cursor)

    def going(self, walk: Walk, target: Scalar) -> Bool[Array, ""]:
        return (walk.status == Cause.ok.value) & ((target - walk.point.time) - walk.cursor.lost > 0)

    def step(self, walk: Walk, target: Scalar) -> Walk:
        point, cursor = walk.point, walk.cursor
        equation, goal, jumps_first = self.equation.within(cursor.piece), target, False
        if cursor.piece is not None:
            jumps_first = decided(cursor.piece.end < target)
            goal = jnp.where(jumps_first, cursor.piece.end, target)
        resolution = lax.stop_gradient(self.atol + self.rtol * point.time)
        proposal, remaining = self._proposal(cursor, resolution), (goal - point.time) - cursor.lost
        arrives = proposal >= remaining
        length = jnp.where(arrives, remaining, proposal)
        end, lost = select(arrives, (goal, 0), add_compensated(point.time, cursor.lost, length))
        step = equation.step(point, length, end, cursor.solver_state, None)

        tried, crossing = lax.stop_gradient(length), cursor.crossing
        error, probe, motion = self._judge(equation, point, cursor, step, tried)
        accurate, searching = error <= 1, False
        if crossing is not None and equation.jumps is not None and step.visited is not None:
            searching = crossing.limit() < cursor.length
            crossing, accurate = crossing.after(equation.jumps, step.visited, tried, error)
            searching = jnp.where(accurate, searching, crossing.limit() < tried)
        taken, crossed = accurate, self._crossed(point, step.point)
        if cursor.bracket is not None:
            # A step across a first time is retried shorter, which finds that time by bisection.
            # Two copies of `resolution` may round differently, hence the factor.
            taken &= ~(crossed & (length > 1.5 * resolution) & (cursor.bracket > 0))
        taken = decided(taken)
        piece, solver_state = equation.onward(step, taken & arrives & jumps_first, proposal)
        advanced = cursor._replace(lost=lost, probe=probe, motion=motion, solver_state=solver_state)
        point, after = select(taken, (step.point, advanced), (point, cursor))

        factor = _SAFETY * jnp.exp(-jnp.log(error) / equation.error_order())
        length = tried * jnp.where(jnp.isnan(error), _FACTORS[0], jnp.clip(factor, *_FACTORS))
        # A step that was cut short for another reason says nothing against longer ones.
        cut_short = (taken & arrives) | searching | (accurate & ~taken)
        after = after._replace(
            length=jnp.where(cut_short, jnp.maximum(length, cursor.length), length),
            bracket=_narrow(cursor.bracket, tried, taken, crossed & accurate),
            crossing=crossing,
            piece=piece,
            number=cursor.number,
        )
        return _check_pace(Walk(point, walk.status, walk.steps + 1, after), target, taken, error)

    def view(self, walk: Walk, target: Scalar) -> tuple[Point, Int[Array, ""]]:
        # Where no step was due, as at the start, this term of value 0 gives the derivative in the
        # time.
        point = walk.point
        if self.times_may_move:
            late = target - point.time
            step = self.equation.within(walk.cursor.piece).step(
                point, late - lax.stop_gradient(late), target, walk.cursor.solver_state, None
            )
            point = step.point
        return point._replace(time=target), walk.status

    def state(self, point: Point, cursor: PyTree) -> Snapshot:
        return self.equation.state(point, self.times_may_move)

    def save(self, walk: Walk) -> PyTree:
        return walk.cursor.number

    def _proposal(self, cursor: _Cursor, resolution: Scalar) -> Scalar:
        length = cursor.length if self.longest is None else jnp.minimum(cursor.length, self.longest)
        if cursor.crossing is not None:
            length = jnp.minimum(length, cursor.crossing.limit())
        if cursor.bracket is not None:
            halved = jnp.minimum(length, jnp.maximum(cursor.bracket / 2, resolution))
            length = jnp.where(cursor.bracket > 0, halved, length)
        return decided(length)

    def _judge(
        self, equation: Equation, before: Point, cursor: _Cursor, step: Step, length: Scalar
    ) -> tuple[Scalar, Vector | None, Motion | None]:
        """The error of `step` as a multiple of the tolerance, and the probe and motion after it."""
        assert step.error is not None
        error, probe, motion = self._error(before, step), cursor.probe, cursor.motion
        if probe is not None:
            unit = self._scale(before.time, before.score, 1, 0)
            tolerance = jnp.maximum(self.rtol, self.atol)
            probe, probe_error = advance_probe(equation, before, length, probe, unit, tolerance)
            error = jnp.maximum(error, _rms(probe_error))
        if motion is not None and self.aim is not None:
            scores = before.score, step.point.score, step.error[: equation.size]
            motion, worst = motion.after(
                equation.learner.game.space, *lax.stop_gradient(scores), length, self.aim
            )
            error = jnp.maximum(error, worst)
        return lax.stop_gradient((error, probe, motion))

    def _scale(
        self, time: Scalar, score: Vector, atol: Scalar | float, rtol: Scalar | float
    ) -> Vector:
        return atol * self.unit * self.equation.learner.temperature.at(time) + rtol * jnp.abs(score)

    def _error(self, before: Point, step: Step) -> Scalar:
        """The estimated error as a multiple of the tolerance; NaN if the step overflowed."""
        assert step.error is not None
        size, after = self.equation.size, step.point
        error = step.error[:size]
        error = error - self.equation.learner.game.space.score_shift(error)
        score = jnp.maximum(jnp.abs(before.score), jnp.abs(after.score))
        relative = _rms(error / self._scale(after.time, score, self.atol, self.rtol))
        if after.memory.totals:
            # Relative to the averages, not the growing totals.
            elapsed = jnp.maximum(after.time, jnp.finfo(score.dtype).tiny)
            growth = flatten(score[:0], after.memory.totals) / elapsed
            scale = (self.atol + self.rtol * jnp.abs(growth)) * jnp.clip(after.time, _SOONEST, 1)
            relative = jnp.maximum(relative, _rms(step.error[size:] / scale))
        relative = jnp.where(step.solved, relative, jnp.inf)
        return jnp.where(jnp.isfinite(after.score).all(), relative, jnp.nan)

    def _crossed(self, before: Point, after: Point) -> Bool[Array, ""]:
        names = self.equation.records.first_times
        return jnp.any(
            jnp.array(
                [after.memory.least[name] < before.memory.least[name] for name in names], bool
            )
        )


def _check_pace(walk: Walk, target: Scalar, taken: Bool[Array, ""], error: Scalar) -> Walk:
    """Fail a member whose steps have shrunk to nothing, or crawl, as where a field jumps."""
    time, cursor, limits = walk.point.time, walk.cursor, jnp.finfo(error.dtype)
    stuck = ~taken & (
        cursor.length <= jnp.maximum(limits.eps**1.5 * time, limits.tiny / limits.eps)
    )
    status = fail(walk.status, stuck & ~jnp.isfinite(error), Cause.not_finite)
    due = walk.steps % _PACE_STEPS == 0
    crawls = due & ((time - cursor.mark) * (_HOPELESS_STEPS / _PACE_STEPS) < target - time)
    mark = lax.stop_gradient(jnp.where(due, time, cursor.mark))
    status = fail(status, stuck | crawls, Cause.step_too_small)
    return walk._replace(status=status, cursor=cursor._replace(mark=mark))


def _narrow(
    bracket: Scalar | None, tried: Scalar, taken: Bool[Array, ""], crossed: Bool[Array, ""]
) -> Scalar | None:
    if bracket is None:
        return None
    return jnp.where(
        crossed,
        jnp.where(taken, jnp.inf, tried),
        jnp.maximum(bracket - jnp.where(taken, tried, 0), 0),
    )


def _rms(x: Vector) -> Scalar:
    return jnp.sqrt(jnp.mean(jnp.square(x)))
