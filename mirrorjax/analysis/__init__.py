"""Equilibria and monotonicity."""

from mirrorjax.analysis._equilibrium import find_equilibrium
from mirrorjax.analysis._monotonicity import Monotonicity, monotonicity

__all__ = ["Monotonicity", "find_equilibrium", "monotonicity"]
