"""What continuous and discrete time share: who learns, and how scores become strategies."""

import dataclasses
import functools
from typing import final

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Int

from mirrorjax._arrays import Numbers
from mirrorjax.batching import leading
from mirrorjax.domains import PerPlayer, Scalar, Vector, as_profile, check_inside, contains
from mirrorjax.dynamics._schedules import Option, Setting
from mirrorjax.dynamics._status import Cause, fail
from mirrorjax.games import AbstractGame, as_game
from mirrorjax.mirrors import AbstractMirror, Geometry, Mirrors, as_given, as_mirrors


def learner_arguments(
    game: AbstractGame,
    mirror: AbstractMirror | PerPlayer,
    temperature: Option,
    discount: Option,
    magnet: Numbers | None,
) -> dict:
    """Check the arguments that `Learner.build` takes one member of."""
    game = as_game(game)
    if magnet is not None:
        magnet = as_profile(magnet, game.space, "magnet")
    return {
        "game": game,
        "mirror": as_mirrors(mirror, game.space),
        "temperature": Setting(temperature, "temperature", game.space, positive=True),
        "discount": Setting(discount, "discount", game.space),
        "magnet": None if magnet is None else leading(magnet, 1),
    }


def check_magnet(arguments: dict) -> None:
    """Raise if the magnet of `learner_arguments` is concrete and outside the domain."""
    if arguments["magnet"] is not None:
        check_inside(arguments["game"].space, arguments["magnet"].value, "magnet")


@final
class Learner(eqx.Module):
    """One member's players.

    Scores stay finite. Where a steep map holds a coordinate on the boundary, its infinite score is
    kept in `pinned`, which is zero elsewhere.
    """

    game: AbstractGame
    mirrors: Mirrors
    geometry: Geometry
    temperature: Setting
    discount: Setting
    anchor: Vector | None
    pinned: Vector
    pins: bool = eqx.field(static=True, default=False)  # until then, scores may be infinite

    @classmethod
    def build(
        cls,
        game: AbstractGame,
        mirror: Mirrors,
        temperature: Setting,
        discount: Setting,
        magnet: Vector | None,
    ) -> tuple["Learner", Int[Array, ""]]:
        """The learner, with nothing pinned, and its status."""
        geometry = Geometry(mirror, game.space)
        status = fail(jnp.int8(Cause.ok), game.marker != 0, Cause.invalid_game)
        status = fail(status, mirror.marker != 0, Cause.invalid_mirror)
        anchor = None if magnet is None else geometry.score(magnet)
        if magnet is not None and anchor is not None:
            usable = contains(jnp, game.space, magnet) & jnp.isfinite(anchor).all()
            status = fail(status, ~usable, Cause.invalid_magnet)
        pinned = jnp.zeros(sum(game.sizes), game.marker.dtype)
        return cls(game, mirror, geometry, temperature, discount, anchor, pinned), status

    def pin(self, score: Vector) -> tuple["Learner", Vector]:
        """Take over the infinite entries of `score`, and return it with zeros in their place."""
        pinned = jnp.where(jnp.isinf(score), jax.lax.stop_gradient(score), 0)
        return dataclasses.replace(self, pinned=pinned, pins=True), self.unpinned(score)

    @staticmethod
    def unpinned(score: Vector) -> Vector:
        """`score`, with zeros for its infinite entries."""
        return jnp.where(jnp.isinf(score), 0, score)

    def cooled(self, time: Scalar, score: Vector) -> Vector:
        """The argument of the choice map."""
        coolness = 1 / self.temperature.at(time)
        return score * coolness + self.pinned if self.pins else scale_finite(score, coolness)

    def strategy(self, time: Scalar, score: Vector) -> Vector:
        """`Q(x / temperature)`."""
        return self.geometry.choice(self.cooled(time, score))

    def signal(self, time: Scalar, score: Vector, gradient: Vector) -> Vector:
        """`F + discount (x - score of the magnet)`, given `F` or an estimate of it."""
        if not self.pins:
            score = self.unpinned(score)
        if self.anchor is not None:
            score = score - self.temperature.at(time) * self.anchor
        return jnp.where(self.pinned == 0, gradient + self.discount.at(time) * score, 0)

    def recentre(self, score: Vector) -> Vector:
        """Drop each simplex's common constant, which would otherwise grow until it ate the precision."""
        return score - self.geometry.score_shift(score + self.pinned)


def scale_finite(score: Vector, factor: Array) -> Vector:
    """`score * factor`, for a positive factor whose derivative must not meet an infinite score."""
    return jnp.where(jnp.isinf(score), score, Learner.unpinned(score) * factor)


@final
class State:
    """One member at one time, as records, predicates and noise functions see it."""

    def __init__(self, learner: Learner, time: Scalar, score: Vector) -> None:
        self._learner, self._score = learner, score
        self.time = time
        self.game = learner.game

    @functools.cached_property
    def strategy(self) -> Vector:
        """The flat strategy profile."""
        return self._learner.strategy(self.time, self._score)

    @property
    def score(self) -> Vector:
        """The flat score profile; on a simplex, up to a constant for each player."""
        return self._score + self._learner.pinned

    @property
    def mirror(self) -> AbstractMirror | PerPlayer:
        """The mirror map, or one for each player."""
        return as_given(self._learner.mirrors)

    @functools.cached_property
    def gradient(self) -> Vector:
        """The pseudogradient at `strategy`."""
        return self.game.operator(self.strategy)
