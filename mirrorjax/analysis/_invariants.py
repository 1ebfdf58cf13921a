"""What the flow conserves in zero-sum games."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from mirrorjax._arrays import Numbers, cast_floats, common_float, promoted
from mirrorjax._linalg import cholesky, matmul
from mirrorjax.analysis._dynamics import Constant, check_constant
from mirrorjax.analysis._face import as_point
from mirrorjax.analysis._solve import find_equilibrium
from mirrorjax.batching import evaluate, leading, void_if_invalid
from mirrorjax.domains import PerPlayer, Scalar, Vector, as_profile
from mirrorjax.dynamics import as_setting
from mirrorjax.games import AbstractGame, as_game
from mirrorjax.mirrors import (
    AbstractKernel,
    AbstractMirror,
    Geometry,
    Mirrors,
    as_mirrors,
    scale_finite,
)


def coupling(
    game: AbstractGame,
    mirror: AbstractMirror | PerPlayer,
    scores: Numbers,
    equilibrium: Numbers | None = None,
    *,
    rate: Constant = 1.0,
    temperature: Constant = 1.0,
) -> Float[Array, "..."]:
    """`sum_i Fen_i(equilibrium_i, scores_i / temperature_i) temperature_i / rate_i`.

    `flow` with those options conserves it in a zero-sum game with an interior equilibrium, under
    every map, and never raises it in a monotone game. Under entropy `Fen` is the KL divergence.
    The equilibrium is found if not given.

    >>> import mirrorjax as mj
    >>> game = mj.games.matching_pennies()
    >>> run = mj.flow(game, mj.Entropy(), [0.8, 0.2, 0.5, 0.5], [0, 20])
    >>> print(coupling(game, mj.Entropy(), run.scores, [0.5] * 4).round(3))
    [0.223 0.223]
    """
    space = as_game(game).space
    check_constant(rate=rate, temperature=temperature)
    if equilibrium is None:
        centre = leading(find_equilibrium(game), 1)
    else:
        centre = as_point(equilibrium, space, "equilibrium")
    return evaluate(
        _coupling,
        game=game,
        mirror=as_mirrors(mirror, space),
        scores=leading(as_profile(scores, space, "scores"), 1),
        equilibrium=centre,
        rate=as_setting(rate, "rate", space, sign="positive"),
        temperature=as_setting(temperature, "temperature", space, sign="positive"),
    )


def invariant_density(
    game: AbstractGame, mirror: AbstractMirror | PerPlayer, profile: Numbers, *, log: bool = False
) -> Float[Array, "..."]:
    """The density of the volume of scores among interior profiles, or its `log`.

    It is the determinant of the Hessian of `h`, with each simplex's last coordinate eliminated:
    `1 / prod y` under entropy. The flow preserves this measure wherever `volume_ratio` is 1.
    """
    space = as_game(game).space
    logarithm = evaluate(
        _log_density,
        game=game,
        mirror=as_mirrors(mirror, space),
        profile=as_point(profile, space, "profile"),
    )
    return logarithm if log else jnp.exp(logarithm)


def _coupling(**numbers: Any) -> Scalar:
    dtype = common_float(numbers)
    numbers = cast_floats(numbers, dtype)
    game, mirror, scores = numbers["game"], numbers["mirror"], numbers["scores"]
    rate, temperature = (numbers[name].at(jnp.zeros((), dtype)) for name in ("rate", "temperature"))
    couplings = Geometry(mirror, game.space).coupling(
        numbers["equilibrium"], scale_finite(scores, 1 / temperature)
    )
    weights = jnp.broadcast_to(temperature / rate, scores.shape)
    total = (couplings * game.space.per_player(lambda _, part: part[0], weights)).sum()
    return void_if_invalid(total, game.marker, mirror.marker)


def _log_density(game: AbstractGame, mirror: Mirrors, profile: Vector) -> Scalar:
    game, mirror, profile = promoted((game, mirror, profile))

    def own(kernel: AbstractKernel, strategy: Vector) -> Scalar:
        hessian, domain = jax.hessian(kernel.potential)(strategy), kernel.domain
        if domain.equalities:
            # Any one coordinate may be eliminated. The largest has the least curvature to cancel.
            largest = jax.nn.one_hot(jnp.argmax(strategy), domain.size, dtype=strategy.dtype)
            moves = jnp.eye(domain.size, dtype=strategy.dtype) - largest
            hessian = matmul(moves, matmul(hessian, moves.T)) + jnp.diag(largest)
        inside = (domain.slack(strategy) > 0).all()
        return 2 * jnp.log(jnp.diag(cholesky(hessian))).sum() * jnp.where(inside, 1, jnp.nan)

    geometry = Geometry(mirror, game.space)
    total = geometry.layout.per_player(own, geometry.kernels, profile).sum()
    return void_if_invalid(total, game.marker, mirror.marker)
