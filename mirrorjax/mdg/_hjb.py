"""The Hamilton-Jacobi-Bellman residual of a candidate value function, at one state."""

from collections.abc import Callable

import jax
import jax.numpy as jnp

from mirrorjax._linalg import matmul
from mirrorjax.domains import Scalar, Vector
from mirrorjax.games import own_costs
from mirrorjax.mdg._member import Member, PerPlayerValues, Value, ownership
from mirrorjax.mirrors import Geometry


def hjb_residual(member: Member, t: Scalar, scores: Vector, value: Value | None) -> PerPlayerValues:
    """The residual of `W = value`, with each player's control at its minimiser.

    Minimising over the control undoes the conjugate in the stage cost. With
    `z_i = ybar_i + grad_i W_i`, the minimiser is `g_i = -grad_i psi_i(z_i, y_-i)`, which leaves

        dW_i/dt + psi_i(y) - psi_i(z_i, y_-i) + sum_{j != i} <grad_j W_i, g_j> + tr(S Hess W_i) / 2.
    """
    game, geometry, equilibrium = member.game, member.geometry, member.equilibrium
    owns = ownership(game.sizes)
    ageing, slopes = jax.jacrev(member.value, argnums=(0, 1))(t, scores, value)
    strategy = geometry.choice(scores)
    aim = equilibrium + jnp.where(owns, slopes, 0).sum(0)
    feasible_aim = game.space.project(aim)

    aimed_costs, pull_back = jax.vjp(lambda z: game.unilateral_costs(z, strategy), feasible_aim)
    [gradient] = pull_back(jnp.ones_like(aimed_costs))
    residual = (
        ageing
        + own_costs(game, strategy)
        - aimed_costs
        - matmul(jnp.where(owns, 0, slopes), gradient)
    )
    if member.eps is not None:
        curvature = _curvature(lambda x: member.value(t, x, value), geometry, scores)
        residual = residual + member.eps * curvature

    rounding = jnp.finfo(scores.dtype).eps ** 0.5 * (1 + jnp.abs(aim) + jnp.abs(equilibrium))
    outside = (owns & (jnp.abs(aim - feasible_aim) > rounding)).any(1)
    return jnp.where(outside, -jnp.inf, residual)


def _curvature(
    value: Callable[[Vector], PerPlayerValues], geometry: Geometry, score: Vector
) -> PerPlayerValues:
    """`tr(H^-1 Hess W_i)`, as second derivatives along the columns of a square root of `H^-1`."""

    def along(unit: Vector) -> PerPlayerValues:
        direction = geometry.noise(score, unit)
        return jax.jvp(lambda x: jax.jvp(value, (x,), (direction,))[1], (score,), (direction,))[1]

    return jax.vmap(along)(jnp.eye(len(score), dtype=score.dtype)).sum(0)
