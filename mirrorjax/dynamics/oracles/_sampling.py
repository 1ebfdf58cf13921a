"""Oracles that draw pure actions in a finite game."""

import abc
from collections.abc import Callable

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from mirrorjax.domains import Scalar, Vector
from mirrorjax.dynamics._random import CELLS, Draws
from mirrorjax.dynamics.oracles._base import AbstractOracle, Feedback, Query
from mirrorjax.games import AbstractFiniteGame, AbstractGame


class AbstractSampling(AbstractOracle):
    """Players draw from `distribution`, and `observe` the outcome.

    A single population meets an independent member of itself, so there two actions are drawn.
    """

    @abc.abstractmethod
    def observe(self, query: Query, chances: Vector, own: Vector, others: Vector) -> Vector:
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
        actions = _draw(game, lax.stop_gradient(chances), query.draws)
        return self.respond_to(query, chances, actions)

    def respond_to(self, query: Query, chances: Vector, actions: Int[Array, "draws N"]) -> Feedback:
        """The feedback when `actions` are drawn."""
        own, others = (_pure(query.game, actions[draw], chances) for draw in (0, -1))
        # A draw must not hide that the strategies have failed.
        estimate = self.observe(query, chances, own, others) + 0 * chances
        log_probability = jnp.log(probabilities_of(query.game, chances, actions)).sum()
        return Feedback(estimate, chances, actions[0], log_probability=log_probability)


def draws_per_player(game: AbstractGame) -> int:
    """Two where a population plays itself, else one."""
    return 2 if getattr(game, "plays_itself", False) else 1


def probabilities_of(
    game: AbstractGame, chances: Vector, actions: Int[Array, "draws N"]
) -> Float[Array, "draws N"]:
    """The probability of each of `actions`."""
    drawn = [chances * _pure(game, row, chances) for row in actions]
    return jnp.stack([game.space.per_player(lambda _, part: part.sum(), row) for row in drawn])


def _pure(game: AbstractGame, actions: Int[Array, " N"], like: Vector) -> Vector:
    """The profile in which each player takes its action for certain."""
    layout = game.space.layout
    blocks = list(zip(game.space.blocks, layout.by_group(actions), strict=True))
    return layout.per_coordinate(
        lambda own: (jnp.arange(own[0].size) == own[1]).astype(like.dtype), blocks
    )


def _draw(game: AbstractGame, chances: Vector, draws: Draws) -> Int[Array, "draws N"]:
    """Invert each player's distribution function, to a resolution of 1e-14 in either precision.

    A float32 uniform decides nearly every draw. One that falls near an edge gets more digits.
    """
    layout, shape = game.space.layout, (draws_per_player(game), len(game.sizes))

    def each(fn: Callable[..., Array], *uniforms: Array) -> Array:
        rows = jnp.stack(uniforms, -1).astype(chances.dtype)
        per_player = [
            layout.per_player(lambda own, part: fn(part, *own), layout.by_group(row), chances)
            for row in rows
        ]
        return jnp.stack(per_player)

    coarse = draws.uniform(shape)
    actions = each(_action, coarse)
    return lax.cond(
        each(_is_near_edge, coarse).any(),
        lambda: each(_exact_action, coarse, draws.refined().uniform(shape)),
        lambda: actions,
    )


def _edges(chances: Vector, uniform: Scalar) -> Vector:
    """Where each action but the last ends, counted from `uniform`."""
    cumulative = jnp.cumsum(chances)
    return cumulative[:-1] - uniform * cumulative[-1]


def _action(chances: Vector, uniform: Scalar) -> Int[Array, ""]:
    return jnp.sum(_edges(chances, uniform) <= 0, dtype=jnp.int32)


def _is_near_edge(chances: Vector, uniform: Scalar) -> Bool[Array, ""]:
    rounding = 1 / CELLS + len(chances) * jnp.finfo(chances.dtype).eps
    return (jnp.abs(_edges(chances, uniform)) <= rounding).any()


def _exact_action(chances: Vector, coarse: Scalar, fine: Scalar) -> Int[Array, ""]:
    """`fine` is the place within the cell of `coarse`. Sums of whole cells have no rounding."""
    cells = jnp.floor(chances * CELLS)
    whole, parts = jnp.cumsum(cells), jnp.cumsum(chances * CELLS - cells)
    surplus = (whole[-1] - CELLS) + parts[-1]  # of the sum over 1, which stretches the uniform
    passed = parts - (fine + coarse * surplus) <= jnp.floor(coarse * CELLS) - whole
    some_left = (whole < whole[-1]) | (parts < parts[-1])
    return jnp.sum(passed & some_left, dtype=jnp.int32)
