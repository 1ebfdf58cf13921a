"""Strategy sets, their projections, and the grouping of players."""

from mirrorjax.domains._ball import Ball
from mirrorjax.domains._base import AbstractDomain, Scalar, Vector
from mirrorjax.domains._box import Box
from mirrorjax.domains._interior_point import solve_inequality
from mirrorjax.domains._layout import Layout
from mirrorjax.domains._orthant import Orthant
from mirrorjax.domains._parameters import Parameters
from mirrorjax.domains._players import PerPlayer, Players
from mirrorjax.domains._reals import AbstractUnconstrained, Reals
from mirrorjax.domains._simplex import Simplex
from mirrorjax.domains._space import Domains, Space, as_profile, as_space, check_inside, contains

__all__ = [
    "AbstractDomain",
    "AbstractUnconstrained",
    "Ball",
    "Box",
    "Domains",
    "Layout",
    "Orthant",
    "Parameters",
    "PerPlayer",
    "Players",
    "Reals",
    "Scalar",
    "Simplex",
    "Space",
    "Vector",
    "as_profile",
    "as_space",
    "check_inside",
    "contains",
    "solve_inequality",
]
