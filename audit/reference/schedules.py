"""Options that change with time, or from player to player."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy import ndarray


class PerPlayer:
    def __init__(self, *values: Any) -> None:
        self.values = values


@dataclass
class PowerLaw:
    scale: ndarray
    power: ndarray


@dataclass
class Piecewise:
    times: ndarray
    values: ndarray
    period: ndarray | None = None

    def __call__(self, time: Any) -> ndarray:
        time = np.asarray(time if self.period is None else time % self.period)
        return self.values[np.arange(len(self.values)), (time[..., None] >= self.times).sum(-1)]


class Schedule:
    """An option's value on each coordinate. Any function must be constant between its jumps."""

    def __init__(self, option: Any, sizes: list[int]) -> None:
        self.parts = option.values if isinstance(option, PerPlayer) else (option,)
        self.sizes = sizes

    def __call__(self, time: float, piece: float | None = None) -> ndarray:
        """The value at `time`, with functions held at the value that they have at `piece`."""
        values = [_value(part, time, time if piece is None else piece) for part in self.parts]
        if len(values) == 1:
            return np.asarray(values[0]).reshape(-1, 1)
        return np.repeat(np.column_stack(values), self.sizes, axis=1)

    def jumps(self, end: float) -> set[float]:
        """When any row's value jumps, by bisection from a fine grid."""
        found, grid = set(), np.linspace(0, end, 4097)
        functions: list[Any] = [part for part in self.parts if callable(part)]
        for part in functions:
            values = part(grid[:, None])
            cells, rows = np.nonzero(values[1:] != values[:-1])
            low, high, before = grid[cells], grid[cells + 1], values[cells, rows]
            for _ in range(60):
                middle = (low + high) / 2
                same = part(middle[:, None])[np.arange(len(rows)), rows] == before
                low, high = np.where(same, middle, low), np.where(same, high, middle)
            found.update(high)
        return found


def _value(part: Any, time: float, piece: float) -> Any:
    if isinstance(part, PowerLaw):
        return part.scale / (time + 1) ** part.power
    return part(piece) if callable(part) else part
