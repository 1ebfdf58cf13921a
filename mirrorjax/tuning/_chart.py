"""The learners that tuning can reach, as points of one unconstrained vector space."""

from collections.abc import Callable, Sequence
from typing import Any, final

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree
from jax.tree_util import KeyPath, keystr
from jaxtyping import Array, Float, PyTree

from mirrorjax._arrays import cast_floats
from mirrorjax.domains import PerPlayer, Players, Space
from mirrorjax.mirrors import AbstractMirror, Mirrors, as_given, as_mirrors, growth

Point = Float[Array, " coordinates"]
Settings = dict[str, Any]
"""The `mirror`, and the options that can be learned."""


@final
class Chart:
    """Settings near the given ones, which lie at zero. Every point gives valid settings.

    Attributes:
        free: 1 for the coordinates that are learned, and 0 for the rest.
    """

    def __init__(self, given: Settings, learn: Sequence[str], space: Space, dtype: Any) -> None:
        self._given, self._space, self._dtype = cast_floats(given, dtype), space, dtype
        self._centre = self._stacked(self._given)
        zeros, self._unravel = ravel_pytree(eqx.filter(self._centre, eqx.is_inexact_array))
        self.origin = jnp.zeros_like(zeros)
        _check_names(learn, self._given)
        self.free = self._flat(
            _fill(self._given, lambda path: any(_covers(name, path) for name in learn))
        )

    def at(self, point: Point) -> Settings:
        """The settings at `point`, with the maps of alike players stacked."""
        moves = self._unravel(point)
        return {
            name: (_moved_mirrors if name == "mirror" else _moved_option)(value, moves[name])
            for name, value in self._centre.items()
        }

    def as_given(self, point: Point) -> Settings:
        """The settings at `point`, in the form in which users give them."""
        settings = eqx.filter_jit(self.at)(point)
        return settings | {"mirror": as_given(settings["mirror"])}

    def scaling(self, option: str) -> Point:
        """The move that multiplies an option by e."""
        return self._flat(
            _fill(self._given, lambda path: _covers(option, path) and _is_scale(path[1:]))
        )

    def dilation(self) -> Point | None:
        """The move that multiplies every map by e, or None if no learned move does."""
        mirror = self._given["mirror"]
        moves = [x.dilation() for x in (mirror if isinstance(mirror, PerPlayer) else [mirror])]
        if any(move is None for move in moves):
            return None
        each = PerPlayer(*moves) if isinstance(mirror, PerPlayer) else moves[0]
        move = self._flat(_fill(self._given, lambda _: False) | {"mirror": each})
        return move if self.is_learned(move) else None

    def is_learned(self, move: Point) -> bool:
        """Whether `move` changes nothing that is frozen."""
        return np.array_equal(move * self.free, move)

    def _stacked(self, settings: Settings) -> Settings:
        return settings | {"mirror": as_mirrors(settings["mirror"], self._space)}

    def _flat(self, moves: Settings) -> Point:
        numbers = eqx.filter(self._stacked(moves), eqx.is_inexact_array)
        return ravel_pytree(numbers)[0].astype(self._dtype)


def _moved_mirrors(mirrors: Mirrors, move: Any) -> Mirrors:
    if isinstance(mirrors, AbstractMirror):
        return mirrors.moved(move)
    assert isinstance(mirrors, Players)
    blocks = tuple(
        eqx.filter_vmap(type(block).moved)(block, own)
        for block, own in zip(mirrors.blocks, move.blocks, strict=True)
    )
    marker = sum(block.marker.sum() for block in blocks)
    return eqx.tree_at(lambda x: (x.marker, x.blocks), mirrors, (marker, blocks))


def _moved_option(option: PyTree, move: PyTree) -> PyTree:
    def moved(path: KeyPath, value: Any, move: Array | None) -> Any:
        if move is None or _is_timing(path):
            return value
        return value * growth(move) if _is_scale(path) else value + move

    return jax.tree.map_with_path(moved, option, move)


def _is_scale(path: KeyPath) -> bool:
    """Whether a number in an option multiplies it: a constant, a `scale` or a piece's value."""
    return set(_fields(path)) <= {"scale"}


def _is_timing(path: KeyPath) -> bool:
    """Whether a number in an option says when a `Piecewise` jumps, which rounds cannot feel."""
    return not {"times", "period"}.isdisjoint(_fields(path))


def _fields(path: KeyPath) -> list[str]:
    """The attributes on the way, but for the `values` of a `PerPlayer` or a `Piecewise`."""
    return [name for key in path if (name := getattr(key, "name", "values")) != "values"]


def _fill(settings: Settings, chosen: Callable[[Any], bool]) -> Settings:
    """`settings` with ones for the numbers whose path is `chosen`, and zeros for the others."""

    def fill(path: KeyPath, leaf: Any) -> Any:
        if not eqx.is_inexact_array(leaf):
            return leaf
        return np.full(leaf.shape, _is_number(path, leaf) and chosen(path), leaf.dtype)

    return jax.tree.map_with_path(fill, settings)


def _is_number(path: KeyPath, leaf: Any) -> bool:
    is_fixed = "marker" in _fields(path) or (not _covers("mirror", path) and _is_timing(path))
    return eqx.is_inexact_array(leaf) and not is_fixed


def _name(path: KeyPath) -> str:
    """As in `mirror.0.q`, for the `q` of the first player's map."""
    return keystr(path, simple=True, separator=".").replace(".values.", ".")


def _covers(name: str, path: KeyPath) -> bool:
    """Whether `name` begins that of the number at `path`, with or without its player."""
    own = _name(path).split(".")
    anyone = [part for part in own if not part.isdigit()]
    parts = name.split(".")
    return parts in (own[: len(parts)], anyone[: len(parts)])


def _check_names(learn: Sequence[str], given: Settings) -> None:
    numbers = {
        path: leaf for path, leaf in jax.tree.leaves_with_path(given) if _is_number(path, leaf)
    }
    for name in learn:
        # A map without numbers, such as Entropy, leaves the step size to learn.
        if name != "mirror" and not any(_covers(name, path) for path in numbers):
            known = ", ".join(_name(path) for path in list(numbers)[:12])
            raise ValueError(
                f"`learn` names {name!r}, but the numbers here are {known}. To learn a `discount` "
                "or `temperature`, also give the value to start from."
            )
    learned = {path: x for path, x in numbers.items() if any(_covers(n, path) for n in learn)}
    if not learned:
        raise ValueError(
            f"There is nothing to learn in {list(learn)}. Give a map with numbers, such as "
            "`mj.Quadratic(jnp.eye(n))` for Euclidean, or `mj.Tsallis(1.0)` for Entropy."
        )
    for path, value in learned.items():
        # Pieces of zero stay so.
        if not _covers("mirror", path) and _is_scale(path[1:]) and not np.any(value > 0):
            raise ValueError(
                f"`{_name(path)}` is learned through its logarithm, so it must start above 0."
            )
