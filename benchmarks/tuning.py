"""Does tuning pay on unseen games?

    python -m benchmarks.tuning [--only cournot|finite|roads] [--tntp NET TRIPS]

Each baseline's step size is chosen on the held-out instances themselves, which favours it.
"""

import argparse
import functools
import time
import warnings
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy import stats

import mirrorjax as mj

Sampler = Callable[[Array, int], tuple[Any, Array]]
TRAIN, TEST, NOISE, SHARED = jax.random.split(jax.random.key(0), 4)
GOODS, TARGET, MOST_ROUNDS = 10, 1e-6, 10_000
ACTIONS = 5


def at_best_step(measure: Callable[[float], Array]) -> tuple[float, np.ndarray]:
    """The step size with the least mean `measure`, to 1%, and the measure there."""
    values = functools.cache(lambda step: np.asarray(measure(float(step))))
    best = 1.0
    with warnings.catch_warnings(action="ignore"):  # the large steps diverge
        for ratio, reach in ((2, 16), (1.1, 7), (1.01, 9)):
            steps = best * ratio ** np.arange(-reach, reach + 1.0)
            best = min(steps, key=lambda step: np.nan_to_num(values(step).mean(), nan=np.inf))
        return best, values(best)


def interval(statistic: Callable[..., Any], *samples: np.ndarray) -> str:
    """A statistic of paired samples, with its 95% bootstrap interval."""
    found = stats.bootstrap(samples, statistic, paired=True, method="percentile", rng=0)
    low, high = found.confidence_interval
    return f"{statistic(*samples, axis=-1):.4g} [{low:.4g}, {high:.4g}]"


def ratio(first: np.ndarray, second: np.ndarray, axis: int) -> Any:
    return first.mean(axis) / second.mean(axis)


def timed_tune(*arguments: Any, **options: Any) -> tuple[mj.tuning.Tuned, float]:
    """The result and the seconds that it took, compilation included."""
    began = time.perf_counter()
    tuned = mj.tune(*arguments, key=TRAIN, **options)
    return tuned, time.perf_counter() - began


def markets(key: Array, count: int) -> tuple[Any, Array]:
    """Duopolies whose slopes share eigenvectors, with eigenvalues from 0.01 to 1 varied by 20%."""
    keys, vectors = jax.random.split(key, 4), jax.random.orthogonal(SHARED, GOODS)
    variation = jax.random.uniform(keys[0], (count, 1, GOODS), minval=0.8, maxval=1.2)
    games = mj.games.cournot(
        jax.random.uniform(keys[1], (count, GOODS), minval=5, maxval=10),
        jax.random.uniform(keys[2], (count, 2, GOODS), maxval=2),
        (vectors * jnp.geomspace(0.01, 1, GOODS) * variation) @ vectors.T,
    )
    return games, games.sample(keys[3])


def cournot() -> None:
    (games, starts), (unseen, unseen_starts) = markets(TRAIN, 64), markets(TEST, 256)
    given = mj.Quadratic(np.eye(GOODS))
    tuned, seconds = timed_tune(games, given, starts, rounds=20, step_size=0.1)
    margins = (unseen.intercept[:, None] + unseen.unit_costs[:, ::-1] - 2 * unseen.unit_costs) / 3
    equilibria = np.linalg.solve(unseen.slope, margins.mT).mT.reshape(unseen_starts.shape)

    def rounds_needed(mirror: Any, step_size: Any) -> np.ndarray:
        def member(game: Any, start: Array, equilibrium: Array) -> Array:
            near = mj.FirstTime(lambda s: jnp.linalg.norm(s.strategy - equilibrium) <= TARGET)
            run = mj.play(game, mirror, start, MOST_ROUNDS, step_size=step_size, record={"t": near})
            return run["t"]

        return jax.vmap(member)(unseen, unseen_starts, equilibria)

    step, before = at_best_step(jax.jit(functools.partial(rounds_needed, mj.Euclidean())))
    after = np.asarray(rounds_needed(tuned.mirror, tuned.step_size))
    print(f"Cournot: mean rounds to within {TARGET:g} of the equilibrium")
    print(f"  projection, step {step:.3g}: {interval(np.mean, before)}")
    print(f"  tuned Quadratic ({seconds:.0f} s): {interval(np.mean, after)}, most {after.max():g}")
    print(f"  times fewer: {interval(ratio, before, after)}", flush=True)


def compare_gaps(
    title: str, sample: Sampler, maps: dict[str, Any], counts: tuple[int, int], **options: Any
) -> None:
    """Tune each of `maps` on `counts[0]` fresh instances an iteration, and test on `counts[1]`."""
    (games, starts), loss = sample(TEST, counts[1]), options.pop("loss")

    def gaps(mirror: Any, step_size: Any) -> np.ndarray:
        run = mj.play(games, mirror, starts, step_size=step_size, key=NOISE, record=loss, **options)
        return np.asarray(run[loss])

    print(f"{title}: mean {loss} after {options['rounds']} rounds")
    baselines = []
    for name, mirror in {"entropy": mj.Entropy(), "projection": mj.Euclidean()}.items():
        step, found = at_best_step(functools.partial(gaps, mirror))
        baselines.append(found)
        print(f"  {name}, step {step:.3g}: {interval(np.mean, found)}", flush=True)
    train, best = functools.partial(sample, count=counts[0]), min(baselines, key=np.mean)
    for name, mirror in maps.items():
        tuned, seconds = timed_tune(train, mirror, None, step_size=0.1, loss=loss, **options)
        found = gaps(tuned.mirror, tuned.step_size)
        print(
            f"  tuned {name} ({seconds:.0f} s): {interval(np.mean, found)}; over the better "
            f"baseline: {interval(ratio, found, best)}",
            flush=True,
        )


def zero_sum_games(stakes: float, key: Array, count: int) -> tuple[Any, Array]:
    """Independent normal payoffs, with the rows and columns scaled from 1 to `stakes`."""
    payoff_key, start_key = jax.random.split(key)
    scales = jnp.geomspace(1, stakes, ACTIONS)
    payoffs = jax.random.normal(payoff_key, (count, ACTIONS, ACTIONS)) * jnp.outer(scales, scales)
    games = mj.games.zero_sum(payoffs)
    return games, games.sample(start_key)


def finite() -> None:
    ones = np.ones(ACTIONS)
    maps = {
        "DiagonalQuadratic": mj.DiagonalQuadratic(ones),
        "WeightedEntropy": mj.WeightedEntropy(ones),
    }
    for stakes in (1, 10):
        compare_gaps(
            f"Noisy zero-sum games, stakes 1 to {stakes}",
            functools.partial(zero_sum_games, stakes),
            maps,
            (64, 2048),
            loss="average_gap",
            rounds=100,
            oracle=mj.oracles.Noisy(0.1),
            rule=mj.rules.Optimistic(),
        )


def roads(net: str, trips: str) -> None:
    network = mj.io.read_tntp(net, trips)
    levels = np.array([[0.8], [1.0], [1.2]])
    game = mj.wardrop(network.replace(demand=levels * network.demand)).game[1]
    sizes = np.array(game.sizes)

    def demands(key: Array, count: int) -> tuple[Any, Array]:
        """Demand varies by 20% overall and by 20% for each trip, and starts split evenly."""
        factors = jax.random.uniform(key, (count, 1 + len(sizes)), minval=0.8, maxval=1.2)
        demand = network.demand * factors[:, :1] * factors[:, 1:]
        return game.replace(demand=demand), (demand / sizes)[:, np.arange(len(sizes)).repeat(sizes)]

    maps = {"DiagonalQuadratic": mj.PerPlayer(*(mj.DiagonalQuadratic(np.ones(n)) for n in sizes))}
    title = f"Roads, {len(sizes)} trips on {sizes.sum()} paths"
    compare_gaps(title, demands, maps, (8, 128), loss="gap", rounds=30)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["cournot", "finite", "roads"])
    parser.add_argument("--tntp", nargs=2, metavar=("NET", "TRIPS"), help="Sioux Falls' files")
    arguments = parser.parse_args()
    if arguments.only == "roads" and not arguments.tntp:
        parser.error("the roads need --tntp NET TRIPS")
    jax.config.update("jax_enable_x64", True)
    jobs: dict[str, Callable[[], None]] = {"cournot": cournot, "finite": finite}
    if arguments.tntp:
        jobs["roads"] = functools.partial(roads, *arguments.tntp)
    for name, job in jobs.items():
        if arguments.only in (None, name):
            job()


if __name__ == "__main__":
    main()
