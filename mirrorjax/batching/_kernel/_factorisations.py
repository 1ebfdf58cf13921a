"""What LAPACK does for `jnp.linalg.solve` and `cholesky`, written out for small matrices."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from mirrorjax._linalg import LONGEST_ELIMINATION, cholesky
from mirrorjax.batching._kernel._code import NoKernelError


def _for_each_matrix(fn: Callable[..., Any], signature: str, *matrices: Array) -> Any:
    if max(matrices[0].shape[-2:]) > LONGEST_ELIMINATION:
        raise NoKernelError(f"the kernel factors matrices of up to {LONGEST_ELIMINATION} rows")
    return jnp.vectorize(fn, signature=signature)(*matrices)


def _lu(matrix: Float[Array, "m n"]) -> tuple[Array, Int[Array, " k"], Int[Array, " m"]]:
    """Both factors in one matrix, the row swapped in at each step, and the order of the rows."""
    rows = jnp.arange(len(matrix), dtype=jnp.int32)
    swaps = []
    for i in range(min(matrix.shape)):
        best = i + jnp.argmax(jnp.abs(matrix[i:, i])).astype(jnp.int32)
        swaps.append(best)
        top, lower = matrix[best], matrix[i + 1 :]
        lower = jnp.where(rows[i + 1 :, None] == best, matrix[i], lower)
        factors = lower[:, i, None] / jnp.where(top[i] == 0, 1, top[i])
        lower = jnp.hstack([lower[:, :i], factors, lower[:, i + 1 :] - factors * top[i + 1 :]])
        matrix = jnp.vstack([matrix[:i], top, lower])
    return matrix, jnp.stack(swaps), _order(jnp.stack(swaps), len(matrix))


def _order(swaps: Int[Array, "... k"], permutation_size: int) -> Int[Array, "... m"]:
    """The row that ends in each place, found by undoing the `swaps`."""
    rows = jnp.arange(permutation_size, dtype=swaps.dtype)
    for i in reversed(range(swaps.shape[-1])):
        other = swaps[..., i, None]
        rows = jnp.where(rows == i, other, jnp.where(rows == other, i, rows))
    return rows


def _cholesky(matrix: Float[Array, "n n"]) -> Float[Array, "n n"]:
    factor = cholesky(jnp.tril(matrix) + jnp.tril(matrix, -1).T)
    return jnp.where((factor.diagonal() > 0).all(), factor, jnp.nan)


def _triangular_solve(
    a: Array,
    b: Array,
    *,
    left_side: bool,
    lower: bool,
    transpose_a: bool,
    unit_diagonal: bool,
    **_: Any,
) -> Array:
    transposed = transpose_a == left_side  # a solve from the right is the transposed one

    def substitute(matrix: Array, right: Array) -> Array:
        matrix, right = matrix.T if transposed else matrix, right if left_side else right.T
        solved: dict[int, Array] = {}
        for i in range(len(matrix))[:: 1 if lower != transposed else -1]:
            row = right[i] - sum(matrix[i, j] * x for j, x in solved.items())
            solved[i] = row if unit_diagonal else row / matrix[i, i]
        return jnp.stack([solved[i] for i in range(len(matrix))], axis=0 if left_side else 1)

    return _for_each_matrix(substitute, "(k,k),(m,n)->(m,n)", a, b)


RULES: dict[str, Callable[..., Any]] = {
    "cholesky": lambda x: _for_each_matrix(_cholesky, "(n,n)->(n,n)", x),
    "lu": lambda x: _for_each_matrix(_lu, "(m,n)->(m,n),(k),(m)", x),
    "lu_pivots_to_permutation": _order,
    "triangular_solve": _triangular_solve,
}
