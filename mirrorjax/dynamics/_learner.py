"""What continuous and discrete time share: who learns, and how scores become strategies."""

import dataclasses
from typing import final

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Int

from mirrorjax.domains import Scalar, Vector, contains
from mirrorjax.dynamics._rounding import Lost, add_compensated, only_rounding
from mirrorjax.dynamics._schedules import Setting
from mirrorjax.dynamics._status import Cause, fail
from mirrorjax.games import AbstractGame
from mirrorjax.mirrors import Geometry, Mirrors, scale_finite


@final
class Learner(eqx.Module):
    """One member's players.

    Scores stay finite. Where a steep map holds a coordinate on the boundary, its infinite score is
    kept in `pinned`, which is zero elsewhere.
    """

    game: AbstractGame
    levelled: AbstractGame  # what they learn from: a constant in the payoffs only adds rounding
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
        learner = cls(
            game, game.levelled(), mirror, geometry, temperature, discount, anchor, pinned
        )
        return learner, status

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

    def move(self, score: Vector, lost: Lost, change: Vector) -> tuple[Vector, Lost]:
        """`score + change`, recentred. Changes too small to show are kept until they add up."""
        if lost is None:
            return self.recentre(score + change), None
        shift = self.game.space.score_shift(score + change + self.pinned)
        score, lost = add_compensated(score, lost, change - shift)
        return score, lost if self.pins else jnp.where(jnp.isinf(score), 0, lost)

    def reset(self, time: Scalar, score: Vector, lost: Lost) -> tuple[Vector, Lost]:
        """The score of the strategy that `score` gives, recentred."""
        fresh = self.geometry.per_coordinate(
            lambda kernel, x: kernel.reset(x), self.cooled(time, score)
        )
        fresh = self.temperature.at(time) * jnp.where(self.pinned == 0, fresh, 0)
        centred = self.recentre(fresh)
        if lost is None:
            return centred, None
        return centred, only_rounding(score - centred + lost, jnp.abs(fresh) + jnp.abs(centred))

    def recentre(self, score: Vector) -> Vector:
        """Drop each simplex's common constant, which would grow until it ate the precision."""
        return score - self.game.space.score_shift(score + self.pinned)
