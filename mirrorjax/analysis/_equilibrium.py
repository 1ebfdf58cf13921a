"""Equilibria of monotone games."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from mirrorjax._arrays import cast_floats, common_float
from mirrorjax._linalg import solve_general
from mirrorjax.batching import evaluate
from mirrorjax.domains import AbstractDomain, Space, Vector, solve_inequality
from mirrorjax.games import AbstractGame, residual

MOST_COORDINATES = 2000
"""The solver is dense: its time grows as the cube of the profile's size."""


def find_equilibrium(game: AbstractGame) -> Float[Array, "... n"]:
    """An equilibrium of each game, with implicit derivatives; NaN unless its residual confirms it.

    An interior-point method is used, which is meant for monotone games and often serves others.
    """
    if sum(game.sizes) > MOST_COORDINATES:
        raise ValueError(
            f"An equilibrium is found only for up to {MOST_COORDINATES:,} coordinates, and this "
            f"game has {sum(game.sizes):,}. Give it as `equilibrium`."
        )
    return evaluate(_solve, game=game)


def _solve(game: AbstractGame) -> Vector:
    dtype = common_float(game)
    game = cast_floats(game, dtype)
    strategy = solve_inequality(game.operator, _Product(game.space), dtype, solve_general)
    size = 1 + jnp.linalg.norm(strategy) + jnp.linalg.norm(game.operator(strategy))
    confirmed = residual(game, strategy) <= jnp.finfo(dtype).eps ** 0.64 * size  # 1e-10 in float64
    return strategy * jnp.where(confirmed & (game.marker == 0), 1, jnp.nan)


class _Product(NamedTuple):
    """All players' domains as one region."""

    space: Space

    @property
    def bounded(self) -> bool:
        return any(block.bounded for block in self.space.blocks)

    def interior(self) -> Vector:
        return self.space.per_coordinate(lambda domain: domain.interior())

    def slack(self, point: Vector) -> Vector:
        return self._join(lambda domain, part: domain.slack(part), point)

    def excess(self, point: Vector) -> Vector:
        return self._join(lambda domain, part: domain.excess(part), point)

    def _join(
        self, constraints: Callable[[AbstractDomain, Vector], Vector], point: Vector
    ) -> Vector:
        parts = zip(self.space.blocks, self.space.layout.gather(point), strict=True)
        return jnp.concatenate(
            [jax.vmap(constraints)(block, part).ravel() for block, part in parts]
        )
