"""Differentiable game dynamics in JAX."""

from mirrorjax import games
from mirrorjax.domains import Ball, Box, Orthant, PerPlayer, Reals, Simplex
from mirrorjax.dynamics import FirstTime, PowerLaw, Run, Scores, State, Status, flow, noise
from mirrorjax.mdg import MirrorDifferentialGame
from mirrorjax.mirrors import Entropy, Euclidean, LogBarrier, Quadratic, Regularizer, Tsallis

__all__ = [
    "Ball",
    "Box",
    "Entropy",
    "Euclidean",
    "FirstTime",
    "LogBarrier",
    "MirrorDifferentialGame",
    "Orthant",
    "PerPlayer",
    "PowerLaw",
    "Quadratic",
    "Reals",
    "Regularizer",
    "Run",
    "Scores",
    "Simplex",
    "State",
    "Status",
    "Tsallis",
    "flow",
    "games",
    "noise",
]
