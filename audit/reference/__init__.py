"""A slow, plain, float64 mirrorjax in NumPy and SciPy, written from the manual.

It has the package's names, so the text of one call runs in either. It runs one member, as an
`Ensemble` of slightly different copies: every array has a leading axis of `rows`.
"""

from audit.reference import games, noise, oracles, rules
from audit.reference.domains import Ball, Box, Orthant, Reals, Simplex
from audit.reference.ensemble import Ensemble
from audit.reference.first_times import FirstTime
from audit.reference.flowing import flow
from audit.reference.learner import Record, Refusal, Scores
from audit.reference.mirrors import Entropy, Euclidean, LogBarrier, Quadratic, Tsallis
from audit.reference.playing import AdaptiveStep, play
from audit.reference.schedules import PerPlayer, Piecewise, PowerLaw

__all__ = [
    "AdaptiveStep",
    "Ball",
    "Box",
    "Ensemble",
    "Entropy",
    "Euclidean",
    "FirstTime",
    "LogBarrier",
    "Orthant",
    "PerPlayer",
    "Piecewise",
    "PowerLaw",
    "Quadratic",
    "Reals",
    "Record",
    "Refusal",
    "Scores",
    "Simplex",
    "Tsallis",
    "flow",
    "games",
    "noise",
    "oracles",
    "play",
    "rules",
]
