"""One member of a play, from its arguments to its records."""

from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, Bool, Int, PRNGKeyArray, PyTree

from mirrorjax._arrays import cast_floats, common_float
from mirrorjax.domains import Space
from mirrorjax.dynamics._driver import MOST_STEPS, Plan, Walk, follow
from mirrorjax.dynamics._play._rounds import Choices, Rounds
from mirrorjax.dynamics._records import Memory, Point, Records
from mirrorjax.dynamics._run import End
from mirrorjax.dynamics._start import set_out
from mirrorjax.dynamics._status import Cause, fail
from mirrorjax.dynamics.oracles._base import AbstractOracle
from mirrorjax.mirrors import Geometry, Mirrors


def begin_member(
    *,
    key: PRNGKeyArray | None,
    records: Records,
    choices: Choices,
    differentiable: bool,
    **numbers: PyTree,
) -> tuple[Rounds, Walk]:
    """One member, ready for its next round. `numbers` are the other arguments of `play`."""
    numbers = cast_floats(numbers, choices.dtype)
    start, step_size, oracle, rule = (
        numbers.pop(name) for name in ("start", "step_size", "oracle", "rule")
    )
    outset = set_out(start, key, [step_size, oracle, rule], **numbers)
    learner, score = outset.learner.pin(outset.score)
    met = oracle.demands(learner.game.space, learner.geometry, outset.time).values()
    status = fail(outset.status, ~jnp.all(jnp.array(list(met), bool)), Cause.invalid_option)

    rounds = Rounds(
        learner, step_size, oracle, rule, outset.stream, records, choices, differentiable
    )
    earlier = start if isinstance(start, End) else None
    point = Point(outset.time, score, Memory({}, {}, {}), outset.lost)
    walk = rounds.begin(point, status, earlier and earlier.stepper)
    memory = (
        records.resume(earlier.point)
        if earlier
        else records.begin(rounds.state(walk.point, walk.cursor))
    )
    return rounds, walk._replace(point=walk.point._replace(memory=memory))


def run_member(
    *, rounds: Int[Array, " T"], plan: Plan, **arguments: Any
) -> tuple[dict[str, PyTree], End]:
    """The records and the end of one member."""
    stepper, walk = begin_member(differentiable=plan.bound is not None, **arguments)
    backward = (jnp.diff(rounds, prepend=walk.cursor.round) < 0).any()
    walk = walk._replace(status=fail(walk.status, backward, Cause.invalid_option))
    values, end = follow(
        stepper.learner, stepper, walk, stepper.records, rounds, jnp.int32(MOST_STEPS), plan
    )
    return values, end._replace(stream=stepper.stream)


def first_demands(
    oracle: AbstractOracle, mirror: Mirrors, space: Space
) -> dict[str, Bool[Array, ""]]:
    """Whether one member meets each of its oracle's demands in round 0."""
    dtype = common_float((oracle, mirror, space))
    oracle, mirror, space = cast_floats((oracle, mirror, space), dtype)
    met = oracle.demands(space, Geometry(mirror, space), jnp.zeros((), dtype))
    # A map that failed its own check fails its member, and must not stop the others.
    return {
        message: holds | (mirror.marker != 0) | (space.marker != 0)
        for message, holds in met.items()
    }
