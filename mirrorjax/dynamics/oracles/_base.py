"""What every oracle provides."""

import abc
import math
from collections.abc import Callable
from typing import Any, NamedTuple, final

import jax
from jaxtyping import Array, Bool, Int, PyTree

from mirrorjax._functions import as_function, call, expect_shape
from mirrorjax.domains import Scalar, Space, Vector
from mirrorjax.dynamics._random import Draws
from mirrorjax.dynamics._schedules import Options
from mirrorjax.games import AbstractGame
from mirrorjax.mirrors import Geometry


class Query(NamedTuple):
    """One member's question in one round."""

    game: AbstractGame
    strategy: Vector
    round: Int[Array, ""]
    time: Scalar  # the round, as options take it
    draws: Draws
    memory: PyTree = None


class Feedback(NamedTuple):
    """An `estimate` of F, the profile really `played`, and any sampled actions."""

    estimate: Vector
    played: Vector
    actions: Int[Array, " N"] | None = None
    memory: PyTree = None
    log_probability: Scalar | float = 0.0  # of the sampled actions
    signal: Vector | None = None  # what the players made of the estimate; `play` fills it in


class Decay(NamedTuple):
    """An oracle's bias is `O(k^-bias)`, and its noise `O(k^noise)`; None if that has no bound."""

    bias: float = math.inf
    noise: float | None = -math.inf


class AbstractOracle(Options):
    """A pure rule from a `Query` to `Feedback`.

    Its fields made by `option` are checked `Setting`s in a run.
    """

    @abc.abstractmethod
    def respond(self, query: Query) -> Feedback:
        """Answer one member."""

    @abc.abstractmethod
    def decay(self, step_power: float) -> Decay:
        """How its errors change with the round, when the step size falls with `step_power`."""

    @property
    def is_random(self) -> bool:
        """Whether it needs a key."""
        return True

    @property
    def samples_actions(self) -> bool:
        """Whether its estimate jumps as the strategy moves, since it draws pure actions."""
        return False

    @property
    def ignores_constants(self) -> bool:
        """Whether a constant in the payoffs only shifts its estimate, and so may be taken out."""
        return False

    def for_game(self, game: AbstractGame) -> "AbstractOracle":
        """Raise unless it suits `game`, and check its options against the players."""
        return self.for_players(game.space)

    def demands(self, space: Space, geometry: Geometry, time: Scalar) -> dict[str, Bool[Array, ""]]:
        """Conditions on one member's numbers, each under the error to raise if it fails."""
        return {}

    def remember(self, size: int, dtype: Any) -> PyTree:
        """Its memory before the first round: arrays whose last axis is the profile's."""
        return None


def as_oracle(oracle: Any) -> AbstractOracle:
    """Check the `oracle` argument."""
    if isinstance(oracle, AbstractOracle):
        return oracle
    if not callable(oracle) or isinstance(oracle, type):
        raise ValueError(
            "`oracle` must be one from `mj.oracles`, such as `mj.oracles.Bandit(0.05)`, or a "
            f"function `(game, strategy, key) -> estimate`, not {oracle!r:.80}."
        )
    return _Function(as_function(oracle, "oracle"))


@final
class _Function(AbstractOracle):
    function: Callable[..., Vector]

    @property
    def is_random(self) -> bool:
        return False  # not known until it asks for its key

    def respond(self, query: Query) -> Feedback:
        key = None if query.draws.stream is None else query.draws.key()
        try:
            estimate = call(self.function, query.game, query.strategy, key, params=None)
        except (TypeError, AttributeError) as error:
            if key is not None:
                raise
            # If the fault is not the missing key, this raises it again.
            self.function(query.game, query.strategy, jax.random.key(0))
            raise ValueError(
                "This `oracle` needs a key, such as `key=jax.random.key(0)`."
            ) from error
        estimate = expect_shape(estimate, query.strategy.shape, "oracle")
        return Feedback(estimate.astype(query.strategy.dtype), query.strategy)

    def decay(self, step_power: float) -> Decay:
        raise ValueError(
            "The errors of your own `oracle` are not known. Give `bias_power` and `noise_power`."
        )
