"""The games, starts and noise that a learner is tuned on."""

from collections.abc import Callable
from typing import Any, NamedTuple, final

import equinox as eqx
import jax
from jaxtyping import PRNGKeyArray

from mirrorjax._arrays import as_float
from mirrorjax.dynamics import Run, Scores
from mirrorjax.games import AbstractGame, as_game

_DRAWS = 4  # with one, the best of many checks would often be just the luckiest


class Batch(NamedTuple):
    """One draw from a family."""

    games: AbstractGame
    starts: Any
    key: PRNGKeyArray


@final
class Family:
    """Games and starts, each a fixed batch or a pure function of a key."""

    def __init__(self, games: Any, starts: Any) -> None:
        self._games, self._starts = games, starts
        self._is_sampled = callable(games) or callable(starts)
        self.draw: Callable[[PRNGKeyArray], Batch] = self._draw
        if self._is_sampled:
            self.draw = eqx.filter_jit(self._draw)
        else:
            self._starts = _as_starts(starts)

    def held_out(self, given: Any) -> "Family | None":
        """The family that the argument `held_out` stands for."""
        if given is None:
            return self if callable(self._games) else None
        if isinstance(given, tuple | list) and len(given) == 2:
            return Family(*given)
        if isinstance(given, AbstractGame) or callable(given):
            return Family(given, self._starts)
        raise ValueError(
            f"`held_out` must be games, a sampler of them, or `(games, starts)`, not {given!r:.80}."
        )

    def yardstick(self, key: PRNGKeyArray, noisy: bool) -> list[Batch]:
        """Fixed draws on which learners are compared."""
        count = _DRAWS if noisy or self._is_sampled else 1
        return [self.draw(own) for own in jax.random.split(key, count)]

    def _draw(self, key: PRNGKeyArray) -> Batch:
        game_key, start_key, noise_key = jax.random.split(key, 3)
        games = self._games(game_key) if callable(self._games) else self._games
        starts = self._starts(start_key) if callable(self._starts) else self._starts
        if isinstance(games, tuple) and callable(self._games):
            if starts is not None:
                raise ValueError("The sampler gives `(games, starts)`, so `starts` must be None.")
            games, starts = games
        return Batch(as_game(games), _as_starts(starts), noise_key)


def _as_starts(starts: Any) -> Any:
    if isinstance(starts, Run):
        raise ValueError(
            "`starts` is a run, whose scores belong to the untuned map. Give its last strategies."
        )
    return starts if starts is None or isinstance(starts, Scores) else as_float(starts, "starts")
