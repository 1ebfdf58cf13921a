"""Differentiable game dynamics in JAX."""

import sys

from mirrorjax import analysis, games, io, mdg, plot, tuning
from mirrorjax.analysis import equilibrium, quantal_response, wardrop
from mirrorjax.domains import Ball, Box, Orthant, Parameters, PerPlayer, Reals, Simplex
from mirrorjax.dynamics import (
    AdaptiveStep,
    FirstTime,
    PowerLaw,
    Run,
    Scores,
    State,
    Status,
    convergence_conditions,
    flow,
    learner,
    noise,
    oracles,
    play,
    rules,
)
from mirrorjax.mdg import MirrorDifferentialGame
from mirrorjax.mirrors import (
    ConvexNetwork,
    DiagonalQuadratic,
    Entropy,
    Euclidean,
    LogBarrier,
    Quadratic,
    Regularizer,
    Tsallis,
    WeightedEntropy,
)
from mirrorjax.tuning import tune

# So that `from mirrorjax.oracles import Bandit` works.
for _module in (noise, oracles, rules):
    sys.modules[_module.__name__.replace(".dynamics", "")] = _module

__all__ = [
    "AdaptiveStep",
    "Ball",
    "Box",
    "ConvexNetwork",
    "DiagonalQuadratic",
    "Entropy",
    "Euclidean",
    "FirstTime",
    "LogBarrier",
    "MirrorDifferentialGame",
    "Orthant",
    "Parameters",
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
    "WeightedEntropy",
    "analysis",
    "convergence_conditions",
    "equilibrium",
    "flow",
    "games",
    "io",
    "learner",
    "mdg",
    "noise",
    "oracles",
    "play",
    "plot",
    "quantal_response",
    "rules",
    "tune",
    "tuning",
    "wardrop",
]
