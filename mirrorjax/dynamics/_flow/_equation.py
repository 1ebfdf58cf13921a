"""One member's differential equation, and one step of it through diffrax."""

import dataclasses
import functools
import itertools
from collections.abc import Callable
from typing import Any, NamedTuple, final

import diffrax
import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int, PyTree

from mirrorjax._linalg import matmul
from mirrorjax.batching import isolated
from mirrorjax.domains import Scalar, Vector
from mirrorjax.dynamics._flow._explicit import Explicit
from mirrorjax.dynamics._flow._jumps import Jumps, Visited
from mirrorjax.dynamics._flow._pieces import Piece, Pieces
from mirrorjax.dynamics._flow._solvers import PositiveStep
from mirrorjax.dynamics._learner import Learner
from mirrorjax.dynamics._random import Draws, Stream
from mirrorjax.dynamics._records import Point, Records
from mirrorjax.dynamics._schedules import Setting
from mirrorjax.dynamics._state import Snapshot
from mirrorjax.dynamics.noise._base import AbstractNoise

Flat = Float[Array, " flat"]
"""The solver's state: the score, then the records' integrals, less those of an `_Origin`."""


class Drift(NamedTuple):
    """The `slope` of the solver's state, and the `strategy` at which it was found."""

    slope: Flat
    strategy: Vector


class _Origin(NamedTuple):
    """Where the solver counts times and scores from."""

    piece: Piece | None
    time: Scalar | float = 0.0
    score: Vector | float = 0.0

    def time_at(self, elapsed: Any) -> Scalar:
        """The time that the schedules see."""
        time = self.time + elapsed
        return time if self.piece is None else self.piece.clamp(time)


class Cell(NamedTuple):
    """The step of the grid whose Brownian path a step follows."""

    number: Int[Array, ""]  # which keys its draws
    length: Scalar
    since: Scalar | None = None  # where the step begins in it, unless it is the whole


class Step(NamedTuple):
    """The outcome of one step. `error` is the solver's estimate, if it has one."""

    point: Point
    error: Flat | None
    solver_state: PyTree
    solved: Bool[Array, ""]
    visited: Visited | None


@final
@dataclasses.dataclass(frozen=True)
class Equation:
    """`dx = -rate G dt + sigma dW`, together with the integrals that `records` keep."""

    learner: Learner
    drift: Callable[[Scalar, Vector], Drift]
    noise: AbstractNoise | None
    stream: Stream | None
    records: Records
    solver: diffrax.AbstractSolver
    jumps: Jumps | None
    pieces: Pieces | None
    differentiable: bool
    piece: Piece | None = None

    def within(self, piece: Piece | None) -> "Equation":
        """The equation with the schedules of `piece`, also where a step ends on its edge."""
        return dataclasses.replace(self, piece=piece)

    def first_piece(self, point: Point, jump_is_due: Any = True) -> Piece | None:
        """That in which a run sets out from `point`, if its schedules have pieces.

        A run that ends on a jump leaves it, and its derivative, to the run that continues.
        """
        time = lax.stop_gradient(point.time)
        first = jnp.where(jump_is_due, jnp.nextafter(time, jnp.zeros_like(time)), time)
        return self.pieces and self.pieces.beginning_at(first)

    def onward(self, step: Step, ends_piece: Any, length: Scalar) -> tuple[Piece | None, PyTree]:
        """The piece and the solver's state for a step of `length` after `step`."""
        pieces, piece = self.pieces, self.piece
        if pieces is None or piece is None:
            return None, step.solver_state

        def begin_anew() -> tuple[Piece, PyTree]:
            following = pieces.beginning_at(piece.following)
            return following, self.within(following).begin(step.point, length)

        return lax.cond(ends_piece, begin_anew, lambda: (piece, step.solver_state))

    def velocity(self, time: Scalar, score: Vector) -> Vector:
        """The drift of the score."""
        return self.drift(time, score).slope[: self.size]

    def state(self, point: Point, time_may_move: bool) -> Snapshot:
        """What records see of `point`."""

        def halfway(_: Snapshot, at_zero: Array) -> Vector:
            # A mean over time sets out at half the speed of the strategy.
            half = jnp.where(at_zero.all(), point.time, 0) / 2
            earlier = point.score - half * self.velocity(point.time, point.score)
            return self.learner.strategy(point.time - half, earlier)

        return Snapshot(
            self.learner, point.time, point.score, limit=halfway if time_may_move else None
        )

    @property
    def size(self) -> int:
        """The number of scores."""
        return len(self.learner.pinned)

    def begin(self, point: Point, length: Scalar) -> PyTree:
        """The solver's own state, before a step of `length`."""
        terms = self._terms(_Origin(self.piece), length, Cell(jnp.int32(0), length))
        return self.solver.init(
            terms, point.time, point.time + length, flatten(point.score, point.memory.totals), None
        )

    def error_order(self) -> float:
        """The power of the step in the error estimate."""
        return float(self.solver.error_order(self._drift_term(_Origin(None))))  # pyright: ignore[reportArgumentType]

    def step(
        self, point: Point, length: Scalar, end: Scalar, solver_state: PyTree, cell: Cell | None
    ) -> Step:
        """Step by `length` to the time `end`, with the noise of `cell`."""
        plain = functools.partial(self.plain_step, point, length, end, solver_state, cell)
        if not self.differentiable:
            return plain()

        def watched() -> Step:
            step = plain()
            if self.jumps is None or step.visited is None:
                return step
            after = step.point
            score, totals = self.jumps.without_slope(
                (after.score, after.memory.totals), step.visited
            )
            after = after._replace(score=score, memory=after.memory._replace(totals=totals))
            return step._replace(point=after, visited=lax.stop_gradient(step.visited))

        return isolated(watched)

    def plain_step(
        self, point: Point, length: Scalar, end: Scalar, solver_state: PyTree, cell: Cell | None
    ) -> Step:
        """`step`, as seen through by autodiff."""
        # A one-step method starts each step from zero, where rounding is least.
        local = solver_state is None or isinstance(
            self.solver, Explicit | diffrax.AbstractRungeKutta
        )
        positive = isinstance(self.solver, PositiveStep)
        score, lost = point.score, point.lost
        offsets = (point.time, 0.0 if positive else score) if local else ()
        origin = _Origin(self.piece, *offsets)
        start = jnp.zeros_like(length) if local else point.time
        whole = flatten(score, point.memory.totals)
        before = jnp.zeros_like(whole) if local else whole
        after, error, dense, solver_state, result = self.solver.step(
            self._terms(origin, length, cell),
            start,
            start + length,
            (whole, before) if positive else before,
            None,
            solver_state,
            False,
        )
        if positive:
            score, after = after[0][: self.size], after[1]
            lost = None if lost is None else jnp.where(score == point.score, lost, 0)
        if local:
            score, lost = self.learner.move(score, lost, after[: self.size])
        else:
            score = self.learner.recentre(after[: self.size])
        increments = _totals_in((after - before)[self.size :], point.memory.totals)
        memory = self.records.watch(
            point.memory.add(increments), Snapshot(self.learner, end, score)
        )
        solved = result == diffrax.RESULTS.successful
        reached = Point(end, score, memory, lost)
        return Step(reached, error, solver_state, solved, self._visited(point, dense, reached))

    def _visited(self, start: Point, dense: dict[str, PyTree], end: Point) -> Visited | None:
        if self.jumps is None:
            return None
        clock = _Origin(self.piece).time_at
        first, last = (self.drift(clock(x.time), x.score).strategy[None] for x in (start, end))
        if not isinstance(self.solver, Explicit):  # whose stages cannot be seen
            return jnp.concatenate([first, last])
        stages = (dense["k"] if self.noise is None else dense["k"][0]).strategy
        return stages if self.solver.ends_on_a_stage else jnp.concatenate([stages, last])

    def _drift_term(self, origin: _Origin) -> diffrax.AbstractTerm:
        def field(elapsed: Any, flat: Flat) -> Drift:
            return self.drift(origin.time_at(elapsed), origin.score + flat[: self.size])

        if self.jumps is not None and isinstance(self.solver, Explicit):
            return _WatchedTerm(field)
        return diffrax.ODETerm(lambda elapsed, flat, _: field(elapsed, flat).slope)

    def _terms(self, origin: _Origin, length: Scalar, cell: Cell | None) -> diffrax.AbstractTerm:
        drift = self._drift_term(origin)
        if self.noise is None or self.stream is None or cell is None:
            return drift
        draws = Draws(self.stream, cell.number)
        shape = self._draws(), self.noise.width(self.learner)
        if cell.since is None:
            normals = draws.normal(shape)
        else:
            shares = jnp.stack([cell.since, cell.since + length]) / cell.length
            normals = jnp.diff(draws.brownian(shape, lax.stop_gradient(shares)), axis=0)[0]
        increments = jnp.sqrt(cell.length) * normals.astype(length.dtype)
        return diffrax.MultiTerm(
            drift, _NoiseTerm(self.learner, self.noise, origin, length, increments)
        )

    def _draws(self) -> int:
        if isinstance(self.solver, PositiveStep):
            return self.learner.geometry.normals
        return 3 if isinstance(self.solver, diffrax.AbstractSRK) else 1


def drift_of(
    learner: Learner, rate: Setting, records: Records
) -> Callable[[Scalar, Vector], Drift]:
    """The `Drift` of one member, as a function of the time and its score."""

    @jax.jit  # so that it is traced and differentiated once, and not for each stage
    def drift(time: Scalar, score: Vector) -> Drift:
        state = Snapshot(learner, time, score)
        velocity = -rate.at(time) * learner.signal(time, score, state.outcome.gradient)
        return Drift(flatten(velocity, records.integrands(state)), state.strategy)

    return drift


def flatten(score: Vector, totals: dict[str, Vector]) -> Flat:
    """The solver's state."""
    return jnp.concatenate([score, *(totals[name] for name in sorted(totals))])


def _totals_in(flat: Array, like: dict[str, Vector]) -> dict[str, Vector]:
    """Undo `flatten`, for the part after the score."""
    ends = itertools.accumulate(len(like[name]) for name in sorted(like))
    return dict(zip(sorted(like), jnp.split(flat, list(ends)), strict=False))


@final
class _WatchedTerm(diffrax.AbstractTerm):
    """The drift, whose slopes keep their strategies."""

    field: Callable[[Any, Flat], Drift]

    def vf(self, t: Any, y: Flat, args: None) -> Drift:
        return self.field(t, y)

    def contr(self, t0: Any, t1: Any, **_: Any) -> Scalar:
        return t1 - t0

    def prod(self, vf: Drift, control: Scalar) -> Flat:
        return control * vf.slope


@final
class _NoiseTerm(diffrax.AbstractTerm):
    """`sigma dW` over one step, whose Brownian `increments` are already drawn."""

    learner: Learner
    noise: Any
    origin: _Origin
    length: Scalar
    increments: Float[Array, "draws m"]

    def contr(self, t0: Any, t1: Any, use_levy: bool = False, **_: Any) -> Any:
        if not use_levy:
            return self.increments[0]
        brownian, area, second_area = self.increments
        return diffrax.SpaceTimeTimeLevyArea(
            self.length, brownian, area / 12**0.5, second_area / 720**0.5
        )

    def vf_prod(self, t: Any, y: Flat, args: None, control: Vector) -> Flat:
        size = len(self.learner.pinned)
        time, score = self.origin.time_at(t), self.origin.score + y[:size]
        kick = self.noise.apply(self.learner, time, score, control)
        return jnp.concatenate(
            [jnp.where(self.learner.pinned == 0, kick, 0), jnp.zeros_like(y[size:])]
        )

    def vf(self, t: Any, y: Flat, args: None) -> Float[Array, "flat m"]:
        return jax.jacfwd(lambda control: self.vf_prod(t, y, args, control))(
            jnp.zeros_like(self.increments[0])
        )

    def prod(self, vf: Float[Array, "flat m"], control: Vector) -> Flat:
        return matmul(vf, control)

    def kick(self, t: Any, y: Flat) -> tuple[Flat, Flat]:
        """The state after the noise alone, as `PositiveStep` holds it."""
        score, rest = jnp.split(y, [len(self.learner.pinned)])
        base, change = self.noise.kick(self.learner, self.origin.time_at(t), score, self.increments)
        return jnp.concatenate([base, rest]), jnp.concatenate([change, jnp.zeros_like(rest)])
