"""Where a run begins."""

from typing import Any, NamedTuple, final

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, Int, PRNGKeyArray, PyTree

from mirrorjax._arrays import Numbers, as_float
from mirrorjax.batching import Leading, leading
from mirrorjax.domains import Scalar, Space, Vector, as_profile, contains
from mirrorjax.dynamics._learner import Learner
from mirrorjax.dynamics._random import Stream, open_stream
from mirrorjax.dynamics._rounding import Lost, carry_lost
from mirrorjax.dynamics._run import End, Run
from mirrorjax.dynamics._schedules import settings_hold
from mirrorjax.dynamics._status import Cause, fail
from mirrorjax.mirrors import scale_finite


@final
class Scores(eqx.Module):
    """A start given by its scores `(..., n)` rather than by its strategies."""

    scores: Array

    def __init__(self, scores: Numbers) -> None:
        self.scores = as_float(scores, "scores")


Start = Numbers | Scores | Run | None


def as_start(start: Start, space: Space) -> Leading | None:
    """Check the shape of `start`. A member then sees a profile, `Scores`, an `End` or None."""
    if isinstance(start, Run):
        if start.sizes != space.layout.sizes:
            raise ValueError(
                f"`start` is a run of players with sizes {start.sizes}, not {space.layout.sizes}."
            )
        return Leading(start.end, len(start.batch_shape))
    if isinstance(start, Scores):
        return Leading(start, as_profile(start.scores, space, "start").ndim - 1)
    return None if start is None else leading(as_profile(start, space, "start"), 1)


class Outset(NamedTuple):
    """One member before its first step."""

    learner: Learner
    time: Scalar
    score: Vector
    lost: Lost
    status: Int[Array, ""]
    stream: Stream | None


def set_out(
    start: Vector | Scores | End | None, key: PRNGKeyArray | None, options: PyTree, **arguments: Any
) -> Outset:
    """Build one member from the `arguments` of its learner, and check its other `options`."""
    learner, status = Learner.build(**arguments)
    earlier = start if isinstance(start, End) else None
    time = earlier.point.time if earlier else jnp.zeros((), learner.pinned.dtype)
    status = fail(status, ~settings_hold((learner, options), time), Cause.invalid_option)
    stream = open_stream(key) if key is not None else earlier and earlier.stream
    score, status = _first_score(learner, start, status)
    lost = carry_lost(score, earlier.point.lost if earlier else None)
    return Outset(learner, time, score, lost, status, stream)


def _first_score(
    learner: Learner, start: Vector | Scores | End | None, status: Int[Array, ""]
) -> tuple[Vector, Int[Array, ""]]:
    """One member's score at its start, infinite where a steep map pins it, and its status."""
    if isinstance(start, End):
        return start.point.score, fail(start.status, status != 0, status)
    zero = jnp.zeros((), learner.pinned.dtype)
    if start is None:
        score = jnp.zeros_like(learner.pinned)
    elif isinstance(start, Scores):
        score = start.scores
    else:
        status = fail(status, ~contains(jnp, learner.game.space, start), Cause.start_outside_domain)
        score = scale_finite(learner.geometry.score(start), learner.temperature.at(zero))
    usable = ~jnp.isnan(score).any() & jnp.isfinite(learner.strategy(zero, score)).all()
    return score, fail(status, ~usable, Cause.start_without_score)
