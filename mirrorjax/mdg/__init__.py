"""The mirror differential game."""

from mirrorjax.mdg._best_response import BestResponse, best_response
from mirrorjax.mdg._bounds import Bound, decay_bound, time_average_bound
from mirrorjax.mdg._game import MirrorDifferentialGame
from mirrorjax.mdg._linear_quadratic import LinearQuadraticGame, RiccatiSolution
from mirrorjax.mdg._rollout import Rollout
from mirrorjax.mdg._verify import Report, Row, Verdict

__all__ = [
    "BestResponse",
    "Bound",
    "LinearQuadraticGame",
    "MirrorDifferentialGame",
    "Report",
    "RiccatiSolution",
    "Rollout",
    "Row",
    "Verdict",
    "best_response",
    "decay_bound",
    "time_average_bound",
]
