import jax
import pytest

jax.config.update("jax_enable_x64", True)


@pytest.fixture
def float32():
    """JAX as users find it, without 64-bit numbers."""
    with jax.enable_x64(False):
        yield


@pytest.fixture(autouse=True, scope="module")
def _release_compiled_programs():
    # Each holds memory maps, of which a process may have only so many.
    yield
    jax.clear_caches()
