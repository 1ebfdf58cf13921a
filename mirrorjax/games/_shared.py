"""Constraints that players share, priced by one more player."""

import dataclasses
from collections.abc import Callable
from typing import Self, final

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from mirrorjax._arrays import Numbers, as_float, check_axes, require_finite
from mirrorjax._functions import as_function, call, expect_shape
from mirrorjax._linalg import matmul
from mirrorjax.batching import assemble, leading
from mirrorjax.domains import Orthant, Space, Vector, as_space
from mirrorjax.games._affine import affine
from mirrorjax.games._base import AbstractGame, as_game


def shared_constraints(
    game: AbstractGame, usage: Numbers | Callable[[Vector], Vector], limits: Numbers
) -> AbstractGame:
    """`game` under `usage @ y <= limits`, or `usage(y) <= limits` for a convex function.

    A last player chooses a price `p >= 0` for each of the `limits` `(..., m)`. It earns
    `<p, usage - limits>`, which is added to every other player's cost and is zero at equilibrium.
    The equilibria are the variational ones, in which all players face the same prices. A monotone
    game stays monotone, though never strictly, so plain play may circle where optimistic converges.
    """
    size, limits = sum(as_game(game).sizes), as_float(limits, "limits")
    check_axes(limits, "limits", None, meaning="(constraints,); for one, write [limit]")
    count, checks = limits.shape[-1], [require_finite(limits, "limits", 1)]
    if callable(usage):
        given = as_function(usage, "usage", np.zeros(size))
    else:
        matrix = as_float(usage, "usage")
        meaning = f"({count}, {size}): a row for each limit, and a column for each coordinate"
        check_axes(matrix, "usage", count, size, meaning=meaning)
        checks.append(require_finite(matrix, "usage", 2))
        given = leading(matrix, 2)
    space = as_space([*game.domains, Orthant(count)])
    return PricedGame(
        *assemble(*checks, space=space, game=game, usage=given, limits=leading(limits, 1))
    )


def river_basin() -> AbstractGame:
    """Three firms on a river choose outputs, under pollution limits of 100 at two stations.

    The profile is the three outputs, then the two stations' prices.

    Source: Haurie and Krawczyk (1997); Krawczyk and Uryasev (2000).
    """
    intercept, slope = 3, 0.01
    unit_costs, crowding = np.array([0.1, 0.12, 0.15]), np.array([0.01, 0.05, 0.01])
    emissions = np.array([0.5, 0.25, 0.75])
    reaching_stations = np.array([[6.5, 5.0, 5.5], [4.583, 6.25, 3.75]])
    matrix = slope + np.diag(slope + 2 * crowding)
    firms = affine(matrix.tolist(), (unit_costs - intercept).tolist(), [Orthant(1)] * 3)
    return shared_constraints(firms, (reaching_stations * emissions).tolist(), [100, 100])


@final
class PricedGame(AbstractGame):
    """Built by `shared_constraints`."""

    marker: Array
    space: Space
    game: AbstractGame
    usage: Array | Callable[[Vector], Vector]
    limits: Array

    @property
    def has_costs(self) -> bool:
        return self.game.has_costs

    def unilateral_costs(self, own: Vector, profile: Vector) -> Float[Array, " N"]:
        (moved, own_prices), (y, prices) = self._parts(own), self._parts(profile)
        owner = np.repeat(np.arange(len(self.game.sizes)), self.game.sizes)

        def charge(player: Array) -> Array:
            return matmul(prices, self._overuse(jnp.where(player == owner, moved, y)))

        if callable(self.usage):
            charges = jax.vmap(charge)(jnp.arange(len(self.game.sizes)))
        else:
            changes = matmul(prices, self.usage) * (moved - y)
            charges = self.game.space.per_player(lambda _, part: part.sum(), changes)
            charges = charges + matmul(prices, self._overuse(y))
        costs = self.game.unilateral_costs(moved, y) + charges
        return jnp.append(costs, -matmul(own_prices, self._overuse(y)))

    def operator(self, profile: Vector) -> Vector:
        y, prices = self._parts(profile)
        overuse, pull_back = jax.vjp(self._overuse, y)
        return jnp.concatenate([self.game.operator(y) + pull_back(prices)[0], -overuse])

    def levelled(self) -> Self:
        return dataclasses.replace(self, game=self.game.levelled())

    def _parts(self, profile: Vector) -> list[Vector]:
        return jnp.split(profile, [sum(self.game.sizes)])

    def _overuse(self, y: Vector) -> Vector:
        if not callable(self.usage):
            return matmul(self.usage, y) - self.limits
        used = jnp.atleast_1d(call(self.usage, y, params=None))
        return expect_shape(used, self.limits.shape, "usage").astype(y.dtype) - self.limits
