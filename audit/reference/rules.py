"""Where each rule asks for its signal: at `x - step * guess`."""

from collections.abc import Callable

import numpy as np
from numpy import ndarray

Ask = Callable[[ndarray, int], ndarray]  # the signal at scores, from query 0 (the guess) or 1


class Plain:
    alternates, implicit = True, False

    def guess(self, x: ndarray, step: ndarray, last: ndarray | None, ask: Ask) -> ndarray:
        return 0 * x


class Optimistic(Plain):
    def guess(self, x: ndarray, step: ndarray, last: ndarray | None, ask: Ask) -> ndarray:
        return ask(x, 0) if last is None else last


class Extragradient(Plain):
    alternates = False

    def guess(self, x: ndarray, step: ndarray, last: ndarray | None, ask: Ask) -> ndarray:
        return ask(x, 0)


class Clairvoyant(Plain):
    alternates, implicit = False, True

    def guess(self, x: ndarray, step: ndarray, last: ndarray | None, ask: Ask) -> ndarray:
        """The fixed point, by plain iteration; NaN if the step is too long for that."""
        guess = 0 * x if last is None else last
        for _ in range(200):
            guess, before = ask(x - step * guess, 1), guess
            if not abs(step * (guess - before)).max() > 1e-14 * abs(x - step * guess).max():
                return guess
        return np.nan * guess
