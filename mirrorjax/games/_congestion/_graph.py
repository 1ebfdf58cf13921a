"""The shape of a road network, and the paths through it."""

import collections
import dataclasses
import itertools
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, final

import numpy as np

Pair = tuple[Hashable, Hashable]
Path = tuple[int, ...]

_MOST_PATHS = 10_000
_MOST_STEPS = 1_000_000


@final
@dataclasses.dataclass(frozen=True)
class RoadGraph:
    """Directed `links`, the `trips` to be made, and the `terminals` that no path may cross."""

    links: tuple[Pair, ...]
    trips: tuple[Pair, ...]
    terminals: frozenset[Hashable]

    def all_paths(self) -> list[list[Path]]:
        """For each trip, every path that visits no node twice."""
        leaving = collections.defaultdict(list)
        for link, (tail, _) in reversed(list(enumerate(self.links))):
            leaving[tail].append(link)
        found: dict[Pair, list[Path]] = {trip: [] for trip in self.trips}
        steps = paths = 0
        for origin in dict.fromkeys(origin for origin, _ in self.trips):
            ahead: list[Path] = [(link,) for link in leaving[origin]]
            while ahead:
                path = ahead.pop()
                *visited, node = self.nodes_on(path)
                steps += len(path)
                if steps > _MOST_STEPS or paths > _MOST_PATHS:
                    raise ValueError(
                        "The network has too many paths to list. `mj.wardrop(network).game` is the "
                        "routing game on those that matter; or give `paths`."
                    )
                if node in visited:
                    continue
                if (origin, node) in found:
                    found[origin, node].append(path)
                    paths += 1
                if node not in self.terminals:
                    ahead += [(*path, link) for link in leaving[node]]
        for trip in self.trips:
            if not found[trip]:
                raise self.unreachable(trip)
        return [found[trip] for trip in self.trips]

    def nodes_on(self, path: Path) -> list[Hashable]:
        """The nodes that a path of at least one link visits."""
        return [self.links[path[0]][0], *(self.links[link][1] for link in path)]

    def check_paths(self, paths: Sequence[Sequence[Path]]) -> None:
        """Raise unless each trip's paths lead from its origin to its destination."""
        if len(paths) != len(self.trips):
            raise ValueError(
                f"`paths` must hold one list of paths for each of the {len(self.trips)} trips, not "
                f"{len(paths)}."
            )
        for trip, ((origin, destination), own) in enumerate(zip(self.trips, paths, strict=True)):
            for place, path in enumerate(own):
                links = [self.links[link] for link in path]
                nodes = [origin, *(head for _, head in links)]
                joined = nodes[-1] == destination and list(itertools.pairwise(nodes)) == links
                if not joined or not self.terminals.isdisjoint(nodes[1:-1]):
                    raise ValueError(
                        f"`paths[{trip}][{place}]` takes the links {links!r:.120}, but must lead "
                        f"from {origin!r} to {destination!r} and cross no terminal. A path lists "
                        "the indices of its links, in order."
                    )

    def unreachable(self, trip: Pair) -> ValueError:
        """The error for a trip that has no path."""
        crossing = " without crossing a terminal" if self.terminals else ""
        return ValueError(
            f"No path leads from {trip[0]!r} to {trip[1]!r}{crossing}. Links are one-way: add the "
            "missing ones, or remove that trip."
        )


def as_graph(
    links: Iterable[Any], trips: Iterable[Any], terminals: Iterable[Hashable]
) -> RoadGraph:
    """Check the arguments that give a network its shape."""
    links = _pairs(links, "links", "tail, head")
    trips = _pairs(trips, "trips", "origin, destination")
    nodes = set(itertools.chain.from_iterable(links))
    for origin, destination in trips:
        if origin == destination or not nodes.issuperset((origin, destination)):
            raise ValueError(
                f"`trips` holds {(origin, destination)!r}, but a trip must join two different "
                "nodes of `links`."
            )
    if isinstance(terminals, str) or not np.iterable(terminals):
        raise ValueError(f"`terminals` must be a list of nodes, not {terminals!r:.80}.")
    graph = RoadGraph(links, trips, frozenset(terminals))
    if unknown := graph.terminals - nodes:
        raise ValueError(f"`terminals` holds {list(unknown)!r:.80}, which no link touches.")
    return graph


def _pairs(pairs: Any, name: str, meaning: str) -> tuple[Pair, ...]:
    try:
        rows = pairs.tolist() if hasattr(pairs, "tolist") else pairs
        listed = tuple((first, second) for first, second in rows)
        hash(listed)
    except (TypeError, ValueError):
        listed = ()
    if not listed:
        raise ValueError(
            f"`{name}` must list at least one pair ({meaning}) of numbers or names, not "
            f"{pairs!r:.80}."
        )
    return listed
