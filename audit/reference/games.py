"""Costs and pseudogradients."""

from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy import ndarray

from audit.reference.domains import Domain, Orthant, Reals, Simplex


class Game:
    jumps = False  # whether the pseudogradient may be discontinuous

    def __init__(self, domains: Sequence[Domain]) -> None:
        self.domains, self.sizes = domains, [domain.n for domain in domains]
        self.players = [slice(*ends) for ends in pairwise(accumulate(self.sizes, initial=0))]

    def pseudogradient(self, y: ndarray) -> ndarray:
        raise NotImplementedError

    def costs(self, y: ndarray) -> ndarray:
        raise NotImplementedError

    def magnitude(self, y: ndarray) -> ndarray:
        """The size of the terms that make up the pseudogradient, which sets its rounding."""
        raise NotImplementedError

    def each(self, function: Callable[[Domain, ndarray], ndarray], x: ndarray) -> ndarray:
        """`function(domain, part)` of every player, side by side."""
        pairs = zip(self.domains, self.players, strict=True)
        return np.column_stack([function(domain, x[:, own]) for domain, own in pairs])

    def totals(self, x: ndarray) -> ndarray:
        return np.add.reduceat(x, [own.start for own in self.players], axis=-1)

    def regret(self, paid: ndarray, gradient: ndarray) -> ndarray:
        return self.totals(paid) - self.each(lambda domain, v: domain.least(v), gradient)

    def gap(self, y: ndarray) -> ndarray:
        gradient = self.pseudogradient(y)
        return self.regret(gradient * y, gradient).sum(-1, keepdims=True)

    def residual(self, y: ndarray) -> ndarray:
        moved = self.each(lambda domain, x: domain.project(x), y - self.pseudogradient(y))
        return np.linalg.norm(y - moved, axis=-1, keepdims=True)


class Finite(Game):
    """`tables[i]` has player `i`'s action first, and then those of the players in `rivals[i]`.

    A constant in the pseudogradient moves nothing on a simplex. So one of each player's payoffs is
    set aside as her `offset`, and no rounding of that size is excused.
    """

    def __init__(self, tables: list[ndarray], rivals: list[list[int]]) -> None:
        super().__init__([Simplex(table.shape[1]) for table in tables])
        self.rivals, self.offset = rivals, np.column_stack([t[0].flat[0] for t in tables])
        self.tables = [table[0].flat[0] - table for table in tables]
        self.ranges = np.repeat([np.ptp(table) for table in tables], self.sizes)

    def pseudogradient(self, y: ndarray) -> ndarray:
        parts = []
        for table, rivals in zip(self.tables, self.rivals, strict=True):
            for rival in reversed(rivals):
                table = np.einsum("r...a,ra->r...", table, y[:, self.players[rival]])
            parts.append(table)
        return np.concatenate(parts, -1)

    def costs(self, y: ndarray) -> ndarray:
        return self.totals(self.pseudogradient(y) * y) - self.offset

    def magnitude(self, y: ndarray) -> ndarray:
        return np.broadcast_to(self.ranges, y.shape)


class Affine(Game):
    def __init__(self, matrix: ndarray, offset: ndarray, domains: Sequence[Domain]) -> None:
        super().__init__(domains)
        self.matrix, self.offset = matrix, offset

    def pseudogradient(self, y: ndarray) -> ndarray:
        return np.matvec(self.matrix, y) + self.offset

    def costs(self, y: ndarray) -> ndarray:
        owner = np.repeat(np.arange(len(self.sizes)), self.sizes)
        own = np.where(owner[:, None] == owner, self.matrix, 0)
        return self.totals(y * (self.pseudogradient(y) - np.matvec(own, y) / 2))

    def magnitude(self, y: ndarray) -> ndarray:
        return np.matvec(abs(self.matrix), abs(y)) + abs(self.offset)


class Continuous(Game):
    """Costs that index their arguments from the front, differentiated by complex steps."""

    jumps = True

    def __init__(self, costs: list[Callable], domains: Sequence[Domain], params: ndarray) -> None:
        super().__init__(domains)
        self.functions, self.params = costs, params

    def cost(self, player: int, y: ndarray) -> Any:
        return self.functions[player](*(y[:, own].T for own in self.players), self.params.T)

    def pseudogradient(self, y: ndarray) -> ndarray:
        steps = 1e-30j * np.eye(y.shape[-1])
        players = enumerate(self.players)
        slopes = [self.cost(i, y + step).imag for i, own in players for step in steps[own]]
        return np.column_stack(slopes) / 1e-30

    def costs(self, y: ndarray) -> ndarray:
        return np.column_stack([self.cost(player, y) for player in range(len(self.sizes))])

    def magnitude(self, y: ndarray) -> ndarray:
        return abs(self.params).max() * (1 + abs(y).max(-1, keepdims=True)) * np.ones_like(y)


affine, continuous = Affine, Continuous


def normal_form(*payoffs: ndarray) -> Game:
    players = range(len(payoffs))
    tables = [np.moveaxis(table, 1 + player, 1) for player, table in enumerate(payoffs)]
    return Finite(tables, [[j for j in players if j != i] for i in players])


def zero_sum(payoffs: ndarray) -> Game:
    return normal_form(payoffs, -payoffs)


def symmetric(payoffs: ndarray) -> Game:
    return Finite([payoffs], [[0]])


def cournot(intercept: ndarray, unit_costs: ndarray, slope: ndarray, nonnegative: bool) -> Game:
    rows, firms, goods = unit_costs.shape
    matrix = [np.kron(np.ones((firms, firms)), s) + np.kron(np.eye(firms), s.T) for s in slope]
    offset = (unit_costs - intercept[:, None]).reshape(rows, -1)
    return Affine(np.array(matrix), offset, [(Orthant if nonnegative else Reals)(goods)] * firms)
