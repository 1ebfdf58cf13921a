"""The public face of a mirror map: batched methods over its kernel."""

import abc
import functools
from collections.abc import Callable
from typing import Any, Self

import equinox as eqx
from jaxtyping import Array, Float

from mirrorjax._arrays import Numbers, as_float, cast_floats, check_axes, common_float
from mirrorjax.batching import AbstractBatched, evaluate, leading, void_if_invalid
from mirrorjax.domains import AbstractDomain, AbstractUnconstrained, Scalar, Vector
from mirrorjax.mirrors._kernel import AbstractKernel


class AbstractMirror(AbstractBatched):
    """A regularizer `h`, which turns scores into strategies on whichever domain it is paired with.

    Scores and strategies are one player's, `(..., n)`. Leading axes broadcast with the batch shapes
    of the map and the domain.
    """

    @abc.abstractmethod
    def on(self, domain: AbstractDomain) -> AbstractKernel:
        """The formulas of this one map on one domain. Raises if the pairing makes no sense."""

    def check_hessian_noise(self, domain: AbstractDomain) -> None:
        """Raise unless Hessian noise is defined on `domain`, as it is without constraints."""
        if isinstance(domain, AbstractUnconstrained):
            return
        raise ValueError(
            f"Hessian noise is not available for {type(self).__name__} on "
            f"{type(domain).__name__}: it needs a Hessian that stays invertible and a step that "
            "stays inside. Use Entropy on a Simplex, Orthant or Box, a map on Reals, or "
            "`mj.noise.Additive`."
        )

    def moved(self, move: Any) -> Self:
        """One map after a step of tuning. `move` has the map's shape, and zeros change nothing.

        A map whose numbers are constrained overrides this, so that every move gives a valid map.
        """
        return eqx.apply_updates(self, move)

    def dilation(self) -> Self | None:
        """The `move` that multiplies `h` by e, or None if no move does."""
        return None

    def choice(self, score: Numbers, domain: AbstractDomain) -> Float[Array, "... n"]:
        """The strategy `Q(x) = argmax <x, y> - h(y)` over the domain."""
        return self._evaluate(_choice, domain, score=score)

    def score(self, strategy: Numbers, domain: AbstractDomain) -> Float[Array, "... n"]:
        """A score whose choice is `strategy`; infinite on the boundary under a steep map."""
        return self._evaluate(_score, domain, strategy=strategy)

    def value(self, strategy: Numbers, domain: AbstractDomain) -> Float[Array, "..."]:
        """`h(y)`."""
        return self._evaluate(_value, domain, strategy=strategy)

    def conjugate(self, score: Numbers, domain: AbstractDomain) -> Float[Array, "..."]:
        """`h*(x) = max <x, y> - h(y)` over the domain."""
        return self._evaluate(_conjugate, domain, score=score)

    def coupling(
        self, strategy: Numbers, score: Numbers, domain: AbstractDomain
    ) -> Float[Array, "..."]:
        """The Fenchel coupling `h(p) + h*(x) - <x, p>`."""
        return self._evaluate(_coupling, domain, strategy=strategy, score=score)

    def bregman(self, p: Numbers, y: Numbers, domain: AbstractDomain) -> Float[Array, "..."]:
        """The Bregman divergence `h(p) - h(y) - <grad h(y), p - y>`; under entropy, KL(p || y)."""
        return self._evaluate(_bregman, domain, p=p, y=y)

    def _evaluate(
        self, formula: Callable[..., Array], domain: AbstractDomain, **points: Numbers
    ) -> Array:
        if not isinstance(domain, AbstractDomain):
            raise ValueError("`domain` must be one player's domain, such as `game.domains[0]`.")
        arrays = {name: as_float(point, name) for name, point in points.items()}
        for name, array in arrays.items():
            check_axes(array, name, domain.size, meaning=f"the domain's {domain.size} entries")
        marked = {name: leading(array, 1) for name, array in arrays.items()}
        return evaluate(_on_member, formula=formula, mirror=self, domain=domain, **marked)

    def _check_size(self, size: int, domain: AbstractDomain) -> None:
        if size != domain.size:
            raise ValueError(
                f"The {type(self).__name__} map is for {size} coordinates, but its player has "
                f"{domain.size} coordinates. Give one to fit, or one each with `mj.PerPlayer`."
            )

    def _refusal(self, domain: AbstractDomain, allowed: str) -> ValueError:
        return ValueError(
            f"{type(self).__name__} is not defined on {type(domain).__name__}; it needs {allowed}. "
            "Euclidean works on every domain, and `mj.PerPlayer` gives each player its own map."
        )


def _on_member(
    formula: Callable[..., Array], mirror: AbstractMirror, domain: AbstractDomain, **points: Array
) -> Array:
    cast = functools.partial(cast_floats, dtype=common_float((mirror, domain, points)))
    mirror, domain, points = cast((mirror, domain, points))
    return void_if_invalid(formula(mirror.on(domain), **points), mirror.marker, domain.marker)


def _choice(kernel: AbstractKernel, score: Vector) -> Vector:
    return kernel.choice(score)


def _score(kernel: AbstractKernel, strategy: Vector) -> Vector:
    return kernel.score(strategy)


def _value(kernel: AbstractKernel, strategy: Vector) -> Scalar:
    return kernel.potential(strategy) + kernel.offset()


def _conjugate(kernel: AbstractKernel, score: Vector) -> Scalar:
    return kernel.dual_potential(score) - kernel.offset()


def _coupling(kernel: AbstractKernel, strategy: Vector, score: Vector) -> Scalar:
    return kernel.coupling(strategy, score)


def _bregman(kernel: AbstractKernel, p: Vector, y: Vector) -> Scalar:
    return kernel.coupling(p, kernel.score(y))
