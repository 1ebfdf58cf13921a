"""Which start leads where."""

from typing import Any, final

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from mirrorjax._arrays import Numbers, cast_floats, is_traced
from mirrorjax.analysis._dynamics import Dynamics
from mirrorjax.analysis._face import (
    ROUNDING,
    as_tolerance,
    at_reference,
    find_face,
    rescaled,
    unit_of,
)
from mirrorjax.analysis._wording import brief
from mirrorjax.batching import evaluate, leading
from mirrorjax.domains import PerPlayer, Scalar, Vector
from mirrorjax.dynamics import AdaptiveStep, Learner, Scores, as_setting, learner_arguments
from mirrorjax.games import AbstractGame
from mirrorjax.mirrors import AbstractMirror

_LOOKS = np.array([0.75, 0.8371, 0.9133, 0.9719])  # uneven, so that no cycle is in step with them
_SAME_LIMIT = 10  # tolerances: a run may be further from its limit than it has lately moved
_SLOWED = 0.1  # the share of its way that a run may go in the last quarter of the time
UNSETTLED = -1


@final
class Basins(eqx.Module):
    """The result of `basins`.

    Attributes:
        limits: The distinct profiles at which runs settled, the most common first.
        labels: Each run's row of `limits`; -1 if it did not settle, or failed.
        shares: The share of runs that reached each limit, along the last batch axis.
        unsettled: The share that reached none.
    """

    limits: Float[Array, "limits n"]
    labels: Int[Array, "*batch starts"]
    shares: Float[Array, "*batch limits"]
    unsettled: Float[Array, "*batch"]

    def __repr__(self) -> str:
        count, size = len(self.limits), np.abs(np.asarray(self.limits)).max(initial=0)
        shares = np.mean(self.shares, tuple(range(self.unsettled.ndim)))
        lines = [
            f"{share:7.1%} to {brief(np.where(np.abs(limit) < 1e-6 * size, 0, limit))}"
            for share, limit in zip(shares[:6], np.asarray(self.limits), strict=False)
        ]
        lines += [f"{shares[6:].sum():7.1%} to {count - 6:,} more limits"] * (count > 6)
        lines += [f"{np.mean(self.unsettled):7.1%} unsettled"] * bool(np.any(self.unsettled))
        return "\n".join([f"Basins of runs with shape {self.labels.shape}:", *lines])


def basins(
    game: AbstractGame,
    mirror: AbstractMirror | PerPlayer,
    starts: Numbers | Scores,
    horizon: Numbers = 1000,
    *,
    tol: Numbers = 1e-3,
    **options: Any,
) -> Basins:
    """Where `flow` settles from each of `starts`; with a `step_size` among `options`, `play`.

    A run has settled if it has slowed to a stop where the dynamics rest. So one that crawls, or
    lingers at a saddle, has not. The number of limits depends on the values, so this cannot be
    jitted.

    Args:
        game: A game, or a batch.
        mirror: One map, or one for each player.
        starts: Profiles `(..., n)`, or `Scores`.
        horizon: How long each run has to settle.
        tol: The share by which a settled run may move in the last quarter of `horizon`. Ends within
            `10 tol` are one limit.
        **options: Passed to `flow` or `play`.

    Returns:
        A `Basins`: the limits, and which runs reach each.

    >>> import mirrorjax as mj
    >>> starts = [[x, 1 - x] for x in (0.1, 0.4, 0.6, 0.9)]
    >>> basins(mj.games.symmetric([[2, 0], [0, 1]]), mj.Entropy(), starts)
    Basins of runs with shape (4,):
      75.0% to [1, 0]
      25.0% to [0, 1]
    """
    dynamics, tolerance = Dynamics(game, mirror, options), as_tolerance(tol)
    last = dynamics.as_horizon(horizon, starts)[..., None]
    # The round before the last shows a cycle of any period.
    before = last - 1 if dynamics.discrete else last * _LOOKS[-1].item()
    times = jnp.concatenate(
        [0 * last, jnp.minimum(last * _LOOKS.astype(last.dtype), before), before, last], -1
    )
    run = dynamics.run(starts, times, ["strategies", "scores"])
    if is_traced(run):
        raise ValueError("`basins` cannot be traced. Call it outside `jit`, `vmap` and `grad`.")
    given = {"temperature": 1.0, "discount": 0.0, "magnet": None, "rate": 1.0} | dynamics.options
    speed = given.get("step_size", given["rate"])
    settled, places = evaluate(
        _settled,
        **learner_arguments(game, mirror, given["temperature"], given["discount"], given["magnet"]),
        speed=as_setting(1.0 if isinstance(speed, AdaptiveStep) else speed, "rate", game.space),
        time=leading(last[..., 0]),
        strategies=leading(run.strategies, 2),
        score=leading(run.scores[..., -1, :], 1),
        tol=tolerance,
    )
    shape, size = settled.shape, places.shape[-1]
    ends = np.asarray(run.strategies)[..., -1, :]
    ends = np.broadcast_to(ends, (*shape, ends.shape[-1])).reshape(-1, ends.shape[-1])
    labels = _cluster(np.reshape(places, (-1, size)), np.ravel(settled), _SAME_LIMIT * np.max(tol))
    return _summarise(labels.reshape(shape), ends)


def _settled(
    strategies: Float[Array, "T n"], **numbers: Any
) -> tuple[Bool[Array, ""], Float[Array, " n+1"]]:
    """Whether one member has settled, and where it is on a scale on which to compare ends.

    `strategies` are those at the start, and then through the last quarter of the run.
    """
    numbers = cast_floats(numbers, strategies.dtype)
    time, score, speed, tol = map(numbers.pop, ("time", "score", "speed", "tol"))
    learner, end = Learner.build(**numbers)[0], strategies[-1]
    game, space, eps = numbers["game"], learner.game.space, jnp.finfo(end.dtype).eps
    unit = unit_of(space, strategies)

    def rests(tol: Scalar) -> tuple[Bool[Array, ""], Vector]:
        face = find_face(game, end, tol, unit)
        forgetting = learner.signal(time, score, jnp.zeros_like(end))
        forgetting = forgetting - at_reference(space, face.reference, forgetting)
        # A discount may hold scores against a force, which a face does not see off its bounds.
        offset = jnp.abs(face.force - forgetting) <= face.doubt + tol * jnp.abs(forgetting)
        frozen = jnp.isinf(score) | (speed.at(time) == 0)
        return (face.stationary | offset | frozen).all(), face.profile

    (nearly, exactly), (limit, _) = jax.vmap(rests)(jnp.stack([tol, tol**2 + ROUNDING * eps]))
    places = jax.vmap(lambda profile: rescaled(space, profile, unit))(strategies)
    away = jnp.abs(places - places[-1]).max(1)
    # A slow run moves little wherever it is, but keeps its pace.
    slowed = away[1:].max() < _SLOWED * away[0]
    settled = (away[1:].max() <= tol) & (exactly | (nearly & slowed))
    own_unit = unit_of(space, limit)
    return settled, jnp.append(rescaled(space, limit, own_unit), jnp.log(own_unit))


def _cluster(places: np.ndarray, settled: np.ndarray, radius: float) -> np.ndarray:
    """A label for each row: the first settled row without one gives its own to all nearby."""
    from scipy.spatial import KDTree

    rows = np.flatnonzero(settled)
    labels, tree, count = np.full(len(places), UNSETTLED), KDTree(places[rows]), 0
    for row in rows:
        if labels[row] == UNSETTLED:
            near = rows[tree.query_ball_point(places[row], radius, p=np.inf)]
            labels[near[labels[near] == UNSETTLED]] = count
            count += 1
    return labels


def _summarise(labels: np.ndarray, ends: np.ndarray) -> Basins:
    """The basins of runs with `labels` and flattened `ends`, renumbered by their size."""
    found = labels.ravel()[labels.ravel() != UNSETTLED]
    counts = np.bincount(found)
    order = np.argsort(-counts, kind="stable")
    totals = np.zeros((len(counts), ends.shape[1]))
    np.add.at(totals, found, ends[labels.ravel() != UNSETTLED])
    limits = (totals / counts[:, None])[order].astype(ends.dtype)

    labels = np.append(np.argsort(order), UNSETTLED)[labels]
    rows = labels.reshape(-1, labels.shape[-1] if labels.ndim else 1)
    shares = np.zeros((len(rows), len(counts) + 1))  # the last column is that of label -1
    np.add.at(shares, (np.arange(len(rows))[:, None], rows), 1)
    shares = (shares / rows.shape[1]).reshape(*labels.shape[:-1], -1).astype(ends.dtype)
    return Basins(*map(jnp.asarray, (limits, labels, shares[..., :-1], shares[..., -1])))
