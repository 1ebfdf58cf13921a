"""What a mirror map does to a domain."""

from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from mirrorjax._arrays import Numbers
from mirrorjax.domains import AbstractDomain, AbstractUnconstrained, Ball, Simplex
from mirrorjax.mirrors import AbstractMirror
from mirrorjax.plot._charts import Names, action_name, chart_on
from mirrorjax.plot._style import COLOURS, add_colour_bar, add_legend, graph, line_style, new_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_ROWS, _MOST_PRINTED = 64, 6


def geometry(
    mirror: AbstractMirror,
    domain: AbstractDomain,
    *,
    actions: Names = None,
    limits: Numbers | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw how a map turns a step in scores into a step in strategies, such as after `mj.tune`.

    In two dimensions, each ellipse holds the steps that equal signals cause, so Euclidean play has
    equal circles. Otherwise, on `Reals`, `Parameters` or a `Ball` this draws the Jacobian of the
    choice map, up to its 64th row; and elsewhere, how each of the first seven entries responds to
    its own score. Both are taken at a point in the middle of the domain.

    Args:
        mirror: One player's map.
        domain: That player's domain.
        actions: The names of its coordinates.
        limits: In two dimensions, as in `portrait`.
        ax: Where to draw; by default, in a new figure.
    """
    if not isinstance(mirror, AbstractMirror) or not isinstance(domain, AbstractDomain):
        raise ValueError(
            "`geometry` takes one player's map and domain, such as `game.domains[0]`; index a "
            "`mj.PerPlayer` for that player's map."
        )
    if mirror.batch_shape or domain.batch_shape:
        raise ValueError("`geometry` draws one map on one domain; index a batch of them.")
    if actions is not None and len(actions) != domain.size:
        raise ValueError(f"`actions` must list {domain.size} names, not {len(actions)}.")
    if domain.dimension == 2:
        return _ellipses(mirror, domain, actions, limits, ax)
    if domain.dimension > 2 and isinstance(domain, AbstractUnconstrained | Ball):
        return _jacobian(mirror, domain, ax)
    return _responses(mirror, domain, actions, ax)


def _steps(
    mirror: AbstractMirror, domain: AbstractDomain, strategies: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Scores of `strategies`, and the first `count` rows of the choice's Jacobian at each."""
    scores = np.asarray(mirror.score(strategies, domain))
    kicks = np.eye(count, domain.size, dtype=scores.dtype)
    at, kicks = np.broadcast_arrays(scores[..., None, :], kicks)
    _, rows = jax.jvp(lambda x: mirror.choice(x, domain), [at], [kicks])
    return scores, np.asarray(rows)


def _ellipses(
    mirror: AbstractMirror,
    domain: AbstractDomain,
    actions: Names,
    limits: Numbers | None,
    ax: "Axes | None",
) -> "Axes":
    from matplotlib.collections import PolyCollection

    divisions, chart = 6, chart_on([domain], None, [actions], limits)
    strategies = chart.lattice(divisions, inset=0.6)
    [centres], [arrows] = map(
        chart.place, (strategies, _steps(mirror, domain, strategies, domain.size)[1])
    )
    # The image of the unit sphere of signals has the singular vectors as its axes.
    _, radii, directions = np.linalg.svd(np.nan_to_num(arrows), full_matrices=False)
    angles = np.linspace(0, 2 * np.pi, 64, endpoint=False)
    outlines = np.stack([np.cos(angles), np.sin(angles)], -1) @ (radii[..., None] * directions)
    largest = np.linalg.norm(outlines / chart.extent, axis=-1).max()
    outlines = centres[:, None] + outlines * 0.42 / ((divisions + 1) * (largest or 1))
    axes = chart.frame(ax)
    style = {"facecolor": (COLOURS[0], 0.25), "edgecolor": COLOURS[0], "linewidth": 0.9}
    axes.add_collection(PolyCollection(list(outlines), **style), autolim=False)
    return axes


def _jacobian(mirror: AbstractMirror, domain: AbstractDomain, ax: "Axes | None") -> "Axes":
    count = min(domain.size, _MOST_ROWS)
    matrix = _steps(mirror, domain, np.asarray(domain.interior()), count)[1][:, :count]
    axes: Any = new_axes((5.6, 4.6)) if ax is None else ax
    extent = (0.5, count + 0.5, count + 0.5, 0.5)
    image = axes.imshow(matrix, "cividis", vmin=min(matrix.min(), 0), extent=extent)
    for (row, column), entry in np.ndenumerate(matrix) if count <= _MOST_PRINTED else ():
        ink = "black" if image.norm(entry) > 0.5 else "white"
        axes.text(column + 1, row + 1, f"{entry:.3g}", c=ink, ha="center", va="center", size=8)
    part = f" (first {count} of {domain.size:,})" if count < domain.size else ""
    axes.set(xlabel=f"entry of the strategy{part}", ylabel="entry of the score")
    axes.locator_params(integer=True)
    add_colour_bar(axes, image, "change in strategy for a unit of score")
    return axes


def _responses(
    mirror: AbstractMirror, domain: AbstractDomain, actions: Names, ax: "Axes | None"
) -> "Axes":
    count, middle = min(domain.size, len(COLOURS)), np.asarray(domain.interior())
    score, rows = _steps(mirror, domain, middle, count)
    # Three times the change that would, at the first slope, move an entry by its own size.
    size = np.abs(middle).mean() if isinstance(domain, Simplex) else min(domain.inradius(), 1)
    reach = 3 * float(size) / (np.median(np.diagonal(rows)) or 1)
    changes = np.linspace(-reach, reach, 201, dtype=score.dtype)
    kicks = changes[:, None, None] * np.eye(count, domain.size, dtype=score.dtype)
    responses = np.diagonal(np.asarray(mirror.choice(score + kicks, domain)), axis1=1, axis2=2)
    axes, lines = graph(ax, "change in an entry's own score", "that entry of the strategy"), {}
    for index in range(count):
        name = action_name(actions, index, domain)
        [lines[name]] = axes.plot(changes, responses[:, index], **line_style(index))
    add_legend(axes, lines if count > 1 else {})
    return axes
