"""When a run comes back to where it started."""

from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, PyTree

from mirrorjax._arrays import Numbers, as_float, require_positive
from mirrorjax.analysis._dynamics import Dynamics, choose
from mirrorjax.analysis._face import ROUNDING
from mirrorjax.batching import leading
from mirrorjax.domains import PerPlayer, Scalar, Vector
from mirrorjax.dynamics import FirstTime, Run, Scores, State, Status
from mirrorjax.games import AbstractGame
from mirrorjax.mirrors import AbstractMirror

_LOOKS = 64  # in one stretch of a run
_FINEST = 1e-6  # the least time between looks, as a share of the horizon
_LOOKS_TO_LEAVE = 8  # so the ball is looked at about every quarter of its radius, or more often
_CLOSER = 4  # how much more often a stretch is looked at again, if it may have grazed the sphere


def recurrence(
    game: AbstractGame,
    mirror: AbstractMirror | PerPlayer,
    start: Numbers | Scores | None,
    horizon: Numbers,
    *,
    radius: Numbers = 0.02,
    **options: Any,
) -> Float[Array, "..."]:
    """The first time that `flow`, or with a `step_size` `play`, is back within `radius` of `start`.

    Args:
        game: A game, or a batch.
        mirror: One map, or one for each player.
        start: As in `flow`.
        horizon: How long to wait.
        radius: Of the ball about the start. The strategies must first go twice as far away.
        **options: Passed to `flow` or `play`.

    Returns:
        The time: infinite if they are not back by `horizon`, and NaN if they never left or the run
        failed.

    >>> import mirrorjax as mj
    >>> gan = mj.games.gaussian_gan([0])
    >>> print(f"{recurrence(gan, mj.Euclidean(), [1, 0], 100, radius=0.001):.2f}")
    6.28
    """
    dynamics = Dynamics(game, mirror, options)
    horizon, radius = dynamics.as_horizon(horizon, start), as_float(radius, "radius")
    require_positive(radius, "radius")
    # The run remembers a first time only if it has watched for one from the beginning.
    watch = {"crossed": FirstTime(_never)}
    first = dynamics.run(start, 0 * (horizon * radius)[..., None], ["strategies", watch])
    dtype = first.strategies.dtype
    horizon, radius = (jnp.full(first.batch_shape, x, dtype) for x in (horizon, radius))
    zero, one = jnp.zeros_like(horizon), jnp.ones_like(horizon)

    left, status = _crossing(dynamics, first, horizon, 2 * radius, one, zero, zero, 2 * one)
    gone = jnp.isfinite(left)
    gap = jnp.where(gone, left, 0) / _LOOKS_TO_LEAVE
    back, later = _crossing(dynamics, first, horizon * gone, radius, -one, left, gap, one)
    fresh = jnp.where(first.ok, jnp.where(gone, later, status), 0)
    Status(fresh).warn("recurrence", stacklevel=3)
    return jnp.where(gone, back, jnp.nan)


class _Watch(NamedTuple):
    """A batch of runs, between two stretches."""

    end: PyTree
    crossed: Array  # the time, or infinity
    gap: Array  # between looks in the next stretch
    widest: Array  # that gap, away from the sphere


@eqx.filter_jit
def _crossing(
    dynamics: Dynamics,
    first: Run,
    horizon: Array,
    radius: Array,
    side: Array,
    after: Array,
    gap: Array,
    widening: Array,
) -> tuple[Array, Array]:
    """The first time from `after` on `side` of the sphere about the start, and the runs' status.

    Steps could jump over a small ball, so the run is looked at every `gap`. Each stretch multiplies
    that by `widening`. One that may have crossed between two looks is run again with closer ones.
    """
    centre = first.strategies[..., 0, :]
    ball = leading(centre, 1), *map(leading, (radius, side, after))
    record = ["strategies", {"crossed": FirstTime(jax.tree_util.Partial(_beyond, *ball))}]
    looks = jnp.arange(_LOOKS + 1, dtype=horizon.dtype)
    smooth = not dynamics.discrete and "noise" not in dynamics.options

    def going(watch: _Watch) -> Bool[Array, "*batch"]:
        return jnp.isinf(watch.crossed) & (watch.end.point.time < horizon) & (watch.end.status == 0)

    def advance(watch: _Watch) -> _Watch:
        now = watch.end.point.time
        last = jnp.where(going(watch), horizon, now)
        finest = 2 * jnp.finfo(now.dtype).eps * jnp.maximum(now, _FINEST * horizon)
        gap = jnp.maximum(jnp.minimum(watch.gap, (last - now) / _LOOKS), finest)
        gap = gap if smooth else watch.gap
        times = jnp.minimum(now[..., None] + gap[..., None] * looks, last[..., None])
        run = dynamics.resume(first, watch.end, times, record)
        found = jnp.nanmin(run["crossed"], -1)  # a later failure does not undo a crossing
        again = jnp.zeros_like(found, bool)
        if smooth:
            path = run.strategies - centre[..., None, :]
            beyond = side[..., None] * (jnp.linalg.norm(path, axis=-1) - radius[..., None]) > 0
            # Fixed steps watch their own grid alone.
            seen = jnp.where(beyond & (times > after[..., None]), times, jnp.inf).min(-1)
            late = ~(found <= seen + gap) & jnp.isfinite(seen)
            found = jnp.where(late, seen, found)
            unseen = (times[..., :-1] >= after[..., None]) & (times[..., 1:] < found[..., None])
            grazes = (_may_cross(path, centre, radius, side) & unseen).any(-1)
            again = grazes & (gap > finest)
        found = jnp.where(jnp.isfinite(found) | run.ok, found, jnp.nan)
        end, found = choose(going(watch) & ~again, (run.end, found), (watch.end, watch.crossed))
        widest = jnp.where(again, watch.widest, watch.widest * widening)
        gap = jnp.where(again, gap / _CLOSER, jnp.minimum(2 * gap, widest))
        return _Watch(end, found, gap, widest)

    gap = jnp.maximum(gap, jnp.maximum(_FINEST * horizon, 1 if dynamics.discrete else 0))
    watch = _Watch(first.end, jnp.full_like(horizon, jnp.inf), gap, gap)
    watch = lax.while_loop(lambda watch: going(watch).any(), advance, watch)
    return watch.crossed, jnp.where(jnp.isfinite(watch.crossed), 0, watch.end.status)


def _may_cross(
    path: Float[Array, "*batch looks n"], centre: Array, radius: Array, side: Array
) -> Bool[Array, "*batch looks-1"]:
    """Whether an arc between looks may reach `side` of the sphere. `path` is from its `centre`."""
    starts, chords = path[..., :-1, :], jnp.diff(path, axis=-2)
    share = jnp.nan_to_num(-(starts * chords).sum(-1) / (chords**2).sum(-1))
    nearest = jnp.linalg.norm(starts + jnp.clip(share, 0, 1)[..., None] * chords, axis=-1)
    distances, radius = jnp.linalg.norm(path, axis=-1), radius[..., None]
    furthest = jnp.maximum(distances[..., :-1], distances[..., 1:])
    clearance = jnp.where(side[..., None] > 0, radius - furthest, nearest - radius)
    # A smooth arc strays from its chord by an eighth of the second difference, and a kinked one by
    # at most half of the larger at its ends.
    bends = jnp.linalg.norm(jnp.diff(chords, axis=-2), axis=-1)
    bends = jnp.pad(bends, [(0, 0)] * (bends.ndim - 1) + [(1, 1)], "edge")
    stray = jnp.maximum(bends[..., :-1], bends[..., 1:]) / 2
    size = jnp.linalg.norm(centre, axis=-1, keepdims=True) + radius
    return clearance + ROUNDING / 2 * jnp.finfo(path.dtype).eps * size < stray


def _beyond(centre: Vector, radius: Scalar, side: Scalar, after: Scalar, state: State) -> Array:
    return (state.time > after) & (side * (jnp.linalg.norm(state.strategy - centre) - radius) > 0)


def _never(state: State) -> bool:
    return False
