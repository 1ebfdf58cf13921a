"""Choosing the back end that runs a batch."""

import contextlib
import contextvars
import functools
import os
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple, get_args

import jax
from jaxtyping import Array

from mirrorjax.batching._devices import count_shares, devices_for
from mirrorjax.batching._jaxprs import ClosedJaxpr
from mirrorjax.batching._job import AbstractPlan, Job
from mirrorjax.batching._kernel import KernelPlan, NoKernelError
from mirrorjax.batching._lanes import LanesPlan
from mirrorjax.batching._progress import bar
from mirrorjax.batching._vmap import VmapPlan

Backend = Literal["auto", "vmap", "lanes", "kernel"]

_ASKED = jax.make_user_context()  # which `jit` counts among the settings that it compiles for
_LOGS: contextvars.ContextVar[tuple[list["BackendChoice"], ...]] = contextvars.ContextVar(
    "logs", default=()
)


class BackendChoice(NamedTuple):
    """The back end that ran one batch, and why."""

    backend: str
    members: int
    reason: str


@contextlib.contextmanager
def backend(name: Backend = "auto") -> Iterator[list[BackendChoice]]:
    """Choose how batches run within a `with` block, and see what ran them.

    Outside any block, the variable `MIRRORJAX_BACKEND` gives the name.

    >>> import mirrorjax as mj
    >>> with mj.backend("vmap") as choices:
    ...     run = mj.play(mj.games.matching_pennies(), mj.Entropy(), None, 9, step_size=[0.1, 0.2])
    >>> choices[-1]
    BackendChoice(backend='vmap', members=2, reason='it was asked for')

    Args:
        name: "vmap" is plain `jax.vmap`, the reference. "lanes" runs tiles of members as vectors.
            "kernel" gives each member a thread of one CUDA kernel, and raises `ValueError` for a
            program that it cannot take. "auto" takes the lanes until the kernel is proved on a GPU.

    Returns:
        A context manager. Its value is a list, which gains the `backend`, `members` and `reason` of
        each batch that runs in the block or, under `jit`, is compiled in it.
    """
    choices: list[BackendChoice] = []
    with _ASKED(_checked(name, "`name`")), _logging_to(*_LOGS.get(), choices):
        yield choices


def asked_backend() -> str:
    """The name of the back end that calls now ask for."""
    from_variable = os.environ.get("MIRRORJAX_BACKEND", "").strip().lower() or "auto"
    return _ASKED.value or _checked(from_variable, "MIRRORJAX_BACKEND")


def _checked(name: Any, where: str) -> str:
    if not isinstance(name, str) or name not in get_args(Backend):
        raise ValueError(f'{where} must be "auto", "vmap", "lanes" or "kernel", not {name!r:.80}.')
    return name


def run_eagerly(
    *operands: Any, program: ClosedJaxpr, batch: tuple[int, ...], quiet: bool, backend: str
) -> list[Array]:
    """Run every member now, on all devices that the operands allow."""
    job, devices = Job.of(program, batch, quiet, operands), devices_for(operands)
    try:
        with planned(job, backend, devices[0].platform, count_shares(job, devices)) as plan:
            return plan.run_now(operands, devices)
    except BaseException:
        bar.close()
        raise


@contextlib.contextmanager
def planned(
    job: Job, backend: str, platform: str, shares: int = 1, *, portable: bool = False
) -> Iterator[AbstractPlan]:
    """How to run `job` on a JAX `platform`. A `portable` plan may run in another process."""
    plan, reason = _choose(job, backend, platform, shares, portable)
    for choices in _LOGS.get():
        choices.append(BackendChoice(plan.backend, job.members, reason))
    with _logging_to():  # the batches within a member are no calls of the user's
        yield plan


@contextlib.contextmanager
def _logging_to(*logs: list[BackendChoice]) -> Iterator[None]:
    token = _LOGS.set(logs)
    try:
        yield
    finally:
        _LOGS.reset(token)


@functools.lru_cache(maxsize=256)
def _choose(
    job: Job, backend: str, platform: str, shares: int, portable: bool
) -> tuple[AbstractPlan, str]:
    reason = "it was asked for"
    if backend == "vmap":
        return VmapPlan(job, shares), reason
    if backend != "lanes":
        try:
            if portable:
                raise NoKernelError("a program that is exported cannot launch a kernel")
            plan = KernelPlan.of(job, shares, platform, only_if_suited=backend == "auto")
            return plan, reason if backend == "kernel" else "each member fits a thread"
        except NoKernelError as error:
            if backend == "kernel":
                raise ValueError(
                    f'The "kernel" back end cannot run this batch: {error}. "auto" would use the '
                    "lanes."
                ) from None
            reason = str(error)
    return LanesPlan.of(job, shares, platform), reason
