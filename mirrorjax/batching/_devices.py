"""Which devices run an eager call."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp

from mirrorjax.batching._jaxprs import ClosedJaxpr, all_equations
from mirrorjax.batching._job import Job

# These block one of XLA's threads while they wait for the others, so several at once can deadlock.
_WAITS_ON_THREAD_POOL = frozenset(
    """cholesky eig eigh ffi_call geqp3 geqrf hessenberg householder_product io_callback lu ormqr
    pure_callback qr schur svd triangular_solve tridiagonal tridiagonal_solve""".split()  # noqa: SIM905
)


def devices_for(operands: Sequence[Any]) -> tuple[Any, ...]:
    """The devices that the user placed the `operands` on, or else all of this process's."""
    placed = {
        device
        for x in operands
        if isinstance(x, jax.Array) and x.committed
        for device in x.devices()
    }
    if placed:
        return tuple(sorted(placed, key=lambda device: device.id))
    chosen = jax.default_device.value
    return tuple(jnp.zeros(()).devices() if chosen is not None else jax.local_devices())


def count_shares(job: Job, devices: tuple[Any, ...]) -> int:
    """Into how many shares to split `job`: one for each of `devices`, or one in all."""
    if len(devices) == 1 or job.members < len(devices):
        return 1
    return 1 if devices[0].platform == "cpu" and must_run_alone(job.program) else len(devices)


@functools.lru_cache(maxsize=256)
def must_run_alone(program: ClosedJaxpr) -> bool:
    """Whether two runs of `program` at once could deadlock on a CPU."""
    return any(eqn.primitive.name in _WAITS_ON_THREAD_POOL for eqn in all_equations(program.jaxpr))
