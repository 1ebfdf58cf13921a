"""Payoff feedback in finite games."""

from typing import Any, final

import jax.numpy as jnp
from jaxtyping import Array, Bool

from mirrorjax.domains import Scalar, Space, Vector
from mirrorjax.dynamics._schedules import decay_power, option
from mirrorjax.dynamics.oracles._base import Decay, Query
from mirrorjax.dynamics.oracles._sampling import AbstractSampling
from mirrorjax.mirrors import Geometry

_UNEXPLORED = (
    "Bandit feedback is biased under a mirror map that reaches the boundary, since an action of "
    "chance zero is never seen. Give `exploration` above 0, or use a steep map such as Entropy."
)


@final
class Bandit(AbstractSampling):
    """Players see only their own realised payoff, and divide it by the chance of the action drawn.

    The estimate is `(baseline - payoff) / chance` for that action, and 0 for the others. With
    entropy and the largest payoff as the baseline, this is EXP3 on losses (Lattimore and
    Szepesvari, *Bandit Algorithms*, chapter 11), which no constant in the payoffs changes.

    >>> import jax, mirrorjax as mj
    >>> arms, exp3 = mj.games.normal_form([1, 0.2]), mj.oracles.Bandit(baseline=1)
    >>> key = jax.random.key(0)
    >>> run = mj.play(arms, mj.Entropy(), None, 500, step_size=0.05, oracle=exp3, key=key)
    >>> print(run.strategies.round(1))
    [1. 0.]

    Attributes:
        exploration: Players draw from `(1 - exploration) y + exploration / n`. Like `baseline`, it
            is a number, a schedule or a `PerPlayer`.
        baseline: The payoff that the realised one is compared with. It leaves the mean of an update
            as it is, and changes its variance.
    """

    exploration: Any = option(default=0.0)
    baseline: Any = option(default=0.0, sign="any")

    def distribution(self, query: Query) -> Vector:
        uniform = query.game.space.interior()
        share = self.exploration.at(query.time)
        return query.strategy + jnp.where(share <= 1, share, jnp.nan) * (uniform - query.strategy)

    def observe(self, query: Query, chances: Vector, own: Vector, others: Vector) -> Vector:
        def weigh(_: Any, losses: Vector, drawn: Vector, chances: Vector) -> Vector:
            return drawn * ((losses * drawn).sum() / (chances * drawn).sum())

        losses = query.game.operator(others) + self.baseline.at(query.time)
        return query.game.space.per_coordinate(weigh, losses, own, chances)

    def demands(self, space: Space, geometry: Geometry, time: Scalar) -> dict[str, Bool[Array, ""]]:
        exploration = self.exploration.at(time)
        steep = geometry.per_coordinate(lambda own: own.is_steep() | (own.domain.size == 1))
        return {
            "`exploration` is a share of play, so it must be at most 1.": jnp.all(exploration <= 1),
            _UNEXPLORED: jnp.all(steep | (exploration > 0)),
        }

    def decay(self, step_power: float) -> Decay:
        return exploring_decay(self.exploration, "exploration")


def exploring_decay(exploration: Any, name: str) -> Decay:
    """Exploring by `delta` leaves a bias of order `delta`, and noise of order `1 / delta`."""
    slowest, fastest = decay_power(exploration, name)
    return Decay(bias=slowest, noise=None if fastest == float("inf") else fastest)
