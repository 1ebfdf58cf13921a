"""Running a batch and recording it: the part of a run that does not depend on how it steps."""

import abc
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int, PyTree

from mirrorjax._arrays import is_traced
from mirrorjax.batching import TICKS, repeat, report_progress
from mirrorjax.domains import Scalar
from mirrorjax.dynamics._learner import Learner, State
from mirrorjax.dynamics._records import Records
from mirrorjax.dynamics._run import End, Point, Run
from mirrorjax.dynamics._status import Cause, fail


class Walk(NamedTuple):
    """One member after its latest step. `cursor` is the stepper's own."""

    point: Point
    status: Int[Array, ""]
    steps: Int[Array, ""]
    cursor: PyTree


class AbstractStepper(eqx.Module):
    """How one member moves through time."""

    @abc.abstractmethod
    def begin(self, point: Point, status: Int[Array, ""], saved: PyTree) -> Walk:
        """Stand at `point`. `saved` is from `save` if a run is being continued, else None."""

    @abc.abstractmethod
    def going(self, walk: Walk, target: Scalar) -> Bool[Array, ""]:
        """Whether another step is due before the time `target` is recorded."""

    @abc.abstractmethod
    def step(self, walk: Walk, target: Scalar) -> Walk:
        """Take one step, or try to."""

    @abc.abstractmethod
    def view(self, walk: Walk, target: Scalar) -> tuple[Point, Int[Array, ""]]:
        """The member and its status at `target`, once no step is due."""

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
    """Take one member through `times`. Returns its records, and its end without the random stream."""
    first = walk.point

    def ticks(walk: Walk) -> Int[Array, ""]:
        done = jnp.nan_to_num((walk.point.time - first.time) / (times[-1] - first.time))
        return (TICKS * jnp.clip(lax.stop_gradient(done), 0, 1)).astype(jnp.int32)

    def record(carry: tuple[Walk, Point], target: Scalar) -> tuple[tuple[Walk, Point], PyTree]:
        walk = repeat(
            lambda walk: stepper.going(walk, target) & (walk.steps < max_steps),
            lambda walk: stepper.step(walk, target),
            carry[0],
            bound=plan.bound,
            ticks=ticks if plan.progress else None,
        )
        point, status = stepper.view(walk, target)
        state = State(learner, target, point.score)
        # Only a start may hold an infinite score.
        finite = (jnp.isfinite(point.score) | (point.score == first.score)) & jnp.isfinite(
            state.strategy
        )
        status = fail(status, ~finite.all(), Cause.not_finite)
        status = fail(status, stepper.going(walk, target), Cause.max_steps_reached)
        return (walk._replace(status=status), point), _void(
            records.read(state, point.memory), status
        )

    if plan.bound_is_loose and len(times) > 1:
        record = jax.checkpoint(record)  # else each recorded time keeps room for the whole bound
    (walk, point), values = lax.scan(record, (walk, first), times)
    if plan.progress:
        report_progress(TICKS - ticks(walk))
    values = values if plan.has_time_axis else jax.tree.map(lambda x: x[0], values)
    return values, End(
        point._replace(score=point.score + learner.pinned), walk.status, None, stepper.save(walk)
    )


def _void(values: PyTree, status: Int[Array, ""]) -> PyTree:
    """NaN for a failed member, in values and in derivatives."""
    factor = jnp.where(status == Cause.ok.value, 1.0, jnp.nan)
    # XLA takes False times NaN to be 0, so the product alone would miss a Boolean record.
    return jax.tree.map(lambda x: x * factor + (factor - 1), values)


_REFUSALS = {
    "start_without_score": (
        "start",
        "`start` has no finite strategy or score under this mirror map. Start from a profile inside "
        "the domain; on an Orthant, LogBarrier takes only negative scores.",
    ),
    "invalid_magnet": (
        "magnet",
        "`magnet` has no finite score under this mirror map. Move it inside the domain.",
    ),
}


def report_failures(run: Run, arguments: dict[str, Any], caller: Callable) -> Run:
    """Outside transformations, raise for a bad value that only running could show, and warn of the rest."""
    if is_traced(run.end.status):
        return run
    failures = {cause: count for cause, count in run.status.counts().items() if cause != "ok"}
    continued = isinstance(getattr(arguments["start"], "value", None), End)
    for cause, (name, message) in _REFUSALS.items():
        if cause in failures and not continued and not is_traced(arguments[name]):
            raise ValueError(message)
    if failures:
        causes = ", ".join(f"{count:,} {cause}" for cause, count in failures.items())
        warnings.warn(
            f"{caller.__name__}: {sum(failures.values()):,} of {run.end.status.size:,} members failed "
            f"({causes}), and hold NaN from then on. See `run.ok` and `run.status`.",
            RuntimeWarning,
            stacklevel=3,
        )
    return run
