"""Keeping adaptive steps short enough for derivatives.

At a rest point, or on a symmetric path, the values have no error, so their steps would grow until
the derivatives blew up. When differentiated, a member therefore also carries a small perturbation
of its scores, the probe, and steps must resolve that as well.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import PyTree

from mirrorjax.batching import all_equations, if_differentiated
from mirrorjax.domains import Scalar, Vector
from mirrorjax.dynamics._flow._equation import Equation
from mirrorjax.dynamics._records import Point

_REFILL = 10  # in tolerances for each step, so that a mode that has died out cannot turn unstable


def first_probe(score: Vector) -> Vector:
    """A direction with no symmetry."""
    return jnp.asarray(np.cos(np.arange(1, len(score) + 1) ** 2), score.dtype)


def advance_probe(
    equation: Equation,
    point: Point,
    length: Scalar,
    probe: Vector,
    unit: Vector,
    tolerance: Scalar,
) -> tuple[Vector, Vector]:
    """The probe after a step, and its error in tolerances; both in the `unit` of each score."""

    def step(score: Vector) -> tuple[Vector, Vector]:
        start = point._replace(score=score)
        state = equation.begin(start, length)
        taken = equation.plain_step(start, length, point.time + length, state, None)
        assert taken.error is not None
        return taken.point.score, taken.error[: len(score)]

    alike = step if _has_forward_mode(equation, point) else _linearised(step, point.score)
    moved, error = if_differentiated(lambda: jax.jvp(alike, (point.score,), (probe * unit,))[1])
    error = error - equation.learner.game.space.score_shift(error)
    moved, error = (jnp.where(equation.learner.pinned == 0, x / unit, 0) for x in (moved, error))
    size = jnp.maximum(jnp.abs(moved).max(), 1)
    refilled = moved / size + _REFILL * tolerance * first_probe(probe)
    # Where the derivative is itself infinite or undefined, no step would be short enough.
    usable = jnp.isfinite(moved).all() & jnp.isfinite(error).all()
    return lax.stop_gradient(
        (jnp.where(usable, refilled, probe), jnp.where(usable, error / (size * tolerance), 0))
    )


def _has_forward_mode(equation: Equation, point: Point) -> bool:
    program = jax.make_jaxpr(lambda score: equation.velocity(point.time, score))(point.score)
    return not any("custom_vjp" in eqn.primitive.name for eqn in all_equations(program.jaxpr))


def _linearised(fn: Callable[[Vector], PyTree], point: Vector) -> Callable[[Vector], PyTree]:
    """The derivative of `fn` at `point`, by reverse mode alone: the transpose of its transpose."""

    def push_forward(direction: Vector) -> PyTree:
        value, pull_back = jax.vjp(fn, point)
        _, push = jax.vjp(pull_back, jax.tree.map(jnp.zeros_like, value))
        return push((direction,))[0]

    return push_forward
