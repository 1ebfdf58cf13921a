"""Eager execution. XLA runs a loop on one core, so threads share out the tiles."""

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

from mirrorjax.batching._devices import devices_for, run_on_devices
from mirrorjax.batching._jaxprs import ClosedJaxpr, all_equations, expanded, shaped
from mirrorjax.batching._platforms import CPU, Platform, platform_of
from mirrorjax.batching._progress import bar
from mirrorjax.batching._tiles import (
    Tiling,
    as_batch,
    choose_tiling,
    run_batch,
    run_tiles,
    shapes_of,
)

T = TypeVar("T")

_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
_JOBS_PER_CORE = 4  # evens out slow tiles, and bounds the memory held beside the results
_MOST_TILES_PER_JOB = 64  # an interruption waits for the running jobs
_FEW_BYTES = 2**18  # results this small are joined faster than they are written in place
_ALIGNMENT = 64  # JAX adopts a NumPy buffer aligned like this without copying it
# These block one of XLA's threads while they wait for the others, so several at once can deadlock.
_WAITS_ON_THREAD_POOL = frozenset(
    """cholesky eig eigh ffi_call geqp3 geqrf hessenberg householder_product io_callback lu ormqr
    pure_callback qr schur svd triangular_solve tridiagonal tridiagonal_solve""".split()  # noqa: SIM905
)
# XLA stops at 256-bit vectors unless asked.
_CPU_OPTIONS: dict[str, Any] = {"xla_cpu_prefer_vector_width": 512}
# With a job on every core, splitting one kernel over the cores only adds waiting.
_JOB_OPTIONS = _CPU_OPTIONS | {"xla_disable_hlo_passes": "cpu-parallel-task-assigner"}


def run_eagerly(
    *operands: Any, program: ClosedJaxpr, batch: tuple[int, ...], quiet: bool
) -> list[Array]:
    """Run every member now, on all devices, or on all cores of a single CPU device."""
    program = expanded(program)
    devices = devices_for([x for x in operands if isinstance(x, jax.Array)])
    platform, members = platform_of(devices[0]), math.prod(batch)
    parallel = members > 1 and not (platform.is_cpu and _waits_on_thread_pool(program))
    try:
        if parallel and 1 < len(devices) <= members:
            return run_on_devices(program, batch, quiet, operands, devices)
        if parallel and platform.is_cpu and len(devices) == 1 and _suits_threads(program):
            tiling = choose_tiling(program, batch, shapes_of(operands), CPU, _CORES)
            if tiling.count > 1:
                return _run_on_threads(program, tiling, quiet, operands, *devices)
        return _whole_batch(program, batch, quiet, platform)(*operands)
    except BaseException:
        bar.close()
        raise


@functools.lru_cache(maxsize=256)
def _waits_on_thread_pool(program: ClosedJaxpr) -> bool:
    return any(eqn.primitive.name in _WAITS_ON_THREAD_POOL for eqn in all_equations(program.jaxpr))


def _suits_threads(program: ClosedJaxpr) -> bool:
    """Threads gather their results in NumPy, which has no keys."""
    types = {aval.dtype for aval in shaped(program.out_avals)}
    return _CORES > 1 and all(isinstance(dtype, np.dtype) for dtype in types)


@functools.lru_cache(maxsize=256)
def _whole_batch(
    program: ClosedJaxpr, batch: tuple[int, ...], quiet: bool, platform: Platform
) -> Callable:
    run = functools.partial(run_batch, program=program, batch=batch, quiet=quiet, platform=platform)
    return jax.jit(run, compiler_options=_CPU_OPTIONS if platform.is_cpu else None)


@functools.lru_cache(maxsize=256)
def _compile_job(
    program: ClosedJaxpr, tiling: Tiling, quiet: bool, tiles: int, types: tuple, device: Any
) -> Callable:
    # Threads do not see the caller's JAX settings, so they get an executable, not a function to
    # trace.
    job = jax.jit(
        functools.partial(run_tiles, program, tiling, quiet), compiler_options=_JOB_OPTIONS
    )
    with jax.default_device(device):
        return job.lower(jax.ShapeDtypeStruct((tiles,), np.int32), *types).compile()


def _run_on_threads(
    program: ClosedJaxpr, tiling: Tiling, quiet: bool, operands: Sequence[Array], device: Any
) -> list[Array]:
    operands = [x if isinstance(x, jax.Array) else jax.device_put(x, device) for x in operands]
    tiles = min(max(tiling.count // (_CORES * _JOBS_PER_CORE), 1), _MOST_TILES_PER_JOB)
    job = _compile_job(program, tiling, quiet, tiles, tuple(map(jax.typeof, operands)), device)
    firsts = range(0, tiling.count, tiles)

    def run(first: int) -> list[Array]:
        return job(np.arange(first, first + tiles, dtype=np.int32), *operands)

    avals = shaped(program.out_avals)
    if tiling.members * sum(x.size * x.dtype.itemsize for x in avals) <= _FEW_BYTES:
        return _joined(tiling, _shared_out(lambda i: jax.block_until_ready(run(i)), firsts))

    # Large results are written in place, so that they are never held twice.
    results = [_aligned((tiling.members, *aval.shape), aval.dtype) for aval in avals]

    def write(first: int) -> None:
        for result, output in zip(results, run(first), strict=True):
            rows = result[first * tiling.width : (first + tiles) * tiling.width]
            rows[...] = np.asarray(output)[: len(rows)]

    _shared_out(write, firsts)
    with jax.default_device(device):
        return jax.device_put([x.reshape(*tiling.batch, *x.shape[1:]) for x in results])


def _shared_out(job: Callable[[int], T], firsts: Sequence[int]) -> list[T]:
    """`map`, on all cores. The caller works from the end, so a brief job waits for no thread."""
    futures = [_pool().submit(job, first) for first in firsts[:-1]]
    try:
        own = {firsts[-1]: job(firsts[-1])}
        for first, future in zip(firsts[-2::-1], reversed(futures), strict=True):
            own[first] = job(first) if future.cancel() else future.result()
        return [own[first] for first in firsts]
    finally:
        for future in futures:
            future.cancel()


@functools.cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_CORES - 1, "mirrorjax")


@functools.partial(jax.jit, static_argnums=0)
def _joined(tiling: Tiling, jobs: list[list[Array]]) -> list[Array]:
    return as_batch(tiling, [jnp.concatenate(parts) for parts in zip(*jobs, strict=True)])


def _aligned(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    size = math.prod(shape) * dtype.itemsize
    buffer = np.empty(size + _ALIGNMENT, np.uint8)
    start = -buffer.ctypes.data % _ALIGNMENT
    return buffer[start : start + size].view(dtype).reshape(shape)
