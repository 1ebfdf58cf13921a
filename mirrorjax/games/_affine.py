"""Games with an affine pseudogradient."""

import dataclasses
from typing import Self, final

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from mirrorjax._arrays import Numbers, as_float, check_axes, require_finite
from mirrorjax._linalg import matmul
from mirrorjax.batching import assemble, leading
from mirrorjax.domains import Domains, Space, Vector, as_profile, as_space
from mirrorjax.games._base import AbstractGame


def affine(matrix: Numbers, offset: Numbers, domains: Domains) -> AbstractGame:
    """The game with `F(y) = matrix @ y + offset`, of shapes `(..., n, n)` and `(..., n)`.

    Player `i` has the cost `y_i' G_ii y_i / 2 + y_i' (sum_j G_ij y_j + g_i)`, over `j != i`. It
    takes any skew part of `G_ii` as given, like another player's effect.
    """
    space, matrix = as_space(domains), as_float(matrix, "matrix")
    size = sum(space.layout.sizes)
    check_axes(
        matrix, "matrix", size, size, meaning=f"({size}, {size}), the total size of `domains`"
    )
    offset = as_profile(offset, space, "offset")
    checks = require_finite(matrix, "matrix", 2), require_finite(offset, "offset", 1)
    return AffineGame(
        *assemble(*checks, domains=space, matrix=leading(matrix, 2), offset=leading(offset, 1))
    )


@final
class AffineGame(AbstractGame):
    """Built by `affine`."""

    marker: Array
    space: Space
    matrix: Array
    offset: Array

    def unilateral_costs(self, own: Vector, profile: Vector) -> Float[Array, " N"]:
        owner = jnp.asarray(np.repeat(np.arange(len(self.sizes)), self.sizes))
        curvature = jnp.where(owner[:, None] == owner, self.matrix + self.matrix.T, 0) / 2
        terms = own * (self.operator(profile) + matmul(curvature, own / 2 - profile))
        return self.space.per_player(lambda _, part: part.sum(), terms)

    def operator(self, profile: Vector) -> Vector:
        return matmul(self.matrix, profile) + self.offset

    def levelled(self) -> Self:
        fixed, largest = lax.stop_gradient(self.offset), self.space.score_shift
        constant = jnp.clip(0, -largest(-fixed), largest(fixed))
        return dataclasses.replace(self, offset=self.offset - constant)
