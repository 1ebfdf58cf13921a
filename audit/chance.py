"""The random draws of a run, for the reference to replay, and tests that they are fair.

Actions are recorded. Other draws depend on the key and the step alone, so they are read from a run
with the same key in a game where nothing else moves. Fair draws fail a test once in about 10^8.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import numpy as np
from numpy import ndarray
from scipy import stats

import mirrorjax as mj
from audit.call import Call

_STEPS = 1024
_LEVEL = 1e-9
_TILTS = np.outer([-1, 1], [0.1, 0.3, 1, 3, 10, 30]).reshape(-1, 1, 1)


class Unfair(Exception):
    """The draws do not have the law that they should."""


def replay(call: Call, member: int, sizes: tuple[int, ...], actions: Any) -> Callable:
    """The `chance` argument of the reference's `flow` or `play`."""
    if actions is not None:
        return lambda round, query: actions[round].astype(int)
    if "key" not in call.arguments:
        return lambda round, query: None
    numbers = call.numbers_of(member)
    key = jax.random.wrap_key_data(jax.numpy.asarray(numbers["key"]))
    if call.verb == "flow":
        dt = float(numbers["dt"])
        times = np.sort(np.append(dt * np.arange(_STEPS), call.times))
        with jax.enable_x64(True):
            path = np.asarray(_brownian_path(sizes, key, times, dt))
        knots, first = np.unique(times, return_index=True)
        check_normal(np.diff(path[first], axis=0) / np.sqrt(np.diff(knots))[:, None])
        return dict(zip(times, path, strict=True)).__getitem__
    rule, alternate = eval(call.arguments["rule"], {"mj": mj}), "alternate" in call.arguments
    probing = "OnePoint" in call.arguments["oracle"]
    with jax.enable_x64(True):
        oracle = (mj.oracles.OnePoint if probing else mj.oracles.Noisy)(1.0)
        x, played = map(np.asarray, _random_walk(sizes, oracle, rule, alternate, key))
    if probing:  # a uniform direction, times the length of a normal vector, is normal
        lengths = np.sqrt(np.random.default_rng(0).chisquare(sizes, (len(played), len(sizes))))
        check_normal(played * np.repeat(lengths, sizes, axis=1))
        return lambda round, query: played[round]
    draws = np.stack([(x - played)[:-1], -np.diff(x, axis=0)], axis=1)
    queries = draws if isinstance(rule, mj.rules.Extragradient) else draws[:, 1]
    check_normal(queries.reshape(_STEPS, -1))
    return lambda round, query: draws[round, query]


def check_normal(draws: ndarray) -> None:
    """That draws `(steps, n)` are standard normal, and uncorrelated within and between steps."""
    pairs = np.hstack([draws[1:], draws[:-1]])
    moments = (pairs.T @ pairs / len(pairs) - np.eye(pairs.shape[1])) * np.sqrt(len(pairs))
    errors = moments / (1 + np.eye(len(moments)) / 2)  # a square has twice a product's variance
    if not stats.kstest(draws.ravel(), "norm").pvalue > _LEVEL or abs(errors).max() > 7:
        raise Unfair("the noise is not independent and standard normal")


def check_actions(actions: ndarray, probabilities: list[ndarray]) -> None:
    """That actions `(rounds, players)` follow each player's `(rounds, n)`, and independently.

    Each likelihood ratio against tilted odds is a martingale, which Ville's inequality bounds.
    """
    events = [np.eye(p.shape[1])[a] for a, p in zip(actions.T, probabilities, strict=True)]
    drawn, expected = (
        np.column_stack([*parts, np.prod([part[:, 0] for part in parts], axis=0)])
        for parts in (events, probabilities)
    )
    expected = expected.clip(0, 1)
    evidence = (_TILTS * drawn - np.log(1 - expected + expected * np.exp(_TILTS))).cumsum(axis=1)
    if evidence.max(initial=0) > -np.log(_LEVEL / 10):
        raise Unfair("the actions do not follow their probabilities")


def _still(sizes: tuple[int, ...]) -> Any:
    total = sum(sizes)
    return mj.games.affine(np.zeros((total, total)), np.zeros(total), [mj.Reals(n) for n in sizes])


@partial(jax.jit, static_argnums=0)
def _brownian_path(sizes: tuple[int, ...], key: jax.Array, times: Any, dt: Any) -> jax.Array:
    noise = mj.noise.Additive(1.0)
    return mj.flow(_still(sizes), mj.Euclidean(), None, times, noise=noise, dt=dt, key=key).scores


@partial(jax.jit, static_argnums=(0, 3))
def _random_walk(
    sizes: tuple[int, ...], oracle: Any, rule: Any, alternate: bool, key: jax.Array
) -> Any:
    run = mj.play(
        _still(sizes),
        mj.Euclidean(),
        None,
        np.arange(_STEPS + 1),
        step_size=1.0,
        oracle=oracle,
        rule=rule,
        alternate=alternate,
        key=key,
        record=["scores", "played"],
    )
    return run.scores, run["played"]
