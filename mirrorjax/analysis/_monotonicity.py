"""How strongly monotone a game is, relative to a mirror map."""

from typing import Any, NamedTuple, final

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import block_diag
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from mirrorjax._arrays import as_count, cast_floats, common_float, is_traced
from mirrorjax._degree import degree
from mirrorjax._linalg import cholesky, matmul, solve_general
from mirrorjax.batching import evaluate, member_keys, void_if_invalid
from mirrorjax.domains import PerPlayer, Scalar, Space, Vector
from mirrorjax.games import AbstractGame, as_game
from mirrorjax.mirrors import AbstractMirror, Geometry, Mirrors, as_mirrors

_ROUNDING = 64  # units in the last place that count as zero
_DECADES = (-1, 2)  # of the distances searched on unbounded domains


@final
class Monotonicity(eqx.Module):
    """The result of `monotonicity`. As a number or an array, it is `mu`.

    Attributes:
        mu: The modulus if `exact`. Else the least ratio that a search found, so an upper bound.
        exact: Whether `mu` is proved.
        monotone: False is proved by `counterexample`. True is proved only if `affine`.
        witness: The two profiles `(..., 2, n)` with the least ratio found.
        affine: Whether the pseudogradient is known to be affine.
    """

    mu: Float[Array, "*batch"]
    exact: Bool[Array, "*batch"]
    monotone: Bool[Array, "*batch"]
    witness: Float[Array, "*batch 2 n"]
    affine: Bool[Array, "*batch"]

    @property
    def counterexample(self) -> Float[Array, "*batch 2 n"] | None:
        """Profiles with `<F(y) - F(z), y - z> < 0`, or None. In a batch, NaN where none is."""
        if not is_traced(self.monotone) and np.all(self.monotone):
            return None
        return jnp.where(self.monotone[..., None, None], jnp.nan, self.witness)

    def __float__(self) -> float:
        return float(self.mu)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.mu, dtype)

    def __str__(self) -> str:
        if self.mu.ndim or is_traced(self):
            return repr(self)
        mu = f"mu = {self.mu:.6g} (exact)" if self.exact else f"mu <= {self.mu:.6g} (by search)"
        if not self.monotone:
            return f"not monotone, {mu}"
        return f"monotone, {mu}" if self.affine else f"no counterexample found, {mu}"


def monotonicity(
    game: AbstractGame,
    mirror: AbstractMirror | PerPlayer,
    key: PRNGKeyArray | None = None,
    samples: int = 256,
) -> Monotonicity:
    """The largest `mu` with `<F(y) - F(z), y - z> >= mu D(z, y)` for all profiles `y` and `z`.

    For an affine game under quadratic maps it is twice the least eigenvalue of the symmetric part
    of `F'`, relative to the maps' matrix. Otherwise it is a search: each of `samples` random
    profiles is paired with another, and with a neighbour in its least monotone direction. Without a
    `key`, the search uses one fixed set of profiles.

    >>> import mirrorjax as mj
    >>> print(monotonicity(mj.games.cournot([10], [[1], [2]]), mj.Euclidean()))
    monotone, mu = 2 (exact)
    """
    arguments = {"game": as_game(game), "mirror": as_mirrors(mirror, game.space)}
    keys = None if key is None else member_keys(key, **arguments)
    return evaluate(_on_member, **arguments, key=keys, samples=as_count(samples, "samples"))


def _on_member(
    game: AbstractGame, mirror: Mirrors, key: PRNGKeyArray | None, samples: int
) -> Monotonicity:
    dtype = common_float((game, mirror))
    game, mirror = cast_floats((game, mirror), dtype)
    pairs = _Pairs(game, Geometry(mirror, game.space))
    centre = game.space.interior().astype(dtype)
    affine = degree(game.operator, centre) <= 1
    quadratic = degree(pairs.geometry.potential, centre) <= 2

    mu, witness = pairs.flattest(centre)
    monotone, exact = mu >= 0, jnp.asarray(affine and quadratic)
    if not (affine and quadratic):
        found, nearest = pairs.search(jax.random.key(0) if key is None else key, samples, centre)
        witness = jnp.where(affine & ~monotone & ~(found < 0), witness, nearest)
        if affine:
            # Toward a steep boundary the divergence grows without bound, and an affine F does not.
            exact = monotone & ((mu == 0) | pairs.geometry.steep_players().any())
            mu = jnp.where(exact, 0, jnp.fmin(mu, found))
        else:
            mu, monotone = found, found >= 0
    mu = void_if_invalid(mu, game.marker, mirror.marker)
    known = ~jnp.isnan(mu)
    return Monotonicity(mu, exact & known, monotone & known, witness, jnp.asarray(affine))


class _Pairs(NamedTuple):
    """Pairs of profiles of one member."""

    game: AbstractGame
    geometry: Geometry

    def ratio(self, pair: Float[Array, "2 n"]) -> Scalar:
        """`<F(y) - F(z), y - z> / D(z, y)`, or infinity where rounding or overflow hides it."""
        (y, z), eps = pair, jnp.finfo(pair.dtype).eps
        gradients = jax.vmap(self.game.operator)(pair)
        product = ((gradients[0] - gradients[1]) * (y - z)).sum()
        noise = _ROUNDING * eps * (jnp.abs(gradients).sum(0) * jnp.abs(pair).sum(0)).sum()
        heights = jax.vmap(self.geometry.potential)(pair)
        divergence = heights[1] - heights[0] - (self.geometry.score(y) * (z - y)).sum()
        ratio = jnp.where(jnp.abs(product) <= noise, 0, product) / divergence
        usable = jnp.isfinite(ratio + noise) & (divergence > eps**0.75 * jnp.abs(heights).sum())
        return jnp.where(usable, ratio, jnp.inf)

    def flattest(self, y: Vector) -> tuple[Scalar, Float[Array, "2 n"]]:
        """The least limit of the ratio at `y`, and `y` with a neighbour in that direction."""
        basis, eps = _tangents(self.game.space, y.dtype), jnp.finfo(y.dtype).eps
        if not basis.size:
            return jnp.full((), jnp.inf, y.dtype), jnp.stack([y, y])
        metric = jax.hessian(self.geometry.potential)(y)
        frame = solve_general(cholesky(matmul(basis, matmul(metric, basis.T))), basis)
        jacobian = jax.jacfwd(self.game.operator)(y)
        slopes = matmul(frame, matmul(jacobian, frame.T))
        # Only the eigenvalue has a derivative: eigenvectors have none where eigenvalues repeat.
        least = jnp.linalg.eigvalsh(slopes + slopes.T)[0]
        direction = jnp.linalg.eigh(jax.lax.stop_gradient(slopes + slopes.T))[1][:, 0]
        direction = matmul(direction, frame)
        # The eigenvalue has the rounding of the largest; its Rayleigh quotient has only its own.
        quotient = 2 * matmul(direction, matmul(jacobian, direction))
        reach = matmul(jnp.abs(direction), matmul(jnp.abs(jacobian), jnp.abs(direction)))
        noise = _ROUNDING * eps * (reach + _ROUNDING * eps * jnp.abs(slopes).max())
        quotient = jax.lax.stop_gradient(jnp.where(jnp.abs(quotient) <= noise, 0, quotient))
        least = quotient + (least - jax.lax.stop_gradient(least))
        step = eps**0.2 * jnp.abs(y).max() * direction / jnp.abs(direction).max()
        neighbour = self.game.space.project(y + step)
        return least, jnp.stack([y, neighbour])

    def search(
        self, key: PRNGKeyArray, samples: int, centre: Vector
    ) -> tuple[Scalar, Float[Array, "2 n"]]:
        """The least ratio among random pairs, NaN if none has one, and its pair."""
        bounded = self.game.space.per_coordinate(lambda domain: jnp.asarray(domain.bounded))

        def draw(key: PRNGKeyArray) -> Float[Array, "2 2 n"]:
            first, second, third = jax.random.split(key, 3)
            scale = 10 ** jax.random.uniform(third, (), centre.dtype, *_DECADES)
            far = jnp.stack([self.game.sample(first), self.game.sample(second)])
            far = far * jnp.where(bounded, 1, scale)
            return jnp.stack([far, self.flattest(far[0])[1]])

        pairs = jax.vmap(draw)(jax.random.split(key, samples)).reshape(-1, 2, len(centre))
        pairs = jax.lax.stop_gradient(pairs)
        best = pairs[jnp.argmin(jax.vmap(self.ratio)(pairs))]
        ratio = self.ratio(best)
        return jnp.where(jnp.isinf(ratio), jnp.nan, ratio), best


def _tangents(space: Space, dtype: Any) -> Float[Array, "dimension n"]:
    """Orthonormal rows that span the directions in which a profile can move."""
    blocks = []
    for size, (group, _) in zip(space.layout.sizes, space.layout.places, strict=True):
        on_simplex = space.blocks[group].equalities
        blocks.append(np.linalg.svd(np.ones((1, size)))[2][1:] if on_simplex else np.eye(size))
    return block_diag(*blocks).astype(dtype)
