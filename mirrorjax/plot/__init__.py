"""Figures. Each takes an optional `ax`, and returns what it drew on."""

from mirrorjax.plot._convergence import convergence
from mirrorjax.plot._paths import paths
from mirrorjax.plot._style import clock_name, describe

__all__ = ["clock_name", "convergence", "describe", "paths"]
