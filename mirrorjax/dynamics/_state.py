"""One member at one time, as records see it."""

import dataclasses
import functools
from collections.abc import Callable
from typing import NamedTuple, final

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int

from mirrorjax.domains import PerPlayer, Scalar, Vector
from mirrorjax.dynamics._learner import Learner
from mirrorjax.games import AbstractGame
from mirrorjax.mirrors import AbstractMirror, Mirrors, as_given


class Outcome(NamedTuple):
    """What is played from a state."""

    played: Vector
    gradient: Vector  # the true pseudogradient at `played`, up to a constant on each simplex
    weight: Array  # in the average: one number, or one for each coordinate
    actions: Int[Array, " N"] | None = None


@final
@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class State:
    """One member at one time, as users' records, predicates and noise functions see it.

    Attributes:
        time: The time, or the round.
        strategy: The flat strategy profile.
        score: The flat score profile; on a simplex, up to a constant for each player.
        game: The member's own game.
    """

    time: Scalar
    strategy: Vector
    score: Vector
    game: AbstractGame
    _mirrors: Mirrors

    @property
    def mirror(self) -> AbstractMirror | PerPlayer:
        """The mirror map, or one for each player."""
        return as_given(self._mirrors)


@final
class Snapshot:
    """One member at one time, with all that follows from its scores, computed on demand."""

    def __init__(
        self,
        learner: Learner,
        time: Scalar,
        score: Vector,
        play: Callable[[], Outcome] | None = None,
        limit: Callable[["Snapshot", Array], Vector] | None = None,
    ) -> None:
        self._learner, self._score, self._play, self._limit = learner, score, play, limit
        self._time, self.time = time, time.astype(score.dtype)
        self.game, self.levelled = learner.game, learner.levelled

    @functools.cached_property
    def strategy(self) -> Vector:
        """The flat strategy profile."""
        return self._learner.strategy(self._time, self._score)

    @property
    def score(self) -> Vector:
        """The flat score profile; on a simplex, up to a constant for each player."""
        return self._score + self._learner.pinned

    @functools.cached_property
    def public(self) -> State:
        """What a user's function is given."""
        return State(self.time, self.strategy, self.score, self.game, self._learner.mirrors)

    @functools.cached_property
    def outcome(self) -> Outcome:
        """What is played from here: in continuous time, the strategy itself."""
        if self._play is not None:
            return self._play()
        gradient = self.levelled.operator(self.strategy)
        return Outcome(self.strategy, gradient, jnp.ones(1, self.time.dtype))

    def weightless_average(self, where: Array) -> Vector:
        """The average at the places `where` nothing has weight yet.

        Its value is the strategy. Its derivative depends on how the weight vanishes.
        """
        return self.strategy if self._limit is None else self._limit(self, where)
