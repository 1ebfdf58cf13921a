"""What every rule provides."""

import abc
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

from jaxtyping import Array, Bool

from mirrorjax.domains import Scalar, Vector
from mirrorjax.dynamics._schedules import AbstractOptioned
from mirrorjax.dynamics.oracles._base import AbstractOracle, Feedback
from mirrorjax.games import AbstractGame


class Turn(NamedTuple):
    """What one member's rule has to work with."""

    score: Vector
    step_size: Array  # a number, or one for each coordinate
    ask: Callable[[Vector, int], tuple[Vector, Feedback]]
    """The signal `G` at a score, and the feedback behind it.

    Each numbered query has its own draws.
    """
    last_signal: Vector | None
    recentre: Callable[[Vector], Vector]
    time: Scalar  # the round, as options take it


class Move(NamedTuple):
    """A rule's decision."""

    change: Vector  # of the score
    signal: Vector
    surprise: Vector  # the part of the signal that the rule did not foresee
    feedback: tuple[Feedback, ...]  # of each query in order; the last is what was played
    solved: Bool[Array, ""] | bool = True


class AbstractRule(AbstractOptioned):
    """A pure function from a `Turn` to a `Move`."""

    queries: ClassVar[int] = 1
    remembers_signal: ClassVar[bool] = False
    looks_ahead: ClassVar[bool] = True
    """Whether its signal is taken a step away from the strategy, which is a bias of that order."""

    @property
    def can_alternate(self) -> bool:
        """Whether a player has one standing strategy for the others to meet: where she asks."""
        return self.queries == 1

    @abc.abstractmethod
    def move(self, turn: Turn) -> Move:
        """Take one turn."""

    def check(self, game: AbstractGame, oracle: AbstractOracle) -> None:
        """Raise if the rule cannot be followed with this feedback."""


def as_rule(rule: Any) -> AbstractRule:
    """Check the `rule` argument."""
    if not isinstance(rule, AbstractRule):
        raise ValueError(
            "`rule` must be one from `mj.rules`, such as `mj.rules.Optimistic()`, not "
            f"{rule!r:.80}."
        )
    return rule
