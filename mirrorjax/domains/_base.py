"""What every strategy set provides."""

import abc
from typing import Any, ClassVar

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from mirrorjax._arrays import as_float, check_axes
from mirrorjax.batching import AbstractBatched

Vector = Float[Array, " n"]
Scalar = Float[Array, ""]

TOLERANCE = 1e-5
"""How far outside a domain, relative to its size, a point may lie: float32 rounding passes."""


class AbstractDomain(AbstractBatched):
    """One player's closed convex set of strategies. Methods take one point of one domain."""

    size: eqx.AbstractVar[int]
    bounded: eqx.AbstractClassVar[bool]
    rule: eqx.AbstractClassVar[str]
    """What its points satisfy, for error messages."""

    equalities: ClassVar[int] = 0

    @property
    def dimension(self) -> int:
        """The dimension of the set itself: one less than its size for a simplex."""
        return self.size - self.equalities

    @abc.abstractmethod
    def project(self, point: Vector) -> Vector:
        """The nearest point of the set."""

    @abc.abstractmethod
    def contains(self, xp: Any, point: Float[Array, "*batch n"]) -> Bool[Array, "*batch"]:
        """Whether finite points lie in the set, by NumPy or `jax.numpy` (`xp`).

        This one broadcasts.
        """

    @abc.abstractmethod
    def sample(self, key: PRNGKeyArray, dtype: Any) -> Vector:
        """A random point of the relative interior, uniform if the set is bounded."""

    @abc.abstractmethod
    def interior(self) -> Vector:
        """A point well inside and off the origin, where a regularizer may be flat or kinked."""

    @abc.abstractmethod
    def slack(self, point: Vector) -> Float[Array, " inequalities"]:
        """Concave functions that are nonnegative on the set."""

    @abc.abstractmethod
    def inset(self, point: Vector, margin: Scalar) -> Vector:
        """The nearest point that lies `margin` inside the set, for a margin up to `inradius`."""

    def inradius(self) -> Scalar | float:
        """The radius of the largest ball, of the set's own dimension, that fits inside."""
        return jnp.inf

    def unflatten(self, strategy: Float[Array, "*batch n"]) -> Any:
        """A strategy as users see it.

        This and `flatten` use no numbers of the domain, and broadcast.
        """
        return strategy

    def flatten(self, part: Any, name: str) -> Float[Array, "*batch n"]:
        """Undo `unflatten` for the argument `name`."""
        array = jnp.atleast_1d(as_float(part, name))
        check_axes(array, name, self.size, meaning=f"that player's {self.size} entries")
        return array

    def excess(self, point: Vector) -> Float[Array, " equalities"]:
        """Affine functions that vanish on the set."""
        return point[:0]

    def support(self, direction: Vector) -> Scalar:
        """`max <direction, z>` over the set."""
        raise ValueError(
            f"A gap or regret needs bounded domains, and {type(self).__name__} is not. Use the "
            "residual."
        )

    def score_shift(self, score: Vector) -> Scalar:
        """A constant that can be taken from `score` without changing any strategy."""
        return jnp.zeros((), score.dtype)
