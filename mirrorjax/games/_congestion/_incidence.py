"""Which resources each action uses."""

import dataclasses
import functools
import itertools
import operator
from collections.abc import Iterable, Sequence
from typing import Any, final

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from mirrorjax._linalg import matmul
from mirrorjax.domains import Vector

Actions = Sequence[Sequence[Iterable[int] | int]]
"""For each player its actions, each one resource's index or several."""

_MOST_ZEROS_PER_USE = 32  # up to here a dense product beats gathering and scattering


@final
@dataclasses.dataclass(frozen=True)
class Incidence:
    """The sparse 0-1 matrix of `resources` by actions. It is structure, and so static."""

    actions: tuple[tuple[tuple[int, ...], ...], ...]
    resources: int

    def __hash__(self) -> int:
        return self._hash

    @functools.cached_property
    def sizes(self) -> tuple[int, ...]:
        """Each player's number of actions."""
        return tuple(map(len, self.actions))

    @functools.cached_property
    def uses(self) -> tuple[np.ndarray, np.ndarray]:
        """For each nonzero entry, its resource and its action's place in the profile."""
        actions = list(itertools.chain.from_iterable(self.actions))
        return (
            np.fromiter(itertools.chain.from_iterable(actions), np.int32),
            np.repeat(np.arange(len(actions), dtype=np.int32), list(map(len, actions))),
        )

    def loads(self, profile: Vector) -> Float[Array, " resources"]:
        """The sum, for each resource, over the actions that use it."""
        if self._dense is not None:
            return matmul(jnp.asarray(self._dense, profile.dtype), profile)
        resource, action = self.uses
        return jnp.zeros(self.resources, profile.dtype).at[resource].add(profile[action])

    def totals(self, costs: Float[Array, " resources"]) -> Vector:
        """The sum, for each action, over the resources that it uses."""
        if self._dense is not None:
            return matmul(costs, jnp.asarray(self._dense, costs.dtype))
        resource, action = self.uses
        totals = jnp.zeros(sum(self.sizes), costs.dtype)
        return totals.at[action].add(costs[resource], indices_are_sorted=True)

    @functools.cached_property
    def _dense(self) -> np.ndarray | None:
        if self.resources * sum(self.sizes) > _MOST_ZEROS_PER_USE * len(self.uses[0]):
            return None
        matrix = np.zeros((self.resources, sum(self.sizes)), bool)
        matrix[self.uses] = True
        return matrix

    @functools.cached_property
    def _hash(self) -> int:
        return hash(self.actions)


def as_incidence(actions: Actions, resources: int, name: str) -> Incidence:
    """Check the argument `name`, which lists the resources of each player's actions."""
    try:
        listed = tuple(tuple(map(_indices, own)) for own in actions)
    except TypeError:
        listed = ()
    if not listed or not all(listed):
        raise ValueError(
            f"`{name}` must hold a list for each player, of at least one list of whole numbers, as "
            f"in [[[0], [1, 2]], [[0], [2]]]; not {actions!r:.80}."
        )
    for player, own in enumerate(listed):
        for place, action in enumerate(own):
            outside = action and not 0 <= min(action) <= max(action) < resources
            if outside or len(set(action)) < len(action):
                raise ValueError(
                    f"`{name}[{player}][{place}]` is {list(action)!r:.80}, but must hold indices "
                    f"from 0 to {resources - 1}, each at most once."
                )
    return Incidence(listed, resources)


def _indices(action: Any) -> tuple[int, ...]:
    return tuple(map(operator.index, action if np.iterable(action) else [action]))
