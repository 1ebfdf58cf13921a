"""`flow`: check the arguments, then run each member."""

from collections.abc import Callable
from typing import Any

import diffrax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from mirrorjax._arrays import (
    Numbers,
    as_count,
    as_float,
    as_host_float,
    common_float,
    is_traced,
    require,
    require_nonnegative,
    require_positive,
)
from mirrorjax.batching import leading, map_members
from mirrorjax.domains import PerPlayer
from mirrorjax.dynamics._arguments import (
    check_times,
    has_key,
    learner_arguments,
    step_bound,
    with_start,
    with_time_axis,
)
from mirrorjax.dynamics._driver import MOST_STEPS, Plan, finish
from mirrorjax.dynamics._flow._member import Choices, run_member
from mirrorjax.dynamics._flow._solvers import check_solver
from mirrorjax.dynamics._records import Records, Requests
from mirrorjax.dynamics._run import Run
from mirrorjax.dynamics._schedules import Option, as_setting
from mirrorjax.dynamics._start import Start
from mirrorjax.dynamics._state import State
from mirrorjax.dynamics.noise._base import AbstractNoise, as_noise
from mirrorjax.games import AbstractGame
from mirrorjax.mirrors import AbstractMirror


def flow(
    game: AbstractGame,
    mirror: AbstractMirror | PerPlayer,
    start: Start,
    times: Numbers,
    *,
    rate: Option = 1.0,
    noise: AbstractNoise | Callable[[State], Any] | None = None,
    dt: Numbers | None = None,
    solver: diffrax.AbstractSolver | None = None,
    rtol: Numbers | None = None,
    atol: Numbers | None = None,
    max_steps: int | None = None,
    temperature: Option = 1.0,
    discount: Option = 0.0,
    magnet: Numbers | None = None,
    key: PRNGKeyArray | None = None,
    record: Requests | None = None,
    progress: bool = False,
) -> Run:
    """Solve mirror play in continuous time, for a batch of members.

    With `y = Q(x / temperature)`, scores follow the Ito equation

        dx = -rate (F(y) + discount (x - score of magnet)) dt + sigma dW.

    Leading axes of the game, map, start, key and every number broadcast to the batch.

    >>> import mirrorjax as mj
    >>> game = mj.games.symmetric([[0, 3], [1, 2]])
    >>> print(mj.flow(game, mj.Entropy(), [0.2, 0.8], 200).strategies.round(3))
    [0.5 0.5]

    Args:
        game: The game.
        mirror: One mirror map for all players, or a `PerPlayer`.
        start: A profile `(..., n)`, `Scores`, None for zero scores, or a `Run` to continue.
        times: When to record, `(..., T)`, from 0 and never decreasing. A single number records
            the end alone, with no time axis.
        rate: Like `temperature` and `discount`, a number, a schedule or a `PerPlayer`.
        noise: `mj.noise.Hessian`, `mj.noise.Additive`, or a function `sigma(state)` that returns a
            number, a diagonal `(n,)` or a matrix `(n, m)`. It needs `dt` and `key`.
        dt: Step on the grid `k dt`. By default each member chooses its own steps.
        solver: A diffrax solver. The default is Tsit5; with noise it is Euler-Maruyama, or a step
            that stays positive for Hessian noise under a steep map.
        rtol: With `atol`, the tolerance of adaptive and implicit steps: by default 1e-9 in float64
            and 1e-6 in float32, or 1e-7 under a map that can reach the boundary.
        atol: See `rtol`. Unless it is given, steps also resolve a motion that is far smaller.
        max_steps: A member that needs more steps fails. By default there is no limit, except 4,096
            between recorded times when differentiating through an unknown number of steps.
        temperature: Divides the scores before the choice map.
        discount: How fast scores decay toward the magnet's.
        magnet: The profile that discounting pulls toward. By default, zero scores.
        key: One key, split over the batch, or an array of keys that broadcasts. A continued run
            keeps its own stream unless one is given.
        record: What to keep: names, and dicts of functions of the state or `FirstTime`s. The
            default is `["strategies", "scores"]`.
        progress: Show a progress bar.

    Returns:
        A `Run`, whose records have the shape `(*batch, T, ...)`.
    """
    arguments = learner_arguments(game, mirror, temperature, discount, magnet)
    arguments["rate"] = as_setting(rate, "rate", game.space)
    arguments["noise"] = as_noise(noise, arguments["mirror"], game.space)
    listed = with_time_axis(converted := as_host_float(times, "times"))
    times = as_float(times, "times") if isinstance(converted, np.ndarray) else converted
    given = {"dt": dt, "rtol": rtol, "atol": atol}
    numbers = {name: None if x is None else as_host_float(x, name) for name, x in given.items()}
    clock = {name: None if x is None else leading(x) for name, x in numbers.items()}
    clock["times"] = leading(listed, 1)
    arguments = with_start(arguments | clock, start, key)
    if isinstance(start, Run) and not jnp.issubdtype(start.times.dtype, jnp.floating):
        raise ValueError(
            "`start` is a play, whose clock is in rounds. Start from `mj.Scores(x)` at its end."
        )
    began = start.end.point.time if isinstance(start, Run) else None
    check_times(listed, began, "times")
    _check_steps(listed, **numbers)
    if noise is not None:
        _check_noise(dt is not None, has_key(key, start))
    if solver is not None:
        check_solver(solver, adaptive=dt is None)
    limit = MOST_STEPS if max_steps is None else min(as_count(max_steps, "max_steps"), MOST_STEPS)

    # The clock and tolerances follow the precision of the rest.
    dtype = common_float([x for name, x in arguments.items() if name not in clock])
    grid = [x for x in (times, numbers["dt"]) if x is not None]
    choices = Choices(
        plan=Plan(
            *step_bound(listed, began, numbers["dt"], max_steps), bool(times.ndim), bool(progress)
        ),
        dtype=dtype,
        rounding=float(max(jnp.finfo(x).eps for x in (dtype, *(x.dtype for x in grid)))),
        times_may_move=is_traced(grid),
        most_jumps=step_bound(listed, began, None, max_steps)[0] or 0,
    )
    records = Records(record, adaptive=dt is None)
    values, end = map_members(
        run_member,
        **arguments,
        solver=solver,
        max_steps=np.int32(limit),
        records=records,
        choices=choices,
    )
    return finish(times, values, end, records, arguments, "flow")


def _check_steps(times: Array, dt: Array | None, rtol: Array | None, atol: Array | None) -> None:
    if rtol is not None:
        require_nonnegative(rtol, "rtol")
    if atol is not None:
        require_positive(atol, "atol")
    if dt is not None:
        require_positive(dt, "dt")
        message = f"`dt` is too small: the run would take more than {MOST_STEPS:,} steps."
        require(lambda _, times, dt: times[..., -1] / dt < MOST_STEPS, times, dt, message=message)


def _check_noise(stepped: bool, keyed: bool) -> None:
    missing = [] if stepped else ["a step, such as `dt=0.01`"]
    missing += [] if keyed else ["a key, such as `key=jax.random.key(0)`"]
    if missing:
        raise ValueError(f"`noise` needs {' and '.join(missing)}.")
