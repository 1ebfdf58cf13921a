"""Congestion among finitely many players, with exact expected costs.

The load on a resource is a sum of independent coins, one for each player who may use it. The
expectation of Rosenthal's potential is linear in each coin's chance, and its derivative in that
chance is the cost that the player expects there. So one pass over the coins and its transpose give
all expected costs.
"""

import collections
from typing import final

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from mirrorjax._linalg import matmul
from mirrorjax.domains import Scalar, Space, Vector
from mirrorjax.games._congestion._base import AbstractCongestionGame
from mirrorjax.games._congestion._incidence import Incidence
from mirrorjax.games._finite import AbstractFiniteGame, Labels


@final
class AtomicCongestionGame(AbstractCongestionGame, AbstractFiniteGame):
    """Built by `congestion`, from a `table` or else from a `polynomial`."""

    marker: Array
    space: Space
    polynomial: Array | None
    table: Array | None
    labels: Labels
    incidence: Incidence = eqx.field(static=True)
    seats: Incidence = eqx.field(static=True)

    def operator(self, profile: Vector) -> Vector:
        return jax.grad(self.own_potential)(profile)

    def own_potential(self, profile: Vector) -> Scalar:
        chances = self.seats.loads(profile).reshape(-1, self.incidence.resources)
        if self.polynomial is not None:
            # Newton's series: the potential at load k is the sum of weights[j] * (k choose j + 1).
            differences = _differences_of_powers(self.polynomial.shape[-1])[: len(chances)]
            weights = matmul(jnp.asarray(differences, profile.dtype), self.polynomial.T)
            absent = jnp.ones_like(chances)
        else:
            assert self.table is not None
            weights, absent = jnp.cumsum(self.table.T[: len(chances)], 0), 1 - chances
        return (weights * _expand(absent, chances, len(weights))[1:]).sum()


def seat_players(incidence: Incidence) -> Incidence:
    """Give each player who may use a resource its own seat there, in rows of one per resource."""
    taken, seated = collections.Counter[int](), []
    for own in incidence.actions:
        seated.append(
            tuple(tuple(r + incidence.resources * taken[r] for r in action) for action in own)
        )
        taken.update(set().union(*own))
    return Incidence(tuple(seated), incidence.resources * max(taken.values(), default=1))


def _expand(
    constant: Float[Array, "seats resources"], linear: Float[Array, "seats resources"], degree: int
) -> Float[Array, "terms resources"]:
    """The coefficients, up to `degree`, of the product over the seats of `constant + linear z`.

    For `1 - p + p z` they are the chances of each load k, and for `1 + p z` the means of
    `k choose j`, of which a polynomial needs only a few.
    """

    def multiply(product: Array, factor: tuple[Array, Array]) -> tuple[Array, None]:
        raised = jnp.concatenate([jnp.zeros_like(product[:1]), product[:-1]])
        return factor[0] * product + factor[1] * raised, None

    one = jnp.zeros((degree + 1, linear.shape[1]), linear.dtype).at[0].set(1)
    return jax.lax.scan(multiply, one, (constant, linear), unroll=len(linear) <= 4)[0]


def _differences_of_powers(terms: int) -> np.ndarray:
    """Entry `[j, d]` is the j-th forward difference of `k^d` at `k = 1`."""
    powers = np.array([[k**d for d in range(terms)] for k in range(1, terms + 1)], object)
    return np.array([np.diff(powers, j, axis=0)[0] for j in range(terms)], float)
