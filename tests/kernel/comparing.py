"""The kernel beside XLA. Without a GPU, its text runs on the host."""

import jax
import numpy as np

from mirrorjax.batching import backend, leading, map_members


def on_the_kernel(fn, *rows):
    """`fn` for each row of its arguments."""
    with backend("kernel"):
        return map_members(lambda rows: fn(*rows), rows=[leading(x, x.ndim - 1) for x in rows])


def assert_same(found, expected, rtol=1e-12, atol=0.0):
    """Two trees have equal types and integers, NaN in the same places, and close floats."""
    for (path, a), b in zip(
        jax.tree.leaves_with_path(found), jax.tree.leaves(expected), strict=True
    ):
        assert (a.shape, a.dtype) == (b.shape, b.dtype), path
        if jax.dtypes.issubdtype(a.dtype, jax.dtypes.prng_key):
            a, b = jax.random.key_data(a), jax.random.key_data(b)
        if a.dtype.kind == "f":
            np.testing.assert_allclose(a, b, rtol, atol, equal_nan=True, err_msg=str(path))
        else:
            np.testing.assert_array_equal(a, b, err_msg=str(path))


def check_against_vmap(fn, *rows, **tolerances):
    assert_same(on_the_kernel(fn, *rows), jax.jit(jax.vmap(fn))(*rows), **tolerances)
