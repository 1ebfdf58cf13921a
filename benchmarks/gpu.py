"""Check and time the back ends on a GPU, beside plain JAX, and write the figures as JSON.

It needs only the `cuda` extra. Jobs compile side by side in several processes, and are then timed
one at a time. Exits 1 if one fails, is wrong, or misses its target.
"""

import argparse
import contextlib
import functools
import json
import multiprocessing
import os
import queue
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import jax

from benchmarks import checks, workloads
from benchmarks.backends import admit_the_kernel, compile_ways, time_ways
from benchmarks.hjb import hjb_residual
from benchmarks.large import large_game
from benchmarks.sweep import Case
from benchmarks.timing import in_new_process, seconds

SMALL_GAMES: dict[str, tuple[Callable[[int], workloads.Workload], float]] = {
    "gradient, adaptive": (functools.partial(workloads.gradient, None), 10),
    "gradient, fixed": (functools.partial(workloads.gradient, 0.2), 10),
    "projection, adaptive": (workloads.projection, 50),
    "replicator, adaptive": (functools.partial(workloads.replicator, None), 50),
    "replicator, fixed": (functools.partial(workloads.replicator, 0.2), 50),
    "own costs, adaptive": (workloads.own_costs, 50),
    "stochastic Cournot": (workloads.stochastic_cournot, 50),
    "EXP3": (workloads.exp3, 50),
    "optimistic, many games": (workloads.optimistic, 50),
    "HJB residual": (hjb_residual, 1),
}
"""Each takes the number of members, and has its target for many of them."""

_MANY = 65_536
_FIRST_CALL_SECONDS = 5
_WAYS = ("baseline", "vmap", "lanes", "kernel", "jit")


class Job(NamedTuple):
    name: str
    build: Callable[[], workloads.Workload]
    target: float
    backends: tuple[str, ...] = ("kernel", "lanes", "vmap")


def _jobs(members: list[int], actions: list[int]) -> list[Job]:
    jobs = [
        Job(f"{name}, {count}", functools.partial(build, count), target if count >= _MANY else 1)
        for name, (build, target) in SMALL_GAMES.items()
        for count in members
    ]
    jobs += [
        Job(f"{size} actions, {count}", Case(size, members=count).build, 1, ("kernel", "lanes"))
        for size in actions
        for count in members[:2]
    ]
    return [
        *jobs,
        Job(f"200 records, {_MANY}", Case(members=_MANY, every_round=True).build, 1),
        Job("1000x1000, bare products", large_game, 0.7, ("lanes",)),
    ]


def _device() -> dict[str, str]:
    device = jax.devices()[0]
    return {"platform": device.platform, "kind": device.device_kind, "jax": jax.__version__}


def _first_call(name: str) -> float:
    """Seconds, with no compiled code on the disk."""
    admit_the_kernel()
    with tempfile.TemporaryDirectory() as os.environ["XDG_CACHE_HOME"]:
        jax.config.update("jax_enable_compilation_cache", False)
        return seconds(SMALL_GAMES[name][0](_MANY).ours)


def _measure(jobs: list[Job], processes: int) -> dict[str, dict[str, Any]]:
    """Each job stays in the process that compiled it, which times it once all are compiled."""
    idle: queue.SimpleQueue[ProcessPoolExecutor] = queue.SimpleQueue()

    def compile_job(job: Job) -> tuple[ProcessPoolExecutor, dict[str, Any]]:
        worker = idle.get()
        try:
            return worker, worker.submit(compile_ways, job.name, job.build, job.backends).result()
        except Exception as error:  # one job's fault, such as memory, must not cost the others
            return worker, {"failed": f"{type(error).__name__}: {error}"[:2000]}
        finally:
            idle.put(worker)

    with contextlib.ExitStack() as stack, ThreadPoolExecutor(processes) as threads:
        spawn = multiprocessing.get_context("spawn")
        for _ in range(processes):
            idle.put(stack.enter_context(ProcessPoolExecutor(1, spawn, admit_the_kernel)))
        rows = {}
        for job, (worker, row) in zip(jobs, list(threads.map(compile_job, jobs)), strict=True):
            if "failed" not in row:
                times = row["seconds"] = worker.submit(time_ways, job.name).result()
                row |= {"ratio": times["baseline"] / times[row["auto"]], "target": job.target}
            rows[job.name] = row
            print(_line(job.name, row), flush=True)
        return rows


def _verdict(row: dict[str, Any]) -> str:
    if "failed" in row or not row["right"]:
        return row.get("failed", "WRONG")
    return "met" if row["ratio"] >= row["target"] else "MISSED"


def _line(name: str, row: dict[str, Any]) -> str:
    times = [row.get("seconds", {}).get(way) for way in _WAYS]
    cells = "".join(" " * 10 if x is None else f"{1e3 * x:10.2f}" for x in times)
    ratio = f"{row['auto']:>7} {row['ratio']:7.1f}x" if "ratio" in row else ""
    return f"{name:<32}{cells}{ratio} {_verdict(row)}"


def _overtaking(rows: dict[str, dict[str, Any]], actions: list[int], members: int) -> int | None:
    """The fewest actions at which the lanes are faster than the kernel."""
    times = {size: rows.get(f"{size} actions, {members}", {}).get("seconds") for size in actions}
    return min((n for n, x in times.items() if x and x["lanes"] < x["kernel"]), default=None)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    parser.add_argument(
        "words", nargs="*", help="run only the jobs with one of these in their name"
    )
    parser.add_argument("--out", type=Path, default=Path("results/gpu.json"))
    parser.add_argument("--members", type=int, nargs="+", default=[1024, _MANY, 1_048_576])
    parser.add_argument("--actions", type=int, nargs="+", default=[10, 20, 30, 40, 50])
    parser.add_argument("--processes", type=int, default=os.cpu_count())
    parser.add_argument("--allow-cpu", action="store_true", help="to try the script itself")
    return parser


def main() -> int:
    options = (parser := _parser()).parse_args()
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # so that the processes share the card
    results: dict[str, Any] = {"device": in_new_process(_device)}
    if results["device"]["platform"] == "cpu" and not options.allow_cpu:
        parser.error("JAX finds no GPU")
    jobs = _jobs(options.members, options.actions)
    jobs = [job for job in jobs if any(word in job.name for word in options.words or [""])]
    print(
        results["device"], f"\n{'warm ms':<32}{''.join(f'{x:>10}' for x in _WAYS)}   auto   ratio"
    )
    rows = results["jobs"] = _measure(jobs, options.processes)
    passed = [_verdict(row) == "met" for row in rows.values()]
    results["lanes overtake"] = {
        n: _overtaking(rows, options.actions, n) for n in options.members[:2]
    }
    if not options.words:
        with ThreadPoolExecutor() as threads:
            checked = threads.map(functools.partial(in_new_process, checks.run_all), (False, True))
            results["checks"] = dict(zip(("float32", "float64"), checked, strict=True))
        names = "replicator, adaptive", "gradient, adaptive"
        results["first call"] = {name: in_new_process(_first_call, name) for name in names}
        passed += [x["passed"] for x in results["checks"].values()]
        passed += [x <= _FIRST_CALL_SECONDS for x in results["first call"].values()]
    print(*(f"{name}: {x}" for name, x in results.items() if name != "jobs"), sep="\n")
    options.out.parent.mkdir(parents=True, exist_ok=True)
    options.out.write_text(json.dumps(results, indent=1))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
