"""The set of profiles: the product of the players' domains."""

import functools
import operator
from collections.abc import Sequence
from typing import Any, final

import jax
import jax.numpy as jnp
import numpy as np
from jax.core import eval_context
from jaxtyping import Array, Bool, Float

from mirrorjax._arrays import Numbers, as_float, check_axes, is_costly_to_fetch, is_traced
from mirrorjax.domains._base import AbstractDomain, Vector
from mirrorjax.domains._players import AbstractPlayers, PerPlayer

Domains = AbstractDomain | Sequence[AbstractDomain] | PerPlayer


@final
class Space(AbstractPlayers[AbstractDomain]):
    """The players' domains. Its methods are theirs, for the whole profile of one member."""

    @property
    def bounded(self) -> bool:
        """Whether every domain is."""
        return all(block.bounded for block in self.blocks)

    @property
    def dimension(self) -> int:
        """The number of directions in which a profile can move."""
        groups = zip(self.blocks, self.layout.groups, strict=True)
        return sum(block.dimension * len(group) for block, group in groups)

    def unflatten(self, profiles: Any) -> tuple[Any, ...]:
        """Each player's part of `profiles` `(..., n)`, as users see it. This one broadcasts."""
        pairs = zip(self.layout.places, self.layout.split(profiles), strict=True)
        return tuple(self.blocks[group].unflatten(part) for (group, _), part in pairs)

    def interior(self) -> Vector:
        """A profile well inside: uniform play in a finite game."""
        return self.per_coordinate(lambda domain: domain.interior())

    def project(self, point: Vector) -> Vector:
        """The nearest profile."""
        return self.per_coordinate(lambda domain, part: domain.project(part), point)

    def score_shift(self, score: Vector) -> Vector:
        """What can be taken from `score` without changing any strategy."""
        return self.per_coordinate(lambda domain, part: domain.score_shift(part), score)


def as_space(domains: Domains, players: int | None = None, name: str = "domains") -> Space:
    """The product of `domains`. A single one applies to each of `players`, or to one player."""
    listed = [domains] * (players or 1) if isinstance(domains, AbstractDomain) else domains
    if (
        not isinstance(listed, Sequence | PerPlayer)
        or not listed
        or not all(isinstance(x, AbstractDomain) for x in listed)
    ):
        raise ValueError(
            f"`{name}` must be a domain, such as `mj.Simplex(3)`, or a list with one per player."
        )
    if players not in (None, len(listed)):
        raise ValueError(f"`{name}` lists {len(listed)} domains, but there are {players} players.")
    sizes = [domain.size for domain in listed]
    return Space.of(list(listed), sizes, [None] * len(sizes), name)


def as_profile(value: Numbers, space: Space, name: str) -> Float[Array, "*batch n"]:
    """Return `value` as flat profiles of strategies, scores or controls."""
    array, sizes = as_float(value, name), space.layout.sizes
    listed = " + ".join(map(str, sizes)) if len(sizes) <= 8 else f"{len(sizes)} players"
    meaning = (
        f"the profile's {sum(sizes)} entries ({listed}); `game.join` builds one from players' parts"
    )
    check_axes(array, name, sum(sizes), meaning=meaning)
    return array


def contains(xp: Any, space: Space, profile: Float[Array, "*batch n"]) -> Bool[Array, "*batch"]:
    """Whether profiles lie in the space."""
    return functools.reduce(
        operator.and_, [inside.all(-1) for inside in _inside(xp, space, profile)]
    )


def check_inside(space: Space, profile: Float[Array, "*batch n"], name: str) -> None:
    """Raise if a concrete profile lies outside the space, naming the first player at fault."""
    if is_traced((space, profile)):
        return
    if is_costly_to_fetch(profile):
        with eval_context():
            if _all_inside(space, profile):
                return
    space, points = jax.tree.map(np.asarray, (space, profile))
    with np.errstate(all="ignore"):
        verdicts = _inside(np, space, points)
    for block, group, part, inside in zip(
        space.blocks, space.layout.groups, space.layout.gather(points), verdicts, strict=True
    ):
        if not inside.all():
            *member, row = where = tuple(map(int, np.argwhere(~inside)[0]))
            values = np.broadcast_to(part, (*inside.shape, block.size))[where]
            raise ValueError(
                f"`{name}`{member or ''} is outside the domain: player {group[row]} has "
                f"{np.array2string(values, threshold=12)}, but in "
                f"{type(block).__name__}({block.size}) {block.rule}."
            )


@jax.jit
def _all_inside(space: Space, profile: Float[Array, "*batch n"]) -> Bool[Array, ""]:
    return contains(jnp, space, profile).all()


def _inside(xp: Any, space: Space, profile: Any) -> list[Any]:
    return [
        xp.isfinite(part).all(-1) & block.contains(xp, part)
        for block, part in zip(space.blocks, space.layout.gather(profile), strict=True)
    ]
