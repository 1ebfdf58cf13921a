"""The linear-quadratic form of an affine game, and its coupled Riccati equations.

Everything is written in `z = (x, 1)`, so that one matrix holds a quadratic, a linear and a constant
term, and the three Riccati equations become one.
"""

from typing import Any, final

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from mirrorjax._arrays import (
    Numbers,
    as_float,
    check_axes,
    require,
    require_finite,
    require_nonnegative,
)
from mirrorjax._degree import degree
from mirrorjax._linalg import Matrix, cholesky, matmul, solve_definite
from mirrorjax.batching import AbstractBatched, evaluate, leading, void_if_invalid
from mirrorjax.domains import AbstractUnconstrained, Reals, Vector
from mirrorjax.dynamics import Scores, flow
from mirrorjax.games import variational
from mirrorjax.mdg._member import Member, on_members, ownership
from mirrorjax.mdg._rollout import tolerances, where_valid
from mirrorjax.mirrors import Euclidean

Forms = Float[Array, "N m m"]


@final
class RiccatiSolution(AbstractBatched):
    """The feedback equilibrium at one time: control `-gain @ z`, and value `z' forms[i] z / 2`."""

    marker: Array
    gain: Float[Array, "*batch n m"]
    forms: Float[Array, "*batch N m m"]

    def policy(self, scores: Numbers) -> Float[Array, "... n"]:
        """The equilibrium control."""
        return -matmul(self.gain, self._extend(scores)[..., None])[..., 0]

    def value(self, scores: Numbers) -> Float[Array, "... N"]:
        """Each player's expected cost from here."""
        z = self._extend(scores)[..., None, :]
        return (z * matmul(self.forms, z[..., None])[..., 0]).sum(-1) / 2

    def _extend(self, scores: Numbers) -> Array:
        scores, size = as_float(scores, "scores"), self.gain.shape[-2]
        check_axes(scores, "scores", size, meaning=f"the profile's {size} entries")
        return jnp.concatenate([scores, jnp.ones_like(scores[..., :1])], axis=-1)


@final
class LinearQuadraticGame(AbstractBatched):
    """`dx = u dt + sigma dW`, with `sigma sigma' = covariance`. With `z = (x, 1)`, player `i` pays

        z' state_weight[i] z / 2 + z' cross_weight[:, own] u_i
            + u_i' control_weight[own, own] u_i / 2

    on the way, where `own` is its coordinates, and `z' terminal_weight[i] z / 2` at the end.
    """

    marker: Array
    state_weight: Float[Array, "*batch N m m"]
    cross_weight: Float[Array, "*batch m n"]
    control_weight: Float[Array, "*batch n n"]
    terminal_weight: Float[Array, "*batch N m m"]
    covariance: Float[Array, "*batch n n"]
    horizon: Float[Array, "*batch"]
    sizes: tuple[int, ...] = eqx.field(static=True)

    def solve(self, t: Numbers = 0.0, terminal_scale: Numbers = 1.0) -> RiccatiSolution:
        """Integrate the coupled Riccati equations back from the horizon to the time `t`.

        `terminal_scale` multiplies the terminal costs; at 1 the answer is mirror play. Axes of both
        are batch axes. A member whose equations blow up on the way is NaN.
        """
        t, scale = as_float(t, "t"), as_float(terminal_scale, "terminal_scale")
        require_finite(scale, "terminal_scale", 0)
        remaining = where_valid(self, self.horizon - t)
        require_nonnegative(remaining, "horizon - t")
        last = self.terminal_weight.reshape(*self.batch_shape, -1)
        run = flow(
            variational(_riccati, Reals(last.shape[-1]), params=self),
            Euclidean(),
            Scores(scale[..., None] * jnp.nan_to_num(last)),
            remaining[..., None],
            record=["scores"],
            **tolerances(self),
        )
        return evaluate(_solution, game=self, flat=leading(run.scores[..., 0, :], 1))


def _gain(game: LinearQuadraticGame, forms: Forms) -> Float[Array, "n m"]:
    own_rows = jnp.where(ownership(game.sizes)[..., None], forms[:, :-1], 0).sum(0)
    return solve_definite(game.control_weight, game.cross_weight.T + own_rows)


def _riccati(flat: Vector, game: LinearQuadraticGame) -> Vector:
    """The derivative of the forms in time. `flow` follows minus this, which is backward."""
    forms = flat.reshape(game.terminal_weight.shape)
    gain = _gain(game, forms)

    def rate(form: Matrix, weight: Matrix, owns: Array) -> Matrix:
        own = jnp.where(owns[:, None], gain, 0)
        half = matmul(game.cross_weight - matmul(own.T, game.control_weight) / 2, own)
        half = half + matmul(form[:, :-1], gain)
        return (half + half.T - weight).at[-1, -1].add(-(game.covariance * form[:-1, :-1]).sum())

    return jax.vmap(rate)(forms, game.state_weight, ownership(game.sizes)).ravel()


def _solution(game: LinearQuadraticGame, flat: Vector) -> RiccatiSolution:
    forms = flat.reshape(game.terminal_weight.shape)
    return RiccatiSolution(jnp.where(jnp.isnan(flat[0]), jnp.nan, 0), _gain(game, forms), forms)


def linear_quadratic(mdg: Any) -> LinearQuadraticGame:
    """See `MirrorDifferentialGame.linear_quadratic`."""
    if not all(isinstance(block, AbstractUnconstrained) for block in mdg.game.space.blocks):
        raise ValueError("The linear-quadratic form needs every player's domain to be `mj.Reals`.")
    *weights, failure = on_members(_weights, mdg)
    require(
        lambda _, failure, marker: (failure == 0) | (marker != 0),
        failure,
        mdg.marker,
        message="The linear-quadratic form needs each cost to be strictly convex in the player's "
        "own strategy. Otherwise some controls have infinite cost, which `mdg.cost` handles.",
    )
    state, cross, control, terminal, covariance = weights
    return LinearQuadraticGame(
        failure, state, cross, control, terminal, covariance, mdg.horizon, mdg.game.sizes
    )


def _weights(member: Member) -> tuple[Array, ...]:
    """The weights and the covariance, then a marker: NaN unless own costs are strictly convex."""
    origin, owns = jnp.zeros_like(member.equilibrium), ownership(member.game.sizes)
    regularizer = member.geometry.potential
    if degree(member.game.operator, origin) > 1 or degree(regularizer, origin) > 2:
        raise ValueError(
            "The linear-quadratic form needs an affine pseudogradient and quadratic mirror maps, "
            "written with sums and products alone."
        )
    eye = jnp.eye(len(origin), dtype=origin.dtype)
    metric, jacobian = jax.hessian(regularizer)(origin), jax.jacfwd(member.game.operator)(origin)
    # As matrices that multiply z: the strategy, its distance from the equilibrium, and F.
    strategy = solve_definite(metric, jnp.column_stack([eye, -jax.grad(regularizer)(origin)]))
    distance = strategy.at[:, -1].add(-member.equilibrium)
    gradient = matmul(jacobian, strategy).at[:, -1].add(member.game.operator(origin))

    curvature = jnp.where((owns[:, :, None] & owns[:, None]).any(0), jacobian + jacobian.T, 0) / 2
    pivots = jnp.square(jnp.diag(cholesky(curvature)))
    convex = (pivots > len(eye) * jnp.finfo(eye.dtype).eps * jnp.diag(curvature)).all()
    marker = jnp.where(convex, 0, jnp.nan).astype(eye.dtype)
    inverse = void_if_invalid(solve_definite(curvature, eye), marker)

    def own_forms(rows: Matrix, weight: Matrix) -> Forms:
        return matmul(rows.T, owns[..., None] * matmul(weight, rows))

    return (
        own_forms(gradient, inverse),
        matmul(gradient.T, inverse) - distance.T,
        inverse,
        own_forms(distance, metric),
        2 * (0 if member.eps is None else member.eps) * metric,
        marker,
    )
