"""Objects that may be batches, like arrays with leading axes."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self, TypeVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, PyTree

from mirrorjax._arrays import is_traced

T = TypeVar("T")


class AbstractBatched(eqx.Module):
    """An object whose array leaves all start with its `batch_shape`.

    `marker` is a scalar for one object, so its shape is the batch shape however the batch was made.
    It is zero, or NaN for a member that failed a check while traced.
    """

    marker: eqx.AbstractVar[Float[Array, "*batch"]]

    # Equinox's own bound methods hash their arrays, which `jax.jit(game.gap)` cannot do.
    __getattribute__ = object.__getattribute__

    @property
    def batch_shape(self) -> tuple[int, ...]:
        """The shape of the batch; `()` for a single object."""
        return self.marker.shape

    def __getitem__(self, index: Any) -> Self:
        """Index the batch axes as NumPy would."""
        flat = np.arange(self.marker.size).reshape(self.batch_shape)
        if any(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(index)):
            flat = jnp.asarray(flat)
        rows, rank = flat[index], self.marker.ndim
        return map_arrays(lambda x: x.reshape(flat.size, *x.shape[rank:])[rows], self)

    def __iter__(self) -> Iterator[Self]:
        if not self.batch_shape:
            raise TypeError(
                f"A single {type(self).__name__} is not a batch, so it cannot be iterated."
            )
        return (self[i] for i in range(self.batch_shape[0]))


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Leading:  # not a module: every call makes several, and a module takes ten times as long
    """Arrays whose first `rank` axes are batch axes.

    Under `map_members`, a member sees only its own.
    """

    value: PyTree
    rank: int = dataclasses.field(metadata={"static": True})


def leading(array: Array, own_axes: int = 0) -> Leading:
    """Mark all but the last `own_axes` axes of `array` as batch axes."""
    return Leading(array, array.ndim - own_axes)


def void_if_invalid(tree: T, *markers: Array) -> T:
    """`tree`, made NaN if one member's `markers` say that a check failed."""
    # Markers get no gradient from this, so an optimizer leaves them at zero.
    factor = jnp.where(sum(markers) == 0, 1.0, jnp.nan)
    return jax.tree.map(lambda x: x * factor, tree)


def map_arrays(fn: Callable[[Array], Array], tree: T) -> T:
    """Apply `fn` to the array leaves, and keep the others."""
    return jax.tree.map(lambda leaf: fn(leaf) if eqx.is_array(leaf) else leaf, tree)


def units(tree: PyTree) -> list[Any]:
    """The batched objects and `Leading` arrays in `tree`, and the leaves outside them."""
    return jax.tree.leaves(tree, is_leaf=lambda node: isinstance(node, AbstractBatched | Leading))


def own_batch(unit: Any) -> tuple[int, ...]:
    """The batch shape of one of the `units`."""
    if isinstance(unit, Leading) and unit.rank:
        return jax.tree.leaves(unit)[0].shape[: unit.rank]
    return unit.batch_shape if isinstance(unit, AbstractBatched) else ()


def unwrap(tree: PyTree) -> PyTree:
    """Replace each `Leading` by its value."""

    def is_leading(node: Any) -> bool:
        return isinstance(node, Leading)

    return jax.tree.map(lambda x: x.value if is_leading(x) else x, tree, is_leaf=is_leading)


def batch_shape(**arguments: PyTree) -> tuple[int, ...]:
    """The shape that the batch axes of all `arguments` broadcast to."""
    shapes = dict.fromkeys(
        (name, own_batch(x)) for name, tree in arguments.items() for x in units(tree)
    )
    try:
        return np.broadcast_shapes(*{shape for _, shape in shapes})
    except ValueError:
        found = ", ".join(f"`{name}` {shape}" for name, shape in shapes if shape)
        raise ValueError(
            f"Batch shapes do not broadcast: {found}. To run every combination, give each its own "
            "axis, as in `x[:, None]`."
        ) from None


def assemble(*checks: Bool[Array, "..."] | bool, **parts: PyTree) -> tuple[Any, ...]:
    """The `marker` of a new object that must pass `checks`, then its `parts`, in one batch."""
    batch = batch_shape(**parts)
    with jax.ensure_compile_time_eval():
        marker = jnp.full(batch, 0.0)
        for check in checks:
            marker = marker if check is True else jnp.where(check, marker, jnp.nan)
        for unit in units(parts):
            if isinstance(unit, AbstractBatched) and is_traced(unit.marker):
                marker = jnp.where(unit.marker == 0, marker, jnp.nan)
        return marker, *(_broadcast(part, batch) for part in parts.values())


def stack(objects: Sequence[T], batch: tuple[int, ...]) -> T:
    """Alike objects, broadcast to `batch`, as one batch with a new last batch axis."""

    def stack_leaves(*leaves: Any) -> Any:
        if not eqx.is_array(leaves[0]):
            return leaves[0]
        if all(leaf is leaves[0] for leaf in leaves):
            return jnp.repeat(jnp.expand_dims(leaves[0], len(batch)), len(leaves), len(batch))
        return jnp.stack(leaves, len(batch))

    with jax.ensure_compile_time_eval():
        return jax.tree.map(stack_leaves, *(_broadcast(each, batch) for each in objects))


def _broadcast(tree: PyTree, batch: tuple[int, ...]) -> PyTree:
    def widen(unit: Any) -> Any:
        own = own_batch(unit)
        return (
            unit
            if own == batch
            else map_arrays(lambda x: jnp.broadcast_to(x, batch + x.shape[len(own) :]), unit)
        )

    return unwrap(
        jax.tree.map(widen, tree, is_leaf=lambda x: isinstance(x, AbstractBatched | Leading))
    )
