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

import jax
import pytest

from mirrorjax.batching import _backends, all_equations
from mirrorjax.batching._kernel import KernelPlan, NoKernelError, _host
from mirrorjax.batching._lanes import _whole_loops
from mirrorjax.dynamics._flow import _explicit

CACHE = os.environ["XDG_CACHE_HOME"] = str(Path(__file__).parents[1] / ".jax_cache")
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # so that workers share a GPU
SHORT_PROGRAM = 100  # equations

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_compilation_cache_dir", CACHE)
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)
gc.set_threshold(100_000, 20, 100)  # tracing makes millions of objects, and few cycles


@pytest.fixture
def float32():
    """JAX as users find it, without 64-bit numbers."""
    with jax.enable_x64(False):
        yield


@functools.lru_cache(maxsize=256)
def quickest_to_compile(job, backend, platform, shares, portable, choose=_backends._choose):
    long = sum(1 for _ in all_equations(job.program.jaxpr)) > SHORT_PROGRAM
    if (backend, platform) == ("auto", "cpu") and long and not portable:
        try:
            return KernelPlan.of(job, shares, platform, only_if_suited=False), "it compiles sooner"
        except NoKernelError as error:
            if "did not compile" in str(error):
                raise
    return choose(job, backend, platform, shares, portable)


@pytest.fixture(autouse=True, scope="module")
def _compiler(request):
    optimized = request.node.get_closest_marker("optimized") is not None
    jax.config.update("jax_disable_most_optimizations", not optimized)
    with pytest.MonkeyPatch.context() as patch:
        if not optimized:
            patch.setattr(_whole_loops, "_MOST_EQUATIONS", 0)
            patch.setattr(_explicit, "_MOST_UNROLLED", 0)
        if not optimized and request.node.get_closest_marker("default_backend") is None:
            patch.setattr(_host, "_OPTIONS", [*_host._OPTIONS, "-O0"])
            patch.setattr(_backends, "_choose", quickest_to_compile)
        yield
    # Each program holds memory maps, of which a process may have only so many.
    quickest_to_compile.cache_clear()
    jax.clear_caches()
