"""The first time at which a predicate holds."""

from collections.abc import Callable
from types import SimpleNamespace

import numpy as np
from numpy import ndarray


class FirstTime:
    """The predicate indexes the state's strategy from the front."""

    def __init__(self, predicate: Callable) -> None:
        self.predicate, self.times = predicate, np.array([np.inf])

    @property
    def waiting(self) -> bool:
        return bool(np.isinf(self.times).any())

    def holds(self, y: ndarray) -> ndarray:
        return self.predicate(SimpleNamespace(strategy=y.T))

    def watch(self, strategy: Callable[[float], ndarray], times: ndarray) -> None:
        """Looks at each of `times`, and bisects between the last two."""
        for before, time in zip([times[0], *times], times, strict=False):
            holds = self.holds(strategy(time))
            self.times = self.times + np.zeros(len(holds))
            for row in np.flatnonzero(holds & np.isinf(self.times)):
                low, high = before, time
                while low < (middle := (low + high) / 2) < high and high - low > 1e-11:
                    held = self.holds(strategy(middle))[row]
                    low, high = (low, middle) if held else (middle, high)
                self.times[row] = high

    def until(self, time: float) -> ndarray:
        """Cut off at `time`, so that a near miss is a small error."""
        return np.minimum(self.times, time)[:, None]
