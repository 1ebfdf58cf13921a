"""Nearly all of the suite's time is compilation, so this keeps that short.

A module of tests compiles without the optimizations that only buy speed, unless it is marked
`optimized`. Those modules, which test the fast path, rounding and whole calls, get what users get.
"""

import gc
import os
from pathlib import Path

import jax
import pytest

from mirrorjax.batching._lanes import _whole_loops
from mirrorjax.dynamics._flow import _explicit

CACHE = os.environ["XDG_CACHE_HOME"] = str(Path(__file__).parents[1] / ".jax_cache")
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # so that workers share a GPU

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_compilation_cache_dir", CACHE)
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)
gc.set_threshold(100_000, 20, 100)  # tracing makes millions of objects, and few cycles


@pytest.fixture
def float32():
    """JAX as users find it, without 64-bit numbers."""
    with jax.enable_x64(False):
        yield


@pytest.fixture(autouse=True, scope="module")
def _compiler(request):
    optimized = request.node.get_closest_marker("optimized") is not None
    jax.config.update("jax_disable_most_optimizations", not optimized)
    with pytest.MonkeyPatch.context() as patch:
        if not optimized:
            patch.setattr(_whole_loops, "_MOST_EQUATIONS", 0)
            patch.setattr(_explicit, "_MOST_UNROLLED", 0)
        yield
    jax.clear_caches()  # each program holds memory maps, of which a process may have only so many
