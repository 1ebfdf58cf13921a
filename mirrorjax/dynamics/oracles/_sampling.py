"""Oracles that draw pure actions in a finite game."""

import abc

import jax.numpy as jnp
from jaxtyping import Array, Int

from mirrorjax.domains import AbstractDomain, Scalar, Vector
from mirrorjax.dynamics.oracles._base import AbstractOracle, Feedback, Query
from mirrorjax.games import AbstractFiniteGame, AbstractGame


class AbstractSampling(AbstractOracle):
    """Players draw from `distribution`, and `observe` the outcome.

    A single population meets an independent member of itself, so there two actions are drawn.
    """

    @abc.abstractmethod
    def observe(self, game: AbstractGame, chances: Vector, own: Vector, others: Vector) -> Vector:
        """The estimate when players draw the pure strategies `own`, and meet `others`."""

    def distribution(self, query: Query) -> Vector:
        """The mixed strategies that actions are drawn from."""
        return query.strategy

    @property
    def samples_actions(self) -> bool:
        return True

    def for_game(self, game: AbstractGame) -> AbstractOracle:
        if not isinstance(game, AbstractFiniteGame):
            raise ValueError(
                f"{type(self).__name__} draws pure actions, which only a finite game has. In a "
                "continuous game use `mj.oracles.OnePoint` for payoff feedback, or "
                "`mj.oracles.Noisy`."
            )
        return super().for_game(game)

    def respond(self, query: Query) -> Feedback:
        game, chances = query.game, self.distribution(query)
        shape = draws_per_player(game), len(game.sizes)
        uniforms = query.draws.uniform(shape).astype(chances.dtype)
        actions = jnp.stack([_draw(game, chances, uniform) for uniform in uniforms])
        return self.respond_to(game, chances, actions)

    def respond_to(
        self, game: AbstractGame, chances: Vector, actions: Int[Array, "draws N"]
    ) -> Feedback:
        """The feedback when `actions` are drawn."""
        estimate = self.observe(
            game, chances, pure(game, actions[0], chances), pure(game, actions[-1], chances)
        )
        # A draw must not hide that the strategies have failed.
        return Feedback(estimate + 0 * chances, chances, actions[0])


def draws_per_player(game: AbstractGame) -> int:
    """Two where a population plays itself, else one."""
    return 2 if getattr(game, "plays_itself", False) else 1


def pure(game: AbstractGame, actions: Int[Array, " N"], like: Vector) -> Vector:
    """The profile in which each player takes its action for certain."""
    layout = game.space.layout
    blocks = list(zip(game.space.blocks, layout.by_group(actions), strict=True))
    return layout.per_coordinate(
        lambda own: (jnp.arange(own[0].size) == own[1]).astype(like.dtype), blocks
    )


def _draw(game: AbstractGame, chances: Vector, uniforms: Array) -> Int[Array, " N"]:
    def draw(own: tuple[AbstractDomain, Scalar], chances: Vector) -> Array:
        # Scaled by the sum as rounded, an action of chance zero is never drawn.
        cumulative = jnp.cumsum(chances)
        return jnp.sum(cumulative[:-1] <= own[1] * cumulative[-1], dtype=jnp.int32)

    layout = game.space.layout
    return layout.per_player(
        draw, list(zip(game.space.blocks, layout.by_group(uniforms), strict=True)), chances
    )
