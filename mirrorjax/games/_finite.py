"""Finite games, built from payoffs and played in mixed strategies."""

import dataclasses
from collections.abc import Sequence
from typing import Any, ClassVar, Self, final

import equinox as eqx
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from mirrorjax._arrays import Numbers, as_float, check_axes, require_finite
from mirrorjax._linalg import matmul
from mirrorjax.batching import assemble, leading
from mirrorjax.domains import Simplex, Space, Vector, as_space
from mirrorjax.games._base import AbstractGame

Names = Sequence[str] | None


def normal_form(
    *payoffs: Numbers, players: Names = None, actions: Sequence[Names] | None = None
) -> AbstractGame:
    """The finite game with one payoff tensor for each of N players, each indexed `[a_1, ..., a_N]`.

    Further leading axes are batch axes. `players` and `actions` are optional names.
    """
    if not payoffs:
        raise ValueError("`normal_form` needs one payoff tensor for each player.")
    count = len(payoffs)
    tensors = {f"payoffs[{i}]": as_float(x, f"payoffs[{i}]") for i, x in enumerate(payoffs)}
    first = tensors["payoffs[0]"]
    check_axes(
        first, "payoffs[0]", *[None] * count, meaning=f"one axis for each of the {count} players"
    )
    sizes = first.shape[-count:]
    for name, tensor in tensors.items():
        check_axes(
            tensor, name, *sizes, meaning=f"{sizes} like the first: all are indexed [a_1, ..., a_N]"
        )
    marker, space, *arrays = assemble(
        *(require_finite(tensor, name, count) for name, tensor in tensors.items()),
        space=as_space([Simplex(size) for size in sizes]),
        **{name: leading(tensor, count) for name, tensor in tensors.items()},
    )
    return NormalFormGame(
        marker=marker, space=space, tensors=tuple(arrays), labels=Labels(sizes, players, actions)
    )


def zero_sum(
    payoffs: Numbers, *, players: Names = None, actions: Sequence[Names] | None = None
) -> AbstractGame:
    """The game in which the column player pays the row player `payoffs[row, column]`."""
    matrix = as_float(payoffs, "payoffs")
    check_axes(matrix, "payoffs", None, None, meaning="(rows, columns)")
    sizes = matrix.shape[-2:]
    return ZeroSumGame(**_from_matrix(matrix, sizes), labels=Labels(sizes, players, actions))


def symmetric(payoffs: Numbers, *, actions: Names = None) -> AbstractGame:
    """One population playing itself: action `a` earns `(payoffs @ y)[a]`."""
    matrix = as_float(payoffs, "payoffs")
    size = matrix.shape[-1] if matrix.ndim else None
    check_axes(matrix, "payoffs", size, size, meaning="a square (actions, actions)")
    sizes = matrix.shape[-1:]
    return SymmetricGame(
        **_from_matrix(matrix, sizes),
        labels=Labels(sizes, None, None if actions is None else [actions]),
    )


def _from_matrix(matrix: Array, sizes: tuple[int, ...]) -> dict[str, Any]:
    space = as_space([Simplex(size) for size in sizes])
    parts = assemble(require_finite(matrix, "payoffs", 2), space=space, payoffs=leading(matrix, 2))
    return dict(zip(("marker", "space", "matrix"), parts, strict=True))


class Labels(eqx.Module):
    """The names of a finite game's players and actions, where known."""

    players: tuple[str, ...] | None = eqx.field(static=True)
    actions: tuple[tuple[str, ...] | None, ...] | None = eqx.field(static=True)

    def __init__(
        self, sizes: Sequence[int], players: Names, actions: Sequence[Names] | None
    ) -> None:
        if actions is not None and len(actions) != len(sizes):
            raise ValueError(
                f"`actions` must hold one list of names for each of the {len(sizes)} players."
            )
        self.players = _names(players, len(sizes), "players")
        self.actions = (
            None
            if actions is None
            else tuple(_names(x, n, "actions") for x, n in zip(actions, sizes, strict=True))
        )


def _names(names: Names, count: int, argument: str) -> tuple[str, ...] | None:
    if names is not None and (isinstance(names, str) or len(names) != count):
        raise ValueError(f"`{argument}` must list {count} names, not {names!r:.80}.")
    return None if names is None else tuple(map(str, names))


class AbstractFiniteGame(AbstractGame):
    """A game whose costs are linear in each player's own strategy."""

    labels: eqx.AbstractVar[Labels]

    plays_itself: ClassVar[bool] = False
    """Whether a player is a population, whose opponents are drawn from its own strategy."""

    def unilateral_costs(self, own: Vector, profile: Vector) -> Float[Array, " N"]:
        return self.space.per_player(lambda _, part: part.sum(), own * self.operator(profile))

    @property
    def tables(self) -> tuple[Array, ...] | None:
        """Each player's payoffs `[..., a_1, ..., a_N]`, or None if they are not held that way."""
        return None

    @property
    def player_names(self) -> tuple[str, ...] | None:
        return self.labels.players

    @property
    def action_names(self) -> tuple[tuple[str, ...] | None, ...] | None:
        return self.labels.actions


@final
class NormalFormGame(AbstractFiniteGame):
    """Built by `normal_form`."""

    marker: Array
    space: Space
    tensors: tuple[Array, ...]
    labels: Labels

    @property
    def tables(self) -> tuple[Array, ...]:
        return self.tensors

    def operator(self, profile: Vector) -> Vector:
        strategies, gradients = self.split(profile), []
        for player, tensor in enumerate(self.tensors):
            for strategy in reversed(strategies[player + 1 :]):
                tensor = matmul(tensor, strategy)
            for strategy in reversed(strategies[:player]):
                tensor = matmul(strategy, tensor)
            gradients.append(-tensor)
        return jnp.concatenate(gradients)

    def levelled(self) -> Self:
        tensors = tuple(_levelled(x, player) for player, x in enumerate(self.tensors))
        return dataclasses.replace(self, tensors=tensors)


@final
class ZeroSumGame(AbstractFiniteGame):
    """Built by `zero_sum`."""

    marker: Array
    space: Space
    matrix: Array
    labels: Labels

    @property
    def tables(self) -> tuple[Array, ...]:
        return self.matrix, -self.matrix

    def operator(self, profile: Vector) -> Vector:
        row, column = self.split(profile)
        return jnp.concatenate([-matmul(self.matrix, column), matmul(row, self.matrix)])

    def levelled(self) -> Self:
        return dataclasses.replace(self, matrix=_levelled(self.matrix, (0, 1)))


@final
class SymmetricGame(AbstractFiniteGame):
    """Built by `symmetric`."""

    marker: Array
    space: Space
    matrix: Array
    labels: Labels

    plays_itself: ClassVar[bool] = True

    @property
    def tables(self) -> tuple[Array, ...]:
        """Those of two members of the population."""
        return self.matrix, self.matrix.mT

    def operator(self, profile: Vector) -> Vector:
        return -matmul(self.matrix, profile)

    def levelled(self) -> Self:
        return dataclasses.replace(self, matrix=_levelled(self.matrix, 0))


def _levelled(payoffs: Array, axes: int | tuple[int, ...]) -> Array:
    """`payoffs`, less the largest constant along `axes` that makes none of them larger."""
    fixed = lax.stop_gradient(payoffs)
    return payoffs - jnp.clip(0, fixed.min(axes, keepdims=True), fixed.max(axes, keepdims=True))
