"""Mirror play through time: its noise, schedules, records and results."""

from mirrorjax.dynamics import noise, oracles, rules
from mirrorjax.dynamics._flow import flow
from mirrorjax.dynamics._play import (
    AdaptiveStep,
    LearnerState,
    OnlineLearner,
    convergence_conditions,
    learner,
    play,
)
from mirrorjax.dynamics._records import FirstTime
from mirrorjax.dynamics._run import Run
from mirrorjax.dynamics._schedules import PowerLaw
from mirrorjax.dynamics._start import Scores
from mirrorjax.dynamics._state import State
from mirrorjax.dynamics._status import Status

__all__ = [
    "AdaptiveStep",
    "FirstTime",
    "LearnerState",
    "OnlineLearner",
    "PowerLaw",
    "Run",
    "Scores",
    "State",
    "Status",
    "convergence_conditions",
    "flow",
    "learner",
    "noise",
    "oracles",
    "play",
    "rules",
]
