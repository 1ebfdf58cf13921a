"""The workloads, and how much faster than its baseline each must be."""

import functools
from collections.abc import Callable

from benchmarks import peers
from benchmarks.hjb import hjb_residual
from benchmarks.large import large_game
from benchmarks.workloads import (
    END,
    Workload,
    exp3,
    gradient,
    optimistic,
    own_costs,
    projection,
    replicator,
    stochastic_cournot,
    tsallis,
    under_users_vmap,
)

WORKLOADS: dict[str, tuple[Callable[[], Workload], float]] = {
    "replicator, adaptive": (functools.partial(replicator, None), 10),
    "replicator, fixed": (functools.partial(replicator, 0.2), 15),
    "projection, adaptive": (projection, 15),
    "stochastic Cournot": (stochastic_cournot, 5),
    "EXP3": (exp3, 5),
    "optimistic, many games": (optimistic, 5),
    "HJB residual": (hjb_residual, 2),
    "Tsallis, adaptive": (tsallis, 10),
    "own costs, adaptive": (own_costs, 5),
    "gradient, fixed": (functools.partial(gradient, 0.2), 10),
    "gradient, adaptive": (functools.partial(gradient, None), 2),
    "jit(vmap), adaptive": (functools.partial(under_users_vmap, None), 4),
    "jit(vmap), fixed": (functools.partial(under_users_vmap, 0.2), 4),
    "one trajectory": (functools.partial(replicator, END / 2000, count=1), 1),
    "1000x1000, bare products": (large_game, 1 / 1.3),
    "replicator, Numba": (peers.numba_replicator, 3),
    "stochastic Cournot, Numba": (peers.numba_cournot, 3),
}
"""Each with its target ratio of warm times in float32; in float64, two thirds of that."""

IN_FLOAT64: dict[str, tuple[Callable[[], Workload], float]] = {
    "replicator, Nashpy": (peers.nashpy_replicator, 100),
    "replicator, OpenSpiel": (peers.open_spiel_replicator, 100),
    "equilibria, linprog": (peers.linear_programs, 5),
}
"""Peers whose accuracy takes float64, with their targets."""
