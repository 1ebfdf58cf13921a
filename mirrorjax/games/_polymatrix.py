"""Finite games on a network, in which payoffs add up over pairs of neighbours."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, Self, final

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from mirrorjax._arrays import Numbers, as_count, as_float, check_axes, is_traced, require_finite
from mirrorjax.batching import assemble, leading
from mirrorjax.domains import Simplex, Space, Vector, as_space
from mirrorjax.games._base import AbstractGame
from mirrorjax.games._finite import AbstractFiniteGame, Labels, Names

Pairs = Int[np.ndarray, "edges 2"]


def polymatrix(
    edges: Numbers | Mapping[tuple[int, int], Numbers],
    payoffs: Numbers | None = None,
    *,
    sizes: Sequence[int] | None = None,
    players: Names = None,
    actions: Sequence[Names] | None = None,
) -> AbstractGame:
    """The game in which, for each edge `e = (i, j)`, player `i` earns `payoffs[e][a_i, a_j]`.

    Edges are directed: list `(j, i)` too if `j` earns anything from `i`. `payoffs` is an array
    `(..., edges, rows, columns)`, or a list of matrices of any shapes. A dict from edges to
    matrices gives both. `sizes` is needed only if a player is on no edge. Time and memory are
    linear in the number of payoffs.

    >>> pennies = [[1, -1], [-1, 1]]
    >>> polymatrix({(0, 1): pennies, (2, 1): [[1, 0], [0, 1], [2, 2]]}).sizes
    (2, 2, 3)
    """
    if isinstance(edges, Mapping) == (payoffs is not None):
        raise ValueError("`polymatrix` takes `edges` and `payoffs`, or one dict of both.")
    if isinstance(edges, Mapping):
        edges, payoffs = list(edges), list(edges.values())
    pairs = as_pairs(edges)
    entries, shapes = _flatten(payoffs, len(pairs))
    return from_entries(pairs, entries, _sizes(pairs, shapes, sizes), players, actions)


def as_pairs(edges: Any) -> Pairs:
    """Check the `edges` argument."""
    try:
        pairs = np.asarray(edges)
    except (TypeError, ValueError):
        pairs = np.empty(0)
    if pairs.shape[1:] != (2,) or not pairs.size or pairs.dtype.kind not in "iu" or pairs.min() < 0:
        raise ValueError(
            "`edges` must be a concrete list of pairs (i, j) of players numbered from 0, not "
            f"{edges!r:.80}."
        )
    if (loops := pairs[:, 0] == pairs[:, 1]).any():
        raise ValueError(f"`edges` joins player {pairs[loops][0, 0]} to itself. Remove that edge.")
    return pairs.astype(np.int64)


def from_entries(
    pairs: Pairs,
    entries: Float[Array, "... entries"],
    sizes: tuple[int, ...],
    players: Names = None,
    actions: Sequence[Names] | None = None,
) -> AbstractGame:
    """The game whose edges' matrices, row by row and one after another, are `entries`."""
    simplices = {size: Simplex(size) for size in set(sizes)}
    marker, space, entries = assemble(
        require_finite(entries, "payoffs", 1),
        space=as_space([simplices[size] for size in sizes]),
        payoffs=leading(entries, 1),
    )
    return PolymatrixGame(
        marker=marker,
        space=space,
        entries=entries,
        pattern=_Pattern.of(pairs, sizes),
        labels=Labels(sizes, players, actions),
    )


def _flatten(payoffs: Any, count: int) -> tuple[Float[Array, "... entries"], Pairs]:
    """All the payoffs in one row, and the shape of each edge's matrix."""
    # NumPy joins thousands of small matrices without compiling anything.
    xp, matrices = jnp if is_traced(payoffs) else np, []
    if isinstance(payoffs, list | tuple):
        try:
            matrices = [xp.asarray(matrix) for matrix in payoffs]
        except (TypeError, ValueError):
            raise ValueError("Each of `payoffs` must be a rectangular array of numbers.") from None
    if matrices and all(matrix.ndim == 2 and matrix.size for matrix in matrices):
        if len(matrices) != count:
            raise ValueError(
                f"`payoffs` has {len(matrices)} matrices, but there are {count} edges."
            )
        entries = xp.concatenate([matrix.ravel() for matrix in matrices])
        return as_float(entries, "payoffs"), np.array([matrix.shape for matrix in matrices])
    array = as_float(payoffs, "payoffs")
    meaning = f"({count}, rows, columns), with one matrix for each edge"
    check_axes(array, "payoffs", count, None, None, meaning=meaning)
    return array.reshape(*array.shape[:-3], -1), np.tile(array.shape[-2:], (count, 1))


def _sizes(pairs: Pairs, shapes: Pairs, given: Sequence[int] | None) -> tuple[int, ...]:
    """Each player's number of actions, on which all its matrices must agree."""
    if given is None:
        seen, first = np.unique(pairs, return_index=True)
        if len(seen) <= seen[-1]:
            raise ValueError(
                f"Player {np.argmax(seen != np.arange(len(seen)))} is on no edge. Number players "
                "from 0, or give `sizes`."
            )
        sizes = shapes.ravel()[first]
    else:
        sizes = np.array(as_sizes(given, pairs))
    if (wrong := (sizes[pairs] != shapes).any(1)).any():
        edge = np.argmax(wrong)
        (i, j), (rows, columns) = pairs[edge], shapes[edge]
        raise ValueError(
            f"`payoffs` of edge ({i}, {j}) has shape ({rows}, {columns}), but those players have "
            f"{sizes[i]} and {sizes[j]} actions. Rows are the actions of the edge's first player."
        )
    return tuple(sizes.tolist())


def as_sizes(sizes: Any, pairs: Pairs | None = None) -> tuple[int, ...]:
    """Check the `sizes` argument, which must cover the players in `pairs`."""
    if np.ndim(sizes) != 1 or not len(sizes):
        raise ValueError(
            f"`sizes` must list each player's number of actions, such as (3, 3), not {sizes!r:.80}."
        )
    if pairs is not None and pairs.max() >= len(sizes):
        raise ValueError(f"`edges` has player {pairs.max()}, but `sizes` lists only {len(sizes)}.")
    return tuple(as_count(size, "sizes") for size in sizes)


@dataclasses.dataclass(frozen=True)
class _Pattern:
    """The row and column of each payoff in one sparse matrix, as bytes so that they hash fast."""

    packed: bytes = dataclasses.field(repr=False)

    @classmethod
    def of(cls, pairs: Pairs, sizes: tuple[int, ...]) -> "_Pattern":
        shapes, starts = np.array(sizes)[pairs], (np.cumsum(sizes) - sizes)[pairs]
        counts = shapes.prod(1)
        edge = np.repeat(np.arange(len(pairs)), counts)
        within = np.arange(len(edge)) - (np.cumsum(counts) - counts)[edge]
        indices = starts[edge].T + np.divmod(within, shapes[edge, 1])
        return cls(indices.astype(np.int32).tobytes())

    @property
    def indices(self) -> Int[np.ndarray, "2 entries"]:
        return np.frombuffer(self.packed, np.int32).reshape(2, -1)


@final
class PolymatrixGame(AbstractFiniteGame):
    """Built by `polymatrix`."""

    marker: Array
    space: Space
    entries: Array
    pattern: _Pattern = eqx.field(static=True)
    labels: Labels

    def operator(self, profile: Vector) -> Vector:
        rows, columns = self.pattern.indices
        terms = self.entries * profile.at[columns].get(**_TRUSTED)
        return jnp.zeros_like(profile, terms.dtype).at[rows].add(-terms, **_TRUSTED)

    def levelled(self) -> Self:
        # What a player earns against one action of a neighbour may share a constant.
        rows, columns = self.pattern.indices.astype(np.int64)
        owners = np.repeat(np.arange(len(self.sizes)), self.sizes)
        pairs, group = np.unique(owners[rows] * len(owners) + columns, return_inverse=True)
        fixed = jax.lax.stop_gradient(self.entries)
        least = jax.ops.segment_min(fixed, group, len(pairs))
        most = jax.ops.segment_max(fixed, group, len(pairs))
        return dataclasses.replace(self, entries=self.entries - jnp.clip(0, least, most)[group])


# Else XLA spends its compile time folding checks of the constant indices.
_TRUSTED: dict[str, Any] = {"mode": "promise_in_bounds", "wrap_negative_indices": False}
