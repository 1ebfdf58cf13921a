"""Logit quantal response equilibria."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array

from mirrorjax._arrays import Numbers, as_float, promoted, require_positive, solve_tolerance
from mirrorjax.analysis._solve._branch import Branch, smooth_geometry
from mirrorjax.analysis._solve._newton import MOST_DENSE, implicit, polish, solve_linear
from mirrorjax.analysis._solve._result import Equilibrium, conclude, warn_of_failures
from mirrorjax.analysis._solve._units import Units, typical_pull
from mirrorjax.batching import evaluate, leading
from mirrorjax.domains import PerPlayer, Scalar, Vector
from mirrorjax.games import AbstractGame, as_game

_MOST_ROUNDING = 0.01


def quantal_response(game: AbstractGame, temperature: Numbers | PerPlayer) -> Equilibrium:
    """The profile with `y = softmax(-F(y) / temperature)` for each player.

    Of several, it is the first on the branch that starts from uniform play at infinite temperature,
    and goes straight through any bifurcation. On other domains than the simplex, the choice map is
    that of Entropy, of LogBarrier on a ball, and of Euclidean without constraints.

    Args:
        game: A game, or a batch.
        temperature: Positive numbers, or a `PerPlayer` of them.

    Returns:
        An `Equilibrium`, whose residual is the norm of the difference between the two sides. Its
        `strategy` is NaN where rounding hides the branch.

    >>> import mirrorjax as mj
    >>> mj.quantal_response(mj.games.matching_pennies(), [0.1, 1.0]).strategy.shape
    (2, 4)
    """
    sizes = as_game(game).sizes
    if sum(sizes) > MOST_DENSE:
        raise ValueError(
            f"`quantal_response` takes at most {MOST_DENSE:,} coordinates, not {sum(sizes):,}. In "
            "a monotone game, `mj.flow` with `discount=1` and this `temperature` converges to it."
        )
    each = isinstance(temperature, PerPlayer)
    listed = temperature.for_players(len(sizes), "temperature") if each else [temperature]
    temperatures = [as_float(value, "temperature") for value in listed]
    for value in temperatures:
        require_positive(value, "temperature")
    result = evaluate(_solve, game=game, temperature=[leading(x) for x in temperatures])
    return warn_of_failures(result, "quantal_response")


def _solve(game: AbstractGame, temperature: list[Scalar]) -> Equilibrium:
    game, temperature = promoted((game, temperature))
    given, game, heat = game, game.levelled(), jnp.stack(temperature)
    heat = heat if len(heat) == 1 else heat[np.repeat(np.arange(len(heat)), game.sizes)]
    heat = jnp.where(heat > 0, heat, jnp.nan)
    geometry, zero = smooth_geometry(game.space), jnp.zeros(sum(game.sizes), heat.dtype)

    def respond(profile: Vector) -> Vector:
        return -game.operator(profile) / heat

    def mismatch(score: Vector) -> Vector:
        reply = respond(geometry.choice(score))
        return score - (reply - game.space.score_shift(reply))

    def step(score: Vector) -> tuple[Vector, Scalar, Vector]:
        profile, (value, linear) = geometry.choice(score), jax.linearize(mismatch, score)
        error = jnp.abs(profile - geometry.choice(respond(profile))).max()
        return score, error, score - solve_linear(linear, value)

    def search() -> tuple[Vector, Scalar]:
        uniform = geometry.choice(zero)
        pull, rounding = typical_pull(game, uniform)
        # The branch first bends on the scale of the largest payoffs, however rare they are.
        pull = jnp.fmax(pull, Units.near(game, uniform).widest)
        precision = (pull / heat).max()
        weights, end = 1 / (heat * precision), jnp.log1p(precision)
        branch = Branch(game, geometry, weights, rounding, zero, (0.0,), end, faithful=True)
        position = branch.follow(branch.begin(jnp.int32(0)), end).position
        score = jnp.sinh(position[:-1])
        return polish(step, score - game.space.score_shift(score))[0], end - position[-1]

    score, remaining = implicit(mismatch, search, zero)
    strategy = geometry.choice(score)
    found = lax.stop_gradient(strategy)
    residual = lax.stop_gradient(jnp.linalg.norm(found - geometry.choice(respond(found))))
    # From where the branch was lost, Newton's method may reach a response on any other.
    converged = (remaining <= 0) & (residual <= _tolerance(game, found, heat))
    return conclude(given, strategy, residual, converged)


def _tolerance(game: AbstractGame, profile: Vector, heat: Array) -> Scalar:
    """The default, plus the rounding in payoffs that a low temperature magnifies."""
    units, eps = Units.near(game, profile), jnp.finfo(profile.dtype).eps
    rounding = jnp.linalg.norm(profile * (units.rounding + 4 * eps * units.pull) / heat)
    default = (1 + jnp.abs(profile).max()) / 2 * solve_tolerance(profile.dtype)
    return default + jnp.minimum(rounding, _MOST_ROUNDING)
