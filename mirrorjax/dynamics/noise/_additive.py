"""Noise of a fixed size on every score."""

from typing import Any, final

from mirrorjax.domains import Scalar, Vector
from mirrorjax.dynamics._learner import Learner
from mirrorjax.dynamics._schedules import option
from mirrorjax.dynamics.noise._base import AbstractNoise


@final
class Additive(AbstractNoise):
    """Independent noise `sigma dW` on every score.

    `sigma` is a number, a schedule or a `PerPlayer`.
    """

    sigma: Any = option()

    def apply(self, learner: Learner, time: Scalar, score: Vector, increment: Vector) -> Vector:
        return self.sigma.at(time) * increment

    def is_additive(self, learner: Learner) -> bool:
        return True
