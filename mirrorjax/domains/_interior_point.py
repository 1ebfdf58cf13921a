"""Solving a monotone variational inequality over a convex region, with implicit derivatives.

A primal-dual interior-point method never evaluates on the boundary, so it serves steep operators as
well as those whose solution lies on a face.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool

from mirrorjax._linalg import Matrix
from mirrorjax.domains._base import Scalar, Vector

_MOST_STEPS = 200
_MOST_HALVINGS = 60
_TO_BOUNDARY = 0.99  # the share of its slack that a step may use
_SHRINK = 0.02  # the cut in the barrier after a full step


class _Iterate(NamedTuple):
    unknowns: Vector  # the point, the prices of its inequalities, the multipliers of its equalities
    barrier: Scalar
    error: Scalar
    iterations: Array


class Region(Protocol):
    """A convex set, by its constraints. Every domain is one."""

    @property
    def bounded(self) -> bool: ...
    def interior(self) -> Vector: ...
    def slack(self, point: Vector) -> Vector: ...
    def excess(self, point: Vector) -> Vector: ...


def solve_inequality(
    operator: Callable[[Vector], Vector],
    region: Region,
    dtype: Any,
    solve_linear: Callable[[Matrix, Vector], Vector],
) -> Vector:
    """The `y` with `<operator(y), z - y> >= 0` for every `z` in `region`, or NaN if none is found.

    For the gradient of a convex function, that is its minimiser, and `solve_linear` need not pivot.
    """
    start = lax.stop_gradient(region.interior().astype(dtype))
    parts = [start, jnp.ones_like(region.slack(start)), jnp.zeros_like(region.excess(start))]
    problem = _Problem(operator, region, solve_linear, (len(start), len(start) + len(parts[1])))
    solution = lax.custom_root(
        lambda unknowns: problem.conditions(unknowns, 0.0),
        jnp.concatenate(parts),
        lambda _, unknowns: problem.solve(unknowns),
        lambda linear, change: problem.solve_newton(
            jax.jacfwd(linear)(jnp.zeros(change.shape, dtype)), change
        ),
    )
    return solution[: len(start)]


class _Problem(NamedTuple):
    operator: Callable[[Vector], Vector]
    domain: Region
    solve_linear: Callable[[Matrix, Vector], Vector]
    cuts: tuple[int, int]

    def split(self, unknowns: Vector) -> list[Vector]:
        return jnp.split(unknowns, self.cuts)

    def gradient(self, point: Vector, prices: Vector, multipliers: Vector) -> Vector:
        """The operator, less the forces of the constraints."""

        def priced(y: Vector) -> Scalar:
            of_slack = (prices * self.domain.slack(y)).sum()
            return of_slack + (multipliers * self.domain.excess(y)).sum()

        return self.operator(point) - jax.grad(priced)(point)

    def conditions(self, unknowns: Vector, barrier: Vector | float) -> Vector:
        """The Karush-Kuhn-Tucker conditions, with complementarity relaxed to `barrier`."""
        point, prices, multipliers = self.split(unknowns)
        complementarity = prices * self.domain.slack(point) - barrier
        return jnp.concatenate(
            [self.gradient(point, prices, multipliers), complementarity, self.domain.excess(point)]
        )

    def solve_newton(self, jacobian: Matrix, residual: Vector) -> Vector:
        """A linear system in the unknowns, in an order that needs no pivoting.

        The prices of bounds on coordinates go first, which adds to a diagonal that may be nearly
        zero. That of a curved boundary would swamp every entry, so it stays behind the point.
        """
        size, end = self.cuts
        if end - size < size:
            return self.solve_linear(jacobian, residual)

        def swap(array: Array, cut: int, axis: int = 0) -> Array:
            first, second, rest = jnp.split(array, (cut, end), axis)
            return jnp.concatenate([second, first, rest], axis)

        found = self.solve_linear(swap(swap(jacobian, size), size, 1), swap(residual, size))
        return swap(found, end - size)

    def solve(self, unknowns: Vector) -> Vector:
        point, prices, multipliers = self.split(unknowns)
        eps, slack = jnp.finfo(point.dtype).eps, self.domain.slack(point)
        pull = jnp.abs(self.gradient(point, 0 * prices, multipliers)).max()
        barrier = (pull + eps) * slack.max(initial=0)
        first = _Iterate(
            jnp.concatenate([point, barrier / slack, multipliers]),
            barrier,
            jnp.full_like(pull, jnp.inf),
            jnp.int32(0),
        )
        extent, span = jnp.abs(point).max(), 2 * slack.sum() if self.domain.bounded else jnp.inf
        last = lax.while_loop(
            lambda now: (now.error > eps**0.75) & (now.iterations < _MOST_STEPS),
            lambda now: self.step(now, extent, span),
            first,
        )
        return jnp.where(last.error <= eps**0.5, last.unknowns, jnp.nan)

    def step(self, now: _Iterate, extent: Scalar, span: Scalar | float) -> _Iterate:
        """One Newton step. `extent` is the size of the start, and `span` that of the region."""
        point, prices, multipliers = self.split(now.unknowns)
        # Bounds far from the solution must not set its accuracy.
        extent = jnp.minimum(extent, jnp.maximum(jnp.abs(point).max(), 1))
        eps, scale = jnp.finfo(point.dtype).eps, jnp.maximum(jnp.abs(point).max(), extent)
        # A slack below rounding could not be told from the boundary.
        floor = 2 * eps * (scale if self.domain.bounded else extent)
        barrier = jnp.maximum(now.barrier, prices * floor)
        jacobian = jax.jacfwd(self.conditions)(now.unknowns, barrier)
        move, repricing, shift = self.split(
            -self.solve_newton(jacobian, self.conditions(now.unknowns, barrier))
        )

        slack, loosening = jax.jvp(self.domain.slack, (point,), (move,))
        length = jnp.where(loosening < 0, -_TO_BOUNDARY * slack / loosening, 1).min(initial=1)
        length = self.backtrack(point, move, length, barrier, multipliers + shift, eps**0.5 * scale)

        point, multipliers = point + length * move, multipliers + length * shift
        settled = jnp.all((loosening <= slack / 8 + floor) & (prices + repricing >= -prices / 8))
        # A step that only recentres at the same barrier says nothing of the distance left.
        settled &= now.barrier <= 0.6 * (prices * slack).max(initial=0)
        prices = jnp.maximum(prices + length * repricing, prices * _SHRINK / 2)
        # Nor must a far origin, beyond the rounding that it brings.
        unit = jnp.maximum(jnp.abs(point), extent)
        unit = jnp.clip(span, 8 * eps**0.25 * unit, unit)
        # A short step far from the solution is one that a small slack holds back, or that rounding
        # has spoilt so that it misses the equalities.
        settled &= jnp.all(jnp.abs(self.domain.excess(point)) <= eps**0.5 * jnp.abs(point).sum())
        error = jnp.abs(move / unit).max() + jnp.where(settled, 0, 1)
        # Rounding in an ill-conditioned problem can keep the steps above the tolerance for ever.
        stalled = (error >= now.error) & (error <= eps**0.5)
        error = jnp.where(stalled, 0, error)
        gap = (prices * self.domain.slack(point)).max(initial=0)
        barrier = jnp.minimum(now.barrier, gap) * jnp.where(
            length > 0.9, _SHRINK, jnp.where(length > 0.2, 0.5, 1)
        )
        return _Iterate(
            jnp.concatenate([point, prices, multipliers]), barrier, error, now.iterations + 1
        )

    def backtrack(
        self,
        point: Vector,
        move: Vector,
        length: Scalar,
        barrier: Vector,
        multipliers: Vector,
        negligible: Scalar,
    ) -> Scalar:
        """Halve `length` until it does not overshoot. Slopes, unlike values, survive rounding."""

        def force(length: Scalar) -> Vector:
            trial = point + length * move
            slack = self.domain.slack(trial)
            return jnp.where(
                jnp.all(slack > 0), self.gradient(trial, barrier / slack, multipliers), jnp.nan
            )

        before = force(0 * length)

        def overshoots(state: tuple[Scalar, Array]) -> Bool[Array, ""]:
            after = force(state[0])
            slope, short = (after * move).sum(), state[0] * jnp.abs(move).max() <= negligible
            # Where the operator rotates, the slope is zero all along and only the norm shows
            # progress.
            better = (slope <= jnp.abs((before * move).sum()) / 2) | (
                jnp.abs(after).max() <= jnp.abs(before).max() / 2
            )
            return ~(better | (short & jnp.isfinite(slope))) & (state[1] < _MOST_HALVINGS)

        return lax.while_loop(
            overshoots, lambda state: (state[0] / 2, state[1] + 1), (length, jnp.int32(0))
        )[0]
