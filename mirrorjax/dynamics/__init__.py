"""Mirror play through time: its noise, schedules, records and results."""

from mirrorjax.dynamics import noise
from mirrorjax.dynamics._flow import flow
from mirrorjax.dynamics._learner import State
from mirrorjax.dynamics._records import RECORD_NAMES, FirstTime
from mirrorjax.dynamics._run import Run
from mirrorjax.dynamics._schedules import PowerLaw
from mirrorjax.dynamics._start import Scores
from mirrorjax.dynamics._status import Cause, Status

__all__ = [
    "RECORD_NAMES",
    "Cause",
    "FirstTime",
    "PowerLaw",
    "Run",
    "Scores",
    "State",
    "Status",
    "flow",
    "noise",
]
