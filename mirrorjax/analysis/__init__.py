"""Equilibria, and what learning does near and far from them."""

from mirrorjax.analysis._classify import Classification, classify
from mirrorjax.analysis._monotonicity import Monotonicity, monotonicity
from mirrorjax.analysis._pure import PureEquilibria, pure_equilibria
from mirrorjax.analysis._solve import Equilibrium, equilibrium, find_equilibrium, quantal_response
from mirrorjax.analysis._stability import Stability, stability
from mirrorjax.analysis._wardrop import wardrop

__all__ = [
    "Classification",
    "Equilibrium",
    "Monotonicity",
    "PureEquilibria",
    "Stability",
    "classify",
    "equilibrium",
    "find_equilibrium",
    "monotonicity",
    "pure_equilibria",
    "quantal_response",
    "stability",
    "wardrop",
]
