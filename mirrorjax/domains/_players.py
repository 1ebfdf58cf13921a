"""One object for each player: as users write it, and stacked for computing."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, Generic, Self, TypeVar, final

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from mirrorjax._arrays import is_traced
from mirrorjax.batching import AbstractBatched, batch_shape, map_arrays, stack
from mirrorjax.domains._layout import Layout

T = TypeVar("T", bound=AbstractBatched)


@final
class PerPlayer(eqx.Module):
    """One mirror map, number or schedule for each player, in order: `PerPlayer(0.7, 1.3)`."""

    values: tuple[Any, ...]

    def __init__(self, *values: Any) -> None:
        self.values = values

    def __getitem__(self, player: int) -> Any:
        return self.values[player]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.values)

    def __len__(self) -> int:
        return len(self.values)

    def for_players(self, count: int, name: str) -> tuple[Any, ...]:
        """The values, which the argument `name` must give for `count` players."""
        if len(self) != count:
            raise ValueError(
                f"`{name}` gives {len(self)} values in PerPlayer, but the game has {count} players."
            )
        return self.values


class AbstractPlayers(AbstractBatched, Generic[T]):
    """One object for each player, stacked in a block for each group of `layout`."""

    marker: Array
    blocks: tuple[T, ...]
    layout: Layout = eqx.field(static=True)

    @classmethod
    def of(
        cls, objects: Sequence[T], sizes: Sequence[int], kinds: Sequence[Hashable], name: str
    ) -> Self:
        """Players are grouped where their objects, `sizes` and `kinds` are alike."""
        distinct = {id(each): each for each in objects}
        forms = {key: _form(each) for key, each in distinct.items()}
        batch = batch_shape(**{name: list(distinct.values())})
        alike = [(forms[id(each)], kind) for each, kind in zip(objects, kinds, strict=True)]
        layout = Layout.grouping(sizes, alike)
        blocks = tuple(stack([objects[i] for i in group], batch) for group in layout.groups)
        with jax.ensure_compile_time_eval():
            marker = jnp.full(batch, 0.0)
        for block in filter(is_traced, blocks):
            marker = jnp.where((block.marker == 0).all(-1), marker, jnp.nan)
        return cls(marker, blocks, layout)

    def unstack(self) -> tuple[T, ...]:
        """The object of each player."""
        before = (slice(None),) * self.marker.ndim
        return tuple(
            map_arrays(lambda x, row=row: x[(*before, row)], self.blocks[group])
            for group, row in self.layout.places
        )

    def per_coordinate(self, fn: Callable[..., Any], *profiles: Array) -> Any:
        """The profile whose part for each player is `fn(its object, *its parts)`."""
        return self.layout.per_coordinate(fn, self.blocks, *profiles)

    def per_player(self, fn: Callable[..., Array], *profiles: Array) -> Float[Array, " N"]:
        """The number `fn(its object, *its parts)` for each player."""
        return self.layout.per_player(fn, self.blocks, *profiles)


@final
class Players(AbstractPlayers[T]):
    """A mirror map or a schedule for each player."""


def _form(each: AbstractBatched) -> Hashable:
    """What two objects must share to be stacked."""
    leaves, structure = jax.tree.flatten(each)
    return structure, tuple(x.shape[each.marker.ndim :] if eqx.is_array(x) else x for x in leaves)
