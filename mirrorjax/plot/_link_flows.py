"""Traffic on a road network."""

from collections.abc import Hashable, Mapping
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from mirrorjax._arrays import Numbers
from mirrorjax.games import RoadNetwork, RoutingGame
from mirrorjax.plot._style import add_colour_bar, new_axes, shorten

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_PLACED, _MOST_NAMED = 2000, 60  # nodes


def link_flows(
    network: RoadNetwork | RoutingGame,
    flows: Numbers,
    *,
    positions: Mapping[Hashable, Any] | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw each link as a half arrow, whose width and darkness show its flow.

    Args:
        network: A road network, or a routing game on one. Nodes are named if there are at most 60.
        flows: One number for each link, such as `mj.wardrop(network).link_flows`.
        positions: Each node's `(x, y)`. By default, up to 2,000 nodes are placed so that distances
            on the page are near to numbers of links; that is a diagram, and no map.
        ax: Where to draw; by default, in a new figure.
    """
    from matplotlib.collections import LineCollection, PolyCollection

    network = network.network if isinstance(network, RoutingGame) else network
    if not isinstance(network, RoadNetwork):
        raise ValueError(f"`network` must be a road network or routing game, not {network!r:.80}.")
    amounts, count = np.asarray(flows, float), len(network.links)
    # Rounding may leave an unused link just below zero.
    if amounts.shape != (count,) or not np.all(
        np.isfinite(amounts) & (amounts >= -1e-6 * amounts.max())
    ):
        raise ValueError(
            f"`flows` must be {count} finite numbers, one for each link, none negative."
        )
    amounts = np.maximum(amounts, 0)
    nodes = {node: i for i, node in enumerate(dict.fromkeys(chain(*network.links)))}
    ends = np.array([[nodes[tail], nodes[head]] for tail, head in network.links])
    points = _arrange(ends, len(nodes)) if positions is None else _as_points(positions, nodes)

    axes: Axes = new_axes((7, 5)) if ax is None else ax
    axes.add_collection(LineCollection(list(points[ends]), color="0.7", linewidth=0.5, zorder=0))
    arrows = PolyCollection(list(_half_arrows(points, ends, amounts)), array=amounts, gid="flows")
    arrows.set(cmap="cividis_r", clim=(0, amounts.max() or 1), edgecolor="none")
    axes.add_collection(arrows)
    disc = {"boxstyle": "round,pad=0.3,rounding_size=0.8", "fc": "white", "ec": "0.3", "lw": 0.6}
    for node, (x, y) in zip(nodes, points, strict=True) if len(nodes) <= _MOST_NAMED else ():
        name = shorten(str(node), 16)
        axes.text(x, y, name, ha="center", va="center", size=8, bbox=disc, parse_math=False)
    axes.set_aspect("equal", adjustable="datalim")
    axes.autoscale_view()
    axes.set_axis_off()
    add_colour_bar(axes, arrows, "flow")
    return axes


def _as_points(positions: Mapping[Hashable, Any], nodes: Mapping[Hashable, int]) -> np.ndarray:
    for node in nodes:
        if node not in positions or np.shape(positions[node]) != (2,):
            raise ValueError(f"`positions` has no `(x, y)` for the node {node!r}.")
    return np.array([positions[node] for node in nodes], float)


def _arrange(ends: np.ndarray, count: int) -> np.ndarray:
    """Classical scaling of the distances in links, refined by stress majorization."""
    from scipy.sparse import coo_array, csgraph
    from scipy.spatial.distance import cdist

    if count > _MOST_PLACED:
        raise ValueError(
            f"At most {_MOST_PLACED:,} nodes are placed, and this network has {count:,}. Give "
            "their `positions`."
        )
    graph = coo_array((np.ones(len(ends)), tuple(ends.T)), (count, count)).tocsr()
    hops = csgraph.shortest_path(graph, directed=False, unweighted=True)
    hops = np.minimum(hops, hops[np.isfinite(hops)].max() + 1)
    centred = hops**2 - np.mean(hops**2, axis=0)
    spreads, directions = np.linalg.eigh((centred.mean(axis=1, keepdims=True) - centred) / 2)
    points = directions[:, :-3:-1] * np.sqrt(np.abs(spreads[:-3:-1]))
    points += 0.01 * np.random.default_rng(0).normal(size=points.shape)  # parts alike nodes
    weights = np.divide(1, hops**2, out=np.zeros_like(hops), where=hops > 0)
    inverse = np.linalg.inv(np.diag(weights.sum(axis=1)) - weights + 1 / count)
    for _ in range(100):
        pulls = weights * hops / np.maximum(cdist(points, points), 1e-9)
        points = inverse @ (pulls.sum(axis=1, keepdims=True) * points - pulls @ points)
    return points


def _half_arrows(points: np.ndarray, ends: np.ndarray, flows: np.ndarray) -> np.ndarray:
    """Four corners for each link, on its right, so that opposite links lie side by side."""
    tails, heads = points[ends[:, 0]], points[ends[:, 1]]
    lengths = np.linalg.norm(heads - tails, axis=-1, keepdims=True)
    ahead = (heads - tails) / np.where(lengths > 0, lengths, 1)
    right, unit = ahead @ [[0, -1], [1, 0]], np.median(lengths)
    named = len(points) <= _MOST_NAMED
    widths = (0.11 if named else 0.35) * unit * flows[:, None] / (flows.max() or 1)
    shifts, taken = np.zeros_like(widths), {}
    for link, pair in enumerate(map(tuple, ends)):  # parallel links are stacked
        shifts[link] = taken.get(pair, 0) + 0.008 * unit
        taken[pair] = shifts[link] + widths[link]
    gap = (0.14 if named else 0) * np.minimum(lengths, unit)
    start, tip = tails + gap * ahead + shifts * right, heads - gap * ahead + shifts * right
    shoulder = tip - np.minimum(1.5 * widths, lengths / 2) * ahead
    return np.stack([start, tip, shoulder + widths * right, start + widths * right], axis=1)
