"""Finite games with standard normal payoffs. An array of keys gives a batch of them."""

import math
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from mirrorjax._arrays import Numbers, as_count, as_float, require
from mirrorjax.batching import evaluate, leading, member_keys
from mirrorjax.games._base import AbstractGame
from mirrorjax.games._finite import normal_form, symmetric, zero_sum
from mirrorjax.games._polymatrix import Pairs, as_pairs, as_sizes, from_entries

_MOST_PAYOFFS = 10**8  # in one game


def random_normal_form(
    key: PRNGKeyArray, sizes: Sequence[int], correlation: Numbers = 0
) -> AbstractGame:
    """A game of players with `sizes` actions, whose payoffs at one profile have `correlation`.

    At 1 all players earn the same, and at `-1 / (players - 1)` their payoffs sum to zero.

    >>> keys = jax.random.split(jax.random.key(0), 100)
    >>> random_normal_form(keys, (2, 3, 4))
    NormalFormGame(sizes=(2, 3, 4), batch_shape=(100,))
    """
    sizes = as_sizes(sizes)
    payoffs = _draw(key, (len(sizes), *sizes), correlation)
    return normal_form(*jnp.unstack(payoffs, axis=-len(sizes) - 1))


def random_zero_sum(key: PRNGKeyArray, sizes: Sequence[int]) -> AbstractGame:
    """A zero-sum game of `sizes = (rows, columns)`."""
    sizes = as_sizes(sizes)
    if len(sizes) != 2:
        raise ValueError(f"`sizes` of a zero-sum game must be (rows, columns), not {sizes}.")
    return zero_sum(_draw(key, (1, *sizes))[..., 0, :, :])


def random_symmetric(key: PRNGKeyArray, size: int) -> AbstractGame:
    """One population with `size` actions."""
    size = as_count(size, "size")
    return symmetric(_draw(key, (1, size, size))[..., 0, :, :])


def random_potential(key: PRNGKeyArray, sizes: Sequence[int]) -> AbstractGame:
    """A game in which all players earn the same potential.

    Every exact potential game differs from such a one only in payoffs that no player controls.
    """
    return random_normal_form(key, sizes, 1)


def random_polymatrix(
    key: PRNGKeyArray, edges: Numbers, sizes: Sequence[int], correlation: Numbers = 0
) -> AbstractGame:
    """A two-player game along each of `edges`, whose two payoffs have `correlation`.

    List each pair of neighbours once. At -1 the game is zero-sum, and at 1 it has a potential.
    """
    pairs = as_pairs(edges)
    sizes = as_sizes(sizes, pairs)
    shapes = np.array(sizes)[pairs]
    payoffs = _draw(key, (2, sum(map(math.prod, shapes.tolist()))), correlation)
    entries = jnp.concatenate([payoffs[..., 0, :], payoffs[..., 1, _transposing(shapes)]], -1)
    return from_entries(np.concatenate([pairs, pairs[:, ::-1]]), entries, sizes)


def _transposing(shapes: Pairs) -> np.ndarray:
    """The order that transposes each of the matrices of `shapes`, laid one after another."""
    starts = np.cumsum(shapes.prod(1)) - shapes.prod(1)
    return np.concatenate(
        [
            start + np.arange(rows * columns).reshape(rows, columns).T.ravel()
            for start, (rows, columns) in zip(starts, shapes, strict=True)
        ]
    )


def _draw(key: PRNGKeyArray, shape: tuple[int, ...], correlation: Numbers = 0) -> Array:
    """Payoffs `(..., *shape)` that are correlated along the first axis of `shape`, the players."""
    if math.prod(shape) > _MOST_PAYOFFS:
        raise ValueError(
            f"A random game may have up to {_MOST_PAYOFFS:,} payoffs, and `sizes` asks for more. "
            "For many players, use `random_polymatrix`."
        )
    correlation, least = as_float(correlation, "correlation"), -1 / max(shape[0] - 1, 1)
    possible = require(
        lambda _, x: (x >= least) & (x <= 1),
        correlation,
        message=f"`correlation` among {shape[0]} players must lie between {least:.6g} and 1.",
    )
    given = leading(jnp.where(possible, correlation, jnp.nan))
    return evaluate(
        _correlated, key=member_keys(key, correlation=given), correlation=given, shape=shape
    )


def _correlated(key: PRNGKeyArray, correlation: Array, shape: tuple[int, ...]) -> Array:
    normal = jax.random.normal(key, shape)
    mean = normal.mean(0)
    shared = jnp.maximum(1 + (shape[0] - 1) * correlation, 0)
    return jnp.sqrt(1 - correlation) * (normal - mean) + jnp.sqrt(shared) * mean
