"""Checking the arguments that `flow` and `play` share, before any member runs."""

import math
from typing import Any, cast

import numpy as np
from jaxtyping import Array

from mirrorjax._arrays import Numbers, is_traced, require
from mirrorjax.batching import batch_shape, is_eager, leading, member_keys
from mirrorjax.domains import PerPlayer, as_profile, check_inside
from mirrorjax.dynamics._run import Run
from mirrorjax.dynamics._schedules import Option, as_setting
from mirrorjax.dynamics._start import Start, as_start
from mirrorjax.games import AbstractGame, as_game
from mirrorjax.mirrors import AbstractMirror, as_mirrors

_DIFFERENTIATED_STEPS = 4096
"""The steps allowed between recorded times when differentiating through an unknown number."""


def learner_arguments(
    game: AbstractGame,
    mirror: AbstractMirror | PerPlayer,
    temperature: Option,
    discount: Option,
    magnet: Numbers | None,
) -> dict[str, Any]:
    """The arguments that `Learner.build` takes one member of."""
    space = as_game(game).space
    return {
        "game": game,
        "mirror": as_mirrors(mirror, space),
        "temperature": as_setting(temperature, "temperature", space, sign="positive"),
        "discount": as_setting(discount, "discount", space),
        "magnet": None if magnet is None else leading(as_profile(magnet, space, "magnet"), 1),
    }


def with_start(arguments: dict[str, Any], start: Start, key: Any) -> dict[str, Any]:
    """Complete `arguments` with the start and each member's key, and check the profiles in them."""
    space = arguments["game"].space
    arguments = arguments | {"start": as_start(start, space)}
    batch_shape(**arguments)
    for name in ("start", "magnet"):
        if arguments[name] is not None and isinstance(arguments[name].value, Array):
            check_inside(space, arguments[name].value, name)
    return arguments | {"key": None if key is None else member_keys(key, **arguments)}


def has_key(key: Any, start: Start) -> bool:
    """Whether there is a random stream: a new one, or that of the run being continued."""
    return key is not None or (isinstance(start, Run) and start.end.stream is not None)


def with_time_axis(times: Array) -> Array:
    """`times`, with an axis for a single one. Concrete times stay concrete under `jit`."""
    if times.ndim:
        return times
    return times[None] if is_traced(times) else cast(Array, np.asarray(times)[None])


def check_times(times: Array, began: Any, name: str) -> None:
    """Raise unless concrete `times` `(..., T)` go forward from `began`, where the start stands."""
    if not times.shape[-1]:
        raise ValueError(f"`{name}` is empty; give at least the one at which the run ends.")
    require(
        lambda xp, x: xp.isfinite(x).all() & (x >= 0).all() & (xp.diff(x) >= 0).all(),
        times,
        message=f"`{name}` must be finite, counted from 0 and never decreasing.",
    )
    if began is not None:
        require(
            lambda _, x, began: ~(x[..., 0].astype(began.dtype) < began),
            times,
            began,
            message=(
                f"`{name}` begins before the run given as `start` ended. It stays on the original "
                "clock."
            ),
        )


def step_bound(
    times: Array, began: Any, step: Array | int | None, limit: int | None = None
) -> tuple[int | None, bool]:
    """The steps between recorded times that a derivative allows for, and if that is a guess.

    `step` is None where steps are adaptive. A call that cannot be differentiated has no bound.
    """
    if is_eager():
        return None, False
    if step is None or is_traced((times, step)):
        return limit or _DIFFERENTIATED_STEPS, True
    known = began is not None and not is_traced(began)
    first = np.min(np.asarray(began, float), initial=np.inf) if known else 0.0
    longest = np.diff(np.asarray(times, np.float64), prepend=first).max(initial=0)
    # Either end of the stretch may lie off the grid.
    return math.ceil(longest / np.min(np.asarray(step, float), initial=np.inf)) + 2, False
