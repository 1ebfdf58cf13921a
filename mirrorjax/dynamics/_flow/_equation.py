"""One member's differential equation, and one step of it through diffrax."""

import functools
import itertools
from collections.abc import Callable
from typing import Any, NamedTuple, final

import diffrax
import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PyTree

from mirrorjax._linalg import matmul
from mirrorjax.batching import isolated
from mirrorjax.domains import Scalar, Vector
from mirrorjax.dynamics._flow._solvers import PositiveStep, Unrolled
from mirrorjax.dynamics._learner import Learner
from mirrorjax.dynamics._random import Draws, Stream
from mirrorjax.dynamics._records import Point, Records
from mirrorjax.dynamics._schedules import Setting
from mirrorjax.dynamics._state import State
from mirrorjax.dynamics.noise._base import AbstractNoise

Flat = Float[Array, " flat"]
"""The solver's state: the score, then the records' integrals, less those of an `_Origin`."""


class _Origin(NamedTuple):
    """Where the solver counts times and scores from."""

    time: Scalar | float = 0.0
    score: Vector | float = 0.0


class Step(NamedTuple):
    """The outcome of one step. `error` is the solver's estimate, if it has one."""

    point: Point
    error: Flat | None
    solver_state: PyTree
    solved: Bool[Array, ""]


@final
class Equation(eqx.Module):
    """`dx = -rate G dt + sigma dW`, together with the integrals that `records` keep."""

    learner: Learner
    rate: Setting
    noise: AbstractNoise | None
    stream: Stream | None
    records: Records
    solver: diffrax.AbstractSolver
    differentiable: bool = eqx.field(static=True)

    def velocity(self, time: Scalar, score: Vector) -> Vector:
        """The drift of the score."""
        return self._drift(time, score)[: self.size]

    def state(self, point: Point, time_may_move: bool) -> State:
        """What records see of `point`."""

        def halfway(_: State, at_zero: Array) -> Vector:
            # A mean over time sets out at half the speed of the strategy.
            half = jnp.where(at_zero.all(), point.time, 0) / 2
            earlier = point.score - half * self.velocity(point.time, point.score)
            return self.learner.strategy(point.time - half, earlier)

        return State(
            self.learner, point.time, point.score, limit=halfway if time_may_move else None
        )

    @property
    def size(self) -> int:
        """The number of scores."""
        return len(self.learner.pinned)

    def begin(self, point: Point, length: Scalar) -> PyTree:
        """The solver's own state, before a step of `length`."""
        terms = self._terms(_Origin(), length, jnp.int32(0))
        return self.solver.init(
            terms, point.time, point.time + length, flatten(point.score, point.memory.totals), None
        )

    def error_order(self) -> float:
        """The power of the step in the error estimate."""
        return float(self.solver.error_order(diffrax.ODETerm(self._field(_Origin()))))  # pyright: ignore[reportArgumentType]

    def step(
        self,
        point: Point,
        length: Scalar,
        end: Scalar,
        solver_state: PyTree,
        number: Int[Array, ""],
    ) -> Step:
        """Step by `length` to the time `end`, with the random draws of step `number`."""
        step = functools.partial(self.plain_step, point, length, end, solver_state, number)
        return isolated(step) if self.differentiable else step()

    def plain_step(
        self, point: Point, length: Scalar, end: Scalar, solver_state: PyTree, number: Array
    ) -> Step:
        """`step`, as seen through by autodiff."""
        # A one-step method starts each step from zero, where rounding is least.
        local = solver_state is None or isinstance(
            self.solver, Unrolled | diffrax.AbstractRungeKutta
        )
        positive = isinstance(self.solver, PositiveStep)
        score, lost = point.score, point.lost
        origin = _Origin(point.time, 0.0 if positive else score) if local else _Origin()
        start = jnp.zeros_like(length) if local else point.time
        whole = flatten(score, point.memory.totals)
        before = jnp.zeros_like(whole) if local else whole
        after, error, _, solver_state, result = self.solver.step(
            self._terms(origin, length, number),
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
        memory = self.records.watch(point.memory.add(increments), State(self.learner, end, score))
        solved = result == diffrax.RESULTS.successful
        return Step(Point(end, score, memory, lost), error, solver_state, solved)

    def _drift(self, time: Scalar, score: Vector) -> Flat:
        state = State(self.learner, time, score)
        velocity = -self.rate.at(time) * self.learner.signal(time, score, state.outcome.gradient)
        return flatten(velocity, self.records.integrands(state))

    def _field(self, origin: _Origin) -> Callable[[Any, Flat, None], Flat]:
        return lambda t, y, _: self._drift(origin.time + t, origin.score + y[: self.size])

    def _terms(
        self, origin: _Origin, length: Scalar, number: Int[Array, ""]
    ) -> diffrax.AbstractTerm:
        drift = diffrax.ODETerm(self._field(origin))
        if self.noise is None or self.stream is None:
            return drift
        shape = (self._draws(), self.noise.width(self.learner))
        normals = Draws(self.stream, number).normal(shape).astype(length.dtype)
        increments = jnp.sqrt(length) * normals
        return diffrax.MultiTerm(
            drift, _NoiseTerm(self.learner, self.noise, origin, length, increments)
        )

    def _draws(self) -> int:
        if isinstance(self.solver, PositiveStep):
            return self.learner.geometry.normals
        return 3 if isinstance(self.solver, diffrax.AbstractSRK) else 1


def flatten(score: Vector, totals: dict[str, Vector]) -> Flat:
    """The solver's state."""
    return jnp.concatenate([score, *(totals[name] for name in sorted(totals))])


def _totals_in(flat: Array, like: dict[str, Vector]) -> dict[str, Vector]:
    """Undo `flatten`, for the part after the score."""
    ends = itertools.accumulate(len(like[name]) for name in sorted(like))
    return dict(zip(sorted(like), jnp.split(flat, list(ends)), strict=False))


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
        time, score = self.origin.time + t, self.origin.score + y[:size]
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
        base, change = self.noise.kick(self.learner, self.origin.time + t, score, self.increments)
        return jnp.concatenate([base, rest]), jnp.concatenate([change, jnp.zeros_like(rest)])
