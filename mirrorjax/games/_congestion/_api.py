"""Congestion games on any set of resources."""

from typing import final

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array

from mirrorjax._arrays import Numbers, as_float, check_axes, require_finite, require_positive
from mirrorjax.batching import assemble, leading
from mirrorjax.domains import Scalar, Space, Vector
from mirrorjax.games._congestion._atomic import AtomicCongestionGame, seat_players
from mirrorjax.games._congestion._base import (
    AbstractCongestionGame,
    AbstractNonatomicGame,
    Loads,
    simplices,
)
from mirrorjax.games._congestion._incidence import Actions, Incidence, as_incidence
from mirrorjax.games._finite import Labels

_MOST_TERMS = 16


def congestion(
    actions: Actions,
    *,
    polynomial: Numbers | None = None,
    table: Numbers | None = None,
    masses: Numbers | None = None,
) -> AbstractCongestionGame:
    """Players choose sets of resources, and pay for each a cost that depends on its load.

    Args:
        actions: For each player its actions, each the index of a resource or a list of them.
        polynomial: `(..., resources, terms)`. At load `k`, resource `r` costs each user
            `polynomial[r, 0] + polynomial[r, 1] k + ...`, with up to 16 terms.
        table: `(..., resources, users)`, in place of `polynomial`. With `k` users, resource `r`
            costs each `table[r, k - 1]`.
        masses: `(..., players)`, or one number. Makes the game nonatomic: each player is a
            population, and a strategy spreads its mass over its actions. Without it the game is
            finite, and costs are exact expectations under mixed strategies.
    """
    if polynomial is not None and table is None:
        name, costs = "polynomial", as_float(polynomial, "polynomial")
    elif table is not None and polynomial is None and masses is None:
        name, costs = "table", as_float(table, "table")
    else:
        raise ValueError("Give either `polynomial` or, for a game without `masses`, `table`.")
    check_axes(costs, name, None, None, meaning="two axes, with one row for each resource")
    if table is None and costs.shape[-1] > _MOST_TERMS:
        raise ValueError(
            f"`polynomial` has {costs.shape[-1]} terms, and at most {_MOST_TERMS} are taken. If "
            "these are the costs at each load, give them as `table`."
        )
    incidence = as_incidence(actions, costs.shape[-2], "actions")
    if masses is None:
        return _atomic(incidence, name, costs)
    return _nonatomic(incidence, costs, as_float(masses, "masses"))


def _atomic(incidence: Incidence, name: str, costs: Array) -> AtomicCongestionGame:
    seats = seat_players(incidence)
    if name == "table" and costs.shape[-1] < (users := seats.resources // incidence.resources):
        raise ValueError(
            f"`table` gives costs for up to {costs.shape[-1]} users, but {users} players can meet "
            "on one resource. Add the missing columns."
        )
    marker, space, costs = assemble(
        require_finite(costs, name, 2), space=simplices(incidence.sizes), costs=leading(costs, 2)
    )
    return AtomicCongestionGame(
        marker=marker,
        space=space,
        polynomial=costs if name == "polynomial" else None,
        table=costs if name == "table" else None,
        labels=Labels(incidence.sizes, None, None),
        incidence=incidence,
        seats=seats,
    )


def _nonatomic(incidence: Incidence, polynomial: Array, masses: Array) -> "NonatomicCongestionGame":
    players = len(incidence.sizes)
    masses = masses if masses.ndim else masses * jnp.ones(players, masses.dtype)
    check_axes(masses, "masses", players, meaning=f"({players},), one for each population")
    positive = require_positive(masses, "masses")
    marker, space, polynomial = assemble(
        require_finite(polynomial, "polynomial", 2),
        positive is True or jnp.all(positive, -1),
        masses=simplices(incidence.sizes, masses),
        polynomial=leading(polynomial, 2),
    )
    return NonatomicCongestionGame(
        marker=marker, space=space, polynomial=polynomial, incidence=incidence
    )


@final
class NonatomicCongestionGame(AbstractNonatomicGame):
    """Built by `congestion` with `masses`."""

    marker: Array
    space: Space
    polynomial: Array
    incidence: Incidence = eqx.field(static=True)

    def resource_costs(self, loads: Loads) -> Loads:
        return jnp.polyval(self.polynomial.T[::-1], loads)

    def own_potential(self, profile: Vector) -> Scalar:
        loads, terms = self.incidence.loads(profile), self.polynomial.shape[-1]
        averaged = self.polynomial / jnp.arange(1, terms + 1, dtype=loads.dtype)
        return (loads * jnp.polyval(averaged.T[::-1], loads)).sum()
