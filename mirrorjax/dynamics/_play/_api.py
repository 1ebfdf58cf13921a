"""`play`: check the arguments, then run each member."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.core import eval_context
from jaxtyping import Array, Int, PRNGKeyArray

from mirrorjax._arrays import Numbers, is_traced
from mirrorjax._functions import has_functions
from mirrorjax.batching import evaluate, is_eager, leading, map_members
from mirrorjax.domains import PerPlayer
from mirrorjax.dynamics._arguments import (
    check_times,
    has_key,
    learner_arguments,
    step_bound,
    with_start,
    with_time_axis,
)
from mirrorjax.dynamics._driver import MOST_STEPS, Plan, finish
from mirrorjax.dynamics._likelihood import Derivative
from mirrorjax.dynamics._play._member import first_demands, run_member
from mirrorjax.dynamics._play._rounds import Choices, Recall
from mirrorjax.dynamics._play._step_size import AdaptiveStep
from mirrorjax.dynamics._records import Records, Requests
from mirrorjax.dynamics._run import Run
from mirrorjax.dynamics._schedules import Option, as_setting
from mirrorjax.dynamics._start import Start
from mirrorjax.dynamics.oracles import Exact
from mirrorjax.dynamics.oracles._base import AbstractOracle, as_oracle
from mirrorjax.dynamics.rules import Plain
from mirrorjax.dynamics.rules._base import AbstractRule, as_rule
from mirrorjax.games import AbstractGame
from mirrorjax.mirrors import AbstractMirror

EXACT, PLAIN = Exact(), Plain()


def play(
    game: AbstractGame,
    mirror: AbstractMirror | PerPlayer,
    start: Start,
    rounds: Numbers,
    *,
    step_size: Option | AdaptiveStep,
    oracle: AbstractOracle | Callable[..., Array] = EXACT,
    rule: AbstractRule = PLAIN,
    lazy: bool = True,
    alternate: bool = False,
    derivative: Derivative = None,
    temperature: Option = 1.0,
    discount: Option = 0.0,
    magnet: Numbers | None = None,
    key: PRNGKeyArray | None = None,
    record: Requests | None = None,
    progress: bool = False,
) -> Run:
    """Learn in rounds, for a batch of members.

    With `y = Q(x / temperature)` and the oracle's estimate for `F`, a plain update is

        x <- x - step_size (F(y) + discount (x - score of magnet)).

    Leading axes of the game, map, start, key and every number broadcast to the batch.

    >>> import mirrorjax as mj
    >>> game, rule = mj.games.matching_pennies(), mj.rules.Optimistic()
    >>> run = mj.play(game, mj.Entropy(), [0.8, 0.2, 0.5, 0.5], 500, step_size=0.3, rule=rule)
    >>> print(run.strategies.round(3))
    [0.5 0.5 0.5 0.5]

    Args:
        game: The game.
        mirror: One mirror map for all players, or a `PerPlayer`.
        start: A profile `(..., n)`, `Scores`, None for zero scores, or a `Run` to continue.
        rounds: When to record, `(..., T)`: whole numbers from 0, never decreasing. Round `k` is the
            state after `k` updates. A single number records the end alone, with no time axis.
        step_size: A number, a schedule, a `PerPlayer` of those, or an `AdaptiveStep`.
        oracle: One from `mj.oracles`, or a pure function `(game, strategy, key) -> estimate of F`.
        rule: One from `mj.rules`.
        lazy: If false, each update ends by resetting the score to that of the strategy, which is
            greedy mirror descent. Under a steep map the two are the same.
        alternate: Let players move in turn. Each observes the strategies that all are playing,
            updates, and replaces her own.
        derivative: What to differentiate where actions are sampled. "expected" makes the gradient
            of `run.mean` unbiased, and "path" holds the drawn actions fixed.
        temperature: Divides the scores before the choice map.
        discount: How fast scores decay toward the magnet's.
        magnet: The profile that discounting pulls toward. By default, zero scores.
        key: One key, split over the batch, or an array of keys that broadcasts. A continued run
            keeps its own stream unless one is given.
        record: What to keep: names, and dicts of functions of the state or `FirstTime`s. The
            default is `["strategies", "scores"]`.
        progress: Show a progress bar.

    Returns:
        A `Run`, whose records have the shape `(*batch, T, ...)`.
    """
    arguments = play_arguments(game, mirror, step_size, oracle, rule, temperature, discount, magnet)
    check_choices(arguments["rule"], alternate, derivative)
    rounds = _as_rounds(rounds)
    listed = with_time_axis(rounds)
    arguments = with_start(arguments | {"rounds": leading(listed, 1)}, start, key)
    if isinstance(start, Run) and not isinstance(start.end.stepper, Recall):
        raise ValueError(
            "`start` is a flow, whose clock is not in rounds. Start from `mj.Scores(x)` at its end."
        )
    began = start.end.stepper.round if isinstance(start, Run) else None
    check_times(listed, began, "rounds")
    check_oracle(arguments, has_key(key, start))

    records = Records(record, actions=arguments["oracle"].samples_actions)
    plan = Plan(*step_bound(listed, began, 1), bool(rounds.ndim), bool(progress))
    last = MOST_STEPS if is_traced(listed) else int(np.max(np.asarray(listed), initial=0))
    choices = Choices.of(arguments, lazy, alternate, derivative, last)
    values, end = map_members(run_member, **arguments, records=records, choices=choices, plan=plan)
    return finish(rounds, values, end, records, arguments, "play")


def play_arguments(
    game: AbstractGame,
    mirror: Any,
    step_size: Any,
    oracle: Any,
    rule: Any,
    temperature: Option,
    discount: Option,
    magnet: Numbers | None,
) -> dict[str, Any]:
    """Check what is played, and how."""
    arguments = learner_arguments(game, mirror, temperature, discount, magnet)
    oracle, rule = as_oracle(oracle).for_game(game), as_rule(rule).for_players(game.space)
    rule.check(game, oracle)
    adaptive = isinstance(step_size, AdaptiveStep)
    step_size = (
        step_size.for_players(game.space)
        if adaptive
        else as_setting(step_size, "step_size", game.space)
    )
    return arguments | {"step_size": step_size, "oracle": oracle, "rule": rule}


def check_choices(rule: AbstractRule, alternate: bool, derivative: Derivative) -> None:
    """Raise for a way of playing that has no meaning."""
    if derivative not in (None, "expected", "path"):
        raise ValueError(f'`derivative` must be "expected" or "path", not {derivative!r:.80}.')
    if alternate and not rule.can_alternate:
        raise ValueError(
            f"{type(rule).__name__} cannot `alternate`: it foresees how all players move at once, "
            "and in a turn only one moves. Use `mj.rules.Optimistic()`, or `alternate=False`."
        )


def check_oracle(arguments: dict[str, Any], keyed: bool) -> None:
    """Raise if the oracle lacks a key, or if concrete numbers do not meet its demands."""
    oracle = arguments["oracle"]
    if oracle.is_random and not keyed:
        raise ValueError(
            f"The {type(oracle).__name__} oracle needs a key, such as `key=jax.random.key(0)`."
        )
    given = {"oracle": oracle, "mirror": arguments["mirror"], "space": arguments["game"].space}
    if type(oracle).demands is AbstractOracle.demands or is_traced(given):
        return
    if is_eager() or not has_functions(given):
        with eval_context():
            for message, holds in evaluate(first_demands, **given).items():
                if not np.all(holds):
                    raise ValueError(message)


def _as_rounds(rounds: Numbers) -> Int[Array, "..."]:
    """Rounds as integers; a traced value that is no round becomes -1, which fails its member."""
    xp = jnp if is_traced(rounds) else np
    refusal = ValueError(
        f"`rounds` must be whole numbers from 0 to {MOST_STEPS:,}. For "
        "log-spaced ones, use `np.geomspace(1, last, count).round()`."
    )
    try:
        array = xp.asarray(rounds)
        whole = (array == xp.floor(array)) & (array >= 0) & (array <= MOST_STEPS)
    except (TypeError, ValueError) as error:
        raise refusal from error
    if xp is np and not whole.all():
        raise refusal
    with jax.ensure_compile_time_eval():
        return jnp.asarray(xp.where(whole, array, -1).astype(np.int32))
