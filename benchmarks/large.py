"""A game so large that its matrix products are all that should count."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

import mirrorjax as mj
from benchmarks.timing import warm_seconds
from benchmarks.workloads import Workload, starts_of

ROUNDS, STEP = 100, 0.1


def large_game(actions: int = 1000, runs: int = 64) -> Workload:
    """Exponential weights, against the faster layout of the two products of each round alone.

    The baseline computes nothing to check, so our error must be within rounding.
    """
    table = np.random.default_rng(0).normal(size=(actions, actions)) / actions**0.5
    payoffs, starts = jnp.asarray(table), starts_of(runs, actions=actions)
    game = mj.games.zero_sum(payoffs)

    def products(payoffs: Array, start: Array, runs_first: bool) -> Array:
        def both(_: int, pair: tuple[Array, Array]) -> tuple[Array, Array]:
            if runs_first:
                return pair[1] @ payoffs.T, pair[0] @ payoffs
            return payoffs @ pair[1], payoffs.T @ pair[0]

        pair = tuple(x if runs_first else x.T for x in jnp.split(start, 2, axis=1))
        with jax.default_matmul_precision("highest"):
            return jnp.stack(lax.fori_loop(0, ROUNDS, both, pair))

    def exact() -> np.ndarray:
        scores = np.log(np.asarray(starts[:4], float)).reshape(4, 2, -1)
        for _ in range(ROUNDS + 1):
            weights = np.exp(scores - scores.max(2, keepdims=True))
            y = weights / weights.sum(2, keepdims=True)
            scores = scores + STEP * np.stack([y[:, 1] @ table.T, -y[:, 0] @ table], 1)
        return y.reshape(4, -1)

    bare, answer = jax.jit(products, static_argnums=2), exact()
    layout = min([True, False], key=lambda x: warm_seconds(lambda: bare(payoffs, starts, x)))
    return Workload(
        lambda: mj.play(game, mj.Entropy(), starts, ROUNDS, step_size=STEP).strategies,
        lambda: bare(payoffs, starts, layout),
        lambda result: float(np.abs(result[:4] - answer).max()) if result.ndim == 2 else 0.0,
    )
