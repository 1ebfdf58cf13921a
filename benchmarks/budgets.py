"""What has a budget rather than a baseline: small calls, start-up, memory and the machine's limit.

Exits 1 if one is over its budget.
"""

import argparse
import compileall
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

import mirrorjax as mj
from benchmarks import workloads
from benchmarks.timing import in_new_process, peak_megabytes, seconds, warm_seconds

Figure = tuple[str, float, float | None, str]
"""A name, a value, its budget and their unit."""

# For each stage of Tsit5 on a 3x3 game: two softmaxes, with 12 operations for an exponential; two
# products; and on average 3.5 slopes added to each of six scores.
OPERATIONS_PER_STAGE = 2 * (2 + 3 + 3 * 12 + 2 + 1 + 3) + 2 * 15 + 6 * 7


def small_calls() -> Iterator[Figure]:
    game, entropy, key = mj.games.rock_paper_scissors(), mj.Entropy(), jax.random.key(0)
    start, bandit = game.sample(key), mj.oracles.Bandit(0.05)
    calls: dict[str, Callable] = {
        "flow": lambda y: mj.flow(game, entropy, y, 1.0).strategies,
        "play": lambda y: mj.play(game, entropy, y, 10, step_size=0.1).strategies,
        "play, Bandit": lambda y: (
            mj.play(game, entropy, y, 10, step_size=0.1, oracle=bandit, key=key).strategies
        ),
        "equilibrium": lambda y: mj.equilibrium(game, y).strategy,
        "gap": game.gap,
    }
    for name, call in calls.items():
        eager, jitted = (warm_seconds(lambda f=f: f(start), 200) for f in (call, jax.jit(call)))
        yield f"eager {name}, beyond its jitted time", 1e3 * (eager - jitted), 1, "ms"


def start_up() -> Iterator[Figure]:
    def launch(code: str, *arguments: str) -> float:
        command = [sys.executable, "-c", code, *arguments]
        return warm_seconds(lambda: subprocess.run(command, check=True, capture_output=True), 4)

    compileall.compile_dir(Path(mj.__file__).parent, quiet=1)  # as installing does
    beyond = launch("from mirrorjax import *") - launch("import jax, diffrax, equinox, optax")
    yield "importing every name, beyond the JAX libraries", beyond, 0.3, "s"
    yield "mirrorjax --help", launch("from mirrorjax.cli import main; main()", "--help"), 0.3, "s"


def _million_members() -> list[Figure]:
    game, key, bandit = mj.games.rock_paper_scissors(), jax.random.key(0), mj.oracles.Bandit(0.05)
    starts = game.sample(key, 1_000_000)
    time = seconds(
        lambda: mj.play(game, mj.Entropy(), starts, 1000, step_size=0.01, oracle=bandit, key=key)
    )
    name = "EXP3, a million members by 1,000 rounds"
    return [(name, time, None, "s"), (name, peak_megabytes(), 2000, "MB")]


def _long_gradient() -> list[Figure]:
    game, rule = mj.games.rock_paper_scissors(), mj.rules.Optimistic()
    starts = game.sample(jax.random.key(0), 1000)

    def loss(step: jax.Array) -> jax.Array:
        run = mj.play(game, mj.Entropy(), starts, 100_000, step_size=step, rule=rule)
        return jnp.square(run.strategies).mean()

    time = seconds(lambda: jax.grad(loss)(0.005))
    name = "gradient through 100,000 rounds of 1,000 members"
    return [(name, time, None, "s"), (name, peak_megabytes(), 2000, "MB")]


def memory() -> Iterator[Figure]:
    for job in (_million_members, _long_gradient):
        yield from in_new_process(job)


def machine_limit() -> Iterator[Figure]:
    """The peak is that of a matrix product, which is all fused multiply-adds."""
    matrix = jnp.ones((2000, 2000))
    by_numpy = warm_seconds(lambda: np.asarray(matrix) @ np.asarray(matrix))
    peak = 2 * len(matrix) ** 3 / min(warm_seconds(lambda: matrix @ matrix), by_numpy)
    achieved = (
        16_384 * 100 * 6 * OPERATIONS_PER_STAGE / warm_seconds(workloads.replicator(0.2).ours)
    )
    yield "peak, from a matrix product", peak / 1e9, None, "GFLOP/s"
    yield "replicator, fixed steps", achieved / 1e9, None, "GFLOP/s"


def _wardrop(folder: Path, gap: float) -> float:
    files = [next(folder.glob(f"*_{part}.tntp")) for part in ("net", "trips")]
    found = []
    time = seconds(lambda: found.append(mj.wardrop(mj.io.read_tntp(*files), tol=gap)))
    return time if found[0].converged else np.inf


def roads(folder: Path) -> Iterator[Figure]:
    for name, budget in {"SiouxFalls": 20, "Anaheim": 20, "Barcelona": 120}.items():
        time = in_new_process(_wardrop, folder / name, 1e-6)
        yield f"{name}, read and solved to a gap of 1e-6", time, budget, "s"


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.budgets", description=__doc__)
    parser.add_argument("--tntp", type=Path, help="a folder with a folder for each road network")
    folder, over = parser.parse_args().tntp, False
    # Memory comes first: a new process inherits the peak of this one.
    groups = [memory(), small_calls(), start_up(), machine_limit(), roads(folder) if folder else ()]
    for name, value, budget, unit in (figure for group in groups for figure in group):
        verdict = "" if budget is None else f"{'met' if value <= budget else 'OVER'}: {budget}"
        print(f"{name:<52} {value:>8.3g} {unit:<8} {verdict}", flush=True)
        over |= verdict.startswith("OVER")
    return int(over)


if __name__ == "__main__":
    sys.exit(main())
