"""Copies of one member that make the errors which the package may make.

The first copy makes none, and is the answer. How far the others end from it is how far a right
result may be from it. For a derivative, each copy is three rows: the inputs as given, and moved
each way along the direction. Errors are then made in the derivative as well as in the value.
"""

from typing import Any

import numpy as np
from numpy import ndarray

COPIES = 9
_SPACINGS = np.resize([1e-5, 2e-5], (COPIES, 1))  # two, so that their own error shows as spread
_DRIFT = 0.15  # the share of an error estimate that repeats, as a step is better than its estimate
_NEAR_REST = 1e-4  # a step's error is at most this share of its length, whatever the tolerance


class Ensemble:
    def __init__(self, float64: bool, differentiated: bool) -> None:
        self.epsilon = 1e-14 if float64 else 2.0**-23  # the first is the reference's own rounding
        self.tolerance = 1e-9 if float64 else 1e-6
        self.accuracy = 1e-12 if float64 or differentiated else 1e-9  # of the reference's steps
        self.steps_per_step = 8 if float64 else 2  # the package's, at most, for one of those
        self.differentiated = differentiated
        self.offsets = _SPACINGS * ([0, 1, -1] if differentiated else [0])
        self.rows = self.offsets.size
        self._random, self._lasting = np.random.default_rng(0), {}

    def spread(self, value: ndarray, direction: Any = 0.0) -> ndarray:
        """An input, for each row."""
        return value + np.multiply.outer(self.offsets.ravel(), direction + np.zeros(value.shape))

    def copies(self, x: ndarray) -> ndarray:
        """Each copy's value."""
        return x[:: self.offsets.shape[1]]

    def split(self, x: ndarray) -> ndarray:
        """From `(rows, n)` to `(parts, copies, n)`: the value, and any derivative."""
        x = x.reshape(*self.offsets.shape, -1)
        if not self.differentiated:
            return x[None, :, 0]
        return np.stack([x[:, 0], (x[:, 1] - x[:, 2]) / (2 * _SPACINGS)])

    def rounding(self, x: ndarray, floor: Any = 0.0, bias: str = "") -> ndarray:
        """A new error in `x`, made of terms of size `floor`. One named `bias` also repeats."""
        sizes = self._sizes(x, floor)
        pattern = self._random.standard_normal(sizes.shape)
        if bias:
            pattern += self._fixed(bias, sizes.shape)
        return self._join(self.epsilon / 2 * sizes * pattern)

    def solving(self, x: ndarray, floor: Any, tolerance: float) -> ndarray:
        """A new error of `tolerance * (|x| + floor)`, and the reference's own."""
        sizes = self._sizes(x, floor)
        own = self.accuracy / np.array([1, _SPACINGS.min()])[: len(sizes), None, None]
        return self._join((tolerance + own) * sizes * self._random.standard_normal(sizes.shape))

    def adaptive_step(self, x: ndarray, floor: Any, change: ndarray) -> ndarray:
        """The error of a step that meets the tolerance."""
        allowed = self.tolerance * self._sizes(x, floor)
        length = abs(self.split(change)).max(-1, keepdims=True)
        return self._drift(np.minimum(allowed, _NEAR_REST * length), change)

    def fixed_step(self, estimate: ndarray, change: ndarray) -> ndarray:
        """An error as large as `estimate`."""
        return self._drift(abs(self.split(estimate)).max(-1, keepdims=True), change)

    def _drift(self, sizes: ndarray, change: ndarray) -> ndarray:
        """A solver's errors do not cancel, but keep their angle to the motion."""
        motion = self.split(change)
        motion = motion / (np.linalg.norm(motion, axis=-1, keepdims=True) + 1e-300)
        turned = np.matvec(self._fixed("angle", (*motion.shape, motion.shape[-1])), motion)
        return self._join(
            sizes * (_DRIFT * turned + self._random.standard_normal(motion.shape) / 2)
        )

    def _sizes(self, x: ndarray, floor: Any) -> ndarray:
        return abs(self.split(x)) + self.copies(floor + np.zeros(x.shape))

    def _fixed(self, name: str, shape: tuple[int, ...]) -> ndarray:
        if (name, shape) not in self._lasting:
            self._lasting[name, shape] = self._random.standard_normal(shape)
        return self._lasting[name, shape]

    def _join(self, errors: ndarray) -> ndarray:
        errors[:, 0] = 0
        rows = errors[0, :, None] + self.offsets[..., None] * errors[-1, :, None]
        return rows.reshape(self.rows, -1)
