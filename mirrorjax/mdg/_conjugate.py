"""The conjugate of each player's cost, as what a control costs beyond mirror play."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from mirrorjax._degree import degree
from mirrorjax._linalg import Matrix, matmul, solve_definite
from mirrorjax.domains import (
    AbstractDomain,
    AbstractUnconstrained,
    Scalar,
    Vector,
    solve_inequality,
)
from mirrorjax.games import AbstractGame, own_costs

_UNROLLED_PIVOTS = 8


def excess_cost(game: AbstractGame, strategy: Vector, control: Vector) -> Float[Array, " N"]:
    """`psi_i(y) + psi_i*(-u_i | y_-i) + <u_i, y_i>`, which is nonnegative and may be infinite.

    That is the most that player `i` can take off `psi_i(z_i, y_-i) + <u_i, z_i>` by leaving `y_i`.
    In this form nothing cancels near mirror play. Each cost must be convex in `z_i`.
    """
    base, gradient = own_costs(game, strategy), game.operator(strategy)

    def total(own: Vector) -> Scalar:
        return (game.unilateral_costs(own, strategy) - base).sum()

    order = degree(total, strategy)
    size = jnp.abs(jnp.stack([control, gradient, strategy])).max()
    rounding = lax.stop_gradient(jnp.finfo(strategy.dtype).eps ** 0.75 * size)

    def own_excess(
        domain: AbstractDomain, index: Array, y: Vector, u: Vector, offset: Vector, *rows: Vector
    ) -> Scalar:
        if order <= 1:
            return _linear(domain, y, offset, rounding)
        if order == 2 and isinstance(domain, AbstractUnconstrained):
            return _quadratic(jnp.stack(rows[: domain.size]), offset, rounding)
        return _numerical(domain, lambda z: total(strategy.at[index].set(z)), y, u, size)

    rows = _own_hessians(total, strategy, game.sizes) if order == 2 else []
    return game.space.per_player(
        own_excess, jnp.arange(len(strategy)), strategy, control, control + gradient, *rows
    )


def _own_hessians(
    total: Callable[[Vector], Scalar], strategy: Vector, sizes: tuple[int, ...]
) -> Float[Array, "rows n"]:
    """Row `k` of every player's Hessian at once, since no term of `total` joins two players."""
    position = np.concatenate([np.arange(size) for size in sizes])
    units = jnp.asarray(np.arange(max(sizes))[:, None] == position, strategy.dtype)
    return jax.vmap(lambda unit: jax.jvp(jax.grad(total), (strategy,), (unit,))[1])(units)


def _linear(domain: AbstractDomain, y: Vector, offset: Vector, rounding: Scalar) -> Scalar:
    """`max <offset, y - z>` over the domain."""
    gain = -offset - domain.score_shift(-offset)
    if domain.bounded:
        return domain.support(gain) - (gain * y).sum()
    # The unbounded domains are cones: any gain that survives projection can be had for ever.
    return jnp.where(jnp.abs(domain.project(gain)).max() > rounding, jnp.inf, -(gain * y).sum())


def _quadratic(hessian: Matrix, offset: Vector, rounding: Scalar) -> Scalar:
    """`offset' hessian^-1 offset / 2`, by an elimination that allows for flat directions."""
    diagonal = jnp.abs(jnp.diag(hessian))
    tiny = 16 * len(offset) * jnp.finfo(offset.dtype).eps

    def eliminate(left: tuple[Matrix, Vector], unit: Vector) -> tuple[tuple, Scalar]:
        matrix, offset = left
        row = matmul(unit, matrix)
        pivot, slope, floor = ((x * unit).sum() for x in (row, offset, tiny * diagonal))
        curved = pivot > floor
        flat = (jnp.square(row) <= floor * diagonal).all() & (jnp.abs(slope) <= rounding)
        inverse = jnp.where(curved, 1 / jnp.where(curved, pivot, 1), 0)
        gain = jnp.where(curved | (flat & (pivot >= -floor)), inverse * slope**2 / 2, jnp.inf)
        gain = jnp.where(jnp.isnan(slope + pivot), jnp.nan, gain)
        return (matrix - inverse * jnp.outer(row, row), offset - inverse * slope * row), gain

    units = jnp.eye(len(offset), dtype=offset.dtype)
    return lax.scan(eliminate, (hessian, offset), units, unroll=_UNROLLED_PIVOTS)[1].sum()


def _numerical(
    domain: AbstractDomain, rise: Callable[[Vector], Scalar], y: Vector, u: Vector, size: Scalar
) -> Scalar:
    """`max -rise(z) - <u, z - y>` over the domain; NaN if it is not clearly finite or infinite.

    A very weak spring to `y` makes the maximiser exist. Where the maximum is finite, that changes
    it by the square of the stiffness. Where it is not, the spring is all that holds `z` back.
    """
    eps = jnp.finfo(y.dtype).eps
    stiffness = lax.stop_gradient(eps**0.75 * (1 + size) / (1 + jnp.square(y).max()))
    z = solve_inequality(
        lambda z: (jax.grad(rise)(z) + u) + stiffness * (z - y), domain, y.dtype, solve_definite
    )
    gain = -rise(z) - (u * (z - y)).sum()
    if domain.bounded:
        return gain
    held = stiffness * jnp.square(z - y).sum()
    settled = held <= eps**0.3 * jnp.abs(gain) + eps**0.5 * (1 + size)
    return jnp.where(~settled & (held > gain / 4), jnp.inf, gain * jnp.where(settled, 1, jnp.nan))
