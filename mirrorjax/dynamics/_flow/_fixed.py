"""Steps on the grid `k dt`."""

from typing import NamedTuple, final

import equinox as eqx
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Int, PyTree

from mirrorjax.batching import select
from mirrorjax.domains import Scalar
from mirrorjax.dynamics._driver import MOST_STEPS, AbstractStepper, Walk
from mirrorjax.dynamics._flow._equation import Equation
from mirrorjax.dynamics._records import Point
from mirrorjax.dynamics._rounding import carry_lost
from mirrorjax.dynamics._state import State
from mirrorjax.dynamics._status import Cause, fail


class _Place(NamedTuple):
    cell: Int[Array, ""]  # the last grid time passed
    beyond: Scalar  # how far past it; not 0 only where a run was taken up off the grid
    number: Int[Array, ""]  # of the next step, which keys its random draws


class Saved(NamedTuple):
    """The last point on the path itself, which a partial step to the end has left unchanged."""

    dt: Scalar
    point: Point
    place: _Place


@final
class FixedSteps(AbstractStepper):
    """A time off the grid is reached by a partial step aside, with the next step's draws."""

    equation: Equation
    dt: Scalar
    rounding: float = eqx.field(static=True)  # the relative error in times and `dt`
    times_may_move: bool = eqx.field(static=True)

    def begin(self, point: Point, status: Int[Array, ""], saved: PyTree) -> Walk:
        place = _Place(*self._locate(point.time), jnp.int32(0))
        if isinstance(saved, Saved):
            # On another grid the run goes on from its last view, past the draws that view used.
            place = place._replace(number=saved.place.number + 1)
            score = jnp.where(jnp.isinf(saved.point.score), point.score, saved.point.score)
            memory = self.equation.records.resume(saved.point)
            kept = Point(saved.point.time, score, memory, carry_lost(score, saved.point.lost))
            point, place = select(saved.dt == self.dt, (kept, saved.place), (point, place))
        elif saved is not None:
            place = place._replace(number=saved)
        return Walk(point, status, jnp.int32(0), (place, self.equation.begin(point, self.dt)))

    def going(self, walk: Walk, target: Scalar) -> Int[Array, ""]:
        # A failed member keeps stepping, so that a tile shares one clock and needs no masks.
        return self._locate(target)[0] - walk.cursor[0].cell

    def step(self, walk: Walk, target: Scalar) -> Walk:
        place, solver_state = walk.cursor
        end = (place.cell + 1) * self.dt
        step = self.equation.step(
            walk.point, self.dt - place.beyond, end, solver_state, place.number
        )
        place = _Place(place.cell + 1, jnp.zeros_like(self.dt), place.number + 1)
        status = fail(walk.status, ~step.solved, Cause.solver_failed)
        return Walk(step.point, status, walk.steps + 1, (place, step.solver_state))

    def view(self, walk: Walk, target: Scalar) -> tuple[Point, Int[Array, ""]]:
        place, solver_state = walk.cursor
        length = self._locate(target)[1] - place.beyond

        def aside() -> tuple[Point, Array]:
            step = self.equation.step(walk.point, length, target, solver_state, place.number)
            return step.point, fail(walk.status, ~step.solved, Cause.solver_failed)

        def here() -> tuple[Point, Array]:
            return walk.point._replace(time=target), walk.status

        # Even a step of length 0 has a derivative in the time.
        return aside() if self.times_may_move else lax.cond(length > 0, aside, here)

    def state(self, point: Point, cursor: PyTree) -> State:
        return self.equation.state(point, self.times_may_move)

    def save(self, walk: Walk) -> PyTree:
        return Saved(self.dt, walk.point, walk.cursor[0])

    def _locate(self, time: Scalar) -> tuple[Int[Array, ""], Scalar]:
        """The last grid time up to `time`, and the distance from it.

        Rounding counts as on the grid.
        """
        ratio = lax.stop_gradient(time / self.dt)
        ratio = jnp.where((self.dt > 0) & (ratio < MOST_STEPS), ratio, 0)
        on_grid = jnp.abs(ratio - jnp.round(ratio)) <= 4 * self.rounding * ratio
        index = jnp.where(on_grid, jnp.round(ratio), jnp.floor(ratio))
        beyond = time - index * self.dt
        return index.astype(jnp.int32), beyond - jnp.where(on_grid, lax.stop_gradient(beyond), 0)
