"""What every game provides."""

import abc
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from mirrorjax._arrays import Numbers, common_float, promoted
from mirrorjax.batching import (
    AbstractBatched,
    Leading,
    batch_shape,
    evaluate,
    leading,
    member_keys,
    void_if_invalid,
)
from mirrorjax.domains import AbstractDomain, Scalar, Space, Vector, as_profile


class AbstractGame(AbstractBatched):
    """Players who each minimise a cost over their own domain.

    A profile is one flat array `(..., n)`, players in order. Leading axes broadcast with the game's
    `batch_shape`. A new family defines `unilateral_costs` for one member, and gets the rest.
    """

    space: eqx.AbstractVar[Space]

    has_costs: ClassVar[bool] = True
    """False if it is known only by its pseudogradient."""

    @abc.abstractmethod
    def unilateral_costs(self, own: Vector, profile: Vector) -> Float[Array, " N"]:
        """Each player's cost if it alone moves from `profile` to its part of `own`.

        One member only.
        """

    def operator(self, profile: Vector) -> Vector:
        """The pseudogradient of one member."""
        return jax.grad(lambda own: self.unilateral_costs(own, profile).sum())(profile)

    def levelled(self) -> Self:
        """One member with the same best replies, less any constant that only adds rounding."""
        return self

    @property
    def sizes(self) -> tuple[int, ...]:
        """Each player's number of coordinates."""
        return self.space.layout.sizes

    @property
    def domains(self) -> tuple[AbstractDomain, ...]:
        """Each player's domain."""
        return self.space.unstack()

    @property
    def player_names(self) -> tuple[str, ...] | None:
        """The players' names, if known."""
        return None

    @property
    def action_names(self) -> tuple[tuple[str, ...] | None, ...] | None:
        """For each player, the names of its actions, if known."""
        return None

    def costs(self, y: Numbers) -> Float[Array, "... N"]:
        """Each player's cost."""
        return self._evaluate(own_costs, y)

    def payoffs(self, y: Numbers) -> Float[Array, "... N"]:
        """Each player's payoff: minus its cost."""
        return -self.costs(y)

    def pseudogradient(self, y: Numbers) -> Float[Array, "... n"]:
        """`F(y)`: the gradient of each player's cost in its own strategy."""
        return self._evaluate(type(self).operator, y)

    def gap(self, y: Numbers) -> Float[Array, "..."]:
        """`max <F(y), y - z>` over all profiles `z`; NashConv in a finite game.

        Needs bounded domains.
        """
        return self._evaluate(_levelled_gap, y)

    def residual(self, y: Numbers) -> Float[Array, "..."]:
        """`|y - projection(y - F(y))|`, which is zero exactly at an equilibrium."""
        return self._evaluate(_levelled_residual, y)

    def sample(self, key: PRNGKeyArray, shape: int | Sequence[int] = ()) -> Float[Array, "... n"]:
        """Random interior profiles: uniform on bounded domains, else normal or exponential.

        `shape` broadcasts with the game's `batch_shape`, and with the shape of an array of keys.
        """
        shape = tuple(np.atleast_1d(shape).astype(int).tolist())
        blank = Leading(np.empty((*shape, 0), bool), len(shape))
        keys = member_keys(key, game=self, shape=blank)
        return evaluate(_sample, space=self.space, key=keys, shape=blank, dtype=common_float(self))

    def split(self, y: Numbers) -> tuple[Any, ...]:
        """One array for each player, or a module where its domain is `Parameters`."""
        return self.space.unflatten(as_profile(y, self.space, "y"))

    def join(self, *parts: Any) -> Float[Array, "... n"]:
        """The flat profile of one array for each player. Their leading axes broadcast."""
        if len(parts) != len(self.sizes):
            raise ValueError(
                f"`join` needs one array for each of the {len(self.sizes)} players, not "
                f"{len(parts)}."
            )
        arrays = {
            f"parts[{i}]": block.flatten(part, f"parts[{i}]")
            for i, (block, part) in enumerate(zip(self._blocks(), parts, strict=True))
        }
        batch = batch_shape(**{name: leading(array, 1) for name, array in arrays.items()})
        return jnp.concatenate(
            [jnp.broadcast_to(x, (*batch, x.shape[-1])) for x in arrays.values()], axis=-1
        )

    def __repr__(self) -> str:
        sizes = (
            self.sizes
            if len(self.sizes) <= 8
            else f"{sum(self.sizes)} in {len(self.sizes)} players"
        )
        batch = f", batch_shape={self.batch_shape}" if self.batch_shape else ""
        return f"{type(self).__name__}(sizes={sizes}{batch})"

    def _blocks(self) -> list[AbstractDomain]:
        return [self.space.blocks[group] for group, _ in self.space.layout.places]

    def _evaluate(self, formula: Callable[[Any, Vector], Array], y: Numbers) -> Array:
        return evaluate(
            _on_member, formula=formula, game=self, y=leading(as_profile(y, self.space, "y"), 1)
        )


def as_game(game: Any) -> AbstractGame:
    """Check the `game` argument."""
    if not isinstance(game, AbstractGame):
        raise ValueError(
            f"`game` must be a game, such as `mj.games.zero_sum(payoffs)`, not {game!r:.80}."
        )
    return game


def own_costs(game: AbstractGame, profile: Vector) -> Float[Array, " N"]:
    """Each player's cost, for one member."""
    return game.unilateral_costs(profile, profile)


def gap(game: AbstractGame, profile: Vector) -> Scalar:
    """The gap of one member."""

    def own_gap(domain: AbstractDomain, gradient: Vector, strategy: Vector) -> Scalar:
        # A constant in the payoffs would otherwise multiply the rounding in the strategy's sum.
        gain = -gradient - domain.score_shift(-gradient)
        return domain.support(gain) - (gain * strategy).sum()

    return game.space.per_player(own_gap, game.operator(profile), profile).sum()


def residual(game: AbstractGame, profile: Vector) -> Scalar:
    """The norm of the natural map of one member."""
    return jnp.linalg.norm(profile - game.space.project(profile - game.operator(profile)))


def _levelled_gap(game: AbstractGame, profile: Vector) -> Scalar:
    return gap(game.levelled(), profile)


def _levelled_residual(game: AbstractGame, profile: Vector) -> Scalar:
    return residual(game.levelled(), profile)


def _on_member(
    formula: Callable[[AbstractGame, Vector], Array], game: AbstractGame, y: Vector
) -> Array:
    game, y = promoted((game, y))
    return void_if_invalid(formula(game, y), game.marker)


def _sample(space: Space, key: PRNGKeyArray, shape: Array, dtype: Any) -> Vector:
    keys = jax.random.split(key, len(space.layout.sizes))
    blocks = list(zip(space.blocks, space.layout.by_group(keys), strict=True))
    return space.layout.per_coordinate(
        lambda own: own[0].sample(own[1], dtype).astype(dtype), blocks
    )
