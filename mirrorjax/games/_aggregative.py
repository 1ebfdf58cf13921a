"""Games in which each player feels the others only through the total."""

from collections.abc import Callable
from typing import final

import equinox as eqx
import jax
import numpy as np
from jaxtyping import Array, Float, PyTree

from mirrorjax._arrays import as_params
from mirrorjax._functions import as_function, call, expect_shape
from mirrorjax.batching import assemble
from mirrorjax.domains import Domains, Scalar, Space, Vector, as_space
from mirrorjax.games._base import AbstractGame


def aggregative(cost: Callable[..., Scalar], domain: Domains, params: PyTree) -> AbstractGame:
    """The game in which player `i` minimises `cost(own, total, params_i)` over `domain`.

    `total` is the sum of all players' strategies, its own included. Each array in `params` has one
    row for each player. Time is linear in the number of players.
    """
    params = as_params(params)
    rows = {leaf.shape[:1] for leaf in jax.tree.leaves(params) if eqx.is_array(leaf)}
    if len(rows) != 1 or rows & {(), (0,)}:
        raise ValueError(
            "Every array in `params` must have one row for each player, but their leading axes are "
            f"{sorted(rows)}. Repeat a shared value, or close over it in `cost`."
        )
    space = as_space(domain, rows.pop()[0], "domain")
    if len(set(space.layout.sizes)) > 1:
        raise ValueError(
            "Every `domain` of an aggregative game must have the same size, since strategies are "
            "summed."
        )
    blank = np.zeros(space.layout.sizes[0])
    row = jax.tree.map(lambda x: np.zeros(x.shape[1:], x.dtype) if eqx.is_array(x) else x, params)
    function = as_function(cost, "cost", blank, blank, params=row)
    return AggregativeGame(*assemble(domain=space, cost=function, params=params))


@final
class AggregativeGame(AbstractGame):
    """Built by `aggregative`."""

    marker: Array
    space: Space
    cost: Callable[..., Scalar]
    params: PyTree

    def unilateral_costs(self, own: Vector, profile: Vector) -> Float[Array, " N"]:
        def cost(own: Vector, total: Vector, params: PyTree) -> Scalar:
            return expect_shape(call(self.cost, own, total, params=params), (), "cost")

        costs = eqx.filter_vmap(cost)(*with_totals(own, profile, len(self.sizes)), self.params)
        return costs.astype(profile.dtype)


def with_totals(
    own: Vector, profile: Vector, players: int
) -> tuple[Float[Array, "N m"], Float[Array, "N m"]]:
    """Each player's part of `own`, and the total if it alone moves there from `profile`."""
    own, profile = own.reshape(players, -1), profile.reshape(players, -1)
    return own, profile.sum(0) + (own - profile)
