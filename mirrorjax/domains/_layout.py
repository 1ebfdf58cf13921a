"""Where each player lies in a flat profile, and which players are computed together."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PyTree


@dataclasses.dataclass(frozen=True)
class Layout:
    """Players of `sizes`, in `groups` of alike ones.

    A *block* is one object for each player of a group, stacked along a leading axis. Computing by
    block keeps the size of a program independent of the number of players.
    """

    sizes: tuple[int, ...]
    groups: tuple[tuple[int, ...], ...]

    @classmethod
    def grouping(cls, sizes: Sequence[int], kinds: Sequence[Hashable]) -> "Layout":
        """Group the players of equal size and kind."""
        groups: dict[Hashable, list[int]] = {}
        for player, kind in enumerate(zip(sizes, kinds, strict=True)):
            groups.setdefault(kind, []).append(player)
        return cls(tuple(sizes), tuple(map(tuple, groups.values())))

    @functools.cached_property
    def offsets(self) -> tuple[int, ...]:
        """Where each player starts, then the size of the profile."""
        return (0, *itertools.accumulate(self.sizes))

    @functools.cached_property
    def places(self) -> tuple[tuple[int, int], ...]:
        """Each player's group, and row in it."""
        found = {p: (g, row) for g, group in enumerate(self.groups) for row, p in enumerate(group)}
        return tuple(found[player] for player in range(len(self.sizes)))

    @functools.cached_property
    def _coordinates(self) -> list[np.ndarray]:
        starts = np.array(self.offsets)
        return [
            starts[list(group), None] + np.arange(self.sizes[group[0]]) for group in self.groups
        ]

    def split(self, profiles: Any) -> list[Any]:
        """The parts of profiles `(..., n)` by player."""
        return [profiles[..., start:stop] for start, stop in itertools.pairwise(self.offsets)]

    def gather(self, profile: Any) -> list[Any]:
        """The parts of profiles `(..., n)` by group, each `(..., players, size)`."""
        parts = []
        for index in self._coordinates:
            first, last = index[0, 0], index[-1, -1]
            part = (
                profile[..., first : last + 1] if last - first < index.size else profile[..., index]
            )
            parts.append(part.reshape(*profile.shape[:-1], *index.shape))
        return parts

    def by_group(self, values: Array) -> list[Array]:
        """One value for each player, as a block for each group."""
        return [
            values[group[0] : group[-1] + 1]
            if group[-1] - group[0] < len(group)
            else values[np.array(group)]
            for group in self.groups
        ]

    def per_coordinate(
        self, fn: Callable[..., PyTree], blocks: Sequence[PyTree], *profiles: Array
    ) -> Any:
        """The profile of each player's `fn(its object, *its parts)`, a vector or a number.

        If `fn` gives a tuple of those, this gives a tuple of profiles.
        """
        positions = np.concatenate([index.ravel() for index in self._coordinates])

        def join(*parts: Array) -> Float[Array, " n"]:
            flat = [
                jnp.broadcast_to(part.reshape(len(index), -1), index.shape).ravel()
                for part, index in zip(parts, self._coordinates, strict=True)
            ]
            return _in_order(flat, positions)

        return jax.tree.map(join, *self._apply(fn, blocks, profiles))

    def per_player(
        self, fn: Callable[..., Array], blocks: Sequence[PyTree], *profiles: Array
    ) -> Float[Array, " N"]:
        """The number `fn(its object, *its parts)` for each player."""
        return _in_order(self._apply(fn, blocks, profiles), np.concatenate(self.groups))

    def _apply(
        self, fn: Callable[..., Array], blocks: Sequence[PyTree], profiles: Sequence[Array]
    ) -> list[Array]:
        return [
            eqx.filter_vmap(fn)(*args)
            for args in zip(blocks, *map(self.gather, profiles), strict=True)
        ]


def _in_order(parts: list[Array], positions: np.ndarray) -> Array:
    joined = jnp.concatenate(parts)
    return joined if np.all(np.diff(positions) > 0) else joined[np.argsort(positions)]
