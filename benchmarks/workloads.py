"""Each workload through the public API, its baseline, and an independent answer for both."""

import dataclasses
import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import scipy.linalg
from jax import Array

import mirrorjax as mj
from benchmarks import baselines

END = 20.0
CHECKED = 256  # members compared with a tight float64 solution


@dataclasses.dataclass(frozen=True)
class Workload:
    """Two ways to the same array, and how far an array is from right."""

    ours: Callable[[], Array]
    baseline: Callable[[], Array]
    error: Callable[[Array], float]
    sampling_error: float = 0.0  # errors below this, or within rounding, count as equal
    baseline_share: float = 1.0  # of the members, where the baseline is a loop too slow for all


class _Market(NamedTuple):
    intercept: np.ndarray = np.array([10.0, 8, 9, 7])
    unit_costs: np.ndarray = np.array([[1.0, 2, 1, 2], [2, 1, 2, 1]])
    matrices: np.ndarray = np.stack([np.eye(4) + 0.2, 2 * np.eye(4) - 0.1])
    steps: int = 500
    end: float = 5.0
    eps: float = 0.1


MARKET = _Market()


def tolerance() -> float:
    """Of adaptive steps, on both sides."""
    return 1e-8 if jax.config.jax_enable_x64 else 1e-5


def _steps(dt: float | None) -> dict[str, float]:
    return {"rtol": tolerance(), "atol": tolerance()} if dt is None else {"dt": dt}


def starts_of(count: int, players: int = 2, actions: int = 3) -> Array:
    points = np.random.default_rng(0).dirichlet(np.ones(actions), (count, players))
    return jnp.asarray(points.reshape(count, -1))


def _against(exact: Callable[[Array], Array], starts: Array) -> Callable[[Array], float]:
    """The root mean square distance from `exact`, which runs in float64."""
    with jax.enable_x64(True):
        answer = np.asarray(jax.jit(jax.vmap(exact))(np.asarray(starts[:CHECKED], np.float64)))
    return lambda result: float(np.sqrt(np.mean((np.asarray(result)[:CHECKED] - answer) ** 2)))


def _rps_flow(
    mirror: object, choice: Callable, to_score: Callable, count: int, dt: float | None
) -> Workload:
    game, starts = mj.games.rock_paper_scissors(), starts_of(count)

    def play(start: Array, dt: float | None, tolerance: float) -> Array:
        return baselines.zero_sum_play(
            jnp.asarray(baselines.RPS), choice, to_score(start), END, dt, tolerance
        )

    baseline = jax.jit(jax.vmap(lambda start: play(start, dt, tolerance())))
    return Workload(
        lambda: mj.flow(game, mirror, starts, END, **_steps(dt)).strategies,
        lambda: baseline(starts),
        _against(lambda start: play(start, None, 1e-11), starts),
    )


def replicator(dt: float | None, count: int = 16_384) -> Workload:
    return _rps_flow(mj.Entropy(), jax.nn.softmax, jnp.log, count, dt)


def projection(count: int = 4096) -> Workload:
    return _rps_flow(mj.Euclidean(), baselines.project, lambda y: y, count, None)


def tsallis(count: int = 4096) -> Workload:
    def choice(score: Array) -> Array:
        # The barrier keeps XLA from specialising on q, as when q is swept or tuned.
        return baselines.tsallis_choice(jax.lax.optimization_barrier(jnp.asarray(0.5)), score)

    return _rps_flow(mj.Tsallis(0.5), choice, lambda y: 2 - 2 / jnp.sqrt(y), count, None)


def under_users_vmap(dt: float | None) -> Workload:
    game, starts = mj.games.rock_paper_scissors(), starts_of(16_384)
    ours = jax.jit(jax.vmap(lambda y: mj.flow(game, mj.Entropy(), y, END, **_steps(dt)).strategies))
    return dataclasses.replace(replicator(dt), ours=lambda: ours(starts))


def gradient(dt: float | None, count: int = 2048) -> Workload:
    game, starts = mj.games.rock_paper_scissors(), jnp.log(starts_of(count))

    def first(start: Array, dt: float | None, tolerance: float) -> Array:
        payoffs = jnp.asarray(baselines.RPS)
        return baselines.zero_sum_play(payoffs, jax.nn.softmax, start, END, dt, tolerance)[0]

    ours = jax.jit(
        jax.grad(
            lambda x: (
                mj.flow(game, mj.Entropy(), mj.Scores(x), END, **_steps(dt)).strategies[:, 0].sum()
            )
        )
    )
    baseline = jax.jit(jax.grad(lambda y: jax.vmap(lambda y: first(y, dt, tolerance()))(y).sum()))
    error = _against(jax.grad(lambda start: first(start, None, 1e-11)), starts)
    return Workload(lambda: ours(starts), lambda: baseline(starts), error)


def own_costs(count: int = 8192) -> Workload:
    def cost(player: int, *strategies: Array) -> Array:
        own, after, before = (strategies[(player + i) % 3] for i in range(3))
        return (
            own @ (jnp.roll(after, 1) - jnp.roll(before, -1))
            + jnp.sum(own**2 * jnp.exp(after)) / 10
        )

    def play(start: Array, tolerance: float) -> Array:
        def field(x: Array) -> Array:
            strategies = list(jax.nn.softmax(x))
            return -jnp.stack([jax.grad(cost, argnums=1 + i)(i, *strategies) for i in range(3)])

        return jax.nn.softmax(
            baselines.solve(field, jnp.log(start).reshape(3, 3), END, None, tolerance)
        ).ravel()

    game = mj.games.continuous([functools.partial(cost, i) for i in range(3)], mj.Simplex(3))
    starts, baseline = (
        starts_of(count, players=3),
        jax.jit(jax.vmap(lambda y: play(y, tolerance()))),
    )
    return Workload(
        lambda: mj.flow(game, mj.Entropy(), starts, END, **_steps(None)).strategies,
        lambda: baseline(starts),
        _against(lambda start: play(start, 1e-11), starts),
    )


def stochastic_cournot(paths: int = 8192) -> Workload:
    (intercept, unit_costs, matrices, steps, end, eps), start = MARKET, np.ones(8)

    # Strategies are an Ornstein-Uhlenbeck process, so their mean and covariance have closed forms.
    coupling = np.kron([[2, 1], [1, 2]], np.eye(4))
    inverse = np.linalg.inv(scipy.linalg.block_diag(*matrices))
    rest = np.linalg.solve(coupling, (intercept - unit_costs).ravel())
    decay, stationary = scipy.linalg.expm(-inverse @ coupling * end), eps * np.linalg.inv(coupling)
    mean, covariance = rest + decay @ (start - rest), stationary - decay @ stationary @ decay.T

    def error(result: Array) -> float:
        sample = np.asarray(result, np.float64)
        return max(np.abs(sample.mean(0) - mean).max(), np.abs(np.cov(sample.T) - covariance).max())

    game = mj.games.cournot(intercept, unit_costs)
    mirror = mj.PerPlayer(*map(mj.Quadratic, matrices))
    starts, key, noise = jnp.ones((paths, 8)), jax.random.key(0), mj.noise.Hessian(eps)
    path = functools.partial(
        baselines.noisy_cournot,
        jnp.asarray(intercept - unit_costs),
        jnp.asarray(matrices),
        eps,
        end,
        steps,
    )
    baseline = jax.jit(lambda starts, key: jax.vmap(path)(starts, jax.random.split(key, paths)))
    return Workload(
        lambda: mj.flow(game, mirror, starts, end, dt=end / steps, noise=noise, key=key).strategies,
        lambda: baseline(starts, key),
        error,
        sampling_error=4 * float(np.sqrt(covariance.max() / paths)),
    )


def exp3(runs: int = 8192) -> Workload:
    rounds, step, exploration = 500, 0.01, 0.05
    start = np.array([0.5, 0.3, 0.2, 0.2, 0.35, 0.45])
    run = functools.partial(baselines.exp3, jnp.asarray(baselines.RPS), step, exploration, rounds)
    baseline = jax.jit(lambda starts, key: jax.vmap(run)(starts, jax.random.split(key, runs)))
    game, oracle = mj.games.rock_paper_scissors(), mj.oracles.Bandit(exploration)
    starts, key = jnp.tile(jnp.asarray(start), (runs, 1)), jax.random.key(0)

    def moments(sample: Array | np.ndarray) -> np.ndarray:
        return np.stack(
            [np.mean(np.asarray(sample), 0, float), np.std(np.asarray(sample), 0, float)]
        )

    @functools.cache
    def answer() -> np.ndarray:
        """There is no closed form, so these are the moments of many more baseline runs."""
        return moments(np.concatenate([baseline(starts, k) for k in jax.random.split(key, 8)]))

    return Workload(
        lambda: (
            mj.play(
                game, mj.Entropy(), starts, rounds, step_size=step, oracle=oracle, key=key
            ).strategies
        ),
        lambda: baseline(starts, key),
        lambda result: np.abs(moments(result) - answer()).max(),
        sampling_error=4 * 0.2 / np.sqrt(runs),  # no strategy's standard deviation is above 0.2
    )


def optimistic(count: int = 8192) -> Workload:
    payoffs = jnp.asarray(np.random.default_rng(0).normal(size=(count, 5, 5)))
    rule = mj.rules.Optimistic()
    run, games = functools.partial(baselines.optimistic, 0.1, 500), mj.games.zero_sum(payoffs)
    baseline = jax.jit(jax.vmap(run))
    return Workload(
        lambda: mj.play(games, mj.Entropy(), None, 500, step_size=0.1, rule=rule).strategies,
        lambda: baseline(payoffs),
        _against(run, payoffs),
    )
