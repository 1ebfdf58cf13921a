"""One member's differential equation, and one step of it through diffrax."""

import functools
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
"""The score, then the records' integrals: the solver's state."""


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

    def drift(self, time: Scalar, flat: Flat) -> Flat:
        """The rate of change of the solver's state."""
        score = flat[: self.size]
        state = State(self.learner, time, score)
        velocity = -self.rate.at(time) * self.learner.signal(time, score, state.outcome.gradient)
        return flatten(velocity, self.records.integrands(state))

    @property
    def size(self) -> int:
        """The number of scores."""
        return len(self.learner.pinned)

    def begin(self, point: Point, length: Scalar) -> PyTree:
        """The solver's own state, before a step of `length`."""
        terms = self._terms(0.0, length, jnp.int32(0))
        return self.solver.init(
            terms, point.time, point.time + length, flatten(point.score, point.memory.totals), None
        )

    def error_order(self) -> float:
        """The power of the step in the error estimate."""
        return float(self.solver.error_order(diffrax.ODETerm(self._field(0.0))))  # pyright: ignore[reportArgumentType]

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
        # A one-step method starts each step from time and integrals zero, where rounding is least.
        local = solver_state is None or isinstance(
            self.solver, Unrolled | diffrax.AbstractRungeKutta
        )
        origin, start = (point.time, jnp.zeros_like(length)) if local else (0.0, point.time)
        base = jax.tree.map(jnp.zeros_like, point.memory.totals) if local else point.memory.totals
        terms = self._terms(origin, length, number)
        flat, error, _, solver_state, result = self.solver.step(
            terms, start, start + length, flatten(point.score, base), None, solver_state, False
        )
        offset, increments = self.size, {}
        for name in sorted(base):
            increments[name] = flat[offset : offset + len(base[name])] - base[name]
            offset += len(base[name])
        score = self.learner.recentre(flat[: self.size])
        memory = self.records.watch(point.memory.add(increments), State(self.learner, end, score))
        return Step(
            Point(end, score, memory), error, solver_state, result == diffrax.RESULTS.successful
        )

    def _field(self, origin: Scalar | float) -> Callable[[Any, Flat, None], Flat]:
        return lambda time, flat, _: self.drift(origin + time, flat)

    def _terms(
        self, origin: Scalar | float, length: Scalar, number: Int[Array, ""]
    ) -> diffrax.AbstractTerm:
        drift = diffrax.ODETerm(self._field(origin))
        if self.noise is None or self.stream is None:
            return drift
        shape = (self._draws(), self.noise.width(self.learner))
        increments = jnp.sqrt(length) * Draws(self.stream, number).normal(shape).astype(
            length.dtype
        )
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


@final
class _NoiseTerm(diffrax.AbstractTerm):
    """`sigma dW` over one step, whose Brownian `increments` are already drawn."""

    learner: Learner
    noise: Any
    origin: Scalar | float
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
        kick = self.noise.apply(self.learner, self.origin + t, y[:size], control)
        return jnp.concatenate(
            [jnp.where(self.learner.pinned == 0, kick, 0), jnp.zeros_like(y[size:])]
        )

    def vf(self, t: Any, y: Flat, args: None) -> Float[Array, "flat m"]:
        return jax.jacfwd(lambda control: self.vf_prod(t, y, args, control))(
            jnp.zeros_like(self.increments[0])
        )

    def prod(self, vf: Float[Array, "flat m"], control: Vector) -> Flat:
        return matmul(vf, control)

    def kick(self, t: Any, y: Flat) -> Flat:
        """The state after the noise alone, for `PositiveStep`."""
        size = len(self.learner.pinned)
        score = self.noise.kick(self.learner, self.origin + t, y[:size], self.increments)
        return jnp.concatenate([score, y[size:]])
