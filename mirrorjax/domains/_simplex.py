"""The simplex of mixed strategies."""

import functools
from typing import Any, ClassVar, final

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from mirrorjax._arrays import Numbers, as_count, as_float, largest, require_positive
from mirrorjax.batching import assemble, leading
from mirrorjax.domains._base import TOLERANCE, AbstractDomain, Scalar, Vector

_LONGEST_NETWORK = 8  # a sorting network has n^2 / 2 steps


@final
class Simplex(AbstractDomain):
    """`n` nonnegative numbers that sum to `mass`. Axes of `mass` are batch axes."""

    marker: Array
    mass: Array
    size: int = eqx.field(static=True)

    bounded: ClassVar[bool] = True
    rule: ClassVar[str] = "entries must be nonnegative and sum to its mass"
    equalities: ClassVar[int] = 1

    def __init__(self, n: int, mass: Numbers = 1) -> None:
        mass = as_float(mass, "mass")
        self.size = as_count(n, "n")
        self.marker, self.mass = assemble(require_positive(mass, "mass"), mass=leading(mass))

    def project(self, point: Vector) -> Vector:
        return _project(point, self.mass.astype(point.dtype))

    def contains(self, xp: Any, point: Float[Array, "*batch n"]) -> Bool[Array, "*batch"]:
        slack = TOLERANCE * self.mass
        return (point.min(-1) >= -slack) & (xp.abs(point.sum(-1) - self.mass) <= slack)

    def sample(self, key: PRNGKeyArray, dtype: Any) -> Vector:
        weights = jax.random.exponential(key, (self.size,), dtype) + jnp.finfo(dtype).eps
        return self.mass * weights / weights.sum()

    def interior(self) -> Vector:
        return jnp.full(self.size, self.mass / self.size)

    def slack(self, point: Vector) -> Vector:
        return point

    def excess(self, point: Vector) -> Float[Array, " 1"]:
        return point.sum(keepdims=True) - self.mass

    def support(self, direction: Vector) -> Scalar:
        return self.mass * largest(direction)

    def inset(self, point: Vector, margin: Scalar) -> Vector:
        least = margin * (self.dimension / self.size) ** 0.5
        return least + _project(point, jnp.maximum(self.mass - self.size * least, 0))

    def inradius(self) -> Scalar | float:
        return self.mass / (self.size * self.dimension) ** 0.5 if self.dimension else jnp.inf

    def score_shift(self, score: Vector) -> Scalar:
        return largest(score)


@jax.custom_jvp
def _project(point: Vector, mass: Scalar) -> Vector:
    """`max(point - level, 0)`, at the level where it sums to `mass`."""
    point = point - point.max()
    find_level = _level_by_sorting if point.size <= _LONGEST_NETWORK else _level_by_newton
    return jnp.maximum(point - find_level(point, mass), 0)


@_project.defjvp
def _project_jvp(
    primals: tuple[Vector, Scalar], tangents: tuple[Vector, Scalar]
) -> tuple[Vector, Vector]:
    projection = _project(*primals)
    support = lax.stop_gradient(jnp.sign(projection))
    moved = support * tangents[0]
    return projection, moved - support * (moved.sum() - tangents[1]) / support.sum()


def _level_by_sorting(point: Vector, mass: Scalar) -> Scalar:
    # Comparisons alone vectorise over members, which XLA's sort does not.
    ranked = list(point)
    for end in range(1, len(ranked)):
        for i in range(end, 0, -1):
            pair = ranked[i - 1], ranked[i]
            ranked[i - 1], ranked[i] = jnp.maximum(*pair), jnp.minimum(*pair)
    levels, total = [], -mass
    for count, entry in enumerate(ranked, start=1):
        total = total + entry
        levels.append(total * (1 / count))
    return functools.reduce(jnp.maximum, levels)


def _level_by_newton(point: Vector, mass: Scalar) -> Scalar:
    """Michelot's iteration: the level rises until the support stops shrinking."""

    def rise(levels: tuple[Scalar, Scalar]) -> tuple[Scalar, Scalar]:
        support = point > levels[1]
        surplus = jnp.where(support, point, 0).sum() - mass
        return levels[1], surplus / support.sum(dtype=point.dtype)

    return lax.while_loop(lambda levels: levels[1] > levels[0], rise, (-2 * mass, -mass))[1]
