"""Zero-sum games by the simplex method, which needs about as many pivots as there are actions."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from mirrorjax.domains import Vector


class _Tableau(NamedTuple):
    """Tucker's tableau: the last column is the right-hand side, the last row the objective."""

    table: Float[Array, "rows+1 columns+1"]
    basic: Int[Array, " rows+1"]  # the action, numbered as in a profile, at each row
    idle: Int[Array, " columns+1"]
    pivots: Array


def minimax(payoffs: Float[Array, "rows columns"]) -> Vector:
    """An equilibrium profile, unless degenerate pivots cycle; the caller checks it.

    With `A` the payoffs scaled into [1, 2], it maximises `sum(w)` subject to `A w <= 1, w >= 0`.
    """
    rows, columns = payoffs.shape
    small = 100 * jnp.finfo(payoffs.dtype).eps
    spread = payoffs.max() - payoffs.min()
    table = 1 + (payoffs - payoffs.min()) / jnp.where(spread > 0, spread, 1)
    table = jnp.pad(table, ((0, 1), (0, 1)), constant_values=((0, -1), (0, 1))).at[-1, -1].set(0)

    def pivot(now: _Tableau) -> _Tableau:
        table, costs = now.table, now.table[-1]
        steepness = costs / jnp.sqrt(1 + jnp.square(table[:-1]).sum(0))
        enters = _least(jnp.where(costs < -small, steepness, jnp.inf)[:-1])
        column = jnp.where(enters, table, 0).sum(1)
        # The margin breaks ties toward large pivots.
        leaves = _least(jnp.where(column > small, (table[:, -1] + small) / column, jnp.inf)[:-1])
        entry = jnp.where(leaves, column, 0).sum()
        row = jnp.where(enters, 1, jnp.where(leaves[:, None], table, 0).sum(0)) / entry
        others = jnp.where(enters, 0, table) - column[:, None] * row
        return _Tableau(
            jnp.where(leaves[:, None], row, others),
            jnp.where(leaves, jnp.where(enters, now.idle, 0).max(), now.basic),
            jnp.where(enters, jnp.where(leaves, now.basic, 0).max(), now.idle),
            now.pivots + 1,
        )

    last = lax.while_loop(
        lambda now: jnp.any(now.table[-1, :-1] < -small) & (now.pivots < 20 * (rows + columns)),
        pivot,
        _Tableau(table, jnp.arange(rows + 1), rows + jnp.arange(columns + 1), jnp.int32(0)),
    )
    row = _placed(last.table[-1, :-1], last.idle[:-1], jnp.arange(rows))
    column = _placed(last.table[:-1, -1], last.basic[:-1], rows + jnp.arange(columns))
    return jnp.concatenate([row, column])


def _least(values: Vector) -> Bool[Array, " n+1"]:
    """Marks the first least entry, and leaves room for the tableau's border."""
    index = jnp.arange(values.size + 1)
    return index == jnp.argmin(values)


def _placed(weights: Vector, labels: Array, actions: Array) -> Vector:
    strategy = jnp.where(actions[:, None] == labels, jnp.maximum(weights, 0), 0).sum(1)
    return strategy / strategy.sum()
