"""Solving for equilibria and quantal responses."""

from mirrorjax.analysis._solve._equilibrium import equilibrium, find_equilibrium
from mirrorjax.analysis._solve._quantal import quantal_response
from mirrorjax.analysis._solve._result import Equilibrium

__all__ = ["Equilibrium", "equilibrium", "find_equilibrium", "quantal_response"]
