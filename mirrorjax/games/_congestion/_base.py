"""What congestion games share."""

import abc

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from mirrorjax._arrays import Numbers
from mirrorjax.batching import assemble, leading
from mirrorjax.domains import Scalar, Simplex, Space, Vector, as_space
from mirrorjax.games._base import AbstractGame
from mirrorjax.games._congestion._incidence import Incidence

Loads = Float[Array, " resources"]


class AbstractCongestionGame(AbstractGame):
    """An action costs the sum of its resources' costs, which depend on their loads."""

    incidence: eqx.AbstractVar[Incidence]

    @abc.abstractmethod
    def own_potential(self, profile: Vector) -> Scalar:
        """The potential of one member."""

    def potential(self, y: Numbers) -> Float[Array, "..."]:
        """The function whose gradient is the pseudogradient: Rosenthal's, or Beckmann's."""
        return self._evaluate(type(self).own_potential, y)

    def loads(self, y: Numbers) -> Float[Array, "... resources"]:
        """The mass, or the expected number of players, on each resource."""
        return self._evaluate(_loads, y)


class AbstractNonatomicGame(AbstractCongestionGame):
    """Each player is a population, whose members are too small to change any load.

    A strategy spreads its mass over the actions, and its cost is the total of its members'.
    """

    @abc.abstractmethod
    def resource_costs(self, loads: Loads) -> Loads:
        """What each resource costs one user, for one member."""

    def operator(self, profile: Vector) -> Vector:
        return self.incidence.totals(self.resource_costs(self.incidence.loads(profile)))

    def unilateral_costs(self, own: Vector, profile: Vector) -> Float[Array, " N"]:
        return self.space.per_player(lambda _, part: part.sum(), own * self.operator(profile))


def simplices(sizes: tuple[int, ...], masses: Float[Array, "*batch N"] | None = None) -> Space:
    """One simplex for each player, built by block since there may be many thousands."""
    distinct = {size: Simplex(size) for size in set(sizes)}
    space = as_space([distinct[size] for size in sizes])
    if masses is None:
        return space
    _, space, _ = assemble(space=space, masses=leading(masses, 1))
    blocks = [jnp.asarray(masses[..., np.array(group)]) for group in space.layout.groups]
    return eqx.tree_at(_masses_by_block, space, blocks)


def masses_of(space: Space) -> Float[Array, "*batch N"]:
    """The masses of `simplices`."""
    order = np.argsort(np.concatenate(space.layout.groups))
    return jnp.concatenate(_masses_by_block(space), -1)[..., order]


def _masses_by_block(space: Space) -> list[Array]:
    return [block.mass for block in space.blocks if isinstance(block, Simplex)]


def _loads(game: AbstractCongestionGame, profile: Vector) -> Loads:
    return game.incidence.loads(profile)
