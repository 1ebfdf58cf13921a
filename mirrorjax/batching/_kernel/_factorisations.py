"""What LAPACK does for `jnp.linalg.solve` and `cholesky`, written out for small matrices."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from mirrorjax._linalg import LONGEST_ELIMINATION, cholesky
from mirrorjax.batching._kernel._code import NoKernelError


def _for_each_matrix(fn: Callable[..., Any], signature: str, *matrices: Array) -> Any:
    if max(matrices[0].shape[-2:]) > LONGEST_ELIMINATION:
        raise NoKernelError(f"the kernel factors matrices of up to {LONGEST_ELIMINATION} rows")
    return jnp.vectorize(fn, signature=signature)(*matrices)


def _lu(matrix: Float[Array, "m n"]) -> tuple[Array, Int[Array, " k"], Int[Array, " m"]]:
    """Both factors in one matrix, the row swapped in at each step, and the order of the rows."""
    rows, columns = (jnp.arange(size, dtype=jnp.int32) for size in matrix.shape)

    def eliminate(matrix: Array, i: Array) -> tuple[Array, Array]:
        best = jnp.argmax(jnp.where(rows >= i, jnp.abs(matrix[:, i]), -1)).astype(jnp.int32)
        top = matrix[best]
        matrix = jnp.where(rows[:, None] == best, matrix[i], matrix)
        factors = matrix[:, i, None] / jnp.where(top[i] == 0, 1, top[i])
        lower = jnp.where(
            columns > i, matrix - factors * top, jnp.where(columns == i, factors, matrix)
        )
        return jnp.where(rows[:, None] > i, lower, jnp.where(rows[:, None] == i, top, matrix)), best

    matrix, swaps = lax.scan(eliminate, matrix, rows[: len(columns)])
    return matrix, swaps, _order(swaps, len(matrix))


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

    def turned(x: Array) -> Array:
        return x if left_side else x.T

    def forward(matrix: Array, rest: Array) -> Array:
        solved = []
        for i in range(len(matrix)):
            solved.append(rest[0] if unit_diagonal else rest[0] / matrix[i, i])
            rest = rest[1:] - matrix[i + 1 :, i, None] * solved[-1]
        return jnp.stack(solved)

    def substitute(matrix: Array, right: Array) -> Array:
        matrix, right = matrix.T if transposed else matrix, turned(right)
        if lower == transposed:  # an upper triangle is a lower one, from the other end
            return turned(forward(matrix[::-1, ::-1], right[::-1])[::-1])
        return turned(forward(matrix, right))

    return _for_each_matrix(substitute, "(k,k),(m,n)->(m,n)", a, b)


RULES: dict[str, Callable[..., Any]] = {
    "cholesky": lambda x: _for_each_matrix(_cholesky, "(n,n)->(n,n)", x),
    "lu": lambda x: _for_each_matrix(_lu, "(m,n)->(m,n),(k),(m)", x),
    "lu_pivots_to_permutation": _order,
    "triangular_solve": _triangular_solve,
}
