"""Linear algebra that vectorises over members.

LAPACK takes them one at a time, so it gets only large sizes.
"""

import jax.numpy as jnp
from jax import lax
from jax.scipy.linalg import lu_factor, lu_solve
from jaxtyping import Array, Float

Matrix = Float[Array, "n n"]

LONGEST_ELIMINATION = 16


def matmul(a: Array, b: Array) -> Array:
    """`a @ b` in full precision, which GPUs and TPUs give only on request."""
    return jnp.matmul(a, b, precision=lax.Precision.HIGHEST)


def solve_definite(matrix: Matrix, right: Float[Array, "n ..."]) -> Float[Array, "n ..."]:
    """Solve `matrix @ x = right`, where elimination meets positive pivots without swapping rows."""
    size, columns = len(matrix), right.reshape(len(matrix), -1)
    if size > LONGEST_ELIMINATION:
        return solve_general(matrix, right)
    for i in range(size):
        own, column = jnp.arange(size)[:, None] == i, matrix[:, i, None]
        row, solved = matrix[i] / matrix[i, i], columns[i] / matrix[i, i]
        matrix = jnp.where(own, row, matrix - column * row)
        columns = jnp.where(own, solved, columns - column * solved)
    return columns.reshape(right.shape)


def solve_general(matrix: Matrix, right: Float[Array, "n ..."]) -> Float[Array, "n ..."]:
    """Solve `matrix @ x = right` by LAPACK, with rows scaled so that pivots compare fairly."""
    matrix, columns = _balanced(matrix, right)
    return jnp.linalg.solve(matrix, columns).reshape(right.shape)


def solve_oriented(matrix: Matrix, right: Float[Array, "n k"]) -> tuple[Float[Array, "n k"], Array]:
    """`solve_general`, and the sign of the determinant from the same factors."""
    matrix, columns = _balanced(matrix, right)
    factors, swaps = lu_factor(matrix)
    flips = jnp.sum(swaps != jnp.arange(len(matrix))) + jnp.sum(factors.diagonal() < 0)
    return lu_solve((factors, swaps), columns), (1 - 2 * (flips % 2)).astype(matrix.dtype)


def _balanced(matrix: Matrix, right: Array) -> tuple[Matrix, Float[Array, "n k"]]:
    scale = lax.stop_gradient(jnp.abs(matrix).max(1, keepdims=True))
    return matrix / scale, right.reshape(len(matrix), -1) / scale


def solve_orthogonal(matrix: Matrix, right: Float[Array, " n"]) -> Float[Array, " n"]:
    """Solve `matrix @ x = right` by Householder's reflections, which need no pivoting."""
    size = len(matrix)
    if size > LONGEST_ELIMINATION:
        return solve_general(matrix, right)
    index = jnp.arange(size)
    for i in range(size - 1):
        column = jnp.where(index >= i, matrix[:, i], 0)
        length = jnp.linalg.norm(column)
        normal = column + jnp.where(index == i, jnp.where(column[i] < 0, -length, length), 0)
        scaled = normal / (length * (length + jnp.abs(column[i])))
        matrix = matrix - jnp.outer(scaled, matmul(normal, matrix))
        right = right - scaled * matmul(normal, right)
    for i in reversed(range(size)):
        solved = right[i] / matrix[i, i]
        right = jnp.where(
            index == i, solved, right - jnp.where(index < i, matrix[:, i], 0) * solved
        )
    return right


def cholesky(matrix: Matrix) -> Matrix:
    """The lower triangular `L` with `L L' = matrix`."""
    if len(matrix) > LONGEST_ELIMINATION:
        return jnp.linalg.cholesky(matrix)
    columns = []
    for i in range(len(matrix)):
        columns.append(
            jnp.where(jnp.arange(len(matrix)) >= i, matrix[:, i], 0) / jnp.sqrt(matrix[i, i])
        )
        matrix = matrix - jnp.outer(columns[-1], columns[-1])
    return jnp.stack(columns, axis=1)
