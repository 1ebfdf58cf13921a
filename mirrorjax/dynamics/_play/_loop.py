"""A learner as a pure `init` and `step`, for use in a loop of one's own."""

from collections.abc import Callable
from typing import Any, final

import equinox as eqx
from jaxtyping import Array, Float, Int, PRNGKeyArray

from mirrorjax._arrays import Numbers
from mirrorjax.batching import Leading, map_members
from mirrorjax.domains import PerPlayer
from mirrorjax.dynamics._arguments import with_start
from mirrorjax.dynamics._driver import MOST_STEPS, Walk, observe, report_failures
from mirrorjax.dynamics._likelihood import Derivative
from mirrorjax.dynamics._play._api import EXACT, PLAIN, check_choices, check_oracle, play_arguments
from mirrorjax.dynamics._play._member import begin_member
from mirrorjax.dynamics._play._rounds import Choices, Rounds
from mirrorjax.dynamics._play._step_size import AdaptiveStep
from mirrorjax.dynamics._records import Records
from mirrorjax.dynamics._run import AbstractEnded, End
from mirrorjax.dynamics._schedules import Option
from mirrorjax.dynamics._start import Scores
from mirrorjax.dynamics.oracles._base import AbstractOracle
from mirrorjax.dynamics.rules._base import AbstractRule
from mirrorjax.games import AbstractGame, as_game
from mirrorjax.mirrors import AbstractMirror


@final
class LearnerState(AbstractEnded):
    """A batch of learners between two rounds. A failed member's strategy and score are NaN."""

    strategy: Float[Array, "*batch n"]
    score: Float[Array, "*batch n"]
    end: End

    @property
    def round(self) -> Int[Array, "*batch"]:
        """The number of updates so far."""
        return self.end.stepper.round


@final
class OnlineLearner(eqx.Module):
    """Built by `learner`."""

    arguments: dict[str, Any]
    lazy: bool = eqx.field(static=True)
    alternate: bool = eqx.field(static=True)
    derivative: Derivative = eqx.field(static=True)

    __getattribute__ = object.__getattribute__  # so that `jax.jit(learner.step)` can hash it

    def init(
        self, start: Numbers | Scores | None = None, key: PRNGKeyArray | None = None
    ) -> LearnerState:
        """The state in round 0. It holds the random stream, so `step` needs no key."""
        arguments = with_start(self.arguments, start, key)
        check_oracle(arguments, key is not None)
        state = self._run(_begin, arguments)
        report_failures(state.end.status, arguments, "init", stacklevel=3)
        return state

    def step(self, state: LearnerState, game: AbstractGame | None = None) -> LearnerState:
        """The state after one more update: in `game` if given, say with a new batch of data."""
        arguments = self.arguments | {
            "start": Leading(state.end, state.end.status.ndim),
            "key": None,
        }
        if game is not None:
            if as_game(game).sizes != self.arguments["game"].sizes:
                raise ValueError(
                    f"`game` has sizes {game.sizes}, but the learner's are "
                    f"{self.arguments['game'].sizes}."
                )
            arguments["game"] = game
        return self._run(_advance, arguments)

    def _run(self, member: Callable[..., LearnerState], arguments: dict[str, Any]) -> LearnerState:
        choices = Choices.of(arguments, self.lazy, self.alternate, self.derivative, MOST_STEPS)
        return map_members(
            member, **arguments, records=Records(None), choices=choices, differentiable=False
        )


def learner(
    game: AbstractGame,
    mirror: AbstractMirror | PerPlayer,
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
) -> OnlineLearner:
    """The learner of `play`, as pure functions: `init` and `k` steps give its round `k`.

    Its arguments are those of `play` with the same names.

    >>> import mirrorjax as mj
    >>> hedge = mj.learner(mj.games.matching_pennies(), mj.Entropy(), step_size=0.1)
    >>> int(hedge.step(hedge.init([0.8, 0.2, 0.5, 0.5])).round)
    1
    """
    arguments = play_arguments(game, mirror, step_size, oracle, rule, temperature, discount, magnet)
    check_choices(arguments["rule"], alternate, derivative)
    return OnlineLearner(arguments, bool(lazy), bool(alternate), derivative)


def _begin(**arguments: Any) -> LearnerState:
    rounds, walk = begin_member(**arguments)
    return _state(rounds, walk)


def _advance(**arguments: Any) -> LearnerState:
    rounds, walk = begin_member(**arguments)
    return _state(rounds, rounds.step(walk, walk.cursor.round + 1))


def _state(rounds: Rounds, walk: Walk) -> LearnerState:
    state = rounds.state(walk.point, walk.cursor)
    values, status = observe(rounds.records, state, walk.point, walk.status)
    end = End(walk.point._replace(score=state.score), status, rounds.stream, walk.cursor)
    return LearnerState(strategy=values["strategies"], score=values["scores"], end=end)
