"""Mirror play in rounds as one writes it with `lax.scan`, in every variant. For one member."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

Function = Callable[[Array], Array]


def zero_sum(payoffs: Array) -> Function:
    """The pseudogradient at strategies `(2, n)`."""
    return lambda y: jnp.stack([-(payoffs @ y[1]), y[0] @ payoffs])


def cournot(margins: Array) -> Function:
    """The pseudogradient at quantities `(firms, goods)`."""
    return lambda y: y + y.sum(0) - margins


def by_newton(h: Function) -> Function:
    """The choice map of `h` without constraints, by eight Newton steps from zero."""

    def choice(score: Array) -> Array:
        def improve(_: int, y: Array) -> Array:
            return y - jnp.linalg.solve(jax.hessian(h)(y), jax.grad(h)(y) - score)

        return lax.fori_loop(0, 8, improve, jnp.zeros_like(score))

    return choice


def log_barrier_choice(score: Array) -> Array:
    """`1 / (level - x)`, at the level found by eight Newton steps."""

    def improve(_: int, level: Array) -> Array:
        y = 1 / (level - score)
        return level + y.sum() * (y.sum() - 1) / jnp.square(y).sum()

    return 1 / (lax.fori_loop(0, 8, improve, score.max() + 1) - score)


def estimate(oracle: str, field: Function, y: Array, noise: Array) -> Array:
    """The oracle's signal, from uniforms or normals drawn beforehand."""
    if oracle == "Noisy":
        return field(y) + 0.1 * noise
    if oracle == "OnePoint":  # in a Cournot market, where a cost is <y, F(y) - y>
        direction = noise / jnp.linalg.norm(noise, axis=1, keepdims=True)
        played = y + direction
        return y.shape[1] * (played * (field(played) - played)).sum(1, keepdims=True) * direction
    if oracle in ("PureActions", "Bandit"):
        chances = y if oracle == "PureActions" else 0.95 * y + 0.05 / y.shape[1]
        actions = jnp.sum(jnp.cumsum(chances, 1)[:, :-1] <= noise[:, None], 1)
        drawn = jax.nn.one_hot(actions, y.shape[1], dtype=y.dtype)
        return field(drawn) if oracle == "PureActions" else drawn * field(drawn) / chances
    return field(y)


def gap(field: Function, y: Array) -> Array:
    return (field(y) * y).sum() - field(y).min(1).sum()


def play(
    field: Function,
    choice: Function,
    score: Array,
    key: Array,
    *,
    rounds: int,
    step: float,
    oracle: str = "Exact",
    rule: str = "Plain",
    record: str = "strategies",
    every_round: bool = False,
) -> Array:
    """One record, at the end or after each round. `choice` is one player's."""
    choose = jax.vmap(choice)

    def update(state: dict[str, Any], noise: Array) -> tuple[dict[str, Any], Array | None]:
        score, y = state["score"], choose(state["score"])
        if rule in ("Optimistic", "Extragradient"):
            y = choose(score - step * (state["last"] if rule == "Optimistic" else field(y)))
        if rule == "Clairvoyant":
            y = lax.fori_loop(0, 8, lambda _, y: choose(score - step * field(y)), y)
        signal, queue = estimate(oracle, field, y, noise), state["queue"]
        if oracle == "Delayed":
            signal, queue = queue[0], jnp.concatenate([queue[1:], signal[None]])
        state = {
            "score": score - step * signal,
            "last": signal,
            "queue": queue,
            "total": state["total"] + y,
            "best": jnp.minimum(state["best"], gap(field, y)),
            "regret": state["regret"] + (signal * y).sum(1, keepdims=True) - signal,
        }
        return state, read(state) if every_round else None

    def read(state: dict[str, Any]) -> Array:
        y = choose(state["score"])
        return {
            "strategies": lambda: y.ravel(),
            "gap": lambda: gap(field, y),
            "average_gap": lambda: gap(field, state["total"] / rounds),
            "best_gap": lambda: jnp.minimum(state["best"], gap(field, y)),
            "regret": lambda: state["regret"].max(1),
        }[record]()

    sampled, zero = oracle in ("PureActions", "Bandit"), jnp.zeros_like(score)
    draw, shape = (
        (jax.random.uniform, zero.shape[:1]) if sampled else (jax.random.normal, zero.shape)
    )
    first = {"score": score, "last": field(choose(score)), "queue": jnp.stack([zero] * 3)}
    first |= {"total": zero, "best": jnp.full((), jnp.inf, zero.dtype), "regret": zero}
    state, records = lax.scan(update, first, draw(key, (rounds, *shape)))  # JAX drops the unused
    return records if every_round else read(state)
