"""Nearly all of the suite's time is compilation, so this keeps that short.

A module of tests compiles without the optimizations that only buy speed, and on a CPU sends its
longer programs to the kernel, whose text a C++ compiler gets through far sooner than XLA does the
lanes. Modules marked `optimized`, which test the fast path, rounding and whole calls, get what
users get. Those marked `default_backend` keep the back end that users get.
"""

import functools
import gc
import os
from pathlib import Path
from unittest import mock

import jax
import pytest

from mirrorjax.batching import _backends, _members, all_equations, is_eager, map_members
from mirrorjax.batching._kernel import KernelPlan, NoKernelError, _host
from mirrorjax.batching._lanes import _whole_loops
from mirrorjax.dynamics._flow import _explicit

CACHE = os.environ["XDG_CACHE_HOME"] = str(Path(__file__).parents[1] / ".jax_cache")
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # so that workers share a GPU
SHORT_PROGRAM = 100  # equations
FEW_MEMBERS, LARGE_ARRAY = 500, 2000
MODES = "optimized", "default_backend"

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_compilation_cache_dir", CACHE)
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
gc.set_threshold(100_000, 20, 100)  # tracing makes millions of objects, and few cycles


@pytest.fixture
def float32():
    """JAX as users find it, without 64-bit numbers."""
    with jax.enable_x64(False):
        yield


@functools.lru_cache(maxsize=256)
def quickest_to_compile(job, backend, platform, shares, portable, choose=_backends._choose):
    if (backend, platform, portable) != ("auto", "cpu", False):
        return choose(job, backend, platform, shares, portable)
    small = all(x.size <= LARGE_ARRAY for x in job.program.in_avals)
    if small and sum(1 for _ in all_equations(job.program.jaxpr)) > SHORT_PROGRAM:
        options = [*_host._OPTIONS, "-O0" if job.members <= FEW_MEMBERS else "-Og"]
        try:
            with mock.patch.object(_host, "_OPTIONS", options):
                return KernelPlan.of(job, shares, platform, only_if_suited=False), "it is a test"
        except NoKernelError as error:
            if "did not compile" in str(error):
                raise
    return choose(job, "lanes" if job.batch else "vmap", platform, shares, portable)


def as_a_batch_of_one(fn, arguments, plain=_members._call_once):
    """A lone call, which is otherwise a plain `jit`, may then take the kernel too."""
    chooses = is_eager() and _backends.asked_backend() == "auto" and jax.default_backend() == "cpu"
    return map_members(fn, **arguments) if chooses else plain(fn, arguments)


def is_short_of_memory_maps():
    """Each compiled program holds some, and Linux allows a process 65,530."""
    maps = Path("/proc/self/maps")
    return maps.exists() and maps.read_bytes().count(b"\n") > 25_000


@pytest.fixture(scope="session")
def _last_marks():
    return []


@pytest.fixture(autouse=True, scope="module")
def _compiler(request, _last_marks):
    optimized, default_backend = marks = [bool(request.node.get_closest_marker(x)) for x in MODES]
    if marks != _last_marks or is_short_of_memory_maps():
        quickest_to_compile.cache_clear()
        _backends._choose.cache_clear()
        jax.clear_caches()
    _last_marks[:] = marks
    jax.config.update("jax_disable_most_optimizations", not optimized)
    with pytest.MonkeyPatch.context() as patch:
        if not optimized:
            patch.setattr(_whole_loops, "_MOST_EQUATIONS", 0)
            patch.setattr(_explicit, "_MOST_UNROLLED", 0)
        if not optimized and not default_backend:
            patch.setattr(_members, "_call_once", as_a_batch_of_one)
            patch.setattr(_backends, "_choose", quickest_to_compile)
        yield


def pytest_collection_modifyitems(items):
    """Modules that compile alike run together, and so share their programs."""
    items.sort(key=lambda item: [not item.get_closest_marker(x) for x in MODES])
