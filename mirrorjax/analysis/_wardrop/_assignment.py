"""Assigning one network's demand to paths, found as they become the shortest.

This runs in NumPy: the set of paths keeps changing, which would keep a compiler busy, and the gap
needs float64 whatever JAX's mode.
"""

import itertools
from typing import NamedTuple

import numpy as np
from scipy import sparse

from mirrorjax.analysis._wardrop._mirror_play import Choices
from mirrorjax.analysis._wardrop._shortest import PathFinder
from mirrorjax.games import RoadNetwork, travel_times

Route = tuple[int, tuple[int, ...]]
"""A trip, and the links of one of its paths."""

_ROUNDING = 8 * np.finfo(float).eps
_GAP_LEFT = 0.1  # of the gap, before looking for new paths again
_MOST_ROUNDS = 10_000


class Assignment(NamedTuple):
    """The flow on every path that was found, and what follows from it."""

    path_flows: dict[Route, float]
    link_flows: np.ndarray
    relative_gap: float
    iterations: int


def assign(network: RoadNetwork, tol: float, max_iterations: int) -> Assignment:
    """Alternate between finding shortest paths and mirror play on the paths found."""

    def link_costs(flows: np.ndarray) -> np.ndarray:
        return travel_times(np, network, flows) + network.toll

    finder = PathFinder(network.graph)
    demand = np.asarray(network.demand)
    links = len(network.links)
    _, routes = finder.search(link_costs(np.zeros(links)), np.full(len(demand), np.inf))
    trips, uses = _tabulate(routes, links)
    known, flows, gaps = dict.fromkeys(routes), demand[trips], []
    while True:
        link_flows = flows @ uses
        costs = link_costs(link_flows)
        if not np.isfinite(total := np.sum(link_flows * costs)):
            raise ValueError("The links' costs overflow. Check the units of demand and capacity.")
        cheapest = _least_by_trip(uses @ costs, trips, len(demand))
        least, routes = finder.search(costs, cheapest * (1 - _ROUNDING))
        gap = max(total - np.sum(demand * least), 0)
        gaps.append(gap / total if total else 0.0)
        if gaps[-1] <= tol or _has_stalled(gaps) or len(gaps) > max_iterations:
            path_flows = dict(zip(known, flows.tolist(), strict=True))
            return Assignment(path_flows, link_flows, gaps[-1], len(gaps) - 1)
        routes = [route for route in routes if route not in known]
        known |= dict.fromkeys(routes)
        new_trips, new_uses = _tabulate(routes, links)
        trips, uses = np.append(trips, new_trips), sparse.csr_array(sparse.vstack([uses, new_uses]))
        flows = np.append(flows, np.zeros(len(routes)))
        if len(rows := _contenders(uses @ costs, trips, flows, len(demand))):
            choices = Choices(uses[rows], trips[rows], flows[rows], link_flows)
            # Long runs of momentum are what crosses the flat valleys that remain late on.
            rounds = min(100 * 2 ** len(gaps), _MOST_ROUNDS)
            target = max(_GAP_LEFT * gap, _ROUNDING * total)
            flows[rows] = choices.play(link_costs, flows[rows], target, rounds)


def _has_stalled(gaps: list[float]) -> bool:
    """Whether the gap has stopped halving, which near rounding it is not expected to resume."""
    patience = 5 if gaps[-1] < 1e-10 else 50
    return 2 * min(gaps[-patience:]) > min(gaps[:-patience], default=np.inf)


def _tabulate(routes: list[Route], links: int) -> tuple[np.ndarray, sparse.csr_array]:
    """The trip of each route, and the 0-1 matrix of routes by links."""
    used = np.fromiter(itertools.chain.from_iterable(path for _, path in routes), int)
    starts = np.cumsum([0, *(len(path) for _, path in routes)])
    uses = sparse.csr_array((np.ones(len(used)), used, starts), (len(routes), links))
    return np.array([trip for trip, _ in routes], int), uses


def _least_by_trip(values: np.ndarray, trips: np.ndarray, count: int) -> np.ndarray:
    least = np.full(count, np.inf)
    np.minimum.at(least, trips, values)
    return least


def _contenders(costs: np.ndarray, trips: np.ndarray, flows: np.ndarray, count: int) -> np.ndarray:
    """The paths that cost no more than some path in use, by trip, where a trip has several."""
    dearest = -_least_by_trip(np.where(flows > 0, -costs, np.inf), trips, count)
    [rows] = np.nonzero(costs <= dearest[trips])
    rows = rows[np.bincount(trips[rows])[trips[rows]] > 1]
    return rows[np.argsort(trips[rows], kind="stable")]
