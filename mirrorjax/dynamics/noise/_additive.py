"""Noise of a fixed size on every score."""

from typing import final

from mirrorjax.domains import Scalar, Space, Vector
from mirrorjax.dynamics._learner import Learner
from mirrorjax.dynamics._schedules import Option, Setting, as_schedules
from mirrorjax.dynamics.noise._base import AbstractDiffusion, AbstractNoise
from mirrorjax.mirrors import Mirrors


@final
class Additive(AbstractNoise):
    """Independent noise `sigma dW` on every score. `sigma` is a number, a schedule or a `PerPlayer`."""

    sigma: Option

    def __init__(self, sigma: Option) -> None:
        self.sigma = as_schedules(sigma, "sigma")

    def diffusion(self, mirrors: Mirrors, space: Space) -> AbstractDiffusion:
        return _Additive(Setting(self.sigma, "sigma", space))


@final
class _Additive(AbstractDiffusion):
    sigma: Setting

    def apply(self, learner: Learner, time: Scalar, score: Vector, increment: Vector) -> Vector:
        return self.sigma.at(time) * increment

    def is_additive(self, learner: Learner) -> bool:
        return True

    def settings(self) -> list[Setting]:
        return [self.sigma]
