"""Clairvoyant play: the implicit step."""

from collections.abc import Callable
from typing import NamedTuple, final

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

from mirrorjax._arrays import solve_tolerance
from mirrorjax._linalg import solve_orthogonal
from mirrorjax.domains import Scalar, Vector
from mirrorjax.dynamics.oracles._base import AbstractOracle
from mirrorjax.dynamics.rules._base import AbstractRule, Move, Turn
from mirrorjax.games import AbstractGame

_MOST_COORDINATES = 2000
_MOST_ITERATIONS = 2000
_PATIENCE = 8  # Newton steps toward one share of the step


@final
class Clairvoyant(AbstractRule):
    """The new score `z` solves `z = x - step G(z)`. A member fails if no solution is found.

    In a monotone game there is exactly one, at any step size. Newton's method finds it, by way of
    shorter steps where it must.
    """

    @property
    def can_alternate(self) -> bool:
        return False

    def check(self, game: AbstractGame, oracle: AbstractOracle) -> None:
        if oracle.samples_actions:
            raise ValueError(
                "Clairvoyant play cannot use sampled actions: the feedback jumps as the strategy "
                "moves, so the implicit step may have no solution. Use `mj.rules.Optimistic()`, "
                "or another oracle."
            )
        if sum(game.sizes) > _MOST_COORDINATES:
            raise ValueError(
                "Clairvoyant play solves a dense system, so it takes at most "
                f"{_MOST_COORDINATES:,} coordinates, not {sum(game.sizes):,}. Use "
                "`mj.rules.Extragradient()`."
            )

    def move(self, turn: Turn) -> Move:
        def mismatch(change: Vector, share: Scalar | float) -> Vector:
            return change + share * turn.step_size * turn.ask(turn.score + change, 0)[0]

        change = lax.custom_root(
            lambda change: mismatch(change, 1.0),
            jnp.zeros_like(turn.score),
            lambda *_: _follow_solution(mismatch, turn.score, turn.recentre),
            lambda linear, tangent: solve_orthogonal(
                jax.jacfwd(linear)(jnp.zeros(tangent.shape, tangent.dtype)), tangent
            ),
        )
        signal, feedback = turn.ask(turn.score + change, 0)
        return Move(change, signal, jnp.zeros_like(signal), (feedback,), jnp.isfinite(change).all())


class _Search(NamedTuple):
    known: Vector  # the solution for the share `reached` of the step
    reached: Scalar
    guess: Vector  # on its way to the solution for the share `aim`
    aim: Scalar
    tries: Array
    iterations: Array


def _follow_solution(
    mismatch: Callable[[Vector, Scalar], Vector],
    start: Vector,
    recentre: Callable[[Vector], Vector],
) -> Vector:
    """The change of `start` that is a root at share 1, followed from share 0; NaN if it is lost."""
    eps = jnp.finfo(start.dtype).eps

    def improve(now: _Search) -> _Search:
        jacobian, value = jax.jacfwd(lambda z: (mismatch(z, now.aim),) * 2, has_aux=True)(now.guess)
        guess = now.guess - solve_orthogonal(jacobian, value)
        centred = recentre(start + guess)
        # 1e-10 in float64, and the rounding that a large constant in the payoffs brings.
        rounding = 8 * eps * jnp.abs(start + guess)
        tolerance = solve_tolerance(start.dtype) * (1 + jnp.abs(centred)) + rounding
        settled = jnp.all(jnp.abs(centred - recentre(start + now.guess)) <= tolerance)
        lost = ~settled & ((now.tries >= _PATIENCE) | ~jnp.isfinite(guess).all())
        stride = now.aim - now.reached
        return _Search(
            known=jnp.where(settled, guess, now.known),
            reached=jnp.where(settled, now.aim, now.reached),
            guess=jnp.where(lost, now.known, guess),
            aim=jnp.where(
                settled,
                jnp.minimum(now.aim + 2 * stride, 1),
                jnp.where(lost, now.reached + stride / 4, now.aim),
            ),
            tries=jnp.where(settled | lost, 0, now.tries + 1),
            iterations=now.iterations + 1,
        )

    def going(now: _Search) -> Array:
        return (
            (now.aim > now.reached)
            & (now.iterations < _MOST_ITERATIONS)
            & jnp.isfinite(start).all()
        )

    none, whole = jnp.zeros((), start.dtype), jnp.ones((), start.dtype)
    still = jnp.zeros_like(start)
    last = lax.while_loop(
        going, improve, _Search(still, none, still, whole, jnp.int32(0), jnp.int32(0))
    )
    return jnp.where(last.reached == 1, last.known, jnp.nan)
