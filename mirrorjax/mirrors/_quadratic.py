"""Quadratic mirror maps."""

from typing import Any, ClassVar, final

import equinox as eqx
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

from mirrorjax._arrays import Numbers, as_float, check_axes, require, require_finite
from mirrorjax._linalg import Matrix, cholesky, matmul, solve_definite
from mirrorjax.batching import assemble, leading
from mirrorjax.domains import AbstractDomain, AbstractUnconstrained, Scalar, Vector
from mirrorjax.mirrors._base import AbstractMirror
from mirrorjax.mirrors._kernel import AbstractKernel
from mirrorjax.mirrors._powers import MOST_GROWTH, growth
from mirrorjax.mirrors._regularizer import NumericalKernel

_ASYMMETRY = 1e-4  # relative; rounding and finite differences pass
_SQUARINGS = 3


@final
class Quadratic(AbstractMirror):
    """`h(y) = y' A y / 2`, for a symmetric positive definite `matrix` of shape `(..., n, n)`.

    On `Reals` the choice map is `A^-1 x`. On other domains it is found numerically.
    """

    marker: Array
    matrix: Array

    def __init__(self, matrix: Numbers) -> None:
        matrix = as_float(matrix, "matrix")
        size = matrix.shape[-1] if matrix.ndim else None
        check_axes(
            matrix, "matrix", size, size, meaning="a square (n, n); `jnp.diag` makes a diagonal one"
        )
        self.marker, self.matrix = assemble(
            require_finite(matrix, "matrix", 2),
            require(_is_symmetric, matrix, message="`matrix` must be symmetric; use (A + A') / 2."),
            require(
                _is_positive_definite,
                matrix,
                message=(
                    "`matrix` must be positive definite, but has an eigenvalue that is zero or "
                    "negative."
                ),
            ),
            matrix=leading(matrix, 2),
        )

    def on(self, domain: AbstractDomain) -> AbstractKernel:
        self._check_size(self.matrix.shape[-1], domain)
        matrix = (self.matrix + self.matrix.T) / 2
        if isinstance(domain, AbstractUnconstrained):
            return _Linear(
                domain,
                matrix,
                solve_definite(matrix, jnp.eye(domain.size, dtype=matrix.dtype)),
                cholesky(matrix),
            )
        return NumericalKernel(domain, _half_form, matrix)

    def moved(self, move: "Quadratic") -> "Quadratic":
        # `L exp(S) L'`, where `L L'` is the matrix: a move means the same in any coordinates.
        root = matmul(cholesky(self.matrix), _root_of_exp((move.matrix + move.matrix.T) / 2))
        matrix = matmul(root, root.T)
        margin = 4 * len(matrix) * jnp.finfo(matrix.dtype).eps
        matrix = matrix + margin * jnp.diag(jnp.diag(matrix))
        unmoved = self.matrix + (matrix - lax.stop_gradient(matrix))  # a frozen map stays exact
        return Quadratic(jnp.where(move.matrix.any(), matrix, unmoved))

    def dilation(self) -> "Quadratic":
        identity = jnp.eye(len(self.matrix), dtype=self.matrix.dtype)
        return eqx.tree_at(lambda x: x.matrix, self, identity)


@final
class _Linear(AbstractKernel):
    domain: AbstractUnconstrained
    matrix: Matrix
    inverse: Matrix
    root: Matrix

    constant_hessian: ClassVar[bool] = True

    def choice(self, score: Vector) -> Vector:
        return matmul(self.inverse, score)

    def score(self, strategy: Vector) -> Vector:
        return matmul(self.matrix, strategy)

    def potential(self, strategy: Vector) -> Scalar:
        return _half_form(strategy, self.matrix)

    def coupling(self, strategy: Vector, score: Vector) -> Scalar:
        return self.potential(strategy - self.choice(score))

    def score_unit(self) -> Vector:
        return 1 / jnp.diag(self.inverse)

    def noise(self, score: Vector, normal: Vector) -> Vector:
        return matmul(self.root, normal)


def _root_of_exp(symmetric: Matrix) -> Matrix:
    """About `exp(symmetric / 2)`: positive definite, finite, and exact along the identity.

    Unlike `expm` it has no branches and calls no LAPACK, so it vectorises over members.
    """
    identity = jnp.eye(len(symmetric), dtype=symmetric.dtype)
    mean = jnp.trace(symmetric) / len(symmetric)
    shape = symmetric - mean * identity
    shape = shape * lax.rsqrt(jnp.maximum(jnp.square(shape / MOST_GROWTH).sum(), 1))
    small = shape / 2 ** (_SQUARINGS + 1)
    root = identity + small + matmul(small, small) / 2
    for _ in range(_SQUARINGS):
        root = matmul(root, root)
    return root * jnp.sqrt(growth(mean))


def _half_form(strategy: Vector, matrix: Matrix) -> Scalar:
    return (strategy * matmul(matrix, strategy)).sum() / 2


def _is_symmetric(xp: Any, matrix: Any) -> Any:
    return xp.abs(matrix - matrix.mT).max((-2, -1)) <= _ASYMMETRY * xp.abs(matrix).max((-2, -1))


def _is_positive_definite(xp: Any, matrix: Any) -> Any:
    # Scaled to a unit diagonal, so that the units of the coordinates do not matter.
    diagonal = xp.linalg.diagonal(matrix)
    scale = xp.sqrt(xp.where(diagonal > 0, diagonal, 1))
    least = xp.linalg.eigvalsh(matrix / scale[..., None] / scale[..., None, :])[..., 0]
    return least > matrix.shape[-1] * xp.finfo(matrix.dtype).eps
