"""Vary what users vary, beside plain JAX, and list the worst ratios first.

Exits 1 if a case is slower than plain JAX or disagrees with it, or if ten times the input costs
more than twelve times the work that it implies.
"""

import argparse
import functools
import itertools
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

import mirrorjax as mj
from benchmarks import baselines, plain
from benchmarks.timing import HEADING, Row, measure
from benchmarks.workloads import Workload

STEP = 0.05
MATRIX = np.eye(3) + 0.2


def quartic(y: Array) -> Array:
    return (y**2 / 2 + y**4 / 100).sum()


MAPS: dict[str, tuple[Callable[[], Any], plain.Function]] = {
    "Entropy": (mj.Entropy, jax.nn.softmax),
    "projection": (mj.Euclidean, baselines.project),
    "Tsallis": (lambda: mj.Tsallis(0.5), functools.partial(baselines.tsallis_choice, 0.5)),
    "LogBarrier": (mj.LogBarrier, plain.log_barrier_choice),
    "Euclidean": (mj.Euclidean, lambda x: x),
    "Quadratic": (lambda: mj.Quadratic(MATRIX), lambda x: np.linalg.inv(MATRIX) @ x),
    "Regularizer": (lambda: mj.Regularizer(quartic), plain.by_newton(quartic)),
}
ORACLES: dict[str, Callable[[], Any]] = {
    "Exact": mj.oracles.Exact,
    "PureActions": mj.oracles.PureActions,
    "Bandit": lambda: mj.oracles.Bandit(0.05),
    "Noisy": lambda: mj.oracles.Noisy(0.1),
    "OnePoint": lambda: mj.oracles.OnePoint(1.0),
    "Delayed": lambda: mj.oracles.Delayed(mj.oracles.Exact(), 3),
}


class Case(NamedTuple):
    """A zero-sum game of `actions`, or a Cournot market of `firms` with that many goods."""

    actions: int = 3
    firms: int = 0
    members: int = 4096
    rounds: int = 200
    mirror: str = "Entropy"
    oracle: str = "Exact"
    rule: str = "Plain"
    record: str = "strategies"
    every_round: bool = False
    own_games: bool = False
    flow: bool = False
    jit: bool = False

    def build(self) -> Workload:
        random, key = np.random.default_rng(0), jax.random.key(0)
        shape = (self.firms or self.actions, self.actions)
        numbers = jnp.asarray(random.normal(size=(self.members,) * self.own_games + shape))
        scores = jnp.asarray(random.normal(size=(self.members, self.firms or 2, self.actions)))
        game = mj.games.zero_sum(numbers)
        if self.firms:
            game = mj.games.cournot(jnp.zeros(self.actions), -numbers)
        # Over a longer time, cycles would magnify the rounding on which the two sides differ.
        step = (
            STEP
            * min(200 / self.rounds, 1)
            / max(self.firms, 1)
            / (10 if self.oracle == "OnePoint" else 1)
        )
        ours = functools.partial(
            self._ours, MAPS[self.mirror][0](), ORACLES[self.oracle](), step=step, key=key
        )
        ours = jax.jit(ours) if self.jit else ours
        axes = (0 if self.own_games else None, 0, 0)
        baseline = jax.jit(jax.vmap(functools.partial(self._plain, step=step), axes))
        keys = jax.random.split(key, self.members)
        start = mj.Scores(scores.reshape(len(scores), -1))
        answer = functools.cache(lambda: np.asarray(baseline(numbers, scores, keys), float))

        def error(result: Array) -> float:
            """From the baseline's result: by member, or for random play in standard errors."""
            difference = np.asarray(result) - answer()
            if not self._random:
                return float(np.median(np.abs(difference).reshape(self.members, -1).max(1)))
            return float(np.median(np.abs(difference.mean(0)) / (difference.std(0) + 1e-30)))

        allowed = 4 / self.members**0.5 if self._random else 1e-3
        return Workload(
            lambda: ours(game, start), lambda: baseline(numbers, scores, keys), error, allowed
        )

    @property
    def _random(self) -> bool:
        return self.oracle not in ("Exact", "Delayed")

    def _ours(
        self, mirror: Any, oracle: Any, game: Any, start: Any, step: float, key: Any
    ) -> Array:
        if self.flow:
            return mj.flow(game, mirror, start, step * self.rounds, dt=step).strategies
        rounds = np.arange(1, self.rounds + 1) if self.every_round else self.rounds
        options = {"oracle": oracle, "rule": getattr(mj.rules, self.rule)(), "record": self.record}
        options |= {"key": key} if self._random else {}
        return mj.play(game, mirror, start, rounds, step_size=step, **options)[self.record]

    def _plain(self, numbers: Array, score: Array, key: Array, step: float) -> Array:
        field = (plain.cournot if self.firms else plain.zero_sum)(numbers)
        choice = MAPS[self.mirror][1]
        if self.flow:
            choose = jax.vmap(choice)
            end = baselines.solve(lambda x: -field(choose(x)), score, step * self.rounds, step, 1)
            return choose(end).ravel()
        names = ("rounds", "oracle", "rule", "record", "every_round")
        options = {name: getattr(self, name) for name in names}
        return plain.play(field, choice, score, key, step=step, **options)


def _by_actions(**options: Any) -> dict[int, Case]:
    sizes = {2: 4096, 10: 2048, 30: 1024, 100: 512, 1000: 64}
    return {n: Case(actions=n, members=members, **options) for n, members in sizes.items()}


MARKET = Case(firms=2, mirror="Euclidean")
SERIES: dict[str, tuple[dict[Any, Case], int]] = {
    "actions": (_by_actions(), 2),
    "actions, flow": (_by_actions(flow=True, rounds=30), 2),
    "actions, Bandit": (_by_actions(oracle="Bandit"), 2),
    "actions, projection": (_by_actions(mirror="projection", rounds=30), 2),
    "actions, own games": (
        {n: Case(n, members=20_000 // n, own_games=True) for n in (10, 30, 100)},
        2,
    ),
    "players": (
        {n: MARKET._replace(actions=1, firms=n, members=256) for n in (2, 10, 100, 1000, 10_000)},
        1,
    ),
    "members": (
        {
            n: Case(members=n, rounds=10_000 if n < 999 else 100)
            for n in (1, 7, 101, 1001, 100_003, 1_000_003)
        },
        0,
    ),
    "map": ({x: Case(mirror=x, members=1024) for x in ("Tsallis", "LogBarrier")}, 0),
    "map on R^3": (
        {x: MARKET._replace(mirror=x, members=256) for x in ("Quadratic", "Regularizer")},
        0,
    ),
    "oracle": (
        {x: Case(oracle=x) for x in ("PureActions", "Noisy", "Delayed")}
        | {"OnePoint": MARKET._replace(oracle="OnePoint")},
        0,
    ),
    "rule": ({x: Case(rule=x) for x in ("Optimistic", "Extragradient", "Clairvoyant")}, 0),
    "record": ({x: Case(record=x) for x in ("gap", "average_gap", "best_gap", "regret")}, 0),
    "1,000 times": (
        {x: Case(record=x, rounds=1000, every_round=True) for x in ("strategies", "gap")},
        0,
    ),
    "actions, jit": (_by_actions(jit=True), 2),
}
"""Each series, and the power of its size in the work of one member's round."""


def steep_rises(name: str, rows: dict[Any, Row]) -> list[str]:
    """Where the time for a unit of work rises by more than 1.2 times over a tenfold size."""
    cases, power = SERIES[name]
    unit = {
        size: row.ours / (cases[size].members * cases[size].rounds * size**power)
        for size, row in rows.items()
        if isinstance(size, int)
    }
    return [
        f"{name} {small} to {large}: {unit[large] / unit[small]:.2f} times the time for each unit"
        for small, large in itertools.pairwise(unit)
        if unit[large] / unit[small] > 1.2 ** max(np.log10(large / small), 1)
    ]


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.sweep", description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the cases with one of these in the name")
    parser.add_argument("--float64", action="store_true")
    options = parser.parse_args()
    rows, rises = [], []
    for name, (cases, _) in SERIES.items():
        found = {}
        for size, case in cases.items():
            if any(word in f"{name}: {size};" for word in options.words or [""]):
                found[size] = measure(f"{name}: {size}", case.build, 1, options.float64, rounds=3)
                print(found[size], file=sys.stderr, flush=True)
        rows, rises = rows + list(found.values()), rises + steep_rises(name, found)
        jax.clear_caches()
    print(HEADING, *sorted(rows, key=lambda row: row.ratio), *rises, sep="\n")
    return 0 if all(row.verdict == "met" for row in rows) and not rises else 1


if __name__ == "__main__":
    sys.exit(main())
