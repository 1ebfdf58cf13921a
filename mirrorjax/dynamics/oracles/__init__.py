"""What players are told in each round: estimates of the pseudogradient."""

from mirrorjax.dynamics._schedules import option
from mirrorjax.dynamics.oracles._bandit import Bandit
from mirrorjax.dynamics.oracles._base import AbstractOracle, Decay, Feedback, Query
from mirrorjax.dynamics.oracles._delayed import Delayed
from mirrorjax.dynamics.oracles._exact import Exact
from mirrorjax.dynamics.oracles._minibatch import Minibatch
from mirrorjax.dynamics.oracles._moments import moments
from mirrorjax.dynamics.oracles._noisy import Noisy
from mirrorjax.dynamics.oracles._one_point import OnePoint
from mirrorjax.dynamics.oracles._pure_actions import PureActions

__all__ = [
    "AbstractOracle",
    "Bandit",
    "Decay",
    "Delayed",
    "Exact",
    "Feedback",
    "Minibatch",
    "Noisy",
    "OnePoint",
    "PureActions",
    "Query",
    "moments",
    "option",
]
