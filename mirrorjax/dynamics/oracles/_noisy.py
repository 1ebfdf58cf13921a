"""A stochastic first-order oracle."""

from typing import Any, final

from mirrorjax.dynamics._schedules import decay_power, option
from mirrorjax.dynamics.oracles._base import AbstractOracle, Decay, Feedback, Query


@final
class Noisy(AbstractOracle):
    """`F(y) + bias + sigma xi`, with `xi` standard normal in every coordinate."""

    sigma: Any = option()
    bias: Any = option(default=0.0, sign="any")

    def respond(self, query: Query) -> Feedback:
        noise = self.sigma.at(query.time) * query.draws.normal(query.strategy.shape).astype(
            query.strategy.dtype
        )
        return Feedback(
            query.game.operator(query.strategy) + self.bias.at(query.time) + noise, query.strategy
        )

    def decay(self, step_power: float) -> Decay:
        return Decay(
            bias=decay_power(self.bias, "bias")[0], noise=-decay_power(self.sigma, "sigma")[0]
        )
