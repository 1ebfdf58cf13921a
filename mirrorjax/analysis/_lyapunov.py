"""How runs stretch and squeeze the space of scores."""

from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, PyTree

from mirrorjax._arrays import Numbers, as_count, as_float, require
from mirrorjax.analysis._dynamics import Dynamics, choose, per_member
from mirrorjax.analysis._face import along
from mirrorjax.batching import evaluate, leading
from mirrorjax.domains import PerPlayer, Space
from mirrorjax.dynamics import Run, Scores, Status
from mirrorjax.games import AbstractGame
from mirrorjax.mirrors import AbstractMirror

_MOST_ENTRIES = 2000**2  # in one member's frame
_AIMED_STRETCH, _MOST_STRETCH = 2, 5  # logarithms, between two orthonormalisations
_MOST_ROUNDS = 1024  # in one stretch, well within those that `play` differentiates through
_COLLAPSE = 64  # units in the last place below which a direction is lost

Logs = Float[Array, "count *batch"]


def lyapunov_exponents(
    game: AbstractGame,
    mirror: AbstractMirror | PerPlayer,
    start: Numbers | Scores | None,
    horizon: Numbers,
    *,
    count: int | None = None,
    transient: Numbers | None = None,
    **options: Any,
) -> Float[Array, "... count"]:
    """The mean rates at which nearby scores part under `flow`, or with a `step_size` under `play`.

    They are per unit of time or per round, largest first, measured from `transient` (by default a
    tenth of `horizon`) to `horizon`. Each simplex's constant direction is left out, and `count`
    keeps only the largest few. A positive one that stays as `horizon` grows means chaos, or rest at
    an unstable point. Directions that a boundary start rules out are NaN.

    >>> import mirrorjax as mj
    >>> duopoly = mj.games.cournot([10], [[1], [2]])
    >>> print(lyapunov_exponents(duopoly, mj.Euclidean(), [1, 1], 50).round(2))
    [-1. -3.]
    """
    dynamics = Dynamics(game, mirror, options)
    horizon = dynamics.as_horizon(horizon, start)
    transient = horizon / 10 if transient is None else as_float(transient, "transient")
    message = "`transient` must be at least 0 and less than `horizon`."
    require(lambda _, a, b: (a >= 0) & (a < b), transient, horizon, message=message)
    transient = jnp.floor(transient) if dynamics.discrete else transient
    logs = _stretches(dynamics, start, transient, horizon, count, "lyapunov_exponents")
    return -jnp.sort(jnp.moveaxis(-logs / (horizon - transient).astype(logs.dtype), 0, -1))


def volume_ratio(
    game: AbstractGame,
    mirror: AbstractMirror | PerPlayer,
    start: Numbers | Scores | None,
    horizon: Numbers,
    **options: Any,
) -> Float[Array, "..."]:
    """The factor by which `flow`, or `play`, multiplies a small volume of scores around `start`.

    It is 1 under an undiscounted flow in which no player's pseudogradient depends on its own
    strategy, as in every normal-form game. What a rule remembers at the start is held fixed.
    """
    dynamics = Dynamics(game, mirror, options)
    horizon = dynamics.as_horizon(horizon, start)
    return jnp.exp(_stretches(dynamics, start, 0 * horizon, horizon, None, "volume_ratio").sum(0))


def _stretches(
    dynamics: Dynamics, start: Any, since: Array, horizon: Array, count: int | None, caller: str
) -> Logs:
    """The logarithm of the growth of each direction of a frame, between two times."""
    most, size = dynamics.game.space.dimension, sum(dynamics.game.sizes)
    count = most if count is None else as_count(count, "count")
    if not 0 < count <= most:
        raise ValueError(f"`count` must be from 1 to {most}, the number of ways to move a profile.")
    if count * size > _MOST_ENTRIES:
        raise ValueError(
            f"`{caller}` follows up to {_MOST_ENTRIES // size:,} directions in a game of {size:,} "
            f"coordinates, not {count:,}. Ask `lyapunov_exponents` for a smaller `count`."
        )
    first = dynamics.run(start, 0 * (horizon - since)[..., None], [])
    logs, status = _follow(dynamics, first, since, horizon, count)
    fresh = jnp.where(first.ok, status, 0)  # the others have been reported
    Status(fresh).warn(caller, stacklevel=4)
    return logs


class _Frame(NamedTuple):
    """A batch of runs, each with tangents of all that it carries: scores, and any memory."""

    end: PyTree
    tangents: PyTree  # each leaf `(count, *batch, ...)`
    logs: Logs  # NaN for a direction that never existed, minus infinity for one that collapsed
    time: Float[Array, "*batch"]


@eqx.filter_jit
def _follow(
    dynamics: Dynamics, first: Run, since: Array, horizon: Array, count: int
) -> tuple[Logs, Array]:
    """Benettin's method, in stretches whose length adapts so that no direction swamps another."""
    space, score = dynamics.game.space, first.end.point.score
    since, horizon = (
        jnp.broadcast_to(x, first.batch_shape).astype(score.dtype) for x in (since, horizon)
    )
    shortest = jnp.ones_like(horizon) if dynamics.discrete else horizon * 4 * jnp.finfo(score).eps
    longest = _MOST_ROUNDS if dynamics.discrete else horizon

    def going(frame: _Frame) -> Array:
        return (frame.time < horizon) & (frame.end.status == 0) & ~jnp.isnan(frame.logs[0])

    def advance(carry: tuple[_Frame, Array]) -> tuple[_Frame, Array]:
        frame, length = carry
        length = jnp.clip(jnp.floor(length) if dynamics.discrete else length, shortest, longest)
        target = jnp.minimum(frame.time + length, jnp.where(frame.time < since, since, horizon))
        target = jnp.where(going(frame), target, frame.time)
        end, tangents = _push(dynamics, first, frame, target)
        tangents, growth = _orthonormalise(space, end.point.score, tangents)
        growth = jnp.where(jnp.isfinite(frame.logs), growth, 0)
        stretch = jnp.abs(growth).max(0)
        stretch = jnp.where(Status(end.status) == "max_steps_reached", jnp.inf, stretch)
        failed = (end.status != 0) & ~jnp.isinf(stretch)
        taken = going(frame) & ((stretch <= _MOST_STRETCH) | (length <= shortest) | failed)
        logs = frame.logs + jnp.where((frame.time >= since) | ~jnp.isfinite(growth), growth, 0)
        end, time = choose(taken, (end, target), (frame.end, frame.time))
        tangents, logs = choose(taken[None], (tangents, logs), (frame.tangents, frame.logs))
        factor = jnp.clip(jnp.nan_to_num(_AIMED_STRETCH / stretch), 0.25, 4)
        return _Frame(end, tangents, logs, time), lax.stop_gradient(length * factor)

    frame = _first_frame(space, first.end, count)
    frame, _ = lax.while_loop(lambda carry: going(carry[0]).any(), advance, (frame, horizon / 1000))
    return jnp.where(frame.end.status == 0, frame.logs, jnp.nan), frame.end.status


def _first_frame(space: Space, end: PyTree, count: int) -> _Frame:
    score = end.point.score
    normals = np.random.default_rng(0).normal(
        size=(count, *[1] * (score.ndim - 1), score.shape[-1])
    )
    directions = _visible(space, score, jnp.asarray(normals, score.dtype))

    def seed(path: tuple[Any, ...], leaf: Array) -> Array:
        # Fixed steps keep a second copy of the score, on their grid.
        is_score = getattr(path[-1], "name", None) == "score"
        return directions if is_score else jnp.zeros((count, *leaf.shape), leaf.dtype)

    tangents = jax.tree.map_with_path(seed, eqx.filter(end, eqx.is_inexact_array))
    tangents, growth = _orthonormalise(space, score, tangents)
    logs = jnp.where(jnp.isfinite(growth), jnp.zeros_like(growth), jnp.nan)
    return _Frame(end, tangents, logs, jnp.zeros(score.shape[:-1], score.dtype))


def _push(dynamics: Dynamics, first: Run, frame: _Frame, target: Array) -> tuple[PyTree, PyTree]:
    """The runs at the times `target`, and their tangents."""
    floats, rest = eqx.partition(frame.end, eqx.is_inexact_array)

    def move(floats: PyTree) -> tuple[PyTree, PyTree]:
        end = dynamics.resume(first, eqx.combine(floats, rest), target[..., None], []).end
        return eqx.filter(end, eqx.is_inexact_array), end

    def push(tangent: PyTree) -> tuple[PyTree, PyTree]:
        _, tangent, end = jax.jvp(move, (floats,), (tangent,), has_aux=True)
        return end, tangent

    ends, tangents = jax.vmap(push)(frame.tangents)
    return jax.tree.map(lambda x: x[0], ends), tangents


def _visible(space: Space, score: Array, changes: Array) -> Array:
    """`changes` of scores, without constants and without the scores that are pinned."""
    return evaluate(
        along, space=space, free=leading(~jnp.isinf(score), 1), vector=leading(changes, 1)
    )


def _orthonormalise(space: Space, score: Array, tangents: PyTree) -> tuple[PyTree, Logs]:
    """Gram and Schmidt on the tangents' scores, and the logarithms of the lengths it divides by."""
    visible = _visible(space, score, tangents.point.score)
    least = _COLLAPSE * jnp.finfo(score).eps * jnp.linalg.norm(visible, axis=-1)
    rows = per_member(jnp.arange(len(visible)), least)

    def eliminate(frame: tuple[Array, PyTree], row: Array) -> tuple[tuple[Array, PyTree], Array]:
        length = jnp.linalg.norm(frame[0][row], axis=-1)
        length = jnp.where(length <= least[row], 0, length)
        inverse = jnp.where(length == 0, 0, 1 / length)
        overlaps = jnp.where(rows > row, (frame[0] * frame[0][row]).sum(-1) * inverse, 0)

        def update(x: Array) -> Array:
            unit = x[row] * per_member(inverse, x[row])
            return (x - per_member(overlaps, x) * unit).at[row].set(unit)

        return jax.tree.map(update, frame), jnp.log(length)

    (_, tangents), logs = lax.scan(eliminate, (visible, tangents), jnp.arange(len(visible)))
    return tangents, logs
