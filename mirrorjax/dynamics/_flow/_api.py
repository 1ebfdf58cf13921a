"""`flow`: check the arguments, then run each member."""

import math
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
    common_float,
    is_traced,
    require,
    require_nonnegative,
    require_positive,
)
from mirrorjax.batching import Leading, batch_shape, is_eager, leading, map_members, member_keys
from mirrorjax.domains import PerPlayer, check_inside
from mirrorjax.dynamics._driver import Plan, report_failures
from mirrorjax.dynamics._flow._fixed import MOST_STEPS
from mirrorjax.dynamics._flow._member import Choices, run_member
from mirrorjax.dynamics._flow._solvers import (
    check_solver,
)
from mirrorjax.dynamics._learner import State, check_magnet, learner_arguments
from mirrorjax.dynamics._records import Records, Requests
from mirrorjax.dynamics._run import Run
from mirrorjax.dynamics._schedules import Option, Setting
from mirrorjax.dynamics._start import Start, as_start
from mirrorjax.dynamics.noise._base import AbstractNoise, as_diffusion
from mirrorjax.games import AbstractGame
from mirrorjax.mirrors import AbstractMirror

_DIFFERENTIATED_STEPS = 4096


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
            and 1e-6 in float32.
        atol: See `rtol`.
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
    """
    arguments = learner_arguments(game, mirror, temperature, discount, magnet)
    arguments |= {
        "start": as_start(start, game.space),
        "rate": Setting(rate, "rate", game.space),
        "noise": as_diffusion(noise, arguments["mirror"], game.space),
    }
    dtype, times = common_float(arguments), as_float(times, "times")
    numbers = {"dt": dt, "rtol": rtol, "atol": atol}
    numbers = {name: None if x is None else as_float(x, name) for name, x in numbers.items()}
    listed = times if times.ndim else times[None]
    arguments |= {name: None if x is None else leading(x) for name, x in numbers.items()}
    arguments["times"] = leading(listed, 1)
    arguments["key"] = None if key is None else member_keys(key, **arguments)
    batch_shape(**arguments)

    began = start.end.point.time if isinstance(start, Run) else 0.0
    _check_clock(listed, began, numbers)
    _check_noise(noise, dt, key, start)
    check_magnet(arguments)
    if isinstance(arguments["start"], Leading) and isinstance(arguments["start"].value, Array):
        check_inside(game.space, arguments["start"].value, "start")
    if solver is not None:
        check_solver(solver, adaptive=dt is None)
    limit = MOST_STEPS if max_steps is None else min(as_count(max_steps, "max_steps"), MOST_STEPS)

    records = Records(record, adaptive=dt is None)
    clock = [x for x in (times, numbers["dt"]) if x is not None]
    choices = Choices(
        plan=Plan(
            *_bound(listed, began, numbers["dt"], max_steps), bool(times.ndim), bool(progress)
        ),
        dtype=dtype,
        rounding=float(max(jnp.finfo(x).eps for x in (dtype, *(x.dtype for x in clock)))),
        times_may_move=is_traced(clock),
    )
    values, end = map_members(
        run_member,
        **arguments,
        solver=solver,
        max_steps=np.int32(limit),
        records=records,
        choices=choices,
    )
    run = Run(
        times,
        values,
        end,
        records.names,
        bool(times.ndim),
        game.sizes,
        game.player_names,
        game.action_names,
    )
    return report_failures(run, arguments, flow)


def _check_clock(times: Array, began: Array | float, numbers: dict[str, Array | None]) -> None:
    if not times.shape[-1]:
        raise ValueError("`times` is empty; give at least the time at which the run ends.")
    require(
        lambda xp, times: (
            xp.isfinite(times).all() & (times >= 0).all() & (xp.diff(times) >= 0).all()
        ),
        times,
        message="`times` must be finite, counted from 0 and never decreasing.",
    )
    require(
        lambda xp, times, began: ~(times[..., 0].astype(began.dtype) < began),
        times,
        np.asarray(began) if isinstance(began, float) else began,
        message="`times` begins before the run given as `start` ended. Times stay on the original clock.",
    )
    for name, check in (("rtol", require_nonnegative), ("atol", require_positive)):
        if (tolerance := numbers[name]) is not None:
            check(tolerance, name)
    if (dt := numbers["dt"]) is not None:
        require_positive(dt, "dt")
        message = f"`dt` is too small: the run would take more than {MOST_STEPS:,} steps."
        require(lambda _, times, dt: times[..., -1] / dt < MOST_STEPS, times, dt, message=message)


def _check_noise(noise: Any, dt: Any, key: Any, start: Start) -> None:
    if noise is None:
        return
    missing = ["a step, such as `dt=0.01`"] if dt is None else []
    if key is None and not (isinstance(start, Run) and start.end.stream is not None):
        missing.append("a key, such as `key=jax.random.key(0)`")
    if missing:
        raise ValueError(f"`noise` needs {' and '.join(missing)}.")


def _bound(
    times: Array, began: Array | float, dt: Array | None, max_steps: int | None
) -> tuple[int | None, bool]:
    """The most steps between recorded times that a derivative must allow for, and whether that is a guess."""
    if is_eager():
        return None, False
    if dt is None or is_traced((times, dt)):
        return max_steps or _DIFFERENTIATED_STEPS, True
    first = 0.0 if is_traced(began) else np.min(np.asarray(began), initial=np.inf)
    longest = np.diff(np.asarray(times, np.float64), prepend=first).max(initial=0)
    return math.ceil(longest / np.min(np.asarray(dt), initial=np.inf)) + 2, False
