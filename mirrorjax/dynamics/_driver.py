"""Running a batch and recording it: the part of a run that does not depend on how it steps."""

import abc
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int, PyTree

from mirrorjax._arrays import is_costly_to_fetch, is_traced
from mirrorjax.batching import TICKS, repeat, report_progress
from mirrorjax.domains import Scalar, Vector
from mirrorjax.dynamics._learner import Learner
from mirrorjax.dynamics._records import Point, Records
from mirrorjax.dynamics._run import End, Run
from mirrorjax.dynamics._state import Snapshot
from mirrorjax.dynamics._status import Cause, Status, fail

MOST_STEPS = 2**31 - 2**8
"""Steps are counted in 32 bits."""


class Walk(NamedTuple):
    """One member after its latest step. `cursor` is the stepper's own."""

    point: Point
    status: Int[Array, ""]
    steps: Int[Array, ""]
    cursor: PyTree


class AbstractStepper(abc.ABC):
    """How one member moves through time."""

    @abc.abstractmethod
    def begin(self, point: Point, status: Int[Array, ""], saved: PyTree) -> Walk:
        """Stand at `point`. `saved` is from `save` if a run is being continued, else None."""

    @abc.abstractmethod
    def going(self, walk: Walk, target: Scalar) -> Bool[Array, ""] | Int[Array, ""]:
        """Whether a step is due before `target` is recorded or, if that is known, how many."""

    @abc.abstractmethod
    def step(self, walk: Walk, target: Scalar) -> Walk:
        """Take one step, or try to."""

    @abc.abstractmethod
    def view(self, walk: Walk, target: Scalar) -> tuple[Point, Int[Array, ""]]:
        """The member and its status at `target`, once no step is due."""

    @abc.abstractmethod
    def state(self, point: Point, cursor: PyTree) -> Snapshot:
        """What records see of `point`."""

    @abc.abstractmethod
    def save(self, walk: Walk) -> PyTree:
        """What a later run needs, beside the last view, to continue exactly."""


class Plan(NamedTuple):
    """The static choices of a run."""

    bound: int | None  # the most steps between two recorded times, if it may be differentiated
    bound_is_loose: bool
    has_time_axis: bool
    progress: bool


def follow(
    learner: Learner,
    stepper: AbstractStepper,
    walk: Walk,
    records: Records,
    times: Float[Array, " T"],
    max_steps: Int[Array, ""],
    plan: Plan,
) -> tuple[dict[str, PyTree], End]:
    """Take one member through `times`.

    Returns its records, and its end without the random stream.
    """
    first = walk.point

    def ticks(walk: Walk) -> Int[Array, ""]:
        done = jnp.nan_to_num((walk.point.time - first.time) / (times[-1] - first.time))
        return (TICKS * jnp.clip(lax.stop_gradient(done), 0, 1)).astype(jnp.int32)

    def record(carry: tuple[Walk, Point], target: Scalar) -> tuple[tuple[Walk, Point], PyTree]:
        def going(walk: Walk) -> Array:
            due, allowed = stepper.going(walk, target), max_steps - walk.steps
            return due & (allowed > 0) if due.dtype == bool else jnp.minimum(due, allowed)

        walk = repeat(
            going,
            lambda walk: stepper.step(walk, target),
            carry[0],
            bound=plan.bound,
            ticks=ticks if plan.progress else None,
        )
        point, status = stepper.view(walk, target)
        status = fail(status, stepper.going(walk, target) > 0, Cause.max_steps_reached)
        values, status = observe(
            records, stepper.state(point, walk.cursor), point, status, first.score
        )
        return (walk._replace(status=status), point), values

    if plan.bound_is_loose and len(times) > 1:
        record = jax.checkpoint(record)  # else each recorded time keeps room for the whole bound
    (walk, point), values = lax.scan(record, (walk, first), times)
    if plan.progress:
        report_progress(TICKS - ticks(walk))
    values = values if plan.has_time_axis else jax.tree.map(lambda x: x[0], values)
    return values, End(
        point._replace(score=point.score + learner.pinned), walk.status, None, stepper.save(walk)
    )


def observe(
    records: Records,
    state: Snapshot,
    point: Point,
    status: Int[Array, ""],
    first_score: Vector | float = 0.0,
) -> tuple[dict[str, PyTree], Int[Array, ""]]:
    """The records at `point`, and the status once it is checked.

    Only a start may hold an infinite score.
    """
    usable = jnp.isfinite(point.score) | (point.score == first_score)
    finite = usable & jnp.isfinite(state.strategy)
    status = fail(status, ~finite.all(), Cause.not_finite)
    factor = jnp.where(status == Cause.ok.value, 1.0, jnp.nan)

    def void(value: Array) -> Array:
        if not jnp.issubdtype(value.dtype, jnp.inexact):
            return jnp.where(status == Cause.ok.value, value, -1)
        # The product makes derivatives NaN too. XLA takes False times NaN to be 0, hence the sum.
        return value * factor + (factor - 1)

    return jax.tree.map(void, records.read(state, point.memory)), status


_REFUSALS = {
    Cause.start_without_score: (
        "start",
        "`start` has no finite strategy or score under this mirror map. Start from a profile "
        "inside the domain; on an Orthant, LogBarrier takes only negative scores.",
    ),
    Cause.invalid_magnet: (
        "magnet",
        "`magnet` has no finite score under this mirror map. Move it inside the domain.",
    ),
    Cause.noise_does_not_commute: (
        "noise",
        "`solver` ItoMilstein needs noise that commutes, and this does not. Leave `solver` out.",
    ),
}


def finish(
    times: Array,
    values: dict[str, PyTree],
    end: End,
    records: Records,
    arguments: dict[str, Any],
    caller: str,
) -> Run:
    """The run that the members' `values` and `end` make up."""
    game = arguments["game"]
    run = Run(
        times=times,
        records=values,
        end=end,
        names=records.names,
        has_time_axis=bool(times.ndim),
        sizes=game.sizes,
        player_names=game.player_names,
        action_names=game.action_names,
    )
    report_failures(end.status, arguments, caller, stacklevel=4)
    return run


def report_failures(codes: Array, arguments: dict[str, Any], caller: str, stacklevel: int) -> None:
    """Where concrete, raise for a bad value that only running could show, and warn of the rest."""
    if is_traced(codes) or not (codes if is_costly_to_fetch(codes) else np.asarray(codes)).any():
        return
    continued = isinstance(getattr(arguments["start"], "value", None), End)
    for cause, (name, message) in _REFUSALS.items():
        if cause in np.asarray(codes) and not continued and not is_traced(arguments[name]):
            raise ValueError(message)
    Status(codes).warn(caller, stacklevel + 1)
