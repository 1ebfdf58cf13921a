"""`tune`: check the arguments, find the baseline, then descend."""

import functools
import math
import os
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import jax
import optax
from jaxtyping import PRNGKeyArray

from mirrorjax._arrays import Numbers, as_count, common_float, is_traced
from mirrorjax.batching import as_key, interruptible
from mirrorjax.domains import PerPlayer
from mirrorjax.mirrors import AbstractMirror
from mirrorjax.tuning._chart import Chart, Point
from mirrorjax.tuning._checkpoint import Checkpoint
from mirrorjax.tuning._descent import COLUMNS, Descent, Row, Training, default_optimizer, display
from mirrorjax.tuning._family import Batch, Family
from mirrorjax.tuning._job import Job
from mirrorjax.tuning._objective import Estimator, Loss, Objective, Slope, with_record
from mirrorjax.tuning._pace import at_fixed_speed, best_multiple
from mirrorjax.tuning._result import Tuned


def tune(
    games: Any,
    mirror: AbstractMirror | PerPlayer,
    starts: Any,
    *,
    key: PRNGKeyArray,
    rounds: Numbers | None = None,
    step_size: Any = None,
    times: Numbers | None = None,
    loss: Loss = "residual",
    learn: str | Sequence[str] | None = None,
    optimizer: optax.GradientTransformation | None = None,
    iterations: int = 1000,
    held_out: Any = None,
    derivative: Estimator | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    progress: bool = False,
    **options: Any,
) -> Tuned:
    """Learn one map and one step size for a family of games, by minimising the mean log of `loss`.

    The first move is to the untuned map's best step size, which is kept as `baseline`. A flow is
    held to the speed of the given map, unless noise makes speed cost something.

    >>> import jax, mirrorjax as mj
    >>> game = mj.games.affine([[4.0]], [-1.0], mj.Reals(1))
    >>> key = jax.random.key(0)
    >>> tuned = mj.tune(game, mj.Euclidean(), None, rounds=1, step_size=1, key=key, iterations=5)
    >>> round(float(tuned.step_size), 3)
    0.25

    Args:
        games: A batch of games, or a pure function of a key that gives one, or `(games, starts)`.
        mirror: The map to start from, or a `PerPlayer` of them.
        starts: Profiles, `Scores` or None, as in `play`; or a pure function of a key.
        key: Seeds the samplers and the noise, which are fresh in each iteration.
        rounds: When the loss is taken. With a list, its log is averaged over those rounds.
        step_size: To start from: a number, a schedule, a `PerPlayer` or an `AdaptiveStep`.
        times: In place of `rounds` and `step_size`, to tune a flow.
        loss: A record's name, or a function of the run that gives a positive number per member.
        learn: What is not frozen: any of "mirror", "step_size", "discount", "temperature" and a
            flow's "rate", or parts such as "step_size.power" and "mirror.0" (the first player's).
            By default, the map and the step size.
        optimizer: From optax. It sees one vector of unconstrained coordinates, which for positive
            numbers are logarithms. By default, Adam with a decaying rate.
        iterations: The number of the optimizer's steps.
        held_out: Games, a sampler or `(games, starts)` that only report a loss. If `games` is a
            sampler, the default is a further draw from it.
        derivative: Where actions are sampled, "smoothed" (the default) compares opposite random
            moves under the same draws. "expected" follows the unbiased gradient of the expected
            loss, which is noisier in long runs, and "path" holds the draws fixed.
        checkpoint: A file that keeps the state, so that the same call resumes when interrupted.
        progress: Show a progress bar with the best loss so far.
        **options: Passed to `play` or `flow`.

    Returns:
        The best learner found, with its losses, its history and its baseline.
    """
    if is_traced((games, mirror, starts, key, step_size, options)):
        raise ValueError("`tune` is a Python loop; call it outside `jit`, `vmap` and `grad`.")
    if as_key(key).shape:
        raise ValueError(f"`key` must be a single key, not an array of shape {key.shape}.")
    iterations = as_count(iterations, "iterations")
    optimizer = default_optimizer(iterations) if optimizer is None else _as_optimizer(optimizer)
    job = Job(mirror, rounds, step_size, times, learn, with_record(loss, options), derivative)
    keys = jax.random.split(as_key(key), 4)
    family = Family(games, starts)
    seen, others = family.yardstick(keys[0], job.is_noisy), family.held_out(held_out)
    unseen = others.yardstick(keys[1], job.is_noisy) if others else []
    job.check(seen[0], unseen[0] if unseen else None)

    dtype = common_float((seen[0], job.given, options))
    chart = Chart(job.given, job.learn, seen[0].games.space, dtype)
    objective = Objective(job.run, loss, chart, seen[0])
    place = at_fixed_speed(chart, seen[0].games, keys[2]) if job.pace is None else lambda x: x
    placed = jax.jit(place)

    def check(point: Point) -> Row:
        point = placed(point)
        held = objective.score(point, unseen).loss if unseen else math.nan
        score = objective.score(point, seen)
        return score.loss, score.failed, held

    def slope(point: Point, batch: Batch) -> Slope:
        point, pull_back = jax.vjp(place, point)
        found = objective.slope(point, batch, job.estimator)
        return found._replace(gradient=pull_back(found.gradient)[0] * chart.free)

    baseline, start = _first_move(job, chart, lambda point: objective.score(point, seen).loss)
    descent = Descent(slope, family.draw, check, optimizer, chart.free)
    state = descent.begin(chart.origin, start)
    _refuse_if_all_fail(state)
    exact = chart.free, jax.random.key_data(keys), iterations
    rounded = objective.first_values, descent.trial_move(state) if checkpoint else []
    changes = functools.partial(job.changes_since, batches=[*seen, *unseen], dtype=dtype)
    with (
        Checkpoint(checkpoint, state, exact, rounded, changes) as kept,
        display(iterations, progress) as show,
        interruptible(),
    ):
        for state in descent.follow(kept.state, iterations, keys[3]):
            kept.update(state)
            show(state)
    state = kept.state
    return _result(chart, placed(state.best), state, _learner(chart, baseline, check(baseline)))


def _as_optimizer(optimizer: Any) -> optax.GradientTransformation:
    if not isinstance(optimizer, optax.GradientTransformation):
        raise ValueError(
            f"`optimizer` must be from optax, such as `optax.adam(0.05)`, not {optimizer!r:.80}."
        )
    return optimizer


def _first_move(job: Job, chart: Chart, loss: Callable[[Point], float]) -> tuple[Point, Point]:
    """The untuned map at its best pace, and the nearest thing to it that moves nothing frozen."""
    if job.pace is None:
        return chart.origin, chart.origin
    scaling = chart.scaling(job.pace)
    factor = best_multiple(lambda factor: loss(factor * scaling))
    baseline = factor * scaling
    if chart.is_learned(scaling):
        return baseline, baseline
    # A smaller map acts as a larger step does, or a lower temperature.
    dilation, sign = chart.dilation(), -1 if job.pace == "step_size" else 1
    return baseline, chart.origin if dilation is None else sign * factor * dilation


def _refuse_if_all_fail(state: Training) -> None:
    if state.best_row[1] == 1:
        raise ValueError(
            "Every member fails or has no finite `loss`, so there is no gradient to follow. Run "
            "the untuned map and read `run.status`; a frozen step size may be too large."
        )


def _learner(chart: Chart, point: Point, row: Any, **rest: Any) -> Tuned:
    options = chart.as_given(point)
    held_out = None if math.isnan(row[2]) else float(row[2])
    return Tuned(options.pop("mirror"), options, float(row[0]), held_out, **rest)


def _result(chart: Chart, point: Point, state: Training, baseline: Tuned) -> Tuned:
    if failed := state.best_row[1]:
        warnings.warn(
            f"tune: {failed:.1%} of the training members still fail, or have no finite loss. Each "
            "counts as the largest number there is.",
            RuntimeWarning,
            stacklevel=3,
        )
    history = dict(zip(COLUMNS, state.history.T, strict=True))
    history["iteration"] = history["iteration"].astype(int)
    if baseline.held_out_loss is None:
        del history["held_out_loss"]
    return _learner(chart, point, state.best_row, history=history, baseline=baseline)
