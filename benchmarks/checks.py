"""Answers known in closed form, for trying a new device without the test suite."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import mirrorjax as mj

MEMBERS = 1001


def conserved_entropy() -> float:
    """Replicator dynamics keep the divergence from uniform play in rock-paper-scissors."""
    game = mj.games.rock_paper_scissors()
    starts = 0.1 + 0.7 * game.sample(jax.random.key(0), MEMBERS)
    ends = [mj.flow(game, mj.Entropy(), starts, 5.0, dt=dt).strategies for dt in (None, 0.02)]
    return max(np.abs(np.log(end / starts).sum(1)).max() for end in ends)


def full_precision_products() -> float:
    """Gradient descent in a 256-dimensional affine game, which TF32 would get wrong."""
    random = np.random.default_rng(0)
    matrix, starts = random.normal(size=(256, 256)) / 16, random.normal(size=(MEMBERS, 256))
    game = mj.games.affine(matrix, np.zeros(256), mj.Reals(256))
    end = mj.play(game, mj.Euclidean(), starts, 3, step_size=0.5).strategies
    return np.abs(end - starts @ np.linalg.matrix_power(np.eye(256) - matrix.T / 2, 3)).max()


def members_own_rounds() -> float:
    """A geometric decay, for a different number of rounds in each member."""
    game, rounds = mj.games.affine([[1.0]], [0.0], mj.Reals(1)), np.arange(MEMBERS)[:, None] % 150
    end = mj.play(game, mj.Euclidean(), [1.0], rounds, step_size=1 / 64).strategies
    return np.abs(end[..., 0] - (63 / 64) ** rounds).max()


def a_batch_equals_its_members() -> float:
    game, keys = mj.games.rock_paper_scissors(), jax.random.split(jax.random.key(0), MEMBERS)

    def run(key: jax.Array) -> jax.Array:
        noisy = mj.oracles.Noisy(1.0)
        return mj.play(
            game, mj.Entropy(), None, 70, step_size=0.01, oracle=noisy, key=key
        ).strategies

    return np.abs(run(keys)[-1] - run(keys[-1])).max()


def gradient_of_a_decay() -> float:
    game, rates = mj.games.affine([[1.0]], [0.0], mj.Reals(1)), jnp.linspace(0.5, 2, MEMBERS)
    slopes = jax.grad(
        lambda x: mj.flow(game, mj.Euclidean(), [1.0], 1.0, rate=x, dt=0.01).strategies.sum()
    )(rates)
    return np.abs(slopes + np.exp(-rates)).max()


def equilibria_of_diagonal_games() -> float:
    prizes = np.random.default_rng(0).uniform(1, 2, (MEMBERS, 4))
    tables, chances = prizes[..., None] * np.eye(4), 1 / prizes / (1 / prizes).sum(1)[:, None]
    found = mj.equilibrium(mj.games.normal_form(tables, -tables)).strategy
    return np.abs(found - np.tile(chances, 2)).max()


CHECKS: list[Callable[[], float]] = [
    conserved_entropy,
    full_precision_products,
    members_own_rounds,
    a_batch_equals_its_members,
    gradient_of_a_decay,
    equilibria_of_diagonal_games,
]


def run_all(float64: bool) -> dict[str, Any]:
    """Each check's error, the tolerance, and whether all are within it."""
    jax.config.update("jax_enable_x64", float64)
    errors, tolerance = {x.__name__: float(x()) for x in CHECKS}, 1e-7 if float64 else 1e-4
    passed = all(error <= tolerance for error in errors.values())
    return {"errors": errors, "tolerance": tolerance, "passed": passed}
