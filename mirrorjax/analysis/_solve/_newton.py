"""Polishing a root by Newton's method, and differentiating it implicitly."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jax.scipy.sparse.linalg import gmres
from jaxtyping import Array

from mirrorjax._linalg import solve_general
from mirrorjax.analysis._solve._units import generic
from mirrorjax.domains import Scalar, Vector

MOST_DENSE = 2000
"""The most coordinates for which a Jacobian is formed and factored."""

_MOST_STEPS = 40
_PATIENCE = 3  # steps without a gain: the first ones may be spent finding the active set

Map = Callable[[Vector], Vector]


class _Polish(NamedTuple):
    point: Vector
    best: Vector
    error: Scalar  # of the best point
    idle: Array
    steps: Array


def polish(
    step: Callable[[Vector], tuple[Vector, Scalar, Vector]],
    start: Vector,
    wanted: Array | bool = True,
) -> tuple[Vector, Scalar]:
    """The best candidate that `step` offers, and its error.

    From a point, `step` gives a candidate, its error, and the next point.
    """
    eps = jnp.finfo(start.dtype).eps

    def improve(now: _Polish) -> _Polish:
        candidate, error, point = step(now.point)
        idle = jnp.where(error < 0.7 * now.error, 0, now.idle + 1)
        best = jnp.where(error < now.error, candidate, now.best)
        return _Polish(point, best, jnp.fmin(error, now.error), idle, now.steps + 1)

    def going(now: _Polish) -> Array:
        patience = jnp.where(now.error <= 100 * eps, 1, _PATIENCE)
        return wanted & (now.error > 4 * eps) & (now.idle < patience) & (now.steps < _MOST_STEPS)

    first = _Polish(start, start, jnp.full((), jnp.inf, start.dtype), jnp.int32(0), jnp.int32(0))
    last = lax.while_loop(going, improve, first)
    return last.best, last.error


def solve_linear(linear: Map, right: Vector) -> Vector:
    """Solve `linear(x) = right`: exactly up to `MOST_DENSE`, and beyond it as far as GMRES gets."""
    if right.size <= MOST_DENSE:
        return solve_general(jax.jacfwd(linear)(jnp.zeros(right.shape, right.dtype)), right)
    tolerance = float(jnp.finfo(right.dtype).eps) ** 0.75
    solution, _ = gmres(
        linear, right, tol=tolerance, restart=50, maxiter=20, solve_method="incremental"
    )
    return solution


def implicit(
    mismatch: Map, search: Callable[[], tuple[Vector, Array]], like: Vector
) -> tuple[Vector, Array]:
    """The root of `mismatch` that `search` finds, and the numbers that it returns beside it.

    The root has the derivatives of that equation, which are NaN unless it is isolated.
    """
    return lax.custom_root(mismatch, like, lambda *_: search(), _solve_tangent, has_aux=True)


def _solve_tangent(linear: Map, change: Vector) -> Vector:
    eps, zero = jnp.finfo(change.dtype).eps, jnp.zeros(change.shape, change.dtype)

    def checked(linear: Map, right: Vector) -> Vector:
        solution = solve_linear(linear, right)
        size = jnp.abs(right).max() + jnp.abs(solution).max()
        solved = jnp.abs(linear(solution) - right).max() <= eps**0.5 * size
        return solution * jnp.where(solved, 1, jnp.nan)

    if change.size <= MOST_DENSE:
        # Transposing `linear` itself would multiply an unused action's infinite slope by zero.
        solve = functools.partial(solve_general, jax.jacfwd(linear)(zero))
    else:
        solve = functools.partial(
            lax.custom_linear_solve, linear, solve=checked, transpose_solve=checked
        )
    isolated = jnp.abs(solve(generic(zero, 1, least=0.5)[0])).max() < eps**-0.8
    return solve(change) * jnp.where(isolated, 1, jnp.nan)
