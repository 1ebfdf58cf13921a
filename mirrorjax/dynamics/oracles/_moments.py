"""Measuring an oracle's bias and second moment."""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray

from mirrorjax._arrays import Numbers, as_count, promoted
from mirrorjax.batching import evaluate, leading, member_keys
from mirrorjax.domains import Vector, as_profile, check_inside
from mirrorjax.dynamics._random import Draws, open_stream
from mirrorjax.dynamics.oracles._base import Query, as_oracle
from mirrorjax.dynamics.oracles._delayed import Delayed
from mirrorjax.dynamics.oracles._exact import Exact
from mirrorjax.dynamics.oracles._sampling import (
    AbstractSampling,
    draws_per_player,
    probabilities_of,
)
from mirrorjax.games import AbstractGame, as_game

_MOST_ENUMERATED = 10**6
_CHUNK = 256  # outcomes held at once for each member


class Moments(NamedTuple):
    """For each coordinate of an oracle's estimate.

    `standard_error` is that of `mean`: 0 if `exact`.
    """

    mean: Float[Array, "... n"]
    bias: Float[Array, "... n"]
    second_moment: Float[Array, "... n"]
    standard_error: Float[Array, "... n"]
    exact: bool


def moments(
    oracle: Any,
    game: AbstractGame,
    strategy: Numbers,
    *,
    key: PRNGKeyArray | None = None,
    samples: int = 100_000,
    round: int = 0,
) -> Moments:
    """The moments of the estimate that `oracle` gives at `strategy`, with its schedules at `round`.

    They are exact where the oracle draws pure actions and there are at most a million outcomes.
    Otherwise they are means of `samples` draws, which need a `key`. A delay is left out. On a
    simplex, a bias that is the same for all of a player's actions has no effect on play.
    """
    oracle = as_oracle(oracle)
    while isinstance(oracle, Delayed):
        oracle = oracle.oracle
    space = as_game(game).space
    profile = as_profile(strategy, space, "strategy")
    arguments = {"oracle": oracle.for_game(game), "game": game, "strategy": leading(profile, 1)}
    check_inside(space, profile, "strategy")
    outcomes = (
        math.prod(game.sizes) ** draws_per_player(game)
        if isinstance(oracle, AbstractSampling)
        else math.inf
    )
    exact = outcomes <= _MOST_ENUMERATED or isinstance(oracle, Exact)
    if not exact and key is None:
        raise ValueError(
            "These moments cannot be enumerated, so they need a key, such as "
            "`key=jax.random.key(0)`."
        )
    count = (
        1 if isinstance(oracle, Exact) else int(outcomes) if exact else as_count(samples, "samples")
    )
    keys = None if exact or key is None else member_keys(key, **arguments)
    mean, bias, second_moment, error = evaluate(
        _measure, **arguments, key=keys, round=np.int32(round), count=count
    )
    return Moments(mean, bias, second_moment, error, exact)


def _measure(
    key: PRNGKeyArray | None, round: Int[Array, ""], count: int, **numbers: Any
) -> tuple[Vector, ...]:
    numbers = promoted(numbers)
    oracle, game, strategy = numbers["oracle"], numbers["game"], numbers["strategy"]
    stream, truth = None if key is None else open_stream(key), game.operator(strategy)

    def outcome(index: Int[Array, ""]) -> Float[Array, "3 n"]:
        query = Query(game, strategy, round, round.astype(strategy.dtype), Draws(stream, index))
        if key is None and isinstance(oracle, AbstractSampling):
            estimate, chance = _enumerated(oracle, query, index)
        else:
            estimate, chance = oracle.respond(query).estimate, 1 / count
        powers = jnp.stack([estimate - truth, jnp.square(estimate - truth), jnp.square(estimate)])
        return jnp.where((index < count) & (chance != 0), chance * powers, 0)

    width = min(count, _CHUNK)
    firsts = jnp.arange(0, count, width, dtype=jnp.int32)
    sums = jax.lax.map(
        lambda first: jax.vmap(outcome)(first + jnp.arange(width, dtype=jnp.int32)).sum(0), firsts
    )
    bias, squared_error, second_moment = sums.sum(0)
    variance = jnp.maximum(squared_error - bias**2, 0) / max(count - 1, 1)
    return (
        truth + bias,
        bias,
        second_moment,
        jnp.zeros_like(bias) if key is None else jnp.sqrt(variance),
    )


def _enumerated(
    oracle: AbstractSampling, query: Query, index: Int[Array, ""]
) -> tuple[Vector, Array]:
    """The estimate for outcome number `index`, and the chance of that outcome."""
    game, chances, draws = query.game, oracle.distribution(query), draws_per_player(query.game)
    actions = jnp.stack(jnp.unravel_index(index, game.sizes * draws)).reshape(draws, -1)
    estimate = oracle.respond_to(query, chances, actions).estimate
    return estimate, probabilities_of(game, chances, actions).prod()
