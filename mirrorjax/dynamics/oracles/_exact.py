"""Full information."""

from typing import final

from mirrorjax.dynamics.oracles._base import AbstractOracle, Decay, Feedback, Query


@final
class Exact(AbstractOracle):
    """The pseudogradient itself: in a finite game, the costs against mixed strategies."""

    @property
    def is_random(self) -> bool:
        return False

    @property
    def ignores_constants(self) -> bool:
        return True

    def respond(self, query: Query) -> Feedback:
        return Feedback(query.game.operator(query.strategy), query.strategy)

    def decay(self, step_power: float) -> Decay:
        return Decay()
