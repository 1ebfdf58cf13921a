"""Figures. Each takes an optional `ax`, and returns what it drew on."""

from mirrorjax.plot._animation import animation
from mirrorjax.plot._basins import basins
from mirrorjax.plot._bifurcation import bifurcation
from mirrorjax.plot._convergence import convergence
from mirrorjax.plot._geometry import geometry
from mirrorjax.plot._hjb import hjb_residual
from mirrorjax.plot._learning_curve import learning_curve
from mirrorjax.plot._link_flows import link_flows
from mirrorjax.plot._paths import paths, scores_and_strategies
from mirrorjax.plot._portrait import portrait
from mirrorjax.plot._style import clock_name, describe

__all__ = [
    "animation",
    "basins",
    "bifurcation",
    "clock_name",
    "convergence",
    "describe",
    "geometry",
    "hjb_residual",
    "learning_curve",
    "link_flows",
    "paths",
    "portrait",
    "scores_and_strategies",
]
