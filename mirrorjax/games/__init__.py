"""Games: their costs and pseudogradients."""

from mirrorjax.games._affine import affine
from mirrorjax.games._aggregative import aggregative
from mirrorjax.games._base import AbstractGame, as_game, gap, own_costs, residual
from mirrorjax.games._classics import matching_pennies, rock_paper_scissors
from mirrorjax.games._congestion import RoadNetwork, RoutingGame, braess, congestion, routing
from mirrorjax.games._continuous import continuous
from mirrorjax.games._cournot import cournot
from mirrorjax.games._finite import AbstractFiniteGame, normal_form, symmetric, zero_sum
from mirrorjax.games._gan import GaussianGan, gaussian_gan
from mirrorjax.games._isoelastic import isoelastic_cournot
from mirrorjax.games._variational import variational

__all__ = [
    "AbstractFiniteGame",
    "AbstractGame",
    "GaussianGan",
    "RoadNetwork",
    "RoutingGame",
    "affine",
    "aggregative",
    "as_game",
    "braess",
    "congestion",
    "continuous",
    "cournot",
    "gap",
    "gaussian_gan",
    "isoelastic_cournot",
    "matching_pennies",
    "normal_form",
    "own_costs",
    "residual",
    "rock_paper_scissors",
    "routing",
    "symmetric",
    "variational",
    "zero_sum",
]
