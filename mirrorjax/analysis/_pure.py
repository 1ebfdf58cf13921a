"""All the pure equilibria of a finite game."""

import math
from collections.abc import Iterator
from typing import Any, final

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from mirrorjax._arrays import common_float, is_traced, promoted
from mirrorjax.analysis._face import ROUNDING
from mirrorjax.analysis._wording import brief
from mirrorjax.batching import evaluate
from mirrorjax.domains import AbstractDomain, Vector
from mirrorjax.games import AbstractFiniteGame, AbstractGame, as_game

_MOST_PROFILES = 2**24  # of a game that has no table of payoffs
_CHUNK = 1024


@final
class PureEquilibria(eqx.Module):
    """The result of `pure_equilibria`. For one game, it acts as the array `profiles`.

    Attributes:
        nash: Whether each pure profile `[..., a_1, ..., a_N]` is an equilibrium.
        strict: Whether it is a strict one.
        count: The number of equilibria; -1 for an invalid game.
    """

    nash: Bool[Array, "..."]
    strict: Bool[Array, "..."]
    count: Int[Array, "*batch"]

    @property
    def actions(self) -> Int[np.ndarray, "count N"]:
        """Each player's action in each equilibrium of one game."""
        if self.count.ndim:
            raise ValueError(
                "The games of a batch differ in their number of equilibria. Use `nash`, `strict` "
                "and `count`, or index the batch first."
            )
        return np.argwhere(np.asarray(self.nash))

    @property
    def profiles(self) -> Float[Array, "count n"]:
        """The equilibria of one game, as flat profiles."""
        players = zip(self.actions.T, self.nash.shape, strict=True)
        parts = [actions[:, None] == np.arange(size) for actions, size in players]
        return jnp.asarray(np.concatenate(parts, axis=1).astype(float))

    def __getitem__(self, index: Any) -> Any:
        """Members of a batch, or profiles of one game."""
        if self.count.ndim:
            index = np.arange(self.count.size).reshape(self.count.shape)[index]
            return jax.tree.map(lambda x: x.reshape(-1, *x.shape[self.count.ndim :])[index], self)
        return self.profiles[index]

    def __len__(self) -> int:
        return len(self.actions)

    def __iter__(self) -> Iterator[Array]:
        return iter(self.profiles)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.profiles, dtype)

    def __repr__(self) -> str:
        if is_traced(self):
            return f"PureEquilibria({self.count.shape})"
        if self.count.ndim:
            return f"PureEquilibria(count={brief(self.count)})"
        listed = [str(tuple(actions)) for actions in self.actions[:6].tolist()]
        found = ", ".join(listed + ["..."] * (len(self) > 6))
        strict = f", {np.sum(self.strict):,} strict: {found}" if listed else ""
        return f"PureEquilibria({int(self.count):,}{strict})"


def pure_equilibria(game: AbstractGame) -> PureEquilibria:
    """Every pure Nash equilibrium of a finite game; for one population, every symmetric one.

    A game without a table of payoffs, such as a polymatrix game, may have up to 2^24 pure profiles.

    >>> import mirrorjax as mj
    >>> pure_equilibria(mj.games.hawk_dove())
    PureEquilibria(2, 2 strict: (0, 1), (1, 0))
    """
    if not isinstance(game := as_game(game), AbstractFiniteGame):
        raise ValueError(
            f"`pure_equilibria` needs a finite game, not {game!r}. Use `mj.equilibrium`."
        )
    if math.prod(game.sizes) > _MOST_PROFILES and game.tables is None:
        raise ValueError(
            f"`pure_equilibria` tries every profile, up to {_MOST_PROFILES:,}, and {game!r} has "
            "more. `mj.analysis.basins` finds the strict ones that learning reaches."
        )
    return evaluate(_on_member, game=game)


def _on_member(game: AbstractFiniteGame) -> PureEquilibria:
    if (tables := game.tables) is not None and not game.plays_itself:
        nash, strict = _from_tables(tables)
    else:
        nash, strict = _from_operator(promoted(game))
    valid = game.marker == 0
    return PureEquilibria(nash & valid, strict & valid, jnp.where(valid, nash.sum(), -1))


def _from_tables(tensors: tuple[Array, ...]) -> tuple[Array, Array]:
    nash = unique = jnp.asarray(True)
    for player, tensor in enumerate(tensors):
        best = tensor == tensor.max(player, keepdims=True)
        nash, unique = nash & best, unique & (best.sum(player, keepdims=True) == 1)
    return nash, nash & unique


def _from_operator(game: AbstractFiniteGame) -> tuple[Array, Array]:
    sizes, dtype = np.array(game.sizes, np.int32), common_float(game)
    strides = np.repeat(sizes.prod() // np.cumprod(sizes), sizes).astype(np.int32)
    action = np.concatenate([np.arange(size, dtype=np.int32) for size in sizes])

    weights = np.random.default_rng(0).normal(size=len(action)).astype(dtype)

    def best_replies(_: AbstractDomain, costs: Vector, rounding: Vector) -> Bool[Array, " n"]:
        return costs - rounding <= (costs + rounding).min()

    def judge(number: Array) -> tuple[Array, Array]:
        taken = number // strides % np.repeat(sizes, sizes) == action
        # These costs are sums, so a tie may be broken by the rounding of their terms.
        costs, terms = jax.jvp(game.operator, (taken.astype(dtype),), (taken * weights,))
        rounding = ROUNDING / 2 * jnp.finfo(dtype).eps * (jnp.abs(costs) + jnp.abs(terms))
        best = game.space.per_coordinate(best_replies, costs, rounding)
        return (best | ~taken).all(), (best == taken).all()

    numbers = jnp.arange(sizes.prod(), dtype=jnp.int32)
    nash, strict = jax.lax.map(judge, numbers, batch_size=min(_CHUNK, len(numbers)))
    return nash.reshape(game.sizes), strict.reshape(game.sizes)
