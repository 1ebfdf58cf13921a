"""The differential game whose feedback equilibrium is mirror play."""

from collections.abc import Callable
from typing import Any, final

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from mirrorjax._arrays import (
    Numbers,
    as_float,
    cast_floats,
    common_float,
    is_traced,
    require,
    require_nonnegative,
)
from mirrorjax._functions import as_function, call, expect_shape
from mirrorjax.analysis import find_equilibrium
from mirrorjax.batching import AbstractBatched, assemble, evaluate, leading
from mirrorjax.domains import PerPlayer, Scalar, Vector, as_profile, check_inside, contains
from mirrorjax.games import AbstractGame, as_game
from mirrorjax.mdg._hjb import hjb_residual
from mirrorjax.mirrors import (
    AbstractMirror,
    Geometry,
    Mirrors,
    as_given,
    as_mirrors,
    check_hessian_noise,
)

Value = Callable[[Scalar, Vector], Float[Array, " N"]]


@final
class MirrorDifferentialGame(AbstractBatched):
    """Each player steers its score, `dx_i = u_i dt + sigma_i dW`, up to the time `horizon`.

    Player `i` pays `psi_i(y) + psi_i*(-u_i | y_-i) + <u_i, ybar_i>` on the way and `V_i(x)` at the
    end, where `ybar` is `equilibrium`: a strategy profile, found if not given. The noise is
    `mj.noise.Hessian(eps)`. Methods take scores `(..., n)`, and all leading axes broadcast.

    >>> import mirrorjax as mj
    >>> mdg = mj.MirrorDifferentialGame(mj.games.cournot([10], [[1], [2]]), mj.Euclidean(), horizon=1)
    >>> bool(abs(mdg.hjb_residual(0.0, [1.0, 4.0])).max() < 1e-4)
    True

    Source: Pan, Li and Zhu, "On the Variational Interpretation of Mirror Play in Monotone Games".
    """

    marker: Array
    game: AbstractGame
    mirrors: Mirrors
    horizon: Array
    equilibrium: Array
    noise_level: Array | None  # None without noise, which non-steep maps could not take

    def __init__(
        self,
        game: AbstractGame,
        mirror: AbstractMirror | PerPlayer,
        horizon: Numbers,
        equilibrium: Numbers | None = None,
        eps: Numbers = 0.0,
    ) -> None:
        space = as_game(game).space
        mirrors, horizon, eps = (
            as_mirrors(mirror, space),
            as_float(horizon, "horizon"),
            as_float(eps, "eps"),
        )
        checks = [require_nonnegative(horizon, "horizon"), require_nonnegative(eps, "eps")]
        noisy = is_traced(eps) or eps.ndim > 0 or np.asarray(eps) > 0
        if noisy:
            check_hessian_noise(mirrors, space)
        if equilibrium is None:
            equilibrium = find_equilibrium(game)
            if not game.batch_shape:
                message = "No equilibrium was found; the game may have none, or not be monotone. Give `equilibrium`."
                require(lambda xp, y: xp.isfinite(y), equilibrium, message=message)
        else:
            equilibrium = as_profile(equilibrium, space, "equilibrium")
            check_inside(space, equilibrium, "equilibrium")
        if is_traced((space, equilibrium)):
            checks.append(contains(jnp, space, equilibrium))
        self.marker, self.game, self.mirrors, self.horizon, self.equilibrium, self.noise_level = (
            assemble(
                *checks,
                game=game,
                mirror=mirrors,
                horizon=leading(horizon),
                equilibrium=leading(equilibrium, 1),
                eps=leading(eps) if noisy else None,
            )
        )

    @property
    def mirror(self) -> AbstractMirror | PerPlayer:
        """The mirror map, or one for each player."""
        return as_given(self.mirrors)

    @property
    def eps(self) -> Array:
        """The noise level."""
        return jnp.zeros_like(self.horizon) if self.noise_level is None else self.noise_level

    def lyapunov(self, scores: Numbers) -> Float[Array, "... N"]:
        """`V_i(x)`: each player's Fenchel coupling of the equilibrium with its score."""
        return self._evaluate(_lyapunov, 0, scores)

    def value(self, t: Numbers, scores: Numbers) -> Float[Array, "... N"]:
        """`V_i(x) + eps dim_i (horizon - t)`, which solves the HJB equation.

        With noise under a steep map it is only an upper bound on the expected cost of mirror play.
        """
        return self._evaluate(_value, t, scores)

    def policy(self, t: Numbers, scores: Numbers) -> Float[Array, "... n"]:
        """Mirror play: `-F(Q(x))`."""
        return self._evaluate(_policy, t, scores)

    def hjb_residual(
        self, t: Numbers, scores: Numbers, value: Value | None = None
    ) -> Float[Array, "... N"]:
        """Each player's residual in the Hamilton-Jacobi-Bellman equation, by automatic differentiation.

        `value` is any pure candidate `(t, scores) -> (N,)` for one state; by default `self.value`.
        The residual is `-inf` where the candidate's slope lets a player gain without bound.
        """
        return self._evaluate(
            _residual, t, scores, value=None if value is None else as_function(value, "value")
        )

    def _evaluate(
        self, formula: Callable[..., Array], t: Numbers, scores: Numbers, **rest: Any
    ) -> Array:
        t, scores = as_float(t, "t"), as_profile(scores, self.game.space, "scores")
        return evaluate(
            _on_member, formula=formula, mdg=self, t=leading(t), scores=leading(scores, 1), **rest
        )


def _on_member(
    formula: Callable[..., Array],
    mdg: MirrorDifferentialGame,
    t: Scalar,
    scores: Vector,
    **rest: Any,
) -> Array:
    mdg, t, scores = cast_floats((mdg, t, scores), common_float((mdg, scores)))
    return formula(mdg, Geometry(mdg.mirrors, mdg.game.space), t, scores, **rest) * (1 + mdg.marker)


def _lyapunov(mdg: MirrorDifferentialGame, geometry: Geometry, t: Scalar, score: Vector) -> Array:
    return geometry.coupling(mdg.equilibrium, score)


def _value(mdg: MirrorDifferentialGame, geometry: Geometry, t: Scalar, score: Vector) -> Array:
    dimensions = mdg.game.space.per_player(lambda domain: jnp.asarray(domain.dimension, t.dtype))
    return geometry.coupling(mdg.equilibrium, score) + mdg.eps * dimensions * (mdg.horizon - t)


def _policy(mdg: MirrorDifferentialGame, geometry: Geometry, t: Scalar, score: Vector) -> Vector:
    return -mdg.game.operator(geometry.choice(score))


def _residual(
    mdg: MirrorDifferentialGame, geometry: Geometry, t: Scalar, score: Vector, value: Value | None
) -> Array:
    def candidate(t: Scalar, score: Vector) -> Array:
        if value is None:
            return _value(mdg, geometry, t, score)
        return expect_shape(call(value, t, score, params=None), (len(mdg.game.sizes),), "value")

    return hjb_residual(candidate, mdg.game, geometry, mdg.equilibrium, mdg.noise_level, t, score)
