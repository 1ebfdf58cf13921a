"""Measuring one workload."""

import dataclasses
import multiprocessing
import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import jax

from benchmarks.workloads import Workload

ROUNDS = 7
ERROR_MARGIN = 1.1  # the same method gives the same error up to rounding
ROUNDING = 25  # in units of the last place: a random walk over 100 steps of six stages
_COLUMNS = "{:<30} {:>9} {:>11} {:>7} {:>6} {:>8} {:>10} {:>7} {:>10} {:>7}  {}"
HEADING = _COLUMNS.format(
    *("workload", "ours ms", "baseline ms", "ratio", "target", "error", "base error"),
    *("first s", "base first", "peak MB", ""),
)


@dataclasses.dataclass(frozen=True)
class Row:
    """One workload's figures. Times are in seconds."""

    name: str
    ours: float
    baseline: float
    ratio: float
    target: float
    error: float
    baseline_error: float
    first: float
    baseline_first: float
    peak_megabytes: float
    verdict: str

    def __str__(self) -> str:
        return _COLUMNS.format(
            self.name,
            *(f"{1e3 * x:.2f}" for x in (self.ours, self.baseline)),
            *(f"{x:.3g}x" for x in (self.ratio, self.target)),
            *(f"{x:.1e}" for x in (self.error, self.baseline_error)),
            *(f"{x:.1f}" for x in (self.first, self.baseline_first)),
            f"{self.peak_megabytes:.0f}",
            self.verdict,
        )


def seconds(run: Callable[[], Any]) -> float:
    began = time.perf_counter()
    jax.block_until_ready(run())
    return time.perf_counter() - began


def warm_seconds(run: Callable[[], Any], rounds: int = ROUNDS) -> float:
    return min(seconds(run) for _ in range(rounds + 1))


def peak_megabytes() -> float:
    unit = 2**20 if sys.platform == "darwin" else 2**10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / unit


def in_new_process(fn: Callable[..., Any], *args: Any) -> Any:
    """`fn(*args)`, where a first call is really the first and the peak memory is its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(fn, *args).result()


def is_accurate(work: Workload, error: float, baseline_error: float) -> bool:
    rounding = ROUNDING * float(jax.numpy.finfo(jax.numpy.result_type(float)).eps)
    return bool(error <= max(ERROR_MARGIN * baseline_error, work.sampling_error, rounding))


def measure(
    name: str, build: Callable[[], Workload], target: float, float64: bool, rounds: int = ROUNDS
) -> Row:
    """Time the workload that `build` makes, in turns with its baseline, and check both results."""
    jax.config.update("jax_enable_x64", float64)
    work = build()
    first, peak, baseline_first = seconds(work.ours), peak_megabytes(), seconds(work.baseline)
    # In turns, so that a busy spell of the machine slows both.
    times = [(seconds(work.ours), seconds(work.baseline)) for _ in range(rounds)]
    ours, baseline = map(min, zip(*times, strict=True))
    baseline /= work.baseline_share
    error, baseline_error = work.error(work.ours()), work.error(work.baseline())
    accurate = is_accurate(work, error, baseline_error)
    verdict = "LESS ACCURATE" if not accurate else "met" if baseline / ours >= target else "MISSED"
    figures = ours, baseline, baseline / ours, target, error, baseline_error
    return Row(name, *figures, first, baseline_first, peak, verdict)
