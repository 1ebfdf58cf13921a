"""Steps on the grid `k dt`."""

import dataclasses
from typing import NamedTuple, final

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Int, PyTree

from mirrorjax._arrays import unknown_slope
from mirrorjax.batching import decided, select
from mirrorjax.domains import Scalar
from mirrorjax.dynamics._driver import MOST_STEPS, AbstractStepper, Walk
from mirrorjax.dynamics._flow._equation import Cell, Equation
from mirrorjax.dynamics._flow._pieces import Piece
from mirrorjax.dynamics._records import Point
from mirrorjax.dynamics._rounding import carry_lost
from mirrorjax.dynamics._state import Snapshot
from mirrorjax.dynamics._status import Cause, fail


class _Place(NamedTuple):
    cell: Int[Array, ""]  # the last grid time passed
    beyond: Scalar  # how far past it: where a schedule jumped, or a run was taken up
    number: Int[Array, ""]  # of the next step, which keys its random draws


class Saved(NamedTuple):
    """The last point on the path itself, which a partial step to the end has left unchanged."""

    dt: Scalar
    point: Point
    place: _Place


class _Cursor(NamedTuple):
    place: _Place
    piece: Piece | None
    solver_state: PyTree


@final
@dataclasses.dataclass(frozen=True)
class FixedSteps(AbstractStepper):
    """A step is split where a schedule jumps.

    A time off the grid is reached by a partial step aside, along the next step's Brownian path.
    """

    equation: Equation
    dt: Scalar
    rounding: float  # the relative error in times and `dt`
    times_may_move: bool

    def begin(self, point: Point, status: Int[Array, ""], saved: PyTree) -> Walk:
        place, jump_is_due = _Place(*self._locate(point.time), jnp.int32(0)), True
        if isinstance(saved, Saved):
            # On another grid the run goes on from its last view, past the draws that view used.
            place = place._replace(number=saved.place.number + 1)
            score = jnp.where(jnp.isinf(saved.point.score), point.score, saved.point.score)
            memory = self.equation.records.resume(saved.point)
            kept = Point(saved.point.time, score, memory, carry_lost(score, saved.point.lost))
            jump_is_due = (saved.dt != self.dt) | (place.beyond == 0)
            point, place = select(saved.dt == self.dt, (kept, saved.place), (point, place))
        elif saved is not None:
            place = place._replace(number=saved)
        piece = self.equation.first_piece(point, jump_is_due)
        cursor = _Cursor(place, piece, self.equation.within(piece).begin(point, self.dt))
        return Walk(point, status, jnp.int32(0), cursor)

    def going(self, walk: Walk, target: Scalar) -> Bool[Array, ""] | Int[Array, ""]:
        # A failed member keeps stepping, so that a tile shares one clock and needs no masks.
        (cell, beyond), (place, piece, _) = self._locate(target), walk.cursor
        if piece is None:
            return cell - place.cell
        jumps_first = piece.end - place.cell * self.dt < beyond
        return (cell > place.cell) | ((cell == place.cell) & jumps_first)

    def step(self, walk: Walk, target: Scalar) -> Walk:
        place, piece, solver_state = walk.cursor
        end, stop = (place.cell + 1) * self.dt, self.dt
        after, jumps = _Place(place.cell + 1, jnp.zeros_like(self.dt), place.number + 1), False
        if piece is not None:
            beyond = piece.end - place.cell * self.dt
            jumps = decided(piece.end < end)
            at_jump = piece.end, beyond, place._replace(beyond=beyond)
            end, stop, after = select(jumps, at_jump, (end, stop, after))
        equation = self.equation.within(piece)
        step = equation.step(
            walk.point, stop - place.beyond, end, solver_state, self._cell(place, whole=True)
        )
        piece, solver_state = equation.onward(step, jumps, self.dt)
        status = fail(walk.status, ~step.solved, Cause.solver_failed)
        return Walk(step.point, status, walk.steps + 1, _Cursor(after, piece, solver_state))

    def view(self, walk: Walk, target: Scalar) -> tuple[Point, Int[Array, ""]]:
        place, piece, solver_state = walk.cursor
        length = self._locate(target)[1] - place.beyond

        def aside() -> tuple[Point, Array]:
            step = self.equation.within(piece).step(
                walk.point, length, target, solver_state, self._cell(place, whole=False)
            )
            return step.point, fail(walk.status, ~step.solved, Cause.solver_failed)

        def here() -> tuple[Point, Array]:
            return walk.point._replace(time=target), walk.status

        # Even a step of length 0 has a derivative in the time.
        point, status = aside() if self.times_may_move else lax.cond(length > 0, aside, here)
        if self.times_may_move and self.equation.noise is not None:
            # A Brownian path has none.
            point = point._replace(score=point.score + unknown_slope(target + self.dt, True))
        return point, status

    def state(self, point: Point, cursor: PyTree) -> Snapshot:
        return self.equation.state(point, self.times_may_move)

    def save(self, walk: Walk) -> PyTree:
        return Saved(self.dt, walk.point, walk.cursor.place)

    def _cell(self, place: _Place, *, whole: bool) -> Cell:
        """For a step from `place`, which unless it is split covers the `whole` rest of its cell."""
        if self.equation.pieces is not None:
            return Cell(place.number, self.dt, place.beyond)
        since = None if whole else jnp.zeros_like(self.dt)
        return Cell(place.number, self.dt - place.beyond, since)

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
