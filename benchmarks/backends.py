"""One workload on each back end and its baseline: compiled first, and timed later."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax import Array
from jax.core import eval_jaxpr

import mirrorjax as mj
from benchmarks.timing import is_accurate, seconds
from benchmarks.workloads import Workload
from mirrorjax.batching._kernel import _plan

_AGREEMENT = 1e-4  # of the median member, since rounding may change a few members' draws or steps
_MOST_ROUNDS, _ENOUGH_SECONDS = 50, 0.1

_COMPILED: dict[str, dict[str, Callable[[], Array]]] = {}


def admit_the_kernel() -> None:
    """Let `auto` take the kernel in this process: these figures are what would admit it for all."""
    _plan._HAS_PASSED_ON_A_GPU = True


def _on(backend: str, run: Callable[[], Array]) -> Array:
    with mj.backend(backend):
        return run()


def _jitted(run: Callable[[], Array]) -> Callable[[], Array]:
    """`run` under `jit`, with its arrays as arguments and not as constants."""
    traced = jax.make_jaxpr(run)()
    compiled = jax.jit(functools.partial(eval_jaxpr, traced.jaxpr))
    arrays = jax.device_put(list(traced.consts))
    return lambda: compiled(arrays)[0]


def compile_ways(
    name: str, build: Callable[[], Workload], backends: tuple[str, ...]
) -> dict[str, Any]:
    """Run each way once, and say whether all are accurate and agree."""
    work = build()
    ways = {backend: functools.partial(_on, backend, work.ours) for backend in backends}
    with mj.backend("auto") as choices:
        ways["jit"] = functools.partial(_on, "auto", _jitted(work.ours))
        results = {"jit": np.asarray(ways["jit"]())}
    results |= {backend: np.asarray(ways[backend]()) for backend in backends}
    errors = {way: float(work.error(result)) for way, result in results.items()}
    baseline_error = float(work.error(work.baseline()))
    reference = results[backends[-1]]
    differences = [np.abs(x - reference).reshape(len(x), -1).max(1) for x in results.values()]
    apart = max(float(np.median(x)) for x in differences)
    accurate = all(is_accurate(work, error, baseline_error) for error in errors.values())
    _COMPILED[name] = ways | {"baseline": work.baseline}
    return {
        "auto": choices[-1].backend,
        "errors": errors | {"baseline": baseline_error},
        "apart": apart,
        "right": accurate and apart <= _AGREEMENT,
    }


def time_ways(name: str) -> dict[str, float]:
    """The best warm seconds of each way. Slow ways get fewer calls."""
    best = {}
    for way, run in _COMPILED.pop(name).items():
        times = [seconds(run)]
        while len(times) < _MOST_ROUNDS and sum(times) < _ENOUGH_SECONDS:
            times.append(seconds(run))
        best[way] = min(times)
    return best
