"""Payoff vectors against realised actions."""

from typing import final

from mirrorjax.domains import Vector
from mirrorjax.dynamics.oracles._base import Decay, Query
from mirrorjax.dynamics.oracles._sampling import AbstractSampling


@final
class PureActions(AbstractSampling):
    """Players draw actions, and see what each of theirs would have paid.

    With entropy, this is Hedge.
    """

    @property
    def ignores_constants(self) -> bool:
        return True

    def observe(self, query: Query, chances: Vector, own: Vector, others: Vector) -> Vector:
        return query.game.operator(others)

    def decay(self, step_power: float) -> Decay:
        return Decay(noise=0)
