"""Equilibria and monotonicity."""

from mirrorjax.analysis._equilibrium import find_equilibrium
from mirrorjax.analysis._monotonicity import Monotonicity, monotonicity
from mirrorjax.analysis._solve import equilibrium, quantal_response
from mirrorjax.analysis._wardrop import wardrop

__all__ = [
    "Monotonicity",
    "equilibrium",
    "find_equilibrium",
    "monotonicity",
    "quantal_response",
    "wardrop",
]
