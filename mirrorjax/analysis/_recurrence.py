"""When a run comes back to where it started."""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, PyTree

from mirrorjax._arrays import Numbers, as_float, require_positive
from mirrorjax.analysis._dynamics import Dynamics, choose
from mirrorjax.batching import leading
from mirrorjax.domains import PerPlayer, Scalar, Vector
from mirrorjax.dynamics import FirstTime, Run, Scores, State, Status
from mirrorjax.games import AbstractGame
from mirrorjax.mirrors import AbstractMirror

_LOOKS = 64  # in one stretch of a run
_FINEST = 1e-6  # the least time between looks, as a share of the horizon
_LOOKS_TO_LEAVE = 8  # so the ball is looked at about every quarter of its radius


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

    The strategies must first go twice as far away. The time is infinite if they are not back by
    `horizon`, and NaN if they never left or the run failed.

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

    Adaptive steps could jump over a small ball, so they are made to end every `gap`. Each stretch
    multiplies that by `widening`, and a member stops with the stretch in which it crosses.
    """
    ball = leading(first.strategies[..., 0, :], 1), *map(leading, (radius, side, after))
    record = [{"crossed": FirstTime(jax.tree_util.Partial(_beyond, *ball))}]
    looks = jnp.arange(1, _LOOKS + 1, dtype=horizon.dtype)

    def going(carry: tuple[PyTree, Array, Array]) -> Bool[Array, "*batch"]:
        end, crossed, _ = carry
        return jnp.isinf(crossed) & (end.point.time < horizon) & (end.status == 0)

    def advance(carry: tuple[PyTree, Array, Array]) -> tuple[PyTree, Array, Array]:
        end, crossed, gap = carry
        now, last = end.point.time, jnp.where(going(carry), horizon, end.point.time)
        times = jnp.minimum(now[..., None] + gap[..., None] * looks, last[..., None])
        run = dynamics.resume(first, end, times, record)
        found = jnp.nanmin(run["crossed"], -1)  # a later failure does not undo a crossing
        found = jnp.where(jnp.isfinite(found) | run.ok, found, jnp.nan)
        return *choose(going(carry), (run.end, found), (end, crossed)), gap * widening

    gap = jnp.maximum(gap, jnp.maximum(_FINEST * horizon, 1 if dynamics.discrete else 0))
    carry = first.end, jnp.full_like(horizon, jnp.inf), gap
    end, crossed, _ = lax.while_loop(lambda carry: going(carry).any(), advance, carry)
    return crossed, jnp.where(jnp.isfinite(crossed), 0, end.status)


def _beyond(centre: Vector, radius: Scalar, side: Scalar, after: Scalar, state: State) -> Array:
    return (state.time > after) & (side * (jnp.linalg.norm(state.strategy - centre) - radius) > 0)


def _never(state: State) -> bool:
    return False
