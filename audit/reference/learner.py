"""What `flow` and `play` share: the choice of strategies, the signal, starts and records."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from audit.reference.domains import Domain, Simplex
from audit.reference.first_times import FirstTime
from audit.reference.games import Game
from audit.reference.schedules import PerPlayer, Schedule


class Refusal(Exception):
    """The manual refuses this call."""


@dataclass
class Scores:
    scores: ndarray


class Record(NamedTuple):
    value: ndarray
    magnitude: Any = 0.0  # of the terms that it is made of


@dataclass
class Run:
    """The records at each time, as far as the reference got."""

    shifted: bool  # whether a constant in a player's scores means nothing
    records: list[dict[str, Record]] = field(default_factory=list)
    steps: list[float] = field(default_factory=list)  # the most that the package may need for each
    jumped: list[bool] = field(default_factory=list)  # whether the pseudogradient has, by each


class Learner:
    """Scores are kept finite. Those that a start on the boundary makes infinite are in `face`."""

    def __init__(
        self,
        game: Game,
        mirror: Any,
        start: ndarray | Scores | None,
        temperature: Any = 1.0,
        discount: Any = 0.0,
        magnet: ndarray | None = None,
        first: FirstTime | None = None,
    ) -> None:
        self.game, self.first = game, first
        self.mirrors = (
            mirror.values if isinstance(mirror, PerPlayer) else [mirror] * len(game.sizes)
        )
        self.temperature = Schedule(temperature, game.sizes)
        self.discount = Schedule(discount, game.sizes)
        self.magnet = 0.0 if magnet is None else self._mapped("score", magnet)
        if start is None:
            x = np.zeros(sum(game.sizes))
        else:
            x = start.scores if isinstance(start, Scores) else self.score(start, 0)
        self.face, self.start = np.where(np.isinf(x), x, 0), np.where(np.isinf(x), 0, x)

    def empty_run(self) -> Run:
        return Run(isinstance(self.game.domains[0], Simplex))

    def choice(self, x: ndarray, time: float, piece: float | None = None) -> ndarray:
        return self._mapped("choice", x / self.temperature(time, piece) + self.face)

    def score(self, y: ndarray, time: float) -> ndarray:
        return self.temperature(time) * self._mapped("score", y)

    def pull(self, x: ndarray, time: float, piece: float | None = None) -> ndarray:
        """The signal less the pseudogradient."""
        pull = self.discount(time, piece) * (x - self.temperature(time, piece) * self.magnet)
        return np.where(self.face == 0, pull, 0)

    def shifted(self, x: ndarray) -> ndarray:
        """The same scores, with a player's largest at 0 on a simplex."""
        return np.where(self.face == 0, self.game.each(shift, x + self.face), 0)

    def records(self, x: ndarray, time: float) -> dict[str, Record]:
        game, y = self.game, self.choice(x, time)
        costs, magnitude = game.costs(y), self.cost_magnitude(y)
        records = {
            "strategies": Record(y, 1.0),
            "scores": Record(self.shifted(x) + self.face, self.temperature(time)),
            "played": Record(y, 1.0),
            "costs": Record(costs, magnitude + abs(costs).max()),
            "residual": Record(game.residual(y), magnitude + abs(y).max(-1, keepdims=True)),
        }
        if game.domains[0].bounded:
            records["gap"] = Record(game.gap(y), magnitude)
        return records

    def summaries(
        self, average: ndarray, paid: ndarray, gradients: ndarray, time: float
    ) -> dict[str, Record]:
        """Records of the whole past, from the sums of `F(played) * played` and of `F(played)`."""
        records, magnitude = {"average": Record(average, 1.0)}, self.cost_magnitude(average)
        if self.game.domains[0].bounded:
            records["average_gap"] = Record(self.game.gap(average), magnitude)
            records["regret"] = Record(self.game.regret(paid, gradients), time * magnitude)
        if self.first:
            records["first"] = Record(self.first.until(time), 1.0)
        return records

    def cost_magnitude(self, y: ndarray) -> ndarray:
        return (self.game.magnitude(y) * (1 + abs(y))).max(-1, keepdims=True)

    def _mapped(self, method: str, x: ndarray) -> ndarray:
        players = zip(self.mirrors, self.game.domains, self.game.players, strict=True)
        parts = [getattr(mirror, method)(x[:, own], domain) for mirror, domain, own in players]
        return np.concatenate(parts, -1)


def shift(domain: Domain, x: ndarray) -> ndarray:
    return x - x.max(-1, keepdims=True) if isinstance(domain, Simplex) else x
