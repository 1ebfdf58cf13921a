"""The players' mirror maps, paired with their domains and applied to whole profiles."""

from collections.abc import Callable
from typing import final

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from mirrorjax.batching import map_arrays
from mirrorjax.domains import Layout, PerPlayer, Players, Scalar, Space, Vector
from mirrorjax.mirrors._base import AbstractMirror
from mirrorjax.mirrors._kernel import AbstractKernel, Kick

Mirrors = AbstractMirror | Players[AbstractMirror]
"""One map for all players, or one each."""

_ROUNDINGS = 8  # by which a choice may miss the bound that it meets


def as_mirrors(mirror: Mirrors | PerPlayer, space: Space) -> Mirrors:
    """Check the `mirror` argument, and stack the maps of a `PerPlayer`."""
    if isinstance(mirror, Players):
        return mirror
    layout = space.layout
    maps = (
        mirror.for_players(len(layout.sizes), "mirror")
        if isinstance(mirror, PerPlayer)
        else [mirror]
    )
    for each in maps:
        if not isinstance(each, AbstractMirror):
            raise ValueError(
                "`mirror` must be a mirror map, such as `mj.Entropy()`, or "
                f"`mj.PerPlayer(a, b, ...)` of them, not {each!r:.80}."
            )
    if isinstance(mirror, PerPlayer):
        return Players.of(maps, layout.sizes, [group for group, _ in layout.places], "mirror")
    return mirror


def as_given(mirrors: Mirrors) -> AbstractMirror | PerPlayer:
    """Undo `as_mirrors`."""
    return PerPlayer(*mirrors.unstack()) if isinstance(mirrors, Players) else mirrors


def check_hessian_noise(mirrors: Mirrors, space: Space) -> None:
    """Raise unless Hessian noise is defined for every player."""
    if isinstance(mirrors, Players):
        for block, group in zip(mirrors.blocks, mirrors.layout.groups, strict=True):
            block.check_hessian_noise(space.blocks[space.layout.places[group[0]][0]])
    else:
        for domain in space.blocks:
            mirrors.check_hessian_noise(domain)


@final
class Geometry(eqx.Module):
    """The kernels of all players of one member."""

    kernels: tuple[AbstractKernel, ...]
    layout: Layout = eqx.field(static=True)

    def __init__(self, mirrors: Mirrors, space: Space) -> None:
        if not isinstance(mirrors, Players):
            self.layout, mirror = space.layout, mirrors
            self.kernels = tuple(
                eqx.filter_vmap(lambda domain: mirror.on(domain))(block) for block in space.blocks
            )
            return
        kernels = []
        for block, group in zip(mirrors.blocks, mirrors.layout.groups, strict=True):
            source, rows = np.array([space.layout.places[player] for player in group]).T
            domains = map_arrays(lambda x, rows=rows: x[rows], space.blocks[source[0]])
            kernels.append(
                eqx.filter_vmap(lambda mirror, domain: mirror.on(domain))(block, domains)
            )
        self.layout, self.kernels = mirrors.layout, tuple(kernels)

    @property
    def normals(self) -> int:
        """The most normal draws that a kernel's `diffuse` needs for each coordinate."""
        return max(kernel.normals for kernel in self.kernels)

    @property
    def has_kinks(self) -> bool:
        """Whether any player's choices may meet the boundary."""
        return any(kernel.has_kinks for kernel in self.kernels)

    def per_coordinate(self, fn: Callable[..., Array | float], *profiles: Array) -> Vector:
        """The profile whose part for each player is `fn(its kernel, *its parts)`."""
        return self.layout.per_coordinate(
            lambda *args: jnp.asarray(fn(*args)), self.kernels, *profiles
        )

    def choice(self, score: Vector) -> Vector:
        """The strategy profile of `score`."""
        return self.per_coordinate(lambda kernel, x: kernel.choice(x), score)

    def score(self, strategy: Vector) -> Vector:
        """A score whose choice is `strategy`."""
        return self.per_coordinate(lambda kernel, y: kernel.score(y), strategy)

    def coupling(self, strategy: Vector, score: Vector) -> Float[Array, " N"]:
        """Each player's Fenchel coupling."""
        return self.layout.per_player(
            lambda kernel, p, x: kernel.coupling(p, x), self.kernels, strategy, score
        )

    def potential(self, strategy: Vector) -> Scalar:
        """The sum of the players' regularizers, up to a constant."""
        return self.layout.per_player(lambda own, y: own.potential(y), self.kernels, strategy).sum()

    def steep_players(self) -> Bool[Array, " N"]:
        """Whose score is infinite on the boundary."""
        return self.layout.per_player(lambda kernel: kernel.is_steep(), self.kernels)

    def active_bounds(self, strategy: Vector) -> list[Bool[Array, "players bounds"]]:
        """Which bounds `strategy` meets, for each group whose choice map has a kink there."""

        def active(kernel: AbstractKernel, part: Vector) -> Array:
            size = kernel.domain.slack(kernel.domain.interior()) if kernel.domain.bounded else 0
            return kernel.domain.slack(part) <= _ROUNDINGS * jnp.finfo(part.dtype).eps * size

        pairs = zip(self.kernels, self.layout.gather(strategy), strict=True)
        return [eqx.filter_vmap(active)(*pair) for pair in pairs if pair[0].has_kinks]

    def diffuse(self, score: Vector, normals: Float[Array, "draws n"]) -> Kick:
        """The score after the noise alone has run for a step, the variance of `normals`."""

        def diffuse(kernel: AbstractKernel, score: Vector, *normals: Vector) -> Kick:
            return kernel.diffuse(score, jnp.stack(normals[: kernel.normals]))

        return self.layout.per_coordinate(diffuse, self.kernels, score, *normals)

    def noise(self, score: Vector, normal: Vector) -> Vector:
        """`sigma @ normal`, where `sigma sigma'` inverts the Jacobian of `choice`."""
        return self.per_coordinate(lambda kernel, x, w: kernel.noise(x, w), score, normal)
