"""Mirror play as one writes it with diffrax alone, for one member. Nothing here uses mirrorjax."""

from collections.abc import Callable
from typing import Any

import diffrax
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

Function = Callable[[Array], Array]

RPS = np.array([[0.0, -1.0, 1.0], [1.0, 0.0, -1.0], [-1.0, 1.0, 0.0]])


def solve(field: Function, score: Array, end: float, dt: float | None, tolerance: float) -> Array:
    """The score at `end` by Tsit5, with fixed steps `dt` or adaptive ones."""
    controller: Any = diffrax.ConstantStepSize()
    if dt is None:
        controller = diffrax.PIDController(rtol=tolerance, atol=tolerance)
    return diffrax.diffeqsolve(
        diffrax.ODETerm(lambda t, x, _: field(x)),
        diffrax.Tsit5(),
        0.0,
        end,
        dt,
        score,
        stepsize_controller=controller,
        max_steps=(4096 if tolerance > 1e-10 else 100_000) if dt is None else round(end / dt),
        throw=False,
    ).ys[0]


def zero_sum_play(
    payoffs: Array, choice: Function, score: Array, end: float, dt: float | None, tolerance: float
) -> Array:
    """The strategies at `end` in a square zero-sum game."""

    def field(x: Array) -> Array:
        row, column = jax.vmap(choice)(x)
        return jnp.stack([payoffs @ column, -(row @ payoffs)])

    return jax.vmap(choice)(solve(field, score.reshape(2, -1), end, dt, tolerance)).ravel()


def project(score: Array) -> Array:
    return optax.projections.projection_simplex(score)


def tsallis_choice(q: Array, score: Array) -> Array:
    """The Tsallis choice map by 40 bisections."""

    def weights(level: Array) -> Array:
        return jnp.maximum(1 + (q - 1) * (score - level), 0) ** (1 / (q - 1))

    def halve(_: int, bracket: tuple[Array, Array]) -> tuple[Array, Array]:
        middle = sum(bracket) / 2
        heavy = weights(middle).sum() > 1
        return jnp.where(heavy, middle, bracket[0]), jnp.where(heavy, bracket[1], middle)

    top = score.max() - (len(score) ** (1 - q) - 1) / (q - 1)
    return weights(sum(jax.lax.fori_loop(0, 40, halve, (score.max(), top))) / 2)


def noisy_cournot(
    margins: Array, matrices: Array, eps: float, end: float, steps: int, strategy: Array, key: Array
) -> Array:
    """The strategies at `end` under quadratic maps and Hessian noise, by Euler-Maruyama."""
    matrix = jax.scipy.linalg.block_diag(*matrices)
    inverse, sigma = jnp.linalg.inv(matrix), jnp.linalg.cholesky(2 * eps * matrix)

    def drift(t: Array, x: Array, _: None) -> Array:
        quantities = (inverse @ x).reshape(margins.shape)
        return (margins - quantities - quantities.sum(0)).ravel()

    path = diffrax.UnsafeBrownianPath(jax.ShapeDtypeStruct(strategy.shape, strategy.dtype), key)
    terms = diffrax.MultiTerm(diffrax.ODETerm(drift), diffrax.ControlTerm(lambda *_: sigma, path))
    solution = diffrax.diffeqsolve(
        terms,
        diffrax.Euler(),
        0.0,
        end,
        end / steps,
        matrix @ strategy,
        adjoint=diffrax.ForwardMode(),
        max_steps=steps,
        throw=False,
    )
    return inverse @ solution.ys[0]


def exp3(
    payoffs: Array, step: float, exploration: float, rounds: int, start: Array, key: Array
) -> Array:
    """The strategies after `rounds` of bandit play, with all uniforms drawn beforehand."""

    def update(score: Array, uniforms: Array) -> tuple[Array, None]:
        chances = (1 - exploration) * jax.nn.softmax(score) + exploration / len(payoffs)
        actions = jnp.sum(jnp.cumsum(chances, 1)[:, :-1] <= uniforms[:, None], 1)
        gains = payoffs[actions[0], actions[1]] * jnp.array([[1], [-1]], score.dtype)
        drawn = actions[:, None] == jnp.arange(len(payoffs))
        return score + step * jnp.where(drawn, gains / chances, 0), None

    score, _ = jax.lax.scan(
        update, jnp.log(start).reshape(2, -1), jax.random.uniform(key, (rounds, 2))
    )
    return jax.nn.softmax(score).ravel()


def optimistic(step: float, rounds: int, payoffs: Array) -> Array:
    """The strategies after `rounds` of optimistic exponential weights in a square zero-sum game."""

    def gains(score: Array) -> Array:
        row, column = jax.nn.softmax(score)
        return jnp.stack([payoffs @ column, -(row @ payoffs)])

    def update(state: tuple[Array, Array], _: None) -> tuple[tuple[Array, Array], None]:
        score, last = state
        fresh = gains(score + step * last)
        return (score + step * fresh, fresh), None

    zeros = jnp.zeros((2, len(payoffs)), payoffs.dtype)
    (score, _), _ = jax.lax.scan(update, (zeros, gains(zeros)), length=rounds)
    return jax.nn.softmax(score).ravel()
