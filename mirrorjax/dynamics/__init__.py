"""Mirror play through time: its noise, schedules, records and results."""

from mirrorjax.dynamics import noise, oracles, rules
from mirrorjax.dynamics._arguments import learner_arguments, with_start
from mirrorjax.dynamics._flow import flow
from mirrorjax.dynamics._learner import Learner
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
from mirrorjax.dynamics._schedules import (
    AbstractSchedule,
    Multiple,
    Piecewise,
    PowerLaw,
    as_setting,
)
from mirrorjax.dynamics._start import Scores, Start
from mirrorjax.dynamics._state import State
from mirrorjax.dynamics._status import Status
from mirrorjax.dynamics.oracles._base import as_oracle
from mirrorjax.dynamics.rules._base import as_rule

__all__ = [
    "AbstractSchedule",
    "AdaptiveStep",
    "FirstTime",
    "Learner",
    "LearnerState",
    "Multiple",
    "OnlineLearner",
    "Piecewise",
    "PowerLaw",
    "Run",
    "Scores",
    "Start",
    "State",
    "Status",
    "as_oracle",
    "as_rule",
    "as_setting",
    "convergence_conditions",
    "flow",
    "learner",
    "learner_arguments",
    "noise",
    "oracles",
    "play",
    "rules",
    "with_start",
]
