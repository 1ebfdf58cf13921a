"""Measuring one workload."""

import resource
import sys
import time
from collections.abc import Callable

import jax

from benchmarks.targets import WORKLOADS

ROUNDS = 7
ERROR_MARGIN = 1.1  # the same method gives the same error up to rounding
ROUNDING = 25  # in units of the last place: a random walk over 100 steps of six stages
COLUMNS = "{:<22} {:>9} {:>11} {:>6} {:>6} {:>8} {:>10} {:>7} {:>10} {:>7}  {}"


def seconds(run: Callable[[], jax.Array]) -> float:
    began = time.perf_counter()
    run().block_until_ready()
    return time.perf_counter() - began


def measure(name: str, float64: bool) -> tuple[str, bool]:
    """One row of the table, and whether it meets its target."""
    jax.config.update("jax_enable_x64", float64)
    build, target = WORKLOADS[name]
    work, target = build(), target / 1.5 if float64 else target
    first = seconds(work.ours)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        2**20 if sys.platform == "darwin" else 2**10
    )
    baseline_first = seconds(work.baseline)
    # In turns, so that a busy spell of the machine slows both.
    rounds = [(seconds(work.ours), seconds(work.baseline)) for _ in range(ROUNDS)]
    ours, baseline = map(min, zip(*rounds, strict=True))
    error, baseline_error = work.error(work.ours()), work.error(work.baseline())
    rounding = ROUNDING * float(jax.numpy.finfo(jax.numpy.result_type(float)).eps)
    accurate = error <= max(ERROR_MARGIN * baseline_error, work.sampling_error, rounding)
    verdict = "LESS ACCURATE" if not accurate else "met" if baseline / ours >= target else "MISSED"
    times = (
        f"{1e3 * ours:.1f}",
        f"{1e3 * baseline:.1f}",
        f"{baseline / ours:.1f}x",
        f"{target:.3g}x",
    )
    rest = (
        f"{error:.1e}",
        f"{baseline_error:.1e}",
        f"{first:.1f}",
        f"{baseline_first:.1f}",
        f"{peak:.0f}",
    )
    return COLUMNS.format(name, *times, *rest, verdict), verdict == "met"
