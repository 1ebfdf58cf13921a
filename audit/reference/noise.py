"""The size of the noise on each score."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy import ndarray

from audit.reference.learner import Learner
from audit.reference.schedules import Schedule


@dataclass
class Additive:
    sigma: Any

    def at(self, learner: Learner, time: float) -> ndarray:
        return Schedule(self.sigma, learner.game.sizes)(time)


@dataclass
class Hessian:
    """Under the Euclidean map on `Reals` only."""

    eps: Any

    def at(self, learner: Learner, time: float) -> ndarray:
        return np.sqrt(2 * Schedule(self.eps, learner.game.sizes)(time) * learner.temperature(time))
