"""Sharing tiles between cores, since XLA runs a loop on one."""

import functools
import math
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from mirrorjax.batching._devices import must_run_alone
from mirrorjax.batching._jaxprs import shaped
from mirrorjax.batching._job import Job
from mirrorjax.batching._lanes._platforms import CPU, CPU_OPTIONS
from mirrorjax.batching._lanes._tiles import Tiling, choose_tiling, run_tiles

T = TypeVar("T")

_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
_TASKS_PER_CORE = 4  # evens out slow tiles, and bounds the memory held beside the results
_MOST_TILES_PER_TASK = 64  # an interruption waits for the running tasks
_FEW_BYTES = 2**18  # results this small are joined faster than they are written in place
_ALIGNMENT = 64  # JAX adopts a NumPy buffer aligned like this without copying it
# With a task on every core, splitting one kernel over the cores only adds waiting.
_TASK_OPTIONS = CPU_OPTIONS | {"xla_disable_hlo_passes": "cpu-parallel-task-assigner"}


def tiling_for_threads(job: Job) -> Tiling | None:
    """Several tiles for the cores to share, if `job` has them and allows that."""
    # Threads gather their results in NumPy, which has no keys.
    plain = all(isinstance(aval.dtype, np.dtype) for aval in shaped(job.program.out_avals))
    if min(_CORES, job.members) < 2 or not plain or must_run_alone(job.program):
        return None
    tiling = choose_tiling(job, CPU, _CORES)
    return tiling if tiling.count > 1 else None


@functools.lru_cache(maxsize=256)
def _compile_tiles(tiling: Tiling, tiles: int, types: tuple, device: Any) -> Callable:
    # Threads do not see the caller's JAX settings, so they get an executable, not a function to
    # trace.
    run = jax.jit(functools.partial(run_tiles, tiling), compiler_options=_TASK_OPTIONS)
    with jax.default_device(device):
        return run.lower(jax.ShapeDtypeStruct((tiles,), np.int32), *types).compile()


def run_on_threads(tiling: Tiling, operands: Sequence[Array], device: Any) -> list[Array]:
    """Run all tiles now, a few at a time on each core."""
    operands = [x if isinstance(x, jax.Array) else jax.device_put(x, device) for x in operands]
    tiles = min(max(tiling.count // (_CORES * _TASKS_PER_CORE), 1), _MOST_TILES_PER_TASK)
    compiled = _compile_tiles(tiling, tiles, tuple(map(jax.typeof, operands)), device)
    firsts = range(0, tiling.count, tiles)

    def run(first: int) -> list[Array]:
        return compiled(np.arange(first, first + tiles, dtype=np.int32), *operands)

    job, avals = tiling.job, shaped(tiling.job.program.out_avals)
    if job.members * sum(x.size * x.dtype.itemsize for x in avals) <= _FEW_BYTES:
        return _joined(tiling, _shared_out(lambda i: jax.block_until_ready(run(i)), firsts))

    # Large results are written in place, so that they are never held twice.
    results = [_aligned((job.members, *aval.shape), aval.dtype) for aval in avals]

    def write(first: int) -> None:
        for result, output in zip(results, run(first), strict=True):
            rows = result[first * tiling.width : (first + tiles) * tiling.width]
            rows[...] = np.asarray(output)[: len(rows)]

    _shared_out(write, firsts)
    with jax.default_device(device):
        return jax.device_put([x.reshape(*job.batch, *x.shape[1:]) for x in results])


def _shared_out(task: Callable[[int], T], firsts: Sequence[int]) -> list[T]:
    """`map`, on all cores. The caller works from the end, so a brief task waits for no thread."""
    futures = [_pool().submit(task, first) for first in firsts[:-1]]
    try:
        own = {firsts[-1]: task(firsts[-1])}
        for first, future in zip(firsts[-2::-1], reversed(futures), strict=True):
            own[first] = task(first) if future.cancel() else future.result()
        return [own[first] for first in firsts]
    finally:
        for future in futures:
            future.cancel()


@functools.cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_CORES - 1, "mirrorjax")


@functools.partial(jax.jit, static_argnums=0)
def _joined(tiling: Tiling, tasks: list[list[Array]]) -> list[Array]:
    return tiling.job.as_batch([jnp.concatenate(parts) for parts in zip(*tasks, strict=True)])


def _aligned(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    size = math.prod(shape) * dtype.itemsize
    buffer = np.empty(size + _ALIGNMENT, np.uint8)
    start = -buffer.ctypes.data % _ALIGNMENT
    return buffer[start : start + size].view(dtype).reshape(shape)
