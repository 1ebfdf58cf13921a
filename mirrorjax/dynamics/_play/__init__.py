"""Mirror play in discrete time."""

from mirrorjax.dynamics._play._api import play
from mirrorjax.dynamics._play._conditions import convergence_conditions
from mirrorjax.dynamics._play._loop import LearnerState, OnlineLearner, learner
from mirrorjax.dynamics._play._step_size import AdaptiveStep

__all__ = [
    "AdaptiveStep",
    "LearnerState",
    "OnlineLearner",
    "convergence_conditions",
    "learner",
    "play",
]
