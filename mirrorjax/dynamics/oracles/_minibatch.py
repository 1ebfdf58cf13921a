"""Sampled data for the Gaussian GAN."""

from typing import Any, final

import jax.numpy as jnp

from mirrorjax.dynamics._schedules import decay_power, option
from mirrorjax.dynamics.oracles._base import AbstractOracle, Decay, Feedback, Query
from mirrorjax.games import AbstractGame, GaussianGan


@final
class Minibatch(AbstractOracle):
    """The gradients of `gaussian_gan` on `size` real and `size` generated points.

    Only the discriminator's gradient feels the sample, through the difference of two sample means.
    That is drawn directly, with its exact covariance `2 I / size`.
    """

    size: Any = option(sign="positive")

    def for_game(self, game: AbstractGame) -> AbstractOracle:
        if not isinstance(game, GaussianGan):
            raise ValueError(
                "Minibatch samples the data of `mj.games.gaussian_gan`. For another game, write a "
                "function `(game, strategy, key) -> estimate`."
            )
        return super().for_game(game)

    def respond(self, query: Query) -> Feedback:
        sampled = query.draws.normal(query.game.sizes[1:]).astype(query.strategy.dtype)
        error = jnp.sqrt(2 / self.size.at(query.time)) * jnp.concatenate(
            [jnp.zeros_like(sampled), sampled]
        )
        return Feedback(query.game.operator(query.strategy) + error, query.strategy)

    def decay(self, step_power: float) -> Decay:
        return Decay(noise=decay_power(self.size, "size")[1] / 2)
