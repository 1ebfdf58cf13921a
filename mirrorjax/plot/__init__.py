"""Figures. Each takes an optional `ax`, and returns what it drew on."""

from mirrorjax.plot._convergence import convergence
from mirrorjax.plot._paths import paths
from mirrorjax.plot._style import describe

__all__ = ["convergence", "describe", "paths"]
