"""Which eigenvalues grow, each judged against its own error rather than the size of the matrix."""

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Complex, Float, Int

from mirrorjax._linalg import Matrix, matmul
from mirrorjax.analysis._face import ROUNDING
from mirrorjax.domains import Scalar


def eigenvalues_on(
    matrix: Matrix, active: Bool[Array, " n"]
) -> tuple[Complex[Array, " n"], Bool[Array, " n"]]:
    """Eigenvalues, and which of them are those of the `active` rows and columns of `matrix`."""
    padded, scale = _padded(matrix, active)
    values = jnp.linalg.eigvals(padded)
    return values * scale, _is_active(values)


def growth_signs(
    matrix: Matrix,
    error: Matrix,
    active: Bool[Array, " n"],
    nullity: Int[Array, ""],
    tol: Scalar,
    discrete: bool,
) -> Float[Array, " n"]:
    """For each eigenvalue: 1 if it grows, -1 if it dies out, 0 if neither, NaN if that is hidden.

    `matrix` is the Jacobian of a flow or, if `discrete`, that of a round less the identity. Each
    entry may be off by that of `error`. It is known to have `nullity` independent null vectors.
    """
    padded, scale = _padded(lax.stop_gradient(matrix), active)
    values, noise, doubt = _refined_eigenvalues(padded, lax.stop_gradient(error) / scale)
    within, size = _is_active(values), jnp.abs(values)
    growth, slowest = values.real, tol * size
    if discrete:
        # This is `|1 + z| - 1`, without the rounding of 1. The square is all that the rounds add to
        # the flow, so a centre must be known more finely than that.
        growth = (2 * growth + scale * size**2) / (1 + jnp.abs(1 + scale * values))
        slowest = jnp.minimum(slowest, scale * size**2 / 8)
    zero = within & (size <= doubt)
    centre = jnp.maximum(jnp.abs(growth), noise) <= slowest
    stays = jnp.where(zero, zero.sum() <= nullity, centre)
    signs = jnp.where(jnp.abs(growth) > doubt, jnp.sign(growth), jnp.where(stays, 0, jnp.nan))
    return jnp.where(within, signs, -1) + 0 * scale


def _padded(matrix: Matrix, active: Bool[Array, " n"]) -> tuple[Matrix, Scalar]:
    """`matrix`, scaled to a norm below 1, and the scale, which is NaN unless it is finite.

    The active part differs between members, so the rest is given an eigenvalue that stands apart.
    """
    matrix = jnp.where(active[:, None] & active, matrix, 0)
    norm = lax.stop_gradient(jnp.abs(matrix).sum(1).max())
    finite, scale = jnp.isfinite(norm), jnp.ldexp(jnp.ones_like(norm), jnp.frexp(norm)[1])
    padded = jnp.where(finite, matrix / scale, 0) - 2 * jnp.diag(~active).astype(matrix.dtype)
    return padded, jnp.where(finite, scale, jnp.nan)


def _is_active(values: Complex[Array, " n"]) -> Bool[Array, " n"]:
    return values.real > -1.5


def _refined_eigenvalues(matrix: Matrix, error: Matrix) -> tuple[Array, Array, Array]:
    """Eigenvalues of a matrix of norm about 1, their rounding, and that plus the effect of `error`.

    LAPACK errs by a share of the norm. A Rayleigh quotient errs by a share of the entries that the
    left and right eigenvectors meet, which for a slow mode may be far less.
    """
    eps = float(jnp.finfo(matrix.dtype).eps)
    values, right = jnp.linalg.eig(matrix)
    left = jnp.linalg.inv(right)
    residual = matmul(left, matmul(matrix.astype(right.dtype), right) - right * values)
    others, gaps = ~jnp.eye(len(matrix), dtype=bool), jnp.abs(values[:, None] - values)

    def radius(entries: Matrix) -> Array:
        # The errors of entries are independent, so their squares add.
        squares = matmul(jnp.abs(left) ** 2, matmul(entries**2, jnp.abs(right) ** 2))
        spread = jnp.sqrt(squares) + jnp.where(others, jnp.abs(residual), 0)
        coupling = jnp.sqrt(spread) * jnp.sqrt(spread.T)
        # Another mode counts to second order, unless it is as near as the coupling is strong.
        shifts = coupling * jnp.where(gaps > coupling, coupling / gaps, 1)
        return jnp.linalg.norm(shifts, axis=1)

    rounding = ROUNDING * eps * jnp.abs(matrix)
    noise, doubt = radius(rounding), radius(rounding + error)
    # A defective eigenvalue has no such bound, but moves by the square root of the error at most.
    coarse = 4 * jnp.sqrt(eps + error.max())
    refined = jnp.where(noise < coarse, values + jnp.diag(residual), values)
    return refined, jnp.fmin(noise, coarse), jnp.fmin(doubt, coarse)
