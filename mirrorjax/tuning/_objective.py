"""The mean log of a loss over a batch, and its gradient, which no single member can spoil."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, final

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from mirrorjax.batching import map_arrays
from mirrorjax.domains import Scalar
from mirrorjax.dynamics import Run
from mirrorjax.tuning._chart import Chart, Point
from mirrorjax.tuning._family import Batch

Loss = str | Callable[[Run], Array]
PerMember = Float[Array, "members coordinates"]

# No loss counts as less than this share of the median, or a few exact zeros would decide the mean.
_LUCKY = 1e-4
_OUTLIER = 10.0  # a member's gradient is cut to this many times the median length
_SMOOTHING = 0.1  # the spread of the random moves that stand in for a derivative


class Score(NamedTuple):
    """How a point does on some batches."""

    loss: float
    failed: float  # the share of members


class Slope(NamedTuple):
    """The loss on one batch, and its gradient."""

    loss: Scalar
    gradient: Point
    alive: Bool[Array, ""]  # whether any member ran to its end


def with_record(loss: Loss, options: dict[str, Any]) -> dict[str, Any]:
    """`options`, recording what `loss` reads."""
    if callable(loss):
        return options
    if not isinstance(loss, str):
        raise ValueError(
            f"`loss` must be a record's name or a function of the run, not {loss!r:.80}."
        )
    given = options.get("record") or []
    given = [given] if isinstance(given, str | Mapping) else given
    own = [{loss: each[loss]} for each in given if isinstance(each, Mapping) and loss in each]
    return options | {"record": own or [loss]}


@final
class Objective:
    """Scores the points of `chart`. `run(batch, settings)` plays or flows."""

    def __init__(self, run: Callable[..., Run], loss: Loss, chart: Chart, first: Batch) -> None:
        self._run, self._loss, self._chart = run, loss, chart
        self._compiled = eqx.filter_jit(lambda point, batch: self._values(chart.at(point), batch))
        self.first_values = np.asarray(self._compiled(chart.origin, first))
        self._floor = _floor(self.first_values)
        self._compiled_score = jax.jit(self._score)

    def score(self, point: Point, batches: Sequence[Batch]) -> Score:
        """A failed member counts as the largest number there is, so failing never pays."""
        scores = [self._compiled_score(self._compiled(point, batch)) for batch in batches]
        return Score(*np.mean(scores, 0, float).tolist())

    def slope(self, point: Point, batch: Batch, *, smoothed: bool) -> Slope:
        """The gradient is the mean of the members' own.

        If `smoothed`, it is estimated from opposite random moves under the same noise. That sees
        what a derivative along one path misses: the change in the chances of sampled actions.
        """
        shape = eqx.filter_eval_shape(self._run, batch, self._chart.at(point)).batch_shape
        points = jnp.broadcast_to(point, (math.prod(shape), len(point)))

        def logs(points: PerMember) -> tuple[Array, Array]:
            settings = eqx.filter_vmap(self._chart.at)(points)
            settings = map_arrays(lambda x: x.reshape((*shape, *x.shape[1:])), settings)
            values = self._values(settings, batch)
            return self._logs(values).mean(1), jnp.isfinite(values).all(1)

        if smoothed:
            losses, each, alive = self._differences(logs, points, jax.random.fold_in(batch.key, 1))
        else:
            losses, pull_back, alive = jax.vjp(logs, points, has_aux=True)
            [each] = pull_back(jnp.ones(alive.shape, point.dtype))
            each = each * (len(each) / len(alive))  # a loss may be one number for all members
        return Slope(losses.mean(), _robust_mean(each), alive.any())

    def _differences(
        self, logs: Callable[..., tuple[Array, Array]], points: PerMember, key: PRNGKeyArray
    ) -> tuple[Array, PerMember, Array]:
        normal = jax.random.normal(key, points.shape, points.dtype) * self._chart.free
        moves = _SMOOTHING * jnp.stack([normal, -normal])
        (ahead, behind), alive = lax.map(logs, points + moves)
        return (ahead + behind) / 2, (ahead - behind)[:, None] * normal / (2 * _SMOOTHING), alive

    def _values(self, settings: dict[str, Any], batch: Batch) -> Float[Array, "members values"]:
        run = self._run(batch, settings)
        shape, dtype = run.batch_shape, self._chart.origin.dtype
        if isinstance(self._loss, str):
            values = run[self._loss]
            values = values.sum(tuple(range(len(shape) + run.has_time_axis, values.ndim)))
        else:
            values = jnp.asarray(self._loss(run))
        if values.ndim and values.shape[: len(shape)] != shape:
            raise ValueError(
                f"`loss` must return a number for each member, shape {shape}, not {values.shape}."
            )
        if not values.ndim:
            return values.astype(dtype).reshape(1, 1)
        values = values.astype(dtype).reshape(math.prod(shape), -1)
        return jnp.where(run.ok.reshape(-1, 1), values, jnp.nan)

    def _logs(self, values: Array) -> Array:
        finite = jnp.isfinite(values)
        median = jnp.nanmedian(lax.stop_gradient(jnp.where(finite, values, jnp.nan)), 0)
        floor = jnp.fmax(_LUCKY * median, self._floor)
        values = jnp.where(finite, values, jnp.finfo(values.dtype).max)
        return jnp.log(jnp.where(values > floor, values, floor))

    def _score(self, values: Array) -> tuple[Scalar, Scalar]:
        return self._logs(values).mean(), (~jnp.isfinite(values).all(1)).mean()


def _floor(values: np.ndarray) -> float:
    """The loss below which a member is solved, even if most are."""
    limits, finite = np.finfo(values.dtype), values[np.isfinite(values)]
    if finite.min(initial=0) < -(limits.eps**0.5) * finite.max(initial=1):
        raise ValueError(
            f"`loss` reaches {finite.min():.3g}, but its logarithm is minimised, so it must not be "
            "negative. To minimise the mean of a signed number, give a function that returns its "
            "`jnp.exp`."
        )
    positive = finite[finite > 0]
    typical = min(np.median(positive), 1) if positive.size else 1
    return float(max(typical * limits.eps**2, limits.tiny))


def _robust_mean(gradients: PerMember) -> Point:
    """The mean, with outliers cut short and without members that hold NaN."""
    lengths = jnp.linalg.norm(gradients, axis=1, keepdims=True)
    usable = jnp.isfinite(lengths) & (lengths > 0)
    longest = _OUTLIER * jnp.nanmedian(jnp.where(usable, lengths, jnp.nan))
    return jnp.where(usable, gradients * jnp.minimum(longest / lengths, 1), 0).mean(0)
