"""Nash equilibria: coming near one, then polishing it."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from mirrorjax._arrays import (
    Numbers,
    as_float,
    cast_floats,
    common_float,
    require_positive,
    solve_tolerance,
    unknown_slope,
)
from mirrorjax.analysis._deviations import find_deviation, is_linear
from mirrorjax.analysis._solve._active_set import off_kinks, polished
from mirrorjax.analysis._solve._branch import Branch, smooth_geometry
from mirrorjax.analysis._solve._extragradient import approach
from mirrorjax.analysis._solve._newton import MOST_DENSE, implicit
from mirrorjax.analysis._solve._pivoting import minimax
from mirrorjax.analysis._solve._result import Equilibrium, conclude, warn_of_failures
from mirrorjax.analysis._solve._units import Units, has_run_off, typical_pull
from mirrorjax.batching import evaluate, leading, select
from mirrorjax.domains import Scalar, Vector, as_profile, check_inside, contains
from mirrorjax.games import AbstractFiniteGame, AbstractGame, ZeroSumGame, as_game, residual

_STAGES = 8
_ATTEMPTS = 4  # at a stationary point from which nobody deviates
_SMALL = 200  # coordinates
_TILTS = (0.1, 0.5, 1.0, 2.0)


def equilibrium(
    game: AbstractGame, start: Numbers | None = None, tol: Numbers | None = None
) -> Equilibrium:
    """An equilibrium of a monotone or finite game, polished to full precision.

    Other games are often solved too. Where costs are not known to be convex, a stationary point
    counts only if a search finds no player a better reply. Derivatives are implicit, and NaN where
    there are none.

    Args:
        game: A game, or a batch.
        start: A profile `(..., n)`. An equilibrium near it is tried first, stable or not.
        tol: The largest `game.residual` that counts as converged: by default 1e-10 in float64 and
            4e-5 in float32, plus the rounding in large payoffs.

    Returns:
        An `Equilibrium`, whose `strategy` is NaN for a member that has not `converged`.

    >>> import mirrorjax as mj
    >>> mj.equilibrium(mj.games.zero_sum([[3, -1], [-1, 0]])).strategy.round(3)
    Array([0.2, 0.8, 0.2, 0.8], dtype=float32)
    """
    space = as_game(game).space
    if start is not None:
        start = as_profile(start, space, "start")
        check_inside(space, start, "start")
    if tol is not None:
        require_positive(tol := as_float(tol, "tol"), "tol")
    result = evaluate(
        _solve,
        game=game,
        start=None if start is None else leading(start, 1),
        tol=None if tol is None else leading(tol),
    )
    return warn_of_failures(result, "equilibrium")


def find_equilibrium(game: AbstractGame) -> Float[Array, "... n"]:
    """`equilibrium(game).strategy`, without a warning where it is NaN."""
    return evaluate(_solve, game=game, start=None, tol=None).strategy


def _solve(game: AbstractGame, start: Vector | None, tol: Scalar | None) -> Equilibrium:
    game, start = cast_floats((game, start), dtype := common_float((game, start)))
    given, game = game, game.levelled()
    like = lax.stop_gradient(game.space.interior().astype(dtype))
    strategy, (solved, refuted) = implicit(
        lambda profile: Units.near(game, lax.stop_gradient(profile), 1).mismatch(game, profile),
        lambda: _search_past_deviations(game, start, tol),
        like,
    )
    found = lax.stop_gradient(strategy)
    distance = lax.stop_gradient(residual(given, found))
    converged = (solved == 1 if tol is None else distance <= tol) & (refuted == 0)
    if start is not None:
        converged &= contains(jnp, game.space, start)
    # At a kink, even the numbers that only an unused action feels have no derivative.
    felt = strategy.sum() + game.operator(found).sum()
    strategy += unknown_slope(felt, ~off_kinks(game, found))
    return conclude(given, strategy, distance, converged)


def _search_past_deviations(
    game: AbstractGame, start: Vector | None, tol: Scalar | None
) -> tuple[Vector, Float[Array, " 2"]]:
    """Search, and again from any better reply to what is found.

    Returns a profile, then 1 if it is within the tolerance, and 1 if a player would leave it.
    """
    if is_linear(game):
        found, solved = _search(game, start, tol)
        return found, jnp.stack([solved, False]).astype(found.dtype)

    def attempt(carry: tuple[Array, Vector, Array]) -> tuple[Array, Vector, Array]:
        count, origin, _ = carry
        found, solved = _search(game, origin, tol)
        claimed = solved if tol is None else solved | (residual(game, found) <= tol)
        reply = find_deviation(game, found, solve_tolerance(found.dtype), claimed)
        return count + 1, reply.profile, jnp.stack([solved, reply.gains])

    _, found, flags = lax.while_loop(
        lambda carry: carry[2][1] & (carry[0] < _ATTEMPTS),
        attempt,
        (jnp.int32(0), game.space.interior() if start is None else start, jnp.array([False, True])),
    )
    return found, flags.astype(found.dtype)


class _Search(NamedTuple):
    best: Vector
    error: Scalar
    solved: Array
    stage: Array
    progress: Any


Advance = Callable[[Any, Array], tuple[Any, Vector]]
"""From the progress so far and a stage, counted from 1, to new progress and a nearer profile."""


def _search(game: AbstractGame, start: Vector | None, tol: Scalar | None) -> tuple[Vector, Array]:
    """Polish ever better guesses. Returns the best, and whether it is within the tolerance."""
    origin = game.space.interior() if start is None else game.space.project(start)
    guess = minimax(game.matrix) if start is None and isinstance(game, ZeroSumGame) else origin
    # Newton's method from uniform play would pick any equilibrium; the branch picks a likely one.
    guessed = guess is not origin or start is not None or not isinstance(game, AbstractFiniteGame)

    def attempt(advance: Advance, now: _Search) -> _Search:
        progress, near = lax.cond(
            now.stage == 0, lambda: (now.progress, guess), lambda: advance(now.progress, now.stage)
        )
        doubt = jnp.finfo(near.dtype).eps ** (now.stage.astype(near.dtype) / 4)
        found, error = polished(game, near, doubt, guessed | (now.stage > 0))
        solved = (error <= solve_tolerance(found.dtype)) & ~has_run_off(game, found)
        if tol is not None:
            solved &= residual(game, found) <= tol
        best = jnp.where(solved | (error < now.error), found, now.best)
        return _Search(best, jnp.fmin(error, now.error), solved, now.stage + 1, progress)

    last = _Search(guess, jnp.full((), jnp.inf, guess.dtype), jnp.bool_(False), jnp.int32(0), None)
    for method in _methods(game):
        progress, advance = method(game, origin)
        last = lax.while_loop(
            lambda now: ~now.solved & (now.stage <= _STAGES) & (game.marker == 0),
            functools.partial(attempt, advance),
            last._replace(stage=jnp.minimum(last.stage, 1), progress=progress),
        )
    return last.best, last.solved


def _methods(game: AbstractGame) -> list[Callable[[AbstractGame, Vector], tuple[Any, Advance]]]:
    """Descent is the quicker in a large monotone game, but only the branch is sure to arrive."""
    size = sum(game.sizes)
    if size > MOST_DENSE:
        return [_by_descent]
    if size <= _SMALL or isinstance(game, AbstractFiniteGame):
        return [_along_branch]
    return [_by_descent, _along_branch]


def _branch_from(game: AbstractGame, origin: Vector) -> Branch:
    geometry = smooth_geometry(game.space)
    inside = 0.99 * origin + 0.01 * game.space.interior()
    pull, rounding = typical_pull(game, inside)
    # Beyond this precision, rounding in the pseudogradient would hide the curve. Without bounds,
    # the pseudogradient may be on another scale by then.
    end = -jnp.log(100 * jnp.finfo(origin.dtype).eps + (rounding / pull).max())
    end = end if game.space.bounded else 2 * end
    return Branch(game, geometry, 1 / pull, rounding, geometry.score(inside), _TILTS, end)


def _along_branch(game: AbstractGame, origin: Vector) -> tuple[Any, Advance]:
    def advance(place: Any, stage: Array) -> tuple[Any, Vector]:
        # Built here, so that a game that the first guess solves does not pay for it.
        branch = _branch_from(game, origin)
        place = select(stage == 1, branch.begin(jnp.int32(0)), place)
        target = branch.end * (stage + 1).astype(origin.dtype) / (_STAGES + 1)
        place = branch.follow(place, target)
        return place, branch.strategy(place)

    blank = jax.eval_shape(lambda: _branch_from(game, origin).begin(jnp.int32(0)))
    return jax.tree.map(jnp.zeros_like, blank), advance


def _by_descent(game: AbstractGame, origin: Vector) -> tuple[Any, Advance]:
    def advance(point: Vector, stage: Array) -> tuple[Vector, Vector]:
        point = lax.fori_loop(0, 2**stage, lambda _, at: approach(game, at, 50 * stage), point)
        return point, point

    return origin, advance
