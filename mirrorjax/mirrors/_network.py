"""A learned regularizer: a convex network on top of entropy or the square."""

from typing import Any, ClassVar, final

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from mirrorjax._arrays import (
    Numbers,
    as_count,
    as_float,
    check_axes,
    require,
    require_finite,
    require_positive,
)
from mirrorjax._linalg import Matrix, matmul, solve_orthogonal
from mirrorjax.batching import assemble, leading, select
from mirrorjax.domains import AbstractDomain, AbstractUnconstrained, Scalar, Simplex, Vector
from mirrorjax.mirrors._base import AbstractMirror
from mirrorjax.mirrors._entropy import Entropy
from mirrorjax.mirrors._euclidean import Euclidean
from mirrorjax.mirrors._kernel import AbstractKernel, scale_finite
from mirrorjax.mirrors._powers import growth

_FIRST_CURVATURE = 0.1  # of the untuned network, beside the 1 or more of its base
_MOST_TRIALS = 400


@final
class ConvexNetwork(AbstractMirror):
    """`h = scale * (base(y) + sum outer * softplus(inner @ y + bias))`, for `size` coordinates.

    The base is entropy on a simplex and `|y|^2 / 2` on `Reals`. `scale` and `outer` are positive,
    so `h` is strictly convex whatever tuning does. By default the `width` units are faint, and
    point in directions that are the same in every call. The choice map is found by Newton's
    method, has implicit derivatives, and is NaN where that fails.
    """

    marker: Array
    scale: Array
    inner: Float[Array, "*batch width size"]
    bias: Float[Array, "*batch width"]
    outer: Float[Array, "*batch width"]
    size: int = eqx.field(static=True)
    width: int = eqx.field(static=True)

    def __init__(
        self,
        size: int,
        width: int = 16,
        *,
        scale: Numbers = 1.0,
        inner: Numbers | None = None,
        bias: Numbers | None = None,
        outer: Numbers | None = None,
    ) -> None:
        self.size, self.width = size, width = as_count(size, "size"), as_count(width, "width")
        normal = np.random.RandomState(0).standard_normal  # whose stream NumPy never changes
        faint = np.full(width, 4 * _FIRST_CURVATURE / width)
        inner = as_float(normal((width, size)) if inner is None else inner, "inner")
        bias = as_float(np.zeros(width) if bias is None else bias, "bias")
        outer = as_float(faint if outer is None else outer, "outer")
        scale = as_float(scale, "scale")
        check_axes(inner, "inner", width, size, meaning=f"(width, size) = ({width}, {size})")
        check_axes(bias, "bias", width, meaning=f"the width, {width}")
        check_axes(outer, "outer", width, meaning=f"the width, {width}")
        self.marker, self.scale, self.inner, self.bias, self.outer = assemble(
            require_finite(inner, "inner", 2),
            require_finite(bias, "bias", 1),
            require(
                lambda xp, x: ((x >= 0) & xp.isfinite(x)).all(-1),
                outer,
                message="`outer` must be finite and not negative, or `h` is not convex.",
            ),
            require_positive(scale, "scale"),
            scale=leading(scale),
            inner=leading(inner, 2),
            bias=leading(bias, 1),
            outer=leading(outer, 1),
        )

    def on(self, domain: AbstractDomain) -> AbstractKernel:
        self._check_size(self.size, domain)
        layer = _Layer(self.inner, self.bias, self.outer)
        if isinstance(domain, Simplex):
            return _OverEntropy(domain, Entropy().on(domain), layer, self.scale)
        if isinstance(domain, AbstractUnconstrained):
            return _OverSquare(domain, Euclidean().on(domain), layer, self.scale)
        raise self._refusal(domain, "a Simplex or Reals")

    def moved(self, move: "ConvexNetwork") -> "ConvexNetwork":
        return ConvexNetwork(
            self.size,
            self.width,
            scale=self.scale * growth(move.scale),
            inner=self.inner + move.inner,
            bias=self.bias + move.bias,
            outer=self.outer * growth(move.outer),
        )

    def dilation(self) -> "ConvexNetwork":
        still = jax.tree.map(jnp.zeros_like, self)
        return eqx.tree_at(lambda x: x.scale, still, jnp.ones_like(self.scale))


@final
class _Layer(eqx.Module):
    inner: Float[Array, "width n"]
    bias: Float[Array, " width"]
    outer: Float[Array, " width"]

    def value(self, strategy: Vector) -> Scalar:
        return (self.outer * jax.nn.softplus(self._inputs(strategy))).sum()

    def slope(self, strategy: Vector) -> Vector:
        return matmul(self.outer * jax.nn.sigmoid(self._inputs(strategy)), self.inner)

    def _inputs(self, strategy: Vector) -> Float[Array, " width"]:
        return matmul(self.inner, strategy) + self.bias


class _AbstractNetwork(AbstractKernel):
    domain: AbstractDomain
    base: AbstractKernel
    layer: _Layer
    scale: Scalar

    def choice(self, score: Vector) -> Vector:
        score = score - lax.stop_gradient(self.domain.score_shift(score))
        score = scale_finite(score, 1 / self.scale)
        return self.base.choice(score - _share(self.base, self.layer, score))

    def score(self, strategy: Vector) -> Vector:
        return scale_finite(self.base.score(strategy) + self.layer.slope(strategy), self.scale)

    def potential(self, strategy: Vector) -> Scalar:
        return self.scale * (self.base.potential(strategy) + self.layer.value(strategy))

    def score_unit(self) -> Scalar:
        return self.scale


@final
class _OverEntropy(_AbstractNetwork):
    steep: ClassVar[bool] = True


@final
class _OverSquare(_AbstractNetwork):
    pass


def _mismatch(share: Vector, base: AbstractKernel, layer: _Layer, score: Vector) -> Vector:
    return share - layer.slope(base.choice(score - share))


def _jacobian(share: Vector, *problem: Any) -> Matrix:
    """The identity plus a product of two semidefinite matrices, so never singular."""
    return jax.jacfwd(_mismatch)(share, *problem)


@jax.custom_jvp
def _share(base: AbstractKernel, layer: _Layer, score: Vector) -> Vector:
    """The part of `score` that the layer's slope accounts for, at the chosen strategy.

    It is bounded even where the score is infinite. A Newton step that does not shrink the mismatch
    is halved and tried again.
    """
    problem, eps = (base, layer, score), jnp.finfo(score.dtype).eps
    extent = matmul(layer.outer, jnp.abs(layer.inner)).max()

    def attempt(state: tuple) -> tuple:
        count, share, mismatch, length, _ = state
        step = solve_orthogonal(_jacobian(share, *problem), mismatch)
        trial = share - length * step
        after = _mismatch(trial, *problem)
        # From this close, the step is exact to rounding.
        done = jnp.abs(step).max() <= eps**0.5 / 16 * jnp.minimum(extent, 1) + 16 * eps * extent
        better = done | (jnp.square(after).sum() <= (1 - length / 2) * jnp.square(mismatch).sum())
        kept = select(better, (trial, after, jnp.ones_like(length)), (share, mismatch, length / 2))
        return count + 1, *kept, done

    def going(state: tuple) -> Array:
        return ~state[4] & (state[0] < _MOST_TRIALS) & jnp.isfinite(state[2]).all()

    guess = layer.slope(base.choice(score))
    first = (0, guess, _mismatch(guess, *problem), jnp.ones((), score.dtype), False)
    _, share, _, _, done = lax.while_loop(going, attempt, first)
    return jnp.where(done, share, jnp.nan)


@_share.defjvp
def _share_jvp(problem: tuple, tangents: tuple) -> tuple[Vector, Vector]:
    share = _share(*problem)
    _, change = jax.jvp(lambda *problem: _mismatch(share, *problem), problem, tangents)
    return share, -solve_orthogonal(_jacobian(share, *problem), change)
