"""Shortest paths for all trips."""

import itertools
from typing import final

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from mirrorjax.games import RoadGraph

_DISTANCES_AT_ONCE = 2**22


@final
class PathFinder:
    """Dijkstra's method on one graph, at any link costs."""

    def __init__(self, graph: RoadGraph) -> None:
        nodes = dict.fromkeys(itertools.chain.from_iterable(graph.links))
        arrival = {node: i for i, node in enumerate(nodes)}
        # A terminal's links leave from a twin that none enters, so that no path crosses it.
        twins = enumerate((node for node in nodes if node in graph.terminals), len(nodes))
        departure = arrival | {node: i for i, node in twins}
        self._graph, self._size = graph, len(nodes) + len(graph.terminals)
        self._arcs = np.array([departure[a] * self._size + arrival[b] for a, b in graph.links])
        self._origins, self._origin_of = np.unique(
            [departure[origin] for origin, _ in graph.trips], return_inverse=True
        )
        self._destinations = np.array([arrival[destination] for _, destination in graph.trips])

    def search(
        self, link_costs: np.ndarray, to_beat: np.ndarray
    ) -> tuple[np.ndarray, list[tuple[int, tuple[int, ...]]]]:
        """Each trip's least cost, and the trip and its path wherever that is below `to_beat`."""
        by_cost = np.argsort(link_costs, kind="stable")
        arcs, first = np.unique(self._arcs[by_cost], return_index=True)
        links = by_cost[first]  # the cheapest of parallel links
        matrix = sparse.csr_array(
            (link_costs[links], np.divmod(arcs, self._size)), (self._size, self._size)
        )
        least, found = np.empty(len(to_beat)), []
        at_once = max(1, _DISTANCES_AT_ONCE // self._size)
        for start in range(0, len(self._origins), at_once):
            distances, before = csgraph.dijkstra(
                matrix, indices=self._origins[start : start + at_once], return_predecessors=True
            )
            rows = self._origin_of - start
            [trips] = np.nonzero((rows >= 0) & (rows < at_once))
            least[trips] = distances[rows[trips], self._destinations[trips]]
            trips = trips[least[trips] < to_beat[trips]]
            walks = self._walk_back(before, rows[trips], self._destinations[trips])
            paths = (tuple(links[np.searchsorted(arcs, walk)].tolist()) for walk in walks)
            found += zip(trips.tolist(), paths, strict=True)
        if np.isinf(least).any():
            raise self._graph.unreachable(self._graph.trips[np.argmax(least)])
        return least, found

    def _walk_back(
        self, before: np.ndarray, rows: np.ndarray, ends: np.ndarray
    ) -> list[np.ndarray]:
        """The arcs on the way to each of `ends`, in its row of the trees `before`."""
        if not len(ends):
            return []
        walker, head, walkers, arcs = np.arange(len(ends)), ends, [], []
        while len(walker):
            tail = before[rows[walker], head].astype(np.int64)
            going = tail >= 0
            arcs.append((tail * self._size + head)[going])
            walker, head = walker[going], tail[going]
            walkers.append(walker)
        owners, steps = np.concatenate(walkers[::-1]), np.concatenate(arcs[::-1])
        return np.split(steps[np.argsort(owners, kind="stable")], np.bincount(owners).cumsum()[:-1])
