"""The weights of a network as a strategy."""

import math
from typing import Any, final

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray, PyTree

from mirrorjax.batching import assemble, leading
from mirrorjax.domains._base import Vector
from mirrorjax.domains._reals import AbstractUnconstrained


@final
class Parameters(AbstractUnconstrained):
    """The floating-point arrays of an equinox `module`, or of any pytree, as one free strategy.

    The game's `split` and `join`, and its cost functions, then speak modules. A sample is the
    module's own weights, plus normal noise of their root mean square size.
    """

    marker: Array
    weights: Array
    size: int = eqx.field(static=True)
    structure: Any = eqx.field(static=True)
    leaves: tuple[Any, ...] = eqx.field(static=True)  # the arrays' shapes, and the other leaves

    def __init__(self, module: PyTree) -> None:
        leaves, self.structure = jax.tree.flatten(module)
        arrays = [leaf for leaf in leaves if eqx.is_array(leaf)]
        if not arrays or not all(jnp.issubdtype(array.dtype, jnp.floating) for array in arrays):
            raise ValueError(
                "`module` must hold arrays of real weights, and no others. Split off the rest with "
                "`eqx.partition(module, eqx.is_inexact_array)`, and combine them again in the cost."
            )
        self.leaves = tuple(_Shape(leaf.shape) if eqx.is_array(leaf) else leaf for leaf in leaves)
        self.size = sum(array.size for array in arrays)
        self.marker, self.weights = assemble(
            weights=leading(jnp.concatenate([jnp.ravel(x) for x in arrays]), 1)
        )

    def sample(self, key: PRNGKeyArray, dtype: Any) -> Vector:
        return self.weights + jnp.sqrt(jnp.mean(self.weights**2)) * jax.random.normal(
            key, (self.size,), dtype
        )

    def unflatten(self, strategy: Float[Array, "*batch n"]) -> PyTree:
        shapes = [leaf for leaf in self.leaves if isinstance(leaf, _Shape)]
        parts = iter(
            jnp.split(strategy, np.cumsum([math.prod(shape) for shape in shapes])[:-1], axis=-1)
        )
        return self.structure.unflatten(
            next(parts).reshape((*strategy.shape[:-1], *leaf)) if isinstance(leaf, _Shape) else leaf
            for leaf in self.leaves
        )

    def flatten(self, part: PyTree, name: str) -> Float[Array, "*batch n"]:
        leaves, structure = jax.tree.flatten(part)
        if structure != self.structure:
            raise ValueError(
                f"`{name}` must be a module like the one that its player's Parameters were built "
                "from."
            )
        rows = []
        for leaf, shape in zip(leaves, self.leaves, strict=True):
            if isinstance(shape, _Shape):
                batch = leaf.shape[: max(leaf.ndim - len(shape), 0)]
                if leaf.shape != (*batch, *shape):
                    raise ValueError(
                        f"`{name}` holds an array of shape {leaf.shape} where {tuple(shape)} "
                        "belongs."
                    )
                rows.append(jnp.reshape(leaf, (*batch, math.prod(shape))))
        return jnp.concatenate(rows, axis=-1)


class _Shape(tuple[int, ...]):
    """Stands for an array among the static leaves."""
