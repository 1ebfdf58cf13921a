"""A stochastic first-order oracle."""

from typing import Any, final

from mirrorjax.dynamics._schedules import decay_power, option
from mirrorjax.dynamics.oracles._base import AbstractOracle, Decay, Feedback, Query


@final
class Noisy(AbstractOracle):
    """`F(y) + bias + sigma xi`, with `xi` standard normal in every coordinate."""

    sigma: Any = option()
    bias: Any = option(default=0.0, sign="any")

    @property
    def ignores_constants(self) -> bool:
        return True

    def respond(self, query: Query) -> Feedback:
        strategy, time = query.strategy, query.time
        noise = self.sigma.at(time) * query.draws.normal(strategy.shape).astype(strategy.dtype)
        return Feedback(query.game.operator(strategy) + self.bias.at(time) + noise, strategy)

    def decay(self, step_power: float) -> Decay:
        return Decay(
            bias=decay_power(self.bias, "bias")[0], noise=-decay_power(self.sigma, "sigma")[0]
        )
