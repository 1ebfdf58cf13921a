"""Payoff vectors against realised actions."""

from typing import final

from mirrorjax.domains import Vector
from mirrorjax.dynamics.oracles._base import Decay
from mirrorjax.dynamics.oracles._sampling import AbstractSampling
from mirrorjax.games import AbstractGame


@final
class PureActions(AbstractSampling):
    """Players draw actions, and see what each of theirs would have paid.

    With entropy, this is Hedge.
    """

    def observe(self, game: AbstractGame, chances: Vector, own: Vector, others: Vector) -> Vector:
        return game.operator(others)

    def decay(self, step_power: float) -> Decay:
        return Decay(noise=0)
