"""Equilibria and monotonicity."""

from mirrorjax.analysis._monotonicity import Monotonicity, monotonicity
from mirrorjax.analysis._solve import Equilibrium, equilibrium, find_equilibrium, quantal_response
from mirrorjax.analysis._wardrop import wardrop

__all__ = [
    "Equilibrium",
    "Monotonicity",
    "equilibrium",
    "find_equilibrium",
    "monotonicity",
    "quantal_response",
    "wardrop",
]
