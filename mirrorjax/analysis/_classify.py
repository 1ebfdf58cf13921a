"""What kind of point a profile is."""

from typing import Any, final

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, Bool

from mirrorjax._arrays import Numbers, is_traced, promoted
from mirrorjax.analysis._deviations import find_deviation
from mirrorjax.analysis._face import as_point, as_tolerance, find_face, tolerance
from mirrorjax.analysis._wording import name_cases, tally
from mirrorjax.batching import evaluate
from mirrorjax.domains import Scalar, Vector, contains
from mirrorjax.games import AbstractGame, as_game


@final
class Classification(eqx.Module):
    """The result of `classify`. All four are false for an invalid game or profile.

    Attributes:
        nash: No player gains by a small move or, where costs may not be convex, by any that a
            search finds.
        strict: Every move costs its player something at first order. In a finite game, each plays
            its only best reply; an equilibrium inside a continuous domain is never strict.
        pure: No player on a simplex uses more than one action.
        mixed: Some player does.
    """

    nash: Bool[Array, "*batch"]
    strict: Bool[Array, "*batch"]
    pure: Bool[Array, "*batch"]
    mixed: Bool[Array, "*batch"]

    @property
    def verdict(self) -> Any:
        """In words: strict Nash, pure Nash, mixed Nash, not Nash or invalid."""
        cases = {
            "strict Nash": self.strict,
            "pure Nash": self.nash & self.pure,
            "mixed Nash": self.nash,
            "not Nash": self.pure | self.mixed,
        }
        return name_cases(cases, "invalid")

    def __repr__(self) -> str:
        return f"Classification({self.nash.shape if is_traced(self) else tally(self.verdict)})"


def classify(game: AbstractGame, profile: Numbers, *, tol: Numbers | None = None) -> Classification:
    """Whether `profile` is a Nash equilibrium, strict, pure or mixed.

    Scaling or shifting a player's payoffs changes nothing. Where costs are not known to be convex,
    each player's domain is also searched for a better reply.

    Args:
        game: A game, or a batch.
        profile: Strategies `(..., n)`.
        tol: The share by which each entry may be off: by default 1.5e-8 in float64 and 3.5e-4 in
            float32. Raise it for the end of a run.

    Returns:
        A `Classification`, with one verdict for each member.

    >>> import mirrorjax as mj
    >>> classify(mj.games.battle_of_the_sexes(), [0.6, 0.4, 0.4, 0.6])
    Classification(mixed Nash)
    """
    point = as_point(profile, as_game(game).space, "profile")
    return evaluate(_on_member, game=game, profile=point, tol=as_tolerance(tol))


def _on_member(game: AbstractGame, profile: Vector, tol: Scalar | None) -> Classification:
    game, profile = promoted((game, profile))
    face = find_face(game, profile, tol)
    valid = (game.marker == 0) & contains(jnp, game.space, profile)
    nash = valid & face.stationary.all()
    nash &= ~find_deviation(game, face.profile, tolerance(tol, profile), nash).gains
    mixing = game.space.per_player(
        lambda domain, used: (used.sum() > 1) & bool(domain.equalities), ~face.near
    ).any()
    strict = nash & ((face.margin > 0).sum() == game.space.dimension)
    return Classification(nash, strict, valid & ~mixing, valid & mixing)
