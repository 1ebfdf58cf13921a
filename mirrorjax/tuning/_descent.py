"""The optimizer's loop."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, final

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, PRNGKeyArray

from mirrorjax.batching import select
from mirrorjax.tuning._chart import Point
from mirrorjax.tuning._family import Batch
from mirrorjax.tuning._objective import Slope

COLUMNS = ("iteration", "loss", "failed", "held_out_loss")
_MOST_CHECKS = 100
_LEARNING_RATE = 0.1

Row = tuple[float, float, float]
"""The `COLUMNS` after the first."""


class Training(NamedTuple):
    """All that tuning needs to go on."""

    point: Point
    optimizer: optax.OptState
    best: Point
    best_row: Float[np.ndarray, " 3"]
    history: Float[np.ndarray, "checks 4"]


def default_optimizer(iterations: int) -> optax.GradientTransformation:
    """Adam with a short memory, since the gradient shrinks by orders as a map improves."""
    rate = optax.cosine_decay_schedule(_LEARNING_RATE, iterations, alpha=0.01)
    return optax.adam(rate, b2=0.95, eps=1e-12)


@final
class Descent:
    """Follows `slope(point, batch)` down, on the batch that `draw` gives for each iteration."""

    def __init__(
        self,
        slope: Callable[[Point, Batch], Slope],
        draw: Callable[[PRNGKeyArray], Batch],
        check: Callable[[Point], Row],
        optimizer: optax.GradientTransformation,
        free: Point,
    ) -> None:
        self._slope, self._draw, self._check = slope, draw, check
        self._optimizer, self._free = optax.with_extra_args_support(optimizer), free
        self._step = eqx.filter_jit(self._update)

    def begin(self, given: Point, start: Point) -> Training:
        """Stand at `start`. The history begins with the point that the user gave."""
        rows = [np.array(self._check(point)) for point in (given, start)]
        best = (given, rows[0]) if rows[0][0] < rows[1][0] else (start, rows[1])
        return Training(start, self._optimizer.init(start), *best, np.array([[0, *rows[0]]]))

    def follow(self, state: Training, iterations: int, key: PRNGKeyArray) -> Iterator[Training]:
        """The state after each check that is still due."""
        done = int(state.history[-1, 0])
        checks = np.linspace(0, iterations, min(iterations, _MOST_CHECKS) + 1).round().astype(int)
        for due in checks[checks > done].tolist():
            point, optimizer = state.point, state.optimizer
            for iteration in range(done, due):
                batch = self._draw(jax.random.fold_in(key, iteration))
                point, optimizer = self._step(point, optimizer, state.best, batch)
            done, row = due, np.array(self._check(point))
            best = (point, row) if row[0] < state.best_row[0] else (state.best, state.best_row)
            state = Training(point, optimizer, *best, np.vstack([state.history, [due, *row]]))
            yield state

    def trial_move(self, state: Training) -> Point:
        """The optimizer's move on the side of a bowl, by which it can be recognised."""

        def bowl(point: Point) -> Slope:
            away = point - state.point + 1
            return Slope(jnp.square(away).sum() / 2, away, jnp.array(True))

        return self._move(bowl, state.point, state.optimizer)[0]

    def _move(self, slope: Callable[[Point], Slope], point: Point, state: Any) -> tuple:
        def loss(point: Point) -> Array:
            """For line searches, which differentiate it."""
            fixed = jax.lax.stop_gradient(point)
            there = slope(fixed)
            return there.loss + jnp.vdot(there.gradient, point - fixed)

        here = slope(point)
        move, state = self._optimizer.update(
            here.gradient, state, point, value=here.loss, grad=here.gradient, value_fn=loss
        )
        return jnp.asarray(move) * self._free, state, here.alive

    def _update(self, point: Point, state: Any, best: Point, batch: Batch) -> tuple[Point, Any]:
        move, advanced, alive = self._move(lambda x: self._slope(x, batch), point, state)
        moved = point + move
        # With no member left there is no gradient, so go halfway back to the best point.
        usable = alive & jnp.isfinite(moved).all()
        return select(usable, (moved, advanced), ((point + best) / 2, state))


@contextlib.contextmanager
def display(iterations: int, shown: bool) -> Iterator[Callable[[Training], None]]:
    """A progress bar, as a function that takes the latest state."""
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), disable=not shown, redirect_stdout=False) as bar:
        task = bar.add_task("tuning", total=iterations)

        def show(state: Training) -> None:
            loss, _, held_out = state.best_row
            text = f"loss {loss:.3f}" + ("" if np.isnan(held_out) else f", held out {held_out:.3f}")
            bar.update(task, completed=state.history[-1, 0], description=text)

        yield show
