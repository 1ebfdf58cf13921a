"""Games: their costs and pseudogradients."""

from mirrorjax.games._affine import affine
from mirrorjax.games._aggregative import aggregative
from mirrorjax.games._base import AbstractGame, as_game, gap, own_costs, residual
from mirrorjax.games._classics import (
    battle_of_the_sexes,
    coordination,
    hawk_dove,
    jordan,
    matching_pennies,
    prisoners_dilemma,
    rock_paper_scissors,
    shapley,
)
from mirrorjax.games._congestion import (
    RoadGraph,
    RoadNetwork,
    RoutingGame,
    beckmann,
    braess,
    congestion,
    routing,
    travel_times,
)
from mirrorjax.games._contest import kelly, tullock
from mirrorjax.games._continuous import continuous
from mirrorjax.games._cournot import cournot
from mirrorjax.games._finite import (
    AbstractFiniteGame,
    ZeroSumGame,
    normal_form,
    symmetric,
    zero_sum,
)
from mirrorjax.games._gan import GaussianGan, gaussian_gan
from mirrorjax.games._isoelastic import isoelastic_cournot
from mirrorjax.games._polymatrix import polymatrix
from mirrorjax.games._random import (
    random_normal_form,
    random_polymatrix,
    random_potential,
    random_symmetric,
    random_zero_sum,
)
from mirrorjax.games._shared import river_basin, shared_constraints
from mirrorjax.games._variational import variational

__all__ = [
    "AbstractFiniteGame",
    "AbstractGame",
    "GaussianGan",
    "RoadGraph",
    "RoadNetwork",
    "RoutingGame",
    "ZeroSumGame",
    "affine",
    "aggregative",
    "as_game",
    "battle_of_the_sexes",
    "beckmann",
    "braess",
    "congestion",
    "continuous",
    "coordination",
    "cournot",
    "gap",
    "gaussian_gan",
    "hawk_dove",
    "isoelastic_cournot",
    "jordan",
    "kelly",
    "matching_pennies",
    "normal_form",
    "own_costs",
    "polymatrix",
    "prisoners_dilemma",
    "random_normal_form",
    "random_polymatrix",
    "random_potential",
    "random_symmetric",
    "random_zero_sum",
    "residual",
    "river_basin",
    "rock_paper_scissors",
    "routing",
    "shapley",
    "shared_constraints",
    "symmetric",
    "travel_times",
    "tullock",
    "variational",
    "zero_sum",
]
