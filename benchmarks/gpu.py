"""Check and time mirrorjax on an accelerator, and write both as JSON.

It needs only the package's own dependencies. Jobs run in order of importance, each in a new
process, and those that do not fit in the time limit are listed as skipped. Exits 1 if one is wrong.
"""

import argparse
import dataclasses
import functools
import json
import multiprocessing
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax

from benchmarks import checks, workloads
from benchmarks.large import large_game
from benchmarks.timing import measure


def _jobs(sizes: list[int]) -> list[tuple[str, Callable[[], Any]]]:
    jobs: list[tuple[str, Callable[[], Any]]] = [
        (f"checks, float{bits}", functools.partial(checks.run_all, bits == 64)) for bits in (32, 64)
    ]
    rows = []
    for count in sizes:
        few = max(count // 8, 1)  # the baseline's gradient stores every checkpoint of every member
        rows += [
            (
                f"replicator, fixed, {count}",
                functools.partial(workloads.replicator, 0.2, count),
                20,
            ),
            (
                f"replicator, adaptive, {count}",
                functools.partial(workloads.replicator, None, count),
                20,
            ),
            (f"EXP3, {count}", functools.partial(workloads.exp3, count), 20),
            (f"gradient, fixed, {few}", functools.partial(workloads.gradient, 0.2, few), 5),
            (
                f"stochastic Cournot, {count}",
                functools.partial(workloads.stochastic_cournot, count),
                20,
            ),
            (
                f"optimistic, many games, {count}",
                functools.partial(workloads.optimistic, count),
                20,
            ),
            (f"projection, adaptive, {count}", functools.partial(workloads.projection, count), 20),
        ]
    rows.insert(4, ("1000x1000, bare products", large_game, 0.7))
    return jobs + [(row[0], functools.partial(_timed, *row)) for row in rows]


def _timed(name: str, build: Callable[[], workloads.Workload], target: float) -> dict[str, Any]:
    return dataclasses.asdict(measure(name, build, target, False, rounds=3))


def _device() -> dict[str, str]:
    device = jax.devices()[0]
    return {"platform": device.platform, "kind": device.device_kind, "jax": jax.__version__}


def _within(limit: float, job: Callable[[], Any]) -> Any:
    """The result of `job` in a process of its own, which alone holds the device."""
    if limit <= 0:
        return {"skipped": "out of time"}
    with multiprocessing.get_context("spawn").Pool(1) as process:
        try:
            return process.apply_async(job).get(limit)
        except multiprocessing.TimeoutError:
            return {"skipped": "out of time"}
        except Exception as error:  # one job's fault, such as memory, must not cost the others
            return {"failed": f"{type(error).__name__}: {error}"[:2000]}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("results/gpu.json"))
    parser.add_argument("--seconds", type=float, default=460, help="the time limit")
    parser.add_argument("--members", type=int, nargs="+", default=[65_536, 1_048_576])
    parser.add_argument("--allow-cpu", action="store_true", help="to try the script itself")
    options = parser.parse_args()
    deadline, results = time.monotonic() + options.seconds, {"device": _within(60, _device)}
    if results["device"].get("platform", "cpu") == "cpu" and not options.allow_cpu:
        parser.error(f"JAX finds no accelerator: {results['device']}")
    options.out.parent.mkdir(parents=True, exist_ok=True)
    for name, job in _jobs(options.members):
        results[name] = _within(min(deadline - time.monotonic(), 120), job)
        print(name, results[name], flush=True)
        options.out.write_text(json.dumps(results, indent=1))
    checked = all(results[f"checks, float{bits}"].get("passed") for bits in (32, 64))
    wrong = any(x.get("verdict") == "LESS ACCURATE" or "failed" in x for x in results.values())
    return 0 if checked and not wrong else 1


if __name__ == "__main__":
    sys.exit(main())
