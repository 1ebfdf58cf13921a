"""Estimates of the pseudogradient, from random draws that are given."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from audit.reference.schedules import Schedule


class Query(NamedTuple):
    game: Any
    strategy: ndarray
    round: int
    turn: int
    chance: Any  # the actions drawn, standard normal numbers, or directions


class Exact:
    samples = False  # whether it draws actions

    def played(self, query: Query) -> ndarray:
        return query.strategy

    def estimate(self, query: Query) -> ndarray:
        return query.game.pseudogradient(query.strategy)

    def magnitude(self, query: Query) -> ndarray:
        """The size of the terms that make up the estimate, which sets its rounding."""
        return query.game.magnitude(query.strategy)


@dataclass
class OnePoint(Exact):
    """On `Reals` only."""

    radius: Any

    def played(self, query: Query) -> ndarray:
        return query.strategy + _at(self.radius, query) * query.chance

    def estimate(self, query: Query) -> ndarray:
        sizes = query.game.sizes
        costs = np.repeat(sizes * query.game.costs(self.played(query)), sizes, axis=1)
        return costs * query.chance / _at(self.radius, query)

    def magnitude(self, query: Query) -> ndarray:
        terms = query.game.magnitude(self.played(query)) * abs(self.played(query))
        return terms.sum(-1, keepdims=True) * max(query.game.sizes) / _at(self.radius, query)


@dataclass
class Noisy(Exact):
    sigma: Any
    bias: Any

    def estimate(self, query: Query) -> ndarray:
        noise = _at(self.sigma, query) * query.chance
        return super().estimate(query) + _at(self.bias, query) + noise


class PureActions(Exact):
    samples = True

    def estimate(self, query: Query) -> ndarray:
        return query.game.pseudogradient(_pure(query))


@dataclass
class Bandit(PureActions):
    exploration: Any = 0.0
    baseline: Any = 0.0

    def played(self, query: Query) -> ndarray:
        share, sizes = _at(self.exploration, query), query.game.sizes
        return (1 - share) * query.strategy + share / np.repeat(sizes, sizes)

    def estimate(self, query: Query) -> ndarray:
        offset = np.repeat(query.game.offset, query.game.sizes, axis=1)
        costs = super().estimate(query) + (_at(self.baseline, query) - offset)
        return np.where(_pure(query), costs / self.played(query), 0)


@dataclass
class Delayed(Exact):
    oracle: Exact
    delay: int
    said: dict[tuple[int, int], ndarray] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.samples = self.oracle.samples

    def played(self, query: Query) -> ndarray:
        return self.oracle.played(query)

    def magnitude(self, query: Query) -> ndarray:
        return self.oracle.magnitude(query)

    def estimate(self, query: Query) -> ndarray:
        self.said[query.round, query.turn] = self.oracle.estimate(query)
        return self.said.get((query.round - self.delay, query.turn), 0 * query.strategy)


def _at(option: Any, query: Query) -> ndarray:
    return Schedule(option, query.game.sizes)(query.round)


def _pure(query: Query) -> ndarray:
    pure = [np.eye(n)[action] for n, action in zip(query.game.sizes, query.chance, strict=True)]
    return np.broadcast_to(np.concatenate(pure), query.strategy.shape)
