"""One member of a flow, from its arguments to its records."""

import dataclasses
from typing import Any

import diffrax
import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray, PyTree

from mirrorjax._arrays import cast_floats
from mirrorjax._functions import has_functions
from mirrorjax.batching import constant
from mirrorjax.dynamics._driver import MOST_STEPS, Plan, follow
from mirrorjax.dynamics._flow._adaptive import AdaptiveSteps
from mirrorjax.dynamics._flow._equation import Equation, drift_of
from mirrorjax.dynamics._flow._explicit import suits_unrolling
from mirrorjax.dynamics._flow._fixed import FixedSteps
from mirrorjax.dynamics._flow._jumps import Jumps
from mirrorjax.dynamics._flow._motion import Aim
from mirrorjax.dynamics._flow._pieces import LOOKS, Pieces, Schedule
from mirrorjax.dynamics._flow._solvers import PositiveStep, check_noise_solver, prepare
from mirrorjax.dynamics._learner import Learner
from mirrorjax.dynamics._records import Point, Records
from mirrorjax.dynamics._run import End
from mirrorjax.dynamics._schedules import Setting, has_own_schedule, may_jump
from mirrorjax.dynamics._start import set_out
from mirrorjax.dynamics._state import Snapshot
from mirrorjax.dynamics._status import Cause, fail
from mirrorjax.dynamics.noise import Hessian
from mirrorjax.dynamics.noise._base import AbstractNoise


@dataclasses.dataclass(frozen=True)
class Choices:
    """What is fixed when a flow is compiled."""

    plan: Plan
    dtype: Any
    rounding: float
    times_may_move: bool
    most_jumps: int  # of schedules between two recorded times, if fixed steps are differentiated


def run_member(
    *,
    key: PRNGKeyArray | None,
    solver: Any,
    max_steps: Array,
    records: Records,
    choices: Choices,
    **numbers: PyTree,
) -> tuple[dict[str, PyTree], End]:
    """The records and the end of one member. `numbers` are the other arguments of `flow`."""
    numbers["start"] = _align_clock(numbers["start"], numbers["times"][0], choices.dtype)
    numbers = cast_floats(numbers, choices.dtype)
    start, rate, noise, times, dt = (
        numbers.pop(name) for name in ("start", "rate", "noise", "times", "dt")
    )
    tolerances = numbers.pop("rtol"), numbers.pop("atol")
    learner, time, score, lost, status, stream = set_out(start, key, [rate, noise], **numbers)
    rtol, atol = (_tolerance(given, learner) for given in tolerances)
    valid = [
        jnp.isfinite(times[-1]),
        (jnp.diff(times, prepend=time) >= 0).all(),
        rtol >= 0,
        atol > 0,
    ]
    valid += [] if dt is None else [dt > 0, jnp.isfinite(dt), times[-1] / dt < MOST_STEPS]
    status = fail(status, ~jnp.stack(valid).all(), Cause.invalid_option)

    differentiable = choices.plan.bound is not None
    solver = _choose_solver(solver, noise, learner)
    if not isinstance(solver, PositiveStep):  # whose noise moves strategies off the boundary
        learner, score = learner.pin(score)
    if noise is not None and isinstance(solver, diffrax.ItoMilstein):
        commutes = constant(lambda: noise.commutes(learner, time, score))
        status = fail(status, ~commutes, Cause.noise_does_not_commute)
    earlier = start if isinstance(start, End) else None
    memory = (
        records.resume(earlier.point) if earlier else records.begin(Snapshot(learner, time, score))
    )

    pieces = _find_pieces(learner, rate, noise, score, times[-1], turns=dt is None)
    jumps = Jumps.of(learner) if dt is None or differentiable else None
    drift = drift_of(learner, rate, records)
    solver = prepare(
        solver,
        adaptive=dt is None,
        differentiable=differentiable,
        unrolled=suits_unrolling(drift, time, score),
        rtol=rtol,
        atol=atol,
    )
    equation = Equation(
        learner, drift, noise, stream, records, solver, jumps, pieces, differentiable
    )
    plan = choices.plan
    if dt is None:
        unit = learner.geometry.per_coordinate(lambda own: own.score_unit()).astype(score.dtype)
        # An error estimate cannot see what a function of time does between the stages of a step.
        blind = bool(records.first_times) or has_own_schedule((learner, rate))
        longest = jax.lax.stop_gradient(times[-1] - time) / LOOKS if blind else None
        aim = None
        if tolerances[1] is None:
            cooled = unit * learner.temperature.at(time)
            aim = Aim.of(jnp.maximum(rtol, atol), equation.error_order(), cooled, learner.pinned)
        stepper = AdaptiveSteps(equation, rtol, atol, unit, longest, aim, choices.times_may_move)
    else:
        stepper = FixedSteps(equation, dt, choices.rounding, choices.times_may_move)
        if pieces is not None and plan.bound is not None:
            plan = plan._replace(bound=plan.bound + choices.most_jumps, bound_is_loose=True)
    walk = stepper.begin(Point(time, score, memory, lost), status, earlier and earlier.stepper)
    values, end = follow(learner, stepper, walk, records, times, max_steps, plan)
    return values, end._replace(stream=stream)


def _find_pieces(
    learner: Learner, rate: Setting, noise: Any, score: Array, horizon: Array, *, turns: bool
) -> Pieces | None:
    schedules: list[Schedule] = [each.unchecked for each in may_jump((learner, rate, noise))]
    if own_noise := has_functions(noise) and not may_jump(noise):  # which may read the time
        fixed, kick = jax.lax.stop_gradient(score), jnp.ones(noise.width(learner), score.dtype)
        schedules.append(lambda time: noise.apply(learner, time, fixed, kick))
    shapes_noise = noise is not None and bool(own_noise or may_jump((noise, learner.temperature)))
    return Pieces.of(schedules, horizon, turns=turns, shapes_noise=shapes_noise)


def _align_clock(start: Any, first: Array, dtype: Any) -> Any:
    """`start`, ending no later than the `first` time where only its precision made it."""
    if not isinstance(start, End) or start.point.time.dtype == dtype:
        return start
    time = start.point.time.astype(dtype)
    same = first.astype(start.point.time.dtype) == start.point.time
    time += jax.lax.stop_gradient(jnp.where(same, jnp.minimum(first.astype(dtype) - time, 0), 0))
    return start._replace(point=start.point._replace(time=time))


def _tolerance(given: Array | None, learner: Learner) -> Array:
    # On the boundary an orbit's period changes fast with its size, so errors grow into lags.
    dtype, single = learner.pinned.dtype, 1e-7 if learner.geometry.has_kinks else 1e-6
    default = {64: 1e-9, 32: single}.get(jnp.finfo(dtype).bits, 1e-2)
    return jnp.asarray(default, dtype) if given is None else given


def _choose_solver(
    given: Any, noise: AbstractNoise | None, learner: Learner
) -> diffrax.AbstractSolver:
    if given is not None:
        check_noise_solver(
            given, noisy=noise is not None, additive=bool(noise and noise.is_additive(learner))
        )
        return given
    if isinstance(noise, Hessian) and any(kernel.steep for kernel in learner.geometry.kernels):
        return PositiveStep()
    return diffrax.Tsit5() if noise is None else diffrax.Euler()
