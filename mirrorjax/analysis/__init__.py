"""Equilibria."""

from mirrorjax.analysis._equilibrium import find_equilibrium

__all__ = ["find_equilibrium"]
