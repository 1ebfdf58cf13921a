"""The mean log of a loss over a batch, and its gradient, which no single member can spoil."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, final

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
Estimator = Literal["path", "expected", "smoothed"]
"""The derivative along each path; that with the likelihood ratio of sampled actions; or, for a loss
that has no derivative, the difference between opposite random moves under the same noise."""
PerMember = Float[Array, "members coordinates"]

# No loss counts as less than this share of the median, or a few exact zeros would decide the mean.
_LUCKY = 1e-4
_OUTLIER = 10.0  # a member's gradient is cut to this many times the median length
_SMOOTHING = 0.1  # the spread of the random moves that stand in for a derivative
_REPLICAS = 2  # runs of each member with sampled actions, each the baseline of the other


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
        self._compiled = eqx.filter_jit(lambda x, batch: self._values(run(batch, chart.at(x))))
        self.first_values = np.asarray(self._compiled(chart.origin, first))
        self._floor = _floor(self.first_values)
        self._compiled_score = jax.jit(self._score)

    def score(self, point: Point, batches: Sequence[Batch]) -> Score:
        """A failed member counts as the largest number there is, so failing never pays."""
        scores = [self._compiled_score(self._compiled(point, batch)) for batch in batches]
        return Score(*np.mean(scores, 0, float).tolist())

    def slope(self, point: Point, batch: Batch, estimator: Estimator) -> Slope:
        """The gradient is the mean of the members' own."""
        shape = eqx.filter_eval_shape(self._run, batch, self._chart.at(point)).batch_shape
        points = jnp.broadcast_to(point, (math.prod(shape), len(point)))

        def run(points: PerMember, key: PRNGKeyArray = batch.key) -> Run:
            settings = eqx.filter_vmap(self._chart.at)(points)
            settings = map_arrays(lambda x: x.reshape((*shape, *x.shape[1:])), settings)
            return self._run(batch._replace(key=key), settings)

        def logs(points: PerMember) -> tuple[Array, Array]:
            return self._member_logs(run(points))

        def expected_logs(points: PerMember) -> tuple[Array, Array]:
            keys = jax.random.split(batch.key, _REPLICAS)
            return self._expected_logs(jax.vmap(run, (None, 0))(points, keys))

        if estimator == "smoothed":
            losses, each, alive = self._differences(logs, points, jax.random.fold_in(batch.key, 1))
        else:
            target = expected_logs if estimator == "expected" else logs
            losses, pull_back, alive = jax.vjp(target, points, has_aux=True)
            [each] = pull_back(jnp.ones(alive.shape, point.dtype))
            each = each * (len(each) / len(alive))  # a loss may be one number for all members
        # Rare draws carry much of an expectation, so cutting them short would bias it.
        gradient = _mean_gradient(each, cut=estimator != "expected")
        return Slope(losses.mean(), gradient, alive.any())

    def _member_logs(self, run: Run) -> tuple[Array, Array]:
        """Each member's mean log of the loss, and whether it has one."""
        values = self._values(run)
        return self._logs(values).mean(1), jnp.isfinite(values).all(1)

    def _expected_logs(self, replicas: Run) -> tuple[Array, Array]:
        """`_member_logs`, averaged over a first axis of independent draws, with unbiased slopes."""
        # A loss that calls `run.mean` itself must not add the likelihood ratio a second time.
        drawn = eqx.tree_at(lambda run: run.end, replicas, replace_fn=lax.stop_gradient)
        logs, alive = jax.vmap(self._member_logs, out_axes=-1)(drawn)
        # With the replicas last, a member's baseline is its own game and start under other draws.
        runs = eqx.tree_at(
            lambda run: run.end,
            replicas,
            jax.tree.map(lambda x: jnp.moveaxis(x, 0, len(replicas.batch_shape) - 1), replicas.end),
        )
        fixed = jnp.broadcast_to(lax.stop_gradient(logs), (runs.ok.size // _REPLICAS, _REPLICAS))
        weighed = runs.mean(fixed.reshape(runs.batch_shape)).reshape(len(logs), -1).sum(1)
        return logs.mean(1) + (weighed - lax.stop_gradient(weighed)), alive.all(1)

    def _differences(
        self, logs: Callable[..., tuple[Array, Array]], points: PerMember, key: PRNGKeyArray
    ) -> tuple[Array, PerMember, Array]:
        normal = jax.random.normal(key, points.shape, points.dtype) * self._chart.free
        moves = _SMOOTHING * jnp.stack([normal, -normal])
        (ahead, behind), alive = lax.map(logs, points + moves)
        return (ahead + behind) / 2, (ahead - behind)[:, None] * normal / (2 * _SMOOTHING), alive

    def _values(self, run: Run) -> Float[Array, "members values"]:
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


def _mean_gradient(gradients: PerMember, *, cut: bool) -> Point:
    """The mean, without members that hold NaN, and with outliers `cut` short."""
    lengths = jnp.linalg.norm(gradients, axis=1, keepdims=True)
    usable = jnp.isfinite(lengths) & (lengths > 0)
    if cut:
        longest = _OUTLIER * jnp.nanmedian(jnp.where(usable, lengths, jnp.nan))
        gradients = gradients * jnp.minimum(longest / lengths, 1)
    return jnp.where(usable, gradients, 0).mean(0)
