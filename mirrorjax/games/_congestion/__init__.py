"""Games in which players slow each other down on the resources they share."""

from mirrorjax.games._congestion._api import congestion
from mirrorjax.games._congestion._graph import RoadGraph
from mirrorjax.games._congestion._network import RoadNetwork, beckmann, travel_times
from mirrorjax.games._congestion._routing import RoutingGame, braess, routing

__all__ = [
    "RoadGraph",
    "RoadNetwork",
    "RoutingGame",
    "beckmann",
    "braess",
    "congestion",
    "routing",
    "travel_times",
]
